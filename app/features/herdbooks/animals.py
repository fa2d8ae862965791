"""What a herd book knows of its animals."""

import numpy as np

from app.contracts.answers import timestamp
from app.contracts.errors import NotFoundError
from app.contracts.herdbooks import AnimalRecord, Lineage, Sample
from app.contracts.samples import SAMPLES_DISAGREE, Finding, finding
from app.core.genotypes.sample_checks import MAX_SUSPECTS, check_samples
from app.core.phenotypes.batches import merge_records
from app.core.population.population import UNKNOWN
from app.features.herdbooks.ledger import Ledger
from app.features.herdbooks.loading import load_ledger
from app.runtime.store.store import Store

N_PROGENY = 100
FEW_CANDIDATES = 100


def find_animal(ledger: Ledger, name: str, animal: str) -> int:
    row = ledger.register.numbers.get(animal)
    if row is None:
        raise NotFoundError(f"The herd book {name!r} has no animal {animal[:80]!r}. IDs must match exactly.")
    return row


def lineage(ledger: Ledger, row: int) -> Lineage:
    known = ledger.register.population
    sire, dam = known.parents[row].tolist()

    def parent_of(animal: int, side: int) -> str | None:
        return None if animal == UNKNOWN else str(known.parent_ids(np.array([animal]))[0, side]) or None

    progeny = np.flatnonzero((known.parents[:, 0] == row) | (known.parents[:, 1] == row))
    roles = set(np.nonzero(known.parents[progeny] == row)[1].tolist())
    return {
        "sire": parent_of(row, 0),
        "dam": parent_of(row, 1),
        "sex": str(known.sex[row]) or ("MF"[roles.pop()] if len(roles) == 1 else None),
        "born": str(known.born[row]) or None,
        "breed": str(known.breed[row]) or None,
        "herd": str(known.herd[row]) or None,
        "sire_of_sire": parent_of(sire, 0),
        "dam_of_sire": parent_of(sire, 1),
        "sire_of_dam": parent_of(dam, 0),
        "dam_of_dam": parent_of(dam, 1),
        "n_progeny": len(progeny),
        "progeny": known.animals[progeny[-N_PROGENY:]].tolist(),
    }


def records(ledger: Ledger, row: int) -> list[AnimalRecord]:
    tables = ledger.tables_of(np.array([row]))
    if not tables:
        return []
    merged = merge_records(list(tables.values()), ledger.record_key)
    batches = [ledger.batches[place].id for place in tables]
    return [
        {"batch": batches[source], "values": {name: values[name] for name in merged.table.cells}}
        for source, values in zip(merged.sources.tolist(), merged.table.rows(), strict=True)
    ]


def samples(ledger: Ledger, row: int) -> list[Sample]:
    held = ledger.samples
    found: list[Sample] = []
    for k in np.flatnonzero(held.owners == row).tolist():
        batch = ledger.batches[held.batches[k]]
        found.append(
            {
                "batch": batch.id,
                "name": batch.name,
                "added_at": timestamp(batch.created_at),
                "markers": int(held.widths[k]),
                "call_rate": float(held.call_rates[k]),
                "sex": str(held.prints.sex[k]) or None,
                "status": "used" if held.used[k] else "set_aside",
            }
        )
    return found


def doubts(ledger: Ledger, row: int) -> list[Finding]:
    """A sample with a conflict is checked beside its batch, where the other half of a swap would be."""
    known, held = ledger.known, ledger.samples
    sample = known.standing[row]
    if sample < 0:
        return _set_aside(ledger, np.array([row]))
    alone = known.take(np.array([sample]))
    found = check_samples(alone, known, search=False)
    if not found:
        return []
    mates = np.flatnonzero((held.batches == held.batches[sample]) & held.used)
    mates = mates[np.argsort(abs(mates - sample), kind="stable")[:MAX_SUSPECTS]]
    mates = mates[known.standing[held.owners[mates]] == mates]
    together = check_samples(known.take(mates), known, search=False)
    found = [item for item in together if item["animal_id"] == alone.animals[0]]
    return found + [item for item in check_samples(alone, known, search=True) if found and item not in found]


def youngest(ledger: Ledger, n_animals: int) -> np.ndarray:
    """Return the candidates for selection: the genotyped, if any are, by birth and then by arrival.

    They are at most a third of a large herd, whose trend would make any two models agree.
    """
    rows = np.flatnonzero(ledger.known.standing >= 0)
    if not len(rows):
        rows = np.arange(len(ledger.register))
    born = ledger.register.population.born[rows]
    born = np.where(born == "", "0000" if (born != "").mean() > 0.5 else "9999", born)
    rows = rows[np.lexsort((ledger.known.standing[rows], born))]
    return rows[-min(n_animals, max(len(rows) // 3, FEW_CANDIDATES)) :]


def all_doubts(store: Store, name: str) -> list[Finding]:
    return current_doubts(load_ledger(store, name))


def current_doubts(ledger: Ledger) -> list[Finding]:
    known = ledger.known
    found = check_samples(known.take(known.standing[known.standing >= 0]), known, search=False)
    return found + _set_aside(ledger, np.flatnonzero(known.standing < 0))


def _set_aside(ledger: Ledger, rows: np.ndarray) -> list[Finding]:
    """`rows` have no sample that stands for them."""
    animals = ledger.register.population.animals[np.intersect1d(rows, ledger.samples.owners[~ledger.samples.used])]
    return [
        finding(animal, SAMPLES_DISAGREE, f"The samples of {animal} disagree, so all are set aside.")
        for animal in animals.tolist()
    ]
