"""What is certified of a statement holds for the returned numbers, as the statement was typed."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest
from cvxpy.atoms.affine.wraps import nonneg_wrap
from numpy.testing import assert_allclose

import expfam_cvx as ef
from benchmarks import hunt
from tests.oracle import blobs

pytestmark = pytest.mark.filterwarnings("ignore::expfam_cvx.errors.ExpfamWarning")
exactly = np.vectorize(Fraction, otypes=[object])
LINE = [[0], [1], [2], [3]], [0, 0, 1, 1]


def hinge(m):
    return cp.sum(cp.pos(1 - m.margins))


def program(objective, *limits):
    return ef.Program(minimize=objective, subject_to=limits)


def best(write, X, y, **options):
    """The best answer, proved or not."""
    try:
        return ef.solve(ef.Problem(write, X, y, **{"intercept": y is not None} | options))
    except ef.NotCertifiedError as error:
        return error.best


def certified(*arguments, **options):
    solution = best(*arguments, **options)
    assert solution.certificate.status == "certified"
    return solution


def noisy(seed, m, d):
    random = np.random.default_rng(seed)
    X = random.normal(size=(m, d))
    return X, np.where(X[:, 0] + 0.7 * random.normal(size=m) > 0, 1, -1)


@pytest.mark.parametrize(
    "write",
    [lambda m: program(hinge(m)), lambda m: program(0, m.margins >= 1)],
    ids=["loss", "none"],
)
def test_without_a_regulariser_a_certified_model_fits(write):
    statuses = []
    for seed in range(6):
        X, y = noisy(seed, 15 + 3 * seed, 1)
        solution = best(write, X, y, kernel=ef.RBF())
        statuses.append(solution.certificate.status)
        assert solution.certificate.dual_value <= 0  # RBF separates any distinct points
        if statuses[-1] == "certified":
            assert solution.value == 0
            assert np.min(y * solution.decision_function(X)) >= 1 - 1e-8
    assert {"certified", "uncertified"} <= set(statuses)


@pytest.mark.parametrize("with_slacks", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_a_steep_kink_does_not_magnify_the_rounding(seed, with_slacks):
    def steep(m):
        xi = cp.Variable(m.shape, nonneg=True) if with_slacks else cp.pos(1 - m.margins)
        limits = [m.margins >= 1 - xi] if with_slacks else []
        return program(m.squared_norm / 2 + 1e10 * cp.sum(xi), *limits)

    X, y = blobs(20, d=4, spread=0.2, seed=seed)
    solution = certified(steep, X, y)
    theta = exactly(solution.theta)
    margins = (2 * y - 1) * (exactly(X) @ theta + Fraction(solution.intercept))
    value = theta @ theta / 2 + 10**10 * sum(max(1 - each, 0) for each in margins)
    assert solution.value == pytest.approx(value, rel=1e-9)
    assert solution.value == pytest.approx(certified(ef.HardMargin(), X, y).value, rel=1e-9)


@pytest.mark.parametrize("unit", [1e-30, 1e-12, 1e-6, 1e12])
@pytest.mark.parametrize("loss", [hinge, lambda m: cp.sum(cp.logistic(-m.margins))])
def test_a_column_s_unit_changes_no_optimum(loss, unit):
    def positive(m):
        return program(loss(m), m.theta >= 0)

    X, y = noisy(0, 30, 2)
    plain, scaled = certified(positive, X, y), certified(positive, X * [unit, 1], y)
    assert plain.theta[0] > 0.1
    assert scaled.value == pytest.approx(plain.value, rel=1e-9)


@pytest.mark.parametrize("gamma", [1e-6, 1e-12, 1e-20])
@pytest.mark.parametrize(
    "limit", [lambda m: cp.sum(m.alpha) == 0, lambda m: cp.multiply(m.y, m.alpha) >= 0]
)
def test_the_rank_that_rounding_hides_from_alpha_is_not_forgotten(limit, gamma):
    X, y = noisy(0, 12, 1)
    solution = best(lambda m: program(hinge(m), limit(m)), X, y, kernel=ef.RBF(gamma))
    assert solution.certificate.dual_value <= 0
    assert solution.certificate.status == "uncertified"


def test_nor_is_a_small_column_that_k_has_lost():
    X, y = noisy(0, 20, 2)
    optimum = certified(lambda m: program(hinge(m)), X, y).value
    solution = best(lambda m: program(hinge(m), cp.sum(m.alpha) == 0), X * [1e-12, 1], y)
    assert solution.certificate.dual_value <= optimum * (1 + 1e-9)


@pytest.mark.parametrize("of", ["theta", "alpha"])
def test_columns_that_add_up_to_another_are_dependent(of):
    X, y = noisy(0, 20, 2)
    with_total = np.column_stack([X, X.sum(axis=1)])
    found = certified(lambda m: program(hinge(m) + 0 * cp.sum(getattr(m, of))), with_total, y)
    assert found.value == pytest.approx(certified(lambda m: program(hinge(m)), X, y).value)


@pytest.mark.parametrize("slope", [1e-3, 1e-9])
@pytest.mark.parametrize("is_joint", [False, True])
def test_a_slow_fall_is_followed_to_its_end(is_joint, slope):
    def falling(m):
        t, u = cp.Variable(), cp.Variable()
        tie = 1e8 * cp.abs(t - u) if is_joint else 0
        return program(m.squared_norm + 1e8 * hinge(m) + tie - slope * t, t <= 1e16)

    X, y = noisy(0, 12, 2)
    optimum = certified(ef.SoftMargin(5e7), X, y).value * 2 - slope * 1e16
    claim = best(falling, X, y).certificate
    assert claim.dual_value <= optimum + 1e-9 * abs(optimum)
    assert claim.status == "uncertified" or claim.primal_value == pytest.approx(optimum, rel=1e-6)


def test_a_row_without_terms_is_judged_by_the_rounding_of_its_score():
    def through(m):
        return program(m.squared_norm, m.f == m.targets)

    X = np.linspace(0, 3, 7)[:, None]
    targets = np.sin(np.pi * X[:, 0] / 3) * np.exp(-(X[:, 0] ** 2))  # from 0, over 1e-4, to 1e-20
    solution = certified(through, X, targets, kernel=ef.RBF(2))
    assert_allclose(solution.predict(X), targets, atol=1e-14)


def test_an_optimum_of_zero_where_nothing_is_left():
    def selector(m):
        return program(cp.norm1(m.alpha), cp.abs(m.targets - m.f) <= 2)

    assert certified(selector, LINE[0], [0.0, 1, 3, 2]).value == 0


@pytest.mark.parametrize(
    ("write", "twin"),
    [
        (
            lambda m, t: program(t[0] + hinge(m), cp.SOC(t[0], m.theta)),
            lambda m: cp.norm2(m.theta) + hinge(m),
        ),
        (
            lambda m, t: program(
                m.squared_norm + cp.sum(t), cp.ExpCone(-m.margins[:, 0], 0 * t + 1, t)
            ),
            lambda m: m.squared_norm + cp.sum(cp.exp(-m.margins)),
        ),
        (
            lambda m, t: program(
                m.squared_norm + cp.sum(t), cp.PowCone3D(t, 0 * t + 1, m.f - m.y, 0.25)
            ),
            lambda m: m.squared_norm + cp.sum((m.f - m.y) ** 4),
        ),
        (
            lambda m, t: program(t[0] + hinge(m), cp.diag(t[0] - m.theta) >> 0, m.theta >= -1),
            lambda m: cp.max(m.theta) + hinge(m) + cp.transforms.indicator([m.theta >= -1]),
        ),
        (
            lambda m, t: program(
                sum(cp.quad_over_lin(m.theta[j], t[j]) for j in range(3)) + hinge(m),
                cp.sum(t[:3]) == 0.1,
            ),
            lambda m: 10 * cp.square(cp.norm1(m.theta)) + hinge(m),
        ),
    ],
    ids=["second-order", "exponential", "power", "semidefinite", "0 / 0"],
)
def test_cones_and_the_edges_of_domains_are_evaluated(write, twin):
    X, y = noisy(0, 12, 3)
    found = certified(lambda m: write(m, cp.Variable(12)), X, y)
    assert found.value == pytest.approx(certified(lambda m: program(twin(m)), X, y).value, rel=1e-9)


def test_a_logarithm_of_zero_with_no_weight_is_nothing():
    def poisson(m):
        return program(cp.sum(m.f) - m.targets @ cp.log(m.f))

    # The line through the origin has the mean rate: f = x.
    solution = certified(poisson, [[0], [1], [2]], [0.0, 0, 3])
    assert solution.value == pytest.approx(3 - 3 * np.log(2), rel=1e-9)


def test_a_promised_sign_proves_nothing():
    def promised(m):
        return program(nonneg_wrap(m.squared_norm - cp.sum(m.margins)))

    assert certified(promised, [[-1], [1]], [0, 1]).certificate.dual_value == pytest.approx(-1)


def test_the_variables_have_the_values_of_the_answer_that_is_returned():
    xi = cp.Variable((30, 1), nonneg=True)
    X, y = noisy(3, 30, 1)
    solution = best(lambda m: program(cp.sum(xi) + 1, m.margins >= 1 - xi), X, y)
    assert xi.value.sum() + 1 == pytest.approx(solution.value, rel=1e-14)


def test_a_small_loss_in_which_nothing_cancels_is_not_zero():
    # With |theta| <= 32 the inner margins reach 32, so the optimum is 2 exp(-32) to 14 digits.
    def boxed(m):
        return program(cp.sum(cp.logistic(-m.margins)), cp.abs(m.theta) <= 32)

    solution = best(boxed, [[-2], [-1], [1], [2]], LINE[1])
    is_right = solution.value == pytest.approx(2 * np.exp(-32), rel=1e-6, abs=0)
    assert is_right or solution.certificate.status == "uncertified"


def test_two_pulls_that_cancel_leave_an_optimum_of_zero():
    def slab(m):
        top = cp.Variable()
        outside = cp.sum(cp.pos(m.rho - m.f) + cp.pos(m.f - top))
        return program(m.squared_norm / 2 + outside / 5 + top - m.rho, top >= m.rho)

    assert certified(slab, noisy(0, 18, 4)[0], None, kernel=ef.RBF(0.3)).value == 0


def test_a_scale_may_vanish_with_what_it_divides():
    # A scale this dear is best at 0, which leaves twice the absolute loss.
    def concomitant(m):
        scale, outliers = cp.Variable(nonneg=True), cp.Variable(18)
        fit = cp.quad_over_lin(m.targets - m.f - outliers, scale) + 18 * scale
        return program(m.squared_norm / 2 + fit + 2 * cp.norm1(outliers))

    def absolute(m):
        return program(m.squared_norm / 2 + 2 * cp.norm1(m.targets - m.f))

    X = noisy(0, 18, 4)[0]
    targets = X[:, 0] + 0.6 * np.random.default_rng(9).normal(size=18)
    values = [certified(write, X, targets).value for write in (concomitant, absolute)]
    assert values[0] == pytest.approx(values[1], rel=1e-9)


@pytest.mark.parametrize("gamma", [1e-5, 1e-6])
def test_a_given_matrix_whose_rank_is_unclear_proves_no_loss(gamma):
    X, y = noisy(0, 12, 1)
    K, options = ef.RBF(gamma)(X), {"kernel": ef.Precomputed()}
    for write in (lambda m: program(hinge(m)), lambda m: program(hinge(m), m.alpha[0] <= 1e30)):
        assert best(write, K, y, **options).certificate.dual_value <= 0


def test_a_given_matrix_of_clear_rank_is_its_features():
    X, y = noisy(0, 20, 2)
    given = certified(lambda m: program(hinge(m)), X @ X.T, y, kernel=ef.Precomputed())
    assert given.value == pytest.approx(certified(lambda m: program(hinge(m)), X, y).value)


@pytest.mark.parametrize("unit", [1, 1e4, 1e5, 1e6])
@pytest.mark.parametrize("seed", [10, 12, 25, 29, 35, 60])
def test_weights_that_a_raw_column_blurs_are_not_taken_for_the_optimum(seed, unit):
    random = np.random.default_rng(seed)
    X = random.integers(-2, 3, size=(random.integers(3, 8), 2)) * [1, unit]
    solution = certified(lambda m: program(m.squared_norm / 2 + hinge(m)), X, np.arange(len(X)) % 2)
    truth = ef.exact(solution.problem)
    if np.allclose(X @ solution.theta, X @ truth.theta.astype(float), atol=1e-4):
        assert ef.verify(solution.problem, truth).optimal
    else:
        assert unit >= 1e5
        with pytest.raises(ef.InputError, match="cannot tell which weights"):
            ef.sparsity(solution)


@pytest.mark.parametrize("gamma", [100, 1e3, 1e4])
def test_a_kernel_s_negligible_entries_do_not_set_the_units(gamma):
    X, y = noisy(0, 40, 2)
    problem = ef.Problem(ef.SoftMargin(1), X, y, kernel=ef.RBF(gamma), intercept=True)
    stated = problem.replace(objective=lambda m: program(m.squared_norm / 2 + hinge(m)))
    built_in, found = (ef.sparsity(ef.solve(each)) for each in (problem, stated))
    assert_allclose(found.alpha_max, built_in.alpha_max, atol=1e-8)


def test_a_slice_of_the_hunt():
    outcomes, faults = hunt.hunt(seed=1, count=30, statements=True)
    assert not faults
    assert outcomes["certified"] >= 15


@pytest.mark.parametrize("index", [112, 210, 324, 402, 1601, 2436, 2737, 4375])
def test_what_the_hunt_once_found(index):
    """Spoilt values, underflow, a fall behind dust, false zeros, and rows that nearly coincide."""
    assert hunt.examine(0, index, statements=True)[1] is None


@pytest.mark.parametrize("index", [1133, 1273, 1854, 2501, 4298])
def test_what_it_found_with_another_seed(index):
    """Columns that are nearly dependent, a ray that underflowed, and violations that paid."""
    assert hunt.examine(7, index, statements=True)[1] is None


def test_a_tiny_entry_of_the_kernel_lends_no_vast_unit():
    assert hunt.examine(23, 3223, statements=True)[1] is None


def test_a_broken_linear_row_counts_beside_curved_cones():
    assert hunt.examine(11, 1152, statements=True)[1] is None


def test_the_value_holds_for_the_length_of_theta_as_well_as_of_alpha():
    assert hunt.examine(7, 977, statements=True)[1] is None
