"""The steps from a dual to its answer, as one would take them by hand."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import groupby
from operator import attrgetter
from typing import Any

from expfam_cvx._support.formula_words import stand_ins
from expfam_cvx._support.inputs import named
from expfam_cvx.analysis.working import Equation, Limit, Unknown, Working, has_working
from expfam_cvx.problem import posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import Notation
from expfam_cvx.report.conditions_table import Check, condition_blocks
from expfam_cvx.report.decision_formulas import sum_text
from expfam_cvx.report.derivation_page import Multiplier
from expfam_cvx.report.document import Block, Heading, Math, Meaning, Sentence, Table
from expfam_cvx.report.legible_numbers import is_readable
from expfam_cvx.report.score_arithmetic import Scores, signed, vector
from expfam_cvx.report.working_letters import Letters, class_subscripts, weight_names
from expfam_cvx.solvers.exact import ExactSolution
from expfam_cvx.solvers.exact.rational_problem import RationalProblem

MOST_MARGINS = 36
"""The lines of the check. A page holds so many."""
MOST_UNKNOWNS = 12
MOST_PRODUCTS = 12
"""In the arithmetic of one score."""
RELATIONS = {1: "≥", 0: "=", -1: "≤"}


def hand_working(solution: ExactSolution, data: RationalProblem) -> Working | None:
    """None for a statement, and where no one would do it by hand."""
    if not has_working(solution.problem) or data.layout.rivals.size > MOST_MARGINS:
        return None
    working = Working(solution, data)
    scores = Scores(working)
    if len(working.sought) > MOST_UNKNOWNS or scores.n_products > MOST_PRODUCTS:
        return None
    numbers = [*working.values.values(), *scores.numbers]
    numbers += [end for need in working.needs for end in need if end is not None]
    for equation in working.equations:
        numbers += [*equation.terms.values(), equation.constant, *equation.moved]
    return working if is_readable(numbers) else None


class WorkingSteps:
    """The words and the numbers of a `Working`."""

    def __init__(self, working: Working, notation: Notation) -> None:
        self._working = working
        self._notation = notation
        self._problem = problem = working.solution.problem
        self._is_flat = posed(problem).layout.is_flat
        self._labels: Any = [] if self._is_flat else problem.classes
        """Those that have a score of their own."""
        self._is_ball = is_ball(problem)
        self._scores = Scores(working)
        self._letters = Letters(working, notation)
        self._name = self._letters.name

    def blocks(self, multiplier: Multiplier) -> Iterator[Block]:
        working = self._working
        yield Heading("Active set")
        yield Sentence(" ".join(self._guess()))
        for word, label in stand_ins(self._labels).items():
            yield Meaning(f"${word}$ is ", f"the label {label}.")
        yield Heading("Linear system")
        if working.sought:
            yield from self._letters.system()
            yield from self._in_numbers()
            yield from self._solution()
        else:
            yield Sentence("The guess leaves nothing unknown, so there is no system to solve.")
        yield from self._weights()
        if working.open_thresholds:
            yield from self._open_thresholds()
        elif self._is_ball:
            yield from self._radius()
        yield Heading("Check")
        if bounds := list(self._bounds()):
            yield Sentence("What was found lies within its bounds:")
            yield Math(", ".join(bounds))
        if not self._is_flat:
            yield self._class_scores()
        check = Check(self._letters.needs(), self._scores.columns())
        yield from condition_blocks(
            working.solution, working.data, self._notation, multiplier, check
        )

    # The active set

    def _guess(self) -> Iterator[str]:
        working = self._working
        alpha = self._notation.multiplier
        if not working.has_inequalities:
            yield "There is no inequality to guess about: every multiplier is unknown."
            return
        if working.has_tube:
            yield (
                f"A {self._notation.point} has ${alpha}⁺_i$ for the upper edge of the tube and "
                f"${alpha}⁻_i$ for the lower, and at least one of them is 0."
            )
        yield "Guess the states, from a picture or by trial; the check will confirm them."
        yield from self._states()
        if working.has_floor:
            yield "Guess too that the multipliers sum to $ν$, as they must if $ρ > 0$."

    def _states(self) -> Iterator[str]:
        working = self._working
        if free := working.multipliers("free"):
            names = ", ".join(f"${self._name(each)}$" for each in free)
            yield f"{self._are(free)} free, so {names if self._is_flat else 'these'} must be found."
        else:
            yield "No multiplier is free."
        if bound := working.multipliers("bound"):
            alike = groupby(bound, key=lambda each: self._letters.upper_bound(each.row))
            fixed = (f"${' = '.join([*map(self._name, same), at])}$" for at, same in alike)
            yield f"{self._are(bound)} bound: {', '.join(fixed)}."
        for row, shared in groupby(working.multipliers("shared"), key=attrgetter("row")):
            total = f"{' + '.join(map(self._name, shared))} = {self._letters.upper_bound(row)}"
            point = self._notation.points([row])
            yield f"The multipliers of {point} are bound in their sum: ${total}$."
        inactive = working.multipliers("inactive")
        if inactive and not self._is_flat:
            yield "The others are inactive, and so 0."
            return
        # At a tube's edge, a point is not inactive although one of its multipliers is.
        inactive = [each for each in inactive if each.row not in working.solution.support]
        if inactive:
            yield f"{self._are(inactive)} inactive: ${' = '.join(map(self._name, inactive))} = 0$."

    def _are(self, multipliers: list[Unknown]) -> str:
        """As in "Points 1, 2 are". With several rivals, a point's multipliers differ in state."""
        if self._is_flat:
            subjects: list[Any] = [*dict.fromkeys(each.row for each in multipliers)]
            subject = self._notation.points(subjects, len(subjects)).capitalize()
        else:
            subjects = [f"${self._name(each)}$" for each in multipliers]
            subject = f"The {named('multiplier', subjects, len(subjects))}"
        return f"{subject} {'is' if len(subjects) == 1 else 'are'}"

    # The system

    def _in_numbers(self) -> Iterator[Block]:
        equations = self._working.equations
        is_moved = any(each.moved for each in equations)
        moved = ", with the bound multipliers moved to the right" if is_moved else ""
        yield Sentence(f"In numbers{moved}:")
        yield from map(self._equation, equations)

    def _equation(self, equation: Equation) -> Math:
        left = sum_text([(rate, self._name(each)) for each, rate in equation.terms.items()])
        parts = [equation.constant, *(-each for each in equation.moved)]
        text = f"{left} = {_added(parts)}"
        if equation.terms and sum(map(bool, parts)) > 1:
            text += f" = {signed(sum(parts))}"
        if equation.of and equation.of.kind == "multiplier":
            text += f" for {self._letters.place(equation.of)}"
        return Math(text)

    def _solution(self) -> Iterator[Block]:
        working = self._working
        found = [each for each in working.sought if each not in self._chosen_last]
        if any(each.kind == "multiplier" for each in working.open):
            text = "This system is singular. Here is one solution of many, which passes the check:"
        else:
            text = "These equations give" if working.open else "This system has one solution:"
        if found:
            yield Sentence(text)
            yield Math(self._assigned(found))

    @property
    def _chosen_last(self) -> list[Unknown]:
        """The open thresholds, and any slacks that depend on them."""
        return [each for each in self._working.open if each.kind != "multiplier"]

    def _assigned(self, unknowns: Iterable[Unknown]) -> str:
        values = self._working.values
        return ", ".join(f"{self._name(u).strip('()')} = {signed(values[u])}" for u in unknowns)

    def _weights(self) -> Iterator[Block]:
        scores = self._scores
        names = weight_names(self._problem, self._notation, scores.expansion.shape[1])
        yield Sentence("The multipliers give")
        for at, name in enumerate(names):
            terms = [*zip(scores.expansion[:, at], self._patterns(), strict=True)]
            sides = [name, self._letters.weights(at), sum_text(terms)]
            if scores.features is not None and scores.expansion[:, at].any():
                sides.append(vector(scores.weights[:, at]))
            yield Math(" = ".join(filter(None, dict.fromkeys(sides))))
        if self._is_ball:
            alpha = self._notation.multiplier
            total = f" = Σ_ij {alpha}_i {alpha}_j K_ij" if scores.features is None else ""
            yield Math(f"‖c‖²{total} = {self._working.squared_norm}")

    def _patterns(self) -> list[str]:
        if self._scores.features is not None:
            return list(map(vector, self._scores.features))
        numbers = self._working.data.rows + self._notation.first
        if self._is_flat or self._problem.coding is not None:
            return list(map(self._letters.feature, numbers))
        labels = class_subscripts(self._problem)
        return [f"φ(x_{number}, {label})" for number in numbers for label in labels]

    def _radius(self) -> Iterator[Block]:
        parts = [self._working.values[Unknown("rho")], self._working.squared_norm]
        sides = ["R²", _added(parts), str(sum(parts))]
        yield Math(" = ".join(dict.fromkeys(sides)))

    def _open_thresholds(self) -> Iterator[Block]:
        working = self._working
        first, *others = working.open_thresholds
        names = ", ".join(f"${self._threshold(each)}$" for each in (first, *others))
        yield Sentence(
            f"The equations leave {names} open, so the inequalities must give "
            f"{'their intervals' if others else 'its interval'}. These conditions are the tightest:"
        )
        yield from map(self._limit, working.limits)
        chosen = self._assigned(self._chosen_last)
        if self._is_ball:
            chosen = f"R² = {working.values[first] + working.squared_norm}"
        if others:
            yield Sentence("Any values that meet them will do, such as")
            yield Math(chosen)
            return
        low, high = working.interval
        if low == high:
            yield Sentence(f"So ${chosen}$.")
        else:
            above = "" if low is None else f"{signed(low)} ≤ "
            below = "" if high is None else f" ≤ {signed(high)}"
            interval = f"{above}{self._threshold(first)}{below}"
            yield Sentence(f"So any value with ${interval}$ will do. Take ${chosen}$.")

    def _threshold(self, unknown: Unknown) -> str:
        """Once a ball's centre is known, what is open is its radius."""
        return "R²" if self._is_ball else self._name(unknown)

    def _limit(self, limit: Limit) -> Math:
        terms = [(rate, self._threshold(each)) for each, rate in limit.terms.items()]
        stated = _related([(limit.known, ""), *terms], limit.relation, limit.asked)
        sign = 1 if terms[0][0] > 0 else -1
        flipped = [(sign * rate, name) for rate, name in terms]
        solved = _related(flipped, sign * limit.relation, sign * (limit.asked - limit.known))
        text = " ⇒ ".join(dict.fromkeys([stated, solved]))
        return Math(f"{text} for {self._letters.place(limit.of)}" if limit.of else text)

    # The check

    def _bounds(self) -> Iterator[str]:
        working = self._working
        if not working.has_inequalities:
            return
        for row, group in groupby(working.multipliers("free"), key=attrgetter("row")):
            free = list(group)
            bound = self._letters.upper_bound(row)
            is_sum = working.bounds_sums and len(free) > 1
            below = "" if working.upper_bound(row) is None or is_sum else f" < {bound}"
            yield from (f"0 < {self._assigned([each])}{below}" for each in free)
            if is_sum:
                total = sum(working.values[each] for each in free)
                yield f"{' + '.join(map(self._name, free))} = {total} < {bound}"
        yield from (f"0 < {self._assigned([each])}" for each in working.multipliers("shared"))
        if working.has_floor:
            yield f"0 ≤ {self._assigned([Unknown('rho')])}"

    def _class_scores(self) -> Table:
        """With one score, the check's own table has room for it."""
        rows = self._working.data.rows
        columns: dict[str, Any] = {self._notation.point: rows + self._notation.first}
        for label, name in enumerate(self._labels):
            columns[f"score of {name}"] = [self._scores.score(at, label) for at in range(len(rows))]
        return Table(columns)


def _added(numbers: list[Fraction]) -> str:
    return sum_text([(each, "") for each in numbers])


def _related(terms: list[Any], relation: int, right: Fraction) -> str:
    return f"{sum_text(terms)} {RELATIONS[relation]} {signed(right)}"
