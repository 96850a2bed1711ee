"""The loss of any convex statement, from cvxpy's canonical form of it."""

from expfam_cvx.losses.general.canonical import Canonical
from expfam_cvx.losses.general.loss import General

__all__ = ["Canonical", "General"]
