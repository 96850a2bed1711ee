"""Further data follow their rows."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import expfam_cvx as ef
from tests.oracle import blobs

X, y = blobs(24)
PRICES = 1.0 + np.arange(24) % 4


def priced(m):
    return ef.Program(minimize=m.squared_norm / 2 + m.extra["price"] @ cp.pos(1 - m.margins[:, 0]))


@pytest.mark.parametrize(
    "extra",
    [
        {"price": PRICES},
        {"price": list(PRICES), "site": ["a", "b"] * 12},
        pd.DataFrame({"price": PRICES}, index=range(100, 124)),
        np.rec.fromarrays([PRICES], names="price"),
    ],
    ids=["dict", "lists", "frame", "fields"],
)
def test_prices_are_weights_even_where_rows_are_absent(extra):
    present = 1.0 * (np.arange(24) % 5 > 0)
    found = ef.solve(ef.Problem(priced, X, y, extra=extra, sample_weight=present))
    twin = ef.solve(ef.Problem(ef.SoftMargin(), X, y, sample_weight=present * PRICES))
    assert found.value == pytest.approx(twin.value, rel=1e-9)
    assert found.dual_alpha == pytest.approx(twin.dual_alpha, abs=1e-8)


def test_they_follow_their_rows_into_folds():
    found = ef.cross_validate(ef.Problem(priced, X, y, extra={"price": PRICES}), folds=3)
    twin = ef.cross_validate(ef.Problem(ef.SoftMargin(), X, y, sample_weight=PRICES), folds=3)
    assert found.margins == pytest.approx(twin.margins, abs=1e-7)


def test_a_function_that_reads_them_first_is_still_a_regression():
    def shifted(m):
        offset = m.extra["price"]
        return ef.Program(minimize=cp.sum_squares(m.targets - offset - m.f))

    solution = ef.solve(ef.Problem(shifted, X, X[:, 0] / 2 + PRICES, extra={"price": PRICES}))
    assert solution.theta == pytest.approx([0.5, 0])


def test_a_problem_keeps_a_frozen_copy():
    prices = PRICES.copy()
    table = scipy.sparse.eye_array(24)
    problem = ef.Problem(priced, X, y, extra={"price": prices, "near": table})
    prices[:] = 0
    for kept in (problem, problem.replace(intercept=True), pickle.loads(pickle.dumps(problem))):
        assert np.array_equal(kept.extra["price"], PRICES)
        assert np.array_equal(kept.extra["near"], np.eye(24))
        assert not kept.extra["price"].flags.writeable
    assert problem.replace(extra=None).extra == {}


@pytest.mark.parametrize(
    ("extra", "words"),
    [
        (PRICES, "extra must give each array a name"),
        ({"price": PRICES[:5]}, r"extra\['price'\] has the shape \(5,\).* 24 rows of X"),
        ({"price": 3}, r"extra\['price'\] has the shape \(\)"),
        ({"price": [[1], [2, 3]] * 12}, "rows of different lengths"),
        ({0: PRICES}, "names that are text"),
        ({"cost": PRICES}, "no extra called 'price'. The names are: 'cost'"),
        (None, "no extra called 'price'. The names are: none"),
    ],
)
def test_bad_extras_are_named(extra, words):
    with pytest.raises(ef.InputError, match=words):
        ef.solve(ef.Problem(priced, X, y, extra=extra))
