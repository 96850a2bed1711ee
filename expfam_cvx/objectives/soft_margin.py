"""The soft margin: one slack for each point."""

from dataclasses import dataclass

import cvxpy as cp

from expfam_cvx._support.arrays import Floats
from expfam_cvx.objectives.model import Model
from expfam_cvx.objectives.objective import DualStructure, Objective, check_positive
from expfam_cvx.objectives.program import Program


@dataclass(frozen=True)
class SoftMargin(Objective):
    """The support vector machine; on three or more classes, Crammer and Singer's.

    A point pays C for each unit by which its worst margin falls short of 1, so the mean slack
    bounds the training error. Points beyond the margin have multipliers of zero.
    """

    C: float = 1

    primal_math = "minimise 1/2 ‖w‖² + C Σ_i s_i ξ_i subject to M_ir ≥ 1 − ξ_i, ξ_i ≥ 0"
    dual_math = "maximise Σ_ir α_ir − 1/2 ‖v‖² subject to α_ir ≥ 0, Σ_r α_ir ≤ C s_i"

    def __post_init__(self) -> None:
        check_positive("C", self.C)

    def primal(self, model: Model) -> Program:
        xi = cp.Variable(model.n_samples, name="xi")
        return Program(
            minimize=model.squared_norm / 2 + self.C * (model.weights @ xi),
            margin=model.margins >= 1 - xi[:, None],
            subject_to=[xi >= 0],
        )

    def dual(self, model: Model) -> Program:
        a = model.a
        return Program(
            maximize=cp.sum(a) - cp.sum_squares(model.v) / 2,
            subject_to=[a >= 0, cp.sum(a, axis=1) <= self.C * model.weights, *model.balance],
        )

    def loss(self, margins: cp.Expression, weights: Floats) -> cp.Expression:
        return self.C * (weights @ cp.pos(cp.max(1 - margins, axis=1)))

    def structure(self, total_weight: float) -> DualStructure:
        return DualStructure(linear=1, row_cap=self.C)
