"""Clocks, peak memory and the printed table."""

import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

import expfam_cvx as ef


def race(*contenders, seconds=8, most_rounds=15):
    """Each function's median wall time, over rounds in which they take turns."""
    times, began = [], time.perf_counter()
    while not times or (time.perf_counter() - began < seconds and len(times) < most_rounds):
        times.append([timed(contender)[1] for contender in contenders])
    return np.median(times, axis=0)


def timed(function):
    began = time.perf_counter()
    return function(), time.perf_counter() - began


def solver_of(objective, X, y, **options):
    """A function that does all the work, from the arrays to a certified solution."""

    def solve(**route):
        solution = ef.solve(ef.Problem(objective, X, y, **options), **route)
        assert solution.certificate.status == "certified"
        return solution

    return solve


def alone(objective, X, y, **options):
    """The seconds, gap and peak megabytes of one solve, in a process of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure, objective, X, y, options).result()


def warm_up():
    """Load the compiled loops, for two classes and for more."""
    few = np.random.default_rng(0).normal(size=(2100, 8))
    solver_of(ef.SoftMargin(), few, few[:, 0] > 0, kernel=ef.RBF())()
    solver_of(ef.SoftMargin(), few[:600], np.arange(600) % 3, kernel=ef.RBF())()


def _measure(objective, X, y, options):
    warm_up()
    solution, seconds = timed(solver_of(objective, X, y, **options))
    return seconds, solution.certificate.gap, _peak_megabytes()


def _peak_megabytes():
    """Linux's own count. Unlike getrusage's, it leaves out the parent process."""
    status = Path("/proc/self/status")
    lines = status.read_text().splitlines() if status.exists() else []
    return next((int(line.split()[1]) / 1024 for line in lines if "VmHWM" in line), np.nan)


def print_table(title, header, rows):
    """Markdown, a row as soon as it is measured."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)


def duration(seconds):
    return f"{1000 * seconds:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"
