"""Commands as whole processes, from the first import to the last line that they print."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

import expfam_cvx as ef
from benchmarks.measuring import duration, print_table, race

BARE = """
import cvxpy as cp
import numpy as np

angles = np.linspace(0, np.pi, 100)
upper = np.column_stack([np.cos(angles), np.sin(angles)])
X = np.vstack([upper, [1, 0.5] - upper]) + np.random.default_rng(0).normal(0, 0.15, (200, 2))
y = np.repeat([-1, 1], 100)
Q = np.outer(y, y) * np.exp(-((X[:, None] - X) ** 2).sum(axis=2))
a = cp.Variable(200)
dual = cp.Maximize(cp.sum(a) - cp.quad_form(a, cp.psd_wrap(Q)) / 2)
print(cp.Problem(dual, [a >= 0, a <= 1]).solve())
"""
SCRIPT = """
import expfam_cvx as ef

moons = ef.read_data("moons")
print(ef.solve(ef.Problem(ef.SoftMargin(), moons.X, moons.y, kernel=ef.RBF())))
"""
SMALL = [
    "solve moons --kernel rbf",
    "solve breast-cancer --kernel rbf",
    "solve 200-by-2.csv --kernel rbf --intercept",
    "solve xor --kernel polynomial --exact",
    "sparsity moons --kernel rbf",
    "--help",
]
MANY = 25_000


def report(_):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        header = ["command", "time", "a bare cvxpy script", "ratio"]
        print_table("Small commands", header, small_rows(folder))
        header = ["model", "printed to", "time", "with --json", "ratio"]
        print_table(f"Printing {MANY:,} predictions", header, prediction_rows(folder))


def small_rows(folder):
    _write_blobs(folder / "200-by-2.csv", 200, 2)
    bare = partial(_to_pipe, ["-c", BARE], folder)
    runs = {f"`{words}`": _command(words) for words in SMALL}
    runs["the first, as a Python script"] = ["-c", SCRIPT]
    for name, arguments in runs.items():
        yield [name, *_cells(partial(_to_pipe, arguments, folder), bare)]


def prediction_rows(folder):
    places = {"a pipe": _to_pipe} | ({"a terminal": _to_terminal} if os.name == "posix" else {})
    for name, objective, k in (
        ("2 classes", ef.SoftMargin(), 2),
        ("10 probabilities", ef.MAP(), 10),
    ):
        few = ef.read_data(_write_blobs(folder / "few.csv", 200, k))
        problem = ef.Problem(objective, few.table, few.y, kernel=ef.RBF())
        ef.save(ef.solve(problem), folder / "model")
        _write_blobs(folder / "many.csv", MANY, k)
        arguments = _command("predict model many.csv --label label")
        for place, run in places.items():
            as_json = partial(run, [*arguments, "--json"], folder)
            yield [name, place, *_cells(partial(run, arguments, folder), as_json)]


def _cells(ours, theirs):
    """The median leaves out a first run that had to compile."""
    time, its_time = race(ours, theirs, seconds=np.inf, most_rounds=7)
    return duration(time), duration(its_time), f"{time / its_time:.2f}"


def _write_blobs(path, n, k):
    y = np.arange(n) % k
    angles = 2 * np.pi * y / k
    centres = 2 * np.column_stack([np.cos(angles), np.sin(angles)])
    X = centres + np.random.default_rng(0).normal(size=(n, 2))
    np.savetxt(path, np.column_stack([X, y]), "%g", ",", header="x1,x2,label", comments="")
    return path


def _command(words):
    return ["-m", "expfam_cvx", *words.split()]


def _to_pipe(arguments, folder):
    subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, check=True)


def _to_terminal(arguments, folder):
    """One that is read as fast as it is written, and draws nothing."""
    screen, terminal = os.openpty()
    with subprocess.Popen([sys.executable, *arguments], cwd=folder, stdout=terminal) as process:
        os.close(terminal)
        with open(screen, "rb", buffering=0) as shown, suppress(OSError):  # how Linux ends it
            while shown.read(2**16):
                pass
    assert process.returncode == 0
