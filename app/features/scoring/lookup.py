"""One animal of a herd book, with its GEBV under each release."""

import math
from typing import Any

import numpy as np

from app.contracts.herdbooks import AnimalRead, ReleasedGebv
from app.features.herdbooks import animals
from app.features.herdbooks.loading import load_ledger
from app.features.models.service import LoadedModel, load_model
from app.features.releases.retraining import released_models
from app.features.scoring.sample_checks import flags_of
from app.features.scoring.whole_book import BOOK_FLAGS, UNKNOWN_TO_MODEL, BookValues, book_values, is_of_book
from app.runtime.store.store import Store


def look_up(store: Store, name: str, animal_id: str) -> AnimalRead:
    ledger = load_ledger(store, name)
    row = animals.find_animal(ledger, name, animal_id)
    doubts = animals.doubts(ledger, row)
    flags = flags_of(doubts, BOOK_FLAGS).get(animal_id, [])
    gebvs = {}
    for release, model in released_models(store).items():
        if is_of_book(model.request, ledger, name):
            loaded = load_model(store, model, name=release)
            gebvs[release] = _released(loaded, book_values(store, loaded, name, ledger, np.array([row])), flags)
    return {
        "animal_id": animal_id,
        "herdbook": name,
        "pedigree": animals.lineage(ledger, row),
        "records": animals.records(ledger, row),
        "samples": animals.samples(ledger, row),
        "doubts": doubts,
        "gebvs": gebvs,
    }


def _released(loaded: LoadedModel, values: BookValues, flags: list[str]) -> ReleasedGebv:
    has_gebv = not math.isnan(values.gebv[0])
    source: Any = str(values.source[0]) or None
    return {
        "model": loaded.id,
        "trait": loaded.summary.trait,
        "better": loaded.summary.better,
        "gebv": float(values.gebv[0]) if has_gebv else None,
        "reliability": float(values.reliability[0]) if has_gebv else None,
        "source": source,
        "flags": values.flags.get(0, []) + flags,
        "reason": None if has_gebv else values.reasons.get(0, UNKNOWN_TO_MODEL),
    }
