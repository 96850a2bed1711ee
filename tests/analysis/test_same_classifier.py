"""Pairs that are one classifier by a theorem, and pairs that only look so."""

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from tests.oracle import blobs

X, y = blobs(20, spread=1.2)
SOFT = ef.Problem(ef.SoftMargin(2), X, y, kernel=ef.RBF(0.5), intercept=True)


def likeness(first, second):
    return ef.same_classifier(ef.solve(first), ef.solve(second))


def mean_loss(m):
    return ef.Program(minimize=m.squared_norm / 80 + cp.sum(cp.pos(1 - m.margins)) / 20)


@pytest.mark.parametrize(
    "changes",
    [
        {"objective": mean_loss},
        {"objective": ef.SoftMargin(1), "coding": "per_class"},
        {"objective": ef.SoftMargin(0.5), "kernel": 4 * ef.RBF(0.5)},
        {"X": X[::-1], "y": y[::-1]},
        {"X": ef.RBF(0.5)(X), "kernel": ef.Precomputed()},
        {"kernel": lambda A, B: ef.RBF(0.5)(A, B)},
        {"y": y.astype(bool)},
    ],
    ids=lambda changes: "-".join(changes),
)
def test_other_ways_to_one_classifier(changes):
    found = likeness(SOFT, SOFT.replace(**changes))
    assert (bool(found), found.factor) == (True, pytest.approx(1))


def test_nu_is_c_at_the_factor_rho():
    nu = ef.solve(SOFT.replace(objective=ef.NuMargin(0.6)))
    twin = ef.solve(SOFT.replace(objective=ef.SoftMargin(1 / (20 * nu.rho))))
    assert ef.same_classifier(twin, nu).factor == pytest.approx(nu.rho)
    assert not likeness(nu.problem, SOFT.replace(objective=ef.SoftMargin(1.001 / (20 * nu.rho))))


def test_the_ball_and_the_support_vectors_alone():
    novelty = ef.Problem(ef.OneClass(0.3), X, kernel=ef.RBF(0.5))
    ball = novelty.replace(objective=ef.EnclosingBall(0.3))
    assert likeness(novelty, ball).factor == pytest.approx(2)
    three = ef.Problem(ef.HardMargin(), *blobs(15, 3, spread=0.25), intercept=True)
    kept = ef.solve(three).support
    fewer = three.replace(X=three.X[kept], y=three.y[kept], sample_weight=None)
    assert ef.same_classifier(ef.exact(fewer), ef.solve(three))


def test_standardised_columns_are_compared_in_the_files_units():
    raw = ef.Problem(ef.MaxLikelihood(), *blobs(20, spread=3), intercept=True)
    recipe = ef.Preprocessing(("a", "b"), means={"a": 3, "b": -1}, scales={"a": 2, "b": 10})
    assert likeness(raw, raw.replace(X=raw.X, preprocessing=recipe))
    prior = raw.replace(objective=ef.MAP())
    assert not likeness(prior, prior.replace(X=raw.X, preprocessing=recipe))


@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
def test_why_they_differ():
    two = ef.Problem(ef.HardMargin(), [[0], [2]], [0, 1], intercept=True)
    line = two.replace(objective=ef.LeastSquares(), y=[-1, 1])
    for first, second, words in [
        (SOFT, SOFT.replace(y=1 - y), "labels are swapped"),
        (SOFT, SOFT.replace(objective=ef.MAP(2)), "Neither's scores are a multiple"),
        (two, two.replace(X=[[0], [4]]), "factor of 0.5, but their intercepts do not"),
        (two, two.replace(kernel=ef.RBF(1)), "on the training points, but not elsewhere"),
        (two, two.replace(objective=ef.MAP(), X=[[1], [1]]), "second alone has scores of 0"),
        (SOFT, SOFT.replace(y=np.arange(20) % 3), "second a classifier of 3 classes"),
        (line, line.replace(y=[-2, 2]), "predictions are 2 times"),
        (line, line.replace(y=[-1.000004, 1.000004]), "predictions are 1.000004 times"),
        (two, two.replace(y=["no", "yes"]), "first predicts 0, 1, and the second"),
    ]:
        found = likeness(first, second)
        assert (bool(found), found.factor) == (False, None)
        assert words in found.reason
    with pytest.raises(ef.InputError, match="no point can be given to both"):
        likeness(SOFT, two)
    with pytest.raises(ef.InputError, match="not a Problem"):
        ef.same_classifier(SOFT, SOFT)
