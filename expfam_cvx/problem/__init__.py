"""What to solve, checked once, and the conventions in which its answers are given."""

from expfam_cvx.problem.problem import (
    Problem,
    absent_classes,
    of_checked,
    posed,
    require_problem,
    restated,
    with_columns,
    with_kernel,
    without_structure,
)

__all__ = [
    "Problem",
    "absent_classes",
    "of_checked",
    "posed",
    "require_problem",
    "restated",
    "with_columns",
    "with_kernel",
    "without_structure",
]
