"""Maximum likelihood, and its dual, maximum entropy."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.objectives.model import Model
from expfam_cvx.objectives.objective import DualStructure, Objective
from expfam_cvx.objectives.program import Program


@dataclass(frozen=True)
class MaxLikelihood(Objective):
    """Logistic or softmax regression without a prior.

    At the optimum the expected features equal the observed ones (v = 0), and of all distributions
    that match them this one has the most entropy. Separated classes have no optimum.
    """

    primal_math = "minimise Σ_i s_i log(1 + Σ_r exp(−M_ir))"
    dual_math = "maximise Σ_i s_i H(p_i) subject to α_ir = s_i p_ir, v = 0"

    def primal(self, model: Model) -> Program:
        return Program(minimize=negative_log_likelihood(model.margins, model.weights))

    def dual(self, model: Model) -> Program:
        return Program(
            maximize=entropy(model.a, model.weights),
            moments=model.v == 0,
            subject_to=model.balance,
        )

    def loss(self, margins: cp.Expression, weights: Floats) -> cp.Expression:
        return negative_log_likelihood(margins, weights)

    def structure(self, total_weight: float) -> DualStructure:
        return DualStructure(entropy=True, scale=None, row_cap=1)


def negative_log_likelihood(margins: cp.Expression, weights: Floats) -> cp.Expression:
    """sum_i w_i (g(theta | x_i) - <phi(x_i, y_i), theta>), where the own label's margin is 0."""
    own = np.zeros((len(weights), 1))
    return weights @ cp.log_sum_exp(cp.hstack([own, -margins]), axis=1)


def entropy(a: cp.Expression, weights: Floats) -> cp.Expression:
    """sum_i w_i H(p_i), where p_i(y) = a[i, y] / w_i, and the own label has the rest."""
    p = a / weights[:, None]
    return weights @ (cp.sum(cp.entr(p), axis=1) + cp.entr(1 - cp.sum(p, axis=1)))
