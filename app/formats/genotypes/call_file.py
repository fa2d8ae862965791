"""What every reader is given."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.sets import Markers
from app.core.names import examples
from app.formats.genotypes import spelling
from app.formats.genotypes.calls import INDEL, THIRD_ALLELE, Calls
from app.formats.genotypes.spelling import Meaning
from app.formats.headers import Header
from app.formats.sources import Source

COMPANIONS = (".bim", ".fam", ".map")  # The suffixes of files that list animals or markers, and hold no calls.
MAX_THIRD_ALLELES = 1 / 3


@dataclass(eq=False)
class CallFile:
    """One file of calls, the upload's `others` that hold none, and the user's options.

    The fields from `warnings` on are for the reader to fill.
    """

    source: Source
    others: list[Source]
    missing: frozenset[str]
    id_column: str | None = None
    format_given: bool = False
    warnings: list[str] = field(default_factory=list)
    used: list[Source] = field(default_factory=list)
    skipped: dict[str, np.ndarray] = field(default_factory=dict)  # The names of unusable markers, by reason.
    part: tuple[int, int] = (1, 1)  # As in "File 1 of 3".

    def whole_call(self, word: str) -> Meaning:
        return spelling.whole_call(word, self.missing)

    def allele_call(self, word: str) -> Meaning:
        return spelling.allele_call(word, self.missing)

    def header(self, *names: str) -> Header:
        """Return `Source.header`, which must be there."""
        found = self.source.header(*names)
        if found is None:
            raise InputError(f"{self.source.name} has no header line that starts with {names[0]}. Check `format`.")
        return found

    def skip(self, names: np.ndarray, reason: str) -> None:
        """Have these markers left out and counted. `reason` reads like "are multi-allelic"."""
        if len(names):
            self.skipped[reason] = names

    def finish(self, coding: Calls, calls: np.ndarray, markers: Markers) -> Markers:
        """Give packed calls their final meaning in place, and return the markers with their alleles."""
        faults = coding.faults(len(markers))
        third = markers.names[faults == THIRD_ALLELE]
        if len(third) > max(10, MAX_THIRD_ALLELES * len(markers)):
            raise InputError(
                f"{self.source.name} has a third allele at {len(third):,} of its {len(markers):,} markers "
                f"({examples(third)}), so it may mix calls from two strands. Send each lab's file as it came."
            )
        self.skip(third, "are multi-allelic")
        self.skip(markers.names[faults == INDEL], "are indels or have other alleles than single letters")
        return replace(markers, alleles=coding.finish(calls, len(markers), self.warnings))

    def companion(self, suffix: str, resembles: Callable[[Source], bool]) -> Source | None:
        """Return the file with that suffix or, where none has it, whose content resembles it.

        Among several, it is the one with this file's stem, or else with the same numbers in its name.
        """
        found = [one for one in self.others if one.suffix == suffix]
        if not found:
            found = [one for one in self.others if one.suffix not in COMPANIONS and resembles(one)]
        for key in (_stem, _numbers):
            if len(found) > 1:
                found = [one for one in found if key(one) == key(self.source)] or found
        if len(found) > 1:
            raise InputError(
                f"{self.source.name} needs one {suffix} file, and the upload has several: "
                f"{examples([one.name for one in found])}. Give the right one the same name before its suffix."
            )
        self.used += found
        return found[0] if found else None


def _stem(source: Source) -> str:
    return source.name.lower().removesuffix(".gz").removesuffix(source.suffix)


def _numbers(source: Source) -> list[str]:
    return re.findall("[0-9]+", source.name)
