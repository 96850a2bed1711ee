"""Verdicts on regressions, the ball and users' statements, and on exact answers at any scale."""

import re

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from tests.oracle import blobs

# f(x) = x/2 + 1/2 touches the tube at both ends, with the multipliers -1/4, 0 and 1/4.
TUBE = ef.Problem(ef.EpsilonTube(C=1, epsilon=0.5), [[0], [1], [2]], [0, 1, 2], intercept=True)
# f(x) = 0.8 x + 0.7, with the multipliers -0.4 and 0.4.
RIDGE = ef.Problem(ef.LeastSquares(C=1), [[0], [2]], [0.5, 2.5], intercept=True)
# The centre is (4, 1), and the radius 3.
BALL = ef.Problem(ef.EnclosingBall(nu=0.1), [[1, 1], [7, 1], [4, 2]])
SQUARED = ef.Problem(ef.SquaredHinge(3), [[0], [1], [4]], [0, 1, 1], intercept=True)


def one_norm(m):
    return ef.Program(minimize=cp.norm1(m.theta) + 5 * cp.sum(cp.pos(1 - m.margins)))


# The columns are equal, so any theta >= 0 with a sum of 1 is optimal, at b = -1.
TWINS = ef.Problem(one_norm, [[0, 0], [2, 2], [5, 5]], [0, 1, 1], intercept=True)


@pytest.mark.parametrize(
    ("problem", "answer"),
    [
        (TUBE, {"dual_alpha": "-1/4, 0, 1/4", "theta": 0.5, "intercept": 0.5, "support": [0, 2]}),
        (RIDGE, {"dual_alpha": [-0.4, 0.4], "theta": 0.8, "intercept": 0.7}),
        (BALL, {"dual_alpha": [0.5, 0.5, 0], "theta": [4, 1], "support": [0, 1]}),
        (SQUARED, {"dual_alpha": [1.5, 1.5, 0], "geometric_margin": "2/3"}),
        (TWINS, {"theta": [1, 0], "intercept": -1, "dual_alpha": [0.5, 0.5, 0]}),
        (TWINS, {"theta": "1/2, 1/2", "geometric_margin": "√2", "support": [0, 1]}),
        (TWINS, {"theta": [0.33, 0.67], "decimals": 2}),
    ],
)
def test_right_answers(problem, answer):
    assert ef.verify(problem, **answer).optimal


@pytest.mark.parametrize(
    ("problem", "answer", "slips", "words"),
    [
        (TUBE, {"dual_alpha": [0.25, 0, -0.25]}, ("negated",), "which its multiplier of"),
        (TUBE, {"dual_alpha": [-2, 0, 2]}, (), "multiplier -2, beyond its cap of 1"),
        (TUBE, {"dual_alpha": [0.25, 0, 0.25]}, (), "sum to 0.5, but a free intercept"),
        (TUBE, {"theta": 0.25, "intercept": 0.5}, (), "Row 2 has the residual 1, above 0.5,"),
        (TUBE, {"theta": 0.5, "intercept": 0.75}, (), "Row 0 has the residual -0.75, below -0.5"),
        (TUBE, {"theta": 1, "intercept": 1}, (), "residual -1"),
        (RIDGE, {"theta": 1, "intercept": 0.7}, (), "Row 1 has the residual -0.2, which asks"),
        (BALL, {"theta": [8, 2], "rho": 8}, (), "distance of 2 from theta against R² = 52,"),
        (
            SQUARED,
            {"theta": 1, "intercept": -0.75},
            (),
            "margin 0.25, which asks for the multiplier 4.5",
        ),
        (
            TWINS,
            {"theta": [2, -1], "intercept": -1},
            (),
            "objective is 3, but its least value is 1.",
        ),
        (TWINS, {"theta": [1, 3], "intercept": -4}, ("rescaled",), "objective is 4,"),
        (TWINS, {"dual_alpha": [-0.5, 0.5, 0]}, ("signed",), "sum to -0.5"),
    ],
)
def test_wrong_answers_get_true_reasons(problem, answer, slips, words):
    verdict = ef.verify(problem, **answer)
    assert (verdict.optimal, verdict.slips) == (False, slips)
    assert words in verdict.reason
    assert not re.search("[Rr]ow |cap|theta|alpha|rho", str(verdict).partition("verdict")[2])


def test_a_geometric_margin_that_is_not_one_number_is_refused():
    for problem, words in [(TWINS, "Give theta too"), (TUBE, "one flat"), (BALL, "one flat")]:
        with pytest.raises(ef.InputError, match=words):
            ef.verify(problem, geometric_margin=1)


def test_a_statement_over_scores():
    def lee_lin_wahba(m):
        wrong = cp.multiply(1 - np.eye(3)[m.labels], cp.pos(m.scores + 1 / 2))
        level = cp.sum(m.scores, axis=1) == 0
        return ef.Program(minimize=m.squared_norm / 2 + 3 * cp.sum(wrong), subject_to=[level])

    problem = ef.Problem(lee_lin_wahba, *blobs(9, 3), intercept=True)
    twin = ef.solve(problem.replace(X=problem.X[::-1], y=problem.y[::-1]))
    parts = {"dual_alpha": twin.dual_alpha[::-1], "theta": twin.theta, "intercept": twin.intercept}
    assert ef.verify(problem, **parts)
    for name, part in parts.items():
        assert not ef.verify(problem, **{name: part + 0.01 * np.eye(1, 3)[0]})
    assert ef.compare(problem, solvers="CLARABEL").agree


@pytest.mark.parametrize("problem", [TUBE, RIDGE, BALL, SQUARED, TWINS], ids=repr)
def test_compare_agrees_with_each_and_not_with_half_of_it(problem):
    def halved(model):
        program = problem.objective.primal(model)
        return ef.Program(minimize=program.minimize / 2, subject_to=program.constraints)

    verdicts = ef.compare(problem, statements=halved, solvers=["OSQP", "CLARABEL"]).verdicts
    assert verdicts == dict.fromkeys(ef.forms(problem), "agrees") | {"halved": "different"}


def tied(seed):
    """A few rows on a small grid, at a scale from 1e-5 to 1e3."""
    random = np.random.default_rng(seed)
    m, d, k = random.integers(4, 8), random.integers(1, 3), random.integers(2, 5)
    power, C = random.choice([-5, -4, -3, -2, 0, 2, 3]), random.choice([0.01, 0.5, 1, 100])
    X = [[float(f"{cell}e{power}") for cell in row] for row in random.integers(0, 4, (m, d))]
    objective = [ef.SoftMargin(C), ef.SoftMargin(C), ef.Ranking(C), ef.SquaredHinge(C)][seed % 4]
    kernel = ef.Polynomial(2) if random.random() < 0.3 else ef.Linear()
    y, intercept = random.permutation(np.arange(m) % k), random.random() < 0.7
    return ef.Problem(objective, X, y, kernel=kernel, intercept=intercept)


@pytest.mark.filterwarnings("ignore::expfam_cvx.ExpfamWarning")
@pytest.mark.parametrize("seed", [*range(24), 158])
def test_the_exact_answer_is_accepted_at_any_scale(seed):
    problem = tied(seed)
    answer = ef.exact(problem)
    assert ef.verify(problem, answer, support=answer.support)
    assert not ef.verify(problem, dual_alpha=answer.dual_alpha * 99 / 100)


@pytest.mark.parametrize("scale", [1e-3, 1e-4, 1e-5])
def test_margins_far_below_the_one_that_is_asked_for(scale):
    X = np.array([[2], [2], [1], [2]]) * scale
    problem = ef.Problem(ef.SoftMargin(0.5), X, [2, 1, 3, 0], intercept=True)
    answer = ef.exact(problem)
    assert ef.verify(problem, dual_alpha=answer.dual_alpha)
    assert ef.verify(problem, theta=answer.theta)
    assert not ef.verify(problem, theta=answer.theta * 101 / 100)


def lp_machine(m, level=1):
    hinge = cp.sum(cp.pos(level - m.margins))
    return ef.Program(minimize=cp.norm1(m.alpha) + 5 * hinge)


def test_a_statements_alpha_may_be_any_optimal_one():
    # theta = 1 is cheapest from the two rows at 4, in any shares. Row 0 is absent.
    X, y, weights = [[9], [0], [2], [4], [4]], [0, 0, 1, 1, 1], [0, 1, 1, 1, 1]
    problem = ef.Problem(lp_machine, X, y, intercept=True, sample_weight=weights)
    for alpha in ("0 0 0 1/4 0", "0 0 0 1/12 1/6"):
        verdict = ef.verify(problem, primal_alpha=alpha, intercept=-1)
        assert (verdict.optimal, verdict.gap < 1e-9) == (True, True)
        assert verdict.margins[1:] == pytest.approx([1, 1, 3, 3])
    for alpha in ("0 0 1/2 0 0", "0 0 0 1/2 -1/4", "1 0 0 1/4 0"):
        assert ef.verify(problem, primal_alpha=alpha).reason.startswith("primal_alpha[")
    assert ef.verify(problem, primal_alpha=[0, 0, 0, 0.08, 0.17], decimals=2)
    with pytest.raises(ef.InputError, match=r"does not solve for model\.alpha"):
        ef.verify(TWINS, primal_alpha=[0, 0, 1])


@pytest.mark.parametrize("y", [[0, 1, 0, 1], [0, 1, 2, 1]])
def test_a_solution_with_the_same_multipliers_and_another_alpha_is_not_optimal(y):
    problem = ef.Problem(lp_machine, [[0], [1], [3], [4.5]], y, kernel=ef.RBF(1))
    own, wide = ef.solve(problem), ef.solve(problem.replace(objective=lambda m: lp_machine(m, 2)))
    assert ef.verify(problem, own)
    assert ef.verify(problem, dual_alpha=wide.dual_alpha)
    assert not ef.verify(problem, wide)


def test_a_reason_shows_no_rounding_for_a_margin_of_zero():
    X, y = [[-4, 1], [0, 3], [4, 4], [-3, -1], [-4, 2], [-3, 4]], [1, -1, -1, -1, 1, 1]
    problem = ef.Problem(ef.HardMargin(), X, y, intercept=True)
    assert " has margin 0, below 1" in ef.verify(problem, dual_alpha=[0] * 6).reason


def test_rounding_is_not_shown_as_a_margin():
    # The last row's margin is 0.1 + 0.2 - 0.3, and its multiplier should be 2.
    X, y = [[-9, 0, 0], [9, 0, 0], [0.1, 0.2, -0.3]], [0, 1, 1]
    reason = ef.verify(ef.Problem(ef.SquaredHinge(), X, y), theta=[1, 1, 1]).reason
    assert "has the margin 0," in reason
