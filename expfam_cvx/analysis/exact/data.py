"""A problem with every number a rational."""

from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.inputs import map_numbers
from expfam_cvx._support.limits import require_memory
from expfam_cvx.analysis.exact.arithmetic import (
    as_fmpqs,
    as_fractions,
    is_semidefinite,
    product,
    whole,
)
from expfam_cvx.analysis.exact.monomials import monomials
from expfam_cvx.analysis.exact.pivoting import Numbers
from expfam_cvx.analysis.exact.typed import (
    count_rounded,
    typed_columns,
    typed_number,
    typed_together,
)
from expfam_cvx.errors import InputError, KernelError
from expfam_cvx.kernels import JointFeatures, Kernel, Polynomial
from expfam_cvx.objectives import DualStructure
from expfam_cvx.problem import Problem
from expfam_cvx.spaces import CodedLayout


def obstacle(problem: Problem) -> str | None:
    """Why the optimum of `problem` is not rational, if it is not."""
    name, structure = type(problem.objective).__name__, problem.structure
    if structure is None or structure.signed or structure.slope or structure.diagonal:
        return f"{name} gives no structure, so its optimality conditions are not known. Use solve."
    if structure.entropy or structure.scale is None:
        return (
            f"{name} is not quadratic: its optimality conditions hold exponentials, so its optimum "
            "is not rational. Use solve, or a margin objective such as SoftMargin."
        )
    if not (isinstance(problem.kernel, JointFeatures) or problem.base_kernel.is_rational):
        return (
            f"The kernel {problem.kernel!r} is not known to be rational on rational data, so there "
            "are no fractions to find. Use solve, a Linear or Polynomial kernel, or a rational "
            "Gram matrix with Precomputed."
        )
    return None


class RationalProblem:
    """The rows of positive weight as they were typed. Arrays that solving reads hold fmpq."""

    def __init__(self, problem: Problem) -> None:
        if reason := obstacle(problem):
            raise InputError(reason)
        self.problem, self.layout, rows = problem, problem.layout, problem.rows
        entries = self.layout.shape[0] * self.layout.n_classes
        require_memory(400 * entries**2, f"Exact arithmetic on {len(rows):,} rows", "Use solve.")
        self._floats = self._table(rows)
        self._read = typed_together if problem.base_kernel.is_precomputed else typed_columns
        self.points = self._read(self._floats)
        """The rows of X as Fractions; for joint features, the rows of phi."""
        self._weights = typed_together(problem.weights)
        self.weights: Numbers = as_fmpqs(self._weights)
        self.mixing: Numbers = as_fmpqs(typed_together(self.layout.mixing))

    @cached_property
    def structure(self) -> DualStructure:
        objective = map_numbers(self.problem.objective, typed_number)
        structure = objective.structure(self._weights.sum())
        assert structure is not None
        return map_numbers(structure, typed_number)

    @cached_property
    def kernel(self) -> Kernel | None:
        """The kernel with Fractions for parameters; None for joint features."""
        kernel = self.problem.kernel
        return map_numbers(kernel, self._parameter) if isinstance(kernel, Kernel) else None

    @cached_property
    def gram(self) -> Numbers:
        """K among the patterns, proved positive semidefinite unless it is so by construction."""
        gram = self._against_patterns(self.points)
        if self.kernel is None:
            return gram
        if not all(isinstance(value, int | Fraction) for value in gram.flat):
            raise KernelError(f"{self.kernel!r} says is_rational, but its gram returns floats.")
        if not self.kernel.is_psd and not ((gram == gram.T).all() and is_semidefinite(gram)):
            raise KernelError(
                "Taken exactly, the Gram matrix is not symmetric and positive semidefinite; it is "
                "so only to within rounding. Give its entries as short decimals or Fractions, or "
                "give the points and a Linear or Polynomial kernel."
            )
        return as_fmpqs(gram)

    @cached_property
    def features(self) -> Numbers | None:
        """phi on the patterns, where it is explicit and rational."""
        if self.kernel is None:
            return self.points
        if self.problem.space.features is None:
            return None
        terms = monomials(self.kernel, self.points.shape[1]) or []
        roots = [term.rational_root() for term in terms]
        if not roots or None in roots:
            return None
        return np.column_stack([term.at(self.points) for term in terms]) * np.array(roots)

    @property
    def n_rounded(self) -> int:
        return count_rounded(self._floats, self.points)

    def scores(self, alpha: Numbers) -> Numbers:
        """Each class's score before intercepts, on all the caller's rows, whatever their weight."""
        problem = self.problem
        scores = np.empty((len(problem.X), self.layout.n_classes), dtype=object)
        scores[problem.rows] = self._scores(self.gram, alpha)
        if len(absent := np.flatnonzero(problem.sample_weight == 0)):
            # They are read with the others, but have no say in how the others are read.
            points = self._read(np.vstack([self._floats, self._table(absent)]))[len(self.points) :]
            scores[absent] = self._scores(self._against_patterns(points), alpha)
        return scores

    def hessian(self) -> tuple[Numbers, int]:
        """Q with |v(a)|^2 = a' Q a, as whole numbers and their denominator."""
        layout, (gram, denominator) = self.layout, whole(self.gram)
        rows = np.arange(layout.shape[0]).repeat(layout.shape[1])
        own, rival = layout.own[rows], layout.rivals.ravel()
        if not isinstance(layout, CodedLayout):
            first = rows * layout.n_classes
            return _between_differences(gram, first + own, first + rival), denominator
        among_classes, divisor = whole(self._code @ self._code.T)
        among_entries = _between_differences(among_classes, own, rival)
        return gram[np.ix_(rows, rows)] * among_entries, denominator * divisor

    def _table(self, rows: Indices) -> Floats:
        """What the kernel is given of some of the caller's rows."""
        problem, X = self.problem, self.problem.X[rows]
        if isinstance(problem.kernel, JointFeatures):
            return problem.base_kernel.features(self.layout.patterns(X))
        return X[:, problem.rows] if problem.base_kernel.is_precomputed else X

    def _against_patterns(self, points: Numbers) -> Numbers:
        if self.kernel is None:
            return product(points, self.points.T)
        left, right = points.view(_QuickProducts), self.points.view(_QuickProducts)
        return np.asarray(self.kernel.gram(left, right))

    def _scores(self, gram: Numbers, alpha: Numbers) -> Numbers:
        outputs = product(gram, alpha @ self.mixing)
        is_coded = isinstance(self.layout, CodedLayout)
        return outputs @ self._code.T if is_coded else self.layout.scores(outputs)

    @cached_property
    def _code(self) -> Numbers:
        assert isinstance(self.layout, CodedLayout)
        return as_fmpqs(typed_together(self.layout.code))

    def _parameter(self, value: float) -> Fraction:
        """A kernel's parameter. The float that gamma="scale" left stands for its exact formula."""
        problem = self.problem
        scaled = Polynomial(gamma="scale").resolved(problem.X[problem.rows], problem.weights)
        if isinstance(value, Fraction) or value != scaled.gamma:
            return typed_number(value)
        shares = self._weights / self._weights.sum()
        mean = shares @ self.points.sum(axis=1) / self.points.shape[1]
        spread = shares @ ((self.points - mean) ** 2).sum(axis=1)
        return 1 / spread if spread else typed_number(value)


class _QuickProducts(np.ndarray[Any, Any]):
    """Fractions whose matrix products FLINT computes, far faster than NumPy's loop on objects."""

    def __matmul__(self, other: Any) -> Any:
        if self.ndim != 2 or np.ndim(other) != 2 or other.dtype != object:
            return np.asarray(self) @ other
        return as_fractions(product(self, other))


def _between_differences(gram: Numbers, plus: Any, minus: Any) -> Numbers:
    """The inner products of the vectors `plus` less `minus`, from those of the vectors."""
    half = gram[plus] - gram[minus]
    return half[:, plus] - half[:, minus]
