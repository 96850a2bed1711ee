"""A loss whose value and conjugate are formulas, and the duality gap that those give."""

from abc import abstractmethod
from typing import Self

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices, Mask
from expfam_cvx.errors import InputError
from expfam_cvx.losses.base import CERTIFIED_GAP, Bracket, Loss, ratio
from expfam_cvx.losses.dual_set import DualSet
from expfam_cvx.losses.kkt import Demands
from expfam_cvx.objectives import DualStructure
from expfam_cvx.spaces import Point, Sample


class ClosedForm(Loss):
    """gain times: |theta|^2 / (2 scale) - total rho + value(M - linear - rho)."""

    is_closed_form = True

    def __init__(self, sample: Sample, structure: DualStructure) -> None:
        super().__init__(sample)
        self.structure, self.dual_set = structure, DualSet(sample, structure)
        self.scale, self.gain, self.threshold = structure.scale, structure.gain, structure.linear
        self.total, self.is_signed = structure.total, structure.signed
        self.has_rho, self.has_slacks = structure.total is not None, structure.has_slacks
        self.least_rho = 0.0 if structure.total_is_floor else -np.inf
        self.tube = structure.tube
        self.linear: Floats | float = structure.linear
        """The margin that is asked of each row: a number, or a column."""
        if sample.targets is not None:
            self.linear = self.linear + sample.targets[:, None]
        if structure.diagonal:
            self.linear = self.linear + structure.diagonal * sample.diagonal[:, None]

    @abstractmethod
    def value(self, surplus: Floats) -> float:
        """The data's term, with the least slacks."""

    @abstractmethod
    def conjugate(self, a: Floats) -> float:
        """The dual objective at feasible multipliers, without its |v|^2."""

    def part(self, rows: Indices, budget: int, rough: bool = False) -> Self:
        """A solver's view of some rows, with the same caps and the same centring."""
        return type(self)(self.sample.part(rows, budget, rough), self.structure)

    def feasible(self, a: Floats) -> Floats:
        """Multipliers near a that meet the dual's constraints."""
        return self.dual_set.restore(a)

    def surplus(self, point: Point) -> Floats:
        """How far each margin is beyond the one that is asked of it."""
        return self.space.margins(point.theta, point.b) - self.linear - point.rho

    def primal(self, point: Point) -> float:
        """The objective at a point."""
        rho = max(point.rho, self.least_rho)
        prior = self.space.squared_norm(point.theta) / (2 * self.scale) if self.scale else 0
        loss = self.value(self.surplus(point) + (point.rho - rho))
        return self.gain * float(prior + loss - (self.total or 0) * rho)

    def bracket(self, point: Point) -> Bracket:
        space, scale, a = self.space, self.scale, self.feasible(point.a)
        if scale is None:
            length = np.sqrt(space.squared_norm(space.v(point.a)))
            stationarity = ratio(length, np.abs(point.a * space.sizes).sum())
            penalty = mismatch = 0.0
        else:
            theta = space.v(scale * a)
            penalty = space.squared_norm(theta) / (2 * scale)
            difference = point.theta - theta
            mismatch = space.squared_norm(difference) / (2 * scale) if difference.any() else 0.0
            stationarity = ratio(mismatch, penalty) ** 0.5
        # What rounding leaves of the equations' excess is charged at their multipliers.
        charge = abs(point.thresholds @ self.dual_set.excess(a))
        noise = np.linalg.norm(self.noise(point) * self._slopes(point, a))
        lost = (scale or 0) * (EPS * np.linalg.norm(a * space.sizes)) ** 2
        return Bracket(
            upper=self.primal(point),
            lower=self.gain * float(self.conjugate(a) - penalty - charge),
            noise=self.gain * float(noise + lost),
            floor=self.gain * self._floor(point, a),
            feasibility=ratio(np.abs(a - point.a).max(), np.abs(point.a).max()),
            stationarity=stationarity,
            mismatch=self.gain * mismatch,
        )

    def noise(self, point: Point) -> Floats:
        """The typical rounding error of each row's surplus, as a column."""
        computed = np.abs(self.linear - self.threshold)
        return self.space.noise(point.theta, point.b) + EPS * computed

    def margin_size(self, rho: float) -> float:
        """The size of the margins that are asked for, which errors in them are measured against."""
        asked = np.std(self.linear) if self.is_signed else np.abs(self.linear + rho).max()
        return float(asked)

    def resolution(self, point: Point) -> float:
        cancelled = (
            EPS * ((self.total or 0) * self.space.sizes.max()) ** 2
        )  # all that theta = 0 has
        noise = self.noise(point).max() + cancelled
        return float(CERTIFIED_GAP * self.margin_size(point.rho) + 64 * noise)

    @property
    def caps(self) -> tuple[Floats, Floats]:
        return self.dual_set.entry_cap, self.dual_set.row_cap

    def is_bound(self, a: Floats) -> Mask | None:
        return (np.abs(a) >= self.dual_set.entry_cap) | self.dual_set.is_full(a)[:, None]

    def demands(self, a: Floats, rounding: float = 0) -> Demands | None:
        return Demands.of(self, a, rounding)

    def slacks(self, margins: Floats, rho: float, X: Floats, y: Floats | None) -> Floats | None:
        structure = self.structure
        if margins.ndim == 2 and not (structure.entry_cap or structure.slope):
            margins = margins.min(axis=1)  # the rivals of a row share its slack
        short = -self.normality(margins, rho, X)
        if self.sample.targets is not None:
            short = short + self.gain * y  # type: ignore[operator]
        return np.maximum(np.abs(short) - structure.tube if self.is_signed else short, 0)

    def normality(self, scores: Floats, rho: float, X: Floats) -> Floats:
        weight = self.structure.diagonal
        return self.gain * (scores - rho - (weight * self._diagonal_at(X) if weight else 0))

    def _diagonal_at(self, X: Floats) -> Floats:
        kernel, known = self.sample.kernel, self.sample.X
        if not kernel.is_precomputed:
            return kernel.diagonal(X)
        own = kernel.gram(known, known).diagonal()
        values = {row.tobytes(): value for row, value in zip(known, own, strict=True)}
        if any(row.tobytes() not in values for row in X):
            raise InputError(
                "A new point's score needs k(x, x), which a precomputed row does not hold. Pass "
                "the kernel as a function; or, if k(x, x) is constant, use OneClass."
            )
        return np.array([values[row.tobytes()] for row in X])

    def _slopes(self, point: Point, a: Floats) -> Floats:
        """How fast the primal changes with each margin."""
        return a

    def _floor(self, point: Point, a: Floats) -> float:
        """What a gap is measured against, if the optimum is zero; otherwise 0."""
        return 0.0
