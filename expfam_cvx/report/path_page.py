"""The report of a regularisation path."""

from collections.abc import Mapping

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import counted, listing
from expfam_cvx.analysis.mistakes import Measure
from expfam_cvx.analysis.parameter import varied
from expfam_cvx.analysis.regularization_path import RegularizationPath
from expfam_cvx.analysis.regularization_path.breakpoints import Breakpoint
from expfam_cvx.problem import Problem
from expfam_cvx.report.document import Document, Facts, Heading, Paragraph, Table, describe
from expfam_cvx.report.solution_page import data_line, is_readable, title

_ERRORS = {Measure.SQUARES: "mean squared", Measure.GIVEN: "means of your error= function"}


@describe.register
def _path(path: RegularizationPath) -> Document:
    problem, solutions = path.solutions[0].problem, path.solutions
    facts = {"data": data_line(problem)}
    is_share = path._measure is Measure.MISTAKES
    errors = {}
    if path._measure is not Measure.UNKNOWN:
        name = "novel" if problem.y is None and is_share else "training error"
        errors[name] = path.training_errors
    if path._measure in _ERRORS:
        facts["errors"] = _ERRORS[path._measure]
    if path.validation_errors is not None:
        errors["validation error"] = path.validation_errors
        at = path.validation_errors.argmin()
        best = (f"{name} = {values[at]:g}" for name, values in grid_columns(path.grid).items())
        facts["best"] = ", ".join(best)
    columns: dict[str, object] = {
        "value": [solution.value for solution in solutions],
        "support": path.support_counts,
        **errors,
        "status": [solution.certificate.status for solution in solutions],
    }
    columns["norm"] = path.norms
    if any(margins := [solution.geometric_margin for solution in solutions]):
        columns["geometric margin"] = margins
    # A parameter may be called "value" too, and must not displace that column.
    swept = {name + " " * (name in columns): axis for name, axis in grid_columns(path.grid).items()}
    formats = {"value": ".10g"} | dict.fromkeys(errors, ".4f" if is_share else ".4g")
    return [
        sweep_title(problem, list(path.grid)),
        Facts(facts),
        *([] if path.breakpoints is None else _breakpoints(path.parameter, path.breakpoints)),
        Table(swept | columns, formats),
    ]


def sweep_title(problem: Problem, names: list[str]) -> Heading:
    """A solution's title, less the values of the parameters that vary."""
    if not names:
        return title(problem)
    objective, kernel = varied(problem, names)
    rest = title(problem).text.partition(repr(problem.kernel))[2]
    return Heading(f"{objective} along {' and '.join(names)}, kernel {kernel}{rest}")


def grid_columns(grid: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each parameter's value at every setting."""
    nodes = np.meshgrid(*grid.values(), indexing="ij")
    return {name: values.ravel() for name, values in zip(grid, nodes, strict=True)}


def _breakpoints(name: str, bends: tuple[Breakpoint, ...]) -> Document:
    if not bends:
        return [Paragraph("The path has no breakpoint in this range.")]
    fractions = [bend.fraction for bend in bends]
    columns: dict[str, object] = {name: [bend.value for bend in bends]}
    if None not in fractions and is_readable(fractions):
        columns["exactly"] = fractions
    columns["rows that move"] = [_moves(bend) for bend in bends]
    count = counted(len(bends), "breakpoint")
    note = f"{count}, where rows move between inside, on and outside the margin as {name} rises:"
    return [Paragraph(note), Table(columns, {name: ".10g"})]


def _moves(bend: Breakpoint) -> str:
    rows: dict[str, list[int]] = {}
    for move in bend.moves:
        rows.setdefault(f"{move.before} -> {move.after}", []).append(move.row)
    return "; ".join(f"{listing(moved)}: {change}" for change, moved in rows.items())
