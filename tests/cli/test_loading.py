"""A small command loads and solves only what it needs."""

import gc
import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.analysis import hints
from expfam_cvx.cli import app, main

LIBRARIES = {"sklearn", "pandas", "matplotlib", "numba", "sympy", "bs4", "scipy.stats", "scipy.io"}
BEYOND_FLOATS = {"joblib", "scipy.optimize", "expfam_cvx.solvers.exact", "expfam_cvx.course"}
PROGRAM = """
import sys
from expfam_cvx.cli import main
try:
    main()
finally:
    print("", *sys.modules, file=sys.stderr)
"""


@pytest.mark.parametrize(
    ("words", "unused"),
    [
        ("solve moons --kernel rbf", BEYOND_FLOATS),
        ("solve iris --json", BEYOND_FLOATS | {"scipy.spatial"}),
        ("solve data.csv --drop-missing --categorical b --csv table.csv", BEYOND_FLOATS),
        ("solve data.svm", BEYOND_FLOATS),
        ("predict model data.svm", BEYOND_FLOATS),
        ("sparsity moons --kernel rbf", BEYOND_FLOATS),
        ("solve xor --kernel polynomial --exact", {"joblib", "expfam_cvx.course"}),
        ("derive xor", {"joblib", "expfam_cvx.solvers.exact"}),
        ("compare xor --kernel rbf", {"expfam_cvx.course"}),
        ("solve --help", {"numpy"}),
    ],
)
def test_what_a_command_leaves_unloaded(tmp_path, words, unused):
    (tmp_path / "data.csv").write_text("a,b,kind\n0.5,u,p\n,u,p\n-2,v,q\n1.5,v,p\n")
    (tmp_path / "data.svm").write_text("1 1:0.5\n-1 1:-2\n")
    ef.save(ef.solve(ef.Problem(ef.SoftMargin(), [[1], [-1]], [1, -1])), tmp_path / "model")
    arguments = [sys.executable, "-c", PROGRAM, *words.split()]
    run = subprocess.run(arguments, cwd=tmp_path, capture_output=True, check=True)
    loaded = run.stderr.splitlines()[-1].decode().split()
    assert not set(loaded) & (LIBRARIES | unused)


@pytest.mark.parametrize("is_collecting", [True, False])
@pytest.mark.parametrize("words", ["--help", "slove", "solve absent.csv", "solve moons"])
def test_a_host_keeps_its_collector_as_it_was(monkeypatch, words, is_collecting):
    monkeypatch.setattr("sys.argv", ["expfam-cvx", *words.split()])
    older = []
    (gc.enable if is_collecting else gc.disable)()
    try:
        with pytest.raises(SystemExit):
            main()
        assert gc.isenabled() == is_collecting
        assert any(each is older for each in gc.get_objects())  # which lists nothing frozen
    finally:
        gc.enable()


def test_unique_multipliers_show_a_missing_intercept_without_another_solve(monkeypatch):
    monkeypatch.setattr(hints, "solve_after", lambda *_: pytest.fail("It solved again."))
    assert "Add --intercept" in CliRunner().invoke(app, "solve moons --kernel rbf").output


def test_multipliers_that_could_balance_do_not_ask_for_an_intercept():
    """Every point has y x = 1, so they may share their multiplier in any way."""
    problem = ef.Problem(ef.HardMargin(), [[1], [1], [1], [-1]], [1, 1, 1, -1])
    assert not hints.wants_intercept(problem, ef.solve(problem))


def test_every_result_finds_its_own_page(monkeypatch):
    from expfam_cvx import report

    for module in pkgutil.iter_modules(report.__path__, "expfam_cvx.report."):
        import_module(module.name)
    pages = report.document.describe.registry | report.document.table_of.registry
    assert ef.Solution in pages
    for kind in pages.keys() - {object}:
        asked = []
        monkeypatch.setattr(report, "import_module", asked.append)
        report._register_page(object.__new__(kind))
        assert pages[kind].__module__ in asked, kind
