import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import pairwise

import expfam_cvx as ef
from tests.oracle import blobs

(A, y), (B, _) = blobs(12, d=3), blobs(5, d=3, seed=1)
LINEAR, CUBIC = pairwise.linear_kernel(A, B), pairwise.polynomial_kernel(A, B, 3, 0.5, 2)
FINITE = [
    (ef.Linear(), LINEAR),
    (ef.Polynomial(3, 0.5, 2), CUBIC),
    (ef.Polynomial(2, coef0=0), LINEAR**2),
    (2 * ef.Linear() + ef.Constant(3), 2 * LINEAR + 3),
    ((ef.Linear() + 1) * ef.Polynomial(3, 0.5, 2), (LINEAR + 1) * CUBIC),
]
OTHERS = [
    (ef.RBF(0.3), pairwise.rbf_kernel(A, B, 0.3)),
    (ef.Laplacian(0.3), pairwise.laplacian_kernel(A, B, 0.3)),
    (ef.Sigmoid(0.3, 1), pairwise.sigmoid_kernel(A, B, 0.3, 1)),
    (ef.Linear() + pairwise.rbf_kernel, LINEAR + pairwise.rbf_kernel(A, B)),
]


@pytest.mark.parametrize(("kernel", "expected"), FINITE + OTHERS)
def test_values_are_scikit_learns(kernel, expected):
    assert_allclose(kernel(A, B), expected)


@pytest.mark.parametrize(("kernel", "expected"), FINITE)
def test_features_reproduce_the_kernel(kernel, expected):
    assert kernel.features(A).shape == (len(A), kernel.n_features(A))
    assert_allclose(kernel.features(A) @ kernel.features(B).T, expected)


def test_scale_counts_weights_as_repeats():
    counts = np.arange(12) % 4
    problem = ef.Problem(ef.SoftMargin(), A, y, kernel=ef.RBF(), sample_weight=counts)
    assert problem.kernel.gamma == pytest.approx(1 / (3 * A.repeat(counts, axis=0).var()))


def test_a_function_and_a_matrix_predict_as_the_kernel_does():
    def scores(kernel, train, test):
        weights = np.arange(12) % 5
        problem = ef.Problem(ef.SoftMargin(), train, y, kernel=kernel + 1, sample_weight=weights)
        return ef.solve(problem).decision_function(test)

    rbf = ef.RBF(0.3)
    assert_allclose(scores(ef.Precomputed(), rbf(A), rbf(B, A)), scores(rbf, A, B))
    assert_allclose(scores(0 * rbf + (lambda P, Q: rbf(P, Q)), A, B), scores(rbf, A, B))


@pytest.mark.parametrize(
    ("kernel", "X", "message"),
    [
        (ef.Precomputed(), [[1, 0, 0], [0, 1, 0]], "square, but it is 2 x 3"),
        (ef.Precomputed(), [[1, 0.5], [0, 1]], r"not symmetric: K\[0, 1\] is 0.5"),
        (ef.Precomputed(), [[1, 2], [2, 1]], "least eigenvalue is -1,"),
        (ef.Precomputed(), [[1e-20, 2e-20], [2e-20, 1e-20]], "least eigenvalue is -1e-20"),
        (ef.Precomputed(), [[1, 1 + 1e-7], [1 + 1e-7, 1]], "looks like rounding"),
        (ef.Sigmoid(0.2), [[1], [6]], "indefinite"),
        (ef.Polynomial(1, coef0=-1), [[1], [2]], "indefinite"),
        (ef.Polynomial(40), [[1e9], [2]], "overflows"),
        (lambda A, B: 1.0, [[1], [2]], r"returned shape \(\), not \(2, 2\)"),
        (lambda A, B: np.full((2, 2), np.nan), [[1], [2]], "NaN in row 0"),
    ],
)
def test_what_is_not_a_gram_matrix_is_refused(kernel, X, message):
    with pytest.raises(ef.KernelError, match=message):
        ef.Problem(ef.SoftMargin(), X, [0, 1], kernel=kernel)


def test_the_algebra_stays_within_kernels():
    with pytest.raises(ef.InputError, match="at least 0"):
        -1 * ef.RBF()
    with pytest.raises(ef.KernelError, match="only with constants"):
        ef.Precomputed() + ef.RBF()
