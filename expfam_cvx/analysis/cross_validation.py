"""The held-out error along a parameter or over a grid, on folds that are the same every time."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, frozen
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import check_count, counted
from expfam_cvx.analysis.group_folds import folds_of_groups, group_numbers
from expfam_cvx.analysis.mistakes import Measure, RowErrors, check_error, require_measure
from expfam_cvx.analysis.parameter import Setting, in_floats, settings, swept
from expfam_cvx.analysis.refitting import check_jobs, held_out, refuse_unknown_rows
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Objective
from expfam_cvx.problem import Problem, posed, require_problem
from expfam_cvx.problem.checks import CLASSES_OPTION


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Tabular):
    """What `cross_validate` finds. An error is the weighted mean of the rows' errors."""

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
    """A row for each setting: every row's log R while it was held out.

    In a built-in regression it is the residual, and in your own the score f.
    """
    grid: dict[str, Floats] = field(default_factory=dict)
    """The values of each parameter. Settings run through them, with the last changing fastest."""
    seed: int | None = None
    n_groups: int | None = None
    """How many groups of rows were dealt to the folds whole, if `groups` were given."""
    _settings: tuple[Setting, ...] = ()
    _measure: Measure = Measure.MISTAKES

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
    groups: Any = None,
    seed: int | None = None,
    error: RowErrors | None = None,
    n_jobs: int | None = None,
    **parameter: Iterable[float],
) -> CrossValidation:
    """The cross-validated error along a parameter or over two, as in `C=[1, 10], gamma=[1, 2]`.

    Without a parameter, it is that of the problem as it stands. Each fold standardises its columns
    and resolves gamma="scale" for itself, without the rows that it holds out.

    Args:
        groups: a label for each row, or the name of one of the problem's `extra`. Rows of one
            label share a fold.
        seed: shuffle the rows, or the groups, with this before they are dealt to the folds.
        error: `error(targets, scores)` gives each row's error, from its y and its
            `decision_function`. A regression of your own needs it. By default a mistake counts 1,
            and a built-in regression has the squared residual.
        n_jobs: how many folds joblib runs at once. With code of your own, it is one.
    """
    require_problem(problem)
    check_jobs(n_jobs)
    check_error(problem, error)
    grid = swept(problem, parameter) if parameter else {}
    listed = settings(problem, grid)
    group = None if groups is None else group_numbers(problem, groups)
    fold = _stratified(problem, folds, group, seed)
    require_measure(problem, error)
    parts = [np.flatnonzero(fold == index) for index in range(folds)]
    found = held_out(problem, listed, parts, error, n_jobs)

    def mean_over(rows: Indices) -> Floats:
        return np.average(found.errors[:, rows], axis=1, weights=problem.sample_weight[rows])

    return CrossValidation(
        problem=problem,
        objectives=tuple(setting.objective for setting in listed),
        errors=frozen(mean_over(posed(problem).rows)),
        fold_errors=frozen(np.column_stack([mean_over(rows) for rows in parts])),
        fold=frozen(fold),
        margins=frozen(found.margins),
        grid=in_floats(grid),
        seed=seed,
        n_groups=None if group is None else int(group.max()) + 1,
        _settings=tuple(listed),
        _measure=Measure.of(problem, error),
    )


def _stratified(problem: Problem, folds: int, group: Indices | None, seed: int | None) -> Indices:
    """The fold of each row, such that each fold has its share of each class."""
    check_count("folds", folds, least=2)
    if problem.y is None:
        raise InputError(f"{problem.objective!r} has no labels, so it has no error to validate.")
    inner = posed(problem)
    if folds > len(inner.rows):
        raise InputError(f"There are {len(inner.rows)} points, too few for {folds} folds.")
    refuse_unknown_rows(problem)
    fold = np.full(len(problem.data), -1)
    if group is None:  # the rows are dealt in turn, class by class
        order = _shuffled(len(inner.rows), seed)
        in_turn = inner.rows[order[np.argsort(inner.layout.own[order], kind="stable")]]
        fold[in_turn] = np.arange(len(in_turn)) % folds
    else:
        fold[inner.rows] = _by_groups(problem, folds, group, seed)
    return fold


def _by_groups(problem: Problem, folds: int, group: Indices, seed: int | None) -> Indices:
    """The fold of each row of positive weight."""
    layout = posed(problem).layout
    counts = np.zeros((group.max() + 1, layout.n_classes), np.intp)
    np.add.at(counts, (group, layout.own), 1)
    if folds > len(counts):
        raise InputError(
            f"The points of positive weight are in {counted(len(counts), 'group')}, too few for "
            f"{folds} folds. Each fold needs a group of its own."
        )
    order = None if seed is None else _shuffled(len(counts), seed)
    fold = folds_of_groups(counts, folds, order)[group]
    if problem.classes is None or problem._are_classes_stated:
        return fold
    for at, name in enumerate(problem.classes):
        if np.count_nonzero(counts[:, at]) == 1:
            raise InputError(
                f"All the points of class {name} are in one group, so one fit would not know that "
                "class. Split the group, give those points a weight of 0, or name the labels with "
                f"{CLASSES_OPTION}."
            )
        if not np.ptp(fold[layout.own == at]):
            raise InputError(
                f"No way was found to deal the groups to {folds} folds so that every fit knows "
                f"every class: one would lack class {name}. Use more folds."
            )
    return fold


def _shuffled(count: int, seed: int | None) -> Indices:
    order = np.arange(count)
    if seed is not None:
        check_count("seed", seed, least=0)
        # NumPy promises that this generator never changes, so a homework's answer stays true.
        np.random.RandomState(seed % 2**32).shuffle(order)
    return order
