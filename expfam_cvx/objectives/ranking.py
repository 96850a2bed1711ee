"""Ranking slacks: one slack for each point and rival label."""

from dataclasses import dataclass

import cvxpy as cp

from expfam_cvx._support.arrays import Floats
from expfam_cvx.objectives.model import Model
from expfam_cvx.objectives.objective import DualStructure, Objective, check_positive
from expfam_cvx.objectives.program import Program


@dataclass(frozen=True)
class Ranking(Objective):
    """Weston and Watkins' machine; on two classes, the soft margin.

    A point pays C for every rival within the margin, so the slacks bound the number of labels
    ranked above the true one. With more constraints active, the solution might not be sparse.
    """

    C: float = 1

    primal_math = "minimise 1/2 ‖w‖² + C Σ_ir s_i ξ_ir subject to M_ir ≥ 1 − ξ_ir, ξ_ir ≥ 0"
    dual_math = "maximise Σ_ir α_ir − 1/2 ‖v‖² subject to 0 ≤ α_ir ≤ C s_i"

    def __post_init__(self) -> None:
        check_positive("C", self.C)

    def primal(self, model: Model) -> Program:
        xi = cp.Variable(model.shape, name="xi")
        return Program(
            minimize=model.squared_norm / 2 + self.C * cp.sum(model.weights @ xi),
            margin=model.margins >= 1 - xi,
            subject_to=[xi >= 0],
        )

    def dual(self, model: Model) -> Program:
        a = model.a
        return Program(
            maximize=cp.sum(a) - cp.sum_squares(model.v) / 2,
            subject_to=[a >= 0, a <= self.C * model.weights[:, None], *model.balance],
        )

    def loss(self, margins: cp.Expression, weights: Floats) -> cp.Expression:
        return self.C * cp.sum(weights @ cp.pos(1 - margins))

    def structure(self, total_weight: float) -> DualStructure:
        return DualStructure(linear=1, entry_cap=self.C)
