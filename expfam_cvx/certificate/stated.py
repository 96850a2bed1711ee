"""The certificate of an objective that is known only by its cvxpy programs."""

import numpy as np

from expfam_cvx.certificate.gap import Certificate
from expfam_cvx.formulations import Statement
from expfam_cvx.point import Point


def certify_stated(statement: Statement, point: Point) -> Certificate:
    """The solver's value, with no proof."""
    value, nothing = float(statement.cvxpy_problem.value), np.inf
    return Certificate(value, -nothing, nothing, 0.0, nothing, nothing, nothing, "uncertified")
