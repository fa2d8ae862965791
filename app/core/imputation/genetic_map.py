"""Where the markers lie, in Morgans: from the file's map, corrected where their linkage contradicts it."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from app.core.genotypes import packed
from app.core.genotypes.chromosomes import marker_kinds
from app.core.genotypes.sets import Genotypes, Markers
from app.core.kernels.parallel import spans

UNPLACED = ["", "0"]
MIN_MARKERS = 10  # Fewer are a scaffold, and count as unplaced.
MIN_PLACED = 0.05
MIN_CARRIERS = 10  # Of a marker's rarer allele. With fewer, one call error can pass for linkage.
SHORTEST = 0.5  # Morgans: even the smallest chromosome has a crossover in every meiosis.
N_ANIMALS = 512  # For measuring linkage.
NEIGHBOURS = 10  # On each side.
SUSPECT = 4  # A marker is looked for elsewhere if its r² with its neighbours is under this many times its usual r²,
BETTER = 2.5  # and is moved if another neighbourhood's is this many times as high.
SCRAMBLED = 1.3  # A median ratio under this is about what a random order gives.
MAX_COMPARISONS = 3 * 10**8  # Pairs of markers.


@dataclass(frozen=True, eq=False)
class GeneticMap:
    """One entry a marker. `chromosomes` are numbers, −1 for a marker that has no place."""

    chromosomes: np.ndarray
    morgans: np.ndarray
    single_copy: np.ndarray  # On a chromosome that some animals may have only one of: X, Y or MT.
    moved: np.ndarray  # The file's map had it somewhere else.
    scrambled: bool  # On the file's map, most markers are not linked to their neighbours.

    def columns(self) -> list[np.ndarray]:
        """Return each chromosome's markers in order."""
        return _in_order(self.chromosomes, self.morgans)


def _in_order(chromosomes: np.ndarray, positions: np.ndarray) -> list[np.ndarray]:
    order = np.lexsort((positions, chromosomes))
    order = order[chromosomes[order] >= 0]
    return np.split(order, np.flatnonzero(np.diff(chromosomes[order])) + 1)


def has_map(markers: Markers) -> bool:
    """Say whether enough markers have a place for the others to be placed beside them."""
    return bool(_placed(markers).mean() >= MIN_PLACED)


def genetic_map(markers: Markers, calls: np.ndarray) -> GeneticMap:
    """Scale the positions so that the usual chromosome is one Morgan long, whatever their unit."""
    assert markers.chromosomes is not None and markers.positions is not None
    placed = _placed(markers)
    chromosomes = np.full(len(markers), -1)
    chromosomes[placed] = np.unique(markers.chromosomes[placed], return_inverse=True)[1]
    single_copy = ~marker_kinds(Genotypes(np.arange(len(calls)), markers, calls)).autosomal
    stated = _in_order(chromosomes, markers.positions)
    lengths = np.array([max(np.ptp(markers.positions[columns]), 1) for columns in stated], float)
    usual = np.average(lengths, weights=[len(columns) for columns in stated])
    morgans = np.zeros(len(markers), np.float32)
    for columns, length in zip(stated, lengths, strict=True):
        along = (markers.positions[columns] - markers.positions[columns[0]]) / length
        evenly = np.linspace(0, 1, len(columns))  # Keeps markers of one position apart, and shortens false gaps.
        morgans[columns] = (0.8 * along + 0.2 * evenly) * max(length / usual, SHORTEST)
    homes, linkage = _homes(calls, len(markers), np.concatenate(stated))
    moved = placed & (homes != np.arange(len(markers)))
    return GeneticMap(chromosomes[homes], morgans[homes], single_copy[homes], moved, linkage < SCRAMBLED)


def _placed(markers: Markers) -> np.ndarray:
    if markers.chromosomes is None or markers.positions is None:
        return np.zeros(len(markers), bool)
    placed = ~np.isin(markers.chromosomes, UNPLACED) & (markers.positions > 0)
    names, sizes = np.unique(markers.chromosomes[placed], return_counts=True)
    return placed & np.isin(markers.chromosomes, names[sizes >= MIN_MARKERS])


def _homes(calls: np.ndarray, n_markers: int, order: np.ndarray) -> tuple[np.ndarray, float]:
    """Return, for each marker, the marker whose place it takes: itself, unless it is clearly linked elsewhere.

    `order` holds the placed markers along the genome. Also return the median ratio of their r² with their neighbours
    to their usual r².
    """
    Z, n_carriers = _standardised(calls, n_markers)
    along = Z[order]
    near = np.zeros(n_markers)
    for lag in range(1, NEIGHBOURS + 1):
        r2 = np.einsum("ij,ij->i", along[lag:], along[:-lag]) ** 2 / (2 * NEIGHBOURS)
        near[order[lag:]] += r2
        near[order[:-lag]] += r2
    usual = np.median((Z @ along[:: max(1, len(order) // 256)].T) ** 2, axis=1) / 0.455  # The median of χ²₁.
    ratios = near / usual.clip(1e-9)
    linkage = float(np.median(ratios[order]))
    ratios[order[n_carriers[order] < MIN_CARRIERS]] = np.inf
    suspects = np.argsort(ratios, kind="stable")[: min((ratios < SUSPECT).sum(), MAX_COMPARISONS // len(order))]
    places = np.full(n_markers, -1)
    places[order] = np.arange(len(order))
    strays = places[np.intersect1d(suspects, order)]
    homes = np.arange(n_markers)
    for span in spans(len(suspects), 128):
        markers = suspects[span]
        r2 = (Z[markers] @ along.T) ** 2
        r2[:, strays] = 0  # Neither itself nor another stray can vouch for a place.
        linked = uniform_filter1d(r2, 2 * NEIGHBOURS + 1, axis=1, mode="constant")
        best = (linked * r2).argmax(axis=1)
        clear = linked.max(axis=1) > np.maximum(BETTER * near[markers], 1.5 * SUSPECT * usual[markers])
        elsewhere = (places[markers] < 0) | (abs(best - places[markers]) > 5 * NEIGHBOURS)
        move = elsewhere & (clear | (places[markers] < 0))
        homes[markers[move]] = order[best[move]]
    return homes, linkage


def _standardised(calls: np.ndarray, n_markers: int) -> tuple[np.ndarray, np.ndarray]:
    """Return some animals' calls as (n_markers, n_animals), scaled so that the product of two rows is their r, and how
    many of those animals carry each marker's rarer allele.
    """
    sample = packed.take_rows(calls, np.arange(0, len(calls), -(-len(calls) // N_ANIMALS)))
    by_marker = packed.transpose(sample, n_markers)
    Z = np.empty((n_markers, len(sample)), np.float32)
    for span in spans(n_markers, 4096):
        codes = packed.unpack(by_marker[span], len(sample))
        called = codes != packed.MISSING
        means = (codes * called).sum(axis=1, keepdims=True) / called.sum(axis=1, keepdims=True).clip(1)
        centred = (codes - means.astype(np.float32)) * called
        Z[span] = centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-6)
    counts = packed.row_counts(by_marker, len(sample))
    return Z, counts[:, 1] + np.minimum(counts[:, 0], counts[:, 2])
