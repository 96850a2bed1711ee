"""Sequential minimal optimisation (SMO), and its row-wise twin for many classes, compiled.

Problem: a hinge's dual on one block of the Gram matrix, to a tolerance. Each update moves the
fewest multipliers that can keep the equations, to their exact minimum, and costs a row or two of K.

Invariant: the multipliers are within their bounds, and the slopes are kept up to date with them.
Pairs also keep the equations, and never raise the objective. For rows, the equations are part of an
augmented Lagrangian, which no move within a row raises.

Termination: no slope is steeper than the tolerance, or the budget of updates is spent. Convergence
is only linear, and slow where K is ill-conditioned, so other methods find the last digits.

The loops write out their own test of which multipliers can rise and fall. It only steers them:
the conditions are stated in `losses/kkt.py`, against which the tests hold these loops.

Source: Platt, Sequential minimal optimization (1998). The choice of the pair is from Fan, Chen and
Lin, Working set selection using second order information for training support vector machines
(2005). The rows' dual is that of Crammer and Singer, On the algorithmic implementation of
multiclass kernel-based vector machines (2001).
"""

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.jit import INDEX, jit, keyed

LEAST_CURVATURE = 1e-10
"""Of a pair, relative to the diagonal. Equal rows have none."""
LEAST_DIAGONAL = 1e-30
"""Of the largest. A row of zeros then takes a step that single precision can still hold."""
NEARLY_ZERO = 1e-300
"""It stands for zero in a divisor. A step without curvature then ends on a bound."""
ROW_ACCURACY = 0.01
"""A visit ends at this share of the steepest slope, since other rows soon undo the rest. Tuned."""


@jit
def update_pairs(
    K: Floats,
    z: Floats,
    gradient: Floats,
    bounds: Floats,
    edges: Indices,
    tolerance: float,
    budget: int,
) -> bool:
    """Descend on z'Kz/2 + c'z within `bounds`, keeping the sum of z between consecutive `edges`.

    The pair is the steepest entry and the partner that gains most. With no edges, there is no sum
    to keep, and single entries move. `z` and its `gradient` change in place. Returns whether the
    tolerance was met.
    """
    low = bounds[0]
    high = bounds[1]
    n_groups = max(len(edges) - 1, 1)

    # The searches work in the precision of K, so the slopes are in a unit that brings them near 1.
    unit = max(tolerance, NEARLY_ZERO)
    largest = NEARLY_ZERO
    for at in range(len(z)):
        unit = max(unit, abs(gradient[at]))
        largest = max(largest, K[at, at])
    # A bound bars an entry by adding infinity, so that the searches have no branch and vectorise.
    work = np.empty((4, len(z)), K.dtype)
    slopes = work[0]
    diagonal = work[3]
    no_rise = work[1]
    no_fall = work[2]
    for at in range(len(z)):
        slopes[at] = gradient[at] / unit
        diagonal[at] = max(K[at, at], LEAST_DIAGONAL * largest)
        no_rise[at] = _barred(z[at] >= high[at])
        no_fall[at] = _barred(z[at] <= low[at])

    levels = np.zeros(2)
    n_settled = 0  # groups in a row that have met the tolerance
    for turn in range(budget):
        # Choose i to rise and j to fall, and find the worst violation of their group.
        if len(edges):
            group = turn % n_groups
            first = edges[group]
            last = edges[group + 1]
            own = slopes[first:last]
            i = _lowest(own, no_rise[first:last], levels[group])
            levels[group] = own[i]
            row = K[first + i][first:last]
            j, steepest = _partner(row, own, no_fall[first:last], diagonal[first:last], i)
            greatest = np.float64(own[steepest]) - no_fall[first + steepest]
            violation = greatest - own[i] - no_rise[first + i]
            i += first
            j += first
            curve = np.float64(diagonal[i]) + diagonal[j] - 2 * K[i, j]
            curve = max(curve, LEAST_CURVATURE * diagonal[i])
            step = unit * (np.float64(slopes[j]) - slopes[i]) / curve
            fall = rise = min(step, high[i] - z[i], z[j] - low[j])
        else:
            i = j = _steepest(slopes, no_rise, no_fall)
            violation = max(-slopes[i] - no_rise[i], slopes[i] - no_fall[i])
            step = -unit * slopes[i] / diagonal[i]
            rise = min(max(step, low[i] - z[i]), high[i] - z[i])
            fall = 0.0

        if unit * violation <= tolerance:
            n_settled += 1
            if n_settled == n_groups:
                break
            continue
        n_settled = 0
        for at, change in ((i, rise), (j, -fall)):
            # z + (high - z) may round to just below the bound, which would leave the entry free.
            z[at] = high[at] if change == high[at] - z[at] else z[at] + change
            no_rise[at] = _barred(z[at] >= high[at])
            no_fall[at] = _barred(z[at] <= low[at])
        _add_rows(slopes, rise / unit, K[i], -fall / unit, K[j])

    for at in range(len(z)):
        gradient[at] = unit * slopes[at]
    return n_settled == n_groups


@jit
def update_rows(
    K: Floats,
    p: Floats,
    scores: Floats,
    own: Indices,
    entry_cap: Floats,
    likeness: Floats,
    thresholds: Floats,
    excess: Floats,
    penalty: Floats,
    order: Indices,
) -> float:
    """One sweep that moves mass among each row's classes. Returns the steepest slope that it met.

    p are the shares of `DualSet.shares`, `scores` is (k, n), and `likeness` is from `likeness_of`.
    `thresholds` are (b, the margin asked for). The equations enter as an augmented Lagrangian, with
    each one's `excess` and `penalty`. p, `scores`, `thresholds` and `excess` change in place.
    """
    k = p.shape[1]
    slopes = np.empty(k)
    moved = np.empty(k)  # what this visit adds to each class's scores, per unit of K
    steepest = 0.0
    for i in order:
        for y in range(k):
            moved[y] = 0
            slopes[y] = -scores[y, i] - thresholds[y] - penalty[y] * excess[y]
        for _ in range(k):
            # Mass moves to `up`, the least slope with room, from `down`, the greatest with mass.
            asked = thresholds[k] + penalty[k] * excess[k]
            up = down = 0
            least = np.inf
            most = -np.inf
            for y in range(k):
                slope = slopes[y] + asked * (y == own[i])
                if slope < least and (y == own[i] or p[i, y] < entry_cap[i]):
                    up = y
                    least = slope
                if slope > most and p[i, y] > 0:
                    down = y
                    most = slope
            if most - least <= ROW_ACCURACY * steepest:
                break
            steepest = max(steepest, most - least)

            to_total = (down == own[i]) - (up == own[i])
            distance = likeness[up, up] + likeness[down, down] - 2 * likeness[up, down]
            curve = K[i, i] * distance + penalty[up] + penalty[down] + penalty[k] * to_total**2
            room = np.inf if up == own[i] else entry_cap[i] - p[i, up]
            step = min((most - least) / (curve + NEARLY_ZERO), room, p[i, down])
            p[i, up] = entry_cap[i] if step == room else p[i, up] + step
            p[i, down] -= step

            excess[k] -= to_total * step
            for y, change in ((up, -step), (down, step)):
                excess[y] += change
                slopes[y] -= penalty[y] * change
                for other in range(k):
                    moved[other] += change * likeness[y, other]
                    slopes[other] -= change * likeness[y, other] * K[i, i]
        # The other rows' scores are the dear part, so they follow only once for each visit.
        for y in range(k):
            if moved[y] != 0:
                add_row(scores[y], moved[y], K[i])
    for y in range(k + 1):  # the method of multipliers' own step
        thresholds[y] += penalty[y] * excess[y]
    return steepest


@jit
def _barred(is_barred: bool) -> float:
    return np.inf if is_barred else 0.0


# Each search is one maximum over `keyed` scores, whose last bits hold the index.


@jit
def _lowest(slopes: Floats, no_rise: Floats, near: float) -> int:
    """The entry with the least slope that can rise.

    A key keeps few digits, so the slopes are measured from a level that is `near` the answer.
    """
    level = slopes.dtype.type(near)
    best = keyed(slopes.dtype.type(-np.inf), 0)
    for j in range(len(slopes)):
        best = max(best, keyed(level - slopes[j] - no_rise[j], j))
    return best & INDEX


@jit
def _steepest(slopes: Floats, no_rise: Floats, no_fall: Floats) -> int:
    """The entry that descends fastest on its own, in either direction."""
    best = keyed(slopes.dtype.type(-np.inf), 0)
    for j in range(len(slopes)):
        best = max(best, keyed(max(-slopes[j] - no_rise[j], slopes[j] - no_fall[j]), j))
    return best & INDEX


@jit
def _partner(
    row: Floats, slopes: Floats, no_fall: Floats, diagonal: Floats, i: int
) -> tuple[int, int]:
    """The entry that gains most in a pair with i, and the one with the steepest slope."""
    level = slopes[i]
    own = diagonal[i]
    floor = slopes.dtype.type(LEAST_CURVATURE * own)
    best = steepest = keyed(slopes.dtype.type(-np.inf), 0)
    for j in range(len(slopes)):
        slope = slopes[j] - level - no_fall[j]
        curve = max((own - row[j]) + (diagonal[j] - row[j]), floor)
        gain = slope * abs(slope) / curve  # negative for a pair that would go uphill
        best = max(best, keyed(gain, j))
        steepest = max(steepest, keyed(slope, j))
    return best & INDEX, steepest & INDEX


@jit
def add_row(target: Floats, weight: float, row: Floats) -> None:
    """target += weight * row, in the row's precision."""
    factor = row.dtype.type(weight)
    for j in range(len(target)):
        target[j] += factor * row[j]


@jit
def _add_rows(
    target: Floats, weight: float, row: Floats, other_weight: float, other: Floats
) -> None:
    first = row.dtype.type(weight)
    second = row.dtype.type(other_weight)
    for j in range(len(target)):
        target[j] += first * row[j] + second * other[j]
