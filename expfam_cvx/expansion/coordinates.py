"""The variables in which a form is stated, and the matrices that take them to the scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.sparse import dense
from expfam_cvx.expansion.basis import Factor
from expfam_cvx.expansion.features import Features
from expfam_cvx.expansion.gram import Gram
from expfam_cvx.expansion.point import Point
from expfam_cvx.expansion.sample import Sample
from expfam_cvx.expansion.space import Space


@dataclass(frozen=True, eq=False)
class Coordinates:
    """Coefficients w, and the free parts of the intercepts.

    w is "alpha" in the kernel expansion, "theta" on explicit features, or "u" in an orthonormal
    basis. Unless `is_centred`, the intercepts are those at the origin.
    """

    sample: Sample
    name: Literal["alpha", "theta", "u"]
    is_centred: bool = True
    given_factor: Factor | None = None
    """A basis for u, in place of the space's own."""
    given_gram: Floats | None = None
    """The matrix that takes alpha to the scores, in place of K."""
    n_terms: int | None = None
    """Where alpha weighs only the first patterns, how many. The others' coefficients are 0."""

    @property
    def terms(self) -> slice:
        return slice(self.n_terms)

    @cached_property
    def space(self) -> Space:
        sample = self.sample
        space = sample.space
        if space.features is None or (self.is_centred and self.name != "alpha"):
            return space
        if self.name == "alpha":
            return Space(Gram(sample.kernel, sample.patterns), space.layout, space.has_intercept)
        return Space(Features(sample.raw_features), space.layout, space.has_intercept)

    @property
    def factor(self) -> Factor:
        return self.given_factor or self.space.basis.factor

    @cached_property
    def orthonormal(self) -> Floats:
        """The features in the basis in which |theta| is measured."""
        features = self.space.features
        is_explicit = self.name == "theta" and features is not None
        return dense(features) if is_explicit else self.factor.matrix

    @property
    def functions(self) -> Floats:
        """What w weighs, with a row for each pattern."""
        if self.name != "alpha":
            return self.orthonormal
        gram = self.space.basis.matrix if self.given_gram is None else self.given_gram  # type: ignore[attr-defined]
        return gram[:, self.terms]

    @property
    def shape(self) -> tuple[int, int]:
        mixing = self.space.layout.mixing
        if self.name == "alpha":
            return len(self.space.basis.diagonal[self.terms]), len(mixing)
        return self.orthonormal.shape[1], mixing.shape[1]

    @cached_property
    def intercept_axes(self) -> Floats:
        """The k intercepts, which sum to zero, in terms of k - 1 variables; or of none."""
        layout = self.space.layout
        axes = np.array([[-0.5], [0.5]]) if layout.is_flat else layout.zero_sum_axes()
        return axes if self.space.has_intercept else axes[:, :0]

    def design(self, with_own: bool = False) -> tuple[Floats, Floats]:
        """How the flat margins depend on the flat w, and on the intercepts' variables.

        `with_own` follows each row's margins with the score of its own class.
        """
        of_alpha = self.name == "alpha"
        on_w = self.space.layout.on_weights(self.functions, of_alpha=of_alpha, with_own=with_own)
        return on_w.reshape(-1, on_w.shape[-1]), self.on_intercepts(with_own)

    def on_intercepts(self, with_own: bool = False) -> Floats:
        """The second part of `design`, which needs no kernel."""
        on_b = self.space.layout.on_intercepts(with_own=with_own)
        return on_b.reshape(-1, on_b.shape[-1]) @ self.intercept_axes

    def alpha(self, w: Floats) -> Floats:
        """Where w is alpha, that with a row for every pattern."""
        return np.pad(w, [(0, len(self.space.basis.diagonal) - len(w)), (0, 0)])

    def theta(self, w: Floats) -> Floats:
        """The theta of the sample's own space."""
        if self.name != "alpha":
            return w if self.name == "theta" else self.factor.theta(w)
        outputs = self.alpha(w) @ self.space.layout.mixing
        is_explicit = self.sample.space.features is not None
        return self.sample.raw_features.T @ outputs if is_explicit else outputs

    def shift(self, theta: Floats) -> Floats | float:
        """The intercepts of the sample's own space, less those of these coordinates."""
        return 0.0 if self.space is self.sample.space else self.sample.space.offset(theta)

    def of(self, point: Point) -> tuple[Floats, Floats]:
        """A point's w, and its intercepts' variables."""
        if self.name == "u":
            w = self.factor.coordinates(point.theta)
        else:
            w = point.theta if self.name == "theta" else point.alpha[self.terms]
        return w, self.of_intercepts(point.b - self.shift(point.theta))

    def of_intercepts(self, b: Floats) -> Floats:
        """The variables of k intercepts."""
        return np.linalg.pinv(self.intercept_axes) @ (b - b.mean())
