"""Identities of the likelihood objectives."""

import math
from typing import Any

import numpy as np
from scipy.special import expit

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.identities.study import (
    LEAST_ERROR,
    TWO_ROUTES,
    DoesNotApply,
    Sides,
    Study,
    answer,
    claim,
    error,
    length,
    require_few_rows,
    same_margins,
    same_value,
)
from expfam_cvx.certificate import LIMITED_GAP
from expfam_cvx.expansion import Curvature, Diagonal, Space
from expfam_cvx.objectives import MAP, MaxLikelihood, SoftMargin
from expfam_cvx.predictor import probabilities_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Solution, point_of, predictor_of
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.smooth.damped_newton import Parts, Step, damped_newton
from expfam_cvx.solvers.smooth.newton_step import direct_step

TEMPERATURE = 0.1
"""The claim holds at any. This is cold enough to be near the hinge, and easy for Newton."""


@claim("softmax = sigmoid", "On two classes, the softmax at σ² is the sigmoid at 2σ².")
def softmax_is_sigmoid(study: Study) -> Sides:
    study.require_two_classes()
    softmax = study.solve(MAP(study.sigma2), coding="per_class")
    sigmoid = study.solve(MAP(2 * study.sigma2))
    holds = same_value(softmax, sigmoid) and same_margins(softmax, sigmoid)
    parameters = f"σ² = {study.sigma2:g} and {2 * study.sigma2:g}"
    return Sides(softmax.value, sigmoid.value, holds, parameters)


@claim(
    "likelihood = entropy",
    "The least negative log-likelihood is the greatest entropy that matches the features.",
)
def likelihood_is_entropy(study: Study) -> Sides:
    likelihood = study.solve(MaxLikelihood())
    entropy = answer(likelihood.problem, MaxLikelihood().dual)
    holds = abs(likelihood.value - entropy.value) <= error(likelihood) + entropy.error
    return Sides(likelihood.value, entropy.value, holds)


@claim("observed = expected", "At the maximum likelihood, observed features equal expected ones.")
def moments_match(study: Study) -> Sides:
    solution = study.solve(MaxLikelihood())
    observed, expected, allowed = _moments(solution)
    holds = np.all(np.abs(observed - expected) <= allowed)
    table = _table(solution, {"observed": observed, "expected": expected})
    return Sides(length(observed), length(expected), holds, details=table)


@claim("MAP moments", "Under the prior, observed features exceed expected ones by w/σ².")
def moments_differ_by_theta(study: Study) -> Sides:
    solution = study.solve(MAP(study.sigma2))
    observed, expected, allowed = _moments(solution)
    pull = posed(solution.problem).space.basis.pairing(point_of(solution).theta) / study.sigma2
    holds = np.all(np.abs(observed - expected - pull) <= allowed)
    table = _table(solution, {"observed": observed, "expected": expected, "theta / sigma2": pull})
    return Sides(length(observed - expected), length(pull), holds, f"σ² = {study.sigma2:g}", table)


@claim(
    "cold limit",
    "The likelihood with a margin, C T log(1 + exp((1 − M)/T)), exceeds the soft margin's value "
    "by between 0 and C T m log 2.",
)
def soft_margin_is_cold_limit(study: Study) -> Sides:
    study.require_two_classes()
    C = study.C
    T = TEMPERATURE
    cold = study.solve(SoftMargin(C))
    warm, doubt = _tempered(cold.problem, C)
    excess = warm - cold.value
    most = C * T * study.total_weight * math.log(2)
    allowed = doubt + error(cold)
    return Sides(excess, most, -allowed <= excess <= most + allowed, f"C = {C:g}, T = {T:g}")


def _tempered(problem: Problem, C: float) -> tuple[float, float]:
    """The least value of the likelihood with a margin, and Newton's decrement there.

    cvxpy's solvers are far slower on a dense factor of K.
    """
    inner = posed(problem)
    own = inner.space
    layout = inner.layout
    caps = C * inner.weights[:, None]
    T = TEMPERATURE
    if own.features is None or own.is_sparse:
        require_few_rows(problem)
    space = Space.explicit(own.basis.factor.matrix, layout, problem.intercept)

    def propose(point: Parts, _: float) -> Step:
        u = point[0]
        short = (1 - space.margins(*point)) / T
        a = caps * expit(short)
        step = direct_step(Curvature(space, Diagonal(layout, a * expit(-short) / T), 1), a, u)
        change = space.margins(*step)

        def slope(length: float) -> float:
            pull = np.vdot(caps * expit(short - length * change / T), change)
            return float(np.vdot(u + length * step[0], step[0]) - pull)

        return Step(step, slope, np.vdot(u, u) / 2 + T * np.vdot(caps, np.logaddexp(0, short)))

    start = space.v(np.zeros(layout.shape)), np.zeros(2)
    last = propose(damped_newton(start, propose, Monitor()), 0)
    if not (decrement := abs(last.slope(0))) <= LIMITED_GAP * last.size:
        raise DoesNotApply("Newton's method could not solve one side accurately. Standardise X.")
    return float(last.size), decrement + LEAST_ERROR * float(last.size)


def _moments(solution: Solution) -> tuple[Floats, Floats, Floats]:
    """The observed and the expected sums of phi(x, y), and what rounding may put between them.

    Where phi is not explicit, its inner products with the training rows stand for it.
    """
    problem = solution.problem
    inner = posed(problem)
    layout = inner.layout
    code = layout.scores(np.eye(layout.mixing.shape[1])).T
    p = probabilities_of(predictor_of(solution).decisions(problem.data))[inner.rows]
    sums = [inner.weights[:, None] * labels for labels in (code[layout.own], p @ code)]
    if inner.space.features is None:
        lengths = np.sqrt(inner.space.basis.diagonal)
        observed, expected = map(inner.space.basis.outputs, sums)
        terms = lengths * (lengths @ inner.weights)
    else:
        features = inner.sample.raw_features
        observed, expected = (features.T @ each for each in sums)
        terms = np.abs(features).T @ inner.weights
    return observed, expected, max(TWO_ROUTES, solution.certificate.error) * terms[:, None]


def _table(solution: Solution, columns: dict[str, Floats]) -> dict[str, Any]:
    problem = solution.problem
    feature, label = np.indices(columns["observed"].shape).reshape(2, -1)
    table: dict[str, Any] = {"feature": feature}
    inner = posed(problem)
    if inner.space.features is None:
        table = {"kernel at row": inner.rows[feature]}
    if not inner.layout.is_flat and problem.classes is not None:
        table["class"] = problem.classes[label]
    return table | {name: values.ravel() for name, values in columns.items()}
