"""Results as documents, and documents as text, Markdown, LaTeX and tables."""

# Importing a page registers it with `describe`.
from expfam_cvx.report import (  # noqa: F401
    comparison_page,
    counterexample_page,
    derivation_page,
    exact_page,
    exam_key,
    formulas_page,
    identities_page,
    marks_page,
    predictions_page,
    solution_page,
    sparsity_page,
    sweep_pages,
    topics_page,
    verdict_page,
)
from expfam_cvx.report.document import describe, table_of
from expfam_cvx.report.export import to_frame, write_csv
from expfam_cvx.report.feedback_pages import write_feedback
from expfam_cvx.report.json_values import as_plain
from expfam_cvx.report.markdown import as_markdown
from expfam_cvx.report.text import as_rich, as_text

__all__ = [
    "as_markdown",
    "as_plain",
    "as_rich",
    "as_text",
    "describe",
    "table_of",
    "to_frame",
    "write_csv",
    "write_feedback",
]
