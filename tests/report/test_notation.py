"""Whatever is printed of one problem has the letters, the words and the numbers of its handout."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
import sympy
from typer.testing import CliRunner

import expfam_cvx as ef
from expfam_cvx.cli import app
from expfam_cvx.objectives import REGISTRY
from expfam_cvx.problem.notation import notation_named
from expfam_cvx.report import describe
from expfam_cvx.report.document import Math, Table
from expfam_cvx.report.mathematics import lines
from expfam_cvx.report.objective_formulas import primal_formula
from expfam_cvx.report.worked import worked_blocks
from tests import machines

FOREIGN = re.compile(r"θ|theta|(?<!\\)(rho\b(?!=)|alpha)|\b(rows?|caps?|columns)\b|from 0\)", re.I)
X = np.array([[1, 1], [1, 3], [2, 2], [5, 4], [2, 7], [6, 1], [7, 3], [3, 6]])
NAMED = pd.DataFrame(X, columns=["height", "age"])
TWO = ["no", "no", "no", "yes", "yes", "yes", "yes", "yes"]
THREE = ["cat", "cat", "cat", "dog", "emu", "dog", "dog", "emu"]
TARGETS = [1, 3, 2, 5, 4, 1, 6, 2]
SETTINGS = {
    "plain": {},
    "named": {"X": NAMED},
    "weighted": {"sample_weight": [0, 2, 1, 1, 3, 1, 1, 1]},
    "three classes": {"X": NAMED, "y": THREE},
    "polynomial": {"kernel": ef.Polynomial(2)},
    "gaussian": {"kernel": ef.RBF(0.25)},
}
OBJECTIVES = {name: kind() for name, kind in REGISTRY.items()}


def takes_classes(objective):
    return objective.labelled and not objective.regression


def posed_for(objective, **changes):
    y = TARGETS if objective.regression else TWO if objective.labelled else None
    given = {"X": X, "y": y, "intercept": objective.labelled} | changes
    return ef.Problem(objective, **given)


CASES = [
    (name, setting)
    for name, objective in OBJECTIVES.items()
    for setting in SETTINGS
    if takes_classes(objective) or setting != "three classes"
    # These classes are separable, which leaves a bare likelihood without a maximum.
    if not isinstance(objective, ef.MaxLikelihood)
]


@cache
def solved(name, setting):
    return ef.solve(posed_for(OBJECTIVES[name], **SETTINGS[setting]))


def assert_in_notation(result):
    for text in (str(result), repr(result), result._repr_markdown_()):
        assert not FOREIGN.search(text), text


def numbered_multipliers(blocks):
    """Those that are not 0, each with the number that opens its line in the page's last table."""
    tables = [each.columns for each in blocks if isinstance(each, Table)]
    *_, (numbers, multipliers) = (
        (next(iter(columns.values())), columns[name])
        for columns in tables
        for name in columns.keys() & {"α", "multiplier"}
    )
    return {pair for pair in zip(numbers, multipliers, strict=True) if pair[1]}


@pytest.mark.parametrize(("name", "setting"), CASES)
def test_a_problem_its_solution_and_its_sparsity(name, setting):
    solution = solved(name, setting)
    for result in (solution.problem, solution, ef.sparsity(solution)):
        assert_in_notation(result)


@pytest.mark.parametrize(("name", "setting"), CASES)
def test_a_point_has_one_number_on_every_page_and_is_exported_as_its_row(name, setting):
    solution = solved(name, setting)
    shown = describe(solution)[-1].columns
    rows = solution.to_frame()["row"]
    assert list(shown["point"]) == list(rows + 1)
    assert sorted(set(rows)) == list(solution.support)
    assert list(shown["α"]) == list(solution.to_frame()["dual alpha"])

    for page in (describe(ef.sparsity(solution)), worked_blocks(solution, None)):
        assert numbered_multipliers(page) == numbered_multipliers(describe(solution))


@pytest.mark.parametrize("setting", ["named", "three classes"])
@pytest.mark.parametrize("name", sorted({name for name, _ in CASES}))
def test_exact_answers_and_comparisons(name, setting):
    if (name, setting) not in CASES:
        setting = "weighted"
    problem = solved(name, setting).problem
    digits = 12 if isinstance(problem.objective, ef.MAP) else None
    assert_in_notation(ef.exact(problem, digits=digits))
    assert_in_notation(ef.compare(problem, solvers=["CLARABEL"], forms=["representer", "dual"]))


def soft(**changes):
    return posed_for(ef.SoftMargin(), **changes)


t = sympy.Symbol("t")
LIKELIHOOD = posed_for(ef.MaxLikelihood(), y=[*"abaababb"])
BALL = ef.Problem(ef.EnclosingBall(0.5), [[0], [1], [2], [5]])
THREE_ON_A_LINE = ef.Problem(ef.SoftMargin(), [[0], [1], [2]], THREE[2:5], intercept=True)
RESULTS = {
    "likelihood": lambda: ef.solve(LIKELIHOOD),
    "left out": lambda: ef.sparsity(ef.solve(soft()), leave_one_out=True, side_by_side=True),
    "path": lambda: ef.regularization_path(soft(), C=[0.01, 1, 10], breakpoints=True),
    "folds": lambda: ef.cross_validate(soft(kernel=ef.RBF()), C=[1, 10], folds=2),
    "formulas": lambda: ef.parametric(THREE_ON_A_LINE, t, between=(0, 1), C=t),
    "ball's formulas": lambda: ef.parametric(BALL, t, between=(3, 6), X=[[0], [1], [2], [t]]),
    "counterexample": lambda: ef.counterexample(ef.SoftMargin(), ef.Ranking(), classes=3),
    "ball's counterexample": lambda: ef.counterexample(ef.OneClass(), ef.EnclosingBall()),
    "identities": lambda: ef.identities(NAMED, TWO, intercept=True),
    "kernel's identities": lambda: ef.identities(X, TWO, kernel=ef.RBF(0.25)),
    "likeness": lambda: ef.same_classifier(ef.solve(soft()), solved("map", "plain")),
    "errors": lambda: ef.standard_errors(ef.solve(LIKELIHOOD)),
    "perceptron": lambda: ef.topics.fit_perceptron(NAMED, TWO, kernel=ef.RBF(1)),
    "regression": lambda: ef.topics.fit_regression(NAMED, TARGETS),
    "generative": lambda: ef.topics.fit_generative(NAMED, THREE),
    "chain": lambda: ef.topics.fit_crf([X], [THREE]),
    "further points": lambda: ef.solve(machines.problem_of(machines.monotone)),
    "further function": lambda: ef.solve(machines.problem_of(machines.svm_plus)),
}


@pytest.mark.parametrize("name", RESULTS)
def test_the_other_results(name):
    assert_in_notation(RESULTS[name]())


CODINGS = [
    {"intercept": False},
    {"coding": "per_class"},
    {"coding": [[-1], [1]], "intercept": False},
    {"y": THREE, "coding": [[0, 1], [1, 0], [2, 2]]},
    {"y": THREE, "kernel": ef.RBF(1), "sample_weight": np.arange(8)},
]


@pytest.mark.parametrize("notation", ["textbook", "lecture"])
@pytest.mark.parametrize("name", OBJECTIVES)
def test_the_formula_under_the_title_is_the_derivation_s_primal(name, notation):
    objective = OBJECTIVES[name]
    changes = [each for each in SETTINGS.values() if takes_classes(objective) or "y" not in each]
    changes += CODINGS if takes_classes(objective) else []
    for each in changes:
        problem = posed_for(objective, **each)
        derived = ef.derive_dual(problem, notation=notation).primal
        assert primal_formula(problem, notation_named(notation)) == [Math(derived)]


def test_equal_weights_stay_in_the_formula_unless_they_cancel():
    assert "C Σ_i s_i ξ_i" in str(soft(sample_weight=[2] * 8))
    assert "1/(νm) Σ_i ξ_i" in str(posed_for(ef.OneClass(), sample_weight=[2] * 8))


def test_a_user_s_formula_is_left_as_it_is():
    class Mine(ef.SoftMargin):
        primal_math = "minimise ‖θ‖² + Σ s_i w_i subject to M_ir ≥ f(x_i)"

    assert primal_formula(posed_for(Mine())) == [Math(Mine.primal_math)]


def words(result):
    return " ".join(str(result).split())


def test_weights_go_by_the_data_s_names_and_labels():
    pair = pd.DataFrame({"row": [0, 2], "age": [1, 1]})
    text = words(ef.exact(ef.Problem(ef.HardMargin(), pair, ["no", "yes"], intercept=True)))
    assert "2 points, 2 features" in text
    assert "y −1 for the label no, +1 for the label yes" in text
    assert "weights w [row: 1, age: 0] intercept b -1" in text
    text = words(ef.exact(THREE_ON_A_LINE))
    assert "3 points, 1 feature;" in text
    assert "weights w, label cat [-1/2] weights w, label dog [0] weights w, label emu [1/2]" in text


def test_a_long_label_leaves_room_for_the_values():
    problem = THREE_ON_A_LINE.replace(y=["a" * 150, "b", "c"])
    assert "[-1/2]" in str(ef.exact(problem))


def test_a_ball_has_a_centre_and_a_radius():
    """Any radius that leaves 0 and 5 outside and the others inside is as good."""
    assert "centre c [5/2] radius R √17/2," in words(ef.exact(BALL))
    assert "it runs from 3/2 to 5/2" in words(ef.exact(BALL))
    assert "it runs from 1.5 to 2.5" in words(ef.solve(BALL))
    formulas = RESULTS["ball's formulas"]()
    assert "R² ∈ [(t − 2)²/4, t²/4]" in words(formulas)
    for result in (BALL, ef.exact(BALL), ef.sparsity(ef.solve(BALL)), formulas):
        assert not re.search(r"ρ|\bw\b|margin", str(result))


@pytest.mark.parametrize("find", [ef.solve, ef.exact])
def test_an_error_numbers_points_as_the_reports_do(find):
    problem = ef.Problem(ef.HardMargin(), [[9, 9], [0, 0], [0, 0]], [0, 0, 1], intercept=True)
    with pytest.raises(ef.NotSeparableError, match="points 2, 3 ") as caught:
        find(problem)
    assert list(np.flatnonzero(caught.value.witness)) == [1, 2]
    assert not FOREIGN.search(str(caught.value))


def test_the_commands_follow_the_notation_and_their_files_do_not(tmp_path, monkeypatch):
    def run(line):
        return words(CliRunner().invoke(app, line.split(), catch_exceptions=False).output)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "pair.csv").write_text("size,kind\n-1,no\n1,yes\n")
    textbook = run("solve pair.csv --C 9 --intercept --csv a.csv --save model.npz")
    assert textbook.endswith("1 no 1 0 0.5 -0.5 2 yes 1 0 0.5 0.5")
    assert not FOREIGN.search(textbook + run("predict model.npz pair.csv"))
    lecture = run("solve pair.csv --C 9 --intercept --csv b.csv --notation lecture")
    assert "y_i (⟨θ, φ(x_i)⟩ + b)" in lecture
    assert "weights θ [size: 1]" in lecture
    assert "row label margin slack a α" in lecture
    assert lecture.endswith("0 no 1 0 0.5 -0.5 1 yes 1 0 0.5 0.5")
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert "row,label,margin,slack,dual alpha,primal alpha" in (tmp_path / "a.csv").read_text(
        "utf-8"
    )
    assert "rows 0, 1 leave the bound" in run("parametric pair.csv --vary C --notation lecture")
    assert "points 1, 2 leave the bound" in run("parametric pair.csv --vary C")
    assert re.search("feature observed [^.]* size ", run("identities pair.csv"))


def last_table(result):
    return [block for block in describe(result) if isinstance(block, Table)][-1].columns


@pytest.mark.parametrize("name", ["enclosing-ball", "epsilon-tube", "least-squares", "one-class"])
@pytest.mark.parametrize("setting", ["plain", "polynomial"])
def test_an_exact_table_has_the_columns_and_the_numbers_of_solves(name, setting):
    solution = solved(name, setting)
    rounded = last_table(solution)
    whole = last_table(ef.exact(solution.problem))
    assert list(whole) == list(rounded)
    assert "margin" not in whole
    for heading, values in rounded.items():
        assert list(map(float, whole[heading])) == pytest.approx(values, abs=1e-7)


def test_what_is_only_shown_is_not_exported():
    ball = solved("enclosing-ball", "plain")
    assert list(last_table(ball)) == ["point", "distance", "slack", "α"]
    assert "primal alpha" in ball.to_frame()
    assert "margin" in ef.exact(ball.problem).to_frame()
    path = ef.regularization_path(ball.problem, nu=[0.5])
    assert last_table(path)["radius R"] == [pytest.approx(float(ef.exact(ball.problem).radius))]
    assert "norm" not in last_table(path)
    assert "norm" in path.to_frame()


def test_a_tubes_alpha_is_the_difference_of_its_two_edges():
    problem = posed_for(ef.EpsilonTube())
    derivation = ef.derive_dual(problem)
    assert "A point's multiplier is α_i = α⁺_i − α⁻_i." in str(derivation)
    assert not re.search("α(?![⁺⁻])", derivation.lagrangian + derivation.dual)
    for result in (ef.solve(problem), ef.exact(problem)):
        table = [each for each in worked_blocks(result, None) if isinstance(each, Table)][-1]
        assert list(table.columns["α"]) == list(result.dual_alpha)


@pytest.mark.parametrize("label", ["no", "yes"])
@pytest.mark.parametrize(("count", "margin"), [(1, "y (w·x + b)"), (3, "y_i (w·x_i + b)")])
def test_a_margin_keeps_its_label_when_all_points_have_the_same(label, count, margin):
    problem = posed_for(ef.SoftMargin(), X=X[:count], y=[label] * count, classes=["no", "yes"])
    derivation = ef.derive_dual(problem)
    assert f"{margin} ≥ 1 − ξ" in derivation.primal
    assert derivation.dual_alpha in ("α", "α_i")


@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
def test_a_constant_score_is_written_once():
    problem = posed_for(ef.SoftMargin(), y=["yes"] * len(X), classes=["no", "yes"])
    assert ef.worked_solution(ef.exact(problem)).count("f(z) = 1") == 1


def test_an_intercept_at_the_end_of_its_range_is_not_just_said_to_be_in_the_middle():
    problem = posed_for(ef.SoftMargin(), X=[[0], [2]], y=["a", "b"], classes=["a", "b", "c"])
    C = sympy.Symbol("C")
    text = " ".join(str(ef.parametric(problem, C, between=(1, 2), C=C)).split())
    assert "b = 2/3" in text
    assert "b ∈ [2/3, ∞)" in text
    assert "or at its end if that range has only one" in text


def test_a_ball_of_all_its_points_has_no_negative_squared_radius():
    nu = sympy.Symbol("nu")
    problem = ef.Problem(ef.EnclosingBall(), [[-3], [-1], [1], [3]])
    assert "R² ∈ [0, 1]" in str(ef.parametric(problem, nu, between=(0.75, 1), nu=nu))


def test_an_equation_is_not_broken_inside_the_place_that_it_is_for():
    equation = " + ".join(f"α_{at}" for at in range(14)) + " = 1"
    assert lines(f"{equation} for i = 2, r = 3") == [equation, " for i = 2, r = 3"]
