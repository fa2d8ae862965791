"""The animals to score: from the lab's files, from a stored set, or from calls in a request."""

from dataclasses import dataclass, field

import numpy as np

from app.core.genotypes.sets import Genotypes
from app.core.names import examples
from app.core.population.population import UNKNOWN
from app.features.datasets.schemas import CallsForm
from app.features.datasets.service import NamedFiles, load_genotypes, read_calls
from app.features.datasets.tables import GenotypeSet
from app.features.models.service import LoadedModel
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
    parents = [(animal.sire, animal.dam) for animal in inline.animals]
    return AnimalsToScore(read_inline(inline.markers, animals, parents=parents, limits=store.settings.limits))


def parent_warnings(loaded: LoadedModel, animals: AnimalsToScore) -> list[str]:
    """Name the parents that were given, but that a model with a pedigree does not know."""
    evaluation = loaded.model.state.evaluation
    if evaluation is None or loaded.summary.pedigree is None:
        return []
    parents = animals.genotypes.parents_or_blanks()
    named = np.unique(parents[parents != ""])
    strangers = named[evaluation.rows_of(named) == UNKNOWN]
    if not len(strangers):
        return []
    return [f"These parents are not in the model's pedigree, and count as unknown: {examples(strangers)}."]
