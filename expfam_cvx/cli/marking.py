"""The command that marks an exam."""

from pathlib import Path
from typing import Annotated, Any, cast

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
    columns: Annotated[
        list[str] | None,
        option(
            "Answers",
            'Which is which, as in "variant=Response 1,w=Response 2". Also student and time.',
            metavar="PART=HEADING",
        ),
    ] = None,
    keep: Annotated[
        str,
        option("Answers", "Which attempts: all, latest (by time) or last (by line). Default: all."),
    ] = "all",
    decimals: Annotated[
        int, option("Answers", "The places to which a decimal must be right. Default: 2.")
    ] = 2,
    sheet: Annotated[str | None, option("Answers", "The sheet of a workbook.")] = None,
    encoding: Annotated[str | None, option("Answers", "Such as cp1251.")] = None,
    feedback: Annotated[
        Path | None,
        option("Feedback", "Write a page for each student into a new folder.", metavar="FOLDER"),
    ] = None,
    feedback_format: Annotated[
        str | None, option("Feedback", "markdown or latex. Default: markdown.")
    ] = None,
) -> None:
    """Mark each student's answers against their own variant, and name the slips."""
    from expfam_cvx._support.atomic import require_room
    from expfam_cvx.io.exams.answer_columns import columns_in

    if feedback is not None:
        require_room(feedback)
    elif feedback_format is not None:
        raise ef.InputError("--feedback-format needs --feedback FOLDER.")
    chosen: dict[str, list[str]] = {}
    for part, heading in (pair for text in columns or [] for pair in columns_in(text)):
        chosen.setdefault(part, []).append(heading)
    grades = ef.grade(
        exam,
        str(answers),
        columns=chosen,
        keep=cast(Any, keep),
        decimals=decimals,
        sheet=sheet,
        encoding=encoding,
    )
    if feedback is not None:
        grades.write_feedback(feedback, cast(Any, feedback_format or "markdown"))
        typer.echo(f"A page for each student is in {feedback}.", err=True)
    output.show(grades)
