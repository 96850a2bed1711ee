"""Proved digits against hand arithmetic, fractions, and weak duality in Python's decimals."""

import json
import re
from decimal import Decimal, localcontext
from fractions import Fraction as F

import numpy as np
import pandas as pd
import pytest
from flint import arb
from sklearn.datasets import load_breast_cancer, make_moons

import expfam_cvx as ef
from expfam_cvx import report
from expfam_cvx.kernels import balls
from expfam_cvx.solvers.exact import parametric_pivoting as pivoting
from expfam_cvx.solvers.exact.digits.ball_algebra import Inverse, Unproved, is_definite
from expfam_cvx.solvers.exact.digits.enclosure import enclosed
from expfam_cvx.solvers.exact.digits.likelihood import Likelihood, Posterior
from expfam_cvx.solvers.exact.digits.no_prior import NoPrior
from expfam_cvx.solvers.exact.digits.quadratic_dual import QuadraticDual
from expfam_cvx.solvers.exact.float_guesses import dual_guess, float_start
from expfam_cvx.solvers.exact.rational_dual import RationalDual
from expfam_cvx.solvers.exact.rational_optima import dual_optimum
from tests.analysis.decimal_oracle import violations
from tests.analysis.test_exact_solution import break_float64
from tests.oracle import blobs

NUMBERS = ("value", "primal_alpha", "dual_alpha", "intercept", "theta", "margins", "slacks")
QUADRATIC = [
    ef.HardMargin(),
    ef.SoftMargin(0.7),
    ef.Ranking(2),
    ef.NuMargin(0.3),
    ef.OneClass(0.5),
    ef.Novelty(0.5, 0.3),
    ef.SquaredHinge(2),
    ef.EnclosingBall(0.25),
    ef.LeastSquares(0.3),
    ef.EpsilonTube(2, 0.5),
]
KERNELS = [ef.RBF(0.5), ef.Laplacian(0.3) + 1, ef.RBF(1) * ef.Linear(), ef.Polynomial(2)]
may_tie = pytest.mark.filterwarnings("ignore:A multiplier of point")


def posed(objective, X, y, targets, intercept=True, coding=None, **options):
    if objective.labelled:
        options |= {"y": targets} if objective.regression else {"y": y, "coding": coding}
    return ef.Problem(objective, X, intercept=intercept and objective.labelled, **options)


def generic(objective, kernel, k=2, m=12):
    X, y = blobs(m, k)
    return posed(objective, X.round(2), y, X.prod(axis=1).round(1), kernel=kernel)


def with_ties(seed, objective, kernel):
    """Points of a small grid, so with copies, conflicting labels, symmetries and absent rows."""
    rng = np.random.default_rng(seed)
    k, X = rng.integers(2, 5), rng.integers(-1, 2, (12, rng.integers(1, 3)))
    y, weights = np.arange(12) % k, np.append([1] * 4, rng.choice([0, 0.5, 1, 1], 8))
    X = np.column_stack([X, np.eye(k)[y]]) if objective == ef.HardMargin() else X
    coding = [[1, 0], [0.5, 1], [-1, 0.2], [0, -1]][:k] if seed % 5 == 0 else None
    options = {"kernel": kernel, "sample_weight": weights}
    return posed(objective, X, y, rng.integers(-2, 3, 12) / 2, seed % 3 > 0, coding, **options)


def assert_optimal(answer, tolerance=1e-26):
    assert not {name: size for name, size in violations(answer).items() if size > tolerance}


def numbers(answer, name):
    return np.ravel(np.array(getattr(answer, name), dtype=object))


def test_an_rbf_margin_of_two_points_is_its_formula():
    problem = ef.Problem(ef.HardMargin(), [[0], [1]], [0, 1], kernel=ef.RBF(1), intercept=True)
    answer = ef.exact(problem, digits=1000)
    with localcontext(prec=1020):
        truth = 1 / (1 - Decimal(-1).exp())
    with localcontext(prec=1000):
        assert answer.value == answer.dual_alpha[0] == +truth
    assert (answer.margins.tolist(), answer.slacks.tolist()) == ([1, 1], [0, 0])
    assert answer.intercept == 0
    assert answer.intercept.as_tuple().exponent < -1000


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("objective", [*QUADRATIC, ef.MAP(2)], ids=repr)
def test_every_digit_is_that_of_a_longer_answer(objective, k):
    problem = generic(objective, ef.RBF(0.5), k)
    short, long = ef.exact(problem, digits=7), ef.exact(problem, digits=40)
    assert_optimal(long, 1e-33)
    for name in NUMBERS:
        for ours, truth in zip(numbers(short, name), numbers(long, name), strict=True):
            if truth:
                assert len(ours.as_tuple().digits) == 7
                assert abs(ours - truth) <= Decimal("0.501").scaleb(ours.as_tuple().exponent)
    assert short.support.tolist() == ef.solve(problem).support.tolist()


@may_tie
@pytest.mark.parametrize("seed", range(44))
def test_ties_and_copies(seed):
    objective = [*QUADRATIC, ef.MAP(2)][seed % 11]
    assert_optimal(ef.exact(with_ties(seed, objective, KERNELS[seed % 4]), digits=34))


@may_tie
@pytest.mark.parametrize("seed", range(8))
def test_ties_that_no_precision_could_break(seed):
    """Distinct points see each other through exp(-5000), so almost every multiplier is tied."""
    objective = [ef.SoftMargin(1), ef.Ranking(0.5)][seed % 2]
    assert_optimal(ef.exact(with_ties(seed, objective, ef.RBF(5000)), digits=34))


@pytest.mark.parametrize("objective", QUADRATIC, ids=repr)
def test_digits_and_fractions_agree(objective):
    problem = generic(objective, ef.Polynomial(3), m=8)
    decimals, fractions = ef.exact(problem, digits=25), ef.exact(problem)
    for name in {*NUMBERS} - {"theta"}:
        for ours, truth in zip(numbers(decimals, name), numbers(fractions, name), strict=True):
            assert abs(F(ours) - truth) <= abs(truth) / 10**24
    solved = ef.solve(problem)
    assert decimals.theta.astype(float) == pytest.approx(solved.theta, abs=1e-7)
    assert decimals.slacks.astype(float) == pytest.approx(solved.slacks, abs=1e-7)


@pytest.mark.parametrize("objective", [ef.SoftMargin(3), ef.NuMargin(0.4), ef.EpsilonTube()])
def test_the_balls_hold_the_optimum_when_the_search_was_inexact(objective):
    method = QuadraticDual(generic(objective, ef.Polynomial(3), m=8))
    truth = RationalDual(method.data.in_fractions())
    z, thresholds, value = dual_optimum(
        truth, dual_guess(truth, float_start(method.data.problem)[0])
    )
    rough = z * balls.as_balls(1 + 1e-14 * np.random.default_rng(0).normal(size=z.shape))
    with balls.precision(80):
        found = enclosed(RationalDual(method.data), rough, thresholds * arb(1 + 1e-14))
        with pytest.raises(Unproved):
            enclosed(RationalDual(method.data), z[::-1], thresholds)
    with balls.precision(500):
        for ours, exact in zip(found, (z, thresholds, value), strict=True):
            pairs = zip(np.ravel(ours), np.ravel(exact), strict=True)
            assert all(arb(ball).overlaps(arb(number)) for ball, number in pairs)
    assert found[2].rad() > 1e-16


@pytest.mark.parametrize(
    ("objective", "method_of"), [(ef.MAP(2), Posterior), (ef.MaxLikelihood(), NoPrior)]
)
def test_the_balls_hold_a_likelihoods_optimum_without_newtons_help(
    objective, method_of, monkeypatch
):
    problem = generic(objective, ef.Linear(), k=3, m=30)
    truth, method = ef.exact(problem, digits=40), method_of(problem)
    with balls.precision(256):
        method.in_balls()
        monkeypatch.setattr(Likelihood, "descend", lambda self: None)
        method.x = method.x * (1 + 1e-13)
        found = method.in_balls()
        for name in ("value", "dual_alpha", "intercept", "theta"):
            pairs = zip(np.ravel(found[name]), numbers(truth, name), strict=True)
            assert all(arb(ball).overlaps(arb(str(number))) for ball, number in pairs)
        method.x = method.x * 1.1
        with pytest.raises(Unproved):
            method.in_balls()


@pytest.mark.parametrize("objective", [*QUADRATIC, ef.MAP(50), ef.MaxLikelihood()], ids=repr)
def test_it_needs_nothing_from_solve(objective, monkeypatch):
    break_float64(monkeypatch)
    kernel = ef.Linear() if objective == ef.MaxLikelihood() else ef.RBF(0.5)
    assert_optimal(ef.exact(generic(objective, kernel, k=3, m=21), digits=34))


def test_map_with_two_points_solves_its_equation():
    theta = ef.exact(ef.Problem(ef.MAP(1), [[-1], [1]], [0, 1]), digits=60).theta[0]
    with localcontext(prec=80):
        assert abs(theta * (1 + theta.exp()) - 2) < Decimal("1e-58")


@pytest.mark.parametrize("kernel", [ef.Polynomial(2), ef.Linear() + 3, ef.RBF(1)], ids=repr)
@pytest.mark.parametrize("k", [2, 3])
def test_maximum_likelihood_has_the_shortest_theta(k, kernel):
    X, y = np.tile(blobs(5)[0].round(1), (k, 1)), np.arange(k).repeat(5)
    weights = np.random.default_rng(0).integers(1, 5, 5 * k)
    problem = ef.Problem(
        ef.MaxLikelihood(), X, y, kernel=kernel, intercept=True, sample_weight=weights
    )
    answer, solved = ef.exact(problem, digits=34), ef.solve(problem)
    assert_optimal(answer)
    assert answer.slacks is None
    assert np.array(answer.intercept, float) == pytest.approx(solved.intercept, abs=1e-7)


@pytest.mark.parametrize("far", [1e13, 1e40])
def test_a_far_outlier_does_not_separate_the_rest(far):
    X, y = [[0], [1], [2], [3], [far]], [0, 1, 0, 1, 1]
    near, whole = (
        ef.exact(ef.Problem(ef.MaxLikelihood(), X[:m], y[:m], intercept=True), digits=30)
        for m in (4, 5)
    )
    assert (whole.value, whole.theta[0]) == (near.value, near.theta[0])
    assert whole.support.tolist() == [0, 1, 2, 3, 4]
    assert "5 of 5 points" in str(whole)


@pytest.mark.parametrize(
    ("objective", "X", "kernel", "error"),
    [
        (ef.MaxLikelihood(), [0, 1, 2, 3], ef.Linear(), ef.NoOptimumError),
        (ef.MaxLikelihood(), [0, 1, 1, 2], ef.Linear(), ef.NoOptimumError),
        (ef.MaxLikelihood(), [0, 1, 1, 0.5], ef.RBF(1), ef.NoOptimumError),
        (ef.HardMargin(), [0, 2, 1, 3], ef.Linear(), ef.NotSeparableError),
        (ef.HardMargin(), [0, 1, 1, 3], ef.RBF(1), ef.NotSeparableError),
    ],
)
def test_no_optimum_is_found_without_solve(objective, X, kernel, error, monkeypatch):
    break_float64(monkeypatch)
    problem = ef.Problem(objective, np.c_[X], [0, 0, 1, 1], kernel=kernel, intercept=True)
    with pytest.raises(error, match="Taken exactly"):
        ef.exact(problem, digits=20)


def test_where_float64_runs_out():
    X, y = make_moons(60, noise=0.25, random_state=0)
    moons = ef.Problem(ef.HardMargin(), X, y, kernel=ef.RBF(0.01), intercept=True)
    assert_optimal(ef.exact(moons, digits=80))
    X, y = load_breast_cancer(return_X_y=True)
    raw = ef.Problem(ef.SoftMargin(), X[::8], y[::8], kernel=ef.Polynomial(), intercept=True)
    assert_optimal(ef.exact(raw, digits=50))


def test_map_starts_from_float64s_margins_under_a_large_kernel(monkeypatch):
    steps, step = [], Posterior.step
    monkeypatch.setattr(Posterior, "step", lambda *given: steps.append(1) or step(*given))
    X, y = load_breast_cancer(return_X_y=True)
    raw = ef.Problem(ef.MAP(), X[::12], y[::12], kernel=ef.Polynomial(), intercept=True)
    assert_optimal(ef.exact(raw, digits=60))
    assert len(steps) < 10


def test_two_points_that_float64_cannot_tell_apart():
    problem = ef.Problem(ef.SoftMargin(1e15), [[0], [5e-9]], [0, 1], kernel=ef.RBF(1))
    with localcontext(prec=70):
        truth = 2 * 10**15 + 10**30 * (Decimal("-25e-18").exp() - 1)
    assert abs(ef.exact(problem.replace(intercept=True), digits=25).value - truth) < 1e-9


def test_the_precision_rises_for_points_that_almost_coincide():
    problem = ef.Problem(ef.HardMargin(), [[0], [1e-90]], [0, 1], kernel=ef.RBF(1), intercept=True)
    assert ef.exact(problem, digits=10).value == Decimal("1e180")


def test_copies_of_a_row_share_its_multiplier_by_weight():
    X, y, options = [[0], [1], [1]], [0, 1, 1], {"kernel": ef.RBF(1), "sample_weight": [1, 1, 4]}
    a = ef.exact(ef.Problem(ef.HardMargin(), X, y, intercept=True, **options), digits=30).dual_alpha
    assert (a / a[0]).astype(float).tolist() == [1, 0.2, 0.8]


def test_it_says_which_multiplier_is_undecided():
    """The second target is on the edge of the tube, and the first point moves f by exp(-1e10)."""
    X = [[0, 0], [0, 100_000]]
    problem = ef.Problem(ef.EpsilonTube(9, 1), X, [3, 1], kernel=ef.RBF(1))
    with pytest.warns(ef.ExpfamWarning, match="point 2 is proved tiny"):
        answer = ef.exact(problem, digits=20)
    assert (answer.undecided, answer.support.tolist()) == ((1,), [0])
    assert answer.dual_alpha.tolist() == [2, 0]
    assert answer.dual_alpha[1].as_tuple().exponent < -100
    assert "undecided" in str(answer)


def test_a_gram_matrix_joint_features_and_a_sigmoid():
    X, y = np.array([[1, 0], [0, 1], [2, 1], [1, 3], [1, 1], [-1, 2]]), np.arange(6) % 3
    joint = ef.JointFeatures(lambda X, label: np.kron(X, np.eye(3)[label]))
    for objective in (ef.MAP(), ef.SoftMargin()):
        values = {
            ef.exact(ef.Problem(objective, data, y, kernel=kernel), digits=30).value
            for data, kernel in [(X, ef.Linear()), (X, joint), (X @ X.T, ef.Precomputed())]
        }
        assert len(values) == 1
    sigmoid = ef.Problem(ef.MAP(), np.eye(3), [0, 1, 1], kernel=ef.Sigmoid(1, 0.1))
    assert_optimal(ef.exact(sigmoid, digits=34))


def test_a_gram_matrix_in_a_sum_with_absent_rows_or_a_rounding_of_asymmetry():
    X, weights = np.array([[1, 0], [0, 0], [2, 1], [1, 3], [1, 0], [-1, 2]]), [1, 1, 0, 1, 1, 0]
    of_points, of_gram = (
        ef.exact(
            ef.Problem(ef.EnclosingBall(), data, kernel=2 * kernel + 1, sample_weight=weights),
            digits=20,
        )
        for data, kernel in [(X, ef.Linear()), (X @ X.T, ef.Precomputed())]
    )
    assert of_points.slacks.tolist() == of_gram.slacks.tolist()
    K = [[1, 0.5 + 2**-52], [0.5 - 2**-52, 1]]
    problem = ef.Problem(ef.HardMargin(), K, [0, 1], kernel=ef.Precomputed())
    assert ef.exact(problem, digits=30).value == ef.exact(problem).value == 2


@pytest.mark.parametrize("n", [5, 41])
def test_the_bounds_on_matrices(n):
    factor = np.random.default_rng(0).integers(-9, 10, (n, n - 1))
    singular = balls.as_balls(factor @ factor.T)
    with balls.precision(256):
        for shift in (1, 1e-30):
            unit = np.eye(n) * arb(shift)
            assert (is_definite(singular + unit), is_definite(singular - unit)) == (True, False)
            assert 1 <= Inverse(singular + unit).norm() * shift < 100 * n
            solved = Inverse(singular + unit).times(singular + unit)
            assert np.abs((solved - np.eye(n)).astype(float)).max() < 1e-35
        assert is_definite(singular) is None


def test_the_answer_prints_exports_and_converts(tmp_path):
    answer = ef.exact(generic(ef.SoftMargin(), ef.RBF(0.5)), digits=45)
    assert str(answer.value) in str(answer)
    assert str(answer.intercept) in str(answer)
    plain = json.loads(json.dumps(report.as_plain(answer)))
    assert list(map(Decimal, plain["dual_alpha"])) == answer.dual_alpha.tolist()
    answer.to_csv(tmp_path / "table.csv")
    table = pd.read_csv(tmp_path / "table.csv", converters={"primal alpha": Decimal})
    assert table["primal alpha"].tolist() == answer.primal_alpha[answer.support].tolist()
    assert answer.to_solution().certificate.status == "certified"
    states = ef.sparsity(answer).state.tolist()
    lines = ef.worked_solution(ef.exact(answer.problem, digits=5)).splitlines()
    assert [sum(f"| {state} " in line for line in lines) for state in ("free", "bound")] == [
        states.count(state) for state in ("free", "bound")
    ]


def test_refusals():
    problem = generic(ef.SoftMargin(), ef.RBF(1))
    for digits in (0, -3, 2.5, True, "30", 10_001):
        with pytest.raises(ef.InputError, match="digits must be"):
            ef.exact(problem, digits=digits)
    with pytest.raises(ef.InputError, match="only to float64's digits"):
        ef.exact(problem.replace(kernel=lambda A, B: A @ B.T), digits=20)
    with pytest.raises(ef.TooLargeError, match="5,000 multipliers"):
        ef.exact(generic(ef.MAP(), ef.Linear(), m=5001), digits=20)
    K = [[1, 1], [1, 0.9999999999999999]]
    with pytest.raises(ef.KernelError, match="If that is only rounding"):
        ef.exact(ef.Problem(ef.MAP(), K, [0, 1], kernel=ef.Precomputed()), digits=20)


@pytest.mark.parametrize("objective", [ef.OneClass(), ef.NuMargin(0.2), ef.SoftMargin()], ids=repr)
def test_theta_of_zero_is_settled_in_few_pivots(objective, monkeypatch):
    pivots, pivot = [], pivoting.pivot
    monkeypatch.setattr(pivoting, "pivot", lambda *given: pivots.append(1) or pivot(*given))
    X = np.random.default_rng(0).normal(size=(100, 3)).round(3)
    answer = ef.exact(posed(objective, X, np.arange(100) % 8 == 0, None), digits=34)
    assert_optimal(answer)
    assert list(map(str, answer.theta)) == ["0"] * 3
    assert len(pivots) < 10


def test_a_balls_radius_has_its_digits_however_far_the_ball_is():
    X = np.array([[0, 0], [2, 2], [1, 1.5]]) + 1e9
    problem = ef.Problem(ef.EnclosingBall(0.1), X)
    assert report.as_plain(ef.exact(problem))["radius"] == "√2"
    assert re.search("radius R +√2\n", str(ef.exact(problem)))
    # Two points at a squared distance of 2 - 2k have a ball of half that diameter.
    pair = ef.exact(ef.Problem(ef.EnclosingBall(0.1), X[:2], kernel=ef.RBF(1e-20)), digits=30)
    with localcontext(prec=80):
        truth = ((1 - Decimal("-8e-20").exp()) / 2).sqrt()
    with localcontext(prec=30):
        assert Decimal(report.as_plain(pair)["radius"]) == +truth
    assert ef.exact(problem.replace(objective=ef.OneClass(), X=X - 1e9)).radius is None
