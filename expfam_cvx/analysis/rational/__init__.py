"""Optima in fractions, found by pivoting and proved in rational arithmetic."""

from expfam_cvx.analysis.rational.exact_solution import ExactSolution, exact

__all__ = ["ExactSolution", "exact"]
