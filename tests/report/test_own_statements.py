"""A user's statement prints, typesets and exports like a built-in objective, and is not saved."""

import json
from dataclasses import replace
from functools import partial

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.report import as_plain
from tests.course import statements

X, T = [[1.0], [2.0], [4.0]], [1.0, 2.0, 5.0]


def lasso(model, price=2):
    misfit = cp.sum_squares(model.targets - model.f)
    return ef.Program(minimize=misfit + price * cp.norm1(model.theta))


class LeastDeviations(ef.LeastSquares):
    def primal(self, model):
        return ef.Program(minimize=model.squared_norm + cp.norm1(model.targets - model.f))


@pytest.mark.parametrize(
    ("objective", "name", "theta"),
    [
        (lasso, "lasso", 24 / 21),
        (partial(lasso, price=8), "lasso(price=8)", 1),
        (LeastDeviations(), "LeastDeviations(C=1)", 1),
    ],
)
def test_every_way_out(objective, name, theta, tmp_path):
    solution = ef.solve(ef.Problem(objective, X, T))
    for result in (solution.problem, solution, ef.sparsity(solution)):
        assert str(result).startswith(f"{name}, kernel")
        assert "minimise" not in str(result), "that is the formula of another primal"
        assert "targets from 1 to 5" in result._repr_markdown_()
    assert json.loads(json.dumps(as_plain(solution)))["theta"] == pytest.approx([theta])
    ef.save(solution, tmp_path / "model.npz")
    assert str(ef.load(tmp_path / "model.npz")).startswith(f"{name}, kernel")


def test_a_subclass_that_keeps_the_primal_keeps_its_formula():
    class Named(ef.LeastSquares):
        pass

    assert "C Σ_i (y_i − w·x_i)²" in str(ef.Problem(Named(), X, T))


def test_a_boundary_that_is_not_known_has_no_training_error():
    class Ball(ef.Objective):
        labelled = False

        def primal(self, model):
            return ef.EnclosingBall().primal(model)

    table = ef.sparsity(ef.solve(ef.Problem(Ball(), X)), side_by_side=True).side_by_side
    assert table.lines[0].training_error is None


def test_a_statement_too_is_told_of_a_row_that_could_have_a_multiplier():
    def hard(m):
        return ef.Program(minimize=m.squared_norm / 2, subject_to=[m.margins >= 1])

    twins = ef.solve(ef.Problem(hard, [[0], [2], [2], [5]], [0, 1, 1, 1], intercept=True))
    vertex = replace(twins, dual_alpha=np.array([0.5, 0.5, 0, 0]))
    assert "point 3 lies on the margin with a multiplier of 0" in str(vertex)
    assert "note" not in str(ef.solve(twins.problem.replace(X=[[0], [2], [3], [5]])))


def test_a_balls_radius_is_in_its_json():
    ball = ef.solve(ef.Problem(ef.EnclosingBall(nu=0.1), [[1, 1], [7, 1], [4, 2]]))
    assert as_plain(ball)["radius"] == pytest.approx(3)


def test_a_left_out_margin_of_zero_is_shown_as_zero():
    X, y = [[3, 4], [2, 2], [4, 4], [1, 4], [2, 1], [4, 3], [4, 1]], [1, 1, 1, 1, -1, -1, -1]
    solution = ef.solve(ef.Problem(ef.SoftMargin(), X, y, intercept=True))
    assert "e-1" not in str(ef.sparsity(solution, leave_one_out=True))


@pytest.mark.parametrize("find", [ef.solve, ef.exact, partial(ef.exact, digits=3)])
def test_weights_outside_the_span_of_the_rows_are_not_written_as_an_expansion(find):
    """The 1-norm takes the longest feature alone, and the rows' own direction is (2, 1, 1)."""
    answer = find(ef.Problem(statements.lasso, [[2, 1, 1], [-2, -1, -1]], [1, -1]))
    handout = ef.worked_solution(answer)
    assert handout.splitlines()[-1] in (r"$$f(z) = \frac{1}{2} z_{1}$$", "$$f(z) = 0.5 z_{1}$$")
    assert "k(x_" not in handout
    assert "primal alpha" not in answer.to_frame()
    assert "cannot score a new point" in str(answer)


@pytest.mark.parametrize("find", [ef.solve, ef.exact])
def test_the_table_has_the_whole_expansion(find):
    points = np.array([[2, 1], [-2, -1], [5, 0], [-3, 4]])
    answer = find(ef.Problem(statements.lasso, points, [1, -1, 1, -1]))
    table = answer.to_frame()
    assert len(table) > len(answer.support)
    assert table["primal alpha"].astype(float) @ points[table["row"]] == pytest.approx([0.5, 0])
