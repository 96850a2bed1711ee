"""A statement's bracket, for the numbers that a user gets.

The upper end is the statement as typed, at their scores in the true kernel (`upper_bound`). The
lower end is the dual value of exactly feasible multipliers (`lower_bound`). This file puts the two
together, and makes the arithmetic finer until the status is clear.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from expfam_cvx._support.arrays import EPS
from expfam_cvx._support.rounding import Enclosure
from expfam_cvx.certificate import CERTIFIED_GAP, LIMITED_GAP, Bracket
from expfam_cvx.certificate.statement.interval_evaluation import is_finite
from expfam_cvx.certificate.statement.lower_bound import DualSide
from expfam_cvx.certificate.statement.returned_function import ReturnedFunction
from expfam_cvx.certificate.statement.true_kernel import TrueStatement
from expfam_cvx.certificate.statement.upper_bound import Leaves, Primal
from expfam_cvx.certificate.statement.weak_duality import Search
from expfam_cvx.cones.cone_program import Pair
from expfam_cvx.expansion import Point
from expfam_cvx.statements.tied import Tied

NOTHING = 1e-200
"""The size of an objective that is exactly 0, of which a violation can still be a share."""
ZERO = 64 * EPS
"""A value that is this share of its terms is zero to rounding."""
SETTLED = 1e-12
"""The share of its terms by which a linear row may fail: ten times what refinement aims at."""


class Proof:
    """Of `point`, with the statement's other variables and multipliers from a pair of `tied`."""

    def __init__(
        self, statement: TrueStatement, tied: Tied, pair: Pair, point: Point, search: Search
    ) -> None:
        self.point = point
        self.pair = pair
        self._statement = statement
        self._tied = tied
        noises = []
        with np.errstate(all="ignore"):
            each = zip(statement.kernels, point.functions, strict=True)
            self.functions = [ReturnedFunction(*both) for both in each]
            self._values, self._multipliers = statement.canonical.read(tied.own_part(pair))
            dual = DualSide(statement, tied, pair, search)
            # A list, so that every function goes on and not just the first that can.
            while any([function.tighten() for function in self.functions]):  # noqa: C419
                primal, leaves = self._primal()
                fits = [(function.point, function.terms) for function in self.functions]
                found = self._bracket(primal, leaves, dual.tighter(fits))
                noises.append(found.noise)
                if found.is_decided and found.noise <= LIMITED_GAP * found.size:
                    break
        self.bracket = replace(found, grain=noises[0])

    def settled_bracket(self, refined: Pair) -> Bracket:
        """The bracket, made void if refinement left a linear row broken by more than rounding.

        It has then not found the rows that hold the optimum. Their multipliers may be far larger,
        or there may be no feasible point, so what the violation has gained is not known. Cones
        without a tangent are not refined, and so much is not asked of them.

        `refined` is the pair as refinement left it, before any last step within rounding.
        """
        program = self._tied.program
        if self.bracket.feasibility <= SETTLED or program.tangent(refined) is None:
            return self.bracket
        if program.meets_linear_rows(refined.x, SETTLED):  # as it then does in any units
            return self.bracket
        balanced = self._tied.balanced
        if balanced.program.linear_feasibility(balanced.enter(refined).x) > SETTLED:
            return replace(self.bracket, violation=np.inf)
        return self.bracket

    def _primal(self) -> tuple[Primal, Leaves]:
        """What the statement says of the point, and the numbers that it was given.

        The returned numbers take the place of the pair's, for each variable of a function.
        """
        leaves = {key: Enclosure(each, 0.0) for key, each in self._values.items()}
        forgiven = dict(leaves)
        for function in self.functions:
            leaves |= function.leaves()
            forgiven |= function.forgiven()
        return self._statement.typed.judge(leaves, forgiven, self._multipliers), leaves

    def _bracket(self, primal: Primal, leaves: Leaves, dual: Enclosure) -> Bracket:
        """A violation counts as so much more gap. Beyond a small one, there is no value at all."""
        upper, error = primal.objective
        violation, doubt = primal.violation
        if not (violation <= LIMITED_GAP and is_finite(upper)):
            is_sure = violation - doubt > LIMITED_GAP
            return Bracket(np.inf, dual.value, 0.0 if is_sure else np.inf, feasibility=violation)
        lower, lower_error = dual
        if primal.idle:
            # The Lagrangian as typed is above the dual value, unless cvxpy compiled something else.
            lower = min(lower, upper - primal.idle)
        if lower < 0 and self._statement.typed.is_nonneg:
            lower = lower_error = 0.0
        floors = self._floors(upper, leaves)
        floor = max((each for each in floors if abs(lower) <= ZERO * each), default=0.0)
        if floor and abs(upper) <= error:  # the value is returned as exactly 0
            error = error + abs(upper)
            upper = 0.0
        floor = floor or NOTHING
        size = Bracket(upper, lower, 0.0, floor).size
        unbalanced, stationarity = self._residuals
        return Bracket(
            upper,
            lower,
            noise=error + lower_error + primal.cost.error + doubt * size,
            floor=floor,
            feasibility=violation + doubt,
            stationarity=stationarity,
            mismatch=unbalanced,
            violation=primal.cost.value + violation * size + unbalanced,
        )

    @cached_property
    def _residuals(self) -> tuple[float, float]:
        """What the multipliers lack of the corrected ones: in value, and relative to its terms."""
        program = self._tied.program
        gradient = np.abs(program.gradient(self.pair))
        return float(gradient @ np.abs(self.pair.x)), program.stationarity(self.pair, gradient)

    def _floors(self, upper: float, leaves: Leaves) -> Iterator[float]:
        """Sizes beside which the value is zero to rounding. The gap is then measured against one.

        A stray point or stray multipliers can have terms of any size, so neither vouches alone.
        """
        typed = self._statement.typed
        program = self._tied.program
        x, z = self.pair
        dual = float(np.abs(program.b) @ np.abs(z) + x @ (program.P @ x) + abs(program.offset))
        if abs(upper) <= ZERO * dual:  # terms cancel
            cancelled = min(dual, typed.objective_size(leaves))
            if abs(upper) <= ZERO * cancelled:
                yield cancelled
        if program.objective_size(x):
            return
        # Every term of the compiled objective has vanished.
        if abs(upper) <= CERTIFIED_GAP * typed.objective_size(leaves):
            yield typed.size_at_zero(typed.objective)
        if not upper and program.P.nnz:
            yield self._terms_of_prior()

    def _terms_of_prior(self) -> float:
        """Those of the dual's |v|^2, which cancel where theta is 0."""
        program = self._tied.program
        pulls = program.column_sizes(self.pair)[self._tied.entries] / 2  # each is there twice
        reaches = [
            np.sum(pulls[part.span].reshape(part.usage.shape) * kernel.space.sizes[:, :1])
            for kernel, part in zip(self._statement.kernels, self._tied.parts, strict=True)
        ]
        return float(np.sum(np.square(reaches)) / program.P.diagonal().max())
