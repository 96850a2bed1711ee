"""The objectives of the slides, one file each, with the primal beside the dual.

In all of them M[i, y] is the margin of row i over the rival label y, w the sample weights, W their
sum, a the multipliers of the margins, and v(a) = sum a[i, y] (phi(x_i, y_i) - phi(x_i, y)).
"""

from expfam_cvx.objectives.base import DualStructure, Objective
from expfam_cvx.objectives.hard_margin import HardMargin
from expfam_cvx.objectives.max_likelihood import MaxLikelihood
from expfam_cvx.objectives.max_posterior import MAP
from expfam_cvx.objectives.model import Model, Program
from expfam_cvx.objectives.novelty import Novelty
from expfam_cvx.objectives.nu_margin import NuMargin
from expfam_cvx.objectives.one_class import OneClass
from expfam_cvx.objectives.ranking import Ranking
from expfam_cvx.objectives.soft_margin import SoftMargin

BUILT_IN: tuple[type[Objective], ...] = (
    HardMargin,
    SoftMargin,
    Ranking,
    MAP,
    MaxLikelihood,
    OneClass,
    Novelty,
    NuMargin,
)

__all__ = [
    "BUILT_IN",
    "MAP",
    "DualStructure",
    "HardMargin",
    "MaxLikelihood",
    "Model",
    "Novelty",
    "NuMargin",
    "Objective",
    "OneClass",
    "Program",
    "Ranking",
    "SoftMargin",
]
