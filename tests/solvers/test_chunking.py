"""Chunking against the active-set method, which shares no step with it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import expfam_cvx as ef
from expfam_cvx.problem import posed
from expfam_cvx.solvers.certifying import Judge
from expfam_cvx.solvers.hinge import chunking
from expfam_cvx.solvers.hinge.chunking import solve_by_chunking
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.refinement import refine
from expfam_cvx.solvers.solving import solve_many

CASES = [
    (ef.SoftMargin(3), {"intercept": True}),
    (ef.SoftMargin(3), {"coding": "per_class"}),
    (ef.HardMargin(), {"intercept": True}),
    (ef.NuMargin(0.1), {"intercept": True}),
    (ef.NuMargin(0.1), {}),
    (ef.OneClass(0.1), {}),
    (ef.Novelty(), {}),
    (ef.EnclosingBall(0.1), {}),
    (ef.EpsilonTube(2, 0.3), {"intercept": True}),
    (ef.EpsilonTube(2, 0.3), {}),
]


def build(objective, m, **options):
    rng = np.random.default_rng(m)
    X = rng.normal(size=(m, 5))
    y = np.tanh(X[:, 0] + X[:, 1] / 2)
    y = (y if objective.regression else y > 0.3) if objective.labelled else None
    weights = rng.choice([0.5, 1, 2], m)
    return ef.Problem(objective, X, y, kernel=ef.RBF(0.2), sample_weight=weights, **options)


@pytest.mark.parametrize("m", [60, 700])
@pytest.mark.parametrize(("objective", "options"), CASES, ids=repr)
def test_it_finds_the_optimum_with_its_true_zeros(objective, options, m):
    loss = posed(build(objective, m, **options)).loss
    point, is_optimal = solve_by_chunking(loss, Monitor())
    judge = Judge(loss)
    twin = refine(loss, loss.origin(), Monitor(), judge)
    assert is_optimal
    assert judge(twin).status == "certified"
    assert_array_equal(point.a == 0, twin.a == 0)
    assert_allclose(point.a, twin.a, atol=1e-8 * np.abs(twin.a).max())
    assert_allclose(loss.surplus(point), loss.surplus(twin), atol=1e-10)


def test_a_large_support_is_left_to_another_method_at_once():
    rng, monitor = np.random.default_rng(0), Monitor()
    X, y = rng.normal(size=(5000, 5)), np.arange(5000) % 2
    loss = posed(ef.Problem(ef.SoftMargin(), X, y, kernel=ef.RBF(), intercept=True)).loss
    start, is_optimal = solve_by_chunking(loss, monitor)
    assert (is_optimal, monitor.iteration) == (False, 2)
    assert loss.dual_set.is_balanced(start.a)


@pytest.mark.parametrize("repeats", [1, 3])
@pytest.mark.parametrize(("objective", "options"), CASES, ids=repr)
def test_small_faces_reach_the_optimum_without_smo(objective, options, repeats, monkeypatch):
    monkeypatch.setattr(chunking, "update_pairs", lambda *arguments: False)
    once = build(objective, 40, **options)
    rows = np.tile(np.arange(40), repeats)
    y = None if once.y is None else once.y[rows]
    loss = posed(once.replace(X=once.X[rows], y=y, sample_weight=once.sample_weight[rows])).loss
    point, is_optimal = solve_by_chunking(loss, Monitor())
    twin = refine(loss, loss.origin(), Monitor(), Judge(loss))
    assert is_optimal
    assert loss.dual_set.is_balanced(point.a)
    assert_allclose(loss.surplus(point), loss.surplus(twin), atol=1e-10)


@pytest.mark.parametrize("m", [150, 700])
@pytest.mark.parametrize("objective", [ef.SoftMargin(1000), ef.EpsilonTube(100, 0.1)], ids=repr)
def test_an_ill_conditioned_kernel_needs_no_other_method(objective, m):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(m, 2))
    y = X[:, 0] * X[:, 1] + rng.normal(size=m) / 2 > 0
    problem = ef.Problem(objective, X, 1 * y, kernel=ef.RBF(0.1), intercept=True)
    [(solution, _)] = solve_many(problem)
    assert (solution.certificate.status, len(solution.attempts)) == ("certified", 1)


def test_what_chunking_cannot_finish_is_certified_all_the_same(monkeypatch):
    monkeypatch.setattr(chunking, "solve_faces", lambda *arguments: False)
    [(solution, _)] = solve_many(build(ef.SoftMargin(3), 20, intercept=True))
    assert (solution.certificate.status, len(solution.attempts)) == ("certified", 2)


@pytest.mark.parametrize("largest", [30, 100, 1000])
def test_explicit_features_keep_the_digits_that_their_gram_matrix_loses(largest):
    X = np.random.default_rng(0).normal(size=(80, 3)) * [1, 30, largest]
    problem = ef.Problem(ef.SoftMargin(10), X, np.arange(80) % 2, intercept=True)
    [(solution, _)] = solve_many(problem)
    assert solution.certificate.error < 1e-11


def test_a_row_that_only_touches_the_margin_is_not_in_the_support():
    X, y = [[0.3, 0.1], [0.3, 0.7], [0.3, 0.9], [-0.1, 0.1]], [1, 1, 1, 0]
    for order in ([0, 1, 2, 3], [2, 1, 0, 3], [3, 1, 2, 0]):
        problem = ef.Problem(
            ef.HardMargin(), np.take(X, order, 0), np.take(y, order), intercept=True
        )
        assert sorted(np.take(order, solve_many(problem)[0][0].support)) == [0, 3]
