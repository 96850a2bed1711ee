"""The dual side of a statement's proof, in the true kernel.

A solver sees the kernel through a factor that is centred, rotated and cut at its numerical rank. A
bound on that program need be no bound on the statement, so the multipliers are judged in another.

- Where theta has a price, and only its length is seen, the kernel enters the dual through one
  number, |v(a)|. The rest of the dual has no kernel in it.
- Otherwise each weight has an equation of its own, and those are written in `General.literal`.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.rounding import UNIT, Enclosure, accurate_product
from expfam_cvx.losses.base import CERTIFIED_GAP, LIMITED_GAP
from expfam_cvx.losses.conic import ConeProgram, Pair
from expfam_cvx.losses.conic.duality import DualBound, dual_bound
from expfam_cvx.losses.evaluation import Terms
from expfam_cvx.losses.general.tied import Tied
from expfam_cvx.spaces import Point

if TYPE_CHECKING:
    from expfam_cvx.losses.general.loss import General

NO_BOUND = Enclosure(-np.inf, 0.0)


def dual_side(loss: General, tied: Tied, pair: Pair, has_objective: bool = True) -> DualSide:
    """The bound that a pair of `tied` gives. Without an objective, one above 0 is Farkas' proof."""
    canonical = loss.canonical
    if canonical.uses("theta", "alpha") or not canonical.uses("norm"):
        return ByColumns(loss, tied, pair, has_objective)
    if canonical.precision is not None:
        kind = ByLength if canonical.precision and has_objective else ByColumns
        return kind(loss, tied, pair, has_objective)
    price, length = _price_and_length(tied, pair)
    is_idle = price * length <= CERTIFIED_GAP * (np.abs(tied.program.b) @ np.abs(pair.z))
    return (ByColumns if is_idle else ByLength)(loss, tied, pair, has_objective)


class DualSide(ABC):
    def __init__(self, loss: General, tied: Tied, pair: Pair, has_objective: bool) -> None:
        self.loss, self.tied, self.pair, self.has_objective = loss, tied, pair, has_objective

    @abstractmethod
    def tighter(self, point: Point | None = None, terms: Terms | None = None) -> Enclosure:
        """The bound, in finer arithmetic at each call. `terms` are those of an optimal `point`."""

    def _program_of(self, tied: Tied) -> ConeProgram:
        program = tied.program
        if self.has_objective:
            return program
        return replace(program, P=sp.csr_array(program.P.shape), q=0 * program.q, offset=0.0)

    def _without_weights(self, other: Tied) -> Pair:
        """The pair in a program that has other weights w, and no bound on their length."""
        x, z = np.zeros(len(other.program.q)), np.zeros(len(other.program.b))
        x[: other.w[0]] = self.pair.x[: other.w[0]]
        z[: other.n_stated_rows] = self.pair.z[: other.n_stated_rows]
        return Pair(x, z)


class ByLength(DualSide):
    """Against multipliers a, a theta of length n gains at most n |v(a)|."""

    def __init__(self, loss: General, tied: Tied, pair: Pair, has_objective: bool) -> None:
        super().__init__(loss, tied, pair, has_objective)
        program = self._program_of(loss.kernel_free)
        if loss.canonical.precision is None:
            self._price, self._length = _price_and_length(tied, pair)
            q = program.q.copy()
            q[loss.canonical.columns("norm")[0]] -= self._price
            program = replace(program, q=q)
        self._rest = dual_bound(program, self._without_weights(loss.kernel_free))
        self._squares = iter(()) if self._rest is None else self._squares_of_v(self._rest)
        self._square = Enclosure(np.inf, 0.0)

    def tighter(self, point: Point | None = None, terms: Terms | None = None) -> Enclosure:
        if self._rest is None:
            return NO_BOUND
        self._square = next(self._squares, self._square)
        (value, error), (square, square_error) = self._rest.value, self._square
        if precision := self.loss.canonical.precision:
            gain = square / (2 * precision)
            return Enclosure(value - gain, error + square_error / (2 * precision) + 4 * UNIT * gain)
        # The statement has paid for the length already. What it still owes is of first order.
        least, most = np.sqrt([square, square + square_error]) - self._price
        if least > LIMITED_GAP * self._price:
            return NO_BOUND
        return Enclosure(
            value - self._length * max(least, 0), error + self._length * (most - least)
        )

    def _squares_of_v(self, rest: DualBound) -> Iterator[Enclosure]:
        """|v(a)|^2, for the exactly feasible multipliers, of which floats hold all but a rounding."""
        loss, space = self.loss, self.loss.space
        pull = loss.kernel_free.pull(rest.z).reshape(loss.shape)
        v = Point.from_multipliers(space, pull, 1.0, np.zeros(loss.layout.n_classes))
        doubts = (pull.shape[1] + 2) * UNIT * np.abs(loss.layout.spread(np.abs(pull)))
        lengths = np.sqrt(loss.sample.diagonal).reshape(len(pull), -1).max(axis=1)
        length_of_doubts = np.linalg.norm(loss.layout.mixing) * (lengths @ doubts.sum(axis=1))
        for terms in loss.ever_tighter(v, v.b, is_by_alpha=True):
            across = np.vdot(doubts, np.abs(terms.scores.value) + terms.scores.error)
            square, error = terms.squared_norm
            yield Enclosure(square, error + 2 * across + length_of_doubts**2)


class ByColumns(DualSide):
    """Each weight's slope must vanish, or be paid for by what the statement says of it."""

    def __init__(self, loss: General, tied: Tied, pair: Pair, has_objective: bool) -> None:
        super().__init__(loss, tied, pair, has_objective)
        # A ray is a program of its own, whose caller answers for the other directions.
        self._literal = literal = tied if tied.is_ray else loss.literal
        program = self._program_of(literal)
        has_weights = loss.canonical.uses("theta", "alpha")
        pair = pair if has_weights else self._without_weights(literal)
        self._found = dual_bound(program, pair)
        if self._found is None and not tied.is_ray and loss.has_true_rank:
            self._found = dual_bound(program, pair, doubtful=literal.w)

    def tighter(self, point: Point | None = None, terms: Terms | None = None) -> Enclosure:
        if self._found is None:
            return NO_BOUND
        value, error = self._found.value
        name = self.loss.literal_coordinates.name
        if point is None or terms is None or name == "u" or self.tied.is_ray:
            return Enclosure(value, error)
        # K and the features are rounded. That moves the Lagrangian as it moves the optimum's terms.
        w = np.ravel(point.alpha if name == "alpha" else point.theta)
        parts = [self._by_margins(self._found, point, terms, w)]
        if name == "alpha" and self.loss.canonical.uses("norm"):
            parts.append(self._by_norm(terms.squared_norm, w))
        moved, doubt = np.sum(parts, axis=0)
        return Enclosure(value + moved, error + doubt)

    def _by_margins(self, found: DualBound, point: Point, terms: Terms, w: Floats) -> Enclosure:
        loss, literal = self.loss, self._literal
        b = loss.intercept_variables(loss.space.at_origin(point.theta, point.b))
        design = sp.coo_array(np.hstack([literal.on_w, literal.on_b]))
        modelled = accurate_product(design, np.append(w, b))
        true, error = map(np.ravel, loss.entries_in(terms))
        pull = literal.pull(found.z)
        error = error + 2 * UNIT * (np.abs(modelled) + np.abs(b).sum())
        return Enclosure(pull @ (modelled - true), np.abs(pull) @ error)

    def _by_norm(self, true: Enclosure, w: Floats) -> Enclosure:
        literal, precision = self._literal, self.loss.canonical.precision
        if precision:
            P = literal.program.P[literal.w][:, literal.w].tocoo()
            modelled, rate = w @ accurate_product(P, w) / precision, precision / 2
        else:
            u = accurate_product(sp.coo_array(literal.meanings["norm"]), w)
            price, length = _price_and_length(self.tied, self.pair)
            modelled, rate = u @ u, price / (2 * length or np.inf)
        return Enclosure(rate * (true.value - modelled), rate * true.error)


def _price_and_length(tied: Tied, pair: Pair) -> tuple[float, float]:
    """Of theta, where a cone bounds its length; otherwise zeros."""
    if tied.canonical.precision is not None:
        return 0.0, 0.0
    return float(pair.z[tied.n_stated_rows]), abs(pair.x[tied.canonical.columns("norm")[0]])
