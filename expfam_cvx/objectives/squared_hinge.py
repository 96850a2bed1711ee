"""The soft margin with squared slacks."""

from dataclasses import dataclass

import cvxpy as cp

from expfam_cvx._support.arrays import Floats
from expfam_cvx.objectives.model import Model
from expfam_cvx.objectives.objective import DualStructure, Objective, check_positive
from expfam_cvx.objectives.program import Program


@dataclass(frozen=True)
class SquaredHinge(Objective):
    """The L2-loss support vector machine, with a slack for each point and rival label.

    A multiplier is 2 C w_i times its slack, so it has no cap, and is zero beyond the margin.
    """

    C: float = 1

    primal_math = "minimise 1/2 ‖w‖² + C Σ_ir s_i ξ_ir² subject to M_ir ≥ 1 − ξ_ir"
    dual_math = "maximise Σ_ir α_ir − 1/2 ‖v‖² − 1/(4C) Σ_ir α_ir²/s_i subject to α_ir ≥ 0"

    def __post_init__(self) -> None:
        check_positive("C", self.C)

    def primal(self, model: Model) -> Program:
        xi = cp.Variable(model.shape, name="xi")
        return Program(
            minimize=model.squared_norm / 2 + self.C * cp.sum(model.weights @ cp.square(xi)),
            margin=model.margins >= 1 - xi,
        )

    def dual(self, model: Model) -> Program:
        a = model.a
        ridge = cp.sum((1 / model.weights) @ cp.square(a)) / (4 * self.C)
        return Program(
            maximize=cp.sum(a) - ridge - cp.sum_squares(model.v) / 2,
            subject_to=[a >= 0, *model.balance],
        )

    def loss(self, margins: cp.Expression, weights: Floats) -> cp.Expression:
        return self.C * cp.sum(weights @ cp.square(cp.pos(1 - margins)))

    def structure(self, total_weight: float) -> DualStructure:
        return DualStructure(linear=1, slope=2 * self.C)
