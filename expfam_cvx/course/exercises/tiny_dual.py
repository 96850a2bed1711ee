"""Solve a built-in objective's dual on a few points, in fractions, without making a `Problem`.

But for K and the targets, that dual depends only on how many points each class has. So that much is
built once, as a *frame*. Floats then guess a basis, which is solved and checked in fractions.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq, fmpq_mat, fmpz_mat

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx.course.exercises.lemke import lemke_basis
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact.arithmetic import Numbers, Whole, as_fmpq, as_fmpqs, null_space, whole
from expfam_cvx.solvers.exact.centring import centred, step_ends
from expfam_cvx.solvers.exact.exact_solution import public_intercept
from expfam_cvx.solvers.exact.program_pivoting import bordered
from expfam_cvx.solvers.exact.rational_dual import RationalDual
from expfam_cvx.solvers.exact.rational_problem import RationalProblem
from expfam_cvx.solvers.exact.typed_numbers import typed_together

ZERO: Any = fmpq(0)


class WrongGuess(Exception):
    """Rounding has led the floats to a basis that is not optimal."""


class Frame:
    """The dual of a problem whose K and targets are 0, as w = matrix unknowns + q >= 0.

    The unknowns are those of `RationalDual.one_sided`, and then a multiplier for each entry's cap.
    """

    def __init__(self, blank: Problem) -> None:
        self.dual = dual = RationalDual(RationalProblem(blank))
        self.layout = posed(blank).layout
        self.structure = dual.data.structure
        self.has_rho = blank.y is None or dual.total is not None
        program = dual.one_sided
        A = program.A
        limits = program.b
        if program.caps is not None:
            A = np.vstack([A, np.eye(dual.size, dtype=int)])
            limits = np.append(limits, program.caps)
        self.matrix = bordered(np.zeros((dual.size, dual.size), dtype=int), A.T)
        self.q = np.append(program.q, limits) + ZERO
        self.rows = np.arange(dual.size) // dual.shape[1]
        """That of each of z."""
        self.signs = np.tile(dual.signs, dual.shape[0]).astype(int)
        incidence = self.layout.incidence(dual.entries).astype(int) * self.signs[:, None]
        self.codes = incidence[:, 1:] if self.layout.is_flat else incidence
        """What each of z adds to its point's coefficients."""
        self.couplings = self.codes @ self.codes.T
        self.is_open = dual.is_open
        self.pressures = np.column_stack([incidence, -self.signs])[:, self.is_open]
        """How its gradient depends on the thresholds that are variables."""
        self.ridge = dual.ridge[0, 0] + ZERO

    def are_fixed_by(self, among: Mask) -> bool:
        """Whether the gradients of some of z decide the thresholds."""
        return _rank(self.pressures[among]) == self.pressures.shape[1]


class TinyDual:
    """A frame with its K and any targets. z is flat."""

    def __init__(self, frame: Frame, gram: Whole, targets: Floats | None) -> None:
        self.frame = frame
        dual = frame.dual
        scale = dual.scale / gram.denominator
        self.unit = int(scale.q * frame.ridge.q)
        self.hessian = gram.numerators.take(frame.rows, 0).take(frame.rows, 1)
        """P, times `unit`."""
        self.hessian *= frame.couplings
        if (factor := int(scale * self.unit)) != 1:
            self.hessian *= factor
        if frame.ridge:
            self.hessian.flat[:: dual.size + 1] += int(frame.ridge * self.unit)
        self.q = frame.q[: dual.size]
        if targets is not None:
            self.q = self.q - frame.signs * as_fmpqs(typed_together(targets))[frame.rows]
        if diagonal := frame.structure.diagonal:
            self.q = self.q - gram.numerators.diagonal() * (as_fmpq(diagonal) / gram.denominator)

    def optimum(self) -> "TinyOptimum | None":
        """None if the floats find that there is none. Raises `WrongGuess`."""
        frame = self.frame
        dual = frame.dual
        size = dual.size
        basis = lemke_basis(*self._in_floats())
        if basis is None and frame.structure.has_slacks and dual.total is None:
            raise WrongGuess  # such a dual always has an optimum
        if basis is None:
            return None
        # With z in this unit, the matrix is whole.
        q = np.concatenate([self.q, frame.q[size:] / self.unit])
        columns = frame.matrix[:, basis].astype(object)
        is_z = basis < size
        columns[:size, is_z] = self.hessian[:, basis[is_z]]
        count = len(basis)
        block = fmpz_mat(count, count, columns[basis].ravel().tolist())
        try:
            values = fmpq_mat(block).solve(-fmpq_mat(count, 1, q[basis].tolist()))
        except ZeroDivisionError:
            raise WrongGuess from None
        changes = (fmpz_mat(len(q), count, columns.ravel().tolist()) * values).entries()
        found = values.entries()
        if min([*found, *map(fmpq.__add__, changes, q)]) < 0:
            raise WrongGuess
        unknowns = np.full(len(q), ZERO)
        for at, value in zip(basis.tolist(), found, strict=True):
            unknowns[at] = value * self.unit if at < size else value
        z, thresholds = dual.split(unknowns[: size + len(dual.one_sided.b)])
        if frame.structure.signed:  # in a tube of no width, both sides may be in use
            z = np.maximum(dual.multipliers(z) * dual.signs, ZERO)
        return TinyOptimum(self, z.ravel(), thresholds)

    def _in_floats(self) -> tuple[Floats, Floats]:
        """The matrix and q, in a unit of z for which no entry of the matrix is above 1."""
        size = len(self.q)
        hessian = self.hessian.astype(float)
        longest = max(hessian.diagonal().tolist()) or 1.0
        matrix = self.frame.matrix.astype(float)
        matrix[:size, :size] = hessian / longest
        q = np.concatenate([self.q, self.frame.q[size:]]).astype(float)
        q[size:] *= longest / self.unit
        return matrix, q


@dataclass(eq=False)
class TinyOptimum:
    """Like `exact`, it takes thresholds that are not unique from the middle of their range."""

    program: TinyDual
    z: Numbers
    thresholds: Numbers
    """As `RationalDual` has them."""
    is_centred: bool = False

    def __post_init__(self) -> None:
        self.frame = frame = self.program.frame
        dual = frame.dual
        z = self.z.reshape(dual.shape)
        self._is_used = self.z.astype(bool)
        used = self._is_used.nonzero()[0]
        self._curved = whole_times(
            Whole(self.program.hessian[:, used], self.program.unit), self.z[used]
        )
        self._is_full = np.zeros(dual.size, dtype=bool)
        if dual.row_cap is not None:
            self._is_full = (z.sum(axis=1) == dual.row_cap)[frame.rows]
        self._is_bound = dual.is_top(z).ravel() | self._is_full
        self._is_free = self._is_used & ~self._is_bound
        self.is_pinned = frame.are_fixed_by(self._is_free)
        """Whether the free multipliers leave the thresholds no choice."""
        self._gradient = self._gradient_at(self.thresholds)
        if not (self.is_pinned or self.is_centred):
            self.thresholds = centred(dual, z, self._gradient.reshape(dual.shape), self.thresholds)
            self._gradient = self._gradient_at(self.thresholds)

    @cached_property
    def alpha(self) -> Numbers:
        """Shaped like `dual_alpha`."""
        layout = self.frame.layout
        a = self.frame.dual.multipliers(self.z.reshape(self.frame.dual.shape))
        return a[:, 0] if layout.is_flat else layout.widen(a, ZERO)

    @cached_property
    def coefficients(self) -> Numbers:
        """Those of the kernel expansion, with a row for each point."""
        dual = self.frame.dual
        terms = (self.z * dual.scale)[:, None] * self.frame.codes
        return terms.reshape(*dual.shape, -1).sum(axis=1)

    @cached_property
    def asked(self) -> Any:
        """The margin, which may be rho."""
        return self.thresholds[-1] + as_fmpq(self.frame.structure.linear)

    @cached_property
    def public_thresholds(self) -> list[Any]:
        """The intercepts as users see them, and last rho or 0."""
        b = public_intercept(self.frame.layout, self.thresholds[:-1])
        intercepts = [b] if self.frame.layout.is_flat else b
        return [*intercepts, self.asked if self.frame.has_rho else ZERO]

    @cached_property
    def squared_norm(self) -> Any:
        ridge = self.frame.ridge
        curved = self._curved - ridge * self.z if ridge else self._curved
        return self.frame.dual.scale * (self.z @ curved)

    @cached_property
    def n_with_slack(self) -> int:
        is_short = self._is_used if self.frame.ridge else self._gradient < ZERO
        return len(set(self.frame.rows[is_short].tolist()))

    @property
    def n_bound(self) -> int:
        return len(set(self.frame.rows[self._is_bound].tolist()))

    @property
    def is_loose(self) -> bool:
        """Whether the thresholds can move, however the tight entries hold them."""
        return not self.frame.are_fixed_by(self._is_tight)

    @cached_property
    def is_independent(self) -> bool:
        """Whether θ and the dual's equations leave the tight entries no change at all."""
        frame = self.frame
        # The free entries of a basis are independent.
        if frame.ridge or np.count_nonzero(self._is_tight) == np.count_nonzero(self._is_free):
            return True
        tight = self._is_tight.nonzero()[0]
        if frame.structure.signed and not frame.structure.tube:  # both sides are then one entry
            tight = tight[::2]
        return _rank(self._equations(tight)) == len(tight)

    def ends(self) -> list[Numbers]:
        """If the optimal z form a segment, its two ends. Else nothing."""
        dual = self.frame.dual
        tight = self._is_tight.nonzero()[0]
        changes = null_space(self._equations(tight))
        if len(changes) != 1:
            return []
        change = np.full(dual.size, ZERO)
        change[tight] += changes[0]
        limits = self.frame.matrix[dual.size :, : dual.size].astype(object)
        room = np.append(self.z, self.frame.q[dual.size :] + limits @ self.z)
        rates = np.append(change, limits @ change)
        return [self.z + step * change for step in step_ends(room, rates)]

    def _equations(self, tight: Indices) -> Numbers:
        """Those that a change of these entries must meet."""
        frame = self.frame
        equations = [self.program.hessian.take(tight, 0).take(tight, 1), frame.pressures[tight].T]
        if frame.dual.row_cap is not None:  # a row with slack must stay full
            rows = frame.rows[tight]
            equations.append((rows[self._gradient[tight] < ZERO, None] == rows).astype(int))
        return np.concatenate(equations)

    def _gradient_at(self, thresholds: Numbers) -> Numbers:
        """That of z, but for the slacks."""
        gradient = self._curved + self.program.q
        if self.frame.pressures.size:
            gradient += self.frame.pressures @ thresholds[self.frame.is_open]
        return gradient

    @cached_property
    def _is_tight(self) -> Mask:
        """The entries that another optimum may change. Those of a full row share its slack."""
        dual = self.frame.dual
        if dual.row_cap is None:
            return ~self._gradient.astype(bool)
        gradient = self._gradient.reshape(dual.shape)
        slacks = dual.row_slacks(self.z.reshape(dual.shape), gradient)
        return (gradient == -slacks[:, None]).ravel()


def whole_times(matrix: Whole, vector: Numbers) -> Numbers:
    """Their product in fractions, with its sums taken in integers, which is far quicker."""
    numerators, denominator = whole(vector)
    return matrix.numerators @ numerators * fmpq(1, matrix.denominator * denominator)


def _rank(table: Numbers) -> int:
    return int(fmpz_mat(len(table), table.shape[1], table.ravel().tolist()).rank())
