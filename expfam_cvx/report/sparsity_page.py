"""The report of a solution's sparsity."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.inputs import counted, listing, named
from expfam_cvx.analysis.display_facts import (
    function_roles,
    idle_parts,
    no_bound_remark,
    predicted_scores,
    support_functions,
)
from expfam_cvx.analysis.mistakes import Measure, has_residuals, weighted_share
from expfam_cvx.analysis.optima import Varying
from expfam_cvx.analysis.quantities import distances_from_centre, has_dual_alpha, radius
from expfam_cvx.analysis.refitting import fitted_parts
from expfam_cvx.analysis.sparsity import Sparsity
from expfam_cvx.analysis.sparsity.side_by_side import SideBySide
from expfam_cvx.analysis.sparsity.states import STATES
from expfam_cvx.problem import posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import TEXTBOOK, weight_labels
from expfam_cvx.report.answer_facts import intercept_text, part_names
from expfam_cvx.report.document import Block, Document, Facts, Paragraph, Table, cell_text, describe
from expfam_cvx.report.entry_tables import all_entries, point_table, solution_columns
from expfam_cvx.report.legible_numbers import undusted
from expfam_cvx.report.statement_blocks import varying_remark
from expfam_cvx.report.titles import data_line, support_line, title
from expfam_cvx.solution import Solution

MOST_ROWS = 20
MOST_NAMED = 10
_BY_POINT = {"support rows": "support vectors", "by row only": "by point only"}


@describe.register
def _sparsity(found: Sparsity) -> Document:
    problem = found.solution.problem
    if found.of is not None:
        return [title(problem), Facts(_constraint_facts(found)), _of_constraint(found)]
    groups = {"points" if problem.classes is None else "class": list(found.counts)}
    counts = {name: [count[name] for count in found.counts.values()] for name in STATES}
    blocks: list[Block] = [title(problem), Facts(_facts(found)), Table(groups | counts)]
    if found.side_by_side is not None:
        blocks += describe(found.side_by_side)
    return [*blocks, point_table(_columns(found), most_rows=MOST_ROWS)]


@describe.register
def _side_by_side(table: SideBySide) -> Document:
    lines = [asdict(line) for line in table.lines]
    names = [name for name in lines[0] if name not in ("failure", "all_unique")]
    columns = {name.replace("_", " "): [line[name] for line in lines] for name in names}
    columns["unique"] = [
        "by row only" if line.unique and line.all_unique is False else line.unique
        for line in table.lines
    ]
    failures = [f"{line.objective}: {line.failure}" for line in table.lines if line.failure]
    if table._measure is Measure.GIVEN:
        columns["mean error"] = columns.pop("training error")
    elif table._measure is Measure.SQUARES:
        squares = columns.pop("training error")
        columns["RMS error"] = [None if square is None else square**0.5 for square in squares]
    formats = {"nonzero share": ".1%", "training error": ".1%"}
    formats |= dict.fromkeys(["RMS error", "mean error"], ".4g")
    shown = {_BY_POINT.get(name, name): values for name, values in columns.items()}
    shown["unique"] = [_BY_POINT.get(each, each) for each in columns["unique"]]
    return [Table(shown, formats, exported=columns), *map(Paragraph, failures)]


def _facts(found: Sparsity) -> dict[str, str]:
    problem = found.solution.problem
    facts = {
        "data": data_line(problem),
        "support": support_line(problem, _used_rows(found.state != "inactive")),
        "multipliers": _uniqueness(found),
    }
    roles = function_roles(problem)
    if len(roles) > 1:
        whose = listing([roles[at].name for at in support_functions(problem)])
        facts["support"] += f", by the multipliers of {whose}"
    elif not has_dual_alpha(problem):
        facts["support"] = "none, as the statement does not use model.margins or model.f"
    if not found.unique:
        facts["must support"] = _rows(found.must_support)
        facts["may support"] = _rows(found.may_support)
        facts["cannot support"] = _rows(found.cannot_support)
    names = part_names(problem)
    ranges = _part_ranges(found)
    facts |= {names[name]: ranges[name] for name in ranges if name not in idle_parts(problem)}
    if found.rows_needed:
        counts = (f"{count:,} within {error:g}" for error, count in found.rows_needed.items())
        facts["points needed"] = f"to keep every margin: {', '.join(counts)}"
    facts["leave-one-out"] = _leave_one_out(found)
    return facts


def _part_ranges(found: Sparsity) -> dict[str, str]:
    """By their names in Python."""
    problem = found.solution.problem
    ranges = {}
    is_loose = np.asarray(found.theta_min != found.theta_max)
    loose = np.argwhere(is_loose)
    if len(loose):
        labels = weight_labels(problem, len(is_loose))
        features = [labels[at] for at in np.unique(loose[:, 0])]
        ranges["theta"] = f"not unique, in {named('feature', features, MOST_NAMED)}"
    if problem.intercept:
        text = partial(intercept_text, problem)
        ranges["intercept"] = _range(found.intercept_min, found.intercept_max, text)
    if is_ball(problem):
        smallest = radius(found.solution, found.rho_max)
        largest = radius(found.solution, found.rho_min)
        ranges["radius"] = _range(smallest, largest)
    elif found.rho_min is not None:
        ranges["rho"] = _range(found.rho_min, found.rho_max)
    return ranges


def _constraint_facts(found: Sparsity) -> dict[str, str]:
    (counts,) = found.counts.values()
    size = " x ".join(f"{length:,}" for length in found.state.shape)
    entries = "1 entry" if found.state.size == 1 else f"{size} entries"
    facts = {
        "data": data_line(found.solution.problem),
        "constraint": f"{found.of!r}, with {entries}",
        "states": ", ".join(f"{count:,} {name}" for name, count in counts.items()),
        "multipliers": "unique",
    }
    if not found.unique:
        count = np.count_nonzero(found.vertex)
        facts["multipliers"] = _not_unique(found, f"has {count:,} non-zero")
        facts["must support"] = _entries(found.must_support)
        facts["may support"] = _entries(found.may_support)
        facts["cannot support"] = _entries(found.cannot_support)
    return facts


def _uniqueness(found: Sparsity) -> str:
    remark = varying_remark(found.solution.problem, found._varying or Varying(), found.unique)
    if found.unique:
        return remark or "unique"
    text = _not_unique(found, f"uses {counted(_used_rows(found.vertex), 'point')}")
    return f"{text}; {remark}" if remark else text


def _not_unique(found: Sparsity, of_vertex: str) -> str:
    inner = posed(found.solution.problem)
    text = "not unique"
    if inner.space.features is None and not inner.base_kernel.is_strictly_pd:
        text += ", to within the rounding of K"
    return f'{text}; one optimal choice, in the column "vertex", {of_vertex}'


def _leave_one_out(found: Sparsity) -> str:
    problem = found.solution.problem
    bound = found.leave_one_out_bound
    wrong = found.leave_one_out_mistakes
    error = found.leave_one_out_error
    text = no_bound_remark(problem) if bound is None else f"at most {bound:.1%}"
    if wrong is not None:
        text += f"; in fact {weighted_share(problem, wrong):.1%} ({_rows(wrong)})"
    if error is not None and found._measure is not Measure.MISTAKES:
        mean = f"{found._measure.value} {error:.4g}"
        text = mean if wrong is None else f"{text}; {mean}"
    if bound is None and error is None:
        return text
    if parts := fitted_parts(problem):
        text += (
            f". This is for one fixed kernel, with {parts} fitted to all the points. To refit "
            f"without each point, cross-validate with {len(posed(problem).rows)} folds."
        )
    return text


def _columns(found: Sparsity) -> dict[str, Any]:
    """A line for each of the rows' multipliers."""
    problem = found.solution.problem
    at, columns = _of_f(found) if support_functions(problem) == [0] else _of_further(found)
    heads = ("row", "label", "rival", "function")
    names = {name: columns[name] for name in heads if name in columns}
    columns = names | {"state": found.state[at]} | columns
    if found.leave_one_out_margins is not None:
        name = "margin"
        if problem.objective.regression:
            name = "residual" if has_residuals(problem) else "score"
        columns[f"left-out {name}"] = undusted(found.leave_one_out_margins)[at[0]]
    return columns | _ranges(found, at)


def _of_f(found: Sparsity) -> tuple[tuple[Indices, ...], dict[str, Any]]:
    """The places in `dual_alpha` in their order, and the solution's columns for them."""
    solution = found.solution
    at = all_entries(solution.problem)
    at = _ordered(found, at, _room(solution)[at])
    columns = solution_columns(solution, at)
    del columns["primal alpha"]
    return at, columns


def _of_further(found: Sparsity) -> tuple[tuple[Indices, ...], dict[str, Any]]:
    """The same where further functions stand in for f. Several have a column each."""
    problem = found.solution.problem
    is_entry = np.zeros(found.state.shape, dtype=bool)
    is_entry[posed(problem).rows] = True
    at = _ordered(found, np.nonzero(is_entry), 0)
    columns = solution_columns(found.solution, at[:1])
    columns = {name: each for name, each in columns.items() if not name.endswith("alpha")}
    if len(at) == 2:
        names = np.array([role.name for role in function_roles(problem)])
        columns["function"] = names[support_functions(problem)][at[1]]
    return at, columns | {"multiplier": found.multipliers[at]}


def _of_constraint(found: Sparsity) -> Table:
    at = _ordered(found, np.nonzero(np.ones(found.state.shape or 1)), 0)
    names = {1: ["entry"], 2: ["row", "column"]}.get(len(at), [f"axis {n}" for n in range(len(at))])
    columns = {
        "state": np.atleast_1d(found.state)[at],
        "multiplier": np.atleast_1d(found.multipliers)[at],
        **_ranges(found, at),
    }
    shown = {"entry": _entry_names(np.column_stack(at))} | columns
    return Table(shown, most_rows=MOST_ROWS, exported=dict(zip(names, at, strict=True)) | columns)


def _ordered(found: Sparsity, at: tuple[Indices, ...], room: Any) -> tuple[Indices, ...]:
    """A long table has the free first, then the bound, by size; and then the rest, by `room`."""
    if len(at[0]) <= MOST_ROWS:
        return at
    inactive = found.state[at] == "inactive"
    rank = np.where(inactive, room, -np.abs(found.multipliers[at]))
    order = np.lexsort((rank, found.state[at] != "free", inactive))
    return tuple(index[order] for index in at)


def _ranges(found: Sparsity, at: tuple[Indices, ...]) -> dict[str, Any]:
    if found.unique:
        return {}
    ends = {"min": found.alpha_min, "max": found.alpha_max, "vertex": found.vertex}
    return {name: np.atleast_1d(values)[at] for name, values in ends.items()}


def _room(solution: Solution) -> Floats:
    """What falls as an inactive row comes nearer to being a support vector."""
    problem = solution.problem
    if is_ball(problem):
        return -distances_from_centre(solution)
    if problem.y is not None and problem.objective.regression:
        return -np.abs(problem.y - predicted_scores(solution))
    return solution.margins


def _used_rows(entries: Any) -> int:
    return int(entries.reshape(len(entries), -1).any(axis=1).sum())


def _rows(rows: Indices) -> str:
    return TEXTBOOK.points(rows, MOST_NAMED) if len(rows) else "no point"


def _entries(entries: Indices) -> str:
    if not len(entries):
        return "no entry"
    names = _entry_names(entries)
    return f"{'entry' if len(names) == 1 else 'entries'} {listing(names, MOST_NAMED)}"


def _entry_names(entries: Indices) -> list[Any]:
    """Counted as points are, since a constraint often has an entry for each."""
    places = (entries.reshape(len(entries), -1) + TEXTBOOK.first).tolist()
    return [place[0] if len(place) == 1 else f"({listing(place)})" for place in places]


def _range(low: Any, high: Any, alone: Callable[[Any], str] = cell_text) -> str:
    if np.array_equal(low, high):
        return f"{alone(low)}, unique"
    return f"from {cell_text(low)} to {cell_text(high)}"
