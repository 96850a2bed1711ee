"""Several objectives on the same data, and how sparse each one's answer is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from expfam_cvx._support.display import Tabular
from expfam_cvx._support.warning import quietly, warn
from expfam_cvx.analysis.mistakes import Measure, RowErrors, training_error
from expfam_cvx.analysis.optima import optima_of, varying_multipliers
from expfam_cvx.analysis.sparsity.states import tally
from expfam_cvx.analysis.sparsity.views import are_all_unique, of_rows
from expfam_cvx.errors import NoOptimumError, NotCertifiedError, NotSeparableError
from expfam_cvx.objectives import (
    MAP,
    EnclosingBall,
    EpsilonTube,
    LeastSquares,
    Novelty,
    Objective,
    OneClass,
    Ranking,
    SoftMargin,
)
from expfam_cvx.problem import posed
from expfam_cvx.solution import Solution, point_of
from expfam_cvx.solvers.solving import solve


@dataclass(frozen=True)
class Line:
    """One objective's counts, which are None if it has a `failure` instead."""

    objective: str
    support_rows: int | None = None
    free: int | None = None
    bound: int | None = None
    nonzero_share: float | None = None
    """The share of all multipliers that are free or bound."""
    unique: bool | None = None
    training_error: float | None = None
    """As a path's `training_errors`, but None if it is unknown."""
    failure: str | None = None
    all_unique: bool | None = None
    """As in `Sparsity`: a statement's constraints may have other multipliers with the same sums."""


@dataclass(frozen=True, eq=False, repr=False)
class SideBySide(Tabular):
    lines: tuple[Line, ...]
    _measure: Measure = Measure.MISTAKES

    def __repr__(self) -> str:
        return f"<SideBySide of {', '.join(line.objective for line in self.lines)}>"


def set_side_by_side(
    solution: Solution, others: Sequence[Objective] | None, error: RowErrors | None
) -> SideBySide:
    """The solution's own objective, and then `others` or the usual ones."""
    problem = solution.problem
    others = _usual(solution) if others is None else others
    twins = [problem.replace(objective=other) for other in others if other != problem.objective]
    lines = [_line(solution, error)]
    for twin in twins:
        try:
            with quietly() as messages:
                lines.append(_line(solve(twin), error))
            for message in messages:  # else it would seem to be about the caller's own objective
                warn(f"Under {twin.objective!r}: {message}")
        except (NoOptimumError, NotSeparableError, NotCertifiedError) as fault:
            lines.append(Line(repr(twin.objective), failure=str(fault)))
    usual = Measure.SQUARES if problem.objective.regression else Measure.MISTAKES
    return SideBySide(tuple(lines), usual if error is None else Measure.GIVEN)


def _usual(solution: Solution) -> list[Objective]:
    """The slides' objectives, with the weight that this one gives the data against the prior."""
    problem = solution.problem
    if isinstance(problem.objective, EnclosingBall):
        return [OneClass(problem.objective.nu), Novelty()]
    if not problem.objective.labelled:
        return [OneClass(), Novelty()]
    strength = _strength(solution)
    if problem.objective.regression:
        return [LeastSquares(strength), EpsilonTube(strength)]
    ranking = [Ranking(strength)] if posed(problem).layout.n_classes > 2 else []
    return [MAP(strength), SoftMargin(strength), *ranking]


def _strength(solution: Solution) -> float:
    """C times the prior's variance, as it would be typed; or 1 for an objective with no C."""
    loss = posed(solution.problem).loss
    cap = loss.unit_cap
    if cap == np.inf:  # squared slacks have the slope 2 C in place of the cap C
        cap = loss.steepness[0, 0] / loss.weights[0] / 2
    if cap == np.inf or solution.rho is not None:
        return 1
    strength = float(f"{cap * (loss.scale or 1):.15g}")  # without the last digit's rounding
    return int(strength) if strength.is_integer() else strength


def _line(solution: Solution, error: RowErrors | None) -> Line:
    problem = solution.problem
    optima = optima_of(posed(problem).loss, point_of(solution))
    view = of_rows(problem, optima)
    counts = tally(view.levels)
    varying = varying_multipliers(solution, optima)
    is_measured = Measure.of(problem, error) is not Measure.UNKNOWN
    return Line(
        objective=repr(problem.objective),
        support_rows=int(view.levels.any(axis=1).sum()),
        free=counts["free"],
        bound=counts["bound"],
        nonzero_share=float(np.mean(view.levels > 0)),
        unique=view.face.is_unique,
        all_unique=are_all_unique(view, varying),
        training_error=training_error(solution, error) if is_measured else None,
    )
