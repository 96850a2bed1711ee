"""Norms, geometric margins and distances, against plane geometry; and the notes beside them."""

import json
import math
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np
import pytest
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app
from expfam_cvx.solvers.exact.roots import root
from tests.oracle import blobs

# The boundary is the line x + y = 1/2.
X, y = np.array([[0, 0], [0.5, 0.5], [2, 1], [-1, 0]]), np.array([-1, 1, 1, -1])
HARD = ef.Problem(ef.HardMargin(), X, y, intercept=True)
DISTANCES = y * (X.sum(axis=1) - 0.5) / math.sqrt(2)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"coding": "per_class"},
        {"X": X @ X.T, "kernel": ef.Precomputed()},
        {"objective": ef.NuMargin(0.25)},
        {"sample_weight": [1, 1, 0, 1]},
        {"objective": lambda m: ef.Program(minimize=3 * m.squared_norm, margin=m.margins >= 1)},
    ],
    ids="-".join,
)
@pytest.mark.parametrize("find", [ef.solve, ef.exact, lambda p: ef.exact(p, digits=20)])
def test_one_line_however_it_is_stated(changes, find):
    answer = find(HARD.replace(**changes))
    assert float(answer.geometric_margin) == pytest.approx(1 / math.sqrt(8))
    assert answer.distances.astype(float).reshape(4, -1).sum(axis=1) == pytest.approx(DISTANCES)


def test_exact_lengths_are_roots_everywhere():
    answer = ef.exact(HARD)
    assert (str(answer.norm), str(answer.geometric_margin)) == ("2√2", "1/(2√2)")
    assert answer.geometric_margin**2 == Fraction(1, 8)
    assert "2√2, and the geometric margin is 1/(2√2)" in str(answer)
    assert "[1/(2√2), 1/(2√2), 5/(2√2), 3/(2√2)]" in str(answer)
    assert r"1/\Vert w\Vert = \frac{1}{2\sqrt{2}}" in ef.worked_solution(answer)
    assert r"$5/(2\sqrt{2})$" in ef.worked_solution(answer, "latex")
    assert ef.exact(HARD.replace(X=X[:, :1])).geometric_margin == Fraction(1, 4)
    digits = ef.exact(HARD, digits=40).geometric_margin
    assert digits == Context(40).sqrt(Decimal("0.125"))


def test_roots():
    texts = {(8, 1): "2√2", (1, 2): "1/√2", (9, 8): "3/(2√2)", (13, 9): "√13/3", (3, 8): "3/(2√6)"}
    for square, text in texts.items():
        assert str(root(Fraction(*square))) == text
        assert float(-root(Fraction(*square))) == pytest.approx(-math.sqrt(square[0] / square[1]))
    two = root(Fraction(2))
    assert (2 / two, two * two, two / -2, 0 * two) == (two, 2, -(two**-1), 0)
    assert -2 < -two < -1 < 1.414 < two < Fraction(3, 2) < two**3
    assert two == pytest.approx(math.sqrt(2))
    assert float(root(Fraction(2 * 10**400))) == pytest.approx(math.sqrt(2) * 1e200)


def test_a_kernel_has_the_geometry_of_its_features():
    points, labels = blobs(12, 3)
    kernel = ef.Polynomial(2)
    explicit = ef.solve(ef.Problem(ef.SoftMargin(), kernel.features(points), labels))
    implicit = ef.solve(ef.Problem(ef.SoftMargin(), points, labels, kernel=kernel.__call__))
    theta, own = explicit.theta.T, np.searchsorted(explicit.classes, labels)
    normals = np.linalg.norm(theta[own][:, None] - theta, axis=2) + np.eye(3)[own]
    assert implicit.theta is None
    assert implicit.geometric_margin is None
    assert implicit.norm == pytest.approx(np.linalg.norm(theta))
    assert implicit.distances == pytest.approx(explicit.margins / normals)


@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
@pytest.mark.parametrize("find", [ef.solve, ef.exact, lambda p: ef.exact(p, digits=20)])
def test_novelty_and_what_has_no_hyperplane(find):
    points = [[3, 4], [6, 8], [4, 7]]
    answer = find(ef.Problem(ef.OneClass(0.25), points))
    assert float(answer.geometric_margin) == pytest.approx(5)
    assert answer.distances.astype(float) == pytest.approx([0, 5, 3])
    ball = find(ef.Problem(ef.EnclosingBall(0.25), points))
    line = find(ef.Problem(ef.LeastSquares(), [[0], [2]], [0.5, 2.5], intercept=True))
    xor = [[0.4, 0.4], [0.4, 0.2], [0.2, 0.4], [0.2, 0.2]], [0, 1, 1, 0]
    nothing = find(ef.Problem(ef.SoftMargin(), *xor, intercept=True))
    for each, norm in ((ball, 7.5), (line, 0.8), (nothing, 0)):
        assert float(each.norm) == pytest.approx(norm)
        assert (each.geometric_margin, each.distances) == (None, None)


def test_a_path_narrows_toward_the_hard_margin():
    path = ef.regularization_path(HARD.replace(objective=ef.SoftMargin()), C=[0.1, 1, 100])
    assert np.all(np.diff(path.geometric_margins) < 0)
    assert path.geometric_margins * path.norms == pytest.approx([1, 1, 1])
    assert path.to_frame()["geometric margin"].iloc[-1] == pytest.approx(1 / math.sqrt(8))


@pytest.mark.parametrize(
    ("objective", "points", "labels", "note"),
    [
        (ef.HardMargin(), [[0, 0], [2, 0], [2, 1], [3, 0]], [0, 1, 1, 1], True),
        (ef.SoftMargin(9), [[0, 0], [2, 0], [2, 1], [9, 0]], [0, 1, 1, 2], True),
        (ef.EpsilonTube(9, 1), [[0, 0], [2, 0], [2, 1]], [0, 4, 4], True),
        (ef.HardMargin(), [[0, 0], [2, 0], [2.000001, 1]], [0, 1, 1], False),
        (ef.SquaredHinge(1), [[-1], [1], [1.25]], [0, 1, 1], False),
    ],
)
def test_a_point_on_the_margin_with_no_multiplier(objective, points, labels, note):
    text = str(ef.solve(ef.Problem(objective, points, labels, intercept=True)))
    place = "edge of the tube" if objective.regression else "margin"
    assert (f"point 3 lies on the {place} with a multiplier of 0" in text) == note


def run(tmp_path, rows, *arguments):
    (tmp_path / "data.csv").write_text("x,label\n" + rows.replace(" ", "\n"))
    command = [arguments[0], str(tmp_path / "data.csv"), *arguments[1:]]
    return CliRunner().invoke(app, command, catch_exceptions=False)


@pytest.mark.parametrize(
    "command",
    ["solve", "solve --exact", "derive", "sparsity", "path --C 1,9", "verify --theta 1", "compare"],
)
def test_commands_say_when_an_intercept_would_matter(command, tmp_path):
    assert "--intercept" in run(tmp_path, "-1,a 3,b", *command.split()).stderr
    assert "Note" not in run(tmp_path, "-1,a 3,b", *command.split(), "--intercept").stderr
    # Here the multipliers need not balance, though they can.
    assert "Note" not in run(tmp_path, "-1,a 1,b 1,b", *command.split()).stderr


def test_json(tmp_path):
    found = json.loads(run(tmp_path, "-1,a 3,b 5,b", "solve", "--intercept", "--json").stdout)
    assert [found["norm"], found["geometric_margin"]] == pytest.approx([0.5, 2])
    assert found["distances"] == pytest.approx([2, 2, 4])
    command = ["solve", "xor", "--kernel", "polynomial", "--degree", "2", "--exact", "--json"]
    assert json.loads(CliRunner().invoke(app, command).stdout)["geometric_margin"] == "√2"
