"""How a command shows its result, its progress, its remarks and its verdict."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import Console

from expfam_cvx._support.spelling import for_stdout
from expfam_cvx.cli.options import option

if TYPE_CHECKING:
    from expfam_cvx.solvers.monitor import Progress

NEGATIVE_VERDICT = 3
"""An exit status that a script can tell from 1, an error, and from 2, a misuse of the options."""

INTERCEPT = "Note: a free intercept, as in textbooks, would change this answer. Add --intercept."


@dataclass(frozen=True)
class OutputOptions:
    json: Annotated[bool, option("Output", "Print one JSON object instead.", "--json")] = False
    csv: Annotated[Path | None, option("Output", "Write the whole table.", metavar="FILE")] = None

    def show(self, result: object, **options: Any) -> None:
        """`options` are those of its page."""
        from expfam_cvx import report

        if self.csv is not None:
            report.write_csv(report.table_of(result), self.csv)
        if self.json:
            print(json.dumps(report.as_plain(result), allow_nan=False))
        elif sys.stdout.isatty():
            report.show(report.describe(result, **options), Console())
        else:
            print(for_stdout(report.as_text(report.describe(result, **options))))


@contextmanager
def progress_line() -> Iterator[Callable[["Progress"], None] | None]:
    """A callback for `solve` that keeps one line up to date on a terminal; elsewhere None."""
    if not sys.stderr.isatty():
        yield None
        return
    with Console(stderr=True).status("Solving") as status:

        def update(progress: "Progress") -> None:
            gap = f", gap {progress.gap:.1e}" if progress.gap < float("inf") else ""
            status.update(f"{progress.stage}: {progress.seconds:.0f} s{gap}")

        yield update


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None] | None]:
    """A callback that draws a bar on a terminal, and clears it at the end; elsewhere None."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Solving", total=1)
        yield lambda stage, share: bar.update(task, description=stage, completed=share)


def exit_unless(is_positive: bool) -> None:
    if not is_positive:
        raise typer.Exit(NEGATIVE_VERDICT)


def mention_intercept(result: Any) -> None:
    """`result` is a solution, has one or several, or has a problem; else nothing is said."""
    from expfam_cvx.analysis.hints import wants_intercept
    from expfam_cvx.solution import Solution, in_floats

    held = getattr(result, "solutions", None) or [getattr(result, "solution", result)]
    for each in map(in_floats, held):
        if hasattr(each, "problem") and wants_intercept(
            each.problem, each if isinstance(each, Solution) else None
        ):
            typer.echo(INTERCEPT, err=True)
            return
