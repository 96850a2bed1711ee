"""The report of a comparison."""

import math
from collections import Counter
from typing import Any

from expfam_cvx.analysis.compare import Comparison, ComparisonRow
from expfam_cvx.analysis.compare.residuals import ACCURATE
from expfam_cvx.analysis.same_classifier import Likeness
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import TEXTBOOK
from expfam_cvx.report.document import Document, Facts, Paragraph, Table, describe, table_of
from expfam_cvx.report.titles import data_line, title
from expfam_cvx.solution import NATIVE

COLUMNS = ("form", "solver", "value", "gap", "score_distance", "seconds", "verdict")
FORMATS = {"value": ".12g", "gap": ".0e", "score distance": ".0e", "seconds": ".2f"}


@describe.register
def _comparison(comparison: Comparison) -> Document:
    lower, upper = (f"{end + 0.0:.13g}" for end in comparison.bracket)
    optimum = lower if lower == upper else f"between {lower} and {upper}"
    proof = "certified" if comparison.is_certified else "uncertified: from the primal's residuals"
    facts = {"data": data_line(comparison.problem), "optimum": f"{optimum}, {proof}"}
    if comparison.tolerance is not None:
        facts["tolerance"] = f"{comparison.tolerance:.2g} of the optimum, for your own statements"
    if len(counts := Counter(comparison.verdicts.values())) > 1:
        facts["verdicts"] = ", ".join(f"{word}: {counts[word]}" for word in sorted(counts))
    lines = [*_verdict_lines(comparison), *_checked_lines(comparison), *comparison.notes]
    if comparison.notes:
        lines.append("That is no disagreement: forms are compared by their values and scores.")
    return [
        title(comparison.problem),
        Facts(facts),
        Table(_columns(comparison, COLUMNS), FORMATS),
        *map(Paragraph, lines),
    ]


@table_of.register
def _with_reasons(comparison: Comparison) -> dict[str, list[Any]]:
    """The page has them below its table, where there is room."""
    return _columns(comparison, (*COLUMNS, "value_distance", "reason"))


@describe.register
def _likeness(likeness: Likeness) -> Document:
    verdict = "the same classifier" if likeness.same else "not the same classifier"
    return [Facts({"verdict": verdict, "reason": likeness.reason})]


def _columns(comparison: Comparison, names: tuple[str, ...]) -> dict[str, list[Any]]:
    return {
        name.replace("_", " "): [_cell(getattr(row, name)) for row in comparison.rows]
        for name in names
    }


def _cell(value: Any) -> Any:
    return None if isinstance(value, float) and math.isnan(value) else value


def _verdict_lines(comparison: Comparison) -> list[str]:
    verdicts = comparison.verdicts
    lines = [*_agreement(comparison), *_tolerated(comparison)]
    if any(
        row.verdict != "agrees" and verdicts[_owner(row)] == "agrees" for row in comparison.rows
    ):
        lines.append(
            "A solver that was inaccurate, failed or was not run is not held against its form."
        )
    undecided = {}
    unreadable = {}
    for name, verdict in verdicts.items():
        rows = [row for row in comparison.rows if _owner(row) == name]
        if verdict == "different":
            reason = next(row.reason for row in rows if row.verdict == "different")
            lines.append(f"DIFFERENT: {name} is a different problem: {reason}.")
        elif verdict == "undecided":
            undecided[name] = _obstacle(rows)
        elif verdict == "unreadable":
            unreadable[name] = rows[0].reason
    for word, causes in (("UNDECIDED", undecided), ("UNREADABLE", unreadable)):
        lines += [f"{word}: {', '.join(names)}: {why}" for why, names in _grouped(causes).items()]
    return lines


def _checked_lines(comparison: Comparison) -> list[str]:
    return [
        f"{', '.join(names)} {'were each' if len(names) > 1 else 'was'} checked by {what}."
        for what, names in _grouped(comparison.checked).items()
    ]


def _grouped(texts: dict[str, str]) -> dict[str, list[str]]:
    """The names that share each text."""
    names: dict[str, list[str]] = {}
    for name, text in texts.items():
        names.setdefault(text, []).append(name)
    return names


def _tolerated(comparison: Comparison) -> list[str]:
    """A line on those that agree only by the tolerance, each by its most accurate row."""
    misses = []
    for name, verdict in comparison.verdicts.items():
        rows = [row for row in comparison.rows if _owner(row) == name and row.tolerated]
        if verdict == "agrees" and rows:
            misses.append(f"{name} by {min(rows, key=lambda row: row.gap).tolerated:.2g}")
    if not misses:
        return []
    return [f"These miss the optimum, but within the tolerance: {', '.join(misses)}."]


def _agreement(comparison: Comparison) -> list[str]:
    """A line on the forms that agree, if any do."""
    agreeing = [name for name, verdict in comparison.verdicts.items() if verdict == "agrees"]
    if comparison.agree:
        line = "All agree on this data."
    elif agreeing:
        line = f"These agree on this data: {', '.join(agreeing)}."
    else:
        return []
    if comparison.theta_bound is not None:
        letter = "centre" if is_ball(comparison.problem) else TEXTBOOK.theta
        line += f" Each {letter} is within {comparison.theta_bound:.1e} of the optimum."
    return [line]


def _owner(row: ComparisonRow) -> str:
    return NATIVE if row.solver == NATIVE else row.form


def _obstacle(rows: list[ComparisonRow]) -> str:
    if all(row.verdict == "too large" for row in rows):
        return f"{rows[0].reason}. Compare on fewer points, or raise the time limit."
    for row in rows:
        if row.verdict == "undecided":
            return f"{row.reason}."
    if not rows[0].solver:
        return f"{rows[0].reason}. Add CLARABEL."
    if any(row.gap <= ACCURATE for row in rows):
        return "no solver was accurate enough to tell. Look for far points or targets."
    return f"no solver reached a gap of {ACCURATE:.0e}. Standardise X, or regularise more."
