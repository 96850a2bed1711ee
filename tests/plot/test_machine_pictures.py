"""Pictures of statements with points, further functions and decisions."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest
from matplotlib.collections import PathCollection
from matplotlib.contour import ContourSet

import expfam_cvx as ef
from expfam_cvx.plot.canvas import blank_axes
from tests import machines
from tests.analysis.test_comparing_machines import soft_margin, summed, universum_on, with_decision
from tests.machines import GRADES, MACHINES, NARROW, SIGNAL, WIDE, X, Y, Z, problem_of
from tests.plot.test_pictures import drawn


def picture(solution, draw=ef.plot.draw, **options):
    ax = draw(solution, blank_axes(), **options)
    return ax, [text.get_text() for text in ax.get_legend().get_texts()]


def level_points(ax, level):
    lines = (each for each in ax.findobj(ContourSet) if not each.filled)
    return np.vstack([line for each in lines if each.levels == [level] for line in each.allsegs[0]])


def crosses(ax):
    return np.asarray(ax.findobj(PathCollection)[-1].get_offsets())


@pytest.mark.parametrize("write", MACHINES)
def test_what_is_drawn_is_what_plain_cvxpy_predicts(write):
    problem = problem_of(write)
    solution = ef.solve(problem)
    twin = machines.in_plain_cvxpy(write, X, problem.y, NARROW, problem.intercept)
    ax, _ = picture(solution)
    bars = ef.plot.margins(solution, blank_axes()).containers
    assert sum(each.datavalues.sum() for each in bars) == len(X)
    if problem.objective.regression:
        across = np.concatenate([each.get_offsets()[:, 0] for each in ax.findobj(PathCollection)])
        assert np.ptp(across) == pytest.approx(np.ptp(twin.scores(X)), abs=1e-4)
    elif problem.y is not None:
        scores = twin.scores(level_points(ax, 0))
        leads = scores if scores.ndim == 1 else np.diff(np.sort(scores))[:, -1]
        assert np.median(np.abs(leads)) < 1e-3  # a contour is straight within a cell of the grid


def test_points_are_marked_in_the_units_of_the_data():
    data = ef.read_data("moons", standardize=True)
    points = np.array([[0.5, 0.25], [1, 0], [99, 0]])
    options = {"kernel": NARROW, "preprocessing": data.preprocessing}
    ax, legend = picture(ef.solve(ef.Problem(universum_on(points), data.X, data.y, **options)))
    assert crosses(ax) == pytest.approx(points[:2])
    assert "point of at(Z) (2 of 3 in view)" in legend


def test_rows_are_not_marked_again_as_points():
    _, legend = picture(ef.solve(ef.Problem(universum_on(X[:5], Z[:1]), X, Y, kernel=NARROW)))
    assert "point of at(Z) (1)" in legend


def test_a_monotone_fit_rises_through_its_points():
    grid = np.linspace(0, 3, 25)[:, None]

    def rising(m):
        fit = m.squared_norm + cp.sum_squares(m.targets - m.f)
        return ef.Program(minimize=fit, subject_to=[cp.diff(m.at(grid)) >= 0.1])

    ax, _ = picture(ef.solve(ef.Problem(rising, X[:, :1], -SIGNAL, kernel=ef.RBF(2))))
    x, heights = crosses(ax).T
    assert x == pytest.approx(grid[:, 0])
    assert np.diff(heights).min() == pytest.approx(0.1)
    assert np.interp(x, *drawn(ax.lines)[0].get_data()) == pytest.approx(heights, abs=1e-2)


def test_novelty_is_drawn_by_its_decision():
    def own_threshold(m):
        r = cp.Variable()
        loss = cp.sum(cp.pos(r - m.f)) / 10.5
        return ef.Program(minimize=m.squared_norm / 2 - r + loss, decision=lambda Z: m.at(Z) - r)

    ax, legend = picture(ef.solve(ef.Problem(own_threshold, X, kernel=NARROW)))
    built_in = ef.solve(ef.Problem(ef.OneClass(0.35), X, kernel=NARROW))
    assert np.abs(built_in.decision_function(level_points(ax, 0))).max() < 1e-4
    assert "normal: score ≥ 0" in legend
    ax, _ = picture(ef.solve(ef.Problem(own_threshold, X[:, :1], kernel=NARROW)))
    assert ax.get_ylabel() == "score"


def test_nothing_is_said_of_a_function_that_is_not_used():
    @dataclass(frozen=True)
    class Ordinal(ef.Objective):
        C: float = 1

        def primal(self, model):
            return machines.ordinal(model)

    problem = ef.Problem(Ordinal(), X, GRADES, kernel=ef.Polynomial(2), intercept=True)
    solution = ef.solve(problem)
    ax, legend = picture(solution)
    assert ax.get_title("left").endswith("RBF(gamma=0.5), no intercept")
    assert not any("α" in line for line in legend + picture(solution, ef.plot.margins)[1])
    path = ef.regularization_path(problem, C=[1, 2])
    assert "training error" in picture(path)[1]
    for draw, result in ((ef.plot.alphas, solution), (ef.plot.path, path)):
        with pytest.raises(ef.InputError, match="no multipliers to draw"):
            draw(result, blank_axes())


@pytest.mark.parametrize("draw", [ef.plot.regions, ef.plot.margins])
@pytest.mark.parametrize("y", [Y, SIGNAL], ids=["classes", "regression"])
def test_a_part_of_the_scores_is_not_drawn(draw, y):
    def silent(m):
        g = m.function(WIDE)
        fit = cp.sum_squares((m.y if y is Y else m.targets) - m.f - g.f)
        return ef.Program(minimize=m.squared_norm + g.squared_norm + fit)

    with pytest.raises(ef.InputError, match="decision="):
        draw(ef.solve(ef.Problem(silent, X, y, kernel=NARROW)), blank_axes())


def test_an_answer_is_drawn_only_if_it_is_a_whole_classifier():
    problem = problem_of(machines.universum, ef.Linear())
    ax, _ = picture(ef.verify(problem, theta=[1, 0], intercept=-3))
    stated = [each for each in ax.findobj(ContourSet) if each.get_linewidth()[0] == 3]
    assert stated[0].allsegs[0][0][:, 0] == pytest.approx(3)
    problem = problem_of(machines.fair, ef.Linear())
    with pytest.raises(ef.InputError, match="only a part"):
        ef.plot.draw(ef.verify(problem, theta=[1, 0], intercept=-3), blank_axes())


def test_the_title_names_every_kernel():
    ax, _ = picture(ef.solve(ef.Problem(summed(NARROW, WIDE), X, Y)))
    assert "RBF(gamma=0.5) and RBF(gamma=0.05), free" in ax.get_title("left").replace("\n", " ")


def test_a_decision_that_is_undefined_in_view_names_the_way_out():
    write = with_decision(soft_margin, lambda m, Z: m.at(Z) + np.log(Z[:, 0] + 0.6))
    solution = ef.solve(ef.Problem(write, X, Y))
    with pytest.raises(ef.InputError, match="set the limits"):
        ef.plot.draw(solution, blank_axes())
    ax = blank_axes()
    ax.set(xlim=(-0.55, 4), ylim=(-2, 3))
    boundary = level_points(ef.plot.draw(solution, ax), 0)
    assert np.abs(solution.decision_function(boundary)).max() < 1e-3
