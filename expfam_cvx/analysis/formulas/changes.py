"""Changes to a problem by name: of its objective's fields, of its kernel's, or of its data."""

from collections.abc import Mapping
from numbers import Rational
from typing import Any, NamedTuple

import numpy as np

from expfam_cvx._support.inputs import arguments_of, listing
from expfam_cvx.analysis.parameter import names_of, require_unambiguous, with_values
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import Joint
from expfam_cvx.objectives import Written
from expfam_cvx.problem import Problem
from expfam_cvx.solvers.exact.arithmetic import as_fraction

TABLES = ("X", "y", "sample_weight")


class Changes(NamedTuple):
    of_objective: dict[str, Any]
    of_kernel: dict[str, Any]
    tables: dict[str, Any]

    @classmethod
    def of(cls, problem: Problem, values: Mapping[str, Any]) -> "Changes":
        """A name that the objective has is the objective's."""
        of_objective = {name: each for name, each in values.items() if name in _fields(problem)}
        rest = {name: each for name, each in values.items() if name not in of_objective}
        of_kernel = {name: each for name, each in rest.items() if name not in TABLES}
        require_unambiguous(problem.kernel, of_kernel)
        tables = {name: _shaped(name, rest[name], problem) for name in TABLES if name in rest}
        return cls(of_objective, of_kernel, tables)


def changed(problem: Problem, numbers: Mapping[str, Any]) -> Problem:
    """With some changes that have no letter in them."""
    of_objective, of_kernel, arguments = Changes.of(
        problem, {name: _as_argument(each) for name, each in numbers.items()}
    )
    if "X" in arguments:  # it stands for problem.X, which has been through any preprocessing
        arguments["preprocessing"] = None
    if of_kernel:
        arguments["kernel"] = with_values(problem.kernel, of_kernel)
    return problem.replace(objective=with_values(problem.objective, of_objective), **arguments)


def require_variable(problem: Problem, names: list[str]) -> None:
    """Refuse what the problem lacks, and data that it would not take as they stand."""
    tables = [name for name in TABLES if name != "y" or problem.objective.regression]
    known = list(dict.fromkeys([*_fields(problem), *names_of(problem.kernel), *tables]))
    if stray := [name for name in names if name not in known]:
        hint = " A statement has fields if it is a dataclass." if _is_function(problem) else ""
        raise InputError(f"{listing(stray)} cannot vary here. What can: {listing(known)}.{hint}")
    if "X" in names and isinstance(problem.kernel, Joint):
        raise InputError("Joint features are computed in floats, so X cannot have a letter.")
    if "X" in names and problem.preprocessing and problem.preprocessing.scales:
        raise InputError(
            "This problem standardises its X, which would then depend on the letter through a "
            "square root. Leave the standardising out."
        )
    is_scaled = problem._stated_kernel != problem.kernel and "gamma" not in names
    if is_scaled and {"X", "sample_weight"} & set(names):
        raise InputError(
            'gamma="scale" depends on the data, so it might be meant to vary with them or to stay. '
            "Give gamma as a number or as a formula."
        )


def _is_function(problem: Problem) -> bool:
    return isinstance(problem.objective, Written)


def _fields(problem: Problem) -> list[str]:
    return [] if _is_function(problem) else list(arguments_of(problem.objective))


def _as_argument(numbers: Any) -> Any:
    """A table in floats, and a fraction exactly. A whole one is an int, as a degree must be."""
    if np.ndim(numbers) or not isinstance(numbers, Rational):
        return np.array(numbers, dtype=float)[()]
    return int(numbers.numerator) if numbers.denominator == 1 else as_fraction(numbers)


def _shaped(name: str, table: Any, problem: Problem) -> Any:
    shape = problem.data.shape if name == "X" else (len(problem.sample_weight),)
    if np.shape(table) not in (shape, (*shape, 1)[:2]):  # a SymPy Matrix has two axes
        raise InputError(f"{name} must have the problem's shape, {shape}, not {np.shape(table)}.")
    return np.reshape(table, shape)
