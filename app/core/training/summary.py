"""The parts of a model's summary that describe its data and its estimates."""

from typing import Any

from app.contracts.summaries import AnimalCounts, EffectEstimate, GroupEstimate, PedigreeSummary
from app.core.genotypes.filters import tally
from app.core.mixed.animal_model import AnimalModel, animal_model
from app.core.mixed.components import named
from app.core.mixed.multi_trait import multi_trait
from app.core.phenotypes.records import Records
from app.core.population.population import UNKNOWN
from app.core.relationships.reference import Kinship
from app.core.scoring.evaluation import Evaluation
from app.core.scoring.state import ModelState
from app.core.training.plan import Plan

MAX_LISTED_LEVELS = 10_000  # An effect with more has its estimates left out of the summary, which is read whole.


def data_fields(plan: Plan, state: ModelState) -> dict[str, Any]:
    panel, population = plan.panel, plan.population
    excluded = panel.selection.excluded if panel else {}
    has_pedigree = plan.inbreeding is not None
    counts = AnimalCounts(
        phenotyped=len(plan.records.animals),
        unphenotyped=len(population) - len(plan.records.animals),
        excluded=len(excluded["animals"]["names"]) if panel else 0,
        genotyped=population.n_genotyped if has_pedigree else None,
    )
    return {
        "trait": plan.trait,
        "better": plan.better,
        "animals": counts,
        "records": len(plan.records),
        "markers": len(panel.selection.markers) if panel else 0,
        "chips_joined_on": panel.joined_on if panel else None,
        "qc": plan.spec.qc.model_dump() | {f"{kind}_removed": tally(items) for kind, items in excluded.items()},
        "pedigree": _pedigree(plan, state.evaluation) if has_pedigree and state.evaluation else None,
    }


def estimate_fields(kinship: Kinship, records: Records) -> dict[str, Any]:
    model = animal_model(kinship, records)
    variances = model.components
    if records.helpers:
        joint = multi_trait(kinship, records)
        variances = variances.model_copy(update={"with_helpers": named(joint.traits, joint.solution)})
    return {
        "heritability": model.heritability,
        "heritability_se": model.heritability_se,
        "variances": variances,
        "effects": _effects(model),
    }


def _effects(model: AnimalModel) -> list[EffectEstimate]:
    listed = []
    for effect, estimates in zip(model.records.effects, model.estimates, strict=True):
        if len(effect.levels) > MAX_LISTED_LEVELS:
            continue
        for level, count, value in zip(effect.levels.tolist(), effect.counts.tolist(), estimates.tolist(), strict=True):
            name = level or None
            listed.append(
                EffectEstimate(column=effect.column, kind=effect.kind, level=name, records=count, estimate=value)
            )
    return listed


def _pedigree(plan: Plan, evaluation: Evaluation) -> PedigreeSummary:
    population = plan.population
    founders = (population.parents == UNKNOWN).all(axis=1)
    labels = population.breed_in_capitals[founders]
    breeds = []
    for breed in plan.groups.breeds:
        gebvs = evaluation.gebv[founders][labels == breed]
        if len(gebvs):
            breeds.append(GroupEstimate(breed=breed or None, animals=len(gebvs), estimate=gebvs.mean()))
    return PedigreeSummary(
        animals=len(population),
        mean_inbreeding=evaluation.inbreeding.mean(),
        polygenic_share=plan.spec.polygenic_share if plan.panel else None,
        groups=len(plan.groups.variances),
        breeds=breeds,
    )
