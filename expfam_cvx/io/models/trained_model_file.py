"""The model file without data: the fitted function, and its certificate as a record."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Labels, frozen
from expfam_cvx._support.inputs import (
    as_matrix,
    as_sparse_rows,
    check_count,
    check_number,
    map_numbers,
)
from expfam_cvx._support.sparse import Table
from expfam_cvx.errors import InputError
from expfam_cvx.io.models import stored_json, stored_statement
from expfam_cvx.io.models.stored_arrays import Arrays, floats, rows_from_arrays, rows_to_arrays
from expfam_cvx.io.models.stored_json import KERNELS, NEWEST, OBJECTIVES, Json
from expfam_cvx.kernels import Kernel, as_kernel
from expfam_cvx.losses.normality import Normality
from expfam_cvx.objectives import BUILT_IN
from expfam_cvx.predictor import NO_ROWS, Expansion, Outline, Predictor, SumOfExpansions, Term
from expfam_cvx.problem.checks import as_classes, as_coding, check_options
from expfam_cvx.problem.posing import base_kernel_for, layout_for
from expfam_cvx.trained_model import TrainedModel

VERSION = 3
TOLERANCES = ("resolution", "margin_size", "margin_noise")
"""What a `TrainedModel` records of its solution's accuracy, since it cannot work that out again."""


def is_one(manifest: Json) -> bool:
    """Whether a file is of this kind, and not a solution with its problem."""
    return manifest["version"] == VERSION or "statement" in manifest


def packed(model: TrainedModel) -> tuple[Json, Arrays]:
    """The file states the lowest version that can hold its objective."""
    outline = model.outline
    is_built_in = type(outline.objective) in BUILT_IN
    if is_built_in:
        objective = {"objective": stored_json.part_to_json(outline.objective, OBJECTIVES)}
    else:
        objective = {"statement": stored_statement.statement_to_json(model)}
    manifest = {
        "version": VERSION if is_built_in else NEWEST,
        **objective,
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
    if model.why_no_scores:
        raise InputError(f"A file of this solution could predict nothing. {model.why_no_scores}")
    arrays: dict[str, Any] = {}
    intercept = model.intercept
    if model.decision:  # the model's own function is kept only if it is a term
        decision = stored_statement.as_sum(model)
        intercept = decision.constant
        manifest |= {"rho": None, "terms": list(map(_term_to_json, decision.terms))}
        for at, term in enumerate(decision.terms):
            parts = _expansion_to_arrays(term.function)
            arrays |= {f"term_{at}/{name}": parts[name] for name in parts}
    else:
        arrays |= _expansion_to_arrays(model)
    arrays |= {
        "intercept": np.asarray(intercept, dtype=float),
        "classes": outline.classes,
        "coding": None if isinstance(outline.coding, str) else outline.coding,
    }
    return manifest, {name: array for name, array in arrays.items() if array is not None}


def unpacked(manifest: Json, arrays: Arrays) -> TrainedModel:
    outline = _outline(manifest, arrays)
    # As the problem made them, so that the scores are the solution's to the last bit.
    layout = layout_for(outline.classes, outline.classes, outline.coding, NO_ROWS)
    stored = floats(arrays, "intercept", () if layout.is_flat else (layout.n_classes,))
    intercept = float(stored) if layout.is_flat else stored
    outputs = () if layout.is_flat else layout.mixing.shape[1:]
    decision = None
    if "terms" in manifest:
        terms = _terms(manifest["terms"], arrays, outline, stored.shape)
        decision = SumOfExpansions(terms, intercept, outline.reader)
        nothing = np.empty((0, layout.mixing.shape[1]))
        expansion = Expansion(_kernel(outline), nothing, np.empty((0, outline.shape[1])))
    else:
        expansion = _expansion(arrays, outline, outputs)
    rho = manifest["rho"]
    if rho is not None or not (outline.objective.labelled or decision):
        check_number("rho", rho)
    for name in TOLERANCES:
        check_number(name, manifest[name], least=0)
    tolerances: dict[str, Any] = {name: float(manifest[name]) for name in TOLERANCES}
    return TrainedModel(
        outline=outline,
        layout=layout,
        expansion=expansion,
        intercept=intercept,
        rho=None if rho is None else float(rho),
        why_no_scores=None,
        decision=decision,
        certificate=stored_json.certificate_from_json(manifest["certificate"]),
        **_conduct(manifest, outline, expansion.kernel),
        **tolerances,
    )


def _conduct(manifest: Json, outline: Outline, kernel: Kernel) -> dict[str, Any]:
    """How scores become probabilities, or a verdict of novelty."""
    if "statement" in manifest:
        return stored_statement.conduct_from_json(manifest["statement"], kernel)
    structure = map_numbers(outline.objective, float).structure(1)  # no weight changes what is read
    assert structure is not None
    return {
        "normality": Normality.of(structure, kernel, np.empty((0, 0))),
        "is_likelihood": structure.entropy,
        "why_no_boundary": None,
    }


def _outline(manifest: Json, arrays: Arrays) -> Outline:
    if "statement" in manifest:
        objective = stored_statement.objective_from_json(manifest["statement"])
    else:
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
    classes = as_classes(stored)
    if not np.array_equal(classes, stored):
        raise InputError("Its classes are not distinct and in order.")
    return classes


def _kernel(outline: Outline) -> Kernel:
    n_rows = outline.shape[0] - outline.n_absent
    return base_kernel_for(outline.kernel, outline.classes, n_rows, outline.is_sparse)


def _term_to_json(term: Term) -> Json:
    outline = term.function.outline
    kernel = stored_json.part_to_json(outline.kernel, KERNELS)
    return {"kernel": kernel, "sparse": outline.is_sparse, "scaled": term.is_scaled}


def _terms(
    records: Any, arrays: Arrays, whole: Outline, outputs: tuple[int, ...]
) -> tuple[Term, ...]:
    if not isinstance(records, list):
        raise InputError("Its terms are not a list.")
    if any(name.startswith(f"term_{len(records)}/") for name in arrays):
        raise InputError(f"It lists no term {len(records)}, but has its arrays.")
    terms = []
    for at, record in enumerate(records):
        folder = f"term_{at}/"
        own = {name.removeprefix(folder): arrays[name] for name in arrays if folder in name}
        try:
            kernel = as_kernel(stored_json.kernel_from_json(record["kernel"]))
            is_sparse = stored_json.flag(record, "sparse") and kernel.reads_sparse
            outline = replace(whole, kernel=kernel, is_sparse=is_sparse)
            expansion = _expansion(own, outline, outputs)
            terms.append(Term.of(outline, expansion, stored_json.flag(record, "scaled")))
        except KeyError as error:
            raise InputError(f"Term {at} lacks {error}.") from None
        except InputError as error:
            raise type(error)(f"In term {at}: {error}") from None
    return tuple(terms)


def _expansion_to_arrays(function: Predictor) -> Arrays:
    expansion = function.expansion
    weights = expansion.weights[:, 0] if function.layout.is_flat else expansion.weights
    rows = rows_to_arrays(expansion.rows) if expansion.n_rows else {}
    return rows | {"theta" if expansion.rows is None else "coefficients": weights}


def _expansion(arrays: Arrays, outline: Outline, outputs: tuple[int, ...]) -> Expansion:
    """`outputs` is the shape of a row of its weights."""
    kernel = _kernel(outline)
    n_columns = outline.shape[1]
    n_outputs = math.prod(outputs)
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
