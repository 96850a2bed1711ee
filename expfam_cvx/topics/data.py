"""The input checks that the models here share."""

from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import as_matrix, as_vector
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import as_kernel
from expfam_cvx.objectives import Novelty
from expfam_cvx.problem import Problem


def as_points(name: str, values: Any) -> Floats:
    """A table of points, where a flat list is points on a line."""
    try:
        is_flat = np.ndim(values) <= 1
    except ValueError:  # ragged rows, which as_matrix explains
        is_flat = False
    return as_matrix(name, as_vector(name, np.atleast_1d(values))[:, None] if is_flat else values)


def unlabelled(X: Any, kernel: Any, sample_weight: Any = None) -> Problem:
    """Rows and a kernel, checked and given a space as for any problem. Its objective is unused."""
    return Problem(Novelty(), X, kernel=as_kernel(kernel), sample_weight=sample_weight)


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(
            f"seed must be a whole number that is not negative, a Generator or None, not {seed!r}."
        ) from None
