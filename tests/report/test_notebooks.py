"""What a notebook shows: IPython's own formatter, and then a Markdown renderer."""

import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.formatters import DisplayFormatter
from markdown_it import MarkdownIt

import expfam_cvx as ef
from expfam_cvx.report import as_markdown
from expfam_cvx.report.document import Facts, Math, Table
from expfam_cvx.report.mathematics import typeset
from tests.oracle import blobs

LABELS = ["$5 or $6", "<b>a|b</b> &lt;", "__init__ www.pattern.invalid"]
NAMES = [r"\(x\) *y* [z](w) `v`", "me@pattern.invalid http://pattern.invalid/_a_"]
X, y = blobs(9, k=3)
FRAME, LABELLED = pd.DataFrame(X, columns=NAMES), np.array(LABELS)[y]
PROBLEM = ef.Problem(ef.MAP(), FRAME, LABELLED, intercept=True)
OUR_TAGS = {"h3", "p", "ul", "li", "strong", "span", "table", "thead", "tbody", "tr", "th", "td"}
# What MathJax or a search for bare links would take up, within one run of text.
LIVE = re.compile(r"\$.*\$|\\[(\[a-z]|.@|@.|://|www\.")


def solved():
    return ef.solve(PROBLEM, solver="native")


def rendered(markdown):
    """The page without its formulas, checked to have no markup but our own."""
    prose = re.sub(r"(?m)^\$\$.*\$\$$", "", markdown)
    prose = re.sub(
        r"\$(H|p|r|y_\{i\})\$", "", prose
    )  # the letters that a problem's legend explains
    page = BeautifulSoup(
        MarkdownIt().enable(["table", "strikethrough"]).render(prose), "html.parser"
    )
    assert {tag.name for tag in page.find_all()} <= OUR_TAGS
    assert not [text for text in page.strings if LIVE.search(text)]
    return page


@pytest.mark.parametrize(
    ("build", "texts"),
    [
        (lambda: PROBLEM, LABELS),
        (solved, LABELS),
        (lambda: ef.sparsity(solved()), LABELS),
        (lambda: ef.standard_errors(solved()), LABELS + NAMES),
        (lambda: ef.compare(PROBLEM, solvers=["native"]), LABELS),
        (lambda: ef.exact(ef.Problem(ef.SoftMargin(), [[1], [-1]], LABELS[:2])), LABELS[:2]),
        (lambda: ef.topics.fit_crf([FRAME], [LABELLED]), LABELS + NAMES),
    ],
)
def test_labels_and_names_are_shown_as_typed(build, texts):
    shown = DisplayFormatter().format(build())[0]
    page = rendered(shown["text/markdown"]).get_text()
    assert [text for text in texts if text not in page] == []
    assert re.fullmatch(r"<\w+ .{10,150}>", shown["text/plain"])


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from([*"_*$\\|<>&#[]()`~@!-.;a1 ", "__", "www.", "://"]), min_size=1))
def test_any_text_survives_as_a_header_a_cell_and_a_fact(pieces):
    text = "".join(pieces).strip()
    page = rendered(as_markdown([Facts({"name": text}), Table({text: [text], "n": [1]})]))
    assert [cell.get_text() for cell in page.select("th, td")] == [text, "n", text, "1"]
    assert page.li.get_text() == f"name: {text}".strip()


@pytest.mark.parametrize(
    "kind",
    [
        "HardMargin",
        "SoftMargin",
        "Ranking",
        "MAP",
        "MaxLikelihood",
        "NuMargin",
        "OneClass",
        "Novelty",
    ],
)
def test_a_problem_typesets_its_primal_and_its_dual(kind):
    objective = getattr(ef, kind)()
    shown = ef.Problem(objective, X, y if objective.labelled else None)._repr_markdown_()
    parts = re.split("The dual:|where", shown)
    primal, dual, v = ("".join(re.findall(r"(?m)^\$\$(.*)\$\$$", part)) for part in parts)
    assert primal.startswith(r"\text{minimise}")
    assert dual.startswith(r"\text{maximise}")
    assert v.startswith(r"v = \sum")
    assert (primal + dual + v).isascii()


@pytest.mark.parametrize(
    ("formula", "latex"),
    [
        ("‖θ‖²/2 + C Σ w_i ξ_iy", r"\|\theta \|^2/2 + C \sum w_{i} \xi_{iy}"),
        ("b = −3/5", r"b = -\frac{3}{5}"),
        ("1.5e-07 exp(x)", r"1.5 \times 10^{-7} \exp(x)"),
        ("t/(2 noise)", r"t/(2\,\text{noise})"),
    ],
)
def test_typesetting(formula, latex):
    assert typeset(formula) == latex


def handouts(folder):
    points, labels = [[0, 1], [2, 1], [1, -1], [3, 2], [1, 1]], [0, 1, 0, 1, 1]
    for kind in (ef.SoftMargin, ef.NuMargin, ef.MAP, ef.EpsilonTube, ef.EnclosingBall, ef.Ranking):
        for notation, kernel in (("lecture", ef.Linear()), (None, ef.Polynomial(2))):
            problem = ef.Problem(kind(), points, labels if kind().labelled else None, kernel=kernel)
            answer = ef.solve(problem) if kind is ef.MAP else ef.exact(problem)
            yield problem._repr_markdown_()
            yield ef.worked_solution(answer, notation=notation)
    yield ef.worked_solution(solved())
    yield ef.topics.fit_regression(points, labels)._repr_markdown_()
    ef.write_exam(ef.exercises(ef.SoftMargin(), count=1, intercept=True), folder)
    yield from (path.read_text("utf-8") for path in folder.glob("*.md"))


def test_every_formula_is_whole_after_commonmark(tmp_path):
    formulas = re.compile(r"\$+([^$]+)\$+")
    for markdown in handouts(tmp_path):
        page = BeautifulSoup(MarkdownIt().enable("table").render(markdown), "html.parser")
        shown = [each for text in page.strings if text != "$" for each in formulas.findall(text)]
        assert shown == formulas.findall(markdown)


def test_a_formula_for_markdown_uses_words_for_bars_and_spaces():
    shown = as_markdown([Math("‖θ‖² ≤ (a)_i, b_i<c, t/(2 noise)")])
    assert shown == (
        r"$$\Vert \theta \Vert^2 \le (a)_ {i},\enspace b_{i}< c,\enspace "
        r"t/(2\thinspace \text{noise})$$" + "\n"
    )
