"""The proof of an answer: a feasible primal and a feasible dual point whose values meet."""

from expfam_cvx.certificate.gap import Certificate, certify, proved
from expfam_cvx.losses.dual_set import DualSet

__all__ = ["Certificate", "DualSet", "certify", "proved"]
