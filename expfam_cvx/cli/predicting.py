"""Stored models: the option that saves one, and the command that applies one."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import typer

import expfam_cvx as ef
from expfam_cvx._support.warning import warn
from expfam_cvx.cli.options import DropMissing, FileOptions, LabelFile, Source, option
from expfam_cvx.cli.output import OutputOptions


@dataclass(frozen=True)
class SaveOptions:
    save: Annotated[
        Path | None,
        option("Output", "Store the model, training data included, for predict.", metavar="FILE"),
    ] = None

    def write(self, solution: "ef.Solution") -> None:
        if self.save is not None:
            ef.save(solution, self.save)


def predict(
    *,
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A file from solve --save.")],
    source: Source,
    label: Annotated[
        str | None, option("Columns", "A column of true labels or targets, to measure the errors.")
    ] = None,
    label_file: LabelFile = None,
    drop_missing: DropMissing = False,
    file: FileOptions,
    output: OutputOptions,
) -> None:
    """Apply a stored model to new data. Columns are matched by name, and scaled as in training."""
    from expfam_cvx.analysis.predictions import Estimates, Predictions

    solution = ef.load(model)
    regression = solution.problem.objective.regression
    data = ef.read_data(
        source,
        label=label,
        regression=regression,
        label_file=label_file,
        drop_missing=drop_missing,
        preprocessing=_inputs(solution),
        sparse=True,
        **asdict(file),
    )
    if data.y is not None and not regression:
        _warn_of_unknown_labels(solution, data.y.tolist())
    output.show((Estimates if regression else Predictions).of(solution, data.X, data.y, data.rows))


def _inputs(solution: "ef.Solution") -> "ef.Preprocessing":
    """The model's columns. One that was trained on a bare array knows only their number."""
    problem = solution.problem
    if problem.preprocessing:
        return problem.preprocessing
    numbered = tuple(f"column {at + 1}" for at in range(problem.data.shape[1]))
    names = problem.feature_names or numbered
    return ef.Preprocessing(names, layout=names)


def _warn_of_unknown_labels(solution: "ef.Solution", labels: list[object]) -> None:
    from expfam_cvx._support.inputs import listing
    from expfam_cvx.problem.preprocessing import category_of

    known = [
        category_of(name) for name in ([-1, 1] if solution.classes is None else solution.classes)
    ]
    if unknown := sorted(set(map(category_of, labels)) - set(known)):
        warn(
            f"The model predicts {listing(known)}, so rows labelled {listing(unknown)} count as "
            "wrong."
        )
