"""Gaussian classes, against scikit-learn's discriminant analyses and SciPy's densities."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis

import expfam_cvx as ef
from expfam_cvx.topics import fit_generative
from tests.oracle import blobs

Z = blobs(9, d=3, seed=1)[0]


@pytest.mark.parametrize("k", [2, 3])
def test_a_shared_covariance_is_linear_discriminant_analysis(k):
    X, y = blobs(41, k, 3)
    fit, twin = fit_generative(X, y), LinearDiscriminantAnalysis(solver="lsqr").fit(X, y)
    assert_allclose(fit.predict_proba(Z), twin.predict_proba(Z), rtol=1e-9)
    assert_allclose(fit.decision_function(Z), Z @ fit.theta + fit.intercept, atol=1e-11)
    assert_allclose(fit.covariances[0], twin.covariance_, rtol=1e-10)
    assert list(fit.predict(Z)) == list(twin.predict(Z))


def test_separate_covariances_are_quadratic_discriminant_analysis():
    (X, y), priors = blobs(41, 3, 3), [0.2, 0.3, 0.5]
    fit = fit_generative(X, y, shared_covariance=False, priors=priors)
    for c, prior in enumerate(priors):
        normal = multivariate_normal(X[y == c].mean(axis=0), np.cov(X[y == c].T, bias=True))
        assert_allclose(fit.log_joint(Z)[:, c], normal.logpdf(Z) + np.log(prior), rtol=1e-11)
    # Some releases of the twin divide by n - 1. On many copies of the data that is immaterial.
    twin = QuadraticDiscriminantAnalysis(priors=priors).fit(X.repeat(2000, 0), y.repeat(2000))
    assert_allclose(fit.predict_proba(Z), twin.predict_proba(Z), atol=1e-4)
    assert fit.theta is None


def test_weights_are_repeats_and_columns_go_by_name():
    (X, y), weights, names = blobs(30, 2, 3), np.arange(30) % 3, ["a", "b", "c"]
    weighted = fit_generative(pd.DataFrame(X, columns=names), y, sample_weight=weights)
    repeated = fit_generative(X.repeat(weights, axis=0), y.repeat(weights))
    shuffled = pd.DataFrame(Z, columns=names)[["c", "a", "b"]]
    assert_allclose(weighted.log_joint(shuffled), repeated.log_joint(Z), rtol=1e-12)


def test_a_singular_covariance_names_its_column():
    X, y = blobs(20)
    X = np.column_stack([X, X @ [0.1, 0.7]])
    with pytest.raises(ef.InputError, match=r"class 0 is singular.*column 2 "):
        fit_generative(X, y, shared_covariance=False)
    found = fit_generative(X, y, shared_covariance=False, ridge=0.1).covariances[1]
    assert_allclose(found, np.cov(X[y == 1].T, bias=True) + 0.1 * np.eye(3))


@pytest.mark.parametrize("options", [{"priors": [1, 1]}, {"priors": [1]}, {"ridge": -1}])
def test_bad_input(options):
    with pytest.raises(ef.InputError, match=next(iter(options))):
        fit_generative(*blobs(), **options)
