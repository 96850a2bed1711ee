"""Novelty detection as a density that is cut off at a threshold."""

from dataclasses import dataclass

import cvxpy as cp

from expfam_cvx._support.arrays import Floats
from expfam_cvx.objectives.model import Model
from expfam_cvx.objectives.objective import DualStructure, Objective, check_positive
from expfam_cvx.objectives.program import Program


@dataclass(frozen=True)
class Novelty(Objective):
    """The MAP estimate of min(p(x) / p0, 1), with p0 = exp(rho - g(theta)).

    The log-partition function g cancels, and what remains is a hinge at the fixed threshold rho.
    """

    rho: float = 1
    sigma2: float = 1

    labelled = False
    primal_math = "minimise 1/(2σ²) ‖w‖² + Σ_i s_i ξ_i subject to f(x_i) ≥ ρ − ξ_i, ξ_i ≥ 0"
    dual_math = "maximise ρ Σ_i α_i − σ²/2 ‖v‖² subject to 0 ≤ α_i ≤ s_i"

    def __post_init__(self) -> None:
        check_positive("rho", self.rho)
        check_positive("sigma2", self.sigma2)

    def primal(self, model: Model) -> Program:
        xi = cp.Variable(model.n_samples, name="xi")
        return Program(
            minimize=model.squared_norm / (2 * self.sigma2) + model.weights @ xi,
            margin=model.f >= self.rho - xi,
            subject_to=[xi >= 0],
        )

    def dual(self, model: Model) -> Program:
        a = model.a[:, 0]
        return Program(
            maximize=self.rho * cp.sum(a) - self.sigma2 * cp.sum_squares(model.v) / 2,
            subject_to=[a >= 0, a <= model.weights],
        )

    def loss(self, margins: cp.Expression, weights: Floats) -> cp.Expression:
        return weights @ cp.pos(self.rho - margins[:, 0])

    def structure(self, total_weight: float) -> DualStructure:
        return DualStructure(linear=self.rho, scale=self.sigma2, entry_cap=1)
