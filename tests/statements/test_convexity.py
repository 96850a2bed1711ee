"""What cvxpy would take on trust, round or approximate is put right, or refused by its name."""

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse
from cvxpy.atoms.affine.wraps import nonneg_wrap
from scipy.sparse.linalg import ArpackNoConvergence

import expfam_cvx as ef
from tests.oracle import blobs

X, y = blobs(12)
LINE = {"X": [[-1], [1]], "y": [0, 1]}


def hinge(m):
    return cp.sum(cp.pos(1 - m.margins))


def with_hinge(term, *limits, labels=y):
    def write(m):
        return ef.Program(minimize=term(m) + hinge(m), subject_to=[each(m) for each in limits])

    return ef.Problem(write, X, labels, intercept=True)


@pytest.mark.parametrize("job", [ef.solve, ef.exact, ef.compare, ef.derive_dual, ef.formulate])
@pytest.mark.parametrize(
    ("matrix", "fault"),
    [
        (np.diag([1, -0.01]), "not semidefinite"),
        (np.diag([1, -1e-30]), "not semidefinite"),
        (scipy.sparse.csr_array([[1, 1 + 1e-9], [1 + 1e-9, 1]]), "not semidefinite"),
        (np.array([[1, 1e-9], [1e-9, 0]]), "not semidefinite"),
        (np.array([[1, 1.0], [0, 1]]), r"not symmetric: Q\[0, 1\]"),
    ],
)
def test_a_wrapped_matrix_is_checked(job, matrix, fault):
    with pytest.raises(ef.InputError, match=f"quadratic form of model.theta.*{fault}"):
        job(with_hinge(lambda m: cp.quad_form(m.theta, cp.psd_wrap(matrix))))


def test_a_wrapped_matrix_is_checked_in_a_constraint():
    def limit(m):
        return cp.quad_form(m.theta, np.diag([1, -1.0]), assume_PSD=True) <= 1

    with pytest.raises(ef.InputError, match="not semidefinite"):
        ef.solve(with_hinge(lambda m: m.squared_norm, limit))


def test_a_tiny_matrix_has_its_sign():
    tiny = 1e-12 * np.array([[2.0, 1], [1, 2]])
    with pytest.raises(ef.InputError, match="DCP"):
        ef.solve(with_hinge(lambda m: -cp.quad_form(m.theta, tiny)))
    found = ef.solve(with_hinge(lambda m: 1e12 * cp.quad_form(m.theta, tiny)))
    twin = ef.solve(with_hinge(lambda m: m.squared_norm + cp.square(cp.sum(m.theta))))
    assert found.value == pytest.approx(twin.value, rel=1e-9)


@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(0.1), ef.Polynomial(2)], ids=repr)
@pytest.mark.parametrize("wrap", [np.asarray, cp.psd_wrap])
def test_the_textbook_s_form_in_a_singular_gram_matrix(kernel, wrap):
    X, y = blobs(60)

    def textbook(m):
        return ef.Program(minimize=cp.quad_form(m.alpha, wrap(kernel(X))) / 2 + hinge(m))

    found, twin = (
        ef.solve(ef.Problem(each, X, y, kernel=kernel, intercept=True))
        for each in (textbook, ef.SoftMargin())
    )
    assert found.certificate.status == "certified"
    assert found.value == pytest.approx(twin.value, rel=1e-9)


@pytest.mark.parametrize("p", [1.0006, 1.0001, 2**0.5, 1.1])
def test_an_exponent_is_not_rounded(p):
    def write(m):
        return ef.Program(minimize=m.squared_norm / 2 + cp.sum(cp.power(cp.pos(10 - m.margins), p)))

    theta = 0.0
    for _ in range(100):  # stationarity, which is a contraction here
        theta = 2 * p * (10 - theta) ** (p - 1)
    solution = ef.solve(ef.Problem(write, **LINE))
    assert solution.certificate.status == "certified"
    assert solution.value == pytest.approx(theta**2 / 2 + 2 * (10 - theta) ** p, rel=1e-9)


def test_nor_is_that_of_a_norm_or_a_mean():
    def by_norm(m):
        return ef.Program(minimize=cp.pnorm(m.margins, 1.0006), subject_to=[m.margins >= 1])

    def by_mean(m):
        limits = [m.margins <= 1, m.rho <= 2]
        mean = cp.geo_mean(cp.hstack([m.margins[0, 0], m.rho]), [1, np.pi])
        return ef.Program(minimize=-mean, subject_to=limits)

    values = [ef.solve(ef.Problem(write, **LINE)).value for write in (by_norm, by_mean)]
    assert values == pytest.approx([2 ** (1 / 1.0006), -(2 ** (np.pi / (1 + np.pi)))], rel=1e-9)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (lambda m: -cp.sum(cp.log_normcdf(m.margins)), "cp.log_normcdf is only approximated"),
        (lambda m: cp.sum(cp.loggamma(m.f)), "cp.loggamma is only approximated"),
        (lambda m: cp.transforms.indicator([cp.FiniteSet(m.theta, [0, 1])]), "not convex"),
        (lambda m: cp.Parameter(name="price") * m.squared_norm, "parameter price has no value"),
        (lambda m: cp.sum(cp.huber(m.f, cp.Parameter(nonneg=True, name="w"))), "w has no value"),
        (lambda m: cp.Parameter(name="price", value=2) * m.squared_norm, "price.*nonneg=True"),
        (lambda m: cp.sum(cp.abs(m.f) ** cp.Parameter(value=3)), "exponent must be a plain"),
        (lambda m: cp.sqrt(m.squared_norm), r"^power\(model.squared_norm, 0.5\) breaks"),
        (lambda m: m.theta @ m.theta, r"^model.theta @ model.theta breaks.*sum_squares"),
        (lambda m: cp.sum(cp.log(cp.exp(m.scores))), r"^log\(exp\(model.scores\)\) breaks"),
        (lambda m: cp.sum(cp.sqrt(cp.abs(m.f[:3]))), r"^power\(abs\(model.f\[:3\]\), 0.5\) breaks"),
    ],
)
def test_the_cause_is_named_in_the_author_s_words(term, message):
    with pytest.raises(ef.InputError, match=message):
        ef.solve(with_hinge(term))


def test_a_computed_inverse_is_symmetric_enough():
    X, y = blobs(16)
    inverse = np.linalg.inv(ef.RBF(0.1)(X + 3) + 1e-4 * np.eye(16))
    assert not np.array_equal(inverse, inverse.T)

    def smooth(m):
        return ef.Program(minimize=cp.sum(cp.pos(1 - m.margins)) + cp.quad_form(m.f, inverse))

    solution = ef.solve(ef.Problem(smooth, X, y))
    f = solution.decision_function(X)
    assert solution.certificate.status == "certified"
    assert solution.value == pytest.approx(
        np.maximum(1 - solution.margins, 0).sum() + f @ inverse @ f
    )


@pytest.mark.parametrize(
    ("term", "message"),
    [
        (lambda w: nonneg_wrap(cp.Constant(-0.1)) * cp.square(w[1]), "the other sign"),
        (lambda w: cp.matrix_frac(w, cp.psd_wrap(np.diag([1, -0.01]))), "not semidefinite"),
    ],
)
def test_no_other_wrapper_is_taken_on_trust(term, message):
    def write(m):
        return ef.Program(minimize=cp.sum(cp.pos(1 - m.margins)) + term(m.theta))

    with pytest.raises(ef.InputError, match=message):
        ef.solve(ef.Problem(write, *blobs(8)))


@pytest.mark.parametrize("form", [cp.quad_form, lambda x, Q: -cp.quad_form(x, -Q)])
def test_a_form_whose_sign_cvxpy_cannot_find(form, monkeypatch):
    """Its iteration fails on some singular Gram matrices, which ones depending on SciPy."""

    def fail(*_):
        raise ArpackNoConvergence("No convergence", [], [])

    monkeypatch.setattr("cvxpy.utilities.linalg.is_psd_within_tol", fail)
    found = ef.solve(with_hinge(lambda m: form(m.theta, np.ones((2, 2)) + np.eye(2))))
    twin = ef.solve(with_hinge(lambda m: m.squared_norm + cp.square(cp.sum(m.theta))))
    assert found.value == pytest.approx(twin.value, rel=1e-9)
    with pytest.raises(ef.InputError, match="not semidefinite"):
        ef.solve(with_hinge(lambda m: form(m.theta, np.array([[1.0, 2], [2, 1]]))))
