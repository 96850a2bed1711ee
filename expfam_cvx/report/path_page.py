"""The report of a regularisation path."""

from expfam_cvx._support.inputs import listing
from expfam_cvx.analysis.regularization_path import RegularizationPath
from expfam_cvx.analysis.regularization_path.breakpoints import Breakpoint
from expfam_cvx.report.document import Document, Facts, Heading, Paragraph, Table, describe
from expfam_cvx.report.exact_page import is_readable
from expfam_cvx.report.solution_page import data_line, title


@describe.register
def _path(path: RegularizationPath) -> Document:
    problem, solutions = path.solutions[0].problem, path.solutions
    setting = title(problem).text.removeprefix(repr(problem.objective))
    columns = {
        path.parameter: path.values,
        "value": [solution.value for solution in solutions],
        "support": path.support_counts,
        "novel" if problem.y is None else "training error": path.training_errors,
        "status": [solution.certificate.status for solution in solutions],
    }
    return [
        Heading(f"{type(problem.objective).__name__} along {path.parameter}{setting}"),
        Facts({"data": data_line(problem)}),
        *([] if path.breakpoints is None else _breakpoints(path.parameter, path.breakpoints)),
        Table(columns, {"value": ".10g", "novel": ".4f", "training error": ".4f"}),
    ]


def _breakpoints(name: str, bends: tuple[Breakpoint, ...]) -> Document:
    if not bends:
        return [Paragraph("The path has no breakpoint in this range.")]
    fractions = [bend.fraction for bend in bends]
    columns: dict[str, object] = {name: [bend.value for bend in bends]}
    if None not in fractions and is_readable(fractions):
        columns["exactly"] = fractions
    columns["rows that move"] = [_moves(bend) for bend in bends]
    count = f"{len(bends):,} breakpoint{'s' * (len(bends) > 1)}"
    note = f"{count}, where rows move between inside, on and outside the margin as {name} rises:"
    return [Paragraph(note), Table(columns, {name: ".10g"})]


def _moves(bend: Breakpoint) -> str:
    rows: dict[str, list[int]] = {}
    for move in bend.moves:
        rows.setdefault(f"{move.before} -> {move.after}", []).append(move.row)
    return "; ".join(f"{listing(moved)}: {change}" for change, moved in rows.items())
