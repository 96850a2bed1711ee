"""The RBF kernel on data of several shapes, against the faster of scikit-learn and its intelex."""

import numpy as np
from sklearn import svm

import expfam_cvx as ef
from benchmarks import data
from benchmarks.measuring import duration, print_table, race, solver_of

C, SECONDS = 10, 8


def report(tasks):
    header = ["problem", "peer", "peer's time", "ours", "ratio", "gap"]
    print_table("The RBF kernel", header, rows(tasks))


def rows(tasks):
    ratios = []
    for task in [*tasks, *data.awkward()]:
        ratio, cells = _against("SVC", ef.SoftMargin(C), task, task.binary, C=C)
        ratios.append(ratio)
        yield cells
    yield ["SoftMargin, geometric mean", "", "", "", f"{np.exp(np.log(ratios).mean()):.2g}", ""]
    for task in data.regressions():
        yield _against("SVR", ef.EpsilonTube(1, 0.1), task, task.y, C=1, epsilon=0.1)[1]


def _against(kind, objective, task, y, **options):
    solve = solver_of(objective, task.X, y, kernel=ef.RBF(task.gamma), intercept=True)
    peers = {
        name: peer(gamma=task.gamma, cache_size=2000, **options) for name, peer in _peers(kind)
    }
    gap = solve().certificate.gap
    fits = [lambda peer=peer: peer.fit(task.X, y) for peer in peers.values()]
    ours, *theirs = race(solve, *fits, seconds=SECONDS)
    name, ratio = f"{type(objective).__name__}, {task.name}", ours / min(theirs)
    times = [duration(min(theirs)), duration(ours), f"{ratio:.2g}"]
    return ratio, [name, list(peers)[np.argmin(theirs)], *times, f"{gap:.0e}"]


def _peers(kind):
    yield kind, getattr(svm, kind)
    try:
        from sklearnex import svm as intelex
    except ImportError:
        return
    yield f"intelex {kind}", getattr(intelex, kind)


if __name__ == "__main__":
    report(data.from_command_line("benchmarks.kernels", __doc__))
