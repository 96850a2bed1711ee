"""Bracket the optimum, from the data and the coefficients alone."""

from dataclasses import dataclass
from typing import Literal

import cvxpy as cp
import numpy as np
from scipy.special import entr, xlog1py

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx.certificate.moments import match_moments
from expfam_cvx.losses.dual_set import DualSet
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import Point

CERTIFIED_GAP = 1e-9
LIMITED_GAP = 1e-6

Status = Literal["certified", "precision_limited", "uncertified"]


@dataclass(frozen=True)
class Certificate:
    """dual_value <= the optimum <= primal_value. Every other number is relative."""

    primal_value: float
    dual_value: float
    gap: float
    """(primal - dual) / max(|primal|, |dual|); over the problem's own scale at an optimum of 0."""
    rounding: float
    """How far float64 may have moved the gap. A status holds for the larger of the two."""
    feasibility: float
    """How far the multipliers had to move to be feasible."""
    stationarity: float
    """|theta - scale v(a)| / |theta|; without a prior, |v(a)| over the size of its terms."""
    complementarity: float
    """The part of the gap that is due to multipliers that disagree with their margins."""
    status: Status

    @property
    def error(self) -> float:
        """What the status is judged by."""
        return max(self.gap, self.rounding)


def certify(problem: Problem, point: Point) -> Certificate:
    """The certificate of any point, however it was found. The objective must have a structure."""
    dual_set, space = DualSet(problem), problem.space
    structure, scale = dual_set.structure, dual_set.structure.scale
    margins = space.margins(point.theta, point.b)
    primal = primal_value(problem, point)
    a = dual_set.restore(point.a)
    if scale is None:
        a = match_moments(problem, a)
        stationarity = _ratio(
            np.sqrt(space.squared_norm(space.v(point.a))), np.abs(point.a * space.sizes).sum()
        )
        penalty = mismatch = 0.0
    else:
        theta = space.v(scale * a)
        penalty = space.squared_norm(theta) / (2 * scale)
        difference = point.theta - theta
        distance = space.squared_norm(difference) if difference.any() else 0.0
        stationarity, mismatch = (
            np.sqrt(_ratio(distance, 2 * scale * penalty)),
            distance / 2 / scale,
        )
    # What rounding leaves of the equations' excess is charged at their multipliers' price.
    charge = abs(np.append(point.b, point.rho) @ dual_set.excess(a))
    dual = float(_reward(problem, a) - penalty - charge)

    size = max(abs(primal), abs(dual))
    if structure.total is not None:
        size = max(size, structure.total**2 * _scale_at_zero(problem, point, a))
    signed_gap = _ratio(primal - dual, size)
    noise = space.noise(point.theta, point.b) * _slopes(dual_set, point, a, margins, problem)
    lost = (scale or 0) * (EPS * np.linalg.norm(a * space.sizes)) ** 2
    rounding = max(_ratio(np.linalg.norm(noise) + lost, size), -signed_gap)
    gap = max(signed_gap, 0.0)
    return Certificate(
        primal_value=primal,
        dual_value=dual,
        gap=gap,
        rounding=rounding,
        feasibility=_ratio(np.abs(a - point.a).max(), np.abs(point.a).max()),
        stationarity=float(stationarity),
        complementarity=max(gap - _ratio(mismatch, size), 0.0),
        status=status_of(gap, rounding),
    )


def proved(value: float, certificate: Certificate) -> str:
    """A value with its proof, for a repr or a report."""
    return f"{value:.12g}, {certificate.status} (gap {certificate.gap:.1e})"


def status_of(gap: float, rounding: float) -> Status:
    """float64 counts as the cause of a gap that is within a thousand roundings."""
    if gap <= CERTIFIED_GAP and rounding <= CERTIFIED_GAP:
        return "certified"
    limited = gap <= min(LIMITED_GAP, 1000 * rounding) and rounding <= LIMITED_GAP
    return "precision_limited" if limited else "uncertified"


def primal_value(problem: Problem, point: Point) -> float:
    """The objective at a point, with the least slacks. Without slacks, theta grows to fit."""
    structure, space = problem.structure, problem.space
    assert structure is not None
    margins, squared_norm = space.margins(point.theta, point.b), space.squared_norm(point.theta)
    if not (structure.entropy or structure.has_slacks) and margins.min() < structure.linear:
        if margins.min() <= 0:
            return np.inf
        squared_norm *= (structure.linear / margins.min()) ** 2
    rho = max(point.rho, 0) if structure.total_is_floor else point.rho
    loss = problem.float_objective.loss(cp.Constant(margins - rho), problem.weights).value
    prior = squared_norm / (2 * structure.scale) if structure.scale else 0
    return float(prior + loss - (structure.total or 0) * rho)  # type: ignore[operator]


def _scale_at_zero(problem: Problem, point: Point, a: Floats) -> float:
    """What a gap is measured against, for a total of 1, if the optimum is zero; otherwise 0."""
    space = problem.space
    if space.v_vanishes(a):
        return float(space.sizes.max() ** 2)
    if point.theta.any() or not space.v_vanishes(a, 10 / LIMITED_GAP):
        return 0.0
    # Too near zero for a relative proof. It must then be negligible beside the data's spread,
    # which, unlike the kernel's size, an offset does not inflate.
    some = np.arange(0, len(space.basis.diagonal), 1 + len(space.basis.diagonal) // 200)
    block = space.basis.block(some, some)
    return float(block.diagonal().mean() - block.mean())


def _reward(problem: Problem, a: Floats) -> float:
    """The dual objective without its |v|^2."""
    assert problem.structure is not None
    reward = problem.structure.linear * a.sum()
    if problem.structure.entropy:
        p = a / problem.weights[:, None]
        rivals = np.minimum(p.sum(axis=1), 1)
        reward += problem.weights @ (entr(p).sum(axis=1) - xlog1py(1 - rivals, -rivals))
    return float(reward)


def _slopes(
    dual_set: DualSet, point: Point, a: Floats, margins: Floats, problem: Problem
) -> Floats:
    """How fast the primal changes with each margin. At a hinge, the steep side counts."""
    if not dual_set.structure.has_slacks:
        return a
    beyond = margins - dual_set.structure.linear - point.rho
    at_hinge = np.abs(beyond) < problem.space.noise(point.theta, point.b)
    return np.where(at_hinge, np.minimum(dual_set.entry_cap, dual_set.row_cap[:, None]), a)


def _ratio(part: float | np.floating, whole: float | np.floating) -> float:
    if part == 0 or np.isinf(part):
        return float(part)
    return float(part / whole) if whole else np.inf
