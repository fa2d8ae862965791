"""Self-training (Yao et al. 2016): learn from genotyped animals that have no record."""

from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from app.contracts.notices import Notice
from app.core.errors import InputError
from app.core.methods.base import Fit, Method
from app.core.methods.held_out import held_out, held_out_records
from app.core.methods.learners import Learner
from app.core.metrics import Score, correlation, mean_square
from app.core.mixed.animal_model import corrected
from app.core.phenotypes.folds import Splits, inner_splits
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference

STEP = 200
MAX_STEPS = 6
FEW_RECORDS = 200


class SelfTraining(Method):
    """Fit on the measured animals, label others with the predictions, and fit again on both.

    The second fit standardises and tunes afresh; with the first fit's settings, SVR and ridge would not move.
    """

    base: Learner = Learner(method="svr")
    pseudo_labelled: Annotated[int, Field(ge=1)] | Literal["auto"] = "auto"
    criterion: Literal["correlation", "mse"] = Field("correlation", description='What "auto" judges a count by.')
    min_gain: float | None = Field(None, ge=0, description='Makes "auto" stop at the first step that gains less.')
    teacher: Learner | None = Field(None, description="Makes the pseudo-labels; the base learner unless given.")
    pseudo_weight: float = Field(1, ge=0.01, le=1, description="A pseudo-label's weight beside an average record.")
    selection: Literal["random", "confident"] = Field("random", description="Or first the closest relatives.")

    @property
    def additive(self) -> bool:
        return self.baseline.additive

    @property
    def needs_gram(self) -> bool:
        return self.baseline.needs_gram or (self.teacher or self.base).build().needs_gram

    @property
    def n_pseudo_labelled(self) -> int:
        count = STEP * MAX_STEPS if self.pseudo_labelled == "auto" else self.pseudo_labelled
        return count * (1 if self.selection == "random" else 2)

    @property
    def baseline(self) -> Method:
        return self.base.build()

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

    def fit(self, reference: Reference, records: Records) -> Fit:
        records = corrected(reference, records)
        pool = self._pool(reference, records)
        teacher = (self.teacher or self.base).build()
        splits = inner_splits(records)
        taught = teacher.fit(reference, records)
        candidates = reference.candidates(pool)
        inner_teacher = taught.settled or teacher
        labels = taught.predictor(candidates)
        # Tuning scores measured animals only, against labels from a teacher that did not see them.
        inner_labels = [inner_teacher.fit(reference, train).predictor(candidates) for train, _ in splits]

        def student(count: int) -> tuple[Fit, Splits]:
            if count == 0:
                return self.baseline.fit(reference, records) if self.teacher else taught, splits
            enlarged = tuple(
                (self._enlarged(train, pool[:count], inner[:count]), test)
                for (train, test), inner in zip(splits, inner_labels, strict=True)
            )
            everyone = replace(self._enlarged(records, pool[:count], labels[:count]), splits=enlarged)
            return self.baseline.fit(reference, everyone), enlarged

        curve: list[dict[str, Any]] = []
        if self.pseudo_labelled == "auto":
            counts = sorted({min(step * STEP, len(pool)) for step in range(MAX_STEPS + 1)})
            count, fit, curve = self._search(reference, counts, student)
        else:
            count, fit = self.pseudo_labelled, student(self.pseudo_labelled)[0]
        notices = fit.notices + taught.notices
        if count == 0:
            text = "No number of pseudo-labelled animals beat the base learner, so the model is the base alone."
            notices.append(Notice("base_alone", text))
        if len(records) < FEW_RECORDS:
            text = f"{len(records)} measured animals are too few for self-training; it needs about {FEW_RECORDS}."
            notices.append(Notice("few_records", text))
        details = {"pseudo_labelled": count, "base": self.base.method, "learner": fit.details, "curve": curve}
        return Fit(fit.predictor, details, notices)

    def _pool(self, reference: Reference, records: Records) -> np.ndarray:
        pool = records.unrecorded[: self.n_pseudo_labelled]
        if self.selection == "random":
            return pool
        closeness = np.square(reference.gram(pool, records.rows)).sum(axis=1)
        return pool[np.argsort(-closeness)][: self.n_pseudo_labelled // 2]

    def _enlarged(self, records: Records, rows: np.ndarray, labels: np.ndarray) -> Records:
        weights = np.r_[records.weights, np.full(len(rows), self.pseudo_weight * records.weights.mean())]
        return records.derived(np.r_[records.rows, rows], np.r_[records.y, labels], weights)

    def _search(self, reference: Reference, counts: list[int], student: Any) -> tuple[int, Fit, list[dict[str, Any]]]:
        """Take the smallest count within one paired standard error of the best, or follow the `min_gain` rule."""
        fits: list[Fit] = []
        scores: list[Score] = []
        curve = []
        for count in counts:
            fit, splits = student(count)
            y, predicted = held_out_records(splits)[0], held_out(fit.settled or self.baseline, reference, splits)
            r, mse = correlation(y, predicted), mean_square(y, predicted)
            curve.append({"pseudo_labelled": count, "correlation": r.value, "mse": mse.value})
            score = r if self.criterion == "correlation" else -mse
            if self.min_gain is not None and scores and score.value - scores[-1].value < self.min_gain:
                break
            fits.append(fit)
            scores.append(score)
        best = max(scores, key=lambda score: score.value)
        close = [k for k, score in enumerate(scores) if (best - score).value <= (best - score).error]
        close = [k for k in close if scores[k].value >= scores[0].value]  # A wide error is no reason to do worse.
        chosen = close[0] if self.min_gain is None else len(fits) - 1
        return counts[chosen], fits[chosen], curve
