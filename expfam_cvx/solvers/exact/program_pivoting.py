"""Solve a quadratic program in fractions or germs, by pivoting on its optimality conditions.

The gradients of its unknowns are M unknowns + (q, b), where M = [[P, A'], [-A, 0]]. The skew part
adds nothing to a quadratic form, so M is positive semidefinite, and the conditions are the monotone
complementarity problem that `parametric_pivoting` solves and always ends on. See Cottle, Pang and
Stone, The Linear Complementarity Problem (1992), section 1.2.

Nothing here is trusted: `QuadraticProgram` checks the optimum that is found, or the ray.
"""

import math

import numpy as np
from flint import fmpq

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx.certificate.exact_kkt import Numbers, QuadraticProgram
from expfam_cvx.solvers.exact.arithmetic import Whole, whole
from expfam_cvx.solvers.exact.germs import finite, letter_of, searching
from expfam_cvx.solvers.exact.parametric_pivoting import LIKELY_FREE, NoSolution, solve_from
from expfam_cvx.solvers.exact.pivot_systems import GermSystem, RationalSystem


def solve_program(
    program: QuadraticProgram, hessian: Whole, guess: Floats | None = None
) -> Numbers:
    """x and then the multipliers of an optimum. Raises `NoSolution` if there is none.

    Args:
        hessian: the matrix P.
        guess: for each unknown, as `solve_from` asks. By default they all start at zero.
    """
    system, data = conditions(program, hessian)
    if guess is None:
        guess = np.zeros(len(system.matrix))
    try:
        with searching(system.matrix, data):
            if program.is_free.any():
                unknowns = _with_free_unknowns(system, data, program.is_free, guess)
            else:
                unknowns = solve_from(system, guess, data).z[:, 0] + fmpq(0)
    except NoSolution as claim:
        program.require_ray(finite(claim.ray))
        raise
    return finite(unknowns)


def conditions(program: QuadraticProgram, hessian: Whole) -> tuple[RationalSystem, Numbers]:
    """M and the data of the complementarity problem, as if no unknown were free."""
    A = whole(program.A)
    denominator = math.lcm(hessian.denominator, A.denominator)
    matrix = bordered(hessian.over(denominator), A.over(denominator).T)
    data = complementarity_data(program)
    kind = GermSystem if letter_of(matrix, data) else RationalSystem
    return kind(matrix, denominator, is_capped=data[2] > 0), data


def complementarity_data(program: QuadraticProgram) -> Numbers:
    """The offset, the lower bound and the upper bound of each unknown. An upper 0 is none."""
    data = np.zeros((3, len(program.q) + len(program.b)), dtype=object)
    data[0] = np.append(program.q, program.b)
    if program.caps is not None:
        data[2, : len(program.q)] = program.caps
    return data


def bordered(hessian: Numbers, links: Numbers) -> Numbers:
    """M, from P and A'."""
    corner = np.zeros((links.shape[1],) * 2, dtype=hessian.dtype)
    return np.block([[hessian, links], [-links.T, corner]])


def _with_free_unknowns(
    system: RationalSystem, data: Numbers, is_free: Mask, guess: Floats
) -> Numbers:
    """The pivots need a bound on every unknown, so a free one is a difference of two *parts*."""
    n = len(is_free)
    is_on_cap = guess == 1
    inside = guess * ~is_on_cap
    likeliest_first = np.argsort(-inside, kind="stable")[: np.count_nonzero(inside)]
    basis = system.independent(likeliest_first)

    # The first part takes the sign that its unknown has at the guess, which spares it a pivot.
    signs = np.ones(n, dtype=object)
    if len(basis):
        offset = data[0, :, None] + system.times((data[2] * is_on_cap)[:, None])
        at_guess = system.solve(basis, -offset[basis])[:, 0]
        signs[basis[is_free[basis] & (at_guess < 0)]] = -1
    owners = np.append(np.arange(n), np.flatnonzero(is_free))
    signs = np.append(signs, -signs[is_free])

    matrix = system.matrix[np.ix_(owners, owners)] * signs * signs[:, None]
    of_parts = type(system)(matrix, system.denominator, system.is_capped[owners])
    data = data[:, owners]
    data[0] *= signs
    guess = is_on_cap[owners].astype(float)
    guess[basis] = LIKELY_FREE
    try:
        parts = solve_from(of_parts, guess, data).z[:, 0]
    except NoSolution as proof:
        raise NoSolution(_summed(proof.ray * signs, owners)) from None
    return _summed(parts * signs, owners)


def _summed(parts: Numbers, owners: Indices) -> Numbers:
    sums = np.full(owners.max() + 1, fmpq(0))
    np.add.at(sums, owners, parts)
    return sums
