"""The lines with which reports open: what the problem is, and what its data are."""

from typing import Any

import numpy as np

from expfam_cvx._support.inputs import counted, listing
from expfam_cvx.analysis.parameter import varied
from expfam_cvx.analysis.quantities import kernels_used
from expfam_cvx.kernels import Joint
from expfam_cvx.kernels.kernel import Constant, Sum
from expfam_cvx.objectives import EpsilonTube
from expfam_cvx.predictor import Outline
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.report.document import (
    Heading,
    cell_text,
)


def title(problem: Problem | Outline) -> Heading:
    """The line that every report opens with. It always says whether there is an intercept."""
    if isinstance(problem, Outline):  # of a statement that may not have been read
        return Heading(f"{problem.objective!r}, {_setting([problem.kernel], problem.intercept)}")
    return Heading(f"{problem.objective!r}, {_setting(*kernels_used(problem))}")


def sweep_title(problem: Problem, names: list[str], along: str = "") -> Heading:
    """A solution's title, less the values of the parameters that vary, perhaps `along` a letter."""
    if not names:
        return title(problem)
    objective, own = varied(problem, names)
    kernels = kernel_names(kernels_used(problem, own)[0])
    along = along or " and ".join(names)
    return Heading(f"{objective} along {along}, {kernels}, {_intercept(*kernels_used(problem))}")


def kernel_names(kernels: list[Any]) -> str:
    names = list(dict.fromkeys(map(str, kernels)))
    noun = "kernels" if len(names) > 1 else "kernel"
    return f"{noun} {' and '.join(names) or 'none'}"


def _setting(kernels: list[Any], has_intercept: bool) -> str:
    return f"{kernel_names(kernels)}, {_intercept(kernels, has_intercept)}"


def _intercept(kernels: list[Any], is_free: bool) -> str:
    if is_free:
        return "free intercept"
    terms = [term for each in kernels if isinstance(each, Sum) for term in (each.left, each.right)]
    in_kernel = any(isinstance(term, Constant) and term.value > 0 for term in terms)
    return "intercept under the prior" if in_kernel else "no intercept"


def outline_line(outline: Outline) -> str:
    line = counted(outline.shape[0], "point")
    is_gram = not isinstance(outline.kernel, Joint) and outline.kernel.is_precomputed
    if not is_gram:
        line += f", {counted(outline.shape[1], 'feature')}"
    if outline.classes is not None:
        line += f"; classes {listing(outline.classes, 6)}"
    if outline.coding is not None:
        line += f"; {outline.coding if isinstance(outline.coding, str) else 'custom'} coding"
    if outline.n_absent:
        line += f"; {counted(outline.n_absent, 'point')} of weight 0"
    return line


def data_line(problem: Problem, has_targets: bool = True) -> str:
    inner = posed(problem)
    line = outline_line(Outline.of(problem))
    if has_targets and (targets := inner.sample.targets) is not None:
        line += f"; targets from {cell_text(targets.min())} to {cell_text(targets.max())}"
    if np.any(inner.weights != 1):
        line += "; weighted"
    return line


def support_line(problem: Problem, count: int) -> str:
    return f"{count:,} of {counted(len(problem.data), 'point')}"


def edge_name(problem: Problem) -> str:
    """What a free support vector lies on."""
    if is_ball(problem):
        return "ball's surface"
    return "edge of the tube" if isinstance(problem.objective, EpsilonTube) else "margin"
