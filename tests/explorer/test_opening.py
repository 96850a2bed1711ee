"""From a user's problem to a page's state, and back as files."""

import csv
import io
from dataclasses import dataclass
from fractions import Fraction

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from tests.course import statements
from tests.explorer.asking import ask, example, panel, setting

X = [[0, 0], [1, 2], [3, 1], [2, 2.5], [0.5, 1]]
Y = ["cat", "cat", "dog", "dog", "dog"]


@dataclass(frozen=True)
class Lenient(ef.Objective):
    price: float = 2

    def primal(self, model):
        loss = cp.sum(cp.pos(1 - model.margins))
        return ef.Program(minimize=model.squared_norm / 2 + self.price * loss)


def plain(model):
    return Lenient(3).primal(model)


def quadratic(A, B):
    return (A @ B.T + 1) ** 2


PROBLEMS = {
    "weights": lambda: ef.Problem(ef.MAP(Fraction(1, 3)), X, Y, sample_weight=[1, 2, 1, 2, 3]),
    "scale": lambda: ef.Problem(ef.MAP(2), X, [-1, -1, 1, 1, 7], kernel=ef.RBF(), intercept=True),
    "constant": lambda: ef.Problem(ef.SoftMargin(), X, Y, kernel=ef.RBF(1) + ef.Constant(2)),
    "product": lambda: ef.Problem(ef.SoftMargin(), X, Y, kernel=3 * ef.Laplacian(1)),
    "coding": lambda: ef.Problem(ef.SoftMargin(), X, Y, coding="per_class"),
    "novelty": lambda: ef.Problem(ef.OneClass(0.4), X, kernel=ef.RBF(1)),
    "regression": lambda: ef.Problem(ef.EpsilonTube(), [[0], [1], [3]], [1, 0, 4], intercept=True),
    "one feature": lambda: ef.Problem(ef.SoftMargin(), [[0], [1]], [True, False], kernel=ef.RBF()),
    "own class": lambda: ef.Problem(Lenient(5), X, Y, intercept=True),
    "own functions": lambda: ef.Problem(plain, X, Y, kernel=quadratic),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_page_and_its_script_solve_the_problem_that_was_given(name, capsys):
    problem = PROBLEMS[name]()
    explorer, value = ef.explore(problem), ef.solve(problem).value
    state = ask(explorer, "opening")["state"]
    shown = panel(explorer, state)["facts"]["primal"].replace("−", "-")
    assert float(Fraction(shown)) == pytest.approx(value, rel=1e-7)
    names = {"Lenient": Lenient, "plain": plain, "quadratic": quadratic}
    exec(ask(explorer, "python", state)["text"], names)
    assert names["solution"].value == pytest.approx(value, rel=1e-9)


def test_a_users_dataclass_has_its_numbers_set():
    explorer = ef.explore(ef.Problem(ef.SoftMargin(7), X, Y), beside=Lenient())
    state = ask(explorer, "opening")["state"]
    state["settings"][1]["objective"]["parameters"]["price"] = "7"
    built_in, own = ask(explorer, "answer", state)["panels"]
    assert own["facts"]["primal"] == built_in["facts"]["primal"]


def test_a_fault_in_a_users_objective_is_shown():
    explorer = ef.explore(beside=lambda model: 1 / 0)
    state = ask(explorer, "opening")["state"]
    assert "division by zero" in ask(explorer, "answer", state)["panels"][1]["notes"][0]
    state["settings"].reverse()
    assert "division by zero" in ask(explorer, "markdown", state)["error"]


def test_a_range_without_end_is_said_to_be_so():
    def interpolating(model):
        return ef.Program(minimize=model.squared_norm / 2, margin=model.margins == 1)

    explorer = ef.explore(ef.Problem(interpolating, [[1, 0], [1, 0], [0, 1]], [0, 0, 1]))
    rows = panel(explorer, ask(explorer, "opening")["state"])["rows"]
    assert ["in [−∞, ∞]" in row["said"][0] for row in rows] == [True, True, False]


def test_what_is_left_out_is_said():
    wide = np.c_[X, np.arange(5)]
    opening = ask(ef.explore(ef.Problem(plain, wide, Y, sample_weight=[1, 1, 1, 1, 0])), "opening")
    assert [point[:2] for point in opening["state"]["points"]] == X[:4]
    assert "Of 3 features, only the two on the axes" in opening["state"]["note"]
    assert "without the 1 whose" in opening["state"]["note"]
    assert opening["columns"][2] == ["x₃", [0, 1, 2, 3]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": np.ones((601, 2)), "y": np.arange(601) % 2}, "at most 600 points"),
        ({"X": np.eye(6), "y": range(6)}, "at most 5 classes"),
        ({"X": np.eye(5), "y": Y, "kernel": ef.Precomputed()}, "no points to move"),
        ({"X": X, "y": Y, "coding": [[1, 0], [1, 1]]}, "no coding matrix"),
        ({"X": [[0, 0], [1e20, 1]], "y": [0, 1]}, "less than or equal to"),
        ({"X": X[:2], "y": ["a", "b" * 300]}, "at most 200 characters"),
    ],
)
def test_what_cannot_be_shown_is_refused(arguments, message):
    with pytest.raises(ef.InputError, match=message):
        ef.explore(ef.Problem(ef.SoftMargin(), **arguments))


def test_only_a_problem_is_explored():
    with pytest.raises(ef.InputError, match="Expected a Problem"):
        ef.explore(X)
    with pytest.raises(ef.InputError, match="objective must be"):
        ef.explore(beside="map")


@pytest.mark.parametrize("name", ["Five classes", "Novelty", "Regression"])
def test_the_csv_reads_back(name, tmp_path):
    explorer = ef.explore()
    panel(explorer, example(name), "sketch")
    problem, path = explorer.problem, tmp_path / "points.csv"
    path.write_text(ask(explorer, "csv", example(name))["text"], newline="")
    objective = problem.objective
    data = ef.read_data(path, labelled=objective.labelled, regression=objective.regression)
    assert np.array_equal(data.X, problem.X)
    assert np.array_equal(data.y, problem.y)


def test_labels_stay_text(capsys):
    labels = ['=HYPERLINK("x")', "'''\"]\nraise SystemExit # \\", "C", "D", "E"]
    state, explorer = example(classes=labels, axes=["@x\nraise SystemExit", "label"]), ef.explore()
    text = ask(explorer, "csv", state)["text"]
    header, *rows = csv.reader(io.StringIO(text[1:]))
    assert text[0] == "\ufeff"
    assert header == ["'@x\nraise SystemExit", "label", "label_"]
    assert {row[2] for row in rows} == {"'" + labels[0], labels[1]}
    exec(ask(explorer, "python", state)["text"], names := {})
    assert set(names["y"]) == set(labels[:2])


def test_the_script_prints_the_fractions_that_the_page_shows(capsys):
    exec(ask(ef.explore(), "python", example())["text"], {})
    assert "2/5" in capsys.readouterr().out


def test_the_worked_solution_is_in_fractions_on_the_grid():
    explorer = ef.explore()
    assert r"\frac{2}{5}" in ask(explorer, "markdown", example())["text"]
    assert r"\begin{document}" in ask(explorer, "latex", example())["text"]
    overlapping = example("XOR", settings=[setting("hard-margin")])
    assert "not separable" in ask(explorer, "markdown", overlapping)["error"]


def test_a_users_regression_has_no_residuals_drawn():
    explorer = ef.explore(ef.Problem(statements.poisson, [[0], [1], [2]], [1, 2, 9]))
    state = ask(explorer, "opening")["state"]
    assert [shape["role"] for shape in panel(explorer, state)["shapes"]] == ["score"]
