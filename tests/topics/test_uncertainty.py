"""A full set of categories gives the errors of the model that leaves one category out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam_cvx as ef

RNG = np.random.default_rng(0)
AGE, SMOKES = RNG.normal(5e4, 1e4, 200), RNG.integers(0, 2, 200)
SITE, WARD = np.eye(3)[RNG.integers(0, 3, 200)], np.eye(2)[RNG.integers(0, 2, 200)]


def errors(columns, k, intercept):
    y = np.random.default_rng(1).integers(0, k, 200)
    problem = ef.Problem(ef.MaxLikelihood(), np.column_stack(columns), y, intercept=intercept)
    return ef.standard_errors(ef.solve(problem))


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("intercept", [False, True])
def test_determined_weights_keep_their_errors(k, intercept):
    full = errors([AGE, SMOKES, SITE, WARD], k, intercept)
    reduced = errors([AGE, SMOKES, SITE[:, int(intercept) :], WARD[:, 1:]], k, intercept)
    assert_allclose(full.theta[:2], reduced.theta[:2], rtol=1e-7)
    assert np.isnan(full.theta[2:]).all()
    assert np.isnan(full.intercept).all() == intercept
    assert "do not determine" in str(full)


def test_a_repeated_indicator_leaves_the_intercept_determined():
    twice, once = errors([AGE, SMOKES, SMOKES], 2, True), errors([AGE, SMOKES], 2, True)
    assert_allclose([twice.intercept, twice.theta[0]], [once.intercept, once.theta[0]], rtol=1e-7)
    assert np.isnan(twice.theta[1:]).all()
