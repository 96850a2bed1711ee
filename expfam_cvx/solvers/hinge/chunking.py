"""Chunking: SMO on the support and some violators, until no other row is violated.

Problem: the quadratic program of `losses/kkt.py`, with one margin a row and a small support.

A *chunk* is then a few hundred rows, and computing its block of K costs less than keeping kernel
values would. A *coarse* round may be in single precision, and only finds the support. A *fine* one
is in double precision, and goes on to the last digits by `small_faces`. A small problem is one fine
round. The variables z are those of `PairMoves`: the multipliers, with the signs that make each
equation a plain sum.

Invariant: z is feasible, and zero outside the chunk. The objective falls, but for rounding.

Termination: after a fine round, no row is violated by more than rounding. Or else it gives up, and
leaves its point as a start for a method that factors: when the support outgrows a chunk, when a
round fails, or after a limited number of rounds.

Source: Boser, Guyon and Vapnik, A training algorithm for optimal margin classifiers (1992).
"""

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices
from expfam_cvx._support.jit import jit
from expfam_cvx.expansion import Point
from expfam_cvx.expansion.gram import HELD_PATTERNS
from expfam_cvx.losses import Hinge
from expfam_cvx.losses.kkt import CLEAR_OF_FACE, ROUNDINGS
from expfam_cvx.solvers.hinge.active_set import FACE_LEEWAY, NEAR_BOUND
from expfam_cvx.solvers.hinge.decomposition import widened
from expfam_cvx.solvers.hinge.small_faces import solve_faces
from expfam_cvx.solvers.hinge.smo import update_pairs
from expfam_cvx.solvers.hinge.subproblems import PairMoves
from expfam_cvx.solvers.monitor import Monitor

MOST_SUPPORT = 1200
"""Beyond it, computing a chunk's block anew in each round costs more than shrinking does. Tuned."""
SPARE_ROWS, NEW_PER_VIOLATOR, MOST_NEW_ROWS = 20, 2, 350
"""A chunk adds so many rows to the support, and so many for each violator, up to a limit. Tuned."""
USED_PER_NEW_ROW = 2
"""Beyond that limit, it adds one for every so many rows of the support. Tuned."""
MOST_ROUNDS, MOST_FINE_ROUNDS = 20, 5
"""Past these the problem is ill-conditioned, and a method that factors is faster."""
PAIRS_PER_ROW = 100
"""So it is past so many updates for each row of a chunk. Tuned."""
NEAR_FACE, PAIRS_TO_FACE = 0.01, 3
"""SMO has all but found the face at this share of the worst violation, or so many updates a row."""
COARSE = 0.1
"""The share of the worst violation that a coarse round leaves."""
FINAL_ROUNDINGS = FACE_LEEWAY * ROUNDINGS
"""What may be left of a violation, in roundings of a margin: as much as on an active set's face."""


def solve_by_chunking(loss: Hinge, monitor: Monitor) -> tuple[Point, bool]:
    """The optimum and True, or else a start for another method."""
    chunks = _Chunks(loss)
    rows = np.arange(loss.shape[0])
    if len(rows) <= HELD_PATTERNS:  # one chunk holds them all
        has_converged = chunks.improve_finely(rows)
        monitor.report("chunking")
        return chunks.evaluated(rows)[0], has_converged
    if np.count_nonzero(chunks.z) > MOST_SUPPORT:  # a total asks for so many from the start
        return loss.origin(), False

    n_fine = 0
    rounding = 0.0  # of a margin, once a fine round has been judged
    has_converged = True
    for _ in range(MOST_ROUNDS):
        point, violation = chunks.evaluated(rows)
        worst = violation.max()
        monitor.report("chunking", min(max(worst, 0), 1))
        if n_fine and chunks.moves is chunks.exact:
            rounding = _margin_rounding(loss, point, worst)
            if worst <= FINAL_ROUNDINGS * rounding:
                return point, True

        is_used = chunks.z != 0
        n_used = int(np.count_nonzero(is_used))
        bar = CLEAR_OF_FACE * violation[is_used].max(initial=0) if n_fine else 0
        n_violators = int(np.count_nonzero(violation[~is_used] > bar))
        # Violators are expected to join the support at the rate at which the last chunk's rows did.
        is_outgrown = n_used * (1 + n_violators / len(rows)) > MOST_SUPPORT
        if is_outgrown or not has_converged or n_fine == MOST_FINE_ROUNDS or monitor.expired:
            break

        n_wanted = SPARE_ROWS + NEW_PER_VIOLATOR * n_violators
        if n_fine and not n_violators:  # the support is known, and only its digits are missing
            rows = np.flatnonzero(is_used)
        else:
            n_new = min(n_wanted, MOST_NEW_ROWS) + n_used // USED_PER_NEW_ROW
            rows = widened(loss, point.a, violation, is_used, n_new)

        # A chunk with room for as many near rows as violators is likely to be the last.
        if n_wanted <= MOST_NEW_ROWS or len(rows) == loss.shape[0]:
            has_converged = chunks.improve_finely(rows, rounding)
            n_fine += 1
        else:
            has_converged = chunks.improve_coarsely(rows, worst)
    return point, False


def _margin_rounding(loss: Hinge, point: Point, worst: float) -> float:
    """A margin's rounding error. Its dearer part is left out if `worst` passes without that."""
    rounding = EPS * abs(loss.threshold)
    if worst > FINAL_ROUNDINGS * rounding:
        rounding += loss.noise(point).max()
    return rounding


class _Chunks:
    """z, and the slopes of the dual there, in the precision of the `moves` that were used last."""

    def __init__(self, loss: Hinge) -> None:
        self.loss = loss
        self.exact = PairMoves(loss)
        self.rough = self.exact
        if loss.shape[0] > HELD_PATTERNS:  # else K is held already, in double precision
            self.rough = PairMoves(loss.part(np.arange(loss.shape[0]), 0, rough=True))
        self.moves = self.rough
        self.z = self.moves.sign * loss.dual_set.corner()[:, 0]
        self.slopes: Floats | None = None

    def evaluated(self, rows: Indices) -> tuple[Point, Floats]:
        """The point whose thresholds suit `rows`, and the violation of every row there."""
        moves = self.moves
        loss = moves.loss
        a = (moves.sign * self.z)[:, None] + 0.0  # the sum turns -0.0 into 0.0
        alpha = loss.space.alpha(loss.scale * a)
        theta = loss.space.expand(alpha)
        self.slopes = slopes = moves.sign * loss.bare_surplus(theta)[:, 0]
        if not moves.n_groups:  # without an equation, the level is zero
            rows = rows[:0]
        tube = float(loss.tube)
        levels, violation = level_off(self.z, slopes, moves.bounds, tube, moves.group, rows)
        thresholds = moves.thresholds_at(levels)
        return Point(a, alpha, theta, thresholds[:-1], float(thresholds[-1])), violation

    def improve_coarsely(self, rows: Indices, worst: float) -> bool:
        """A coarse round. Returns whether it met its tolerance."""
        chunk = self._chunk(self.rough, rows)
        chunk.level_off()
        has_converged = chunk.by_pairs(COARSE * worst / self.rough.curve, PAIRS_PER_ROW)
        self.z[chunk.rows] = chunk.z.clip(*chunk.bounds)
        return has_converged

    def improve_finely(self, rows: Indices, rounding: float = 0) -> bool:
        """Likewise a fine one. It aims below a margin's `rounding`, if that is known."""
        chunk = self._chunk(self.exact, rows)
        has_converged = chunk.solve(rounding / 2 / self.exact.curve)
        self.z[chunk.rows] = chunk.z
        if _is_any_near_a_bound(chunk.z, chunk.bounds):
            self._sweep()
        return has_converged

    def _chunk(self, moves: PairMoves, rows: Indices) -> "_Chunk":
        rows, K, edges = moves.chunk(rows, is_damped=moves is not self.exact)
        z = self.z[rows]
        if self.slopes is not None and moves is self.moves:
            slopes = self.slopes[rows] / moves.curve
        else:  # the chunk holds the support, so K gives them in its own precision
            slopes = (moves.sign[:, None] * (self.loss.linear / -moves.curve))[rows, 0]
            if np.count_nonzero(z):
                slopes += K @ z
        self.moves = moves
        return _Chunk(moves, rows, K, edges, z, slopes)

    def _sweep(self) -> None:
        """Put onto its bound whatever is only rounding away from it."""
        dual_set = self.loss.dual_set
        a = (self.moves.sign * self.z)[:, None]
        self.z = self.moves.sign * dual_set.restore(dual_set.snap(a, NEAR_BOUND))[:, 0]


class _Chunk:
    """The problem on some rows. Slopes and tolerances are in the units of K, without the curve."""

    def __init__(
        self, moves: PairMoves, rows: Indices, K: Floats, edges: Indices, z: Floats, slopes: Floats
    ) -> None:
        self.rows = rows
        self.K = K
        self.edges = edges
        self.z = z
        self.slopes = slopes
        self.n_groups = moves.n_groups
        self.group = moves.group[rows]
        self.bounds = moves.bounds.take(rows, axis=1)
        self.tube = float(moves.loss.tube / moves.curve)

    def solve(self, tolerance: float) -> bool:
        """SMO finds the face, and `small_faces` the last digits. False if the face is too large."""
        worst = self.level_off()
        tolerance = tolerance or ROUNDINGS * EPS * np.abs(self.slopes).max()
        self.by_pairs(max(NEAR_FACE * worst, tolerance), PAIRS_TO_FACE)
        return solve_faces(
            self.K,
            self.z,
            self.slopes,
            self.bounds,
            self.tube,
            self.group,
            self.n_groups,
            tolerance,
        )

    def level_off(self) -> float:
        """Take each group's level from its slopes. Returns the worst violation."""
        places = np.arange(len(self.z) if self.n_groups else 0)
        _, violation = level_off(self.z, self.slopes, self.bounds, self.tube, self.group, places)
        return violation.max()

    def by_pairs(self, tolerance: float, pairs_per_row: int) -> bool:
        """SMO from levelled slopes. Each z keeps to one side of the tube's kink."""
        z = self.z
        budget = pairs_per_row * len(z)
        if not self.tube:
            return update_pairs(self.K, z, self.slopes, self.bounds, self.edges, tolerance, budget)
        is_above = np.where(z == 0, self.slopes < 0, z > 0)
        bounds = np.where([~is_above, is_above], self.bounds, 0)
        of_tube = np.where(is_above, self.tube, -self.tube)
        slopes = self.slopes + of_tube
        has_converged = update_pairs(self.K, z, slopes, bounds, self.edges, tolerance, budget)
        self.slopes = slopes - of_tube
        return has_converged


@jit
def _is_any_near_a_bound(z: Floats, bounds: Floats) -> bool:
    """Whether `DualSet.snap` would move an entry. Asking NumPy takes a tenth of a small solve."""
    largest = 0.0
    for each in z:
        largest = max(largest, abs(each))
    for i in range(len(z)):
        size = abs(z[i])
        cap = max(-bounds[0, i], bounds[1, i])
        is_near = size <= NEAR_BOUND * min(largest, cap) or size >= (1 - NEAR_BOUND) * cap
        if is_near and size != 0 and size != cap:
            return True
    return False


@jit
def level_off(
    z: Floats,
    slopes: Floats,
    bounds: Floats,
    tube: float,
    group: Indices,
    rows: Indices,
) -> tuple[Floats, Floats]:
    """Take from `slopes` each group's level, midway between its best rise and fall in `rows`.

    Returns the levels, and by how much each row then breaks its KKT condition. That is
    `Subgradients.violations` written out, since on a small problem NumPy's calls would take longer
    than SMO does. It only steers, and the certificate judges the answer.
    """
    rising = np.empty(len(z))
    falling = np.empty(len(z))
    for i in range(len(z)):
        above = tube if z[i] >= 0 else -tube
        below = tube if z[i] > 0 else -tube
        rising[i] = slopes[i] + above if z[i] < bounds[1, i] else np.inf
        falling[i] = slopes[i] + below if z[i] > bounds[0, i] else -np.inf

    levels = np.zeros(2)
    for own in range(2):
        least = np.inf
        most = -np.inf
        for i in rows:
            if group[i] == own:
                least = min(least, rising[i])
                most = max(most, falling[i])
        if least < np.inf and most > -np.inf:
            levels[own] = (least + most) / 2
        elif least < np.inf:
            levels[own] = least
        elif most > -np.inf:
            levels[own] = most

    violation = np.empty(len(z))
    for i in range(len(z)):
        level = levels[group[i]]
        slopes[i] -= level
        violation[i] = max(level - rising[i], falling[i] - level)
    return levels, violation
