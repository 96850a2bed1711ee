"""Take a cone program from near its optimum to its last digits, and then to true zeros.

This is sequential quadratic programming (Nocedal and Wright, "Numerical Optimization", chapter 18).
Each curved cone is replaced by its tangent plane, its curvature goes into the objective, and that
quadratic program is solved. It is Newton's method on the conditions of optimality, so near the
optimum each step squares the error. A quadratic program needs only one.

There is no line search, since a solver has supplied the start. The invariant in its place is that
the pair which is kept is no worse than the start, unless both are within `SOLVED`. Zeros may then
add `HARMLESS`. It ends when rounding stops the error from falling, or after `MOST_STEPS`.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain, groupby, product

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx.cones.cone_program import ConeProgram, Pair
from expfam_cvx.cones.kinds import Nonnegative, Tangent, Zero
from expfam_cvx.solvers.conic.proximal_multipliers import SOLVED, small_step, solve_quadratic

MOST_STEPS = 12
"""From a solver's digits a few suffice. The rest are for a start that is far off."""
LEAST_PROGRESS = 4
"""A step that does not divide a small error by this has met rounding. Tuned."""
TRIED_AS_ZERO = 1e-11, 1e-14
"""Shares of the largest number below which others are tried as zeros, the bolder first. Tuned."""
HARMLESS = 1e-10
"""An error that zeros may bring: a tenth of what a certificate allows."""
UNRESISTED = 1e-3
"""A step that leaves this share of an error has not found what resists it."""
NOTICEABLE = 64 * EPS
"""A smaller loss of accuracy is not worth another factorisation."""


def polish(
    program: ConeProgram,
    start: Pair,
    expired: Callable[[], bool] = lambda: False,
    is_last: bool = False,
) -> Pair:
    """The optimum near `start`; failing that, the best pair that was seen.

    Where a cone has no tangent, the solver's own digits stay. `is_last`: no other start will come.
    """
    if program.is_quadratic:
        pair = solve_quadratic(program, start, expired, is_last)
        return _resettled(program, pair, _without_dust(program, pair), expired)
    pair = best = start
    least_error = program.error(start)
    last_error = np.inf
    near = program.tangent(start)
    for _ in range(MOST_STEPS):
        if near is None or expired():
            break
        pair, near = _newton_step(program, pair, near, expired)
        error = program.error(pair)
        if error <= max(least_error, SOLVED):
            best = pair
            least_error = error
        if error <= SOLVED or last_error / LEAST_PROGRESS < error < HARMLESS:
            break
        last_error = error
    # Nothing solves again for the other variables here, so zeros must not break a linear row.
    swept = _without_dust(program, best)
    allowed = max(program.linear_feasibility(best.x), SOLVED)
    return swept if program.linear_feasibility(swept.x) <= allowed else Pair(best.x, swept.z)


def stepped(program: ConeProgram, pair: Pair, x: Floats, clearances: Floats) -> Pair:
    """Newton's step from x to the optimum of a program whose inequalities are a little tighter.

    `pair` is the optimum of the program itself, and x is within rounding of it. Its zeros stay.
    """
    near = program.tangent(pair)
    if near is None:
        return pair
    flat = _flattened(program, near)
    slacks = flat.slacks(x)
    wanted = abs(near.normals) @ clearances * ~near.is_equation
    is_active = near.is_equation | (near.multipliers != 0)
    if not near.multipliers[near.is_equation].any():  # then holding more rows gives none a price
        is_active |= slacks < wanted
    change = replace(flat, q=0 * flat.q, b=slacks - wanted)
    step = small_step(change, is_active, Pair(pair.x, near.multipliers))
    if step is None:
        return pair
    dz = near.normals.T @ step.z + near.curvature @ (program.A @ step.x)
    return Pair((x + step.x) * (pair.x != 0), (pair.z + dz) * (pair.z != 0))


def sensitivity(program: ConeProgram, pair: Pair) -> float:
    """How much a quadratic program magnifies a relative error of its multipliers, in its rows.

    Only curved variables count. One whose curvature is lost beside the multipliers' terms could lie
    anywhere on a face, and still pass for optimal. This is an estimate, from one random error.
    """
    x, z = pair
    is_curved = program.P.diagonal() != 0
    if not is_curved.any():
        return 0.0
    error = program.floored(np.abs(z)) * np.random.default_rng(0).normal(size=len(z))
    change = replace(program, q=is_curved * (error @ program.A), b=0 * program.b)
    step = small_step(change, program.is_equation | (z != 0), pair)
    if step is None:
        return np.inf
    # A curvature below the solver's own shift leaves the error as it was.
    left_over = np.abs(change.gradient(step)) * is_curved
    if np.any(left_over > UNRESISTED * (np.abs(error) @ abs(change.A))):
        return np.inf
    return float(np.max(np.abs(program.A @ (is_curved * step.x)) / program.row_sizes(x)))


def _flattened(program: ConeProgram, near: Tangent) -> ConeProgram:
    """Each cone is replaced by its tangent plane, and its curvature is moved into P."""
    bent = program.A.T @ near.curvature
    cones = tuple(
        (Zero if is_equation else Nonnegative)(len(list(run)))
        for is_equation, run in groupby(near.is_equation.tolist())
    )
    return ConeProgram(
        P=program.P + bent @ program.A,
        q=program.q - bent @ program.b,
        A=near.normals @ program.A,
        b=near.normals @ program.b,
        cones=cones,
    )


def _newton_step(
    program: ConeProgram, pair: Pair, near: Tangent, expired: Callable[[], bool]
) -> tuple[Pair, Tangent | None]:
    """The next pair, and the tangent there."""
    flat = _flattened(program, near)
    x, multipliers = solve_quadratic(flat, Pair(pair.x, near.multipliers), expired)
    moved = Pair(x, near.normals.T @ multipliers)
    there = program.tangent(moved)
    if there is None or not np.array_equal(there.is_equation, near.is_equation):
        return moved, there
    # At the new point's own normals, z lies exactly on the boundary of its cone.
    return Pair(x, there.normals.T @ multipliers), there


def _without_dust(program: ConeProgram, pair: Pair) -> Pair:
    """Make exact zeros of what is only rounding, wherever the pair stays as good."""
    size_x = np.abs(pair.x) / program.units.x
    size_z = np.abs(pair.z) / program.units.z
    is_curved = ~program.rows_in(Nonnegative)
    largest_x = size_x.max(initial=0)
    largest_z = size_z.max(initial=0)
    largest = max(largest_x, largest_z)
    # Where one of the two is all rounding, only the other can tell. So that is tried first.
    of_both = product(TRIED_AS_ZERO, [(largest, largest), (largest_x, largest_z)])
    # Where K is nearly singular, some weights are truly tiny. Then z alone gets its zeros.
    of_multipliers = product(TRIED_AS_ZERO, [(0, largest_z)])
    for share, (beside_x, beside_z) in chain(of_both, of_multipliers):
        keeps_x = size_x > share * beside_x
        keeps_z = (size_z > share * beside_z) | is_curved
        swept = Pair(pair.x * keeps_x + 0.0, pair.z * keeps_z + 0.0)  # + 0.0 leaves no -0.0
        if all(map(np.array_equal, swept, pair)) or program.error(swept) <= HARMLESS:
            return swept
    return pair


def _resettled(program: ConeProgram, pair: Pair, swept: Pair, expired: Callable[[], bool]) -> Pair:
    """Solve again for the non-zero variables, where they had been making up for the dust."""
    kept = np.flatnonzero(swept.x)
    if not len(kept) or program.error(swept) <= program.error(pair) + NOTICEABLE or expired():
        return swept
    smaller = replace(program, P=program.P[kept][:, kept], q=program.q[kept], A=program.A[:, kept])
    x = swept.x.copy()
    x[kept] = solve_quadratic(smaller, Pair(x[kept], swept.z), expired).x
    return min(swept, Pair(x, swept.z), key=program.error)
