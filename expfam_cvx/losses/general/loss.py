"""The loss of a statement: its optimum, its bounds and its dual, from its cone program alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import EPS, Floats, Indices, Mask
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import balls
from expfam_cvx.losses.base import CERTIFIED_GAP, LIMITED_GAP, Bracket, Loss, ratio
from expfam_cvx.losses.conic import ConeProgram, Pair, polish
from expfam_cvx.losses.evaluation import BITS, MOST_BALLS
from expfam_cvx.losses.general.canonical import Canonical
from expfam_cvx.losses.general.optima import StatementOptima, without_room
from expfam_cvx.losses.general.tied import Tied
from expfam_cvx.objectives import Objective, name_of
from expfam_cvx.spaces import Coordinates, Factor, Gram, Point, Sample
from expfam_cvx.spaces.basis import pivoted_cholesky
from expfam_cvx.spaces.choice import groups_of, indicators

PARALLEL = 1e-8
"""theta is a multiple of v(a) if no more than this share of it is left over."""


def coordinates_for(canonical: Canonical, sample: Sample, name: str | None = None) -> Coordinates:
    """The named coordinates, or the best that a statement has. Centring must change no meaning."""
    best: Literal["alpha", "theta", "u"] = "theta" if canonical.uses("theta") else "u"
    best = "alpha" if canonical.uses("alpha") else best
    return Coordinates(sample, name or best, is_centred=not canonical.uses("b", "scores"))  # type: ignore[arg-type]


class General(Loss):
    def __init__(self, sample: Sample, objective: Objective) -> None:
        super().__init__(sample)
        self.name = name_of(objective)
        self.canonical = canonical = Canonical(sample, objective.primal)
        if canonical.written.minimize is None:
            raise InputError(f"{self.name} must return Program(minimize=...), not maximize=.")
        if canonical.uses("a") or not canonical.uses("margins", "scores", "theta", "alpha"):
            raise InputError(
                f"{self.name} is not over the problem's variables. A primal uses model.margins, "
                "model.f or model.scores, and not model.a."
            )
        self.shape = self.layout.shape[0], self.layout.shape[1] + canonical.uses("scores")
        self.gain, self.has_rho = canonical.gain, canonical.uses("rho")
        self.has_balance &= not canonical.uses("b", "scores")
        self.knows_boundary = not canonical.reads("diagonal")
        self.is_plain = not canonical.uses("theta", "alpha", "scores", "b")
        """Whether it sees only the margins and |theta|, as a closed form does."""

    @cached_property
    def scale(self) -> float | None:  # type: ignore[override]
        precision = self.canonical.precision
        is_centred = self.coordinates.space is self.space
        is_prior = precision and is_centred and not self.canonical.uses("theta", "alpha")
        return self.gain / precision if precision and is_prior else None

    @cached_property
    def coordinates(self) -> Coordinates:
        coordinates, basis = coordinates_for(self.canonical, self.sample), self.space.basis
        if coordinates.name == "u" and isinstance(basis, Gram) and self.canonical.uses("norm"):
            # Large multipliers magnify what a factor leaves out, and a prior tames what it keeps.
            return replace(coordinates, given_factor=Factor(pivoted_cholesky(basis.matrix, 4)[0]))
        return coordinates

    @cached_property
    def tied(self) -> Tied:
        return self._tie(self.coordinates)

    @cached_property
    def spanned(self) -> Tied:
        """The same, where only the span of the features matters, and not their lengths.

        Distinct points then have independent features, however singular K looks in float64.
        """
        coordinates = self.coordinates
        if coordinates.name != "u" or self.canonical.precision is None:
            return self.tied
        if not self.sample.kernel.is_strictly_pd:
            return self._tie(replace(coordinates, given_factor=None))
        features = indicators(groups_of(self.sample.patterns))
        return self._tie(replace(coordinates, given_factor=Factor(features)))

    def optimum(
        self, start: Point | Pair, expired: Callable[[], bool], is_last: bool = False
    ) -> tuple[Point, Bracket]:
        """Where refinement leads from `start`, with true zeros, and its bracket."""
        program = self.tied.program
        pair = start if isinstance(start, Pair) else self.lifted(start)
        pair = polish(program, pair, expired, is_last)
        pair.z[: len(self.tied.entries)] = self.tied.multipliers(pair)
        own, first = self.canonical.program, program.cones[0].size
        self.canonical.unpack(pair.x[: len(own.q)], pair.z[first : first + len(own.b)])
        point = self.point_at(pair)
        return point, self._of_returned(_bounds(program, pair), pair, point)

    def bracket(self, point: Point) -> Bracket:
        return self._bracket(self.tied, *self.coordinates.of(point), point)

    def bracket_on_ray(self, point: Point) -> Bracket:
        """The bracket among the multiples of a point's theta, which needs no factor of K.

        For a plain statement, and a theta along v(a), that is the bracket of the whole problem.
        """
        length, coordinates = (
            self.space.squared_norm(point.theta) ** 0.5,
            Coordinates(self.sample, "u"),
        )
        on_w = self.space.margins(point.theta).reshape(-1, 1) / (length or 1)
        axes = coordinates.intercept_axes
        on_b = self.layout.incidence(np.arange(point.a.size)) @ axes
        tied = Tied(self.canonical, on_w, on_b, {"norm": np.eye(1)})
        b = np.linalg.pinv(axes) @ (point.b - point.b.mean())
        return self._bracket(tied, np.array([length]), b, point)

    def lifted(self, point: Point, exactly: bool = False) -> Pair:
        """A point, with the statement's other variables and multipliers."""
        places, values = self.tied.placed(self._entries(point), *self.coordinates.of(point))
        return _lift(self.tied, places, values, point.a, exactly)

    def point_at(self, pair: Pair) -> Point:
        tied, coordinates = self.tied, self.coordinates
        a, w = pair.z[: len(tied.entries)], pair.x[tied.w]
        v, a = tied.on_w.T @ a, a.reshape(self.shape)
        scale = self.scale or (w @ v) / (v @ v or 1)
        is_along_v = self.scale or np.linalg.norm(w - scale * v) <= PARALLEL * np.linalg.norm(w)
        w, alpha = w.reshape(coordinates.shape), self.space.alpha(scale * a) * w.any()
        if self.is_plain and not self.canonical.uses("norm"):
            w = w @ self.layout.axes @ self.layout.axes.T  # the rest changes no margin
        if coordinates.name == "alpha":
            alpha, theta = w, coordinates.theta(w)
        elif is_along_v and self.space.features is None:
            theta = self.space.expand(alpha)
        elif is_along_v:
            theta = coordinates.theta(w)
        else:
            theta = coordinates.theta(w)
            alpha = Point.from_theta(self.sample, a, theta, np.zeros(0)).alpha
        b = coordinates.intercept_axes @ pair.x[tied.b] + coordinates.shift(theta)
        rho = float(pair.x[self.canonical.columns("rho")]) if self.has_rho else 0.0
        return Point(a, alpha, theta, b, rho)

    def best_rho(self, point: Point) -> float:
        return self.point_at(self.lifted(point)).rho if self.has_rho else 0.0

    def optima(self, point: Point) -> StatementOptima:
        if not self.tied.program.is_quadratic:
            raise InputError(
                f"{self.name} is not a quadratic or a linear program, so the set of its optima is "
                "not known exactly. solve and compare apply to it."
            )
        return StatementOptima(self, point)

    def is_bound(self, a: Floats) -> Mask | None:
        return without_room(self, a) if self.tied.program.is_quadratic else None

    def _tie(self, coordinates: Coordinates) -> Tied:
        (n, columns), mixing = coordinates.shape, self.layout.mixing
        meanings = dict.fromkeys(("norm", "theta", "alpha"), sp.eye_array(n * columns))
        if coordinates.name == "alpha":
            meanings["norm"] = sp.kron(coordinates.orthonormal.T, mixing.T)
            if self.canonical.uses("theta"):
                meanings["theta"] = sp.kron(self.sample.raw_features.T, mixing.T)
        meanings["b"] = coordinates.intercept_axes
        return Tied(self.canonical, *coordinates.design(self.canonical.uses("scores")), meanings)

    def _entries(self, point: Point, outputs: Floats | None = None) -> Floats:
        """The margins, and each row's own score if scores are used, from the kernel itself."""
        outputs = self.space.basis.outputs(point.theta) if outputs is None else outputs
        scores = self.layout.scores(outputs) + point.b
        if not self.canonical.uses("scores"):
            return self.layout.margins(scores)
        level = np.mean(point.b - self.space.offset(point.theta))  # the intercepts sum to zero
        own = scores[np.arange(len(scores)), self.layout.own] - level
        return np.column_stack([self.layout.margins(scores), own])

    def _bracket(self, tied: Tied, w: Floats, b: Floats, point: Point) -> Bracket:
        places, values = tied.placed(self._entries(point), w, b)
        if self.has_rho:
            places = np.append(places, self.canonical.columns("rho"))
            values = np.append(values, point.rho)
        pair = _lift(tied, places, values, point.a, exactly=True)
        pair.x[places] = values
        found = _bounds(tied.program, pair)
        if np.isinf(found.upper):
            found = replace(found, upper=_value_at(tied, places, values))
        return replace(found, noise=found.noise + self._noise(point))

    def _of_returned(self, found: Bracket, pair: Pair, point: Point) -> Bracket:
        """A pair's bracket, widened by what the returned numbers differ from it in K itself."""
        basis, noise = self.space.basis, self._noise(point)
        change, by_norm = self._departure(pair, point, basis.outputs(point.theta))
        effect = by_norm - self.gain * float(point.a.ravel() @ change)
        beyond = np.abs(change).max() - 64 * self.space.noise(point.theta, point.b).max()
        missed = ratio(max(beyond, 0), np.abs(pair.x[self.tied.entries]).max())
        found = replace(found, lower=found.lower - missed * abs(found.lower))
        plain = _widened(found, effect, noise)
        is_affordable = isinstance(basis, Gram) and len(point.theta) ** 2 <= MOST_BALLS
        if is_affordable and CERTIFIED_GAP < _width(plain) <= LIMITED_GAP:
            return min(plain, *self._in_true_kernel(found, pair, point), key=_width)
        return plain

    def _in_true_kernel(self, found: Bracket, pair: Pair, point: Point) -> list[Bracket]:
        """The same with K's rounding measured, and again with the returned numbers' own value."""
        tied, basis = self.tied, self.space.basis
        assert isinstance(basis, Gram)
        with balls.precision(BITS):
            product = basis.in_balls(np.arange(len(point.theta))) * balls.as_matrix(point.theta)
            outputs = balls.entries(product).astype(float)
        change, by_norm = self._departure(pair, point, outputs)
        effect = by_norm - self.gain * float(point.a.ravel() @ change)
        largest = np.abs(outputs).max() + np.abs(point.b).max()
        noise = 4 * EPS * largest * self.gain * np.abs(point.a).sum()
        widened = _widened(replace(found, grain=self._noise(point)), effect, noise)
        held = tied.placed(pair.x[tied.entries] + change, pair.x[tied.w], pair.x[tied.b])
        own_value = _value_at(tied, *held) + by_norm
        return [widened, replace(widened, upper=own_value, lower=found.lower + effect)]

    def _departure(self, pair: Pair, point: Point, outputs: Floats) -> tuple[Floats, float]:
        """The point's entries less the pair's, and what its |theta| adds to the pair's value."""
        tied, w = self.tied, pair.x[self.tied.w]
        change = self._entries(point, outputs).ravel() - pair.x[tied.entries]
        if not self.canonical.uses("norm"):
            return change, 0.0
        own = np.sum((tied.meanings["norm"] @ w) ** 2)
        steepness = self.gain * abs(point.a.ravel() @ tied.on_w @ w) / (2 * own or 1)
        paired = outputs if self.space.features is None else point.theta
        return change, float(steepness * (np.vdot(point.theta, paired) - own))

    def _noise(self, point: Point) -> float:
        return self.gain * float(np.linalg.norm(self.space.noise(point.theta, point.b) * point.a))


def _lift(tied: Tied, places: Indices, values: Floats, a: Floats, exactly: bool) -> Pair:
    untied = tied.untied(places, values, a)
    pair = untied.interior_point() or Pair(np.zeros(len(untied.q)), np.zeros(len(untied.b)))
    pair = polish(untied, pair) if exactly else pair
    return Pair(pair.x, np.append(a, pair.z))


def _bounds(program: ConeProgram, pair: Pair) -> Bracket:
    """A residual counts as so much more gap. Beyond a small one, its side is no bound at all."""
    with np.errstate(all="ignore"):
        found = program.bracket(pair)
    size = max(abs(found.upper), abs(found.lower))
    is_upper, is_lower = found.feasibility <= LIMITED_GAP, found.stationarity <= LIMITED_GAP
    residual = max(found.feasibility * is_upper, found.stationarity * is_lower)
    return replace(
        found,
        upper=found.upper if is_upper else np.inf,
        lower=found.lower - residual * size if is_lower else -np.inf,
    )


def _widened(found: Bracket, effect: float, noise: float) -> Bracket:
    upper, lower = found.upper + max(effect, 0), found.lower + min(effect, 0)
    return replace(found, upper=upper, lower=lower, noise=found.noise + noise)


def _width(found: Bracket) -> float:
    return ratio(abs(found.upper - found.lower) + found.noise, found.size)


def _value_at(tied: Tied, places: Indices, values: Floats) -> float:
    """The objective with these entries of x held, and the best of the others."""
    program, n = tied.program, len(tied.entries)
    x = np.zeros(len(program.q))
    x[places] = values
    rest, cones = np.setdiff1d(range(len(x)), places), tied.untied(places, values, x[:n]).cones
    q, b = (program.q + program.P @ x)[rest], (program.b - program.A @ x)[n:]
    pinned = ConeProgram(program.P[rest][:, rest], q, program.A[n:][:, rest], b, cones)
    if not len(rest) or (pair := pinned.interior_point()) is None:
        return np.inf
    return program.value(x) + _bounds(pinned, polish(pinned, pair)).upper
