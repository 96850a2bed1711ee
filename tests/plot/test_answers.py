"""A stated classifier is drawn where its numbers put it."""

import numpy as np
import pytest
from matplotlib.colors import to_hex
from matplotlib.contour import ContourSet

import expfam_cvx as ef
from expfam_cvx.plot.answers import STATED
from expfam_cvx.plot.canvas import blank_axes
from tests.oracle import blobs


def test_the_stated_line_and_its_margins_over_the_optimum():
    problem = ef.Problem(ef.HardMargin(), [[0, 0], [2, 2], [3, 1]], [0, 1, 1], intercept=True)
    ax = ef.plot.draw(ef.verify(problem, theta=[2, 0], intercept=-2), blank_axes(), slacks=True)
    stated, optimal = set(), set()
    for curves in (each for each in ax.collections if isinstance(each, ContourSet)):
        x, z = curves.get_paths()[0].vertices.T
        if not curves.filled and to_hex(curves.get_edgecolor()[0]) == STATED["color"]:
            stated |= set(x.round(9))
        elif not curves.filled:
            optimal |= set((x + z).round(9))
    assert (stated, optimal) == ({0.5, 1, 1.5}, {0, 2, 4})
    assert ax.get_title("left").endswith("not optimal")


def test_along_a_line_and_in_many_dimensions():
    line = ef.Problem(ef.LeastSquares(), [[0], [2]], [0.5, 2.5], intercept=True)
    ax = ef.plot.answer(ef.verify(line, theta=[3], intercept=1), blank_axes())
    fits = [np.polyfit(*each.get_data(), 1) for each in ax.lines[:2]]
    assert np.allclose(fits, [[0.8, 0.7], [3, 1]])
    wide = ef.Problem(ef.SoftMargin(), *blobs(12, d=4))
    verdict = ef.verify(wide, theta=2 * ef.solve(wide).theta)
    points = np.vstack(
        [each.get_offsets() for each in ef.plot.answer(verdict, blank_axes()).collections]
    )
    assert np.allclose(points[:, 1], 2 * points[:, 0])
    with pytest.raises(ef.InputError, match="no classifier to draw"):
        ef.plot.answer(ef.verify(wide, support=[0]), blank_axes())


def test_the_title_tells_a_slip_in_words():
    problem = ef.Problem(ef.HardMargin(), [[0, 0], [2, 2], [3, 1]], [0, 1, 1], intercept=True)
    verdict = ef.verify(problem, dual_alpha=2 * ef.solve(problem).dual_alpha)
    title = " ".join(ef.plot.draw(verdict, blank_axes()).get_title("left").split())
    assert title.endswith("not optimal: the multipliers are twice what they should be")
