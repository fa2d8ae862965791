"""Adding pedigree rows to a herd book."""

import numpy as np

from app.contracts.samples import SAMPLES_DISAGREE, Finding, finding
from app.core.errors import InputError
from app.core.genotypes.sample_checks import check_samples
from app.core.population.checks import check_pedigree
from app.core.population.population import UNKNOWN, Population
from app.core.population.register import PARTICULARS, Register
from app.core.population.rows import PARENTS, PedigreeRows
from app.features.herdbooks.arrival import MAX_LISTED, Arrival
from app.features.herdbooks.ledger import Ledger
from app.features.herdbooks.tables import Batch

N_OFFSPRING = 3  # Of each parent that a batch names: enough to show the role that it had.


def add_pedigree(ledger: Ledger, batch: Batch, new: PedigreeRows, *, monoecious: bool | None) -> Arrival:
    after = ledger.extended([(batch, new)])
    before, register = ledger.register, after.register
    rows = np.unique(register.rows_of(new.animals))
    listed = rows[rows < len(before)]
    listed = listed[before.has_row[listed]]
    changed, changes = _changes(before.population, register.population, listed)
    touched = np.union1d(np.setdiff1d(rows, listed), changed)
    checks, warnings = _faults(register, touched, monoecious)
    warnings += _parents_kept(before, new)
    prints = after.known.standing[touched]
    found = check_samples(after.known.take(prints[prints >= 0]), after.known, search=True)
    checks += [item for item in found if item["code"] != SAMPLES_DISAGREE]
    return Arrival(after, len(rows) - len(listed), len(changed), len(listed) - len(changed), changes, checks, warnings)


def _changes(before: Population, after: Population, rows: np.ndarray) -> tuple[np.ndarray, list[Finding]]:
    fields = {name: (getattr(before, name)[rows], getattr(after, name)[rows]) for name in PARTICULARS}
    parents = zip(before.parent_ids(rows).T, after.parent_ids(rows).T, strict=True)
    fields = dict(zip(PARENTS, parents, strict=True)) | fields
    changed = np.flatnonzero(np.logical_or.reduce([a != b for a, b in fields.values()]))
    changes = []
    for k in changed[:MAX_LISTED].tolist():
        animal = after.animals[rows[k]]
        said = [
            f"{name} was {a[k] or 'unknown'}, is {b[k] or 'unknown'}" for name, (a, b) in fields.items() if a[k] != b[k]
        ]
        changes.append(finding(animal, "corrected", f"{animal}: {'; '.join(said)}."))
    return rows[changed], changes


def _parents_kept(before: Register, new: PedigreeRows) -> list[str]:
    rows = before.rows_of(new.animals[(new.parents == "").all(axis=1)])
    rows = rows[rows != UNKNOWN]
    kept = rows[before.has_row[rows] & (before.population.parents[rows] != UNKNOWN).any(axis=1)]
    if not len(kept):
        return []
    first = before.population.animals[kept[0]]
    return [f"{len(kept):,} rows name no parent, so those animals keep the parents that they had, as {first} does."]


def _faults(register: Register, touched: np.ndarray, monoecious: bool | None) -> tuple[list[Finding], list[str]]:
    """Check the part of the pedigree that some animals' rows bear on, and return what is wrong with them or theirs."""
    if not len(touched):
        return [], []
    known = register.population
    offspring = register.progeny_of(touched)
    parents = known.parents[touched]
    relatives = _some_offspring(register, np.unique(parents[parents != UNKNOWN]))
    rows = register.pedigree_rows(np.union1d(register.with_ancestors(touched), np.r_[offspring, relatives]))
    try:
        faults = check_pedigree(rows, monoecious=monoecious).faults
    except InputError as error:
        return [], [f"Training may refuse the pedigree as it now is; if so, withdraw this batch. {error}"]
    concerned = set(known.animals[np.r_[touched, offspring]].tolist())
    return [
        finding(fault.animal, fault.code, fault.text)
        for fault in faults
        if fault.animal in concerned or fault.code == "loop"
    ], []


def _some_offspring(register: Register, parents: np.ndarray) -> np.ndarray:
    """Return the first few that each parent has as a sire, and as a dam."""
    offspring = register.progeny_of(parents)
    some = []
    for _ in range(N_OFFSPRING):
        sides = register.population.parents[offspring].T
        firsts = np.unique(np.concatenate([np.unique(side, return_index=True)[1] for side in sides]))
        some.append(offspring[firsts])
        offspring = np.delete(offspring, firsts)
    return np.concatenate(some)
