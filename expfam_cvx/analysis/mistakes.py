"""Which rows a fit gets wrong, among its own or held out. A held-out row is one of weight 0."""

from collections.abc import Iterable, Sequence

import numpy as np
from joblib import Parallel, delayed

from expfam_cvx._support.arrays import Indices, Mask
from expfam_cvx._support.inputs import listing
from expfam_cvx._support.warning import quietly, warn
from expfam_cvx.analysis.refitting import solve_after
from expfam_cvx.errors import ExpfamError
from expfam_cvx.objectives import Objective
from expfam_cvx.problem import Problem
from expfam_cvx.solution import Solution, decisions_at, point_of


def mistakes(solution: Solution, rows: Indices) -> Mask:
    """Which of the problem's rows have log R <= 0, so that a tie is wrong; or which are novel."""
    problem = solution.problem
    scores = decisions_at(solution, problem.X[rows])
    if problem.y is None or problem.classes is None:
        return scores < 0
    scores = np.outer(scores, [0, 1]) if scores.ndim == 1 else scores
    is_own = problem.y[rows, None] == problem.classes
    lead = scores[is_own] - np.max(scores, axis=1, where=~is_own, initial=-np.inf)
    return lead <= tie_width(solution)


def tie_width(solution: Solution) -> float:
    """Scores that differ by no more than this are tied."""
    problem = solution.problem
    # Far from all other rows, such a kernel's scores are tiny but have all their digits.
    fades = problem.base_kernel.is_strictly_pd and not problem.intercept
    return 0.0 if fades else problem.loss.resolution(point_of(solution))


def training_error(solution: Solution) -> float:
    problem = solution.problem
    return weighted_share(problem, problem.rows[mistakes(solution, problem.rows)])


def weighted_share(problem: Problem, rows: Indices) -> float:
    return float(problem.sample_weight[rows].sum() / problem.sample_weight.sum())


def held_out_mistakes(
    problem: Problem,
    objectives: Sequence[Objective],
    parts: Iterable[Indices],
    n_jobs: int | None,
    start: Solution | None = None,
) -> Mask:
    """For each objective and each row, whether a fit without the row's part gets the row wrong.

    Each part is one job, so the answer does not depend on how many run at once.
    """
    parts = list(parts)
    jobs = (delayed(_refit)(problem, objectives, rows, start) for rows in parts)
    wrong = np.zeros((len(objectives), len(problem.X)), dtype=bool)
    places: dict[str, list[Indices]] = {}
    for rows, (found, messages) in zip(parts, Parallel(n_jobs=n_jobs)(jobs), strict=True):
        wrong[:, rows] = found
        for message in dict.fromkeys(messages):
            places.setdefault(message, []).append(rows)
    for message, (first, *others) in places.items():
        more = f", and in {len(others)} more of the {len(parts)} fits" if others else ""
        warn(f"{message} This is with {_named(first)} held out{more}.")
    return wrong


def lone_rows(problem: Problem) -> Indices:
    """The rows that are the only one of their class, which a fit without them does not know."""
    own = problem.layout.own
    return problem.rows[np.bincount(own)[own] == 1]


def _refit(
    problem: Problem, objectives: Sequence[Objective], rows: Indices, start: Solution | None
) -> tuple[list[Mask], list[str]]:
    """The mistakes, and the warnings, which a worker process could not give to the caller."""
    weights = problem.sample_weight.copy()
    weights[rows] = 0
    problem, found = problem.replace(sample_weight=weights), []
    with quietly() as messages:
        for objective in objectives:
            problem = problem.replace(objective=objective)
            try:
                start = solve_after(start, problem)
            except ExpfamError as error:
                error.args = (f"With {_named(rows)} held out: {error}",)
                raise
            found.append(mistakes(start, rows))
    return found, messages


def _named(rows: Indices) -> str:
    return f"row{'s' * (len(rows) > 1)} {listing(rows, 4)}"
