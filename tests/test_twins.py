"""scikit-learn solves the same problems. It keeps kernels in float32, so it is a loose oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets, linear_model, svm

import expfam_cvx as ef
from tests.oracle import blobs

X, y = blobs(80, d=3)
NEW = blobs(20, d=3, seed=1)[0]
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 80)
KERNELS = pytest.mark.parametrize(
    ("kernel", "options"),
    [
        (ef.Linear(), {"kernel": "linear"}),
        (ef.RBF(), {"kernel": "rbf"}),
        (ef.Polynomial(2, 0.5, 1), {"kernel": "poly", "degree": 2, "gamma": 0.5, "coef0": 1}),
    ],
)


@KERNELS
def test_svc(kernel, options):
    twin = svm.SVC(C=2, tol=1e-10, **options).fit(X, y)
    ours = ef.solve(ef.Problem(ef.SoftMargin(2), X, y, kernel=kernel, intercept=True))
    assert_allclose(ours.decision_function(NEW), twin.decision_function(NEW), atol=1e-4)
    assert_array_equal(ours.support, np.sort(twin.support_))
    assert_allclose(ours.primal_alpha[twin.support_], twin.dual_coef_[0], atol=1e-3)


@KERNELS
def test_nu_svc(kernel, options):
    twin = svm.NuSVC(nu=0.43, tol=1e-10, **options).fit(X, y)
    ours = ef.solve(ef.Problem(ef.NuMargin(0.43), X, y, kernel=kernel, intercept=True))
    assert_allclose(ours.decision_function(NEW) / ours.rho, twin.decision_function(NEW), atol=1e-4)


@KERNELS
def test_one_class_svm(kernel, options):
    twin = svm.OneClassSVM(nu=0.23, tol=1e-10, **options).fit(X + 4)
    ours = ef.solve(ef.Problem(ef.OneClass(0.23), X + 4, kernel=kernel))
    theirs = twin.decision_function(NEW + 4) / (0.23 * len(X))
    assert_allclose(ours.decision_function(NEW + 4), theirs, atol=1e-5 * ours.rho)


@pytest.mark.parametrize("objective", [ef.MAP(3), ef.MaxLikelihood()])
@pytest.mark.parametrize("k", [2, 3])
def test_logistic_regression(objective, k):
    X, y = blobs(80, k, d=3)
    C = getattr(objective, "sigma2", 1e12)  # as a weight, since the parameter C is being retired
    twin = linear_model.LogisticRegression(solver="newton-cg", tol=1e-10).fit(X, y, C * WEIGHTS)
    ours = ef.solve(ef.Problem(objective, X, y, intercept=True, sample_weight=WEIGHTS))
    assert_allclose(ours.predict_proba(NEW), twin.predict_proba(NEW), atol=1e-7)
    assert_allclose(ours.theta, twin.coef_.T.squeeze(), atol=1e-6)


def test_crammer_singer_on_iris():
    X, y = datasets.load_iris(return_X_y=True)
    options = {"fit_intercept": False, "tol": 1e-9, "max_iter": 10**6, "random_state": 0}
    twin = svm.LinearSVC(C=0.5, multi_class="crammer_singer", **options).fit(X, y)
    ours = ef.solve(ef.Problem(ef.SoftMargin(0.5), X, y))
    assert_allclose(ours.theta, twin.coef_.T, atol=1e-5)
