"""The animals to score: from the lab's files, from a stored set, or from calls in a request."""

from dataclasses import dataclass, field

from app.core.genotypes.sets import Genotypes
from app.features.datasets.schemas import CallsForm
from app.features.datasets.service import NamedFiles, load_genotypes, read_calls
from app.features.datasets.tables import GenotypeSet
from app.features.scoring.prediction_schemas import InlineAnimals
from app.formats.genotypes.inline import read_inline
from app.runtime.store.rows import named_in_request
from app.runtime.store.store import Store


@dataclass(frozen=True)
class AnimalsToScore:
    genotypes: Genotypes
    warnings: list[str] = field(default_factory=list)  # From reading them.


def from_files(store: Store, files: NamedFiles, form: CallsForm) -> AnimalsToScore:
    read = read_calls(store, files, form)
    return AnimalsToScore(read.genotypes, list(read.warnings))


def from_set(store: Store, id: str) -> AnimalsToScore:
    with store.read() as db:
        row = named_in_request(db, GenotypeSet, id)
    return AnimalsToScore(load_genotypes(store, row))


def from_calls(store: Store, inline: InlineAnimals) -> AnimalsToScore:
    animals = [(animal.id, animal.calls) for animal in inline.animals]
    return AnimalsToScore(read_inline(inline.markers, animals, limits=store.settings.limits))
