"""LIBSVM's indices that training never saw: further columns, which were 0 in every training row.

A data frame tells them by their names. An array that is too wide is usually a mistake, so it must
be marked. If a copy loses the mark, the array is refused, and never misread.
"""

from typing import Any

import numpy as np

from expfam_cvx._support.sparse import Table, is_sparse
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import RBF, Joint, Kernel, Laplacian
from expfam_cvx.kernels.kernel import Pair
from expfam_cvx.objectives import EnclosingBall, Objective, Written

UNSEEN = "unseen feature "
EVERY_INDEX = (0, 2**31)
"""As training's `indices`, this leaves none unseen, so that all but its features are dropped."""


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


def assumed_indices(objective: Objective, kernel: Kernel | Joint) -> tuple[int, int] | None:
    """For a model that has no record of them. Only a distance tells unseen ones from dropped."""

    def reads_distances(part: object) -> bool:
        if isinstance(part, Pair):
            return reads_distances(part.left) or reads_distances(part.right)
        return isinstance(part, RBF | Laplacian)

    may_differ = isinstance(objective, EnclosingBall | Written)  # it may have further kernels
    return None if may_differ or reads_distances(kernel) else EVERY_INDEX
