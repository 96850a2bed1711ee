"""The certificate's error is a bound: ball arithmetic that shares no code with it agrees."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import expfam_cvx as ef
from benchmarks import hunt
from benchmarks.audit import Audit
from expfam_cvx.certificate.duality_gap import _way_to_balance
from expfam_cvx.certificate.no_optimum import is_clear_witness
from expfam_cvx.kernels import balls
from expfam_cvx.kernels.compiled import CompiledRBF
from expfam_cvx.problem import posed
from expfam_cvx.solution import point_of
from expfam_cvx.solvers import refinement
from expfam_cvx.solvers.certifying import certify
from tests.oracle import blobs

pytestmark = pytest.mark.filterwarnings("ignore::expfam_cvx.ExpfamWarning")
y = np.arange(10) % 2


def audited(problem):
    solution = ef.solve(problem)
    assert Audit(problem).gap(solution) <= solution.certificate.error
    return solution


def test_a_slice_of_the_hunt():
    outcomes, faults = hunt.hunt(seed=1, count=36)
    assert not faults
    assert outcomes["certified"] >= 20


@pytest.mark.parametrize("offset", [0, 30, 1e6])
@pytest.mark.parametrize(
    "kernel",
    [
        *(ef.Linear(), ef.Polynomial(5), ef.RBF(0.02), CompiledRBF(0.02), ef.Laplacian(0.02)),
        *(ef.Sigmoid(1e-3, -1), 0.3 * ef.RBF(0.02) + ef.Polynomial(2) * ef.Linear()),
    ],
    ids=repr,
)
def test_each_kernel_keeps_to_its_stated_error(kernel, offset):
    rng = np.random.default_rng(0)
    X, coefficients = rng.normal(size=(20, 40)), rng.normal(size=(20, 2))
    X[:10] += offset
    error, found = kernel.envelope(X).error, kernel.enclosed_times(X, X, coefficients)
    with balls.precision(256):
        K = balls.gram_entries(kernel, X, X)
        in_values = np.abs((K - kernel.gram(X, X)).astype(float))
        in_sums = np.abs((balls.product(K, coefficients) - found.value).astype(float))
    assert np.all(in_values <= np.sqrt(np.outer(error, error)))
    assert np.all(in_sums <= found.error)
    assert in_values.any()


def test_a_polynomial_kernel_on_wide_data():
    X = np.random.default_rng(0).normal(size=(10, 200))
    solution = audited(ef.Problem(ef.SoftMargin(1), X, y, kernel=ef.Polynomial(5)))
    assert solution.certificate.status == "certified"


@pytest.mark.parametrize(("offset", "status"), [(1e3, "certified"), (1.7e9, "precision_limited")])
def test_the_public_intercept_is_what_is_proved(offset, status, tmp_path):
    X = np.random.default_rng(0).normal(size=(10, 2)) + 4 * y[:, None] + offset
    solution = audited(ef.Problem(ef.SoftMargin(1), X, y, intercept=True))
    ef.save(solution, tmp_path / "model.npz", with_data=True)
    assert ef.load(tmp_path / "model.npz").certificate == solution.certificate
    assert solution.certificate.status == status


def test_two_points_that_float64_cannot_tell_apart():
    C = 1e15
    problem = ef.Problem(ef.SoftMargin(C), [[0], [5e-9]], [0, 1], kernel=ef.RBF(1), intercept=True)
    assert audited(problem).value == pytest.approx(2 * C + C * C * np.expm1(-(5e-9**2)), rel=1e-13)


def test_a_large_problem_is_proved_without_balls(monkeypatch):
    monkeypatch.setattr(balls, "precision", None)
    problem = ef.Problem(ef.SoftMargin(300), *blobs(600, spread=2), kernel=ef.RBF(), intercept=True)
    assert audited(problem).certificate.status == "certified"


def test_an_expansion_that_cancels_is_reported():
    X, labels = blobs(20, spread=2)
    problem = ef.Problem(ef.SoftMargin(1e4), 1e4 * X, labels, intercept=True)
    solution = ef.solve(problem)
    value = Audit(problem).primal(alpha=solution.primal_alpha, intercept=solution.intercept)
    excess = 1 - solution.certificate.dual_value / float(value)
    assert 1e-6 < excess <= solution.expansion_error <= 10 * excess
    assert "the proof is of the weights w" in str(solution)
    assert ef.solve(problem.replace(X=X, objective=ef.SoftMargin(1))).expansion_error < 1e-12


def test_a_direction_that_rounding_hides_is_not_left_out_of_a_likelihood():
    X = 1e10 + np.spacing(1e10) * np.array([[0], [1], [2], [1], [2], [3]])
    with pytest.raises(ef.NotCertifiedError, match=r"ef\.exact\(problem, digits=n\)"):
        ef.solve(ef.Problem(ef.MaxLikelihood(), X, [0, 0, 0, 1, 1, 1], intercept=True))


@pytest.mark.parametrize("kernel", [ef.Linear(), ef.Polynomial(2)], ids=repr)
def test_dependent_columns_leave_a_likelihood_certified(kernel):
    X, labels = blobs(60, spread=2)
    X = np.round(8 * X) if kernel != ef.Linear() else X
    problem = ef.Problem(ef.MaxLikelihood(), X, labels, kernel=kernel, intercept=True)
    with_total = ef.solve(problem.replace(X=np.column_stack([X, X.sum(axis=1)])))
    assert with_total.certificate.status == "certified"
    assert with_total.value == pytest.approx(ef.solve(problem).value, rel=1e-12)


def test_the_exact_optimum_is_within_the_error():
    X, labels = blobs(12, 3)
    problem = ef.Problem(ef.NuMargin(0.9), np.round(8 * X), labels, intercept=True)
    claim, optimum = ef.solve(problem).certificate, ef.exact(problem).value
    assert abs(Fraction(claim.primal_value) / optimum - 1) <= claim.error < 1e-10


def test_a_breakdown_ends_one_attempt_and_not_the_search(monkeypatch):
    real, failures = refinement.refine, iter([True])

    def fails_once(*arguments):
        if next(failures, False):
            raise FloatingPointError("the curvature is not finite")
        return real(*arguments)

    monkeypatch.setattr(refinement, "refine", fails_once)
    solution = ef.solve(ef.Problem(ef.SoftMargin(), *blobs(10)))
    assert "float64 gave out" in solution.attempts[0].outcome
    assert solution.certificate.status == "certified"


def test_a_line_search_that_rounding_keeps_from_settling():
    assert hunt.examine(4, 930)[1] is None


@pytest.mark.parametrize("index", [174, 195, 221, 339, 438, 637])
def test_what_the_hunt_once_found(index):
    """Statuses that changed on loading, infeasible multipliers, and a sigmoid's hidden rank."""
    assert hunt.examine(0, index)[1] is None


@pytest.mark.parametrize("kernel", [ef.Linear(), ef.Polynomial(3)], ids=repr)
def test_a_ray_with_ties_is_proved_in_wide_features(kernel):
    X = np.random.default_rng(0).normal(size=(10, 30))
    X[1] = X[0]
    with pytest.raises(ef.NoOptimumError, match="ties in points 1, 2"):
        ef.solve(ef.Problem(ef.MaxLikelihood(), X, y, kernel=kernel, intercept=True))


@pytest.mark.parametrize(
    ("C", "X", "labels", "intercept"),
    [
        (1, [[0, 0], [1, 0], [2, 2], [1, 3]], [2, 3, 1, 0], False),
        (0.5, [[0, 0], [1, 0], [2, 3], [1, 3]], [0, 1, 1, 0], True),
    ],
)
def test_squared_slacks_below_the_rounding_of_their_margins(C, X, labels, intercept):
    options = {"kernel": ef.Polynomial(2), "intercept": intercept}
    problem = ef.Problem(ef.SquaredHinge(C), 1000 * np.array(X), labels, **options)
    solution, answer = audited(problem), ef.exact(problem)
    assert solution.certificate.status == "certified"
    assert solution.dual_alpha == pytest.approx(answer.dual_alpha.astype(float), rel=1e-8, abs=0)


@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF()], ids=repr)
@pytest.mark.parametrize(
    ("epsilon", "targets"), [(0.5, [0, 1]), (1, [-1, 1]), (0.1, [0.7, 0.9]), (0, [0.3, 0.3])]
)
def test_a_tube_that_holds_every_target(epsilon, targets, kernel):
    objective, X = ef.EpsilonTube(0.1, epsilon), np.arange(10.0)[:, None]
    solution = audited(ef.Problem(objective, X, targets * 5, kernel=kernel, intercept=True))
    assert solution.certificate.status == "certified"
    assert solution.intercept == pytest.approx(np.mean(targets), rel=1e-15)
    assert not len(solution.support)


@pytest.mark.parametrize("lesser", [0, 0.3, 0.7 - 1e-12])
def test_two_classes_balance_within_the_stated_reach(lesser):
    problem = ef.Problem(ef.SoftMargin(), [[0], [1], [2]], [0, 1, 1], intercept=True)
    a = np.array([[lesser], [0.3], [0.4]])
    reach = _way_to_balance(posed(problem).loss.dual_set, a)
    first, second, third = map(Fraction, a[:, 0])
    share = 1 - first / (second + third)
    assert np.all(reach[1:] >= (1 - 1e-15) * float(share) * a[1:])
    assert np.all(reach <= 2 * float(share) * a)


def test_a_point_that_needs_repair_is_not_certified():
    problem = ef.Problem(ef.HardMargin(), [[-1], [1], [3]], [0, 1, 1])
    point = point_of(ef.solve(problem))
    assert certify(problem, point.stretched(1 - 1e-5)).gap == pytest.approx(2e-5, rel=1e-3)
    negative = replace(point, a=point.a - [[0], [0], [1e-5]])
    assert certify(problem, negative).status == "uncertified"


@pytest.mark.parametrize(("height", "is_clear"), [(0.25, True), (1e-17, False), (-1e-17, False)])
def test_floats_prove_only_a_witness_that_is_clear_of_rounding(height, is_clear):
    """The last point is inside the others' triangle, or within rounding of its base."""
    X, share = [[-1, 0], [1, 0], [0, 1], [0, height]], abs(height)
    problem = ef.Problem(ef.HardMargin(), X, [0, 0, 0, 1], intercept=True)
    rough = np.array([[(1 - share) / 4], [(1 - share) / 4], [share / 2], [1 / 2]])
    assert is_clear_witness(posed(problem).space, rough) == is_clear


@pytest.mark.parametrize("shares", [(1, 1, 1), (1, 2, 4), (3, 5, 9), (2, 7, 10)])
def test_a_short_witness_is_correctly_rounded(shares):
    """The last point is the corners' mean with these shares, so they are the only witness."""
    corners, total = np.array([[-3, 1], [5, 2], [1, 7]]), sum(shares)
    X = np.vstack([total * corners, shares @ corners])
    with pytest.raises(ef.NotSeparableError) as caught:
        ef.solve(ef.Problem(ef.HardMargin(), X, [0, 0, 0, 1], intercept=True))
    assert caught.value.witness.tolist() == [share / (2 * total) for share in (*shares, total)]
