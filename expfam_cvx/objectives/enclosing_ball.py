"""The smallest ball in feature space that holds most of the points."""

from dataclasses import dataclass

import cvxpy as cp

from expfam_cvx.objectives.model import Model
from expfam_cvx.objectives.objective import DualStructure, Objective, check_nu
from expfam_cvx.objectives.program import Program


@dataclass(frozen=True)
class EnclosingBall(Objective):
    """Tax and Duin's support vector data description: a centre theta, and a radius R.

    With R^2 = |theta|^2 - 2 rho, the constraint |phi(x_i) - theta|^2 <= R^2 + xi_i is linear.
    A point scores R^2 - |phi(x) - theta|^2. Where k(x, x) is constant, the boundary is OneClass's.
    """

    nu: float = 0.5

    labelled = False
    primal_math = "minimise R² + 1/(νS) Σ_i s_i ξ_i subject to ‖φ(x_i) − c‖² ≤ R² + ξ_i, ξ_i ≥ 0"
    dual_math = "maximise Σ_i K_ii α_i − ‖v‖² subject to 0 ≤ α_i ≤ s_i/(νS), Σ_i α_i = 1"

    def __post_init__(self) -> None:
        check_nu(self.nu)

    def primal(self, model: Model) -> Program:
        xi = cp.Variable(model.n_samples, name="xi")
        rho = model.rho
        shares = model.weights / model.weights.sum()
        return Program(
            minimize=model.squared_norm - 2 * rho + shares @ xi / self.nu,
            margin=2 * model.f - model.diagonal >= 2 * rho - xi,
            subject_to=[xi >= 0],
        )

    def dual(self, model: Model) -> Program:
        a = model.a[:, 0]
        shares = model.weights / model.weights.sum()
        return Program(
            maximize=model.diagonal @ a - cp.sum_squares(model.v),
            subject_to=[a >= 0, a <= shares / self.nu, cp.sum(a) == 1],
        )

    def structure(self, total_weight: float) -> DualStructure:
        cap = 1 / (self.nu * total_weight)
        return DualStructure(diagonal=1 / 2, entry_cap=cap, total=1, gain=2)
