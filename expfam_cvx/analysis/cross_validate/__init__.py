"""The held-out error along a parameter."""

from expfam_cvx.analysis.cross_validate.cross_validation import CrossValidation, cross_validate

__all__ = ["CrossValidation", "cross_validate"]
