"""Slacks, radii, new points and folds, against hand arithmetic and the ends of exact intervals."""

import pickle
import re
from dataclasses import replace
from fractions import Fraction as F

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import expfam_cvx as ef
from expfam_cvx.solvers.exact.ranges import exact_ends
from tests import machines
from tests.oracle import LABELLED, UNLABELLED, blobs
from tests.own_objectives import SquaredHingePrimal

pytestmark = pytest.mark.filterwarnings("ignore:The optimal weights are 0")

# theta = 0.2, and b is anywhere from -1.2 to 0.4. The slacks are 1.2 + b and 0.4 - b.
LOOSE = ef.Problem(ef.SoftMargin(C=0.1), [[1], [3]], ["no", "yes"], intercept=True)
# The centre is 0, and R is anywhere from 1 to 3. The outer slacks are 9 - R².
BALL = ef.Problem(ef.EnclosingBall(0.5), [[-3], [-1], [1], [3]])
# f(x) = x - 2. Without row 1 it is (2x - 3)/3, and without row 2 it is (x - 3)/2.
LINE = ef.Problem(ef.HardMargin(), [[0], [1], [3], [5]], [0, 0, 1, 1], intercept=True)


@pytest.mark.parametrize(
    ("problem", "answer", "condition"),
    [
        (LOOSE, {"slacks": [0, 1.6]}, None),
        (LOOSE, {"slacks": "8/5, 0"}, None),
        (LOOSE, {"slacks": [1, 1]}, "slacks"),
        (LOOSE, {"slacks": [1.7, -0.1]}, "slacks"),
        (LOOSE, {"slacks": [1.2, 0.4], "intercept": 0, "at": 5, "score": 1}, None),
        (LOOSE, {"slacks": [1.2, 0.4], "intercept": 0.1}, "slacks"),
        (LOOSE, {"slacks": [1.2, 0.4], "at": 5, "score": 0.9}, "score"),
        (LOOSE, {"at": [[0], [5]], "score": [0.4, 1.4]}, None),
        (LOOSE, {"at": [[0], [5]], "score": [0.4, 1.3]}, "score"),
        (LOOSE, {"at": 5, "prediction": "no"}, None),
        (LOOSE, {"at": 5, "prediction": "yes"}, None),
        (LOOSE, {"at": 7, "prediction": "no"}, "prediction"),
        (LOOSE, {"at": 5, "prediction": "no", "intercept": -0.9}, "prediction"),
        (LOOSE, {"at": [[1], [2]], "prediction": ["no", "yes"]}, None),
        (LOOSE, {"at": [[1], [2]], "prediction": ["yes", "no"]}, "prediction"),
        (LOOSE, {"intercept": 0, "at": 0.3, "score": 0.2, "decimals": 1}, "score"),
        (LOOSE, {"intercept": 0, "at": 0.6, "score": 0.2, "decimals": 1}, None),
        (
            LOOSE,
            {"intercept": 0, "at": 0.6, "score": 0.2, "slacks": [1.1, 0.5], "decimals": 1},
            "score",
        ),
        (BALL, {"radius": 1}, None),
        (BALL, {"radius": 3, "slacks": [0, 0, 0, 0]}, None),
        (BALL, {"radius": "√5", "theta": 0, "slacks": [4, 0, 0, 4], "rho": -2.5}, None),
        (BALL, {"radius": 2, "rho": -2.5}, "radius"),
        (BALL, {"radius": -2}, "radius"),
        (BALL, {"radius": 0.9}, "margin"),
        (BALL, {"radius": 2, "slacks": [4, 0, 0, 4]}, "slacks"),
        (BALL, {"radius": 2.2, "slacks": [4, 0, 0, 4], "decimals": 1}, None),
        (BALL, {"radius": 2.3, "slacks": [4, 0, 0, 4], "decimals": 1}, "slacks"),
        (BALL, {"radius": 2, "at": 1.5, "score": 1.75, "prediction": "normal"}, None),
        (BALL, {"radius": 2, "at": 1.5, "prediction": -1}, "prediction"),
        (BALL, {"at": 1.5, "prediction": "novel"}, None),
        (LINE, {"at": ["4/2"], "prediction": "0"}, None),
        (LINE, {"at": 2, "prediction": 1}, None),
        (LINE, {"at": 2.000001, "prediction": 0}, "prediction"),
        (LINE, {"leave_one_out_error": "1/4", "removable": {0, 3}}, None),
        (LINE, {"leave_one_out_error": 0.3, "decimals": 1}, None),
        (LINE, {"leave_one_out_error": 0}, "leave-one-out error"),
        (LINE, {"removable": []}, "removable"),
        (LINE, {"removable": [0, 1, 3]}, "removable"),
    ],
    ids=lambda each: str(each) if isinstance(each, dict) else "",
)
def test_parts_are_those_of_one_optimum(problem, answer, condition):
    verdict = ef.verify(problem, **answer)
    assert (verdict.optimal, verdict.condition) == (condition is None, condition)
    assert not re.search("[Rr]ow |theta|rho|_", str(verdict).partition("verdict")[2])
    assert pickle.loads(pickle.dumps(verdict)).reason == verdict.reason


def test_the_margin_and_the_slacks_share_one_rho():
    # theta = 1, any rho from 1 upwards is optimal, and both slacks are rho - 1.
    two = ef.Problem(ef.NuMargin(1), [[-1], [1]], [0, 1])
    assert ef.verify(two, geometric_margin=3, slacks=[2, 2])
    assert not ef.verify(two, geometric_margin=3, slacks=[1, 1])


@pytest.mark.parametrize(
    ("problem", "answer", "slips"),
    [
        (BALL, {"radius": 8}, ("squared radius",)),
        (BALL, {"radius": 10}, ()),
        (BALL, {"radius": 2, "rho": -1}, ()),
        (LINE, {"leave_one_out_error": 1}, ("summed error",)),
        (LINE, {"leave_one_out_error": 2}, ()),
        (LINE, {"slacks": [-1, 0, 0, -2]}, ("negative slacks",)),
        (LINE, {"slacks": [-1, 1, 0, -2]}, ()),
        (LINE, {"removable": [1, 4]}, ("counted from 1",)),
    ],
)
def test_slips(problem, answer, slips):
    verdict = ef.verify(problem, **answer)
    assert (verdict.optimal, verdict.slips) == (False, slips)


def one_norm(model):
    hinge = cp.sum(cp.pos(1 - model.margins))
    return ef.Program(minimize=cp.norm1(model.theta) + hinge)


@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(0.5)], ids=repr)
@pytest.mark.parametrize(
    "objective",
    [*LABELLED, *UNLABELLED, ef.EnclosingBall(0.3), ef.EpsilonTube(), ef.LeastSquares()],
    ids=repr,
)
def test_every_objective(objective, kernel):
    X, y = blobs(15, 3, spread=0.25 if isinstance(objective, ef.HardMargin) else 2)
    if isinstance(objective, ef.MaxLikelihood):
        kernel = ef.Linear()  # under the other it has no optimum
    y = X[:, 0] ** 2 if objective.regression else y if objective.labelled else None
    weights = np.resize([1, 2, 0.5, 1, 0], 15)
    problem = ef.Problem(
        objective, X + 3, y, kernel=kernel, intercept=objective.labelled, sample_weight=weights
    )
    solution = ef.solve(problem)
    Z = X[:2] + 3.3
    parts = {"score": solution.decision_function(Z), "slacks": solution.slacks}
    parts = {name: np.round(part, 3) for name, part in parts.items() if part is not None}
    assert ef.verify(
        problem, solution, at=Z, score=solution.decision_function(Z), slacks=solution.slacks
    )
    assert ef.verify(problem, at=Z, prediction=solution.predict(Z), **parts, decimals=3)
    for name, part in parts.items():
        wrong = part.copy()
        wrong.flat[1] += 0.003
        assert ef.verify(problem, at=Z, **parts | {name: wrong}, decimals=3).condition == name


@pytest.mark.parametrize("seed", range(4))
def test_the_ends_of_an_interval_and_nothing_past_them(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-3, 4, (6, 2))
    objective, y = [
        (ef.SoftMargin(0.01), [0, 1] * 3),
        (ef.EpsilonTube(0.01, 0.25), [-4, 5, -6, 4, -3, 7]),
        (ef.SoftMargin(0.01), [0, 1] * 3),
        (ef.Ranking(0.01), [0, 1, 2] * 2),
    ][seed % 4]
    weights = np.array([1, 1, 1, 2, 2, 2]) if len(set(y)) == 3 else None
    coding = "per_class" if seed % 4 == 2 else None
    problem = ef.Problem(objective, X, y, intercept=True, sample_weight=weights, coding=coding)
    solution = ef.solve(problem)
    z = [[1, 5]]
    (low, high), *others = exact_ends(ef.exact(problem))[:-1].astype(float)
    assert low < high
    direction = np.append(1, np.full(len(others), -1 / len(others))) if others else 1
    for b in (low - 0.01, low + 0.01, (low + high) / 2, high, high + 0.01):
        shift = b - np.ravel(solution.intercept)[0]
        intercept = solution.intercept + shift * direction
        moved = replace(solution, intercept=intercept)
        parts = {"slacks": moved.slacks, "at": z, "score": moved.decision_function(z)}
        is_optimal = ef.verify(problem, intercept=intercept).optimal if others else low <= b <= high
        assert ef.verify(problem, **parts).optimal == is_optimal
        assert ef.verify(problem, slacks=moved.slacks).optimal == is_optimal
        assert not ef.verify(problem, **parts, intercept=intercept + np.sign(intercept) / 100)


def test_a_far_ball_excuses_no_error_in_its_radius():
    far = ef.Problem(ef.EnclosingBall(0.1), np.array([[0, 0], [6, 8], [3, 3]]) + 1e4)
    assert [ef.verify(far, radius=R).optimal for R in (5, 5.0001)] == [True, False]


def test_scores_where_theta_is_not_unique():
    # The twin columns share the weight 1 in any way, and b = -1.
    twins = ef.Problem(one_norm, [[0, 0], [2, 2]], [0, 1], intercept=True)
    found = [ef.verify(twins, at=[4, 0], score=f).optimal for f in (-1.1, -1, 3, 3.1)]
    assert found == [False, True, True, False]
    assert ef.verify(twins, at=[4, 0], score=0, theta=[0.25, 0.75])
    assert not ef.verify(twins, at=[4, 0], score=0, theta=[0.5, 0.5])


def test_a_statement_under_a_kernel():
    stated = LINE.replace(objective=SquaredHingePrimal(), kernel=ef.RBF(0.5))
    score = ef.solve(stated).decision_function([[2.5]])
    assert [ef.verify(stated, at=2.5, score=f).optimal for f in (score, score + 1e-4)] == [1, 0]


def test_a_statement_with_points_and_one_with_a_decision():
    with_points = machines.problem_of(machines.universum)
    score = ef.solve(with_points).decision_function(machines.NEW)
    found = [ef.verify(with_points, at=machines.NEW, score=f).optimal for f in (score, -score)]
    assert found == [True, False]
    with pytest.raises(ef.InputError, match="cannot follow"):
        ef.verify(machines.problem_of(machines.partly_linear), at=[0, 0], score=1)


def test_a_regression():
    # Both rows are on the tube of f(x) = x/2 + 1/2.
    tube = ef.Problem(ef.EpsilonTube(9, 0.5), [[0], [2]], [0, 2], intercept=True)
    assert ef.verify(tube, at=[3], prediction=2, score="2", slacks=[0, 0])
    assert ef.verify(tube, at=[3], prediction=F(7, 3)).condition == "prediction"


@pytest.mark.parametrize(
    ("problem", "answer", "message"),
    [
        (LINE, {"score": 1}, "goes with at"),
        (LINE, {"at": 1, "theta": 1}, "goes with at"),
        (LINE, {"at": [1, 2], "score": 1}, "at must be a point"),
        (LINE, {"at": [np.nan], "score": 1}, "at must be a point"),
        (LINE, {"at": 1, "prediction": 2}, "the labels are 0, 1"),
        (LINE, {"at": 1, "prediction": [0, 1]}, "2 labels, but at has 1 point"),
        (LINE, {"radius": 1}, "has no radius"),
        (LINE, {"slacks": [0]}, "a value for each row"),
        (LINE, {"removable": [9]}, "removable has 9"),
        (LINE.replace(objective=ef.MAP()), {"slacks": [0] * 4}, "names no slacks"),
        (LINE.replace(kernel=ef.RBF(1)), {"removable": []}, "in fractions"),
        (BALL, {"leave_one_out_error": 0}, "Without labels"),
    ],
)
def test_bad_input(problem, answer, message):
    with pytest.raises(ef.InputError, match=message):
        ef.verify(problem, **answer)


def test_the_page_is_for_students_and_the_table_for_programs():
    X = pd.DataFrame({"age": [0, 3], "size": [0, 0]})
    problem = ef.Problem(ef.HardMargin(), X, ["cat", "dog"], intercept=True)
    verdict = ef.verify(problem, dual_alpha="2/9 2/9", theta=[1, 0], at=X[:1], prediction="dog")
    assert verdict.reason.startswith("theta[0] is 1, but in the nearest optimum it is 0.666667.")
    said = " ".join(str(verdict).split())
    assert "w for age is 1, but in the nearest optimum it is 2/3." in said
    assert "the prediction at z dog cat" in said
    assert list(verdict.to_frame()["number"][1:3]) == ["dual_alpha[1]", "theta[0]"]
    assert "class dog is positive" in str(ef.verify(problem, theta="-2/3, 0", intercept=1))
