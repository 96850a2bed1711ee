"""Regression with a normal likelihood and a normal prior."""

from dataclasses import dataclass

import cvxpy as cp

from expfam_cvx.objectives.model import Model
from expfam_cvx.objectives.objective import DualStructure, Objective, check_positive
from expfam_cvx.objectives.program import Program


@dataclass(frozen=True)
class LeastSquares(Objective):
    """Kernel ridge regression, with the penalty 1/(2C): the mean of a Gaussian process.

    A multiplier is 2 C w_i times its row's residual, so it has a sign, and the solution is dense.
    """

    C: float = 1

    regression = True
    primal_math = "minimise 1/2 ‖w‖² + C Σ_i s_i (y_i − f(x_i))²"
    dual_math = "maximise Σ_i y_i α_i − 1/2 ‖v‖² − 1/(4C) Σ_i α_i²/s_i"

    def __post_init__(self) -> None:
        check_positive("C", self.C)

    def primal(self, model: Model) -> Program:
        misfit = model.weights @ cp.square(model.targets - model.f)
        return Program(minimize=model.squared_norm / 2 + self.C * misfit)

    def dual(self, model: Model) -> Program:
        a = model.a[:, 0]
        ridge = (1 / model.weights) @ cp.square(a) / (4 * self.C)
        return Program(
            maximize=model.targets @ a - ridge - cp.sum_squares(model.v) / 2,
            subject_to=model.balance,
        )

    def structure(self, total_weight: float) -> DualStructure:
        return DualStructure(signed=True, slope=2 * self.C)
