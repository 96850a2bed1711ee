"""Exact answers against hand arithmetic, the slides' conditions, and their own cold starts."""

import json
from dataclasses import fields
from fractions import Fraction as F
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import expfam_cvx as ef
from expfam_cvx import report
from expfam_cvx.expansion import Point
from expfam_cvx.problem import posed
from expfam_cvx.solvers.exact import parametric_pivoting as pivoting
from expfam_cvx.solvers.exact.arithmetic import as_fmpqs, as_fraction
from expfam_cvx.solvers.exact.float_guesses import dual_guess
from expfam_cvx.solvers.exact.rational_dual import RationalDual
from expfam_cvx.solvers.exact.rational_optima import dual_optimum
from expfam_cvx.solvers.exact.rational_problem import RationalProblem
from expfam_cvx.solvers.exact.typed_numbers import typed_together
from tests.oracle import assert_optimal

SEVEN = [[1, 0], [0, 1], [0, -1], [-1, 0], [0, 2], [0, -2], [-2, 0]], [-1, -1, -1, 1, 1, 1, 1]
OBJECTIVES = [
    ef.SoftMargin(0.7),
    ef.Ranking(2),
    ef.NuMargin(0.3),
    ef.OneClass(0.4),
    ef.Novelty(0.5, 0.3),
    ef.HardMargin(),
]


def degenerate(seed):
    """Points of a small grid, so with ties and duplicates, and their Gram matrix."""
    rng, objective = np.random.default_rng(seed), OBJECTIVES[seed % 6]
    k, X = rng.integers(2, 4), rng.integers(-1, 3, (9, 2))
    y, weights = np.arange(9) % k, np.append([1, 1, 1], rng.choice([0, 0.5, 1, 2], 6))
    if objective == ef.HardMargin():
        X = np.column_stack([X, 3 * np.eye(k)[y]])
    options = {"y": y, "intercept": bool(rng.integers(2))} if objective.labelled else {}
    if objective.labelled and seed % 5 == 0:
        options["coding"] = [[1, 0], [0.5, 1], [-1, 0.2]][:k]
    kernel, K = [(ef.Linear(), X @ X.T), (ef.Polynomial(2), (X @ X.T + 1) ** 2)][rng.integers(2)]
    return ef.Problem(objective, X, kernel=kernel, sample_weight=weights, **options), K


def break_float64(monkeypatch):
    """Leave `exact` with no help from `solve`."""

    def fail(*arguments, **options):
        raise FloatingPointError

    monkeypatch.setattr("expfam_cvx.solvers.exact.float_guesses.solve", fail)


def from_guess(problem, a):
    start = Point.from_multipliers(
        posed(problem).space, a, 1, np.zeros(posed(problem).layout.n_classes)
    )
    dual = RationalDual(RationalProblem(problem))
    return SimpleNamespace(value=as_fraction(dual_optimum(dual, dual_guess(dual, start))[-1]))


def test_an_exam_problem_whose_multipliers_form_a_segment():
    found = ef.exact(ef.Problem(ef.HardMargin(), *SEVEN, kernel=ef.Polynomial(2), intercept=True))
    assert (found.value, found.intercept, found.theta) == (F(38, 27), F(-5, 3), None)
    assert F(5, 27) <= found.dual_alpha[1] <= F(11, 9)
    assert found.dual_alpha.sum() == 2 * found.value
    assert found.margins.tolist() == [F(23, 9), 1, 1, 1, 1, 1, F(49, 9)]
    assert json.loads(json.dumps(report.as_plain(found)))["intercept"] == "-5/3"
    assert "38/27" in str(found)


@pytest.mark.parametrize("seed", range(48))
def test_conditions_hold_and_the_start_does_not_matter(seed):
    problem, K = degenerate(seed)
    found = ef.exact(problem)
    assert all(isinstance(a, F) for a in found.dual_alpha.flat)
    numbers = {field.name: getattr(found, field.name) for field in fields(found)[1:-2]}
    floats = {name: v if v is None else np.array(v, float) for name, v in numbers.items()}
    assert_optimal(SimpleNamespace(problem=problem, classes=found.classes, **floats), K, 1e-12)
    wrong = np.random.default_rng(seed).choice([0, 0.01, 100], posed(problem).layout.shape)
    assert from_guess(problem, wrong).value == from_guess(problem, 0 * wrong).value == found.value


@pytest.mark.parametrize("seed", range(12))
def test_a_stalled_ratio_test_gives_way_to_the_least_index_rule(seed, monkeypatch):
    problem, _ = degenerate(seed)
    value, pivot = ef.exact(problem).value, pivoting.pivot

    def stalling(system, held, bound, at):
        return pivot(system, held, bound, at) if at is None else held

    monkeypatch.setattr(pivoting, "pivot", stalling)
    assert from_guess(problem, np.zeros(posed(problem).layout.shape)).value == value


@pytest.mark.parametrize("a", [F(1, 3), F(2, 3), F(0)])
def test_the_proof_rejects_a_wrong_answer(a):
    problem = ef.Problem(ef.SoftMargin(), [[1], [-1]], [1, 0])
    parts = (np.full((2, 1), a), np.full(3, F(0)))
    with pytest.raises(ef.NotCertifiedError):
        RationalDual(RationalProblem(problem)).proved_value(*map(as_fmpqs, parts))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_numbers_mean_what_was_typed(dtype):
    typed = [F(1, 10), F(-1001, 10), F(1, 3), F(22, 7), F(0), F("12345.67"), F(1, 10**9), F(3, 8)]
    assert typed_together(np.array(typed, dtype=dtype).astype(float)).tolist() == typed
    X = np.array([[0.1], [0.3]], dtype=dtype)
    found = ef.exact(ef.Problem(ef.HardMargin(), X, [0, 1], intercept=True))
    assert (found.theta.tolist(), found.intercept, found.value) == ([10], -2, 50)


def test_long_decimals_keep_their_digits():
    typed = [F("0.123456789012345"), F("1234567890.123"), F("0.30000000000000004"), F(1, 2**20)]
    assert typed_together(np.array(typed, dtype=float)).tolist() == typed


def test_gamma_scale_is_its_formula_on_the_typed_data():
    X = np.array([[F("0.123")], [F("4.567")], [F("-8.901")]])
    gamma = 1 / (((X - X.mean()) ** 2).mean())
    scaled, given = (
        ef.exact(ef.Problem(ef.SoftMargin(), X, [0, 1, 1], kernel=ef.Polynomial(2, value))).value
        for value in ("scale", gamma)
    )
    assert scaled == given


def test_theta_is_given_only_for_rational_features():
    def theta(kernel):
        return ef.exact(ef.Problem(ef.HardMargin(), [[0], [1]], [0, 1], kernel=kernel)).theta

    assert theta(ef.Linear() + 4).tolist() == [2, F(-1, 2)]
    assert theta(ef.Linear() + 2) is None


def test_joint_features_and_a_gram_matrix_agree_with_the_coding():
    X, y = np.array(SEVEN[0]), np.arange(7) % 3
    joint = ef.JointFeatures(lambda X, label: np.kron(X, np.eye(3)[label]))
    values = {
        ef.exact(ef.Problem(ef.SoftMargin(), data, y, kernel=kernel, intercept=True)).value
        for data, kernel in [(X, ef.Linear()), (X, joint), (X @ X.T, ef.Precomputed())]
    }
    assert len(values) == 1


def test_an_intercept_with_a_range_is_centred():
    found = ef.exact(ef.Problem(ef.SoftMargin(0.1), [[0], [1]], [0, 1], intercept=True))
    assert found.intercept == F(-1, 20)


def test_classes_that_cannot_be_separated():
    problem = ef.Problem(ef.HardMargin(), [[0.1], [0.2], [0.3]], [0, 1, 0], intercept=True)
    with pytest.raises(ef.NotSeparableError) as raised:
        ef.exact(problem)
    assert raised.value.witness == pytest.approx([0.25, 0.5, 0.25])
    with pytest.raises(ef.NotSeparableError, match="Taken exactly"):
        from_guess(problem, np.zeros((3, 1)))


def test_a_margin_too_thin_for_floats_is_still_found():
    X = [[0], [1], [1.0000000000000002], [2]]
    found = ef.exact(ef.Problem(ef.HardMargin(), X, [0, 0, 1, 1], intercept=True))
    assert found.theta.tolist() == [10**16]


def test_refusals_give_the_reason():
    with pytest.raises(ef.InputError, match="MAP is not quadratic"):
        ef.exact(ef.Problem(ef.MAP(), *SEVEN))
    with pytest.raises(ef.InputError, match=r"RBF.*not known to be rational"):
        ef.exact(ef.Problem(ef.SoftMargin(), *SEVEN, kernel=ef.RBF(1)))
    K = [[1, 1], [1, 0.9999999999999999]]
    with pytest.raises(ef.KernelError, match="If that is only rounding"):
        ef.exact(ef.Problem(ef.SoftMargin(), K, [0, 1], kernel=ef.Precomputed()))


def test_fractions_of_thousands_of_digits_print():
    assert str(as_fraction(F(1, 10**5000))) == "1/1" + "0" * 5000


JOINT = ef.JointFeatures(lambda X, label: np.kron(X, np.eye(3)[label]))


@pytest.mark.parametrize("kernel", [ef.Polynomial(2), ef.Precomputed() + 1, JOINT])
@pytest.mark.parametrize("objective", [ef.SoftMargin(2), ef.Ranking(2), ef.NuMargin(0.7)])
@pytest.mark.parametrize("k", [2, 3])
def test_rows_of_weight_zero_have_the_margins_that_solve_gives(k, objective, kernel):
    X = np.array([[1, 0], [0, 1], [-1, -2], [2, 1], [0.5, 3], [-1, 1], [1, 1]])
    X = X @ X.T if getattr(kernel, "is_precomputed", False) else X
    y = [*np.arange(6) % k, 7]  # the last label is in no row of positive weight
    problem = ef.Problem(objective, X, y, kernel=kernel, sample_weight=[1, 2, 1, 0, 0, 1, 0])
    found, solved = ef.exact(problem), ef.solve(problem, solver="native")
    assert all(isinstance(value, F) for value in (*found.margins[:6].flat, *found.slacks[:6].flat))
    for name in ("margins", "slacks"):
        ours = getattr(found, name).astype(float)
        assert ours == pytest.approx(getattr(solved, name), abs=1e-9, nan_ok=True)
    assert "proved optimal" in str(found)


def test_the_page_says_when_other_multipliers_are_optimal():
    def page(X):
        return str(ef.exact(ef.Problem(ef.HardMargin(), X, [0, 1, 1], intercept=True)))

    assert "not unique" in page([[0], [1], [1]])
    assert "not unique" not in page([[0], [1], [2]])


def test_the_check_does_not_share_the_matrix_of_the_pivots(monkeypatch):
    hessian = RationalDual.hessian
    monkeypatch.setattr(RationalDual, "hessian", lambda dual: hessian(dual)._replace(denominator=7))
    with pytest.raises(ef.NotCertifiedError, match="failed its proof"):
        ef.exact(ef.Problem(ef.HardMargin(), [[1], [-1]], [1, 0]))


def test_a_kernel_that_cannot_take_fractions_is_told_so():
    class Cauchy(ef.Kernel):
        is_psd = is_rational = True

        def gram(self, A, B):
            return 1 / (1 + cdist(A, B, "sqeuclidean"))

    with pytest.raises(ef.KernelError, match="says is_rational, but its gram fails on arrays"):
        ef.exact(ef.Problem(ef.HardMargin(), [[0], [1]], [0, 1], kernel=Cauchy()))
