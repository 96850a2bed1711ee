"""Linear programs over the moves that keep an optimum optimal. HiGHS's dual simplex solves them.

Moves in one direction are a segment, on which the same questions are arithmetic.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx._support.sparse import dense, is_sparse
from expfam_cvx.analysis.optima.segment import (
    WHOLE_LINE,
    Ends,
    least_widening,
    nearest_within,
    segment,
)
from expfam_cvx.errors import NotCertifiedError

TOLERANCE = 1e-10
"""The finest that HiGHS takes, in units of `Polytope.unit`."""
LOOSER = 1e-8
"""What is asked of HiGHS when it fails at that."""
REACH = 1e4
"""The longest direction that is tried for leaving a wall."""
CLEARANCE = 1e-3
"""By how much it must clear the wall. Beside `REACH`, that is still far above `TOLERANCE`."""
PRICES = (1e8, 1e7, 1e6, 1e5)
"""What missing an equation by one unit costs in elastic mode, from the most faithful down."""
MOST_MISS = 1e-6
"""A move that misses its equations by more units than this is no answer."""
_UNBOUNDED = 3
"""The status by which `linprog` says so."""

FEW_VARIABLES = 50
"""The singular values of so many variables' equations cost less than a call of HiGHS."""
WELL_POSED = 1e-2
"""Equations whose singular values have at least this ratio lose only two digits of a direction."""
CANCELLED = 1e-13
"""So this share of a direction's largest entry, or of the terms of a sum along it, is rounding."""

Sparse = Any


class _Line(NamedTuple):
    """The multiples of a direction between two ends."""

    direction: Floats
    ends: Ends


def _rates(functions: Sparse, direction: Floats) -> Floats:
    """How each row changes along a direction."""
    table = dense(functions)
    rates = table @ direction
    return np.where(np.abs(rates) <= CANCELLED * (np.abs(table) @ np.abs(direction)), 0, rates)


@dataclass(frozen=True, eq=False)
class Polytope:
    """The moves d with lower <= d <= upper, equations @ d = 0 and limits @ d <= room.

    Among optima it holds d = 0, which every search but `minimiser` and `vertex` relies on.
    `unit` is the size of a typical move. The two matrices may be sparse or dense.
    """

    lower: Floats
    upper: Floats
    equations: Sparse
    limits: Sparse
    room: Floats
    unit: float

    @staticmethod
    def unlimited(count: int) -> Polytope:
        """All moves of so many variables."""
        nothing = np.zeros((0, count))
        reach = np.full(count, np.inf)
        return Polytope(-reach, reach, nothing, nothing, np.zeros(0), 1)

    def widened(self, count: int, lower: float = -np.inf, upper: float = np.inf) -> Polytope:
        """With more variables, which have these bounds and are in no constraint."""

        def padded(matrix: Sparse) -> Sparse:
            if is_sparse(matrix):
                return sp.hstack([matrix, sp.csr_array((matrix.shape[0], count))])
            return np.hstack([matrix, np.zeros((len(matrix), count))])

        return replace(
            self,
            lower=np.append(self.lower, np.full(count, lower)),
            upper=np.append(self.upper, np.full(count, upper)),
            equations=padded(self.equations),
            limits=padded(self.limits),
        )

    def limited(self, limits: Floats, room: Floats) -> Polytope:
        """The part that meets further limits."""
        stack = sp.vstack if is_sparse(self.limits) else np.vstack
        return replace(self, limits=stack([self.limits, limits]), room=np.append(self.room, room))

    def starting_with(self, variables: Indices) -> Polytope:
        """The same, with some variables moved to the front."""
        order = np.append(variables, np.setdiff1d(np.arange(len(self.lower)), variables))
        return replace(
            self,
            lower=self.lower[order],
            upper=self.upper[order],
            equations=self.equations[:, order],
            limits=self.limits[:, order],
        )

    def holding(self, variables: Indices, values: Floats) -> Polytope:
        """The part in which some variables have these values."""
        lower = self.lower.copy()
        upper = self.upper.copy()
        lower[variables] = upper[variables] = values
        return replace(self, lower=lower, upper=upper)

    def minimiser(self, cost: Floats) -> Floats | None:
        """A vertex at which cost @ d is least, or None if there is no least."""
        if not len(cost):
            return cost
        if self._line and (rate := _rates(cost[None], self._line.direction)[0]):
            step = self._line.ends[int(rate < 0)]
            return step * self._line.direction if np.isfinite(step) else None
        for found in self._tries(cost):
            if found.status == _UNBOUNDED:
                return None
            if found.success and found.x[len(cost) :].max(initial=0) <= MOST_MISS:
                return self.unit * np.asarray(found.x[: len(cost)])
        raise NotCertifiedError(
            f"A linear program over the set of optima failed ({found.message}). Standardise X."
        )

    def vertex(self, cost: Floats) -> Floats:
        """`minimiser`, for a cost that is bounded below."""
        move = self.minimiser(cost)
        assert move is not None
        return move

    def reach(self, functions: Floats) -> Floats:
        """The greatest value of each row of functions @ d, which may be infinite."""

        def greatest(function: Floats) -> float:
            if not (self.upper > self.lower)[function != 0].any():
                return 0.0
            move = self.minimiser(-function)
            gain = np.inf if move is None else float(function @ move)
            return gain if gain > TOLERANCE * self.unit * np.abs(function).max() else 0.0

        return np.array([greatest(function) for function in functions])

    def ranges(self, functions: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest value of each."""
        return -self.reach(-functions), self.reach(functions)

    def least(self, functions: Sparse, floors: Floats) -> Floats:
        """The least value of each of many functions, which is known not to be below `floors`.

        Most reach their floors, many at a time, so their sum is minimised for as long as that
        settles any. The rest need a program each, but those of independent parts can share one.
        Every round but one settles a function, so the rounds end.
        """
        best = np.zeros(len(floors))
        parts = self._parts(functions)
        at_floor = floors + TOLERANCE * self.unit
        is_pending = floors < 0
        all_at_once = True
        while is_pending.any():
            chosen = np.flatnonzero(is_pending)
            if not all_at_once:
                chosen = chosen[np.unique(parts[chosen], return_index=True)[1]]
            move = self.minimiser(functions[chosen].sum(axis=0))
            if move is None:  # some have no least, and only a program for each can tell which
                best[chosen] = -self.reach(-functions[chosen].toarray())
            else:
                best = np.minimum(best, functions @ move)
            if move is None or not all_at_once:
                is_pending[chosen] = False
            has_arrived = is_pending & (best <= at_floor)
            is_pending &= ~has_arrived
            all_at_once &= bool(has_arrived.any())
        return np.where(best <= at_floor, floors, best)

    def stuck(self) -> tuple[Mask, Mask]:
        """The variables, and the limits, that are on a bound at d = 0 and cannot leave it.

        Those bounds are the *walls* of a cone of directions. Only the cone is searched, so the
        length of a move plays no part. Each wall gets a clearance of at most 1, and the sum of
        those is maximised (R. Freund, R. Roundy and M. Todd, "Identifying the set of always-active
        constraints in a system of linear inequalities by a single linear program", 1985). The
        directions here are bounded, so that is repeated until no further wall is cleared.
        """
        n = len(self.lower)
        identity = sp.eye_array(n, format="csr")
        at_lower = self.lower == 0
        at_upper = self.upper == 0
        is_met = self.room == 0
        walls = sp.vstack([-identity[at_lower], identity[at_upper], self.limits[is_met]])
        count = walls.shape[0]
        directions = replace(self, lower=np.full(n, -REACH), upper=np.full(n, REACH), unit=1)
        cone = replace(
            directions.widened(count, lower=0, upper=1),
            limits=sp.hstack([walls, sp.eye_array(count)]),
            room=np.zeros(count),
        )
        is_touching = np.ones(count, dtype=bool)
        while is_touching.any():
            cost = np.append(np.zeros(n), np.where(is_touching, -1.0, 0.0))
            is_cleared = is_touching & (cone.vertex(cost)[n:] > CLEARANCE)
            if not is_cleared.any():
                break
            is_touching &= ~is_cleared
        lows, highs, limits = np.split(is_touching, np.cumsum([at_lower.sum(), at_upper.sum()]))
        at_lower[at_lower] = lows
        at_upper[at_upper] = highs
        is_met[is_met] = limits
        return at_lower | at_upper, is_met

    def nearest(self, images: Sparse, target: Floats) -> tuple[Floats, float]:
        """The d with the least max |images @ d - target|, and that distance.

        Among ties it has the least sum, so the entries that differ most are those that must.
        """
        if line := self._line:
            step, distance = nearest_within(line.ends, _rates(images, line.direction), target)
            return step * line.direction, distance
        images = sp.csr_array(images)
        count, n = images.shape
        identity = sp.eye_array(count)
        ones = np.ones((count, 1))
        sizes = np.abs(target)
        # The variables are d, the change in each |difference| from its size at d = 0, and the
        # change in the largest.
        gaps = sp.block_array(
            [[images, -identity, None], [-images, -identity, None], [None, identity, -ones]]
        )
        wide = self.widened(count + 1)
        lifted = replace(
            wide,
            limits=sp.vstack([wide.limits, gaps]),
            room=np.concatenate([self.room, sizes + target, sizes - target, sizes.max() - sizes]),
        )
        change = lifted.vertex(np.append(np.zeros(n + count), 1))[-1]
        distance = max(float(sizes.max() + change), 0)
        lifted.upper[-1] = change + TOLERANCE * max(self.unit, distance)
        return lifted.vertex(np.concatenate([np.zeros(n), np.ones(count), [0]]))[:n], distance

    def least_failing(self, limits: Floats, room: Floats, floor: float) -> Floats:
        """A d at which the greatest of limits @ d - room is least, or is down to `floor`."""
        if line := self._line:
            _, low, high = least_widening(line.ends, _rates(limits, line.direction), room, floor)
            # As at a vertex, a limit is just met.
            return min(filter(np.isfinite, (low, high)), key=abs, default=0.0) * line.direction
        wide = self.widened(1, lower=floor)
        program = wide.limited(np.column_stack([limits, -np.ones(len(room))]), room)
        return program.vertex(np.eye(len(wide.lower))[-1])[:-1]

    @cached_property
    def _line(self) -> _Line | None:
        """The same moves, if the equations plainly leave them one direction."""
        count, n = self.equations.shape
        if count != n - 1 or n > FEW_VARIABLES:
            return None
        direction = np.ones(1)
        if count:
            _, sizes, axes = np.linalg.svd(dense(self.equations))
            if sizes[-1] <= WELL_POSED * sizes[0]:
                return None
            direction = axes[-1] / np.abs(axes[-1]).max()
            direction[np.abs(direction) <= CANCELLED] = 0
        rates = np.concatenate([-direction, direction, _rates(self.limits, direction)])
        room = np.concatenate([-self.lower, self.upper, self.room])
        return _Line(direction, segment(WHOLE_LINE, rates, room))

    def _tries(self, cost: Floats) -> Iterator[Any]:
        """HiGHS's results, first for the program itself, and then in elastic mode.

        Nearly dependent equations have huge multipliers, which stall the simplex method. Letting
        them be missed at a price caps their multipliers at that price.
        """
        for tolerance, presolve in ((TOLERANCE, False), (TOLERANCE, True), (LOOSER, False)):
            yield self._simplex(cost, tolerance, presolve)
        misses = sp.eye_array(self.equations.shape[0])
        count = 2 * self.equations.shape[0]  # each may be missed either way
        elastic = replace(
            self.widened(count, lower=0),
            equations=sp.hstack([sp.csr_array(self.equations), misses, -misses]),
        )
        for tolerance, price in itertools.product((TOLERANCE, LOOSER), PRICES):
            priced = np.append(cost / (np.abs(cost).max() or 1), np.full(count, price))
            yield elastic._simplex(priced, tolerance, presolve=False)

    def _simplex(self, cost: Floats, tolerance: float, presolve: bool) -> Any:
        return scipy.optimize.linprog(
            cost,
            self.limits,
            self.room / self.unit,
            self.equations,
            np.zeros(self.equations.shape[0]),
            np.column_stack([self.lower, self.upper]) / self.unit,
            method="highs-ds",
            options={"presolve": presolve, "primal_feasibility_tolerance": tolerance},
        )

    def _parts(self, functions: Sparse) -> Any:
        """A label for each function. Those with different labels have no constraint in common."""
        links = sp.vstack([functions, self.equations, self.limits]) != 0
        graph = sp.block_array([[None, links], [links.T, None]])
        return connected_components(graph, directed=False)[1][: functions.shape[0]]
