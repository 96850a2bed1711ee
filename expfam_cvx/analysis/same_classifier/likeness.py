"""Whether one solution's scores are a positive multiple of another's."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx._support.display import Displayed
from expfam_cvx._support.inputs import listing
from expfam_cvx.analysis.exact.exact_solution import in_floats
from expfam_cvx.analysis.same_classifier.probes import probes
from expfam_cvx.errors import InputError
from expfam_cvx.solution import Solution, decisions_at, point_of

FINEST, COARSEST = 1e-7, 1e-3
"""The limits of the tolerance. A relative gap g leaves the scores open by about sqrt(g)."""


@dataclass(frozen=True, repr=False)
class Likeness(Displayed):
    """What `same_classifier` finds. Its truth value is `same`."""

    same: bool
    factor: float | None
    """The second's scores over the first's, if they are the same classifier."""
    difference: float
    """The most that the best multiple of the first misses the second by, over its largest score."""
    reason: str

    def __bool__(self) -> bool:
        return self.same

    def __repr__(self) -> str:
        return f"<Likeness: {'the same' if self.same else 'not the same'}. {self.reason}>"


def same_classifier(a: Any, b: Any) -> Likeness:
    """Whether the scores of two solutions differ only by a positive factor.

    Their objectives, kernels, codings and training rows may differ. Exact solutions and this
    package's fitted estimators serve too. Two regressions are the same only at a factor of 1.
    """
    first, second = _solution(a), _solution(b)
    if (kinds := (_kind(first), _kind(second)))[0] != kinds[1]:
        return Likeness(False, None, np.inf, "The first is {}, and the second {}.".format(*kinds))
    points, n_rows = probes(first.problem, second.problem)
    ours, theirs = _scores(first, points[0]), _scores(second, points[1])
    error = max(first.certificate.error, second.certificate.error)
    tolerance = float(np.clip(10 * error**0.5, FINEST, COARSEST))
    factor, difference = _multiple(ours, theirs)
    is_regression = first.problem.objective.regression
    if difference > tolerance:
        reason = _unlike(ours, theirs, n_rows, tolerance, is_regression)
    elif is_regression and abs(factor - 1) > tolerance:
        reason = f"The second's predictions are {factor:.6g} times the first's."
    elif factor < 0:
        reason = f"The second's scores are {factor:.6g} times the first's: the labels are swapped."
    else:
        reason = f"The second's scores are {factor:.6g} times the first's"
        reason += " on the training rows" * (n_rows == len(ours)) + "."
        if first.classes is not None and first.classes.tolist() != second.classes.tolist():  # type: ignore[union-attr]
            reason += f" Its classes are taken in their order as {listing(first.classes)}."
        return Likeness(True, factor, difference, reason)
    return Likeness(False, None, difference, reason)


def _solution(result: Any) -> Solution:
    solution = in_floats(getattr(result, "solution_", result))
    if not isinstance(solution, Solution):
        raise InputError(
            f"same_classifier takes two solutions, not a {type(result).__name__}. Call solve first."
        )
    return solution


def _kind(solution: Solution) -> str:
    if solution.classes is not None:
        return f"a classifier of {len(solution.classes)} classes"
    return "a novelty detector" if solution.problem.y is None else "a regression"


def _scores(solution: Solution, X: Floats) -> Floats:
    """A row for each point, less what all its classes share. Mere rounding is zero."""
    scores = decisions_at(solution, X).reshape(len(X), -1)
    if scores.shape[1] > 1:
        scores = np.diff(scores) if scores.shape[1] == 2 else scores - scores.mean(axis=1)[:, None]
    loss = solution.problem.loss
    dust = loss.resolution(point_of(solution)) + 64 * EPS * loss.is_likelihood
    return scores * (np.abs(scores).max() > dust)


def _multiple(ours: Floats, theirs: Floats) -> tuple[float, float]:
    """The least-squares factor, and the largest share that it leaves over."""
    sizes = np.abs(ours).max(), np.abs(theirs).max()
    if not all(sizes):
        return 1.0, float(any(sizes))
    ours, theirs = ours / sizes[0], theirs / sizes[1]
    factor = np.vdot(ours, theirs) / np.vdot(ours, ours)
    return float(factor * sizes[1] / sizes[0]), float(np.abs(theirs - factor * ours).max())


def _unlike(ours: Floats, theirs: Floats, n_rows: int, tolerance: float, is_real: bool) -> str:
    if not (ours.any() and theirs.any()):
        return f"The {'second' if ours.any() else 'first'} alone has scores of 0 everywhere."
    factor, difference = _multiple(ours - ours[0], theirs - theirs[0])
    reason = "Neither's scores are a multiple of the other's."
    if difference <= tolerance and factor > 0:
        reason = f"Their weights agree at a factor of {factor:.6g}, but their intercepts do not."
    elif _multiple(ours[:n_rows], theirs[:n_rows])[1] <= tolerance:
        reason = "Their scores are proportional on the training rows, but not between them."
    if is_real:
        apart = np.abs(ours - theirs)[:n_rows].max()
        return f"{reason} Their predictions differ by up to {apart:.3g}."
    labels = [
        each[:n_rows, 0] > 0 if each.shape[1] == 1 else each[:n_rows].argmax(axis=1)
        for each in (ours, theirs)
    ]
    if differing := np.count_nonzero(labels[0] != labels[1]):
        return f"{reason} They decide {differing:,} of the {n_rows:,} training rows differently."
    return f"{reason} They still decide all {n_rows:,} training rows alike."
