"""When `primal_alpha` is the decision function."""

import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx.analysis.representer import follows_multipliers, gives_f, is_expansion
from tests import machines
from tests.machines import MACHINES, NEW, problem_of


@pytest.mark.parametrize("write", MACHINES)
def test_it_is_called_an_expansion_just_if_it_gives_the_scores(write):
    solution = ef.solve(problem_of(write))
    scores = machines.NARROW(NEW, machines.X) @ solution.primal_alpha + solution.intercept
    gives = np.allclose(scores, solution.decision_function(NEW), atol=1e-7)
    if write is machines.idle_kernel:  # it does only by luck, since the decision adds a zero
        gives = False
    assert is_expansion(solution) == gives
    if follows_multipliers(solution.problem):
        assert gives
        assert np.flatnonzero(solution.primal_alpha).tolist() == solution.support.tolist()


@pytest.mark.parametrize("find", [ef.solve, ef.exact, lambda p: ef.exact(p, digits=3)])
@pytest.mark.parametrize("kernel", [ef.Linear(), ef.Polynomial(2), ef.Polynomial(9)], ids=repr)
@pytest.mark.parametrize("floor", [-9, 9])
def test_a_point_counts_only_if_it_has_a_term(floor, kernel, find):
    def write(m):
        limits = [m.margins >= 1, m.at([[0.1, 0.3]]) >= floor]
        return ef.Program(minimize=m.squared_norm, subject_to=limits)

    answer = find(ef.Problem(write, [[-1, 0], [1, 0]], [0, 1], kernel=kernel))
    assert is_expansion(answer) == (floor < 0)


def test_a_decision_leaves_f_an_expansion():
    solution = ef.solve(problem_of(machines.partly_linear))
    assert gives_f(solution)
    assert not is_expansion(solution)
