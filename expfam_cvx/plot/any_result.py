"""The natural picture of any result, on axes or in a file."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from expfam_cvx._support.atomic import atomic_write
from expfam_cvx.analysis.compare import Comparison
from expfam_cvx.analysis.counterexample import Counterexample
from expfam_cvx.analysis.cross_validation import CrossValidation
from expfam_cvx.analysis.display_facts import has_probabilities
from expfam_cvx.analysis.formulas.pieces import Formulas
from expfam_cvx.analysis.quantities import has_dual_alpha
from expfam_cvx.analysis.regularization_path import RegularizationPath
from expfam_cvx.analysis.sparsity import Sparsity
from expfam_cvx.analysis.verify import Verdict
from expfam_cvx.errors import InputError, NoOptimumError, NotSeparableError
from expfam_cvx.plot.accuracy import forms, traces
from expfam_cvx.plot.answers import answer
from expfam_cvx.plot.canvas import blank_axes
from expfam_cvx.plot.classifiers import generative, perceptron, separation
from expfam_cvx.plot.coefficients import alphas, path, support_counts
from expfam_cvx.plot.curves import formulas
from expfam_cvx.plot.decisions import probabilities, regions
from expfam_cvx.plot.densities import density
from expfam_cvx.plot.differences import difference
from expfam_cvx.plot.hulls import overlap
from expfam_cvx.plot.samples import data
from expfam_cvx.plot.selection import errors
from expfam_cvx.problem import Problem
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.exact import ExactSolution
from expfam_cvx.topics.density import Density
from expfam_cvx.topics.generative import Generative
from expfam_cvx.topics.methods import Trace
from expfam_cvx.topics.perceptron import Perceptron
from expfam_cvx.trained_model import require_data

_UNDATED: dict[str, dict[str, None]] = {
    "png": {},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}


def draw(result: object, ax: Axes | None = None, **options: Any) -> Axes:
    """Draw a result, a fitted estimator, or a list of solutions or of traces, with its options."""
    if isinstance(result, list | tuple):
        are_traces = result and isinstance(result[0], Trace)
        return (traces if are_traces else alphas)(result, ax, **options)
    result = getattr(result, "solution_", result)
    require_data(result, "a picture")
    for kind, picture in _PICTURES.items():
        if isinstance(result, kind):
            return picture(result, ax, **options)
    kinds = ", ".join(kind.__name__ for kind in _PICTURES)
    raise InputError(f"There is no picture of a {type(result).__name__}. There is one for {kinds}.")


def save(result: object, path: str | os.PathLike[str], **options: Any) -> None:
    """Write what `draw` shows, or a figure, to a PNG, SVG or PDF file, whole or not at all."""
    kind = file_format(path)
    if not isinstance(result, Axes | Figure):
        result = draw(result, blank_axes(), **options)
    elif options:
        raise InputError(f"The figure is drawn already, so {next(iter(options))} does not apply.")
    figure = result.figure.figure
    with atomic_write(path) as file, matplotlib.rc_context({"svg.hashsalt": "expfam_cvx"}):
        figure.savefig(file, format=kind, dpi=200, bbox_inches="tight", metadata=_UNDATED[kind])


def file_format(path: str | os.PathLike[str]) -> str:
    kind = Path(path).suffix[1:].lower()
    if kind not in _UNDATED:
        raise InputError(f"A picture's name must end in .png, .svg or .pdf, unlike {path}.")
    return kind


def _solution(solution: Solution | ExactSolution, ax: Axes | None, **options: Any) -> Axes:
    picture = probabilities if has_probabilities(solution.problem) else regions
    return picture(solution, ax, **options)


def _path(result: RegularizationPath, ax: Axes | None, **options: Any) -> Axes:
    is_for_choosing = len(result.grid) > 1 or result.validation_errors is not None
    has_curves = has_dual_alpha(result.solutions[0].problem)
    return (path if has_curves and not is_for_choosing else errors)(result, ax, **options)


def _sparsity(result: Sparsity, ax: Axes | None, **options: Any) -> Axes:
    if result.side_by_side is None:
        return _solution(result.solution, ax, **options)
    return support_counts(result.side_by_side, result.solution.problem, ax, **options)


_PICTURES: dict[type, Callable[..., Axes]] = {
    Solution: _solution,
    ExactSolution: _solution,
    Sparsity: _sparsity,
    RegularizationPath: _path,
    Formulas: formulas,
    CrossValidation: errors,
    Comparison: forms,
    Counterexample: difference,
    Verdict: answer,
    Density: density,
    Trace: traces,
    Problem: data,
    Perceptron: perceptron,
    Generative: generative,
    NotSeparableError: overlap,
    NoOptimumError: separation,
}
