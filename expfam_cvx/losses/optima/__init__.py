"""The set of all optima of a problem, worked out from any one of them."""

from expfam_cvx.losses.optima.base import NOT_EXACT, OptimalSet
from expfam_cvx.losses.optima.hinge import PrimalOptima

__all__ = ["NOT_EXACT", "OptimalSet", "PrimalOptima"]
