"""Optima in fractions, or in decimals with any number of digits, and their proofs."""

from expfam_cvx.analysis.exact.dispatch import exact
from expfam_cvx.analysis.exact.exact_solution import ExactSolution

__all__ = ["ExactSolution", "exact"]
