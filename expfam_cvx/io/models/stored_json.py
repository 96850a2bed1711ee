"""The JSON of a model file. Every name written here is part of the format, and never changes."""

import dataclasses
import math
import numbers
from fractions import Fraction
from typing import Any

import numpy as np

from expfam_cvx import kernels, objectives
from expfam_cvx.certificate import Certificate
from expfam_cvx.errors import InputError
from expfam_cvx.kernels.kernel import Product, Sum
from expfam_cvx.predictor import Outline
from expfam_cvx.problem.preprocessing import Preprocessing
from expfam_cvx.problem.unseen import assumed_indices
from expfam_cvx.solution import Attempt

Json = dict[str, Any]
Catalogue = dict[str, tuple[type, tuple[str, ...]]]
"""By its name in a file: a class, and the parameters that are stored of it."""

OBJECTIVES: Catalogue = {
    name: (kind, tuple(field.name for field in dataclasses.fields(kind)))  # type: ignore[arg-type]
    for name, kind in objectives.REGISTRY.items()
}
KERNELS: Catalogue = {
    "linear": (kernels.Linear, ()),
    "polynomial": (kernels.Polynomial, ("degree", "gamma", "coef0")),
    "rbf": (kernels.RBF, ("gamma",)),
    "laplacian": (kernels.Laplacian, ("gamma",)),
    "sigmoid": (kernels.Sigmoid, ("gamma", "coef0")),
    "constant": (kernels.Constant, ("value",)),
    "precomputed": (kernels.Precomputed, ()),
    "sum": (Sum, ("left", "right")),
    "product": (Product, ("left", "right")),
}
CERTIFICATE_VALUES = ("primal_value", "dual_value")
CERTIFICATE_RESIDUALS = ("gap", "rounding", "feasibility", "stationarity", "complementarity")
_CERTIFICATE_NUMBERS = CERTIFICATE_VALUES + CERTIFICATE_RESIDUALS
_ATTEMPT_TEXTS = ("solver", "form", "reason", "outcome")
WITH_STATEMENTS = 4
"""The version that added statements, and a problem's `extra`."""
NEWEST = 5
"""It added a problem with a class that has no point."""


def part_to_json(part: Any, catalogue: Catalogue) -> Any:
    """An objective or a kernel, or one of their parameters."""
    if isinstance(part, str):  # gamma="scale"
        return part
    if isinstance(part, numbers.Integral):
        return int(part)
    if isinstance(part, Fraction):
        return {"numerator": part.numerator, "denominator": part.denominator}
    if isinstance(part, numbers.Real):
        return float(part)
    for name, (kind, parameters) in catalogue.items():
        if type(part) is kind:  # a subclass may compute anything
            values = {key: part_to_json(getattr(part, key), catalogue) for key in parameters}
            return {"name": name} | values
    way_out = "Keep the script that defines it, and save the arrays with numpy.savez."
    if isinstance(part, kernels.Kernel):
        way_out = "Use built-in kernels, or pass its Gram matrix with Precomputed()."
    raise InputError(
        f"{part!r} cannot be saved: it is your own code, and a model file holds no code, so that "
        f"it is safe to open. {way_out}"
    )


def part_from_json(record: Any, catalogue: Catalogue) -> Any:
    """The inverse of `part_to_json`."""
    if not isinstance(record, dict):
        return record
    if "numerator" in record:
        return Fraction(record["numerator"], record["denominator"])
    if record["name"] not in catalogue:
        raise InputError(f"{record['name']!r} is not one of {', '.join(catalogue)}.")
    kind, parameters = catalogue[record["name"]]
    if stray := sorted(set(record) - {"name", *parameters}):
        raise InputError(f"{record['name']} has no parameter {stray[0]!r}.")
    return kind(**{key: part_from_json(record[key], catalogue) for key in parameters})


def kernel_from_json(record: Any) -> Any:
    try:
        return part_from_json(record, KERNELS)
    except AttributeError:
        raise InputError("A term of its kernel is not a kernel.") from None


def outline_to_json(outline: Outline) -> Json:
    """What every version says of the problem, apart from its objective."""
    names = outline.feature_names
    preprocessing = outline.preprocessing
    return {
        "kernel": part_to_json(outline.kernel, KERNELS),
        "intercept": outline.intercept,
        "coding": "array" if isinstance(outline.coding, np.ndarray) else outline.coding,
        "feature_names": names and [str(name) for name in names],
        "preprocessing": preprocessing and preprocessing_to_json(preprocessing),
    }


def columns_from_json(
    manifest: Json, objective: Any, kernel: Any
) -> tuple[Preprocessing | None, tuple[str, ...] | None]:
    """The preprocessing, and the names of the features."""
    recipe = manifest["preprocessing"]
    names = manifest["feature_names"]
    assumed = assumed_indices(objective, kernel)
    preprocessing = None if recipe is None else preprocessing_from_json(recipe, assumed)
    return preprocessing, None if names is None else texts(names)


def preprocessing_to_json(preprocessing: Preprocessing) -> Json:
    columns = []
    for name in preprocessing.columns:
        column: Json = {"name": str(name)}
        if name in preprocessing.categories:
            column["categories"] = list(preprocessing.categories[name])
        if name in preprocessing.means:
            column["mean"] = float(preprocessing.means[name])
            column["scale"] = float(preprocessing.scales[name])
        columns.append(column)
    return {"columns": columns, "layout": preprocessing.layout, "indices": preprocessing.indices}


def preprocessing_from_json(record: Json, assumed: tuple[int, int] | None) -> Preprocessing:
    """`assumed` stands for the LIBSVM indices of a file that was written without them."""
    columns = record["columns"]
    indices = record.get("indices", None if record["layout"] else assumed)
    return Preprocessing(
        columns=texts([column["name"] for column in columns]),
        categories={c["name"]: texts(c["categories"]) for c in columns if "categories" in c},
        means={c["name"]: c["mean"] for c in columns if "mean" in c},
        scales={c["name"]: c["scale"] for c in columns if "scale" in c},
        layout=texts(record["layout"]),
        indices=indices and tuple(indices),
    )


def certificate_to_json(certificate: Certificate) -> Json:
    """JSON has no infinity, so that is written as text."""
    values = {key: float(getattr(certificate, key)) for key in _CERTIFICATE_NUMBERS}
    written = {key: value if math.isfinite(value) else str(value) for key, value in values.items()}
    return written | {"status": certificate.status}


def certificate_from_json(record: Json) -> Certificate:
    if record["status"] not in ("certified", "precision_limited", "uncertified"):
        raise InputError(f"{record['status']!r} is not the status of a certificate.")
    values = {key: float(record[key]) for key in _CERTIFICATE_NUMBERS}
    return Certificate(**values, status=record["status"])


def attempt_to_json(attempt: Attempt) -> Json:
    return {key: getattr(attempt, key) for key in (*_ATTEMPT_TEXTS, "seconds")}


def attempt_from_json(record: Json) -> Attempt:
    solver, form, reason, outcome = texts([record[key] for key in _ATTEMPT_TEXTS])
    return Attempt(solver, form, reason, outcome, float(record["seconds"]))


def flag(record: Json, key: str) -> bool:
    if not isinstance(record[key], bool):
        raise InputError(f"{key} must be true or false, not {record[key]!r:.60}.")
    return record[key]


def texts(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise InputError(f"{values!r:.60} stands where text must be.")
    return tuple(values)
