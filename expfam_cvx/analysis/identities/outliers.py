"""Identities and bounds of novelty detection."""

import numpy as np

from expfam_cvx._support.arrays import EPS
from expfam_cvx.analysis.identities.study import (
    LEAST_ERROR,
    DoesNotApply,
    Sides,
    Study,
    claim,
    error,
    norm,
    radius,
    same_theta,
)
from expfam_cvx.analysis.mistakes import training_error, weighted_share
from expfam_cvx.objectives import EnclosingBall, Novelty, OneClass
from expfam_cvx.problem import posed
from expfam_cvx.solution import point_of


@claim("one-class = novelty", "OneClass(ν) has the w of Novelty at its own ρ, with σ² = 1/(νm).")
def one_class_is_novelty(study: Study) -> Sides:
    one_class = study.solve(OneClass(study.nu))
    if not one_class.rho or norm(one_class) <= radius(one_class):
        raise DoesNotApply("It needs ρ > 0, but the origin lies amid the data. Use an RBF kernel.")
    rho = one_class.rho
    sigma2 = 1 / (study.nu * study.total_weight)
    novelty = study.solve(Novelty(rho, sigma2))
    parameters = f"ν = {study.nu:g}, ρ = {rho:.6g}, σ² = {sigma2:.6g}"
    return Sides(norm(one_class), norm(novelty), same_theta(one_class, novelty), parameters)


@claim(
    "one-class = ball",
    "Where k(x, x) is constant, the w of OneClass(ν) is the centre of EnclosingBall(ν).",
)
def one_class_is_enclosing_ball(study: Study) -> Sides:
    one_class = study.solve(OneClass(study.nu))
    sample = posed(one_class.problem).sample
    diagonal = sample.diagonal
    if np.ptp(diagonal) > LEAST_ERROR * diagonal.max():
        raise DoesNotApply("k(x, x) is not constant on this data. It is for an RBF kernel.")
    ball = study.solve(EnclosingBall(study.nu))
    # The ball's objective is k(x, x) plus twice the other's, and is twice as strongly convex.
    spread = np.ptp(diagonal) + EPS * diagonal.max()
    allowed = error(ball) + 2 * error(one_class) + spread
    apart = sample.space.squared_norm(point_of(ball).theta - point_of(one_class).theta)
    has_its_value = abs(ball.value - diagonal.max() - 2 * one_class.value) <= allowed
    holds = has_its_value and apart <= 2 * allowed
    return Sides(norm(one_class), norm(ball), holds, f"ν = {study.nu:g}")


@claim("outliers <= nu", "OneClass(ν) calls at most a share ν of the points novel.")
def nu_bounds_outliers(study: Study) -> Sides:
    share = training_error(study.solve(OneClass(study.nu)))
    return Sides(share, study.nu, share <= study.nu * (1 + LEAST_ERROR))


@claim("nu <= support", "At least a share ν of the points are support vectors of OneClass(ν).")
def nu_bounds_support(study: Study) -> Sides:
    solution = study.solve(OneClass(study.nu))
    share = weighted_share(solution.problem, solution.support)
    return Sides(study.nu, share, study.nu <= share * (1 + LEAST_ERROR))
