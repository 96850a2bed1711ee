"""Figures for slides: the caller's say, the marks on points, and rows of panels."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import expfam_cvx as ef
from expfam_cvx.plot.canvas import blank_axes
from tests.plot.test_pictures import X3, X, curves, drawn, legend, solved, y, y3

POINTS = np.array([[0, 1], [1, 3], [3, 1], [2, 2], [4, 1], [3, 4], [1, 1.0]])
SIGNS = np.array([-1, -1, -1, 1, 1, 1, 1])
SOFT = solved(ef.SoftMargin(2), POINTS, SIGNS, intercept=True)


def slack_segments(solution):
    ax = ef.plot.regions(solution, blank_axes(), slacks=True)
    return np.array(ax.findobj(LineCollection)[0].get_segments()).transpose(1, 0, 2)


def separated(points, labels, **options):
    with pytest.raises(ef.NoOptimumError) as caught:
        solved(ef.MaxLikelihood(), points, labels, **options)
    return caught.value


@pytest.mark.parametrize("picture", ["regions", "margins", "alphas", "data"])
def test_the_title_the_legend_and_preset_limits(picture):
    draw = getattr(ef.plot, picture)
    ax = blank_axes()
    ax.set(xlim=(9, -5), ylim=(0.5, 8))
    draw(SOFT, ax, title="$mine$", legend=False)
    assert (ax.get_title("left"), ax.get_legend()) == ("$mine$", None)
    assert (ax.get_xlim(), ax.get_ylim()) == ((9, -5), (0.5, 8))
    ax = draw(SOFT, blank_axes(), title=False, legend="below")
    ax.figure.draw_without_rendering()
    assert not ax.get_title("left")
    assert ax.get_legend().get_window_extent().y1 <= ax.xaxis.label.get_window_extent().y0


def test_the_boundary_reaches_preset_limits():
    ax = blank_axes()
    ax.set(xlim=(-20, 20), ylim=(-10, 10))
    heights = curves(ef.plot.regions(SOFT, ax))[0][:, 1]
    assert (heights.min(), heights.max()) == (-10, 10)


def test_the_data_alone_give_nothing_away():
    ax = ef.plot.draw(SOFT.problem, blank_axes())
    dots = ax.findobj(PathCollection)
    assert sorted(np.vstack([each.get_offsets() for each in dots]).tolist()) == sorted(
        POINTS.tolist()
    )
    assert len({size for each in dots for size in each.get_sizes()}) == 1
    assert not ax.findobj(ContourSet)
    assert legend(ax) == ["class -1", "class 1"]
    assert set(np.diff(ax.get_xticks())) == {1}


def test_row_numbers_are_the_callers_and_equal_points_share_a_label():
    problem = ef.Problem(
        ef.SoftMargin(), [[5], [1], [2], [2]], [0, 0, 1, 1], sample_weight=[0, 1, 1, 1]
    )
    ax = ef.plot.data(problem, blank_axes(), row_numbers=True)
    assert {text.get_text(): text.xy[0] for text in ax.texts} == {"2": 1, "3, 4": 2}
    ax = ef.plot.regions(SOFT, blank_axes(), row_numbers=[5])
    assert [(text.get_text(), text.xy) for text in ax.texts] == [("6", (3, 4))]


def test_a_slack_segment_is_as_long_as_the_slack_over_the_norm():
    starts, ends = slack_segments(SOFT)
    short = SOFT.slacks > 0
    assert_allclose(starts, POINTS[short])
    moves = np.outer(SIGNS * SOFT.slacks, SOFT.theta) / (SOFT.theta @ SOFT.theta)
    assert_allclose(ends - starts, moves[short], atol=1e-9)


@pytest.mark.parametrize(("points", "labels"), [(X, y), (X3[:, :2], y3)])
def test_slack_segments_end_on_a_curved_margin(points, labels):
    solution = solved(ef.SoftMargin(3), points, labels, kernel=ef.RBF(), intercept=True)
    short = solution.slacks > 0
    starts, ends = slack_segments(solution)
    assert_allclose(starts, points[short])
    assert_allclose(solution.log_odds_ratio_at(ends, labels[short]), 1, atol=0.02)


def test_slack_segments_of_one_feature_are_as_long_as_the_slacks():
    solution = solved(ef.SoftMargin(), POINTS[:, :1], SIGNS, intercept=True)
    starts, ends = slack_segments(solution)
    assert_allclose((ends - starts)[:, 1], (SIGNS * solution.slacks)[solution.slacks > 0])


def test_panels_are_large_and_nothing_overlaps():
    fits = ef.regularization_path(SOFT.problem, C=[0.1, 1, 10]).solutions
    figure = ef.plot.panels(fits, Figure())
    figure.draw_without_rendering()
    assert figure.get_suptitle() == "Linear(), free intercept"
    assert [ax.get_title("left") for ax in figure.axes] == [repr(f.problem.objective) for f in fits]
    (shared,) = figure.legends
    names = [text.get_text() for text in shared.get_texts()]
    assert len(set(names)) == len(names)
    assert {"class 1", "free α", "boundary", "margin"} <= set(names)
    assert all(ax.bbox.width > 0.27 * figure.bbox.width for ax in figure.axes)
    boxes = [part.get_tightbbox() for part in (*figure.axes, shared, *figure.texts)]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))


def test_the_perceptrons_boundary_and_mistakes():
    found = ef.topics.fit_perceptron([[1, 2], [2, -1], [-1, -1]], [1, 1, 0])
    assert_allclose(curves(ef.plot.draw(found, blank_axes()))[0] @ found.theta, 0, atol=1e-9)
    found = ef.topics.fit_perceptron(np.eye(3), [1, 1, 0])
    mistakes, bound = drawn(ef.plot.draw(found, blank_axes()).lines)
    assert mistakes.get_ydata().tolist() == [0, 3, 3]
    assert bound.get_ydata()[0] == pytest.approx(3)


def test_the_ellipses_of_gaussian_classes():
    model = ef.topics.fit_generative(X, y, shared_covariance=False)
    ax = ef.plot.draw(model, blank_axes())
    ring = ax.lines[3].get_xydata() - model.means[1]
    assert_allclose(np.sum(ring @ np.linalg.inv(model.covariances[1]) * ring, axis=1), 4)
    assert_allclose(model.predict_proba(curves(ax)[0]), 0.5, atol=1e-3)


def test_a_separated_likelihood_rises_to_its_limit():
    """The two rows at 0 stay at 1/2 each."""
    error = separated([[-1], [0], [0], [2]], [0, 0, 1, 1], intercept=True)
    curve, limit = drawn(ef.plot.draw(error, blank_axes()).lines)
    assert np.all(np.diff(curve.get_ydata()) > 0)
    assert_allclose([curve.get_ydata()[-1], limit.get_ydata()[0]], np.log(1 / 4), atol=1e-4)
    error = separated([[0, 0], [2, 1], [1, 3]], [0, 1, 1], intercept=True)
    boundary = curves(ef.plot.draw(error, blank_axes()))[0]
    assert_allclose(boundary @ error.direction, -error.intercept)


@pytest.mark.parametrize(
    ("result", "options", "message"),
    [
        (SOFT, {"legend": "left"}, "legend must be"),
        (SOFT, {"titel": "a"}, "no option titel"),
        (SOFT, {"row_numbers": [7]}, "no row 7"),
        (solved(ef.MAP()), {"slacks": True}, "no option slacks"),
        (solved(ef.SoftMargin(), X3, y3), {"slacks": True}, "histogram"),
        (ef.Problem(ef.SoftMargin(), X3, y3), {}, "one or two numeric features"),
        (ef.NoOptimumError("raised by hand"), {}, "no ray"),
    ],
)
def test_refusals(result, options, message):
    with pytest.raises(ef.InputError, match=message):
        ef.plot.draw(result, blank_axes(), **options)


def test_a_heat_map_writes_a_thousand_out():
    problem = ef.Problem(ef.SoftMargin(), [[0], [1], [3], [4]], [0, 0, 1, 1], kernel=ef.RBF(1))
    sweep = ef.cross_validate(problem, folds=2, C=[1 / 3, 1000], gamma=[1, 2])
    ax = ef.plot.draw(sweep, Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["0.333", "1000"]


def test_titles_may_be_an_array():
    problem = ef.Problem(ef.SoftMargin(), X, y)
    figure = ef.plot.panels([problem] * 2, Figure(), titles=np.array(["one", "two"]))
    assert [ax.get_title("left") for ax in figure.axes] == ["one", "two"]
