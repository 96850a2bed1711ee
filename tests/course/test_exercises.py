"""Exercises meet what was asked, by the optimality conditions worked out here in fractions."""

from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.course.exercises import search
from expfam_cvx.course.exercises.demands import Demands
from tests import machines

HARD, SOFT = ef.HardMargin(), ef.SoftMargin(1)


def signed_gram(problem):
    X, y = problem.X.astype(int), problem.y
    gram = X @ X.T if problem.kernel == ef.Linear() else (X @ X.T + 1) ** 2
    return gram * np.outer(y, y)


def margins(exercise):
    answer, y = exercise.answer, exercise.problem.y
    return signed_gram(exercise.problem) @ answer.dual_alpha + y * answer.intercept


def are_dependent(problem, rows):
    """Whether the multipliers of these rows can move without changing theta or their balance."""
    system = np.vstack([signed_gram(problem)[np.ix_(rows, rows)], problem.y[rows]])
    return np.linalg.matrix_rank(system) < len(rows)


@pytest.mark.parametrize(
    ("objective", "options"),
    [
        (HARD, {"support": 3}),
        (HARD, {"kernel": ef.Polynomial(2), "support": 3}),
        (HARD, {"features": 3, "points": 5, "denominator": 4, "grid": 2}),
        (SOFT, {"slack": True, "points": 7}),
        (SOFT, {"slack": False, "features": 1}),
    ],
)
def test_each_variant_is_as_asked(objective, options):
    exam = ef.exercises(objective, count=4, intercept=True, **options)
    cap = getattr(objective, "C", np.inf)
    assert len({frozenset(map(tuple, each.problem.X)) for each in exam}) == 4
    for each in exam:
        X, a, M = each.problem.X, each.answer.dual_alpha, margins(each)
        assert len(np.unique(X, axis=0)) == options.get("points", 6)
        assert np.array_equal(X, X.round().clip(-options.get("grid", 4), options.get("grid", 4)))
        assert a @ each.problem.y == 0
        assert all(M[a == 0] > 1)
        assert all(M[(a > 0) & (a < cap)] == 1)
        assert all(M[a == cap] <= 1)
        assert any(M < 1) == options.get("slack", False)
        assert np.count_nonzero(a) == options.get("support", np.count_nonzero(a))
        assert cap < np.inf or not are_dependent(each.problem, np.flatnonzero(a))
        numbers = [*a, each.answer.intercept]
        assert max(Fraction(n).denominator for n in numbers) <= options.get("denominator", 12)


@pytest.mark.parametrize("options", [{}, {"support": 4}, {"support": 4, "bound": 1}])
def test_variants_are_equally_hard(options):
    exam = ef.exercises(SOFT, count=6, intercept=True, slack=True, **options)
    alphas = [each.answer.dual_alpha for each in exam]
    ((support, bound),) = {(sum(a > 0), sum(a == 1)) for a in alphas}
    assert (support, bound) == (options.get("support", support), options.get("bound", bound))


def test_no_margin_comes_twice_while_others_are_to_be_found():
    exam = ef.exercises(HARD, count=15, intercept=True, support=3)
    assert len({each.answer.theta @ each.answer.theta for each in exam}) == 15


@pytest.mark.parametrize("objective", [ef.EpsilonTube(1, 0.5), ef.LeastSquares(1)])
def test_regressions(objective):
    for each in ef.exercises(objective, count=3, intercept=True):
        X, a, w = each.problem.X.astype(int), each.answer.dual_alpha, each.answer.theta
        residuals = np.array(list(map(Fraction, each.problem.y))) - X @ w - each.answer.intercept
        assert (list(a @ X), sum(a)) == (list(w), 0)
        if isinstance(objective, ef.LeastSquares):
            assert list(a) == list(2 * residuals)
        else:
            assert all(abs(residuals[a == 0]) < 0.5)
            assert all((np.sign(a) * residuals)[(a != 0) & (abs(a) < 1)] == 0.5)
            assert all((np.sign(a) * residuals)[abs(a) == 1] >= 0.5)
        assert max(number.denominator for number in a) <= 12


def test_three_classes():
    for each in ef.exercises(HARD, count=2, classes=3, intercept=True):
        X, a = each.problem.X.astype(int), each.answer.dual_alpha
        is_own = each.problem.y[:, None] == [1, 2, 3]
        pulls = is_own * a.sum(axis=1, keepdims=True) - a
        scores = X @ X.T @ pulls + each.answer.intercept
        leads = scores[is_own][:, None] - scores
        assert list(pulls.sum(axis=0)) == [0, 0, 0]
        assert all(leads[a > 0] == 1)
        assert all(leads[~is_own] >= 1)


def test_each_variant_gets_a_new_point_off_the_boundary():
    for each in ef.exercises(HARD, count=4, intercept=True, ask=["prediction"]):
        f = each.at.astype(int) @ each.answer.theta + each.answer.intercept
        assert each.at.tolist() not in each.problem.X.tolist()
        assert each.part("prediction").key == str(np.sign(f))


def test_new_points_may_be_given_and_by_default_have_either_label():
    exam = ef.exercises(HARD, count=2, ask=["score"], at=[[1, 2], [3, 4]])
    assert [each.at.tolist() for each in exam] == [[1, 2], [3, 4]]
    exam = ef.exercises(ef.EnclosingBall(), count=12, ask=["prediction"])
    assert 3 <= [each.part("prediction").key for each in exam].count("normal") <= 9


def test_a_hardness_that_nobody_asked_for_is_no_reason_to_refuse(monkeypatch):
    monkeypatch.setattr(search, "PATIENCE_FOR_SPREAD", 10)
    monkeypatch.setattr(search, "PATIENCE_FOR_HARDNESS", 30)
    options = {"count": 8, "points": 3, "features": 1, "grid": 2}
    with pytest.warns(ef.ExpfamWarning, match="Only the first . variants are equally hard"):
        assert len(ef.exercises(SOFT, **options)) == 8


def test_alpha_is_not_unique_on_purpose():
    for each in ef.exercises(HARD, count=4, intercept=True, unique=False, support=4):
        rows = np.flatnonzero(margins(each) == 1)
        assert len(rows) == 4
        assert are_dependent(each.problem, rows)


def test_a_seed_fixes_the_exam_and_a_larger_count_extends_it():
    def points(**options):
        return [each.problem.X.tolist() for each in ef.exercises(HARD, **options)]

    assert points(count=3, seed=5)[:2] == points(count=2, seed=5) != points(count=2, seed=6)


@pytest.mark.parametrize(
    ("objective", "options", "message"),
    [
        (HARD, {"slack": True}, "allows no slack"),
        (HARD, {"support": 4, "intercept": True}, "More than 3 support vectors"),
        (HARD, {"support": 1, "intercept": True}, "each class has a support vector"),
        (SOFT, {"support": 7}, "cannot hold 7"),
        (SOFT, {"grid": 1, "points": 10}, "9 nodes"),
        (SOFT, {"points": 21}, "20 at most"),
        (SOFT, {"count": 10**6}, "2,000 variants at most"),
        (SOFT, {"seed": -1}, "seed"),
        (SOFT, {"kernel": ef.RBF(1)}, "in fractions"),
        (SOFT, {"kernel": ef.Polynomial(2, "scale")}, "differ between variants"),
        (ef.MAP(), {}, "in fractions"),
        (ef.LeastSquares(), {"classes": 3}, "has no classes"),
        (HARD, {"classes": 3, "support": 2, "intercept": True}, "ask for 3 or more"),
        (SOFT, {"kernel": ef.Precomputed()}, "no Gram matrix"),
        (ef.LeastSquares(), {"ask": ["leave_one_out"]}, "above 144 once a point was left out"),
        (HARD, {"bound": 1}, "no slack or bound"),
        (SOFT, {"bound": 4, "support": 3}, "too few support vectors"),
        (SOFT, {"ask": ["b"]}, "cannot be asked for b. The problem has no intercept"),
        (SOFT, {"ask": ["w"], "at": [1, 2]}, "neither its score nor its prediction"),
        (ef.SoftMargin(0.01), {}, "C = 1/100, some alpha has a denominator of 100"),
        (ef.SoftMargin(0.35), {"slack": True}, "a denominator of 20"),
        (ef.Ranking(0.35), {"bound": 1, "classes": 3}, "a denominator of 20"),
        (ef.NuMargin(0.5), {"points": 20}, "20 points and a bound of 1/20"),
        (ef.OneClass(0.7), {"slack": True}, "a bound of 5/21, some alpha has a denominator of 21"),
        (SOFT, {"slack": True, "support": 2, "intercept": True}, "intercept a range"),
        (HARD, {"unique": False, "support": 2, "intercept": True}, "only one optimal alpha. Ask"),
        (SOFT, {"slack": True, "bound": 0}, "slack is a bound support vector"),
        (SOFT, {"support": 5, "bound": 1, "intercept": True}, "More than 3 free support vectors"),
        (SOFT, {"support": 3, "bound": 2, "intercept": True}, "the only free one"),
        (SOFT, {"support": 3, "bound": 3, "intercept": True}, "must be even"),
        (ef.SquaredHinge(1), {"bound": 1}, "no alpha has a bound"),
        (ef.SquaredHinge(1), {"slack": False}, "each support vector has slack"),
        (ef.LeastSquares(), {"unique": False}, "only one optimal alpha"),
        (ef.NuMargin(0.5), {"support": 2}, "at least 3 are support vectors"),
        (ef.OneClass(0.5), {"support": 5, "bound": 3}, "at most 2 can be bound beside a free"),
        (ef.SquaredHinge(0.001), {}, "found no such exercise.* denominator above 12"),
        (
            HARD,
            {"count": 4, "points": 2, "features": 1, "grid": 1, "intercept": True},
            "only 3 sets of 2 points, too few for 4 variants",
        ),
        (  # only neighbours have a whole alpha, 2 / distance²
            HARD,
            {"count": 5, "points": 2, "features": 1, "grid": 2, "denominator": 1}
            | {"intercept": True},
            "found only 4 such",
        ),
    ],
)
def test_an_impossible_request_is_refused(objective, options, message, monkeypatch):
    monkeypatch.setattr(search, "PATIENCE", 60)
    monkeypatch.setattr(search, "PATIENCE_FOR_SPREAD", 6)
    monkeypatch.setattr(search, "PATIENCE_FOR_HARDNESS", 18)
    with pytest.raises(ef.InputError, match=message):
        ef.exercises(objective, **options)


def test_rivals_may_share_a_bound_in_simpler_fractions():
    """7/20 is 1/4 + 1/10, so with three classes it does not rule out slack."""
    usual = {"kernel": ef.Linear(), "intercept": False, "points": 6, "features": 2, "grid": 4}
    usual |= {"denominator": 12, "support": None, "bound": None, "slack": True, "unique": True}
    assert Demands(ef.SoftMargin(0.35), classes=3, **usual).slack
    with pytest.raises(ef.InputError, match="a denominator of 20"):
        Demands(ef.SoftMargin(0.35), classes=2, **usual)


def decided(m):
    loss = machines.hinge(m.margins)
    return ef.Program(minimize=m.squared_norm / 2 + loss, decision=lambda Z: m.at(Z) + 1)


def priced(m):
    loss = m.extra["price"] @ cp.pos(1 - m.margins[:, 0])
    return ef.Program(minimize=m.squared_norm / 2 + loss)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (machines.universum, "universum uses model.at or model.function"),
        (machines.two_kernels, "two_kernels uses model.at or model.function"),
        (decided, "decided uses decision="),
        (priced, "nothing to put in model.extra"),
        (machines.robust, "in fractions"),
    ],
)
def test_a_statement_with_more_than_an_exercise_asks_for_is_refused(write, message):
    with pytest.raises(ef.InputError, match=message):
        ef.exercises(write)


def test_such_a_problem_is_no_exercise_by_hand_either():
    with pytest.raises(ef.InputError, match=r"uses model\.at"):
        ef.Exercise(machines.problem_of(machines.universum))


def test_names_and_the_square_of_the_norm_change_no_exercise():
    def hard(m):
        return ef.Program(minimize=cp.square(m.norm) / 2, subject_to={"reach": m.margins >= 1})

    for mine, twin in zip(ef.exercises(hard, count=2), ef.exercises(HARD, count=2), strict=True):
        assert list(mine.answer.dual_alpha) == list(twin.answer.dual_alpha)


def test_extra_data_follow_their_rows_into_grading(tmp_path):
    """Both rows miss their margins, so each multiplier is its price, and w = 1/8 + 2/4."""
    problem = ef.Problem(priced, [[-0.5], [1]], [-1, 1], extra={"price": [0.25, 0.5]})
    answers = tmp_path / "answers.csv"
    answers.write_text("student,variant,w,alpha1,alpha2\nA,1,5/8,1/4,1/2\nB,1,1/2,1/2,1/4\n")
    grades = ef.grade(ef.Exam.of(problem, ask=["w", "alpha"]), answers)
    assert [mark.score for mark in grades.marks] == [2, 0]
