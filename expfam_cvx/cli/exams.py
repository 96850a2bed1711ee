"""The command that sets an exam."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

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
    bound: Annotated[int | None, option("Variants", "How many of those are bound.")] = None
    slack: Annotated[bool | None, option("Variants", "Whether some point has slack.")] = None
    unique: Annotated[
        bool | None, option("Variants", "Whether only one alpha is optimal. Default: yes.")
    ] = None
    denominator: Annotated[
        int | None, option("Variants", "The largest in an answer. Default: 12.")
    ] = None
    features: Annotated[int | None, option("Variants", "Of each point. Default: 2.")] = None
    classes: Annotated[int | None, option("Variants", "How many. Default: 2.")] = None
    grid: Annotated[int | None, option("Variants", "The largest coordinate. Default: 4.")] = None


@dataclass(frozen=True)
class SheetOptions:
    ask: Annotated[
        str | None,
        option("Sheets", "The parts and their marks, as in w=2,b=1,slacks=3.", metavar="PARTS"),
    ] = None
    at: Annotated[
        str | None,
        option("Sheets", "The new point to predict at. Default: each variant's own.", metavar="Z"),
    ] = None
    title: Annotated[str, option("Sheets", "The heading of each. Default: Exam.")] = "Exam"
    preamble: Annotated[str, option("Sheets", "Text that opens each.")] = ""

    def questions(self) -> dict[str, Any]:
        from expfam_cvx.analysis.verify.number_parser import read_numbers

        ask = None if self.ask is None else _marks(self.ask)
        at = None if self.at is None else read_numbers("--at", self.at)
        return {"ask": ask, "at": at, "preamble": self.preamble}


def _marks(text: str) -> dict[str, float]:
    """A part without a number has one mark."""
    from expfam_cvx.analysis.verify.number_parser import read_number

    marks: dict[str, float] = {}
    for item in text.split(","):
        written, equals, number = item.partition("=")
        name = written.strip().replace("-", "_")
        if name in marks:
            raise ef.InputError(f"--ask has {name} twice.")
        marks[name] = read_number(f"In --ask, {name}", number) if equals else 1
    return marks


def exam(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="A new or empty folder.")],
    variants: VariantOptions,
    sheets: SheetOptions,
    goal: ObjectiveOptions,
    similarity: KernelOptions,
    output: OutputOptions,
    intercept: Annotated[
        bool, option("Objective", "Add an unpenalised intercept, as textbooks do.", "--intercept")
    ] = False,
) -> None:
    """Make variants of a problem to solve by hand, with question sheets and a worked key."""
    from expfam_cvx._support.atomic import require_room

    require_room(folder)
    demands = given(vars(variants)) | sheets.questions()
    made = ef.exercises(goal.build(), kernel=similarity.build(), intercept=intercept, **demands)
    ef.write_exam(made, folder, title=sheets.title)
    typer.echo(f"The sheets, the key and a table for the answers are in {folder}.", err=True)
    output.show(made)
