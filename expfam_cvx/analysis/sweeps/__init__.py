"""One problem along a parameter of its objective: its solutions, and its held-out error."""

from expfam_cvx.analysis.sweeps.cross_validation import CrossValidation, cross_validate
from expfam_cvx.analysis.sweeps.paths import RegularizationPath, regularization_path

__all__ = ["CrossValidation", "RegularizationPath", "cross_validate", "regularization_path"]
