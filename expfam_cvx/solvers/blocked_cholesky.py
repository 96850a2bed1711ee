"""A Cholesky factor in strips of rows, for matrices that are too large for one call of LAPACK.

Problem: L L' = A, for a positive definite A that is given a strip at a time. Only the triangle is
held, every core works, and the work can be stopped between any two blocks of columns.

Invariant: after a block of columns, every strip holds L as far as that block, and A beyond it.
A diagonal block of L is kept only as its inverse, so that the solves are products of matrices.

Termination: after one pass over the blocks, or at the first that is not positive definite.

Source: Golub and Van Loan, Matrix Computations (2013), section 4.2, on block Cholesky.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import lapack

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.threads import in_parallel

N_STRIPS = 16
"""Enough to share among the cores. The half of a diagonal block that is wasted is then small."""
LEAST_HEIGHT, MOST_HEIGHT = 192, 384
"""Lower strips make slow products, and higher ones leave more to one core's LAPACK. Tuned."""


class Cholesky:
    """L L' = a matrix, of which `strip(rows)` gives some rows, as far as their diagonal block."""

    def __init__(self, strip: Callable[[slice], Floats], size: int) -> None:
        height = int(np.clip(size // N_STRIPS, LEAST_HEIGHT, MOST_HEIGHT))
        self._parts = [slice(top, min(top + height, size)) for top in range(0, size, height)]
        self._strips: dict[int, Floats] = {}
        self._inverses: list[Floats] = []

        def fill(index: int) -> None:
            self._strips[index] = strip(self._parts[index])

        in_parallel(fill, range(len(self._parts))[::-1])  # the longest first
        for index, part in enumerate(self._parts):
            known, block = np.hsplit(self._strips[index], [part.start])
            root, failed = lapack.dpotrf(block - known @ known.T, lower=True)
            if failed:
                return
            self._inverses.append(lapack.dtrtri(root, lower=True)[0].astype(block.dtype))
            in_parallel(partial(self._eliminate, index), range(index + 1, len(self._parts)))

    @property
    def is_complete(self) -> bool:
        """False if the matrix was not positive definite."""
        return len(self._inverses) == len(self._parts)

    def forward(self, right: Floats) -> Floats:
        """The solution of L x = right."""
        x = right.astype(self._inverses[0].dtype)
        for index, part in enumerate(self._parts):
            known = self._strips[index][:, : part.start]
            x[part] = self._inverses[index] @ (x[part] - known @ x[: part.start])
        return x

    def backward(self, right: Floats) -> Floats:
        """The solution of L' x = right."""
        x = right.astype(self._inverses[0].dtype)
        for index, part in reversed(list(enumerate(self._parts))):
            x[part] = self._inverses[index].T @ x[part]
            x[: part.start] -= self._strips[index][:, : part.start].T @ x[part]
        return x

    def _eliminate(self, index: int, below: int) -> None:
        """Turn one block of columns of a lower strip from A into L, in place."""
        part = self._parts[index]
        strip = self._strips[below]
        explained = strip[:, : part.start] @ self._strips[index][:, : part.start].T
        left = np.subtract(strip[:, part], explained, out=explained)
        np.matmul(left, self._inverses[index].T, out=strip[:, part])
