"""The points at which two solutions are held against each other."""

from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, middle_row, typical
from expfam_cvx._support.inputs import listing
from expfam_cvx._support.sparse import dense
from expfam_cvx.analysis.quantities import further_points, units
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import RBF, Constant, Laplacian, Linear, Polynomial, Sigmoid
from expfam_cvx.kernels.kernel import Pair
from expfam_cvx.predictor import Outline
from expfam_cvx.solution import Solution, predictor_of
from expfam_cvx.trained_model import TrainedModel, no_data

N_NEARBY = 200
"""The points that are tried off the rows. Two functions that differ do so at nearly all of them."""
SHORTEST_MOVE = 0.01
"""As a share of the rows' spread. A narrow kernel sees only short moves."""

RESCALED = 1e-9
"""Rows that agree to this share, in one problem's units, are the same points."""


def probes(
    first: Solution | TrainedModel, second: Solution | TrainedModel
) -> tuple[tuple[Floats, Floats], int]:
    """The same points in each one's coordinates, and how many of them are training rows.

    Two interpolants agree on their rows whatever their kernels, so points nearby follow the rows.
    So do the points of `at`, where a function may differ from another that it equals elsewhere.
    """
    ours = predictor_of(first)
    theirs = predictor_of(second)
    if ours.expansion.kernel.is_precomputed or theirs.expansion.kernel.is_precomputed:
        if not (isinstance(first, Solution) and isinstance(second, Solution)):
            raise no_data("same_classifier has no Gram matrix to compare the two on", first, second)
        if len(first.problem.X) != len(second.problem.X):
            raise InputError("With a precomputed kernel, both must be fitted to the same points.")
        return (first.problem.X, second.problem.X), len(first.problem.X)
    _require_same_columns(ours.outline, theirs.outline)
    means, scales = units(ours.outline)
    other_means, other_scales = units(theirs.outline)
    stretch = scales / other_scales
    shift = (means - other_means) / other_scales
    rows = _rows(first)
    others = _rows(second)
    if others.shape != rows.shape or not np.allclose(rows * stretch + shift, others, RESCALED, 0):
        rows = np.unique(np.vstack([rows, (others - shift) / stretch]), axis=0)
    if not len(rows):
        raise no_data("same_classifier has no point at which to compare the two", first, second)
    points = np.vstack([rows, _points(first), (_points(second) - shift) / stretch])
    if all(map(_takes_any_point, [*_kernels(first), *_kernels(second)])):
        spread = typical(rows - middle_row(rows))
        if isinstance(first, TrainedModel) and isinstance(second, TrainedModel):
            spread[spread == 0] = spread.max() or 1  # the rows that are not held may vary there
        random = np.random.default_rng(0)
        moves = random.normal(size=(N_NEARBY, rows.shape[1])) * spread
        lengths = np.geomspace(SHORTEST_MOVE, 1, N_NEARBY)[:, None]
        points = np.vstack([points, random.choice(rows, N_NEARBY) + lengths * moves])
    return (points, points * stretch + shift), len(rows)


def farness(points: Floats) -> Floats:
    """How many typical deviations each point lies from the middle, in the column where most."""
    deviations = np.abs(points - middle_row(points))
    spread = typical(deviations)
    return np.max(deviations / np.where(spread > 0, spread, np.inf), axis=1)


def _rows(result: Solution | TrainedModel) -> Floats:
    """The training rows that it holds."""
    if isinstance(result, Solution):
        return result.problem.X
    held = [dense(each.rows) for each in result.expansions if each.n_rows]
    return np.vstack([np.empty((0, result.outline.shape[1])), *held])


def _points(result: Solution | TrainedModel) -> Floats:
    """Those of `at`. A loaded model holds them among its rows."""
    if isinstance(result, Solution):
        return further_points(result.problem)
    return np.empty((0, result.outline.shape[1]))


def _kernels(result: Solution | TrainedModel) -> list[Any]:
    if isinstance(result, Solution):
        return [result.problem.kernel, *(each.kernel for each in result.functions[1:])]
    return [result.outline.kernel, *(each.kernel for each in result.expansions)]


def _require_same_columns(first: Outline, second: Outline) -> None:
    if first.shape[1] != second.shape[1]:
        raise InputError(
            f"The first takes {first.shape[1]} features and the second {second.shape[1]}, so no "
            "point can be given to both."
        )
    ours = first.feature_names
    theirs = second.feature_names
    if ours and theirs and ours != theirs:
        raise InputError(
            f"The first takes the features {listing(ours)}, and the second {listing(theirs)}."
        )


def _takes_any_point(kernel: Any) -> bool:
    """A user's own kernel may take nothing but counts, or the numbers of its strings."""
    if isinstance(kernel, Pair):
        return _takes_any_point(kernel.left) and _takes_any_point(kernel.right)
    return isinstance(kernel, Linear | Polynomial | RBF | Laplacian | Sigmoid | Constant)
