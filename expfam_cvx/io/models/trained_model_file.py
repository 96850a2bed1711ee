"""Version 3 of the model file: the fitted function, and its certificate as a record."""

from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Labels, frozen
from expfam_cvx._support.inputs import (
    as_labels,
    as_matrix,
    as_sparse_rows,
    check_count,
    check_number,
    map_numbers,
)
from expfam_cvx._support.sparse import Table
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Layout
from expfam_cvx.io.models import stored_json
from expfam_cvx.io.models.stored_arrays import Arrays, floats, rows_from_arrays, rows_to_arrays
from expfam_cvx.io.models.stored_json import OBJECTIVES, Json
from expfam_cvx.kernels import Kernel, as_kernel
from expfam_cvx.losses.normality import Normality
from expfam_cvx.predictor import NO_ROWS, Expansion, Outline
from expfam_cvx.problem.checks import as_classes, as_coding, check_options
from expfam_cvx.problem.posing import base_kernel_for, layout_for
from expfam_cvx.trained_model import TrainedModel

VERSION = 3
TOLERANCES = ("resolution", "margin_size", "margin_noise")
"""What a `TrainedModel` records of its solution's accuracy, since it cannot work that out again."""


def packed(model: TrainedModel) -> tuple[Json, Arrays]:
    outline = model.outline
    expansion = model.expansion
    manifest = {
        "version": VERSION,
        **stored_json.outline_to_json(outline),
        "shape": [int(size) for size in outline.shape],
        "absent_rows": outline.n_absent,
        "sparse": outline.is_sparse,
        "rho": model.rho,
        **{name: getattr(model, name) for name in TOLERANCES},
        "certificate": stored_json.certificate_to_json(model.certificate),
    }
    if model.normality.known is not None:
        raise InputError(
            "A ball under Precomputed() can score only its own training rows, so without them it "
            "predicts nothing. Save it with with_data=True, or solve --save FILE --with-data."
        )
    weights = "theta" if expansion.rows is None else "coefficients"
    arrays = {
        **(rows_to_arrays(expansion.rows) if expansion.n_rows else {}),
        weights: model.weights,
        "intercept": np.asarray(model.intercept, dtype=float),
        "classes": outline.classes,
        "coding": None if isinstance(outline.coding, str) else outline.coding,
    }
    return manifest, {name: array for name, array in arrays.items() if array is not None}


def unpacked(manifest: Json, arrays: Arrays) -> TrainedModel:
    outline = _outline(manifest, arrays)
    # As the problem made them, so that the scores are the solution's to the last bit.
    layout = layout_for(outline.classes, outline.classes, outline.coding, NO_ROWS)
    n_rows = outline.shape[0] - outline.n_absent
    kernel = base_kernel_for(outline.kernel, outline.classes, n_rows, outline.is_sparse)
    structure = map_numbers(outline.objective, float).structure(1)  # no weight changes what is read
    assert structure is not None
    intercept = floats(arrays, "intercept", () if layout.is_flat else (layout.n_classes,))
    rho = manifest["rho"]
    if rho is not None or not outline.objective.labelled:
        check_number("rho", rho)
    for name in TOLERANCES:
        check_number(name, manifest[name], least=0)
    return TrainedModel(
        outline=outline,
        layout=layout,
        expansion=_expansion(arrays, outline, kernel, layout),
        intercept=float(intercept) if layout.is_flat else intercept,
        rho=None if rho is None else float(rho),
        normality=Normality.of(structure, kernel, np.empty((0, 0))),
        is_likelihood=structure.entropy,
        why_no_scores=None,
        why_no_boundary=None,
        decision=None,
        certificate=stored_json.certificate_from_json(manifest["certificate"]),
        **{name: float(manifest[name]) for name in TOLERANCES},
    )


def _outline(manifest: Json, arrays: Arrays) -> Outline:
    objective = stored_json.part_from_json(manifest["objective"], OBJECTIVES)
    kernel = as_kernel(stored_json.kernel_from_json(manifest["kernel"]))
    coding = arrays["coding"] if manifest["coding"] == "array" else manifest["coding"]
    # A regression's targets are not stored, and the checks ask only whether there is a y.
    is_regression = getattr(objective, "regression", False)
    classes = None if is_regression or "classes" not in arrays else _classes(arrays["classes"])
    y = () if is_regression else classes
    check_options(objective, y, kernel, manifest["intercept"], coding)
    n_rows, n_columns = manifest["shape"]
    check_count("The number of rows", n_rows)
    check_count("The number of columns", n_columns)
    check_count("absent_rows", manifest["absent_rows"], least=0)
    preprocessing, feature_names = stored_json.columns_from_json(manifest, objective, kernel)
    for names in (feature_names, preprocessing and preprocessing.feature_names):
        if names and len(names) != n_columns:
            raise InputError(f"X has {n_columns} columns, but {len(names)} names.")
    return Outline(
        objective=objective,
        kernel=kernel,
        intercept=manifest["intercept"],
        coding=None if classes is None else as_coding(coding, len(classes)),
        classes=classes,
        preprocessing=preprocessing,
        feature_names=feature_names,
        shape=(n_rows, n_columns),
        n_absent=manifest["absent_rows"],
        is_sparse=manifest["sparse"] is True and kernel.reads_sparse,
    )


def _classes(stored: Any) -> Labels:
    classes = as_classes(as_labels(stored, len(stored)))
    if not np.array_equal(classes, stored):
        raise InputError("Its classes are not distinct and in order.")
    return classes


def _expansion(arrays: Arrays, outline: Outline, kernel: Kernel, layout: Layout) -> Expansion:
    n_columns = outline.shape[1]
    n_outputs = layout.mixing.shape[1]
    outputs = () if layout.is_flat else (n_outputs,)
    rows: Table = np.empty((0, n_columns))
    if "theta" in arrays:
        theta = floats(arrays, "theta", (kernel.n_features(rows), *outputs))
        return Expansion(kernel, theta.reshape(-1, n_outputs))
    if len(arrays["coefficients"]) and not kernel.is_precomputed:
        checked = as_sparse_rows if outline.is_sparse else as_matrix
        rows = frozen(checked("X", rows_from_arrays(arrays)))
        if rows.shape[1] != n_columns:
            raise InputError(f"X has {rows.shape[1]} columns, but its problem has {n_columns}.")
    n_terms = n_columns if kernel.is_precomputed else len(rows)
    coefficients = floats(arrays, "coefficients", (n_terms, *outputs))
    return Expansion.over(kernel, rows, coefficients.reshape(-1, n_outputs))
