"""Guess the basis of a tiny complementarity problem, by Lemke's method on one tableau of floats.

The problem is to find z >= 0 with w = M z + q >= 0 and z'w = 0. An artificial variable is added to
every w to make the start feasible, and the complement of whatever leaves the basis enters it, until
the artificial one leaves. Without ties no basis comes twice, so that ends. For a positive
semidefinite M, it ends on a ray only if there is no solution (Cottle, Pang and Stone, The Linear
Complementarity Problem, 1992, section 4.4).

No step sums more than two numbers, so every machine rounds alike, and finds the same basis.
"""

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices

NUDGE = 1e-8
"""About so much is added to q, to break ties. It is far above the rounding of some pivots."""
LEAST_PIVOT = 1e-10
"""In a matrix whose entries are at most 1, a smaller one is the rounding of a zero."""
MOST_PIVOTS = 10
"""For each unknown. One or two is usual, so more means that rounding has made a cycle."""


def lemke_basis(matrix: Floats, q: Floats) -> Indices | None:
    """The z that are basic in the end. None on a ray."""
    n = len(q)
    artificial = 2 * n
    # Each row is a basic variable: the last column, less the others times the nonbasic variables.
    table = np.empty((n, n + 2))
    table[:, :n] = -matrix
    table[:, n] = -1
    table[:, -1] = q + NUDGE * np.sqrt(np.arange(2, n + 2))
    values = table[:, -1]
    basic = list(range(n, 2 * n))
    columns = {variable: variable for variable in range(n)}
    entering = artificial
    column = n
    row = int(values.argmin())
    if values[row] >= 0:
        return np.zeros(0, dtype=np.intp)
    rates = table[:, column].copy()
    for _ in range(MOST_PIVOTS * n):
        table[:, column] = 0
        table[row, column] = 1
        line = table[row] / rates[row]
        table -= rates[:, None] * line
        table[row] = line
        leaving = basic[row]
        basic[row] = entering
        if leaving == artificial:
            break
        columns[leaving] = column
        entering = (leaving + n) % (2 * n)
        column = columns[entering]
        rates = table[:, column].copy()
        falling = (rates > LEAST_PIVOT).nonzero()[0]
        if not len(falling):
            return None
        row = int(falling[(values[falling] / rates[falling]).argmin()])
    return np.array([variable for variable in basic if variable < n], dtype=np.intp)
