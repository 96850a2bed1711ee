"""A quadratic dual in rationals: solve it by pivoting, and prove the answer without the pivots."""

from typing import Any

import numpy as np
from flint import fmpq

from expfam_cvx._support.arrays import Floats, Mask
from expfam_cvx._support.inputs import map_numbers
from expfam_cvx.analysis.exact.arithmetic import RationalSystem, as_fmpq, as_fmpqs
from expfam_cvx.analysis.exact.data import RationalProblem
from expfam_cvx.analysis.exact.pivoting import Numbers, solve_from
from expfam_cvx.errors import NotCertifiedError
from expfam_cvx.losses.dual_set import DualSet
from expfam_cvx.spaces import Point


class RationalDual:
    """The caps and equations of `DualSet`, exactly. *Thresholds* are the k intercepts and rho."""

    def __init__(self, data: RationalProblem) -> None:
        self.data, self.layout, structure = data, data.layout, data.structure
        self._floats = DualSet(data.problem.sample, map_numbers(structure, float))
        self.linear, self.scale = as_fmpq(structure.linear), as_fmpq(structure.scale)
        self.total = None if structure.total is None else as_fmpq(structure.total)
        entry_cap, row_cap = structure.entry_cap, structure.row_cap
        if self.layout.shape[1] == 1:  # the row is its one entry
            entry_cap, row_cap = min(filter(None, (entry_cap, row_cap)), default=None), None
        self.entry_cap = None if entry_cap is None else as_fmpq(entry_cap) * data.weights[:, None]
        self.row_cap = None if row_cap is None else as_fmpq(row_cap) * data.weights

    def conditions(self) -> tuple[RationalSystem, Numbers]:
        """The optimality conditions as a complementarity problem, and its (3, n) data."""
        (hessian, denominator), n = self.data.hessian(), self.layout.rivals.size
        denominator *= int(self.scale.q)
        links, limits = constraints(self._floats), list(self._limits())
        matrix = bordered(
            hessian * int(self.scale.p), links.astype(int).astype(object) * denominator
        )
        data = np.zeros((3, len(matrix)), dtype=object)
        data[0] = [-self.linear] * n + limits
        if self.entry_cap is not None:
            data[2, :n] = self.entry_cap.repeat(self.layout.shape[1])
        return RationalSystem(matrix, denominator, data[2] > 0), data

    def solve(self, start: Point) -> tuple[Numbers, Numbers]:
        """Optimal multipliers and thresholds, from any start. Raises `NoSolution` if none."""
        system, data = self.conditions()
        z = solve_from(system, guessed_basis(self._floats, start), data).z[:, 0] + fmpq(0)
        a, rest = np.split(z, [self.layout.rivals.size])
        k = self.layout.n_classes
        b = rest[:k] if self._floats.has_intercept else np.full(k, fmpq(0))
        rho = fmpq(0) if self.total is None else rest[-2] - rest[-1]
        return a.reshape(self.layout.shape), np.append(b, np.full(1, rho))

    def centred(self, a: Numbers, margins: Numbers, thresholds: Numbers) -> Numbers:
        """Prices in the middle of what the optimum allows, or at its one end, as `solve` has."""
        k, has_intercept = self.layout.n_classes, self._floats.has_intercept
        directions = np.eye(k + 1, dtype=int)[[False, *[has_intercept] * (k - 1), bool(self.total)]]
        if k == 2 and len(directions) == 2:  # each class has a threshold of its own
            directions = np.array([[0, 1, 1], [0, 1, -1]])
        for direction in directions.astype(object):
            now = self._room(a, self._shifted(margins - self.linear, thresholds))
            rates = self._room(a, self._shifted(0 * margins, direction))
            limits = [(-now[side] / rates[side]).tolist() for side in (rates > 0, rates < 0)]
            ends = [pick(limit) for pick, limit in zip((max, min), limits, strict=True) if limit]
            thresholds = thresholds + direction * (sum(ends) / len(ends) if ends else 0)
        return thresholds

    def is_capped(self, a: Numbers) -> Mask:
        """The entries that meet their own cap, or whose row meets its."""
        capped = np.zeros(a.shape, dtype=bool)
        for used, cap in ((a, self.entry_cap), (a.sum(axis=1), self.row_cap)):
            if cap is not None:
                capped |= (as_fmpqs(used) == cap).reshape(len(a), -1)
        return capped

    def proved_value(self, a: Numbers, margins: Numbers, thresholds: Numbers) -> Any:
        """The optimal value, by weak duality: both points are feasible, and their values agree.

        `margins` are those of theta = scale v(a), before intercepts.
        """
        slacks, total = self._shortfalls(margins, thresholds), self.total
        penalty = (a * margins).sum() / 2
        primal = penalty + self._loss_at(margins, thresholds) - (total or 0) * thresholds[-1]
        holds = (
            (a >= 0).all()
            and (self.entry_cap is None or (a <= self.entry_cap).all())
            and (self.row_cap is None or (a.sum(axis=1) <= self.row_cap).all())
            and (total is None or a.sum() == total)
            and not (self._floats.has_intercept and self.layout.spread(a).sum(axis=0).any())
            and (self.data.structure.has_slacks or not slacks.any())
            and (thresholds[-1] >= 0 or not self.data.structure.total_is_floor)
            and primal == self.linear * a.sum() - penalty
        )
        if not holds:
            raise NotCertifiedError("The exact answer failed its proof. Please report this fault.")
        return primal

    def _loss_at(self, margins: Numbers, thresholds: Numbers) -> Any:
        """The primal's loss: the caps, filled from each row's largest shortfall downwards."""
        short = self._shortfalls(margins, thresholds)
        if self.row_cap is None:
            return 0 if self.entry_cap is None else (self.entry_cap * short).sum()
        row_cap = self.row_cap[:, None]
        step = row_cap if self.entry_cap is None else self.entry_cap
        filled = np.minimum(step * np.arange(short.shape[1] + 1).astype(object), row_cap)
        return (np.diff(filled, axis=1) * np.sort(short, axis=1)[:, ::-1]).sum()

    def _limits(self) -> list[Any]:
        """The constant terms of `constraints`."""
        limits = [0] * (self.layout.n_classes * self._floats.has_intercept)
        limits += [] if self.row_cap is None else list(self.row_cap)
        return limits + ([] if self.total is None else [-self.total, self.total])

    def _shortfalls(self, margins: Numbers, thresholds: Numbers) -> Numbers:
        return np.maximum(-self._shifted(margins - self.linear, thresholds), 0)

    def _shifted(self, margins: Numbers, thresholds: Numbers) -> Numbers:
        return margins + self.layout.intercept_margins(thresholds[:-1]) - thresholds[-1]

    def _room(self, a: Numbers, excess: Numbers) -> Numbers:
        """Linear functions of the margins' excess, none of which is negative where a is optimal."""
        can_rise = np.ones(a.shape, dtype=bool) if self.entry_cap is None else a < self.entry_cap
        if self.row_cap is None:
            return np.concatenate([excess[can_rise], -excess[a > 0]])
        has_room = (a.sum(axis=1) < self.row_cap)[:, None]
        rows, falls, rises = np.nonzero((a > 0)[:, :, None] & can_rise[:, None, :])
        swaps = excess[rows, rises] - excess[rows, falls]
        return np.concatenate([excess[can_rise & has_room], -excess[a > 0], swaps])


def constraints(dual_set: DualSet) -> Floats:
    """A column for each inequality limit - a @ column >= 0, whose multiplier joins the margins.

    They are the classes' balances, which sum to zero and so all hold with equality, then the caps
    of rows, then the total from below and from above.
    """
    m, rivals = dual_set.layout.shape
    equations = dual_set.equations(np.arange(m * rivals))
    parts = [equations[:, : dual_set.layout.n_classes * dual_set.has_intercept]]
    if np.isfinite(dual_set.row_cap).any():
        parts.append(np.eye(m).repeat(rivals, axis=0))
    if dual_set.total is not None:
        parts += [equations[:, -1:], -equations[:, -1:]]
    return np.hstack(parts)


def bordered(hessian: Numbers, links: Numbers) -> Numbers:
    corner = np.zeros((links.shape[1],) * 2, dtype=hessian.dtype)
    return np.block([[hessian, links], [-links.T, corner]])


def guessed_basis(dual_set: DualSet, start: Point) -> Floats:
    """For each multiplier and then each constraint, where `start` puts it, as `solve_from` asks."""
    a, k = start.a, dual_set.layout.n_classes
    capped = np.isfinite(dual_set.entry_cap)
    shares = np.where(capped, a / dual_set.entry_cap, 0.4 * a / (a.max() or 1))
    # The least intercept is held at zero, which leaves the others positive.
    is_free = list(np.arange(k) != start.b.argmin()) * dual_set.has_intercept
    if np.isfinite(dual_set.row_cap).any():
        is_free += list(dual_set.is_full(a))
    if dual_set.total is not None:
        is_free += [True, False]
    return np.append(shares, 0.499 * np.array(is_free))
