"""A user's statement prints, typesets and exports like a built-in objective, and is not saved."""

import json
from functools import partial

import cvxpy as cp
import pytest

import expfam_cvx as ef
from expfam_cvx.report import as_plain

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
    with pytest.raises(ef.InputError, match="your own code"):
        ef.save(solution, tmp_path / "model.npz")
    assert not list(tmp_path.iterdir())


def test_a_subclass_that_keeps_the_primal_keeps_its_formula():
    class Named(ef.LeastSquares):
        pass

    assert ef.LeastSquares.primal_math in str(ef.Problem(Named(), X, T))


def test_a_boundary_that_is_not_known_has_no_training_error():
    class Ball(ef.Objective):
        labelled = False

        def primal(self, model):
            return ef.EnclosingBall().primal(model)

    table = ef.sparsity(ef.solve(ef.Problem(Ball(), X)), side_by_side=True).side_by_side
    assert table.lines[0].training_error is None
