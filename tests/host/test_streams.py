"""What is printed arrives whole, on any stream."""

import io
import json
import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
import typer
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import COMMANDS, app
from expfam_cvx.cli.options import option
from expfam_cvx.cli.typer_adapter import command
from expfam_cvx.report import as_plain
from expfam_cvx.solvers import backends


@pytest.mark.parametrize("function", COMMANDS, ids=lambda function: function.__name__)
def test_a_commands_summary_is_as_it_was_written(function):
    for words in ([], [function.__name__.replace("_", "-")]):
        shown = CliRunner().invoke(app, [*words, "--help"]).output.replace("│", "")
        assert " ".join(function.__doc__.split("\n\n")[0].split()) in " ".join(shown.split())


def test_an_options_help_is_neither_markup_nor_emoji():
    def show(size=option("Sizes", "[bold] 1:100:9 a:x:b")):  # noqa: B008
        pass

    show.__annotations__["size"] = int
    small = typer.Typer(rich_markup_mode="rich")
    small.command()(command(show))
    assert "[bold] 1:100:9 a:x:b" in CliRunner().invoke(small, ["--help"]).output


@pytest.mark.parametrize(
    ("encoding", "formula", "label"),
    [
        ("cp1252", "||w||² + C sum_i xi_i", "é\\u732b"),
        ("ascii", "||w||^2 + C sum_i xi_i", "\\xe9"),
        ("utf-8", "‖w‖² + C Σ_i ξ_i", "é猫"),
    ],
)
def test_a_solution_prints_in_any_encoding(monkeypatch, encoding, formula, label):
    solution = ef.solve(ef.Problem(ef.SoftMargin(), [[1], [-1]], ["é猫", "b"]))
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding))
    print(solution, flush=True)
    shown = stream.buffer.getvalue().decode(encoding)
    assert formula in shown
    assert label in shown


def test_help_spells_out_what_its_stream_lacks():
    script = "from expfam_cvx import cli; cli.app.info.help = 'Find θ ≥ 0.'; cli.main()"
    run = subprocess.run(
        [sys.executable, "-c", script, "--help"],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
    )
    assert b"Find theta >= 0." in run.stdout


def test_json_takes_fractions_of_any_length():
    plain = as_plain([Fraction(-(10**5000), 3), Fraction(10**5000), Fraction(1, 2)])
    assert json.loads(json.dumps(plain)) == [f"-1{'0' * 5000}/3", f"1{'0' * 5000}", "1/2"]


@pytest.mark.parametrize(("cap", "best", "price"), [(5, 1, 0), (0.25, 0.25, 1.5)])
def test_osqp_polishes_in_silence_even_with_no_active_constraint(capfd, cap, best, price):
    x = cp.Variable()
    statement = cp.Problem(cp.Minimize(cp.square(x) - 2 * x), [x <= cap])
    assert backends.run(statement, "OSQP", tight=True).word == cp.OPTIMAL
    assert capfd.readouterr().out == ""
    found = x.value, statement.constraints[0].dual_value
    assert found == pytest.approx((best, price), abs=1e-14)


@pytest.mark.parametrize("seed", range(4))
def test_osqp_is_spared_coefficients_that_it_would_call_non_convex(capfd, seed):
    X = 1e12 * np.random.default_rng(seed).normal(size=(12, 2))
    statement = ef.formulate(ef.Problem(ef.Novelty(), X, kernel=ef.Polynomial(5))).cvxpy_problem
    assert backends.run(statement, "OSQP", tight=False).word == cp.SOLVER_ERROR
    assert capfd.readouterr().out == ""


def test_numbers_that_osqp_takes_for_infinite_never_reach_it(capfd):
    def far_margin(model):
        return ef.Program(minimize=model.squared_norm / 2 + cp.sum(cp.pos(1e35 - model.margins)))

    X = np.random.default_rng(0).normal(size=(12, 2))
    with pytest.raises(ef.NotCertifiedError, match="OSQP: solver_error"):
        ef.solve(ef.Problem(far_margin, X, np.arange(12) % 2), solver="OSQP")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("options", ["", "--label absent", "--exact --latex a --markdown b"])
def test_a_files_control_codes_reach_neither_the_terminal_nor_a_handout(
    tmp_path, monkeypatch, options
):
    monkeypatch.chdir(tmp_path)
    Path("data.csv").write_text("x\x1b[2Jx,kind\n1,a\x07b\n-1,c\n")
    shown = CliRunner().invoke(app, f"solve data.csv {options}", color=True).output
    handouts = [path.read_text("utf-8") for path in tmp_path.glob("[ab]")]
    assert r"x\x1b[2Jx" in shown
    assert not {"\x1b", "\x07"} & set("".join([shown, *handouts]))
