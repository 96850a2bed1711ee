"""The sparsity and verify commands."""

import json
import re

import pytest
from typer.testing import CliRunner

from expfam_cvx.cli import app


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "line.csv").write_text("x,label\n0,a\n1,a\n3,b\n3,b\n")
    (tmp_path / "three.csv").write_text("x,z,label\n1,0,a\n0,1,b\n0,0,c\n")
    (tmp_path / "alpha.txt").write_text("0\n0.50\n0.17\n0.33\n")
    return lambda line: CliRunner().invoke(app, line.split())


def test_sparsity(run, tmp_path):
    assert re.search("may support +points 3, 4", run("sparsity line.csv --intercept").stdout)
    line = "sparsity line.csv --intercept --leave-one-out --side-by-side --json --csv out.csv"
    found = json.loads(run(line).stdout)
    assert (found["unique"], found["leave_one_out_error"]) == (False, 0)
    assert found["alpha_max"] == pytest.approx([0, 0.5, 0.5, 0.5])
    assert found["side_by_side"]["lines"][1]["support_rows"] == 4
    assert (tmp_path / "out.csv").read_text("utf-8-sig").startswith("row,label,state,margin,slack")
    dense = run("sparsity line.csv --objective map --error 100 --error 1e-9").stdout
    assert "0 within 100, 4 within 1e-09" in dense


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("line.csv --intercept --dual-alpha 0,1/2,1/6,1/3", 0, "-2, inferred"),
        ("line.csv --intercept --dual-alpha alpha.txt --decimals 2 --json", 0, '"optimal": true'),
        ("line.csv --intercept --theta 1 --stated-intercept 2", 3, "wrong sign"),
        ("three.csv --dual-alpha 0,1/3,1/3;1/3,0,1/3;1,0,0", 0, "optimal"),
        ("line.csv --dual-alpha missing.txt", 1, "numbers, or a file"),
        ("line.csv --dual-alpha 1,2;3", 1, "--dual-alpha has"),
        ("line.csv --intercept --theta 1/√4 --stated-intercept -1", 3, "at another scale"),
        ("line.csv --intercept --support 1,3 --geometric-margin 1", 0, "agrees"),
        ("line.csv --intercept --support 0,1,3 --json", 3, '"condition": "support"'),
        ("line.csv --intercept --theta 1.0000123", 3, "--decimals"),
        ("line.csv --intercept --support x2,X₄ --removable x1,x3,x4", 0, "agrees"),
        ("line.csv --intercept --support 2,4", 3, "put an x"),
        ("line.csv --intercept --support x2,3", 1, "'3', but the points are x1 to x4"),
        ("line.csv --intercept --removable none", 3, "Point 1 is left out"),
        ("line.csv --intercept --stated-slacks 0,0,0,0 --leave-one-out-error 0", 0, "agrees"),
        ("line.csv --intercept --at 5/2;0 --score 1/2,-2 --prediction b;a", 0, "agrees"),
        ("line.csv --intercept --at 5 --prediction a --json", 3, '"condition": "prediction"'),
        ("line.csv --intercept --at 5 --prediction c", 1, "--prediction has 'c'"),
        ("line.csv --intercept --score 1", 1, "go with --at"),
        (
            "line.csv --ignore label --objective enclosing-ball --nu 1/4 --radius 9/4",
            3,
            "this is R²",
        ),
        (
            "line.csv --ignore label --objective one-class --stated-intercept 1",
            1,
            "as --stated-rho",
        ),
        ("line.csv --kernel rbf --theta 1", 1, "Give --dual-alpha"),
        ("line.csv", 1, "--dual-alpha"),
    ],
)
def test_verify(run, line, status, words):
    result = run(f"verify {line}")
    assert result.exit_code == status
    assert words in result.output


def test_stored_models_are_verified_drawn_and_compared(run, tmp_path):
    for name, options in (
        ("soft", "--C 9"),
        ("nu", "--objective nu-margin --nu 0.2"),
        ("map", "--objective map"),
    ):
        saved = run(f"solve line.csv --intercept {options} --save {name}.npz --with-data")
        assert saved.exit_code == 0
    assert run("verify line.csv --intercept --model soft.npz").exit_code == 0
    assert run("verify line.csv --intercept --model map.npz --plot map.svg").exit_code == 3
    assert (tmp_path / "map.svg").read_text().startswith("<?xml")
    same, other = (run(f"same-classifier soft.npz {end}") for end in ("nu.npz --json", "map.npz"))
    assert (same.exit_code, json.loads(same.stdout)["factor"]) == (0, pytest.approx(0.2))
    assert (other.exit_code, "not the same classifier" in other.stdout) == (3, True)
