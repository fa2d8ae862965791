"""A dairy breeding programme: selection, overlapping generations, records on cows alone, and few animals genotyped.

The genes are not on the chip. Parents are chosen on their records and their relatives', never on their true values, so
an evaluation that has all the records can account for the selection.
"""

from dataclasses import dataclass, replace

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.sets import Genotypes
from app.core.phenotypes.table import Table
from app.core.population.population import UNKNOWN, Population
from app.core.simulation import inheritance
from app.core.simulation.herd import erase_calls

FIRST_YEAR = 2010
N_GENES = 1000
FIRST_CALVING = 2  # Years of age, at which a cow has her record and either sex starts to breed.
OLDEST_PARENT = 6
DAMS_KEPT = 0.7
BREEDS = np.array(["A", "B", "AxB"])
BREEDS_APART = 25  # Generations, which gives an Fst near 0.12.
CROSSED = 0.15  # The share of cows mated to a bull of the other breed.


@dataclass(frozen=True, eq=False)
class Programme:
    """Animals in order of birth. Within a herd and year the trait's variance is 1 among the founders."""

    pedigree: Population  # As it was recorded, so with some parents unknown.
    genotypes: Genotypes
    records: Table  # `y` and `herd_year`, one row a cow.
    breeding_values: np.ndarray


def simulate_programme(
    n_animals: int,
    n_genotyped: int,
    n_markers: int,
    *,
    seed: int = 0,
    h2: float = 0.3,
    n_years: int = 12,
    n_sires: int = 12,
    group_size: int = 25,
    group_sd: float = 1.0,
    cow_share: float = 0.8,
    unknown_parents: float = 0.0,
    two_breeds: bool = False,
    missing: float = 0.0,
) -> Programme:
    """Breed as many animals each year, using `n_sires` bulls of each breed; the last two years' have no record yet.

    The genotyped are the later sires, and then later cows and the last year's calves at random. `group_size` is the
    number of cows in a herd and year, `group_sd` the spread of those groups' surroundings, `unknown_parents` the share
    of parents left out of the pedigree, and `missing` the share of no-calls.
    """
    rng = np.random.default_rng(seed)
    n_loci = n_markers + N_GENES
    genes = np.sort(rng.permutation(n_loci)[:N_GENES])
    bases = [inheritance.founders(n_loci, rng)]
    if two_breeds:
        bases = [inheritance.drifted(bases[0], BREEDS_APART, n_loci, rng) for _ in range(2)]
    genome = _Genome(np.vstack(bases), n_loci, seed)
    years = np.arange(n_animals) * n_years // n_animals
    female = rng.random(n_animals) < cow_share
    herds = rng.integers(max(1, round(cow_share * n_animals / n_years / group_size)), size=n_animals)
    stock = _Stock(genome, genes, years, female, herds, h2, len(bases), rng)
    for year in range(n_years):
        stock.record(year - FIRST_CALVING, group_sd)
        stock.breed(year, n_sires)

    ids = np.array([f"A{k + 1:07d}" for k in range(n_animals)])
    lost = rng.random(stock.parents.shape) < unknown_parents
    pedigree = replace(
        Population.unrelated(ids),
        parents=np.where(lost, UNKNOWN, stock.parents),
        sex=np.where(female, "F", "M"),
        born=(FIRST_YEAR + years).astype("U4"),
        herd=np.strings.add("H", (herds + 1).astype("U6")),
    )
    if two_breeds:
        pedigree = replace(pedigree, breed=BREEDS[np.select([stock.blood == 0, stock.blood == 1], [0, 1], 2)])
    cows = np.flatnonzero(~np.isnan(stock.y))
    herd_years = np.strings.add(np.strings.add(pedigree.herd[cows], "-"), pedigree.born[cows])
    records = Table.from_columns(ids[cows], {"y": stock.y[cows].round(4), "herd_year": herd_years})

    genotyped = stock.choose_genotyped(n_genotyped)
    markers = np.setdiff1d(np.arange(n_loci), genes)
    calls = inheritance.as_calls(stock.haplotypes_of(genotyped, markers), n_markers)
    if missing:
        erase_calls(calls, n_markers, missing, rng)
    genotypes = Genotypes(ids[genotyped], inheritance.marker_map(markers, n_loci), calls)
    return Programme(pedigree, genotypes, records, stock.values)


@dataclass(frozen=True, eq=False)
class _Genome:
    """Each year's crossovers are drawn from its own seed, so markers can be dropped later, through fewer animals."""

    base: np.ndarray
    n_loci: int
    seed: int

    def base_at(self, loci: np.ndarray) -> np.ndarray:
        return packed.take(self.base, np.arange(len(self.base)), loci)

    def crossovers(self, year: int, n_born: int) -> np.ndarray:
        return inheritance.crossovers(n_born, self.n_loci, np.random.default_rng([self.seed, year]))


class _Stock:
    """The animals as they are bred. `sources` are rows of haplotypes, among which the base animals come first."""

    def __init__(
        self,
        genome: _Genome,
        genes: np.ndarray,
        years: np.ndarray,
        female: np.ndarray,
        herds: np.ndarray,
        h2: float,
        n_breeds: int,
        rng: np.random.Generator,
    ) -> None:
        self.genome, self.genes, self.n_breeds, self.rng = genome, genes, n_breeds, rng
        self.years, self.female, self.herds, self.h2 = years, female, herds, h2
        base = genome.base_at(genes)
        self.n_base = len(base)
        self.haplotypes = np.vstack([base, np.zeros((len(years), *base.shape[1:]), np.uint64)])
        self.sources = np.zeros((len(years), 2), int)
        self.parents = np.full((len(years), 2), UNKNOWN)
        self.blood, self.values, self.index = np.zeros((3, len(years)))  # The share of breed B; true; estimated.
        self.y = np.full(len(years), np.nan)
        self.n_daughters = np.zeros(len(years))
        self.effects = rng.normal(size=len(genes))
        of_breeds = self._genetic_values(base).reshape(n_breeds, -1)
        self.effects *= np.sqrt(h2 / of_breeds.var(axis=1).mean())

    def breed(self, year: int, n_sires: int) -> None:
        born = np.flatnonzero(self.years == year)
        if year < FIRST_CALVING:
            breeds = self.rng.integers(self.n_breeds, size=len(born))
            size = self.n_base // self.n_breeds
            self.sources[born] = size * breeds[:, None] + self.rng.integers(size, size=(len(born), 2))
            self.blood[born] = breeds
        else:
            self.parents[born] = self._matings(year, len(born), n_sires)
            self.sources[born] = self.n_base + self.parents[born]
            self.blood[born] = self.blood[self.parents[born]].mean(axis=1)
            self.index[born] = self.index[self.parents[born]].mean(axis=1)
        switches = np.searchsorted(self.genes, self.genome.crossovers(year, len(born)))
        self.haplotypes[self.n_base + born] = inheritance.offspring(self.haplotypes, self.sources[born], switches)
        self.values[born] = self._genetic_values(self.haplotypes[self.n_base + born])

    def record(self, year_of_birth: int, group_sd: float) -> None:
        """Measure a year's cows, and update their index and their sires' by simple selection-index weights."""
        cows = np.flatnonzero((self.years == year_of_birth) & self.female)
        if not len(cows):
            return
        herds = self.herds[cows]
        surroundings = self.rng.normal(size=herds.max() + 1)[herds] + 0.05 * year_of_birth
        self.y[cows] = self.values[cows] + group_sd * surroundings + self.rng.normal(0, np.sqrt(1 - self.h2), len(cows))
        surprises = self.y[cows] - self.index[cows]
        surprises -= np.bincount(herds, surprises)[herds] / np.bincount(herds)[herds]
        self.index[cows] += 0.8 * self.h2 * surprises
        sired = self.parents[cows, 0] != UNKNOWN
        sires, codes, counts = np.unique(self.parents[cows[sired], 0], return_inverse=True, return_counts=True)
        self.n_daughters[sires] += counts
        self.index[sires] += 2 * np.bincount(codes, surprises[sired]) / (self.n_daughters[sires] + 4 / self.h2 - 1)

    def choose_genotyped(self, count: int) -> np.ndarray:
        last = self.years.max()
        is_sire = np.isin(np.arange(len(self.years)), self.parents[:, 0]) & (self.years >= last // 4)
        is_candidate = (self.female & (self.years >= last // 2)) | (self.years == last)
        return np.sort(np.argsort(self.rng.random(len(self.years)) - is_candidate - 2 * is_sire)[:count])

    def haplotypes_of(self, animals: np.ndarray, loci: np.ndarray) -> np.ndarray:
        """Drop other loci through the same meioses, to some animals and their ancestors only."""
        needed = np.zeros(len(self.haplotypes), bool)
        needed[: self.n_base] = needed[self.n_base + animals] = True
        cohorts = [np.flatnonzero(self.years == year) for year in range(self.years.max() + 1)]
        for born in reversed(cohorts):
            needed[self.sources[born[needed[self.n_base + born]]]] = True
        places = np.cumsum(needed) - 1
        base = self.genome.base_at(loci)
        haplotypes = np.empty((needed.sum(), *base.shape[1:]), np.uint64)
        haplotypes[: self.n_base] = base
        for year, born in enumerate(cohorts):
            wanted = needed[self.n_base + born]
            switches = np.searchsorted(loci, self.genome.crossovers(year, len(born))[wanted])
            pairs = places[self.sources[born[wanted]]]
            haplotypes[places[self.n_base + born[wanted]]] = inheritance.offspring(haplotypes, pairs, switches)
        return haplotypes[places[self.n_base + animals]]

    def _matings(self, year: int, n_born: int, n_sires: int) -> np.ndarray:
        ages = year - self.years
        adult = (ages >= FIRST_CALVING) & (ages <= OLDEST_PARENT)
        cows = np.flatnonzero(adult & self.female)
        dams = self.rng.choice(self._best(cows, round(DAMS_KEPT * len(cows))), n_born)
        wanted = (self.rng.random(n_born) < self.blood[dams]) ^ (self.rng.random(n_born) < CROSSED)
        sires = np.empty(n_born, int)
        for breed in range(self.n_breeds):
            bulls = self._best(np.flatnonzero(adult & ~self.female & (self.blood == breed)), n_sires)
            served = wanted * (self.n_breeds - 1) == breed
            sires[served] = self.rng.choice(bulls, served.sum())
        return np.column_stack([sires, dams])

    def _best(self, animals: np.ndarray, count: int) -> np.ndarray:
        """A little noise breaks ties, and stands for all else that breeders look at."""
        merit = self.index[animals] + self.rng.normal(0, 0.1, len(animals))
        return animals[np.argsort(-merit)[:count]]

    def _genetic_values(self, haplotypes: np.ndarray) -> np.ndarray:
        calls = inheritance.as_calls(haplotypes, len(self.genes))
        return Centred(calls, np.full(len(self.genes), 0.5)).times(self.effects)
