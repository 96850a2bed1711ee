"""The report of a verdict on somebody else's answer."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from expfam_cvx.analysis.contrast import digits_apart, told_apart
from expfam_cvx.analysis.display_facts import Slacks, has_free_rho
from expfam_cvx.analysis.verify import Verdict
from expfam_cvx.analysis.verify.slips import SLIPS
from expfam_cvx.certificate import CERTIFIED_GAP
from expfam_cvx.report.document import Block, Document, Facts, Paragraph, Table, cell_text, describe
from expfam_cvx.report.entry_tables import all_entries, solution_columns
from expfam_cvx.report.legible_numbers import undusted
from expfam_cvx.report.solution_page import MOST_ROWS
from expfam_cvx.report.titles import data_line, title

MOST_POINTS = 20
INFEASIBLE = ("sign", "cap", "balance", "total", "intercept")


@describe.register
def _verdict(verdict: Verdict) -> Document:
    table = Table(_columns(verdict), _formats(verdict), MOST_ROWS)
    return [title(verdict.problem), Facts(_facts(verdict)), *_points(verdict), table]


def _facts(verdict: Verdict) -> dict[str, str]:
    problem = verdict.problem
    parts = verdict.differences
    outcome = "optimal" if verdict.optimal else f"not optimal: {verdict.condition}"
    facts = {"data": data_line(problem), "verdict": outcome, "reason": verdict.reason}
    if verdict.slips:
        facts["slip"] = "; ".join(SLIPS[slip] for slip in verdict.slips)
    has_numbers = bool(parts.keys() - {"support", "geometric_margin"})
    if has_numbers and problem.intercept and "intercept" not in parts:
        facts["intercept"] = f"{cell_text(verdict.intercept)}, inferred"
    if has_numbers and has_free_rho(problem) and "rho" not in parts:
        facts["rho"] = f"{cell_text(verdict.rho)}, inferred"
    if numbers := {name: part for name, part in parts.items() if name != "support"}:
        facts["distance"] = "; ".join(
            "{} {} ({} allowed)".format(name, *told_apart(part.distance, part.allowance, least=2))
            for name, part in numbers.items()
        )
    # Beside a fault that it is too coarse to show, a gap would read as a contradiction.
    is_telling = verdict.optimal or verdict.gap > CERTIFIED_GAP
    if has_numbers and is_telling and np.isfinite(verdict.gap):
        facts["gap"] = f"{verdict.gap:.1e}, for the numbers as they stand"
        if _is_infeasible(verdict):
            facts["gap"] = f"{verdict.gap:.1e}, even once the numbers are made feasible"
    return facts


def _is_infeasible(verdict: Verdict) -> bool:
    if verdict.condition == "margin":
        return Slacks.of(verdict.problem) is Slacks.FORBIDDEN
    return verdict.condition in INFEASIBLE


def _points(verdict: Verdict) -> Iterator[Block]:
    """Each row under the stated hyperplane. Of many rows, those that it serves worst."""
    if verdict._stated is None or (verdict.optimal and "theta" not in verdict.differences):
        return
    stated = verdict._stated
    at = all_entries(verdict.problem)
    every = solution_columns(stated, at)
    columns = {name: every[name] for name in every if "alpha" not in name}
    if stated.distances is not None:
        columns["distance"] = stated.distances[at]
    for name in columns.keys() & {"margin", "residual"}:
        columns[name] = undusted(columns[name])
    words = "Each row under the stated numbers:"
    if len(at[0]) > MOST_POINTS:
        miss = columns.get("residual", columns.get("distance", np.zeros(len(at[0]))))
        lead = columns.get("margin", -np.abs(miss))
        worst = np.argsort(lead, kind="stable")[:MOST_ROWS]
        columns = {name: column[worst] for name, column in columns.items()}
        which = f"{MOST_ROWS} worst" if lead.any() else f"first {MOST_ROWS}"
        words = f"The {which} rows under the stated numbers; .margins has them all:"
    yield Paragraph(words)
    yield Table(columns)


def _formats(verdict: Verdict) -> dict[str, str]:
    """With the digits in which a wrong number differs from the optimum's."""
    formats = {"difference": ".2g"}
    wrong = [part for part in verdict.differences.values() if not part.is_allowed]
    if wrong:
        pairs = ((part.stated[part.worst()], part.nearest[part.worst()]) for part in wrong)
        digits = max(digits_apart(*pair) for pair in pairs)
        formats |= dict.fromkeys(("stated", "nearest optimum"), f".{digits}g")
    return formats


def _columns(verdict: Verdict) -> dict[str, Any]:
    """A line for each stated number. In a long table, the largest differences come first."""
    parts = verdict.differences
    names = [
        _entry_name(name, at, part.stated.size)
        for name, part in parts.items()
        for at in np.ndindex(part.stated.shape)
    ]
    stated = np.concatenate([part.stated.ravel() for part in parts.values()])
    nearest = np.concatenate([part.nearest.ravel() for part in parts.values()])
    order = np.arange(len(names))
    if len(names) > MOST_ROWS:
        order = np.argsort(-np.abs(stated - nearest), kind="stable")
    return {
        "number": np.array(names)[order],
        "stated": stated[order],
        "nearest optimum": nearest[order],
        "difference": (stated - nearest)[order],
    }


def _entry_name(name: str, at: tuple[int, ...], size: int) -> str:
    if name == "support":
        return f"row {at[0]} in the support"
    return f"{name}[{', '.join(map(str, at))}]" if size > 1 else name
