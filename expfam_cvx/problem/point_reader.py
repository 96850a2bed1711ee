"""Read the points that a caller hands to a prediction or to a statement, as X was read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import as_matrix, as_table, column_names, listing, map_numbers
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
    """Points that a reader gave back in the caller's units, or an array that was made from such."""

    reader: "PointReader | None"
    rows: Table | None
    """Their very rows. An array that was made from them has none."""

    def __array_finalize__(self, source: Any) -> None:
        self.reader = getattr(source, "reader", None)
        self.rows = None

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """A sum or a mean of them is a plain number."""
        return super().__array_wrap__(array, context, False) if array.ndim else array.item()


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
        if isinstance(X, _AsGiven) and X.reader is self:
            return self._scaled(X) if X.rows is None else X.rows
        if isinstance(X, _AsGiven) and X.reader and X.rows is not None:
            self._require_alike(X.reader)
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
        points.reader = self
        points.rows = rows
        points.flags.writeable = False  # a change would not reach the rows
        return points

    def _scaled(self, X: _AsGiven) -> Table:
        """Their categories are encoded already, so the preprocessing could not read them."""
        rows = new_rows(np.asarray(X), self.width, None)
        if self.preprocessing is None:
            return rows
        means, scales = self.preprocessing.units
        return (rows - means) / scales

    def _require_alike(self, other: "PointReader") -> None:
        """Refuse the problem's points, for a function whose own X is known to be something else."""
        kernels = self.kernel, other.kernel
        if any(isinstance(each, Kernel) and each.is_precomputed for each in kernels):
            raise InputError(
                "Under a precomputed kernel, a row holds the values of that one kernel, so it "
                "cannot serve another function. Leave out decision=, and add up "
                "solution.functions[i].at(K), each with its own matrix."
            )
        if self.feature_names and other.feature_names not in (None, self.feature_names):
            raise InputError(
                f"It has the columns {listing(other.feature_names or ())}, but this function has "
                f"{listing(self.feature_names)}. Pick them, as in g.at(Z[:, [1, 0]])."
            )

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
