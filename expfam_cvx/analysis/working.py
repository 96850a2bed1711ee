"""What one would solve by hand, having guessed an optimum's active set.

In the program of `RationalDual`, each unknown has a gradient, which is linear in the unknowns.
An unknown on a bound is known, and its gradient must only have the right sign. For any other, the
gradient must be zero. These equations are the linear system, and those signs are the check (Nocedal
and Wright, Numerical Optimization, section 16.5). A multiplier's gradient is its margin less what
is asked of it, an intercept's is a balance, and that of rho is the total.

Nothing is solved here: the numbers are those of `exact`. All that leave this file are Fractions.
"""

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from expfam_cvx.objectives import is_trusted
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.solvers.exact import ExactSolution
from expfam_cvx.solvers.exact.arithmetic import as_fraction, as_fractions, null_space
from expfam_cvx.solvers.exact.ranges import dual_unknowns
from expfam_cvx.solvers.exact.rational_dual import RationalDual
from expfam_cvx.solvers.exact.rational_problem import RationalProblem

_RELATIONS = {"inactive": 1, "free": 0, "bound": -1, "shared": -1}
"""The sign that a multiplier's state allows its gradient, apart from a slack."""


class Unknown(NamedTuple):
    kind: Literal["multiplier", "intercept", "slack", "rho"]
    """For a ball, "rho" is R^2 - |c|^2, in which its equations are linear."""
    row: int | None = None
    label: int | None = None
    """With a score for each class, the place of a multiplier's rival or an intercept's class."""
    side: int = 1
    """-1 for the multiplier of a point below a tube."""


class Equation(NamedTuple):
    """The sum of `terms` is `constant`, less what the bound multipliers contribute."""

    of: Unknown | None
    """Whose gradient it is. The equation that makes the intercepts sum to zero is nobody's."""
    terms: dict[Unknown, Fraction]
    constant: Fraction
    moved: list[Fraction]


class Limit(NamedTuple):
    """What a point needs of the open thresholds: `known` plus `terms`, against what is `asked`."""

    of: Unknown | None
    """Its multiplier. It is no point that keeps rho or R^2 from being negative."""
    known: Fraction
    terms: dict[Unknown, Fraction]
    relation: int
    """1 for at least, 0 for equal, and -1 for at most."""
    asked: Fraction


class Need(NamedTuple):
    """A margin, a residual or a squared distance, and the range that its state allows it."""

    value: Fraction
    low: Fraction | None
    high: Fraction | None


def has_working(problem: Problem) -> bool:
    """Of a problem that `exact` solved in fractions. A statement's program is another one."""
    return is_trusted(problem.objective) and posed(problem).loss.is_closed_form


class Working:
    """The optimality conditions at a solution in fractions, sorted into a system and a check."""

    def __init__(self, solution: ExactSolution, data: RationalProblem) -> None:
        structure = data.structure
        self.solution = solution
        self.data = data
        self._dual = RationalDual(data)
        self.is_squared = structure.slope is not None
        """Whether a slack is in proportion to its multiplier, which then has no upper bound."""
        self.has_inequalities = not (self.is_squared and structure.signed)
        """Least squares has none: a multiplier is one unknown of either sign."""
        self.has_tube = structure.signed and self.has_inequalities
        self.bounds_sums = self._dual.row_cap is not None
        """Whether a point's rivals share one upper bound, and one slack."""
        self.total = structure.total
        self.has_floor = structure.total_is_floor
        """Whether the total is only bounded below, so that rho may not be negative."""

    # The active set

    def multipliers(self, state: str) -> list[Unknown]:
        """Those that are "inactive", "free" or "bound", or "shared": bound only in their sum."""
        return [each for each, its in self._states.items() if its == state]

    def upper_bound(self, row: int | None) -> Fraction | None:
        """That of each of a point's multipliers, or of their sum."""
        caps = self._dual.row_cap if self.bounds_sums else self._dual.entry_cap
        return None if caps is None else as_fraction(caps[self.data.rows == row].item())

    # The system

    @cached_property
    def sought(self) -> list[Unknown]:
        """The unknowns of the linear system."""
        shared = self.multipliers("shared")
        slacks = [Unknown("slack", each.row) for each in shared]
        sought = {*self.multipliers("free"), *shared, *slacks, *self._thresholds}
        return [each for each in self.values if each in sought]

    @cached_property
    def equations(self) -> list[Equation]:
        """One for each that is sought."""
        equations = {}
        for unknown in self.sought:
            terms, constant = self._conditions[unknown]
            moved = [terms[each] * self.values[each] for each in self.multipliers("bound")]
            kept = {each: terms[each] for each in self.sought if terms[each]}
            equations[unknown] = Equation(unknown, kept, constant, list(filter(None, moved)))
        intercepts = [each for each in self.sought if each.kind == "intercept"]
        if len(intercepts) > 1:  # one balance follows from the others, and only differences matter
            ones = dict.fromkeys(intercepts, Fraction(1))
            equations[intercepts[-1]] = Equation(None, ones, Fraction(0), [])
        return list(equations.values())

    @cached_property
    def values(self) -> dict[Unknown, Fraction]:
        """Of all the program's unknowns, in its order."""
        point = as_fractions(dual_unknowns(self._dual, self.solution))
        if not self.has_inequalities:  # the first of each pair stands for their difference
            pairs = point[: self._dual.size].reshape(-1, 2)
            pairs -= pairs[:, 1:].copy()
        if is_ball(self.solution.problem):
            point[-1] *= -2
        return dict(zip(self._unknowns(), point, strict=True))

    @cached_property
    def open(self) -> list[Unknown]:
        """Those in which the system's solutions differ."""
        if not self.sought:
            return []
        rows = [[each.terms.get(name, 0) for name in self.sought] for each in self.equations]
        differs = null_space(np.array(rows, dtype=object)).astype(bool).any(axis=0)
        return [self.sought[at] for at in np.flatnonzero(differs)]

    @cached_property
    def open_thresholds(self) -> list[Unknown]:
        """The intercepts and rho among those. Only the `limits` say what they may be."""
        return [each for each in self._thresholds if each in self.open]

    @cached_property
    def limits(self) -> list[Limit]:
        """The tightest of each kind. For a ball they are limits on R^2 itself."""
        kinds: dict[Any, list[tuple[Fraction, Limit]]] = {}
        limits = [each for each in map(self._limit, self._states) if each.terms]
        if Unknown("rho") in self.open and (self.has_floor or is_ball(self.solution.problem)):
            limits.append(Limit(None, Fraction(0), {Unknown("rho"): Fraction(1)}, 1, Fraction(0)))
        for limit in limits:
            sign = limit.relation or next(iter(limit.terms.values()))
            kind = abs(limit.relation), *((name, sign * rate) for name, rate in limit.terms.items())
            kinds.setdefault(kind, []).append((sign * (limit.known - limit.asked), limit))
        tightest = [min(alike, key=itemgetter(0))[1] for alike in kinds.values()]
        return [each for each in limits if each in tightest]

    @cached_property
    def interval(self) -> tuple[Fraction | None, Fraction | None]:
        """The least and the greatest value of a threshold that alone is open."""
        ends = {}
        for limit in self.limits:
            [rate] = limit.terms.values()
            ends[int(limit.relation * rate)] = (limit.asked - limit.known) / rate
        return ends.get(1), ends.get(-1)

    # The check

    @cached_property
    def squared_norm(self) -> Fraction:
        """|theta|^2."""
        return Fraction(self.solution.norm**2)  # type: ignore[operator]

    @cached_property
    def needs(self) -> list[Need]:
        """For each point, and within it for each rival."""
        return [
            self._need(list(sides))
            for _, sides in groupby(self._states, key=attrgetter("row", "label"))
        ]

    def _need(self, sides: list[Unknown]) -> Need:
        """Of one margin, which has a multiplier for each side of a tube."""
        _, row, label, _ = sides[0]
        margin: Any = self.solution.margins[row if label is None else (row, label)]
        gain = self.data.structure.gain
        lows = []
        highs = []
        for each in sides:
            terms, constant = self._conditions[each]
            # A bound multiplier's margin may fall short, and the slack is then by how much.
            is_inactive = self._states[each] == "inactive"
            counted = (name for name in terms if is_inactive or name.kind != "slack")
            surplus = sum(terms[name] * self.values[name] for name in counted) - constant
            relation = self._relation(each)
            if relation >= 0:
                lows.append(margin - surplus / gain)
            if relation <= 0:
                highs.append(margin - surplus / gain)
        need = Need(margin, max(lows, default=None), min(highs, default=None))
        if is_ball(self.solution.problem):
            length = as_fraction(self.data.diagonal()[row])
            return _subtracted(need, length + self.squared_norm, times=2)
        if self.data.structure.signed:
            return _subtracted(need, as_fraction(self.data.targets[row]))
        return need

    def _limit(self, multiplier: Unknown) -> Limit:
        terms, asked = self._conditions[multiplier]
        relation = self._relation(multiplier)
        # Where rivals share a slack, the first with a multiplier tells what it is.
        bound = self.multipliers("bound") + self.multipliers("shared")
        first = next((each for each in bound if each.row == multiplier.row), multiplier)
        if self.bounds_sums and first != multiplier:
            terms = {name: terms[name] - self._conditions[first][0][name] for name in terms}
            asked = Fraction(0)
            relation = max(relation, 0)
        fixed = (n for n in terms if n.kind != "slack" and n not in self.open_thresholds)
        known = sum((terms[name] * self.values[name] for name in fixed), Fraction(0))
        if is_ball(self.solution.problem):
            known -= asked + self.squared_norm
            asked = Fraction(0)
        rates = {name: terms[name] for name in self.open_thresholds if terms[name]}
        return Limit(multiplier, known, rates, relation, asked)

    def _relation(self, multiplier: Unknown) -> int:
        return multiplier.side * _RELATIONS[self._states[multiplier]]

    # The program, in the textbooks' terms

    def _unknowns(self) -> Iterator[Unknown]:
        dual = self._dual
        layout = dual.layout
        rows = self.data.rows.tolist()
        for row, rivals in zip(rows, layout.rivals.tolist(), strict=True):
            for column, side in enumerate(dual.signs):
                yield Unknown("multiplier", row, None if layout.is_flat else rivals[column], side)
        if dual.has_intercept:
            yield from (Unknown("intercept", label=at) for at in range(layout.n_classes))
        if self.bounds_sums:
            yield from (Unknown("slack", row) for row in rows)
        if self.total is not None:
            yield Unknown("rho")

    @cached_property
    def _thresholds(self) -> list[Unknown]:
        """With one score, the first class's intercept is 0, and the second's is b."""
        thresholds = [each for each in self.values if each.kind in ("intercept", "rho")]
        has_spare = self._dual.has_intercept and self._dual.layout.is_flat
        return thresholds[1:] if has_spare else thresholds

    @cached_property
    def _states(self) -> dict[Unknown, str]:
        multipliers = [each for each in self.values if each.kind == "multiplier"]
        if not self.has_inequalities:
            return dict.fromkeys(multipliers[::2], "free")
        states = {}
        for row, of_row in groupby(multipliers, key=attrgetter("row")):
            values = {each: self.values[each] for each in of_row}
            bound = self.upper_bound(row)
            is_full = self.bounds_sums and sum(values.values()) == bound
            for each, value in values.items():
                inside = "shared" if is_full else "free"
                states[each] = "inactive" if value == 0 else "bound" if value == bound else inside
        return states

    @cached_property
    def _conditions(self) -> dict[Unknown, tuple[dict[Unknown, Fraction], Fraction]]:
        """For each unknown, the terms and the constant of the equation that its gradient is zero.

        Each is scaled to read as a textbook's: a score or a sum of multipliers equals a number.
        """
        dual = self._dual
        program = dual.program
        links = program.A.astype(object)
        hessian = dual.hessian_block(np.arange(dual.size))
        matrix = np.block([[hessian, links.T], [links, np.zeros((len(links),) * 2, dtype=object)]])
        table = as_fractions(np.column_stack([matrix, np.append(-program.q, program.b)]))
        table[: dual.size] *= np.tile(dual.signs, dual.shape[0])[:, None] * self.data.structure.gain
        if self.total is not None:
            table[-1] *= -1
        if is_ball(self.solution.problem):
            table[:, -2] /= -2
        return {
            unknown: (dict(zip(self.values, terms, strict=True)), constant)
            for unknown, (*terms, constant) in zip(self.values, table, strict=True)
        }


def _subtracted(need: Need, start: Fraction, times: int = 1) -> Need:
    """That of `start` less some times the margin, whose ends change places."""
    high, low = (None if end is None else start - times * end for end in (need.low, need.high))
    return Need(start - times * need.value, low, high)
