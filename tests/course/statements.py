"""Primals from textbooks and papers, as students write them."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np

import expfam_cvx as ef


def hinge(m):
    return cp.pos(1 - m.margins)


def penalised(m, loss, *constraints):
    return ef.Program(minimize=m.squared_norm / 2 + loss, subject_to=constraints)


def hinge_by_atoms(m):
    return ef.Program(minimize=0.1 * m.squared_norm + cp.mean(hinge(m)))


def squared_hinge(m):
    return penalised(m, 3 * cp.sum_squares(hinge(m)))


def squared_slacks_with_signs(m):
    xi = cp.Variable(m.shape, name="xi", nonneg=True)
    return penalised(m, 3 / 2 * cp.sum(xi**2), m.margins >= 1 - xi)


def least_squares(m):
    error = cp.Variable(m.shape, name="error")
    return penalised(m, cp.sum_squares(error), 1 - error == m.margins)


def huber_hinge(m):
    return penalised(m, 3 * cp.sum(cp.huber(hinge(m), 0.25)))


def both_hinges(m):
    return penalised(m, cp.sum(hinge(m)) + 2 * cp.sum(cp.square(hinge(m))))


def worst_rival(m):
    cost = np.array([1.0, 2.0, 0.5])[m.labels][:, None]
    return penalised(m, 3 * cp.sum(cp.max(cp.pos(cost - m.margins), axis=1)))


def stacked(m):
    return penalised(m, cp.sum(cp.max(cp.hstack([np.zeros((m.n_samples, 1)), 1 - m.margins]), 1)))


def one_slack(m):
    return penalised(m, 2 * cp.pos(1 - cp.min(m.margins)))


def top_two(m):
    return penalised(m, 2 * cp.sum_largest(cp.pos(1 - m.margins[:, 0]), 2))


def square_of_the_total(m):
    return penalised(m, cp.square(cp.sum(hinge(m))))


def norm_ball(m):
    return ef.Program(minimize=cp.sum(hinge(m)), subject_to=[m.squared_norm <= 0.25])


def slack_budget(m):
    return penalised(m, 0, cp.sum(hinge(m)) <= 0.9 * m.margins.size)


def penalised_intercept(m):
    return penalised(m, cp.sum_squares(m.b) + cp.sum(hinge(m)))


def lasso(m):
    return ef.Program(minimize=0.7 * cp.norm1(m.theta) + cp.sum(hinge(m)))


def elastic_net(m):
    return ef.Program(
        minimize=0.4 * cp.norm1(m.theta) + cp.norm(m.theta, "fro") ** 2 + cp.sum(hinge(m))
    )


def largest_weight(m):
    return ef.Program(minimize=cp.norm_inf(m.theta) + cp.sum(hinge(m)))


def signed_weights(m):
    return penalised(m, cp.sum(hinge(m)), m.theta <= 0.25, m.theta[0] == m.theta[1])


def lp_machine(m):
    return ef.Program(minimize=cp.norm1(m.alpha) + 2 * cp.sum(hinge(m)))


def exponential_loss(m):
    return penalised(m, cp.sum(cp.exp(-m.margins)))


def sparse_logistic(m):
    return ef.Program(minimize=0.3 * cp.norm1(m.theta) + cp.sum(cp.logistic(-m.margins)))


def softmax(m):
    own = np.eye(m.scores.shape[1])[m.labels]
    return penalised(
        m, cp.sum(cp.log_sum_exp(m.scores, axis=1)) - cp.sum(cp.multiply(own, m.scores))
    )


def lee_lin_wahba(m):
    k = m.scores.shape[1]
    wrong = cp.multiply(1 - np.eye(k)[m.labels], cp.pos(m.scores + 1 / (k - 1)))
    return penalised(m, 3 * cp.sum(wrong), cp.sum(m.scores, axis=1) == 0)


def class_costs(m):
    xi = cp.Variable(m.n_samples, name="xi")
    loss = 2 * cp.sum(xi[m.y > 0]) + cp.sum(xi[m.y < 0]) / 3
    return penalised(m, loss, cp.multiply(m.y, m.f) >= 1 - xi, xi >= 0)


def uneven_margins(m):
    above, below = cp.pos(2 - m.f[m.y > 0]), cp.pos(1 + m.f[m.y < 0])
    return penalised(m, cp.sum(above) + cp.sum(below))


def fair(m):
    group = np.arange(m.n_samples) % 3 - 1
    return penalised(m, cp.sum(hinge(m)), cp.abs(group @ m.f) <= 0.1)


def bounded_slacks(m):
    xi = cp.Variable(m.shape, name="slack", bounds=[0, 1.25])
    return penalised(m, cp.sum(xi), m.margins >= 1 - xi)


def tube(m):
    up, down = (cp.Variable(m.n_samples, name=name, nonneg=True) for name in ("xi", "xi_star"))
    return penalised(
        m, 3 * cp.sum(up + down), m.targets - m.f <= 0.3 + up, m.f - m.targets <= 0.3 + down
    )


def nu_tube(m):
    width = cp.Variable(nonneg=True, name="epsilon")
    return penalised(
        m, 3 * (0.4 * m.n_samples * width + cp.sum(cp.pos(cp.abs(m.targets - m.f) - width)))
    )


def squared_tube(m):
    return penalised(m, cp.sum_squares(cp.pos(cp.abs(m.f - m.targets) - 0.3)))


def huber(m):
    return penalised(m, cp.sum(cp.huber(m.f - m.targets, 0.5)))


def chebyshev(m):
    return penalised(m, 2 * cp.norm(m.f - m.targets, "inf"))


def lasso_regression(m):
    return ef.Program(minimize=cp.sum_squares(m.f - m.targets) / 2 + cp.norm1(m.theta))


def poisson(m):
    return penalised(m, cp.sum(cp.exp(m.f)) - m.targets @ m.f)


def ball(m):
    R, xi = cp.Variable(name="R"), cp.Variable(m.n_samples, nonneg=True)
    inside = m.diagonal - 2 * m.f + m.squared_norm <= R + xi
    return ef.Program(minimize=R + 0.4 * cp.sum(xi), subject_to=[inside])


@dataclass(frozen=True)
class Quantile(ef.Objective):
    tau: float = 0.25
    lam: float = 0.5

    regression = True

    def primal(self, m):
        miss = m.targets - m.f
        loss = self.tau * cp.pos(miss) + (1 - self.tau) * cp.neg(miss)
        return ef.Program(minimize=self.lam * m.squared_norm + m.weights @ loss)


ANY_CLASSES = [
    hinge_by_atoms,
    squared_hinge,
    squared_slacks_with_signs,
    least_squares,
    huber_hinge,
    both_hinges,
    worst_rival,
    stacked,
    one_slack,
    top_two,
    square_of_the_total,
    norm_ball,
    slack_budget,
    penalised_intercept,
    lasso,
    elastic_net,
    largest_weight,
    signed_weights,
    lp_machine,
    exponential_loss,
    sparse_logistic,
    softmax,
    lee_lin_wahba,
]
TWO_CLASSES = [class_costs, uneven_margins, fair, bounded_slacks]
REGRESSIONS = [tube, nu_tube, squared_tube, huber, chebyshev, lasso_regression, poisson]
