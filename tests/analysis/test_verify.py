"""Verdicts, against rounded optima, linear programs from the definition, and hand arithmetic."""

from fractions import Fraction as F

import numpy as np
import pytest
from sklearn.svm import SVC, SVR, NuSVC, OneClassSVM

import expfam_cvx as ef
from tests.analysis.optima_oracle import CALTECH, Optima, degenerate
from tests.oracle import LABELLED, UNLABELLED, blobs

pytestmark = pytest.mark.filterwarnings("ignore:The optimal weights are 0")

# f(x) = x - 2, and the multipliers are 0, 1/2, 1/2, 0.
LINE = ef.Problem(ef.SoftMargin(C=2), [[0], [1], [3], [5]], [0, 0, 1, 1], intercept=True)


def check_rounding(solution, psi, own, seed):
    """Accept exactly what has an optimum within half a unit of the last decimal."""
    optima, rng = Optima(solution, psi, own), np.random.default_rng(seed)
    ends = [optima.point(rng.random(optima.rival.size) - 0.3) for _ in range(2)]
    alpha, decimals = 0.3 * ends[0] + 0.7 * ends[1], int(rng.integers(1, 5))
    assert ef.verify(solution.problem, dual_alpha=ends[0]).optimal
    rounded = np.round(alpha, decimals)
    assert ef.verify(solution.problem, dual_alpha=rounded, decimals=decimals).optimal
    at = rng.choice(np.flatnonzero(alpha)) if alpha.any() else 0
    rounded.flat[at] += rng.choice([-1, 1, 2]) * 10.0**-decimals
    verdict = ef.verify(solution.problem, dual_alpha=rounded, decimals=decimals)
    assert verdict.optimal == optima.has_point_within(rounded, 0.5 * 10.0**-decimals + 1e-10)
    assert verdict.optimal == verdict.reason.startswith("The answer agrees")


@pytest.mark.parametrize("case", [case for seed in range(50, 58) if (case := degenerate(seed))])
def test_the_allowance_is_half_a_unit(case):
    check_rounding(*case, seed=0)


def test_both_ends_of_a_segment_and_nothing_past_them():
    ends = np.array(
        [
            [0, F(5, 27), F(11, 9), F(8, 9), 0, F(14, 27), 0],
            [0, F(11, 9), F(5, 27), F(8, 9), F(14, 27), 0, 0],
        ]
    )
    for alpha in (*ends, ends.sum(axis=0) / 2):
        verdict = ef.verify(CALTECH, dual_alpha=alpha)
        assert verdict.optimal
        assert verdict.intercept == pytest.approx(-5 / 3)
        assert verdict.gap < 1e-12
    past = ef.verify(CALTECH, dual_alpha=ends[0] + (ends[0] - ends[1]) / 10**7)
    assert (past.optimal, past.condition, past.row) == (False, "sign", 4)
    assert not ef.verify(CALTECH, dual_alpha=np.round(ends[0].astype(float), 6))


@pytest.mark.parametrize("objective", LABELLED + UNLABELLED, ids=repr)
def test_every_part_of_every_objective(objective):
    X, y = blobs(18, 3, spread=0.25 if isinstance(objective, ef.HardMargin) else 2)
    data = (X, y) if objective.labelled else (X + 3,)
    problem = ef.Problem(objective, *data, intercept=objective.labelled)
    solution, names = ef.solve(problem), ["dual_alpha", "theta"]
    names += ["intercept"] * problem.intercept + ["rho"] * bool(
        problem.objective.structure(1).total
    )
    exact = {name: getattr(solution, name) for name in names}
    assert ef.verify(problem, **exact).optimal
    rounded = {name: np.round(part, 3) for name, part in exact.items()}
    assert ef.verify(problem, **rounded, decimals=3).optimal
    for name in names[:2]:
        wrong = rounded[name].copy()
        wrong.flat[wrong.argmax()] += 0.003
        assert not ef.verify(problem, **{name: wrong}, decimals=3).optimal


@pytest.mark.parametrize(
    ("answer", "condition", "row"),
    [
        ({"dual_alpha": [-0.25, 0.75, 0.5, 0]}, "sign", 0),
        ({"dual_alpha": [0, 3, 2, 1]}, "cap", 1),
        ({"dual_alpha": [0, 0.5, 0.6, 0]}, "balance", None),
        ({"dual_alpha": [0.2, 0.2, 0.4, 0], "intercept": -2}, "complementary slackness", 0),
        ({"dual_alpha": [0, 0.5, 0.5, 0], "theta": [1.1]}, "stationarity", None),
        ({"theta": [0.8], "intercept": -1.8}, "margin", 2),
        ({"dual_alpha": [0, 0.51, 0.5, 0], "decimals": 2}, "distance", 1),
    ],
)
def test_names_the_condition_and_the_row(answer, condition, row):
    verdict = ef.verify(LINE, **answer)
    assert (verdict.optimal, verdict.condition, verdict.row) == (False, condition, row)
    said = " ".join(str(verdict).split())
    assert row is None or f"reason Point {row + 1} " in said or f"reason α{'₁₂₃₄'[row]} is" in said


def test_the_gap_of_a_wrong_answer():
    # theta = 1/2 and b = -1 pay 1/8 + 2 (1/2 + 1/2), and the dual is 1/2 - 1/8.
    verdict = ef.verify(LINE, dual_alpha=[0, 0.25, 0.25, 0], intercept=-1)
    assert verdict.gap == pytest.approx(1 - 3 / 17)


def test_slips():
    plain = LINE.replace(intercept=False)
    novelty = ef.Problem(ef.OneClass(nu=0.75), [[1], [2], [3], [4]])
    prior = LINE.replace(objective=ef.MAP(sigma2=3))
    three = ef.Problem(ef.SoftMargin(), *blobs(9, 3))
    for problem, answer, slips in [
        (LINE, {"dual_alpha": [0, -0.5, 0.5, 0]}, ("signed",)),
        (LINE, {"dual_alpha": [0, 1, 1, 0]}, ("doubled",)),
        (LINE, {"dual_alpha": [0, 1, -1, 0]}, ("signed", "doubled")),
        (LINE, {"theta": [1], "intercept": 2}, ("intercept flipped",)),
        (LINE, {"dual_alpha": ef.solve(plain).dual_alpha}, ("intercept left out",)),
        (plain, {"theta": [1], "intercept": -2}, ("intercept added",)),
        (novelty, {"dual_alpha": [1, 1, 1, 0]}, ("scaled by nu m",)),
        (prior, {"dual_alpha": ef.solve(prior).primal_alpha}, ("signed", "scaled by sigma2")),
        (three, {"dual_alpha": ef.solve(three).primal_alpha}, ("signed",)),
        (LINE, {"dual_alpha": [0, 0.7, 0.7, 0]}, ()),
    ]:
        verdict = ef.verify(problem, **answer)
        assert (verdict.optimal, verdict.slips) == (False, slips)


def test_any_intercept_in_the_range():
    # Both rows are at the cap, so theta = 0.2, and they keep their slack while -1.2 <= b <= 0.4.
    problem = ef.Problem(ef.SoftMargin(C=0.1), [[1], [3]], [0, 1], intercept=True)
    verdicts = [ef.verify(problem, intercept=b).optimal for b in (-1.21, -1.2, 0, 0.4, 0.41)]
    assert verdicts == [False, True, True, True, False]


def test_any_theta_with_the_greatest_likelihood():
    X, y = blobs(30, 3, spread=1.5)
    problem = ef.Problem(ef.MaxLikelihood(), np.column_stack([X, np.ones(30)]), y, intercept=True)
    solution, shift = ef.solve(problem), np.array([1, 2, 4])
    theta = solution.theta - solution.theta[:, :1] + np.outer([0, 0, 1], shift)
    assert ef.verify(problem, theta=theta, intercept=solution.intercept - shift).optimal
    assert not ef.verify(problem, theta=theta, intercept=solution.intercept).optimal


def test_an_ill_conditioned_optimum_found_in_another_order():
    X, y = blobs(60, spread=1.2)
    problem = ef.Problem(ef.SoftMargin(C=1e5), X, y, kernel=ef.RBF(0.05), intercept=True)
    alpha = ef.solve(problem.replace(X=X[::-1], y=y[::-1]), solver="native").dual_alpha[::-1]
    assert ef.verify(problem, dual_alpha=alpha).optimal
    assert not ef.verify(problem, dual_alpha=alpha * (1 - 1e-6)).optimal


@pytest.mark.parametrize(
    ("estimator", "objective", "kernel"),
    [
        (SVC(C=2, gamma=0.5), ef.SoftMargin(2), ef.RBF(0.5)),
        (SVC(kernel="poly", degree=2, gamma=1, coef0=1), ef.Ranking(), ef.Polynomial(2)),
        (NuSVC(nu=0.6, gamma="auto"), ef.NuMargin(0.6), ef.RBF(0.5)),
        (OneClassSVM(nu=0.3, gamma=0.5), ef.OneClass(0.3), ef.RBF(0.5)),
    ],
)
def test_audits_scikit_learn(estimator, objective, kernel):
    X, y = blobs(30)
    weights, y = np.resize([1, 2, 0, 1, 0.5], 30), y if objective.labelled else None
    options = {"kernel": kernel, "intercept": objective.labelled, "sample_weight": weights}
    problem = ef.Problem(objective, X, y, **options)
    loose = ef.verify(problem, estimator.set_params(tol=0.05).fit(X, y, weights), decimals=3)
    tight = ef.verify(problem, estimator.set_params(tol=1e-9).fit(X, y, weights), decimals=3)
    assert (loose.optimal, tight.optimal) == (False, True)
    assert tight.gap < 1e-5 < loose.gap < 0.5


def test_says_when_the_estimator_solved_another_problem():
    X, y = blobs(20)
    problem = ef.Problem(ef.SoftMargin(), X, y, kernel=ef.RBF(), intercept=True)
    assert ef.verify(problem, SVC().fit(X, y)).gap < 1e-2
    for estimator, message in [
        (SVC(C=3, gamma=2).fit(X, y), r"SoftMargin\(C=3\), not .*kernel is RBF\(gamma=2.0\)"),
        (SVC(class_weight={0: 2}).fit(X, y), "class weights"),
        (SVC().fit(X[::-1], y[::-1]), "other data"),
        (SVC().fit(X, 1 - y), "another label"),
        (SVC().fit(X[1:], y[1:]), "shape"),
        (SVC().fit(X, np.arange(20) % 3), "each pair"),
        (OneClassSVM().fit(X), "it is OneClass"),
        (SVR().fit(X, y), "it is EpsilonTube"),
        (SVC(), "Expected a fitted"),
    ]:
        with pytest.raises(ef.InputError, match=message):
            ef.verify(problem, estimator)
    with pytest.raises(ef.InputError, match="intercept=True"):
        ef.verify(problem.replace(intercept=False), SVC().fit(X, y))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({}, "nothing to verify"),
        ({"dual_alpha": [0.5, 0.5]}, "a value for each row"),
        ({"dual_alpha": [0, np.nan, 0, 0]}, "NaN in row 1"),
        ({"theta": [1, -2]}, "without the intercept"),
        ({"theta": [1], "decimals": 0.01}, "whole number"),
        ({"rho": 1}, "does not solve for rho"),
        ({"estimator": SVC(), "theta": [1]}, "not both"),
    ],
)
def test_bad_input(answer, message):
    with pytest.raises(ef.InputError, match=message):
        ef.verify(LINE, **answer)


def test_rounding_that_was_not_declared_is_named():
    problem = ef.Problem(ef.HardMargin(), [[1], [4]], [0, 1], intercept=True)  # 2/9 each
    verdict = ef.verify(problem, dual_alpha=[0.22, 0.22], intercept=-1.67)
    assert (verdict.optimal, verdict.slips) == (False, ("rounded",))
    assert "give decimals" in " ".join(str(verdict).split())
    assert not ef.verify(problem, dual_alpha=[0.23, 0.23]).slips
    assert not ef.verify(problem, dual_alpha=[0.22, 0.22], decimals=3).slips
    assert not ef.verify(problem, theta=[1]).slips


@pytest.mark.parametrize(
    ("decimals", "ending"),
    [(None, "within the precision of float64"), (1, "1 decimal place"), (2, "2 decimal places")],
)
def test_an_optimal_answer_has_a_reason_too(decimals, ending):
    verdict = ef.verify(LINE, dual_alpha=[0, 0.5, 0.5, 0], decimals=decimals)
    assert verdict.reason == f"The answer agrees with an optimum to {ending}."
    assert verdict.reason in str(verdict)
    assert (verdict.condition, verdict.row) == (None, None)


@pytest.mark.parametrize("decimals", [None, 2, 3])
def test_the_quoted_margin_is_the_one_found_by_hand(decimals):
    # theta = (3/4, 1/2), so the free rows ask for b = -5/4 and b = 0.
    X, y = [[0, 0], [3, 0], [0, 2], [-1, -1], [3, 2]], [-1, 1, 1, -1, 1]
    problem = ef.Problem(ef.SoftMargin(C=0.5), X, y, intercept=True)
    verdict = ef.verify(problem, dual_alpha=[0.5, 0.25, 0.25, 0, 0], decimals=decimals)
    assert verdict.intercept == pytest.approx(-0.625)
    assert verdict.reason.startswith(("Row 1 has margin 1.625,", "Row 2 has margin 0.375,"))


def test_a_multiplier_just_below_its_cap_shows_its_digits_and_names_decimals():
    problem = ef.Problem(ef.SoftMargin(C=2), [[0], [0.5]], [0, 1], intercept=True)  # both are 2
    alpha = [2 - 1e-7 / 3] * 2
    verdict = ef.verify(problem, dual_alpha=alpha)
    reason = verdict.reason
    assert "α₁ 1.99999997 2 " in " ".join(str(verdict).split())
    assert "its multiplier of 1.99999997 is not at the cap of 2." in reason
    assert reason.endswith("give decimals=7 to allow that.")
    assert ef.verify(problem, dual_alpha=alpha, decimals=7)
    assert not ef.verify(problem, dual_alpha=alpha, decimals=8)
    assert "decimals" not in ef.verify(problem, dual_alpha=[1.5, 1.5]).reason
