"""Every example in the README and the docs runs, and prints what the page shows."""

import re
import shlex
from pathlib import Path

import matplotlib
import pytest
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
LINK = re.compile(r'(?:\]\(|src=")(?!https?:)([^)#"]*)#?([^)"]*)')
NEGATIVE_VERDICT = 3


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def words(output):
    """An output without its rounding errors, which differ between machines."""
    output = re.sub(r"-?\d(\.\d+)?e-(1\d|[2-9]\d)\b|\b0(\.0+)?e\+00", "0", output)
    return re.sub("─+", "─", output).split()


def run_command(line, shown):
    result = CliRunner().invoke(app, shlex.split(line, comments=True)[1:], catch_exceptions=False)
    if shown.strip():
        assert words(result.output) == words(shown), line
    else:
        assert result.exit_code in (0, NEGATIVE_VERDICT), result.output


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, tmp_path, monkeypatch, capsys):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    text, namespace, printed, last = page.read_text(encoding="utf-8"), {"__name__": __name__}, "", 0
    for block in BLOCK.finditer(text):
        language, body = block.groups()
        if language == "python":
            exec(compile(body, page.name, "exec"), namespace)
            printed, last = capsys.readouterr().out, block.end()
        elif language == "text" and last and not text[last : block.start()].strip():
            assert words(printed) == words(body)
        elif language == "console":
            for step in body.replace("\\\n", " ").split("$ ")[1:]:
                line, _, shown = step.partition("\n")
                if line.startswith("expfam-cvx"):
                    run_command(line, shown)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "problems/README.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in LINK.findall(prose(page)):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert [name for name in ef.__all__ if not re.search(rf"`(ef\.)?{name}\b", reference)] == []
