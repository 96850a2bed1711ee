"""The time limit, on a clock that only work moves."""

import io
import sys

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from expfam_cvx._support import clock, jit
from expfam_cvx.solvers.monitor import Monitor
from tests.oracle import blobs


class Watch:
    seconds = 0.0


@pytest.fixture
def watch(monkeypatch):
    watch = Watch()
    monkeypatch.setattr(clock, "perf_counter", lambda: watch.seconds)
    monkeypatch.setattr(clock, "_lost", 0.0)
    return watch


@pytest.mark.parametrize(("limit", "per_entry"), [(1, 1.5e-6), (15, 2.5e-6)])
@pytest.mark.parametrize(
    ("objective", "k"), [(ef.SoftMargin(), 2), (ef.SoftMargin(), 5), (ef.MAP(), 2)], ids=repr
)
def test_a_long_pass_over_the_kernel_is_cut_short(
    objective, k, limit, per_entry, watch, monkeypatch
):
    gram = ef.Laplacian.gram

    def slowly(kernel, A, B):
        watch.seconds += per_entry * len(A) * len(B)
        return gram(kernel, A, B)

    monkeypatch.setattr("expfam_cvx._support.threads.n_threads", lambda: 1)
    problem = ef.Problem(objective, *blobs(2600, k, d=5), kernel=ef.Laplacian(1), intercept=True)
    monkeypatch.setattr(ef.Laplacian, "gram", slowly)
    with pytest.raises(ef.NotCertifiedError, match=f"time limit of {limit} s"):
        ef.solve(problem, time_limit=limit)
    assert limit <= watch.seconds <= limit + max(1, limit / 10)


@pytest.mark.parametrize(
    ("objective", "kernel", "shape", "route"),
    [
        (ef.HardMargin(), ef.Polynomial(3), (3000, 23), {}),
        (ef.SoftMargin(), ef.RBF(1), (2500, 8), {"solver": "OSQP"}),
    ],
    ids=["the search for a witness", "cvxpy"],
)
def test_a_call_that_cannot_be_stopped_or_end_in_time_is_not_begun(
    objective, kernel, shape, route, watch, monkeypatch
):
    monkeypatch.delattr(np.linalg, "svd")
    monkeypatch.delattr(cp.Problem, "get_problem_data")
    problem = ef.Problem(objective, *blobs(shape[0], d=shape[1]), kernel=kernel)
    with pytest.raises(ef.NotCertifiedError, match="time limit of 1 s is too short"):
        ef.solve(problem, time_limit=1, **route)


def test_the_deadline_ends_with_its_solve(watch):
    with Monitor(1).deadline.enforced():
        watch.seconds = 5
        clock.checkpoint()
        pytest.fail("the deadline has passed")
    clock.checkpoint()


@pytest.mark.parametrize("is_terminal", [False, True])
def test_compiling_takes_no_time_and_a_terminal_is_told(is_terminal, watch, monkeypatch):
    def double(x):
        return 2 * x

    def slowly(*given):
        watch.seconds += 10

    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(jit._Notice, "is_given", False)
    monkeypatch.setattr(jit._Cache, "load_overload", slowly)
    monkeypatch.setattr(jit._Cache, "save_overload", slowly)
    double.__module__ = "expfam_cvx.kernels"
    monitor, compiled = Monitor(1), jit.jit(double)
    assert (compiled(2), compiled(np.float32(2))) == (4, 4)
    assert (watch.seconds, monitor.seconds) == (40, 0)
    assert screen.getvalue().count("Compiling") == is_terminal
