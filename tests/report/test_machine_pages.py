"""What is printed and exported of statements with names, further points and further functions."""

import json
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import cvxpy as cp
import numpy as np
import pytest
import scipy.sparse as sp

import expfam_cvx as ef
from expfam_cvx._support.sparse import SparseRows
from expfam_cvx.report import as_plain
from expfam_cvx.report.document import Table
from expfam_cvx.report.statement_blocks import summary
from expfam_cvx.report.worked import worked_blocks
from tests import machines
from tests.machines import MACHINES, NARROW, NEW, problem_of


@cache
def solved(write, kernel=NARROW):
    return ef.solve(problem_of(write, kernel))


def words(result):
    return " ".join(str(result).split())


@pytest.mark.parametrize("write", MACHINES)
@pytest.mark.parametrize("kernel", [NARROW, ef.Linear()])
def test_every_name_is_in_every_rendering(write, kernel):
    solution = solved(write, kernel)
    names = [*solution.variables, *solution.multipliers]
    names += [f"g{at}" for at in range(1, len(solution.functions))]
    for name in names:
        assert f"\n{name} " in str(solution)
        assert f"- **{name}**: " in solution._repr_markdown_()
    plain = json.loads(json.dumps(as_plain(solution), allow_nan=False))
    for kind in ("variables", "multipliers"):
        assert plain[kind] == {
            name: each.tolist() for name, each in getattr(solution, kind).items()
        }
    for record, function in zip(plain["functions"], solution.functions, strict=True):
        assert record["kernel"] == repr(function.kernel)
        assert record["alpha"] == function.alpha.tolist()
        assert record["points"] == function.points.tolist()


@pytest.mark.parametrize(
    ("values", "text"),
    [
        (np.array(0.25), "0.25"),
        (np.array([[1.0, 0], [2, 3]]), "[[1, 0], [2, 3]]"),
        (np.zeros(13), "13 entries, all zero"),
        (np.eye(4) * [-1, 0, 2, 3], "4 x 4 entries, of which 3 non-zero: from -1 to 3"),
        (np.array([Fraction(1, 3), Fraction(0)]), "[1/3, 0]"),
        (np.arange(13) * Fraction(1, 7), "13 entries, of which 12 non-zero: from 1/7 to 12/7"),
        (np.array(Fraction(10**20 + 1, 3 * 10**20)), "0.333333"),
    ],
)
def test_few_numbers_are_whole_and_many_are_counted(values, text):
    assert summary(values) == text


def test_points_with_terms_are_counted_and_primal_alpha_is_only_a_part():
    solution = solved(machines.monotone)
    count = np.count_nonzero(solution.functions[0].alpha[30:])
    assert 0 < count < 12
    assert f"terms at 30 of 30 points and {count} of 12 points of at(Z)" in words(solution)
    assert "β has the data's terms alone" in words(solution)
    assert "terms alone" not in str(solved(machines.svm_plus))


def test_a_function_that_is_not_used_is_not_described():
    solution = solved(machines.ordinal)
    for page in (solution, ef.sparsity(solution)):
        starts = {line.split(" ")[0] for line in str(page).splitlines()}
        assert starts.isdisjoint({"theta", "intercept", "norm"})
        assert "0 of 30" not in str(page)
    assert "support" not in str(solution) + repr(solution)
    assert "f not used" in words(solution)
    frame = solution.to_frame()
    scores = NARROW(NEW, machines.X[frame["row"]]) @ frame["g1 alpha"]
    assert scores == pytest.approx(solution.functions[1].at(NEW))
    assert frame["margin"].tolist() == solution.log_odds_ratio[frame["row"]].tolist()


def test_a_regression_s_table_has_what_it_predicts():
    solution = solved(machines.partly_linear)
    assert solution.to_frame()["decision"].tolist() == solution.predict(machines.X).tolist()
    assert "score" not in solution.to_frame()
    assert "The prediction at a point z is f(z)" not in ef.worked_solution(solution)


def test_no_threshold_or_margin_is_made_up():
    assert "rho" not in str(solved(machines.density))
    assert "the geometric margin is" not in words(solved(machines.robust))
    assert "geometric" not in words(solved(machines.two_kernels))


def lifted(m):
    limits = {"$a_b$ & <i>": m.at([[2]]) >= 3}
    return ef.Program(minimize=m.squared_norm / 2 + machines.hinge(m.margins), subject_to=limits)


def test_a_handout_s_terms_add_up_to_the_function():
    solution = ef.solve(ef.Problem(lifted, [[0], [1]], [0, 1], kernel=NARROW))
    terms = [each for each in worked_blocks(solution, None) if isinstance(each, Table)][-1].columns
    places = {"point 1": 0, "point 2": 1, "[2] of at(Z)": 2}
    points = [[places[name]] for name in terms["point"]]
    assert [2] in points
    assert NARROW([[5]], points) @ terms["β"] == pytest.approx(solution.decision_function([[5]]))


def test_a_name_stays_text():
    solution = ef.solve(ef.Problem(lifted, [[0], [1]], [0, 1]))
    latex = ef.worked_solution(solution, "latex")
    assert r"\textbf{\$a\_b\$ \& \textless{}i\textgreater{}:}" in latex
    for page in (solution, ef.sparsity(solution, of="$a_b$ & <i>")):
        assert "$a_b$ & <i>" in str(page)
        assert not {"$", "<i>"} & {*page._repr_markdown_(), *page._repr_markdown_().split()}


def test_weights_without_an_expansion_are_given_as_weights():
    def sparse(m):
        g = m.function(ef.Linear())
        limits = [cp.multiply(m.y, g.f) >= 1]
        return ef.Program(minimize=cp.norm1(g.theta), subject_to=limits, decision=g.at)

    solution = ef.solve(ef.Problem(sparse, [[2, 1, 1], [-2, -1, -1]], [1, -1]))
    assert "w [0.5, 0, 0]" in words(solution)
    assert "terms at" not in str(solution)
    assert "g1 alpha" not in solution.to_frame()


def test_sparse_points_in_json():
    rows = SparseRows(sp.csr_array([[0, 2.0], [0, 0]]))
    assert as_plain(rows) == [{"1": 2.0}, {}]


def test_a_path_has_no_columns_for_a_function_that_is_not_used():
    @dataclass(frozen=True)
    class ByProxy(ef.Objective):
        C: float = 1

        def primal(self, model):
            g = model.function(NARROW)
            loss = machines.hinge(cp.multiply(model.y, g.f))
            return ef.Program(minimize=g.squared_norm / 2 + self.C * loss, decision=g.at)

    path = ef.regularization_path(ef.Problem(ByProxy(), [[0], [1]], [0, 1]), C=[1, 2])
    assert list(path.to_frame()) == ["C", "value", "training error", "status"]


def test_a_kernel_that_is_never_used_is_neither_named_nor_tuned(tmp_path):
    problem = machines.problem_of(machines.ordinal, ef.RBF(9))
    solution = ef.solve(problem)
    assert str(solution).startswith("ordinal, kernel RBF(gamma=0.5), no intercept")
    ef.save(solution, tmp_path / "m.npz")
    assert "gamma=9" not in str(ef.load(tmp_path / "m.npz"))
    with pytest.raises(ef.InputError, match="which ordinal never uses"):
        ef.cross_validate(problem, gamma=[0.1, 5])


def test_a_table_in_a_dataclass_shows_only_its_shape():
    @dataclass(frozen=True)
    class Near(ef.Objective):
        points: np.ndarray
        C: float = 2

        def primal(self, m):
            return ef.Program(minimize=m.squared_norm + cp.norm1(m.at(self.points) - 1))

    assert repr(Near(machines.Z)) == "Near(points=<9 x 2 ndarray>, C=2)"


@pytest.mark.parametrize("has_further", [False, True])
def test_an_optimum_that_has_no_rows_or_no_predictions_is_verified(has_further):
    def write(m):
        g = m.function(machines.WIDE)
        f = m.f + g.f if has_further else m.at(machines.X)
        cost = m.squared_norm + g.squared_norm + machines.hinge(cp.multiply(m.y, f))
        return ef.Program(minimize=cost)

    problem = ef.Problem(write, machines.X, machines.Y)
    verdict = ef.verify(problem, ef.solve(problem))
    assert verdict.optimal
    assert "optimal" in str(verdict)
