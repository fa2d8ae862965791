"""What a file and a reference say of their alleles, and what is found against the file's animals."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from app.core.genotypes import letters
from app.core.genotypes.sets import Markers


@dataclass(frozen=True, eq=False)
class Coding:
    """`theirs` and `ours` are the two sides' alleles by naming, as each can read the other's.

    `named` says that alleles are matched by names that mean something; those `numbered` 1 and 2 do not. `opposite`
    marks where the reference counts the file's first label, and is None for nucleotides, which no program relabels.
    """

    theirs: dict[str, np.ndarray]
    ours: dict[str, np.ndarray]
    named: bool
    numbered: bool
    opposite: np.ndarray | None

    @classmethod
    def between(cls, given: Markers, reference: Markers) -> Self:
        theirs = letters.namings_against(given, reference)
        ours = letters.namings_against(reference, given)
        numbered = "numbered" in given.alleles or "numbered" in reference.alleles
        both_name_alleles = bool(theirs and ours)
        opposite = None
        if "ab" in theirs and "ab" in ours:
            opposite = ours["ab"][:, 1] == "A"
        elif not both_name_alleles:
            opposite = np.zeros(len(reference), bool)
        return cls(theirs, ours, both_name_alleles and not numbered, numbered, opposite)


@dataclass(eq=False)
class Verdicts:
    flags: dict[str, np.ndarray] = field(default_factory=dict)  # For each flag, which animals have it.
    rejections: dict[int, str] = field(default_factory=dict)  # By row.

    def reject(self, rows: np.ndarray, reason: str) -> None:
        """An animal keeps the first reason that it was given."""
        self.rejections = dict.fromkeys(rows.tolist(), reason) | self.rejections
