"""Certified solutions along one parameter of the objective or the kernel, or over two."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Labels, frozen
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import as_labels, as_vector, as_weights, listing
from expfam_cvx._support.warning import quietly, warn
from expfam_cvx.analysis.mistakes import (
    Measure,
    RowErrors,
    check_error,
    judged,
    require_measure,
    training_error,
)
from expfam_cvx.analysis.parameter import (
    Grid,
    Setting,
    by_kernel,
    in_floats,
    parameter_names,
    setting,
    settings,
    swept,
)
from expfam_cvx.analysis.refitting import solve_after
from expfam_cvx.analysis.regularization_path.breakpoints import (
    SAME_VALUE,
    Breakpoint,
    find_breakpoints,
    require_linear_path,
)
from expfam_cvx.errors import ExpfamError, InputError
from expfam_cvx.objectives import is_trusted
from expfam_cvx.predictor import Outline
from expfam_cvx.problem import Problem, require_problem
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.existence import require_optimum


@dataclass(frozen=True, eq=False, repr=False)
class RegularizationPath(Tabular):
    """A solution for each value in the order given. Of two parameters, the last changes fastest."""

    parameter: str
    """Its name, or for two, as in "C and gamma"."""
    values: Floats
    """The value of each solution; or for two parameters, a row of two."""
    solutions: tuple[Solution, ...]
    breakpoints: tuple[Breakpoint, ...] | None = None
    """In rising order, if they were asked for."""
    validation_errors: Floats | None = None
    _axes: dict[str, Floats] | None = None
    _given_errors: Floats | None = None
    """The training errors by `error=`. The function is not kept, since a lambda does not pickle."""

    @property
    def grid(self) -> dict[str, Floats]:
        """The values of each parameter."""
        return self._axes or {self.parameter: self.values}

    @cached_property
    def support_counts(self) -> Indices:
        return frozen(np.array([len(solution.support) for solution in self.solutions]))

    @cached_property
    def training_errors(self) -> Floats:
        """The mean of `error=`; or the share of the weight with log R <= 0, or called novel.

        A built-in regression has the mean squared error, and your own NaN, without `error=`.
        """
        if self._given_errors is not None:
            return self._given_errors
        return frozen(np.array([training_error(solution) for solution in self.solutions]))

    @property
    def best(self) -> Solution | None:
        """The first solution with the least validation error, if there is a validation set."""
        errors = self.validation_errors
        return None if errors is None else self.solutions[int(np.argmin(errors))]

    @cached_property
    def norms(self) -> Floats:
        """Of the model's own function. Each solution's `functions` has those of further ones."""
        return frozen(np.array([solution.norm for solution in self.solutions]))

    @cached_property
    def geometric_margins(self) -> Floats:
        """NaN where a solution has none."""
        margins = [solution.geometric_margin for solution in self.solutions]
        return frozen(np.array(margins, dtype=float))

    @property
    def _measure(self) -> Measure:
        is_given = self._given_errors is not None
        return Measure.GIVEN if is_given else Measure.of(self.solutions[0].problem)

    def __repr__(self) -> str:
        spans = (f"{name} from {min(axis):g} to {max(axis):g}" for name, axis in self.grid.items())
        return f"<RegularizationPath of {len(self.solutions)} solutions, {', '.join(spans)}>"


def regularization_path(
    problem: Problem,
    *,
    breakpoints: bool = False,
    validation: tuple[Any, ...] | None = None,
    error: RowErrors | None = None,
    callback: Callable[[str, float], object] | None = None,
    **parameter: Iterable[float],
) -> RegularizationPath:
    """Solve `problem` along a parameter or over two, as in `C=[0.1, 1, 10], gamma=[1, 2]`.

    The kernel is the problem's. To vary one in `model.function`, make its parameter a field.

    Args:
        breakpoints: for the soft margin on two classes, also find where the path bends between the
            least and the greatest value. Without values, the path runs from zero to the problem's
            own C, and is solved at each breakpoint and at that C.
        validation: (X, y) or (X, y, sample_weight) of other rows, to find each solution's error on.
        error: as in `cross_validate`, for the training and the validation errors.
        callback: called with the name of the stage and the share of it that is done.
    """
    require_problem(problem)
    check_error(problem, error)
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}.")
    if not isinstance(breakpoints, bool | np.bool_):
        raise InputError(f"breakpoints must be True or False, not {breakpoints!r}.")
    report = callback or (lambda stage, share: None)
    bends = None
    held = None if validation is None else Validation.checked(problem, validation, error)
    grid = swept(problem, parameter) if parameter or not breakpoints else {}
    listed = settings(problem, grid)
    if breakpoints:
        grid, bends = _with_breakpoints(problem, grid, report)
        listed = settings(problem, grid)
    solutions: dict[int, Solution] = {}
    last = None
    given_errors = np.empty(len(listed))
    for at, each in _in_solving_order(problem, listed).items():
        with _naming(listed[at]):
            solutions[at] = last = solve_after(last, each)
            if error is not None:
                given_errors[at] = training_error(last, error)
        report("Solving", len(solutions) / len(listed))
    ordered = tuple(solutions[at] for at in range(len(listed)))
    errors = frozen(np.array([held.error(solution) for solution in ordered])) if held else None
    nodes = np.array([list(each.values.values()) for each in listed], dtype=float)
    values = frozen(nodes if len(grid) == 2 else nodes.ravel())
    return RegularizationPath(
        parameter=" and ".join(grid),
        values=values,
        solutions=ordered,
        breakpoints=bends,
        validation_errors=errors,
        _axes=in_floats(grid),
        _given_errors=None if error is None else frozen(given_errors),
    )


def _in_solving_order(problem: Problem, listed: list[Setting]) -> dict[int, Problem]:
    """The problem at each setting. Neighbours share a Gram matrix, and start one another well.

    One that has no optimum is refused here, before any work is done that the error would lose.
    """
    problems = {}
    for group in by_kernel(listed):
        for at in sorted(group, key=lambda at: tuple(listed[at].values.values())):
            with _naming(listed[at]):
                problem = problems[at] = listed[at].applied(problem)
                if is_trusted(problem.objective):
                    require_optimum(problem)
    return problems


def _with_breakpoints(
    problem: Problem, grid: Grid, report: Callable[[str, float], object]
) -> tuple[Grid, tuple[Breakpoint, ...]]:
    name = next(iter(grid or parameter_names(problem)))
    if len(grid) > 1 or not hasattr(problem.objective, name):
        raise InputError("Breakpoints are for the soft margin on two classes, along C alone.")
    values = grid.get(name) or [getattr(problem.objective, name)]

    def problem_at(value: Any) -> Problem:
        return setting(problem, {name: value}).applied(problem)

    require_linear_path(problem_at, max(values), name)
    bends = find_breakpoints(problem_at, min(values) if grid else 0, max(values), report)
    before = [bend.value for bend in bends if bend.value < values[0] * (1 - SAME_VALUE)]
    return grid or {name: before + values}, bends


@contextmanager
def _naming(place: Setting) -> Iterator[None]:
    """Make a warning or an error name its place on the path."""
    with quietly() as held:
        try:
            yield
        except ExpfamError as error:
            error.args = (f"At {place}: {error}",)
            raise
    for message in held:
        # The place comes last, since a filter matches the start of a message.
        warn(f"{message} This is at {place}.")


@dataclass(frozen=True, eq=False)
class Validation:
    """Rows that are set aside to choose among fits."""

    X: Floats
    y: Labels
    weights: Floats
    row_errors: RowErrors | None

    @classmethod
    def checked(cls, problem: Problem, given: Any, error: RowErrors | None) -> "Validation":
        if problem.y is None:
            raise InputError(
                f"{problem.objective!r} has no labels, so it has no error to validate."
            )
        require_measure(problem, error)
        if not isinstance(given, tuple | list) or len(given) not in (2, 3):
            raise InputError("validation must be (X, y) or (X, y, sample_weight).")
        try:
            X = Outline.of(problem).prepared(given[0])
            classes = problem.classes
            y = as_vector("y", given[1], len(X)) if classes is None else as_labels(given[1], len(X))
            weights = as_weights(given[2] if len(given) == 3 else None, len(X))
        except InputError as fault:
            raise InputError(f"In the validation set: {fault}") from None
        counts = weights > 0
        unknown = set() if classes is None else set(y[counts].tolist()) - set(classes.tolist())
        if classes is not None and unknown:
            raise InputError(
                f"The validation set has the label {min(unknown)!r}, but the classes are "
                f"{listing(classes)}."
            )
        return cls(X[counts], y[counts], weights[counts], error)

    def error(self, solution: Solution) -> float:
        errors = judged(solution, self.X, self.y, self.row_errors).errors
        return float(np.average(errors, weights=self.weights))
