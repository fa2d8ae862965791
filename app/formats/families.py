"""PLINK knows an animal by its family and its ID within it (FID and IID). We know it by one ID."""

import numpy as np

from app.core.errors import InputError
from app.core.names import first_occurrences
from app.formats import headers

JOINED = "FID_IID"


def is_asked_for(id_column: str | None) -> bool:
    return headers.plain(id_column or "") == headers.plain(JOINED)


def columns(header: list[str], id_column: str | None) -> tuple[int, int] | None:
    """Return where a header has FID and IID, if it has both and the user asked for no other IDs."""
    names = [headers.plain(cell) for cell in header[:200]]
    if "fid" not in names or "iid" not in names:
        return None
    if id_column is None and headers.find_id_column(header) != names.index("iid"):
        return None
    if id_column is not None and headers.plain(id_column) not in ("iid", headers.plain(JOINED)):
        return None
    return names.index("fid"), names.index("iid")


def resolve(file: str, families: np.ndarray, ids: np.ndarray, id_column: str | None) -> np.ndarray:
    """Return the animals' IDs. Refuse an IID that stands in two families: one animal or two, the file does not say."""
    if is_asked_for(id_column):
        return families + "_" + ids
    first = first_occurrences(ids)
    clashes = np.flatnonzero(families != families[first])
    if len(clashes):
        row = clashes[0]
        raise InputError(
            f"{file} has the IID {ids[row]} in the families {families[first[row]]} and {families[row]}. If those are "
            f"two animals, set `id_column` to {JOINED} for the genotypes and the records alike, which gives IDs such "
            f"as {families[row]}_{ids[row]}. If they are one, give it one family."
        )
    return ids
