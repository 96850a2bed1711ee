"""Bring in variables until the constraints are smooth and each variable stands by itself.

A maximum or an absolute value becomes a slack that is at least each of its pieces. What stands
inside a square or an exponential becomes a variable, with an equation that defines it. Neither
step changes the minimum, and each goes on only with the arguments of the function that it removed,
so the rewriting ends. These are the equivalent problems of Boyd and Vandenberghe, Convex
Optimization (2004), sections 4.1.3 and 5.7.
"""

from dataclasses import replace

from expfam_cvx.course.derivation.algebra import (
    Call,
    Entry,
    Factor,
    Formula,
    Index,
    Role,
    Symbol,
    Underivable,
    added,
    call,
    in_order,
    single,
)
from expfam_cvx.course.derivation.indexed_program import (
    Indexed,
    Relation,
    at_least,
    score_sign,
)

EXPONENTIALS = ("exp", "softplus", "logsumexp")


class StandardForm:
    """The same minimum, with no max or abs, and with only lone variables in a square or an exp.

    A convex statement gains nothing from a larger max, so a slack that bounds one equals it.
    """

    def __init__(self, stated: Indexed) -> None:
        self.slacks: list[Symbol] = []
        self.arguments: list[Symbol] = []
        self._constraints: list[Relation] = []
        for constraint in stated.constraints:
            self._require(constraint)
        # The constraints that the goal brings in are written first.
        own = self._constraints
        self._constraints = []
        goal = stated.goal.mapped(lambda factor: self._plain(factor, in_goal=True))
        self.program = Indexed(goal, (*self._constraints, *own))

    def _require(self, constraint: Relation) -> None:
        left = constraint.left
        sign = constraint.sign
        right = constraint.right
        if sign == "=":
            self._constraints.append(constraint)
            return
        large, small = (left, right) if sign == "≥" else (right, left)
        for above in _pieces(-large):
            for below in _pieces(small):
                sides = (-above).mapped(self._plain), below.mapped(self._plain)
                self._constraints.append(replace(at_least(*sides), source=constraint.source))

    def _plain(self, factor: Factor, in_goal: bool = False) -> Formula:
        if isinstance(factor, Entry) or not factor.name:
            return single(factor)
        if factor.name in ("max", "abs"):
            slack = Symbol("ξ|ζ|χ", Role.VARIABLE, in_order(factor.free))
            self.slacks.append(slack)
            for piece in _pieces(single(factor)):
                self._constraints.append(Relation(slack.entry, "≥", piece.mapped(self._plain)))
            return slack.entry
        argument = factor.arguments[0].mapped(self._plain)
        if any(_is_square(f, power) for term in argument.terms for f, power in term.factors):
            raise Underivable("it has a square inside a square or an exponential")
        if factor.name == "square":
            if _is_lone(argument):
                return argument**2
            residual = -argument if score_sign(argument) > 0 else argument  # target less score
            return self._named(residual, "r|e") ** 2
        if not in_goal:
            raise Underivable("it has an exponential inside a constraint or another function")
        return call(factor.name, self._named(argument, "u|v", factor.over), over=factor.over)

    def _named(self, formula: Formula, wishes: str, over: tuple[Index, ...] = ()) -> Formula:
        axes = in_order([*formula.free, *over])
        symbol = Symbol(wishes, Role.VARIABLE, axes)
        self.arguments.append(symbol)
        self._constraints.append(Relation(symbol.entry, "=", formula))
        return symbol.entry


def _pieces(formula: Formula) -> list[Formula]:
    """Formulas whose largest is `formula`, so that a max inside a max needs no second slack."""
    kinks = [
        (term, factor)
        for term in formula.terms
        for factor, _ in term.factors
        if isinstance(factor, Call) and factor.name in ("max", "abs")
    ]
    if len(kinks) != 1 or kinks[0][0].over:
        return [formula]
    ((term, kink),) = kinks
    rest = Formula(tuple(other for other in formula.terms if other is not term))
    choices = list(kink.arguments)
    if kink.name == "abs":
        choices.append(-kink.arguments[0])
    wholes = (added([term.without(kink).alone * choice, rest]) for choice in choices)
    return list(dict.fromkeys(piece for whole in wholes for piece in _pieces(whole)))


def _is_square(factor: Factor, power: int) -> bool:
    return power > 1 and not single(factor).is_constant


def _is_lone(formula: Formula) -> bool:
    """Whether it is a constant times one entry of a variable."""
    unknown = [entry.symbol.role for entry in formula.entries if not entry.symbol.is_constant]
    return [term.over for term in formula.terms] == [()] and unknown == [Role.VARIABLE]
