"""On which data do two formulations differ?

hunting.py          the search, and its result
small_data.py       the data sets that are tried, and the steps that make one smaller
sides.py            a formulation's proved optimum on one of them
dual_as_primal.py   what lets the proofs of primals serve a dual
disputes.py         the proofs that two optima differ: in value, or in what they predict
excuses.py          how far a ridge, or the rounding of a statement's numbers, may move a value
"""

from expfam_cvx.analysis.counterexample.hunting import Counterexample, counterexample
from expfam_cvx.analysis.counterexample.sides import Optimum

__all__ = ["Counterexample", "Optimum", "counterexample"]
