"""A pedigree's words and codes for sex."""

from collections import Counter

import numpy as np

from app.core.names import examples

_MALE = "m male bull steer ox ram wether boar barrow buck stallion colt gelding cock männlich mâle macho ♂"
_FEMALE = "f female cow heifer ewe sow gilt doe mare filly hen w weiblich femelle hembra fêmea ♀"
SEX_WORDS = dict.fromkeys(_MALE.split(), "M") | dict.fromkeys(_FEMALE.split(), "F")
_USUAL_CODES = {"1": "M", "2": "F"}  # As in PLINK and BLUPF90.
_MAX_CODES = 20


def read_sexes(column: list[str], animals: np.ndarray, parents: np.ndarray, warnings: list[str]) -> np.ndarray:
    """Return "M", "F" or "" for each row. A code such as 1 or H means what the sires and dams that have it show."""
    meanings = {cell: SEX_WORDS.get(cell.casefold(), "") for cell in dict.fromkeys(column)}
    codes = [cell for cell, sex in meanings.items() if cell and not sex]
    if 0 < len(codes) <= _MAX_CODES:
        learnt = _learn(codes, column, animals, parents, in_words=set(meanings.values()))
        meanings |= learnt
        if learnt and not learnt.items() <= _USUAL_CODES.items():
            taken = ", ".join(f"{code[:20]!r} for {sex}" for code, sex in learnt.items())
            warnings.append(f"From who is a sire and who a dam, the codes of sex were taken as {taken}.")
    if unknown := [repr(code[:20]) for code in codes if not meanings[code] and code != "0"]:
        warnings.append(f"These sexes were not understood, and count as not given: {examples(unknown)}. Write M or F.")
    return np.array([meanings[cell] for cell in column], "U1")


def _learn(
    codes: list[str], column: list[str], animals: np.ndarray, parents: np.ndarray, *, in_words: set[str]
) -> dict[str, str]:
    sires = set(parents[:, 0].tolist())
    dams = set(parents[:, 1].tolist())
    rows = list(zip(animals.tolist(), column, strict=True))
    of_sires = Counter(code for animal, code in rows if animal in sires)
    of_dams = Counter(code for animal, code in rows if animal in dams)
    learnt = {}
    # A sex has one code, that of most of its parents. Any other, such as U or 0, is likelier to mean unknown.
    for sex, own, other in (("M", of_sires, of_dams), ("F", of_dams, of_sires)):
        code = max(codes, key=own.__getitem__)
        if sex not in in_words and 2 * own[code] > own.total() and 2 * other[code] <= other.total():
            learnt[code] = sex
    if learnt.items() <= _USUAL_CODES.items():
        learnt |= {code: sex for code, sex in _USUAL_CODES.items() if code in codes}
    return learnt
