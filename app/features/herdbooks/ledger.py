"""A herd book's contents, in memory: its animals, records and fingerprints, but not its calls."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from app.core.genotypes.fingerprints import WIDTH, Fingerprints
from app.core.genotypes.regenotyped import believed
from app.core.genotypes.samples import KnownSamples
from app.core.names import grouped
from app.core.phenotypes.batches import column_names, take_rows
from app.core.phenotypes.table import Table
from app.core.population.register import Register
from app.core.population.rows import PedigreeRows
from app.features.herdbooks.standard import Standard
from app.features.herdbooks.tables import Batch


class BatchSamples(NamedTuple):
    animals: np.ndarray
    parents: np.ndarray | None
    call_rates: np.ndarray  # On each animal's own chip.
    widths: np.ndarray  # The markers of that chip.
    prints: Fingerprints


Content = BatchSamples | Table | PedigreeRows


def _numbers() -> np.ndarray:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class SampleList:
    """One entry a sample, in the order in which they came."""

    owners: np.ndarray = field(default_factory=_numbers)  # Rows of the register.
    batches: np.ndarray = field(default_factory=_numbers)  # Places in `Ledger.batches`.
    call_rates: np.ndarray = field(default_factory=lambda: np.empty(0))
    widths: np.ndarray = field(default_factory=_numbers)
    used: np.ndarray = field(default_factory=lambda: np.empty(0, bool))  # False if it is set aside.
    prints: Fingerprints = field(default_factory=lambda: Fingerprints.blank(0))

    def __len__(self) -> int:
        return len(self.owners)

    def extended(self, parts: dict[int, BatchSamples], register: Register) -> "SampleList":
        if not parts:
            return self
        added = np.concatenate([register.rows_of(part.animals) for part in parts.values()])
        owners = np.r_[self.owners, added]
        batches = np.r_[self.batches, np.repeat(list(parts), [len(part.animals) for part in parts.values()])]
        call_rates = np.concatenate([self.call_rates, *(part.call_rates for part in parts.values())])
        widths = np.concatenate([self.widths, *(part.widths for part in parts.values())])
        prints = Fingerprints.joined([self.prints, *(part.prints for part in parts.values())])
        used = np.r_[self.used, np.ones(len(added), bool)]
        return SampleList(owners, batches, call_rates, widths, used, prints).judged(added)

    def judged(self, animals: np.ndarray) -> "SampleList":
        """Decide anew which of these animals' samples are used."""
        used = self.used.copy()
        repeated = np.flatnonzero(np.isin(self.owners, animals[np.bincount(self.owners)[animals] > 1]))
        for rows in grouped(repeated, self.owners[repeated]):
            used[rows] = believed(self.prints.calls[rows], WIDTH, self.call_rates[rows])
        return replace(self, used=used)

    def standing(self, n_animals: int) -> np.ndarray:
        """Return for each animal its sample with most calls among those in use, or −1."""
        rows = np.flatnonzero(self.used)
        n_calls = (self.call_rates * self.widths)[rows]
        most = np.zeros(n_animals)
        np.maximum.at(most, self.owners[rows], n_calls)
        best = rows[n_calls == most[self.owners[rows]]]
        standing = np.full(n_animals, -1)
        np.maximum.at(standing, self.owners[best], best)
        return standing


@dataclass(frozen=True, eq=False)
class Ledger:
    """It never changes: each batch makes a new one, which shares most of its arrays."""

    version: str
    record_key: list[str] | None
    batches: tuple[Batch, ...] = ()  # Those that are not withdrawn, oldest first.
    register: Register = field(default_factory=Register.empty)
    samples: SampleList = field(default_factory=SampleList)
    standard: Standard | None = None
    tables: dict[int, Table] = field(default_factory=dict)  # By place in `batches`.
    record_owners: np.ndarray = field(default_factory=_numbers)  # For the tables' rows, end to end.

    def extended(self, added: Sequence[tuple[Batch, Content]]) -> Self:
        register = self.register.with_animals([content.animals for _, content in added])
        samples: dict[int, BatchSamples] = {}
        tables: dict[int, Table] = {}
        pedigrees = []
        for place, (batch, content) in enumerate(added, len(self.batches)):
            if isinstance(content, BatchSamples):
                samples[place] = content
            elif isinstance(content, Table):
                tables[place] = content
            else:
                pedigrees.append((batch.name, content))
        if naming := [part for part in samples.values() if part.parents is not None]:
            parents = np.concatenate([np.asarray(part.parents) for part in naming])
            register = register.with_stated_parents(np.concatenate([part.animals for part in naming]), parents)
        register = register.with_pedigrees(pedigrees)
        owners = np.concatenate([self.record_owners, *(register.rows_of(table.animals) for table in tables.values())])
        return replace(
            self,
            batches=self.batches + tuple(batch for batch, _ in added),
            register=register,
            samples=self.samples.extended(samples, register),
            tables=self.tables | tables,
            record_owners=owners,
        )

    @cached_property
    def known(self) -> KnownSamples:
        register, samples = self.register, self.samples
        standing = samples.standing(len(register))
        return KnownSamples(register.population, register.rows_of, samples.prints, samples.owners, standing)

    @property
    def columns(self) -> list[str]:
        return list(column_names(list(self.tables.values())).values())

    def tables_of(self, animals: np.ndarray) -> dict[int, Table]:
        """Return the rows of some animals from each table that has any."""
        is_wanted = np.zeros(len(self.register) + 1, bool)  # The extra entry is where an unknown animal points.
        is_wanted[animals] = True
        found = np.flatnonzero(is_wanted[self.record_owners])
        places = list(self.tables)
        starts = np.cumsum([0, *(len(table.animals) for table in self.tables.values())])
        numbers = np.searchsorted(starts, found, side="right") - 1
        return {
            places[k]: take_rows(self.tables[places[k]], rows - starts[k])
            for k, rows in zip(np.unique(numbers).tolist(), grouped(found, numbers), strict=True)
        }
