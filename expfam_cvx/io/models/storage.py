"""Model files: a ZIP archive of JSON and NumPy arrays, with no code in it."""

import io
import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Labels, frozen
from expfam_cvx._support.atomic import atomic_write
from expfam_cvx._support.inputs import check_count, check_number
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.sparse import SparseRows, Table, is_sparse
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import InputError, TooLargeError
from expfam_cvx.io.models import records
from expfam_cvx.io.models.audit import audited
from expfam_cvx.io.models.records import KERNELS, OBJECTIVES, Json
from expfam_cvx.problem import Problem, with_columns
from expfam_cvx.solution import Solution

FORMAT = "expfam-cvx model"
VERSION = 2
"""The newest that is read. A file states the lowest version that has its objective and its X."""
OBJECTIVES_OF_VERSION_1 = frozenset(
    "hard-margin soft-margin ranking map max-likelihood one-class novelty nu-margin".split()  # noqa: SIM905
)
MANIFEST = "model.json"
ARRAYS = ("X", "y", "sample_weight", "coding", "primal_alpha", "dual_alpha", "intercept", "theta")
SPARSE_ARRAYS = ("X_data", "X_indices", "X_indptr", "X_shape")
"""A sparse X, in the compressed sparse row format. They take the place of X, from version 2 on."""

Arrays = dict[str, Labels]


def save(solution: Solution, path: str | os.PathLike[str]) -> None:
    """Write `solution` to a file, whole or not at all. The file includes the training data."""
    if not isinstance(solution, Solution):
        raise InputError(
            f"save takes a Solution and then a path, but got a {type(solution).__name__} first. "
            "An estimator keeps its solution as solution_."
        )
    manifest = json.dumps(_manifest(solution), indent=2, allow_nan=False)
    with atomic_write(_as_path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_member(MANIFEST), manifest)
        for name, array in _arrays(solution).items():
            with archive.open(_member(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load(path: str | os.PathLike[str]) -> Solution:
    """Read a file that `save` wrote, and prove its solution again from the data in it.

    If the file claims more than can be proved, there is a warning, and the solution has the
    certificate that it earned.
    """
    manifest, arrays = _read(_as_path(path))
    try:
        with np.errstate(over="raise", invalid="raise"):
            solution, fault = audited(_solution(manifest, arrays))
    except TooLargeError:
        raise
    except KeyError as error:
        raise _damaged(path, f"It lacks {error}") from None
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise _damaged(path, error) from None
    if fault:
        warn(
            f"The certificate in {path} does not hold: {fault}. The file may have been edited, "
            "or be from a release that only estimated rounding. "
            f"Its solution is loaded as {solution.certificate.status}; solve its problem again."
        )
    return solution


def _manifest(solution: Solution) -> Json:
    problem, preprocessing = solution.problem, solution.problem.preprocessing
    objective = records.part_to_json(problem.objective, OBJECTIVES)
    is_old = objective["name"] in OBJECTIVES_OF_VERSION_1 and not is_sparse(problem.data)
    return {
        "format": FORMAT,
        "version": 1 if is_old else VERSION,
        "objective": objective,
        "kernel": records.part_to_json(problem.kernel, KERNELS),
        "intercept": problem.intercept,
        "coding": "array" if isinstance(problem.coding, np.ndarray) else problem.coding,
        "feature_names": problem.feature_names and [str(name) for name in problem.feature_names],
        "preprocessing": preprocessing and records.preprocessing_to_json(preprocessing),
        "rho": solution.rho,
        "certificate": records.certificate_to_json(solution.certificate),
        "attempts": [records.attempt_to_json(attempt) for attempt in solution.attempts],
    }


def _arrays(solution: Solution) -> Arrays:
    problem = solution.problem
    X, points = problem.data, {"X": problem.data}
    if is_sparse(X):
        parts = X.data, X.indices, X.indptr, np.array(X.shape, np.int64)
        points = dict(zip(SPARSE_ARRAYS, parts, strict=True))
    arrays = {
        **points,
        "y": problem.y,
        "sample_weight": problem.sample_weight,
        "coding": None if isinstance(problem.coding, str) else problem.coding,
        "primal_alpha": solution.primal_alpha,
        "dual_alpha": solution.dual_alpha,
        "intercept": np.asarray(solution.intercept, dtype=float),
        "theta": solution.theta,
    }
    return {name: array for name, array in arrays.items() if array is not None}


def _member(name: str) -> zipfile.ZipInfo:
    """An entry without a time, so that one solution always gives the same bytes."""
    member = zipfile.ZipInfo(name)
    member.compress_type, member.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
    return member


def _read(path: Path) -> tuple[Json, Arrays]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        if file.read(2) != b"PK":
            raise _foreign(path)
        try:
            return _unpack(path, zipfile.ZipFile(file))
        except InputError:
            raise
        except Exception as error:  # zipfile, zlib and NumPy raise a dozen kinds on bad bytes
            raise _damaged(path, f"It is cut short or corrupt ({error})") from None


def _unpack(path: Path, archive: zipfile.ZipFile) -> tuple[Json, Arrays]:
    size = sum(member.file_size for member in archive.infolist())
    require_memory(3 * size, f"Unpacking {path}", "Open it on a larger machine.")
    names = archive.namelist()
    manifest = json.loads(archive.read(MANIFEST)) if MANIFEST in names else None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise _foreign(path)
    check_count(f"The version of {path}", manifest.get("version"))
    if manifest["version"] > VERSION:
        raise InputError(
            f"{path} is a model file of version {manifest['version']}, which is newer than the "
            f"version {VERSION} that this release reads. Upgrade expfam-cvx."
        )
    objective = manifest.get("objective")
    if isinstance(objective, dict) and (name := objective.get("name")) not in OBJECTIVES:
        raise InputError(
            f"{path} has the objective {name!r:.60}, which is not one of {', '.join(OBJECTIVES)}. "
            "If a newer release wrote it, upgrade expfam-cvx."
        )
    if (corrupt := archive.testzip()) is not None:
        raise _damaged(path, f"{corrupt!r} fails its checksum")
    present = [name for name in (*ARRAYS, *SPARSE_ARRAYS) if f"{name}.npy" in names]
    stored = {name: archive.read(f"{name}.npy") for name in present}
    read = np.lib.format.read_array
    return manifest, {name: read(io.BytesIO(stored[name]), allow_pickle=False) for name in stored}


def _problem(manifest: Json, arrays: Arrays) -> Problem:
    problem = Problem(
        records.part_from_json(manifest["objective"], OBJECTIVES),
        _points(arrays),
        arrays.get("y"),
        kernel=_kernel(manifest["kernel"]),
        intercept=manifest["intercept"],
        coding=arrays["coding"] if manifest["coding"] == "array" else manifest["coding"],
        sample_weight=arrays["sample_weight"],
    )
    names, recipe = manifest["feature_names"], manifest["preprocessing"]
    names = None if names is None else records.texts(names)
    preprocessing = None if recipe is None else records.preprocessing_from_json(recipe)
    return with_columns(problem, preprocessing, names)


def _points(arrays: Arrays) -> Table:
    if not arrays.keys() & SPARSE_ARRAYS:
        return arrays["X"]
    data, indices, indptr, shape = (arrays[name] for name in SPARSE_ARRAYS)
    for name in SPARSE_ARRAYS[1:]:
        if arrays[name].dtype.kind != "i" or arrays[name].ndim != 1:
            raise InputError(f"{name} is not a list of whole numbers.")
    if len(shape) != 2 or indptr[-1:].tolist() != [len(data)]:
        raise InputError("The parts of its sparse X do not fit together.")
    return SparseRows((data, indices, indptr), shape=tuple(shape))  # Problem checks the rest


def _kernel(record: Any) -> Any:
    try:
        return records.part_from_json(record, KERNELS)
    except AttributeError:
        raise InputError("A term of its kernel is not a kernel.") from None


def _solution(manifest: Json, arrays: Arrays) -> Solution:
    problem = _problem(manifest, arrays)
    layout, theta, rho = problem.layout, None, manifest["rho"]
    per_class = () if layout.is_flat else (layout.n_classes,)
    intercept = _floats(arrays, "intercept", per_class)
    if "theta" in arrays:
        columns = () if layout.is_flat else layout.mixing.shape[1:]
        theta = _floats(arrays, "theta", (problem.base_kernel.n_features(problem.data), *columns))
    if rho is not None:
        check_number("rho", rho)
    if not manifest["attempts"]:
        raise InputError("It lists no attempt.")
    return Solution(
        problem=problem,
        primal_alpha=_floats(arrays, "primal_alpha", (len(problem.data), *per_class)),
        dual_alpha=_floats(arrays, "dual_alpha", (len(problem.data), *per_class)),
        intercept=float(intercept) if layout.is_flat else intercept,
        rho=None if rho is None else float(rho),
        theta=theta,
        certificate=records.certificate_from_json(manifest["certificate"]),
        attempts=tuple(map(records.attempt_from_json, manifest["attempts"])),
    )


def _floats(arrays: Arrays, name: str, shape: tuple[int | None, ...]) -> Floats:
    array = arrays[name]
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, but its problem needs {shape}.")
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all():
        raise InputError(f"{name} holds something other than finite numbers.")
    return frozen(array.astype(np.float64))


def _as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must name a file, but it is a {type(path).__name__}.")
    return Path(path).expanduser()


def _foreign(path: Path) -> InputError:
    return InputError(
        f"{path} is not a model file of expfam-cvx. Those are written by ef.save and solve --save."
    )


def _damaged(path: object, cause: object) -> InputError:
    return InputError(
        f"{path} is damaged. {str(cause).rstrip('.')}. Get a fresh copy, or save the model again."
    )
