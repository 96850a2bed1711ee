"""Chunking: SMO on the support and some violators, until no other row is violated.

It is for one margin a row and a small support. A round is then a few hundred rows, and costs less
than keeping kernel values would. The variables are the z of `PairMoves`.
"""

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices
from expfam_cvx.losses import Hinge
from expfam_cvx.solvers.large.decomposition import draw
from expfam_cvx.solvers.large.smo import update_pairs
from expfam_cvx.solvers.large.subproblems import PairMoves
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.refine.active_set import NEAR_BOUND
from expfam_cvx.spaces import Point

NEW_ROWS, MOST_SUPPORT = 200, 1200
MOST_ROUNDS, MOST_FINE_ROUNDS, PAIRS_PER_ROW = 20, 5, 100
"""Past these the problem is ill-conditioned, and a method that factors is faster."""
COARSE, MEDIUM = 1e-2, 1e-6
"""The share of the worst violation that an early round leaves: on some rows, and on them all.

SMO tells slopes apart to 12 digits, so even one chunk takes a second round, from its new level.
"""
ROUNDINGS = 16
"""What may be left of a violation, in roundings of a margin, as in the active-set method."""


def solve_by_chunking(loss: Hinge, monitor: Monitor) -> tuple[Point, bool]:
    """The optimum and True, or else a start for another method."""
    chunks, m = _Chunks(loss), loss.shape[0]
    if np.count_nonzero(chunks.z) > MOST_SUPPORT:
        return loss.origin(), False
    rows, n_fine, has_converged = np.arange(m), 0, True
    for _ in range(MOST_ROUNDS):
        point, violation = chunks.evaluated(rows)
        worst, is_used = violation.max(), chunks.z != 0
        monitor.report("chunking", min(max(worst, 0), 1))
        if n_fine and worst <= ROUNDINGS * _rounding(loss, point):
            return point, np.array_equal(loss.dual_set.snap(point.a, NEAR_BOUND), point.a)
        others = np.flatnonzero(~is_used)
        n_used, n_violators = m - len(others), np.count_nonzero(violation[others] > 0)
        # Violators are expected to join the support at the rate at which the last chunk's rows did.
        is_outgrown = n_used * (1 + n_violators / len(rows)) > MOST_SUPPORT
        if is_outgrown or not has_converged or n_fine == MOST_FINE_ROUNDS or monitor.expired:
            break
        count = NEW_ROWS + n_used // 2
        if len(others) > count:
            is_used[draw(loss, point.a, violation, others, count)] = True
        rows = np.flatnonzero(is_used | (len(others) <= count))
        is_fine = n_used > 0 and n_violators < count / 8
        share = COARSE if len(rows) < m else MEDIUM
        tolerance = _rounding(loss, point) / 4 if is_fine else share * worst
        has_converged, n_fine = chunks.improve(rows, tolerance), n_fine + is_fine
    return point, False


def _rounding(loss: Hinge, point: Point) -> float:
    return float(loss.noise(point).max() + EPS * abs(loss.threshold))


class _Chunks:
    def __init__(self, loss: Hinge) -> None:
        self.loss, self.moves, self.tube = loss, PairMoves(loss), loss.structure.tube
        cap = self.moves.sign * loss.dual_set.entry_cap[:, 0]
        other = -cap if loss.is_signed else 0
        self.bounds = np.array([np.minimum(cap, other), np.maximum(cap, other)])
        self.z = self.moves.sign * loss.dual_set.corner()[:, 0]

    def evaluated(self, rows: Indices) -> tuple[Point, Floats]:
        """The point whose thresholds suit `rows`, and the violation of every row there."""
        loss, moves, z, (low, high) = self.loss, self.moves, self.z, self.bounds
        a = (moves.sign * z)[:, None] + 0.0
        alpha = loss.space.alpha((loss.scale or 1) * a)
        theta = loss.space.expand(alpha)
        up = down = slopes = moves.sign * (loss.space.margins(theta) - loss.linear)[:, 0]
        if self.tube:
            up, down = (up + np.where(above, self.tube, -self.tube) for above in (z >= 0, z > 0))
        up, down = np.where(z < high, up, np.inf), np.where(z > low, down, -np.inf)
        levels = np.zeros(2)
        for group in range(moves.n_groups):
            own = rows[moves.group[rows] == group]
            ends = [end for end in (up[own].min(), down[own].max()) if abs(end) < np.inf]
            levels[group:] = sum(ends) / max(len(ends), 1)
        level, thresholds = levels[moves.group], moves.thresholds_at(levels)
        self.slopes = slopes - level
        point = Point(a, alpha, theta, thresholds[:-1], float(thresholds[-1]))
        return point, np.maximum(level - up, down - level)

    def improve(self, rows: Indices, tolerance: float) -> bool:
        """SMO on `rows`, from the last evaluation. Returns whether it met the tolerance."""
        curve, (rows, K, edges) = self.moves.curve, self.moves.chunk(rows, is_damped=False)
        z, slopes, bounds = self.z[rows], self.slopes[rows], self.bounds.take(rows, axis=1)
        if self.loss.is_signed:  # each keeps to one side of the tube's kink, for this round
            is_above = np.where(z == 0, slopes < 0, z > 0)
            slopes += np.where(is_above, self.tube, -self.tube)
            bounds = np.where([~is_above, is_above], bounds, 0)
        budget = PAIRS_PER_ROW * max(len(rows), 100)
        converged = update_pairs(K, z, slopes / curve, bounds, edges, tolerance / curve, budget)
        self.z[rows] = np.minimum(np.maximum(z, bounds[0]), bounds[1])
        return converged
