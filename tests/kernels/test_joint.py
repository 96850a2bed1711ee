"""Joint features and joint kernels, against the codings and against plain arithmetic."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

import expfam_cvx as ef
from tests.oracle import LABELLED, blobs

RELATED = np.array([[1, 0], [0.5, 1], [-1, 0.2]])
Z = blobs(5, seed=1)[0]


def product_features(code):
    return ef.JointFeatures(lambda X, label: np.kron(X, code[label]))


def product_kernel(code, kernel):
    return ef.JointKernel(lambda a, b: kernel(a[0], b[0]) * (code[a[1]] @ code[b[1]]))


def data(objective, k):
    spread = {ef.HardMargin: 0.25, ef.MaxLikelihood: 3}.get(type(objective), 0.6)
    return *blobs(18, k, spread=spread), np.resize([1, 2, 0.5, 1, 0], 18)


def assert_same(joint, coded):
    """Values and scores. A hinge's intercept may not be unique, so the value answers for it."""
    assert joint.certificate.status == "certified"
    assert joint.value == pytest.approx(coded.value, rel=1e-10)
    scores, twin = (s.decision_function(Z) - s.intercept for s in (joint, coded))
    assert_allclose(scores if twin.ndim == 2 else scores[:, 1] - scores[:, 0], twin, atol=1e-7)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("explicit", [True, False], ids=["features", "kernel"])
@pytest.mark.parametrize("objective", LABELLED, ids=lambda objective: type(objective).__name__)
def test_every_form_reproduces_a_coding(objective, explicit, intercept):
    X, y, weights = data(objective, 3)
    kernel = ef.Linear() if explicit or isinstance(objective, ef.MaxLikelihood) else ef.RBF(0.7)
    options = {"intercept": intercept, "sample_weight": weights}
    coded = ef.Problem(objective, X, y, kernel=kernel, coding=RELATED, **options)
    joint = product_features(RELATED) if explicit else product_kernel(RELATED, kernel)
    problem, twin = ef.Problem(objective, X, y, kernel=joint, **options), ef.solve(coded)
    assert ("features" in ef.forms(problem)) == explicit
    for form in ef.forms(problem):
        assert_same(ef.solve(problem, form=form), twin)
        # Refinement would repair a wrong statement, so its own optimum must agree too.
        value = ef.formulate(problem, form).cvxpy_problem.solve("CLARABEL")
        assert value == pytest.approx(twin.value, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("objective", LABELLED, ids=lambda objective: type(objective).__name__)
@pytest.mark.parametrize("code", [np.array([[-0.5], [0.5]]), np.eye(3)], ids=["signed", "unit"])
def test_the_product_map_reproduces_the_default_codings(code, objective, intercept):
    X, y, _ = data(objective, len(code))

    def solved(kernel):
        problem = ef.Problem(objective, X, y, kernel=kernel, intercept=intercept)
        return ef.solve(problem, solver="native")

    twin, explicit = solved(ef.Linear()), solved(product_features(code))
    assert_same(explicit, twin)
    assert_same(solved(product_kernel(code, ef.Linear())), twin)
    assert_allclose(explicit.theta, twin.theta.ravel(), atol=1e-7)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("explicit", [True, False], ids=["features", "kernel"])
def test_features_that_are_no_product_meet_the_moment_equation(explicit, intercept):
    X, index = blobs(20, 3)
    labels = np.array(["a", "bb", "ccc"])

    def phi(X, label):
        return np.column_stack([np.sin(len(label) * X), X[:, 0] ** len(label), X[:, 1] + 5])

    kernel = ef.JointFeatures(phi) if explicit else ef.JointKernel(lambda a, b: phi(*a) @ phi(*b).T)
    solution = ef.solve(ef.Problem(ef.MAP(2), X, labels[index], kernel=kernel, intercept=intercept))
    features = np.stack([phi(X, label) for label in labels], axis=1)
    theta = np.tensordot(solution.primal_alpha, features)
    p = softmax(features @ theta + solution.intercept, axis=1)
    assert_allclose(solution.predict_proba(X), p, atol=1e-10)
    assert_allclose(np.tensordot(np.eye(3)[index] - p, features), theta / 2, atol=1e-9)
    assert list(solution.predict(X)) == list(labels[p.argmax(axis=1)])
    if intercept:
        assert_allclose(p.sum(axis=0), np.bincount(index))


@pytest.mark.parametrize(
    "joint", [product_features(np.eye(3)), product_kernel(np.eye(3), ef.Linear())]
)
def test_problems_without_an_optimum_have_their_proofs(joint):
    X, y = blobs(18, 3, spread=2)
    with pytest.raises(ef.NotSeparableError) as raised:
        ef.solve(ef.Problem(ef.HardMargin(), X, y, kernel=joint))
    witness = raised.value.witness
    assert witness.sum() == pytest.approx(1)
    assert_allclose(X.T @ (np.eye(3)[y] * witness.sum(axis=1)[:, None] - witness), 0, atol=1e-9)
    with pytest.raises(ef.NoOptimumError, match="separated"):
        ef.solve(ef.Problem(ef.MaxLikelihood(), *blobs(18, 3, spread=0.1), kernel=joint))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": ef.JointFeatures(lambda X, y: X[0])}, "returned shape"),
        ({"kernel": ef.JointFeatures(lambda X, y: X[:, : y + 1])}, "as many features"),
        ({"kernel": ef.JointFeatures(lambda X, y: X * np.nan)}, "NaN"),
        ({"kernel": ef.JointKernel(lambda a, b: -a[0] @ b[0].T)}, "indefinite"),
        ({"kernel": ef.JointKernel(lambda a, b: a[0] @ b[0].T + a[1])}, "not symmetric"),
        ({"kernel": product_features(np.eye(2)), "coding": "signed"}, "coding does not apply"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(ef.InputError, match=message):
        ef.Problem(ef.MAP(), *blobs(), **options)


def test_novelty_has_no_labels_to_join():
    with pytest.raises(ef.InputError, match="no joint kernel"):
        ef.Problem(ef.OneClass(), Z, kernel=product_features(np.eye(2)))
