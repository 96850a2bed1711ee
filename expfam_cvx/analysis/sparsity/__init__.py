"""Which rows an answer rests on, and which it could do without."""

from expfam_cvx.analysis.sparsity.inspection import Sparsity, sparsity

__all__ = ["Sparsity", "sparsity"]
