"""The parameter of an objective that a sweep varies, and its values."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from expfam_cvx._support.inputs import check_number, listing
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Objective


def parameter_names(objective: Objective) -> list[str]:
    """What can be varied. An objective that has nothing is refused."""
    fields: Any = dataclasses.fields(objective) if dataclasses.is_dataclass(objective) else ()
    if names := [field.name for field in fields if field.init]:
        return names
    raise InputError(
        f"{type(objective).__name__} has no parameter to vary. Use SoftMargin or MAP, for example."
    )


def swept(objective: Objective, given: Mapping[str, Any]) -> tuple[str, list[Any]]:
    """The one parameter that is given, as in {"C": [1, 10]}, and its values. Fractions stay."""
    names = parameter_names(objective)
    if len(given) != 1 or not given.keys() <= set(names):
        stray = f", not of {listing(list(given))}" if given else ""
        raise InputError(
            f"Give the values of one parameter of {type(objective).__name__} ({listing(names)})"
            f"{stray}. Write, for example, {names[0]}=[0.1, 0.2, 0.5]."
        )
    ((name, values),) = given.items()
    if isinstance(values, str) or not np.iterable(values):
        raise InputError(f"{name} must be a list of values, such as [0.1, 0.5], not {values!r}.")
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    if not values:
        raise InputError(f"{name} has no values. Give at least one.")
    for value in values:
        check_number(f"Each value of {name}", value)
    return name, values


def with_value(objective: Any, name: str, value: Any) -> Objective:
    return dataclasses.replace(objective, **{name: value})
