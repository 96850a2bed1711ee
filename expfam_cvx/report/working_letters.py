"""The names of a working's unknowns, and its conditions in letters."""

from collections.abc import Iterator

import numpy as np

from expfam_cvx._support.formula_words import as_subscripts
from expfam_cvx.analysis.display_facts import Slacks
from expfam_cvx.analysis.working import Unknown, Working
from expfam_cvx.objectives import EnclosingBall, NuMargin, OneClass
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import Notation
from expfam_cvx.report.document import Block, Math, Sentence


def class_subscripts(problem: Problem) -> list[str]:
    assert problem.classes is not None
    return as_subscripts(problem.classes)


def weight_names(problem: Problem, notation: Notation, count: int) -> list[str]:
    """Of the columns of theta. Under a coding of the user's, they belong to no class."""
    letter = notation.theta_of(problem)
    if count == 1:
        return [letter]
    if isinstance(problem.coding, str):
        return [f"{letter}_{label}" for label in class_subscripts(problem)]
    return [f"{letter}_{at + 1}" for at in range(count)]


class Letters:
    """They are those of the derivation that stands before the working."""

    def __init__(self, working: Working, notation: Notation) -> None:
        self._working = working
        self._notation = notation
        self._problem = problem = working.solution.problem
        self._alpha = notation.multiplier
        self._is_flat = posed(problem).layout.is_flat
        self._is_ball = is_ball(problem)
        self._entry = "i" if self._is_flat else "ir"
        self._asked = "1" if working.solution.rho is None else "ρ"

    # Names

    def name(self, unknown: Unknown) -> str:
        if unknown.kind == "rho":
            return "(R² − ‖c‖²)" if self._is_ball else "ρ"
        if unknown.kind == "intercept" and self._is_flat:
            return "b"
        letter = {"multiplier": self._alpha, "intercept": "b", "slack": "ξ"}[unknown.kind]
        if unknown.kind == "multiplier" and self._working.has_tube:
            letter += "⁻" if unknown.side < 0 else "⁺"
        return f"{letter}_{','.join(self._indices(unknown))}"

    def place(self, multiplier: Unknown) -> str:
        """The values of the indices at which a condition in letters is this multiplier's."""
        return ", ".join(map(" = ".join, zip(self._entry, self._indices(multiplier), strict=True)))

    def upper_bound(self, row: int | None) -> str:
        bound = self._working.upper_bound(row)
        letters = None if row is None else self._bound_in_letters(row + self._notation.first)
        return f"{letters} = {bound}" if letters else str(bound)

    def feature(self, at: object) -> str:
        return f"x_{at}" if self._notation.is_plain(self._problem.kernel) else f"φ(x_{at})"

    def weights(self, column: int) -> str | None:
        """A column of theta. It has no such formula under a user's coding or joint features."""
        if self._is_flat:
            return f"{self._expansion('i')} {self.feature('i')}"
        if not isinstance(self._problem.coding, str):
            return None
        label = class_subscripts(self._problem)[column]
        return f"Σ_i {self._notation.coefficient}_i,{label} {self.feature('i')}"

    def _indices(self, unknown: Unknown) -> list[str]:
        point = [] if unknown.row is None else [str(unknown.row + self._notation.first)]
        label = [] if unknown.label is None else [class_subscripts(self._problem)[unknown.label]]
        return point + label

    def _bound_in_letters(self, at: int) -> str | None:
        objective = self._problem.objective
        if hasattr(objective, "C"):
            return self._price(at)
        if type(objective) not in (NuMargin, OneClass, EnclosingBall):
            return None
        weight = self._notation.weight
        is_weighted = np.ptp(posed(self._problem).weights) > 0  # equal ones cancel
        own = f"{weight}_{at}" if is_weighted else "1"
        total = weight.upper() if is_weighted else "m"
        return f"{own}/{total}" if self._working.has_floor else f"{own}/(ν{total})"

    def _price(self, at: object) -> str:
        is_weighted = np.any(posed(self._problem).weights != 1)
        return f"C {self._notation.weight}_{at}" if is_weighted else "C"

    def _coefficient(self, at: str) -> str:
        """With one score, what a point's multiplier puts into the kernel expansion."""
        alpha = self._alpha
        if self._working.has_tube:
            return f"({alpha}⁺_{at} − {alpha}⁻_{at})"
        return f"{alpha}_{at}" if self._problem.classes is None else f"{alpha}_{at} y_{at}"

    def _expansion(self, at: str) -> str:
        scale = "σ² " if hasattr(self._problem.objective, "sigma2") else ""
        return f"{scale}Σ_{at} {self._coefficient(at)}"

    @property
    def _gram(self) -> str:
        if self._notation.is_plain(self._problem.kernel):
            return f"K_ij = {self._notation.product.format('x_i', 'x_j')}"
        return "K_ij = k(x_i, x_j)"

    @property
    def _squared_slack(self) -> str:
        return f"{self._alpha}_{self._entry}/(2{self._price('i')})"

    # The system

    def system(self) -> Iterator[Block]:
        working = self._working
        if not self._is_flat:
            yield from self._scores()
        if working.multipliers("free"):
            yield from self._of_free()
        if working.multipliers("shared"):
            yield Sentence(
                f"Where a {self._notation.point}'s multipliers sum to its upper bound, those that "
                "are not 0 fall short by the same slack:"
            )
            yield Math(f"{self._margin} + ξ_i = {self._asked}")
        yield from self._constraints()

    def _scores(self) -> Iterator[Block]:
        notation = self._notation
        beta = notation.coefficient
        score = f"Σ_j {beta}_jc K_ij"
        given = f"With ${self._gram}$, the"
        if not isinstance(self._problem.coding, str):
            product = notation.product.format("φ(x_j, c')", "φ(x_i, c)")
            score = f"Σ_jc' {beta}_jc' {product}"
            given = "The"
        yield Sentence(
            f"Let ${beta}_jc$ be $Σ_r {self._alpha}_jr$ if {notation.point} $j$ has the label $c$, "
            f"and else $−{self._alpha}_jc$. {given} scores are"
        )
        intercept = " + b_c" if self._problem.intercept else ""
        yield Math(f"f_c(x_i) = {score}{intercept}")

    @property
    def _margin(self) -> str:
        """Without classes, the score."""
        if not self._is_flat:
            return "f_{y_i}(x_i) − f_r(x_i)"
        score = f"{self._expansion('j')} K_ij{' + b' if self._problem.intercept else ''}"
        return score if self._problem.classes is None else f"y_i ({score})"

    def _of_free(self) -> Iterator[Block]:
        working = self._working
        alpha = self._alpha
        point = self._notation.point
        target = f"{self._notation.target}_i"
        margin = self._margin
        if self._is_ball:
            claim = (
                f"A free {point} lies on the ball's surface, where $‖{self.feature('i')} − c‖² = "
                "R²$. That is linear, if $R² − ‖c‖²$ counts as one unknown"
            )
            formulas = [f"2 {margin} + (R² − ‖c‖²) = K_ii"]
        elif working.has_tube:
            claim = f"A free {point} lies on the upper or the lower edge of the tube"
            formulas = [
                f"{margin} = {target} − ε for {alpha}⁺_i > 0",
                f"{margin} = {target} + ε for {alpha}⁻_i > 0",
            ]
        elif not working.has_inequalities:
            claim = "Each residual is in proportion to its multiplier"
            formulas = [f"{margin} + {self._squared_slack} = {target}"]
        elif working.is_squared:
            claim = "A free multiplier's margin falls short by a slack in proportion to it"
            formulas = [f"{margin} + {self._squared_slack} = {self._asked}"]
        else:
            claim = f"A free multiplier's {self._level} is exactly ${self._asked}$"
            formulas = [f"{margin} = {self._asked}"]
        yield Sentence(f"{claim}. With ${self._gram}$," if self._is_flat else f"{claim}:")
        yield from map(Math, formulas)

    def _constraints(self) -> Iterator[Block]:
        working = self._working
        text = "The dual's equations must hold"
        formulas = []
        if working.total is not None:
            total = "ν" if working.has_floor else working.total
            formulas.append(f"Σ_{self._entry} {self._alpha}_{self._entry} = {total}")
        if self._problem.intercept and self._is_flat:
            formulas.insert(0, f"Σ_i {self._coefficient('i')} = 0")
        elif self._problem.intercept:
            formulas[:0] = [f"Σ_i {self._notation.coefficient}_ic = 0", "Σ_c b_c = 0"]
            text += (
                ". One class's follows from the others, and in its place the intercepts sum to 0, "
                "since only their differences matter"
            )
        if formulas:
            yield Sentence(f"{text}: ${', '.join(formulas)}$.")

    # The check

    @property
    def _level(self) -> str:
        return "score" if self._problem.y is None else "margin"

    def needs(self) -> str:
        """What each state needs, in words."""
        working = self._working
        point = self._notation.point
        asked = f"${self._asked}$"
        residual = f"residual ${self._notation.target}_i − f(x_i)$"
        if not working.has_inequalities:
            return f"Each {residual} needs to be ${self._squared_slack}$."
        if self._is_ball:
            return (
                f"An inactive {point} needs a squared distance from $c$ of at most $R²$, a free "
                "one exactly that, and a bound one at least that. The excess is its slack."
            )
        if working.has_tube:
            return (
                f"The {residual} needs to be within the tube if the {point} is inactive, on its "
                "edge if it is free, and on or beyond that if it is bound. The excess is its slack."
            )
        start = f"An inactive multiplier needs a {self._level} of at least {asked}"
        if Slacks.of(self._problem) is Slacks.FORBIDDEN:
            return f"{start}, and a free one exactly that."
        if working.is_squared:
            return f"{start}, and a free one falls short by the slack ${self._squared_slack}$."
        if working.bounds_sums:
            start += f" less its {point}'s slack"
        return (
            f"{start}, a free one exactly {asked}, and a bound one at most {asked}. The shortfall "
            "is the slack."
        )
