"""Whether there is an optimum, with a checked proof where there is none."""

from expfam_cvx.solvers.existence.decision import require_optimum

__all__ = ["require_optimum"]
