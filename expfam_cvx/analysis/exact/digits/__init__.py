"""Optima to any number of digits, proved in ball arithmetic. docs/exact.md has the theorems."""

from expfam_cvx.analysis.exact.digits.rising import check_digits, in_balls, in_decimals

__all__ = ["check_digits", "in_balls", "in_decimals"]
