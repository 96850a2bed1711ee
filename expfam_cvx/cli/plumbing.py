"""What all commands share: groups of options, and errors and warnings as plain lines."""

import dataclasses
import functools
import inspect
import os
import re
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer
from rich.markup import escape

from expfam_cvx.errors import ExpfamError, InputError


def command(function: Callable[..., None]) -> Callable[..., None]:
    """`function` for Typer. A parameter whose type is a dataclass becomes an option per field."""

    @functools.wraps(function)
    def run(**values: Any) -> None:
        try:
            with warnings.catch_warnings():  # a command has the process to itself
                warnings.showwarning = lambda message, *_, **__: _say("Warning", message)
                _require_distinct_files(values)
                _call(function, values)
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


def require_folder(path: Path | None) -> None:
    """Refuse a mistyped destination before the work is done, not after."""
    if path is not None and not path.expanduser().parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")


def _require_distinct_files(values: dict[str, Any]) -> None:
    """An output must not replace the data, the model or another output."""
    roles: dict[object, str] = {}
    for name, value in values.items():
        if name == "source" or isinstance(value, Path):
            role = {"source": "DATA", "model": "MODEL"}.get(name, flag(name))
            other = roles.setdefault(os.path.realpath(os.path.expanduser(value)), role)
            if other != role:
                raise InputError(f"{other} and {role} both name {value}. Use two files.")


def _flattened(function: Callable[..., Any]) -> list[inspect.Parameter]:
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if _is_group(parameter):
            parameters += _flattened(parameter.annotation)
        else:
            parameters.append(parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY))
    return parameters


def _call(function: Callable[..., Any], values: dict[str, Any]) -> Any:
    arguments = {
        name: _call(parameter.annotation, values) if _is_group(parameter) else values[name]
        for name, parameter in inspect.signature(function).parameters.items()
    }
    return function(**arguments)


def _is_group(parameter: inspect.Parameter) -> bool:
    return dataclasses.is_dataclass(parameter.annotation)


def _say(kind: str, message: object) -> None:
    typer.echo(f"{kind}: {message}", err=True)
