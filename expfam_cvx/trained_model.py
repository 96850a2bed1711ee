"""What is left of a solution without its training data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from expfam_cvx._support.arrays import Floats, middle_row, typical
from expfam_cvx._support.display import Displayed
from expfam_cvx._support.inputs import counted
from expfam_cvx.certificate import CERTIFIED_GAP, Certificate
from expfam_cvx.certificate.resolution import UNSEEN, resolution, row_sizes
from expfam_cvx.errors import NoDataError
from expfam_cvx.objectives import BUILT_IN
from expfam_cvx.predictor import Predictor
from expfam_cvx.problem import posed
from expfam_cvx.problem.preprocessing import Preprocessing
from expfam_cvx.solution import Solution, point_of, predictor_of


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel(Predictor, Displayed):
    """What `load` gives for a file that was saved without its data.

    It predicts as the solution did. Its `certificate` is a record, which cannot be proved again.
    """

    certificate: Certificate
    margin_size: float
    """The size of the margins that decided the solution, which scores are compared against."""
    margin_noise: float
    """Margins that differ by less are equal, as far as the certificate could tell."""

    @classmethod
    def of(cls, result: Solution | TrainedModel) -> TrainedModel:
        if isinstance(result, TrainedModel):
            return result
        loss = posed(result.problem).loss
        gain = 1 if loss.has_decision else loss.gain
        size, noise = score_scales(result)
        return cls(
            **vars(predictor_of(result)),
            certificate=result.certificate,
            margin_size=gain * size,
            margin_noise=gain * noise,
        )

    @property
    def value(self) -> float:
        return self.certificate.primal_value

    @property
    def preprocessing(self) -> Preprocessing | None:
        """That of the problem, with which `read_data` reads a new file."""
        return self.outline.preprocessing

    @property
    def weights(self) -> Floats:
        """theta, or the coefficients of the rows, with no columns where there is one score."""
        if self.decision:
            raise AttributeError("weights")
        return self.expansion.weights[:, 0] if self.layout.is_flat else self.expansion.weights

    @property
    def theta(self) -> Floats | None:
        """The weights of the features. None if they are not explicit, or under a `decision=`."""
        return self.weights if self.expansion.rows is None and not self.decision else None

    @property
    def _is_statement(self) -> bool:
        return type(self.outline.objective) not in BUILT_IN

    def __repr__(self) -> str:
        count = sum(expansion.n_rows for expansion in self.expansions)
        held = f"{count} of {self.outline.shape[0]} training points"
        if self._is_statement:  # some may be those of at(Z)
            held = counted(count, "point")
        return (
            f"<TrainedModel of {self.outline.objective!r}: value {self.value:.12g}, recorded as "
            f"{self.certificate.status}, with {held}>"
        )

    if not TYPE_CHECKING:  # mypy would take every name for an attribute

        def __getattr__(self, name: str) -> NoReturn:
            """What only a `Solution` has is refused with the way out."""
            if not name.startswith("_") and name in {*dir(Solution), *Solution.__annotations__}:
                raise no_data(f".{name} is not available", self)
            raise AttributeError(f"'TrainedModel' object has no attribute {name!r}")


def score_scales(solution: Solution) -> tuple[float, float]:
    """The size of an ordinary row's margins, and the least difference in them that can be told.

    Under `decision=` they are those of what is predicted, which has the rounding of every function.
    """
    problem = solution.problem
    inner = posed(problem)
    point = point_of(solution)
    if not inner.loss.has_decision:
        return float(row_sizes(inner.loss, point).min()), resolution(inner.loss, point)
    decided = predictor_of(solution).decisions(problem.data[inner.rows])
    if problem.objective.regression:
        decided = decided - middle_row(decided)
    size = float(typical(decided if decided.ndim == 1 else np.diff(decided).ravel()))
    functions = zip(inner.statement_loss.functions, point.functions, strict=True)
    noise = sum(typical(each.space.noise(at.theta, at.b).ravel()) for each, at in functions)
    return size, float(CERTIFIED_GAP * size + UNSEEN * noise)


def require_data(result: object, user: str) -> None:
    """Refuse a model without its data. `user` is what needs them."""
    if isinstance(result, TrainedModel):
        raise no_data(f"{user} cannot use it", result)


def no_data(consequence: str, *results: Solution | TrainedModel) -> NoDataError:
    """The way out depends on whether the loaded ones of `results` can be saved with data."""
    is_statement = any(isinstance(each, TrainedModel) and each._is_statement for each in results)
    way_out = "save that with with_data=True, or solve --save FILE --with-data"
    return NoDataError(
        f"This model was saved without its training data, so {consequence}. Solve its problem "
        f"again, and {'use that solution' if is_statement else way_out}."
    )
