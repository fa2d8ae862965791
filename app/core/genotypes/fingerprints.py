"""A sample's fingerprint: its calls at up to 1,024 autosomal markers and 256 on X, and the sex that those show.

That is enough to tell an animal's parents and its other samples from all other animals, at 320 bytes an animal.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.alleles import MAX_KEPT_BYTES, recode
from app.core.genotypes.chromosomes import has_z, heterozygosity, marker_kinds, surely_autosomal
from app.core.genotypes.coding import Coding
from app.core.genotypes.marker_names import match_markers, named_after
from app.core.genotypes.packed import MISSING
from app.core.genotypes.sets import Genotypes, Markers

WIDTH = 1024
N_ON_X = 256
N_SAMPLED = 400  # Animals that markers are chosen on.
MIN_SHARED = 300  # Markers are not narrowed to those of a chip that would leave fewer.
# Heterozygosity on X, as a share of that on the autosomes. Between the two, the sex is left open.
ONE_X = 0.08
TWO_X = 0.3
MIN_HETEROZYGOTES = 12  # That two X chromosomes should show, for their absence to mean anything.


@dataclass(frozen=True, eq=False)
class PrintMarkers:
    """The markers of a fingerprint. The first of `autosomal` are the most informative."""

    autosomal: Markers
    on_x: Markers
    single_x_sex: str  # "M", or "F" in birds.

    @classmethod
    def chosen_from(cls, genotypes: Genotypes, other_chips: Sequence[Markers] = ()) -> Self:
        """Choose markers that are often heterozygous, spread over the map, and on the other chips too."""
        markers = genotypes.markers
        sampled = slice(None, None, len(genotypes.animals) // N_SAMPLED + 1)
        rows = np.arange(len(genotypes.animals))[sampled]
        scores = _information(packed.column_counts(genotypes.calls, len(markers), rows))
        kinds = marker_kinds(Genotypes(genotypes.animals[sampled], markers, genotypes.calls[sampled]))
        usable = surely_autosomal(markers, kinds)
        for chip in other_chips:
            shared = usable & (match_markers(markers, named_after(chip, markers, markers.names)) >= 0)
            if shared.sum() >= MIN_SHARED:
                usable = shared
        autosomal = _best_of_stretches(np.flatnonzero(usable), scores, WIDTH)
        on_x = _beyond_y(genotypes.calls, rows, kinds.on_x, usable) & (scores > 0)
        on_x = _best_of_stretches(np.flatnonzero(on_x), scores, N_ON_X)
        return cls(markers.take(autosomal), markers.take(on_x), "F" if has_z(markers) else "M")

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(Markers(**state["autosomal"]), Markers(**state["on_x"]), state["single_x_sex"])

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {"autosomal": dict(vars(self.autosomal)), "on_x": dict(vars(self.on_x))}


class Fingerprints(NamedTuple):
    """One row a sample. `calls` are packed, WIDTH wide, and `sex` is "" where X does not tell."""

    calls: np.ndarray
    on_x: np.ndarray  # Packed too, with no-calls up to N_ON_X and no padding beyond.
    sex: np.ndarray

    @classmethod
    def blank(cls, n_samples: int) -> Self:
        calls = packed.pack(np.full((1, WIDTH), MISSING)).repeat(n_samples, axis=0)
        return cls(calls, calls[:, :, : N_ON_X // 64].copy(), np.full(n_samples, ""))

    @classmethod
    def joined(cls, parts: Sequence["Fingerprints"]) -> Self:
        return cls(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Fingerprints":
        return Fingerprints(self.calls[rows], self.on_x[rows], self.sex[rows])

    def without(self, rows: np.ndarray) -> "Fingerprints":
        """Blank some samples, which then take no part in any check."""
        calls, on_x, sex = (array.copy() for array in self)
        calls[rows], on_x[rows], sex[rows] = Fingerprints.blank(1)
        return Fingerprints(calls, on_x, sex)


class _Match(NamedTuple):
    given: Markers
    autosomal: np.ndarray
    on_x: np.ndarray


class Fingerprinter:
    """Takes fingerprints from any file. `chip` is as for `Aligner`. Safe to share between threads."""

    def __init__(self, markers: PrintMarkers, chip: np.ndarray | None) -> None:
        self.markers = markers
        self.chip = chip
        self._last_match: _Match | None = None  # A lab sends the same list every week.

    def __call__(self, genotypes: Genotypes) -> Fingerprints:
        autosomal = self.markers.autosomal
        if not len(autosomal):
            return Fingerprints.blank(len(genotypes.animals))
        match = self._match(genotypes.markers)
        calls = _calls_at(genotypes, autosomal, match.autosomal, WIDTH)
        on_x = _calls_at(genotypes, self.markers.on_x, match.on_x, N_ON_X)
        return Fingerprints(calls, on_x, self._sexes(calls, on_x))

    def n_found(self, markers: Markers) -> int:
        """How many of the autosomal markers a file has."""
        return int(np.sum(self._match(markers).autosomal >= 0)) if len(self.markers.autosomal) else 0

    def _match(self, markers: Markers) -> _Match:
        match = self._last_match
        if match is not None and match.given.same_list(markers):
            return match
        given = named_after(markers, self.markers.autosomal, self.chip)
        on_x = match_markers(self.markers.on_x, given) if len(self.markers.on_x) else np.empty(0, int)
        match = _Match(replace(markers, alleles={}), match_markers(self.markers.autosomal, given), on_x)
        if markers.names.nbytes <= MAX_KEPT_BYTES:
            self._last_match = match
        return match

    def _sexes(self, autosomal: np.ndarray, on_x: np.ndarray) -> np.ndarray:
        n_heterozygous, n_called = heterozygotes(on_x)
        on_autosomes = heterozygotes(autosomal)
        usual = on_autosomes[0] / on_autosomes[1].clip(1)
        expected = usual * n_called
        tells = (expected >= MIN_HETEROZYGOTES) & (usual > 0.1)  # An inbred line has no heterozygotes anywhere.
        single = self.markers.single_x_sex
        double = "F" if single == "M" else "M"
        has_one = tells & (n_heterozygous < ONE_X * expected)
        has_two = tells & (n_heterozygous > TWO_X * expected)
        return np.select([has_one, has_two], [single, double], "")


def heterozygotes(calls: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's number of heterozygous calls, and of all calls."""
    n_heterozygous = np.bitwise_count(~(calls[:, 0] | calls[:, 1])).sum(axis=1, dtype=np.int64)
    return n_heterozygous, n_heterozygous + np.bitwise_count(calls[:, 0]).sum(axis=1, dtype=np.int64)


def _calls_at(genotypes: Genotypes, markers: Markers, columns: np.ndarray, width: int) -> np.ndarray:
    """Return the calls at `columns`, counting the alleles of `markers`, and no-calls from there to `width`."""
    calls = genotypes.calls
    places = np.full(width, -1)
    if (columns >= 0).any():
        calls, _ = recode(calls, columns, Coding.between(genotypes.markers, markers))
        places[: len(markers)] = np.arange(len(markers))
    return np.ascontiguousarray(packed.take(calls, np.arange(len(calls)), places)[:, :, : width // 64])


def _information(counts: np.ndarray) -> np.ndarray:
    """Mostly the number of heterozygotes, which is low on an X that no map shows, but no more than expected."""
    n_called = counts[:, :MISSING].sum(axis=1)
    frequencies = (counts[:, 1] + 2 * counts[:, 2]) / (2 * n_called).clip(1)
    expected = 2 * frequencies * (1 - frequencies) * n_called
    return np.minimum(counts[:, 1], expected) + 0.1 * expected


def _best_of_stretches(columns: np.ndarray, scores: np.ndarray, n_wanted: int) -> np.ndarray:
    """Return the best column of each stretch, the best of all first."""
    if len(columns) > n_wanted:
        columns = np.array([stretch[scores[stretch].argmax()] for stretch in np.array_split(columns, n_wanted)])
    return columns[np.argsort(-scores[columns], kind="stable")]


def _beyond_y(calls: np.ndarray, rows: np.ndarray, on_x: np.ndarray, autosomal: np.ndarray) -> np.ndarray:
    """Leave out of X the end that it shares with Y, where animals with one X are heterozygous too."""
    if not on_x.any():
        return on_x
    sample = calls[rows]
    single = rows[heterozygosity(sample, on_x) < TWO_X * heterozygosity(sample, autosomal)]
    return on_x & (packed.column_counts(calls, len(on_x), single)[:, 1] <= 0.1 * len(single))
