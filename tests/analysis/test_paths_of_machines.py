"""Paths of statements with points, further functions, decisions and extra data."""

from dataclasses import dataclass, replace

import numpy as np
import pytest

import expfam_cvx as ef
from tests import machines
from tests.machines import MACHINES, SIGNAL, X, in_plain_cvxpy, problem_of


def tightened(write):
    @dataclass(frozen=True)
    class Tightened(ef.Objective):
        price: float = 1

        labelled = MACHINES[write] is not None
        regression = MACHINES[write] is SIGNAL

        def primal(self, m):
            program = write(m)
            return replace(program, minimize=program.minimize + self.price * m.squared_norm)

    return Tightened


@pytest.mark.parametrize(
    "write", [machines.laplacian, machines.two_kernels, machines.partly_linear, machines.svm_plus]
)
def test_each_solution_and_error_is_that_of_plain_cvxpy(write):
    y = MACHINES[write]
    kind = tightened(write)
    error = (lambda t, f: (t - f) ** 2) if y is SIGNAL else None
    problem = problem_of(write).replace(objective=kind())
    path = ef.regularization_path(
        problem, price=[0.1, 1], gamma=[0.3, 1], error=error, validation=(machines.NEW, y[:7])
    )
    assert path.to_frame()["status"].tolist() == ["certified"] * 4
    for at, (price, gamma) in enumerate(path.values):
        twin = in_plain_cvxpy(kind(price).primal, X, y, ef.RBF(gamma), True)
        assert path.solutions[at].value == pytest.approx(twin.value, rel=1e-7)
        for rows, errors in ((X, path.training_errors), (machines.NEW, path.validation_errors)):
            scores = twin.scores(rows)
            truth = y[: len(rows)]
            each = error(truth, scores) if error else truth * scores <= 0
            assert errors[at] == pytest.approx(np.mean(each), abs=1e-4)


def test_breakpoints_are_refused():
    problem = problem_of(machines.universum).replace(objective=tightened(machines.universum)())
    with pytest.raises(ef.InputError, match="Breakpoints are for the soft margin"):
        ef.regularization_path(problem, price=[1, 2], breakpoints=True)
