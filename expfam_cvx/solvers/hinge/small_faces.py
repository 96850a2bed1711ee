"""The primal active-set method on one block of K, compiled. It takes over where SMO would crawl.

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
from expfam_cvx.solvers.hinge.smo import NEARLY_ZERO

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
    face = np.empty(min(m, MOST_ENTRIES), np.intp)
    R = np.empty((len(face), len(face)))
    step = np.zeros(len(face))
    normals = np.empty((2, len(face)))
    side = np.zeros(m)  # of zero: +1 or -1 for an entry in the face, and else 0
    moved = np.zeros(m)  # since the slopes were last brought up to date
    levels = np.zeros(2)
    largest = NEARLY_ZERO
    for i in range(m):
        largest = max(largest, K[i, i])

    size = 0
    work = 0
    for _ in range(PASSES_PER_ROW * m):
        squares = 0.0
        for i in range(m):
            squares += K[i, i] * z[i] * z[i]
        bar = max(tolerance, EPS * math.sqrt(largest * squares))  # that is the slopes' rounding

        # The first entry of each group in the face sets its level.
        for at in range(size - 1 if n_groups else -1, -1, -1):
            i = face[at]
            levels[group[i]] = slopes[i] + tube * side[i]

        # Free violators join the face, and then the worst of the others.
        n_old = size
        worst = -1
        worst_side = 0.0
        steepest = 0.0
        is_optimal = True
        for i in range(m):
            slope = slopes[i] - levels[group[i]]
            own_side = side[i]
            if not own_side:
                own_side = math.copysign(1.0, z[i] if z[i] else -slope)
            slope += tube * own_side
            can_rise = z[i] < bounds[1, i] and (z[i] != 0 or own_side > 0)
            can_fall = z[i] > bounds[0, i] and (z[i] != 0 or own_side < 0)
            if not (can_rise if slope < 0 else can_fall) or abs(slope) <= bar:
                continue
            is_optimal = False
            if side[i]:
                continue
            if can_rise and can_fall and size < min(n_old + MOST_JOINING, len(face)):
                face[size] = i
                side[i] = own_side
                size += 1
            elif abs(slope) > steepest:
                worst = i
                worst_side = own_side
                steepest = abs(slope)
        if is_optimal or work > MOST_WORK or (worst >= 0 and size == len(face)):
            return is_optimal
        if worst >= 0:
            face[size] = worst
            side[worst] = worst_side
            size += 1

        # Each adds a column to R.
        for new in range(n_old, size):
            j = face[new]
            for at in range(new + 1):
                i = face[at]
                step[at] = K[j, i] + (largest if n_groups and group[i] == group[j] else 0.0)
            _solve_transposed(R, step, new)
            pivot = step[new]
            for at in range(new):
                R[at, new] = step[at]
                pivot -= step[at] * step[at]
            R[new, new] = math.sqrt(max(pivot, 0.0) + RIDGE * step[new] + NEARLY_ZERO)
            work += new * new

        left = 1.0  # of the slopes on the face, since a whole step would cancel all of them
        while size:
            for at in range(size):
                i = face[at]
                step[at] = left * (levels[group[i]] - slopes[i] - tube * side[i])
                normals[0, at] = 1 - group[i]
                normals[1, at] = group[i]
            _newton_step(R, step, normals, n_groups, size)
            work += 4 * size * size

            # Rounding would let the sums drift, so one entry of each group pays for the others.
            for own in range(n_groups):
                payer = -1
                total = 0.0
                for at in range(size - 1, -1, -1):
                    if group[face[at]] == own:
                        payer = at
                        total += step[at]
                if payer >= 0:
                    step[payer] -= total

            length = 1.0
            blocker = -1
            wall = 0.0
            for at in range(size):
                i = face[at]
                end = bounds[int(step[at] > 0), i] if step[at] * side[i] > 0 else 0.0
                if abs(end - z[i]) < length * abs(step[at]):
                    length = abs((end - z[i]) / step[at])
                    blocker = at
                    wall = end
            for at in range(size):
                z[face[at]] += length * step[at]
                moved[face[at]] += length * step[at]
            if blocker < 0:
                break
            left *= 1 - length
            z[face[blocker]] = wall
            side[face[blocker]] = 0
            size -= 1
            _remove(R, face, blocker, size)

        for i in range(m):
            change = moved[i]
            if change:
                moved[i] = 0
                for j in range(m):
                    slopes[j] += change * K[i, j]
                work += m
    return False


@jit
def _newton_step(R: Floats, step: Floats, normals: Floats, n_groups: int, size: int) -> None:
    """Turn minus the slopes into the best step that is orthogonal to each group's normal."""
    _solve_transposed(R, step, size)
    for own in range(n_groups):
        _solve_transposed(R, normals[own], size)
        if own:
            _project(normals[1], normals[0], size)
        _project(step, normals[own], size)
    for at in range(size - 1, -1, -1):
        rest = step[at]
        for later in range(at + 1, size):
            rest -= R[at, later] * step[later]
        step[at] = rest / R[at, at]


@jit
def _solve_transposed(R: Floats, vector: Floats, size: int) -> None:
    """Solve R'x = vector in place, in the first `size` entries."""
    for at in range(size):
        known = vector[at] / R[at, at]
        vector[at] = known
        for later in range(at + 1, size):
            vector[later] -= known * R[at, later]


@jit
def _project(vector: Floats, normal: Floats, size: int) -> None:
    """Take from `vector` its part along `normal`, which may be zero."""
    product = 0.0
    square = NEARLY_ZERO
    for at in range(size):
        product += vector[at] * normal[at]
        square += normal[at] * normal[at]
    for at in range(size):
        vector[at] -= product / square * normal[at]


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
