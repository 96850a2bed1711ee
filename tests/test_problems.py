"""The worked problems run as scripts and as notebooks. Their own assertions check the claims."""

import ast
import re
import runpy
from pathlib import Path

import jupytext
import matplotlib.pyplot as plt
import pytest
from nbclient import NotebookClient

import expfam_cvx as ef

FOLDER = Path(__file__).parents[1] / "problems"
PROBLEMS = sorted(FOLDER.glob("*.py"))
each_problem = pytest.mark.parametrize("path", PROBLEMS, ids=lambda path: path.stem)


@pytest.fixture
def shown(monkeypatch):
    """The figures that were open at each call of `plt.show`."""
    figures = []
    plt.switch_backend("Agg")
    plt.close("all")
    monkeypatch.setattr(plt, "show", lambda: figures.extend(map(plt.figure, plt.get_fignums())))
    yield figures
    plt.close("all")


@each_problem
def test_runs_shows_one_figure_and_leaves_nothing(path, shown, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    before = set(FOLDER.iterdir())
    runpy.run_path(str(path), run_name="__main__")

    assert len(shown) == len(plt.get_fignums()) == 1
    shown[0].canvas.draw()
    ax = shown[0].axes[0]
    assert ax.has_data()
    assert ax.get_xlabel()
    assert ax.get_ylabel()
    assert 1 <= len(capsys.readouterr().out.splitlines()) <= 15
    assert not list(tmp_path.iterdir())
    assert set(FOLDER.iterdir()) == before


@each_problem
def test_has_a_claim_a_check_and_exercises(path):
    first, *middle, last = jupytext.read(path).cells

    assert first.cell_type == last.cell_type == "markdown"
    assert first.source.startswith(f"# {PROBLEMS.index(path) + 1}. ")
    assert "**Claim.**" in first.source
    assert any(re.search(r"^ *assert ", cell.source, re.MULTILINE) for cell in middle)
    assert last.source.startswith("## Exercises\n\n1. ")


@each_problem
def test_uses_and_mentions_only_public_names(path):
    source = path.read_text(encoding="utf-8")

    assert re.findall(r".*expfam_cvx.*", source) == ["import expfam_cvx as ef"]
    for part, name in re.findall(r"\bef\.(?:(plot|topics)\.)?(\w+)", source):
        assert name in (getattr(ef, part) if part else ef).__all__
    attributes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Attribute)]
    assert not [node.attr for node in attributes if node.attr.startswith("_")]


def test_runs_as_a_notebook(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # the kernel then draws inline
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    (folder := tmp_path / "notebook").mkdir()
    notebook = jupytext.read(FOLDER / "09_hard_margin.py")
    NotebookClient(notebook, timeout=120, kernel_name="python3").execute(cwd=str(folder))

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 1
    assert any("13/18" in output.get("text", "") for output in outputs)
    assert not list(folder.iterdir())


def test_readme_lists_every_file_and_maps_a_slide_to_it():
    contents, slides = (FOLDER / "README.md").read_text(encoding="utf-8").split("## From slide")
    names = [path.name for path in PROBLEMS]

    assert [name[:3] for name in names] == [f"{at + 1:02}_" for at in range(len(names))]
    assert re.findall(r"\[(.+?)\]\(\1\)", contents) == names
    links = set(re.findall(r"\[(\d+)\]\((.+?)\)", slides))
    assert links == {(str(at + 1), name) for at, name in enumerate(names)}
