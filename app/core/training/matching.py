"""Join phenotypes to genotypes by animal ID, and explain a poor join."""

import numpy as np

from app.contracts.notices import Notice
from app.core.errors import InputError
from app.core.names import examples, index_of
from app.core.training.spec import MIN_RECORDS


def check_ids(genotyped: np.ndarray, recorded: np.ndarray, trait: str) -> list[Notice]:
    """Refuse a join that leaves too few animals or that loses many to a change of spelling; warn of lesser losses."""
    recorded = np.unique(recorded)
    absent = recorded[index_of(recorded, genotyped) < 0]
    n_matched = len(recorded) - len(absent)
    if not len(absent):
        return []
    unrecorded = genotyped[index_of(genotyped, recorded) < 0]
    spellings = {_loosely(name): name for name in unrecorded.tolist()}
    alike = [(name, spellings[_loosely(name)]) for name in absent.tolist() if _loosely(name) in spellings]
    message = (
        f"{n_matched:,} of the {len(recorded):,} animals with a record of {trait!r} are among the {len(genotyped):,} "
        f"genotyped animals. Recorded but not genotyped: {examples(absent)}. "
        f"Genotyped but not recorded: {examples(unrecorded) or 'none'}."
    )
    if alike:
        ours, theirs = alike[0]
        how = "leading zeros, which spreadsheets drop" if ours.lstrip("0") == theirs.lstrip("0") else "case or spelling"
        message += f" {len(alike):,} IDs, such as {ours!r} and {theirs!r}, differ only in {how}."
    if n_matched < MIN_RECORDS or len(alike) > max(4, n_matched / 20):
        raise InputError(f"{message} IDs are matched as text: spell them the same way in both files.")
    return [Notice("unmatched_ids", message)]


def _loosely(name: str) -> str:
    return name.casefold().removesuffix(".0").replace(" ", "").lstrip("0")
