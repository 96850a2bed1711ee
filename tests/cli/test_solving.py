import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from expfam_cvx.cli import app
from expfam_cvx.cli.options import OBJECTIVES, PARAMETERS
from expfam_cvx.objectives import BUILT_IN, REGISTRY


@pytest.fixture
def run(tmp_path):
    path = tmp_path / "points.csv"
    path.write_text("x,kind\n20,[b]lo\n21,[b]lo\n22,[b]lo\n24,up\n25,up\n26,up\n")
    return lambda options: CliRunner().invoke(app, ["solve", str(path), *options.split()])


def test_the_screen_has_the_mathematics_the_solver_the_proof_and_the_alphas(run):
    screen = " ".join(run("--objective soft-margin --C 10 --intercept").stdout.split())
    assert "free intercept minimise 1/2 ‖w‖² + C Σ_i ξ_i" in screen
    assert "OSQP on the features form, because the statement is a quadratic program" in screen
    assert "value 0.5, certified" in screen
    assert screen.endswith("3 [b]lo 1 0 0.5 -0.5 4 up 1 0 0.5 0.5")


def test_json_has_the_solutions_names(run):
    found = json.loads(run("--intercept --form dual --solver clarabel --json").stdout)
    assert found["dual_alpha"] == pytest.approx([0, 0, 0.5, 0.5, 0, 0])
    assert found["intercept"] == pytest.approx(-23)
    assert (found["support"], found["form"], found["solver"]) == ([2, 3], "dual", "CLARABEL")
    assert found["certificate"]["status"] == "certified"


@pytest.mark.parametrize("name", sorted(set(OBJECTIVES) - {"max-likelihood"}))
def test_every_objective_runs(run, name):
    columns = "--label x --categorical kind" if REGISTRY[name].regression else "--label kind"
    result = run(f"--objective {name} --kernel rbf --gamma 1/2 {columns}")
    assert result.exit_code == 0
    assert f"{OBJECTIVES[name]}(" in result.stdout
    assert ", certified" in result.stdout


def test_every_objective_has_a_name():
    assert set(OBJECTIVES.values()) == {kind.__name__ for kind in BUILT_IN}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--objective map --C 1", "--C does not apply to --objective map, which takes --sigma2"),
        ("--gamma 1", "--gamma does not apply to --kernel linear"),
        ("--objective svm", "no objective 'svm'"),
        ("--objective hard-margin", "An intercept alone"),
        ("--objective max-likelihood --intercept", "completely separated"),
        ("--objective one-class --label kind --intercept", "takes no intercept"),
        ("--objective map --solver osqp", "OSQP cannot take"),
        ("--C -1", "C must be greater than 0"),
        ("--C ten", "not a number"),
        ("--kernel rbf --gamma wide", "not a number"),
        ("--label sort", "sort"),
    ],
)
def test_an_error_is_a_few_lines_on_stderr(run, options, message):
    result = run(options)
    assert isinstance(result.exception, SystemExit)
    assert (result.exit_code != 0, result.stdout) == (True, "")
    assert message in result.stderr


@pytest.mark.parametrize("flag", ["--save", "--csv", "--latex"])
def test_an_output_never_replaces_the_data(run, flag, tmp_path):
    before = (tmp_path / "points.csv").read_bytes()
    assert f"DATA and {flag} both name" in run(f"{flag} {tmp_path}/./points.csv").stderr
    assert (tmp_path / "points.csv").read_bytes() == before


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "expfam_cvx", "solve", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Usage" in result.stdout
    assert "numpy" not in result.stderr


@pytest.mark.parametrize("name", REGISTRY)
def test_the_options_are_the_fields_of_the_objectives(name):
    assert PARAMETERS[name] == vars(REGISTRY[name]())
