"""The report, the table and the handout of formulas. The expected ones were worked by hand."""

import json
import re
import shutil
import subprocess
import sys

import cvxpy as cp
import pytest
import sympy
from sympy.parsing.sympy_parser import T, parse_expr

import expfam_cvx as ef
from expfam_cvx.report import as_plain, describe
from expfam_cvx.report.document import Cases
from expfam_cvx.report.formula_writer import Writer
from tests.lettered import HOSTILE, LINE, NAMES, solved, t


def page(name):
    return " ".join(str(solved(name)).split())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("price", "w = 7t/2 if 0 < t ≤ 4/21 2/3 if 4/21 < t ≤ 4/3 t/2 if 4/3 < t ≤ 8 4 if t > 8"),
        ("price", "As t passes 4/3, points 1, 4 leave the support."),
        ("price", "For 0 < t < 4/21 and 4/3 < t < 8, optima differ in the intercept."),
        ("price", "b ∈ [7t/2 − 1, 1 − 7t] if 0 < t < 4/21"),
        ("price", "As t → ∞, value → 8 w → 4 b → −3"),
        ("roots", "As t passes (3 − √5)/2 ≈ 0.381966, point 2 leaves the support."),
        ("roots", "point_3 = (t, 1)"),
        ("roots", "The intercept: b = −1 The"),
        ("gap", "For t ≤ 0 there is no optimum, since the classes cannot be separated."),
        ("hole", "the optimum disappears for this one value."),
        ("hole", "margin = −t/2 if −2 ≤ t < 0 t/2 if 0 < t ≤ 2"),
        ("cube", "t_1 ≈ 1.25992 is a root of t³ − 2"),
        ("nu", "For 4/5 < t ≤ 1 there is no optimum, since the objective falls without bound."),
        ("nu", "margin = 1/4 if 0 < t ≤ 2/5 3/2 if 2/5 < t ≤ 4/5"),
        ("classes", "point 1 (against b) enters the support"),
        ("long", "Decimals stand for long fractions"),
        ("statement", f"t stands for {HOSTILE}"),
        ("statement", f"optima differ in the variable {HOSTILE!r}"),
        ("further", "The intercept of g1"),
    ],
)
def test_the_page_says(name, text):
    assert text in page(name)


def read(text):
    """The page's notation, as a reader takes it."""
    text = re.sub("[²³⁴-⁹]", lambda power: f"^{'²³⁴⁵⁶⁷⁸⁹'.index(power[0]) + 2}", text)
    text = re.sub(r"√(\d+|t)", r"√(\1)", text).replace("√", " sqrt").replace("−", "-")
    return parse_expr(text, {"t": t}, transformations=T[:7])


@pytest.mark.parametrize("name", ["roots", "quartic", "ball", "kernel", "long", "targets"])
def test_what_is_written_has_the_values_of_the_formulas(name):
    formulas = solved(name)
    write = Writer(formulas)
    picks = [lambda a: a.value, lambda a: a.norm, lambda a: a.theta[-1], lambda a: a.dual_alpha[0]]
    for pick in picks:
        cases = formulas.cases(pick)
        for value in map(sympy.Rational, formulas._samples):
            (formula,) = [each for span, each in cases if value in span]
            if formula is None:
                continue
            found = read(write.entry(formula)).subs(t, value)
            assert float(found) == pytest.approx(float(pick(formulas.at(value))), rel=1e-7)


def test_the_handout_derives_no_dual_that_holds_in_only_one_branch():
    def switching(m):
        slacks = cp.pos(1 - m.margins[:, 0])
        losses = slacks if max(m.weights) < 5 else cp.square(slacks)
        return ef.Program(minimize=m.squared_norm / 2 + m.weights @ losses)

    problem = ef.Problem(switching, [[-1], [1]], [0, 1])
    for high, is_derived in ((4, True), (sympy.oo, False)):
        formulas = ef.parametric(problem, t, between=(2, high), sample_weight=[1, t])
        assert ("Lagrangian" in ef.worked_solution(formulas)) == is_derived


def test_no_geometric_margin_is_claimed_of_a_statement_that_may_ask_for_another():
    """The points are t from the boundary, and 1 / |theta| is t / 2."""

    def wide(m):
        return ef.Program(minimize=m.squared_norm / 2, margin=m.margins >= 2)

    problem = ef.Problem(wide, [[-1], [1]], [0, 1])
    text = str(ef.parametric(problem, t, between=(1, 2), X=[[-t], [t]]))
    assert "norm = 2/t" in text
    assert "geometric margin" not in text


def test_a_letter_may_have_a_subscript():
    letter = sympy.Symbol("lambda_1")
    problem = ef.Problem(ef.HardMargin(), [[0], [2], [1]], [0, 1, 1], intercept=True)
    formulas = ef.parametric(problem, letter, between=(1, 2), X=[[0], [2], [letter**3]])
    assert "w = 2/λ_1³" in str(formulas)
    assert r"\frac{2}{\lambda_{1}^{3}}" in ef.worked_solution(formulas, "latex")


def test_other_optima_at_a_single_value_are_said():
    formulas = ef.parametric(ef.Problem(ef.OneClass(), [[1], [3]]), t, between=(0, 0.9), nu=t)
    page = " ".join(str(formulas).split())
    assert "For t = 1/2, optima differ in" in page
    assert "[1, 3]" in page


@pytest.mark.parametrize("name", NAMES)
def test_every_case_fits_its_line_and_every_name_is_defined(name):
    formulas = solved(name)
    text = str(formulas)
    for block in describe(formulas):
        if isinstance(block, Cases):
            assert all(len(each.text + condition) < 90 for each, condition in block.cases)
    for symbol in set(re.findall(r"\b[pt]_\d+", text)):
        assert re.search(rf"{symbol} [=≈]", text)
    assert text.encode("ascii", "expfam_cvx.spelled_out").count(b"\\u") == 0
    assert json.loads(json.dumps(as_plain(formulas), allow_nan=False))["pieces"]
    assert len(formulas.to_frame()) >= len(formulas.pieces)


def test_a_letter_of_ours_gives_way_to_the_users():
    b = sympy.Symbol("b")
    problem = ef.Problem(ef.HardMargin(), [[0], [1]], [0, 1], intercept=True)
    text = str(ef.parametric(problem, b, between=(0, 1), X=[[0], [b]]))
    assert "w = 2/b" in text
    assert "intercept = −1" in text


def test_the_table_has_a_line_for_each_range(tmp_path):
    frame = solved("gap").to_frame()
    assert list(frame["status"]) == ["infeasible", "optimal", "optimal"]
    assert list(frame["high"]) == ["0", "2", "oo"]
    assert list(frame["theta[0]"][1:]) == ["2/t", "1"]
    solved("statement").to_csv(tmp_path / "all.csv")
    assert not re.search(r'(^|,)"?(=|-[^\d]|-\d+[*/])', (tmp_path / "all.csv").read_text("utf-8"))


def test_markdown_has_cases_and_no_markup_of_the_users():
    assert r"w = \begin{cases} \displaystyle \frac{7 t}{2}" in solved("price")._repr_markdown_()
    for name in ("statement", "classes"):
        text = ef.worked_solution(solved(name)) + solved(name)._repr_markdown_()
        assert not any(markup in text for markup in ("<b>", r"\input", "\\\\"))


@pytest.mark.parametrize("name", ["price", "statement"])
def test_a_handout_derives_the_dual_without_any_one_value_of_the_letter(name):
    text = ef.worked_solution(solved(name))
    assert "### Lagrangian" in text
    assert not re.search(r"\b77\b|\d\.\d{3}|in numbers", text)


def test_a_handout_has_the_letter_in_its_data_and_counts_as_textbooks_do():
    text = ef.worked_solution(solved("roots"))
    assert "| 3 | t | 1 | 1 |" in text
    assert "point 2 leaves the support" in text.split("### Optimum")[0].splitlines()[-6]
    assert "| 2 | 1 | 2 | t |" in ef.worked_solution(solved("targets"))


def test_a_fixed_change_is_in_the_handout_in_place_of_the_old_value():
    problem = ef.Problem(ef.SoftMargin(77), *LINE)
    formulas = ef.parametric(problem, t, between=(0, 1), C=5, sample_weight=[t, 1, 1, 1])
    text = ef.worked_solution(formulas)
    assert "$$C = 5$$" in text
    assert "77" not in text


@pytest.mark.skipif(not shutil.which("pdflatex") or not shutil.which("pdftotext"), reason="no TeX")
def test_the_handouts_compile_within_their_pages(tmp_path):
    files = [ef.worked_solution(solved(name), "latex").split(r"\begin{document}") for name in NAMES]
    bodies = (body.replace(r"\end{document}", r"\clearpage") for _, body in files)
    whole = "".join([files[0][0], r"\begin{document}", *bodies, r"\end{document}"])
    (tmp_path / "all.tex").write_text(whole, encoding="utf-8")
    settings = {"cwd": tmp_path, "check": True, "capture_output": True}
    log = subprocess.run(["pdflatex", "-interaction=nonstopmode", "all"], **settings).stdout
    assert b"Overfull" not in log
    text = subprocess.run(["pdftotext", "all.pdf", "-"], **settings).stdout.decode()
    assert f"stands for {HOSTILE}" in text
    assert "[U+" not in text


def test_nothing_else_loads_sympy(tmp_path):
    code = (
        "import sys, expfam_cvx.report, expfam_cvx.plot.any_result\n"
        "from expfam_cvx.cli import app\n"
        "app('solve xor --exact --latex a.tex --plot a.png'.split(), standalone_mode=False)\n"
        "sys.exit('sympy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True)
