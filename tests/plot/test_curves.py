"""The picture of formulas."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import expfam_cvx as ef
from expfam_cvx.plot.canvas import blank_axes
from tests.lettered import HOSTILE, NAMES, solved


def drawn(name, **options):
    return ef.plot.draw(solved(name), blank_axes(), **options)


def curve(ax, name):
    (line,) = (each for each in ax.lines if each.get_label() == f"_{name}")
    x, y = line.get_data()
    return x[np.isfinite(x)], y[np.isfinite(x)]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("name", NAMES)
def test_every_kind_is_drawn_in_a_finite_window_that_holds_its_breakpoints(name):
    ax = drawn(name)
    ax.figure.draw_without_rendering()
    low, high = ax.get_xlim()
    assert np.isfinite([low, high, *ax.get_ylim()]).all()
    assert all(low < float(each) < high for each in solved(name).breakpoints)


def test_the_curves_are_the_formulas_and_the_band_is_the_intercepts_range():
    ax = drawn("price")
    C, theta = curve(ax, "w")
    assert theta == pytest.approx(np.clip(C / 2, np.minimum(7 * C / 2, 2 / 3), 4))
    assert [each.get_ylabel() for each in ax.child_axes] == ["multipliers", "value"]
    (band,) = ax.collections
    first = band.get_paths()[0]
    assert first.contains_point((0.1, 0.29))  # up to 1 - 7 C
    assert not first.contains_point((0.1, 0.31))
    assert legend(ax) == ["class -1", "class 1", "all optima", "breakpoint"]


def test_a_pole_leaves_the_picture_and_a_gap_is_shaded():
    ax = drawn("gap", of="value")
    t, value = curve(ax, "")
    assert value == pytest.approx(2 / np.minimum(t, 2) ** 2)
    assert 2 < ax.get_ylim()[1] < 100
    gap = ax.patches[0]
    assert (gap.get_x(), gap.get_x() + gap.get_width()) == (ax.get_xlim()[0], 0)
    assert "no optimum" in legend(ax)


def test_a_window_that_was_set_is_filled():
    ax = blank_axes()
    ax.set_xlim(1, 500)
    C, _ = curve(ef.plot.formulas(solved("price"), ax), "w")
    assert (C.min(), C.max()) == pytest.approx((1, 500))


def test_the_letters_name_stays_text():
    ax = drawn("statement")
    assert ax.get_xlabel() == HOSTILE
    assert not ax.xaxis.label.get_parse_math()


def test_panels_and_bad_options():
    figure = ef.plot.panels([solved("price"), solved("gap")], Figure(), of="weights")
    assert [ax.get_xlabel() for ax in figure.axes] == ["t", "t"]
    with pytest.raises(ef.InputError, match="'weights', 'multipliers', 'value'"):
        drawn("price", of="theta")
