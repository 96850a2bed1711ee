"""Further data that follow their rows through scikit-learn's folds.

scikit-learn splits an argument of `fit` if its length is that of X. So it splits a data frame or an
array with named fields, and hands on a dict as it is.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from expfam_cvx._support.named import Named
from expfam_cvx.errors import InputError
from expfam_cvx.problem.checks import as_extra


def by_rows(extra: Mapping[str, Any]) -> NDArray[np.void]:
    """A dict of arrays as one array with named fields, which scikit-learn splits as it does X."""
    if not isinstance(extra, Mapping) or not extra:
        raise InputError('by_rows takes a dict of arrays, as in by_rows({"price": prices}).')
    length = _length(next(iter(extra.values())))
    arrays = as_extra(extra, length)
    table = np.empty(length, [(name, each.dtype, each.shape[1:]) for name, each in arrays.items()])
    for name, each in arrays.items():
        table[name] = each
    return table


def checked_extra(extra: Any, length: int) -> Named:
    """That of a fit to `length` rows."""
    lengths = set(map(_length, extra.values())) if isinstance(extra, Mapping) else set()
    if len(lengths) == 1 and lengths.isdisjoint({length, 1}):
        raise InputError(
            f"extra has {min(lengths)} rows, but X has {length}. If this is a fold: scikit-learn "
            "does not split a dict. Pass a data frame, or expfam_cvx.estimators.by_rows(extra)."
        )
    return as_extra(extra, length)


def _length(values: Any) -> int:
    """Of an array, a list or a sparse matrix. A number counts as one row."""
    if isinstance(values, list | tuple):  # it may be ragged
        return len(values)
    return (*np.shape(values), 1)[0]
