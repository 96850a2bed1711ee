"""Turn a function into a Typer command.

It may take its options in groups, its errors and warnings become plain lines, and a file that it
must not replace is refused before it starts.
"""

import dataclasses
import functools
import gc
import importlib
import inspect
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer
from rich.markup import escape

from expfam_cvx._support.destinations import require_apart, require_destinations
from expfam_cvx._support.spelling import without_controls
from expfam_cvx.errors import ExpfamError


def command(function: Callable[..., None]) -> Callable[..., None]:
    """`function` for Typer. A parameter whose type is a dataclass becomes an option per field."""

    @functools.wraps(function)
    def run(**values: Any) -> None:
        try:
            with warnings.catch_warnings():  # a command has the process to itself
                warnings.showwarning = lambda message, *_, **__: _say("Warning", message)
                _require_destinations(parameters, values)
                arguments = _arguments(function, values)
                with _modules_set_aside():
                    function(**arguments)
        except (ExpfamError, MemoryError) as error:
            _say("Error", str(error) or "The machine ran out of memory.")
            raise typer.Exit(1) from None

    parameters = _flattened(function)
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__doc__ = as_written(function.__doc__ or "")
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def as_written(text: str) -> str:
    """Help text, guarded against Rich, which takes [a] for a style and :100: for an emoji."""
    return re.sub(r":(?=[\w+-]+:)", ":[none][/none]", escape(text))


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Those that were set, so that the others get the defaults of the function that takes them."""
    return {name: value for name, value in options.items() if value is not None}


def note(text: str) -> None:
    """A line on standard error, which may quote a user's file."""
    typer.echo(without_controls(text), err=True)


def _require_destinations(parameters: list[inspect.Parameter], values: dict[str, Any]) -> None:
    """Refuse a bad destination before the work is done. How a file is declared tells its role."""
    outputs: dict[str, str | Path] = {}
    inputs: dict[str, str | Path] = {}
    for parameter in parameters:
        value = values[parameter.name]
        declared = getattr(parameter.annotation, "__metadata__", [parameter.default])[0]
        if not isinstance(value, str | Path):
            continue
        if isinstance(declared, typer.models.ArgumentInfo):
            inputs[str(declared.metavar)] = value
        elif isinstance(value, Path) and declared.rich_help_panel in ("Output", "Picture"):
            outputs[flag(parameter.name)] = value
        elif isinstance(value, Path) or declared.metavar == "NUMBERS":  # or a file of them
            inputs[flag(parameter.name)] = value
    for role, path in inputs.items():
        if isinstance(path, Path):  # as its own file of labels, DATA would keep them as a feature
            require_apart(role, path, inputs)
    require_destinations(outputs, inputs, new_exam=inputs.get("FOLDER"))


@functools.cache  # many commands share a group
def _flattened(function: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if _is_group(parameter):
            parameters += _flattened(parameter.annotation)
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))
    return parameters


def _arguments(function: Callable[..., Any], values: dict[str, Any]) -> dict[str, Any]:
    return {
        name: parameter.annotation(**_arguments(parameter.annotation, values))
        if _is_group(parameter)
        else values[name]
        for name, parameter in inspect.signature(function).parameters.items()
    }


@contextmanager
def _modules_set_aside() -> Iterator[None]:
    """Load what all commands need, and hide it from the collector of cycles until the block ends.

    Modules are never garbage, yet searching them again and again takes a sixth of a small run.
    """
    resume = gc.enable if gc.isenabled() else gc.disable
    gc.disable()
    try:
        importlib.import_module("expfam_cvx.report")
        gc.freeze()
        resume()
        yield
    finally:
        resume()
        gc.unfreeze()


def _is_group(parameter: inspect.Parameter) -> bool:
    return dataclasses.is_dataclass(parameter.annotation)


def _say(kind: str, message: object) -> None:
    note(f"{kind}: {message}")
