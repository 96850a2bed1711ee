"""Optima in fractions, found by pivoting and proved in rational arithmetic."""

from expfam_cvx.analysis.exact.exact_solution import ExactSolution, exact

__all__ = ["ExactSolution", "exact"]
