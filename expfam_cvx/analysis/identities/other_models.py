"""Identities of the lectures' other models. Regression takes the last class's indicator as t."""

from typing import Literal

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx._support.warning import quietly
from expfam_cvx.analysis.identities.study import (
    LEAST_ERROR,
    TWO_ROUTES,
    DoesNotApply,
    Sides,
    Study,
    claim,
    error,
    length,
    radius,
    require_few_rows,
)
from expfam_cvx.analysis.quantities import gram_matrix
from expfam_cvx.objectives import MAP, HardMargin
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import point_of
from expfam_cvx.solvers.existence import require_optimum
from expfam_cvx.topics.crf import fit_crf
from expfam_cvx.topics.generative import fit_generative
from expfam_cvx.topics.perceptron import fit_perceptron
from expfam_cvx.topics.process import laplace_posterior
from expfam_cvx.topics.regression import Regression, fit_regression

MOST_EPOCHS = 100
"""Novikoff's bound holds after any number, so the perceptron need not be waited for."""
FACTORING = 8 * EPS
"""The share of a matrix's trace by which a dense factorisation is taken to be off. Tuned."""


@claim("ridge primal = dual", "Linear regression has one optimum in w and in the multipliers.")
def regression_forms_agree(study: Study) -> Sides:
    primal = _regression(study, "primal")
    dual = _regression(study, "dual")
    left = primal.value
    right = dual.certificate.dual_value
    allowed = (primal.certificate.error + dual.certificate.error + LEAST_ERROR) * left
    return Sides(left, right, abs(left - right) <= allowed, f"σ² = {study.sigma2:g}, noise = 1")


@claim("ridge = GP mean", "Ridge regression is the Gaussian-process mean, σ²K (σ²K + I)⁻¹ t.")
def ridge_is_process_mean(study: Study) -> Sides:
    problem = study.problem(MAP(study.sigma2), intercept=False)
    inner = posed(problem)
    fit = _regression(study, "primal", intercept=False)
    root = np.sqrt(inner.weights)
    covariance = study.sigma2 * root[:, None] * _gram(problem) * root
    t = fit.t[inner.rows] * root
    mean = t - np.linalg.solve(covariance + np.eye(len(t)), t)
    fitted = fit.predict(problem.X)[inner.rows] * root
    # The squared error is strongly convex in the fitted values, so the gap bounds their distance.
    allowed = (2 * max(fit.certificate.error, LEAST_ERROR) * fit.value) ** 0.5
    allowed += FACTORING * np.trace(covariance) * length(t)
    holds = length(fitted - mean) <= allowed
    return Sides(length(fitted), length(mean), holds, f"σ² = {study.sigma2:g}, noise = 1")


@claim("one equation", "Linear and logistic regression both satisfy Σ (y − prediction) φ = w/σ².")
def regressions_share_an_equation(study: Study) -> Sides:
    study.require_two_classes()
    logistic = study.solve(MAP(study.sigma2))
    linear = _regression(study, "primal")
    problem = logistic.problem
    t = linear.t
    means = linear.predict(problem.X), logistic.predict_proba(problem.X)[:, 1]
    inner = posed(problem)
    pulls = [inner.weights * (t - y)[inner.rows] for y in means]
    sums = [inner.space.basis.expand(pull[:, None]) for pull in pulls]
    own = study.sigma2 * linear.dual_alpha[inner.rows] if linear.theta is None else linear.theta
    thetas = own[:, None], point_of(logistic).theta
    # Stationarity's part of a gap is |theta - sigma2 v|^2 / (2 sigma2).
    gap = max(linear.certificate.error, LEAST_ERROR) * linear.value
    allowed = (2 * study.sigma2 * gap) ** 0.5, radius(logistic)
    holds = all(
        inner.space.squared_norm(study.sigma2 * v - theta) ** 0.5 <= 2 * most
        for v, theta, most in zip(sums, thetas, allowed, strict=True)
    )
    left, right = (inner.space.squared_norm(v) ** 0.5 for v in (sums[0], thetas[0]))
    return Sides(left, right / study.sigma2, holds, f"σ² = {study.sigma2:g}, noise = 1")


@claim("evidence", "The Laplace evidence in w is that of the Gaussian process over the scores.")
def evidence_is_that_of_the_process(study: Study) -> Sides:
    study.require_two_classes()
    gram = study.sigma2 * _gram(study.problem(MAP(study.sigma2)))
    solution = study.solve(MAP(study.sigma2), intercept=False)
    problem = solution.problem
    inner = posed(problem)
    variances = solution.predict_proba(problem.X)[inner.rows].prod(axis=1)
    root = np.sqrt(inner.weights * variances)
    curvature = np.eye(len(root)) + root[:, None] * gram * root
    left = laplace_posterior(solution).log_evidence
    right = -solution.value - np.linalg.slogdet(curvature)[1] / 2
    allowed = TWO_ROUTES * abs(left) + FACTORING * len(root) * np.trace(curvature)
    return Sides(left, right, abs(left - right) <= allowed, f"σ² = {study.sigma2:g}")


@claim("Bayes is linear", "Under Gaussians with a shared covariance, the log odds are linear in x.")
def shared_covariance_is_linear(study: Study) -> Sides:
    problem = study.problem(MAP())
    inner = posed(problem)
    if inner.base_kernel.is_precomputed:
        raise DoesNotApply("It is about points, and X is a Gram matrix.")
    X = problem.X[inner.rows]
    fit = fit_generative(problem.X, problem.y, sample_weight=problem.sample_weight)
    assert fit.theta is not None
    assert fit.intercept is not None
    by_bayes = fit.decision_function(X)
    linear = X @ fit.theta + fit.intercept
    terms = np.max(np.abs(X) @ np.abs(fit.theta)) + np.abs(fit.log_joint(X)).max()
    holds = np.abs(by_bayes - linear).max() <= TWO_ROUTES * terms
    return Sides(length(by_bayes), length(linear), holds)


@claim("chain = softmax", "A random field on chains of one token is softmax regression.")
def one_token_chains_are_softmax(study: Study) -> Sides:
    study.require_every_class()
    problem = study.problem(MAP(study.sigma2))
    inner = posed(problem)
    if inner.space.features is None:
        require_few_rows(problem)
    assert problem.y is not None
    flat = study.solve(MAP(study.sigma2), coding="per_class", intercept=False)
    tokens = posed(flat.problem).space.basis.factor.matrix[:, None]
    labels = problem.y[inner.rows, None]
    with quietly():
        chain = fit_crf(tokens, labels, sigma2=study.sigma2, sample_weight=inner.weights)
    holds = abs(chain.value - flat.value) <= error(flat) + chain.certificate.error * chain.value
    return Sides(chain.value, flat.value, holds, f"σ² = {study.sigma2:g}")


@claim("Novikoff", "The perceptron makes at most (R/γ)² mistakes.")
def novikoff_bounds_mistakes(study: Study) -> Sides:
    problem = study.problem(HardMargin())
    assert problem.y is not None
    inner = posed(problem)
    rows = inner.rows
    kernel = inner.base_kernel + 1 if problem.intercept else problem.kernel
    require_optimum(study.problem(HardMargin(), kernel=kernel, intercept=False))
    X = problem.X[np.ix_(rows, rows)] if inner.base_kernel.is_precomputed else problem.X[rows]
    with quietly():
        fit = fit_perceptron(X, problem.y[rows], kernel=kernel, max_epochs=MOST_EPOCHS)
    if not fit.margin:
        raise DoesNotApply("The hard margin could not be proved. Standardise X.")
    parameters = f"R = {fit.radius:.6g}, γ = {fit.margin:.6g}"
    if not fit.converged:
        parameters += f", in the first {MOST_EPOCHS} epochs"
    count = len(fit.mistakes)
    return Sides(count, fit.bound, count <= fit.bound * (1 + TWO_ROUTES), parameters)


def _regression(
    study: Study, form: Literal["primal", "dual"], intercept: bool = True
) -> Regression:
    """With the study's own intercept, unless `intercept` is False."""
    problem = study.problem(MAP(study.sigma2))
    assert problem.classes is not None
    if form == "dual" or posed(problem).space.features is None:
        require_few_rows(problem)
    with quietly():
        return fit_regression(
            problem.X,
            problem.y == problem.classes[-1],
            kernel=problem.kernel,
            sigma2=study.sigma2,
            intercept=intercept and problem.intercept,
            sample_weight=problem.sample_weight,
            form=form,
        )


def _gram(problem: Problem) -> Floats:
    require_few_rows(problem)
    return gram_matrix(problem)
