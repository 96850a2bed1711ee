"""Identities and bounds of the margin classifiers."""

import cvxpy as cp
import numpy as np

from expfam_cvx._support.arrays import EPS, Indices, Mask
from expfam_cvx.analysis.identities.study import (
    LEAST_ERROR,
    MOST_ROWS,
    DoesNotApply,
    Sides,
    Study,
    answer,
    claim,
    error,
    length,
    norm,
    radius,
    same_margins,
    same_theta,
    same_value,
)
from expfam_cvx.analysis.mistakes import mistakes, tie_width
from expfam_cvx.kernels import Linear
from expfam_cvx.objectives import (
    EpsilonTube,
    HardMargin,
    Model,
    NuMargin,
    Program,
    Ranking,
    SoftMargin,
    SquaredHinge,
)
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import inner_entries
from expfam_cvx.solution import Solution, point_of


@claim("soft margin = ranking", "On two classes, per-class SoftMargin(C) is per-class Ranking(C).")
def soft_margin_is_ranking(study: Study) -> Sides:
    study.require_two_classes()
    soft = study.solve(SoftMargin(study.C), coding="per_class")
    ranking = study.solve(Ranking(study.C), coding="per_class")
    holds = same_value(soft, ranking) and same_theta(soft, ranking)
    return Sides(soft.value, ranking.value, holds, f"C = {study.C:g}")


@claim(
    "per-class = signed",
    "On two classes, per-class SoftMargin(C) is signed SoftMargin(2C) at half the value.",
)
def per_class_is_signed(study: Study) -> Sides:
    study.require_two_classes()
    per_class = study.solve(SoftMargin(study.C), coding="per_class")
    signed = study.solve(SoftMargin(2 * study.C))
    holds = same_value(per_class, signed, 1 / 2) and same_margins(per_class, signed)
    return Sides(per_class.value, signed.value / 2, holds, f"C = {study.C:g} and {2 * study.C:g}")


@claim(
    "soft = hard margin",
    "The soft margin is the hard margin once C reaches the hard margin's largest Σ_r α_ir / s_i.",
)
def soft_margin_becomes_hard(study: Study) -> Sides:
    hard = study.solve(HardMargin())
    C = float(np.max(point_of(hard).a.sum(axis=1) / posed(hard.problem).weights))
    soft = study.solve(SoftMargin(C))
    holds = same_value(soft, hard) and same_theta(soft, hard)
    return Sides(soft.value, hard.value, holds, f"C = {C:.6g}")


@claim(
    "margin = hull distance",
    "With an intercept, 2/‖w‖ of the hard margin is the distance between the two convex hulls.",
)
def margin_is_hull_distance(study: Study) -> Sides:
    study.require_two_classes()
    study.require_every_class()
    hard = study.solve(HardMargin(), intercept=True)
    width = 2 / norm(hard)

    def closest_points(model: Model) -> Program:
        """v is a mean of one class less a mean of the other. Any unit of length would do."""
        a = model.a[:, 0]
        means = [cp.sum(a[model.y == sign]) == 1 for sign in (-1, 1)]
        return Program(maximize=-cp.sum_squares(model.v / width), subject_to=[a >= 0, *means])

    hulls = answer(hard.problem, closest_points)
    allowed = hulls.error + (2 * error(hard) + _cut(hard.problem, hard)) / hard.value
    return Sides(width, width * (-hulls.value) ** 0.5, abs(-hulls.value - 1) <= allowed)


@claim("nu = C", "NuMargin(ν), divided by its ρ, is SoftMargin(C = 1/(mρ)).")
def nu_margin_is_soft_margin(study: Study) -> Sides:
    nu = study.solve(NuMargin(study.nu))
    if not nu.rho or norm(nu) <= radius(nu):
        raise DoesNotApply(f"It needs ρ > 0, but ν = {study.nu:g} gives ρ = 0. Raise nu.")
    C = 1 / (study.total_weight * nu.rho)
    soft = study.solve(SoftMargin(C))
    parameters = f"ν = {study.nu:g}, ρ = {nu.rho:.6g}, C = {C:.6g}"
    return Sides(norm(nu) / nu.rho, norm(soft), same_theta(nu, soft, nu.rho), parameters)


@claim(
    "squared = hard margin",
    "On two classes, SquaredHinge(C) is the hard margin under the kernel K + diag(1/(2C s_i)).",
)
def squared_hinge_is_hard_margin(study: Study) -> Sides:
    study.require_two_classes()
    problem = study.problem(SquaredHinge(study.C))
    inner = posed(problem)
    if len(inner.rows) > MOST_ROWS:
        raise DoesNotApply(f"One side has a feature per point, so it takes up to {MOST_ROWS:,}.")
    squared = study.solve(SquaredHinge(study.C))
    basis = inner.space.basis
    # Each row gets a feature of its own, whose weight is its slack.
    own = np.diag((2 * study.C * inner.weights) ** -0.5)
    assert problem.y is not None
    widened = {"X": np.hstack([basis.factor.matrix, own]), "y": problem.y[inner.rows]}
    hard = study.solve(HardMargin(), **widened, kernel=Linear(), sample_weight=None)
    a = hard.dual_alpha
    allowed = error(squared) + error(hard) + _cut(problem, hard)
    # The dual is strongly concave by its added diagonal, so the gaps bound the multipliers too.
    apart = length(own @ (a - squared.dual_alpha[inner.rows]))
    holds = abs(squared.value - hard.value) <= allowed and apart <= 2 * allowed**0.5
    return Sides(squared.value, hard.value, holds, f"C = {study.C:g}")


@claim(
    "tube = soft margin",
    "On targets ±1 and for ε near 1, EpsilonTube((1 − ε)C, ε) has (1 − ε) times the w of "
    "SoftMargin(C).",
)
def tube_is_soft_margin(study: Study) -> Sides:
    study.require_two_classes()
    soft = study.solve(SoftMargin(study.C))
    problem = soft.problem
    # No row may leave the tube on its far side. A power of two keeps 1 - epsilon exact.
    shrink = 2.0 ** -np.ceil(np.log2(max(soft.margins[posed(problem).rows].max(), 2)))
    assert problem.classes is not None
    signs = np.where(problem.y == problem.classes[1], 1.0, -1.0)
    tube = study.solve(EpsilonTube(shrink * study.C, 1 - shrink), y=signs, coding=None)
    holds = same_value(tube, soft, shrink**2) and same_theta(tube, soft, shrink)
    return Sides(norm(tube) / shrink, norm(soft), holds, f"C = {study.C:g}, ε = {1 - shrink:.10g}")


@claim(
    "slack >= error", "The soft margin's mean slack is at least the share of points with log R ≤ 0."
)
def slack_bounds_error(study: Study) -> Sides:
    solution = study.solve(SoftMargin(study.C))
    return _bound(study, solution, mistakes(solution, posed(solution.problem).rows))


@claim(
    "slack >= ranking error",
    "Per point, Ranking's slacks are at least the number of rivals not ranked below the label.",
)
def slacks_bound_ranking_error(study: Study) -> Sides:
    solution = study.solve(Ranking(study.C))
    margins = inner_entries(solution.problem, solution.margins)
    return _bound(study, solution, np.sum(margins <= tie_width(solution), axis=1))


def _cut(problem: Problem, solution: Solution) -> float:
    """What a factor of K, which is cut at its rounding, leaves out of the solution's |v|^2."""
    space = posed(problem).space
    a = point_of(solution).a
    if space.features is not None:
        return 0.0
    return float(len(a) * EPS * space.basis.diagonal.max() * np.sum(a**2))


def _bound(study: Study, solution: Solution, wrong: Mask | Indices) -> Sides:
    """Each mistake has a slack of 1 or more, less the width of a tie."""
    problem = solution.problem
    assert solution.slacks is not None
    inner = posed(problem)
    slacks = solution.slacks[inner.rows].reshape(len(inner.rows), -1).sum(axis=1)
    left, right = (float(np.average(each, weights=inner.weights)) for each in (slacks, wrong))
    holds = left >= right * (1 - tie_width(solution) - LEAST_ERROR)
    return Sides(left, right, holds, f"C = {study.C:g}")
