"""The report of the identities."""

from typing import Any

from expfam_cvx.analysis.identities import Identities, Identity
from expfam_cvx.problem.notation import TEXTBOOK, weight_labels
from expfam_cvx.report.document import Block, Document, Facts, Heading, Paragraph, Table, describe

COLUMNS = ("name", "left", "right", "holds", "parameters")
MOST_FEATURES = 6
_HEADINGS = {"kernel at row": "kernel at point", "theta / sigma2": f"{TEXTBOOK.theta}/σ²"}


@describe.register
def _identities(result: Identities) -> Document:
    intercept = "free intercept" if result.intercept else "no intercept"
    blocks: list[Block] = [
        Heading(f"Identities and bounds, kernel {result.kernel}, {intercept}"),
        Facts({row.name: _text(row) for row in result}),
    ]
    for row in result:
        if row.details is not None:
            count = len(next(iter(row.details.values())))
            part = f", the first {MOST_FEATURES} of {count}" if count > MOST_FEATURES else ""
            shown = {name: values[:MOST_FEATURES] for name, values in row.details.items()}
            blocks += [Heading(f"{row.name}: the features{part}"), _details(result, shown)]
    columns = {name: [getattr(row, name) for row in result] for name in COLUMNS}
    formats = dict.fromkeys(("left", "right"), ".10g")
    return [*blocks, Heading("Both sides"), Table(columns, formats), Paragraph(_verdict(result))]


def _details(result: Identities, columns: dict[str, Any]) -> Table:
    shown = {_HEADINGS.get(name, name): values for name, values in columns.items()}
    if "feature" in columns:
        labels = weight_labels(result._problem, max(columns["feature"]) + 1)
        shown["feature"] = [labels[at] for at in columns["feature"]]
    if "kernel at row" in columns:
        shown["kernel at point"] = columns["kernel at row"] + TEXTBOOK.first
    return Table(shown)


def _text(row: Identity) -> str:
    return f"{row.claim} Not checked: {row.reason}" if row.holds is None else row.claim


def _verdict(result: Identities) -> str:
    if failed := [row.name for row in result if row.holds is False]:
        return f"FAILED on this data: {'; '.join(failed)}."
    checked = sum(row.holds is not None for row in result)
    rest = f" The other {len(result) - checked} do not apply." if checked < len(result) else ""
    return f"All {checked} that were checked hold on this data.{rest}"
