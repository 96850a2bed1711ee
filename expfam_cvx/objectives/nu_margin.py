"""The soft margin, with the nu-trick."""

from dataclasses import dataclass

import cvxpy as cp

from expfam_cvx._support.arrays import Floats
from expfam_cvx.objectives.model import Model
from expfam_cvx.objectives.objective import DualStructure, Objective, check_nu
from expfam_cvx.objectives.program import Program


@dataclass(frozen=True)
class NuMargin(Objective):
    """The nu support vector machine, in which the margin rho is a variable.

    If rho > 0, at most a share nu of the points has slack, and at least a share nu are support
    vectors. With an intercept, a nu that the class sizes cannot balance has no optimum.
    """

    nu: float = 0.5

    primal_math = (
        "minimise 1/2 ‖w‖² − ν ρ + 1/S Σ_i s_i ξ_i subject to M_ir ≥ ρ − ξ_i, ξ_i ≥ 0, ρ ≥ 0"
    )
    dual_math = "maximise −1/2 ‖v‖² subject to α_ir ≥ 0, Σ_r α_ir ≤ s_i/S, Σ_ir α_ir ≥ ν"

    def __post_init__(self) -> None:
        check_nu(self.nu)

    def primal(self, model: Model) -> Program:
        xi = cp.Variable(model.n_samples, name="xi")
        rho = model.rho
        shares = model.weights / model.weights.sum()
        return Program(
            minimize=model.squared_norm / 2 - self.nu * rho + shares @ xi,
            margin=model.margins >= rho - xi[:, None],
            subject_to=[xi >= 0, rho >= 0],
        )

    def dual(self, model: Model) -> Program:
        a = model.a
        shares = model.weights / model.weights.sum()
        return Program(
            maximize=-cp.sum_squares(model.v) / 2,
            subject_to=[a >= 0, cp.sum(a, axis=1) <= shares, cp.sum(a) >= self.nu, *model.balance],
        )

    def loss(self, margins: cp.Expression, weights: Floats) -> cp.Expression:
        return weights @ cp.pos(cp.max(-margins, axis=1)) / weights.sum()

    def structure(self, total_weight: float) -> DualStructure:
        return DualStructure(row_cap=1 / total_weight, total=self.nu, total_is_floor=True)
