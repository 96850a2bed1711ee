"""Legends that survive an overlay, and contour labels that can be read."""

from io import BytesIO
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest
from matplotlib.figure import Figure

import expfam_cvx as ef
from expfam_cvx.plot.canvas import blank_axes
from tests.plot.test_pictures import XOR, X, curves, legend, refusal, solved, y

SOFT = ef.Problem(ef.SoftMargin(), X.round(1), y, intercept=True)


@pytest.mark.parametrize("name", ["regions", "margins", "alphas", "overlap"])
def test_a_new_legend_keeps_the_entries(name):
    ax = getattr(ef.plot, name)(refusal(XOR) if name == "overlap" else ef.exact(SOFT), blank_axes())
    ours = legend(ax)
    ax.plot([0, 1], [1, 1], label="mine")
    ax.legend()
    assert legend(ax) == [*ours, "mine"]


def test_a_new_legend_keeps_labels_as_text():
    solution = solved(ef.SoftMargin(), labels=[[r"$\nope$", "_hidden"][int(at > 0)] for at in y])
    ax = ef.plot.regions(solution, blank_axes())
    ax.legend()
    ax.figure.savefig(BytesIO(), dpi=20)
    assert legend(ax)[:2] == [r"\$\nope\$", " _hidden"]


def test_each_level_is_labelled_once_on_its_curve_and_clear_of_the_others():
    moons = ef.read_data("moons")
    solution = solved(ef.MAP(1000), moons.X, moons.y, kernel=ef.RBF(2), intercept=True)
    ax = ef.plot.probabilities(solution, blank_axes())
    ax.figure.draw_without_rendering()
    assert sorted(text.get_text() for text in ax.texts) == ["0.6", "0.75", "0.9", "0.99"]
    for text in ax.texts:
        offsets = curves(ax)[float(text.get_text())] - text.get_position()
        assert abs(offsets).sum(axis=1).min() < 1e-9
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


@pytest.mark.parametrize("name", ["regions", "margins", "data", "overlap", "panels"])
@pytest.mark.parametrize("code", ["\x00", "\x07", "\x1b", "\x9b", "\uffff"])
def test_a_control_character_is_spelled_out_in_a_well_formed_svg(tmp_path, name, code):
    frame = pd.DataFrame([[1, 1], [-1, -1], [1, -1], [-1, 2]], columns=[f"x{code}1", "z"])
    problem = ef.Problem(ef.SoftMargin(), frame, [f"a{code}b"] * 2 + ["c"] * 2)
    result = ef.solve(problem)
    if name == "overlap":
        result = refusal(problem.replace(objective=ef.HardMargin()))
    where = ([result] * 2, Figure()) if name == "panels" else (result, blank_axes())
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ef.plot.save(getattr(ef.plot, name)(*where, title=f"t{code}"), tmp_path / "a.svg")
    texts = " ".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    spelled = ascii(code)[1:-1]
    assert f"t{spelled}" in texts
    assert name == "margins" or f"a{spelled}b" in texts
