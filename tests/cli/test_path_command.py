"""The path command, and the options of solve for fractions and handouts."""

import json
from fractions import Fraction

import pytest
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app
from expfam_cvx.cli.solve_commands import HandoutOptions, SolverOptions


@pytest.fixture
def run(tmp_path):
    data = tmp_path / "two.csv"
    data.write_text("x,label\n-1,no\n2,yes\n")
    return lambda *options: CliRunner().invoke(app, ["path", str(data), *options])


def test_a_range_has_equal_ratios(run):
    found = json.loads(run("--C", "0.01:1:3", "--json").stdout)
    assert found["values"] == [0.01, 0.1, 1]
    assert [each["theta"][0] for each in found["solutions"]] == pytest.approx([0.03, 0.3, 1])


def test_breakpoints_up_to_one_value(run):
    found = json.loads(run("--C", "2/3", "--breakpoints", "--json").stdout)
    assert [bend["fraction"] for bend in found["breakpoints"]] == ["1/6", "1/2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "several values"),
        (("--C", "1:2"), "FIRST:LAST:COUNT"),
        (("--C", "0:2:3"), "positive"),
        (("--nu", "0.1,0.2"), "does not apply"),
    ],
)
def test_bad_options(run, options, message):
    result = run(*options)
    assert result.exit_code != 0
    assert message in result.stderr


def test_handouts_are_written(tmp_path):
    problem = ef.Problem(ef.HardMargin(), [[-1], [2]], ["no", "yes"], intercept=True)
    options = HandoutOptions(True, tmp_path / "a.tex", tmp_path / "a.md")
    assert options.answer(problem, SolverOptions()).value == Fraction(2, 9)
    assert r"\documentclass" in options.latex.read_text(encoding="utf-8")
    assert r"$$P = D = \frac{2}{9}," in options.markdown.read_text(encoding="utf-8")
    with pytest.raises(ef.InputError, match="--solver does not apply"):
        options.answer(problem, SolverOptions(solver="OSQP"))
