"""The counterexample command."""

import json

import pytest
from typer.testing import CliRunner

from expfam_cvx.cli import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda line: CliRunner().invoke(app, ["counterexample", *line.split()])


def test_a_difference_has_status_3_and_its_files(run, tmp_path):
    result = run("soft-margin ranking --classes 3 --C 1/2 --json --plot a.png --csv a.csv")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["X"]) == (3, [[0], [0], [0]])
    assert (found["a"]["value"], found["b"]["value"]) == ("3/2", "3")  # one slack or two, each 1
    assert (tmp_path / "a.png").exists()
    assert (tmp_path / "a.csv").read_text("utf-8-sig").startswith("row,x1,y,")


def test_none_has_status_0_and_no_picture(run, tmp_path):
    result = run("soft-margin ranking --tries 5 --tolerance 0 --plot a.png")
    assert result.exit_code == 0
    assert "no proof" in result.stdout
    assert "no picture" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "names"),
    [
        ("soft-margin soft-margin --C 100,200", ["SoftMargin(C=100)", "SoftMargin(C=200)"]),
        ("hard-margin soft-margin --C 5", ["HardMargin()", "SoftMargin(C=5)"]),
    ],
)
def test_each_objective_gets_its_parameters(run, line, names):
    assert json.loads(run(f"{line} --json").stdout)["names"] == names


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("soft-margin svm", 1, "There is no objective 'svm'"),
        ("soft-margin ranking --nu 0.5", 1, "--nu applies to neither"),
        ("hard-margin soft-margin --C 1,2", 1, "--C does not apply to hard-margin. Give it one"),
        ("soft-margin one-class", 1, "no data set suits both"),
        ("soft-margin ranking --C 1,2,3", 2, "not one number"),
        ("soft-margin ranking --C 1+1", 2, "not a number"),
    ],
)
def test_refusals(run, line, status, message):
    result = run(line)
    assert result.exit_code == status
    assert message in result.stderr
