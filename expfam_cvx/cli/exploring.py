"""The explore command."""

from dataclasses import dataclass
from typing import Annotated

import typer

import expfam_cvx as ef
from expfam_cvx.cli.options import DATA_HELP, DataOptions, ProblemOptions, option
from expfam_cvx.cli.solve_commands import SolverOptions
from expfam_cvx.cli.typer_adapter import flag


@dataclass(frozen=True, kw_only=True)
class _OptionalData(DataOptions):
    source: Annotated[
        str,
        typer.Argument(
            metavar="DATA", help=f"{DATA_HELP} Without it, an example.", show_default=False
        ),
    ] = ""


@dataclass(frozen=True, kw_only=True)
class _Options(ProblemOptions):
    data: _OptionalData


def explore(
    problem: _Options,
    route: SolverOptions,
    port: Annotated[
        int | None, option("Page", "0 is any free port. Default: 8642.", metavar="N")
    ] = None,
    no_browser: Annotated[bool, option("Page", "Only print the address.", "--no-browser")] = False,
) -> None:
    """Open a page on which points are moved, while the answer and its proof follow."""
    from expfam_cvx.explorer.opening import require_size
    from expfam_cvx.explorer.session import PORT, Explorer

    objective = problem.goal.build()
    explorer = Explorer(**vars(route))
    if problem.data.source:
        data = problem.data.read(objective.labelled, objective.regression)
        require_size(len(data.X) if data.sample_weight is None else sum(data.sample_weight > 0))
        whole = problem.build(objective, data)
        # gamma="scale" goes by the columns that the page shows, and not by all of them.
        used = whole.sample_weight > 0
        shown = whole.X[used, : 1 if objective.regression else 2]
        kernel = problem.similarity.build().resolved(shown, whole.sample_weight[used])
        state = explorer.open(whole.replace(kernel=kernel), target=data.label_name)
        if state.note:
            axes = "The axes are {!r} and {!r}.".format(*state.axes)
            typer.echo(f"Note: {state.note} {axes}", err=True)
    else:
        _require_no_file_options(problem.data)
        explorer.open_example(objective, problem.similarity.build(), problem.coding)
    explorer.serve(PORT if port is None else port, browser=not no_browser)


def _require_no_file_options(data: DataOptions) -> None:
    if data.classes is not None:
        raise ef.InputError("--classes needs DATA.")
    for group in (data.columns, data.file):
        for name, value in vars(group).items():
            if value is not getattr(type(group), name):
                raise ef.InputError(f"{flag(name)} needs DATA.")
