"""The loss of a statement: its optimum, its bounds and its dual, from its cone program alone."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Literal

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import EPS, TINY, Floats, Indices, Mask
from expfam_cvx._support.inputs import listing
from expfam_cvx._support.rounding import UNIT, Enclosure
from expfam_cvx.errors import InputError
from expfam_cvx.kernels.balls import is_only_a_matrix
from expfam_cvx.losses.base import CERTIFIED_GAP, LIMITED_GAP, Bracket, Loss, ratio
from expfam_cvx.losses.conic import ConeProgram, Pair, polish
from expfam_cvx.losses.conic.cones import Zero
from expfam_cvx.losses.conic.polish import stepped
from expfam_cvx.losses.decrement import whole_span
from expfam_cvx.losses.evaluation import MOST_BALLS, Evaluation, Terms
from expfam_cvx.losses.general.additions import added_to_scores
from expfam_cvx.losses.general.canonical import Canonical
from expfam_cvx.losses.general.optima import StatementOptima, without_room
from expfam_cvx.losses.general.printing import as_typed
from expfam_cvx.losses.general.proof import Proof
from expfam_cvx.losses.general.tied import Tied
from expfam_cvx.objectives import DualStructure, Objective, name_of
from expfam_cvx.spaces import Coordinates, Factor, Gram, Point, Sample
from expfam_cvx.spaces.basis import pivoted_cholesky
from expfam_cvx.spaces.choice import groups_of, indicators, is_wide

HIDDEN_RANK = 16 * EPS
"""K's diagonal is raised by this share, which gives it all the rank that its rounding could hide."""
PLAINLY_INDEPENDENT = 1e-10
"""A singular value of unit columns that no rounding of theirs could have made."""
CLEARANCES = 1 / 16, 1 / 4, 1, 4, 16
"""By how many typical roundings margins are moved off their kinks, in turn."""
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
        self.name, self._is_novelty = name_of(objective), not objective.labelled
        self.canonical = canonical = Canonical(sample, objective.primal)
        if canonical.written.minimize is None:
            raise InputError(f"{self.name} must return Program(minimize=...), not maximize=.")
        if canonical.uses("a") or not canonical.uses("margins", "scores", "theta", "alpha"):
            raise InputError(
                f"{self.name} is not over the problem's variables. A primal uses model.margins, "
                "model.f or model.scores, and not model.a."
            )
        if (self.weights != 1).any() and not (
            canonical.reads("weights") or canonical.ignores_repeats
        ):
            raise InputError(
                f"The rows have weights, and {self.name} does not use model.weights, so they would "
                "be ignored. Weigh each row's loss: write cp.sum(model.weights @ losses) in place "
                "of cp.sum(losses). Class weights are part of them."
            )
        self.shape = self.layout.shape[0], self.layout.shape[1] + canonical.uses("scores")
        self.gain, self.has_rho = canonical.gain or 1.0, canonical.uses("rho")
        self.has_balance &= not canonical.uses("b", "scores") and canonical.gain is not None
        self.is_plain = not canonical.uses("theta", "alpha", "scores", "b")
        """Whether it sees only the margins and |theta|, as a closed form does."""

    @cached_property
    def scale(self) -> float | None:  # type: ignore[override]
        gain = self.canonical.gain
        return gain * self._variance if gain and self._variance else None

    @cached_property
    def why_no_scores(self) -> str | None:  # type: ignore[override]
        if self.why_no_boundary:
            return None  # f itself is then all that is offered
        has_classes = not self._is_novelty and self.sample.targets is None
        variable = added_to_scores(self.canonical, has_classes, has_labels=not self._is_novelty)
        if variable is None:
            return None
        name = as_typed(variable, self.canonical.model)
        if name == "variable":
            name = f"a variable of shape {variable.shape}, which has no name=,"
        return (
            f"{self.name} adds {name} to the scores, and predictions would leave it out. For an "
            "intercept, use model.f with intercept=True. Otherwise add the variable's value yourself "
            "to the scores that theta or primal_alpha gives."
        )

    @cached_property
    def why_no_boundary(self) -> str | None:  # type: ignore[override]
        if not self._is_novelty:
            return None
        if self.canonical.reads("diagonal"):
            return (
                f"{self.name} uses model.diagonal, so f(x) = rho need not be its boundary. Compare "
                "decision_function with what your statement asks, or use EnclosingBall."
            )
        if self.has_rho:
            return None
        own = [as_typed(each) for each in self.canonical.own_variables if each.size == 1]
        in_place = f" in place of {listing(own)}" if own else ""
        return (
            f"{self.name} does not use model.rho, so the boundary f(x) = rho is not known. Write "
            f"model.rho for the threshold{in_place}. A fixed one is a constraint, model.rho == 1."
        )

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

    @cached_property
    def kernel_free(self) -> Tied:
        """The statement with theta = 0, and with a length that is tied to nothing."""
        on_b = self._on_intercepts
        meanings = {"norm": np.zeros((1, 1)), "b": self.coordinates.intercept_axes}
        return Tied(self.canonical, np.zeros((len(on_b), 1)), on_b, meanings)

    @cached_property
    def literal_coordinates(self) -> Coordinates:
        """Those whose functions have lost nothing to centring, rotation or a cut in rank.

        Where no such functions can be held, each distinct point gets one to itself. Those express
        all that the kernel does, and for a strictly positive definite kernel no more.
        """
        sample, coordinates = self.sample, self.coordinates
        if coordinates.name == "alpha":
            groups = groups_of(sample.patterns)
            gram = coordinates.functions * (1 + HIDDEN_RANK * (groups[:, None] == groups))
            return replace(coordinates, given_gram=gram)
        if coordinates.name == "theta" or not (self.space.features is None or is_wide(self.space)):
            return Coordinates(sample, "theta", is_centred=False)
        if is_only_a_matrix(sample.kernel):
            return replace(coordinates, given_factor=None)
        return replace(coordinates, given_factor=Factor(indicators(groups_of(sample.patterns))))

    @cached_property
    def literal(self) -> Tied:
        """The statement in `literal_coordinates`. Unless it uses the weights, they have no length."""
        tied = self._tie(self.literal_coordinates)
        if self.canonical.uses("theta", "alpha"):
            return tied
        return replace(tied, meanings=tied.meanings | {"norm": np.zeros((1, tied.on_w.shape[1]))})

    @cached_property
    def has_true_rank(self) -> bool:
        """Whether the functions of `literal` plainly span all that the kernel's true ones do.

        What is dependent among them to within rounding is then dependent in truth.
        """
        if is_only_a_matrix(self.sample.kernel):
            return True
        if (span := whole_span(self.sample)) is None:
            return False
        functions = self.literal_coordinates.functions
        functions = functions / np.maximum(np.linalg.norm(functions, axis=0), TINY)
        centred = self.layout.centre(functions, self.space.has_intercept)[0]
        rank = np.linalg.matrix_rank(centred, tol=PLAINLY_INDEPENDENT)
        return bool(rank >= span.basis.factor.matrix.any(axis=0).sum())

    def optimum(self, start: Point, expired: Callable[[], bool]) -> tuple[Point, Bracket]:
        """Where refinement leads from `start`, with true zeros, and its bracket."""
        return self.answer(polish(self.tied.program, self.lifted(start), expired), expired)

    def answer(self, pair: Pair, expired: Callable[[], bool]) -> tuple[Point, Bracket]:
        """The point of a refined pair, and its bracket.

        Rounding puts half of the margins that sit on a kink on its steep side, where a large C
        magnifies it. If that spoils the proof, they are moved clear by a few roundings.
        """
        program = self.tied.program
        point, proof = self._proved(pair)
        best = point, proof.bracket
        is_near = np.isfinite(proof.bracket.lower) and program.error(pair) <= LIMITED_GAP
        for roundings in CLEARANCES if is_near else ():
            if self._doubt(best[1]) <= CERTIFIED_GAP or expired():
                break
            moved, again = self._proved(self._cleared(pair, point, proof.entries, roundings))
            best = min(best, (moved, again.bracket), key=lambda found: self._doubt(found[1]))
        return best

    def bracket(self, point: Point) -> Bracket:
        return self._bracket(self.tied, *self.coordinates.of(point), point)

    def bracket_on_ray(self, point: Point) -> Bracket:
        """The bracket of a plain statement, with no factor of K.

        Without a prior, it is only among the multiples of the point's theta.
        """
        length = self.space.squared_norm(point.theta) ** 0.5
        on_w = self.space.margins(point.theta).reshape(-1, 1) / (length or 1)
        tied = Tied(self.canonical, on_w, self._on_intercepts, {"norm": np.eye(1)}, is_ray=True)
        return self._bracket(tied, np.array([length]), self.intercept_variables(point.b), point)

    def lifted(self, point: Point, exactly: bool = False) -> Pair:
        """A point, with the statement's other variables and multipliers."""
        places, values = self.tied.placed(self._entries(point), *self.coordinates.of(point))
        return _lift(self.tied, places, values, point.a, exactly)

    def point_at(self, pair: Pair) -> Point:
        tied, coordinates = self.tied, self.coordinates
        a, pull, w = pair.z[: len(tied.entries)], tied.pull(pair.z), pair.x[tied.w]
        v = tied.on_w.T @ pull
        scale = self._variance or (w @ v) / (v @ v or 1)
        is_along_v = self._variance or np.linalg.norm(w - scale * v) <= PARALLEL * np.linalg.norm(w)
        a, w = a.reshape(self.shape), w.reshape(coordinates.shape)
        alpha = self.space.alpha(scale * pull.reshape(self.shape)) * w.any()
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

    def ever_tighter(self, point: Point, at_origin: Floats, is_by_alpha: bool) -> Iterator[Terms]:
        """A point's scores and length, with proved errors, in finer and finer arithmetic."""
        is_small = len(point.alpha) ** 2 <= MOST_BALLS
        is_used = point.a.any(axis=1) | point.alpha.reshape(len(point.a), -1).any(axis=1)
        rows = np.flatnonzero(is_used | is_small)
        sample, point = replace(self.sample, targets=None), replace(point, rho=0.0)
        evaluation = Evaluation(
            sample, DualStructure(scale=None), 0.0, point, at_origin, is_by_alpha
        )
        return evaluation.ever_tighter(lambda _: rows)

    def entries_in(self, terms: Terms) -> Enclosure:
        """The margins, and each row's own score if scores are used."""
        if not self.canonical.uses("scores"):
            return terms.surplus
        own = np.arange(self.shape[0]), self.layout.own
        parts = zip(terms.surplus, terms.scores, strict=True)
        return Enclosure(*(np.column_stack([margins, scores[own]]) for margins, scores in parts))

    def intercept_variables(self, b: Floats) -> Floats:
        return np.linalg.pinv(self.coordinates.intercept_axes) @ (b - b.mean())

    def noise(self, point: Point) -> Floats:
        """The typical rounding error of each row's entries, as a column."""
        space, b = self.space, np.abs(point.b) + np.abs(self.space.offset(point.theta))
        if self.canonical.uses("alpha"):
            return self.coordinates.space.noise(point.alpha @ self.layout.mixing, b)
        return space.noise(point.theta, b)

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

    @cached_property
    def _variance(self) -> float | None:
        """theta over v of the whole pull, where a normal prior makes the two proportional."""
        precision = self.canonical.precision
        is_centred = self.coordinates.space is self.space
        is_prior = is_centred and not self.canonical.uses("theta", "alpha")
        return 1 / precision if precision and is_prior else None

    @property
    def _on_intercepts(self) -> Floats:
        return Coordinates(self.sample, "u").on_intercepts(self.canonical.uses("scores"))

    def _entries(self, point: Point) -> Floats:
        """The margins, and each row's own score if scores are used, in plain float64."""
        scores = self.space.scores(point.theta, point.b)
        if not self.canonical.uses("scores"):
            return self.layout.margins(scores)
        level = np.mean(point.b - self.space.offset(point.theta))  # the intercepts sum to zero
        own = scores[np.arange(len(scores)), self.layout.own] - level
        return np.column_stack([self.layout.margins(scores), own])

    def _proved(self, pair: Pair) -> tuple[Point, Proof]:
        pair.z[: len(self.tied.entries)] = self.tied.multipliers(pair)
        point = replace(self.point_at(pair), own=self.tied.own_part(pair))
        return point, Proof(self, self.tied, pair, point)

    def _cleared(self, pair: Pair, point: Point, entries: Enclosure, roundings: float) -> Pair:
        """The pair after a step from its true margins, to so many roundings inside each limit."""
        program, layers = self.tied.program, self.tied.layers
        x, doubts = pair.x.copy(), UNIT * np.abs(pair.x)
        x[layers] = entries.value.ravel()
        doubts[layers] += np.ravel(entries.error + self.noise(point))
        clearances = roundings * (abs(program.A) @ doubts + UNIT * np.abs(program.b))
        # The links hold of the true margins, whatever the factor's own rounding says.
        b = np.append(program.A[: layers.size] @ x, program.b[layers.size :])
        return stepped(replace(program, b=b), pair, x, clearances)

    def _doubt(self, found: Bracket) -> float:
        """The error, if a failed constraint were paid for at the objective's steepest slope."""
        gap = abs(found.upper - found.lower) + found.violation + found.noise
        steep = found.feasibility * np.abs(self.tied.program.q).max()
        return ratio(gap + steep, found.size) if np.isfinite(gap) else np.inf

    def _bracket(self, tied: Tied, w: Floats, b: Floats, point: Point) -> Bracket:
        """The statement's own variables are those that go with a, or else the best for the point."""
        places, values = tied.placed(self._entries(point), w, b)
        if self.has_rho:
            places = np.append(places, self.canonical.columns("rho"))
            values = np.append(values, point.rho)
        pair = _lift(tied, places, values, point.a, exactly=True)
        pair.x[places] = values
        found = Proof(self, tied, pair, point).bracket
        if not self.canonical.own_variables or found.gap <= CERTIFIED_GAP * found.size < np.inf:
            return found
        again = Proof(self, tied, Pair(_best_with(tied, places, values), pair.z), point).bracket
        return min(found, again, key=lambda each: each.upper + each.violation)


def _lift(tied: Tied, places: Indices, values: Floats, a: Floats, exactly: bool) -> Pair:
    untied = tied.untied(places, values, a)
    pair = untied.interior_point() or Pair(np.zeros(len(untied.q)), np.zeros(len(untied.b)))
    pair = polish(untied, pair) if exactly else pair
    return Pair(pair.x, np.append(a, pair.z))


def _best_with(tied: Tied, places: Indices, values: Floats) -> Floats:
    """x with these entries held, and the best of the others."""
    program, n = tied.program, len(tied.entries)
    x = np.zeros(len(program.q))
    x[places] = values
    rest = np.setdiff1d(range(len(x)), places)
    q, b = (program.q + program.P @ x)[rest], (program.b - program.A @ x)[n:]
    cones = Zero(program.cones[0].size - n), *program.cones[1:]
    pinned = ConeProgram(program.P[rest][:, rest], q, program.A[n:][:, rest], b, cones)
    if (pair := pinned.interior_point()) is not None:
        x[rest] = polish(pinned, pair).x
    return x
