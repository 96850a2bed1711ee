"""Read the points that a caller hands to a prediction or to a statement, as X was read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import as_matrix, as_table, column_names, map_numbers
from expfam_cvx._support.named import Named
from expfam_cvx._support.sparse import Table, dense, side_by_side
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Sample, training_space
from expfam_cvx.kernels import Joint, Kernel, as_kernel
from expfam_cvx.kernels.objects import OnObjects
from expfam_cvx.problem.checks import resolved_kernel
from expfam_cvx.problem.posing import layout_for
from expfam_cvx.problem.preprocessing import Preprocessing, new_rows
from expfam_cvx.problem.unseen import seen_width


class _AsGiven(np.ndarray[Any, Any]):
    """Points in the caller's units, which remember their rows. No array made from them does."""

    source: "tuple[PointReader, Table] | None"

    def __array_finalize__(self, _: Any) -> None:
        self.source = None


@dataclass(frozen=True)
class PointReader:
    kernel: Kernel | Joint
    preprocessing: Preprocessing | None
    feature_names: tuple[str, ...] | None
    width: int

    def rows(self, X: Any) -> Table:
        """A caller's points, in the coordinates of `problem.X`.

        Any further columns are LIBSVM indices that were 0 in every training row.
        """
        if isinstance(X, _AsGiven) and X.source and X.source[0] is self:
            return X.source[1]
        if width := seen_width(X):
            return side_by_side(self.rows(X[:, :width]), as_table("X", X[:, width:]))
        if self.preprocessing:
            return self.preprocessing.apply(X)
        if isinstance(self.kernel, OnObjects):
            return self.kernel.rows(X)
        is_precomputed = isinstance(self.kernel, Kernel) and self.kernel.is_precomputed
        why = ", one for each training row" if is_precomputed else ""
        return new_rows(X, self.width, self.feature_names, why)

    def as_given(self, rows: Table) -> Floats:
        """Such rows before they were scaled. Categories stay encoded."""
        values = np.array(dense(rows))
        if self.preprocessing:
            means, scales = self.preprocessing.units
            values[:, : self.width] = values[:, : self.width] * scales + means
        points = values.view(_AsGiven)
        points.source = self, rows
        points.flags.writeable = False  # a change would not reach the rows
        return points

    def sample_of_function(self, of: Sample, kernel: Any, X: Any, intercept: Any) -> Sample:
        """That of a further function, from the arguments of `Model.function`."""
        try:
            return self._sample_of_function(of, as_kernel(kernel), X, intercept)
        except InputError as error:
            raise type(error)(f"In model.function(kernel, X, intercept): {error}") from None

    def _sample_of_function(self, of: Sample, kernel: Kernel, X: Any, intercept: Any) -> Sample:
        if not isinstance(intercept, bool | np.bool_):
            raise InputError(f"intercept must be True or False, not {intercept!r}.")
        if X is None and (kernel.is_precomputed or of.kernel.is_precomputed):
            raise InputError(
                "X must be given, since one kernel is precomputed and so cannot share its X."
            )
        if X is None:
            reader = self
            X = dense(of.X[of.rows])
        else:
            names = column_names(X) or None
            X = as_matrix("X", X)
            reader = PointReader(kernel, None, names, X.shape[1])
        # Under gamma="scale", a weight of 2 is a repeated row here too.
        weights = of.weights if len(X) == len(of.rows) else np.ones(len(X))
        kernel = map_numbers(resolved_kernel(kernel, X, weights), float)
        rows = np.arange(len(X))
        space = training_space(kernel, X, rows, layout_for(None, None, None, rows), bool(intercept))
        return Sample(space, kernel, X, rows, weights, None, Named("extra"), reader)
