"""A herd book as the data of a model or a study."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from sqlalchemy.orm import Session

from app.contracts.errors import NotFoundError
from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes, Markers
from app.core.population.checks import CheckedPedigree, check_pedigree
from app.core.population.register import Register
from app.features.datasets.pedigrees import pedigree_rows
from app.features.herdbooks.loading import all_batches, find_book
from app.features.herdbooks.tables import SET_TABLES, Batch
from app.runtime.store.rows import named_in_request
from app.runtime.store.tables import FileResource


def snapshot(db: Session, name: str, batch_ids: list[str] | None) -> dict[str, Any]:
    """Return the fields that tie a request to the herd book as it is now, or to some of its batches."""
    try:
        book = find_book(db, name)
    except NotFoundError as error:
        raise InputError(str(error)) from None
    batches = all_batches(db, name)
    if batch_ids is None:
        batches = [batch for batch in batches if batch.withdrawn_at is None]
    elif strangers := set(batch_ids) - {batch.id for batch in batches}:
        raise InputError(f"The herd book {name!r} has no batch {min(strangers)[:80]!r}.")
    else:
        batches = [batch for batch in batches if batch.id in batch_ids]
    if not any(batch.kind == "phenotypes" for batch in batches):
        raise InputError(f"The herd book {name!r} has no records to train on. Add a batch of them.")
    return {
        "batches": [batch.id for batch in batches],
        "genotypes": [batch.set_id for batch in batches if batch.kind == "genotypes"],
        "record_key": book.record_key,
    }


def batch_inputs(db: Session, batch_ids: list[str]) -> dict[str, list[FileResource]]:
    batches = [named_in_request(db, Batch, id) for id in batch_ids]
    inputs: dict[str, list[FileResource]] = {kind: [] for kind in SET_TABLES}
    for batch in batches:
        inputs[batch.kind].append(named_in_request(db, SET_TABLES[batch.kind], batch.set_id))
    return inputs | {"batches": list(batches)}


def sharing_markers(sets: Iterable[Genotypes]) -> list[Genotypes]:
    """Keep one copy of a chip's names and alleles, which can outweigh a week's calls."""
    chips: list[Markers] = []
    shared = []
    for one in sets:
        markers = next((chip for chip in chips[-10:] if chip.same_coding(one.markers)), None)
        if markers is None:
            chips.append(one.markers)
        shared.append(replace(one, markers=markers or one.markers))
    return shared


def merged_pedigree(states: list[dict[str, Any]]) -> CheckedPedigree:
    """`states` are those of pedigree sets, oldest first."""
    named = [(f"pedigree batch {k}", pedigree_rows(state)) for k, state in enumerate(states, 1)]
    register = Register.empty().with_pedigrees(named)
    stated = [state["monoecious"] for state in states if state["monoecious"] is not None]
    by_id = np.argsort(register.population.animals)  # So that which link of a loop is cut does not depend on batches.
    return check_pedigree(register.pedigree_rows(by_id), monoecious=stated[-1] if stated else None)
