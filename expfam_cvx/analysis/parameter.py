"""The parameters of an objective or a kernel that a sweep varies, and their values."""

import dataclasses
import itertools
import math
import numbers
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, frozen
from expfam_cvx._support.inputs import arguments_of, check_number, listing
from expfam_cvx.analysis.quantities import has_own_function
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import Kernel
from expfam_cvx.objectives import Objective, name_of
from expfam_cvx.problem import Problem, with_kernel

MOST_SETTINGS = 100_000
"""Each setting is a solve, so a larger grid is surely a slip, and would seem to hang."""

Grid = dict[str, list[Any]]
"""The values of each parameter. Fractions stay as they are."""


@dataclasses.dataclass(frozen=True)
class Setting:
    """One node of a grid."""

    values: Mapping[str, Any]
    objective: Objective
    of_kernel: Mapping[str, Any]
    """The values that are the kernel's. Its other parameters are each problem's own."""

    def applied(self, problem: Problem) -> Problem:
        """The Gram matrix is kept wherever the kernel stays."""
        if self.of_kernel:
            problem = with_kernel(problem, lambda kernel: with_values(kernel, self.of_kernel))
        return problem.replace(objective=self.objective)

    def __str__(self) -> str:
        named = (f"{name} = {float(value):g}" for name, value in self.values.items())
        return ", ".join(named) or repr(self.objective)


def parameter_names(problem: Problem) -> list[str]:
    """What can be varied, with the objective's own first. A problem that has nothing is refused."""
    if names := list(dict.fromkeys(names_of(problem.objective) + names_of(problem.kernel))):
        return names
    raise InputError(
        f"{name_of(problem.objective)} with {problem.kernel!r} has no parameter to vary. Use "
        "SoftMargin or RBF, for example, or write your objective as a dataclass with numbers."
    )


def has_parameter(problem: Problem, name: str) -> bool:
    return name in names_of(problem.objective) + names_of(problem.kernel)


def swept(problem: Problem, given: Mapping[str, Any]) -> Grid:
    """The one or two parameters that are given, as in {"C": [1, 10]}, once they are checked."""
    names = parameter_names(problem)
    if len(given) not in (1, 2) or not given.keys() <= set(names):
        stray = f", not of {listing(list(given))}" if given else ""
        raise InputError(
            f"Give the values of one parameter of {name_of(problem.objective)} or its kernel "
            f"({listing(names)}), or of two{stray}. Write, for example, {names[0]}=[0.1, 0.2, 0.5]."
        )
    idle = [name for name in given if name not in names_of(problem.objective)]
    if idle and not has_own_function(problem):
        raise InputError(
            f"{idle[0]} is a parameter of the problem's kernel, which {name_of(problem.objective)} "
            "never uses. To vary a further function's, make it a field of your objective."
        )
    grid = {name: _values(name, values) for name, values in given.items()}
    if (size := math.prod(map(len, grid.values()))) > MOST_SETTINGS:
        raise InputError(f"A sweep has {MOST_SETTINGS:,} settings at most, not {size:,}.")
    return grid


def settings(problem: Problem, grid: Grid) -> list[Setting]:
    """Every combination of the values, with the last parameter changing fastest."""
    nodes = itertools.product(*grid.values())
    return [setting(problem, dict(zip(grid, node, strict=True))) for node in nodes]


def setting(problem: Problem, values: Mapping[str, Any]) -> Setting:
    """A name that the objective and the kernel both have means the objective's."""
    own = {name: value for name, value in values.items() if name in names_of(problem.objective)}
    rest = {name: value for name, value in values.items() if name not in own}
    require_unambiguous(problem.kernel, rest)
    with_values(problem.kernel, rest)  # a bad value is refused before any fit
    return Setting(values, with_values(problem.objective, own), rest)


def require_unambiguous(kernel: Any, names: Iterable[str]) -> None:
    for name in names:
        if names_of(kernel).count(name) > 1:
            raise InputError(f"{kernel!r} has more than one {name}, so it cannot be swept.")


def by_kernel(listed: list[Setting]) -> list[list[int]]:
    """The positions of the settings that share each kernel, and so a Gram matrix."""
    groups: dict[object, list[int]] = {}
    for at, each in enumerate(listed):
        groups.setdefault(tuple(each.of_kernel.values()), []).append(at)
    return list(groups.values())


def varied(problem: Problem, names: list[str]) -> tuple[str, str]:
    """The objective and the kernel as they print, without the values of these parameters."""

    def without(record: object, names: list[str]) -> str:
        text = repr(record)
        for name in names:
            text = re.sub(rf"\b{name}=(Fraction\(.*?\)|[^,()]*)(, )?", "", text)
        return text.replace(", )", ")").replace("()", "") if names else text

    own = [name for name in names if name in names_of(problem.objective)]
    of_kernel = sorted(({*names} - {*own}) & {*names_of(problem.kernel)})
    return without(problem.objective, own), without(problem.kernel, of_kernel)


def in_floats(grid: Grid) -> dict[str, Floats]:
    return {name: frozen(np.array(values, dtype=float)) for name, values in grid.items()}


def _values(name: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not np.iterable(values):
        raise InputError(f"{name} must be a list of values, such as [0.1, 0.5], not {values!r}.")
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not values:
        raise InputError(f"{name} has no values. Give at least one.")
    for value in values:
        check_number(f"Each value of {name}", value)
    return values


def names_of(record: Any) -> list[str]:
    """The fields that hold a number or could, with those of the kernels in a sum or a product."""
    names = []
    for name, value in arguments_of(record).items():
        if isinstance(value, Kernel):
            names += names_of(value)
        elif isinstance(value, numbers.Real | None) and not isinstance(value, bool):
            names.append(name)
    return names


def with_values(record: Any, values: Mapping[str, Any]) -> Any:
    """An objective or a kernel with some of its fields changed, or those of the kernels in it."""
    changes = {
        name: with_values(value, values) if isinstance(value, Kernel) else values[name]
        for name, value in arguments_of(record).items()
        if name in values or isinstance(value, Kernel)
    }
    return dataclasses.replace(record, **changes) if values and changes else record
