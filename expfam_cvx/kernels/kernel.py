"""What a kernel is, and the algebra that makes new kernels from old ones."""

from __future__ import annotations

import math
import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.inputs import as_matrix, as_sparse_rows, check_number, map_numbers
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.rounding import UNIT, Enclosure, SplitFactor
from expfam_cvx._support.sparse import SparseRows, dense, is_sparse, is_worth_keeping, side_by_side
from expfam_cvx._support.threads import in_parallel
from expfam_cvx.errors import InputError, KernelError
from expfam_cvx.kernels.tiles import HELD_ENTRIES, strips

SquareRoot = Callable[[Any], Any]
"""Takes a kernel's parameter, or a whole number, to its square root in some kind of number."""

COSTLY_USES = 2
"""A column that pays for its memory in so few uses costs more to compute than to read. Tuned."""
DIAGONAL_BLOCK = 64
"""`gram` is called on so many rows at a time for the diagonal: few calls, and little waste."""


class Envelope(NamedTuple):
    """|k(x, z)| <= sqrt(size_x size_z), and `gram` errs by sqrt(error_x error_z) at most."""

    size: Floats
    error: Floats

    def effect(self, on: Envelope, coefficients: Floats) -> Floats:
        """The most that those errors move gram(the rows of `on`, these rows) @ coefficients."""
        return np.sqrt(on.error)[:, None] * (np.sqrt(self.error) @ np.abs(coefficients))


class Kernel(ABC):
    """k(x, z). A subclass gives `gram`, and overrides what it can promise beyond that."""

    dtype: ClassVar[type[Any]] = np.float64

    @abstractmethod
    def gram(self, A: Floats, B: Floats) -> Floats:
        """The matrix of k(a, b) over the rows of A and B."""

    @property
    def is_psd(self) -> bool:
        """Positive semidefinite by construction. Any other kernel has its Gram matrix checked."""
        return False

    @property
    def is_strictly_pd(self) -> bool:
        """Distinct points have independent features, so that any labelling can be separated."""
        return False

    @property
    def is_rational(self) -> bool:
        """`gram` takes arrays of Fractions, and is exact on them."""
        return False

    @property
    def span_ignores_shifts(self) -> bool:
        """The functions that it can express stay the same when all of X is shifted."""
        return False

    @property
    def is_precomputed(self) -> bool:
        """The rows of A are already kernel values against every training row."""
        return False

    @property
    def reads_sparse(self) -> bool:
        """Its methods take `SparseRows`. Any other kernel gets a dense copy."""
        return False

    def n_features(self, X: Floats) -> int | None:
        """The length of phi(x), if it is finite and known."""
        return None

    def features(self, X: Floats) -> Floats:
        """phi(X), where `n_features` is not None."""
        return self.features_in(X, math.sqrt)

    def features_in(self, X: NDArray[Any], root: SquareRoot) -> NDArray[Any]:
        """A built-in kernel's phi(X), in whatever numbers X holds and `root` returns.

        It takes only products and square roots of parameters. So this one map serves floats,
        `balls`, `integers` and `monomials`, and their features are all in one order.
        """
        raise KernelError(f"{self} has no finite feature map.")

    @property
    def feature_roundings(self) -> int:
        """How many roundings each entry of `features` has been through."""
        return 0

    def envelope(self, X: Floats) -> Envelope:
        """Bounds on the values and on their rounding. Those of a caller's kernel count as exact."""
        return Envelope(np.abs(self.diagonal(X)), np.zeros(len(X)))

    def resolved(self, X: Floats, weights: Floats) -> Self:
        """This kernel with the parameters that depend on the data filled in."""
        return self

    def diagonal(self, X: Floats) -> Floats:
        """k(x, x) for each row."""
        starts = range(0, len(X), DIAGONAL_BLOCK)
        blocks = (X[start : start + DIAGONAL_BLOCK] for start in starts)
        return np.concatenate([self.gram(block, block).diagonal() for block in blocks])

    def times(self, A: Floats, B: Floats, coefficients: Floats) -> Floats:
        """gram(A, B) @ coefficients, without ever holding the whole matrix."""
        product = np.zeros((len(A), coefficients.shape[1]))
        self._by_strips(A, B, lambda rows, strip: np.matmul(strip, coefficients, product[rows]))
        return product

    def outputs(self, X: Floats, used: Indices, coefficients: Floats) -> Floats:
        """gram(X, X[used]) @ coefficients, where `used` is sorted."""
        return self.times(X, X[used], coefficients)

    def bounded_outputs(self, X: Floats, used: Indices, coefficients: Floats) -> Enclosure:
        """`outputs`, with any bound on their error that comes at little cost."""
        outputs = self.outputs(X, used, coefficients)
        return Enclosure(outputs, np.full_like(outputs, np.inf))

    def uses_to_keep(self, X: Floats) -> int:
        """How often a column of K must be asked for before it is worth its memory."""
        return 1

    def is_costly(self, X: Floats) -> bool:
        """Whether its values take longer to compute than to read from memory."""
        return self.uses_to_keep(X) <= COSTLY_USES

    def enclosed_times(self, A: Floats, B: Floats, coefficients: Floats) -> Enclosure:
        """`times`, with nearly exact sums and a bound on its error."""
        factor = SplitFactor(coefficients)
        value, error = np.zeros((2, len(A), coefficients.shape[1]))

        def use(rows: slice, strip: Floats) -> None:
            value[rows], error[rows] = factor.times(strip)

        if is_sparse(A):
            # SciPy then sums in the widest float. The longest row of either sets the error.
            both = SparseRows(scipy.sparse.vstack([A, B], format="csr", dtype=np.longdouble))
            size, errors = self.envelope(both)
            cut = len(A)
            A = both[:cut]
            B = both[cut:]
            of_A = Envelope(size[:cut], errors[:cut])
            of_B = Envelope(size[cut:], errors[cut:])
        else:
            of_A = self.envelope(A)
            of_B = self.envelope(B)
        self._by_strips(A, B, use)
        return Enclosure(value, error + of_B.effect(of_A, coefficients))

    def fill(self, out: Floats, rows: Indices, A: Floats, B: Floats) -> None:
        """out[rows] = gram(A, B), likewise."""
        self._by_strips(A, B, lambda part, strip: out.__setitem__(rows[part], strip))

    def fill_own(self, out: Floats, X: Floats) -> None:
        """out = gram(X, X), of which only half is computed."""
        for rows in strips(len(X), len(X), HELD_ENTRIES):
            self.fill(out[:, : rows.stop], np.arange(len(X))[rows], X[rows], X[: rows.stop])
            out[: rows.start, rows] = out[rows, : rows.start].T

    def _by_strips(self, A: Floats, B: Floats, use: Callable[[slice, Floats], object]) -> None:
        parts = strips(len(A), len(B), HELD_ENTRIES)
        # A caller's function need not be safe in threads, so it gets all the strips in one.
        batches = [[rows] for rows in parts] if self.is_psd else [parts]
        in_parallel(lambda batch: [use(rows, self.gram(A[rows], B)) for rows in batch], batches)

    def for_large_data(self) -> Kernel:
        """The same kernel, in a version that is worth its start-up on many rows."""
        return self

    def rough(self) -> Kernel:
        """The same kernel in single precision, if that is faster. It never enters a proof."""
        return self

    def __call__(self, A: Any, B: Any = None) -> Floats:
        """The Gram matrix of any two tables; of A with itself by default."""
        is_large = any(is_sparse(table) and is_worth_keeping(table) for table in (A, B))
        checked = as_sparse_rows if is_large and self.reads_sparse else as_matrix
        left = checked("A", A)
        right = left if B is None else checked("B", B)
        if left.shape[1] != right.shape[1]:
            raise InputError(f"A has {left.shape[1]} columns, but B has {right.shape[1]}.")
        what = f"The {len(left):,} x {len(right):,} Gram matrix"
        require_memory(8 * len(left) * len(right), what, "Pass fewer rows at a time.")
        return map_numbers(self, float).gram(left, right)

    def __add__(self, other: KernelLike | float) -> Kernel:
        return Sum(self, _as_term(other))

    def __radd__(self, other: KernelLike | float) -> Kernel:
        return Sum(_as_term(other), self)

    def __mul__(self, other: KernelLike | float) -> Kernel:
        return Product(self, _as_term(other))

    def __rmul__(self, other: KernelLike | float) -> Kernel:
        return Product(_as_term(other), self)


KernelLike = Kernel | Callable[[Floats, Floats], Any]


@dataclass(frozen=True)
class Constant(Kernel):
    """k(x, z) = value. Added to a kernel, it is an intercept under the prior."""

    value: float = 1

    is_psd = is_rational = span_ignores_shifts = reads_sparse = True
    feature_roundings = 1

    def __post_init__(self) -> None:
        check_number("A kernel's constant or scale", self.value, least=0)

    def gram(self, A: Floats, B: Floats) -> Floats:
        return np.full((len(A), len(B)), self.value, dtype=float if is_sparse(A) else A.dtype)

    def n_features(self, X: Floats) -> int:
        return 1

    def features_in(self, X: NDArray[Any], root: SquareRoot) -> NDArray[Any]:
        return np.full((len(X), 1), root(self.value), dtype=object if X.dtype == object else float)


@dataclass(frozen=True)
class Function(Kernel):
    """A caller's function k(A, B) -> matrix."""

    function: Callable[[Floats, Floats], Any]

    def gram(self, A: Floats, B: Floats) -> Floats:
        try:
            values = self.function(A, B)
        except (ValueError, TypeError) as error:
            raise KernelError(
                f"The kernel function failed on tables of shapes {A.shape} and {B.shape}: {error}. "
                "It receives many rows at once, and returns a matrix, such as A @ B.T."
            ) from error
        return checked_output("The kernel function", values, len(A), len(B))

    def __repr__(self) -> str:
        return getattr(self.function, "__name__", repr(self.function))


@dataclass(frozen=True, repr=False)
class Pair(Kernel):
    """Two kernels, combined entry by entry."""

    left: Kernel
    right: Kernel

    def __post_init__(self) -> None:
        reads_data = not (_is_constant(self.left) or _is_constant(self.right))
        if reads_data and self.left.is_precomputed != self.right.is_precomputed:
            raise KernelError(
                "Precomputed() combines only with constants: its X is a Gram matrix, not points. "
                "Combine the matrices yourself."
            )

    @abstractmethod
    def combine(self, left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
        """This kernel's values from those of its two parts, in any numbers."""

    @abstractmethod
    def _combine_features(self, X: Floats, left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
        """Likewise its features of X."""

    def gram(self, A: Floats, B: Floats) -> Floats:
        return self.combine(self.left.gram(A, B), self.right.gram(A, B))

    def features(self, X: Floats) -> Floats:
        # Either part may be a caller's kernel, which has features only in floats.
        return self._combine_features(X, self.left.features(X), self.right.features(X))

    def features_in(self, X: NDArray[Any], root: SquareRoot) -> NDArray[Any]:
        left = self.left.features_in(X, root)
        right = self.right.features_in(X, root)
        return self._combine_features(X, left, right)

    @property
    def is_psd(self) -> bool:
        return self.left.is_psd and self.right.is_psd

    @property
    def is_rational(self) -> bool:
        return self.left.is_rational and self.right.is_rational

    @property
    def span_ignores_shifts(self) -> bool:
        return self.left.span_ignores_shifts and self.right.span_ignores_shifts

    @property
    def is_precomputed(self) -> bool:
        return self.left.is_precomputed or self.right.is_precomputed

    @property
    def reads_sparse(self) -> bool:
        return self.left.reads_sparse and self.right.reads_sparse

    @property
    def feature_roundings(self) -> int:
        return self.left.feature_roundings + self.right.feature_roundings

    def resolved(self, X: Floats, weights: Floats) -> Self:
        left = self.left.resolved(X, weights)
        right = self.right.resolved(X, weights)
        return replace(self, left=left, right=right)

    def for_large_data(self) -> Kernel:
        return replace(self, left=self.left.for_large_data(), right=self.right.for_large_data())


class Sum(Pair):
    """k(x, z) = left(x, z) + right(x, z): the features side by side."""

    @property
    def is_strictly_pd(self) -> bool:
        return self.is_psd and (self.left.is_strictly_pd or self.right.is_strictly_pd)

    def combine(self, left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
        return left + right

    def envelope(self, X: Floats) -> Envelope:
        left = self.left.envelope(X)
        right = self.right.envelope(X)
        size = left.size + right.size
        return Envelope(size, left.error + right.error + UNIT * size)

    def n_features(self, X: Floats) -> int | None:
        left = self.left.n_features(X)
        right = self.right.n_features(X)
        return left + right if left and right else None

    def _combine_features(self, X: Floats, left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
        return side_by_side(left, right)

    def __repr__(self) -> str:
        return f"{self.left!r} + {self.right!r}"


class Product(Pair):
    """k(x, z) = left(x, z) right(x, z): every product of two features."""

    @property
    def is_strictly_pd(self) -> bool:
        """One factor is so, and the other is so too or is a positive constant."""
        factors = (self.left, self.right)
        others = [factor for factor in factors if not factor.is_strictly_pd]
        return len(others) < 2 and all(isinstance(k, Constant) and k.value > 0 for k in others)

    @property
    def feature_roundings(self) -> int:
        return super().feature_roundings + 1

    def combine(self, left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
        return left * right

    def envelope(self, X: Floats) -> Envelope:
        left = self.left.envelope(X)
        right = self.right.envelope(X)
        size = left.size * right.size
        return Envelope(size, left.error * right.size + left.size * right.error + UNIT * size)

    def n_features(self, X: Floats) -> int | None:
        left = self.left.n_features(X)
        right = self.right.n_features(X)
        return left * right if left and right else None

    def _combine_features(self, X: Floats, left: NDArray[Any], right: NDArray[Any]) -> NDArray[Any]:
        if is_sparse(X) and 1 in (left.shape[1], right.shape[1]):  # a multiple stays sparse
            return SparseRows(SparseRows(left).multiply(SparseRows(right)))
        return (dense(left)[:, :, None] * dense(right)[:, None, :]).reshape(len(X), -1)

    def __repr__(self) -> str:
        factors = (self.left, self.right)
        return " * ".join(f"({k!r})" if isinstance(k, Sum) else repr(k) for k in factors)


def as_kernel(kernel: object) -> Kernel:
    """A `Kernel`, from a kernel or a function."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, type):
        raise InputError(f"kernel must be an instance: write {kernel.__name__}().")
    if not callable(kernel):
        raise InputError(
            f"kernel must be a kernel such as RBF(gamma=0.5), or a function k(A, B), "
            f"not {kernel!r}."
        )
    return Function(kernel)


def checked_output(source: str, values: Any, n_rows: int, n_columns: int | None = None) -> Floats:
    """What a caller's function returned, as a finite matrix of the expected shape."""
    shape = np.shape(values)
    if len(shape) != 2 or shape[0] != n_rows or n_columns not in (None, shape[1]):
        wanted = f"({n_rows}, {n_columns or 'any'})"
        raise KernelError(
            f"{source} returned shape {shape}, not {wanted}. It receives many rows at once."
        )
    try:
        return as_matrix(f"{source}'s result", values)
    except InputError as error:
        raise KernelError(str(error)) from None


def _as_term(other: object) -> Kernel:
    return Constant(other) if isinstance(other, numbers.Real) else as_kernel(other)  # type: ignore[arg-type]


def _is_constant(kernel: Kernel) -> bool:
    if isinstance(kernel, Pair):
        return _is_constant(kernel.left) and _is_constant(kernel.right)
    return isinstance(kernel, Constant)
