"""Pictures of regressions, of the ball, and of statements that have only a primal."""

import cvxpy as cp
import numpy as np
import pytest
from matplotlib.collections import LineCollection, PathCollection
from numpy.testing import assert_allclose

import expfam_cvx as ef
from expfam_cvx.plot.canvas import blank_axes
from tests.plot.test_pictures import X3, X, curves, drawn, legend, y, y3

T = np.sin(X[:, 0]) + X[:, 1] / 2
TUBE = ef.EpsilonTube(1, 0.25)


def stripped(objective):
    def primal(model):
        return objective.primal(model)

    return primal


def solved(objective, *data, **options):
    return ef.solve(ef.Problem(objective, *data, **options))


def test_the_flattest_line_in_a_tube():
    """Through (0, 0) and (2, 2) to within 1/2, it is f = (x + 1) / 2."""
    solution = solved(ef.EpsilonTube(9, 0.5), [[0], [1], [2]], [0, 1, 2], intercept=True)
    ax = ef.plot.draw(solution, blank_axes())
    for line, shift in zip(drawn(ax.lines), (0, -0.5, 0.5), strict=True):
        assert_allclose(line.get_ydata(), (line.get_xdata() + 1) / 2 + shift, atol=1e-9)
    inactive, free = (dots.get_offsets().tolist() for dots in ax.findobj(PathCollection))
    assert (inactive, free) == ([[1, 1]], [[0, 0], [2, 2]])


@pytest.mark.parametrize("features", [1, 2])
@pytest.mark.parametrize("objective", [TUBE, stripped(TUBE), ef.LeastSquares()])
def test_segments_are_as_long_as_the_slacks(objective, features):
    solution = solved(objective, X[:, :features], T, intercept=True)
    ax = ef.plot.draw(solution, blank_axes(), slacks=True, row_numbers=[3])
    residuals = T - solution.predict(X[:, :features])
    slacks = np.abs(residuals) - (0 if objective == ef.LeastSquares() else 0.25)
    lengths = np.ptp(ax.findobj(LineCollection)[0].get_segments(), axis=1)
    assert_allclose(lengths[:, 1], slacks[slacks > 1e-9])
    place = (X[3, 0], T[3]) if features == 1 else (T[3] - residuals[3], residuals[3])
    assert_allclose(ax.texts[0].xy, place)


def test_the_histogram_of_a_regression_has_the_bound_rows_beyond_the_tube():
    solution = solved(TUBE, X, T)
    bars = drawn(ef.plot.margins(solution, blank_axes()).patches)
    beyond = sum(bar.get_height() for bar in bars if bar.get_x() > 0.25)
    assert beyond == np.sum(solution.slacks > bars[0].get_width() / 2) > 0


def test_the_data_of_a_regression():
    (dots,) = ef.plot.data(ef.Problem(TUBE, X[:, :1], T), blank_axes()).collections
    assert_allclose(dots.get_offsets()[:, 1], T)
    (dots,) = ef.plot.data(ef.Problem(TUBE, X, T), blank_axes()).collections
    dots.figure.draw_without_rendering()
    assert_allclose(dots.get_facecolor(), dots.cmap((T - T.min()) / np.ptp(T)))


def test_the_ball_is_a_circle_and_a_statement_of_it_claims_no_boundary():
    points, ball = [[0, 0], [6, 8], [3, 3]], ef.EnclosingBall(0.1)
    ax = ef.plot.draw(solved(ball, points), blank_axes())
    assert_allclose(np.linalg.norm(curves(ax)[0] - [3, 4], axis=1), 5, atol=1e-3)
    assert legend(ax)[-2:] == ["normal: in the ball\nof radius R = 5", "centre c"]
    assert_allclose(ax.lines[0].get_xydata(), [[3, 4]])
    assert "boundary" not in legend(ef.plot.draw(solved(stripped(ball), points), blank_axes()))


@pytest.mark.parametrize(("points", "labels"), [(X, y), (X3[:, :2], y3), (X3, y3)])
def test_a_statement_has_the_picture_of_its_built_in_twin(points, labels):
    twins = (solved(each, points, labels) for each in (ef.SoftMargin(), stripped(ef.SoftMargin())))
    built_in, stated = (legend(ef.plot.draw(twin, blank_axes())) for twin in twins)
    assert stated == built_in
    assert "margin of 1" in stated


def test_no_margin_is_made_up():
    def squared(model):
        return ef.Program(minimize=model.squared_norm + cp.sum_squares(cp.pos(1 - model.margins)))

    assert set(curves(ef.plot.draw(solved(squared, X, y), blank_axes()))) == {0}
    assert set(curves(ef.plot.draw(solved(ef.SquaredHinge(), X, y), blank_axes()))) == {0, 1}
