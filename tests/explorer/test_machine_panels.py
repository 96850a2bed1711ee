"""The explorer on statements with points, further functions and decisions."""

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from tests import machines
from tests.explorer.asking import ask, lines, panel
from tests.machines import NARROW, SIGNAL, X, problem_of


def opened(problem):
    explorer = ef.explore(problem)
    return panel(explorer, ask(explorer, "opening")["state"], "sketch")


@pytest.mark.parametrize("write", [machines.universum, machines.two_kernels, machines.ordinal])
def test_the_boundary_is_that_of_the_decision(write):
    problem = problem_of(write, extra=None)
    shown = opened(problem)
    scores = ef.solve(problem).decision_function(np.vstack(lines(shown, "boundary")))
    leads = scores if scores.ndim == 1 else np.diff(np.sort(scores))[:, -1]
    assert np.median(np.abs(leads)) < 1e-2  # a sketch has a coarse grid
    has_own_function = write is not machines.ordinal
    assert ("support vectors" in shown["facts"]) == has_own_function
    assert ("α" in shown["rows"][0]["said"][0]) == has_own_function


def test_a_regression_reads_out_its_prediction():
    def shifted(m):
        fit = m.squared_norm + cp.sum_squares(m.targets - m.f)
        return ef.Program(minimize=fit, decision=lambda Z: m.at(Z) + 100)

    problem = ef.Problem(shifted, X[:, :1], SIGNAL, kernel=NARROW)
    said = opened(problem)["rows"][0]["said"][-1]
    assert said == f"prediction {ef.solve(problem).predict(X[:1, :1])[0]:.4g}"


def test_data_that_the_page_would_change_are_refused():
    with pytest.raises(ef.InputError, match="no extra="):
        ef.explore(problem_of(machines.svm_plus))
    data = ef.read_data("moons", standardize=True)
    problem = ef.Problem(ef.SoftMargin(), data.X, data.y, preprocessing=data.preprocessing)
    with pytest.raises(ef.InputError, match="standardised"):
        ef.explore(problem.replace(objective=machines.universum))
    with pytest.raises(ef.InputError, match="standardised"):
        ef.explore(problem, beside=machines.universum)
