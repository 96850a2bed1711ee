"""Results as documents, and documents as text, Markdown, LaTeX and tables."""

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from expfam_cvx._support.lazy import loading
from expfam_cvx.report import document
from expfam_cvx.report.export import to_frame, write_csv
from expfam_cvx.report.json_values import as_plain
from expfam_cvx.report.markdown import as_markdown
from expfam_cvx.report.text import as_text, show

__all__ = [
    "as_markdown",
    "as_plain",
    "as_text",
    "describe",
    "show",
    "table_of",
    "to_frame",
    "write_csv",
    "write_feedback",
]

_PAGES = {
    "analysis.compare": "comparison_page",
    "analysis.counterexample": "counterexample_page",
    "analysis.cross_validation": "sweep_pages",
    "analysis.formulas": "formulas_page",
    "analysis.identities": "identities_page",
    "analysis.predictions": "predictions_page",
    "analysis.regularization_path": "sweep_pages",
    "analysis.same_classifier": "comparison_page",
    "analysis.sparsity": "sparsity_page",
    "analysis.verify": "verdict_page",
    "course.derivation": "derivation_page",
    "course.exercises": "exam_key",
    "course.grades": "marks_page",
    "problem": "solution_page",
    "solution": "solution_page",
    "solvers.exact": "exact_page",
    "topics": "topics_page",
    "trained_model": "predictions_page",
}
"""Where a kind of result is defined, and the file whose import registers its page."""


def describe(result: object, **options: Any) -> document.Document:
    """The report of a result. Some take a `notation`."""
    _register_page(result)
    return document.describe(result, **options)


def table_of(result: object) -> Mapping[str, Any]:
    """The columns of a result's main table."""
    _register_page(result)
    return document.table_of(result)


def write_feedback(grades: Any, folder: str | os.PathLike[str], format: str) -> dict[int, Path]:
    """A page for each student."""
    with loading:
        from expfam_cvx.report import feedback_pages

    return feedback_pages.write_feedback(grades, folder, format)


def _register_page(result: object) -> None:
    """Only its own, since all the pages together import nearly the whole package."""
    for kind in type(result).__mro__:
        for home, page in _PAGES.items():
            if f"{kind.__module__}.".startswith(f"expfam_cvx.{home}."):
                with loading:
                    import_module(f"{__name__}.{page}")
