"""The multipliers of named constraints, against linear programs over the KKT conditions."""

import json
from dataclasses import dataclass, replace

import cvxpy as cp
import numpy as np
import pytest
from scipy.optimize import linprog

import expfam_cvx as ef
from expfam_cvx._support.named import Named
from expfam_cvx.report import as_plain

GRID = np.array([[0.0, 0], [1, 0], [2, 0], [1, 1], [0, 1], [2, 1]])
FREE = (None, None)


def sides(f, at, xi, targets):
    """What is to be at most zero; and last an equation, and what is to lie within 1 of zero."""
    high, low = np.nonzero(targets[:, None] > targets)
    return {
        "pairs": 1 - xi[: len(high)] - (f[high] - f[low]),
        "sign": -xi,
        "table": at[:2, None] - f[None, :3] - 1,
        "scalar": at[5] - at[4] - 2,
        "line": at[:3] - np.array([0, 0.5, 1]),
        "band": at[3:],
    }


def mixed(m):
    n_pairs = np.sum(m.targets[:, None] > m.targets)
    g = m.function(ef.Linear())
    xi = cp.Variable(n_pairs, name="xi")
    parts = sides(m.f + g.f, m.at(GRID) + g.at(GRID), xi, m.targets)
    limits = {name: side <= 0 for name, side in parts.items()}
    limits |= {"line": parts["line"] == 0, "band": cp.abs(parts["band"]) <= 1}
    cost = m.squared_norm / 2 + g.squared_norm + 2 * cp.sum(xi)
    return ef.Program(minimize=cost, subject_to=limits)


class Kkt:
    """Stationary multipliers with the optimal dual value. No constraint is judged to be tight."""

    def __init__(self, solution):
        problem = solution.problem
        f, g = solution.functions
        x = np.concatenate([f.theta, g.theta, [f.intercept], solution.variables["xi"]])

        def stacked(x, raised=0):
            weights = x[:2] + x[2:4]
            parts = sides(
                problem.X @ weights + x[4] + raised, GRID @ weights + x[4], x[5:], problem.y
            )
            band = parts.pop("band")
            return parts | {"band": band - 1, "other side": -band - 1}

        def flat(*point):
            return np.concatenate([np.ravel(each) for each in stacked(*point).values()])

        names = np.concatenate([[name] * np.size(each) for name, each in stacked(x).items()])
        G = np.column_stack([flat(axis) - flat(0 * x) for axis in np.eye(len(x))])
        gradient = np.concatenate([x[:2], 2 * x[2:4], [0], np.full(len(x) - 5, 2)])
        self.A = np.vstack([G.T, flat(x).round(12)])
        self.b = np.append(-gradient, 0)
        self.bounds = [FREE if name == "line" else (0, None) for name in names]
        self.costs = {name: np.eye(len(names))[names == name] for name in set(names)}
        self.costs["band"] += self.costs.pop("other side")
        self.of_rows = [flat(x) - flat(x, axis) for axis in np.eye(len(problem.X))]

    def least(self, cost):
        found = linprog(cost, A_eq=self.A, b_eq=self.b, bounds=self.bounds)
        assert found.status in (0, 3)
        return found.fun if found.success else -np.inf

    def has(self, name, values):
        A = np.vstack([self.A, self.costs[name]])
        return linprog(0 * A[0], A_eq=A, b_eq=np.append(self.b, values), bounds=self.bounds).success


def check_against_kkt(solution):
    kkt = Kkt(solution)
    are_unique = []
    for name, values in solution.multipliers.items():
        found = ef.sparsity(solution, of=name)
        low = np.reshape([kkt.least(cost) for cost in kkt.costs[name]], values.shape)
        high = np.reshape([-kkt.least(-cost) for cost in kkt.costs[name]], values.shape)
        assert found.alpha_min.shape == found.state.shape == found.vertex.shape == values.shape
        assert found.alpha_min == pytest.approx(low, abs=1e-7)
        assert found.alpha_max == pytest.approx(high, abs=1e-7)
        assert found.unique == np.all(high - low < 1e-7)
        assert np.array_equal(found.multipliers, values)
        assert np.array_equal(found.state != "inactive", values != 0)
        assert kkt.has(name, found.vertex.ravel())
        assert not found.vertex[values == 0].any()
        must = (low > 1e-7) | (high < -1e-7)
        cannot = np.maximum(-low, high) < 1e-7
        listed = np.argwhere if values.ndim > 1 else np.flatnonzero
        assert np.array_equal(found.must_support, listed(must))
        assert np.array_equal(found.may_support, listed(~must & ~cannot))
        assert np.array_equal(found.cannot_support, listed(cannot))
        are_unique.append(found.unique)
    return are_unique


def on_a_grid(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (6, 2))
    return ef.Problem(mixed, X, rng.permutation(np.arange(6.0) % 3), intercept=True)


@pytest.mark.parametrize("seed", range(4))
def test_ranges_are_those_of_the_kkt_conditions(seed):
    solution = ef.solve(on_a_grid(seed))
    are_unique = check_against_kkt(solution)
    assert any(are_unique)
    assert ef.sparsity(solution, of="line").alpha_max.tolist() == [np.inf] * 3


@pytest.mark.parametrize("seed", range(4))
def test_the_rows_ranges_are_over_the_whole_grown_program(seed):
    solution = ef.solve(on_a_grid(seed))
    found = ef.sparsity(solution)
    kkt = Kkt(solution)
    low = np.array([kkt.least(cost.round(9)) for cost in kkt.of_rows])
    high = np.array([-kkt.least(-cost.round(9)) for cost in kkt.of_rows])
    assert found.alpha_min == pytest.approx(low, abs=1e-7)
    assert found.alpha_max == pytest.approx(high, abs=1e-7)
    assert found.unique == np.all(high - low < 1e-7)
    assert found.must_support.tolist() == np.flatnonzero((low > 1e-7) | (high < -1e-7)).tolist()


def pairs_of(m):
    high, low = np.nonzero(m.targets[:, None] > m.targets)
    return m.f[high] - m.f[low]


def named_ranking(m):
    return ef.Program(minimize=m.squared_norm / 2, subject_to={"pairs": pairs_of(m) >= 1})


def unnamed_ranking(m):
    return ef.Program(minimize=m.squared_norm / 2, subject_to=[pairs_of(m) >= 1])


def ranking_in_atoms(m):
    return ef.Program(minimize=m.squared_norm / 2 + cp.sum(cp.pos(1 - pairs_of(m))))


def four_points(write):
    """The pairs' multipliers are (t, 1/2 - t, 1/2 - t, t), for any t from 0 to 1/2."""
    return ef.Problem(write, np.eye(4), [0.0, 0, 1, 1])


def words(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("find", [ef.solve, ef.exact])
def test_a_segment_of_pairs(find):
    found = ef.sparsity(find(four_points(named_ranking)), of="pairs")
    assert found.alpha_min.tolist() == [0] * 4
    assert found.alpha_max == pytest.approx([0.5] * 4)
    assert not found.unique
    assert found.may_support.tolist() == [0, 1, 2, 3]


def test_a_vertex_is_an_end_though_other_multipliers_move_with_it():
    def by_way_of_gaps(m):
        gaps = cp.Variable(4)
        limits = {"gaps": gaps == pairs_of(m), "pairs": gaps >= 1}
        return ef.Program(minimize=m.squared_norm / 2, subject_to=limits)

    solution = ef.solve(four_points(by_way_of_gaps))
    middle = replace(solution, multipliers=Named("constraint", {"pairs": [0.25] * 4}))
    assert sorted(ef.sparsity(middle, of="pairs").vertex) == pytest.approx([0, 0, 0.5, 0.5])


@pytest.mark.parametrize("write", [named_ranking, unnamed_ranking, ranking_in_atoms])
def test_sums_by_row_are_not_passed_off_as_the_constraints_own(write):
    problem = four_points(write)
    solution = ef.solve(problem)
    found = ef.sparsity(solution, side_by_side=[ef.LeastSquares()])
    assert (found.unique, found.all_unique) == (True, False)
    assert repr(found).endswith("unique by point only>")
    assert found.side_by_side.to_frame()["unique"].tolist() == ["by row only", True]
    ask = "of='pairs'" if write is named_ranking else "of=name"
    for page in (found, solution, ef.exact(problem), ef.worked_solution(solution)):
        assert "their sums by point are unique, but" in words(page)
        assert f"sparsity(solution, {ask})" in words(page)


def test_one_pair_has_nothing_to_warn_of():
    solution = ef.solve(ef.Problem(named_ranking, np.eye(2), [0.0, 1]))
    assert ef.sparsity(solution).all_unique is True
    assert "not unique" not in words(solution) + words(ef.sparsity(solution))


def soft(m, shape):
    xi = cp.Variable((m.n_samples, 1), name="xi")
    surplus = cp.reshape(m.margins - 1 + xi, shape, order="C")
    limits = {"reach": surplus >= 0, "sign": xi >= 0}
    return ef.Program(minimize=m.squared_norm / 2 + cp.sum(xi), subject_to=limits)


@pytest.mark.parametrize("shape", [(9, 2), (18,)])
def test_states_are_those_of_the_built_in_soft_margin(shape):
    X = np.random.default_rng(1).normal(size=(9, 2)) + np.arange(9)[:, None] % 3
    problem = ef.Problem(ef.SoftMargin(1), X, np.arange(9) % 3, kernel=ef.RBF(0.3))
    wanted = ef.sparsity(ef.solve(problem)).state
    solution = ef.solve(problem.replace(objective=lambda m: soft(m, shape)))
    state = ef.sparsity(solution, of="reach").state.reshape(9, 2)
    assert {"free", "bound"} <= set(state.ravel())
    rivals = wanted[problem.y[:, None] != np.arange(3)].reshape(9, 2)
    assert np.array_equal(np.sort(state), np.sort(rivals))


def test_a_threshold_that_all_share_bounds_no_entry():
    def one_class(m):
        xi = cp.Variable(m.n_samples, nonneg=True)
        cost = m.squared_norm / 2 + cp.sum(xi) / 3.6 - m.rho
        return ef.Program(minimize=cost, subject_to={"inside": m.f >= m.rho - xi})

    problem = ef.Problem(one_class, [[0], [0.3], [0.5], [1], [1.2], [3]], kernel=ef.RBF(1))
    wanted = ef.sparsity(ef.solve(problem.replace(objective=ef.OneClass(0.6)))).state
    assert set(wanted) == {"inactive", "free", "bound"}
    assert np.array_equal(ef.sparsity(ef.solve(problem), of="inside").state, wanted)


@pytest.mark.parametrize(
    ("limit", "multiplier"),
    [
        (lambda f: f == 2, -2),
        (lambda f: 2 - f == 0, 2),
        (lambda f: cp.Zero(f - 2), -2),
        (lambda f: cp.NonNeg(f - 2), 2),
        (lambda f: 1e6 * f >= 2e6, 2e-6),
    ],
)
def test_signs_and_units_are_cvxpy_s(limit, multiplier):
    """w^2 / 2 has the slope 2 at w = 2."""

    def pinned(m):
        return ef.Program(minimize=m.squared_norm / 2, subject_to={"pin": limit(m.f[1])})

    found = ef.sparsity(ef.solve(ef.Problem(pinned, [[3], [1]], [0, 1])), of="pin")
    assert found.alpha_min.shape == ()
    assert found.alpha_min == found.alpha_max == pytest.approx(multiplier, rel=1e-9)
    assert (found.must_support.tolist(), found.state) == ([0], "free")
    assert "'pin', with 1 entry" in str(found)


@dataclass(frozen=True)
class Twice(ef.Objective):
    """A hard margin that asks for everything twice, so that only the two shares' sum is fixed."""

    def primal(self, model):
        limits = {"once": model.margins[:, 0] >= 1, "again": 2 * model.margins[:, 0] >= 2}
        return ef.Program(minimize=model.squared_norm / 2, subject_to=limits)

    def structure(self, total_weight):
        return ef.HardMargin().structure(total_weight)


def test_the_constraint_in_margin_may_have_a_name_too():
    def hard(m):
        reach = m.margins[:, 0] >= 1
        return ef.Program(minimize=m.squared_norm / 2, margin=reach, subject_to={"reach": reach})

    solution = ef.solve(ef.Problem(hard, [[0], [1], [3]], [0, 1, 1], intercept=True))
    assert solution.dual_alpha == pytest.approx([2, 2, 0])
    assert ef.sparsity(solution, of="reach").alpha_min == pytest.approx([2, 2, 0])


def test_a_class_with_a_confirmed_structure():
    solution = ef.solve(ef.Problem(Twice(), [[0], [1], [3]], [0, 1, 1], intercept=True))
    assert solution.slacks is not None, "its structure was solved"
    found = ef.sparsity(solution, of="again")
    assert found.alpha_max == pytest.approx([1, 1, 0])
    assert found.alpha_min.tolist() == [0, 0, 0]
    assert found.multipliers == pytest.approx(solution.multipliers["again"], abs=1e-9)
    assert ef.sparsity(solution).all_unique is False


def test_states_and_the_vertex_start_from_the_solution_s_own_choice():
    solution = ef.solve(four_points(named_ranking))
    end = replace(solution, multipliers=Named("constraint", {"pairs": [0, 0.5, 0.5, 0]}))
    found = ef.sparsity(end, of="pairs")
    assert found.state.tolist() == ["inactive", "free", "free", "inactive"]
    assert found.vertex == pytest.approx([0, 0.5, 0.5, 0])
    assert found.alpha_max == pytest.approx([0.5] * 4)
    wrong = replace(solution, multipliers=Named("constraint", {"pairs": [0, 0.5, 0.5, 1]}))
    with pytest.raises(ef.InputError, match="do not meet the optimality conditions"):
        ef.sparsity(wrong, of="pairs")


def test_every_way_out(tmp_path):
    solution = ef.solve(on_a_grid(0))
    found = ef.sparsity(solution, of="table")
    frame = found.to_frame()
    assert len(frame) == 6
    values = solution.multipliers["table"][frame["row"], frame["column"]]
    assert np.array_equal(frame["multiplier"], values)
    line = ef.sparsity(solution, of="line")
    line.to_csv(tmp_path / "line.csv")
    assert "entry,state,multiplier,min,max,vertex" in (tmp_path / "line.csv").read_text("utf-8")
    plain = json.loads(json.dumps(as_plain(line), allow_nan=False))
    assert (plain["of"], plain["alpha_max"], plain["unique"]) == ("line", [None] * 3, False)
    assert repr(line).startswith("<Sparsity of 'line' in mixed: ")


@pytest.mark.parametrize(
    ("write", "options", "message"),
    [
        (named_ranking, {"of": "pair"}, "no constraint called 'pair'. Its constraints are 'pairs'"),
        (unnamed_ranking, {"of": "pairs"}, "Name a constraint"),
        (mixed, {"of": "xi"}, "a variable, and no constraint, called 'xi'"),
        (named_ranking, {"of": 0}, "name, as text, and not int"),
        (ef.LeastSquares(), {"of": "pairs"}, "LeastSquares is built in"),
        (named_ranking, {"of": "pairs", "leave_one_out": True}, "not go with leave_one_out="),
        (named_ranking, {"of": "pairs", "side_by_side": True}, "not go with side_by_side="),
        (named_ranking, {"of": "pairs", "errors": 0.1, "n_jobs": 2}, "errors=, n_jobs="),
    ],
)
def test_bad_requests(write, options, message):
    solution = ef.solve(ef.Problem(write, [[0, 0], [1, 0], [2, 1]], [0.0, 1, 2], intercept=True))
    with pytest.raises(ef.InputError, match=message):
        ef.sparsity(solution, **options)


def test_cones_have_no_known_ranges():
    def ball(m):
        return ef.Program(minimize=-cp.sum(m.margins), subject_to={"ball": m.norm <= 1})

    with pytest.raises(ef.InputError, match="not a quadratic or a linear program"):
        ef.sparsity(ef.solve(ef.Problem(ball, [[-1, 0], [1, 1]], [0, 1])), of="ball")
