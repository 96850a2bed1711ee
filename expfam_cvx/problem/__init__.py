"""What to solve, checked once, and the conventions in which its answers are given."""

from expfam_cvx.problem.record import Coding, Problem, require_problem, with_columns

__all__ = ["Coding", "Problem", "require_problem", "with_columns"]
