"""Effects that leave nothing to learn, or that cannot be told from other terms."""

from dataclasses import replace

import numpy as np

from app.contracts.notices import Notice
from app.core.mixed.fixed import FixedDesign
from app.core.mixed.system import System, Term
from app.core.phenotypes.records import Effect, Records


def fixed_part(records: Records) -> System:
    """Return the model without its random terms. Raises InputError if the fixed effects leave nothing to learn."""
    return System(records.y, FixedDesign.of(records.effects, len(records)), [Term.residual(records.weights)])


def without_confounded(records: Records) -> tuple[Records, list[Notice]]:
    """Drop the random effects whose variance cannot be estimated, from the helper traits too."""
    system = fixed_part(records)
    kept = [effect for effect in records.effects if effect.kind != "random"]
    n_fixed = len(kept)
    notices = []
    for effect in records.effects[n_fixed:]:
        if twin := _confounder(effect, records, system, kept[n_fixed:]):
            text = f"The random effect {effect.column!r} is confounded with {twin}, and was left out."
            notices.append(Notice("confounded", text))
        else:
            kept.append(effect)
    helpers = {name: without_confounded(helper)[0] for name, helper in records.helpers.items()}
    return replace(records, effects=tuple(kept), helpers=helpers), notices


def _confounder(effect: Effect, records: Records, system: System, others: list[Effect]) -> str | None:
    """Name what a random effect's variance cannot be told apart from."""
    if len(effect.levels) == len(records):
        return "the residual, as each class has one record"
    designs = {"the animals' permanent environment": records.by_animal} | {repr(e.column): e.design for e in others}
    for name, design in designs.items():
        if (design.T @ effect.design).nnz == design.shape[1] == len(effect.levels):
            return name
    draw = np.random.default_rng(0).normal(size=len(effect.levels))
    pattern = (system.scaling * (effect.design @ draw))[:, None]
    if np.sum(system.project(pattern) ** 2) < 1e-12 * np.sum(pattern**2):
        return "the mean or the fixed effects"
    return None
