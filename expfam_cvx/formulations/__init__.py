"""A problem as a cvxpy statement, in each of its forms, and the solved statement as a point."""

from expfam_cvx.formulations.reading import best_rho, read_point
from expfam_cvx.formulations.statement import (
    Statement,
    Writer,
    default_form,
    forms,
    formulate,
    require_form,
    state,
)

__all__ = [
    "Statement",
    "Writer",
    "best_rho",
    "default_form",
    "forms",
    "formulate",
    "read_point",
    "require_form",
    "state",
]
