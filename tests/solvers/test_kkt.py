"""The one statement of a hinge's KKT conditions, and the compiled loops that have their own."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import expfam_cvx as ef
from expfam_cvx.losses.kkt import Subgradients, WorkingSet
from expfam_cvx.problem import posed
from expfam_cvx.solvers.hinge.active_set import descend
from expfam_cvx.solvers.hinge.augmented_lagrangian import prox
from expfam_cvx.solvers.hinge.chunking import level_off
from expfam_cvx.solvers.hinge.coordinate_descent import coordinate_descent
from expfam_cvx.solvers.hinge.patience import Patience
from expfam_cvx.solvers.hinge.subproblems import PairMoves, Subproblem, moves_for
from expfam_cvx.solvers.monitor import Monitor
from tests.oracle import blobs

ONE_MARGIN = [
    (ef.SoftMargin(2), 2),
    (ef.HardMargin(), 2),
    (ef.NuMargin(0.5), 2),
    (ef.EpsilonTube(0.5, 0.3), 2),
]
UNCOUPLED = [*ONE_MARGIN, (ef.Ranking(1), 3)]
HINGES = [*UNCOUPLED, (ef.SoftMargin(0.5), 4)]
WITH_AND_WITHOUT_INTERCEPT = pytest.mark.parametrize("intercept", [False, True])


def hinge(objective, k, intercept=False, is_sparse=False):
    X, y = blobs(60, k, d=4)
    y = np.sin(X[:, 0]) + y if objective.regression else y
    options = {"intercept": intercept, "sample_weight": 1 + np.arange(60) % 2}
    if is_sparse:
        return posed(ef.Problem(objective, sp.hstack([sp.eye(60), X / 4]), y, **options)).loss
    return posed(ef.Problem(objective, X, y, kernel=ef.RBF(1), **options)).loss


def anywhere(loss):
    """Multipliers on each bound and between them, and a gradient that has nothing to do with it."""
    wanted, gradient = np.random.default_rng(0).normal(size=(2, *loss.shape))
    wanted[::5] = 0
    return loss.dual_set.clip(3 * wanted), gradient


def worst_violation(loss, point):
    held = WorkingSet.at(loss, point.a)
    return held.worst_by_row(loss.bare_surplus(point.theta), point.thresholds).max()


def test_the_subgradients_of_a_tube_between_two_bounds():
    a = np.array([-2, -1, 0, 1, 2.0])
    subgradients = Subgradients.at(a, -2, np.full(5, 2), tube=0.5)
    assert subgradients.low.tolist() == [-np.inf, -0.5, -0.5, 0.5, 0.5]
    assert subgradients.high.tolist() == [-0.5, -0.5, 0.5, 0.5, np.inf]
    assert subgradients.violations(np.full(5, 0.25)).tolist() == [0.25, 0.25, -0.25, 0.75, 0.75]


@pytest.mark.parametrize(("objective", "k"), UNCOUPLED, ids=repr)
def test_a_violation_is_the_rate_at_which_the_prox_moves(objective, k):
    loss, sigma = hinge(objective, k), 1e-6
    a, gradient = anywhere(loss)
    rates = np.abs(a - prox(loss, sigma, a - sigma * gradient)) / sigma
    violations = loss.subgradients(a).violations(gradient)
    assert violations.min() < 0 < violations.max()
    assert_allclose(rates, np.maximum(violations, 0), atol=1e-8)


@pytest.mark.parametrize(("objective", "k"), HINGES, ids=repr)
def test_the_prox_meets_the_conditions_at_its_own_gradient(objective, k):
    loss, sigma = hinge(objective, k), 0.7
    wanted = np.random.default_rng(0).normal(size=loss.shape)
    a = prox(loss, sigma, wanted)
    gradient = (a - wanted) / sigma
    assert WorkingSet.at(loss, a).worst_by_row(gradient, np.zeros(k + 1)).max() < 1e-14
    assert loss.demands(a).room(gradient).min() > -1e-14


@pytest.mark.parametrize(("objective", "k"), HINGES, ids=repr)
def test_the_demands_and_the_working_set_find_the_same_rows_at_fault(objective, k):
    loss = hinge(objective, k)
    optimum = descend(loss, loss.dual_set.corner(), np.zeros(k + 1), Monitor())
    errors = np.random.default_rng(0).normal(size=loss.shape)
    errors[::2] = 0
    surplus = loss.surplus(optimum) + errors
    by_rows = WorkingSet.at(loss, optimum.a).worst_by_row(surplus, np.zeros(k + 1))
    demands = loss.demands(optimum.a)
    entries = np.maximum(demands.above, demands.below)[demands.room(surplus) < -1e-9]
    assert len(entries)
    assert_array_equal(np.unique(entries // (k - 1)), np.flatnonzero(by_rows > 1e-9))


@WITH_AND_WITHOUT_INTERCEPT
@pytest.mark.parametrize(("objective", "k"), ONE_MARGIN, ids=repr)
def test_chunking_measures_the_same_violations(objective, k, intercept):
    loss = hinge(objective, k, intercept)
    a, surplus = anywhere(loss)
    moves = PairMoves(loss)
    z, slopes = moves.sign * a[:, 0], moves.sign * surplus[:, 0]
    rows = np.arange(60 if moves.n_groups else 0)
    levels, violations = level_off(z, slopes, moves.bounds, float(loss.tube), moves.group, rows)
    stated = WorkingSet.at(loss, a).worst_by_row(surplus, moves.thresholds_at(levels))
    assert_allclose(violations, stated, atol=1e-14)


@WITH_AND_WITHOUT_INTERCEPT
@pytest.mark.parametrize(("objective", "k"), HINGES, ids=repr)
def test_smo_comes_to_rest_only_where_the_conditions_hold(objective, k, intercept):
    loss = hinge(objective, k, intercept)
    moves, point = moves_for(loss), loss.point_at(loss.dual_set.corner(), np.zeros(k + 1))
    assert worst_violation(loss, point) > 0.01
    for _ in range(30):  # in one round, a signed multiplier stays on its side of zero
        scores = loss.space.scores(point.theta)
        subproblem = Subproblem(
            point.a, np.arange(60), scores, point.thresholds, 1e-10, lambda _: False
        )
        a, thresholds, has_converged = moves.descend(subproblem, Monitor())
        surplus = loss.bare_surplus(loss.point_at(a, thresholds).theta)
        point = loss.point_at(a, moves.thresholds(a, surplus, thresholds))
    assert has_converged
    assert worst_violation(loss, point) < 1e-9


@pytest.mark.usefixtures("always_sparse")
@WITH_AND_WITHOUT_INTERCEPT
@pytest.mark.parametrize(("objective", "k"), HINGES, ids=repr)
def test_coordinate_descent_is_done_only_where_the_conditions_hold(objective, k, intercept):
    loss = hinge(objective, k, intercept, is_sparse=True)
    point, is_done = coordinate_descent(loss, loss.origin(), Monitor())
    assert is_done
    assert worst_violation(loss, point) < 1e-11
    assert_allclose(loss.dual_set.excess(point.a), 0, atol=1e-10)


def test_patience_is_renewed_by_a_fall_since_the_last_renewal():
    patience, spent = Patience(3, factor=2), []
    for error in (8, 6, 5, 3.9, 3, 2.5, 2):
        patience.spend()
        patience.observe(error)
        spent.append(patience.is_spent)
    assert spent == [False] * 6 + [True]
