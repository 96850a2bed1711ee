"""A stored model's predictions for a table of rows, as a result that can be shown."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Labels, Mask
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.sparse import Table
from expfam_cvx.predictor import Outline, probabilities_of
from expfam_cvx.problem.preprocessing import category_of
from expfam_cvx.solution import Solution, predictor_of
from expfam_cvx.trained_model import TrainedModel


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Tabular):
    """What a model says of each row, and the row's own label where that is known."""

    problem: Outline
    status: str
    """The status of the model's certificate."""
    is_proved_again: bool
    """If not, the status is only a record."""
    classes: Labels | None
    predictions: Labels
    scores: Floats
    probabilities: Floats | None
    labels: Labels | None
    rows: Indices
    """Each row's number in its file."""

    @classmethod
    def of(
        cls, model: Solution | TrainedModel, X: Table, labels: Labels | None, rows: Indices
    ) -> "Predictions":
        """Predict rows that are already in the coordinates of `problem.X`."""
        predictor = predictor_of(model)
        scores = predictor.decisions(X)
        return cls(
            problem=predictor.outline,
            status=model.certificate.status,
            is_proved_again=isinstance(model, Solution),
            classes=predictor.classes,
            predictions=predictor.labels_of(scores),
            scores=scores,
            probabilities=probabilities_of(scores) if predictor.is_likelihood else None,
            labels=labels,
            rows=rows,
        )

    @cached_property
    def correct(self) -> Mask | None:
        """Compared as text, since one file may read as numbers what another reads as words."""
        if self.labels is None:
            return None
        return _as_text(self.predictions) == _as_text(self.labels)

    @property
    def accuracy(self) -> float | None:
        return None if (correct := self.correct) is None else float(correct.mean())

    def __repr__(self) -> str:
        return f"<Predictions of {self.problem.objective!r} for {len(self.predictions)} points>"


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Tabular):
    """What a regression says of each row, and how far that is from its target, if one is known."""

    problem: Outline
    status: str
    """The status of the model's certificate."""
    is_proved_again: bool
    """If not, the status is only a record."""
    predictions: Floats
    targets: Floats | None
    rows: Indices
    """Each row's number in its file."""

    @classmethod
    def of(
        cls, model: Solution | TrainedModel, X: Table, targets: Floats | None, rows: Indices
    ) -> "Estimates":
        """Predict rows that are already in the coordinates of `problem.X`."""
        predictor = predictor_of(model)
        return cls(
            problem=predictor.outline,
            status=model.certificate.status,
            is_proved_again=isinstance(model, Solution),
            predictions=predictor.decisions(X),
            targets=targets,
            rows=rows,
        )

    @property
    def residuals(self) -> Floats | None:
        return None if self.targets is None else self.targets - self.predictions

    @property
    def rms_error(self) -> float | None:
        if (residuals := self.residuals) is None:
            return None
        return math.hypot(*residuals / math.sqrt(len(residuals)))  # whose squares cannot overflow

    @property
    def mean_absolute_error(self) -> float | None:
        return None if (residuals := self.residuals) is None else float(np.abs(residuals).mean())

    def __repr__(self) -> str:
        return f"<Estimates of {self.problem.objective!r} for {len(self.predictions)} points>"


def _as_text(labels: Labels) -> Labels:
    distinct, places = np.unique(labels, return_inverse=True)
    return np.array(list(map(category_of, distinct)), dtype=object)[places]
