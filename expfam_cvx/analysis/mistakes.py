"""How far a fit is wrong on rows, its own or held out. A held-out row is one of weight 0.

A row's *margin* is here its log R; for novelty, its score; and in regression, its residual.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from joblib import Parallel, delayed

from expfam_cvx._support.arrays import Floats, Indices, Labels, Mask
from expfam_cvx._support.inputs import named
from expfam_cvx._support.warning import quietly, warn
from expfam_cvx.analysis.parameter import Setting, by_kernel
from expfam_cvx.analysis.refitting import solve_after
from expfam_cvx.errors import ExpfamError
from expfam_cvx.problem import Problem
from expfam_cvx.solution import Solution, decisions_at, point_of


def margins_at(solution: Solution, X: Floats, y: Labels | None) -> Floats:
    """Of rows that are already in the coordinates of `problem.X`. NaN for an unknown label."""
    scores, classes = decisions_at(solution, X), solution.classes
    if y is None or classes is None:
        return scores if y is None else y - scores
    scores = np.outer(scores, [0, 1]) if scores.ndim == 1 else scores
    is_own = y[:, None] == classes
    own = np.where(is_own.any(axis=1), np.sum(scores * is_own, axis=1), np.nan)
    return own - np.max(scores, axis=1, where=~is_own, initial=-np.inf)


def row_margins(solution: Solution, rows: Indices) -> Floats:
    problem = solution.problem
    return margins_at(solution, problem.data[rows], None if problem.y is None else problem.y[rows])


def errors_of(solution: Solution, margins: Floats) -> Floats:
    """The squared residual; or 1 for a mistake or a tie, or for a novel row, and else 0."""
    problem = solution.problem
    if problem.objective.regression:
        return margins**2
    if problem.y is None:
        return np.where(problem.loss.knows_boundary, margins < 0, np.nan)
    return (margins <= tie_width(solution)).astype(float)


def mistakes(solution: Solution, rows: Indices) -> Mask:
    """Which of the problem's rows have log R <= 0, so that a tie is wrong; or which are novel."""
    return errors_of(solution, row_margins(solution, rows)) > 0


def tie_width(solution: Solution) -> float:
    """Scores that differ by no more than this are tied."""
    problem = solution.problem
    # Far from all other rows, such a kernel's scores are tiny but have all their digits.
    fades = problem.base_kernel.is_strictly_pd and not problem.intercept
    return 0.0 if fades else problem.loss.resolution(point_of(solution))


def training_error(solution: Solution) -> float:
    problem = solution.problem
    errors = errors_of(solution, row_margins(solution, problem.rows))
    return float(np.average(errors, weights=problem.weights))


def weighted_share(problem: Problem, rows: Indices) -> float:
    return float(problem.sample_weight[rows].sum() / problem.sample_weight.sum())


def held_out(
    problem: Problem,
    settings: list[Setting],
    parts: Iterable[Indices],
    n_jobs: int | None,
    start: Solution | None = None,
) -> tuple[Floats, Floats]:
    """For each setting and each row, its margin and its error under a fit without the row's part.

    Both are NaN for a row of no part. Each part is one job, so the answer does not depend on how
    many run at once.
    """
    parts = list(parts)
    jobs = (delayed(_refit)(problem, settings, rows, start) for rows in parts)
    found = np.full((2, len(settings), len(problem.data)), np.nan)
    places: dict[str, list[Indices]] = {}
    for rows, (values, messages) in zip(parts, Parallel(n_jobs=n_jobs)(jobs), strict=True):
        found[:, :, rows] = values
        for message in dict.fromkeys(messages):
            places.setdefault(message, []).append(rows)
    for message, (first, *others) in places.items():
        more = f", and in {len(others)} more of the {len(parts)} fits" if others else ""
        warn(f"{message} This is with {named('row', first, 4)} held out{more}.")
    return found[0], found[1]


def lone_rows(problem: Problem) -> Indices:
    """The rows that are the only one of their class, which a fit without them does not know."""
    own = problem.layout.own
    return problem.rows[np.bincount(own)[own] == 1]


def _refit(
    problem: Problem, settings: list[Setting], rows: Indices, start: Solution | None
) -> tuple[Floats, Sequence[str]]:
    """The margins and errors, and the warnings, which a worker could not give to the caller."""
    weights = problem.sample_weight.copy()
    weights[rows] = 0
    problem = problem.replace(sample_weight=weights)
    found = np.empty((2, len(settings), len(rows)))
    with quietly() as messages:
        for at in (at for group in by_kernel(settings) for at in group):
            try:
                problem = settings[at].applied(problem)
                start = solve_after(start, problem)
            except ExpfamError as error:
                place = f" This is at {settings[at]}." * bool(settings[at].values)
                error.args = (f"With {named('row', rows, 4)} held out: {error}{place}",)
                raise
            margins = row_margins(start, rows)
            found[:, at] = margins, errors_of(start, margins)
    return found, messages
