"""Given a face of the dual, find b and rho, and the bounds that are worth leaving."""

from dataclasses import dataclass

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx.certificate import DualSet


@dataclass(frozen=True, eq=False)
class Pricing:
    """The optimality conditions at multipliers `a`, of which `moving` are not held on a bound.

    `full` rows are held at their cap. The gradient is M - linear - rho, without b and rho.
    """

    dual_set: DualSet
    a: Floats
    moving: Mask
    full: Mask

    @classmethod
    def at(cls, dual_set: DualSet, a: Floats) -> "Pricing":
        """With everything held that is on a bound."""
        moving = dual_set.is_free(a)
        return cls(dual_set, a, moving, dual_set.is_full(a) & moving.any(axis=1))

    def violations(self, gradient: Floats, thresholds: Floats) -> Floats:
        """For each row, its worst breach of the conditions; negative where it has room to spare."""
        pushing, rows_pushing = self.pressures(gradient, thresholds)
        worst = np.where(self.moving, np.abs(pushing), pushing).max(axis=1)
        return np.where(self.full, np.maximum(worst, rows_pushing), worst)

    def gap(self, gradient: Floats, thresholds: Floats) -> float:
        """An estimate of the relative gap, for progress reports."""
        dual_set, a = self.dual_set, self.a
        value = abs(np.vdot(a, gradient - dual_set.structure.linear)) / 2
        beyond = self._with_thresholds(gradient, thresholds)
        short, caps = np.maximum(-beyond, 0), dual_set.entry_cap
        if np.isinf(caps[0, 0]):
            short, caps = short.max(axis=1), dual_set.row_cap
        gap = np.vdot(a, beyond) + np.sum(short * (caps if np.isfinite(caps.flat[0]) else a.max()))
        return float(abs(gap) / (value + abs(gap))) if value else 1.0

    def pressures(self, gradient: Floats, thresholds: Floats) -> tuple[Floats, Floats]:
        """How hard each entry, and each full row, pushes to leave its bound; <= 0 at an optimum.

        For a moving entry it is the error in its equation. `thresholds` are (b, rho).
        """
        gradient = self._with_thresholds(gradient, thresholds)
        level = self._row_means(gradient)
        gradient -= level[:, None]
        return np.where(self.a > 0, gradient, -gradient), level

    def thresholds(self, gradient: Floats, guess: Floats) -> Floats:
        """The (b, rho) that fit the moving entries. What those leave open is centred."""
        dual_set, entries = self.dual_set, np.flatnonzero(self.moving)
        k = dual_set.layout.n_classes
        # The first class keeps its intercept, since only differences matter.
        unknown = np.array([False, *[dual_set.has_intercept] * (k - 1), dual_set.total is not None])
        if not unknown.any():
            return guess
        equations = self._within_rows(dual_set.equations(entries)[:, unknown], entries)
        values, axes = np.linalg.eigh(equations.T @ equations)
        known = values > 1e-9
        thresholds = guess.copy()
        for _ in range(2):  # the second pass removes the rounding of the first
            errors = gradient.flat[entries] + dual_set.equations(entries) @ thresholds
            pull = axes[:, known].T @ (equations.T @ self._within_rows(errors[:, None], entries))
            thresholds[unknown] -= axes[:, known] @ (pull[:, 0] / values[known])
        for axis in _separated(axes[:, ~known].T, k == 2 and unknown.sum() == 2):
            direction = np.zeros_like(thresholds)
            direction[unknown] = axis
            thresholds += self._centre(gradient, thresholds, direction) * direction
        return thresholds

    def _with_thresholds(self, gradient: Floats, thresholds: Floats) -> Floats:
        return gradient + self.dual_set.layout.intercept_margins(thresholds[:-1]) - thresholds[-1]

    def _centre(self, gradient: Floats, thresholds: Floats, direction: Floats) -> float:
        """The middle of the interval along `direction` in which nothing pushes; or its one end."""
        now, rates = (
            np.concatenate([entries[~self.moving], rows[self.full]])
            for entries, rows in (
                self.pressures(gradient, thresholds),
                self.pressures(np.zeros_like(gradient), direction),
            )
        )
        rising, falling = rates > 1e-9, rates < -1e-9
        high = np.min(-now[rising] / rates[rising], initial=np.inf)
        low = np.max(-now[falling] / rates[falling], initial=-np.inf)
        ends = [end for end in (low, high) if np.isfinite(end)]
        return float(np.mean(ends)) if ends else 0.0

    def _row_means(self, values: Floats) -> Floats:
        """The mean over each full row's moving entries: minus the multiplier of its cap."""
        if not self.full.any():
            return np.zeros(len(values))
        counted = self.moving & self.full[:, None]
        return np.sum(values * counted, axis=1) / np.maximum(counted.sum(axis=1), 1)

    def _within_rows(self, values: Floats, entries: Indices) -> Floats:
        """Rows of values for sorted entries, less their mean in each full row."""
        if not len(entries) or not self.full.any():
            return values
        rows, first, counts = np.unique(
            entries // self.a.shape[1], return_index=True, return_counts=True
        )
        means = np.add.reduceat(values, first) * (self.full[rows] / counts)[:, None]
        return values - means.repeat(counts, axis=0)


def _separated(axes: Floats, has_two_thresholds: bool) -> Floats:
    """With two classes, b and rho, each class has its own threshold, to be centred on its own."""
    return np.array([[1.0, 1.0], [1.0, -1.0]]) if has_two_thresholds and len(axes) == 2 else axes
