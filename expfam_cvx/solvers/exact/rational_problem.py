"""A typed problem whose kernel is evaluated in fractions, and when that is possible."""

from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq_mat

from expfam_cvx._support.arrays import Indices
from expfam_cvx._support.limits import require_memory
from expfam_cvx.errors import KernelError
from expfam_cvx.expansion import CodedLayout
from expfam_cvx.kernels import JointFeatures, Kernel
from expfam_cvx.objectives import name_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact.arithmetic import (
    Numbers,
    Whole,
    as_fmpqs,
    as_fractions,
    as_matrix,
    entries,
    is_semidefinite,
    product,
    whole,
)
from expfam_cvx.solvers.exact.germs import Germ, letter_of
from expfam_cvx.solvers.exact.typed_problem import TypedProblem

BYTES_PER_ENTRY = 400
"""A rough allowance: an entry of the Hessian is a Python object, and a few copies are held."""
NOT_SEMIDEFINITE = (
    "Taken exactly, the Gram matrix is not symmetric and positive semidefinite. If that is only "
    "rounding, give its entries as short decimals or Fractions, or give the points and a "
    "built-in kernel."
)
IRRATIONAL = (
    "is not known to be rational on rational data, as Linear, Polynomial and Precomputed are, so "
    "there are no fractions to find."
)


def obstacle(problem: Problem) -> str | None:
    """Why the optimum of a closed form is not rational, if it is not."""
    loss = posed(problem).loss
    if loss.is_likelihood:
        return (
            f"{name_of(problem.objective)} is not quadratic: its optimality conditions hold "
            "exponentials, so its optimum is not rational."
        )
    if loss.scale is None:
        return f"{name_of(problem.objective)} has no prior, so its dual does not give the weights."
    return None if has_rational_kernel(problem) else f"The kernel {problem.kernel!r} {IRRATIONAL}"


def has_rational_kernel(problem: Problem) -> bool:
    return isinstance(problem.kernel, JointFeatures) or posed(problem).base_kernel.is_rational


class RationalProblem(TypedProblem):
    """Arrays that solving reads hold fmpq."""

    @cached_property
    def gram(self) -> Numbers:
        rows = self.layout.shape[0]
        n_bytes = BYTES_PER_ENTRY * (rows * self.layout.n_classes) ** 2
        require_memory(n_bytes, f"Exact arithmetic on {rows:,} points", "Use solve.")
        if self.features is not None:  # this spares a Fraction for each entry
            return product(self.features, self.features.T)
        gram = self.kernel_at(self.points, self.points)
        is_known = self.kernel is None or self.kernel.is_psd
        if not is_known and not ((gram == gram.T).all() and is_semidefinite(gram)):
            raise KernelError(NOT_SEMIDEFINITE)
        return gram

    def kernel_at(self, left: Numbers, right: Numbers) -> Numbers:
        return rational_gram(self.kernel, left, right)

    def product(self, left: Numbers, right: Numbers) -> Numbers:
        return product(left, right)

    def outputs(self, coefficients: Numbers) -> Numbers:
        if self._matrix is None or letter_of(coefficients):
            return product(self.gram, coefficients)
        return entries(self._matrix * as_matrix(coefficients))

    def theta(self, alpha: Numbers) -> Numbers | None:
        return None if self.features is None else product(self.features.T, alpha @ self.mixing)

    @cached_property
    def features(self) -> Numbers | None:
        """phi on the patterns, where it is explicit and rational."""
        return self.features_at(self.points)

    def whole_inner_products(self, among: Indices) -> Whole:
        """`inner_products` among some entries, from K and the code in whole numbers."""
        gram = whole(self.gram)
        code = self.layout.code if isinstance(self.layout, CodedLayout) else self.mixing
        unit = whole(code).denominator
        layout = self.layout.in_numbers(lambda table: whole(table * unit).numerators)
        products = layout.inner_products(gram.numerators, among, among)
        return Whole(products, gram.denominator * unit**2)

    @cached_property
    def _matrix(self) -> fmpq_mat | None:
        """Handing K to FLINT takes longer than a product with it does."""
        return None if letter_of(self.gram) else as_matrix(self.gram)


def rational_gram(kernel: Kernel | None, left: Numbers, right: Numbers) -> Numbers:
    """A kernel that is rational between two tables of Fractions, as fmpq."""
    if kernel is None:
        return product(left, right.T)
    try:
        gram = np.asarray(kernel.gram(left.view(_QuickProducts), right.view(_QuickProducts)))
    except (TypeError, ValueError) as error:
        raise KernelError(
            f"{kernel!r} says is_rational, but its gram fails on arrays of Fractions: {error}"
        ) from error
    if not all(isinstance(value, int | Fraction | Germ) for value in gram.flat):
        raise KernelError(f"{kernel!r} says is_rational, but its gram returns floats.")
    return as_fmpqs(gram)


class _QuickProducts(np.ndarray[Any, Any]):
    """Fractions whose matrix products FLINT computes, far faster than NumPy's loop on objects."""

    def __matmul__(self, other: Any) -> Any:
        if self.ndim != 2 or np.ndim(other) != 2 or other.dtype != object:
            return np.asarray(self) @ other
        return as_fractions(product(self, other))
