"""The estimators against scikit-learn's own, and the conversion table of docs/scikit-learn.md."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR, LinearSVC, NuSVC, OneClassSVM
from sklearn.utils.estimator_checks import parametrize_with_checks

import expfam_cvx as ef
from expfam_cvx._support.sparse import dense
from expfam_cvx.estimators import KernelClassifier, KernelNoveltyDetector, KernelRegressor
from tests.course import statements
from tests.oracle import blobs

X, y = blobs(40)
X3, y3 = blobs(45, k=3)
NEW = blobs(25, seed=1)[0]
WEIGHTS = np.random.default_rng(0).integers(1, 4, len(X)) * np.where(X[:, 0] > 1, 1.5, 0.5)
LIBSVM = {"atol": 2e-5, "rtol": 0}  # it keeps the kernel in float32


def expected_failures(estimator):
    if estimator.kernel is not None:
        return {}
    reason = 'As in SVC, gamma="scale" ignores the weights. With a fixed gamma this passes.'
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks(
    [
        KernelClassifier(solver="native"),
        KernelClassifier(ef.MAP(), ef.RBF(0.5), solver="native"),
        KernelNoveltyDetector(solver="native"),
        KernelRegressor(solver="native"),
        KernelRegressor(ef.LeastSquares(10), ef.RBF(0.1), solver="native"),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [KernelClassifier, KernelNoveltyDetector])
def test_with_a_fixed_gamma_a_weight_is_a_repeated_row(kind):
    counts = np.arange(len(X)) % 3
    weighted = kind(kernel=ef.RBF(0.5)).fit(X, y, sample_weight=counts)
    repeated = kind(kernel=ef.RBF(0.5)).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.decision_function(NEW), repeated.decision_function(NEW), atol=1e-10)


def assert_same_machine(ours, theirs, factor=1):
    order = np.argsort(theirs.support_)
    assert_array_equal(ours.support_, theirs.support_[order])
    assert_array_equal(ours.support_vectors_, theirs.support_vectors_[order])
    assert_allclose(factor * ours.dual_coef_, theirs.dual_coef_[:, order], atol=1e-3)
    assert_allclose(factor * ours.intercept_, theirs.intercept_, **LIBSVM)
    assert_allclose(factor * ours.decision_function(NEW), theirs.decision_function(NEW), **LIBSVM)
    assert_array_equal(ours.predict(NEW), theirs.predict(NEW))


@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("class_weight", [None, "balanced", {"no": 3}])
def test_the_default_classifier_is_svc(weights, class_weight):
    labels = np.where((y == 1) & (X[:, 1] < 0.5), "yes", "no")
    ours = KernelClassifier(class_weight=class_weight).fit(X, labels, weights)
    assert_same_machine(ours, SVC(class_weight=class_weight, tol=1e-10).fit(X, labels, weights))
    assert_array_equal(ours.dual_coef_[0], ours.solution_.primal_alpha[ours.support_])


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_the_default_detector_is_one_class_svm(weights):
    ours = KernelNoveltyDetector().fit(X, sample_weight=weights)
    theirs = OneClassSVM(tol=1e-10).fit(X, sample_weight=weights)
    assert_same_machine(ours, theirs)
    assert_allclose(ours.score_samples(NEW), theirs.score_samples(NEW), **LIBSVM)
    scale = 0.5 * (len(X) if weights is None else weights.sum())
    assert_allclose(scale * ours.solution_.rho, theirs.offset_, **LIBSVM)
    assert_allclose(scale * ours.solution_.dual_alpha[ours.support_], ours.dual_coef_[0])


@pytest.mark.parametrize("weights", [None, WEIGHTS])
def test_the_default_regressor_is_svr(weights):
    targets = np.sin(X[:, 0]) + X[:, 1]
    ours = KernelRegressor().fit(X, targets, weights)
    theirs = SVR(tol=1e-10).fit(X, targets, weights)
    assert_array_equal(ours.support_, theirs.support_)
    assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-3)
    assert_allclose(ours.intercept_, theirs.intercept_, **LIBSVM)
    assert_allclose(ours.predict(NEW), theirs.predict(NEW), **LIBSVM)


def test_gamma_scale_counts_rows_of_weight_zero_as_svc_does():
    weights = 1.0 * (X[:, 0] < 1.5)
    ours, theirs = KernelClassifier().fit(X, y, weights), SVC(tol=1e-10).fit(X, y, weights)
    assert ours.solution_.problem.kernel.gamma == pytest.approx(1 / (2 * X.var()))
    assert_allclose(ours.decision_function(NEW), theirs.decision_function(NEW), **LIBSVM)


@pytest.mark.parametrize(
    ("kernel", "options"),
    [
        (ef.Linear(), {"kernel": "linear"}),
        (ef.Polynomial(3, "scale", 0), {"kernel": "poly"}),
        (ef.Polynomial(2, 0.5, 1), {"kernel": "poly", "degree": 2, "gamma": 0.5, "coef0": 1}),
        (ef.RBF(1 / 2), {"gamma": "auto"}),
        (rbf_kernel, {"kernel": rbf_kernel}),
    ],
)
def test_kernels_convert(kernel, options):
    ours = KernelClassifier(ef.SoftMargin(C=0.5), kernel).fit(X, y)
    theirs = SVC(C=0.5, tol=1e-10, **options).fit(X, y)
    assert_allclose(ours.decision_function(NEW), theirs.decision_function(NEW), **LIBSVM)
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_")


def test_nu_svc_divides_by_rho():
    ours = KernelClassifier(ef.NuMargin(nu=0.6)).fit(X, y)
    assert_same_machine(ours, NuSVC(nu=0.6, tol=1e-10).fit(X, y), 1 / ours.solution_.rho)


def test_hard_margin_is_svc_at_any_c_above_its_multipliers():
    points, labels = blobs(20, spread=0.4)
    ours = KernelClassifier(ef.HardMargin(), ef.Linear()).fit(points, labels)
    C = 1.01 * ours.solution_.dual_alpha.max()
    theirs = SVC(C=C, kernel="linear", tol=1e-10).fit(points, labels)
    assert_allclose(ours.coef_, theirs.coef_, **LIBSVM)


@pytest.mark.parametrize(("points", "labels"), [(X, y), (X3, y3)])
@pytest.mark.parametrize(("objective", "C"), [(ef.MAP(3), 3), (ef.MaxLikelihood(), 1e12)])
def test_likelihoods_are_logistic_regression(points, labels, objective, C):
    ours = KernelClassifier(objective, ef.Linear()).fit(points, labels)
    theirs = LogisticRegression(solver="newton-cg", tol=1e-10)
    theirs.fit(points, labels, np.full(len(labels), C))  # the parameter C is being retired
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)
    assert_allclose(ours.predict_proba(NEW), theirs.predict_proba(NEW), atol=1e-6)


@pytest.mark.parametrize(
    ("points", "labels", "options"),
    [(X, y, {"loss": "hinge"}), (X3, y3, {"multi_class": "crammer_singer"})],
)
def test_linear_svc_has_its_intercept_under_the_prior(points, labels, options):
    theirs = LinearSVC(C=0.5, intercept_scaling=2, tol=1e-9, max_iter=10**6, **options)
    theirs.fit(points, labels)
    ours = KernelClassifier(ef.SoftMargin(C=0.5), ef.Linear() + 2**2, False).fit(points, labels)
    assert_allclose(ours.decision_function(NEW), theirs.decision_function(NEW), atol=1e-6)


@pytest.mark.parametrize(
    ("points", "labels", "coding"),
    [(X, y, "per_class"), (X3, y3, None), (X3, y3, [[0, 1], [1, 1], [3, 0]])],
)
def test_coefficients_give_the_decision_function(points, labels, coding):
    model = KernelClassifier(kernel=ef.Linear(), coding=coding).fit(points, labels)
    scores = model.decision_function(NEW).reshape(len(NEW), -1)
    assert scores.shape[1] == (1 if labels is y else 3)
    assert_allclose(NEW @ model.coef_.T + model.intercept_, scores, atol=1e-10)
    assert_allclose(model.dual_coef_ @ model.support_vectors_, model.coef_, atol=1e-10)


def test_the_solution_knows_the_columns_of_a_frame():
    frame = pd.DataFrame(X, columns=["a", "b"])
    model = KernelClassifier().fit(frame, y)
    swapped = model.solution_.decision_function(frame[["b", "a"]])
    assert_array_equal(swapped, model.decision_function(frame))


def test_probabilities_exist_only_for_likelihoods():
    assert not hasattr(KernelClassifier(), "predict_proba")
    assert hasattr(KernelClassifier().set_params(objective=ef.MAP()), "predict_proba")


def test_nested_parameters_of_the_defaults():
    model = KernelClassifier()
    assert (model.get_params()["objective__C"], model.get_params()["kernel__gamma"]) == (1, "scale")
    model = clone(model.set_params(objective__C=5, kernel__gamma=2))
    assert (model.objective, model.kernel) == (ef.SoftMargin(5), ef.RBF(2))
    assert KernelClassifier().get_params()["objective__C"] == 1
    assert model.set_params(objective__sigma2=3, objective=ef.MAP()).objective == ef.MAP(3)
    assert KernelNoveltyDetector().set_params(objective__nu=0.1).objective == ef.OneClass(0.1)


def test_nested_parameters_of_sums():
    kernel = 2 * ef.RBF(1) + ef.Linear()
    model = KernelClassifier(kernel=kernel)
    assert model.get_params()["kernel__left__right__gamma"] == 1
    model.set_params(kernel__gamma=3, kernel__left__left__value=4)
    assert model.kernel == 4 * ef.RBF(3) + ef.Linear()
    assert kernel == 2 * ef.RBF(1) + ef.Linear()
    model.set_params(kernel__right__degree=2, kernel__right=ef.Polynomial())
    assert model.kernel.right == ef.Polynomial(2)
    with pytest.raises(ValueError, match=r"Ambiguous.*kernel__left__right__gamma, kernel__right"):
        model.set_params(kernel__gamma=1)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"objective__nu": 0.5}, "Invalid parameter 'objective__nu'.*objective__C"),
        ({"objective__C": -1}, "greater than 0"),
        ({"C": 1}, "Invalid parameter 'C'"),
        ({"kernel": "rbf"}, r"such as RBF\(gamma=0.5\)"),
        ({"objective": ef.OneClass()}, "for KernelNoveltyDetector"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        KernelClassifier().set_params(**params).fit(X, y)


def test_a_parallel_grid_search_over_a_pipeline_agrees_with_svc():
    frame, C, gamma = pd.DataFrame(X, columns=["a", "b"]), np.array([0.1, 10]), [0.1, 3]
    ours = GridSearchCV(
        make_pipeline(StandardScaler(), KernelClassifier()),
        {"kernelclassifier__objective__C": C, "kernelclassifier__kernel__gamma": gamma},
        cv=2,
        n_jobs=2,
        error_score="raise",
    ).fit(frame, y)
    twin = make_pipeline(StandardScaler(), SVC(tol=1e-8))
    theirs = GridSearchCV(twin, {"svc__C": C, "svc__gamma": gamma}, cv=2).fit(frame, y)
    scores = [search.cv_results_["mean_test_score"].reshape(2, 2) for search in (ours, theirs)]
    assert len(np.unique(scores[0])) > 1
    assert_array_equal(scores[0].T, scores[1])  # the grids' names sort in opposite orders


def test_cross_validation_slices_a_precomputed_kernel():
    def scores(kernel, data):
        model = KernelClassifier(kernel=kernel)
        return cross_val_predict(model, data, y, cv=3, method="decision_function")

    expected = scores(2 * ef.RBF(0.5), X)
    assert_allclose(scores(2 * ef.Precomputed(), rbf_kernel(X, gamma=0.5)), expected, atol=1e-9)


def squared_hinge(model):
    return ef.Program(minimize=model.squared_norm / 2 + cp.sum_squares(cp.pos(1 - model.margins)))


class SquaredHingeByHand(ef.Objective):
    def primal(self, model):
        return squared_hinge(model)


@pytest.mark.parametrize("objective", [ef.SquaredHinge(), squared_hinge, SquaredHingeByHand()])
def test_the_squared_hinge_is_linear_svc_however_it_is_stated(objective):
    ours = clone(KernelClassifier(objective, ef.Linear(), fit_intercept=False)).fit(X, y)
    theirs = LinearSVC(fit_intercept=False, dual=True, tol=1e-10, max_iter=10**5).fit(X, y)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_allclose(ours.decision_function(NEW), theirs.decision_function(NEW), atol=1e-7)
    assert_allclose(ours.dual_coef_ @ ours.support_vectors_, ours.coef_, atol=1e-9)
    assert not hasattr(ours, "predict_proba")


def test_the_ball_has_a_centre_and_a_radius():
    points = [[1, 1], [7, 1], [4, 2], [4, 0]]  # the first two span the smallest circle
    ball = KernelNoveltyDetector(ef.EnclosingBall(0.1), ef.Linear()).fit(points)
    assert_allclose(ball.coef_, [[4, 1]])
    assert_allclose(ball.offset_, [-9])
    assert_allclose(ball.score_samples([[4, 3], [0, 1]]), [-4, -16])
    assert_array_equal(ball.predict([[4, 3], [1, 1], [0, 1]]), [1, 1, -1])


def least_squares(model):
    return ef.Program(minimize=model.squared_norm + cp.sum_squares(model.targets - model.f))


@pytest.mark.parametrize(
    ("estimator", "labels"),
    [
        (KernelClassifier(ef.LeastSquares()), X[:, 0]),
        (KernelClassifier(ef.EpsilonTube()), y),
        (KernelClassifier(least_squares), y),
        (KernelNoveltyDetector(ef.LeastSquares()), None),
    ],
)
def test_a_regression_is_refused(estimator, labels):
    with pytest.raises(ef.InputError, match=r"is a regression\. Use KernelRegressor"):
        estimator.fit(X, labels)


def test_a_subclass_of_map_that_is_no_likelihood_gives_no_probabilities():
    class Changed(ef.MAP):
        def primal(self, model):
            return squared_hinge(model)

    assert not hasattr(KernelClassifier(Changed(), ef.Linear()).fit(X, y), "predict_proba")


def sparse_detector(m):
    loss = cp.sum(cp.pos(m.rho - m.f)) / 5 - m.rho
    return ef.Program(minimize=cp.norm1(m.theta) + m.squared_norm + loss)


def expanded(model, points):
    gram = model.solution_.problem.kernel.gram(points, dense(model.support_vectors_))
    return np.squeeze(gram @ model.dual_coef_.T + model.intercept_)


@pytest.mark.parametrize(
    "write",
    [statements.lasso, statements.lp_machine, statements.signed_weights, statements.softmax],
)
@pytest.mark.parametrize(
    ("points", "labels", "coding"),
    [(X, y, None), (csr_array(X), y, "per_class"), (X3, y3, [[1, 0], [0.5, 1], [-1, 0.25]])],
    ids=["two", "sparse", "coded"],
)
def test_the_expansion_of_a_statement_is_its_decision_function(write, points, labels, coding):
    model = KernelClassifier(write, ef.Linear(), coding=coding)
    model.fit(points, labels, sample_weight=np.arange(len(labels)) > 2)
    assert_allclose(expanded(model, NEW), model.decision_function(NEW), atol=1e-8)
    assert model.support_.min() > 2


def test_the_expansion_of_a_detector_is_its_decision_function():
    model = KernelNoveltyDetector(sparse_detector, ef.Linear()).fit(X + 4)
    assert model.coef_.any()
    assert_allclose(expanded(model, NEW), model.decision_function(NEW), atol=1e-8)


def test_an_expansion_of_nothing_is_still_given():
    model = KernelClassifier(statements.squared_hinge, ef.Linear(), fit_intercept=False)
    model.fit([[0.1], [0.2], [0.3]], [0, 0, 1])
    assert_allclose(model.dual_coef_ @ model.support_vectors_, 0, atol=1e-12)


def unseen_weight(m):
    return statements.penalised(m, cp.sum(statements.hinge(m)), m.theta[2] >= 1)


@pytest.mark.parametrize(
    ("write", "points"),
    [(statements.lasso, [[2, 1, 1], [-2, -1, -1]]), (unseen_weight, [[1, 0, 0], [0, 1, 0]])],
)
def test_weights_outside_the_span_of_the_rows_have_no_dual_coef(write, points):
    model = KernelClassifier(write, ef.Linear()).fit(points, [1, 0])
    assert np.linalg.matrix_rank([*points, *model.coef_]) > np.linalg.matrix_rank(points)
    with pytest.raises(AttributeError, match="Use coef_"):
        _ = model.dual_coef_
