"""The one-class machine, with the nu-trick."""

from dataclasses import dataclass

import cvxpy as cp

from expfam_cvx._support.arrays import Floats
from expfam_cvx.objectives.model import Model
from expfam_cvx.objectives.objective import DualStructure, Objective, check_nu
from expfam_cvx.objectives.program import Program


@dataclass(frozen=True)
class OneClass(Objective):
    """Novelty detection in which the threshold rho is a variable.

    At most a share nu of the points is novel, and at least a share nu are support vectors.
    """

    nu: float = 0.5

    labelled = False
    primal_math = "minimise 1/2 ‖w‖² − ρ + 1/(νS) Σ_i s_i ξ_i subject to f(x_i) ≥ ρ − ξ_i, ξ_i ≥ 0"
    dual_math = "maximise −1/2 ‖v‖² subject to 0 ≤ α_i ≤ s_i/(νS), Σ_i α_i = 1"

    def __post_init__(self) -> None:
        check_nu(self.nu)

    def primal(self, model: Model) -> Program:
        xi = cp.Variable(model.n_samples, name="xi")
        rho = model.rho
        shares = model.weights / model.weights.sum()
        return Program(
            minimize=model.squared_norm / 2 - rho + shares @ xi / self.nu,
            margin=model.f >= rho - xi,
            subject_to=[xi >= 0],
        )

    def dual(self, model: Model) -> Program:
        a = model.a[:, 0]
        shares = model.weights / model.weights.sum()
        return Program(
            maximize=-cp.sum_squares(model.v) / 2,
            subject_to=[a >= 0, a <= shares / self.nu, cp.sum(a) == 1],
        )

    def loss(self, margins: cp.Expression, weights: Floats) -> cp.Expression:
        return weights @ cp.pos(-margins[:, 0]) / (self.nu * weights.sum())

    def structure(self, total_weight: float) -> DualStructure:
        return DualStructure(entry_cap=1 / (self.nu * total_weight), total=1)
