"""Join records, genotypes and a pedigree by animal ID, and explain a poor join."""

import numpy as np

from app.contracts.notices import Notice
from app.core.errors import InputError
from app.core.names import examples, index_of
from app.core.population.checks import loose_id
from app.core.training.spec import MIN_RECORDS


def check_recorded(genotyped: np.ndarray, recorded: np.ndarray, trait: str) -> list[Notice]:
    """For training without a pedigree."""
    recorded = np.unique(recorded)
    absent = _not_among(recorded, genotyped)
    if not len(absent):
        return []
    unrecorded = _not_among(genotyped, recorded)
    message = (
        f"{len(recorded) - len(absent):,} of the {len(recorded):,} animals with a record of {trait!r} are among the "
        f"{len(genotyped):,} genotyped animals. Recorded but not genotyped: {examples(absent)}. "
        f"Genotyped but not recorded: {examples(unrecorded) or 'none'}."
    )
    message = _judged(message, absent, unrecorded, n_matched=len(recorded) - len(absent))
    return [Notice("unmatched_ids", f"{message} With a pedigree, the ungenotyped animals' records would count too.")]


def check_in_pedigree(pedigree: np.ndarray, animals: np.ndarray, which: str) -> list[Notice]:
    """`which` describes the animals, as "genotyped animals" does."""
    animals = np.unique(animals)
    absent = _not_among(animals, pedigree)
    if not len(absent):
        return []
    message = (
        f"{len(absent):,} of the {len(animals):,} {which} are not in the pedigree, whose IDs are such as "
        f"{examples(pedigree)}. They are {examples(absent)}."
    )
    message = _judged(message, absent, _not_among(pedigree, animals), n_matched=len(animals) - len(absent))
    return [Notice("unmatched_ids", f"{message} Their parents count as unknown, unless a genotype file names them.")]


def _not_among(names: np.ndarray, others: np.ndarray) -> np.ndarray:
    return names[index_of(names, others) < 0]


def _judged(message: str, absent: np.ndarray, spare: np.ndarray, *, n_matched: int) -> str:
    """Refuse a join that leaves too few animals, or that loses many to a change of spelling."""
    spellings = {loose_id(name): name for name in spare.tolist()}
    alike = [(name, spellings[loose_id(name)]) for name in absent.tolist() if loose_id(name) in spellings]
    if alike:
        ours, theirs = alike[0]
        how = "leading zeros, which spreadsheets drop" if ours.lstrip("0") == theirs.lstrip("0") else "case or spelling"
        message += f" {len(alike):,} IDs, such as {ours!r} and {theirs!r}, differ only in {how}."
    if n_matched < MIN_RECORDS or len(alike) > max(4, n_matched / 20):
        raise InputError(f"{message} IDs are matched as text: spell them the same way in both files.")
    return message
