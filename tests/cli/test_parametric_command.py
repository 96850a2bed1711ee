"""The parametric command. The formulas were worked by hand."""

import json

import pytest
import sympy
from typer.testing import CliRunner

from expfam_cvx.cli import app

HARD = "--objective hard-margin --intercept"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "three.csv").write_text("y,across,up\n-1,0,0\n1,3,0\n1,1,1\n")
    words = ["parametric", "three.csv", "--label", "y"]
    return lambda options: CliRunner().invoke(app, [*words, *options.split()])


@pytest.mark.parametrize("column", ["across", "ACROSS", "2"])
def test_a_point_moves(run, column):
    result = run(f"{HARD} --vary point --row 2 --column {column} --between -inf 5/2 --json")
    found = json.loads(result.stdout)
    assert found["breakpoints"] == ["3/2 - sqrt(5)/2"]
    assert (found["pieces"][0]["low"], found["pieces"][1]["high"]) == ("-oo", "5/2")
    assert found["pieces"][1]["value"] == "2/(t**2 + 1)"


@pytest.mark.parametrize(
    ("options", "ends", "theta"),
    [
        ("--vary C", ("0", "oo"), "4*C"),
        ("--vary weight --row 1 --objective least-squares", ("0", "oo"), "(6*t + 2)/(18*t + 3)"),
        ("--vary target --row 1 --objective least-squares", ("-oo", "oo"), "(6*t + 2)/21"),
        ("--vary nu --objective one-class", ("0", "1"), "0"),
    ],
)
def test_what_varies_has_its_natural_range(run, options, ends, theta):
    pieces = json.loads(run(f"{options} --features across --json").stdout)["pieces"]
    assert (pieces[0]["low"], pieces[-1]["high"]) == ends
    assert sympy.sympify(pieces[0]["theta"][0]).equals(sympy.sympify(theta))


def test_every_output_is_written(run, tmp_path):
    files = "--latex a.tex --markdown a.md --csv a.csv --plot a.svg"
    assert "point 2 leaves" in run(f"{HARD} --vary point --row 2 --column across {files}").stdout
    assert r"\begin{cases}" in (tmp_path / "a.tex").read_text("utf-8")
    assert "| point | across | up | y |" in (tmp_path / "a.md").read_text("utf-8")
    assert "2/(t**2 + 1)" in (tmp_path / "a.csv").read_text("utf-8")
    assert "<svg" in (tmp_path / "a.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vary nu", "What can: C, point, weight."),
        ("--vary degree --kernel polynomial", "What can: C, gamma, coef0"),
        ("--vary C --C 2", "--C does not apply"),
        ("--vary C --row 1", "--row applies only"),
        ("--vary weight --row 1 --column up", "--column applies only"),
        ("--vary point", "needs --row"),
        ("--vary point --row -1 --column up", "from 0 to 2"),
        ("--vary point --row 0", "across, up"),
        ("--vary point --row 0 --column 1", "across, up"),
        ("--vary C --between 2 1", "must rise"),
        ("--vary C --between 0 nan", "nan"),
        ("--vary C --between 0 1+1", "not a number"),
        ("--vary C --between 0 open('made','w')", "not a number"),
        ("--vary open('made','w')", "cannot vary"),
    ],
)
def test_bad_options_are_refused_and_no_text_is_run(run, tmp_path, options, message):
    result = run(options)
    assert result.exit_code in (1, 2)
    assert message in result.stderr
    assert not (tmp_path / "made").exists()
