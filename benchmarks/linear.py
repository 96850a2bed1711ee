"""Linear models, on sparse text and on dense tables, against scikit-learn's default tolerances."""

import warnings
from itertools import chain

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import expfam_cvx as ef
from benchmarks import data
from benchmarks.measuring import alone, duration, print_table, race, solver_of

TEXTS = (1000, 20_000), (5000, 50_000), (50_000, 200_000)
SECONDS = 2


def report(tasks):
    header = ["problem", "peer", "peer's time", "ours", "ratio", "gap", "peak memory"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # LinearSVC's, on dense tables
        print_table("Linear models", header, chain(text_rows(), table_rows(tasks), awkward_rows()))


def text_rows():
    hinge = LinearSVC(loss="hinge")
    for shape in TEXTS:
        (X, y), name = data.text(*shape), "text {:,} x {:,}".format(*shape)
        options = {"is_measured": shape == TEXTS[-1]}
        yield _row(name, ef.SoftMargin(), X, y, hinge, **options)
        plain = LinearSVC(loss="hinge", fit_intercept=False)
        yield _row(f"{name}, no intercept", ef.SoftMargin(), X, y, plain, intercept=False)
        yield _row(name, ef.MAP(1), X, y, LogisticRegression(), **options)
    name = "text {:,} x {:,}".format(*TEXTS[1])
    yield _row(name, ef.SquaredHinge(), *data.text(*TEXTS[1]), LinearSVC())
    X, y = data.text(*TEXTS[1], n_classes=5)
    yield _row(f"{name}, 5 classes", ef.SoftMargin(), X, y, LinearSVC(multi_class="crammer_singer"))
    yield _row(f"{name}, 5 classes", ef.MAP(1), X, y, LogisticRegression())


def table_rows(tasks):
    newton = LogisticRegression(C=10, solver="newton-cholesky")
    task = max(tasks, key=lambda task: len(set(task.y)))
    for C in (1, 10):
        yield _row(task.name, ef.SoftMargin(C), task.X, task.binary, LinearSVC(loss="hinge", C=C))
    yield _row(tasks[0].name, ef.MAP(10), tasks[0].X, tasks[0].binary, newton)
    yield _row(f"{task.name}, {len(set(task.y))} classes", ef.MAP(10), task.X, task.y, newton)


def awkward_rows():
    """Each is set against our own time on an easy twin."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 2)) + 50, np.arange(3000) % 2
    twin = solver_of(ef.SoftMargin(), X, y, intercept=True)
    name = "3,000 x 2, shifted by 50, no intercept"
    yield _against(name, ef.SoftMargin(), X, y, "with an intercept", twin, intercept=False)
    X, y = rng.normal(size=(1000, 20_000)) / 100, np.arange(1000) % 2
    for objective in (ef.MAP(1), ef.HardMargin()):

        def twin(objective=objective):
            solver_of(objective, X @ X.T, y, kernel=ef.Precomputed(), intercept=True)()

        yield _against("dense 1,000 x 20,000", objective, X, y, "on its Gram matrix", twin)


def _row(name, objective, X, y, peer, **options):
    title = type(peer).__name__ + ", newton-cholesky" * ("newton" in repr(peer))
    return _against(name, objective, X, y, title, lambda: peer.fit(X, y), **options)


def _against(name, objective, X, y, title, peer, intercept=True, is_measured=False):
    solve = solver_of(objective, X, y, intercept=intercept)
    gap = solve().certificate.gap
    ours, theirs = race(solve, peer, seconds=SECONDS)
    peak = f"{alone(objective, X, y, intercept=intercept)[2]:.0f} MB" if is_measured else ""
    times = [duration(theirs), duration(ours), f"{ours / theirs:.2g}"]
    return [f"{objective!r}, {name}", title, *times, f"{gap:.0e}", peak]


if __name__ == "__main__":
    report(data.from_command_line("benchmarks.linear", __doc__))
