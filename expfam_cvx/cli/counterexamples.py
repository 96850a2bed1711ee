"""The counterexample command."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

import expfam_cvx as ef
from expfam_cvx.cli.options import (
    OBJECTIVES,
    PARAMETERS,
    KernelOptions,
    ObjectiveOptions,
    Parameters,
    number,
    number_option,
    option,
    parameter_options,
)
from expfam_cvx.cli.output import OutputOptions, exit_unless, progress_line
from expfam_cvx.cli.picture_options import PlotOptions
from expfam_cvx.cli.typer_adapter import flag, given, note


def _one_or_two(text: str) -> list[Any]:
    numbers = [number(part.strip()) for part in text.split(",")]
    if len(numbers) > 2:
        raise typer.BadParameter(f"{text!r} is not one number, or two as in 100,200.")
    return numbers


Pairs: Any = parameter_options(_one_or_two, "NUMBER", " Or one for each, as in 1,2.")


@dataclass(frozen=True)
class SearchOptions:
    classes: Annotated[int | None, option("Search", "How many there are. Default: 2.")] = None
    intercept: Annotated[
        bool, option("Objective", "Add an unpenalised intercept.", "--intercept")
    ] = False
    by: Annotated[str | None, option("Search", "value or classifier. Default: value.")] = None
    weights: Annotated[bool, option("Search", "Give the points weights too.", "--weights")] = False
    tolerance: Annotated[
        Any, number_option("Search", "Values within this share are equal. Default: 0.")
    ] = None
    tries: Annotated[int | None, option("Search", "How many data sets to search.")] = None
    seed: Annotated[int | None, option("Search", "Of the random data sets. Default: 0.")] = None


def counterexample(
    first: Annotated[str, typer.Argument(metavar="OBJECTIVE", help=f"{', '.join(OBJECTIVES)}.")],
    second: Annotated[str, typer.Argument(metavar="OTHER", help="Another, or the same again.")],
    parameters: Pairs,
    search: SearchOptions,
    similarity: KernelOptions,
    picture: PlotOptions,
    output: OutputOptions,
) -> None:
    """Look for small data on which two objectives differ. If it finds any, the exit status is 3."""
    a, b = _objectives([first, second], given(vars(parameters)))
    with progress_line():
        found = ef.counterexample(a, b, kernel=similarity.build(), **given(vars(search)))
    if found:
        picture.draw(found)
    elif picture.plot:
        note("Note: nothing was found, so no picture is written.")
    output.show(found)
    exit_unless(not found)


def _objectives(names: list[str], parameters: dict[str, list[Any]]) -> list["ef.Objective"]:
    """One number goes to whichever takes it. Of two numbers, each objective gets its own."""
    taken = [PARAMETERS.get(name.lower(), {}) for name in names]
    objectives = []
    for at, name in enumerate(names):
        own = {key: each[at % len(each)] for key, each in parameters.items() if key in taken[at]}
        objectives.append(ObjectiveOptions(objective=name, parameters=Parameters(**own)).build())
    if stray := sorted(parameters.keys() - {*taken[0], *taken[1]}):
        raise ef.InputError(f"{flag(stray[0])} applies to neither {names[0]} nor {names[1]}.")
    for name, keys in zip(names, taken, strict=True):
        if stray := [key for key, each in parameters.items() if len(each) == 2 and key not in keys]:
            raise ef.InputError(f"{flag(stray[0])} does not apply to {name}. Give it one number.")
    return objectives
