"""Sequential minimal optimisation (SMO), and its row-wise twin for many classes, compiled.

Both work on a block of the Gram matrix, and only get near the optimum.
"""

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.jit import as_bits, from_bits, jit

_INDEX = 2**14 - 1
"""The low bits of a score hold its index, so that one vectorised maximum finds both."""
_BARRED = 1e150
_FLAT = 1e-10
"""The least curvature of a pair, relative to the diagonal. Equal rows have none."""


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
    to keep, and single entries move. Returns whether the tolerance was met.
    """
    low, high, n_groups, settled = bounds[0], bounds[1], max(len(edges) - 1, 1), 0
    no_rise, no_fall, diagonal = np.empty(len(z)), np.empty(len(z)), np.empty(len(z))
    for at in range(len(z)):
        no_rise[at], no_fall[at] = _BARRED * (z[at] >= high[at]), _BARRED * (z[at] <= low[at])
        diagonal[at] = K[at, at] + 1e-300
    for turn in range(budget):
        if len(edges):
            first, last = edges[turn % n_groups], edges[turn % n_groups + 1]
            group = gradient[first:last]
            i = _lowest(group, no_rise[first:last])
            row = K[first + i][first:last]
            j, slope = _partner(row, group, no_fall[first:last], diagonal[first:last], i)
            i, j, slope = first + i, first + j, slope - no_rise[first + i]
            curve = max(diagonal[i] + diagonal[j] - 2 * K[i, j], _FLAT * diagonal[i])
            fall = rise = min((gradient[j] - gradient[i]) / curve, high[i] - z[i], z[j] - low[j])
        else:
            i = j = _steepest(gradient, no_rise, no_fall)
            slope = max(-gradient[i] - no_rise[i], gradient[i] - no_fall[i])
            rise, fall = min(max(-gradient[i] / diagonal[i], low[i] - z[i]), high[i] - z[i]), 0.0
        settled = settled + 1 if slope <= tolerance else 0
        if settled == n_groups:
            return True
        if not settled:
            for at, change in ((i, rise), (j, -fall)):
                z[at] = high[at] if change == high[at] - z[at] else z[at] + change
                no_rise[at], no_fall[at] = (
                    _BARRED * (z[at] >= high[at]),
                    _BARRED * (z[at] <= low[at]),
                )
            _add_rows(gradient, rise, K[i], -fall, K[j])
    return False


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

    p is a with the row's unused cap in its own class, `scores` is (k, n), and `likeness` is c c'.
    `thresholds` are (b, the margin asked for). The equations enter as an augmented Lagrangian, with
    each one's `excess` and `penalty`.
    """
    k = p.shape[1]
    slopes, moved, steepest = np.empty(k), np.empty(k), 0.0
    for i in order:
        for y in range(k):
            moved[y] = 0
            slopes[y] = -scores[y, i] - thresholds[y] - penalty[y] * excess[y]
        for _ in range(k):
            asked, up, down, least, most = (
                thresholds[k] + penalty[k] * excess[k],
                0,
                0,
                np.inf,
                -np.inf,
            )
            for y in range(k):
                slope = slopes[y] + asked * (y == own[i])
                if slope < least and (y == own[i] or p[i, y] < entry_cap[i]):
                    up, least = y, slope
                if slope > most and p[i, y] > 0:
                    down, most = y, slope
            if most - least <= 0.01 * steepest:
                break
            steepest = max(steepest, most - least)
            total = (down == own[i]) - (up == own[i])
            distance = likeness[up, up] + likeness[down, down] - 2 * likeness[up, down]
            curve = K[i, i] * distance + penalty[up] + penalty[down] + penalty[k] * total**2
            room = np.inf if up == own[i] else entry_cap[i] - p[i, up]
            step = min((most - least) / (curve + 1e-300), room, p[i, down])
            p[i, up] = entry_cap[i] if step == room else p[i, up] + step
            p[i, down] -= step
            excess[k] -= total * step
            for y, change in ((up, -step), (down, step)):
                excess[y] += change
                slopes[y] -= penalty[y] * change
                for other in range(k):
                    moved[other] += change * likeness[y, other]
                    slopes[other] -= change * likeness[y, other] * K[i, i]
        for y in range(k):
            if moved[y] != 0:
                _add_row(scores[y], moved[y], K[i])
    for y in range(k + 1):
        thresholds[y] += penalty[y] * excess[y]
    return steepest


@jit
def _keyed(score: float, index: int) -> int:
    """An integer that orders as the score does, and ends in the index."""
    bits = as_bits(score)
    return (bits ^ ((bits >> 63) & (2**63 - 1))) & ~_INDEX | index


@jit
def _lowest(gradient: Floats, no_rise: Floats) -> int:
    best = -(2**63)
    for j in range(len(gradient)):
        best = max(best, _keyed(-gradient[j] - no_rise[j], j))
    return best & _INDEX


@jit
def _steepest(gradient: Floats, no_rise: Floats, no_fall: Floats) -> int:
    best = -(2**63)
    for j in range(len(gradient)):
        best = max(best, _keyed(max(-gradient[j] - no_rise[j], gradient[j] - no_fall[j]), j))
    return best & _INDEX


@jit
def _partner(
    row: Floats, gradient: Floats, no_fall: Floats, diagonal: Floats, i: int
) -> tuple[int, float]:
    """The entry that gains most in a pair with i, and the steepest slope of any pair with i."""
    best, steepest, level, own, floor = 0, 0, gradient[i], diagonal[i], _FLAT * diagonal[i]
    for j in range(len(gradient)):
        slope = max(gradient[j] - no_fall[j] - level, 0.0)
        gain = slope * slope / max(own + diagonal[j] - 2 * row[j], floor)
        best, steepest = max(best, as_bits(gain) & ~_INDEX | j), max(steepest, as_bits(slope))
    return best & _INDEX, from_bits(steepest)


@jit
def _add_row(target: Floats, weight: float, row: Floats) -> None:
    for j in range(len(target)):
        target[j] += weight * row[j]


@jit
def _add_rows(
    target: Floats, weight: float, row: Floats, other_weight: float, other: Floats
) -> None:
    for j in range(len(target)):
        target[j] += weight * row[j] + other_weight * other[j]
