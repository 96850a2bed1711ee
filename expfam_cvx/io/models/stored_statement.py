"""What a model file keeps of an objective of the user's own: its name, and how it predicts."""

import numbers
from functools import partial
from typing import Any, NoReturn

from expfam_cvx._support.inputs import arguments_of, check_number
from expfam_cvx.errors import InputError
from expfam_cvx.io.models.stored_json import Json, flag, texts
from expfam_cvx.kernels import Kernel
from expfam_cvx.losses.normality import Normality
from expfam_cvx.objectives import Model, Objective, Written, name_of
from expfam_cvx.predictor import SumOfExpansions
from expfam_cvx.statements.decision import NotLinear
from expfam_cvx.trained_model import TrainedModel

TASKS = {"classification": (True, False), "regression": (True, True), "novelty": (False, False)}
"""For each, whether its objective is `labelled`, and whether it is a `regression`."""


class _NameOnly:
    """Stands in the place of a statement's code."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __call__(self, model: Model) -> NoReturn:
        raise InputError(f"A model file has only the name of {self.__name__}, and not its code.")


def as_sum(model: TrainedModel) -> SumOfExpansions:
    """Its `decision=`, without code."""
    assert model.decision is not None
    if isinstance(model.decision, SumOfExpansions):
        return model.decision
    try:
        return model.decision.as_sum()
    except NotLinear as fault:
        raise InputError(
            f"{_title(model.outline.objective)} cannot be saved: its decision= {fault}, and a "
            "model file holds no code. It can hold a constant plus multiples of each function's "
            "at(Z), such as model.at(Z) + 2 * g.at(Z) - b. Write a linear term as "
            "model.function(Linear()), and apply anything else to the loaded model's scores."
        ) from None


def statement_to_json(model: TrainedModel) -> Json:
    objective = model.outline.objective
    title = _title(objective)
    kind = bool(objective.labelled), bool(objective.regression)
    refusal = model.why_no_boundary
    return {
        "name": title,
        "task": next(task for task in TASKS if TASKS[task] == kind),
        "likelihood": bool(model.is_likelihood),
        "gain": float(model.normality.gain),
        "diagonal": float(model.normality.weight),
        "no_boundary": refusal and refusal.replace(name_of(objective), title, 1),
    }


def objective_from_json(record: Json) -> Objective:
    name, task = texts([record["name"], record["task"]])
    if task not in TASKS:
        raise InputError(f"{task!r:.60} is not one of the tasks {', '.join(TASKS)}.")
    return Written(_NameOnly(name), *TASKS[task])


def conduct_from_json(record: Json, kernel: Kernel) -> dict[str, Any]:
    """The fields of a `Predictor` that a built-in objective's structure would give."""
    check_number("gain", record["gain"], above=0)
    check_number("diagonal", record["diagonal"])
    refusal = record["no_boundary"]
    return {
        "normality": Normality(kernel, record["gain"], record["diagonal"]),
        "is_likelihood": flag(record, "likelihood"),
        "why_no_boundary": None if refusal is None else texts([refusal])[0],
    }


def _title(objective: Objective) -> str:
    """Its name, with the settings that are single numbers. Any other may be private data."""
    source: Any = objective.write if isinstance(objective, Written) else objective
    if isinstance(source, partial):
        settings = [*map(_shown, source.args), *_assignments(source.keywords)]
        return f"{_title(Written(source.func))}({', '.join(settings)})"
    if hasattr(source, "__name__"):
        return str(source.__name__)
    settings = _assignments(arguments_of(source) or getattr(source, "__dict__", {}))
    return f"{type(source).__name__}({', '.join(settings)})"


def _assignments(settings: dict[str, Any]) -> list[str]:
    return [f"{name}={_shown(value)}" for name, value in settings.items() if name[0] != "_"]


def _shown(value: object) -> str:
    return str(value) if isinstance(value, numbers.Real | None) else "..."
