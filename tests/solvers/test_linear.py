"""The methods for explicit features, against an interior-point solver and the KKT conditions."""

from collections import Counter

import numpy as np
import pytest
import scipy.sparse as sp

import expfam_cvx as ef
from expfam_cvx.expansion import Covariance, Curvature, features
from expfam_cvx.problem import posed
from expfam_cvx.solvers.hinge.augmented_lagrangian import augmented_lagrangian
from expfam_cvx.solvers.hinge.coordinate_descent import coordinate_descent
from expfam_cvx.solvers.monitor import Monitor
from tests.test_sparse import words

HINGES = [
    (ef.SoftMargin(2), 2),
    (ef.SoftMargin(2), 4),
    (ef.Ranking(2), 3),
    (ef.HardMargin(), 3),
    (ef.NuMargin(0.4), 2),
    (ef.NuMargin(0.4), 3),
    (ef.EpsilonTube(2, 0.2), 3),
]


def counted(problem):
    """The solution, and how many steps each stage took."""
    steps = Counter()
    return ef.solve(problem, callback=lambda progress: steps.update([progress.stage])), steps


@pytest.mark.usefixtures("always_sparse")
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(("objective", "n_classes"), HINGES, ids=str)
def test_each_method_reaches_the_optimum_unaided(objective, n_classes, intercept):
    X, y = words(40, 300, n_classes)
    options = {"intercept": intercept, "sample_weight": 1 + np.arange(40) % 2}
    twin = ef.Problem(objective, X.toarray(), y, **options)
    optimum = ef.solve(twin, solver="CLARABEL").value
    loss = posed(ef.Problem(objective, X, y, **options)).loss
    point, is_done = coordinate_descent(loss, loss.origin(), Monitor())
    assert is_done
    assert loss.primal(point) == pytest.approx(optimum, rel=1e-9)
    for each in (loss, posed(twin).loss):
        point = augmented_lagrangian(each, each.origin(), Monitor())
        assert each.primal(point) == pytest.approx(optimum, rel=1e-9)


@pytest.mark.parametrize(
    ("scales", "offset", "C"), [([1, 1], 50, 1), ([1e-2, 1e4], 0, 1), ([1, 1], 0, 1e6)]
)
def test_an_ill_conditioned_gram_matrix_takes_few_steps(scales, offset, C):
    X = np.random.default_rng(0).normal(size=(3000, 2)) * scales + offset
    sign = 2 * (np.arange(3000) % 2) - 1
    solution, steps = counted(ef.Problem(ef.SoftMargin(C), X, sign))
    assert steps.total() < 40
    margins, a = sign * (X @ solution.theta), solution.dual_alpha
    assert np.all(a[margins > 1 + 1e-9] == 0)
    assert np.all(a[margins < 1 - 1e-9] == C)
    assert np.all(np.abs(X.T @ (sign * a) - solution.theta) < 1e-13 * (np.abs(X.T) @ a))


@pytest.mark.usefixtures("always_sparse")
def test_newton_takes_over_where_coordinate_descent_crawls():
    X, y = words(200, 500)
    X = sp.hstack([X, np.random.default_rng(0).normal(2000, 10, (200, 1))])
    solution, steps = counted(ef.Problem(ef.SoftMargin(), X, y, intercept=True))
    assert set(steps) == {"coordinate descent", "augmented Lagrangian"}
    twin = ef.solve(ef.Problem(ef.SoftMargin(), X.toarray(), y, intercept=True))
    assert solution.value == pytest.approx(twin.value, rel=1e-10)


@pytest.mark.parametrize("objective", [ef.MAP(1), ef.HardMargin(), ef.SquaredHinge()], ids=str)
def test_wide_features_are_not_factored(monkeypatch, objective):
    X, y = np.random.default_rng(0).normal(size=(150, 5000)) + 1, np.arange(150) % 3
    twin = ef.solve(ef.Problem(objective, X @ X.T, y, kernel=ef.Precomputed(), intercept=True))
    monkeypatch.delattr(features, "_principal_axes")
    solution = ef.solve(ef.Problem(objective, X, y, intercept=True))
    assert solution.certificate.status == "certified"
    assert solution.value == pytest.approx(twin.value, rel=1e-9)


def test_wide_features_that_cannot_be_separated_have_a_witness():
    X, y = np.random.default_rng(0).integers(9, size=(150, 5000)) * 2.0, np.arange(150) % 2
    X[1] = (X[0] + X[2]) / 2
    with pytest.raises(ef.NotSeparableError, match="points 1, 2, 3 "):
        ef.solve(ef.Problem(ef.HardMargin(), X, y, intercept=True))


@pytest.mark.parametrize(("n_features", "n_classes"), [(5, 2), (5, 3), (3, 6)])
def test_the_curvature_inverts_the_hessians_product(n_features, n_classes):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, n_features)), np.arange(30) % n_classes
    space = posed(ef.Problem(ef.MAP(1), X, y, intercept=True)).space
    hessian = Covariance(space.layout, rng.random(30), rng.dirichlet(np.ones(n_classes), 30))
    a = rng.normal(size=space.layout.shape)
    theta, b = Curvature(space, hessian, 0.5).solve(space.v(a), space.layout.balance(a))
    left = a - hessian.times(space.margins(theta, b))
    assert space.v(left) == pytest.approx(0.5 * theta, abs=1e-12)
    assert space.layout.spread(left).sum(axis=0) == pytest.approx(0, abs=1e-12)


@pytest.mark.usefixtures("always_sparse")
def test_inseparable_rows_too_many_to_search_are_given_up_soon(monkeypatch):
    monkeypatch.setattr("expfam_cvx.solvers.existence.related_rows.MOST_FEATURE_ENTRIES", 0)
    monkeypatch.setattr("expfam_cvx.solvers.dispatch.MOST_ROWS", 0)
    problem, stages = ef.Problem(ef.HardMargin(), words(200, 20)[0], np.arange(200) % 2), Counter()
    with pytest.raises(ef.NotCertifiedError, match="slacks"):
        ef.solve(problem, callback=lambda progress: stages.update([progress.stage]))
    assert set(stages) == {"coordinate descent", "augmented Lagrangian"}
    assert stages["augmented Lagrangian"] < 40
