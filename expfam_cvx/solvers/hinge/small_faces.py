"""The primal active-set method on one block of K, compiled: the last digits of a chunk.

Problem: that of `update_pairs`, with the tube's kink: the least z'Kz/2 + c'z + tube sum |z| within
bounds, where each group keeps its sum. SMO is slow just where K is ill-conditioned, and few entries
are then free. So their linear system is small, and is solved instead.

The entries that may move are the *face*. A pass lets some violators join it. It then takes Newton
steps, and whatever meets a bound or the kink leaves, until a step is whole.

Invariant: z is feasible, and the objective never rises, both to rounding. R'R is K on the face,
plus a constant within each group, which no move that keeps the sums can feel, plus a ridge at the
size of K's rounding. Along a flat direction, that makes a step so long that it runs into a bound.

Termination: no violation is above the tolerance or the rounding of the slopes. Or else it gives up,
when the face is too large or its work is spent, and leaves the rest to `active_set`, which has
remedies for ties, and keeps the digits that K loses of explicit features.

Source: Scheinberg, An efficient implementation of an active set method for SVMs (2006).
"""

import math

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices
from expfam_cvx._support.jit import jit
from expfam_cvx.solvers.hinge.smo import NEARLY_ZERO, add_row

MOST_ENTRIES = 400
"""In a face. A larger one is factored sooner by LAPACK. Tuned."""
MOST_JOINING = 32
"""So many free violators join in one pass, beside the worst of all. Tuned."""
PASSES_PER_ROW = 10
"""A run takes a pass or two for each row. Far beyond that, it is cycling among ties."""
MOST_WORK = 3 * 10**8
"""Multiplications: a fraction of a second, after which Ctrl-C and the time limit are seen."""
RIDGE = 16 * EPS
"""Of the diagonal. It outweighs the rounding of K, and only damps the steps."""


@jit
def solve_faces(
    K: Floats,
    z: Floats,
    slopes: Floats,
    bounds: Floats,
    tube: float,
    group: Indices,
    n_groups: int,
    tolerance: float,
) -> bool:
    """Move `z` and its `slopes`, which leave out the tube. Returns whether it is optimal."""
    m = len(z)
    largest = NEARLY_ZERO
    n_free = 0
    for i in range(m):
        largest = max(largest, K[i, i])
        n_free += z[i] != 0 and bounds[0, i] < z[i] < bounds[1, i]
    if n_free > MOST_ENTRIES:
        return False

    face = np.empty(min(m, MOST_ENTRIES), np.intp)
    size = 0
    R = np.empty((len(face), len(face)))
    side = np.zeros(m)  # of zero: +1 or -1 for an entry in the face, and else 0
    levels = np.zeros(2)
    gradient = np.empty(m)
    moved = np.zeros(m)
    work = 0
    for _ in range(PASSES_PER_ROW * m):
        for i in face[: size if n_groups else 0]:  # all of a group's face agree on its level
            levels[group[i]] = slopes[i] + tube * side[i]
        squares = 0.0
        for i in range(m):
            gradient[i] = slopes[i] - levels[group[i]]
            squares += K[i, i] * z[i] * z[i]
        rounding = EPS * math.sqrt(largest * squares)

        n_old = size
        size, is_optimal = _join(face, size, side, z, gradient, bounds, tube, tolerance, rounding)
        is_too_large = size == MOST_ENTRIES and size < m
        if is_optimal or work > MOST_WORK or is_too_large:
            return is_optimal
        for new in range(n_old, size):
            _add_column(R, K, face[: new + 1], group, largest if n_groups else 0.0)
        work += (size - n_old) * size * size

        is_blocked = True
        while is_blocked and size:
            step = _newton_step(R, face[:size], side, gradient, tube, group, n_groups)
            place, length = _advance(z, moved, step, face[:size], side, bounds)
            work += 4 * size * size  # up to four triangular solves, and the rotations
            for i in face[:size]:  # a whole step would cancel all of the slopes on the face
                gradient[i] -= length * (gradient[i] + tube * side[i])
            is_blocked = place >= 0
            if is_blocked:
                side[face[place]] = 0
                size -= 1
                _remove(R, face, place, size)

        for i in range(m):
            if moved[i]:
                add_row(slopes, moved[i], K[i])
                moved[i] = 0
                work += m
    return False


@jit
def _join(
    face: Indices,
    size: int,
    side: Floats,
    z: Floats,
    gradient: Floats,
    bounds: Floats,
    tube: float,
    tolerance: float,
    rounding: float,
) -> tuple[int, bool]:
    """Let free violators join the face, and then the worst of the others.

    Returns the face's new size, and whether there was no violator at all.
    """
    most = min(size + MOST_JOINING, len(face))
    worst = -1
    worst_side = 0.0
    steepest = 0.0
    is_optimal = True
    for i in range(len(z)):
        heading = z[i] or -gradient[i]  # an entry at zero would go downhill
        own_side = side[i] or math.copysign(1.0, heading)
        slope = gradient[i] + tube * own_side
        can_rise = z[i] < bounds[1, i] and (z[i] != 0 or own_side > 0)
        can_fall = z[i] > bounds[0, i] and (z[i] != 0 or own_side < 0)
        if not (can_rise if slope < 0 else can_fall) or abs(slope) <= max(tolerance, rounding):
            continue
        is_optimal = False
        if side[i]:
            continue
        if can_rise and can_fall and size < most:
            face[size] = i
            side[i] = own_side
            size += 1
        elif abs(slope) > steepest:
            worst = i
            worst_side = own_side
            steepest = abs(slope)
    if worst >= 0 and size < len(face):
        face[size] = worst
        side[worst] = worst_side
        size += 1
    return size, is_optimal


@jit
def _add_column(R: Floats, K: Floats, face: Indices, group: Indices, within_group: float) -> None:
    """Extend the Cholesky factor by the last entry of the face."""
    new = len(face) - 1
    j = face[new]
    column = np.empty(len(face))
    for at, i in enumerate(face):
        column[at] = K[j, i] + within_group * (group[i] == group[j])
    _solve_transposed(R, column[:new])
    pivot = column[new]
    for at in range(new):
        R[at, new] = column[at]
        pivot -= column[at] * column[at]
    R[new, new] = math.sqrt(max(pivot, 0.0) + RIDGE * column[new] + NEARLY_ZERO)


@jit
def _newton_step(
    R: Floats,
    face: Indices,
    side: Floats,
    gradient: Floats,
    tube: float,
    group: Indices,
    n_groups: int,
) -> Floats:
    """The best move of the face that is orthogonal to each group's normal, and so keeps its sum."""
    size = len(face)
    step = np.empty(size)
    normals = np.empty((2, size))
    for at, i in enumerate(face):
        step[at] = -gradient[i] - tube * side[i]
        normals[0, at] = 1 - group[i]
        normals[1, at] = group[i]

    _solve_transposed(R, step)
    for own in range(n_groups):
        _solve_transposed(R, normals[own])
        if own:
            _project(normals[1], normals[0])
        _project(step, normals[own])
    for at in range(size - 1, -1, -1):
        step[at] = (step[at] - _dot(R[at][at + 1 : size], step[at + 1 :])) / R[at, at]

    # Rounding would let the sums drift, so the first entry of each group pays for the others.
    for own in range(n_groups):
        payer = -1
        total = 0.0
        for at in range(size - 1, -1, -1):
            if group[face[at]] == own:
                payer = at
                total += step[at]
        if payer >= 0:
            step[payer] -= total
    return step


@jit
def _advance(
    z: Floats, moved: Floats, step: Floats, face: Indices, side: Floats, bounds: Floats
) -> tuple[int, float]:
    """Go as far as the first bound or kink. Returns its place in the face or -1, and the length."""
    place = -1
    length = 1.0
    wall = 0.0
    for at, i in enumerate(face):
        end = bounds[int(step[at] > 0), i] if step[at] * side[i] > 0 else 0.0
        if abs(end - z[i]) < length * abs(step[at]):
            place = at
            length = abs((end - z[i]) / step[at])
            wall = end
    for at, i in enumerate(face):
        z[i] += length * step[at]
        moved[i] += length * step[at]
    if place >= 0:
        z[face[place]] = wall
    return place, length


@jit
def _solve_transposed(R: Floats, vector: Floats) -> None:
    """Solve R'x = vector in place, with as much of R as the vector is long."""
    size = len(vector)
    for at in range(size):
        vector[at] /= R[at, at]
        add_row(vector[at + 1 :], -vector[at], R[at][at + 1 : size])


@jit
def _project(vector: Floats, normal: Floats) -> None:
    """Take from `vector` its part along `normal`, which may be zero."""
    add_row(vector, -_dot(vector, normal) / (_dot(normal, normal) + NEARLY_ZERO), normal)


@jit
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@jit
def _remove(R: Floats, face: Indices, place: int, size: int) -> None:
    """Close up a column of R, which leaves `size`. Givens rotations make it a triangle again."""
    for row in range(size + 1):
        for column in range(max(place, row - 1), size):
            R[row, column] = R[row, column + 1]
    for at in range(place, size):
        face[at] = face[at + 1]
        length = math.sqrt(R[at, at] * R[at, at] + R[at + 1, at] * R[at + 1, at])
        cosine = R[at, at] / length
        sine = R[at + 1, at] / length
        for later in range(at, size):
            upper = R[at, later]
            lower = R[at + 1, later]
            R[at, later] = cosine * upper + sine * lower
            R[at + 1, later] = cosine * lower - sine * upper
