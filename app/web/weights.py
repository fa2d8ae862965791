"""Index weights as people type them."""

from app.core.errors import InputError
from app.formats.tables.cells import as_number


def read_weight(release: str, typed: str) -> float:
    """Read a number as a table's cell is read: with either decimal mark, unless the two give different numbers."""
    text = typed.strip()
    readings = {float(number) for mark in ".," if (number := as_number(text, mark))}
    if not readings:
        raise InputError(f"The weight of {release}, {text!r}, is not a number. Write it like 0.5 or -40,5.")
    if len(readings) > 1:
        decimal, whole = sorted(readings, key=abs)
        raise InputError(
            f"The weight of {release}, {text!r}, could be {decimal:g} or {whole:g}. Write {decimal:.4f} for the first, "
            f"or {whole:.0f} for the second."
        )
    return readings.pop()
