"""The compare, identities and same-classifier commands."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

import expfam_cvx as ef
from expfam_cvx.cli.options import DataOptions, KernelOptions, ProblemOptions, number_option, option
from expfam_cvx.cli.output import OutputOptions, exit_unless, mention_intercept, progress_line
from expfam_cvx.cli.picture_options import PlotOptions
from expfam_cvx.cli.typer_adapter import given


@dataclass(frozen=True)
class RowOptions:
    form: Annotated[
        list[str] | None, option("Rows", "Only these forms, as in factored,dual. Default: all.")
    ] = None
    solver: Annotated[
        list[str] | None, option("Rows", "Only these of OSQP, ECOS, CLARABEL, native and SCS.")
    ] = None
    time_limit: Annotated[
        float | None, option("Rows", "Seconds for each row. Default: 20.", metavar="NUMBER")
    ] = None
    n_jobs: Annotated[int | None, option("Rows", "Workers; -1 is one for each core.")] = None

    def arguments(self) -> dict[str, Any]:
        lists = {"forms": _split(self.form), "solvers": _split(self.solver)}
        return given(lists | {"time_limit": self.time_limit, "n_jobs": self.n_jobs})


@dataclass(frozen=True)
class ClaimOptions:
    C: Annotated[Any, number_option("Objectives", "The price of slack. Default: 1.", "--C")] = None
    sigma2: Annotated[Any, number_option("Objectives", "The prior's variance. Default: 1.")] = None
    nu: Annotated[Any, number_option("Objectives", "A share of the points. Default: 0.5.")] = None
    intercept: Annotated[
        bool, option("Objectives", "Add an unpenalised intercept.", "--intercept")
    ] = False


def compare(
    problem: ProblemOptions, rows: RowOptions, picture: PlotOptions, output: OutputOptions
) -> None:
    """Solve every form on every solver. The exit status is 3 unless all agree."""
    stated = problem.build()
    with picture.drawing_overlap(), progress_line():
        comparison = ef.compare(stated, **rows.arguments())
    picture.draw(comparison)
    output.show(comparison)
    mention_intercept(comparison)
    exit_unless(comparison.agree)


def identities(
    parameters: ClaimOptions,
    similarity: KernelOptions,
    data: DataOptions,
    output: OutputOptions,
    unlabelled: Annotated[
        bool, option("Columns", "There is no label column: check novelty only.", "--unlabelled")
    ] = False,
) -> None:
    """Check identities between objectives, and bounds. The exit status is 3 if one fails."""
    kernel = similarity.build()
    found = data.read(not unlabelled)
    with progress_line():
        result = ef.identities(
            _with_names(found),
            None if unlabelled else found.y,
            classes=data.all_labels(found),
            kernel=kernel,
            sample_weight=found.sample_weight,
            **given(vars(parameters)),
        )
    output.show(result)
    exit_unless(result.hold)


def same_classifier(
    first: Annotated[str, typer.Argument(metavar="MODEL", help="A file from solve --save.")],
    second: Annotated[str, typer.Argument(metavar="OTHER", help="Another, of any objective.")],
    json: Annotated[bool, option("Output", "Print one JSON object instead.", "--json")] = False,
) -> None:
    """Say whether two models' scores differ only by a factor. If not, the exit status is 3."""
    likeness = ef.same_classifier(ef.load(first), ef.load(second))
    OutputOptions(json=json).show(likeness)
    exit_unless(likeness.same)


def _with_names(data: "ef.Dataset") -> Any:
    """Its X, under the names of its features if they have any."""
    import pandas as pd

    if isinstance(data.table, pd.DataFrame) and data.preprocessing.is_named:
        return pd.DataFrame(data.X, columns=list(data.feature_names))
    return data.X


def _split(values: list[str] | None) -> list[str] | None:
    return [name.strip() for name in ",".join(values).split(",")] if values else None
