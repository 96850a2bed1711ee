"""Paths against fresh solves, and breakpoints against the margins on either side of them."""

from dataclasses import replace
from fractions import Fraction as F
from itertools import pairwise

import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.analysis import refitting
from expfam_cvx.analysis.regularization_path import breakpoints
from expfam_cvx.problem import posed
from tests.oracle import blobs


def solved_at(problem, **parameter):
    objective = replace(problem.objective, **parameter)
    return ef.solve(problem.replace(objective=objective), solver="native")


def degenerate(seed, kernel):
    rng = np.random.default_rng(seed)
    X, weights = rng.integers(-1, 3, (9, 2)), np.append([1, 1], rng.choice([0, 0.5, 1, 2], 7))
    options = {"kernel": kernel, "intercept": seed % 3 > 0, "sample_weight": weights}
    return ef.Problem((ef.SoftMargin, ef.Ranking)[seed % 2](20), X, np.arange(9) % 2, **options)


@pytest.mark.parametrize(
    ("objective", "name"),
    [(ef.SoftMargin(), "C"), (ef.MAP(), "sigma2"), (ef.NuMargin(), "nu"), (ef.OneClass(), "nu")],
)
def test_each_solution_is_that_of_a_fresh_solve(objective, name):
    X, y = blobs(24, 3)
    problem = ef.Problem(objective, X, y if objective.labelled else None, kernel=ef.RBF())
    values, shares = [0.9, 0.2, 0.5, 0.2], []
    path = ef.regularization_path(
        problem, callback=lambda _, share: shares.append(share), **{name: values}
    )
    assert (path.parameter, path.values.tolist(), shares) == (name, values, [0.25, 0.5, 0.75, 1])
    for value, row in zip(values, path.to_frame().to_numpy(), strict=True):
        fresh = solved_at(problem, **{name: value})
        error = np.mean(fresh.predict(X) != (y if objective.labelled else 1))
        assert row[:4] == pytest.approx([value, fresh.value, len(fresh.support), error])
        assert row[4] == "certified"


def test_breakpoints_by_hand():
    # theta = 3 C until the point at 2 reaches the margin, then 1/2, then C until that is 1.
    problem = ef.Problem(ef.SoftMargin(5), [[-1], [2]], [0, 1])
    path = ef.regularization_path(problem, breakpoints=True)
    assert [bend.fraction for bend in path.breakpoints] == [F(1, 6), F(1, 2), 1]
    moves = [(m.row, m.before, m.after) for bend in path.breakpoints for m in bend.moves]
    assert moves == [(1, "inside", "on"), (1, "on", "outside"), (0, "inside", "on")]
    assert [s.theta[0] for s in path.solutions] == pytest.approx([0.5, 0.5, 1, 1])
    assert "1/6" in str(path)
    within = ef.regularization_path(problem, C=[1, 0.5], breakpoints=True)
    assert within.breakpoints == path.breakpoints[1:]


@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.RBF(0.5)], ids=repr)
@pytest.mark.parametrize("seed", range(6))
def test_rows_move_at_the_breakpoints_and_nowhere_else(seed, kernel):
    problem = degenerate(seed, kernel)
    bends = ef.regularization_path(problem, C=[1e-3, 20.1], breakpoints=True).breakpoints

    def places(C):
        excess = solved_at(problem, C=C).margins[posed(problem).rows] - 1
        names = np.where(abs(excess) < 1e-10, "on", np.where(excess > 0, "outside", "inside"))
        return dict(zip(posed(problem).rows, names, strict=True))

    expected = places(1e-3)
    ends = pairwise([1e-3, *(bend.value for bend in bends), 20.1])
    for (low, high), moves in zip(ends, [(), *(bend.moves for bend in bends)], strict=True):
        assert all(expected[move.row] == move.before != move.after for move in moves)
        expected |= {move.row: move.after for move in moves}
        assert places(0.99 * low + 0.01 * high) == expected == places(0.01 * low + 0.99 * high)


@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
@pytest.mark.parametrize("seed", range(6))
def test_floats_find_what_fractions_find(seed, monkeypatch):
    problem = degenerate(seed, ef.Polynomial(2))
    exact = ef.regularization_path(problem, C=[1e-3, 20], breakpoints=True).breakpoints
    monkeypatch.setattr(breakpoints, "MOST_RATIONAL_ROWS", 0)
    rounded = ef.regularization_path(problem, C=[1e-3, 20], breakpoints=True).breakpoints
    assert [(b.moves, b.fraction) for b in rounded] == [(b.moves, None) for b in exact]
    assert [b.value for b in rounded] == pytest.approx([float(b.fraction) for b in exact], rel=1e-9)


@pytest.mark.parametrize(
    ("objective", "k", "arguments", "message"),
    [
        (ef.HardMargin(), 2, {"C": [1]}, "no parameter"),
        (ef.SoftMargin(), 2, {}, "one parameter"),
        (ef.SoftMargin(), 2, {"nu": [0.5]}, "not of nu"),
        (ef.SoftMargin(), 2, {"C": 3}, "list of values"),
        (ef.SoftMargin(), 2, {"C": []}, "no values"),
        (ef.SoftMargin(), 2, {"C": [1, -1]}, "greater than 0"),
        (ef.SoftMargin(), 3, {"breakpoints": True}, "two classes"),
        (ef.NuMargin(), 2, {"breakpoints": True}, "two classes"),
        (ef.MAP(), 2, {"breakpoints": True}, "two classes"),
    ],
)
def test_bad_input(objective, k, arguments, message):
    with pytest.raises(ef.InputError, match=message):
        ef.regularization_path(ef.Problem(objective, *blobs(9, k)), **arguments)


@pytest.mark.filterwarnings("ignore:The optimal weights are 0")
@pytest.mark.parametrize("X", [[[1], [1], [-1], [-1]], [[0.1], [0.3], [0.7], [0.5]]])
def test_a_tie_is_a_mistake_wherever_errors_are_counted(X):
    problem = ef.Problem(ef.SoftMargin(), X, [0, 1, 0, 1], intercept=True)  # every score is 0
    path = ef.regularization_path(problem, C=[1])
    beside = ef.sparsity(path.solutions[0], side_by_side=[ef.SoftMargin()]).side_by_side
    bound = ef.identities(X, problem.y, intercept=True)["slack >= error"]
    assert path.training_errors[0] == beside.lines[0].training_error == bound.right == 1
    assert bound.holds


def test_each_solve_starts_from_the_last_as_it_is(monkeypatch):
    starts, solve = [], refitting.solve

    def watched(problem, **options):
        starts.append(options["start"])
        return solve(problem, **options)

    monkeypatch.setattr(refitting, "solve", watched)
    path = ef.regularization_path(ef.Problem(ef.SoftMargin(), *blobs(9)), C=[4, 1])
    assert starts == [None, path.solutions[1]]  # solve itself scales a start to the new caps


def test_a_warning_names_the_value_and_points_at_the_caller():
    moons, values = ef.read_data("moons"), np.geomspace(0.1, 1e7, 30)
    options = {"kernel": ef.RBF(0.5), "intercept": True}
    problem = ef.Problem(ef.SoftMargin(), moons.X[:80], moons.y[:80], **options)
    with pytest.warns(ef.ExpfamWarning, match="float64 limits") as caught:
        path = ef.regularization_path(problem, C=values)
    limited = [solution.certificate.status != "certified" for solution in path.solutions]
    places = [str(warning.message).partition(" This is at ")[2] for warning in caught]
    assert places == [f"C = {C:g}." for C in values[limited]]
    assert {warning.filename for warning in caught} == {__file__}


def test_an_error_names_the_value():
    X, y = blobs(20, spread=3)
    problem = ef.Problem(ef.SoftMargin(), X, y, intercept=True)
    with pytest.raises(ef.NotCertifiedError, match=r"^At C = 1e\+30: No answer"):
        ef.regularization_path(problem, C=[1, 1e30])
