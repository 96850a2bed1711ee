"""Each method converges at the rate that theory gives it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import expfam_cvx as ef
from expfam_cvx.topics import trace
from tests.oracle import blobs

X, y = blobs(30)
PROBLEM = ef.Problem(ef.MAP(2), X, y)


def test_newton_is_iteratively_reweighted_least_squares():
    run, theta = trace(PROBLEM, "newton"), np.zeros(2)
    for distance in run.distance:
        assert distance == pytest.approx(np.linalg.norm(theta - run.solution.theta), abs=1e-12)
        p = expit(X @ theta)
        hessian = X.T * (p * (1 - p)) @ X + np.eye(2) / 2
        theta = theta - np.linalg.solve(hessian, (p - y) @ X + theta / 2)
    assert np.all(run.distance[1:] <= run.distance[:-1] ** 2 + 1e-14)


def test_stochastic_gradient_is_the_plain_loop():
    run, theta = trace(PROBLEM, "sgd", max_iterations=1, learning_rate=0.1, seed=3), np.zeros(2)
    for step, i in enumerate(np.random.default_rng(3).permutation(30)):
        gradient = (expit(X[i] @ theta) - y[i]) * X[i] + theta / 60
        theta = theta - 0.1 / (1 + 0.1 * step / 60) * gradient
    assert run.distance[1] == pytest.approx(np.linalg.norm(theta - run.solution.theta))


@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(1), ef.JointFeatures(lambda X, y: X**y)])
@pytest.mark.parametrize("intercept", [False, True])
def test_all_three_approach_the_optimum(kernel, intercept):
    options = {"kernel": kernel, "intercept": intercept, "sample_weight": np.arange(30) % 4}
    problem = ef.Problem(ef.MAP(0.5), *blobs(30, 3), **options)
    for method, reach in [("newton", 1e-11), ("lbfgs", 1e-6), ("sgd", 0.05)]:
        run = trace(problem, method)
        assert run.method == method
        assert run.distance[-1] < reach * run.distance[0]
        assert_allclose(run.value[0], problem.sample_weight.sum() * np.log(3))
        # The prior makes the objective strongly convex, which ties the two traces together.
        assert np.all(run.value - run.solution.value >= run.distance**2 - 1e-12)


@pytest.mark.parametrize(
    ("problem", "options", "message"),
    [
        (PROBLEM, {"method": "adam"}, "sgd, newton, lbfgs"),
        (PROBLEM, {"method": "newton", "learning_rate": 1}, "is for"),
        (PROBLEM, {"method": "sgd", "max_iterations": 0}, "max_iterations"),
        (PROBLEM.replace(objective=ef.SoftMargin()), {"method": "sgd"}, "MAP objective"),
    ],
)
def test_bad_input(problem, options, message):
    with pytest.raises(ef.InputError, match=message):
        trace(problem, **options)
