"""The steps of a derivation, in words and formulas."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from expfam_cvx._support.formula_words import stand_ins
from expfam_cvx.analysis.display_facts import Slacks
from expfam_cvx.analysis.quantities import signs
from expfam_cvx.course.derivation.algebra import Axis, Role, Symbol, added, bracket, number
from expfam_cvx.course.derivation.counts import Counts
from expfam_cvx.course.derivation.filling import filled_in, without_implied
from expfam_cvx.course.derivation.function_symbols import MOST_COORDINATES, Uses
from expfam_cvx.course.derivation.indexed_program import Indexed, Relation, Source, has_scores
from expfam_cvx.course.derivation.lagrange import Lagrangian, Minimum
from expfam_cvx.course.derivation.legend import Legend
from expfam_cvx.course.derivation.lettered_primal import Stated
from expfam_cvx.course.derivation.loops import Rolled, rolled_up
from expfam_cvx.course.derivation.simplifying import Simplified, plainly
from expfam_cvx.course.derivation.standard_form import StandardForm
from expfam_cvx.course.derivation.statement_reader import Reader
from expfam_cvx.course.derivation.vocabulary import Vocabulary
from expfam_cvx.course.derivation.writing import Writer
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.notation import Notation

MOST_MULTIPLIERS = 12
"""In a dual that is written out. Twelve already have 78 products."""

_REWRITTEN = {
    "huber": "The Huber function is written as a minimum over a new variable, {}.",
    "sum_largest": "The sum of the largest entries is written as a minimum over a new level, {}.",
}
_STATIONARY = {
    "linear": "$L$ is linear in {}, so it has a minimum only if the coefficient is zero:",
    "square": "$L$ is quadratic in {}, and least where its derivative is zero:",
    "ratio": "$L$ is quadratic in {}, with a coefficient that cannot be negative. Where that is "
    "zero, so must the numerator be, and 0/0 counts as 0 from here on:",
    "entropy": "The derivative in {} makes each multiplier, over its weight, a probability:",
    "exp": "The derivative in {} makes each multiplier, over its weight, a rate:",
}
_BRACKETS = ", with square brackets for 1 if what they hold is true and 0 if not,"
_CONJUGATE = "The terms in {} come to minus the convex conjugate of the loss"
_SUBSTITUTED = {
    "entropy": _CONJUGATE + ", which is the entropy of those probabilities, with $0 log 0 = 0$:",
    "exp": _CONJUGATE + ", with $0 log 0 = 0$:",
}

Line = tuple[str, Iterable[str]] | tuple[str, Iterable[str], dict[str, str]]
"""A step without its section."""


@dataclass(frozen=True)
class Step:
    section: str
    text: str
    """With its symbols between dollar signs."""
    formulas: tuple[str, ...]
    meanings: dict[str, str] = field(default_factory=dict, hash=False)
    """What some formulas are in the user's code and in its solution. These hold the user's text."""


def _rolled(stated: Stated) -> tuple[list[Uses], Rolled]:
    present = {each.id for each in stated.problem.variables()}
    uses = [Uses(model, present) for model in stated.functions]
    parts = {key: part for each in uses for key, part in each.parts.items()}
    return uses, rolled_up(stated.program, {key for each in uses for key in each.names}, parts)


class Narration:
    def __init__(self, problem: Problem, notation: Notation, stated: Stated) -> None:
        self.problem = problem
        uses, rolled = _rolled(stated)
        letters = []
        if stated.larger:
            counts = Counts(stated.model.sample, stated.larger.model.sample)
            rolled = counts.in_letters(rolled, _rolled(stated.larger)[1])
            letters = counts.letters
        self.words = Vocabulary(problem, notation, uses, rolled, letters)
        self.reader = Reader(self.words)
        self.write = Writer(self.words)
        self.primal = self.reader.program(rolled)
        self.standard = StandardForm(self.primal)
        self.lagrangian = Lagrangian(self.standard.program, self.words)
        pairs = self.lagrangian.pairs
        self.dual = Simplified(self.lagrangian.dual, {a for a, c in pairs if c.sign != "="})
        spare = [a for a, c in pairs if not has_scores(c.gap)]
        # Where no constraint is on the scores, the first is the main one, and keeps its multiplier.
        self.dual.drop(spare[1:] if len(spare) == len(pairs) else spare)

        self.write.claim([*self.primal.symbols, *(multiplier for multiplier, _ in pairs)])
        self.results: dict[str, Any] = {"primal": self.write.program("minimise", self.primal)}
        self._in_primal = list(self.write.fixed)
        sections = {
            "Slacks" if self.standard.slacks else "New variables": self._standard_form(),
            "Lagrangian": self._lagrangian(),
            "Stationarity": self._stationarity(),
            "Substitution": self._substitution(),
            "Dual": self._dual(),
            "KKT conditions": self._conditions(),
            "The dual in numbers": self._numbers(),
        }
        later = [
            Step(name, text, tuple(formulas), *meanings)
            for name, lines in sections.items()
            for text, formulas, *meanings in lines
        ]
        self.results["dual_alpha"] = self._dual_alpha(stated.canonical.gain)
        # The legend comes last, when every letter has been given out.
        is_solvable = any(each.is_used for each in stated.canonical.functions)
        has_names = is_solvable and Slacks.of(problem) is Slacks.UNNAMED  # it is solved as stated
        variables = self._variables(stated, rolled) if has_names else {}
        legend = Legend(self.write, self.primal, variables, pairs, has_names, self._in_primal)
        self.steps = (*self._primal(legend), *later, *self._in_a_solution(legend))
        self.results["constants"] = legend.constants()
        self.results["names"] = legend.names()

    def _variables(self, stated: Stated, rolled: Rolled) -> dict[Symbol, Source]:
        """Where each of the user's variables is in `Solution.variables`."""
        keys = stated.variable_names
        sources = {}
        for variable in self.reader.variables:
            symbol = self.reader.symbols[variable.id]
            members = rolled.members.get(variable.id, [variable])
            axes = iter(symbol.axes)
            at = tuple(next(axes) if size > 1 else None for size in variable.shape)
            if members[0].id in keys:
                sources[symbol] = Source(symbol.origin, tuple(keys[m.id] for m in members), at)
        return sources

    def _primal(self, legend: Legend) -> Iterator[Step]:
        yield Step("Primal", "", (self.results["primal"],))
        if definitions := legend.definitions():
            yield Step("Primal", "where", definitions)
        rewritten = (_REWRITTEN[atom].format(self._names([s])) for atom, s in self.reader.rewritten)
        text = "".join(legend.sentences()).lstrip()
        yield Step("Primal", " ".join([text, *rewritten]), (), legend.in_the_statement())

    def _in_a_solution(self, legend: Legend) -> Iterator[Step]:
        if meanings := legend.in_a_solution():
            text = "These are equal, in sign too. Python counts from 0"
            if len(posed(self.problem).rows) < len(self.problem.data):
                text += ", and skips the rows of weight 0"
            yield Step("In a solution", f"{text}.", (), meanings)

    def _standard_form(self) -> Iterator[Line]:
        form = self.standard
        reasons = []
        if form.slacks:
            reasons.append(
                f"A slack ({self._names(form.slacks)}) takes the place of a maximum or an absolute "
                "value. It is at least each of the pieces, and nothing is gained by a larger one."
            )
        elif len(form.program.constraints) - len(form.arguments) > len(self.primal.constraints):
            reasons.append("A bound on a maximum or an absolute value bounds each of its pieces.")
        if form.arguments:
            reasons.append(
                "What stands inside a square or an exponential becomes a variable of its own "
                f"({self._names(form.arguments)})."
            )
        text = self.write.program("minimise", form.program)
        if text != self.results["primal"]:
            yield " ".join(reasons), [text]

    def _lagrangian(self) -> Iterator[Line]:
        lines = []
        for multiplier, constraint in self.lagrangian.pairs:
            name, left, right = self.write.together(
                multiplier.entry, constraint.left, constraint.right
            )
            sign = " free" if constraint.sign == "=" else " ≥ 0"
            lines.append(f"{name}{sign} for {left} {constraint.sign} {right}")
        self.results["lagrangian"] = f"L = {self.write.formula(self.lagrangian.formula)}"
        if lines:
            yield "Each constraint gets a multiplier:", lines
        opening = "The Lagrangian is" if lines else "With no constraints, the Lagrangian is"
        yield opening, [self.results["lagrangian"]]

    def _stationarity(self) -> Iterator[Line]:
        parts = [*(each.terms for each in self.lagrangian.minima), self.lagrangian.rest]
        yield (
            "The dual function is the minimum of $L$ over the variables. Gathered by variable,",
            [f"L = {self.write.formula(added(parts))}"],
        )
        own = self.words.own
        if short := [symbol for symbol in added(parts).symbols if own.get(symbol)]:
            has_brackets = any("[" in own[symbol] for symbol in short)
            yield (
                f"where{_BRACKETS}" if has_brackets else "where",
                [f"{self.write.formula(symbol.entry)} = {own[symbol]}" for symbol in short],
            )
        for each in self.lagrangian.minima:
            x, derivative = self.write.together(each.variable.entry, each.derivative)
            line = f"∂L/∂{x} = {derivative} = 0"
            if each.kind != "linear":
                line += f" ⇒ {self._outcome(each)}"
            text = _STATIONARY[each.kind].format(self._names([each.variable]))
            if each.given:
                text = f"{text[:-1]}. Since ${self.write.relations([each.given])[0]}$,"
            yield text, [line]

    def _substitution(self) -> Iterator[Line]:
        minima = self.lagrangian.minima
        if linear := [each.variable for each in minima if each.kind == "linear"]:
            yield f"The terms in {self._names(linear)} vanish.", []
        for each in minima:
            if each.kind == "linear":
                continue
            text = _SUBSTITUTED.get(each.kind, "The terms in {} come to")
            sides = [each.terms, each.value, *filter(None, [each.in_kernel])]
            yield (
                text.format(self._names([each.variable])),
                [" = ".join(dict.fromkeys(self.write.together(*sides)))],
            )
        if self.lagrangian.rest:
            yield (
                "The terms that hold no variable remain:",
                [self.write.formula(self.lagrangian.rest)],
            )

    def _dual(self) -> Iterator[Line]:
        if solved := self.dual.solved:
            yield (
                "A multiplier that the dual function does not hold can be solved for, and only "
                "its sign remains as a constraint:",
                self.write.relations(solved),
            )
        if idle := self.dual.idle:
            yield (
                f"Raising {self._names(idle)} can only lower the dual function, so it stays at 0.",
                [],
            )
        self.results["dual"] = self.write.program("maximise", self.dual.program)
        yield "The dual is", [self.results["dual"]]

    def _dual_alpha(self, gain: float | None) -> str | None:
        """The multiplier that a margin carries. The scores of several classes have none."""
        own = self.words.functions[0]
        pulls = self.lagrangian.pulls
        pull = pulls[own.margin]
        if own.is_ball:
            return self.write.formula(-pull)
        if not (pull and gain) or (not own.layout.is_flat and pulls[own.score_at[own.rows]]):
            return None
        if own.layout.is_flat:
            sign = self.words.sign if self.words.y in pull.symbols else self.words.constant
            pull *= sign(signs(self.problem), own.margin.axes)
        return self.write.formula(pull * (1 / gain))

    def _conditions(self) -> Iterator[Line]:
        write = self.write
        pairs = self.lagrangian.pairs
        zero = number(0)
        signed = [(a.entry, constraint.gap) for a, constraint in pairs if constraint.sign != "="]
        groups = {
            "Stationarity:": [self._outcome(each) for each in self.lagrangian.minima],
            "Primal feasibility:": write.relations(constraint for _, constraint in pairs),
            "Dual feasibility:": write.relations(Relation(a, "≥", zero) for a, _ in signed),
            "Complementary slackness:": write.relations(
                Relation(a * bracket(gap), "=", zero) for a, gap in signed
            ),
        }
        opening = "Variables and multipliers that meet these are optimal, with equal values. "
        for text, formulas in groups.items():
            if formulas:
                yield opening + text, [", ".join(formulas)]
                opening = ""

    def _numbers(self) -> Iterator[Line]:
        program = self.dual.program
        notation = self.words.notation
        multipliers = [symbol for symbol in program.symbols if symbol.role is Role.MULTIPLIER]
        count = sum(np.prod([index.size for index in each.axes]) for each in multipliers)
        sizes = [index.size for symbol in program.symbols for index in symbol.axes]
        if (
            not all(each.is_small for each in self.words.functions)
            or count > MOST_MULTIPLIERS
            or max(sizes, default=0) > MOST_COORDINATES
        ):
            return
        self.write.has_rounded = False
        filled = filled_in(program)
        plain = Indexed(filled.goal, tuple(dict.fromkeys(map(plainly, filled.constraints))))
        self.results["dual_in_numbers"] = self.write.program("maximise", plain)
        if self.write.has_rounded:
            self.results["dual_in_numbers"] = self.write.program("maximise", without_implied(plain))
        text = f"{notation.point.capitalize()}s are counted from {notation.first}."
        key = {}
        if {index.axis for each in multipliers for index in each.axes} & {Axis.RIVAL, Axis.CLASS}:
            text += " A class goes by its label."
            key = {
                word: f"the label {label}" for word, label in stand_ins(self.words.labels).items()
            }
        if self.write.has_rounded:
            text += " Long numbers are rounded to six digits."
        yield text, [self.results["dual_in_numbers"]], key

    def _outcome(self, minimum: Minimum) -> str:
        is_plain = minimum.kind == "linear" and len(minimum.outcome.left.terms) == 1
        return self.write.relations([plainly(minimum.outcome) if is_plain else minimum.outcome])[0]

    def _names(self, symbols: list[Symbol]) -> str:
        *others, last = (f"${self.write.name(symbol)}$" for symbol in symbols)
        return f"{', '.join(others)} and {last}" if others else last
