"""Certified answers against other tools at their default tolerances."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import cvxpy as cp
import numpy as np
from sklearn import gaussian_process, svm

import expfam_cvx as ef
from benchmarks import data
from benchmarks.measuring import alone, duration, print_table, race, solver_of

C = 10
KERNLAB = """
library(kernlab); d <- as.matrix(read.csv("{path}", header = FALSE))
cat(system.time(ksvm(d[, -1], factor(d[, 1]), type = "{kind}", kpar = list(sigma = {gamma}),
    C = {C}, scaled = FALSE, cache = 2000, fit = FALSE))[["elapsed"]])
"""


def report(tasks):
    header = ["problem", "peer", "peer's time", "ours", "ratio", "gap", "peak memory"]
    print_table("Against peers", header, rows(tasks))


def rows(tasks):
    small = tasks[0]
    task = max(tasks, key=lambda task: len(set(task.y)))
    peers = {"OneClassSVM": _fit(svm.OneClassSVM, task, None, nu=0.1)}
    yield _row(f"OneClass, {task.name}", peers, ef.OneClass(0.1), task, None)

    prior = C * gaussian_process.kernels.RBF((2 * small.gamma) ** -0.5)
    process = gaussian_process.GaussianProcessClassifier(prior, optimizer=None)
    peers = {"GaussianProcessClassifier": lambda: process.fit(small.X, small.binary)}
    yield _row(f"MAP, {small.name}", peers, ef.MAP(C), small, small.binary)

    for objective, kind in ((ef.SoftMargin(C), "spoc-svc"), (ef.Ranking(C), "kbb-svc")):
        name = f"{type(objective).__name__}, {len(set(task.y))} classes, 5,000 rows of {task.name}"
        X, y, kernel = task.X[:5000], task.y[:5000], ef.RBF(task.gamma)
        theirs, (ours, gap, peak) = (
            _kernlab(kind, X, y, task.gamma),
            alone(objective, X, y, kernel=kernel),
        )
        yield _cells(name, f"kernlab {kind}", theirs, ours, gap, peak)

    some = np.random.default_rng(0).permutation(len(small.X))[:2000]
    part = type(small)(small.name, small.X[some], small.y[some], small.binary[some], small.gamma)
    solvers = [name for name in ("OSQP", "CLARABEL", "SCS") if name in cp.installed_solvers()]
    peers = {f"cvxpy, {name}": bare_dual(part.X, part.binary, part.gamma, name) for name in solvers}
    name = f"SoftMargin, 2,000 rows of {small.name}"
    yield _row(name, peers, ef.SoftMargin(C), part, part.binary, True)

    solution = solver_of(
        ef.SoftMargin(C), task.X, task.binary, kernel=ef.RBF(task.gamma), intercept=True
    )()
    twin = _fit(svm.SVC, task, task.binary, C=C)()
    times = race(lambda: twin.decision_function(task.X), lambda: solution.decision_function(task.X))
    yield [*_cells(f"prediction, {task.name}", "SVC", *times, 0, 0)[:5], "", ""]


def bare_dual(X, y, gamma, solver):
    """The five lines that anyone would write."""

    def solve():
        sign, a = np.where(y, 1, -1), cp.Variable(len(X))
        Q = cp.psd_wrap(np.outer(sign, sign) * ef.RBF(gamma)(X))
        goal = cp.Maximize(cp.sum(a) - cp.quad_form(a, Q) / 2)
        return cp.Problem(goal, [a >= 0, a <= C, sign @ a == 0]).solve(solver)

    return solve


def _fit(kind, task, y, **options):
    return lambda: kind(gamma=task.gamma, cache_size=2000, **options).fit(task.X, y)


def _row(name, peers, objective, task, y, intercept=False):
    """Against the fastest of `peers`."""
    options = {"kernel": ef.RBF(task.gamma), "intercept": intercept}
    solve = solver_of(objective, task.X, y, **options)
    solve()
    ours, *theirs = race(solve, *peers.values(), seconds=8)
    _, gap, peak = alone(objective, task.X, y, **options)
    return _cells(name, list(peers)[np.argmin(theirs)], min(theirs), ours, gap, peak)


def _cells(name, peer, theirs, ours, gap, peak):
    peer_cells = (
        ["not installed", ""] if theirs is None else [duration(theirs), f"{ours / theirs:.2g}"]
    )
    return [
        name,
        peer,
        peer_cells[0],
        duration(ours),
        peer_cells[1],
        f"{gap:.0e}",
        f"{peak:.0f} MB",
    ]


def _kernlab(kind, X, y, gamma):
    if not shutil.which("Rscript"):
        return None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "data.csv"
        np.savetxt(path, np.column_stack([np.unique(y, return_inverse=True)[1], X]), delimiter=",")
        script = KERNLAB.format(path=path.as_posix(), kind=kind, gamma=gamma, C=C)
        result = subprocess.run(["Rscript", "-e", script], capture_output=True, text=True)
    return None if result.returncode else float(result.stdout.split()[-1])


if __name__ == "__main__":
    report(data.from_command_line("benchmarks.peers", __doc__))
