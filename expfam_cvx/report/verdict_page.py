"""The report of a verdict on somebody else's answer."""

from typing import Any

import numpy as np

from expfam_cvx.analysis.verify import Verdict
from expfam_cvx.analysis.verify.slips import SLIPS
from expfam_cvx.report.document import Document, Facts, Table, cell_text, describe
from expfam_cvx.report.solution_page import data_line, title

MOST_ROWS = 10


@describe.register
def _verdict(verdict: Verdict) -> Document:
    problem, parts = verdict.problem, verdict.differences
    outcome = "optimal" if verdict.optimal else f"not optimal: {verdict.condition}"
    facts = {"data": data_line(problem), "verdict": outcome, "reason": verdict.reason}
    if verdict.slips:
        facts["slip"] = "; ".join(SLIPS[slip] for slip in verdict.slips)
    if problem.intercept and "intercept" not in parts:
        facts["intercept"] = f"{cell_text(verdict.intercept)}, inferred"
    if problem.loss.has_rho and "rho" not in parts:
        facts["rho"] = f"{cell_text(verdict.rho)}, inferred"
    facts["distance"] = "; ".join(
        f"{name} {part.distance:.2g} ({part.allowance:.2g} allowed)" for name, part in parts.items()
    )
    facts["gap"] = f"{verdict.gap:.1e}, for the numbers as they stand"
    if not np.isfinite(verdict.gap):
        facts["gap"] = "none, since no feasible point was found near these numbers"
    table = Table(_columns(verdict), {"difference": ".2g"}, MOST_ROWS)
    return [title(problem), Facts(facts), table]


def _columns(verdict: Verdict) -> dict[str, Any]:
    """A line for each stated number. In a long table, the largest differences come first."""
    parts = verdict.differences
    names = [
        f"{name}[{', '.join(map(str, at))}]" if part.stated.size > 1 else name
        for name, part in parts.items()
        for at in np.ndindex(part.stated.shape)
    ]
    stated = np.concatenate([part.stated.ravel() for part in parts.values()])
    nearest = np.concatenate([part.nearest.ravel() for part in parts.values()])
    order = np.argsort(-np.abs(stated - nearest) * (len(names) > MOST_ROWS), kind="stable")
    return {
        "number": np.array(names)[order],
        "stated": stated[order],
        "nearest optimum": nearest[order],
        "difference": (stated - nearest)[order],
    }
