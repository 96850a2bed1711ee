"""The natural picture of any result, on axes or in a file."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes

from expfam_cvx._support.atomic import atomic_write
from expfam_cvx.analysis.compare import Comparison
from expfam_cvx.analysis.exact import ExactSolution
from expfam_cvx.analysis.regularization_path import RegularizationPath
from expfam_cvx.analysis.sparsity import Sparsity
from expfam_cvx.errors import InputError, NotSeparableError
from expfam_cvx.plot.accuracy import forms, traces
from expfam_cvx.plot.coefficients import alphas, path, support_counts
from expfam_cvx.plot.decisions import is_likelihood, probabilities, regions
from expfam_cvx.plot.densities import density
from expfam_cvx.plot.hulls import overlap
from expfam_cvx.plot.style import blank_axes
from expfam_cvx.solution import Solution
from expfam_cvx.topics.density import Density
from expfam_cvx.topics.methods import Trace

_UNDATED: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


def draw(result: object, ax: Axes | None = None) -> Axes:
    """Draw a result, a fitted estimator, or a list of solutions or of traces."""
    if isinstance(result, list | tuple):
        return traces(result, ax) if result and isinstance(result[0], Trace) else alphas(result, ax)
    result = getattr(result, "solution_", result)
    for kind, picture in _PICTURES.items():
        if isinstance(result, kind):
            return picture(result, ax)
    kinds = ", ".join(kind.__name__ for kind in _PICTURES)
    raise InputError(f"There is no picture of a {type(result).__name__}. There is one for {kinds}.")


def save(result: object, path: str | os.PathLike[str]) -> None:
    """Write what `draw` shows to a PNG, SVG or PDF file, whole or not at all."""
    kind = file_format(path)
    figure = draw(result, blank_axes()).figure.figure
    with atomic_write(path) as file, matplotlib.rc_context({"svg.hashsalt": "expfam_cvx"}):
        figure.savefig(file, format=kind, dpi=200, bbox_inches="tight", metadata=_UNDATED[kind])


def file_format(path: str | os.PathLike[str]) -> str:
    if (kind := Path(path).suffix[1:].lower()) not in _UNDATED:
        raise InputError(f"A picture's name must end in .png, .svg or .pdf, unlike {path}.")
    return kind


def _solution(solution: Solution, ax: Axes | None) -> Axes:
    return probabilities(solution, ax) if is_likelihood(solution) else regions(solution, ax)


def _sparsity(result: Sparsity, ax: Axes | None) -> Axes:
    if result.side_by_side is None:
        return _solution(result.solution, ax)
    return support_counts(result.side_by_side, result.solution.problem, ax)


_PICTURES: dict[type, Callable[[Any, Axes | None], Axes]] = {
    Solution: _solution,
    ExactSolution: regions,
    Sparsity: _sparsity,
    RegularizationPath: path,
    Comparison: forms,
    Density: density,
    Trace: traces,
    NotSeparableError: overlap,
}
