"""Records enlarged by a teacher's predictions of animals that have none."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from app.core.methods.base import Fit, Method
from app.core.methods.held_out import held_out, held_out_records
from app.core.phenotypes.folds import Splits, inner_splits
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference


def enlarged(records: Records, rows: np.ndarray, labels: np.ndarray, weights: np.ndarray | float) -> Records:
    """Append a label for each of the rows."""
    weights = np.broadcast_to(weights, len(rows))
    return records.derived(np.r_[records.rows, rows], np.r_[records.y, labels], np.r_[records.weights, weights])


@dataclass(frozen=True, eq=False)
class Lessons:
    """A student's fits on the records and the first so many of a pool, labelled by a teacher with the same records.

    Tuning and scoring test measured animals only, beside labels from a teacher that did not see them.
    """

    reference: Reference
    records: Records
    pool: np.ndarray
    teacher: Method
    student: Method
    label_weight: float

    @cached_property
    def teachers_fit(self) -> Fit:
        return self.teacher.fit(self.reference, self.records)

    def fit(self, count: int) -> Fit:
        if count == 0:
            return self.student.fit(self.reference, self.records)
        labels = self.teachers_fit.predictor.of_rows(self.reference, self.pool[:count])
        records = enlarged(self.records, self.pool[:count], labels, self.label_weight)
        return self.student.fit(self.reference, replace(records, splits=tuple(self._splits(count))))

    def held_out(self, count: int, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
        """Return the records, and their predictions in inner folds at the settings of `fit(count)`."""
        splits = self._splits(count)
        return held_out_records(splits)[0], held_out(fit.settled or self.student, self.reference, splits)

    def refit(self, reference: Reference, records: Records, count: int, fit: Fit) -> Fit:
        """Repeat `fit(count)` at its settings, on all the records that these are a sample of."""
        if count:
            teacher = self.teachers_fit.settled or self.teacher
            labels = teacher.fit(reference, records).predictor.of_rows(reference, self.pool[:count])
            records = enlarged(records, self.pool[:count], labels, self.label_weight)
        return (fit.settled or self.student).fit(reference, records)

    def _splits(self, count: int) -> Splits:
        return [
            (enlarged(train, self.pool[:count], labels[:count], self.label_weight), test)
            for train, test, labels in self._inner_lessons
        ]

    @cached_property
    def _inner_lessons(self) -> list[tuple[Records, Records, np.ndarray]]:
        teacher = self.teachers_fit.settled or self.teacher
        return [
            (train, test, teacher.fit(self.reference, train).predictor.of_rows(self.reference, self.pool))
            for train, test in inner_splits(self.records)
        ]
