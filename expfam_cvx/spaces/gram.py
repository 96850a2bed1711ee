"""A basis known only through its kernel, and the check that a Gram matrix is one."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices
from expfam_cvx._support.limits import require_memory
from expfam_cvx.errors import KernelError
from expfam_cvx.kernels import Kernel
from expfam_cvx.spaces.basis import Factor, pivoted_cholesky

if TYPE_CHECKING:
    from expfam_cvx.spaces.columns import Columns

HELD_PATTERNS = 500
"""Up to this many patterns K is computed once. Beyond, compiled code computes it as needed."""


class Gram:
    """The kernel expansion over patterns: theta holds the representer theorem's coefficients."""

    def __init__(self, kernel: Kernel, patterns: Floats, matrix: Floats | None = None) -> None:
        self.kernel = kernel
        self.patterns = patterns
        small = matrix is None and len(patterns) <= HELD_PATTERNS
        self._held = kernel.gram(patterns, patterns) if small else matrix
        self._last = np.empty(0), np.empty(0)
        self._columns: Columns | None = None

    def part(self, patterns: Indices, budget: int, rough: bool) -> "Gram":
        if self._held is not None:
            whole = len(patterns) == len(self.patterns)
            return (
                self
                if whole
                else Gram(self.kernel, self.patterns[patterns], self.block(patterns, patterns))
            )
        from expfam_cvx.spaces import columns  # loads Numba

        part = Gram(self.kernel.rough() if rough else self.kernel, self.patterns[patterns])
        part._columns = columns.Columns(part.kernel, part.patterns, budget) if budget else None
        return part

    @property
    def matrix(self) -> Floats:
        """The whole of K."""
        if self._held is not None:
            return self._held
        require_gram_memory(len(self.patterns))
        return self.kernel.gram(self.patterns, self.patterns)

    @cached_property
    def diagonal(self) -> Floats:
        held = self._held
        return np.abs(self.kernel.diagonal(self.patterns) if held is None else held.diagonal())

    @cached_property
    def factor(self) -> Factor:
        return Factor(pivoted_cholesky(self.matrix)[0])

    def expand(self, coefficients: Floats) -> Floats:
        return coefficients

    def outputs(self, theta: Floats) -> Floats:
        if self._held is not None:
            return self._held @ theta
        # The margins, the norm and the certificate all ask for the same costly product.
        last_theta, outputs = self._last
        if not np.array_equal(theta, last_theta):
            used = np.flatnonzero(theta.any(axis=1))
            if self._columns is None:
                outputs = self.kernel.times(self.patterns, self.patterns[used], theta[used])
            else:
                outputs = self._columns.times(used, theta[used])
            self._last = theta.copy(), outputs
        return outputs

    def pairing(self, theta: Floats) -> Floats:
        return self.outputs(theta)

    def block(self, rows: Indices, columns: Indices) -> Floats:
        if self._held is not None:
            return self._held[np.ix_(rows, columns)]
        return self.kernel.gram(self.patterns[rows], self.patterns[columns])

    def noise(self, theta: Floats) -> Floats:
        eps = float(np.finfo(self.kernel.dtype).eps)
        return eps * np.outer(np.sqrt(self.diagonal), np.sqrt(self.diagonal @ theta**2))

    def vanishes(self, coefficients: Floats, sizes: Floats, roundings: float = 64) -> bool:
        squared_norm = np.vdot(coefficients, self.outputs(coefficients))
        return bool(squared_norm <= roundings * EPS * (self.diagonal @ sizes**2))


def require_gram_memory(n_patterns: int) -> None:
    """Refuse a Gram matrix that cannot be held and factored."""
    require_memory(
        4 * 8 * n_patterns**2,
        f"The whole {n_patterns:,} x {n_patterns:,} Gram matrix",
        "Use fewer rows, or a built-in positive semidefinite kernel with solver='native'.",
    )


def checked_gram(gram: Floats, rows: Indices) -> Floats:
    """The block of `gram` on `rows`, once it is known to be symmetric and positive semidefinite."""
    gram = gram[np.ix_(rows, rows)]
    asymmetry = np.abs(gram - gram.T)
    if asymmetry.max() > 1e-10 * np.abs(gram).max():
        i, j = np.unravel_index(asymmetry.argmax(), gram.shape)
        raise KernelError(
            f"The Gram matrix is not symmetric: K[{rows[i]}, {rows[j]}] is {float(gram[i, j])}, "
            f"but K[{rows[j]}, {rows[i]}] is {float(gram[j, i])}. "
            "If that is rounding, pass (K + K.T) / 2."
        )
    gram = (gram + gram.T) / 2
    least, greatest = np.linalg.eigvalsh(gram)[[0, -1]]
    if least < -8 * len(gram) * EPS * greatest:
        rounded = -least < 1e-5 * greatest
        way_out = (
            "That looks like rounding: compute the matrix in float64 and keep all its digits, "
            f"or add {-2 * least:.2g} to its diagonal."
            if rounded
            else "Use a positive semidefinite kernel, such as RBF."
        )
        raise KernelError(
            f"The Gram matrix is indefinite, so the problem is not convex: its least eigenvalue is "
            f"{least:.3g}, and its greatest is {greatest:.3g}. {way_out}"
        )
    return gram
