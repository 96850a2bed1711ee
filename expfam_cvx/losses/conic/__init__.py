"""Cone programs as plain matrices, solved to the last digit. Nothing here knows of kernels."""

from expfam_cvx.losses.conic.polish import polish
from expfam_cvx.losses.conic.program import ConeProgram, Pair

__all__ = ["ConeProgram", "Pair", "polish"]
