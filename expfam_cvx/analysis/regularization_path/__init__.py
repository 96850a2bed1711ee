"""The solutions of one problem along a parameter of its objective."""

from expfam_cvx.analysis.regularization_path.paths import RegularizationPath, regularization_path

__all__ = ["RegularizationPath", "regularization_path"]
