"""Regression that forgives small errors."""

from dataclasses import dataclass

import cvxpy as cp

from expfam_cvx._support.inputs import check_number
from expfam_cvx.objectives.model import Model
from expfam_cvx.objectives.objective import DualStructure, Objective, check_positive
from expfam_cvx.objectives.program import Program


@dataclass(frozen=True)
class EpsilonTube(Objective):
    """Support vector regression, with Vapnik's epsilon-insensitive loss.

    A multiplier is positive above the tube, negative below it, and zero inside.
    """

    C: float = 1
    epsilon: float = 0.1

    regression = True
    primal_math = "minimise 1/2 ‖w‖² + C Σ_i s_i max(|y_i − f(x_i)| − ε, 0)"
    dual_math = "maximise Σ_i y_i α_i − ε Σ_i |α_i| − 1/2 ‖v‖² subject to |α_i| ≤ C s_i"

    def __post_init__(self) -> None:
        check_positive("C", self.C)
        check_number("epsilon", self.epsilon, least=0)

    def primal(self, model: Model) -> Program:
        outside = cp.pos(cp.abs(model.targets - model.f) - self.epsilon)
        return Program(minimize=model.squared_norm / 2 + self.C * (model.weights @ outside))

    def dual(self, model: Model) -> Program:
        a = model.a[:, 0]
        cap = self.C * model.weights
        return Program(
            maximize=model.targets @ a - self.epsilon * cp.norm1(a) - cp.sum_squares(model.v) / 2,
            subject_to=[a >= -cap, a <= cap, *model.balance],
        )

    def structure(self, total_weight: float) -> DualStructure:
        return DualStructure(signed=True, entry_cap=self.C, tube=self.epsilon)
