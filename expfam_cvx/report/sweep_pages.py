"""The reports of a sweep over parameters: a regularisation path, and cross-validation."""

from collections.abc import Mapping

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import counted, listing
from expfam_cvx.analysis.cross_validation import CrossValidation
from expfam_cvx.analysis.display_facts import idle_parts
from expfam_cvx.analysis.mistakes import Measure
from expfam_cvx.analysis.quantities import has_dual_alpha, radius
from expfam_cvx.analysis.refitting import fitted_parts, looks_scaled_beforehand
from expfam_cvx.analysis.regularization_path import RegularizationPath
from expfam_cvx.analysis.regularization_path.breakpoints import Breakpoint
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import TEXTBOOK
from expfam_cvx.report.document import Document, Facts, Paragraph, Table, describe, free_name
from expfam_cvx.report.legible_numbers import is_readable
from expfam_cvx.report.titles import data_line, edge_name, sweep_title

_ERRORS = {Measure.SQUARES: "mean squared", Measure.GIVEN: "means of your error= function"}


@describe.register
def _path(path: RegularizationPath) -> Document:
    solutions = path.solutions
    problem = solutions[0].problem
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
        best = (f"{name} = {values[at]:g}" for name, values in _grid_columns(path.grid).items())
        facts["best"] = ", ".join(best)
    columns: dict[str, object] = {
        "value": [solution.value for solution in solutions],
        "support": path.support_counts,
        **errors,
        "status": [solution.certificate.status for solution in solutions],
        "norm": path.norms,
    }
    if not has_dual_alpha(problem):
        del columns["support"]
    if "theta" in idle_parts(problem):
        del columns["norm"]
    margins = [solution.geometric_margin for solution in solutions]
    if any(margins):
        columns["geometric margin"] = margins
    swept = {free_name(name, columns): axis for name, axis in _grid_columns(path.grid).items()}
    formats = {"value": ".10g"} | dict.fromkeys(errors, ".4f" if is_share else ".4g")
    shown = swept | columns
    if is_ball(problem):
        del shown["norm"]
        shown["radius R"] = list(map(radius, solutions))
    return [
        sweep_title(problem, list(path.grid)),
        Facts(facts),
        *([] if path.breakpoints is None else _breakpoints(path, path.breakpoints)),
        Table(shown, formats, exported=swept | columns),
    ]


def _grid_columns(grid: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each parameter's value at every setting."""
    nodes = np.meshgrid(*grid.values(), indexing="ij")
    return {name: values.ravel() for name, values in zip(grid, nodes, strict=True)}


def _breakpoints(path: RegularizationPath, bends: tuple[Breakpoint, ...]) -> Document:
    if not bends:
        return [Paragraph("The path has no breakpoint in this range.")]
    name = path.parameter
    fractions = [bend.fraction for bend in bends]
    columns: dict[str, object] = {name: [bend.value for bend in bends]}
    if None not in fractions and is_readable(fractions):
        columns["exactly"] = fractions
    columns["points that move"] = [_moves(bend) for bend in bends]
    count = counted(len(bends), "breakpoint")
    edge = edge_name(path.solutions[0].problem)
    note = f"{count}, where points move between inside, on and outside the {edge} as {name} rises:"
    return [Paragraph(note), Table(columns, {name: ".10g"})]


def _moves(bend: Breakpoint) -> str:
    rows: dict[str, list[int]] = {}
    for move in bend.moves:
        rows.setdefault(f"{move.before} -> {move.after}", []).append(move.row + TEXTBOOK.first)
    return "; ".join(f"{listing(moved)}: {change}" for change, moved in rows.items())


@describe.register
def _cross_validation(sweep: CrossValidation) -> Document:
    problem = sweep.problem
    dealt = "in order" if sweep.seed is None else f"shuffled with seed {sweep.seed}"
    if sweep.n_groups:
        whole = f"each of {sweep.n_groups:,} groups kept whole"
        dealt = whole if sweep.seed is None else f"{whole}, {dealt}"
    if not problem.objective.regression:
        dealt = f"stratified, {dealt}"
    digits = ".1%" if sweep._measure is Measure.MISTAKES else ".4g"
    facts = {
        "data": data_line(problem),
        "folds": f"{sweep.fold_errors.shape[1]}, {dealt}",
        "best": f"{sweep._best}, with {sweep._measure.value} {sweep.errors.min():{digits}}",
    }
    if parts := fitted_parts(problem, sweep._best.of_kernel):
        facts["each fold"] = f"fits {parts} without its held-out points"
    if looks_scaled_beforehand(problem):
        facts["note"] = (
            "X looks standardised already, by all the points. For each fold to do that without its "
            "held-out points, give the raw table, with preprocessing= or --standardize."
        )
    errors = {
        "error": sweep.errors,
        "best fold": sweep.fold_errors.min(axis=1),
        "worst fold": sweep.fold_errors.max(axis=1),
    }
    columns = {
        "objective": list(map(repr, sweep.objectives)),
        **_grid_columns(sweep.grid),
        **errors,
    }
    table = Table(columns, dict.fromkeys(errors, digits))
    return [sweep_title(problem, list(sweep.grid)), Facts(facts), table]
