"""How labels turn a basis's outputs into scores and margins, and multipliers into coefficients.

Margins and multipliers are (m, k - 1) arrays: a row for each point, an *entry* for each rival of
its label. Novelty detection and regression are the two-class case whose rival scores zero.

The linear maps of the representer theorem are written here, once:

    theta to margins    margins(scores(outputs) + b), where outputs = basis.outputs(theta)
    a to v(a)           basis.expand(alpha_of(a) @ mixing)
    as a matrix         design, and `on_weights` and `on_intercepts` for a statement's variables

They only add, subtract and multiply. So after `in_numbers` they serve whole numbers, fractions and
balls too. The one large product, that with the features or with K, is left to the basis, and so to
BLAS or to FLINT. Only `centre`, `gram`, `hessian` and `axes` are for floats alone.
"""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

from expfam_cvx._support.arrays import Floats, Indices, Mask, frozen, middle_row, typical
from expfam_cvx._support.sparse import dense
from expfam_cvx._support.threads import in_parallel
from expfam_cvx.expansion.basis import Basis
from expfam_cvx.kernels.joint import pairs as row_class_pairs
from expfam_cvx.kernels.tiles import HELD_ENTRIES, strips

DRAGGED = 1e3
"""A mean that is this many typical deviations from the median costs most rows three digits."""
SAMPLED_ROWS = 32
"""So many rows tell where most lie, and how far apart."""
STRIP_ROWS = 256
"""The dual's Hessian is multiplied by the codes in strips, so that no second matrix is held."""
CACHED_ENTRIES = 2**15
"""A strip of so many floats, 256 kB, stays in the cache between its scaling and its product."""
SIGNED_CODE = frozen(np.array([[-0.5], [0.5]]))
NO_MIXING = frozen(np.ones((1, 1)))


class Layout(ABC):
    """The labels of the training rows."""

    is_flat: bool
    """One number per row is all that users see: the signed coding, and novelty."""

    has_classes = True
    """False for novelty and regression. `own` cannot tell: a class may have no point."""

    mixing: Floats
    """theta = basis.expand(alpha @ mixing)."""

    axes: Floats
    """An orthonormal basis of the columns of theta that can change a margin."""

    dtype: type = float
    """That of the arrays that it makes: `object`, after `in_numbers`."""

    def __init__(self, own: Indices, n_classes: int) -> None:
        self.own = own
        self.n_classes = n_classes
        self.shape = len(own), n_classes - 1
        column = own[:, None]
        others = np.arange(n_classes - 1)
        self.rivals: Indices = others + (others >= column) if n_classes != 2 else 1 - column
        firsts = np.arange(0, n_classes * len(own), n_classes)[:, None]
        self._own_places = firsts + column
        self._rival_places = firsts + self.rivals
        self.sign: Floats = (2 * column - 1).astype(self.dtype)
        """For two classes, -1 or +1 for each row. It is several times faster than indexing."""

    @property
    def is_present(self) -> Mask:
        """For each class, whether some row has it. Without classes, none is missing."""
        if not self.has_classes:
            return np.ones(self.n_classes, dtype=bool)
        return np.bincount(self.own, minlength=self.n_classes).astype(bool)

    def part(self, rows: Indices) -> Self:
        part = copy.copy(self)
        Layout.__init__(part, self.own[rows], self.n_classes)
        return part

    def of_points(self, count: int, after_rows: bool = False) -> Self:
        """For points without labels. They count as of class 1, so a flat one's margin is f."""
        own = np.ones(count, np.intp)
        twin = copy.copy(self)
        Layout.__init__(twin, np.append(self.own, own) if after_rows else own, self.n_classes)
        return twin

    def in_numbers(self, read: Callable[[Floats], NDArray[Any]]) -> Self:
        """The same layout for exact numbers or balls. `read` gives those of a table of floats."""
        twin = copy.copy(self)
        twin.dtype = object
        twin.mixing = read(self.mixing)
        Layout.__init__(twin, self.own, self.n_classes)
        return twin

    def margins(self, scores: Floats) -> Floats:
        """M[i, y] = scores[i, y_i] - scores[i, y]."""
        return self.of_own(scores) - self.narrow(scores)

    def intercept_margins(self, b: Floats) -> Floats:
        """What k intercepts add to the margins."""
        return b[self.own, None] - b[self.rivals]

    def widen(self, entries: Floats, own: Floats | float = 0) -> Floats:
        """An (m, k) array: `entries` under their classes, and `own` under each row's own."""
        wide = np.empty(len(entries) * self.n_classes, dtype=entries.dtype)
        wide[self._rival_places] = entries
        wide[self._own_places[:, 0]] = own
        return wide.reshape(-1, self.n_classes)

    def by_entry(self, values: Floats) -> Floats:
        """A read-only view in which each entry has its row's value."""
        column = frozen(values[:, None])
        return column if column.shape == self.shape else np.broadcast_to(column, self.shape)

    def of_own(self, wide: Floats) -> Floats:
        """The entries of an (m, k) array that are under each row's own class, as a column."""
        return _at(wide, self._own_places)

    def narrow(self, wide: Floats) -> Floats:
        """The entries of an (m, k) array that are under each row's rivals."""
        return _at(wide, self._rival_places)

    def spread(self, a: Floats) -> Floats:
        """A, the transpose of `margins` applied to a: -a, and its row's sum in the own class."""
        return self.widen(0 - a[:, : self.shape[1]], a.sum(axis=1))

    def alpha_of(self, a: Floats) -> Floats:
        """The coefficients of v(a) in the kernel expansion."""
        if self.is_flat and a.shape[1] == 1:
            return self.sign * a + 0  # adding 0 turns -0.0 into 0.0
        return self.alpha(self.spread(a))

    def balance(self, a: Floats) -> Floats:
        """The sum of `spread(a)` for each class: minus the gradient in the k intercepts."""
        if a.shape[1] == 1:
            return np.vdot(self.sign, a) * np.array([-1, 1])
        return np.ones(len(a)) @ self.spread(a)

    def classes_of(self, entries: Indices) -> tuple[Indices, Indices]:
        """The own class and the rival of each flat entry."""
        return self.own[entries // self.shape[1]], self.rivals.flat[entries]

    def incidence(self, entries: Indices) -> Floats:
        """For each flat entry, how its margin depends on the k intercepts."""
        own, rival = self.classes_of(entries)
        unit: Floats = np.eye(self.n_classes, dtype=self.dtype)
        return unit[own] - unit[rival]

    def on_weights(self, functions: Floats, *, of_alpha: bool, with_own: bool) -> Floats:
        """How the margins depend on the flat weights of some functions, which are columns.

        The result is (m, k - 1, weights). The weights have a column for each of theta's, or with
        `of_alpha` for each of alpha's. `with_own` follows a row's margins with its own score.
        """
        every = np.arange(self.rivals.size)
        on_w = self.design(functions, every).reshape(*self.shape, functions.shape[1], -1)
        if with_own:
            own = functions[:, None, :, None] * self.mixing[self.own, None, None, :]
            on_w = np.concatenate([on_w, own], axis=1)
        if of_alpha:
            on_w = on_w @ self.mixing.T
        return on_w.reshape(*on_w.shape[:2], -1)

    def on_intercepts(self, *, with_own: bool) -> Floats:
        """Likewise for the k intercepts."""
        on_b = self.incidence(np.arange(self.rivals.size)).reshape(*self.shape, -1)
        if with_own:
            own: Floats = np.eye(self.n_classes, dtype=self.dtype)[self.own, None]
            on_b = np.concatenate([on_b, own], axis=1)
        return on_b

    def zero_sum_axes(self) -> Floats:
        """k intercepts that sum to zero, in terms of the first k - 1."""
        others = self.n_classes - 1
        return np.vstack([np.eye(others, dtype=int), np.full(others, -1)]).astype(self.dtype)

    @abstractmethod
    def patterns(self, X: Floats) -> Floats:
        """The rows on which the kernel is evaluated."""

    @abstractmethod
    def scores(self, outputs: Floats) -> Floats:
        """The (n, k) scores, from a basis's outputs."""

    @abstractmethod
    def alpha(self, spread: Floats) -> Floats:
        """The coefficients of sum spread[i, y] phi(x_i, y), with a row for each pattern."""

    @abstractmethod
    def centre(self, features: Floats, intercept: bool) -> tuple[Floats, Floats]:
        """Features without the part that no margin sees, and the mean that the intercept takes."""

    @abstractmethod
    def gram(self, basis: Basis, entries: Indices) -> Floats:
        """The inner products of psi = phi(x_i, y_i) - phi(x_i, y) among flat entries."""

    @abstractmethod
    def inner_products(self, gram: Floats, left: Indices, right: Indices) -> Floats:
        """The same between two lists of entries, from the whole of K and in any numbers."""

    @abstractmethod
    def design(self, features: Floats, entries: Indices) -> Floats:
        """psi for each flat entry, as a row that multiplies the flattened theta."""

    @abstractmethod
    def hessian(self, features: Floats, pairs: Floats) -> tuple[Floats, Floats]:
        """The theta-theta and theta-intercept blocks, from each row's `by_pairs` of classes.

        Theta is flattened, with its columns in the basis `axes`.
        """


class CodedLayout(Layout):
    """phi(x, y) = phi(x) ⊗ code[y]."""

    def __init__(self, own: Indices, code: Floats, is_flat: bool = False) -> None:
        super().__init__(own, len(code))
        self.code = code
        self.is_flat = is_flat
        self.has_classes = not is_flat or any(code[0])
        self.mixing = NO_MIXING if is_flat else code

    @cached_property
    def axes(self) -> Floats:  # type: ignore[override]
        return scipy.linalg.orth((self.code[1:] - self.code[0]).T)

    def in_numbers(self, read: Callable[[Floats], NDArray[Any]]) -> Self:
        twin = super().in_numbers(read)
        twin.code = read(self.code)
        return twin

    def patterns(self, X: Floats) -> Floats:
        return X

    def scores(self, outputs: Floats) -> Floats:
        return outputs @ self.code.T

    def alpha(self, spread: Floats) -> Floats:
        return spread[:, 1:] if self.is_flat else spread

    def centre(self, features: Floats, intercept: bool) -> tuple[Floats, Floats]:
        mean = _middle(features) if intercept else np.zeros((1, features.shape[1]))
        return features - mean, mean

    def gram(self, basis: Basis, entries: Indices) -> Floats:
        rows, codes = self._factors_of(entries)
        gram = basis.block(rows, rows)
        for start in range(0, len(rows), STRIP_ROWS):
            strip = slice(start, start + STRIP_ROWS)
            gram[strip] *= codes[strip] @ codes.T
        return gram

    def inner_products(self, gram: Floats, left: Indices, right: Indices) -> Floats:
        # Products of objects are slow, so those of the codes are made once for each kind of entry.
        own, rival = self.classes_of(np.arange(self.rivals.size))
        pairs = own * self.n_classes + rival
        _, firsts, kinds = np.unique(pairs, return_index=True, return_inverse=True)
        codes = self._factors_of(firsts)[1]
        of_codes = (codes @ codes.T)[np.ix_(kinds[left], kinds[right])]
        return gram[np.ix_(left // self.shape[1], right // self.shape[1])] * of_codes

    def design(self, features: Floats, entries: Indices) -> Floats:
        rows, codes = self._factors_of(entries)
        products = dense(features[rows])[:, :, None] * codes[:, None, :]
        return products.reshape(len(entries), features.shape[1] * codes.shape[1])

    def hessian(self, features: Floats, pairs: Floats) -> tuple[Floats, Floats]:
        code = self.code @ self.axes
        d = features.shape[1]
        r = code.shape[1]
        first, second = class_pairs(self.n_classes)
        normals = np.eye(self.n_classes)[first] - np.eye(self.n_classes)[second]
        coded = normals @ code
        moments = self.moments(features, pairs).transpose(1, 2, 0)
        products = coded.T[:, :, None] * coded
        hessian = moments[:, None] @ products  # as (d, r, d, r), so that nothing is reordered
        cross = ((features.T @ pairs)[:, None, :] * coded.T) @ normals
        return hessian.reshape(d * r, d * r), cross.reshape(d * r, -1)

    def moments(self, features: Floats, pairs: Floats) -> Floats:
        """The dear part of the `hessian`: for each pair of classes, the sum of its w x x'."""
        return _second_moments(features, pairs)

    def _factors_of(self, entries: Indices) -> tuple[Indices, Floats]:
        """An entry's psi is phi(x) ⊗ (code[own] - code[rival]). Its row, and that difference."""
        own, rival = self.classes_of(entries)
        return entries // self.shape[1], self.code[own] - self.code[rival]


class JointLayout(Layout):
    """Any phi(x, y): every (row, class) pair is a pattern of its own."""

    is_flat = False
    mixing = axes = NO_MIXING

    def patterns(self, X: Floats) -> Floats:
        return row_class_pairs(X, self.n_classes)

    def scores(self, outputs: Floats) -> Floats:
        return outputs.reshape(-1, self.n_classes)

    def alpha(self, spread: Floats) -> Floats:
        return spread.reshape(-1, 1)

    def centre(self, features: Floats, intercept: bool) -> tuple[Floats, Floats]:
        by_class = features.reshape(-1, self.n_classes, features.shape[1])
        by_class = by_class - by_class[:, :1]
        mean = by_class.mean(axis=0) if intercept else np.zeros(by_class.shape[1:])
        return (by_class - mean).reshape(features.shape), mean

    def gram(self, basis: Basis, entries: Indices) -> Floats:
        own, rival = self._patterns_of(entries)
        mixed = basis.block(own, rival)
        return basis.block(own, own) + basis.block(rival, rival) - mixed - mixed.T

    def inner_products(self, gram: Floats, left: Indices, right: Indices) -> Floats:
        # K's rows serve as features, and then the columns of the result do.
        return self.design(self.design(gram, left).T, right).T

    def design(self, features: Floats, entries: Indices) -> Floats:
        own, rival = self._patterns_of(entries)
        return features[own] - features[rival]

    def hessian(self, features: Floats, pairs: Floats) -> tuple[Floats, Floats]:
        half = of_pairs(pairs, self.n_classes) @ features.reshape(len(pairs), self.n_classes, -1)
        return features.T @ half.reshape(features.shape), half.sum(axis=0).T

    def _patterns_of(self, entries: Indices) -> tuple[Indices, Indices]:
        own, rival = self.classes_of(entries)
        first = entries // self.shape[1] * self.n_classes
        return first + own, first + rival


@cache
def class_pairs(n_classes: int) -> tuple[Indices, ...]:
    """The first and the second class of each pair."""
    return tuple(map(frozen, np.triu_indices(n_classes, 1)))


def of_pairs(pairs: Floats, n_classes: int) -> Floats:
    """The (k, k) Hessians in the scores, from the weights of the pairs of classes."""
    first, second = class_pairs(n_classes)
    every = range(n_classes)
    blocks = np.zeros((*pairs.shape[:-1], n_classes, n_classes))
    blocks[..., first, second] = blocks[..., second, first] = -pairs
    blocks[..., every, every] = -blocks.sum(axis=-1)
    return blocks


def _middle(features: Floats) -> Floats:
    """The mean, as a row. If far rows have dragged it away from the others, a central row."""
    mean = features.sum(axis=0, keepdims=True) / len(features)
    some = features[:: 1 + len(features) // SAMPLED_ROWS]
    median = middle_row(some)
    deviations = np.abs(some - median)
    spread = typical(deviations)
    spread[spread == 0] = np.inf
    # A column that only far rows use has no spread of its own to go by.
    spread = np.minimum(spread, typical(deviations.max(axis=1, initial=0)) or np.inf)
    if (np.abs(mean - median) <= DRAGGED * spread).all():
        return mean
    return some[[(deviations / spread).max(axis=1).argmin()]]


def _at(wide: Floats, places: Indices) -> Floats:
    """The entries of an (m, k) array at flat places. Each may be a vector."""
    if wide.ndim == 2:
        return wide.take(places)
    return wide.reshape(len(wide) * wide.shape[1], *wide.shape[2:]).take(places, axis=0)


def _rows_where(is_used: Mask, table: Floats) -> Floats:
    """A copy of some rows, read in the order in which the table is stored."""
    if table.strides[0] < table.strides[1]:
        return table.T.compress(is_used, axis=1).T
    return table.compress(is_used, axis=0)


def _second_moments(features: Floats, weights: Floats) -> Floats:
    """sum_i weights[i, c] x_i x_i', for each column c of weights that are not negative."""
    d = features.shape[1]
    count = weights.shape[1]
    moments = np.zeros((count, d, d))

    def add_up(some: slice) -> None:
        for rows in strips(len(features), d, CACHED_ENTRIES, least_rows=4 * d):
            for moment, column in zip(moments[some], weights[rows, some].T, strict=True):
                scaled = _rows_where(column > 0, features[rows])
                scaled *= np.sqrt(column[column > 0, None])
                moment += scaled.T @ scaled

    if count < d:
        in_parallel(add_up, strips(count, features.size, least_rows=1))
        return moments
    # With many columns, one product with the monomials of x serves them all.
    first, second = np.triu_indices(d)
    upper = sum(
        weights[rows].T @ (features[rows][:, first] * features[rows][:, second])
        for rows in strips(len(features), len(first), HELD_ENTRIES)
    )
    moments[:, first, second] = moments[:, second, first] = upper
    return moments
