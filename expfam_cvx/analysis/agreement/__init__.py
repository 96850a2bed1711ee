"""Do different statements of a problem have the same optimum?"""

from expfam_cvx.analysis.agreement.comparison import Comparison, compare
from expfam_cvx.analysis.agreement.rows import ComparisonRow

__all__ = ["Comparison", "ComparisonRow", "compare"]
