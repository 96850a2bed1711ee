"""A problem as a cvxpy statement, in each of its forms, and the solved statement as a point."""

from expfam_cvx.formulations.reading import read_point
from expfam_cvx.formulations.statement import (
    Statement,
    default_form,
    derive,
    forms,
    formulate,
    require_form,
    state,
)

__all__ = [
    "Statement",
    "default_form",
    "derive",
    "forms",
    "formulate",
    "read_point",
    "require_form",
    "state",
]
