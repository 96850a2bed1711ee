"""The worked solution says what was found, compiles, and keeps users' text as text."""

import html
import re
import shutil
import subprocess

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest

import expfam_cvx as ef
from expfam_cvx.analysis.quantities import radius
from expfam_cvx.report.document import Heading, Math
from expfam_cvx.report.latex import as_latex
from expfam_cvx.report.mathematics import lines, typeset
from expfam_cvx.report.worked import worked_blocks
from tests.course import statements
from tests.oracle import LABELLED, UNLABELLED, blobs

LABELS = [r"[a] & b_1 \relax{x}#~", "猫 кот ž", "<b>50% $x$|é"]


def awkward():
    X = pd.DataFrame({"point": [0, 1, 0.5, 2, 1, 0], "größe^2 α": [1, 0, 0.1, 2, 1 / 3, -1]})
    return ef.exact(ef.Problem(ef.SoftMargin(2), X, LABELS * 2, intercept=True))


def decision_formulas(solution):
    blocks = list(worked_blocks(solution, None))
    last = blocks[blocks.index(Heading("Decision function")) :]
    return [block.text for block in last if isinstance(block, Math)]


def test_an_exam_problem_in_fractions():
    X, y = [[1, 0], [0, 1], [0, -1], [-1, 0], [0, 2], [0, -2], [-2, 0]], [0, 0, 0, 1, 1, 1, 1]
    problem = ef.Problem(ef.HardMargin(), X, y, kernel=ef.Polynomial(2), intercept=True)
    text = ef.worked_solution(ef.exact(problem))
    assert r"P = D = \frac{38}{27}" in text
    assert "| 5 | 1 | 9 | 1 | 1 | 25 | 9 | 1 |" in text
    assert "− 5/3 = 49/9 | 49/9 | ≥ 1 | 0 | inactive | 49/(2√57) |" in text
    assert r"\frac{8}{9} z_{1}^{2} + \frac{2}{3} z_{2}^{2} - \frac{16}{9} z_{1} - \frac{5}" in text
    assert "not the only optimal ones" in text


def test_one_notation_throughout():
    problem = ef.Problem(ef.HardMargin(), [[0], [2], [5]], ["no", "yes", "yes"], intercept=True)
    textbook, lecture = (
        ef.worked_solution(ef.exact(problem), notation=name) for name in (None, "lecture")
    )
    assert "| point | x₁ | label | y |" in textbook
    assert "| point | label | y | score | margin | needs | α | state | distance |" in textbook
    assert "| 1 | no | -1 | 1·0 − 1 = −1 | 1 | = 1 | 1/2 | free | 1 |" in textbook
    assert all(part in textbook for part in (" w = (1),", r"x_{2}\cdot z", r"\alpha_{3} \ge 0"))
    assert not any(part in textbook for part in ("θ", "theta", "_{0}", "M_"))
    assert "| 0 | no | -1 | 1·0 − 1 = −1 | 1 | = 1 | 1/2 | free | 1 |" in lecture
    assert all(part in lecture for part in (r"\theta = (1),", "k(x_{0}, z)", r"a_{0} \ge 0"))


def test_a_regression_has_targets_and_signed_multipliers():
    problem = ef.Problem(ef.EpsilonTube(9, 0.5), [[0], [2]], [0, 3], intercept=True)
    text = ef.worked_solution(ef.solve(problem))
    assert r"A point's multiplier is $\alpha_{i} = \alpha^{+}_ {i} - \alpha^{-}_ {i}$" in text
    assert "| 1 | 0 | 0.5 | 0 | -0.5 | -0.5 | free |" in text
    assert "The prediction at a point $z$" in text


@pytest.mark.parametrize(
    ("formula", "latex"),
    [
        ("1/(2σ²) ‖w‖²", r"\frac{1}{2\sigma^2} \|w\|^2"),
        ("‖θ‖²/2 + a_i/C", r"\|\theta \|^2/2 + a_{i}/C"),
        ("(α*_i)² − a_1,12/2", r"(\alpha^{\ast}_{i})^2 - a_{1,12}/2"),
        ("-1/(2√2)", r"-\frac{1}{2\sqrt{2}}"),
        ("(Σ_i a_i) (b)", r"\Bigl(\sum_{i} a_{i}\Bigr) (b)"),
    ],
)
def test_typesetting(formula, latex):
    assert typeset(formula) == latex


def test_long_formulas_break_outside_brackets():
    formula = "minimise a + max(b + c, d) − e subject to f + g ≥ 0, h = |k − l|"
    assert lines(formula, 12) == [
        "minimise a",
        " + max(b + c, d)",
        " − e",
        "subject to f",
        " + g ≥ 0,",
        " h = |k − l|",
    ]


@pytest.mark.parametrize("coding", ["per_class", [[1, 0], [0.5, 1], [-1, 0.2]]])
def test_the_printed_polynomials_are_the_scores(coding):
    kernel = 2 * ef.Polynomial(2, 0.5, 3) + ef.Linear()
    problem = ef.Problem(ef.Ranking(), *blobs(9, 3), kernel=kernel, coding=coding, intercept=True)
    solution, z = ef.solve(problem, solver="native"), {"z_1": 0.7, "z_2": -1.3}
    formulas = decision_formulas(solution)[1::2]
    sums = [re.split("[=≈] ", text)[1].replace("−", "-").replace("^", "**") for text in formulas]
    values = [eval(re.sub(r"(?<=\d) z", " * z", text), dict(z)) for text in sums]
    assert values == pytest.approx(solution.decision_function([[*z.values()]])[0], abs=1e-4)


def test_classes_and_features_go_by_their_names():
    X = pd.DataFrame({"größe": [-1, 1, 0], "age": [0, 0, 3]})
    answer = ef.exact(ef.Problem(ef.HardMargin(), X, ["été", "50%", "-1"]))
    assert decision_formulas(answer)[3::2] == [
        'f_"A"(z) = z_"größe" − 1/9 z_"age"',
        'f_"été"(z) = − z_"größe" − 1/9 z_"age"',
    ]
    assert r"${\text{A}}$ is the label 50%" in ef.worked_solution(answer)
    assert "$z_{2}$ is the feature größe^2 α" in ef.worked_solution(awkward())


def test_a_ball_decides_by_its_centre_and_radius():
    """The points (4, 0) and (0, 2) are the ends of a diameter."""
    answer = ef.exact(ef.Problem(ef.EnclosingBall(0.25), [[1, 0], [4, 0], [0, 2], [1, 1]]))
    assert r"novel if $\Vert z - c\Vert^2 > R^2$" in ef.worked_solution(answer)
    assert decision_formulas(answer) == [
        "‖z − c‖² = z·z − x_2·z − x_3·z + 5",
        "‖z − c‖² = (z_1 − 2)² + (z_2 − 1)²",
    ]


def test_the_printed_distance_under_a_kernel_is_the_one_that_predicts():
    points = np.array([[1.0, 2], [2, 1], [3, 3], [2, 2], [5, 1]])
    kernel = ef.Polynomial(2, 0.1)
    solution = ef.solve(ef.Problem(ef.EnclosingBall(), points, kernel=kernel))
    (formula,) = decision_formulas(solution)
    code = re.sub(r"(?<=\d) k", " * k", formula.partition("≈ ")[2].replace("−", "-"))
    scope = {f"x_{at}": x for at, x in enumerate(points, 1)}
    scope["k"] = lambda x, z: kernel([x], [z]).item()
    distances = [eval(code, scope | {"z": z}) for z in points + 0.5]
    inside = radius(solution) ** 2 - np.array(distances)
    assert inside == pytest.approx(solution.decision_function(points + 0.5), abs=1e-4)


def test_markdown_keeps_labels_as_text():
    text = ef.worked_solution(awkward(), "markdown")
    assert "猫 кот ž" in text
    assert "| point | point  | größe^2 α | label |" in text
    assert not any(markup in text for markup in ("<b>", "$x$", r"\relax", "|é"))


@pytest.mark.skipif(not shutil.which("pdflatex") or not shutil.which("pdftotext"), reason="no TeX")
def test_every_objective_compiles_and_labels_stay_text(tmp_path):
    X, y = blobs(30)
    problems = [ef.Problem(objective, X + 3) for objective in UNLABELLED]
    problems += [ef.Problem(o, X, y) for o in LABELLED if o != ef.HardMargin()]
    joint = ef.JointFeatures(lambda X, label: np.kron(X, np.eye(2)[label]))
    problems.append(ef.Problem(ef.SoftMargin(), X[:4].round(1), y[:4], kernel=joint))
    named = ef.Problem(ef.SoftMargin(), X[:3].round(), ["été 猫α", "a_b/2", "-0.5"])
    results = [
        awkward(),
        ef.exact(named),
        *(ef.solve(problem, solver="native") for problem in problems),
    ]
    results += [ef.exact(problems[0]), ef.exact(problems[-1])]
    tube = ef.Problem(ef.EpsilonTube(), X[:5].round(1), X[:5, 0].round(), intercept=True)
    results += [ef.solve(tube), ef.solve(tube.replace(objective=statements.Quantile()))]
    writers = [*statements.ANY_CLASSES, lambda m: ef.Program(minimize=cp.norm(m.theta))]
    results += [ef.derive_dual(ef.Problem(w, X[:4], y[:4], intercept=True)) for w in writers]
    document = [block for result in results for block in worked_blocks(result, None)]
    (tmp_path / "all.tex").write_text(as_latex(document), encoding="utf-8")
    settings = {"cwd": tmp_path, "check": True, "capture_output": True}
    log = subprocess.run(["pdflatex", "-interaction=nonstopmode", "all"], **settings).stdout
    assert b"Overfull" not in log
    page = subprocess.run(["pdftotext", "all.pdf", "-"], **settings).stdout.decode()
    assert all(text in page for text in (LABELS[0], LABELS[2], "[U+732B]", "größe^2"))


def test_bad_input():
    with pytest.raises(ef.InputError, match="solve or exact"):
        ef.worked_solution(awkward().problem)
    with pytest.raises(ef.InputError, match="latex"):
        ef.worked_solution(awkward(), "html")


class BallOfOnesOwn(ef.Objective):
    labelled = False
    nu = 0.5
    primal = ef.EnclosingBall.primal
    structure = ef.EnclosingBall.structure


class HyperplaneUnderABallsName(ef.EnclosingBall):
    primal = ef.OneClass.primal


@pytest.mark.parametrize(
    ("objective", "score", "share"),
    [
        (BallOfOnesOwn(), "f(z) − 0.5 z·z", 1 / 2),
        (ef.OneClass(), "f(z)", 0),
        (HyperplaneUnderABallsName(), "f(z)", 0),
    ],
)
def test_the_rule_for_novelty_is_the_one_that_predicts(objective, score, share):
    points = np.array([[1.0, 2], [2, 1], [3, 3], [2, 2], [5, 1]])
    solution = ef.solve(ef.Problem(objective, points))
    assert f"novel if ${typeset(f'{score} < ρ')}$" in html.unescape(ef.worked_solution(solution))
    Z = np.random.default_rng(0).uniform(-2, 8, (50, 2))
    is_novel = Z @ solution.theta - share * np.sum(Z**2, axis=1) < solution.rho
    assert np.array_equal(solution.predict(Z) < 0, is_novel)
