"""The dual of a statement, derived from it step by step."""

from expfam_cvx.course.derivation.steps import Derivation, derive_dual

__all__ = ["Derivation", "derive_dual"]
