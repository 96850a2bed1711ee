"""One unknown function of a statement, in fractions.

Its *unknowns* are the weights w of some `basis`, and then its free intercepts. All that a statement
can say of it is linear in those, but for |theta|^2, which is a quadratic form in w.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from expfam_cvx._support.arrays import Indices
from expfam_cvx.solvers.exact.arithmetic import (
    Numbers,
    independent_rows,
    least_norm,
    product,
    times,
)
from expfam_cvx.solvers.exact.rational_problem import RationalProblem
from expfam_cvx.solvers.exact.typed_numbers import Reading
from expfam_cvx.statements.usage import NOWHERE, Usage


def needs_kernel(usage: Usage) -> bool:
    return usage.is_used or usage.reads("diagonal")


class _Unused(RationalProblem):
    """The data of a function whose theta is zero under any kernel, which so may be zero too."""

    @cached_property
    def gram(self) -> Numbers:
        return self.kernel_at(self.points, self.points)

    def kernel_at(self, left: Numbers, right: Numbers) -> Numbers:
        return np.full((len(left), len(right)), fmpq(0))

    @property
    def readings(self) -> list[Reading]:
        return self.target_readings


class Fit(NamedTuple):
    """The numbers of one function."""

    alpha: Numbers
    theta: Numbers | None
    """Only where it was solved for, and so may have no expansion."""
    b: Numbers


class RationalFunction:
    def __init__(self, data: RationalProblem, usage: Usage) -> None:
        self.usage = usage
        self.data = data if needs_kernel(usage) else _Unused(data.problem, usage.sample)
        self._is_in_theta = usage.uses("theta") and not usage.uses("alpha")
        """Whether w is theta. Otherwise it is alpha, on some of the patterns."""
        axes = self.data.layout.zero_sum_axes()
        self._axes = axes if usage.sample.space.has_intercept else axes[:, :0]
        """The k intercepts in terms of the free ones, of which there may be none."""

    @property
    def size(self) -> int:
        return self._n_weights + self._axes.shape[1]

    @cached_property
    def basis(self) -> Numbers:
        """The functions that w weighs, at the patterns: features, or columns of K."""
        if self._is_in_theta:
            assert self.data.features is not None
            return self.data.features
        return self.data.gram[:, self._patterns]

    @cached_property
    def entries(self) -> Numbers:
        """How each entry depends on the unknowns, which are the last axis."""
        layout = self.data.layout
        with_own = self.usage.has_scores
        on_w = layout.on_weights(self.basis, of_alpha=not self._is_in_theta, with_own=with_own)
        return np.concatenate([on_w, layout.on_intercepts(with_own=with_own) @ self._axes], axis=2)

    def meanings(self) -> Iterator[tuple[Indices, Any]]:
        """Canonical variables that stand for something of it, and their rows on the unknowns."""
        usage = self.usage
        for columns in map(usage.entry_columns, (False, True)):
            is_there = columns != NOWHERE
            yield columns[is_there], self.entries[is_there]
        on_w, on_b = np.split(np.eye(self.size, dtype=object), [self._n_weights])
        if usage.uses("b"):
            yield usage.columns("b"), self._axes @ on_b
        if usage.uses("norm"):  # it has no rational root, so the prior comes from `squared_norm`
            yield usage.columns("norm"), 0
        if usage.uses("alpha", "theta"):
            yield usage.columns("theta" if self._is_in_theta else "alpha").ravel(), on_w
        if usage.uses("alpha") and usage.uses("theta"):
            assert self.data.features is not None
            of_alpha = np.kron(self.data.features[self._patterns].T, self.data.mixing.T)
            yield usage.columns("theta").ravel(), product(of_alpha, on_w)

    @cached_property
    def squared_norm(self) -> Numbers:
        """|theta|^2, as a quadratic form in the unknowns."""
        mixing = self.data.mixing
        form = np.zeros((self.size, self.size), dtype=object)
        w = slice(self._n_weights)
        if self._is_in_theta:
            form[w, w] = np.eye(self._n_weights, dtype=object)
        else:
            form[w, w] = np.kron(self.basis[self._patterns], mixing @ mixing.T)
        return form

    def intercepts(self, unknowns: Numbers) -> Numbers:
        """All k of them."""
        return times(self._axes, unknowns[self._n_weights :])

    def fit(self, unknowns: Numbers, pull: Numbers) -> Fit:
        """`pull` is the whole statement's, on each entry."""
        mixing = self.data.mixing
        w = unknowns[: self._n_weights].reshape(self.basis.shape[1], -1)
        b = self.intercepts(unknowns)
        if self._is_in_theta:
            return Fit(self._expansion(product(self.basis, w), pull), w, b)
        if not self.usage.uses("alpha"):
            return Fit(self._expansion(product(self.basis, w @ mixing), pull), None, b)
        of_points = np.full((len(self.basis) - len(w), len(mixing)), fmpq(0))
        return Fit(np.vstack([w, of_points]), None, b)

    def unknowns_of(self, alpha: Numbers, b: Numbers) -> Numbers:
        """Those of an expansion, and of k intercepts that sum to zero. w is not theta."""
        w = least_norm(self.basis, self.data.outputs(alpha))
        return np.append(w, b[: self._axes.shape[1]])

    def _expansion(self, outputs: Numbers, pull: Numbers) -> Numbers:
        """The alpha of some outputs, as `solve` has it: a multiple of v, or else the shortest."""
        data = self.data
        of_v = data.layout.alpha_of(pull)
        along = data.outputs(of_v @ data.mixing)
        factor = (outputs * along).sum() / ((along * along).sum() or 1)
        if (outputs == along * factor).all():
            return of_v * factor
        return least_norm(data.mixing.T, least_norm(data.gram, outputs).T).T

    @cached_property
    def _patterns(self) -> Indices:
        """Those of the rows, if the statement speaks of alpha. Otherwise independent ones do."""
        gram = self.data.gram
        if self.usage.uses("alpha"):
            return np.arange(len(self.usage.sample.of_data.patterns))
        return independent_rows(gram) if gram.any() else np.arange(1)

    @property
    def _n_weights(self) -> int:
        of_alpha, of_theta = self.data.mixing.shape
        return self.basis.shape[1] * (of_theta if self._is_in_theta else of_alpha)
