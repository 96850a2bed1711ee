"""The predict command, which applies a stored model to new data."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import expfam_cvx as ef
from expfam_cvx._support.warning import warn
from expfam_cvx.cli.options import DropMissing, FileOptions, LabelFile, Source, option
from expfam_cvx.cli.output import OutputOptions

if TYPE_CHECKING:
    from expfam_cvx.predictor import Outline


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
    from expfam_cvx.solution import predictor_of

    stored = ef.load(model)
    outline = predictor_of(stored).outline
    regression = outline.objective.regression
    data = ef.read_data(
        source,
        label=label,
        regression=regression,
        label_file=label_file,
        drop_missing=drop_missing,
        preprocessing=_inputs(outline),
        sparse=True,
        **asdict(file),
    )
    if data.y is not None and not regression:
        _warn_of_unknown_labels(outline, data.y.tolist())
    output.show((Estimates if regression else Predictions).of(stored, data.X, data.y, data.rows))


def _inputs(outline: "Outline") -> "ef.Preprocessing":
    """The model's columns. One that was trained on a bare array knows only their number."""
    from expfam_cvx.problem.unseen import assumed_indices

    if outline.preprocessing:
        return outline.preprocessing
    numbered = tuple(f"column {at + 1}" for at in range(outline.shape[1]))
    names = outline.feature_names or numbered
    indices = assumed_indices(outline.objective, outline.kernel)
    return ef.Preprocessing(names, layout=names, indices=indices)


def _warn_of_unknown_labels(outline: "Outline", labels: list[object]) -> None:
    from expfam_cvx._support.inputs import listing
    from expfam_cvx.problem.preprocessing import category_of

    known = [
        category_of(name) for name in ([-1, 1] if outline.classes is None else outline.classes)
    ]
    if unknown := sorted(set(map(category_of, set(labels))) - set(known)):
        warn(
            f"The model predicts {listing(known)}, so points labelled {listing(unknown)} count as "
            "wrong."
        )
