"""The predict command, and the option that saves a model."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app
from tests import machines
from tests.oracle import blobs

X, y = blobs(12, k=3)


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predict(text, *options):
    return CliRunner().invoke(app, ["predict", "model.npz", "-", *options], input=text)


def stored(problem):
    solution = ef.solve(problem, solver="native")
    ef.save(solution, "model.npz")
    return solution


def test_a_statement_s_decision_is_followed():
    solution = ef.solve(machines.problem_of(machines.two_kernels, ef.Linear()))
    ef.save(solution, "model.npz")
    result = json.loads(predict("2,0.5\n0,-2\n", "--json").stdout)
    assert_allclose(result["scores"], solution.decision_function([[2, 0.5], [0, -2]]))
    assert result["problem"]["objective"] == "two_kernels"
    # The linear kernel could drop a further feature, but the second kernel could not.
    assert "has feature 3, beyond the model's 2" in predict("1 1:2 3:1\n").stderr


def test_columns_are_matched_scaled_and_encoded():
    frame = pd.DataFrame({"mass": 10 * X[:, 0], "colour": ["red", "green"] * 6})
    recipe = ef.Preprocessing.fit(frame, categorical=["colour"], standardize=True)
    solution = stored(ef.Problem(ef.MAP(), frame, y, preprocessing=recipe))
    result = json.loads(predict("COLOUR;note;Mass\nred;a;1,5\ngreen;b;-20\n", "--json").stdout)
    new = {"mass": [1.5, -20], "colour": ["red", "green"]}
    assert result["predictions"] == solution.predict(new).tolist()
    assert result["probabilities"] == solution.predict_proba(new).tolist()
    failure = predict("mass,shade\n1,red\n")
    assert failure.exit_code == 1
    assert "lacks the model's column colour" in failure.stderr


@pytest.mark.parametrize("text", ["1,0\n0,-2\n", "u,v\n1,0\n0,-2\n", "0 1:1\n0 2:-2\n"])
def test_a_model_of_a_bare_array_takes_columns_by_position(text):
    solution = stored(ef.Problem(ef.SoftMargin(), X, y))
    scores = json.loads(predict(text, "--json").stdout)["scores"]
    assert_allclose(scores, solution.decision_function([[1, 0], [0, -2]]))


def test_true_labels_are_counted_and_exported():
    stored(ef.Problem(ef.HardMargin(), pd.DataFrame({"x": [-1, 1]}), ["no", "=yes"]))
    result = predict("x,truth\n-2,no\n3,no\n4,=yes\n", "--label", "truth", "--csv", "out.csv")
    assert "2 of 3 points (66.7%)" in result.stdout
    assert pd.read_csv("out.csv")["prediction"].tolist() == ["no", "'=yes", "'=yes"]


@pytest.mark.filterwarnings("default::expfam_cvx.errors.ExpfamWarning")
def test_labels_that_the_model_cannot_give_draw_a_warning():
    stored(ef.Problem(ef.OneClass(), pd.DataFrame({"x": [0, 1, 2]}), kernel=ef.RBF()))
    result = predict("x,truth\n1,1\n9,0\n", "--label", "truth")
    assert "predicts -1, 1, so points labelled 0 count as wrong" in result.stderr


def solve(options):
    Path("fruit.csv").write_text(
        "mass;colour;kind\n10,5;red;apple\n14;green;apple\n30;green;pear\n"
    )
    return CliRunner().invoke(app, f"solve fruit.csv --categorical colour {options}")


def test_a_model_that_solve_saved_gives_its_training_margins_again():
    solved = json.loads(solve("--standardize --intercept --C 10 --save model.npz --json").stdout)
    result = json.loads(predict("Colour,Mass\nred,10.5\ngreen,14\ngreen,30\n", "--json").stdout)
    assert result["predictions"] == ["apple", "apple", "pear"]
    assert [abs(score) for score in result["scores"]] == solved["margins"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--save absent/model.npz", "no folder absent"),
        ("--exact --save model.npz", "holds floats"),
        ("--with-data", "Add --save"),
    ],
)
def test_a_model_that_cannot_be_saved_is_refused(options, message):
    result = solve(options)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
    assert not Path("model.npz").exists()


@pytest.mark.parametrize(
    ("options", "words", "n_rows"),
    [
        ("", "none of the 3 training points.", 0),
        ("--with-data", "all 3 training points.", 3),
        ("--kernel rbf --gamma 0.001 --C 1000", "2 of the 3 training points: its predictions", 2),
        ("--kernel rbf --objective map", "all 3 training points: its predictions need them.", 3),
    ],
)
def test_solve_says_how_many_rows_the_file_holds(options, words, n_rows):
    result = solve(f"--intercept --json --save model.npz {options}")
    assert f"Saved model.npz, which holds {words}" in result.stderr
    assert "predictor" not in json.loads(result.stdout)
    with np.load("model.npz") as archive:
        assert len(archive.get("X", [])) == n_rows


def test_predict_differs_without_the_data_only_in_what_it_says_of_the_proof():
    found = {}
    for flag in ("", "--with-data"):
        solve(f"--intercept --kernel rbf --save model.npz {flag}")
        found[flag] = json.loads(predict("mass,colour\n12,red\n", "--json").stdout)
        assert found[flag].pop("is_proved_again") == bool(flag)
        assert ("not proved again" in predict("mass,colour\n12,red\n").stdout) != bool(flag)
    assert found[""] == found["--with-data"]
    assert found[""]["problem"]["shape"] == [3, 3]


@pytest.mark.parametrize(
    "command",
    [
        "verify fruit.csv --categorical colour --model model.npz",
        "same-classifier model.npz model.npz",
    ],
)
def test_a_command_that_needs_the_data_says_so(command):
    solve("--save model.npz")
    result = CliRunner().invoke(app, command)
    assert (result.exit_code, "--with-data" in result.stderr) == (1, True)


def test_data_in_place_of_the_model_is_refused():
    Path("model.npz").write_text("a,b\n1,2\n")
    assert "model.npz is not a model file" in predict("1,2\n").stderr
