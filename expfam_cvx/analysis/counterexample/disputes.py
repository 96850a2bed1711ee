"""Prove that two optima differ: in their values, or in what they predict.

An optimum need not be unique, so two that a solver picked prove nothing by their predictions. They
only suggest a point z. Each side is then solved again, under the constraint that it gives up its
prediction at z. If that is proved to cost something, then *every* optimum of that side makes it.
"""

from fractions import Fraction
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from expfam_cvx._support.arrays import TINY, Floats, frozen
from expfam_cvx.analysis.counterexample.dual_as_primal import sees_only_length
from expfam_cvx.analysis.counterexample.sides import (
    INFEASIBLE,
    UNATTAINED,
    Optimum,
    optimum_of,
    rewritten,
)
from expfam_cvx.analysis.display_facts import diagonal_share, has_decision, has_free_rho
from expfam_cvx.certificate import CERTIFIED_GAP
from expfam_cvx.errors import InputError, NotCertifiedError
from expfam_cvx.objectives import Model, Program
from expfam_cvx.objectives.program import with_constraints
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact import ExactSolution
from expfam_cvx.solvers.exact.ranges import exact_ends

STEPS = np.arange(-16, 33) / 16
"""Shares of the way from one training point to another. Floats hold sixteenths exactly."""
LATTICE = range(-2, 3)
SPACINGS = (1, 10, 100, 1000)
"""At each of these, the lattice is laid around the origin and around a training point."""
CLEAR = 1e-3
"""A disagreement by a smaller share of the scores may be that of a ridge, or of rounding."""
NEARLY_CLEAREST = 0.8
"""If the simplest point fails, the next is the simplest with this share of the best clearness."""


class Dispute(NamedTuple):
    """A point, and what the two optima at hand predict there."""

    point: Floats
    predictions: tuple[Any, ...]


def gap_between(first: Optimum, second: Optimum, unit: float) -> float:
    """The proved gap between two values; 0 if there is none.

    As in `compare`, a statement in variables of its own may have either sign.
    """
    bounds: Any = [first.bounds, second.bounds]
    (low, high), (other_low, other_high) = bounds
    gap = max(low - other_high, other_low - high)
    if "plain" in (first._kind, second._kind):
        gap = min(gap, max(low + other_low, -high - other_high))
    # At an optimum of 0, a certificate's error is a share of the problem's scale.
    least = 0 if isinstance(gap, Fraction) else CERTIFIED_GAP * size_of(first, second, unit)
    return float(gap) if gap > least else 0.0


def size_of(first: Optimum, second: Optimum, unit: float) -> float:
    """What a gap is a share of."""
    return max(unit, *(abs(float(each.value or 0)) for each in (first, second)))


def has_one_optimum(first: Optimum, second: Optimum) -> bool:
    """Whether just one of them has an optimum, and that is a difference."""
    if (first.value is None) == (second.value is None):
        return False
    may_be_duals = first.is_dual != second.is_dual or "plain" in (first._kind, second._kind)
    if UNATTAINED in (first.reason, second.reason) and may_be_duals:
        # The likelihood of separated classes has no maximum, and yet its true dual has one.
        raise NotCertifiedError("One has no optimum, but may tend to the value of the other.")
    return True


def require_predictions(optimum: Optimum, setting: Problem) -> None:
    """Refuse a side that does not say what it predicts."""
    if optimum._kind == "plain":
        raise InputError(
            "It is wholly in variables of its own, so what it predicts is not known. Write it with "
            'model.margins and model.squared_norm, or use by="value".'
        )
    inner = posed(optimum._problem)
    if not optimum.is_dual:
        if reason := inner.loss.why_no_scores or inner.loss.why_no_boundary:
            raise InputError(reason)
        return
    reading = inner.statement_loss.canonical
    is_along_v = reading.precision and sees_only_length(reading)
    if setting.intercept or setting.classes is None or not is_along_v:
        raise InputError(
            "A dual's classifier is known only for classes, without an intercept, and where "
            "model.v enters by its squared length alone: w is then along v. Otherwise it lies "
            'in multipliers that the dual does not name. Use by="value".'
        )


def dispute(first: Optimum, second: Optimum, unit: float) -> Dispute | None:
    """A point at which every optimum of the one disagrees with every optimum of the other.

    Raises:
        NotCertifiedError: those at hand disagree, and that could not be proved of them all.
    """
    both = first, second
    points = _candidates(first._problem.X)
    scores = [each._predictor.decisions(points) * (not _is_blank(each)) for each in both]
    predicted = [each._predictor.labels_of(own) for each, own in zip(both, scores, strict=True)]
    if first._problem.objective.regression:
        sizes = np.abs(scores).max(axis=0)
        clearness = np.abs(scores[0] - scores[1]) / (sizes + _usual(first, second) + unit * CLEAR)
    else:
        clearness = np.minimum(*map(_clearness, both, scores)) * (predicted[0] != predicted[1])
    if clearness.max() <= CLEAR:
        return None
    bars = CLEAR, max(CLEAR, NEARLY_CLEAREST * clearness.max())
    for at in dict.fromkeys(np.argmax(clearness > bar) for bar in bars):
        there = [each[at] for each in scores]
        if all(map(partial(_insists, points[at], unit), both, there, there[::-1])):
            return Dispute(frozen(points[at]), tuple(each[at].item() for each in predicted))
    raise NotCertifiedError("The optima that were found predict differently, but others may agree.")


def _candidates(X: Floats) -> Floats:
    """Points between and around the rows, the simplest first."""
    d = X.shape[1]
    between = X[:, None] + np.multiply.outer(STEPS, X - X[:, None])
    lattice = np.multiply.outer(SPACINGS, list(product(LATTICE, repeat=d))).reshape(-1, d)
    points = np.unique(np.vstack([between.reshape(-1, d), lattice, X[0] + lattice]) + 0.0, axis=0)
    fineness = sum((points * 2**power % 1).any(axis=1) for power in range(4))
    return points[np.lexsort([(points < 0).sum(axis=1), np.abs(points).sum(axis=1), fineness])]


def _usual(*optima: Optimum) -> float:
    """The size of their scores at the training rows."""
    return float(np.median([np.abs(each._predictor.decisions(each._problem.X)) for each in optima]))


def _clearness(optimum: Optimum, scores: Floats) -> Floats:
    """By what share of the scores each prediction wins."""
    if _is_blank(optimum):
        return np.ones(len(scores))
    leads = np.abs(scores) if scores.ndim == 1 else np.diff(np.sort(scores))[:, -1]
    return leads / (leads + _usual(optimum) + TINY)


def _is_blank(optimum: Optimum) -> bool:
    """Whether it is the only optimum, and ties all classes everywhere. The first then wins."""
    solved = optimum._solved
    if not isinstance(solved, ExactSolution) or solved.norm != 0 or has_decision(solved.problem):
        return False
    if solved.classes is None or np.array(solved.intercept).any():
        return False
    least, greatest = exact_ends(solved).T
    has_prior = posed(solved.problem).statement_loss.canonical.precision
    return bool(has_prior and np.all(least == greatest))


def _insists(point: Floats, unit: float, optimum: Optimum, own: Any, other: Any) -> bool:
    """Whether every optimum predicts as this one does, whose scores are `own`."""
    if _is_blank(optimum):  # then there is no other
        return True
    problem = optimum._problem
    if problem.objective.regression:
        side = np.sign(own - other)
        level = float(f"{(own + other) / 2:.6g}")  # a short number keeps the program in fractions
        concessions = [(side, side * level)]
    elif np.ndim(own) == 0:
        concessions = [(np.sign(own), 0)]
    else:
        classes = np.eye(len(own))
        best = np.argmax(own)
        concessions = [(classes[best] - rival, 0) for rival in np.delete(classes, best, axis=0)]
    for weights, most in concessions:
        write = partial(_conceding, optimum, point[None], weights, most)
        conceding = rewritten(problem, write, optimum.name)
        held = optimum_of(conceding, optimum.name, optimum._kind, optimum.is_dual)
        if not (gap_between(optimum, held, unit) if held.bounds else held.reason == INFEASIBLE):
            return False
    return True


def _conceding(optimum: Optimum, Z: Floats, weights: Any, most: float, model: Model) -> Program:
    """Its primal, in which a weighted sum of the scores at one point is at most `most`."""
    problem = optimum._problem
    program = posed(problem).objective.primal(model)
    scores = program.decision(Z) if program.decision else model.at(Z)
    if problem.y is None and not program.decision:
        rho = model.rho if has_free_rho(problem) else optimum._predictor.rho
        scores = scores - rho - diagonal_share(problem) * posed(problem).base_kernel.diagonal(Z)
    return with_constraints(program, cp.sum(cp.multiply(weights, scores[0])) <= most)
