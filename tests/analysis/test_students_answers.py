"""Answers as students hand them in, to exercises that are worked by hand."""

from itertools import combinations

import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.analysis.verify.answer import Answer
from expfam_cvx.analysis.verify.distances import Optima
from expfam_cvx.analysis.verify.number_parser import read_number, read_numbers
from tests.analysis.optima_oracle import CALTECH
from tests.oracle import blobs

# The boundary is x2 = x1 - 1/2, so theta = (-2, 2) and b = 1. Rows 1, 2, 4 and 5 are on the margin.
X = np.array([[3, 4], [2, 2], [4, 4], [1, 4], [2, 1], [4, 3], [4, 1]])
y = np.array([1, 1, 1, 1, -1, -1, -1])
SEVEN = ef.Problem(ef.HardMargin(), X, y, intercept=True)
# theta = (-1, 1) and b = 0. Row 1 is on the margin, but its multiplier is 0.
FIVE = SEVEN.replace(
    X=[[0, 1], [2, 3], [1, 4], [1, 0], [4, 1]], y=[1, 1, 1, -1, -1], sample_weight=None
)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("-2/3", -2 / 3),
        (" − 2 / 3 ", -2 / 3),
        ("1E-3", 0.001),
        (".5/2.", 0.25),
        ("1/(2√2)", 8**-0.5),
        ("sqrt(2)/4", 8**-0.5),
        ("1/(2*SQRT(2))", 8**-0.5),
        ("-(1+√5)/2", -(1 + 5**0.5) / 2),
        ("1-2-3", -4),
        ("8/4/2", 1),
        ("3.(6)", 11 / 3),
        ("1/0.(09)", 11),
        ("2/root(10)", 0.4**0.5),
        ("√½", 0.5**0.5),
        ("1/⅜", 8 / 3),
        ("2(1 + √2)", 2 + 8**0.5),
        ("2(√2)", 8**0.5),
        ("√2·3", 18**0.5),
        ("2·10^-1", 0.2),
        ("1e-05", 0.00001),
        (f"{'3' * 5000}/{'9' * 5000}", 1 / 3),
    ],
    ids=lambda each: str(each)[:16],
)
def test_a_typed_number(text, value):
    assert read_number("it", text) == pytest.approx(value, rel=1e-15)


@pytest.mark.parametrize(
    "text",
    [
        *("", "1/0", "0/0", "√-1", "1/2√2", "1 1/2", "1½", "(1", "1)", "2^", "nan", "x", "1,5"),
        *("0.1(6)", "2(1/2)", "0.67 (2/3)", "0.63(√10/5)", "2 0.(3)", "2026-01-02", "1 -1", "0·5"),
        *("+-1", "--1", "2^1/2", "√1/2"),
        *("open('made', 'w')", "(" * 5000, "1e9999999999999999999999"),
    ],
    ids=lambda text: text[:16],
)
def test_what_is_not_a_number_is_refused(text):
    with pytest.raises(ef.InputError, match=r"theta has .* not a number"):
        ef.verify(SEVEN, theta=[text, 1])


def test_typed_lists():
    for text in ("1/2,-1", "(1/2, -1)", "[0.5 -1]", "1 / 2  -1", "(1/(2) , (-1))", "1 - 1/2, -1,"):
        assert read_numbers("it", text) == [0.5, -1]
    assert read_numbers("it", "(1, -2) / 2") == read_numbers("it", "1/2 (1, -2)") == [0.5, -1]
    for text in ("1,2;3,4", "1 2\r\n3 4\n", "[[1, 2], [3, 4]]", "[[1 2]\n [3 4]]"):
        assert read_numbers("it", text) == [[1, 2], [3, 4]]
    assert ef.verify(SEVEN, theta="(-2, 4/2)", intercept="1", geometric_margin="1/(2√2)")


@pytest.mark.parametrize(
    ("answer", "slips"),
    [
        ({"theta": [-1, 1], "intercept": 0.5}, ("rescaled",)),
        ({"theta": [-4, 4], "intercept": 2}, ("rescaled",)),
        ({"theta": [-1, 1]}, ("rescaled",)),
        ({"theta": "-1/√2, 1/√2", "intercept": "1/√8"}, ("rescaled",)),
        ({"theta": [-0.707, 0.707], "intercept": 0.354, "decimals": 3}, ("rescaled",)),
        ({"theta": [-0.707, 0.707], "intercept": 0.354}, ("rescaled", "rounded")),
        ({"theta": [2, -2], "intercept": -1}, ("labels swapped",)),
        ({"theta": [1, -1], "intercept": -0.5}, ("labels swapped", "rescaled")),
        ({"theta": [-1, 1], "intercept": -0.5}, ("intercept flipped", "rescaled")),
        ({"theta": [-0.707, 0.707], "intercept": 0.356, "decimals": 3}, ()),
        ({"theta": [-1, 1], "intercept": 0.4}, ()),
        ({"theta": [-1.99, 1.99], "intercept": 0.99, "decimals": 2}, ()),
        ({"theta": [0, 0], "intercept": 0}, ()),
        ({"geometric_margin": "1/√2"}, ("full width",)),
        ({"geometric_margin": 0.354}, ("rounded",)),
        ({"geometric_margin": 0.5}, ()),
        ({"support": [2, 3, 5, 6]}, ("counted from 1",)),
        ({"support": [2, 7]}, ()),
    ],
    ids=str,
)
def test_slips_and_no_gap_of_zero(answer, slips):
    verdict = ef.verify(SEVEN, **answer)
    assert (verdict.optimal, verdict.slips) == (False, slips)
    assert verdict.gap > 1e-9
    assert "0.0e+00" not in str(verdict)


def test_a_fault_that_is_too_fine_for_the_gap_is_shown_without_it():
    verdict = ef.verify(FIVE, theta=np.array([-1, 1]) * (1 - 1e-7), intercept=0)
    assert (verdict.optimal, 0 < verdict.gap < 1e-9, "gap" in str(verdict)) == (False, True, False)


def test_any_optimum_may_be_rescaled():
    # theta = 0.2, and b is anywhere from -1.2 to 0.4.
    loose = ef.Problem(ef.SoftMargin(C=0.1), [[1], [3]], [0, 1], intercept=True)
    found = [ef.verify(loose, theta=[1], intercept=b).slips for b in (-6.1, -6, 2)]
    assert found == [(), ("rescaled",), ("rescaled",)]
    for problem in (
        ef.Problem(ef.SoftMargin(), *blobs(12, 3), intercept=True),
        SEVEN.replace(objective=ef.NuMargin(0.5)),
    ):
        s = ef.solve(problem)
        parts = {"theta": 7 * s.theta, "intercept": 7 * s.intercept, "rho": s.rho and 7 * s.rho}
        assert ef.verify(problem, **parts).slips == ("rescaled",)


def supports(problem):
    rows = range(len(problem.X))
    subsets = (each for size in (1, 2, 3, 4, 5) for each in combinations(rows, size))
    optima = Optima(ef.solve(problem))
    return {each for each in subsets if optima.admits(Answer(support=np.array(each)))}


def test_every_right_support_and_no_other():
    # With t from 0 to 3, the multipliers of rows 1, 2, 4 and 5 are t + 1, 3 - t, t and 4 - t.
    assert supports(SEVEN) == {(1, 2, 5), (1, 4, 5), (1, 2, 4, 5)}
    assert supports(CALTECH) == {(1, 2, 3, 4), (1, 2, 3, 5), (1, 2, 3, 4, 5)}
    assert supports(FIVE) == {(0, 3), (0, 1, 3)}


def test_what_is_said_of_a_support():
    assert "with no multiplier: 1." in ef.verify(FIVE, support={0, 1, 3}).reason
    assert ef.verify(FIVE, support=np.array([1, 0, 0, 1, 0]) > 0)
    for rows, row, words in [
        ([1, 2], 5, "Row 5 is left out"),
        ("0 1 2 5", 0, "Row 0 is not a support vector"),
        ([1, 5], 2, "No optimum has multipliers on just these rows"),
        ([], 1, "Row 1 is left out"),
    ]:
        verdict = ef.verify(SEVEN, support=rows)
        assert (verdict.condition, verdict.row) == ("support", row)
        assert words in verdict.reason
    for rows in ([-1], [8], [1.5]):
        with pytest.raises(ef.InputError, match="numbered 0 to 6"):
            ef.verify(SEVEN, support=rows)


def test_the_geometric_margin_under_a_kernel_and_under_nu():
    assert ef.verify(CALTECH, geometric_margin=(2 * ef.solve(CALTECH).value) ** -0.5)
    # Both multipliers are at their cap, so every rho from theta = 1 upwards is optimal.
    two = ef.Problem(ef.NuMargin(1), [[-1], [1]], [0, 1])
    assert [ef.verify(two, geometric_margin=it).optimal for it in (0.9, 1, 3)] == [0, 1, 1]


@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
def test_without_a_boundary_there_is_no_geometric_margin():
    verdict = ef.verify(ef.Problem(ef.SoftMargin(), [[1], [1]], [0, 1]), geometric_margin=1)
    assert verdict.reason == "The optimal theta is 0, so there is no margin to measure."


def test_a_solution_is_an_answer():
    assert ef.verify(SEVEN, ef.solve(SEVEN), support=[1, 2, 4, 5])
    assert ef.verify(CALTECH, ef.exact(CALTECH))
    assert ef.verify(SEVEN, ef.solve(SEVEN.replace(objective=ef.SoftMargin(100))))
    assert not ef.verify(SEVEN, ef.solve(SEVEN.replace(objective=ef.SoftMargin(1))))
    assert ef.verify(SEVEN, ef.exact(SEVEN.replace(y=-y))).slips == ("labels swapped",)
    for other, words in [(FIVE, "other data"), (SEVEN.replace(kernel=ef.RBF(1)), "kernel is RBF")]:
        with pytest.raises(ef.InputError, match=words):
            ef.verify(SEVEN, ef.solve(other))


def test_each_points_margin_and_slack():
    verdict = ef.verify(SEVEN, theta=[-1, 1], intercept=0.25)
    assert verdict.margins == pytest.approx([1.25, 0.25, 0.25, 3.25, 0.75, 0.75, 2.75])
    assert verdict.slacks == pytest.approx([0, 0.75, 0.75, 0, 0.25, 0.25, 0])
    assert verdict.distances == pytest.approx(verdict.margins / 2**0.5)
    assert "2 1 0.25 0.75" in " ".join(str(verdict).split())
    assert list(verdict.to_frame()["number"]) == ["theta[0]", "theta[1]", "intercept"]
    assert ef.verify(SEVEN, support=[1]).margins is None
    stray = ef.verify(FIVE.replace(intercept=False), theta=[-1, 1], intercept=1)
    assert stray.margins == pytest.approx([2, 2, 4, 0, 2])
