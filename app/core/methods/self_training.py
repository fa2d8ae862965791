"""Self-training (Yao et al. 2016): learn from genotyped animals that have no record."""

from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from app.contracts.notices import Notice
from app.core.errors import InputError
from app.core.kernels.parallel import spans
from app.core.methods.auto import Auto
from app.core.methods.base import Fit, Method
from app.core.methods.learners import Learner
from app.core.methods.predictor import BATCH
from app.core.methods.pseudo_labels import Lessons, enlarged
from app.core.methods.tuning import tuning_sample
from app.core.metrics import Score, correlation, mean_square
from app.core.mixed.animal_model import animal_model, corrected
from app.core.mixed.reliability import prepare_reliability
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference

STEP = 200
MAX_STEPS = 6
FEW_RECORDS = 200
MAX_TAUGHT = 20_000  # Animals that an informed teacher labels unless a count is given.
OWN_SHARE = 0.3  # Or h² if less: what a record keeps of its distance from an informed teacher, who has drawn on it.
TAUGHT_TUBE = 0.02  # SVR's ε on labels, which have no noise for it to ignore.


class SelfTraining(Method):
    """Label animals that have no record with a teacher's predictions, and fit the base learner on records and labels.

    An informed teacher has helper traits or relatives' records, which the base cannot use. Without those, the form is
    the published one: the base teaches itself, and tunes afresh, since with the same settings it would not move.
    """

    takes_helpers: ClassVar[bool] = True

    base: Learner = Learner(method="svr")
    pseudo_labelled: Annotated[int, Field(ge=1)] | Literal["auto"] = "auto"
    criterion: Literal["correlation", "mse"] = Field("correlation", description='What "auto" judges a count by.')
    min_gain: float | None = Field(None, ge=0, description='Makes "auto" stop at the first step that gains less.')
    teacher: Learner | None = Field(None, description="Unless given, auto with helpers or a pedigree, else the base.")
    pseudo_weight: float = Field(1, ge=0.01, le=1, description="A pseudo-label's weight beside an average record.")
    selection: Literal["random", "confident"] | None = Field(
        None, description="Unless given, confident with helpers or a pedigree, else random."
    )

    @property
    def additive(self) -> bool:
        return self.baseline.additive

    @property
    def needs_gram(self) -> bool:
        return self.baseline.needs_gram or self.teaching(informed=False).needs_gram

    @property
    def uses_kernels(self) -> bool:
        return self.baseline.uses_kernels or self.teaching(informed=False).uses_kernels

    @property
    def n_pseudo_labelled(self) -> int:
        count = STEP * MAX_STEPS if self.pseudo_labelled == "auto" else self.pseudo_labelled
        return 2 * count if self.selection == "confident" else count

    @property
    def baseline(self) -> Method:
        return self.base.build()

    def teaching(self, *, informed: bool) -> Method:
        """Return the teacher, given whether there are helper traits or a pedigree."""
        if self.teacher:
            return self.teacher.build()
        return Auto(additive_only=self.additive) if informed else self.baseline

    def check(self, records: Records) -> None:
        if not len(records.unrecorded):
            raise InputError(
                "Self-training needs genotyped animals without a record of the trait, and every animal has one. "
                "Add a genotype set of unrecorded animals, or choose another method."
            )
        if self.pseudo_labelled != "auto" and self.pseudo_labelled > len(records.unrecorded):
            raise InputError(
                f"pseudo_labelled is {self.pseudo_labelled}, but only {len(records.unrecorded)} genotyped animals "
                "are without a record. Ask for that many or fewer."
            )
        if records.helpers and self.teacher and not self.teacher.build().takes_helpers:
            raise InputError(
                f"The teacher {self.teacher.method} cannot use helper_traits. Leave `teacher` out, or make it gblup."
            )

    def fit(self, reference: Reference, records: Records) -> Fit:
        if records.helpers:
            return self.fit_informed(reference, records)
        return self._fit_published(reference, corrected(reference, records))

    def fit_informed(self, reference: Reference, records: Records) -> Fit:
        """The teacher sees all the records. Those of `unrecorded` animals are proofs, which the student does not see.

        The student is tuned by plain folds of its own training set, and so to follow the teacher closely.
        """
        if self.pseudo_labelled == 0:  # As only a study may ask.
            return self.baseline.fit(reference, records.without_helpers())
        self.check(records)  # Only now is it known how many of a study's leftover animals have genotypes.
        taught = self.teaching(informed=True).fit(reference, records)
        everyone = corrected(reference, records)
        measured = everyone.without(records.unrecorded).without_helpers()
        if len(measured):
            values = taught.predictor.of_rows(reference, measured.rows)
            kept = min(OWN_SHARE, animal_model(reference, records).heritability_of_means)
            measured = replace(measured, y=values + kept * (measured.y - values))
        pool, reliabilities = self._best_known(reference, records)
        weights = self.pseudo_weight * everyone.weights.mean() * reliabilities / reliabilities.mean()
        labelled = enlarged(measured, pool, taught.predictor.of_rows(reference, pool), weights)
        fit = self.base.build(epsilon=TAUGHT_TUBE).fit(reference, replace(labelled, given=None))

        details = self._details(len(pool), fit, teacher=self.teacher.method if self.teacher else "auto", curve=[])
        if records.helpers:
            details["genetic_correlations"] = taught.details["genetic_correlations"]
        return Fit(fit.predictor, details, fit.notices + taught.notices)

    def _best_known(self, reference: Reference, records: Records) -> tuple[np.ndarray, np.ndarray]:
        """Return the animals for an informed teacher to label, and its reliability for each."""
        known = np.concatenate([part.rows for part in [records, *records.helpers.values()]])
        eligible = np.isin(records.unrecorded, known)
        eligible[: self.n_pseudo_labelled] = True
        pool = records.unrecorded[eligible]
        reliability = prepare_reliability(reference, records)[0]
        batches = [reliability(reference.candidates(pool[span])) for span in spans(len(pool), BATCH)]
        reliabilities = np.nan_to_num(np.concatenate(batches)).clip(0.01, 1)
        order = np.arange(len(pool)) if self.selection == "random" else np.argsort(-reliabilities)
        chosen = order[: MAX_TAUGHT if self.pseudo_labelled == "auto" else self.pseudo_labelled]
        return pool[chosen], reliabilities[chosen]

    def _fit_published(self, reference: Reference, records: Records) -> Fit:
        sample = tuning_sample(records)
        among_sample = reference.covering(np.r_[sample.rows, records.unrecorded[: self.n_pseudo_labelled]])
        pool = self._pool(among_sample, sample)
        label_weight = self.pseudo_weight * records.weights.mean()
        lessons = Lessons(among_sample, sample, pool, self.teaching(informed=False), self.baseline, label_weight)
        curve: list[dict[str, Any]] = []
        if self.pseudo_labelled == "auto":
            count, fit, curve = self._search(lessons)
        else:
            count = self.pseudo_labelled
            fit = lessons.fit(count)
        if sample is not records:
            fit = lessons.refit(reference, records, count, fit)

        notices = fit.notices + lessons.teachers_fit.notices
        if count == 0:
            text = "No number of pseudo-labelled animals beat the base learner, so the model is the base alone."
            notices.append(Notice("base_alone", text))
        if len(records) < FEW_RECORDS:
            text = f"{len(records)} measured animals are too few for self-training; it needs about {FEW_RECORDS}."
            notices.append(Notice("few_records", text))
        details = self._details(count, fit, teacher=(self.teacher or self.base).method, curve=curve)
        return Fit(fit.predictor, details, notices)

    def _pool(self, reference: Reference, records: Records) -> np.ndarray:
        pool = records.unrecorded[: self.n_pseudo_labelled]
        if self.selection != "confident":
            return pool
        closeness = np.square(reference.gram(pool, records.rows)).sum(axis=1)
        return pool[np.argsort(-closeness)][: self.n_pseudo_labelled // 2]

    def _search(self, lessons: Lessons) -> tuple[int, Fit, list[dict[str, Any]]]:
        """Return the count, its fit, and the curve of the counts that were tried."""
        counts = sorted({min(step * STEP, len(lessons.pool)) for step in range(MAX_STEPS + 1)})
        fits: list[Fit] = []
        scores: list[Score] = []
        curve = []
        for count in counts:
            fit = lessons.fit(count)
            y, predicted = lessons.held_out(count, fit)
            r = correlation(y, predicted)
            mse = mean_square(y, predicted)
            curve.append({"pseudo_labelled": count, "correlation": r.value, "mse": mse.value})
            score = r if self.criterion == "correlation" else -mse
            if self.min_gain is not None and scores and score.value - scores[-1].value < self.min_gain:
                break
            fits.append(fit)
            scores.append(score)
        chosen = _first_as_good_as_the_best(scores) if self.min_gain is None else len(fits) - 1
        return counts[chosen], fits[chosen], curve

    def _details(self, count: int, fit: Fit, **more: Any) -> dict[str, Any]:
        return {"pseudo_labelled": count, "base": self.base.method, "learner": fit.details, **more}


def _first_as_good_as_the_best(scores: list[Score]) -> int:
    """That is, within one paired standard error of it. A wide error is no reason to do worse than the first."""
    best = max(scores, key=lambda score: score.value)
    shortfalls = [best - score for score in scores]
    return next(
        k
        for k, shortfall in enumerate(shortfalls)
        if shortfall.value <= shortfall.error and scores[k].value >= scores[0].value
    )
