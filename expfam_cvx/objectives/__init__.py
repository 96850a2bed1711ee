"""The objectives of the slides, one file each, with the primal beside the dual.

In all of them M[i, y] is the margin of row i over the rival label y, w the sample weights, W their
sum, a the multipliers of the margins, and v(a) = sum a[i, y] (phi(x_i, y_i) - phi(x_i, y)).
"""

from importlib import import_module

from expfam_cvx._support.registry import OBJECTIVES
from expfam_cvx.objectives.enclosing_ball import EnclosingBall
from expfam_cvx.objectives.epsilon_tube import EpsilonTube
from expfam_cvx.objectives.expanded_model import Expansion
from expfam_cvx.objectives.hard_margin import HardMargin
from expfam_cvx.objectives.least_squares import LeastSquares
from expfam_cvx.objectives.max_likelihood import MaxLikelihood
from expfam_cvx.objectives.max_posterior import MAP
from expfam_cvx.objectives.model import Model, Writer
from expfam_cvx.objectives.novelty import Novelty
from expfam_cvx.objectives.nu_margin import NuMargin
from expfam_cvx.objectives.objective import DualStructure, Objective, Written, is_trusted, name_of
from expfam_cvx.objectives.one_class import OneClass
from expfam_cvx.objectives.program import Program
from expfam_cvx.objectives.ranking import Ranking
from expfam_cvx.objectives.soft_margin import SoftMargin
from expfam_cvx.objectives.squared_hinge import SquaredHinge

REGISTRY: dict[str, type[Objective]] = {
    name: getattr(import_module(f"{__name__}.{entry.module}"), entry.class_name)
    for name, entry in OBJECTIVES.items()
}
"""The built-in objectives, under their names in commands and model files, which never change."""
BUILT_IN = tuple(REGISTRY.values())

__all__ = [
    "BUILT_IN",
    "MAP",
    "REGISTRY",
    "DualStructure",
    "EnclosingBall",
    "EpsilonTube",
    "Expansion",
    "HardMargin",
    "LeastSquares",
    "MaxLikelihood",
    "Model",
    "Novelty",
    "NuMargin",
    "Objective",
    "OneClass",
    "Program",
    "Ranking",
    "SoftMargin",
    "SquaredHinge",
    "Writer",
    "Written",
    "is_trusted",
    "name_of",
]
