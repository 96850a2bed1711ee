"""The compare and identities commands, and their exit statuses."""

import json

import pytest
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.analysis.identities import checking
from expfam_cvx.analysis.identities.study import Claim, Sides
from expfam_cvx.cli import app


@pytest.fixture
def run(tmp_path):
    path = tmp_path / "points.csv"
    path.write_text("u,v,label\n0,1,a\n1,3,a\n3,1,a\n2,2,b\n4,1,b\n3,4,b\n1,1,b\n")
    return lambda command, *options: CliRunner().invoke(app, [command, str(path), *options])


def test_compare_prints_json_and_writes_its_table(run, tmp_path):
    table = tmp_path / "rows.csv"
    options = "--form", "loss,dual", "--solver", "osqp", "--solver", "native", "--C", "1/3"
    result = run("compare", *options, "--json", "--csv", str(table))
    found = json.loads(result.stdout)
    assert (result.exit_code, found["agree"]) == (0, True)
    rows = [(row["form"], row["solver"]) for row in found["rows"]]
    assert rows == [("loss", "OSQP"), ("dual", "OSQP"), ("dual", "native")]
    assert len(table.read_text().splitlines()) == 4


def test_compare_fails_unless_all_agree(run, monkeypatch):
    undecided = run("compare", "--objective", "map", "--solver", "OSQP")
    assert undecided.exit_code == 3
    assert "none of the named solvers can take it" in " ".join(undecided.stdout.split())
    monkeypatch.setattr(ef.SoftMargin, "dual", lambda _, model: ef.Ranking(0.5).dual(model))
    different = run("compare", "--form", "dual")
    assert different.exit_code == 3
    assert "DIFFERENT: dual" in different.stdout


def test_an_error_is_not_a_verdict(run):
    assert run("compare", "--form", "primal").exit_code == 1
    assert run("identities", "--nu", "2").exit_code == 1


def test_identities_prints_both_sides(run):
    result = run("identities", "--kernel", "rbf", "--intercept", "--C", "2", "--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["hold"]) == (0, True)
    assert found["intercept"]
    assert found["rows"][2]["parameters"] == "C = 2 and 4"
    assert {row["holds"] for row in found["rows"]} == {True, None}
    novelty = run("identities", "--unlabelled", "--ignore", "label", "--kernel", "rbf")
    assert "All 4 that were checked hold" in novelty.stdout


def test_identities_fails_if_a_claim_does(run, monkeypatch):
    monkeypatch.setattr(checking, "CLAIMS", [Claim("1 = 2", "", lambda _: Sides(1, 2, False))])
    result = run("identities")
    assert result.exit_code == 3
    assert "FAILED on this data: 1 = 2." in result.stdout
