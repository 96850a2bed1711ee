"""The held-out error along a parameter, on folds that are the same every time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, frozen
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import check_count
from expfam_cvx.analysis.mistakes import held_out_mistakes, lone_rows
from expfam_cvx.analysis.parameter import swept, with_value
from expfam_cvx.analysis.refitting import check_jobs
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Objective
from expfam_cvx.problem import Problem, require_problem


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Tabular):
    """What `cross_validate` finds. Errors are shares of the held-out weight."""

    problem: Problem
    objectives: tuple[Objective, ...]
    """The problem's objective at each of the values, in the order given."""
    errors: Floats
    """For each objective, over all rows."""
    fold_errors: Floats
    """A row for each objective, and a column for each fold."""
    fold: Indices
    """The fold of each row, or -1 if its weight is 0."""

    @property
    def best(self) -> Objective:
        """The first objective with the least error."""
        return self.objectives[int(np.argmin(self.errors))]

    def __repr__(self) -> str:
        return f"<CrossValidation: {self.best!r} is best, with error {self.errors.min():.1%}>"


def cross_validate(
    problem: Problem, *, folds: int = 5, n_jobs: int | None = None, **parameter: Iterable[float]
) -> CrossValidation:
    """The cross-validated error at each value of one parameter, as in `C=[0.1, 1, 10]`.

    Without a parameter, it is that of the problem as it stands. Each fold is one job for joblib,
    and `n_jobs` of them run at once.
    """
    require_problem(problem)
    check_jobs(n_jobs)
    objectives: tuple[Objective, ...] = (problem.objective,)
    if parameter:
        name, values = swept(problem.objective, parameter)
        objectives = tuple(with_value(problem.objective, name, value) for value in values)
    fold = _stratified(problem, folds)
    parts = [np.flatnonzero(fold == index) for index in range(folds)]
    weights = problem.sample_weight
    lost = held_out_mistakes(problem, objectives, parts, n_jobs) * weights
    by_fold = np.column_stack([lost[:, rows].sum(axis=1) / weights[rows].sum() for rows in parts])
    errors = lost.sum(axis=1) / weights.sum()
    return CrossValidation(problem, objectives, frozen(errors), frozen(by_fold), frozen(fold))


def _stratified(problem: Problem, folds: int) -> Indices:
    """Deal the rows to the folds in turn, class by class, so that each has its share of each."""
    check_count("folds", folds, least=2)
    if problem.y is None:
        raise InputError(f"{problem.objective!r} has no labels, so it has no error to validate.")
    if folds > len(problem.rows):
        raise InputError(f"There are {len(problem.rows)} rows, too few for {folds} folds.")
    if len(lone := lone_rows(problem)):
        raise InputError(
            f"Row {lone[0]} is the only one of class {problem.y[lone[0]]}, so one fit would not "
            "know that class. Give the row a weight of 0, or add rows."
        )
    fold = np.full(len(problem.X), -1)
    in_turn = problem.rows[np.argsort(problem.layout.own, kind="stable")]
    fold[in_turn] = np.arange(len(in_turn)) % folds
    return fold
