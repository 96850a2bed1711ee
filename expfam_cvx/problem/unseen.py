"""LIBSVM's indices that training never saw: further columns, which were 0 in every training row.

A data frame tells them by their names. An array that is too wide is usually a mistake, so it must
be marked. If a copy loses the mark, the array is refused, and never misread.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from expfam_cvx._support.sparse import Table, is_sparse
from expfam_cvx.errors import InputError

UNSEEN = "unseen feature "


class _Widened(np.ndarray[Any, Any]):
    n_seen: int | None

    def __array_finalize__(self, source: Any) -> None:
        has_same_columns = np.shape(source)[1:] == self.shape[1:]
        self.n_seen = getattr(source, "n_seen", None) if has_same_columns else None


def widened(X: Table, n_seen: int) -> Table:
    """X, marked if it has more columns than the `n_seen` that training saw."""
    if X.shape[1] == n_seen:
        return X
    marked: Any = X if is_sparse(X) else X.view(_Widened)
    marked.n_seen = n_seen
    return marked


def seen_width(X: Any) -> int | None:
    """What `widened` has marked X with, if anything."""
    return getattr(X, "n_seen", None) if isinstance(X, _Widened) or is_sparse(X) else None


def require_no_unseen(X: Table, width: int, user: str) -> None:
    if X.shape[1] > width:
        raise InputError(
            f"X has LIBSVM indices that the training file lacks, and {user} cannot take them. "
            "Write the highest index in one training row too, with the value 0."
        )


def libsvm_indices(names: Sequence[str]) -> tuple[int, int] | None:
    """The first and the last index, if these are the names of all of a LIBSVM file's features."""
    names = [name for name in names if name != "qid"]
    first = 0 if names[:1] == ["feature 0"] else 1
    is_whole = all(name == f"feature {index}" for index, name in enumerate(names, first))
    return (first, first + len(names) - 1) if is_whole else None
