"""What a herd book measures new samples against: a few of its animals, and the markers of its fingerprints."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.alleles import Aligner
from app.core.genotypes.centred import Centred
from app.core.genotypes.chromosomes import marker_kinds
from app.core.genotypes.fingerprints import Fingerprinter, PrintMarkers
from app.core.genotypes.joining import MIN_POOL, frequencies_of
from app.core.genotypes.sampling import evenly_spaced
from app.core.genotypes.sets import Genotypes, Markers

N_KEPT = 256  # Animals. A standard that was chosen on fewer is chosen again as the herd book grows.
N_SEXED = 64  # Animals of a batch that X is sought in.


@dataclass(frozen=True, eq=False)
class Standard:
    animals: Genotypes
    markers: PrintMarkers
    n_samples: int  # That the herd book had when this was chosen.
    chip_widths: list[int]  # Of the chips that the choice allowed for.
    saw_x: bool
    origin: str  # The batch that brought these animals.

    @classmethod
    def chosen(cls, origin: str, new: Genotypes, earlier: Iterable[Genotypes], before: "Standard | None") -> Self:
        """Choose on the new set and the earlier ones of its chip; or, if those are fewer, on the same as before."""
        alike = [_some(new, 4 * N_KEPT)]
        chips: dict[int, Markers] = {len(new.markers): new.markers}
        n_samples = len(new.animals)
        for one in earlier:
            n_samples += len(one.animals)
            chips.setdefault(len(one.markers), one.markers)
            if sum(len(part.animals) for part in alike) < 4 * N_KEPT and one.markers.same_coding(new.markers):
                alike.append(_some(one, 4 * N_KEPT))
        ids = np.concatenate([one.animals for one in alike])
        basis = Genotypes(ids, new.markers, np.concatenate([one.calls for one in alike]))
        has_x = _has_x(basis) or _has_x(new)
        if before and len(before.animals.animals) > len(ids) and (before.saw_x or not has_x):
            basis, origin = before.animals, before.origin
        markers = PrintMarkers.chosen_from(basis, [chip for chip in chips.values() if chip is not basis.markers])
        return cls(
            _some(basis, N_KEPT), markers, n_samples, list(chips), has_x or bool(before and before.saw_x), origin
        )

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        parts: dict[str, Any] = {
            "animals": Genotypes.from_state(state["animals"]),
            "markers": PrintMarkers.from_state(state["markers"]),
        }
        return cls(**state | parts)

    def to_state(self) -> dict[str, Any]:
        plain = {
            "n_samples": self.n_samples,
            "chip_widths": self.chip_widths,
            "saw_x": self.saw_x,
            "origin": self.origin,
        }
        return plain | {"animals": self.animals.to_state(), "markers": self.markers.to_state()}

    def suits(self, new: Genotypes, n_samples: int) -> bool:
        """`n_samples` counts the herd book's with the new ones."""
        if self.n_samples < N_KEPT and n_samples >= 2 * self.n_samples:
            return False
        is_other_chip = len(new.markers) not in self.chip_widths
        if is_other_chip and 2 * self.fingerprinter.n_found(new.markers) < len(self.markers.autosomal):
            return False
        return self.saw_x or not _has_x(new)

    @cached_property
    def fingerprinter(self) -> Fingerprinter:
        return Fingerprinter(self.markers, self.animals.markers.names)

    @cached_property
    def aligner(self) -> Aligner | None:
        """None while there are too few animals to judge others by."""
        kept = self.animals
        if len(kept.animals) < MIN_POOL:
            return None
        frequencies, _ = frequencies_of(kept.calls, len(kept.markers))
        pool = Centred(packed.take_rows(kept.calls, np.arange(len(kept.calls))), frequencies)
        return Aligner(kept.markers, pool, chip=kept.markers.names)


def _some(genotypes: Genotypes, n_animals: int) -> Genotypes:
    rows = evenly_spaced(len(genotypes.animals), n_animals)
    return replace(genotypes.take(rows), parents=None)


def _has_x(genotypes: Genotypes) -> bool:
    return bool(marker_kinds(_some(genotypes, N_SEXED)).on_x.any())
