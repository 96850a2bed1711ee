"""The log-partition function and maximum entropy, against calculus and hand arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import approx_fprime, brentq
from scipy.stats import binom

import expfam_cvx as ef

DIE = np.arange(1.0, 7)
POWERS = np.column_stack([DIE, DIE**2])


def test_derivatives_of_g_are_the_moments():
    rng = np.random.default_rng(0)
    features, theta, weights = rng.normal(size=(9, 3)), rng.normal(size=3), rng.uniform(1, 2, 9)

    def g(theta):
        return ef.topics.log_partition(features, theta, weights=weights)

    assert g(theta).value == pytest.approx(np.log(weights @ np.exp(features @ theta)))
    assert_allclose(g(theta).gradient, approx_fprime(theta, lambda t: g(t).value), atol=1e-6)
    assert_allclose(g(theta).hessian, approx_fprime(theta, lambda t: g(t).gradient), atol=1e-6)


def test_g_on_a_grid_is_the_gaussian_integral():
    grid = ef.topics.Domain.box(-20, 20)
    features = np.hstack([grid.points, grid.points**2])
    g = ef.topics.log_partition(features, [1 / 4, -1 / 8], weights=grid.weights)  # N(1, 4)
    assert g.value == pytest.approx(1 / 8 + np.log(8 * np.pi) / 2, rel=1e-12)
    assert_allclose(g.gradient, [1, 5], rtol=1e-12)
    assert_allclose(g.hessian, [[4, 8], [8, 48]], rtol=1e-11)


@pytest.mark.parametrize("mean", [1.001, 3.5, 4.5, 6 - 1e-7])
def test_the_die_is_geometric(mean):
    theta = brentq(lambda t: np.exp(t * (DIE - mean)) @ (DIE - mean), -30, 30, xtol=1e-14)
    p = np.exp(theta * DIE) / np.exp(theta * DIE).sum()
    found = ef.max_entropy(DIE, mean)
    assert_allclose(found.p, p, rtol=1e-9)
    assert_allclose(found.theta, [theta], atol=1e-10)
    assert found.entropy == pytest.approx(-p @ np.log(p), abs=1e-12)
    assert found.certificate.status == "certified"
    assert (
        found.certificate.dual_value - 1e-13
        <= found.entropy
        <= found.certificate.primal_value + 1e-13
    )


def test_the_principle_itself_has_the_same_answer():
    found = ef.max_entropy(POWERS, [4, 18], weights=DIE)
    statement = found.formulate()
    assert statement.solve("CLARABEL") == pytest.approx(found.entropy, rel=1e-7)
    assert_allclose(statement.var_dict["p"].value, found.p, atol=1e-4)


def test_a_base_measure_gives_the_binomial():
    found = ef.max_entropy(range(5), [1.2], weights=[1, 4, 6, 4, 1])
    assert_allclose(found.p, binom.pmf(range(5), 4, 0.3), rtol=1e-12)


def test_repeated_facts_share_their_multiplier():
    found = ef.max_entropy(np.column_stack([DIE, DIE, np.full(6, 0.1)]), [4.5, 4.5, 0.1])
    half = ef.max_entropy(DIE, 4.5).theta[0] / 2
    assert_allclose(found.theta, [half, half, 0], atol=1e-12)


def test_one_outcome_is_certain():
    found = ef.max_entropy([[2, 3]], [2, 3])
    assert (found.p[0], found.entropy) == (1, 0)


@pytest.mark.parametrize(
    ("features", "moments", "message"),
    [
        (DIE, [7], "between 1 and 6, so its mean cannot be 7"),
        (DIE, [6], "boundary.*outcomes 0, 1, 2, 3, 4 "),
        (POWERS, [1.3, 1.9], "boundary.*outcomes 2, 3, 4, 5 "),
        (POWERS, [3.5, 12], "impossible together"),
        (np.eye(3), [0.3, 0.3, 0.3], "impossible together"),
    ],
)
def test_moments_outside_the_hull_are_explained(features, moments, message):
    with pytest.raises(ef.NoOptimumError, match=message) as raised:
        ef.max_entropy(features, moments)
    depths = (moments - features.reshape(len(features), -1)) @ raised.value.direction
    assert depths.min() > -1e-12
    assert depths.max() > 0.01


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ef.max_entropy(POWERS, [4]), "1 values, but features has 2"),
        (lambda: ef.max_entropy(DIE, np.nan), "NaN"),
        (lambda: ef.max_entropy([], []), "no rows"),
        (lambda: ef.max_entropy([[1], [1, 2]], [1]), "differ in length"),
        (lambda: ef.max_entropy(DIE, 4, weights=DIE - 1), "row 0 is 0"),
        (lambda: ef.topics.log_partition(POWERS, [1]), "theta has 1 values"),
        (lambda: ef.topics.log_partition(DIE, [1e308]), "overflows"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ef.InputError, match=message):
        call()


def test_top_level_functions_are_beside_their_results_too():
    assert ef.topics.max_entropy is ef.max_entropy
    assert ef.topics.standard_errors is ef.standard_errors
