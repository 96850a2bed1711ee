"""Pictures, on matplotlib. Each takes optional axes and returns the axes that it drew on."""

from expfam_cvx.plot.accuracy import forms, traces
from expfam_cvx.plot.answers import answer
from expfam_cvx.plot.coefficients import alphas, path
from expfam_cvx.plot.decisions import margins, probabilities, regions
from expfam_cvx.plot.densities import density
from expfam_cvx.plot.hulls import overlap
from expfam_cvx.plot.natural import draw, save
from expfam_cvx.plot.row_of_panels import panels
from expfam_cvx.plot.samples import data
from expfam_cvx.plot.selection import errors

__all__ = [
    "alphas",
    "answer",
    "data",
    "density",
    "draw",
    "errors",
    "forms",
    "margins",
    "overlap",
    "panels",
    "path",
    "probabilities",
    "regions",
    "save",
    "traces",
]
