"""The model file of a solution with its whole problem."""

import numpy as np

from expfam_cvx._support.arrays import Labels
from expfam_cvx._support.inputs import check_number
from expfam_cvx.errors import InputError
from expfam_cvx.io.models import stored_json
from expfam_cvx.io.models.stored_arrays import Arrays, floats, rows_from_arrays, rows_to_arrays
from expfam_cvx.io.models.stored_json import NEWEST, OBJECTIVES, WITH_STATEMENTS, Json
from expfam_cvx.kernels import as_kernel
from expfam_cvx.objectives import BUILT_IN, name_of
from expfam_cvx.predictor import Outline
from expfam_cvx.problem import Problem, absent_classes, posed, with_columns
from expfam_cvx.solution import Solution

OBJECTIVES_OF_VERSION_1 = frozenset(
    "hard-margin soft-margin ranking map max-likelihood one-class novelty nu-margin".split()  # noqa: SIM905
)
"""Version 2 added the others, and a sparse X."""


def packed(solution: Solution) -> tuple[Json, Arrays]:
    """The file states the lowest version that has its objective, X, `extra` and classes."""
    problem = solution.problem
    if type(problem.objective) not in BUILT_IN:
        raise InputError(
            f"{name_of(problem.objective)} cannot be saved with its data: it is your own code, "
            "without which its problem cannot be proved again, and a model file holds no code. "
            "Leave out with_data to save its predictions, and keep the script for the rest."
        )
    outline = Outline.of(problem)
    objective = stored_json.part_to_json(problem.objective, OBJECTIVES)
    is_old = objective["name"] in OBJECTIVES_OF_VERSION_1 and not outline.is_sparse
    manifest = {
        "version": 1 if is_old else 2,
        "objective": objective,
        **stored_json.outline_to_json(outline),
        "stated_kernel": stored_json.part_to_json(problem._stated_kernel, stored_json.KERNELS),
        "rho": solution.rho,
        "certificate": stored_json.certificate_to_json(solution.certificate),
        "attempts": [stored_json.attempt_to_json(attempt) for attempt in solution.attempts],
    }
    arrays = {
        **rows_to_arrays(problem.data),
        "y": problem.y,
        "classes": problem.classes if problem._are_classes_stated else None,
        "sample_weight": problem.sample_weight,
        "coding": None if isinstance(problem.coding, str) else problem.coding,
        "primal_alpha": solution.primal_alpha,
        "dual_alpha": solution.dual_alpha,
        "intercept": np.asarray(solution.intercept, dtype=float),
        "theta": solution.theta,
    }
    if problem.extra:
        manifest |= {"version": WITH_STATEMENTS, "extra": list(problem.extra)}
    if len(absent_classes(problem)):
        manifest["version"] = NEWEST
    for at, (name, values) in enumerate(problem.extra.items()):
        arrays[f"extra_{at}"] = _without_objects(name, values)
    return manifest, {name: array for name, array in arrays.items() if array is not None}


def unpacked(manifest: Json, arrays: Arrays) -> Solution:
    """The solution as the file claims it."""
    problem = _problem(manifest, arrays)
    inner = posed(problem)
    layout = inner.layout
    per_class = () if layout.is_flat else (layout.n_classes,)
    intercept = floats(arrays, "intercept", per_class)
    theta = None
    if "theta" in arrays:
        columns = () if layout.is_flat else layout.mixing.shape[1:]
        theta = floats(arrays, "theta", (inner.base_kernel.n_features(problem.data), *columns))
    rho = manifest["rho"]
    if rho is not None:
        check_number("rho", rho)
    if not manifest["attempts"]:
        raise InputError("It lists no attempt.")
    return Solution(
        problem=problem,
        primal_alpha=floats(arrays, "primal_alpha", (len(problem.data), *per_class)),
        dual_alpha=floats(arrays, "dual_alpha", (len(problem.data), *per_class)),
        intercept=float(intercept) if layout.is_flat else intercept,
        rho=None if rho is None else float(rho),
        theta=theta,
        certificate=stored_json.certificate_from_json(manifest["certificate"]),
        attempts=tuple(map(stored_json.attempt_from_json, manifest["attempts"])),
    )


def _without_objects(name: str, values: Labels) -> Labels:
    """NumPy would pickle those. The text of a data frame comes as objects."""
    if not values.dtype.hasobject:
        return values
    cells = values.tolist()
    if not all(isinstance(cell, str) for cell in values.flat):
        raise InputError(
            f"extra[{name!r}] holds Python objects that are not all text, and a model file holds "
            "no code. Make it an array of numbers or of text, or leave it out of the problem."
        )
    return np.array(cells)


def _problem(manifest: Json, arrays: Arrays) -> Problem:
    names = stored_json.texts(manifest.get("extra", []))
    problem = Problem(
        stored_json.part_from_json(manifest["objective"], OBJECTIVES),
        rows_from_arrays(arrays),
        arrays.get("y"),
        classes=arrays.get("classes"),
        kernel=stored_json.kernel_from_json(manifest["kernel"]),
        intercept=manifest["intercept"],
        coding=arrays["coding"] if manifest["coding"] == "array" else manifest["coding"],
        sample_weight=arrays["sample_weight"],
        extra={name: arrays[f"extra_{at}"] for at, name in enumerate(names)},
    )
    columns = stored_json.columns_from_json(manifest, problem.objective, problem.kernel)
    stated = manifest.get("stated_kernel", manifest["kernel"])  # older files lack it
    return with_columns(problem, *columns, as_kernel(stored_json.kernel_from_json(stated)))
