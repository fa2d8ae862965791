"""The outcomes of validation, summed up."""

from typing import Any

import numpy as np

from app.contracts.summaries import Accuracy, FoldAccuracy, LinearRegression, Rival, Validation, WithinPopulations
from app.core.evaluation.schemes import Fold, Scheme
from app.core.evaluation.validation import Outcome, Scores, pooled
from app.core.methods.single_step import Fitted
from app.core.metrics import correlation, slope

Rivals = dict[str, list[Outcome]]  # Each rival's outcome in each fold.


def validation_report(
    scheme: Scheme, folds: list[Fold], own: list[Outcome], rivals: Rivals, populations: np.ndarray
) -> Validation:
    """`populations` has a label from 0 for each recorded animal's row, and −1 for other rows."""
    by_fold = []
    for k, fold in enumerate(folds):
        fields = _fields(own[k].scores)
        fields |= {name: Accuracy(**_fields(outcomes[k].scores)) for name, outcomes in rivals.items()}
        by_fold.append(FoldAccuracy(fold=fold.label, animals=len(own[k].animals), **fields))
    within = None
    if populations.max() > 0:
        own_within = [outcome.within(populations) for outcome in own]
        rivals_within = {name: [one.within(populations) for one in outcomes] for name, outcomes in rivals.items()}
        sizes = np.bincount(populations[populations >= 0]).tolist()
        within = WithinPopulations(populations=sizes, **_compared(own_within, rivals_within))
    settings = scheme.model_dump(mode="json", exclude={"folds"})
    return Validation(folds=by_fold, within_populations=within, **settings, **_compared(own, rivals))


def linear_regression(
    early: Fitted, late: Fitted, tested: np.ndarray, trained: np.ndarray, genetic_variance: float
) -> LinearRegression:
    """The LR method (Legarra and Reverter 2018). Both fits are put on the base of the animals that both trained on."""
    before = early.values(tested) - early.values(trained).mean()
    after = late.values(tested) - late.values(trained).mean()
    bias = float(before.mean() - after.mean())
    return LinearRegression(
        bias=bias,
        bias_in_genetic_sd=bias / np.sqrt(genetic_variance),
        dispersion=slope(after, before).value,
        correlation=correlation(after, before).value,
        animals=len(tested),
    )


def _compared(own: list[Outcome], rivals: Rivals) -> dict[str, Any]:
    ours = pooled(own)
    fields = _fields(ours)
    for name, outcomes in rivals.items():
        theirs = pooled(outcomes)
        gain = ours["correlation"] - theirs["correlation"]
        fields[name] = Rival(gain=gain.value, gain_interval=gain.interval, **_fields(theirs))
    return fields


def _fields(scores: Scores) -> dict[str, Any]:
    """Return the fields of an `Accuracy`."""
    fields: dict[str, Any] = {name: score.value for name, score in scores.items()}
    fields["interval"] = scores["correlation"].interval
    fields["mse_interval"] = scores["mse"].interval
    fields["slope_interval"] = scores["slope"].interval
    return fields
