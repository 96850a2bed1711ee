"""The null-space method, on one face of the dual's feasible set.

Problem: minimise a quadratic with the dual's curvature Q over the moves d of some entries that keep
a set of linear equations, and then again each time that one more equation is added.

Each equation makes one entry *basic*: a sum of the *independent* ones with small whole
coefficients. So d = Z u keeps the equations to rounding, however singular the curvature is.

Invariant: R is upper triangular, and R'R = Z'QZ plus a ridge at the size of its rounding. An entry
that is not independent has a row and a column of the identity in R. Along a flat direction with a
slope, the ridge makes a Newton step so long that it runs into a bound, which is the right move.

Nothing iterates. For n entries, the first factor costs n^3, and a step or a new equation n^2.

Source: Nocedal and Wright, Numerical Optimization (2006), sections 15.3 and 16.2.
"""

import numpy as np
from scipy.linalg import blas, cho_solve, lapack

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.limits import require_memory
from expfam_cvx.expansion import Space
from expfam_cvx.expansion.curvature import shifted_cholesky
from expfam_cvx.losses.kkt import NO_COEFFICIENT

FLAT = 1e-14
"""A move whose features cancel to this share of their size, some tens of roundings, has none."""
LEAST_RIDGE = 1e-60
"""For features that are all zero. The step along them is then long, but does not overflow."""
BYTES_PER_PAIR = 3 * 8
"""Of entries: the curvature, its factor, and a copy while that is updated."""
BLOCK_FOR_ONE_ROW, BLOCK_FOR_MANY_ROWS = 8, 32
"""The columns that LAPACK's QR takes at a time. Tuned."""


class Face:
    """The moves of some entries that keep a set of equations, and the curvature along them.

    Earlier entries become basic first, and later ones are cheaper to fix, so list those that are
    far from their bounds first.
    """

    def __init__(self, space: Space, entries: Indices, groups: Indices, equations: Floats) -> None:
        """Entries that share a non-negative number in `groups` keep their sum."""
        n = len(entries)
        require_memory(
            BYTES_PER_PAIR * n**2,
            f"The curvature among {n:,} free multipliers",
            "Use fewer points, or a smoother kernel.",
        )
        self.space = space
        self.entries = entries
        labels, first = np.unique(groups, return_index=True)
        self.basic = first[labels >= 0]
        self.independent = np.ones(n, dtype=bool)
        self.independent[self.basic] = False
        is_in_group = groups[self.basic, None] == groups
        self.sums = np.where(is_in_group & self.independent, -1.0, 0.0)
        """The rows of Z for the basic entries. The first of a group pays for the others' moves."""
        for equation in equations.T:
            self._eliminate(self.reduce(equation))
        self._root = self._factor()

    def reduce(self, values: Floats) -> Floats:
        """Z' values, with zeros in the places of entries that are basic or fixed."""
        reduced = values + self.sums.T @ values[self.basic]
        return (reduced.T * self.independent).T

    def newton_step(self, gradient: Floats) -> Floats:
        """The move that minimises the quadratic with this gradient."""
        step = -cho_solve((self._root, False), self.reduce(gradient), check_finite=False)
        step[self.basic] = self.sums @ step
        return step

    def restrict(self, equation: Floats) -> None:
        """Keep equation @ d = 0 from now on."""
        eliminated = self._eliminate(self.reduce(equation))
        if eliminated is None:
            return
        pivot, row = eliminated
        root = self._root
        # The pivot's column of R passes to the entries that it is now a sum of.
        others = np.flatnonzero(row)
        root[: pivot + 1, others] += np.outer(root[: pivot + 1, pivot], row[others])
        # Its row is then one too many, and is folded into the triangle below it.
        if pivot + 1 < len(root):
            after = slice(pivot + 1, None)
            root[after, after] = _stacked_root(root[after, after], root[pivot, None, after])
        _set_to_identity(root, pivot)

    def design(self) -> Floats:
        """Z' Psi: the explicit features of the independent moves."""
        assert self.space.features is not None
        return self.reduce(self.space.layout.design(self.space.features, self.entries))

    def _eliminate(self, reduced: Floats) -> tuple[int, Floats] | None:
        """Solve an equation for its first entry, as a sum of later ones, so R stays triangular.

        Returns that entry and the sum's coefficients; or None if the equation already holds.
        """
        terms = np.flatnonzero(np.abs(reduced) > NO_COEFFICIENT)
        if not len(terms):
            return None
        pivot = int(terms[0])
        others = terms[1:]
        row = np.zeros_like(reduced)
        row[others] = -reduced[others] / reduced[pivot]

        users = np.flatnonzero(self.sums[:, pivot])
        self.sums[users] += np.outer(self.sums[users, pivot], row)
        self.sums[:, pivot] = 0
        self.independent[pivot] = False
        if len(others):  # else the entry is simply fixed
            self.basic = np.append(self.basic, pivot)
            self.sums = np.vstack([self.sums, row])
        return pivot, row

    def _factor(self) -> Floats:
        # Rounding is relative to the terms of a move, which include the basic entries that follow.
        sizes = self.space.sizes.flat[self.entries]
        sizes = sizes + sizes[self.basic] @ np.abs(self.sums)
        if self.space.features is not None:
            # QR of the features themselves keeps the digits that their Gram matrix would lose.
            ridge = np.where(self.independent, np.maximum(FLAT * sizes, LEAST_RIDGE), 1)
            return _stacked_root(np.diag(ridge), self.design().T)

        curvature = self.space.gram(self.entries).T  # it is symmetric, and BLAS wants columns
        if len(self.basic):
            # Z'QZ = Q + M S + S'M', with S = sums and M = Q[:, basic] + S' Q[basic, basic] / 2.
            mixed = curvature[:, self.basic]
            mixed += self.sums.T @ mixed[self.basic] / 2
            curvature = blas.dsyr2k(1, mixed, self.sums.T, 1, curvature, overwrite_c=True)
        _set_to_identity(curvature, np.flatnonzero(~self.independent))
        return shifted_cholesky(curvature, sizes**2)


def _set_to_identity(matrix: Floats, places: Indices | int) -> None:
    """Give some rows and columns those of the identity, so that a solve leaves them at zero."""
    matrix[places] = 0
    matrix[:, places] = 0
    matrix[places, places] = 1


def _stacked_root(triangle: Floats, rows: Floats) -> Floats:
    """The R of the QR factorisation of an upper triangle with more rows beneath it."""
    block = BLOCK_FOR_ONE_ROW if len(rows) == 1 else BLOCK_FOR_MANY_ROWS
    return lapack.dtpqrt(0, min(len(triangle), block), triangle, rows)[0]
