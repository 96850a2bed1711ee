"""The exam file. Every name written here is part of the format, and never changes."""

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from expfam_cvx._support.destinations import EXAM_FILE
from expfam_cvx._support.inputs import check_count
from expfam_cvx.course.exercises import Exam, Exercise
from expfam_cvx.course.exercises.exam import naming, require_count
from expfam_cvx.errors import ExpfamError, InputError
from expfam_cvx.io.models.stored_json import (
    KERNELS,
    OBJECTIVES,
    Json,
    kernel_from_json,
    part_from_json,
    part_to_json,
    texts,
)
from expfam_cvx.io.tables.decoding import read_bytes
from expfam_cvx.problem import Problem
from expfam_cvx.problem.problem import with_columns

FORMAT = "expfam-cvx exam"
VERSION = 2
_OF_THE_EXAM = "format", "version", "ask", "preamble", "variants"
_OF_A_VARIANT = (
    "X",
    "y",
    "objective",
    "kernel",
    "intercept",
    "coding",
    "classes",
    "feature_names",
    "sample_weight",
    "at",
)
_ASKED_IN_VERSION_1 = "w", "b", "rho", "alpha", "support", "margin"
"""It stored no parts: its sheets asked for each of these that the problem has, for a mark each."""


def exam_text(exam: Exam) -> str:
    """JSON with a line for each variant. It holds no answers, which are worked out when needed."""
    records = [_record(exercise) for exercise in exam]
    shared = {
        name: value
        for name, value in records[0].items()
        if name not in ("X", "y") and all(record[name] == value for record in records)
    }
    head = {
        "format": FORMAT,
        "version": VERSION,
        "ask": dict(exam.parts),
        "preamble": exam.preamble,
    }
    lines = [
        f"  {json.dumps(name)}: {json.dumps(value)}," for name, value in (head | shared).items()
    ]
    own = ({name: record[name] for name in record if name not in shared} for record in records)
    variants = ",\n".join(f"    {json.dumps(record)}" for record in own)
    return "\n".join(["{", *lines, '  "variants": [', variants, "  ]", "}\n"])


def read_exam(path: str | os.PathLike[str]) -> Exam:
    """The exam in a file that `write_exam` wrote, or in its folder."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected an exam or the path of one, not a {type(path).__name__}.")
    file = Path(path).expanduser()
    file = file / EXAM_FILE if file.is_dir() else file
    data = read_bytes(str(file), file)
    try:
        record = json.loads(data)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in data:
            raise InputError(f"{file} is damaged: it is not valid JSON. {error}.") from None
        record = None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError(f"{file} is not an exam file. Give the {EXAM_FILE} of the exam's folder.")
    try:
        check_count("Its version", record["version"])
        if record["version"] <= VERSION:
            return _exam(record)
    except KeyError as error:
        raise InputError(f"{file} is damaged: it lacks {error}.") from None
    except (ExpfamError, ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise InputError(f"{file} is damaged. {error}") from None
    raise InputError(
        f"{file} has version {record['version']}, and this release reads up to {VERSION}. "
        "Upgrade expfam-cvx."
    )


def _record(exercise: Exercise) -> Json:
    problem = exercise.problem
    try:
        objective = part_to_json(problem.objective, OBJECTIVES)
        kernel = part_to_json(problem.kernel, KERNELS)
    except InputError:
        raise InputError(
            "An exam file holds no code, so it takes only the built-in objectives and kernels. "
            "For your own, write each answer with worked_solution, and mark with verify."
        ) from None
    is_weighted = np.any(problem.sample_weight != 1)
    return {
        "objective": objective,
        "kernel": kernel,
        "intercept": problem.intercept,
        "coding": problem.coding,
        "classes": _listed(problem.classes),
        "feature_names": problem.feature_names and list(map(str, problem.feature_names)),
        "X": _listed(problem.X),
        "y": _listed(problem.y),
        "sample_weight": _listed(problem.sample_weight if is_weighted else None),
        "at": _listed(exercise.at),
    }


def _listed(values: Any) -> Any:
    """Whole numbers have no decimal point, since a person may edit the file."""
    if isinstance(values, np.ndarray | list):
        return [_listed(each) for each in np.asarray(values).tolist()]
    return int(values) if isinstance(values, float) and values.is_integer() else values


def _exam(record: Json) -> Exam:
    variants = record["variants"]
    if not (variants and isinstance(variants, list)):
        raise InputError("It must have variants, in a list.")
    require_count(len(variants))
    if record["version"] == 1:  # it passed over any other key, such as a lecturer's remark
        record = {key: record[key] for key in ("version", "objective", "kernel", "intercept")}
        variants = [{"X": each["X"], "y": each["y"]} for each in variants]
    _require_keys(record, (*_OF_THE_EXAM, *_OF_A_VARIANT))
    exercises = []
    for number, variant in enumerate(variants, 1):
        with naming(f"Variant {number}"):
            _require_keys(variant, _OF_A_VARIANT)
            exercises.append(_exercise(record | variant))
    if record["version"] == 1:
        exam = Exam(tuple(exercises)).solved()
        return replace(exam, ask=exam.possible(_ASKED_IN_VERSION_1))
    return Exam(tuple(exercises), record["ask"], record["preamble"]).solved()


def _require_keys(record: Any, known: tuple[str, ...]) -> None:
    """A mistyped key would be an edit that silently does nothing."""
    if not isinstance(record, dict):
        raise InputError(f"It must be an object with X and y, and not {record!r:.60}.")
    if stray := [key for key in record if key not in known]:
        raise InputError(f"It has the key {stray[0]!r:.60}, but takes only {', '.join(known)}.")


def _exercise(record: Json) -> Exercise:
    problem = Problem(
        part_from_json(record["objective"], OBJECTIVES),
        record["X"],
        record["y"],
        kernel=kernel_from_json(record["kernel"]),
        intercept=record["intercept"],
        classes=record.get("classes"),
        coding=record.get("coding"),
        sample_weight=record.get("sample_weight"),
    )
    if names := record.get("feature_names"):
        problem = with_columns(problem, None, texts(names))
    return Exercise(problem, record.get("at"))
