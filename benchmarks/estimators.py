"""The time that our SVC takes to fit, certified, over that of scikit-learn's at its defaults."""

import numpy as np
from sklearn import datasets, preprocessing, svm

from benchmarks import data
from benchmarks.measuring import print_table, race
from expfam_cvx.estimators import SVC

C = 10
SMALL_RACE = {"seconds": 1, "most_rounds": 100}


def report(tasks):
    header = ["data", "classes", "C", "scikit-learn", "ours", "ratio"]
    print_table("SVC against scikit-learn's", header, rows(tasks))


def rows(tasks):
    for name, (X, y) in _small_sets().items():
        yield _row(f"{name}, raw", X, y, {"C": C}, **SMALL_RACE)
        yield _row(f"{name}, standardised", preprocessing.scale(X), y, {"C": 1}, **SMALL_RACE)
    for task in tasks:
        if len(np.unique(task.y)) > 2:
            options = {"C": C, "gamma": task.gamma, "cache_size": 2000}
            yield _row(task.name, task.X, task.y, options, seconds=15)


def _small_sets():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    images, digits = datasets.load_digits(return_X_y=True)
    return {
        "iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "breast cancer, 200 rows": (X[:200], y[:200]),
        "moons, 200 rows": datasets.make_moons(200, noise=0.3, random_state=0),
        "generated 150 x 20": datasets.make_classification(150, random_state=0),
        "generated 200 x 10": datasets.make_classification(
            200, 10, n_informative=6, n_classes=6, random_state=0
        ),
        "blobs, 200 rows": datasets.make_blobs(200, 4, centers=6, cluster_std=4, random_state=0),
        "like glass, 214 x 9": _like_glass(),
        "six digits, 200 rows": (images[digits < 6][:200], digits[digits < 6][:200]),
        "ten digits, 300 rows": (images[:300], digits[:300]),
    }


def _like_glass():
    """Unbalanced classes, in columns of such different levels that gamma="scale" is far too low."""
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(6), [70, 76, 17, 13, 9, 29])
    levels = np.array([1.5, 13, 3, 1.4, 73, 0.5, 9, 0.2, 0.1])
    spreads = np.array([0.003, 0.6, 1, 0.4, 0.7, 0.5, 1, 0.4, 0.1])
    return levels + spreads * (rng.normal(size=(6, 9))[y] + rng.normal(size=(len(y), 9))), y


def _row(name, X, y, options, **limits):
    def fit():
        assert SVC(**options).fit(X, y).fit_status_ == 0  # every pair is certified

    fit()  # compiles
    ours, theirs = race(fit, lambda: svm.SVC(**options).fit(X, y), **limits)
    times = [f"{1000 * seconds:,.1f} ms" for seconds in (theirs, ours)]
    return [name, str(len(np.unique(y))), str(options["C"]), *times, f"{ours / theirs:.2g}"]


if __name__ == "__main__":
    report(data.from_command_line("benchmarks.estimators", __doc__))
