"""Choosing parameters on the command line."""

import json
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(line):
    return CliRunner().invoke(app, line)


def test_a_range_of_degrees_stays_whole():
    found = json.loads(run("path xor --kernel poly --degree 2:8:3 --json").stdout)
    assert found["values"] == [2, 4, 8]


def test_a_grid_is_pythons():
    line = "cross-validate moons --kernel rbf --C 1,9 --gamma 1/2,2 --folds 2 --seed 4"
    found = json.loads(run(f"{line} --json --plot grid.svg").stdout)
    moons = ef.read_data("moons")
    problem = ef.Problem(ef.SoftMargin(), moons.X, moons.y, kernel=ef.RBF())
    sweep = ef.cross_validate(problem, C=[1, 9], gamma=[0.5, 2], folds=2, seed=4)
    assert (found["errors"], found["fold"]) == (sweep.errors.tolist(), sweep.fold.tolist())
    assert "cross-validated error" in Path("grid.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "files",
    [
        "train.csv --validation held.csv",
        "both.npz --variables X,y --validation-variables Xval,yval",
        "train.svm --validation held.svm",
    ],
)
def test_validation_rows_are_scaled_as_the_training_rows(files):
    """The boundary is at 5. Scaled by their own mean, two of the three would be wrong."""
    Path("train.csv").write_text("x,z,label\n0,1,0\n10,1,1\n")
    Path("held.csv").write_text("label,z,x\n1,1,6\n1,1,7\n0,1,30\n")
    Path("train.svm").write_text("0 1:0 2:0\n1 1:10 2:0\n")
    Path("held.svm").write_text("1 1:6\n1 1:7\n0 1:30\n")
    np.savez("both.npz", X=[[0], [10]], y=[0, 1], Xval=[[6], [7], [30]], yval=[1, 1, 0])
    result = run(f"path {files} --standardize --intercept --C 1,9 --json")
    assert json.loads(result.stdout)["validation_errors"] == pytest.approx([1 / 3] * 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("path xor --gamma 1,2", "does not apply"),
        ("path xor --kernel rbf --gamma 1,x", "not a number"),
        ("path xor --kernel poly --degree 1,1.5", "whole number"),
        ("path xor --C 1,2 --plot a.png --panels --legend inside", "below or none"),
        ("path xor --C 1,2 --class-weight 1=1e400", "must be a finite number"),
        ("path xor --C 1,2 --validation a.csv --csv a.csv", "both name"),
        ("path xor --C 1,2 --label-file a.csv --csv a.csv", "--label-file and --csv both name"),
        ("cross-validate xor --plot a.png", "several values"),
    ],
)
def test_bad_options(line, message):
    result = run(line)
    assert result.exit_code != 0
    assert message in result.stderr


@pytest.mark.parametrize("choice", ["--features 3,2,1", "--ignore 2"])
def test_validation_arrays_get_the_columns_that_training_chose(choice):
    X, y = [[0, 5, 9], [1, 6, 8], [9, 5, 0], [8, 6, 1]], [0, 0, 1, 1]
    np.savez("both.npz", X=X, y=y, Xval=X, yval=y)
    line = f"path both.npz --C 1,10 --intercept --validation-variables Xval,yval {choice} --json"
    assert json.loads(run(line).stdout)["validation_errors"] == [0, 0]
