"""Certified solutions along one parameter of the objective."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, frozen
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.warning import quietly, warn
from expfam_cvx.analysis.mistakes import training_error
from expfam_cvx.analysis.parameter import parameter_names, swept, with_value
from expfam_cvx.analysis.refitting import solve_after
from expfam_cvx.analysis.regularization_path.breakpoints import (
    Breakpoint,
    find_breakpoints,
    require_linear_path,
)
from expfam_cvx.errors import ExpfamError, InputError
from expfam_cvx.problem import Problem, require_problem
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.existence import require_optimum


@dataclass(frozen=True, eq=False, repr=False)
class RegularizationPath(Tabular):
    """A solution for each value of `parameter`, in the order in which the values were given."""

    parameter: str
    values: Floats
    solutions: tuple[Solution, ...]
    breakpoints: tuple[Breakpoint, ...] | None = None
    """In rising order, if they were asked for."""

    @cached_property
    def support_counts(self) -> Indices:
        return frozen(np.array([len(solution.support) for solution in self.solutions]))

    @cached_property
    def training_errors(self) -> Floats:
        """The share of the weight with log R <= 0; for novelty, the share that is called novel."""
        return frozen(np.array([training_error(solution) for solution in self.solutions]))

    def __repr__(self) -> str:
        span = f"{self.parameter} from {self.values.min():g} to {self.values.max():g}"
        return f"<RegularizationPath of {len(self.values)} solutions, {span}>"


def regularization_path(
    problem: Problem,
    *,
    breakpoints: bool = False,
    callback: Callable[[str, float], object] | None = None,
    **parameter: Iterable[float],
) -> RegularizationPath:
    """Solve `problem` at each value of one parameter, as in `C=[0.1, 1, 10]`.

    Args:
        breakpoints: for the soft margin on two classes, also find where the path bends between the
            least and the greatest value. Without values, the path runs from zero to the problem's
            own C, and is solved at each breakpoint and at that C.
        callback: called with the name of the stage and the share of it that is done.
    """
    require_problem(problem)
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}.")
    if not isinstance(breakpoints, bool | np.bool_):
        raise InputError(f"breakpoints must be True or False, not {breakpoints!r}.")
    report = callback or (lambda stage, share: None)
    objective = problem.objective
    if breakpoints and not parameter:
        name = parameter_names(objective)[0]
        values = [getattr(objective, name)]
    else:
        name, values = swept(objective, parameter)

    def problem_at(value: Any) -> Problem:
        return problem.replace(objective=with_value(objective, name, value))

    problems, bends = [problem_at(value) for value in values], None
    if breakpoints:
        require_linear_path(problem_at, max(values), name)
        bends = find_breakpoints(problem_at, min(values) if parameter else 0, max(values), report)
        if not parameter:
            values = [bend.value for bend in bends if bend.value < values[0] * (1 - 1e-12)] + values
            problems = [problem_at(value) for value in values]
    for each in problems:  # before any work is done that an error would lose
        if each.is_built_in:
            require_optimum(each)
    solutions: dict[int, Solution] = {}
    last = None
    for at in sorted(range(len(values)), key=values.__getitem__):
        solutions[at] = last = _solve_at(f"{name} = {float(values[at]):g}", last, problems[at])
        report("Solving", len(solutions) / len(values))
    ordered = tuple(solutions[at] for at in range(len(values)))
    return RegularizationPath(name, frozen(np.array(values, dtype=float)), ordered, bends)


def _solve_at(place: str, start: Solution | None, problem: Problem) -> Solution:
    """Solve, so that a warning or an error names its place on the path."""
    with quietly() as held:
        try:
            solution = solve_after(start, problem)
        except ExpfamError as error:
            error.args = (f"At {place}: {error}",)
            raise
    for message in held:
        # The place comes last, since a filter matches the start of a message.
        warn(f"{message} This is at {place}.")
    return solution
