"""Shapes that are hard for one method or another. Each is timed beside a yardstick."""

import contextlib
import warnings

import numpy as np
from sklearn import kernel_ridge, svm

import expfam_cvx as ef
from benchmarks import data
from benchmarks.measuring import duration, print_table, race, solver_of, timed, warm_up


def report(tasks):
    warm_up()
    header = ["problem", "ours", "yardstick", "its time", "ratio"]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The optimal weights are 0")  # as random labels may give
        print_table("Hard shapes", header, rows(tasks))


def rows(tasks):
    """`SVC` fits one class against one, which is an easier problem: it only shows the machine."""
    rng = np.random.default_rng(0)
    shapes = [
        ("3,000 x 1", ef.SoftMargin(1), rng.normal(size=(3000, 1)), 6),
        ("3,000 x 2", ef.NuMargin(1), 3 * rng.normal(size=(3000, 2)), 3),
        ("200 rows, 15 times", ef.SoftMargin(1), rng.normal(size=(200, 4)).repeat(15, 0), 10),
    ]
    for name, objective, X, k in shapes:
        y = rng.permutation(len(X)) % k
        yield _row(f"{name}, {k} random classes", objective, X, y, 0.5, svm.SVC())
    X = rng.normal(size=(200, 4)).repeat(15, 0)
    y = (np.arange(200) % 10).repeat(15)
    name = "200 rows with their labels, 15 times, 10 classes"
    yield _row(name, ef.SoftMargin(1), X, y, 0.5, svm.SVC())

    many = data.generated(20_000, 16, 10)
    name = f"{many.name}, 10 classes"
    yield _row(name, ef.SoftMargin(10), many.X, many.y, many.gamma, svm.SVC(C=10))
    task = max(tasks, key=lambda task: len(set(task.y)))
    yield _row(task.name, ef.MAP(10), task.X, task.binary, task.gamma, svm.SVC(C=10))
    task, ridge = data.regressions()[0], kernel_ridge.KernelRidge(alpha=0.5, kernel="rbf")
    yield _row(task.name, ef.LeastSquares(1), task.X, task.y, task.gamma, ridge, intercept=False)

    task = data.generated(1000, 16)
    _, ours = timed(lambda: ef.identities(task.X, task.y, kernel=ef.RBF(task.gamma)))
    yield [f"identities, {task.name}", duration(ours), "", "", ""]
    problem = ef.Problem(ef.SoftMargin(10), many.X, many.y, kernel=ef.RBF(many.gamma))
    _, ours = timed(lambda: _for_a_second(problem))
    yield [f"time_limit=1, {name}", duration(ours), "the limit", duration(1), f"{ours:.2g}"]


def _row(name, objective, X, y, gamma, peer, intercept=True):
    solve = solver_of(objective, X, y, kernel=ef.RBF(gamma), intercept=intercept)
    ours, theirs = race(solve, lambda: peer.set_params(gamma=gamma).fit(X, y), seconds=5)
    cells = [f"{objective!r}, {name}", duration(ours)]
    return [*cells, type(peer).__name__, duration(theirs), f"{ours / theirs:.2g}"]


def _for_a_second(problem):
    with contextlib.suppress(ef.NotCertifiedError):
        ef.solve(problem, time_limit=1)


if __name__ == "__main__":
    report(data.from_command_line("benchmarks.cliffs", __doc__))
