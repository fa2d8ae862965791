"""Genotypes given as lists, as in a JSON request."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from operator import itemgetter

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes, Markers
from app.formats.genotypes import spelling
from app.formats.genotypes.calls import Calls
from app.formats.genotypes.repeats import without_repeats
from app.formats.limits import Limits
from app.formats.text import MAX_NAME

Call = int | str | None

_COUNTS: dict[Call, int] = {0: 0, 1: 1, 2: 2, None: packed.MISSING}
_MAX_KEPT_CHARACTERS = 4_000_000  # Of an array of names, at four bytes each: room for a 100K chip.
_WHERE = "The request"


def read_inline(
    markers: list[str],
    animals: Sequence[tuple[str, Sequence[Call]]],
    *,
    parents: Sequence[tuple[str | None, str | None]] = (),
    limits: Limits = Limits(),  # noqa: B008 (frozen)
) -> Genotypes:
    """Read (ID, calls) pairs. A call is 0, 1, 2 or None, or is spelled as in a table.

    `parents` has each animal's sire and dam, with None, "" or "0" for an unknown one.
    """
    if not markers or not animals:
        raise InputError("The request needs at least one marker in `markers` and one animal in `animals`.")
    limits.check_size(_WHERE, len(animals), len(markers))
    for animal, calls in animals:
        if len(calls) != len(markers):
            raise InputError(
                f"Animal {animal[:MAX_NAME]} has {len(calls):,} calls for {len(markers):,} markers. Give one for each "
                "marker, with null for no call."
            )
    ids, ids_repeat = _names([animal for animal, _ in animals])
    names, names_repeat = _marker_names(markers)
    try:
        rows = [bytes(itemgetter(*calls, None)(_COUNTS)) for _, calls in animals]  # The None makes it a tuple.
        codes = np.frombuffer(b"".join(rows), np.uint8).reshape(len(ids), -1)[:, :-1]
        genotypes = Genotypes(ids, Markers(names), packed.pack(codes))
    except KeyError:
        genotypes = _spelled(ids, names, [calls for _, calls in animals])
    if any(map(any, parents)):
        genotypes = replace(genotypes, parents=_parent_ids(parents))
    return without_repeats(genotypes, _WHERE, []) if ids_repeat or names_repeat else genotypes


def _names(texts: list[str]) -> tuple[np.ndarray, bool]:
    """Return the names as an array, and whether any repeats."""
    names = [name.strip() for name in texts]
    for name in names:
        if not 0 < len(name) <= MAX_NAME or not name.isprintable():
            raise InputError(f"{name[:MAX_NAME]!r} cannot be a name: give 1 to {MAX_NAME} printable characters.")
    return np.array(names), len(set(names)) < len(names)


def _parent_ids(parents: Sequence[tuple[str | None, str | None]]) -> np.ndarray:
    names, _ = _names([(parent or "").strip() or "0" for pair in parents for parent in pair])
    return np.where(names == "0", "", names).reshape(-1, 2)


def _marker_names(markers: list[str]) -> tuple[np.ndarray, bool]:
    if len(markers) * max(map(len, markers)) > _MAX_KEPT_CHARACTERS:
        return _names(markers)
    return _kept_marker_names("\n".join(markers), len(markers))


@lru_cache(maxsize=4)  # Herd software sends the same list with every calf, and `align` knows the array again.
def _kept_marker_names(joined: str, n_markers: int) -> tuple[np.ndarray, bool]:
    if joined.count("\n") != n_markers - 1:
        raise InputError("A name in `markers` has a line break in it. Remove it.")
    return _names(joined.split("\n"))


def _meaning(word: str) -> spelling.Meaning:
    """−1 is refused: one animal's calls cannot show whether it is no call, or a call in the coding −1/0/1."""
    meaning = spelling.whole_call(word, spelling.NO_CALLS)
    return spelling.NONSENSE if meaning.first == -1 else meaning


def _spelled(ids: np.ndarray, names: np.ndarray, rows: list[Sequence[Call]]) -> Genotypes:
    distinct = list(dict.fromkeys(chain.from_iterable(rows)))[:255]
    numbers = defaultdict(lambda: 255, {call: k for k, call in enumerate(distinct)})
    tokens = np.array([np.frombuffer(bytes(map(numbers.__getitem__, row)), np.uint8) for row in rows])
    words = ["" if call is None else str(call)[:50] for call in distinct] + [spelling.TOO_MANY]
    coding = Calls(_meaning, advice="Give 0, 1 or 2, or letters throughout, and null for no call.")
    calls = packed.pack(coding.read(words, tokens, tokens, None, lambda i, j: f"Animal {ids[i]}, marker {names[j]}"))
    unusable = names[coding.faults(len(names)) > 0]
    if len(unusable):
        raise InputError(f"Marker {unusable[0]} has a third allele. Correct its calls, or leave it out.")
    return Genotypes(ids, Markers(names, coding.finish(calls, len(names), [])), calls)
