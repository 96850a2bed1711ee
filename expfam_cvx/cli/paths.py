"""The path command."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

import typer
from rich.console import Console

import expfam_cvx as ef
from expfam_cvx.cli.options import (
    ObjectiveOptions,
    ProblemOptions,
    number,
    option,
    parameter_options,
)
from expfam_cvx.cli.output import OutputOptions
from expfam_cvx.cli.plotting import PlotOptions

MOST_VALUES = 100_000


def values(text: str) -> list[Any]:
    """Numbers between commas, or FIRST:LAST:COUNT in equal ratios."""
    if ":" not in text:
        return [number(part.strip()) for part in text.split(",")]
    parts = [number(part.strip()) for part in text.split(":")]
    count = parts[-1]
    if len(parts) != 3 or not isinstance(count, int) or not 2 <= count <= MOST_VALUES:
        raise typer.BadParameter(
            f"Write a range as FIRST:LAST:COUNT, such as 0.1:10:5, not {text}."
        )
    first, last = parts[:2]
    if not (first > 0 and last > 0):
        raise typer.BadParameter(f"Both ends of the range {text} must be positive.")
    inner = (first * (last / first) ** (at / (count - 1)) for at in range(1, count - 1))
    return [first, *(float(f"{value:.12g}") for value in inner), last]


Sweeps: Any = parameter_options(values, "VALUES", " As in 0.1,1,10 or 0.1:10:3.")


@dataclass(frozen=True, kw_only=True)
class SweptObjective(ObjectiveOptions):
    parameters: Sweeps


@dataclass(frozen=True, kw_only=True)
class SweptProblem(ProblemOptions):
    goal: SweptObjective


def path(
    problem: SweptProblem,
    picture: PlotOptions,
    output: OutputOptions,
    breakpoints: Annotated[
        bool,
        option(
            "Objective",
            "Also find where the path of the two-class soft margin bends. "
            "With one value of C, that is from 0 up to it.",
            "--breakpoints",
        ),
    ] = False,
    panels: Annotated[
        bool, option("Picture", "Draw each value's solution, side by side.", "--panels")
    ] = False,
) -> None:
    """Solve along a list of values of one parameter, such as --C 0.01:100:9."""
    if panels and picture.plot is None:
        raise ef.InputError("--panels needs --plot FILE.")
    given = {name: found for name, found in vars(problem.goal.parameters).items() if found}
    swept = {name: found for name, found in given.items() if len(found) > 1}
    if len(swept) > 1 or not (swept or breakpoints):
        raise ef.InputError(
            "A path needs several values of exactly one parameter, such as --C 0.1,1,10 or "
            "--C 0.01:100:9."
        )
    objective = problem.goal.build(**{name: found[0] for name, found in given.items()})
    stated = problem.build(objective)
    with picture.drawing_overlap(), _progress_bar() as callback:
        result = ef.regularization_path(stated, breakpoints=breakpoints, callback=callback, **swept)
    if panels:
        picture.draw_panels(result.solutions)
    else:
        picture.draw(result)
    output.show(result)


@contextmanager
def _progress_bar() -> Iterator[Callable[[str, float], None] | None]:
    """A callback that draws a bar on a terminal, and clears it at the end; elsewhere None."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Solving", total=1)
        yield lambda stage, share: bar.update(task, description=stage, completed=share)
