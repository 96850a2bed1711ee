"""A program in index notation."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from expfam_cvx.course.derivation.algebra import Formula, Index, Place, Role, Symbol, in_order


@dataclass(frozen=True, eq=False)
class Source:
    """A variable or a constraint of the user's, or those of a loop, stacked."""

    name: str
    """For a loop, what its names have in common."""
    entries: tuple[str, ...]
    """Its keys in `Solution.variables` or `Solution.multipliers`."""
    at: Place


@dataclass(frozen=True)
class Relation:
    """A constraint, which holds for every value of its free indices."""

    left: Formula
    sign: Literal["≥", "≤", "="]
    right: Formula
    source: Source | None = field(default=None, compare=False)
    """The named constraint that it is, or is a piece of."""

    @property
    def gap(self) -> Formula:
        """What must be zero, or not negative."""
        return self.right - self.left if self.sign == "≤" else self.left - self.right

    @property
    def is_added(self) -> bool:
        """Whether the Lagrangian adds its multiplier times its gap, as cvxpy does an equation's."""
        return self.sign == "=" and self.source is not None

    @property
    def free(self) -> tuple[Index, ...]:
        return in_order([*self.left.free, *self.right.free])

    @property
    def always_holds(self) -> bool:
        """Whether it compares two numbers, and rightly."""
        if not self.gap.is_number:
            return False
        gap = self.gap.values(())
        return bool(gap == 0 if self.sign == "=" else gap >= 0)

    def changed(self, change: Callable[[Formula], Formula]) -> "Relation":
        return Relation(change(self.left), self.sign, change(self.right))


@dataclass(frozen=True)
class Indexed:
    goal: Formula
    constraints: tuple[Relation, ...]

    @property
    def symbols(self) -> list[Symbol]:
        sides = [self.goal, *(side for c in self.constraints for side in (c.left, c.right))]
        return list(dict.fromkeys(symbol for side in sides for symbol in side.symbols))


def at_least(large: Formula, small: Formula) -> Relation:
    """The inequality as books write it, with the scores on the left, or else the variables."""
    if (has_scores(small) and not has_scores(large)) or large.is_constant:
        return Relation(small, "≤", large)
    return Relation(large, "≥", small)


def equal(left: Formula, right: Formula) -> Relation:
    """The equation, turned so that its multiplier has the sign of `dual_alpha`."""
    if score_sign(left - right) < 0:
        left, right = right, left
    return Relation(left, "=", right)


def has_scores(formula: Formula) -> bool:
    return any(symbol.role is Role.SCORE for symbol in formula.symbols)


def score_sign(formula: Formula) -> float:
    """The number in front of the first score, or 0 if there is none."""
    return next((term.number for term in formula.terms if has_scores(term.alone)), 0)
