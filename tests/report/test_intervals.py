"""Where b or rho is not unique, every page gives its interval. The ends are worked out by hand."""

import json
from dataclasses import replace
from fractions import Fraction
from functools import partial

import cvxpy as cp
import numpy as np
import pytest
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.analysis.optima.optimal_face import Conditions
from expfam_cvx.cli import app
from expfam_cvx.report import as_plain
from tests.course import statements
from tests.own_objectives import Disguised

FINDERS = [ef.solve, ef.exact, partial(ef.exact, digits=12)]
PAIR = ef.Problem(ef.SoftMargin(Fraction(1, 3)), [[0], [1]], [-1, 1], intercept=True)
"""w = 1/3, and both rows keep their slack while −b ≤ 1 and 1/3 + b ≤ 1."""


def words(result):
    return " ".join(str(result).split())


def ends(result, name="intercept"):
    plain = as_plain(result)
    return plain[f"{name}_min"], plain[f"{name}_max"]


@pytest.mark.parametrize("objective", [PAIR.objective, Disguised(ef.SoftMargin(1 / 3))])
def test_an_interval_of_intercepts(objective):
    problem = PAIR.replace(objective=objective)
    answer = ef.exact(problem)
    assert "not unique: over all optima it runs from -1 to 2/3" in words(answer)
    assert "from -1 to 2/3" in answer._repr_markdown_().replace("\\", "")
    assert ends(answer) == ("-1", "2/3")
    assert r"-1 \le b \le \frac{2}{3}" in ef.worked_solution(answer, "latex")
    for rounded in (ef.solve(problem), ef.exact(problem, digits=12), answer.to_solution()):
        assert "from -1 to 0.666667" in words(rounded)
        assert ends(rounded) == pytest.approx((-1, 2 / 3))
        assert r"-1 \le b \le 0.666667" in ef.worked_solution(rounded)


@pytest.mark.parametrize("find", FINDERS)
@pytest.mark.parametrize(
    "objective", [ef.SoftMargin(9), ef.SquaredHinge(), statements.squared_hinge]
)
def test_a_unique_intercept_has_no_comment(objective, find):
    answer = find(PAIR.replace(objective=objective))
    assert "unique" not in str(answer) + ef.worked_solution(answer)
    assert "intercept_min" not in as_plain(answer)


@pytest.mark.parametrize("find", FINDERS)
def test_rho_without_an_upper_end(find):
    """With nu = 1, theta is the mean 2, and any rho above every score will do."""
    answer = find(ef.Problem(ef.OneClass(1), [[1], [3]]))
    assert "from 6 to ∞, and the geometric margin changes with it" in words(answer)
    assert ends(answer, "rho")[1] is None
    assert r"6 \le \rho < \infty" in ef.worked_solution(answer, "latex")


@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
@pytest.mark.parametrize("find", FINDERS)
@pytest.mark.parametrize("objective", [ef.Ranking(), Disguised(ef.Ranking())])
def test_several_classes(objective, find):
    """At one point, theta = 0, and intercepts that sum to 0 may differ by up to 1."""
    answer = find(ef.Problem(objective, [[0]] * 3, [0, 1, 2], intercept=True))
    found = [[float(Fraction(end)) for end in side] for side in ends(answer)]
    assert np.allclose(found, [[-2 / 3] * 3, [2 / 3] * 3])
    assert r"\le b_{2} \le" in ef.worked_solution(answer)


@pytest.mark.parametrize("find", [ef.solve, ef.exact])
def test_a_constraint_cuts_the_interval_of_a_structure(find):
    class Capped(ef.SoftMargin):
        def primal(self, model):
            program = super().primal(model)
            return replace(program, subject_to=[*program.subject_to, model.f <= 1 / 3])

    assert "from -1 to 0 " in words(find(PAIR.replace(objective=Capped(1 / 3))))


@pytest.mark.parametrize("find", [ef.solve, ef.exact])
def test_an_intercept_that_moves_with_theta(find):
    """Between w = 0 and w = 2 the price of w is what it saves, and then -1 <= b <= 1 - w."""

    def even(m):
        return ef.Program(minimize=cp.norm1(m.theta) + cp.sum(statements.hinge(m)))

    assert "from -1 to 1 " in words(find(PAIR.replace(objective=even)))


@pytest.mark.parametrize("y", [[0, 1, 0, 1, 1, 0], [0, 1, 2, 0, 2, 1]])
def test_a_constant_feature_frees_the_intercept_of_maximum_likelihood(y):
    problem = ef.Problem(ef.MaxLikelihood(), np.c_[range(6), [1] * 6], y, intercept=True)
    solution = ef.solve(problem)
    assert "-∞" in str(solution)
    assert np.all(ef.sparsity(solution).intercept_max == np.inf)
    assert "unique" not in str(ef.solve(problem.replace(X=problem.X[:, :1])))


def test_nothing_is_claimed_of_cones():
    assert "optima" not in str(ef.solve(PAIR.replace(objective=statements.norm_ball)))


def test_a_large_solution_is_printed_without_a_search_of_the_multipliers(monkeypatch):
    X, y = np.tile(PAIR.X, (300, 1)), np.tile(PAIR.y, 300)
    built_in = ef.solve(ef.Problem(ef.SoftMargin(1 / 900), X, y, intercept=True))
    stated = ef.solve(built_in.problem.replace(objective=Disguised(ef.SoftMargin(1 / 900))))
    monkeypatch.setattr(Conditions, "found", None)
    assert "from -1 to 0.666667" in words(built_in)
    assert "sparsity tells whether" in words(stated)


def test_the_command(tmp_path):
    (tmp_path / "pair.csv").write_text("x,y\n0,-1\n1,1\n")
    arguments = ["solve", str(tmp_path / "pair.csv"), "--intercept", "--C", "1/3", "--exact"]
    assert "from -1 to 2/3" in CliRunner().invoke(app, arguments).stdout
    found = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).stdout)
    assert (found["intercept_min"], found["intercept_max"]) == ("-1", "2/3")


@pytest.mark.filterwarnings("ignore:.*has no column for")
def test_the_key_has_the_interval_and_the_marks_agree(tmp_path):
    exam = ef.Exam((ef.Exercise(PAIR),))
    ef.write_exam(exam, tmp_path / "exam")
    assert "or any from −1 to 2/3" in (tmp_path / "exam" / "key.md").read_text("utf-8")
    answers = ["-1", "2/3", "1/5", "-11/10", "7/10"]
    rows = [f"{name},1,1/3,{b}" for name, b in zip("ABCDE", answers, strict=True)]
    (tmp_path / "class.csv").write_text("\n".join(["student,variant,w,b", *rows]))
    marks = ef.grade(exam, tmp_path / "class.csv").marks
    assert [mark.parts["b"] for mark in marks] == ["right"] * 3 + ["wrong"] * 2
