"""Every "there is no optimum" comes with a proof, which these tests check for themselves."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import expfam_cvx as ef
from expfam_cvx.solvers.existence import require_optimum
from tests.oracle import blobs

INSIDE = np.array([[0, 0], [4, 0], [0, 4], [1, 1], [5, 5]]), np.array([-1, -1, -1, 1, 1])


def failure(kind, objective, X, y, **options):
    with pytest.raises(kind) as caught:
        ef.solve(ef.Problem(objective, X, y, **options))
    return caught.value


@pytest.mark.parametrize("precomputed", [False, True])
@pytest.mark.parametrize(("m", "k"), [(30, 2), (30, 4), (900, 2), (600, 3)])
def test_the_witness_has_v_zero(m, k, precomputed):
    X, y = blobs(m, k, d=3, spread=2)
    data = {"X": X @ X.T, "kernel": ef.Precomputed()} if precomputed else {"X": X}
    a = failure(ef.NotSeparableError, ef.HardMargin(), y=y, intercept=True, **data).witness
    own = np.eye(k)[y]
    a = a[:, None] * (1 - own) if k == 2 else a
    A = own * a.sum(axis=1, keepdims=True) - a
    assert a.min() >= 0
    assert a.sum() == pytest.approx(1)
    assert_allclose(np.column_stack([X, np.ones(m)]).T @ A, 0, atol=1e-12)


def test_the_message_names_the_callers_rows():
    X, y = [[9, 9], [0, 0], [1, 1], [2, 2], [5, 0]], [1, 0, 1, 0, 0]
    options = {"intercept": True, "sample_weight": [0, 1, 1, 1, 1]}
    error = failure(ef.NotSeparableError, ef.HardMargin(), X, y, **options)
    assert "points 2, 3, 4 is zero" in str(error)
    assert_allclose(pickle.loads(pickle.dumps(error)).witness, [0, 0.25, 0.5, 0.25, 0])


def test_the_message_says_when_an_intercept_would_do():
    error = failure(ef.NotSeparableError, ef.HardMargin(), [[1], [2]], [0, 1])
    assert "An intercept alone" in str(error)
    assert "intercept" not in str(failure(ef.NotSeparableError, ef.HardMargin(), *INSIDE))


def test_rbf_fails_only_on_one_point_with_two_labels():
    X, y = [[0], [1], [2], [1]], [0, 0, 1, 1]
    error = failure(ef.NotSeparableError, ef.HardMargin(), X, y, kernel=ef.RBF())
    assert_allclose(error.witness, [0, 0.5, 0, 0.5])


def test_a_middle_class_of_an_ordinal_coding_needs_an_intercept():
    options = {"kernel": ef.RBF(1), "coding": [[0], [1], [2]]}
    error = failure(ef.NotSeparableError, ef.HardMargin(), [[0], [1], [2]], [0, 1, 2], **options)
    assert "An intercept alone" in str(error)


@pytest.mark.parametrize(
    ("x", "kind"),
    [
        ([1, 2, 3, 5, 6, 8], "are completely"),
        ([1, 2, 3, 3 + 1e-9, 6, 8], "are completely"),
        ([1, 2, 3, 3, 6, 8], "quasi-completely separated (with ties in points 3, 4)"),
        ([0.1, 0.2, 0.3, 0.3, 0.6, 0.8], "quasi-completely"),
    ],
)
def test_separation_has_a_direction(x, kind):
    X, y = np.array(x)[:, None], np.repeat([-1, 1], 3)
    error = failure(ef.NoOptimumError, ef.MaxLikelihood(), X, y, intercept=True)
    margins = y * (X @ error.direction + error.intercept)
    assert kind in str(error)
    assert margins.min() >= -1e-12 * margins.max()
    assert margins.max() > 0


def test_one_separated_class_of_three_is_enough():
    X, y = blobs(900, 3)
    X[y == 2] += 20
    error = failure(ef.NoOptimumError, ef.MaxLikelihood(), X, y, intercept=True)
    scores = X @ error.direction + error.intercept
    assert np.all(scores[np.arange(900), y] >= scores.max(axis=1) - 1e-10 * np.ptp(scores))


@pytest.mark.parametrize("overlap", [1e-3, 1e-6])
def test_a_thin_overlap_has_a_maximum(overlap):
    X = np.array([1, 2, 3 + overlap, 3, 6, 8])[:, None]
    solution = ef.solve(ef.Problem(ef.MaxLikelihood(), X, [0, 0, 0, 1, 1, 1], intercept=True))
    assert solution.certificate.status == "certified"
    assert solution.value > 2 * np.log(2)


@pytest.mark.parametrize("gamma", [1, 1e-9])
def test_rbf_separates_even_where_rounding_hides_it(gamma):
    failure(ef.NoOptimumError, ef.MaxLikelihood(), *blobs(40, spread=3), kernel=ef.RBF(gamma))


@pytest.mark.parametrize(("sizes", "limit"), [((8, 2), 0.4), ((7, 2, 1), 0.6)])
def test_nu_is_limited_by_the_balance_of_the_classes(sizes, limit):
    X, y = blobs(10)[0], np.repeat(range(len(sizes)), sizes)
    error = failure(ef.NoOptimumError, ef.NuMargin(limit + 0.01), X, y, intercept=True)
    assert f"nu <= {limit}" in str(error)
    problem = ef.Problem(ef.NuMargin(limit), X, y, kernel=ef.RBF(1), intercept=True)
    assert ef.solve(problem).dual_alpha.sum() == pytest.approx(limit)


@pytest.mark.parametrize("seed", range(20))
def test_a_gram_matrix_is_separable_just_when_its_features_are(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-2, 3, (9, 5)) * (np.arange(9) != seed)[:, None], np.arange(9) % 3

    def outcome(data, kernel):
        try:
            return ef.solve(ef.Problem(ef.HardMargin(), data, y, kernel=kernel)).value
        except ef.NotSeparableError:
            return np.inf

    assert outcome(X @ X.T, ef.Precomputed()) == pytest.approx(outcome(X, ef.Linear()))


@pytest.mark.parametrize("coding", [None, [[-1], [0], [1]]])
def test_a_tiny_nu_gives_theta_zero_and_says_so(coding):
    X, y = blobs(150, 3, d=1, spread=3)
    problem = ef.Problem(ef.NuMargin(0.02), X, y, kernel=ef.RBF(), coding=coding)
    with pytest.warns(ef.ExpfamWarning, match="weights are 0.*larger nu"):
        assert ef.solve(problem).value == 0


@pytest.mark.parametrize(
    ("x", "y", "kernel"),
    [
        (np.arange(6) + 2000, [0, 1] * 3, ef.Polynomial(5)),
        ([0, 1, 2, 3, 1e14], [0, 0, 1, 1, 1], ef.Linear()),
    ],
)
def test_what_rounding_merges_is_not_called_inseparable(x, y, kernel):
    X = np.array(x)[:, None]
    require_optimum(ef.Problem(ef.HardMargin(), X, y, kernel=kernel, intercept=True))
    failure(ef.NotSeparableError, ef.HardMargin(), [*X, X[0]], [*y, 1], kernel=kernel)


@pytest.mark.parametrize("offset", [0, 1e5])
def test_a_cubic_separates_four_points_wherever_they_are(offset):
    X, y, kernel = np.arange(4.0)[:, None] + offset, np.array([-1, 1, -1, 1]), ef.Polynomial(3)
    error = failure(ef.NoOptimumError, ef.MaxLikelihood(), X, y, kernel=kernel)
    assert (error.direction is None) == bool(offset)
    assert offset or np.all(y * (kernel.features(X) @ error.direction) > 0)


@pytest.mark.parametrize(
    ("objective", "x", "y", "kernel"),
    [
        (ef.MaxLikelihood(), [0, 1, 2, 3, 1e13], [0, 1, 0, 1, 1], ef.Linear()),
        (ef.MaxLikelihood(), [0.1, 0.2, 0.1 + 0.2, 0.3, 0.6], [0, 0, 0, 1, 1], ef.Linear()),
        (ef.HardMargin(), np.arange(6) + 2000, [0, 1] * 3, ef.Polynomial(5) + ef.Linear()),
        (ef.HardMargin(), [0.1, 0.3, 0.1 + 0.2, 0.6], [0, 0, 1, 1], ef.Linear()),
    ],
)
def test_a_near_tie_is_no_proof(objective, x, y, kernel):
    require_optimum(ef.Problem(objective, np.array(x)[:, None], y, kernel=kernel, intercept=True))


def test_a_witness_that_is_flat_only_in_decimals_is_completed_exactly():
    """As floats, the first three points are not on a line. The last puts the second inside."""
    X, y = [[0.1, 0.3], [0.2, 0.6], [0.7, 2.1], [5, 0], [-5, 3]], [0, 1, 0, 0, 0]
    witness = failure(ef.NotSeparableError, ef.HardMargin(), X, y, intercept=True).witness
    assert np.count_nonzero(witness) == 4
