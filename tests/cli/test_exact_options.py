"""`solve --exact` and `solve --digits`."""

import json
from decimal import Decimal

import pytest
from typer.testing import CliRunner

from expfam_cvx.cli import app
from expfam_cvx.cli.options import OBJECTIVES


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "points.csv").write_text("x,y\n0.1,0\n1,1\n2,0\n3.5,1\n")
    return lambda options: CliRunner().invoke(app, ["solve", "points.csv", *options.split()])


@pytest.mark.parametrize("name", sorted(OBJECTIVES))
def test_digits_have_the_value_that_solve_gives(run, name):
    kernel = "linear" if name == "max-likelihood" else "rbf"
    options = f"--objective {name} --kernel {kernel} --label y --json"
    value = Decimal(json.loads(run(f"{options} --digits 35").stdout)["value"])
    assert len(value.as_tuple().digits) == 35
    assert float(value) == pytest.approx(json.loads(run(options).stdout)["value"], rel=1e-9)


def test_a_regression_in_fractions(run):
    """With the sums of xx and xy, theta = 2 * 4.5 / (1 + 2 * 17.26)."""
    found = json.loads(run("--objective least-squares --label y --exact --json").stdout)
    assert found["theta"] == ["75/296"]


def test_digits_make_handouts_and_pictures(run, tmp_path):
    result = run("--kernel rbf --intercept --digits 20 --latex a.tex --plot a.png")
    assert "20 significant digits" in result.stdout
    assert "ball arithmetic" in (tmp_path / "a.tex").read_text(encoding="utf-8")
    assert (tmp_path / "a.png").stat().st_size


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--digits 0", "at least 1"),
        ("--digits 20 --solver osqp", "does not apply to --digits"),
        ("--digits 20 --save a.npz", "does not apply to --digits"),
        ("--exact --kernel rbf", "--digits 30"),
    ],
)
def test_refusals(run, options, cause):
    result = run(options)
    assert result.exit_code
    assert cause in " ".join(result.output.split())
