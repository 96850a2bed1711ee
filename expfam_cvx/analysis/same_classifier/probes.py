"""The points at which two solutions are held against each other."""

from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, middle_row, typical
from expfam_cvx._support.inputs import listing
from expfam_cvx.analysis.training_rows import units
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import RBF, Constant, Laplacian, Linear, Polynomial, Sigmoid
from expfam_cvx.kernels.base import Pair
from expfam_cvx.problem import Problem

N_NEARBY = 200

RESCALED = 1e-9
"""Rows that agree to this share, in one problem's units, are the same rows."""


def probes(first: Problem, second: Problem) -> tuple[tuple[Floats, Floats], int]:
    """The same points in each problem's coordinates, and how many of them are training rows.

    Two interpolants agree on their rows whatever their kernels, so points nearby follow the rows.
    """
    if first.base_kernel.is_precomputed or second.base_kernel.is_precomputed:
        if len(first.X) != len(second.X):
            raise InputError("With a precomputed kernel, both must be fitted to the same rows.")
        return (first.X, second.X), len(first.X)
    _require_same_columns(first, second)
    (means, scales), (other_means, other_scales) = units(first), units(second)
    stretch, shift = scales / other_scales, (means - other_means) / other_scales
    rows = first.X
    if second.X.shape != rows.shape or not np.allclose(
        rows * stretch + shift, second.X, RESCALED, 0
    ):
        rows = np.unique(np.vstack([rows, (second.X - shift) / stretch]), axis=0)
    points = rows
    if _takes_any_point(first.kernel) and _takes_any_point(second.kernel):
        random = np.random.default_rng(0)
        moves = random.normal(size=(N_NEARBY, rows.shape[1])) * typical(rows - middle_row(rows))
        lengths = np.geomspace(0.01, 1, N_NEARBY)[:, None]  # a narrow kernel sees only short moves
        points = np.vstack([rows, random.choice(rows, N_NEARBY) + lengths * moves])
    return (points, points * stretch + shift), len(rows)


def farness(points: Floats) -> Floats:
    """How many typical deviations each point lies from the middle, in the column where most."""
    deviations = np.abs(points - middle_row(points))
    spread = typical(deviations)
    return np.max(deviations / np.where(spread > 0, spread, np.inf), axis=1)


def _require_same_columns(first: Problem, second: Problem) -> None:
    if first.X.shape[1] != second.X.shape[1]:
        raise InputError(
            f"The first takes {first.X.shape[1]} columns and the second {second.X.shape[1]}, so no "
            "point can be given to both."
        )
    ours, theirs = first.feature_names, second.feature_names
    if ours and theirs and ours != theirs:
        raise InputError(
            f"The first takes the columns {listing(ours)}, and the second {listing(theirs)}."
        )


def _takes_any_point(kernel: Any) -> bool:
    """A user's own kernel may take nothing but counts, or the numbers of its strings."""
    if isinstance(kernel, Pair):
        return _takes_any_point(kernel.left) and _takes_any_point(kernel.right)
    return isinstance(kernel, Linear | Polynomial | RBF | Laplacian | Sigmoid | Constant)
