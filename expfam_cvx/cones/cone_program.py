"""A cone program, and how far a primal and a dual point are from solving it.

A residual means nothing until it is set against something. Here that is always the *terms* of its
own sum: the same sum, with every number replaced by its size. That share does not depend on the
unit of any row or column, and float64 leaves about 1e-16 of it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import Floats, Mask
from expfam_cvx.cones.kinds import Cone, Nonnegative, Tangent, Zero, block_diagonal
from expfam_cvx.expansion.basis import pivoted_cholesky

LEAST_SHARE = 1e-5
"""A sum whose terms are all rounding is measured against this share of the largest sum's terms."""
LEAST_CONIC_SHARE = 1e-2
"""The same with cones, where small terms near an apex have no digits that a solver could find."""
NOT_ZERO = 1e-300
"""Stands for a size of zero that is to be divided by."""
RUIZ_ROUNDS = 4
"""Each halves the exponent by which a row or a column is off, and a rough balance is enough."""


class Pair(NamedTuple):
    """A program's variables, and the multipliers of its rows."""

    x: Floats
    z: Floats


class Residuals(NamedTuple):
    """How far a pair is from optimal, to first order. This guides solvers, and proves nothing."""

    upper: float
    lower: float
    """The two values, each moved outward by its residuals times their partners."""
    feasibility: float
    stationarity: float
    """The largest shares of their terms by which the primal's and the dual's constraints fail."""


@dataclass(frozen=True, eq=False)
class ConeProgram:
    """minimise x'Px/2 + q'x + offset, with the slacks s = b - Ax in the cones.

    A pair is optimal when s is in the cones, z is in their duals, Px + q + A'z = 0 and z's = 0.
    """

    P: Any
    q: Floats
    A: Any
    b: Floats
    cones: tuple[Cone, ...]
    offset: float = 0.0

    def __post_init__(self) -> None:
        vars(self).update(P=sp.csr_array(self.P), A=sp.csr_array(self.A))

    @cached_property
    def units(self) -> Pair:
        """Scales of x and z that bring the largest entry of each row and column of A near 1.

        This is Ruiz's method ("A scaling algorithm to equilibrate both rows and columns norms in
        matrices", 2001). It is kept here because every step of a refinement asks for it.
        """
        A = self._entry_sizes.tocoo()
        rows = np.ones(A.shape[0])
        columns = np.ones(A.shape[1])
        for _ in range(RUIZ_ROUNDS):
            sizes = A.data * rows[A.row] * columns[A.col]
            for factors, places in ((rows, A.row), (columns, A.col)):
                largest = np.zeros(len(factors))
                np.maximum.at(largest, places, sizes)
                factors /= np.sqrt(np.where(largest > 0, largest, 1))
        return Pair(columns, rows)

    def blocks(self) -> Iterator[tuple[Cone, slice]]:
        """Each cone, with its rows."""
        start = 0
        for cone in self.cones:
            if cone.size:
                yield cone, slice(start, start + cone.size)
            start += cone.size

    def rows_in(self, kind: type[Cone]) -> Mask:
        """`Zero` is a kind of `Nonnegative`, so that kind has all the linear rows."""
        are_in = [isinstance(cone, kind) for cone in self.cones]
        return np.repeat(np.array(are_in, dtype=bool), [cone.size for cone in self.cones])

    @cached_property
    def is_equation(self) -> Mask:
        return self.rows_in(Zero)

    @cached_property
    def is_quadratic(self) -> bool:
        """Whether it is a quadratic or a linear program."""
        return bool(self.rows_in(Nonnegative).all())

    @cached_property
    def is_mixed(self) -> Mask:
        """The variables that P multiplies by others, and not only by themselves."""
        return (self.P != 0).sum(axis=1) > 1

    def value(self, x: Floats) -> float:
        return float(x @ (self.P @ x / 2 + self.q) + self.offset)

    def slacks(self, x: Floats) -> Floats:
        return self.b - self.A @ x

    def excess(self, s: Floats) -> Floats:
        """This and the next two are those of `Cone`, for all the rows."""
        return np.concatenate([[], *(cone.excess(s[rows]) for cone, rows in self.blocks())])

    def dual_excess(self, z: Floats) -> Floats:
        return np.concatenate([[], *(cone.dual_excess(z[rows]) for cone, rows in self.blocks())])

    def magnitudes(self, z: Floats) -> Floats:
        return np.concatenate([[], *(cone.magnitudes(z[rows]) for cone, rows in self.blocks())])

    def tangent(self, pair: Pair) -> Tangent | None:
        """That of all the cones together, unless one of them has none."""
        s = self.slacks(pair.x)
        parts = []
        for cone, rows in self.blocks():
            part = cone.tangent(s[rows], pair.z[rows])
            if part is None:
                return None
            parts.append(part)
        return Tangent(
            block_diagonal([part.normals for part in parts]),
            np.concatenate([part.is_equation for part in parts]),
            np.concatenate([part.multipliers for part in parts]),
            block_diagonal([part.curvature for part in parts]),
        )

    def row_terms(self, x: Floats) -> Floats:
        """The size of the terms of each slack."""
        return self._entry_sizes @ np.abs(x) + np.abs(self.b)

    def row_sizes(self, x: Floats) -> Floats:
        """The same, but where they are only dust, a share of the other rows'."""
        return self.floored(self.row_terms(x))

    def linear_feasibility(self, x: Floats) -> float:
        """The largest share of its terms by which a linear row fails, even beside curved cones."""
        shares = self.excess(self.slacks(x)) / _floored(self.row_terms(x), LEAST_SHARE)
        return float(np.max(shares, where=self.rows_in(Nonnegative), initial=0))

    def meets_linear_rows(self, x: Floats, share: float) -> bool:
        """Whether each holds to a share of its own terms alone, even if those are only dust."""
        is_met = self.excess(self.slacks(x)) <= share * self.row_terms(x)
        return bool(is_met[self.rows_in(Nonnegative)].all())

    def gradient(self, pair: Pair) -> Floats:
        """Of the Lagrangian."""
        return self.P @ pair.x + self.q + pair.z @ self.A

    def column_sizes(self, pair: Pair) -> Floats:
        """The size of the terms of each entry of `gradient`."""
        in_rows = np.abs(pair.z) @ self._entry_sizes
        return self._curvatures @ np.abs(pair.x) + np.abs(self.q) + in_rows

    def objective_size(self, x: Floats) -> float:
        """The size of the terms of `value`."""
        return float(np.abs(x) @ (self._curvatures @ np.abs(x) + np.abs(self.q)) + abs(self.offset))

    def stationarity(self, pair: Pair, left_over: Floats) -> float:
        """The largest share of its terms that is left of an entry of `gradient`."""
        return float(np.max(left_over / self.floored(self.column_sizes(pair)), initial=0))

    def residuals(self, pair: Pair) -> Residuals:
        x, z = pair
        s = self.slacks(x)
        value = self.value(x)
        excess = self.excess(s)
        dual_excess = self.dual_excess(z)
        gradient = np.abs(self.gradient(pair))
        left_over = gradient
        if dual_excess.any():  # moving z into its cones would upset the gradient by so much more
            left_over = gradient + dual_excess @ self._entry_sizes
        return Residuals(
            upper=value + float(np.abs(z) @ excess),
            lower=value - float(z @ s + np.abs(x) @ gradient + np.abs(s) @ dual_excess),
            feasibility=float(np.max(excess / self.row_sizes(x), initial=0)),
            stationarity=self.stationarity(pair, left_over),
        )

    def residual(self, pair: Pair) -> float:
        """The largest relative residual of the primal's and the dual's constraints."""
        found = self.residuals(pair)
        return max(found.feasibility, found.stationarity)

    def error(self, pair: Pair) -> float:
        """The worst of the relative gap and the relative residuals."""
        with np.errstate(all="ignore"):
            found = self.residuals(pair)
        size = max(abs(found.upper), abs(found.lower)) or 1
        gap = abs(found.upper - found.lower) / size
        errors = np.array([gap, found.feasibility, found.stationarity])
        return float(errors.max()) if np.isfinite(errors).all() else np.inf

    def root(self) -> Any:
        """R with P = R R'. Only the variables with mixed terms need a factorisation."""
        diagonal = self.P.diagonal()
        identity = sp.eye_array(len(self.q), format="csc")
        is_mixed = self.is_mixed
        is_alone = (diagonal > 0) & ~is_mixed
        parts = [identity[:, is_alone] * np.sqrt(diagonal[is_alone])]
        if is_mixed.any():
            factor = pivoted_cholesky(self.P[is_mixed][:, is_mixed].toarray())[0]
            parts.append(identity[:, is_mixed] @ sp.csc_array(factor))
        return sp.hstack(parts, format="csc")

    def floored(self, terms: Floats) -> Floats:
        """With the share that suits the program's cones."""
        return _floored(terms, LEAST_SHARE if self.is_quadratic else LEAST_CONIC_SHARE)

    @cached_property
    def _curvatures(self) -> Any:
        return abs(self.P)

    @cached_property
    def _entry_sizes(self) -> Any:
        return abs(self.A)


def _floored(terms: Floats, share: float) -> Floats:
    """Sizes, of which those that are only dust get a share of the largest. None is zero."""
    return terms + (share * terms.max(initial=0) or NOT_ZERO)
