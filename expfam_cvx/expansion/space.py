"""The two linear maps that every objective is written in: theta -> margins, and a -> v(a)."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices
from expfam_cvx._support.sparse import Table, is_sparse, squared_norms
from expfam_cvx.expansion.basis import VANISHING_ROUNDINGS, Basis, Factor
from expfam_cvx.expansion.features import Features
from expfam_cvx.expansion.layout import SIGNED_CODE, JointLayout, Layout
from expfam_cvx.expansion.sparse_features import SparseFeatures


@dataclass(frozen=True, eq=False)
class Space:
    """A basis and a layout, over the rows of positive weight. Intercepts b are always k numbers."""

    basis: Basis
    layout: Layout
    has_intercept: bool
    mean: Floats | None = None
    """What was taken from explicit features to centre them. b is then the intercept there."""

    @classmethod
    def explicit(
        cls, features: Table, layout: Layout, has_intercept: bool, roundings: int = 0
    ) -> Space:
        """A space of explicit features, centred so that an offset in exact ones costs no digits."""
        if is_sparse(features):
            return cls(SparseFeatures(features, roundings), layout, has_intercept)
        centred, mean = layout.centre(features, has_intercept)
        magnitudes = np.abs(features) if roundings else None
        if isinstance(layout, JointLayout):  # its centring subtracts twice
            magnitudes = np.abs(features) + np.abs(layout.centre(features, False)[0])
            roundings = 1
        basis = Features(centred, np.sqrt(squared_norms(features.T)), magnitudes, roundings)
        return cls(basis, layout, has_intercept, mean)

    @property
    def features(self) -> Floats | None:
        """The features, where they are explicit: centred, unless they are sparse."""
        return self.basis.matrix if isinstance(self.basis, Features) else None

    @property
    def is_sparse(self) -> bool:
        return isinstance(self.basis, SparseFeatures)

    def scores(self, theta: Floats, b: Floats | float = 0) -> Floats:
        return self.layout.scores(self.basis.outputs(theta)) + b

    def margins(self, theta: Floats, b: Floats | float = 0) -> Floats:
        if self.layout.is_flat:  # its one output is the difference of the two scores
            shift = b[1] - b[0] if isinstance(b, np.ndarray) else 0
            return self.layout.sign * (self.basis.outputs(theta) + shift)
        return self.layout.margins(self.scores(theta, b))

    def alpha(self, a: Floats) -> Floats:
        """The coefficients of v(a) in the kernel expansion."""
        return self.layout.alpha_of(a)

    def expand(self, alpha: Floats) -> Floats:
        """The theta of a kernel expansion."""
        return self.basis.expand(np.dot(alpha, self.layout.mixing))

    def v(self, a: Floats) -> Floats:
        """sum a[i, y] (phi(x_i, y_i) - phi(x_i, y))."""
        return self.expand(self.alpha(a))

    def v_vanishes(self, a: Floats, roundings: float = VANISHING_ROUNDINGS) -> bool:
        """Whether v(a) is zero to within the rounding of its terms."""
        alpha = self.alpha(a)
        if self.layout.is_flat:
            return self.basis.vanishes(alpha, np.abs(alpha[:, 0]), roundings)
        mixing = self.layout.mixing
        sizes = (np.abs(alpha) @ np.abs(mixing)).max(axis=1)
        return self.basis.vanishes(alpha @ mixing, sizes, roundings)

    def inner(self, theta: Floats, other: Floats) -> float:
        return float(np.vdot(other, self.basis.pairing(theta)))

    def squared_norm(self, theta: Floats) -> float:
        return max(self.inner(theta, theta), 0.0)

    def gram(self, entries: Indices) -> Floats:
        """The dual's Hessian, |v(a)|^2 = a' Q a, on some flat entries."""
        return self.layout.gram(self.basis, entries)

    @cached_property
    def sizes(self) -> Floats:
        """For each entry, a bound on |phi(x_i, y_i) - phi(x_i, y)|."""
        lengths = np.sqrt(self.basis.diagonal)
        # Two flat codes differ by 1. Any others differ by at most twice the longest.
        if not self.layout.is_flat:
            reach = 2 * np.linalg.norm(self.layout.mixing, axis=1).max()
            lengths = reach * lengths.reshape(self.layout.shape[0], -1).max(axis=1)
        return self.layout.by_entry(lengths)

    def noise(self, theta: Floats, b: Floats) -> Floats:
        """The typical rounding error of each row's margins, as a column."""
        by_pattern = self.basis.noise(theta) @ np.abs(self.layout.mixing).max(axis=0)
        by_row = by_pattern.reshape(self.layout.shape[0], -1).max(axis=1, keepdims=True)
        return by_row + EPS * np.abs(b).max()

    def offset(self, theta: Floats) -> Floats:
        """The intercept at the mean, less the intercept at the origin."""
        if self.mean is None:
            return np.zeros(self.layout.n_classes)
        return self.layout.scores(self.mean @ theta)[0]

    def at_origin(self, theta: Floats, b: Floats) -> Floats:
        """The k intercepts as the user gets them: at the origin, and summing to zero."""
        moved = b - self.offset(theta) if self.has_intercept else np.zeros(len(b))
        if self.layout.is_flat:
            return (moved[1] - moved[0]) * SIGNED_CODE[:, 0]
        return moved - moved.mean()

    @cached_property
    def whitened(self) -> Whitened:
        """This space in explicit, centred, uncorrelated features."""
        if self.features is not None and not self.is_sparse:  # they are centred already
            outer = mean = None
            inner = self.basis.factor
        else:
            outer = self.basis.factor
            centred = Space.explicit(outer.matrix, self.layout, self.has_intercept)
            inner = centred.basis.factor
            mean = centred.mean @ inner.axes  # type: ignore[operator]
        space = Space(Features(inner.matrix), self.layout, self.has_intercept, mean)
        return Whitened(space, inner, outer)


@dataclass(frozen=True)
class Whitened:
    """A space with orthogonal features, and the way between it and the space that it came from."""

    space: Space
    inner: Factor
    """The principal axes of the centred features."""
    outer: Factor | None
    """What made dense features of a Gram matrix or of sparse rows, before that."""

    def enter(self, theta: Floats, b: Floats) -> tuple[Floats, Floats]:
        """The same margins, without the part of theta that changes none."""
        axes = self.space.layout.axes
        u = self.inner.coordinates(self.outer.coordinates(theta) if self.outer else theta)
        u = u @ axes @ axes.T
        return u, b + self.space.offset(u)

    def leave(self, u: Floats, b: Floats) -> tuple[Floats, Floats]:
        theta = self.inner.theta(u)
        return self.outer.theta(theta) if self.outer else theta, b - self.space.offset(u)
