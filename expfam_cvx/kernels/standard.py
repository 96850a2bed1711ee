"""The usual kernels, in scikit-learn's parameter conventions."""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from expfam_cvx._support.arrays import Floats, Indices, frozen
from expfam_cvx._support.inputs import check_count, check_number
from expfam_cvx._support.rounding import UNIT
from expfam_cvx._support.sparse import (
    Table,
    dense,
    inner_products,
    is_sparse,
    n_roundings,
    side_by_side,
    squared_norms,
)
from expfam_cvx.errors import InputError
from expfam_cvx.kernels.kernel import Constant, Envelope, Kernel, SquareRoot

Gamma = float | Literal["scale"]

LIBRARY_ROUNDINGS = 4
"""exp, log and tanh are taken to be within two units in their last place."""
MOST_CANCELLED = 4.0
"""An expanded RBF errs by roundings of gamma (|x|^2 + |z|^2) k(x, z), which may be this large."""
SUBTRACTED_PAIRS = 2**14
"""Pairs of sparse rows are subtracted up to so many at a time, which bounds their copies."""


class WithGamma(Kernel):
    """A kernel whose gamma may be "scale": 1 / (d x the weighted variance of all entries)."""

    gamma: Gamma

    reads_sparse = True

    def __post_init__(self) -> None:
        if not isinstance(self.gamma, str):
            check_number("gamma", self.gamma, above=0)
        elif self.gamma != "scale":
            raise InputError(f'gamma must be a positive number or "scale", not {self.gamma!r}.')

    def resolved(self, X: Floats, weights: Floats) -> Self:
        if not isinstance(self.gamma, str):
            return self
        if is_sparse(X):  # with most entries zero, the mean is too small to cancel
            mean = np.average(X.sum(axis=1), weights=weights) / X.shape[1]
            spread = np.average(squared_norms(X), weights=weights) - X.shape[1] * mean**2
        else:
            shifted = X - X[0, 0]  # exactly zero where all entries are equal
            mean = np.average(shifted.mean(axis=1), weights=weights)
            spread = np.average(((shifted - mean) ** 2).sum(axis=1), weights=weights)
        return replace(self, gamma=float(1 / spread) if spread else 1.0)  # type: ignore[type-var]

    @property
    def _gamma(self) -> float:
        if isinstance(self.gamma, str):
            raise InputError(
                'gamma="scale" depends on data. Give a number, as in gamma=1. If you have a '
                "Problem, its kernel has that number filled in."
            )
        return self.gamma


@dataclass(frozen=True)
class Linear(Kernel):
    """k(x, z) = <x, z>."""

    is_psd = is_rational = reads_sparse = True

    def gram(self, A: Floats, B: Floats) -> Floats:
        return inner_products(A, B)

    def envelope(self, X: Floats) -> Envelope:
        size = squared_norms(X)
        return Envelope(size, n_roundings(X) * UNIT * size)

    def n_features(self, X: Floats) -> int:
        return X.shape[1]

    def features_in(self, X: NDArray[Any], root: SquareRoot) -> NDArray[Any]:
        return X


@dataclass(frozen=True)
class Polynomial(WithGamma):
    """k(x, z) = (gamma <x, z> + coef0)^degree."""

    degree: int = 3
    gamma: Gamma = 1
    coef0: float = 1

    is_rational = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("degree", self.degree)
        check_number("coef0", self.coef0)

    @property
    def is_psd(self) -> bool:
        return self.coef0 >= 0

    @property
    def span_ignores_shifts(self) -> bool:
        return self.coef0 > 0

    def gram(self, A: Floats, B: Floats) -> Floats:
        base = self._gamma * inner_products(A, B) + self.coef0
        return math.prod([base] * (self.degree - 1), start=base)  # many times faster than **

    def envelope(self, X: Floats) -> Envelope:
        """Each factor has the d + 2 roundings of the base, and one of its own."""
        size = (self._gamma * squared_norms(X) + abs(self.coef0)) ** self.degree
        return Envelope(size, self.degree * (n_roundings(X) + 3) * UNIT * size)

    @property
    def feature_roundings(self) -> int:
        """A factor has a root, a product with x and a product with the others.

        The coefficient is rounded to a float, and has a root.
        """
        return 3 * self.degree + 2

    def n_features(self, X: Floats) -> int | None:
        n_terms = X.shape[1] + 1 if self.coef0 > 0 else X.shape[1]
        return math.comb(n_terms + self.degree - 1, self.degree) if self.is_psd else None

    def features_in(self, X: NDArray[Any], root: SquareRoot) -> NDArray[Any]:
        """The terms of the multinomial expansion, from the constant upwards.

        The base is <t(x), t(z)> for t(x) = (sqrt(coef0), sqrt(gamma) x). Its power has a term for
        each way to pick `degree` entries of t, as often as the pick can be ordered. Stored models
        rest on the order of the features, and `feature_roundings` on that of the operations.
        """
        if not self.is_psd:  # coef0 has no root
            return super().features_in(X, root)
        terms = X * root(self._gamma)
        if self.coef0 > 0:
            terms = side_by_side(Constant(self.coef0).features_in(X, root), terms)
        if self.degree == 1:
            return terms
        terms = dense(terms)
        picks, n_orderings = _picks(terms.shape[1], self.degree)
        features = np.array([root(count) for count in n_orderings])
        for columns in picks.T:
            features = features * terms[:, columns]
        return features


@dataclass(frozen=True)
class RBF(WithGamma):
    """k(x, z) = exp(-gamma |x - z|^2)."""

    gamma: Gamma = "scale"

    is_psd = is_strictly_pd = True

    def gram(self, A: Floats, B: Floats) -> Floats:
        if is_sparse(A):
            return self._of_sparse_rows(A, B)
        distance = scipy.spatial.distance
        if A is not B or len(A) < 2:
            return self._of_squares(distance.cdist(A, B, "sqeuclidean"))
        gram = distance.squareform(self._of_squares(distance.pdist(A, "sqeuclidean")))
        np.fill_diagonal(gram, 1)
        return gram

    def _of_squares(self, squares: Floats) -> Floats:
        """The kernel at these squared distances, in their place."""
        squares *= -self._gamma
        return np.exp(squares, out=squares)

    def _of_sparse_rows(self, A: Table, B: Table) -> Floats:
        """Expand |x - z|^2. Where that cancels, the rows are subtracted instead."""
        sizes = self._gamma * (squared_norms(A)[:, None] + squared_norms(B))
        powers = np.minimum(2 * self._gamma * inner_products(A, B) - sizes, 0)
        if sizes.max(initial=0) > MOST_CANCELLED:
            doubt = (2 * max(n_roundings(A), n_roundings(B)) + 5) * UNIT * sizes
            is_kept = sizes * np.exp(np.minimum(powers + doubt, 0)) <= MOST_CANCELLED
            rows, columns = np.nonzero(~is_kept)
            for start in range(0, len(rows), SUBTRACTED_PAIRS):
                i = rows[start : start + SUBTRACTED_PAIRS]
                j = columns[start : start + SUBTRACTED_PAIRS]
                powers[i, j] = -self._gamma * squared_norms(A[i] - B[j])
        return np.exp(powers, out=powers)

    def envelope(self, X: Floats) -> Envelope:
        if is_sparse(X):
            roundings = (2 * n_roundings(X) + 5) * MOST_CANCELLED
            return _of_exponential(len(X), math.e * roundings)
        return _of_exponential(len(X), X.shape[1] + 3)

    def diagonal(self, X: Floats) -> Floats:
        return np.ones(len(X))

    def for_large_data(self) -> Kernel:
        from expfam_cvx._support.jit import IS_DISABLED  # loads Numba
        from expfam_cvx.kernels.compiled import CompiledRBF

        return self if IS_DISABLED else CompiledRBF(self.gamma)


@dataclass(frozen=True)
class Laplacian(WithGamma):
    """k(x, z) = exp(-gamma |x - z|_1)."""

    gamma: Gamma = "scale"

    is_psd = is_strictly_pd = True

    def gram(self, A: Floats, B: Floats) -> Floats:
        distances = (
            _city_blocks(A, B) if is_sparse(A) else scipy.spatial.distance.cdist(A, B, "cityblock")
        )
        return np.exp(-self._gamma * distances)

    def envelope(self, X: Table) -> Envelope:
        terms = 2 * int(np.diff(X.indptr).max(initial=0)) if is_sparse(X) else X.shape[1]
        return _of_exponential(len(X), terms + 1)


@dataclass(frozen=True)
class Sigmoid(WithGamma):
    """k(x, z) = tanh(gamma <x, z> + coef0). On most data it is indefinite, and is refused."""

    gamma: Gamma = "scale"
    coef0: float = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("coef0", self.coef0)

    def gram(self, A: Floats, B: Floats) -> Floats:
        return np.tanh(self._gamma * inner_products(A, B) + self.coef0)

    def envelope(self, X: Floats) -> Envelope:
        """tanh moves no faster than its argument, and is no larger."""
        base = self._gamma * squared_norms(X) + abs(self.coef0)
        return Envelope(base, (n_roundings(X) + 2 + LIBRARY_ROUNDINGS) * UNIT * base)


@dataclass(frozen=True)
class Precomputed(Kernel):
    """X is the Gram matrix. At prediction, it has a column for each training row."""

    is_precomputed = is_rational = True

    def gram(self, A: Floats, B: Floats) -> Floats:
        return A


@lru_cache(maxsize=1)  # every pair of classes, and every fold, asks for the same
def _picks(n_terms: int, degree: int) -> tuple[Indices, tuple[int, ...]]:
    """A row for each way to pick so many terms, and in how many ways each can be ordered."""
    picks = list(itertools.combinations_with_replacement(range(n_terms), degree))
    return frozen(np.array(picks)), tuple(map(_n_orderings, picks))


def _n_orderings(pick: tuple[int, ...]) -> int:
    """The multinomial coefficient."""
    return math.factorial(len(pick)) // math.prod(map(math.factorial, Counter(pick).values()))


def _city_blocks(A: Table, B: Table) -> Floats:
    """|a - b|_1 of sparse rows: over the columns that a has, and then over the rest of b's."""
    distances = np.empty((len(A), len(B)))
    sizes = abs(B)
    is_absent = np.ones(B.shape[1], B.dtype)
    for row, start, stop in zip(distances, A.indptr[:-1], A.indptr[1:], strict=True):
        columns = A.indices[start:stop]
        values = A.data[start:stop, None]
        is_absent[columns] = 0
        row[:] = np.abs(B.by_column[columns].toarray() - values).sum(axis=0) + sizes @ is_absent
        is_absent[columns] = 1
    return distances


def _of_exponential(n_rows: int, roundings: float) -> Envelope:
    """Roundings in t move exp(-t) by t exp(-t) <= 1/e each. Below 1, a last place is one UNIT."""
    error = (roundings / math.e + LIBRARY_ROUNDINGS / 2) * UNIT
    size = np.ones(n_rows)
    return Envelope(size, error * size)
