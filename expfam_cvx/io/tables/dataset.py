"""What reading a data file gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Labels
from expfam_cvx._support.inputs import as_weights
from expfam_cvx._support.sparse import Table
from expfam_cvx.problem.preprocessing import Preprocessing

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A file's data. `table` holds its feature columns, and `X` is `preprocessing.apply(table)`.

    Of a large sparse file, both are one CSR array.
    """

    X: Table
    y: Labels | None
    sample_weight: Floats | None
    label_name: str | None
    _columns: dict[str, Any] | Table
    """What `table` is made of. A `Preprocessing` takes it too, and so commands need no pandas."""
    preprocessing: Preprocessing
    dropped: tuple[int, ...] = ()
    """The file's rows that `drop_missing` left out, counted from 0."""
    unseen: tuple[str, ...] = ()
    """The last columns, for LIBSVM's indices that the model's training file did not have."""

    @cached_property
    def table(self) -> "pd.DataFrame | Table":
        """The feature columns before they were encoded and scaled, as a data frame."""
        import pandas as pd  # slow to import

        columns = self._columns
        return pd.DataFrame(columns, self.rows) if isinstance(columns, dict) else columns

    @property
    def rows(self) -> Indices:
        """The file's number of each row of `X`, counted from 0."""
        return np.delete(np.arange(len(self.X) + len(self.dropped)), list(self.dropped))

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The name of each column of `X`."""
        return self.preprocessing.feature_names + self.unseen

    def __repr__(self) -> str:
        return f"Dataset(rows={len(self.X)}, features={self.X.shape[1]}, label={self.label_name!r})"


def with_placeholders(data: Dataset) -> Dataset:
    """`data` with a copy of weight 0 for each dropped row, so that all keep the file's numbers."""
    if not data.dropped:
        return data
    count = len(data.X) + len(data.dropped)
    copied = np.zeros(count, dtype=np.intp)
    copied[data.rows] = np.arange(len(data.X))
    weights = np.zeros(count)
    weights[data.rows] = as_weights(data.sample_weight, len(data.X))
    X = data.X[copied]
    columns: dict[str, Any] | Table = X
    if isinstance(data._columns, dict):
        columns = {name: np.asarray(cells)[copied] for name, cells in data._columns.items()}
    return Dataset(
        X,
        None if data.y is None else data.y[copied],
        weights,
        data.label_name,
        columns,
        data.preprocessing,
    )
