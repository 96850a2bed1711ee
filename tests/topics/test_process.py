"""The prior, the Laplace posterior and standard errors, against twins and a dense Hessian."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import null_space
from scipy.special import softmax
from sklearn.gaussian_process import GaussianProcessClassifier, kernels

import expfam_cvx as ef
from expfam_cvx.topics import laplace_posterior, prior_draws
from tests.oracle import blobs


def solved(objective, X, y, **options):
    return ef.solve(ef.Problem(objective, X, y, **options), solver="native")


def test_prior_draws_have_the_kernel_as_covariance():
    x = np.array([[0], [0], [0.5], [3]])
    draws = prior_draws(x, ef.RBF(1), sigma2=4, n_draws=40_000)
    assert_allclose(draws.T @ draws / len(draws), 4 * np.exp(-((x - x.T) ** 2)), atol=0.12)
    assert_allclose(draws[:, 0], draws[:, 1], atol=1e-12)


def test_prior_draws_under_joint_features():
    draws = prior_draws([1, 2], ef.JointFeatures(lambda X, y: y * X), n_draws=5, classes=[-1, 3])
    assert_allclose(draws / draws[:, :1, :1], np.tile([[1, -3], [2, -6]], (5, 1, 1)))


def test_the_posterior_is_that_of_scikit_learn():
    (X, y), Z = blobs(40), blobs(7, seed=1)[0]
    kernel = kernels.ConstantKernel(3) * kernels.RBF(0.8)
    twin = GaussianProcessClassifier(kernel, optimizer=None).fit(X, y)
    posterior = laplace_posterior(solved(ef.MAP(3), X, y, kernel=ef.RBF(0.5 / 0.8**2)))
    fitted = twin.base_estimator_
    across = kernel(X, Z)
    variance = 3 - np.sum(np.linalg.solve(fitted.L_, fitted.W_sr_[:, None] * across) ** 2, axis=0)
    assert posterior.log_evidence == pytest.approx(twin.log_marginal_likelihood_value_, rel=1e-9)
    assert_allclose(posterior.mean(Z), across.T @ (y - fitted.pi_), rtol=1e-6)
    assert_allclose(posterior.variance(Z), variance, rtol=1e-6)


def design(X, code, intercept):
    """(rows, classes, parameters): phi(x) ⊗ c_y, then intercepts that sum to zero."""
    k = len(code)
    phi = np.einsum("id,yr->iydr", X, code).reshape(len(X), k, -1)
    contrasts = (np.eye(k) - 1 / k)[:, 1 : k * intercept]
    return np.dstack([phi, np.broadcast_to(contrasts, (len(X), *contrasts.shape))])


def hessian(solution, J):
    p = softmax(J @ parameters(solution), axis=1)
    centred = J - np.einsum("iy,iyp->ip", p, J)[:, None]
    return np.einsum("i,iy,iyp,iyq->pq", solution.problem.sample_weight, p, centred, centred)


def parameters(solution):
    b = np.atleast_1d(solution.intercept)
    b = b if len(b) == 1 else b[1:] - b[0]
    return np.append(solution.theta, b if solution.problem.intercept else [])


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("coding", "code"),
    [
        ("signed", [[-0.5], [0.5]]),
        ("per_class", np.eye(3)),
        ([[1, 0], [0.5, 1], [-1, 0.2]], [[1, 0], [0.5, 1], [-1, 0.2]]),
    ],
)
def test_against_the_dense_hessian(coding, code, intercept):
    code = np.array(code)
    X, y = blobs(24, len(code))
    X, Z = np.column_stack([X, X[:, 0], np.full(24, 2)]), blobs(5, d=4, seed=1)[0]  # rank 3 of 4
    options = {"intercept": intercept, "sample_weight": np.arange(24) % 5}
    solution = solved(ef.MAP(2), X, y, coding=coding, **options)
    n = solution.theta.size
    H = hessian(solution, design(X, code, intercept))
    H[range(n), range(n)] += 1 / 2
    inverse, J = np.linalg.inv(H), design(Z, code, intercept)
    J = J[:, 1:] - J[:, :1] if coding == "signed" else J
    log_volume = (len(H) - n) * np.log(2 * np.pi) - n * np.log(2) - np.linalg.slogdet(H)[1]

    def phi(X, label):
        return np.kron(X, code[label])

    routes = [{"coding": coding}, {"coding": coding, "kernel": lambda A, B: A @ B.T}]
    if coding != "signed":
        joint = ef.JointKernel(lambda left, right: phi(*left) @ phi(*right).T)
        routes += [{"kernel": ef.JointFeatures(phi)}, {"kernel": joint}]
    for route in routes:
        posterior = laplace_posterior(solved(ef.MAP(2), X, y, **options, **route))
        assert_allclose(posterior.covariance(Z), J @ inverse @ J.mT, rtol=1e-8)
        assert posterior.variance(Z).shape == posterior.mean(Z).shape
        assert posterior.log_evidence == pytest.approx(log_volume / 2 - solution.value, rel=1e-10)

    errors, at_origin = ef.standard_errors(solution), design(0 * Z, code, intercept)[0]
    at_origin = at_origin[1] - at_origin[0] if coding == "signed" else at_origin
    assert errors.theta.shape == solution.theta.shape
    assert_allclose(errors.theta.ravel(), np.sqrt(inverse.diagonal()[:n]), rtol=1e-9)
    assert_allclose(errors.intercept, np.sqrt(np.sum(at_origin @ inverse * at_origin, axis=-1)))


@pytest.mark.parametrize("offset", [0, 1e7])
def test_a_two_by_two_table_has_woolfs_standard_error(offset):
    counts, X = np.array([10, 20, 30, 5]), np.array([[0], [0], [1], [1]]) + offset
    solution = solved(ef.MaxLikelihood(), X, [0, 1, 0, 1], intercept=True, sample_weight=counts)
    errors, shares = ef.standard_errors(solution), np.repeat([1 + offset, offset], 2) ** 2
    assert_allclose(errors.theta, [np.sqrt(np.sum(1 / counts))], rtol=1e-9)
    assert errors.intercept == pytest.approx(np.sqrt(np.sum(shares / counts)), rel=1e-9)


def test_softmax_errors_are_those_of_the_weights_that_sum_to_zero():
    X, y = blobs(60, 3, spread=1.5)
    solution = solved(ef.MaxLikelihood(), X, y)
    axes = np.kron(np.eye(2), null_space(np.ones((1, 3))))
    H = axes.T @ hessian(solution, design(X, np.eye(3), False)) @ axes
    variances = np.diag(axes @ np.linalg.inv(H) @ axes.T)
    assert_allclose(ef.standard_errors(solution).theta.ravel(), np.sqrt(variances), rtol=1e-9)


def test_refusals():
    X, y = blobs(20, spread=2)
    precomputed = laplace_posterior(solved(ef.MAP(), X @ X.T, y, kernel=ef.Precomputed()))
    collinear = solved(ef.MaxLikelihood(), X[:, [0, 1, 1]], y)
    for call, message in [
        (lambda: ef.standard_errors(ef.Problem(ef.MAP(), X, y)), "Expected a Solution"),
        (lambda: ef.standard_errors(solved(ef.SoftMargin(), X, y)), "not a likelihood"),
        (
            lambda: ef.standard_errors(solved(ef.MAP(), X, y, kernel=ef.RBF())),
            "no explicit weights",
        ),
        (lambda: ef.standard_errors(collinear), "x₂, x₃: "),
        (lambda: laplace_posterior(collinear), "no prior"),
        (lambda: precomputed.variance(X @ X.T), "Precomputed"),
        (lambda: prior_draws(X, ef.RBF(), classes=[0, 1]), "goes with"),
        (lambda: prior_draws(X, ef.RBF(), seed=-1), "seed"),
    ]:
        with pytest.raises(ef.InputError, match=message):
            call()
