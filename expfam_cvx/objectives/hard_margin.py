"""The optimal separating hyperplane."""

from dataclasses import dataclass

import cvxpy as cp

from expfam_cvx._support.arrays import Floats
from expfam_cvx.objectives.model import Model
from expfam_cvx.objectives.objective import DualStructure, Objective
from expfam_cvx.objectives.program import Program


@dataclass(frozen=True)
class HardMargin(Objective):
    """The smallest theta under which every label beats its rivals by log odds of 1.

    Only points on the margin have multipliers, and they sum to |theta|^2.
    """

    primal_math = "minimise 1/2 ‖w‖² subject to M_ir ≥ 1"
    dual_math = "maximise Σ_ir α_ir − 1/2 ‖v‖² subject to α_ir ≥ 0"

    def primal(self, model: Model) -> Program:
        return Program(minimize=model.squared_norm / 2, margin=model.margins >= 1)

    def dual(self, model: Model) -> Program:
        a = model.a
        return Program(
            maximize=cp.sum(a) - cp.sum_squares(model.v) / 2,
            subject_to=[a >= 0, *model.balance],
        )

    def loss(self, margins: cp.Expression, weights: Floats) -> cp.Expression:
        return cp.Constant(0)  # wherever the constraints hold

    def structure(self, total_weight: float) -> DualStructure:
        return DualStructure(linear=1)
