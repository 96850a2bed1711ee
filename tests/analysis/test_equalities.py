"""The identities hold, their numbers are the ones found by hand, and each of them can fail."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.analysis.identities import checking, likelihoods, margins, outliers, study
from tests.oracle import blobs

OVERLAPPING = blobs(20, spread=1.3)


@pytest.fixture(autouse=True)
def claims_about_the_objectives(monkeypatch):
    """The other models' claims have tests of their own."""
    modules = {module.__name__ for module in (likelihoods, margins, outliers)}
    claims = [claim for claim in checking.CLAIMS if claim.check.__module__ in modules]
    monkeypatch.setattr(checking, "CLAIMS", claims)


def skipped(result):
    assert result.hold
    assert all(bool(row.reason) == (row.holds is None) for row in result)
    return {row.name for row in result if row.holds is None}


@pytest.mark.parametrize("intercept", [False, True])
def test_between_them_two_kernels_check_every_claim(intercept):
    X, y = OVERLAPPING
    options = {"intercept": intercept, "sample_weight": np.resize([1, 2, 0.5, 1, 0], 20)}
    options |= {"C": 3, "sigma2": 0.4, "nu": 0.7}
    assert skipped(ef.identities(X + 3, y, **options)) - {"nu = C"} == {
        "soft = hard margin",
        "margin = hull distance",
        "one-class = ball",
    }
    assert skipped(ef.identities(X, y, kernel=ef.RBF(1), **options)) == {
        "likelihood = entropy",
        "observed = expected",
    }


def test_three_classes_and_no_labels():
    X, y = blobs(18, 3, spread=1.5)
    result = ef.identities(X, y, intercept=True)
    assert {"softmax = sigmoid", "cold limit"} <= skipped(result)
    assert "y has 3" in result["cold limit"].reason
    moments = result["observed = expected"].details
    by_hand = X.T @ np.eye(3)[y]
    assert moments["observed"] == pytest.approx(by_hand[moments["feature"], moments["class"]])
    assert moments["expected"] == pytest.approx(moments["observed"], abs=1e-10)
    assert len(skipped(ef.identities(X, kernel=ef.RBF()))) == len(result) - 4


def test_numbers_by_hand():
    # The hulls are the segments x = 0 and x = 3, so theta = (2/3, 0), and the value is 2/9.
    result = ef.identities([[0, 0], [0, 2], [3, 1], [3, 5]], [0, 0, 1, 1], intercept=True)
    hull, hard = result["margin = hull distance"], result["soft = hard margin"]
    assert (hull.left, hull.right) == pytest.approx((3, 3))
    assert (hard.left, hard.right) == pytest.approx((2 / 9, 2 / 9))
    assert result["cold limit"].right == pytest.approx(0.1 * 4 * np.log(2))
    assert "separated" in result["likelihood = entropy"].reason
    # Two labels on one point: theta = 0, so every slack is 1 and every row is a tie.
    tie = ef.identities([[1], [1]], [0, 1])
    assert (tie["slack >= error"].left, tie["slack >= error"].right) == (1, 1)
    assert tie["likelihood = entropy"].right == pytest.approx(2 * np.log(2))
    assert "ρ = 0" in tie["nu = C"].reason


def skewed(objective):
    """The objective with each parameter off by 1%."""
    return type(objective)(*(0.99 * value for value in dataclasses.astuple(objective)))


@pytest.mark.parametrize(
    ("claim", "call"),
    [
        (likelihoods.softmax_is_sigmoid, 2),
        (likelihoods.moments_differ_by_theta, 1),
        (margins.soft_margin_is_ranking, 2),
        (margins.per_class_is_signed, 2),
        (margins.soft_margin_becomes_hard, 2),
        (margins.nu_margin_is_soft_margin, 2),
        (outliers.one_class_is_novelty, 2),
        (outliers.one_class_is_enclosing_ball, 1),
        (margins.squared_hinge_is_hard_margin, 1),
        (margins.tube_is_soft_margin, 2),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_conversion_that_is_off_by_one_percent_fails(claim, call):
    calls = []

    class Skewed(study.Study):
        def solve(self, objective, **changes):
            calls.append(objective)
            return super().solve(skewed(objective) if len(calls) == call else objective, **changes)

    base = ef.Problem(ef.SoftMargin(), *OVERLAPPING, kernel=ef.RBF(1))
    assert not claim.check(Skewed(base, C=0.5, sigma2=1, nu=0.7)).holds


def test_margins_slacks_and_log_odds_ratio():
    X, y = blobs(18, 3)
    own = np.eye(3, dtype=bool)[y]
    for objective in (ef.SoftMargin(), ef.Ranking(), ef.MAP()):
        solution = ef.solve(ef.Problem(objective, X, y, intercept=True), solver="native")
        scores = X @ solution.theta + solution.intercept
        M = scores[own][:, None] - scores
        log_R = np.where(own, np.inf, M).min(axis=1)
        assert solution.margins == pytest.approx(M)
        assert solution.log_odds_ratio == pytest.approx(log_R)
        if isinstance(objective, ef.MAP):
            p = solution.predict_proba(X)
            assert log_R == pytest.approx(np.log(p[own] / (p * ~own).max(axis=1)))
            assert solution.slacks is None
        else:
            xi = np.maximum(1 - M, 0) * ~own
            xi = xi if isinstance(objective, ef.Ranking) else xi.max(axis=1)
            assert solution.slacks == pytest.approx(xi, abs=1e-10)
            assert solution.value == pytest.approx(np.sum(solution.theta**2) / 2 + xi.sum())


def test_margins_and_slacks_of_two_classes_and_of_novelty():
    binary = ef.solve(ef.Problem(ef.SoftMargin(0.1), [[-1], [2]], ["a", "b"]))
    assert binary.margins == pytest.approx([0.3, 0.6])  # theta = 0.1 (1 + 2)
    assert binary.log_odds_ratio == pytest.approx([0.3, 0.6])
    assert binary.slacks == pytest.approx([0.7, 0.4])
    novelty = ef.solve(ef.Problem(ef.OneClass(0.5), [[1], [2], [5]]))
    assert novelty.margins == pytest.approx(4 / 3 * np.array([1, 2, 5]))  # a = (2/3, 1/3, 0)
    assert novelty.slacks == pytest.approx([4 / 3, 0, 0])


@pytest.mark.parametrize("options", [{"C": 0}, {"sigma2": -1}, {"nu": 2}, {"kernel": "rbf"}])
def test_bad_arguments(options):
    with pytest.raises(ef.InputError, match=next(iter(options))):
        ef.identities(*OVERLAPPING, **options)


def test_the_manual_lists_every_claim():
    manual = (Path(__file__).parents[2] / "docs" / "comparing.md").read_text(encoding="utf-8")
    assert [claim.name for claim in checking.CLAIMS if f"| {claim.name} |" not in manual] == []


@pytest.mark.parametrize(("m", "gamma"), [(30, 3), (60, 30)])
def test_hulls_that_nearly_touch_are_held_only_to_the_digits_of_the_factor(m, gamma):
    X, y = np.linspace(0, 1, m)[:, None], np.arange(m) // 5 % 2
    options = {"kernel": ef.RBF(gamma), "intercept": True}
    hull = ef.identities(X, y, **options)["margin = hull distance"]
    truth = ef.exact(ef.Problem(ef.HardMargin(), X, y, **options), digits=20)
    assert hull.holds
    assert hull.right == pytest.approx(2 * float(truth.geometric_margin), rel=1e-7)
