"""SVC, NuSVC, OneClassSVM and SVR against scikit-learn's, at a tight tolerance."""

import inspect
import pickle
import warnings
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_info, threadpool_limits

import expfam_cvx as ef
from expfam_cvx import estimators
from expfam_cvx._support.sparse import SparseRows
from expfam_cvx.estimators import SVC, SVR, NuSVC, OneClassSVM, one_against_one, platt
from expfam_cvx.expansion import space_choice
from expfam_cvx.problem import checks as problem_checks
from expfam_cvx.solvers import certifying
from tests.oracle import blobs

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*prob.*deprecated:FutureWarning", "error::sklearn.exceptions.ConvergenceWarning"
)
NAMES = ["SVC", "NuSVC", "OneClassSVM", "SVR"]
X, y = blobs(60, k=4, spread=1.0)
X, NEW = X + 1, blobs(25, seed=1)[0] + 1
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, len(X))
LIBSVM = {"atol": 1e-4, "rtol": 1e-4}  # it keeps the kernel in float32
KERNELS = {
    "rbf": {},
    "auto": {"gamma": "auto"},
    "linear": {"kernel": "linear"},
    "poly": {"kernel": "poly", "degree": 2, "coef0": 1},
    "function": {"kernel": rbf_kernel},
    "precomputed": {"kernel": "precomputed"},
}


def dense(values):
    return values.toarray() if scipy.sparse.issparse(values) else values


def twins(name, points, labels, sample_weight=None, **options):
    return [
        getattr(module, name)(tol=1e-9, **options).fit(points, labels, sample_weight=sample_weight)
        for module in (estimators, svm)
    ]


def assert_same(ours, theirs, new):
    assert {solution.certificate.status for solution in ours.solutions_} == {"certified"}
    # On sparse data, scikit-learn leaves n_support_ unset unless there are classes.
    counts = theirs.n_support_ if hasattr(theirs, "classes_") else [len(theirs.support_)]
    assert_array_equal(ours.n_support_, counts)
    for name in ("support_", "support_vectors_", "dual_coef_", "intercept_", "coef_"):
        assert hasattr(ours, name) == hasattr(theirs, name)
        own, other = getattr(ours, name, np.zeros(1)), getattr(theirs, name, np.zeros(1))
        assert (type(own), own.dtype, own.shape) == (type(other), other.dtype, other.shape)
        assert_allclose(dense(own), dense(other), atol=2e-3, rtol=2e-3, err_msg=name)
    assert (type(ours.n_iter_), np.shape(ours.n_iter_)) == (
        type(theirs.n_iter_),
        np.shape(theirs.n_iter_),
    )
    for method in ("predict", "decision_function", "score_samples"):
        if hasattr(theirs, method):
            assert_allclose(getattr(ours, method)(new), getattr(theirs, method)(new), **LIBSVM)


def as_in_scikit_learn(estimator):
    reason = 'gamma="scale" ignores the weights.'
    failures = {f"check_sample_weight_equivalence_on_{x}_data": reason for x in ("dense", "sparse")}
    if isinstance(estimator, NuSVC):
        failures["check_class_weight_classifiers"] = "class_weight is ignored."
    return failures


@pytest.mark.filterwarnings("ignore:At nu=0.5 the margin is zero")
@parametrize_with_checks(
    [SVC(), NuSVC(), OneClassSVM(), SVR()], expected_failed_checks=as_in_scikit_learn
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_libsvm_is_never_called(name, container, monkeypatch):
    monkeypatch.setattr(svm._base, "libsvm", None)
    monkeypatch.setattr(svm._base, "libsvm_sparse", None)
    model = getattr(estimators, name)()
    assert inspect.signature(type(model)) == inspect.signature(getattr(svm, name))
    if "probability" in model.get_params():
        model.set_params(probability=True)
    model.fit(container(X), y)
    for method in ("predict", "decision_function", "predict_proba"):
        assert len(getattr(model, method, model.predict)(container(NEW))) == len(NEW)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    ("name", "labels", "options"),
    [
        ("SVC", y % 2 == 0, {"class_weight": "balanced"}),
        ("SVC", y, {"class_weight": {1: 2.5}, "decision_function_shape": "ovo"}),
        ("SVC", y, {"C": 0.3, "break_ties": True}),
        ("NuSVC", y < 2, {"nu": 0.7}),
        ("NuSVC", y, {"nu": 0.7, "class_weight": {1: 2.5}}),
        ("OneClassSVM", None, {"nu": 0.3}),
        ("SVR", np.sin(X[:, 0]) + y, {"C": 2, "epsilon": 0.2}),
    ],
)
def test_every_fitted_attribute_is_scikit_learns(name, labels, options, kernel):
    points, new = (rbf_kernel(A, X) if kernel == "precomputed" else A for A in (X, NEW))
    assert_same(*twins(name, points, labels, WEIGHTS, **options, **KERNELS[kernel]), new)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("name", NAMES)
def test_sparse_data_gives_sparse_attributes(name, kernel):
    points, new = scipy.sparse.csr_matrix(X), scipy.sparse.csr_matrix(NEW)
    options = KERNELS[kernel] | ({"nu": 0.7} if name == "NuSVC" else {})
    assert_same(*twins(name, points, y, WEIGHTS, **options), new)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("name", NAMES)
def test_wide_sparse_data_is_never_made_dense(name, kernel, monkeypatch):
    used = scipy.sparse.csr_matrix(np.maximum(np.random.default_rng(0).normal(size=(80, 30)), 0))
    rows = scipy.sparse.hstack([used, scipy.sparse.csr_matrix((80, 100_000))], format="csr")
    toarray = SparseRows.toarray
    monkeypatch.setattr(SparseRows, "toarray", lambda A: A.shape[1] < 1000 and toarray(A))
    assert_same(*twins(name, rows[:60], y, gamma=0.1, **KERNELS[kernel]), rows[60:])


def test_scores_that_overflow_are_refused():
    with pytest.raises(ValueError, match="Row 1 of X is too large"):
        SVC(kernel="poly").fit(X, y).predict([[0, 0], [1e200, -1e200]])


@pytest.mark.parametrize("options", [{"gamma": 0}, {"kernel": "poly", "degree": 0}])
def test_a_constant_kernel_predicts_the_larger_class(options):
    assert not SVC(**options).fit(X, y == 0).predict(NEW).any()


def test_a_tied_vote_goes_to_the_first_class_unless_ties_are_broken():
    grid = np.random.default_rng(0).uniform(-3, 5, (3000, 2))
    plain, broken = (twins("SVC", X, y, kernel="linear", break_ties=on) for on in (False, True))
    assert np.any(plain[0].predict(grid) != broken[0].predict(grid))
    for ours, theirs in (plain, broken):
        assert_array_equal(ours.predict(grid), theirs.predict(grid))


def test_each_pair_has_a_solution_in_the_callers_names():
    frame, names = pd.DataFrame(X, columns=["u", "v"]), np.array(list("abcd"), dtype=object)[y]
    model = SVC(decision_function_shape="ovo").fit(frame, names)
    model = pickle.loads(pickle.dumps(model))
    assert ["".join(s.classes) for s in model.solutions_] == ["ab", "ac", "ad", "bc", "bd", "cd"]
    for solution, scores in zip(model.solutions_, model.decision_function(frame).T, strict=True):
        assert_allclose(solution.decision_function(frame[["v", "u"]]), -scores, atol=1e-12)
    assert not hasattr(clone(model), "solutions_")


@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_a_pairs_problem_is_the_one_that_a_user_would_state(container):
    weights = np.arange(len(y)) % 3
    model = SVC(C=3, gamma=0.5).fit(container(X), y, sample_weight=weights)
    rows = y >= 2
    options = {"kernel": ef.RBF(0.5), "intercept": True, "sample_weight": weights[rows]}
    stated = ef.Problem(ef.SoftMargin(3), X[rows], y[rows], **options)
    np.testing.assert_equal(model.solutions_[-1].problem.__getstate__(), stated.__getstate__())


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_each_pair_takes_one_try_and_one_proof_and_x_is_checked_once(kernel, monkeypatch):
    proofs = Mock(wraps=certifying.bracket_of)
    checks = Mock(wraps=problem_checks.column_maxima)
    monkeypatch.setattr(certifying, "bracket_of", proofs)
    monkeypatch.setattr(problem_checks, "column_maxima", checks)
    model = SVC(C=10, kernel=kernel).fit(X, y)
    assert (proofs.call_count, checks.call_count) == (6, 1)
    assert_array_equal(model.n_iter_, 1)


@pytest.mark.parametrize("cells", [1, 2**12])
def test_batches_of_any_size_give_the_same_fit(cells, monkeypatch):
    together = SVC().fit(X, y)
    monkeypatch.setattr(one_against_one, "BATCH_CELLS", cells)
    apart = SVC().fit(X, y)
    assert apart.solutions_.batch_size < 6 <= together.solutions_.batch_size
    assert_array_equal(apart.dual_coef_, together.dual_coef_)


@pytest.mark.parametrize("model", [SVR, OneClassSVM])
def test_a_lone_gram_matrix_is_checked_with_all_threads(model, monkeypatch):
    def counts():
        return [each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"]

    seen, check = [], space_choice.checked_gram
    monkeypatch.setattr(
        space_choice, "checked_gram", lambda *given: seen.append(counts()) or check(*given)
    )
    with threadpool_limits(2, "blas"):
        model(kernel="precomputed").fit(X @ X.T, y)
        assert seen[0] == counts()


def test_many_classes_share_one_copy_of_the_data():
    points, labels = np.random.default_rng(0).normal(size=(120, 400)), np.arange(120) % 12
    model, first = SVC().fit(points, labels), points[labels < 2]
    assert len(pickle.dumps(model)) < 3 * points.nbytes  # with the support vectors; not 12 times
    points[:] = 0
    assert_array_equal(model.solutions_[:1][0].problem.X, first)
    last = model.solutions_[-1]
    assert ef.solve(last.problem).value == pytest.approx(last.value, rel=1e-12)


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "OneClassSVM"])
def test_verify_reads_them_as_scikit_learns(name):
    model = getattr(estimators, name)().fit(X, y < 2)
    assert ef.verify(model.solutions_[0].problem, model)


def test_rows_and_classes_without_weight_are_absent():
    weights = np.where(y == 1, 0, WEIGHTS) * np.where(np.arange(len(X)) % 7, 1, -1)
    kept = np.flatnonzero(weights > 0)
    ours = SVC(gamma=1).fit(X, y, sample_weight=weights)
    theirs = svm.SVC(gamma=1, tol=1e-9).fit(X[kept], y[kept], sample_weight=weights[kept])
    assert_array_equal(ours.classes_, [0, 2, 3])
    assert_array_equal(ours.support_, kept[theirs.support_])
    assert_allclose(ours.decision_function(NEW), theirs.decision_function(NEW), **LIBSVM)


def test_an_infinite_c_is_the_hard_margin():
    model = SVC(C=np.inf, kernel="linear").fit([[0], [1], [5]], [0, 0, 1])
    assert_allclose([model.coef_[0, 0], model.intercept_[0]], [0.5, -1.5])
    with pytest.raises(ef.NotSeparableError):
        model.fit([[0], [1], [5]], [0, 1, 0])


def test_an_infinite_c_is_the_hard_tube():
    model = SVR(C=np.inf, kernel="linear", epsilon=1).fit([[0], [0.01], [0.02]], [0, 5, 10])
    assert_allclose([model.coef_[0, 0], model.intercept_[0]], [400, 1])
    with pytest.raises(ValueError, match="Use a finite C"):
        model.fit([[0], [1], [2]], [0, 5, 0])


def test_a_hard_tube_is_refused_where_float64_gives_out():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match=r"no such fit is found up to C=\de\+(08|10)"):
        SVR(C=np.inf).fit(rng.normal(size=(100, 1)), rng.normal(size=100))


def test_the_boundary_of_novelty_is_normal():
    model = OneClassSVM(nu=0.3).fit(X)
    free = model.support_vectors_[model.dual_coef_[0] < 1 - 1e-9]
    assert_array_equal(model.decision_function(free), 0)
    assert_array_equal(model.predict(free), [1] * max(len(free), 1))


def test_an_answer_without_a_proof_warns_and_a_search_goes_on():
    noisy = np.arange(len(X)) % 3 == 0
    with pytest.warns(ConvergenceWarning, match="not certified"):
        model = SVC(C=1e15, gamma=1e-3).fit(X, noisy)
    assert model.fit_status_ == 1
    assert model.solutions_[0].certificate.status != "certified"
    grid = {"C": [1, 1e5, 1e10], "gamma": [1e-6, 1]}
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        search = GridSearchCV(SVC(), grid, cv=2, error_score="raise").fit(X, y < 2)
    assert search.best_score_ > 0.7


def test_a_margin_of_zero_is_pointed_out():
    with pytest.warns(ef.ExpfamWarning, match="margin is zero"):
        model = NuSVC(nu=0.1, kernel="linear").fit(X, np.arange(len(X)) % 3 == 0)
    assert not model.decision_function(NEW).any()


@pytest.mark.parametrize(
    ("model", "weights", "message"),
    [
        (SVC(kernel="sigmoid"), None, "indefinite, so the problem is not convex"),
        (SVC(kernel=lambda A, B: A), None, "returned shape"),
        (SVC(class_weight={0: -1}), None, "must not be negative"),
        (SVC(), y == 0, "belong to the same class"),
        (SVR(), -WEIGHTS, "zero or negative weights"),
        (SVR(), WEIGHTS * np.nan, "NaN"),
        (NuSVC(nu=0.6), 1 + 2 * (y == 0), "nu is infeasible.* at most 0.5"),
    ],
)
def test_refusals_give_their_reason(model, weights, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y, sample_weight=weights)


@pytest.mark.skipif("probability" not in SVC().get_params(), reason="scikit-learn has dropped it")
@pytest.mark.parametrize("k", [2, 3])
def test_probabilities_are_libsvms_but_for_the_folds(k):
    points, labels = blobs(300, k, spread=1.0)
    ours, theirs = twins("SVC", points, labels, probability=True, random_state=0)
    assert_allclose(ours.predict_proba(NEW), theirs.predict_proba(NEW), atol=0.05)
    assert_array_equal(clone(ours).fit(points, labels).predict_proba(NEW), ours.predict_proba(NEW))
    theirs._probA, theirs._probB = ours._probA.copy(), ours._probB.copy()
    assert_allclose(ours.predict_proba(NEW), theirs.predict_proba(NEW), atol=0.005)  # its tolerance


def test_the_sigmoid_meets_laplaces_rule_on_separated_scores():
    A, B = platt.sigmoid(np.array([1.0, 1, 1, -2]), np.array([True, True, True, False]))
    assert_allclose(expit(-A * np.array([1, -2]) - B), [4 / 5, 1 / 3])


def test_coupling_recovers_probabilities_that_are_consistent():
    p, (first, second) = np.array([0.1, 0.2, 0.3, 0.4]), np.triu_indices(4, 1)
    assert_allclose(platt.coupled(np.log(p[second] / p[first])[None], 4), [p])
