"""Pictures, on matplotlib. Each takes optional axes and returns the axes that it drew on."""

from expfam_cvx.plot.accuracy import forms, traces
from expfam_cvx.plot.coefficients import alphas, path
from expfam_cvx.plot.decisions import margins, probabilities, regions
from expfam_cvx.plot.densities import density
from expfam_cvx.plot.hulls import overlap
from expfam_cvx.plot.natural import draw, save

__all__ = [
    "alphas",
    "density",
    "draw",
    "forms",
    "margins",
    "overlap",
    "path",
    "probabilities",
    "regions",
    "save",
    "traces",
]
