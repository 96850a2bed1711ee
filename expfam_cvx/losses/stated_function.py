"""One unknown function of a statement: the coordinates that it is solved in, and its answer."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.expansion import Coordinates, Factor, Gram, Point
from expfam_cvx.expansion.basis import pivoted_cholesky
from expfam_cvx.expansion.space_choice import groups_of, indicators
from expfam_cvx.statements.tied import Part
from expfam_cvx.statements.usage import Usage, Values

PARALLEL = 1e-8
"""theta is a multiple of v(a) if no more than this share of it is left over."""
CUT_ROUNDINGS = 4
"""Under a prior, the factor of K leaves out only pivots of so few roundings. Tuned."""


def coordinates_for(usage: Usage, name: str = "u") -> Coordinates:
    """The named coordinates, unless the statement needs others. Centring must change no meaning."""
    sample = usage.sample
    features = sample.space.features
    is_centred = not (usage.uses("b") or usage.has_scores)
    if not usage.is_used:  # zero is then an optimal theta, and the only one under a prior
        axes = None if features is None else np.zeros((features.shape[1], 1))
        nothing = Factor(np.zeros((len(sample.space.basis.diagonal), 1)), axes)
        return Coordinates(sample, "u", is_centred, given_factor=nothing)
    if usage.uses("alpha"):  # it names the rows' coefficients, so further points get none
        n_terms = len(sample.of_data.space.basis.diagonal)
        return Coordinates(sample, "alpha", is_centred, n_terms=n_terms)
    if usage.uses("theta"):
        name = "theta"
    elif name == "theta" and features is None:
        name = "u"
    return Coordinates(sample, name, is_centred)  # type: ignore[arg-type]


class StatedFunction:
    def __init__(self, usage: Usage) -> None:
        self.usage = usage
        self.sample = usage.sample
        self.space = usage.sample.space
        self.sees_margins = not (usage.uses("theta", "alpha", "b") or usage.has_scores)
        """Whether the statement sees only its margins and its length."""

    @cached_property
    def coordinates(self) -> Coordinates:
        """Those in which it is solved."""
        coordinates = coordinates_for(self.usage)
        basis = self.space.basis
        is_factored = coordinates.name == "u" and self.usage.is_used and isinstance(basis, Gram)
        if is_factored and self.usage.uses("norm"):
            # Large multipliers magnify what a factor leaves out, and a prior tames what it keeps.
            factor, _ = pivoted_cholesky(basis.matrix, CUT_ROUNDINGS)  # type: ignore[attr-defined]
            return replace(coordinates, given_factor=Factor(factor))
        return coordinates

    @property
    def spanning(self) -> Coordinates:
        """The same, where only the span of the features matters, and not their lengths.

        Distinct points then have independent features, however singular K looks in float64.
        """
        coordinates = self.coordinates
        if coordinates.name != "u" or self.usage.precision is None or not self.usage.is_used:
            return coordinates
        if not self.sample.kernel.is_strictly_pd:
            return replace(coordinates, given_factor=None)
        features = indicators(groups_of(self.sample.patterns))
        return replace(coordinates, given_factor=Factor(features))

    @cached_property
    def variance(self) -> float | None:
        """theta over v of the whole pull, where a normal prior makes the two proportional."""
        precision = self.usage.precision
        is_centred = self.coordinates.space is self.space
        is_prior = is_centred and not self.usage.uses("theta", "alpha")
        return 1 / precision if precision and is_prior else None

    @cached_property
    def scale(self) -> float | None:
        """The same over v of the multipliers."""
        gain = self.usage.gain
        return gain * self.variance if gain and self.variance else None

    def point_at(self, part: Part, x: Floats, a: Floats, pull: Floats) -> Point:
        """From a tied program's variables, and this function's flat multipliers and pull."""
        coordinates = self.coordinates
        layout = self.space.layout
        a = a.reshape(self.usage.shape)
        w = x[part.w].reshape(coordinates.shape)
        alpha = self._alpha_of_pull(part, w.ravel(), pull)
        if self.sees_margins and not self.usage.uses("norm"):
            w = w @ layout.axes @ layout.axes.T  # the rest changes no margin
        if coordinates.name == "alpha":
            alpha = coordinates.alpha(w)
            theta = coordinates.theta(w)
        elif alpha is None:
            theta = coordinates.theta(w)
            alpha = Point.from_theta(self.sample, a, theta, np.zeros(0)).alpha
        elif self.space.features is None:
            theta = self.space.expand(alpha)
        else:
            theta = coordinates.theta(w)
        b = coordinates.intercept_axes @ x[part.b] + coordinates.shift(theta)
        rho = float(x[self.usage.columns("rho")]) if self.usage.uses("rho") else 0.0
        return Point(a, alpha, theta, b, rho)

    def entries(self, point: Point) -> Floats:
        """The margins, and each row's own score if scores are used, in plain float64."""
        layout = self.space.layout
        scores = self.space.scores(point.theta, point.b)
        if not self.usage.has_scores:
            return layout.margins(scores)
        level = np.mean(point.b - self.space.offset(point.theta))  # the intercepts sum to zero
        own = scores[np.arange(len(scores)), layout.own] - level
        return np.column_stack([layout.margins(scores), own])

    def values(self, point: Point) -> Values:
        """All that the statement's variables stand for, in plain float64."""
        norm = self.space.squared_norm(point.theta) ** 0.5
        b = self.space.at_origin(point.theta, point.b)
        return Values(self.entries(point), norm, point.theta, point.alpha, b, point.rho)

    def _alpha_of_pull(self, part: Part, w: Floats, pull: Floats) -> Floats | None:
        """The expansion that it gives, if theta is a multiple of v. That has its exact zeros."""
        if self.variance:
            scale = self.variance
        else:
            v = part.design.on_w.T @ pull
            scale = float((w @ v) / (v @ v or 1))
            if not np.linalg.norm(w - scale * v) <= PARALLEL * np.linalg.norm(w):
                return None
        return self.space.alpha(scale * pull.reshape(self.usage.shape)) * w.any()
