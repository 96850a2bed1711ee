"""The time that our SVC takes to fit, certified, over that of scikit-learn's at its defaults."""

import numpy as np
from sklearn import datasets, preprocessing, svm

from benchmarks import data
from benchmarks.measuring import print_table, race
from expfam_cvx.estimators import SVC

C = 10


def report(tasks):
    header = ["data", "classes", "scikit-learn", "ours", "ratio"]
    print_table("SVC against scikit-learn's", header, rows(tasks))


def rows(tasks):
    for name, (X, y) in _small_sets().items():
        yield _row(name, preprocessing.scale(X), y, {}, seconds=2, most_rounds=100)
    for task in tasks:
        if len(np.unique(task.y)) > 2:
            options = {"C": C, "gamma": task.gamma, "cache_size": 2000}
            yield _row(task.name, task.X, task.y, options, seconds=15)


def _small_sets():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    return {
        "iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "breast cancer, 200 rows": (X[:200], y[:200]),
        "moons, 200 rows": datasets.make_moons(200, noise=0.3, random_state=0),
        "generated 150 x 20": datasets.make_classification(150, random_state=0),
    }


def _row(name, X, y, options, **limits):
    def fit():
        solutions = SVC(**options).fit(X, y).solutions_
        assert all(solution.certificate.status == "certified" for solution in solutions)

    fit()  # compiles
    ours, theirs = race(fit, lambda: svm.SVC(**options).fit(X, y), **limits)
    times = [f"{1000 * seconds:,.1f} ms" for seconds in (theirs, ours)]
    return [name, str(len(np.unique(y))), *times, f"{ours / theirs:.2g}"]


if __name__ == "__main__":
    report(data.from_command_line("benchmarks.estimators", __doc__))
