"""The built-in data sets, with the very numbers that scikit-learn gives.

Importing it takes longer than a small solve, so its files are read from where it keeps them.
"""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from expfam_cvx._support.arrays import Floats, Labels
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.table import Table

CLASSICS = ("iris", "wine", "breast-cancer", "digits", "moons", "xor")
"""Small data sets that need no file and no network."""

_FILES = {
    "iris": "iris.csv",
    "wine": "wine_data.csv",
    "breast-cancer": "breast_cancer.csv",
    "digits": "digits.csv.gz",
}
_OF_A_NUCLEUS = [
    *("radius", "texture", "perimeter", "area", "smoothness", "compactness", "concavity"),
    *("concave points", "symmetry", "fractal dimension"),
]
_FEATURES = {
    "iris": ["sepal length (cm)", "sepal width (cm)", "petal length (cm)", "petal width (cm)"],
    "wine": [
        *("alcohol", "malic_acid", "ash", "alcalinity_of_ash", "magnesium", "total_phenols"),
        *("flavanoids", "nonflavanoid_phenols", "proanthocyanins", "color_intensity", "hue"),
        *("od280/od315_of_diluted_wines", "proline"),
    ],
    "breast-cancer": [
        form.format(name) for form in ("mean {}", "{} error", "worst {}") for name in _OF_A_NUCLEUS
    ],
    "digits": [f"pixel_{row}_{column}" for row in range(8) for column in range(8)],
    "moons": ["x1", "x2"],
    "xor": ["x1", "x2"],
}


def classic_table(name: str) -> Table:
    """One of `CLASSICS`, with its label in the last column."""
    if name == "xor":
        X = np.array([[-1.0, -1], [-1, 1], [1, -1], [1, 1]])
        y = np.array([-1, 1, 1, -1])
    else:
        X, y = _moons() if name == "moons" else _stored(name)
    names = _FEATURES[name]
    columns = [*X.T, list(map(str, y))]
    return Table(name, [*names, "label"], columns, range(1, len(X) + 1), label_at=len(names))


def _moons() -> tuple[Floats, Labels]:
    """Two half circles of 100 points that hook into each other, shuffled and then blurred."""
    angles = np.linspace(0, np.pi, 100)
    upper = np.column_stack([np.cos(angles), np.sin(angles)])
    lower = 1 - upper - [0, 0.5]
    random = np.random.RandomState(0)  # NumPy promises never to change this one's stream
    order = random.permutation(200)
    X = np.vstack([upper, lower])[order] + random.normal(scale=0.15, size=(200, 2))
    return X, order // len(upper)


def _stored(name: str) -> tuple[Floats, Labels]:
    """A line ends in its class's number. A first line has two sizes and the classes' names."""
    package = find_spec("sklearn")
    path = Path((package and package.origin) or "").parent / "datasets" / "data" / _FILES[name]
    if not package or not path.is_file():
        raise InputError(
            f"{name} comes with scikit-learn, but its file is missing. Install scikit-learn again."
        )
    has_names = name != "digits"
    rows = np.loadtxt(path, delimiter=",", skiprows=int(has_names), encoding="utf-8")
    y = rows[:, -1].astype(int)
    if has_names:
        y = np.loadtxt(path, str, delimiter=",", max_rows=1, encoding="utf-8")[2:][y]
    return rows[:, :-1], y
