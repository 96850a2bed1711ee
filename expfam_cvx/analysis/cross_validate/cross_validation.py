"""The held-out error along a parameter or over a grid, on folds that are the same every time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, frozen
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import check_count
from expfam_cvx.analysis.mistakes import held_out, lone_rows
from expfam_cvx.analysis.parameter import Setting, in_floats, settings, swept
from expfam_cvx.analysis.refitting import check_jobs
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Objective
from expfam_cvx.problem import Problem, require_problem


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Tabular):
    """What `cross_validate` finds. An error is a share of the weight, or a mean squared error."""

    problem: Problem
    objectives: tuple[Objective, ...]
    """The problem's objective at each setting."""
    errors: Floats
    """For each setting, over all rows."""
    fold_errors: Floats
    """A row for each setting, and a column for each fold."""
    fold: Indices
    """The fold of each row, or -1 if its weight is 0."""
    margins: Floats | None = None
    """A row for each setting: every row's log R while it was held out, or its residual."""
    grid: dict[str, Floats] = field(default_factory=dict)
    """The values of each parameter. Settings run through them, with the last changing fastest."""
    seed: int | None = None
    _settings: tuple[Setting, ...] = ()

    @property
    def best(self) -> Objective:
        """The objective of the first setting with the least error."""
        return self.objectives[int(np.argmin(self.errors))]

    @property
    def best_values(self) -> dict[str, Any]:
        return dict(self._best.values)

    @property
    def best_problem(self) -> Problem:
        """The problem at that setting, kernel included, ready to be solved on all rows."""
        return self._best.applied(self.problem)

    def __repr__(self) -> str:
        return f"<CrossValidation: {self._best} is best, with error {self.errors.min():.3g}>"

    @property
    def _best(self) -> Setting:
        return self._settings[int(np.argmin(self.errors))]


def cross_validate(
    problem: Problem,
    *,
    folds: int = 5,
    seed: int | None = None,
    n_jobs: int | None = None,
    **parameter: Iterable[float],
) -> CrossValidation:
    """The cross-validated error along a parameter or over two, as in `C=[1, 10], gamma=[1, 2]`.

    Without a parameter, it is that of the problem as it stands.

    Args:
        seed: shuffle the rows with this before they are dealt to the folds.
        n_jobs: how many folds joblib runs at once.
    """
    require_problem(problem)
    check_jobs(n_jobs)
    grid = swept(problem, parameter) if parameter else {}
    listed, fold = settings(problem, grid), _stratified(problem, folds, seed)
    parts = [np.flatnonzero(fold == index) for index in range(folds)]
    margins, errors = held_out(problem, listed, parts, n_jobs)

    def mean_over(rows: Indices) -> Floats:
        return np.average(errors[:, rows], axis=1, weights=problem.sample_weight[rows])

    return CrossValidation(
        problem=problem,
        objectives=tuple(setting.objective for setting in listed),
        errors=frozen(mean_over(problem.rows)),
        fold_errors=frozen(np.column_stack([mean_over(rows) for rows in parts])),
        fold=frozen(fold),
        margins=frozen(margins),
        grid=in_floats(grid),
        seed=seed,
        _settings=tuple(listed),
    )


def _stratified(problem: Problem, folds: int, seed: int | None) -> Indices:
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
    order = np.arange(len(problem.rows))
    if seed is not None:
        check_count("seed", seed, least=0)
        # NumPy promises that this generator never changes, so a homework's answer stays true.
        np.random.RandomState(seed % 2**32).shuffle(order)
    fold = np.full(len(problem.data), -1)
    in_turn = problem.rows[order[np.argsort(problem.layout.own[order], kind="stable")]]
    fold[in_turn] = np.arange(len(in_turn)) % folds
    return fold
