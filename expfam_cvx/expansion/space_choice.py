"""Choose the space that a problem is solved in: explicit features, or the Gram matrix.

Questions of separation need only the span of the features, and get a space of their own.
"""

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.sparse import (
    VECTORS_HELD,
    SparseRows,
    Table,
    dense,
    first_equal_rows,
    is_sparse,
    is_worth_keeping,
    some_rows,
)
from expfam_cvx.errors import KernelError
from expfam_cvx.expansion.gram import Gram, checked_gram, require_gram_memory
from expfam_cvx.expansion.layout import CodedLayout, Layout
from expfam_cvx.expansion.space import Space
from expfam_cvx.kernels import Kernel, Linear

MOST_FEATURE_ENTRIES = 50_000_000
"""A table of features that the caller does not hold already may take 400 MB."""
FEW_FEATURES = 1000
"""So many are explicit even if they outnumber the rows, since they are still quick to factor."""
MARGINS_HELD = 8
"""About so many arrays with a number for each row and class are alive during a solve."""
MOST_FACTORING = 10**8
"""Rows squared times columns, at which a singular value decomposition takes a tenth of a second."""
LARGEST_KERNEL = 1e150
"""A product of two such values still fits in float64."""


def training_space(
    kernel: Kernel, X: Table, rows: Indices, layout: Layout, has_intercept: bool
) -> Space:
    """Explicit features wherever they are finite and not huge, since K has half their digits."""
    entries = layout.shape[0] * layout.n_classes
    require_memory(
        MARGINS_HELD * 8 * entries,
        f"A margin for each of {layout.shape[0]:,} points and {layout.n_classes:,} classes",
        "Is y really a column of class labels?",
    )
    is_plain = type(kernel) is Linear and len(rows) == len(X)  # centring makes the only copy
    patterns = layout.patterns(X if is_plain else some_rows(X, rows))
    with np.errstate(over="ignore", invalid="ignore"):  # refused below, in plain words
        if _has_few_features(kernel, patterns, layout):
            space = _explicit_space(kernel, patterns, layout, has_intercept)
        else:
            matrix = None if kernel.is_psd else _checked_matrix(kernel, X, rows, patterns)
            space = Space(Gram(kernel, patterns, matrix), layout, has_intercept)
        if not space.basis.diagonal.max() < LARGEST_KERNEL:
            raise _overflow(kernel)
    return space


def is_wide(space: Space) -> bool:
    """Whether the features outnumber the patterns, in a table too large to factor in passing."""
    if space.features is None:
        return False
    n_patterns, n_features = space.features.shape
    return n_features > n_patterns and n_patterns**2 * n_features > MOST_FACTORING


def spanning_space(
    kernel: Kernel, patterns: Floats, layout: Layout, has_intercept: bool
) -> Space | None:
    """Features that express the same functions as the kernel, if they can be held.

    Only the span matters to separation, and to a likelihood without a prior. Powers of an offset X
    lose some of it to rounding, as does a factor of K.
    """
    count = kernel.n_features(patterns)
    if count is None:
        return None
    if count * len(patterns) > MOST_FEATURE_ENTRIES and not _is_like_the_data(count, patterns):
        return None
    patterns = dense(patterns)
    origin = origin_of(kernel, patterns)
    # The shift is one more rounding in each factor of a monomial.
    roundings = kernel.feature_roundings * (2 if origin.any() else 1)
    return Space.explicit(kernel.features(patterns - origin), layout, has_intercept, roundings)


def origin_of(kernel: Kernel, patterns: Floats) -> Floats:
    """The point from which `spanning_space` measures the patterns."""
    patterns = dense(patterns)
    return np.median(patterns, axis=0) if kernel.span_ignores_shifts else 0 * patterns[0]


def groups_of(rows: Table) -> Indices:
    """A number for each row, which equal rows share. They count up in the order of first rows."""
    return np.unique(first_equal_rows(rows), return_inverse=True)[1]


def indicators(groups: Indices) -> Floats:
    """Features in which each group has a direction of its own."""
    return 1.0 * (groups[:, None] == np.unique(groups))


def _explicit_space(kernel: Kernel, patterns: Table, layout: Layout, has_intercept: bool) -> Space:
    features = kernel.features(patterns)
    width = layout.mixing.shape[1]
    what = f"A table of {features.shape[1]:,} x {width:,} weights"
    require_memory(VECTORS_HELD * 8 * features.shape[1] * width, what, "Use fewer features.")
    if isinstance(layout, CodedLayout) and _is_wide_and_empty(features):
        features = SparseRows(features)
    return Space.explicit(features, layout, has_intercept, kernel.feature_roundings)


def _is_like_the_data(n_features: int, patterns: Table) -> bool:
    """Whether the features are hardly more than the columns, which the caller holds already."""
    return n_features <= 2 * (patterns.shape[1] + 1)


def _is_wide_and_empty(features: Table) -> bool:
    """Whether an array of features, such as text from a file, is better held as sparse rows."""
    return (
        not is_sparse(features) and features.shape[1] > len(features) and is_worth_keeping(features)
    )


def _has_few_features(kernel: Kernel, patterns: Floats, layout: Layout) -> bool:
    n_features = kernel.n_features(patterns)
    if n_features is None:
        return False
    if _is_like_the_data(n_features, patterns) or not isinstance(layout, CodedLayout):
        return True  # joint features are the caller's own, and as large as the caller made them
    return n_features <= min(max(FEW_FEATURES, len(patterns)), MOST_FEATURE_ENTRIES / len(patterns))


def _checked_matrix(kernel: Kernel, X: Floats, rows: Indices, patterns: Floats) -> Floats:
    require_gram_memory(len(patterns))
    if kernel.is_precomputed:  # X has a column for every row, those of weight 0 among them
        gram = kernel.gram(X, X)
    else:
        gram = kernel.gram(patterns, patterns)
        rows = np.arange(len(patterns))
    if not np.isfinite(gram).all():
        raise _overflow(kernel)
    return checked_gram(gram, rows)


def _overflow(kernel: Kernel) -> KernelError:
    return KernelError(f"{kernel!r} overflows float64 on this data. Standardise X.")
