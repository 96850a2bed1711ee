"""Do different statements of a problem have the same optimum?"""

from expfam_cvx.analysis.compare.comparison import Comparison, compare
from expfam_cvx.analysis.compare.rows import ComparisonRow

__all__ = ["Comparison", "ComparisonRow", "compare"]
