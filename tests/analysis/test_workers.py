"""`n_jobs` changes no number, though another process would import this module with other values."""

from dataclasses import dataclass
from fractions import Fraction

import cvxpy as cp
import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from joblib.parallel import ThreadingBackend

import expfam_cvx as ef
from tests.machines import X, Y

NOW = {"price": 1.0}
PRICE = cp.Parameter(nonneg=True, value=1.0)
CHANGED = 0.01
SOFT = ef.Problem(ef.SoftMargin(CHANGED), X, Y)


@pytest.fixture(autouse=True)
def changed_since_the_import(monkeypatch):
    monkeypatch.setitem(NOW, "price", CHANGED)
    monkeypatch.setattr(PRICE, "value", CHANGED)
    monkeypatch.setattr(Priced, "price", CHANGED)


def at_price(m, price):
    return ef.Program(minimize=m.squared_norm / 2 + price * cp.sum(cp.pos(1 - m.margins)))


def by_global(m):
    return at_price(m, NOW["price"])


def by_parameter(m):
    return at_price(m, PRICE)


@dataclass(frozen=True)
class Priced(ef.Objective):
    price = 1.0

    def primal(self, m):
        return at_price(m, self.price)


def scaled(A, B):
    return NOW["price"] * A @ B.T


@dataclass(frozen=True)
class Scaled(ef.Kernel):
    def gram(self, A, B):
        return scaled(A, B)


def priced_error(y, scores):
    return np.full(len(y), NOW["price"])


@pytest.mark.parametrize(
    ("objective", "kernel"),
    [
        (by_global, ef.Linear()),
        (by_parameter, ef.Linear()),
        (lambda m: by_global(m), ef.Linear()),
        (Priced(), ef.Linear()),
        (ef.SoftMargin(1), scaled),
        (ef.SoftMargin(1), 0.5 * Scaled() + 0.5 * Scaled()),
    ],
)
def test_folds_see_what_a_statement_or_a_kernel_reads_now(objective, kernel):
    """To scale the kernel is to scale C."""
    found = ef.cross_validate(ef.Problem(objective, X, Y, kernel=kernel), folds=2, n_jobs=2)
    assert found.margins == pytest.approx(ef.cross_validate(SOFT, folds=2).margins)


def test_so_does_an_error_of_one_s_own():
    found = ef.cross_validate(SOFT, folds=2, error=priced_error, n_jobs=2)
    assert found.errors == pytest.approx([CHANGED])


@pytest.mark.parametrize("write", [by_global, by_parameter])
def test_so_does_a_comparison(write):
    found = ef.compare(SOFT, forms=["dual"], solvers="ECOS", statements=[write], n_jobs=2)
    assert found.verdicts == {"dual": "agrees", write.__name__: "agrees"}


class Cluster(ThreadingBackend):
    """Like Dask, it takes the jobs whatever `n_jobs` is."""

    is_used = False

    def effective_n_jobs(self, n_jobs):
        return 2

    def start_call(self):
        self.is_used = True


def is_sent(call, *arguments, **options):
    cluster = Cluster(nesting_level=0)
    with joblib.parallel_config(backend=cluster):
        call(*arguments, **options)
    return cluster.is_used


TABLE = pd.DataFrame(X, columns=["a", "b"])


@pytest.mark.parametrize(
    ("options", "is_built_in"),
    [
        ({"kernel": ef.RBF("scale") + ef.Polynomial(2), "intercept": True}, True),
        ({"objective": ef.MAP(), "extra": {"site": ["north", "south"] * 15}}, True),
        ({"objective": ef.SoftMargin(Fraction(1, 3)), "X": scipy.sparse.csr_array(X)}, True),
        ({"X": TABLE, "preprocessing": ef.Preprocessing.fit(TABLE, standardize=True)}, True),
        ({"objective": by_global}, False),
        ({"kernel": Scaled()}, False),
    ],
)
def test_just_what_is_built_in_is_sent_away(options, is_built_in):
    problem = ef.Problem(**{"objective": ef.SoftMargin(), "X": X, "y": Y} | options)
    assert is_sent(ef.cross_validate, problem, folds=2) == is_built_in
    assert is_sent(ef.compare, problem, solvers="ECOS") == is_built_in
    assert is_sent(ef.sparsity, ef.solve(problem), leave_one_out=True) == is_built_in
