"""Solves in several threads leave the process's handlers, filters and limits as they were."""

import os
import re
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import clarabel
import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import expfam_cvx as ef
from expfam_cvx._support.warning import muted_libraries, quietly, warn, warnings_as_errors
from expfam_cvx.estimators import KernelClassifier

XOR = np.tile([[-1.0, -1], [-1, 1], [1, -1], [1, 1]], (4, 1)), np.tile([0, 1, 1, 0], 4)
FLAT = ef.Problem(ef.SoftMargin(), np.zeros((8, 1)), [0, 1] * 4, intercept=True)


def overlapping(context, meanwhile=lambda: None):
    """Enter in one thread and then in another, and leave in the same order."""
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as two:
        first, second = context(), context()
        one.submit(first.__enter__).result()
        two.submit(second.__enter__).result()
        meanwhile()
        one.submit(first.__exit__, None, None, None).result()
        two.submit(second.__exit__, None, None, None).result()


def blas_counts():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_blas_gets_its_threads_back():
    script = """
from expfam_cvx._support.threads import blas_threads, n_threads
from tests.host.test_threads import blas_counts, overlapping
before = blas_counts()
overlapping(lambda: blas_threads(1), lambda: print(n_threads() == max(before)))
print(blas_counts() == before)
"""
    assert python(script, OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2") == ["True", "True"]


def test_blas_can_be_limited_from_any_thread_in_turn():
    script = """
from concurrent.futures import ThreadPoolExecutor
from expfam_cvx._support.threads import blas_threads
from tests.host.test_threads import blas_counts
def limited():
    with blas_threads(1):
        print(max(blas_counts()))
limited()
ThreadPoolExecutor().submit(limited).result()
"""
    assert python(script, OMP_NUM_THREADS="2", OPENBLAS_NUM_THREADS="2") == ["1", "1"]


def python(script, **environment):
    run = subprocess.run(
        [sys.executable, "-c", script],
        env=os.environ | environment,
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
    return run.stdout.split()


@pytest.mark.parametrize("count", [1, 2])
def test_clarabel_keeps_to_the_hosts_limit(monkeypatch, count):
    seen, build = set(), clarabel.DefaultSolver
    monkeypatch.setattr(
        clarabel, "DefaultSolver", lambda *parts: seen.add(parts[-1].max_threads) or build(*parts)
    )
    with threadpool_limits(count):
        ef.solve(ef.Problem(ef.SoftMargin(), *XOR, kernel=ef.RBF(1)), solver="CLARABEL")
        assert seen == {max(blas_counts())}


@pytest.mark.parametrize("context", [quietly, muted_libraries, warnings_as_errors])
def test_one_threads_silence_is_not_anothers(context):
    before = list(warnings.filters)
    overlapping(context)
    assert warnings.filters == before
    with pytest.warns(ef.ExpfamWarning, match="heard"):
        overlapping(context, lambda: warn("heard"))


def test_silence_holds_in_its_own_thread_even_where_warnings_are_errors():
    warnings.simplefilter("error")
    with muted_libraries():
        warnings.warn("theirs", stacklevel=1)
    with quietly() as held:
        warn("ours")
    assert held == ["ours"]
    with pytest.raises(UserWarning):
        warnings.warn("theirs", stacklevel=1)
    with muted_libraries(), warnings_as_errors(), pytest.raises(UserWarning):
        warnings.warn("theirs", stacklevel=1)


@pytest.mark.parametrize(
    "call",
    [
        lambda: ef.solve(FLAT),
        lambda: ef.cross_validate(FLAT, folds=2),
        lambda: ef.cross_validate(FLAT, folds=2, n_jobs=2),
        lambda: ef.regularization_path(FLAT, C=[1, 2]),
        lambda: KernelClassifier(kernel=ef.Linear()).fit(*XOR),
    ],
)
def test_warnings_point_at_the_caller(call):
    with pytest.warns(ef.ExpfamWarning, match="weights are 0") as caught:
        call()
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.parametrize(
    ("objective", "advice"),
    [
        (ef.SoftMargin(), "Use a richer kernel."),
        (ef.MAP(), "Use a richer kernel."),
        (ef.NuMargin(), "Use a richer kernel or a larger nu."),
        (ef.Novelty(), "Use a richer kernel. With a linear kernel, do not centre the data."),
    ],
)
def test_advice_names_only_the_objectives_own_parameters(objective, advice):
    with pytest.warns(ef.ExpfamWarning, match=f"weights are 0.*{re.escape(advice)}$"):
        ef.solve(ef.Problem(objective, XOR[0], XOR[1] if objective.labelled else None))


def test_only_one_module_warns_or_filters():
    package = Path(ef.__file__).parent
    users = {
        path.relative_to(package).as_posix()
        for path in package.rglob("*.py")
        if re.search(r"^ *(import|from) warnings", path.read_text("utf-8"), re.MULTILINE)
    }
    assert users == {"_support/warning.py", "cli/typer_adapter.py"}  # a command owns its process


CTRL_C = """
import signal, time, numpy as np, osqp, expfam_cvx as ef
from concurrent.futures import ThreadPoolExecutor
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts deaf to it
X = np.random.default_rng(0).normal(size=(100, 2))
def job(C):
    objective = ef.SoftMargin(C) if C % 3 else ef.MAP(C)
    return ef.solve(ef.Problem(objective, X, X[:, 0] > X[:, 1] ** 2, kernel=ef.RBF(1))).value
def hears(action):
    try:
        action()
        time.sleep(0.1)
    except KeyboardInterrupt:
        return True
with ThreadPoolExecutor(3) as pool:
    values = list(pool.map(job, range(1, 19)))
print(hears(lambda: signal.raise_signal(signal.SIGINT)))

solve = osqp.OSQP.solve
def interrupted_once(*arguments, **options):
    osqp.OSQP.solve, result = solve, solve(*arguments, **options)
    result.info.status_val = int(osqp.constant("OSQP_SIGINT"))
    return result
osqp.OSQP.solve = interrupted_once
print(hears(lambda: job(1)))
osqp.OSQP.solve = interrupted_once
signal.signal(signal.SIGINT, lambda *_: print("handled"))
print(job(1) == values[0])
"""


def test_ctrl_c_survives_threads_and_goes_to_the_hosts_handler():
    assert python(CTRL_C) == ["True", "True", "handled", "True"]


IN_ITS_OWN_HANDLER = """
import ctypes, importlib, signal, expfam_cvx as ef, {package}
signal.signal(signal.SIGINT, signal.default_int_handler)
library, solve = ctypes.CDLL(importlib.import_module("{module}").__file__), {solve}
def interrupted_too_late_for_the_status(*arguments, **options):
    {solve}, result = solve, solve(*arguments, **options)
    library.{listen}()
    signal.raise_signal(signal.SIGINT)
    library.{leave}()
    return result
{solve} = interrupted_too_late_for_the_status
problem = ef.Problem(ef.SoftMargin(), [[1], [-2]], [0, 1])
try:
    ef.solve(problem, solver="{package}".upper())
except KeyboardInterrupt:
    print("heard", ef.solve(problem, solver="{package}".upper()).certificate.status)
"""
LISTENERS = {
    "ecos": ("_ecos", "ecos.solve", "init_ctrlc", "remove_ctrlc"),
    "osqp": (
        "osqp.ext_builtin",
        "osqp.OSQP.solve",
        "osqp_start_interrupt_listener",
        "osqp_end_interrupt_listener",
    ),
}
exported = pytest.mark.skipif(sys.platform != "linux", reason="the solvers' flags may be hidden")


@exported
@pytest.mark.parametrize("package", LISTENERS)
def test_a_ctrl_c_that_the_solvers_status_hides_is_heard(package):
    pytest.importorskip(package)
    names = dict(zip(("module", "solve", "listen", "leave"), LISTENERS[package], strict=True))
    assert python(IN_ITS_OWN_HANDLER.format(package=package, **names)) == ["heard", "certified"]


@exported
def test_ctrl_c_is_heard_after_ecos_has_broken_down():
    pytest.importorskip("ecos")
    script = """
import signal, ecos, numpy as np, scipy.sparse as sp
from expfam_cvx.solvers.interrupts import sharing_ctrl_c
signal.signal(signal.SIGINT, lambda *_: print("heard"))
rng = np.random.default_rng(0)
def badly_scaled():
    G, h = (rng.normal(size=size) * 1e170 ** rng.random(size) for size in [(3, 2), 3])
    return ecos.solve(np.ones(2), sp.csc_matrix(G), h, {"q": [3]}, verbose=False)
print(any(sharing_ctrl_c("ECOS", badly_scaled)["info"]["exitFlag"] == -3 for _ in range(500)))
signal.raise_signal(signal.SIGINT)
"""
    assert python(script) == ["True", "heard"]


def test_each_thread_limits_a_blas_whose_limits_are_for_one_thread():
    script = """
import threading, threadpoolctl, numpy
from expfam_cvx._support.threads import blas_threads, in_parallel, n_threads
from tests.host.test_threads import blas_counts
kind, local = threadpoolctl.OpenBLASController, threading.local()  # made to act as MKL does
kind.internal_api = "mkl"
kind.get_num_threads = lambda self: vars(local).get(self.filepath, 2)
kind.set_num_threads = lambda self, count: vars(local).update({self.filepath: count})
together, seen = threading.Barrier(2), []
def look(_):
    together.wait(60)
    seen.extend([*blas_counts(), n_threads()])
    together.wait(60)
def solve():
    with blas_threads(1):
        look(None)
    seen.append(f"then{max(blas_counts())}")
in_parallel(look, range(2))
threads = [threading.Thread(target=solve) for _ in range(2)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
print(*seen)
"""
    assert python(script) == [*"12121212", "then2", "then2"]


@pytest.mark.parametrize(
    "other", ["ef.MAP", "from expfam_cvx.estimators import SVC", "from expfam_cvx.plot import save"]
)
def test_threads_may_first_touch_different_names_at_once(other):
    script = f"""
import sys, time, expfam_cvx as ef
from concurrent.futures import ThreadPoolExecutor
class Slow:
    def find_spec(self, name, path, target=None):
        if name == "expfam_cvx.objectives":
            inside.append(pool.submit(lambda: ef.SoftMargin))
            time.sleep(0.5)  # for that thread to lock its module, which this package imports
inside = []
sys.meta_path.insert(0, Slow())
with ThreadPoolExecutor(1) as pool:
    {other}
    print(inside[0].result(60).__name__)
"""
    assert python(script) == ["SoftMargin"]
