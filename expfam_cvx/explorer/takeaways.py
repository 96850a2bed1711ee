"""A page's data as CSV, and the Python that gives its answers."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

import expfam_cvx as ef
from expfam_cvx._support.inputs import arguments_of
from expfam_cvx.explorer.choices import Menu, task_of
from expfam_cvx.explorer.state import State
from expfam_cvx.kernels.kernel import Function, Pair, Sum
from expfam_cvx.objectives import Written
from expfam_cvx.report.export import as_csv

_DATA = ("X", "y", "sample_weight")
LINE_WIDTH = 96


def csv(state: State, menu: Menu) -> str:
    """The label is last, where `solve` looks for it."""
    across, up, own, weights = np.array(state.points).reshape(-1, 4).T
    named = [(state.axes[0], across), (state.axes[1], up)]
    if any(weights != 1):
        named.insert(0, ("weight", weights))
    objectives = (menu.objectives.examples.get(each.objective.name) for each in state.settings)
    if any(objective is None or task_of(objective) == "classes" for objective in objectives):
        named.append(("label", np.array(state.classes, dtype=object)[own.astype(int)]))
    columns: dict[str, Any] = {}
    for name, values in named:
        while name in columns:
            name += "_"
        columns[name] = values
    return as_csv(columns)


def python(problems: list[dict[str, Any]], are_exact: list[bool], route: dict[str, str]) -> str:
    """From each panel's arguments of `Problem`. A user's text enters only through `repr`."""
    lines: list[str] = []
    assigned: dict[str, list[str]] = {}
    named = "".join(f", {name}={value!r}" for name, value in route.items())
    for arguments, is_exact in zip(problems, are_exact, strict=True):
        for name in _DATA:
            if name in arguments:
                assignment = _assignment(name, arguments[name])
                if assigned.get(name) != assignment:
                    assigned[name] = assignment
                    lines += assignment
        given = [_argument(name, value) for name, value in arguments.items()]
        if not given[0].startswith("ef."):
            lines += ["", "# This objective is your own: define it here."]
        lines += ["", f"problem = ef.Problem({', '.join(given)})"]
        lines += [f"solution = ef.solve(problem{named})", "print(solution)"]
        if is_exact:
            lines.append("print(ef.exact(problem))")
    imports = ["import expfam_cvx as ef"]
    if any(isinstance(arguments["X"], pd.DataFrame) for arguments in problems):
        imports = ["import pandas as pd", "", *imports]
    if any("Fraction(" in line for line in lines if line.startswith("problem")):
        imports = ["from fractions import Fraction", "", *imports]
    return "\n".join([*imports, "", *lines, ""])


def _assignment(name: str, values: Any) -> list[str]:
    if isinstance(values, pd.DataFrame):
        named = f"{name} = pd.DataFrame({name}, columns={values.columns.tolist()!r})"
        return [*_assignment(name, values.to_numpy().tolist()), named]
    return [f"{name} = [", *_wrapped(values), "]"]


def _argument(name: str, value: Any) -> str:
    """The data go by the variables that hold them."""
    if name == "objective":
        return _source(value)
    if name in ("X", "y"):
        return name
    return f"{name}={name if name in _DATA else _source(value)}"


def _wrapped(values: list[Any]) -> list[str]:
    lines = ["   "]
    for item in map(repr, values):
        if len(lines[-1]) + len(item) > LINE_WIDTH and lines[-1].strip():
            lines.append("   ")
        lines[-1] += f" {item},"
    return lines


def _source(value: Any) -> str:
    """An expression for a part of a problem. A user's own goes by its name, for them to define."""
    if isinstance(value, Pair):
        sign = "+" if isinstance(value, Sum) else "*"
        return f"({_source(value.left)} {sign} {_source(value.right)})"
    if isinstance(value, Written | Function):
        return _source(value.write if isinstance(value, Written) else value.function)
    if name := getattr(value, "__name__", None):
        return name if name.isidentifier() else "your_function"
    if not dataclasses.is_dataclass(value):
        return repr(value.item() if isinstance(value, np.generic) else value)
    kind = type(value)
    given = ", ".join(f"{name}={_source(each)}" for name, each in arguments_of(value).items())
    package = "ef." if getattr(ef, kind.__name__, None) is kind else ""
    return f"{package}{kind.__name__}({given})"
