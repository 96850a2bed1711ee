"""The objectives and kernels on offer, and the problem that a page's choice of them states."""

import dataclasses
import numbers
from fractions import Fraction
from typing import Any

import pandas as pd

from expfam_cvx._support.inputs import arguments_of
from expfam_cvx._support.registry import parameter_value
from expfam_cvx.errors import InputError
from expfam_cvx.explorer.state import LONGEST_NAME, Pick, Setting, State
from expfam_cvx.io.models.stored_json import KERNELS
from expfam_cvx.kernels import Constant
from expfam_cvx.kernels.kernel import Sum
from expfam_cvx.objectives import REGISTRY, Objective, name_of
from expfam_cvx.plot.style import clipped
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.notation import numbered

MOST_DEGREE = 10
_NOT_IN_THE_PLANE = ("constant", "precomputed", "sum", "product")
_DECADE = (1, 1.5, 2, 3, 5, 7)
STOPS = [*(f"{lead * 10.0**power:g}" for power in range(-3, 3) for lead in _DECADE), "1000"]
"""Where a slider stops, unless its parameter is one of the next."""
_STOPS = {
    "nu": [f"{step / 20:g}" for step in range(1, 21)],
    "epsilon": [f"{step / 10:g}" for step in range(21)],
    "coef0": [f"{step / 2:g}" for step in range(11)],
    "degree": [str(step) for step in range(1, MOST_DEGREE + 1)],
}


class Choices:
    """An example of each kind by name. A page only ever names one, and sets its numbers."""

    def __init__(self, kind: str, examples: dict[str, Any]) -> None:
        self.kind = kind
        self.examples = examples
        self._built_in = set(examples)

    def admit(self, record: Any) -> Pick:
        """How a page asks for `record`. A user's own is put on offer."""
        values = parameters_of(record)
        kin = (name for name, example in self.examples.items() if type(example) is type(record))
        name = next(kin, None)
        if name is None or name not in self._built_in:
            name = clipped(
                name_of(record) if isinstance(record, Objective) else repr(record), LONGEST_NAME
            )
            while name in self.examples:
                name += "′"
            self.examples[name] = record
        return Pick(name=name, parameters={key: str(value) for key, value in values.items()})

    def build(self, pick: Pick) -> Any:
        if pick.name not in self.examples:
            offered = ", ".join(self.examples)
            raise InputError(f"There is no {self.kind} {pick.name!r} here. Choose from {offered}.")
        example = self.examples[pick.name]
        if stray := sorted(pick.parameters.keys() - parameters_of(example).keys()):
            raise InputError(f"The {self.kind} {pick.name} has no parameter {stray[0]!r}.")
        return _with(example, {key: _number(key, text) for key, text in pick.parameters.items()})

    def listed(self) -> list[dict[str, Any]]:
        return [
            {
                "name": name,
                "task": task_of(example) if isinstance(example, Objective) else None,
                "parameters": {
                    key: {"initial": str(value), "stops": _STOPS.get(key)}
                    for key, value in parameters_of(example).items()
                },
            }
            for name, example in self.examples.items()
        ]


class Menu:
    def __init__(self) -> None:
        self.objectives = Choices("objective", {name: kind() for name, kind in REGISTRY.items()})
        kinds = {name: kind for name, (kind, _) in KERNELS.items() if name not in _NOT_IN_THE_PLANE}
        # gamma="scale" follows the data, so that every point would move the boundary.
        kernels = {
            name: kind(gamma=0.5) if getattr(kind, "gamma", None) == "scale" else kind()
            for name, kind in kinds.items()
        }
        self.kernels = Choices("kernel", kernels)

    def setting(self, problem: Problem) -> Setting:
        if not isinstance(problem.coding, str | None):
            raise InputError("Classes come and go in the explorer, so it takes no coding matrix.")
        return Setting(
            objective=self.objectives.admit(problem.objective),
            kernel=self.kernels.admit(problem.kernel),
            intercept=problem.intercept,
            per_class=problem.coding == "per_class" and posed(problem).layout.n_classes == 2,
        )

    def arguments(self, state: State, setting: Setting) -> dict[str, Any]:
        """Those of the `Problem` that a panel shows."""
        objective = self.objectives.build(setting.objective)
        task = task_of(objective)
        points = state.points
        found = {"objective": objective, "X": [[x, y] for x, y, _, _ in points]}
        if task == "regression":
            found |= {"X": [[x] for x, *_ in points], "y": [y for _, y, _, _ in points]}
        elif task == "classes":
            found["y"] = [state.classes[at] for _, _, at, _ in points]
        if not points or (task == "classes" and len(set(found["y"])) < 2):
            wanted = "points of two classes" if task == "classes" else "a point"
            raise InputError(f"There is nothing to solve yet. Click in the plane to add {wanted}.")
        names = list(state.axes[: 1 if task == "regression" else 2])
        if names != numbered("x", len(names)):
            found["X"] = pd.DataFrame(found["X"], columns=names)
        found["kernel"] = self.kernels.build(setting.kernel)
        if setting.intercept and task != "novelty":
            found["intercept"] = True
        if setting.per_class and task == "classes":
            found["coding"] = "per_class"
        if any(weight != 1 for *_, weight in points):
            found["sample_weight"] = [weight for *_, weight in points]
        return found


def task_of(objective: Objective) -> str:
    if objective.regression:
        return "regression"
    return "classes" if objective.labelled else "novelty"


def parameters_of(record: Any) -> dict[str, Any]:
    """The numbers among a dataclass's fields; for a kernel plus a constant, those of both."""
    if is_shifted(record):
        return parameters_of(record.left) | {"constant": record.right.value}
    return {
        name: value
        for name, value in arguments_of(record).items()
        if isinstance(value, numbers.Real) and not isinstance(value, bool)
    }


def is_shifted(kernel: Any) -> bool:
    is_sum = isinstance(kernel, Sum) and not isinstance(kernel.left, Sum)
    return is_sum and isinstance(kernel.right, Constant)


def _with(record: Any, values: dict[str, Any]) -> Any:
    if is_shifted(record):
        others = {name: value for name, value in values.items() if name != "constant"}
        return _with(record.left, others) + Constant(values.get("constant", record.right.value))
    return dataclasses.replace(record, **values) if values else record


def _number(name: str, text: str) -> float | Fraction:
    try:
        value = parameter_value(text)
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{name} must be a number such as 10, 0.5 or 1/3, not {text!r}.") from None
    if name == "degree" and value > MOST_DEGREE:
        raise InputError(f"In the explorer the degree is at most {MOST_DEGREE}, not {text}.")
    return value
