"""The small classic data sets, which come with scikit-learn and need no network."""

import numpy as np

from expfam_cvx.io.tables.table import Table

CLASSICS = ("iris", "wine", "breast-cancer", "digits", "moons", "xor")


def classic_table(name: str) -> Table:
    """One of `CLASSICS`, with its label in the last column."""
    from sklearn import datasets  # slow to import, and most files do not need it

    names = ["x1", "x2"]
    if name == "xor":
        X, y = np.array([[-1.0, -1], [-1, 1], [1, -1], [1, 1]]), np.array([-1, 1, 1, -1])
    elif name == "moons":
        X, y = datasets.make_moons(200, noise=0.15, random_state=0)
    else:
        data = getattr(datasets, f"load_{name.replace('-', '_')}")()
        X, y, names = data.data, data.target_names[data.target], list(map(str, data.feature_names))
    columns = [*X.T, list(map(str, y))]
    return Table(name, [*names, "label"], columns, range(1, len(X) + 1), label_at=len(names))
