"""The proof of an answer: a feasible primal and a feasible dual point whose values meet."""

from expfam_cvx.certificate.dual_set import DualSet
from expfam_cvx.certificate.gap import Certificate, certify, proved

__all__ = ["Certificate", "DualSet", "certify", "proved"]
