"""Time and memory at the usual sizes, and at ten times each."""

import expfam_cvx as ef
from benchmarks.data import from_command_line, generated
from benchmarks.measuring import alone, duration, print_table

# The objective, whether the kernel is RBF, and the usual rows, columns, classes and label noise.
USUAL = [
    (ef.SoftMargin(10), True, (200, 16, 2, 0.01)),
    (ef.SoftMargin(10), True, (5000, 57, 2, 0.01)),
    (ef.SoftMargin(10), True, (58_000, 9, 2, 0.001)),
    (ef.SoftMargin(10), True, (2000, 16, 10, 0.01)),
    (ef.OneClass(0.1), True, (10_000, 16, 2, 0.01)),
    (ef.MAP(10), True, (2000, 16, 2, 0.01)),
    (ef.SoftMargin(1), False, (10_000, 20, 2, 0.01)),
    (ef.MAP(1), False, (10_000, 20, 10, 0.01)),
]


def report(tasks):
    print_table(
        "At ten times the size", ["problem", "rows", "time", "gap", "peak memory"], rows(tasks)
    )


def rows(tasks):
    for objective, is_rbf, (n_rows, *rest) in USUAL:
        for task in (generated(n_rows, *rest), generated(10 * n_rows, *rest)):
            kernel = ef.RBF(task.gamma) if is_rbf else ef.Linear()
            name = f"{objective!r}, {type(kernel).__name__}, {rest[0]} columns"
            if objective.labelled:
                yield _row(f"{name}, {rest[1]} classes", objective, task.X, task.y, kernel)
            else:
                yield _row(name, objective, task.X, None, kernel)
    task = max(tasks, key=lambda task: len(set(task.y)))
    yield _row(
        f"MAP(sigma2=10), RBF, {task.name}", ef.MAP(10), task.X, task.binary, ef.RBF(task.gamma)
    )


def _row(name, objective, X, y, kernel):
    seconds, gap, peak = alone(objective, X, y, kernel=kernel, intercept=y is not None)
    return [name, f"{len(X):,}", duration(seconds), f"{gap:.0e}", f"{peak:.0f} MB"]


if __name__ == "__main__":
    report(from_command_line("benchmarks.sizes", __doc__))
