"""`parametric`: read what is to vary, refuse what has no formulas, and walk the range."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import sympy

from expfam_cvx._support.arrays import frozen
from expfam_cvx._support.inputs import arguments_of, listing
from expfam_cvx.analysis.formulas.answers import Expression, Formulas
from expfam_cvx.analysis.formulas.cases import formulas_of
from expfam_cvx.analysis.formulas.cells import Walk
from expfam_cvx.analysis.formulas.expressions import as_expression, as_germ, as_place, of_place
from expfam_cvx.analysis.formulas.lettering import Lettering
from expfam_cvx.analysis.parameter import names_of, require_unambiguous, with_values
from expfam_cvx.errors import InputError, TooLargeError
from expfam_cvx.kernels import Joint
from expfam_cvx.objectives import Written, is_trusted
from expfam_cvx.problem import Problem, posed, restated, without_structure
from expfam_cvx.solvers.exact.algebraic_numbers import Place
from expfam_cvx.solvers.exact.germs import Letter, degree_of
from expfam_cvx.solvers.exact.rational_problem import obstacle
from expfam_cvx.solvers.exact.rational_statement import statement_obstacle
from expfam_cvx.solvers.exact.typed_numbers import computed_number

MOST_MULTIPLIERS = 40
"""Of a built-in objective. docs/formulas.md has the times that these limits keep to."""
MOST_UNKNOWNS = 120
"""The variables and constraints of a statement, as cvxpy compiles it."""
MOST_FEATURES = 100
"""Each has a formula on each piece."""

Changes = dict[str, Any]
_TABLES = ("X", "y", "sample_weight")
_INSTEAD = "There are no formulas then. regularization_path gives numbers along a parameter."


def parametric(
    problem: Problem, symbol: Any, /, *, between: Any = None, **changes: Any
) -> Formulas:
    """The optimum as proved piecewise formulas in a letter, as for `C=t` or `X=[[0, 0], [t, 1]]`.

    Args:
        symbol: the letter, a `sympy.Symbol`.
        between: its range, (low, high). An end may be infinite.
        changes: new values for fields of the objective or of the kernel, for `X`, for
            `sample_weight`, or for a regression's `y`. They hold rational functions of the letter.

    Raises:
        InputError: the objective is not quadratic, or the kernel not rational, or the problem is
            not defined somewhere inside the range.
        TooLargeError: it is past one of the limits in docs/formulas.md, such as 40 multipliers.
    """
    problem = restated(problem)
    if not isinstance(symbol, sympy.Symbol):
        raise InputError(
            f'The letter must be a SymPy symbol, as sympy.Symbol("t"), not {symbol!r}.'
        )
    low, high = _range(symbol, between)
    _require_names(problem, changes)
    _require_small(problem)
    letter = Letter(str(symbol), computed_number)
    changes = {name: _each(partial(as_expression, name), value) for name, value in changes.items()}
    germs = {
        name: _each(partial(as_germ, name, symbol=symbol, letter=letter), value)
        for name, value in changes.items()
    }
    lettering = _lettering(problem, letter, germs)
    _require_formulas(lettering.problem)
    try:
        cells = Walk(lettering).cells(low, high)
    except (InputError, ZeroDivisionError) as error:
        raise _placed(error, letter) from error.__cause__
    return formulas_of(problem, symbol, changes, cells)


def _range(symbol: Expression, between: Any) -> tuple[Place, Place]:
    if isinstance(between, str) or np.shape(np.array(between, dtype=object)) != (2,):
        raise InputError(f"Give the range of {symbol} as between=(low, high), not {between!r}.")
    ends = [as_expression("between", end) for end in between]
    low, high = (as_place("Each end of between", end) for end in ends)
    if not low < high:
        raise InputError(f"between must rise, and {ends[0]} is not below {ends[1]}.")
    is_cut = (symbol.is_nonnegative and ends[0] < 0) or (symbol.is_nonpositive and ends[1] > 0)
    if is_cut or symbol.is_rational or symbol.is_real is False:
        raise InputError(
            f"The assumptions of {symbol} do not let it take every value from {ends[0]} to "
            f'{ends[1]}. Use sympy.Symbol("{symbol}", real=True).'
        )
    return low, high


def _require_names(problem: Problem, changes: Mapping[str, Any]) -> None:
    is_regression = problem.objective.regression
    tables = [name for name in _TABLES if name != "y" or is_regression]
    fields = [*_fields(problem), *names_of(problem.kernel)]
    known = list(dict.fromkeys(fields + tables))
    if stray := [name for name in changes if name not in known]:
        hint = "" if _fields(problem) else " A statement has fields if it is a dataclass."
        raise InputError(f"{listing(stray)} cannot vary here. What can: {listing(known)}.{hint}")
    if "X" in changes and isinstance(problem.kernel, Joint):
        raise InputError("Joint features are computed in floats, so X cannot have a letter.")
    if "X" in changes and problem.preprocessing and problem.preprocessing.scales:
        raise InputError(
            "This problem standardises its X, which would then depend on the letter through a "
            "square root. Leave the standardising out."
        )
    is_scaled = problem._stated_kernel != problem.kernel and "gamma" not in changes
    if is_scaled and changes.keys() & {"X", "sample_weight"}:
        raise InputError(
            'gamma="scale" depends on the data, so it might be meant to vary with them or to stay. '
            "Give gamma as a number or as a formula."
        )


def _fields(problem: Problem) -> list[str]:
    return [] if isinstance(problem.objective, Written) else list(arguments_of(problem.objective))


def _each(convert: Any, value: Any) -> Any:
    """Of a number, or of each entry of a table."""
    converted = np.frompyfunc(convert, 1, 1)(np.array(value, dtype=object))
    return frozen(converted) if isinstance(converted, np.ndarray) else converted


def _lettering(problem: Problem, letter: Letter, germs: Mapping[str, Any]) -> Lettering:
    """Changes that have no letter go into the problem itself."""
    varying = {name: each for name, each in germs.items() if degree_of(each)}
    if not varying:
        raise InputError(f"Put {letter.name} somewhere, as in C={letter.name}.")
    fixed = {name: _as_argument(each) for name, each in germs.items() if name not in varying}
    of_objective, of_kernel, tables = _by_owner(problem, varying)
    if "sample_weight" in tables:
        # Any weight but 1 will do. It has a statement refused that would ignore the weights.
        fixed["sample_weight"] = [
            2 if degree_of(w) or w != 0 else 0 for w in tables["sample_weight"]
        ]
    problem = _changed(problem, *_by_owner(problem, fixed))
    if not is_trusted(problem.objective):  # a user's structure is only a claim
        problem = without_structure(problem)
    return Lettering(problem, letter, of_objective, of_kernel, tables)


def _by_owner(problem: Problem, changes: Mapping[str, Any]) -> tuple[Changes, Changes, Changes]:
    """Those of the objective, of the kernel and of the data. A shared name is the first one's."""
    of_objective = {name: each for name, each in changes.items() if name in _fields(problem)}
    rest = {name: each for name, each in changes.items() if name not in of_objective}
    of_kernel = {name: each for name, each in rest.items() if name not in _TABLES}
    require_unambiguous(problem.kernel, of_kernel)
    tables = {name: _shaped(name, rest[name], problem) for name in _TABLES if name in rest}
    return of_objective, of_kernel, tables


def _changed(problem: Problem, of_objective: Changes, of_kernel: Changes, data: Changes) -> Problem:
    if "X" in data:  # it stands for problem.X, which has been through any preprocessing
        data = data | {"preprocessing": None}
    if of_kernel:
        data = data | {"kernel": with_values(problem.kernel, of_kernel)}
    return problem.replace(objective=with_values(problem.objective, of_objective), **data)


def _as_argument(fractions: Any) -> Any:
    """A table in floats. A whole number is an int, as a degree must be."""
    if np.ndim(fractions):
        return fractions.astype(float)
    return int(fractions) if fractions.denominator == 1 else fractions


def _shaped(name: str, table: Any, problem: Problem) -> Any:
    shape = problem.data.shape if name == "X" else (len(problem.sample_weight),)
    if np.shape(table) not in (shape, (*shape, 1)[:2]):  # a SymPy Matrix has two axes
        raise InputError(f"{name} must have the problem's shape, {shape}, not {np.shape(table)}.")
    return np.reshape(table, shape)


def _require_small(problem: Problem) -> None:
    count = posed(problem).layout.rivals.size
    if count > MOST_MULTIPLIERS:
        raise TooLargeError(
            f"Formulas are for up to {MOST_MULTIPLIERS} multipliers, one for each row and rival "
            f"class, and this problem has {count:,}. Use fewer rows, or regularization_path."
        )


def _require_formulas(problem: Problem) -> None:
    features = posed(problem).space.features
    if (
        count := max(problem.data.shape[1], 0 if features is None else features.shape[1])
    ) > MOST_FEATURES:
        raise TooLargeError(f"Formulas are for up to {MOST_FEATURES} features, not {count:,}.")
    is_closed = is_trusted(problem.objective)
    if reason := (obstacle if is_closed else statement_obstacle)(problem):
        raise InputError(f"{reason} {_INSTEAD}")
    if is_closed:
        return
    program = posed(problem).statement_loss.canonical.program
    if (count := len(program.q) + len(program.b)) > MOST_UNKNOWNS:
        raise TooLargeError(
            f"Formulas are for statements of up to {MOST_UNKNOWNS} variables and constraints, and "
            f"this one has {count:,}. Use fewer rows, or regularization_path."
        )


def _placed(error: Exception, letter: Letter) -> InputError:
    """The same fault, with where the letter was."""
    place = of_place(letter.place)
    where = f"At {letter.name} = {place}"
    if letter.is_above:
        where = (
            f"Just above {letter.name} = {place}"
            if place.is_finite
            else f"For very negative {letter.name}"
        )
    if isinstance(error, InputError):
        return type(error)(f"{where}: {error}")
    return InputError(f"{where}, the problem is not defined: {error}. Take each side by itself.")
