"""The report of a verdict on somebody else's answer."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Mask
from expfam_cvx.analysis.contrast import digits_apart, told_apart
from expfam_cvx.analysis.display_facts import Slacks, has_free_rho
from expfam_cvx.analysis.quantities import radius
from expfam_cvx.analysis.verify import Verdict
from expfam_cvx.analysis.verify.answer import SETS, UNKNOWNS
from expfam_cvx.analysis.verify.slips import slip_words
from expfam_cvx.analysis.verify.speakers import Speaker, Teacher
from expfam_cvx.analysis.verify.verdict import rounding_advice
from expfam_cvx.certificate import CERTIFIED_GAP
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.report.answer_facts import intercept_text
from expfam_cvx.report.document import Block, Document, Facts, Paragraph, Table, cell_text, describe
from expfam_cvx.report.entry_tables import all_entries, point_table, solution_columns
from expfam_cvx.report.legible_numbers import undusted
from expfam_cvx.report.solution_page import MOST_ROWS
from expfam_cvx.report.titles import data_line, title

MOST_POINTS = 20
INFEASIBLE = ("sign", "cap", "balance", "total", "intercept")


@describe.register
def _verdict(verdict: Verdict) -> Document:
    shown = _columns(verdict, Teacher(verdict.problem))
    table = Table(shown, _formats(verdict), MOST_ROWS, _columns(verdict, Speaker(verdict.problem)))
    return [title(verdict.problem), Facts(_facts(verdict)), *_points(verdict), table]


def _facts(verdict: Verdict) -> dict[str, str]:
    problem = verdict.problem
    say = Teacher(problem)
    parts = verdict.differences
    condition = say.cap if verdict.condition == "cap" else verdict.condition
    facts = {
        "data": data_line(problem),
        "verdict": "optimal" if verdict.optimal else f"not optimal: {condition}",
        "reason": verdict._told + rounding_advice(verdict._places, verdict._is_command),
    }
    if verdict.slips:
        facts["slip"] = "; ".join(_slip(verdict, slip) for slip in verdict.slips)
    has_numbers = not parts.keys().isdisjoint(UNKNOWNS)
    if has_numbers and problem.intercept and "intercept" not in parts:
        inferred = intercept_text(problem, verdict.intercept)
        facts[f"intercept {say.part('intercept')}"] = f"{inferred}, inferred"
    if has_numbers and has_free_rho(problem) and parts.keys().isdisjoint({"rho", "radius"}):
        facts |= _inferred_rho(verdict, say)
    if numbers := {name: part for name, part in parts.items() if not _is_discrete(verdict, name)}:
        facts["distance"] = "; ".join(
            "{} {} ({} allowed)".format(
                say.part(name), *told_apart(part.distance, part.allowance, least=2)
            )
            for name, part in numbers.items()
        )
    # Beside a fault that it is too coarse to show, a gap would read as a contradiction.
    is_telling = verdict.optimal or verdict.gap > CERTIFIED_GAP
    if has_numbers and is_telling and np.isfinite(verdict.gap):
        facts["gap"] = f"{verdict.gap:.1e}, for the numbers as they stand"
        if _is_infeasible(verdict):
            facts["gap"] = f"{verdict.gap:.1e}, even once the numbers are made feasible"
    return facts


def _slip(verdict: Verdict, slip: str) -> str:
    """With the way out of one that is made in asking for the verdict."""
    words = slip_words(slip, verdict.problem)
    if slip == "rounded":
        return f"{words}; give {'--decimals' if verdict._is_command else 'decimals'} to allow it"
    if slip == "counted from 1" and verdict._is_command:
        return f"{words}; put an x before each number to count from 1"
    return words


def _inferred_rho(verdict: Verdict, say: Speaker) -> dict[str, str]:
    if not is_ball(verdict.problem):
        return {say.part("rho"): f"{cell_text(verdict.rho)}, inferred"}
    ball = verdict._optimum if verdict.optimal else verdict._stated
    assert ball is not None
    return {f"radius {say.part('radius')}": f"{cell_text(radius(ball))}, inferred"}


def _is_discrete(verdict: Verdict, name: str) -> bool:
    return name in SETS or (name == "prediction" and not verdict.problem.objective.regression)


def _is_infeasible(verdict: Verdict) -> bool:
    if verdict.condition == "margin":
        return Slacks.of(verdict.problem) is Slacks.FORBIDDEN
    return verdict.condition in INFEASIBLE


def _points(verdict: Verdict) -> Iterator[Block]:
    """Each point under the stated hyperplane. Of many points, those that it serves worst."""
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
    words = "Each point under the stated numbers:"
    if len(at[0]) > MOST_POINTS:
        miss = columns.get("residual", columns.get("distance", np.zeros(len(at[0]))))
        lead = columns.get("margin", -np.abs(miss))
        worst = np.argsort(lead, kind="stable")[:MOST_ROWS]
        columns = {name: column[worst] for name, column in columns.items()}
        which = f"{MOST_ROWS} worst" if lead.any() else f"first {MOST_ROWS}"
        rest = "" if verdict._is_command else "; .margins has them all"
        words = f"The {which} points under the stated numbers{rest}:"
    yield Paragraph(words)
    yield point_table(columns)


def _formats(verdict: Verdict) -> dict[str, str]:
    """With the digits in which a wrong number differs from the optimum's."""
    formats = {"difference": ".2g"}
    wrong = [part for part in verdict.differences.values() if not part.is_allowed]
    if wrong:
        pairs = ((part.stated[part.worst()], part.nearest[part.worst()]) for part in wrong)
        digits = max(digits_apart(*pair) for pair in pairs)
        formats |= dict.fromkeys(("stated", "nearest optimum"), f".{digits}g")
    return formats


def _columns(verdict: Verdict, say: Speaker) -> dict[str, Any]:
    """A line for each stated number. In a long table, the largest differences come first."""
    parts = verdict.differences
    places = [(name, at) for name, part in parts.items() for at in np.ndindex(part.stated.shape)]
    stated = np.concatenate([part.stated.ravel() for part in parts.values()])
    nearest = np.concatenate([part.nearest.ravel() for part in parts.values()])
    differences = stated - nearest
    order = np.arange(len(places))
    if len(places) > MOST_ROWS:
        order = np.argsort(-np.abs(differences), kind="stable")
    if "prediction" in parts and _is_discrete(verdict, "prediction"):
        is_label = np.array([name == "prediction" for name, _ in places])
        stated = _with_labels(stated, is_label, say)
        nearest = _with_labels(nearest, is_label, say)
        differences[is_label] = differences[is_label] != 0
    names = [_entry_name(say, name, at, parts[name].stated.shape) for name, at in places]
    return {
        "number": np.array(names)[order],
        "stated": stated[order],
        "nearest optimum": nearest[order],
        "difference": differences[order],
    }


def _with_labels(values: Floats, is_label: Mask, say: Speaker) -> Any:
    cells = values.astype(object)
    cells[is_label] = [say.label(position) for position in values[is_label]]
    return cells


def _entry_name(say: Speaker, name: str, at: tuple[int, ...], shape: tuple[int, ...]) -> str:
    if name in SETS:
        return f"{say.point(at[0])} {'in the support' if name == 'support' else 'removable'}"
    return say.entry(name, at, shape)
