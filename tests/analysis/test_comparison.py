"""Right statements agree, and each planted mistake is laid at its own door."""

import json
import re
from dataclasses import replace

import cvxpy as cp
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from sklearn.datasets import load_wine

import expfam_cvx as ef
from expfam_cvx.analysis.compare.residuals import size_obstacle
from expfam_cvx.report import as_plain
from expfam_cvx.solvers import backends
from tests.oracle import LABELLED, UNLABELLED, blobs
from tests.own_objectives import SquaredHinge, SquaredHingePrimal, WrongDual

C = 2
X, y = blobs(21)  # the classes differ in size, so that free slacks are unbounded
PROBLEM = ef.Problem(ef.SoftMargin(C), X, y, kernel=ef.RBF(0.5), intercept=True)


def primal(half=0.5, price=C, floor=True, sign=1, factor=1):
    def write(model):
        xi = cp.Variable(model.n_samples)
        margin = sign * cp.multiply(model.y, model.f) >= 1 - xi
        value = factor * (half * model.squared_norm + price * cp.sum(xi))
        return ef.Program(minimize=value, subject_to=[margin, *[xi >= 0] * floor])

    return write


def dual(half=0.5, cap=C, balance=True, total=None):
    def write(model):
        a = model.a[:, 0]
        limits = [a >= 0, a <= cap, *[model.y @ a == 0] * balance]
        limits += [] if total is None else [cp.sum(a) == total]
        return ef.Program(maximize=cp.sum(a) - half * cp.sum_squares(model.v), subject_to=limits)

    return write


MISTAKES = {
    "dropped half": (primal(half=1), "its optimum is"),
    "C over m": (primal(price=C / 21), "its optimum is"),
    "free slacks": (primal(floor=False), "meets all its constraints"),
    "C off by 1%": (primal(price=1.01 * C), "its optimum is"),
    "C off by 1e-7": (primal(price=(1 + 1e-7) * C), "its optimum is"),
    "labels swapped": (primal(sign=-1), "its margins are"),
    "divided by C": (primal(factor=1 / C), "constant factor"),
    "dual, dropped half": (dual(half=1), "its optimum is"),
    "dual, no equality": (dual(balance=False), "its optimum is"),
    "dual, C off by 1%": (dual(cap=0.99 * C), "its optimum is"),
    "dual, infeasible": (dual(total=100), "contradict"),
}


@pytest.mark.parametrize("objective", LABELLED + UNLABELLED, ids=repr)
def test_the_built_in_forms_agree(objective):
    X, y = blobs(15, 3, spread=3 if isinstance(objective, ef.MaxLikelihood) else 0.25)
    labels = {"y": y, "intercept": True} if objective.labelled else {}
    problem = ef.Problem(objective, X + 3, **labels, sample_weight=np.resize([1, 2, 1, 1, 0], 15))
    comparison = ef.compare(problem, solvers=["CLARABEL", "native"])
    assert comparison.verdicts == dict.fromkeys([*ef.forms(problem), "native"], "agrees")
    assert max(row.score_distance for row in comparison.rows) < 1e-5


def test_each_row_is_the_solvers_own_answer():
    comparison = ef.compare(PROBLEM, forms="dual")
    solvers = [name for name in ("OSQP", "ECOS", "CLARABEL") if name in backends.installed()]
    assert [row.solver for row in comparison.rows] == [*solvers, "native"]
    exact = ef.solve(PROBLEM)
    for row in comparison.rows[:-1]:
        raw = ef.solve(PROBLEM, form="dual", solver=row.solver, refine=False)
        change = raw.primal_alpha - exact.primal_alpha
        scores = ef.RBF(0.5)(X) @ change
        assert row.score_distance == pytest.approx(np.abs(scores - scores.mean()).max(), abs=1e-13)
        assert change @ scores <= comparison.theta_bound**2
        assert abs(row.value - exact.value) <= (row.gap + 1e-14) * exact.value
    assert len({row.value for row in comparison.rows}) > 1


@pytest.mark.parametrize("name", MISTAKES)
def test_a_planted_mistake_is_caught_and_explained(name):
    write, explanation = MISTAKES[name]
    comparison = ef.compare(PROBLEM, forms="factored", statements={name: write})
    assert comparison.verdicts == {"factored": "agrees", name: "different"}
    assert not comparison.agree
    assert f"DIFFERENT: {name} is a different problem" in str(comparison)
    assert any(explanation in row.reason for row in comparison.rows)


def test_the_same_statements_without_the_mistakes_agree():
    def mine(model):
        return dual()(model)

    statements = [primal(), mine, lambda model: primal()(model)]
    comparison = ef.compare(PROBLEM, forms=[], statements=statements, solvers=["scs", "osqp"])
    assert comparison.verdicts == dict.fromkeys(["write", "mine", "statement 3"], "agrees")


def test_a_mistake_in_a_built_in_form_is_not_refined_away():
    class Slip(ef.SoftMargin):
        def dual(self, model):
            return ef.SoftMargin(1.01 * self.C).dual(model)

    verdicts = ef.compare(PROBLEM.replace(objective=Slip(C))).verdicts
    assert {name for name, verdict in verdicts.items() if verdict != "agrees"} == {"dual"}
    assert (verdicts["dual"], verdicts["native"]) == ("different", "agrees")


def test_without_a_prior_the_probabilities_are_compared():
    def swapped(model):
        return ef.Program(minimize=cp.sum(cp.logistic(model.margins)))

    problem = ef.Problem(ef.MaxLikelihood(), *blobs(21, spread=2))
    comparison = ef.compare(problem, forms=[], statements=swapped)
    assert comparison.rows[0].value == pytest.approx(comparison.bracket[0])
    assert comparison.verdicts == {"swapped": "different"}
    right = ef.compare(problem, forms=[], statements=problem.objective.dual, solvers="CLARABEL")
    assert right.agree
    assert right.rows[0].score_distance < 1e-6


@pytest.mark.filterwarnings("ignore:WrongDual.dual is not the dual")
@pytest.mark.parametrize(
    ("objective", "duals"),
    [
        (SquaredHingePrimal(), {"dual": "agrees"}),
        (SquaredHinge(), {"dual": "agrees", "derived dual": "agrees"}),
        (WrongDual(1, 1.01), {"dual": "different", "derived dual": "agrees"}),
    ],
)
def test_an_objective_of_ones_own(objective, duals):
    comparison = ef.compare(PROBLEM.replace(objective=objective), solvers="clarabel")
    assert comparison.is_certified
    assert comparison.verdicts == {"representer": "agrees", "factored": "agrees"} | duals


def test_an_inaccurate_solver_is_shown_and_never_decides(monkeypatch):
    real = backends.run

    def hurried(statement, solver, *, tight, seconds=None):
        return real(statement, solver, tight=tight, seconds=1e-3 if solver == "OSQP" else seconds)

    monkeypatch.setattr(backends, "run", hurried)
    X, y = load_wine(return_X_y=True)
    problem, options = ef.Problem(ef.SoftMargin(1e3), X[::3], y[::3]), {"forms": "features"}
    alone = ef.compare(problem, solvers="OSQP", **options)
    assert (alone.agree, alone.verdicts) == (False, {"features": "undecided"})
    assert "UNDECIDED: features" in str(alone)
    mixed = ef.compare(problem, solvers=["OSQP", "CLARABEL"], **options)
    assert mixed.agree
    assert [row.verdict == "agrees" for row in mixed.rows] == [False, True]
    assert "not held against its form" in str(mixed)


def test_what_is_not_unique_is_said_and_is_no_disagreement():
    # Both points are inside the margin, so the intercept may lie anywhere between their hinges.
    loose = ef.compare(ef.Problem(ef.SoftMargin(0.1), [[0], [1]], [0, 1], intercept=True))
    assert loose.agree
    assert any("intercept is not unique" in note for note in loose.notes)
    twins = ef.compare(ef.Problem(ef.HardMargin(), [[-1], [1], [1]], [0, 1, 1], intercept=True))
    assert twins.agree
    assert [note.split(" is not")[0] for note in twins.notes] == [
        "The representer form's β",
        "α",
    ]
    assert ef.compare(PROBLEM, forms=["representer", "dual"]).notes == ()


def test_a_large_problem_gets_the_native_row_and_says_why_not_the_others():
    comparison = ef.compare(ef.Problem(ef.SoftMargin(), *blobs(1100, spread=0.3), kernel=ef.RBF()))
    *others, native = comparison.rows
    assert (native.solver, native.verdict, comparison.agree) == ("native", "agrees", False)
    assert {row.verdict for row in others} == {"too large"}
    assert "Compare on fewer points" in " ".join(str(comparison).split())
    assert json.dumps(as_plain(comparison), allow_nan=False)


def test_the_solver_that_cannot_be_stopped_has_a_lower_limit():
    problem = ef.Problem(ef.SoftMargin(), *blobs(500, d=10), kernel=ef.RBF())  # K has full rank
    assert size_obstacle(problem, "dual", 20, "CLARABEL") is None
    assert "too large for ECOS" in size_obstacle(problem, "dual", 20, "ECOS")
    assert size_obstacle(problem, "dual", 200, "ECOS") is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forms": ["features"]}, "does not apply"),
        ({"forms": 3}, "a name or a list"),
        ({"forms": []}, "nothing to compare"),
        ({"solvers": ["GUROBI"]}, "cannot be GUROBI"),
        ({"solvers": []}, "an empty list"),
        ({"statements": {"dual": dual()}}, "is taken"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"time_limit": 0}, "time_limit"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ef.InputError, match=message):
        ef.compare(PROBLEM, **options)


def test_a_dask_cluster_serves_the_rows():
    options = {"forms": ["factored", "dual"], "statements": {"slip": primal(half=1)}}
    options["statements"]["plain"] = ef.formulate(PROBLEM, "dual").cvxpy_problem
    serial = ef.compare(PROBLEM, **options)
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client, joblib.parallel_config(backend="dask"):
        remote = ef.compare(PROBLEM, n_jobs=2, **options)
        executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(executed.values()) > 0
    assert remote.verdicts == serial.verdicts
    assert [row.value for row in remote.rows] == pytest.approx([row.value for row in serial.rows])


def test_the_page_gives_one_number_where_the_ends_agree():
    comparison = ef.compare(PROBLEM, forms=["dual"], solvers=["CLARABEL"])
    assert re.search(
        "optimum +1.5, certified", str(replace(comparison, bracket=(1.5, 1.5 + 1e-15)))
    )
    assert "between 1.5 and 1.500000001," in str(replace(comparison, bracket=(1.5, 1.5 + 1e-9)))
    assert "score distance" in str(comparison)
