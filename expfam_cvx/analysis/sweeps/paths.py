"""Certified solutions along one parameter of the objective."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from expfam_cvx.analysis.sweeps.breakpoints import Breakpoint, find_breakpoints, require_linear_path
from expfam_cvx.arrays import Floats, Indices, frozen
from expfam_cvx.display import Tabular
from expfam_cvx.errors import InputError, NotCertifiedError
from expfam_cvx.inputs import check_number, listing
from expfam_cvx.problem import Problem, require_problem
from expfam_cvx.solution import Solution, decisions_at, labels_of
from expfam_cvx.solvers.dispatch import solve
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
        """The share of the weight that is misclassified; for novelty, that is called novel."""
        return frozen(np.array([_training_error(solution) for solution in self.solutions]))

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
    name, values = _swept(problem, parameter, may_be_own=breakpoints)
    problem_at, bends = partial(_with_value, problem, name), None
    problems = [problem_at(value) for value in values]
    if breakpoints:
        require_linear_path(problem_at, max(values), name)
        bends = find_breakpoints(problem_at, min(values) if parameter else 0, max(values), report)
        if not parameter:
            values = [bend.value for bend in bends if bend.value < values[0] * (1 - 1e-12)] + values
            problems = [problem_at(value) for value in values]
    for each in problems:  # before any work is done that an error would lose
        require_optimum(each)
    solutions: dict[int, Solution] = {}
    last = None
    for at in sorted(range(len(values)), key=values.__getitem__):
        solutions[at] = last = _solve_after(last, problems[at])
        report("Solving", len(solutions) / len(values))
    ordered = tuple(solutions[at] for at in range(len(values)))
    return RegularizationPath(name, frozen(np.array(values, dtype=float)), ordered, bends)


def _swept(
    problem: Problem, parameter: Mapping[str, Any], may_be_own: bool
) -> tuple[str, list[Any]]:
    """The name of the parameter, and its values."""
    objective: Any = problem.objective
    fields = dataclasses.fields(objective) if dataclasses.is_dataclass(objective) else ()
    names, kind = [field.name for field in fields if field.init], type(objective).__name__
    if not names:
        raise InputError(f"{kind} has no parameter to vary. Use SoftMargin or MAP, for example.")
    if may_be_own and not parameter:
        return names[0], [getattr(objective, names[0])]
    if len(parameter) != 1 or not parameter.keys() <= set(names):
        given = f", not of {listing(list(parameter))}" if parameter else ""
        raise InputError(
            f"A path needs the values of one parameter of {kind} ({listing(names)}){given}. "
            f"Write, for example, {names[0]}=[0.1, 0.2, 0.5]."
        )
    ((name, values),) = parameter.items()
    if isinstance(values, str) or not np.iterable(values):
        raise InputError(f"{name} must be a list of values, such as [0.1, 0.5], not {values!r}.")
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not values:
        raise InputError(f"{name} has no values. Give at least one.")
    for value in values:
        check_number(f"Each value of {name}", value)
    return name, values


def _with_value(problem: Problem, name: str, value: Any) -> Problem:
    objective: Any = problem.objective
    return problem.replace(objective=replace(objective, **{name: value}))


def _solve_after(last: Solution | None, problem: Problem) -> Solution:
    if problem.structure is None:
        return solve(problem)
    try:
        return solve(problem, solver="native", start=last and _carried_over(last, problem))
    except NotCertifiedError:
        return solve(problem)


def _carried_over(last: Solution, problem: Problem) -> Solution:
    """`last` with its multipliers scaled as the caps are, so that those on a cap stay on it."""
    old, new = last.problem.structure, problem.structure
    assert old is not None
    assert new is not None
    ratio = (new.entry_cap or new.row_cap or 1) / (old.entry_cap or old.row_cap or 1)
    return replace(last, dual_alpha=ratio * last.dual_alpha)


def _training_error(solution: Solution) -> float:
    problem = solution.problem
    predicted = labels_of(solution, decisions_at(solution, problem.X))
    is_wrong = predicted != (1 if problem.y is None else problem.y)
    return float(np.average(is_wrong, weights=problem.sample_weight))
