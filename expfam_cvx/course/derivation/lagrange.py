"""The Lagrangian, and its minimum over each variable in turn.

In standard form no term holds two variables, so the Lagrangian is a sum with one part for each,
and each part is minimised by itself. A linear part is bounded only if its coefficient is zero. A
square is least where its derivative is zero. An exponential gives its convex conjugate. This is
the Lagrange dual function of Boyd and Vandenberghe, Convex Optimization (2004), section 5.1.
"""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement
from typing import Literal

import numpy as np

from expfam_cvx.course.derivation.algebra import (
    Call,
    Formula,
    Role,
    Symbol,
    Term,
    Underivable,
    added,
    bracket,
    call,
    number,
)
from expfam_cvx.course.derivation.indexed_program import Indexed, Relation, has_scores, score_sign
from expfam_cvx.course.derivation.letter_wishes import wishes_for_multiplier
from expfam_cvx.course.derivation.standard_form import EXPONENTIALS
from expfam_cvx.course.derivation.vocabulary import Vocabulary

ZERO = number(0)
ONE = number(1)
_OTHER_LETTERS = "μ|η|λ|κ|π|ω"


@dataclass(frozen=True)
class Minimum:
    """The Lagrangian's terms in one variable, and what becomes of them."""

    variable: Symbol
    kind: Literal["linear", "square", "ratio", "entropy", "exp"]
    """A ratio is a square whose coefficient holds multipliers."""
    terms: Formula
    derivative: Formula
    outcome: Relation
    """What a derivative of zero says."""
    value: Formula = ZERO
    constraints: tuple[Relation, ...] = ()
    """On the multipliers, without which the terms have no lower bound."""
    in_kernel: Formula | None = None
    """The value with its squared norm multiplied out."""
    given: Relation | None = None
    """What another variable's stationarity says of the square's coefficient."""


class Lagrangian:
    """The goal less each multiplier times its gap, for a program in standard form."""

    def __init__(self, primal: Indexed, words: Vocabulary) -> None:
        self.words = words
        self.pairs = _with_multipliers(primal.constraints, words)
        products = [(-a.entry if c.is_added else a.entry, c.gap, a.axes) for a, c in self.pairs]
        self.formula = primal.goal - added((a * bracket(g)).summed(i) for a, g, i in products)
        rest = primal.goal - added((a * gap).summed(axes) for a, gap, axes in products)
        self.pulls = {score: -rest.split(score)[0] for score in words.scores}
        """The multiplier that each score carries."""
        for score, meaning in words.scores.items():
            rest = words.contracted(rest.substituted(score, meaning))
        variables = [symbol for symbol in rest.symbols if symbol.role is Role.VARIABLE]
        leading = [
            symbol
            for each in words.functions
            for symbol in (each.squared_radius, each.theta, each.b)
        ]
        variables = [each for each in dict.fromkeys([*leading, *variables]) if each in variables]
        parts = {}
        for variable in variables:
            mine = tuple(term for term in rest.terms if variable in term.alone.symbols)
            parts[variable] = Formula(mine)
            rest = rest - Formula(mine)
        self.rest = rest.gathered(a for a, _ in self.pairs)
        """The terms that hold no variable."""
        splits = (terms.split(variable) for variable, terms in parts.items())
        self._equations = [slope for slope, curved in splits if not curved]
        """What must be zero, since the Lagrangian is linear in some variable."""
        self.minima = [self._minimum(variable, terms) for variable, terms in parts.items()]

    @property
    def dual(self) -> Indexed:
        signs = [Relation(a.entry, "≥", ZERO) for a, c in self.pairs if c.sign != "="]
        goal = added([self.rest, *(each.in_kernel or each.value for each in self.minima)])
        return Indexed(goal, (*signs, *(c for each in self.minima for c in each.constraints)))

    def _minimum(self, x: Symbol, terms: Formula) -> Minimum:
        slope, curved = terms.split(x)
        pull = self.words.contracted(-slope)
        pull = pull.gathered(symbol for symbol in pull.symbols if symbol.is_vector)
        slope = -pull
        coefficient = -_as_factor(pull) if curved else bracket(slope)  # as each is best read
        linear = (coefficient * x.entry).summed(x.axes)
        if not curved:
            if slope and slope.is_number:
                raise Underivable("it is unbounded below in a variable that nothing constrains")
            equation = Relation(slope, "=", ZERO)
            return Minimum(x, "linear", linear, slope, equation, constraints=(equation,))
        curvature, others = curved.split(x, 2)
        curvature = self.words.contracted(curvature)
        if others:
            return _conjugate(x, others.terms[0], pull, linear)
        terms = (bracket(curvature) * x.entry**2).summed(x.axes) + linear
        derivative = bracket(curvature) * x.entry * 2 + slope
        resolved = self._resolved(curvature)
        given = None if resolved is curvature else Relation(curvature, "=", resolved)
        curvature = resolved
        if curvature.is_constant:
            _require_positive(curvature, "a square")
        is_one_sum = len(pull.terms) == 1 or curvature == number(1 / 2)
        best = (pull if is_one_sum else bracket(pull)) / (curvature * 2)
        return Minimum(
            x,
            "square" if curvature.is_constant else "ratio",
            terms,
            derivative,
            Relation(x.entry, "=", best),
            (_as_factor(pull) ** 2 / (curvature * -4)).summed(x.axes),
            in_kernel=(_squared(pull) / (curvature * -4)).summed(x.axes) if x.is_vector else None,
            given=given,
        )

    def _resolved(self, curvature: Formula) -> Formula:
        """A sum of multipliers as the constant that another variable's stationarity makes it."""
        for equation in self._equations:
            if equation.free:
                continue
            for term in equation.terms:
                difference = curvature - equation * (curvature.terms[-1].number / term.number)
                if difference.is_constant and not curvature.is_constant:
                    return difference
        return curvature


def _as_factor(formula: Formula) -> Formula:
    """In a bracket, with the number of a lone term outside it."""
    scale = formula.terms[0].number if len(formula.terms) == 1 else 1
    return bracket(formula * (1 / scale)) * scale


def _squared(formula: Formula) -> Formula:
    """Multiplied out, with each product of two different terms written once."""
    pairs = combinations_with_replacement(formula.terms, 2)
    return added(s.alone * t.alone * (1 if s is t else 2) for s, t in pairs)


def _conjugate(u: Symbol, term: Term, a: Formula, linear: Formula) -> Minimum:
    """c h(u) - a u is least where h'(u) = a/c = p, and is then -c h*(p), with h* the conjugate."""
    h = next(f for f, _ in term.factors if isinstance(f, Call) and f.name in EXPONENTIALS)
    (entry,) = h.entries
    names = dict(zip(entry.at, u.axes, strict=True))
    inner = [names[index] for index in h.over]
    outer = [index for index in u.axes if index not in inner]
    others = tuple(index for index in term.over if index not in entry.at)
    c = replace(term.without(h), over=others).alone.renamed(names)
    _require_positive(c, "an exponential")
    c = bracket(c)
    exp = call("exp", u.entry)
    total = a.summed(inner)
    value = -(a * call("log", a / c)).summed(u.axes)
    constraints = [Relation(a, "≥", ZERO)]
    if h.name == "exp":
        p = exp
        value = value + a.summed(u.axes)
    elif h.name == "logsumexp":
        p = exp / exp.summed(inner)
        constraints.append(Relation(total, "=", c))
    else:
        p = exp / (ONE + exp.summed(inner))
        value -= (bracket(c - total) * call("log", ONE - total / c)).summed(outer)
        constraints.append(Relation(total, "≤", c))
    kind: Literal["entropy", "exp"] = "exp" if h.name == "exp" else "entropy"
    outcome = Relation(a / c, "=", p)
    return Minimum(u, kind, term.alone + linear, c * p - a, outcome, value, tuple(constraints))


def _with_multipliers(
    constraints: tuple[Relation, ...], words: Vocabulary
) -> list[tuple[Symbol, Relation]]:
    """The constraints on the scores come first, and get the letter of `dual_alpha`."""
    main = [c for c in constraints if has_scores(c.gap)] or list(constraints[:1])
    others = [c for c in constraints if not any(c is each for each in main)]
    letter = words.notation.multiplier
    edges = _edges(main, words.functions[0].margin)

    def unnamed(constraint: Relation) -> str:
        if constraint not in edges:
            return "λ|κ" if edges else f"{letter}|{letter}*|λ|κ"
        return f"{letter}{'⁺' if score_sign(constraint.gap) > 0 else '⁻'}|λ|κ"

    return [
        *((_multiplier(c, f"{letter}|λ|κ", unnamed(c)), c) for c in main),
        *((_multiplier(c, _OTHER_LETTERS, _OTHER_LETTERS), c) for c in others),
    ]


def _edges(constraints: list[Relation], score: Symbol) -> list[Relation]:
    """The two that hold each score from below and from above, as a tube does, if there are such.

    `dual_alpha` is their difference, so neither may have its bare letter.
    """
    pair = [each for each in constraints if score in each.gap.symbols]
    if len(pair) != 2 or any(each.sign == "=" for each in pair):
        return []
    terms = [term for each in pair for term in each.gap.terms if score in term.alone.symbols]
    is_alike = len({frozenset(term.alone.symbols) for term in terms}) == 1  # not y f against f
    is_opposed = score_sign(pair[0].gap) * score_sign(pair[1].gap) < 0
    return pair if is_alike and is_opposed and not any(term.over for term in terms) else []


def _multiplier(constraint: Relation, letters: str, unnamed: str) -> Symbol:
    name = constraint.source.name if constraint.source else ""
    wishes = wishes_for_multiplier(name, letters, unnamed)
    return Symbol(wishes, Role.MULTIPLIER, constraint.free, origin=name)


def _require_positive(coefficient: Formula, of: str) -> None:
    if not np.all(coefficient.values(coefficient.free) > 0):
        raise Underivable(f"it gives {of} a weight of zero in some entries")
