"""Regression and the ball through the commands, on data that can be worked by hand."""

import json
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from expfam_cvx.cli import app


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("line.csv").write_text("x;price\n-1;-0,5\n0;1,5\n1;3,5\n")
    Path("new.csv").write_text("Price,X\n4.5,3\n0.5,-1\n8.5,3\n1.5,0\n")
    Path("ball.csv").write_text("a,b\n1,1\n7,1\n4,2\n4,0\n")


def run(line):
    result = CliRunner().invoke(app, line.split())
    assert result.exit_code == 0, result.output
    return " ".join(result.output.split())


def as_json(line):
    return json.loads(CliRunner().invoke(app, [*line.split(), "--json"]).stdout)


# theta^2 / 2 + 2 (2 - theta)^2 / 4 is least at theta = 1, with the residuals -1, 0 and 1.
RIDGE = "line.csv --objective least-squares --C 1/4 --intercept"
# The flattest line that stays within 1/2 has the slope 3/2.
TUBE = "line.csv --objective epsilon-tube --C 10 --epsilon 1/2 --intercept"
BALL = "ball.csv --objective enclosing-ball --nu 0.1"


def test_a_regression_shows_its_residuals():
    screen = run(f"solve {RIDGE} --csv out.csv")
    assert "The target is the column 'price'" in screen
    assert "targets from -0.5 to 3.5" in screen
    assert f"RMS error {(2 / 3) ** 0.5:.6g}" in screen
    table = pd.read_csv("out.csv").set_index("row").loc[[0, 2]]
    assert list(table) == ["target", "prediction", "residual", "dual alpha", "primal alpha"]
    assert table["residual"].tolist() == pytest.approx([-1, 1])
    assert table["dual alpha"].tolist() == pytest.approx([-0.5, 0.5])


@pytest.mark.parametrize("command", ["solve {}", "sparsity {} --side-by-side"])
@pytest.mark.parametrize("problem", [RIDGE, TUBE])
def test_a_regression_has_no_talk_of_classes(command, problem):
    screen = run(command.format(problem))
    assert [word for word in ("label", "class", "margin", "novel") if word in screen] == []


def test_side_by_side_at_the_same_price():
    own, tube = as_json(f"sparsity {RIDGE} --side-by-side")["side_by_side"]["lines"]
    assert own["training_error"] == pytest.approx(2 / 3)
    assert tube["objective"] == "EpsilonTube(C=0.25, epsilon=0.1)"
    assert tube["training_error"] == pytest.approx(1.5**2 * 2 / 3)  # theta = 2 C
    assert f"yes {1.5**0.5:.4g}" in run(f"sparsity {RIDGE} --side-by-side")


def test_epsilon_is_an_option_of_the_tube_alone():
    assert as_json(f"solve {TUBE}")["theta"] == pytest.approx([1.5])
    assert "All agree" in run(f"compare {TUBE} --form dual --solver osqp")
    assert "not optimal" not in run(f"verify {TUBE} --theta 3/2")
    path = run(f"path {TUBE} --epsilon 0,1/2,1 --csv out.csv")
    assert pd.read_csv("out.csv")["value"].tolist() == pytest.approx([2, 1.125, 0.5]), path
    refused = CliRunner().invoke(app, f"solve {RIDGE} --epsilon 1".split())
    assert "--epsilon does not apply to --objective least-squares" in refused.stderr


def test_predictions_of_a_regression_have_errors_and_no_accuracy():
    run(f"solve {RIDGE} --save model.npz")
    found = as_json("predict model.npz new.csv --label price")
    assert found["residuals"] == pytest.approx([0, 0, 4, 0], abs=1e-12)
    assert (found["rms_error"], found["mean_absolute_error"]) == pytest.approx((2, 1))
    assert not {"accuracy", "labels"} & found.keys()
    assert "largest error 4, at point 3" in run("predict model.npz new.csv --label price")
    assert run("predict model.npz new.csv").endswith("1 4.5 2 0.5 3 4.5 4 1.5")


def test_the_ball_shows_its_radius():
    assert "centre c [a: 4, b: 1] radius R 3" in run(f"solve {BALL}")
    assert "radius R 3, unique" in run(f"sparsity {BALL} --csv out.csv")
    assert pd.read_csv("out.csv")["distance"].tolist() == pytest.approx([3, 3, 1, 1])
    # With half the rows outside, any radius between the two distances is as good.
    assert "radius R from 1 to 3" in run(f"sparsity {BALL} --nu 1/2")


@pytest.mark.filterwarnings("default::expfam_cvx.ExpfamWarning")
def test_a_warning_about_another_objective_names_it():
    Path("ball.csv").write_text("a,b\n-1,1\n7,1\n-1,-2\n4,0\n")
    assert "Warning: Under OneClass(nu=0.1): The optimal" in run(f"sparsity {BALL} --side-by-side")
