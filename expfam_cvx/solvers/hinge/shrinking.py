"""Shrinking: solve a large hinge on the few rows that matter, until no other row is violated.

Problem: the quadratic program of `losses/kkt.py`, on many rows. K need not be held whole.

A *subset* is the support, and rows that violate their margins or nearly do. There are two phases.
The first subsets are wide, and are solved roughly: by decomposition, on kernel values in single
precision. The last are narrow, and are solved exactly: by block pivoting, or else by the active-set
method. If SMO stalls and K turns out to have a low rank, the interior-point method takes over on
all rows. Rows that repeat are merged beforehand.

Invariant: every multiplier outside the subset is zero. So the subset's optimum is the whole
problem's as soon as no other row violates its condition.

Termination: the rough subsets are limited in number. The exact ones only grow, each by at least one
violator, so at worst they come to hold every row. After the interior-point method, a point that is
all but optimal on a large face is left as it is.

Source: Joachims, Making large-scale SVM learning practical (1999). There the rows are dropped from
a run on all of them; here they are added to a run on a few.
"""

from dataclasses import replace

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx.certificate import LIMITED_GAP
from expfam_cvx.expansion import Gram, Point
from expfam_cvx.losses import Hinge
from expfam_cvx.losses.kkt import ROUNDINGS, WorkingSet
from expfam_cvx.solvers.hinge.active_set import SMALL_FACE, descend
from expfam_cvx.solvers.hinge.block_pivoting import pivot
from expfam_cvx.solvers.hinge.decomposition import approach, margin_size, widened
from expfam_cvx.solvers.hinge.interior_point import interior_point
from expfam_cvx.solvers.hinge.low_rank import LowRank
from expfam_cvx.solvers.hinge.repeats import Repeats, are_worth_merging
from expfam_cvx.solvers.hinge.subproblems import moves_for
from expfam_cvx.solvers.monitor import Monitor

BUDGET = 2**28
"""Bytes of the support vectors' columns of K that may be kept: for all rows, or for a subset.

A rough subset has half of it, since the columns for all rows are kept at the same time.
"""
COARSE, MEDIUM, FINE, FINEST = 0.3, 3e-3, 1e-6, 1e-12
"""The accuracy of the margins that SMO aims for, as the subsets narrow. Tuned."""

# The rough phase.
MOST_ROUGH_SUBSETS = 20
"""A guard. Whatever is left undone after so many, the exact phase does."""
SPARE_ROWS, ROWS_PER_VIOLATOR = 1500, 3
"""A rough subset has so many rows beside the support, and so many more for each violator. Tuned."""
AMPLE_ROWS_PER_VIOLATOR = 6
"""A subset with so many new rows for each violator is likely to hold the whole support. Tuned.

The rest of them are the rows nearest to their margins, which the solve is most likely to push over.
Such a subset is taken for the last, and is worth solving to `MEDIUM`.
"""
CLOSE = 3 * MEDIUM
"""The violation that may be left outside the last rough subset. Tuned."""
NOISY = 0.01
"""Of the margin. Where single precision has larger errors, the rough phase can do no more."""
WHOLE_SHARE, WHOLE_SHARE_IF_COSTLY = 1 / 2, 1 / 4
"""A subset with more of the rows is not worth computing its own columns of K for. Tuned."""

# The exact phase.
NEAR_ROWS, NEW_PER_VIOLATOR = 200, 2
"""An exact subset adds so many rows, and so many more for each violator. Tuned."""
USED_PER_NEW_ROW = 8
"""The first also adds one for every so many of the support, whose edge is still rough. Tuned."""
MOST_NEW_ROWS, MOST_GROWTH = 20_000, 3
"""After a poor start, violators add at most so many, and this multiple of the last subset."""
MOST_FREE = 5000
"""On a larger face than this, SMO goes on for as long as it makes progress."""
TIES_PER_ROW = 2
"""A face with more moves than this for each row is full of ties, which suggest a low rank."""


def solve_by_shrinking(loss: Hinge, start: Point, monitor: Monitor) -> Point:
    """The optimum, or the best point when time runs out."""
    if not are_worth_merging(loss):
        return _shrink(loss, start, monitor)
    repeats = Repeats(loss)
    found = _shrink(repeats.merged, repeats.gathered(start), monitor)
    return _on_all_rows(loss, repeats.shared_out(found.a), found)


def _shrink(loss: Hinge, start: Point, monitor: Monitor) -> Point:
    everything = np.arange(loss.shape[0])
    low_rank = LowRank(loss)
    point, violation = _roughly(loss.part(everything, BUDGET, rough=True), start, low_rank, monitor)
    if low_rank.space is None:
        point = _on_growing_subsets(loss, point, violation, low_rank, monitor)
    if low_rank.space is None or monitor.expired:
        return point

    point = loss.point_at(*interior_point(loss, low_rank.space, monitor))
    if _is_best_left_alone(loss, point):
        return point
    return _on_growing_subsets(loss, point, _violation(loss, point), None, monitor)


def _is_best_left_alone(loss: Hinge, point: Point) -> bool:
    """Whether a point is all but optimal on a large face, where an exact method gains little."""
    held = WorkingSet.at(loss, point.a)
    if held.face_size <= SMALL_FACE:
        return False
    gap = held.gap(loss.bare_surplus(point.theta), point.thresholds)
    return gap <= LIMITED_GAP or loss.space.v_vanishes(point.a, 1 / LIMITED_GAP)


def _roughly(
    loss: Hinge, start: Point, low_rank: LowRank, monitor: Monitor
) -> tuple[Point, Floats]:
    """A point near the optimum, and each row's violation there."""
    moves = moves_for(loss)
    a = loss.dual_set.restore(start.a) if start.a.any() else loss.dual_set.corner()
    point = loss.point_at(a, np.append(start.b, 0))
    point = replace(point, rho=loss.best_rho(point))
    scores = loss.space.scores(point.theta)
    rows = np.arange(loss.shape[0])
    is_last = False
    for n_subsets in range(MOST_ROUGH_SUBSETS + 1):
        surplus = loss.layout.margins(scores) - loss.linear
        thresholds = moves.thresholds(point.a, surplus, point.thresholds)
        point = replace(point, b=thresholds[:-1], rho=thresholds[-1])
        violation = WorkingSet.at(loss, point.a).worst_by_row(surplus, thresholds)

        size = margin_size(loss, surplus, thresholds)
        is_noisy = loss.space.noise(point.theta, point.b).max() > NOISY * size
        # If the worst row was in the last subset, another subset would do no better.
        is_close = is_last and violation.max() <= max(CLOSE * size, violation[rows].max())
        is_over = n_subsets == MOST_ROUGH_SUBSETS or monitor.expired
        if is_close or is_noisy or is_over or low_rank.space:
            break

        rows, is_last = _rough_subset(loss, point.a, violation)
        accuracy = MEDIUM if is_last else COARSE
        point = _approach_on(rows, loss, point, scores, accuracy, low_rank, monitor)
    return point, violation


def _rough_subset(loss: Hinge, a: Floats, violation: Floats) -> tuple[Indices, bool]:
    """The next rows to solve roughly, and whether they are likely to hold the whole support."""
    is_used = _is_used(a)
    n_violators = int(np.sum(violation[~is_used] > 0))
    # Far from the optimum nearly every row is a violator, so the support's size is the limit.
    n_new = SPARE_ROWS + ROWS_PER_VIOLATOR * min(n_violators, int(is_used.sum()))
    rows = widened(loss, a, violation, is_used, n_new)

    basis = loss.space.basis
    is_costly = isinstance(basis, Gram) and basis.kernel.is_costly(basis.patterns)
    if len(rows) > len(a) * (WHOLE_SHARE_IF_COSTLY if is_costly else WHOLE_SHARE):
        return np.arange(len(a)), True
    return rows, n_new >= AMPLE_ROWS_PER_VIOLATOR * n_violators


def _approach_on(
    rows: Indices,
    loss: Hinge,
    start: Point,
    scores: Floats,
    accuracy: float,
    low_rank: LowRank,
    monitor: Monitor,
) -> Point:
    """The point that decomposition reaches on `rows`. The `scores` of all rows follow, in place."""
    is_whole = len(rows) == loss.shape[0]
    part = loss if is_whole else loss.part(rows, BUDGET // 2)
    known = scores if is_whole else scores[rows]
    a = np.zeros_like(start.a)
    a[rows], thresholds, _ = approach(
        part, start.a[rows], start.thresholds, accuracy, monitor, low_rank.after_stall, known
    )
    point = loss.point_at(a, thresholds)
    if not is_whole:  # only a copy was kept up to date
        scores += loss.space.scores(point.theta - start.theta)
    return point


def _on_growing_subsets(
    loss: Hinge, point: Point, violation: Floats, low_rank: LowRank | None, monitor: Monitor
) -> Point:
    """The optimum, unless `low_rank` is found on the way."""
    is_used = _is_used(point.a)
    n_violators = int(np.sum(violation[~is_used] > 0))
    # Even with no violator there must be one subset, since the point is still rough.
    n_wanted = 1 + NEW_PER_VIOLATOR * n_violators + int(is_used.sum()) // USED_PER_NEW_ROW
    rows = np.zeros(0, dtype=np.intp)
    while n_wanted and not monitor.expired:
        n_new = NEAR_ROWS + min(n_wanted, MOST_NEW_ROWS + MOST_GROWTH * len(rows))
        is_kept = _is_used(point.a)
        is_kept[rows] = True
        rows = widened(loss, point.a, violation, is_kept, n_new)
        found = _exactly(loss, rows, point, low_rank, monitor)
        if found is None:
            break
        point = found
        violation = _violation(loss, point)
        # No row of the subset passes this bar, so every violator that is counted is a new one.
        bar = np.maximum(ROUNDINGS * loss.noise(point)[:, 0], violation[rows].max())
        n_wanted = NEW_PER_VIOLATOR * int(np.sum(violation > bar))
    return point


def _exactly(
    loss: Hinge, rows: Indices, start: Point, low_rank: LowRank | None, monitor: Monitor
) -> Point | None:
    """The optimum if there were no other rows; None if `low_rank` is found instead.

    Block pivoting is tried on a large face, before and after SMO has made it more accurate.
    Without a `low_rank` to look for, SMO has already stalled, and the active-set method is left.
    """
    part = loss.part(rows, BUDGET)
    a = start.a.copy()
    thresholds = start.thresholds
    if low_rank is None:
        return _by_active_set(loss, part, rows, a, thresholds, monitor)

    rough = loss.space.basis.part(rows, 0, rough=True)
    size = WorkingSet.at(part, a[rows]).face_size
    for accuracy in (FINE, FINEST):
        if size > TIES_PER_ROW * len(rows) and low_rank.is_within(size):
            return None
        pivoted = pivot(part, rough, a[rows], thresholds, monitor) if size > SMALL_FACE else None
        if pivoted is not None:
            a[rows], thresholds = pivoted
            return loss.point_at(a, thresholds)
        if accuracy == FINEST and size <= MOST_FREE:
            break

        a[rows], thresholds, is_accurate = approach(
            part, a[rows], thresholds, accuracy, monitor, low_rank.after_stall
        )
        if is_accurate and accuracy == FINEST:
            return loss.point_at(loss.dual_set.restore(a), thresholds)
        # A face with more moves than there are unknowns would lose them one by one.
        size = WorkingSet.at(part, a[rows]).face_size
        if low_rank.space or (size > SMALL_FACE and low_rank.is_within(size)):
            return None
    return _by_active_set(loss, part, rows, a, thresholds, monitor)


def _by_active_set(
    loss: Hinge, part: Hinge, rows: Indices, a: Floats, thresholds: Floats, monitor: Monitor
) -> Point:
    """The optimum of `part`, which has these `rows` of `loss`, as a point of `loss`."""
    found = descend(part, a[rows], thresholds, monitor)
    a[rows] = found.a
    return _on_all_rows(loss, a, found)


def _on_all_rows(loss: Hinge, a: Floats, found: Point) -> Point:
    """The point of `loss` with multipliers `a`, whose function was `found` on fewer rows."""
    point = loss.point_at(a, found.thresholds)
    if not found.theta.any():  # v(a) is then only rounding
        return replace(point.stretched(0), b=found.b)
    if loss.space.features is not None:  # the method's own theta has more digits than v(a)
        return replace(point, theta=found.theta)
    return point


def _is_used(a: Floats) -> Mask:
    """The support."""
    return np.asarray(a.any(axis=1))


def _violation(loss: Hinge, point: Point) -> Floats:
    """Each row's worst violation."""
    surplus = loss.bare_surplus(point.theta)
    return WorkingSet.at(loss, point.a).worst_by_row(surplus, point.thresholds)
