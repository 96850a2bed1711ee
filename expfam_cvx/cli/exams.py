"""The command that sets an exam."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

import expfam_cvx as ef
from expfam_cvx.cli.options import KernelOptions, ObjectiveOptions, option
from expfam_cvx.cli.output import OutputOptions
from expfam_cvx.cli.typer_adapter import given


@dataclass(frozen=True)
class VariantOptions:
    count: Annotated[int, option("Variants", "How many to make. Default: 30.")] = 30
    points: Annotated[int | None, option("Variants", "In each. Default: 6.")] = None
    seed: Annotated[int | None, option("Variants", "Each gives another exam. Default: 0.")] = None
    support: Annotated[int | None, option("Variants", "The number of support vectors.")] = None
    slack: Annotated[bool | None, option("Variants", "Whether some point has slack.")] = None
    unique: Annotated[
        bool | None, option("Variants", "Whether only one alpha is optimal. Default: yes.")
    ] = None
    denominator: Annotated[
        int | None, option("Variants", "The largest in an answer. Default: 12.")
    ] = None
    features: Annotated[int | None, option("Variants", "Of each point. Default: 2.")] = None
    grid: Annotated[int | None, option("Variants", "The largest coordinate. Default: 4.")] = None


def exam(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    variants: VariantOptions,
    goal: ObjectiveOptions,
    similarity: KernelOptions,
    output: OutputOptions,
    intercept: Annotated[
        bool, option("Objective", "Add an unpenalised intercept, as textbooks do.", "--intercept")
    ] = False,
    title: Annotated[str, option("Output", "The heading of each sheet.")] = "Exam",
) -> None:
    """Make variants of a problem to solve by hand, with question sheets and a worked key."""
    from expfam_cvx._support.atomic import require_room

    require_room(folder)
    demands = given(vars(variants))
    made = ef.exercises(goal.build(), kernel=similarity.build(), intercept=intercept, **demands)
    ef.write_exam(made, folder, title=title)
    typer.echo(f"The sheets, the key and a table for the answers are in {folder}.", err=True)
    output.show(made)
