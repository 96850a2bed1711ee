"""The command that marks an exam."""

from pathlib import Path
from typing import Annotated

import typer

import expfam_cvx as ef
from expfam_cvx.cli.options import option
from expfam_cvx.cli.output import OutputOptions


def grade(
    exam: Annotated[Path, typer.Argument(metavar="EXAM", help="Its folder, or its exam.json.")],
    answers: Annotated[
        Path,
        typer.Argument(metavar="ANSWERS", help="A CSV, TSV or xlsx file; - for standard input."),
    ],
    output: OutputOptions,
    decimals: Annotated[
        int, option("Answers", "The places to which a decimal must be right. Default: 2.")
    ] = 2,
    sheet: Annotated[str | None, option("Answers", "The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, option("Answers", "Such as cp1251.")] = None,
) -> None:
    """Mark each student's answers against their own variant, and name the slips."""
    output.show(ef.grade(exam, str(answers), decimals=decimals, sheet=sheet, encoding=encoding))
