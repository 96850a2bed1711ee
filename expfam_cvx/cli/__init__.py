"""The command line. Its modules import nothing heavy until a command runs, so --help is instant."""

import atexit
import copy
import gc
import sys
from collections.abc import Callable

import typer

from expfam_cvx._support.spelling import SPELLED_OUT
from expfam_cvx.cli.comparing import compare, identities, same_classifier
from expfam_cvx.cli.counterexamples import counterexample
from expfam_cvx.cli.exams import exam
from expfam_cvx.cli.exploring import explore
from expfam_cvx.cli.marking import grade
from expfam_cvx.cli.predicting import predict
from expfam_cvx.cli.solve_commands import derive, solve, sparsity
from expfam_cvx.cli.sweeping import cross_validate, path
from expfam_cvx.cli.typer_adapter import command
from expfam_cvx.cli.varying import parametric
from expfam_cvx.cli.verifying import verify

app = typer.Typer(
    help="Solve kernel objectives exactly, compare their formulations, and inspect dual sparsity.",
    callback=lambda: None,  # which keeps a lone command a subcommand
    no_args_is_help=True,
    rich_markup_mode="rich",
    add_completion=False,
    pretty_exceptions_enable=False,
)

COMMANDS: list[Callable[..., None]] = [
    solve,
    explore,
    derive,
    compare,
    counterexample,
    identities,
    same_classifier,
    sparsity,
    path,
    parametric,
    cross_validate,
    verify,
    predict,
    exam,
    grade,
]
for function in COMMANDS:
    app.command(function.__name__.replace("_", "-"))(command(function))


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a legacy code page has no Greek letters
            stream.reconfigure(errors=SPELLED_OUT)
    atexit.register(gc.freeze)  # or Python would search all that is loaded for cycles, only to exit
    _narrowed(sys.argv[1:2])(prog_name="expfam-cvx")


def _narrowed(names: list[str]) -> typer.Typer:
    """The app with just the command that is named, if any. Typer builds every one that it has."""
    narrow = copy.copy(app)
    named = [each for each in app.registered_commands if each.name in names]
    narrow.registered_commands = named or app.registered_commands
    return narrow
