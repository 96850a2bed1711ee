"""What a statement's answer has by name: its variables, its multipliers and its functions.

The numbers may be floats, Fractions or Decimals.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from expfam_cvx._support.inputs import counted, listing
from expfam_cvx.analysis.display_facts import Role, function_roles, has_margin_constraint
from expfam_cvx.analysis.optima import Varying
from expfam_cvx.problem import Problem
from expfam_cvx.problem.notation import TEXTBOOK, Notation
from expfam_cvx.report.document import Block, Document, Facts, Heading, cell_text
from expfam_cvx.report.legible_numbers import MOST_IN_A_LINE, legible


def named_blocks(solution: Any, style: str = ".6g", notation: Notation = TEXTBOOK) -> Document:
    """A section for each kind that a `Solution` or an `ExactSolution` has."""
    problem = solution.problem
    sections = {
        "Variables": _summaries(solution.variables, style),
        "Multipliers": _summaries(solution.multipliers, style),
        "Functions": {
            role.name: _function(role, function, style, notation)
            for role, function in zip(function_roles(problem), solution.functions, strict=False)
        },
    }
    blocks: list[Block] = []
    for heading, facts in sections.items():
        if facts:
            blocks += [Heading(heading), Facts(facts)]
    return blocks


def varying_remark(problem: Problem, varying: Varying, are_rows_unique: bool) -> str | None:
    """For a statement whose own multipliers are not unique, lest the rows' be taken for them."""
    if varying.names:
        names = listing([*map(repr, varying.names)])
        ask = f"sparsity(solution, of={varying.names[0]!r})"
        remark = f"those of {names} are not unique: see {ask}"
    elif varying.has_unnamed and are_rows_unique:
        remark = (
            "those of the statement's own constraints, or of its atoms such as pos, are not "
            "unique: write them as named constraints, and see sparsity(solution, of=name)"
        )
    else:
        return None
    if not are_rows_unique:
        return remark
    unique = "those of margin=" if has_margin_constraint(problem) else "their sums by point"
    return f"{unique} are unique, but {remark}"


def _summaries(arrays: Mapping[str, Any], style: str) -> dict[str, str]:
    return {name: summary(values, style) for name, values in arrays.items()}


def summary(values: Any, style: str = ".6g") -> str:
    """A few numbers whole; of many, how many are not zero, and their range."""
    values = np.asarray(values)
    if values.size <= MOST_IN_A_LINE:
        return cell_text(legible(values)[()], style)
    size = " x ".join(f"{length:,}" for length in values.shape)
    used = values[values != 0]
    if not len(used):
        return f"{size} entries, all zero"
    text = f"{size} entries, of which {len(used):,} non-zero"
    if np.iscomplexobj(used):
        return text
    low, high = (cell_text(end, style) for end in legible(np.array([used.min(), used.max()])))
    return f"{text}: {low}" if low == high else f"{text}: from {low} to {high}"


def _function(role: Role, function: Any, style: str, notation: Notation) -> str:
    if not role.is_used:
        return "not used"
    parts = [f"kernel {function.kernel!r}", f"norm {summary(function.norm, style)}"]
    if role.has_intercept and role.name != "f":  # that of f is the solution's own
        parts.append(f"intercept {summary(function.intercept, style)}")
    if role.names_weights:
        return ", ".join([*parts, f"{notation.theta} {summary(function.theta, style)}"])
    has_term = (function.alpha != 0).reshape(len(function.alpha), -1).any(axis=1)
    of_rows, of_points = np.split(has_term, [len(has_term) - role.n_points])
    terms = f"terms at {of_rows.sum():,} of {counted(len(of_rows), 'point')}"
    if role.n_points:
        terms += f" and {of_points.sum():,} of {counted(role.n_points, 'point')} of at(Z)"
    return f"{', '.join(parts)}; {terms}"
