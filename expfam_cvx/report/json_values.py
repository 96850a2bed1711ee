"""A result as plain values for JSON, under the names that it has in Python."""

import dataclasses
import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from expfam_cvx._support.sparse import is_sparse
from expfam_cvx.analysis.hints import open_thresholds
from expfam_cvx.analysis.quantities import radius
from expfam_cvx.kernels import Joint, Kernel
from expfam_cvx.predictor import Outline
from expfam_cvx.problem import Problem
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.solution import Solution, is_exact


def as_plain(value: object) -> Any:
    """Records give their public fields and properties. Infinity and NaN become None."""
    if isinstance(value, Problem):
        value = Outline.of(value)
    if isinstance(value, Outline):
        return _summary(value)
    if isinstance(value, Kernel | Joint):
        return repr(value)
    if is_sparse(value):
        return _by_column(value)
    if dataclasses.is_dataclass(value):
        plain = {name: as_plain(getattr(value, name)) for name in _public_names(value)}
        if isinstance(value, Solution) and is_ball(value.problem):
            plain["radius"] = radius(value)
        if isinstance(value, Solution) or is_exact(value):
            for name, (low, high) in open_thresholds(value).items():
                plain |= {f"{name}_min": as_plain(low), f"{name}_max": as_plain(high)}
        return plain
    if isinstance(value, np.ndarray | np.generic):
        kind = value.dtype.kind
        is_plain = kind in "biuU" or (value.dtype == float and np.isfinite(value).all())
        return value.tolist() if is_plain else as_plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): as_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Fraction):  # Decimal prints the long integers that Python refuses
        top, bottom = map(Decimal, value.as_integer_ratio())
        return str(top) if bottom == 1 else f"{top}/{bottom}"
    return value if value is None or isinstance(value, int | str) else str(value)


def _public_names(record: Any) -> list[str]:
    members = vars(type(record)).items()
    derived = [name for name, member in members if isinstance(member, property | cached_property)]
    fields = [field.name for field in dataclasses.fields(record)]
    public = [name for name in (*fields, *derived) if not name.startswith("_")]
    return [name for name in public if name != "predictor"]  # a function, which is no value


def _by_column(rows: Any) -> list[dict[str, float]]:
    """Each sparse row as its non-zero values, by the numbers of their columns."""
    return [
        as_plain(dict(zip(rows.indices[first:last], rows.data[first:last], strict=True)))
        for first, last in pairwise(rows.indptr)
    ]


def _summary(problem: Outline) -> dict[str, Any]:
    return {
        "objective": repr(problem.objective),
        "kernel": repr(problem.kernel),
        "intercept": problem.intercept,
        "coding": as_plain(problem.coding),
        "shape": list(problem.shape),
        "feature_names": as_plain(problem.feature_names),
    }
