"""Keep the columns of K that a large solve uses again and again, within a budget."""

import sys

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, frozen
from expfam_cvx._support.jit import jit
from expfam_cvx._support.limits import allowance
from expfam_cvx._support.threads import in_parallel
from expfam_cvx.kernels import Kernel
from expfam_cvx.kernels.tiles import strips

WHOLE_BYTES, WHOLE_SHARE = 2**26, 1 / 4
"""A costly K up to this size is computed whole, by halves, once this share is wanted at a time.

The support is then large, and most of the other columns would follow. Tuned.
"""


class Columns:
    """The least recently used columns make room. What does not fit is computed in tiles."""

    def __init__(self, kernel: Kernel, patterns: Floats, n_bytes: int) -> None:
        self.kernel = kernel
        self.patterns = patterns
        n_bytes = min(n_bytes, int(allowance() / 2))  # a solve may hold two of these
        n_slots = min(len(patterns), n_bytes // (np.dtype(kernel.dtype).itemsize * len(patterns)))
        self._values = np.empty((n_slots, len(patterns)), kernel.dtype)  # free until it is filled
        self._slot = np.full(len(patterns), -1)
        self._last_use = np.zeros(n_slots, dtype=int)
        self._clock = 0
        self._uses_left = np.full(len(patterns), kernel.uses_to_keep(patterns))
        fits_whole = n_slots == len(patterns) and self._values.nbytes <= WHOLE_BYTES
        self._may_fill_whole = fits_whole and kernel.is_costly(patterns)
        self._first: tuple[Floats, Floats] | None = None

    def times(self, theta: Floats, roots: Floats) -> Floats:
        """K @ theta, where |K_ij| <= roots_i roots_j.

        Multipliers on their caps stay there, so later products add only their change to the first.
        """
        if self._first is None:
            self._first = theta.copy(), frozen(self._afresh(theta))
            return self._first[1]
        first, of_first = self._first
        change = theta - first
        has_fewer_terms = np.count_nonzero(change) < np.count_nonzero(theta)
        keeps_digits = (roots @ np.abs(change)).sum() <= (roots @ np.abs(theta)).sum()
        if has_fewer_terms and keeps_digits:
            return of_first + self._afresh(change)
        return self._afresh(theta)

    def _afresh(self, theta: Floats) -> Floats:
        used = np.flatnonzero(theta.any(axis=1))
        coefficients = theta[used]
        self._expect(used)
        self._uses_left[used] -= 1
        self._admit(used[self._uses_left[used] <= 0])
        slots = self._slot[used]
        held = slots >= 0
        if not held.any():
            return self.kernel.outputs(self.patterns, used, coefficients)
        product = self._held_times(slots[held], coefficients[held])
        if not held.all():
            product += self.kernel.outputs(self.patterns, used[~held], coefficients[~held])
        return product

    def copy(self, block: Floats, rows: Indices, columns: Indices) -> Indices:
        """Fill in the rows of a block of K that are kept. Returns the places of the others."""
        self._expect(rows)
        if 2 * len(columns) >= len(self.patterns):  # most of each row must be computed anyway
            self._admit(np.unique(rows[self._uses_left[rows] <= 1]))
        slots = self._slot[rows]
        columns = columns.astype(np.uintp)  # Numba then need not look for negative indices
        held = np.flatnonzero(slots >= 0)
        in_parallel(
            lambda part: _gather(self._values, slots, columns, held[part], block),
            strips(len(held), len(columns)),
        )
        return np.flatnonzero(slots < 0)

    def _expect(self, wanted: Indices) -> None:
        """Compute all columns, if enough new ones are wanted."""
        n = len(self.patterns)
        if self._may_fill_whole and np.sum(self._slot[wanted] < 0) > WHOLE_SHARE * n:
            self.kernel.fill_own(self._values, self.patterns)
            self._slot = np.arange(n)

    def _admit(self, used: Indices) -> None:
        """Keep as many of these columns as fit, in the slots that were longest unused."""
        if not len(used):
            return
        self._clock += 1
        slots = self._slot[used]
        self._last_use[slots[slots >= 0]] = self._clock
        spare = np.argsort(self._last_use, kind="stable")[: len(self._values) - np.sum(slots >= 0)]
        new = used[slots < 0][: len(spare)]
        spare = spare[: len(new)]
        if self._last_use[spare].any():
            self._slot[np.isin(self._slot, spare)] = -1
        self._slot[new] = spare
        self._last_use[spare] = self._clock
        self.kernel.fill(self._values, spare, self.patterns[new], self.patterns)

    def _held_times(self, slots: Indices, coefficients: Floats) -> Floats:
        n_patterns = len(self.patterns)
        width = coefficients.shape[1]
        product = np.zeros((width, n_patterns))
        # A strip allocates nothing, so its size needs no limit.
        parts = strips(n_patterns, len(slots) // 4, most_entries=sys.maxsize)
        # BLAS reads each kept column once for all the outputs, which pays if most use it.
        if width > 2 and np.count_nonzero(coefficients) > coefficients.size / 2:
            weights = np.zeros((width, slots.max() + 1))
            weights[:, slots] = coefficients.T
            values = self._values[: weights.shape[1]]
            in_parallel(lambda part: np.matmul(weights, values[:, part], product[:, part]), parts)
            return product.T
        terms = [_in_fours(slots, column) for column in coefficients.T]

        def work(part: slice) -> None:
            for (rows, weights), out in zip(terms, product, strict=True):
                _combine(self._values, rows, weights, part.start, part.stop, out)

        in_parallel(work, parts)
        return product.T


def _in_fours(slots: Indices, weights: Floats) -> tuple[Indices, Floats]:
    """The terms that are not zero, padded to a multiple of four."""
    used = np.flatnonzero(weights)
    padding = used[:1].repeat(-len(used) % 4)
    return slots[np.append(used, padding)], np.append(weights[used], np.zeros(len(padding)))


@jit
def _combine(
    values: Floats, slots: Indices, weights: Floats, start: int, stop: int, out: Floats
) -> None:
    """out += weights @ values[slots] on a range of columns, four rows at a time."""
    target = out[start:stop]
    for i in range(0, len(slots), 4):
        p = values[slots[i]][start:stop]
        q = values[slots[i + 1]][start:stop]
        r = values[slots[i + 2]][start:stop]
        s = values[slots[i + 3]][start:stop]
        w0, w1, w2, w3 = weights[i : i + 4]
        for j in range(len(target)):
            target[j] += (w0 * p[j] + w1 * q[j]) + (w2 * r[j] + w3 * s[j])


@jit
def _gather(values: Floats, slots: Indices, columns: Indices, places: Indices, out: Floats) -> None:
    for i in places:
        source = values[slots[i]]
        target = out[i]
        for j in range(len(columns)):
            target[j] = source[columns[j]]
