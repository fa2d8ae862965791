"""Storing pedigrees, and reading tables out of them."""

from typing import Any

import numpy as np

from app.contracts.datasets import PedigreeRead
from app.core.population.checks import check_pedigree
from app.core.population.pedigree import Pedigree
from app.core.population.population import UNKNOWN, Population
from app.core.population.rows import Fault, PedigreeRows
from app.features.datasets.schemas import PedigreeForm
from app.features.datasets.service import NamedFiles, NewSet, add_set, only_file
from app.features.datasets.tables import PedigreeSet
from app.formats.pedigrees import read_pedigree
from app.runtime.store.replies import Idempotency
from app.runtime.store.store import Store


def add_pedigree(
    store: Store, files: NamedFiles, form: PedigreeForm, *, idempotency: Idempotency | None = None
) -> PedigreeRead:
    return add_set(store, new_pedigree(store, files, form), PedigreeRead, idempotency)


def new_pedigree(store: Store, files: NamedFiles, form: PedigreeForm) -> NewSet:
    name, path = only_file(files, "pedigree")
    read = read_pedigree(name, path, limits=store.settings.limits, **form.model_dump(exclude={"name", "monoecious"}))
    checked = check_pedigree(read.rows, monoecious=form.monoecious)
    pedigree = checked.pedigree
    row = PedigreeSet.new(
        name=form.name or name,
        animals=len(pedigree),
        founders=int((pedigree.population.parents == UNKNOWN).all(axis=1).sum()),
        links_cut=checked.n_cut,
        mean_inbreeding=float(pedigree.inbreeding.mean()),
        warnings=read.warnings + [notice.text for notice in checked.notices],
    )
    state = pedigree.to_state() | {"faults": [list(fault) for fault in checked.faults]}
    return NewSet(row, state | {"rows": dict(vars(read.rows)), "monoecious": form.monoecious})


def pedigree_rows(state: dict[str, Any]) -> PedigreeRows:
    """The rows as they were written, which a herd book needs to tell what is stated from what was inferred."""
    return PedigreeRows(**state["rows"])


def load_pedigree(store: Store, row: PedigreeSet) -> Pedigree:
    return store.load(row, Pedigree.from_state)


def load_faults(store: Store, row: PedigreeSet) -> list[Fault]:
    return store.load(row, _faults)


def _faults(state: dict[str, Any]) -> list[Fault]:
    return [Fault(*fault) for fault in state["faults"]]


def fault_columns(faults: list[Fault], rows: np.ndarray) -> dict[str, list[Any]]:
    shown = [faults[row] for row in rows]
    return {
        "animal_id": [fault.animal for fault in shown],
        "line": [fault.line for fault in shown],
        "fault": [fault.code for fault in shown],
        "detail": [fault.text for fault in shown],
    }


def animal_columns(pedigree: Pedigree, rows: np.ndarray) -> dict[str, list[Any]]:
    known = population_columns(pedigree.population, rows)
    first = {name: known[name] for name in ("animal_id", "sire", "dam", "sex", "born")}
    return first | {"inbreeding": pedigree.inbreeding[rows].tolist()} | known


def population_columns(population: Population, rows: np.ndarray) -> dict[str, list[Any]]:
    """What is known of some animals, with None for what is not."""
    parents = population.parent_ids(rows)
    texts = {
        "animal_id": population.animals[rows],
        "sire": parents[:, 0],
        "dam": parents[:, 1],
        "sex": population.sex[rows],
        "born": population.born[rows],
        "breed": population.breed[rows],
        "herd": population.herd[rows],
    }
    return {name: [text or None for text in column.tolist()] for name, column in texts.items()}
