"""A basis known only through its kernel, and the check that a Gram matrix is one."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import lapack

from expfam_cvx._support.arrays import EPS, Floats, Indices
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.rounding import UNIT, Enclosure, SplitFactor
from expfam_cvx._support.sparse import used_columns
from expfam_cvx.errors import KernelError
from expfam_cvx.expansion.basis import VANISHING_ROUNDINGS, Factor, pivoted_cholesky
from expfam_cvx.kernels import Kernel, balls
from expfam_cvx.kernels.kernel import Envelope
from expfam_cvx.kernels.tiles import strips

if TYPE_CHECKING:
    from expfam_cvx.expansion.columns import Columns

HELD_PATTERNS = 500
"""Up to this many patterns K is computed once. Beyond, compiled code computes it as needed."""
ASYMMETRY = 1e-10
"""Of K's largest entry. Summing in another order in float64 makes far less."""
LOOKS_ROUNDED = 1e-5
"""Of the greatest eigenvalue. Single precision, or six printed digits, can make so much."""
INDEFINITE_ROUNDINGS = 8
"""For each row, so many roundings of the greatest eigenvalue may be missing from the least."""
MATRICES_HELD = 4
"""K, and the copies that checking or factoring it makes."""


class Gram:
    """The kernel expansion over patterns: theta holds the representer theorem's coefficients."""

    def __init__(self, kernel: Kernel, patterns: Floats, matrix: Floats | None = None) -> None:
        self.kernel = kernel
        self.patterns = patterns
        small = matrix is None and len(patterns) <= HELD_PATTERNS
        self._held = kernel.gram(patterns, patterns) if small else matrix
        self._last = np.empty(0), Enclosure(np.empty(0), np.inf)
        self._columns: Columns | None = None
        self._balls: tuple[Indices, Any] = np.empty(0, np.intp), None

    def part(self, patterns: Indices, budget: int, rough: bool) -> "Gram":
        if self._held is not None:
            if len(patterns) == len(self.patterns):
                return self
            return Gram(self.kernel, self.patterns[patterns], self.block(patterns, patterns))
        from expfam_cvx.expansion import columns  # loads Numba

        kept = self.patterns if len(patterns) == len(self.patterns) else self.patterns[patterns]
        part = Gram(self.kernel.rough() if rough else self.kernel, kept)
        part._columns = columns.Columns(part.kernel, part.patterns, budget) if budget else None
        return part

    @property
    def is_compiled(self) -> bool:
        """Whether K is computed as needed, by code that also works in single precision."""
        return self._held is None and self.kernel.rough() is not self.kernel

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
    def envelope(self) -> Envelope:
        if balls.has_formula(self.kernel):
            return self.kernel.envelope(self.patterns)
        return Envelope(self.diagonal, np.zeros(len(self.patterns)))

    @cached_property
    def roots(self) -> Floats:
        """|K_ij| <= roots_i roots_j."""
        return np.sqrt(self.envelope.size)

    @cached_property
    def factor(self) -> Factor:
        return Factor(pivoted_cholesky(self.matrix)[0])

    def expand(self, coefficients: Floats) -> Floats:
        return coefficients

    def outputs(self, theta: Floats) -> Floats:
        if self._held is not None:
            return self._held @ theta
        return self._product(theta).value

    def _product(self, theta: Floats) -> Enclosure:
        """The margins, the norm and the certificate all ask for the same costly product."""
        last_theta, product = self._last
        if not np.array_equal(theta, last_theta):
            if self._columns is None:
                used = np.flatnonzero(theta.any(axis=1))
                product = self.kernel.bounded_outputs(self.patterns, used, theta[used])
            else:
                product = Enclosure(self._columns.times(theta, self.roots), np.inf)
            self._last = theta.copy(), product
        return product

    def pairing(self, theta: Floats) -> Floats:
        return self.outputs(theta)

    def block(self, rows: Indices, columns: Indices) -> Floats:
        if self._held is not None:
            return self._held.take(rows, axis=0).take(columns, axis=1)
        block = np.empty((len(rows), len(columns)), self.kernel.dtype)
        if self._columns is None:
            new = np.arange(len(rows))
        else:
            new = self._columns.copy(block, rows, columns)
        self.kernel.fill(block, new, self.patterns[rows[new]], self.patterns[columns])
        return block

    def error(self, theta: Floats) -> Floats:
        size, error = self.envelope
        n_terms = int(np.count_nonzero(theta if theta.shape[1] == 1 else theta.any(axis=1)))
        in_sum = Envelope(size, error + n_terms * UNIT * size)
        beforehand = in_sum.effect(in_sum, theta)
        if self._held is not None:
            return beforehand
        return np.asarray(np.minimum(beforehand, self._product(theta).error))

    def enclosed(self, theta: Floats, patterns: Indices) -> Enclosure:
        used = np.flatnonzero(theta.any(axis=1))
        if self._held is None and len(used):
            return self.kernel.enclosed_times(
                self.patterns[patterns], self.patterns[used], theta[used]
            )
        value, error = np.zeros((2, len(patterns), theta.shape[1]))
        if len(used):
            factor = SplitFactor(theta[used])
            for rows in strips(len(patterns), len(used)):
                value[rows], error[rows] = factor.times(self.block(patterns[rows], used))
        return Enclosure(value, error + self.envelope.effect(self.envelope, theta)[patterns])

    def in_balls(self, patterns: Indices) -> Any:
        """The true K among some patterns, at the working precision of the first such request."""
        last, block = self._balls
        if np.array_equal(last, patterns):
            return block
        if balls.has_formula(self.kernel):
            points = used_columns(self.patterns[patterns])
            block = balls.gram(self.kernel, points, points)
        else:
            block = balls.as_matrix(self.block(patterns, patterns))
        if len(patterns) <= HELD_PATTERNS:
            self._balls = patterns, block
        return block

    def noise(self, theta: Floats) -> Floats:
        """n roundings typically add up to sqrt(n) of them."""
        eps = float(np.finfo(self.kernel.dtype).eps)
        size, error = self.envelope
        typical = np.maximum(eps * self.diagonal, np.sqrt(UNIT * size) * np.sqrt(error))
        return np.sqrt(typical)[:, None] * np.sqrt(typical @ theta**2)

    def vanishes(
        self, coefficients: Floats, sizes: Floats, roundings: float = VANISHING_ROUNDINGS
    ) -> bool:
        squared_norm = np.vdot(coefficients, self.outputs(coefficients))
        return bool(squared_norm <= roundings * EPS * (self.diagonal @ sizes**2))


def require_gram_memory(n_patterns: int) -> None:
    """Refuse a Gram matrix that cannot be held and factored."""
    require_memory(
        MATRICES_HELD * 8 * n_patterns**2,
        f"The whole {n_patterns:,} x {n_patterns:,} Gram matrix",
        "Use fewer points, or a built-in positive semidefinite kernel with solver='native' "
        "(--solver native).",
    )


def checked_gram(gram: Floats, rows: Indices) -> Floats:
    """The block of `gram` on `rows`, once it is known to be symmetric and positive semidefinite."""
    gram = gram[np.ix_(rows, rows)]
    asymmetry = np.abs(gram - gram.T)
    if asymmetry.max() > ASYMMETRY * np.abs(gram).max():
        i, j = np.unravel_index(asymmetry.argmax(), gram.shape)
        raise KernelError(
            f"The Gram matrix is not symmetric: K[{rows[i]}, {rows[j]}] is {float(gram[i, j])}, "
            f"but K[{rows[j]}, {rows[i]}] is {float(gram[j, i])}. "
            "If that is rounding, pass (K + K.T) / 2."
        )
    gram = (gram + gram.T) / 2
    if _has_cholesky_factor(gram):
        return gram
    least, greatest = np.linalg.eigvalsh(gram)[[0, -1]]
    if least < -INDEFINITE_ROUNDINGS * len(gram) * EPS * greatest:
        rounded = -least < LOOKS_ROUNDED * greatest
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


def _has_cholesky_factor(gram: Floats) -> bool:
    """A test ten times cheaper than the eigenvalues, with at most half their room for rounding."""
    below_greatest = max(gram.diagonal().max(), gram.sum() / len(gram))
    shifted = gram.copy()
    shifted.flat[:: len(gram) + 1] += INDEFINITE_ROUNDINGS / 2 * len(gram) * EPS * below_greatest
    return bool(lapack.dpotrf(shifted.T, overwrite_a=True, clean=False)[1] == 0)
