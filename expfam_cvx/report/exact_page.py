"""The report of an exact solution."""

from dataclasses import replace
from typing import Any

import numpy as np

from expfam_cvx.analysis.exact import ExactSolution
from expfam_cvx.analysis.exact.data import RationalProblem
from expfam_cvx.analysis.sparsity.alternatives import has_other_multipliers
from expfam_cvx.report.document import Document, Table, cell_text, describe
from expfam_cvx.report.solution_page import entry_columns, opening

MOST_ROWS = 30
MOST_DIGITS = 12
_NUMBERS = ("primal_alpha", "dual_alpha", "intercept", "rho", "theta", "margins", "slacks", "value")


def is_readable(values: Any) -> bool:
    """Whether fractions are short enough to set on a page."""
    return all(max(abs(v.numerator), v.denominator) < 10**MOST_DIGITS for v in np.ravel(values))


def shortened(solution: ExactSolution) -> tuple[ExactSolution, dict[str, str]]:
    """The solution for display, with decimals in place of long fractions, and notes on that."""
    fields = {name: getattr(solution, name) for name in _NUMBERS}
    # No page shows the rows of weight 0, whose margins may be long, or NaN.
    seen = fields | {name: fields[name][solution.problem.rows] for name in ("margins", "slacks")}
    decimals: dict[str, Any] = {
        name: np.asarray(values, dtype=float)[()]
        for name, values in fields.items()
        if values is not None and not is_readable(seen[name])
    }
    notes = {}
    if decimals:
        notes["decimals"] = "stand for long fractions, which --json and the attributes give whole"
    if count := RationalProblem(solution.problem).n_rounded:
        notes["rounded data"] = (
            f"{count:,} of the numbers given look computed, and are taken at the digits they print"
        )
    return replace(solution, **decimals), notes


@describe.register
def _exact(solution: ExactSolution) -> Document:
    shown, notes = shortened(solution)
    value = f"{cell_text(shown.value, '.12g')}, proved optimal in rational arithmetic"
    if has_other_multipliers(solution):
        notes = {"multipliers": "not unique; sparsity gives the range of each"} | notes
    table = Table(entry_columns(shown, np.nonzero(solution.dual_alpha)), most_rows=MOST_ROWS)
    return [*opening(shown, {"value": value}, notes), table]
