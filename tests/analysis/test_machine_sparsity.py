"""The rows' sparsity, and the hints, where a statement has further points and functions."""

from dataclasses import dataclass

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.analysis.display_facts import margin_width, row_states
from expfam_cvx.analysis.hints import idle_margin_rows, open_thresholds, wants_intercept
from tests import machines
from tests.machines import EXTRA, MACHINES, NARROW, X, hinge, in_plain_cvxpy, problem_of

WITH_CONES = machines.density, machines.robust, machines.two_kernels, machines.idle_kernel
WEIGHTS = 1.0 * (np.arange(30) != 4)


@pytest.mark.parametrize("write", [each for each in MACHINES if each not in WITH_CONES])
@pytest.mark.parametrize("kernel", [NARROW, ef.Linear()])
def test_the_rows_are_the_data_s_alone(write, kernel):
    solution = ef.solve(problem_of(write, kernel, sample_weight=WEIGHTS))
    found = ef.sparsity(solution)
    assert len(found.state) == 30
    assert np.all((found.alpha_min <= found.multipliers) & (found.multipliers <= found.alpha_max))
    assert np.array_equal(found.state != "inactive", found.multipliers != 0)
    parts = found.must_support, found.may_support, found.cannot_support
    assert sorted(np.concatenate(parts)) == list(range(30))
    assert 4 in found.cannot_support
    if write not in (machines.ordinal, machines.only_further):
        assert np.array_equal(found.multipliers, solution.dual_alpha)
    assert found.leave_one_out_bound is None
    assert set(found.to_frame()["row"]) == set(np.flatnonzero(WEIGHTS))
    is_used = found.multipliers.reshape(30, -1).any(axis=1)[WEIGHTS > 0]
    assert np.array_equal(row_states(solution)["inactive"], ~is_used)


@pytest.mark.parametrize(
    ("write", "price"),
    [
        (machines.universum, 2),
        (machines.multiclass_universum, 1),
        (machines.fair, 1),
        (machines.only_further, 1),
    ],
)
def test_a_multiplier_is_bound_at_the_price_of_its_slack(write, price):
    found = ef.sparsity(ef.solve(problem_of(write)))
    is_at_price = np.abs(np.abs(found.multipliers) - price) < 1e-9
    assert is_at_price.any()
    assert np.array_equal(found.state == "bound", is_at_price)


def test_slacks_of_only_some_rows_bound_them_too():
    def censored(m):
        seen = m.extra["observed"]
        short = m.targets - m.f
        loss = cp.sum(cp.pos(cp.abs(short[seen]) - 0.1)) + 2 * cp.sum(cp.pos(short[~seen]))
        return ef.Program(minimize=m.squared_norm / 2 + loss)

    problem = ef.Problem(censored, X, machines.SIGNAL, kernel=NARROW, extra=EXTRA)
    found = ef.sparsity(ef.solve(problem))
    is_at_price = np.abs(np.abs(found.multipliers) - np.where(EXTRA["observed"], 1, 2)) < 1e-9
    assert is_at_price.any()
    assert np.array_equal(found.state == "bound", is_at_price)


def test_a_further_function_in_place_of_f_has_the_same_sparsity():
    def by_proxy(m):
        g = m.function(NARROW, intercept=True)
        return ef.Program(minimize=g.squared_norm / 2 + 2 * hinge(cp.multiply(m.y, g.f)))

    rows = [*range(30), 2]  # a free support vector comes twice
    problem = ef.Problem(ef.SoftMargin(2), X[rows], machines.Y[rows])
    problem = problem.replace(kernel=NARROW, intercept=True)
    wanted = ef.sparsity(ef.solve(problem))
    found = ef.sparsity(ef.solve(problem.replace(objective=by_proxy)))
    assert not wanted.unique
    assert not found.unique
    assert np.array_equal(found.must_support, wanted.must_support)
    assert np.array_equal(found.may_support, wanted.may_support)
    highest = np.where(problem.y > 0, found.alpha_max, -found.alpha_min)
    assert highest == pytest.approx(wanted.alpha_max, abs=1e-8)


def test_rows_that_no_function_is_seen_on_are_refused():
    def elsewhere(m):
        limits = {"reach": cp.multiply(m.y, m.at(m.extra["x"])) >= 1}
        return ef.Program(minimize=m.squared_norm / 2, subject_to=limits)

    points = np.array([[0.0], [1], [3]])
    solution = ef.solve(
        ef.Problem(elsewhere, points, [0, 1, 1], intercept=True, extra={"x": points})
    )
    with pytest.raises(ef.InputError, match=r"no function on the problem's points.*of="):
        ef.sparsity(solution)
    assert ef.sparsity(solution, of="reach").must_support.tolist() == [0, 1]
    assert "support" not in str(solution) + repr(solution)


@pytest.mark.parametrize("write", [machines.svm_plus, machines.ordinal])
def test_leave_one_out_refits_even_the_rows_without_a_multiplier(write):
    rows = np.arange(12)
    y = MACHINES[write][rows]
    extra = {"privileged": EXTRA["privileged"][rows]}
    solution = ef.solve(ef.Problem(write, X[rows], y, kernel=NARROW, intercept=True, extra=extra))
    found = ef.sparsity(solution, leave_one_out=True, side_by_side=[ef.SoftMargin()])
    line = found.side_by_side.lines[0]
    assert line.nonzero_share == np.mean(found.multipliers != 0)
    for row in np.argsort(np.abs(found.multipliers))[:2]:
        rest = rows != row
        others = {"privileged": extra["privileged"][rest]}
        twin = in_plain_cvxpy(write, X[rows][rest], y[rest], NARROW, True, others)
        scores = twin.scores(X[[row]])[0]
        margin = (
            y[row] * scores
            if scores.ndim == 0
            else scores[y[row]] - np.delete(scores, y[row]).max()
        )
        assert found.leave_one_out_margins[row] == pytest.approx(margin, abs=1e-4)


def test_a_structure_that_holds_on_all_the_rows_gives_no_bound():
    @dataclass(frozen=True)
    class Anchored(ef.Objective):
        """A hard margin, with a limit on the first row that is idle until row 0 is left out."""

        def primal(self, model):
            limits = [model.margins >= 1, model.margins[0] >= 4]
            return ef.Program(minimize=model.squared_norm / 2, subject_to=limits)

        def structure(self, total_weight):
            return ef.HardMargin().structure(total_weight)

    solution = ef.solve(ef.Problem(Anchored(), [[5], [1], [-1], [2]], [1, 1, 0, 1]))
    found = ef.sparsity(solution, leave_one_out=True)
    assert solution.slacks is not None, "its structure was solved"
    assert solution.dual_alpha[0] == 0
    assert found.leave_one_out_bound is None
    assert found.leave_one_out_margins[0] == pytest.approx(20)


def test_a_further_point_narrows_the_intercept():
    """Alone, the pair has w = 1/4 and any b from -1 to 3/4."""

    def limited(m):
        cost = m.squared_norm / 2 + hinge(m.margins) / 4
        return ef.Program(minimize=cost, subject_to=[m.at([[2]]) <= 1])

    solution = ef.solve(ef.Problem(limited, [[0], [1]], [-1, 1], intercept=True))
    found = ef.sparsity(solution)
    assert (found.intercept_min, found.intercept_max) == pytest.approx((-1, 0.5))
    assert open_thresholds(solution)["intercept"] == pytest.approx((-1, 0.5))


def test_weights_that_no_row_or_point_sees_are_free():
    def fit(m, *limits):
        return ef.Program(minimize=cp.norm1(m.targets - m.f), subject_to=limits)

    problem = ef.Problem(fit, [[1, 1], [2, 1], [3, 1]], [1.0, 2, 3], intercept=True)
    found = ef.sparsity(ef.solve(problem))
    assert found.theta_min == pytest.approx([1, -np.inf])
    assert found.theta_max == pytest.approx([1, np.inf])
    assert (found.intercept_min, found.intercept_max) == (-np.inf, np.inf)
    seen = problem.replace(objective=lambda m: fit(m, cp.abs(m.at([[0, 0]])) <= 2))
    found = ef.sparsity(ef.solve(seen))
    assert found.theta_min == pytest.approx([1, -2])
    assert found.theta_max == pytest.approx([1, 2])
    assert (found.intercept_min, found.intercept_max) == pytest.approx((-2, 2))


def test_a_missing_intercept_is_noticed_just_where_it_would_help():
    for write, helps in [
        (machines.universum, True),
        (machines.fair, True),
        (machines.ordinal, False),
    ]:
        problem = problem_of(write, intercept=False)
        assert wants_intercept(problem, ef.solve(problem)) == helps


def test_a_tube_lies_around_the_decision():
    def tube(m):
        g = m.function(ef.Linear())
        outside = cp.pos(cp.abs(m.targets - m.f - g.f) - 0.25)
        cost = (m.squared_norm + g.squared_norm) / 2 + cp.sum(outside)
        return ef.Program(minimize=cost, decision=lambda Z: m.at(Z) + g.at(Z))

    solution = ef.solve(ef.Problem(tube, X, machines.SIGNAL, kernel=NARROW))
    assert margin_width(solution) == pytest.approx(0.25)
    assert not len(idle_margin_rows(solution))
