"""The maximum a posteriori estimate under a normal prior."""

from dataclasses import dataclass

import cvxpy as cp

from expfam_cvx._support.arrays import Floats
from expfam_cvx.objectives.max_likelihood import entropy, negative_log_likelihood
from expfam_cvx.objectives.model import Model
from expfam_cvx.objectives.objective import DualStructure, Objective, check_positive
from expfam_cvx.objectives.program import Program


@dataclass(frozen=True)
class MAP(Objective):
    """Kernel logistic or softmax regression, with theta ~ N(0, sigma2).

    The observed features exceed the expected ones by theta / sigma2. A multiplier is the
    probability of a wrong label, which is never zero, so the solution is dense.
    """

    sigma2: float = 1

    primal_math = "minimise 1/(2σ²) ‖w‖² + Σ_i s_i log(1 + Σ_r exp(−M_ir))"
    dual_math = "maximise Σ_i s_i H(p_i) − σ²/2 ‖v‖² subject to α_ir = s_i p_ir"

    def __post_init__(self) -> None:
        check_positive("sigma2", self.sigma2)

    def primal(self, model: Model) -> Program:
        prior = model.squared_norm / (2 * self.sigma2)
        return Program(minimize=prior + negative_log_likelihood(model.margins, model.weights))

    def dual(self, model: Model) -> Program:
        return Program(
            maximize=entropy(model.a, model.weights) - self.sigma2 * cp.sum_squares(model.v) / 2,
            subject_to=model.balance,
        )

    def loss(self, margins: cp.Expression, weights: Floats) -> cp.Expression:
        return negative_log_likelihood(margins, weights)

    def structure(self, total_weight: float) -> DualStructure:
        return DualStructure(entropy=True, scale=self.sigma2, row_cap=1)
