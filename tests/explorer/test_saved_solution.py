"""The page and the files that are saved from it have the same letters, numbers and names."""

import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import expfam_cvx as ef
from expfam_cvx.explorer.presets import presets
from expfam_cvx.objectives import REGISTRY
from expfam_cvx.plot.canvas import blank_axes
from tests.explorer.asking import ask, example, lines, panel, setting

# The classes overlap, and their labels are not in the order of their places.
LABELS = ["pear", "fig", "C", "apple", "E"]
TWO = [(1, 2, 0, 1), (2, 5, 0, 1), (5, 4, 0, 2), (3, 4, 1, 1), (6, 1, 1, 1), (7, 4, 1, 1)]
THREE = [*TWO, (4, 2, 3, 1), (4, 6, 3, 1), (2, 3, 3, 1)]
NUMBER = r"[-−]?\d[\d./]*(?:e[-−+]\d+)?"


def state_of(name, points):
    kernel = "rbf" if name == "hard-margin" else "linear"
    return example(points=points, classes=LABELS, settings=[setting(name, kernel)])


STATES = {
    **{name: example(name) for name in presets() if name != "Not separable"},
    **{name: state_of(name, TWO) for name in REGISTRY},
    **{
        f"{name} on three classes": state_of(name, THREE)
        for name, kind in REGISTRY.items()
        if kind.labelled and not kind.regression
    },
}


def number(text):
    return float(Fraction(text.replace("−", "-")))


def as_shown(text):
    """The page rounds to four digits."""
    return pytest.approx(number(text), rel=6e-4, abs=1e-9)


def table_with(handout, heading):
    """The lines of the first table that has this heading."""
    for table in re.findall(r"(?:^\|.*\n)+", handout, re.MULTILINE):
        head, _, *body = (re.findall(r"\| (.*?) (?=\|)", line) for line in table.splitlines())
        if heading in head:
            return [dict(zip(head, cells, strict=True)) for cells in body]
    raise AssertionError(f"No table has {heading}.")


def readings(said):
    """Each number that is said of a point, as (its name, its text, the rival that it is for)."""
    for part in said:
        if found := re.match(r"(α|score|prediction|margin|slack|residual) (?:= )?(.*)", part):
            for each in re.sub(r" in \[.*?\]", "", found[2]).split(", "):
                text, _, rival = each.partition(" against ")
                yield found[1], text, rival


def cell(line, name):
    """Its number, which follows any arithmetic."""
    if name == "residual":
        return number(line["y"]) - cell(line, "prediction")
    return number(line[name].rpartition("= ")[2])


def equation(handout, letter):
    """The numbers in the handout's first equation for a letter at the optimum."""
    optimum = re.sub(r"\\frac{(\d+)}{(\d+)}", r"\1/\2", handout[handout.index("# Optimum") :])
    apart = re.split(r"\$|\n|,\\enspace ", optimum)
    found = next(each for each in apart if each.startswith((f"{letter} =", rf"{letter} \approx")))
    return list(map(number, re.findall(NUMBER, found)))


@pytest.mark.parametrize("name", STATES)
def test_each_number_of_the_panel_is_the_handouts_under_the_same_letter(name):
    explorer = ef.explore()
    state = STATES[name]
    shown = panel(explorer, state)
    handout = ask(explorer, "markdown", state)["text"]
    first = ask(explorer, "opening")["notation"]["first"]
    table = table_with(handout, "α")
    for point, row in enumerate(shown["rows"], first):
        own = [line for line in table if next(iter(line.values())) == str(point)]
        label = state["classes"][state["points"][point - first][2]]
        assert {line.get("label", label) for line in own} == {label}
        if "y" in shown["facts"]:
            sign = {"-1": "−1", "1": "+1"}[own[0]["y"]]
            assert f"{sign} for {label}" in shown["facts"]["y"].split(", ")
        found = list(readings(row["said"]))
        assert found[0][0] == "α"
        for letter, text, rival in found:
            cells = [cell(line, letter) for line in own if rival in ("", line.get("rival"))]
            assert cells
            assert cells == [as_shown(text)] * len(cells)
        for word in {"inactive", "free", "bound"} & set(row["said"]):
            assert word in [line["state"] for line in own]
    for fact, letter in {"w": "w", "b": "b", "ρ": r"\rho"}.items():
        if fact in shown["facts"]:
            texts = re.findall(NUMBER, shown["facts"][fact].partition(" in ")[0])
            assert equation(handout, letter) == list(map(as_shown, texts))


def test_the_primal_is_written_for_the_points_that_are_there():
    explorer = ef.explore()
    plain = "minimise 1/2 ‖w‖² + C Σ_i ξ_i subject to y_i (w·x_i + b) ≥ 1 − ξ_i, ξ_i ≥ 0"
    assert panel(explorer, example())["formula"] == plain
    weighted = panel(explorer, STATES["soft-margin on three classes"])["formula"]
    assert "Σ_c ‖w_c‖² + C Σ_i s_i ξ_i" in weighted


def test_the_bar_of_several_multipliers_is_called_their_sum():
    explorer = ef.explore()
    assert panel(explorer, STATES["soft-margin"])["bars"] == "α"
    assert panel(explorer, STATES["soft-margin on three classes"])["bars"] == "Σ α"


def test_a_ball_has_a_centre_and_a_radius():
    points = [(0, 0, 0, 1), (6, 8, 0, 1), (3, 3, 0, 1)]
    found = panel(
        ef.explore(), example(points=points, settings=[setting("enclosing-ball", nu="0.1")])
    )
    assert (found["facts"]["centre c"], found["facts"]["radius R"]) == ("(3, 4)", "5")
    assert not found["facts"].keys() & {"w", "ρ"}
    assert found["rows"][2]["said"] == ["α = 0", "inactive", "distance 1 from c", "slack 0"]
    assert lines(found, "centre")[0].tolist() == [[3, 4]]


def test_a_radius_that_is_not_unique_has_its_range():
    # The outer two are at their bound, so the ball may end anywhere between the pairs.
    points = [(x, 0, 0, 1) for x in (-3, -1, 1, 3)]
    found = panel(
        ef.explore(), example(points=points, settings=[setting("enclosing-ball", nu="0.5")])
    )
    assert found["facts"]["radius R"].endswith(" in [1, 3]")


@pytest.mark.parametrize("name", ["soft-margin", "one-class", "epsilon-tube"])
@pytest.mark.parametrize("axes", [["height", "x₁"], ["x₂", "x₁"]])
def test_the_axes_name_the_features_of_all_that_is_saved(name, axes):
    explorer = ef.explore()
    state = STATES[name] | {"axes": axes}
    features = tuple(axes[: 1 if name == "epsilon-tube" else 2])
    data = table_with(ask(explorer, "markdown", state)["text"], axes[0])
    assert [number(line[axes[0]]) for line in data] == [point[0] for point in TWO]
    assert f",{axes[0]},{axes[1]}" in ask(explorer, "csv", state)["text"]
    exec(ask(explorer, "python", state)["text"], names := {})
    assert names["problem"].feature_names == features
    panel(explorer, state, "sketch")
    assert explorer.problem.feature_names == features


def read(tmp_path, text, **options):
    (tmp_path / "data.csv").write_text(text)
    data = ef.read_data(tmp_path / "data.csv", **options)
    return ef.Problem(ef.SoftMargin(), data.X, data.y, preprocessing=data.preprocessing)


def test_the_page_and_a_picture_have_the_same_axes(tmp_path):
    X = np.array(TWO)[:, :2]
    y = [0, 0, 0, 1, 1, 1]
    cases = [
        (ef.Problem(ef.SoftMargin(), X, y), ["x₁", "x₂"]),
        (ef.Problem(ef.SoftMargin(), pd.DataFrame(X, columns=["a", "b"]), y), ["a", "b"]),
        (ef.Problem(ef.LeastSquares(), X[:, :1], y), ["x₁", "y"]),
        (read(tmp_path, "1,2,0\n3,5,0\n4,1,1\n5,2,1\n"), ["x₁", "x₂"]),
    ]
    for problem, axes in cases:
        ax = ef.plot.draw(ef.solve(problem), blank_axes())
        assert [ax.get_xlabel(), ax.get_ylabel()] == axes
        assert ask(ef.explore(problem), "opening")["state"]["axes"] == axes
