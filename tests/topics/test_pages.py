"""Every result prints, exports and pickles."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import expfam_cvx as ef
from expfam_cvx import report, topics
from tests.oracle import blobs

X, y = blobs(12, spread=0.3)
PROBLEM = ef.Problem(ef.MAP(), X, y, intercept=True)
RESULTS = {
    "Log-partition": lambda: topics.log_partition(X, [1, 2]),
    "Maximum entropy": lambda: ef.max_entropy(range(1, 7), 4.5),
    "Density": lambda: topics.fit_density(X[:, 0], kernel=ef.Polynomial(2)),
    "standard error": lambda: ef.standard_errors(ef.solve(PROBLEM, solver="native")),
    "log evidence": lambda: topics.laplace_posterior(ef.solve(PROBLEM, solver="native")),
    "Regression": lambda: topics.fit_regression(X, y, intercept=True),
    "sigmoid of a linear": lambda: topics.fit_generative(X, y),
    "Perceptron": lambda: topics.fit_perceptron(X, y),
    "Newton-Raphson": lambda: topics.trace(PROBLEM, "newton"),
    "random field": lambda: topics.fit_crf([X], [y]),
}


@pytest.mark.parametrize("words", RESULTS)
def test_a_result_shows_itself(words):
    result = RESULTS[words]()
    assert words in str(result)
    assert repr(result).startswith(f"<{type(result).__name__}")
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    assert json.loads(json.dumps(report.as_plain(result), allow_nan=False))


def test_the_table_of_errors_pairs_each_with_its_estimate():
    X, y = blobs(30, 3)
    problem = ef.Problem(ef.MAP(), pd.DataFrame(X, columns=["a", "b"]), y, intercept=True)
    errors = ef.standard_errors(ef.solve(problem, solver="native"))
    table = errors.to_frame().set_index(["term", "class"])
    assert_allclose(table.loc["b", "standard error"], errors.theta[1])
    assert_allclose(table.loc["intercept", "z"], errors.solution.intercept / errors.intercept)
    assert np.all(table.loc["a"].index == [0, 1, 2])
