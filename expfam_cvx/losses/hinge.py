"""Piecewise linear losses: hard and soft margins, the nu-trick, and the epsilon tube."""

from dataclasses import replace

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.losses.base import LIMITED_GAP, Loss
from expfam_cvx.losses.closed_form import ClosedForm
from expfam_cvx.losses.optima.hinge import HingeOptima
from expfam_cvx.spaces import Point


class Hinge(ClosedForm):
    """The dual is a quadratic program over `dual_set`, whose caps are the hinge's slopes."""

    def value(self, surplus: Floats) -> float:
        if not self.has_slacks:
            return 0.0
        entry_cap, row_cap = self.caps
        short = np.maximum(self._shortfall(surplus), 0)
        if np.isinf(row_cap[0]):
            return float(np.vdot(entry_cap, short))
        if np.isinf(entry_cap[0, 0]):
            return float(row_cap @ short.max(axis=1))
        # Under both caps, a row's largest shortfalls are paid for first.
        filled = np.minimum(np.cumsum(entry_cap, axis=1), row_cap[:, None])
        return float(np.vdot(np.diff(filled, axis=1, prepend=0), -np.sort(-short, axis=1)))

    def conjugate(self, a: Floats) -> float:
        return float(np.sum(self.linear * a) - self.structure.tube * np.abs(a).sum())

    def primal(self, point: Point) -> float:
        """Without slacks, theta grows until the margins fit."""
        if self.has_slacks:
            return super().primal(point)
        margins, asked = self.space.margins(point.theta, point.b), self.linear + point.rho
        is_short = margins < asked
        if np.any(margins[is_short] <= 0):
            return np.inf
        stretch = np.divide(asked, margins, out=np.ones_like(margins), where=is_short).max()
        return super().primal(point if stretch == 1 else point.stretched(stretch))

    def best_rho(self, point: Point) -> float:
        """A weighted quantile of the margins."""
        structure = self.structure
        if structure.total is None:
            return 0.0
        levels = self.space.margins(point.theta, point.b) - self.linear
        cap = structure.row_cap or structure.entry_cap or np.inf
        levels = levels.min(axis=1, keepdims=True) if structure.row_cap else levels
        order = np.argsort(levels, axis=None)
        filled = np.cumsum(np.broadcast_to(cap * self.weights[:, None], levels.shape).flat[order])
        rho = float(levels.flat[order[np.searchsorted(filled[:-1], structure.total)]])
        return max(rho, self.least_rho)

    def grows_into(self, other: Loss, factor: float) -> bool:
        own, has_two_classes = self.structure, self.shape[1] == 1 and not self.layout.own.all()
        entry_cap, row_cap = (cap and factor * cap for cap in (own.entry_cap, own.row_cap))
        is_soft = self.has_slacks and not (self.has_rho or np.ndim(self.linear))
        scaled = replace(own, entry_cap=entry_cap, row_cap=row_cap)
        return has_two_classes and is_soft and getattr(other, "structure", None) == scaled

    def optima(self, point: Point) -> HingeOptima:
        return HingeOptima(self, point)

    def _shortfall(self, surplus: Floats) -> Floats:
        return np.abs(surplus) - self.structure.tube if self.is_signed else -surplus

    def _slopes(self, point: Point, a: Floats) -> Floats:
        """At a hinge, the steep side counts."""
        if not self.has_slacks:
            return a
        entry_cap, row_cap = self.caps
        at_hinge = np.abs(self._shortfall(self.surplus(point))) < self.noise(point)
        return np.where(at_hinge, np.minimum(entry_cap, row_cap[:, None]), a)

    def _floor(self, point: Point, a: Floats) -> float:
        space = self.space
        if self.total is None:
            return 0.0
        if self.structure.diagonal:  # a ball has no radius only if it holds a single point
            return 0.0 if np.ptp(self.sample.patterns, axis=0).any() else float(np.max(self.linear))
        if space.v_vanishes(a):
            return float(self.total * space.sizes.max()) ** 2
        if point.theta.any() or not space.v_vanishes(a, 10 / LIMITED_GAP):
            return 0.0
        # Too near zero for a relative proof. It must then be negligible beside the data's spread,
        # which, unlike the kernel's size, an offset does not inflate.
        some = np.arange(0, len(space.basis.diagonal), 1 + len(space.basis.diagonal) // 200)
        block = space.basis.block(some, some)
        return self.total**2 * float(block.diagonal().mean() - block.mean())
