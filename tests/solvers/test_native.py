"""The native route, at sizes where shrinking and the compiled updates are in play."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import expfam_cvx as ef
from expfam_cvx.expansion.gram import Gram
from expfam_cvx.kernels import balls
from expfam_cvx.problem import posed
from expfam_cvx.solvers import dispatch, native
from expfam_cvx.solvers.hinge import block_pivoting as pivoting
from expfam_cvx.solvers.hinge import shrinking
from expfam_cvx.solvers.hinge.decomposition import approach
from expfam_cvx.solvers.monitor import Monitor
from tests.oracle import assert_optimal, blobs

LABELLED = [ef.HardMargin(), ef.SoftMargin(5), ef.Ranking(2), ef.MAP(10), ef.NuMargin(0.6)]
CODINGS = {"signed": (2, None), "per-class": (3, None), "related": (3, [[1, 0], [0, 1], [-1, 0.2]])}


@pytest.fixture(autouse=True)
def without_chunking(monkeypatch):
    """It would finish problems of this size before the methods for larger ones began."""
    monkeypatch.setattr(dispatch, "MOST_CHUNKED_ROWS", 0)


def rbf(X, gamma=0.5):
    return np.exp(-gamma * cdist(X, X, "sqeuclidean"))


def solve_and_check(problem, K):
    solution = ef.solve(problem)
    assert (solution.solver, solution.certificate.status) == ("native", "certified")
    assert_optimal(solution, K, 1e-7)
    return solution


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("objective", LABELLED, ids=repr)
def test_every_objective_and_coding(objective, coding, intercept):
    k, coding = CODINGS[coding]
    X, y = blobs(720, k, d=3, spread=0.25 if objective == ef.HardMargin() else 1)
    X[:12], weights = X[12:24], np.random.default_rng(0).integers(0, 6, 720) / 2
    options = {"intercept": intercept, "coding": coding, "sample_weight": weights}
    solve_and_check(ef.Problem(objective, X, y, kernel=ef.RBF(0.5), **options), rbf(X))


@pytest.mark.parametrize(
    "objective",
    [ef.SoftMargin(), ef.NuMargin(0.5), ef.OneClass(0.1), ef.Novelty(1, 0.01)],
    ids=repr,
)
def test_rows_off_the_shrinking_are_optimal_too(objective):
    X, y = blobs(4000, d=3, spread=0.7)
    y = y if objective.labelled else None
    problem = ef.Problem(objective, X, y, kernel=ef.RBF(2), intercept=objective.labelled)
    solve_and_check(problem, rbf(X, 2))


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("objective", [*LABELLED[1:], ef.MaxLikelihood()], ids=repr)
def test_few_features_never_build_k(objective, k, monkeypatch):
    monkeypatch.delattr(Gram, "__init__")
    X, y = blobs(3000, k, d=5)
    solve_and_check(ef.Problem(objective, X, y, intercept=True), X @ X.T)


@pytest.mark.parametrize("kernel", [ef.Laplacian(0.5), 2 * ef.RBF(0.5) + ef.Linear()], ids=repr)
@pytest.mark.parametrize("objective", [ef.SoftMargin(), ef.MAP()], ids=repr)
def test_columns_past_the_budget_are_computed_in_tiles(objective, kernel, monkeypatch):
    monkeypatch.setattr(native, "BUDGET", 8 * 700 * 50)
    monkeypatch.setattr(shrinking, "BUDGET", 8 * 700 * 50)
    X, y = blobs(700)
    solve_and_check(ef.Problem(objective, X, y, kernel=kernel, intercept=True), kernel(X))


@pytest.mark.parametrize("share", [0.1, 0.45, 0.5])
def test_cheap_updates_leave_zero_whatever_the_balance_of_the_classes(share):
    X = blobs(600)[0]
    y = X[:, 0] < np.quantile(X[:, 0], share)
    problem = ef.Problem(ef.SoftMargin(), X, y, kernel=ef.RBF(), intercept=True)
    a, _, is_close = approach(
        posed(problem).loss, np.zeros((600, 1)), np.zeros(3), shrinking.COARSE, Monitor()
    )
    assert is_close
    assert a[y].sum() == pytest.approx(a[~y].sum())


@pytest.mark.parametrize("k", [2, 3])
def test_a_face_too_large_to_factor_is_left_to_the_updates(k, monkeypatch):
    monkeypatch.setattr(shrinking, "MOST_FREE", 100)
    monkeypatch.setattr(pivoting, "MOST_MOVES", 100)
    monkeypatch.delattr(shrinking, "descend")
    X, y = blobs(600, k, d=10)
    solve_and_check(ef.Problem(ef.SoftMargin(9), X, y, kernel=ef.RBF(1), intercept=True), rbf(X, 1))


@pytest.mark.parametrize("objective", [ef.SoftMargin(), ef.MAP()], ids=repr)
def test_progress_is_reported_and_the_answer_repeats(objective):
    problem, seen = ef.Problem(objective, *blobs(900), kernel=ef.RBF(), intercept=True), []
    first, second = ef.solve(problem, callback=seen.append), ef.solve(problem)
    assert_array_equal(first.primal_alpha, second.primal_alpha)
    assert seen[0].gap > 0.01
    assert seen[-1].gap < 1e-9


@pytest.mark.parametrize("objective", [ef.SoftMargin(), ef.MAP()], ids=repr)
def test_the_time_limit_raises_with_the_best_so_far(objective):
    problem = ef.Problem(objective, *blobs(900), kernel=ef.RBF(), intercept=True)
    with pytest.raises(ef.NotCertifiedError, match="time limit of 1e-09 s") as caught:
        ef.solve(problem, time_limit=1e-9)
    best = caught.value.best.certificate
    assert best.dual_value <= ef.solve(problem).value <= best.primal_value


@pytest.mark.parametrize(("offset", "gamma"), [(0, 0.5), (1e6, 0.5), (0, 300)])
def test_the_compiled_rbf_has_all_its_digits(offset, gamma):
    X, kernel = blobs(700, d=4)[0] + offset, ef.RBF(gamma).for_large_data()
    X[:3] += 1e3  # outliers, close to each other
    weights = np.random.default_rng(0).normal(size=(700, 2))
    assert_allclose(kernel.gram(X, X), rbf(X, gamma), rtol=0, atol=1e-14)
    for columns in (weights, weights[:, :1]):
        assert_allclose(kernel.times(X, X, columns), rbf(X, gamma) @ columns, rtol=0, atol=1e-12)


@pytest.mark.parametrize(("d", "gamma", "offset"), [(1, 0.5, 0), (4, 30, 1e6), (40, 0.02, 0)])
@pytest.mark.parametrize("n_used", [3, 300, 1100])
def test_the_bound_that_comes_with_a_product_holds(n_used, d, gamma, offset):
    rng = np.random.default_rng(d)
    X, used = rng.normal(size=(1300, d)) + offset, np.sort(rng.permutation(1300)[:n_used])
    X[used[:2]] = X[used[0]] + 100 + 0.01 * rng.normal(size=(2, d))  # outliers, near each other
    weights, kernel = rng.normal(size=(n_used, 2)), ef.RBF(gamma).for_large_data()
    found, some = kernel.bounded_outputs(X, used, weights), [*used[:3], *range(0, 1300, 130)]
    with balls.precision(128):
        true = balls.gram(ef.RBF(gamma), X[some], X[used]) * balls.as_matrix(weights)
        misses = np.abs((balls.entries(true) - found.value[some]).astype(float))
    assert np.all(misses <= found.error[some])
    assert np.median(found.error) < 1e-9
    assert_allclose(found.value, rbf(X, gamma)[:, used] @ weights, rtol=0, atol=1e-12)
    rough = kernel.rough().outputs(X, used, weights)
    assert_allclose(rough, found.value, rtol=0, atol=1e-3)


@pytest.mark.parametrize(("d", "n_products"), [(2, 10), (300, 1)])
def test_a_column_is_kept_once_it_has_cost_as_much_as_its_memory(d, n_products, monkeypatch):
    X, kernel, theta = blobs(600, d=d)[0], ef.RBF(1 / d).for_large_data(), np.zeros((600, 1))
    basis, rows = Gram(kernel, X).part(np.arange(600), 2**20, rough=False), np.arange(0, 90, 3)
    fill, filled = type(kernel).fill, []
    monkeypatch.setattr(type(kernel), "fill", lambda *given: filled.append(fill(*given)))
    for _ in range(n_products):
        assert not filled
        theta[:50] += 1
        assert_allclose(basis.outputs(theta), rbf(X, 1 / d) @ theta)
    assert filled
    assert_allclose(basis.block(rows, rows[::-1]), rbf(X, 1 / d)[np.ix_(rows, rows[::-1])])


@pytest.mark.parametrize("m", [501, 777])
@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_costly_matrix_that_is_mostly_wanted_is_computed_by_halves(m, is_compiled, monkeypatch):
    X, kernel, theta = blobs(m, d=300)[0], ef.RBF(1 / 300), np.zeros((m, 1))
    kernel = kernel.for_large_data() if is_compiled else kernel
    basis = Gram(kernel, X).part(np.arange(m), 2**24, rough=False)
    theta[::3] = 1
    assert_allclose(basis.outputs(theta), rbf(X, 1 / 300) @ theta)
    monkeypatch.setattr(type(kernel), "_tiles" if is_compiled else "gram", None)  # all are kept
    assert_allclose(basis.block(np.arange(m), np.arange(m)), rbf(X, 1 / 300), rtol=1e-12)


def test_a_product_leaves_out_the_coefficients_that_have_not_changed(monkeypatch):
    X, kernel, theta = blobs(600)[0], ef.RBF(1).for_large_data(), np.ones((600, 1))
    basis = Gram(kernel, X).part(np.arange(600), 2**20, rough=False)
    outputs, counts = type(kernel).outputs, []
    monkeypatch.setattr(
        type(kernel), "outputs", lambda *given: counts.append(len(given[2])) or outputs(*given)
    )
    for changed, factor in [(0, 1), (7, 0.5), (9, 2), (600, 1e-20)]:
        theta[:changed] *= factor
        assert_allclose(basis.outputs(theta), rbf(X, 1) @ theta, rtol=1e-12)
    assert counts == [600, 7, 2, 600]


def test_a_far_row_that_leaves_the_support_leaves_no_rounding_behind():
    X, kernel, theta = blobs(600)[0], ef.Polynomial(3, 1, 1), np.ones((600, 1))
    X[0] *= 1e5
    basis = Gram(kernel, X).part(np.arange(600), 2**24, rough=False)
    basis.outputs(theta)
    theta[0] = 0
    assert_allclose(basis.outputs(theta), (X @ X.T + 1) ** 3 @ theta, rtol=1e-10)
