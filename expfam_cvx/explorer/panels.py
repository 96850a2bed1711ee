"""Solve one panel's problem, and say all that the page shows of it."""

import contextlib
import logging
from typing import Any

import numpy as np

from expfam_cvx._support.warning import warn
from expfam_cvx.analysis.display_facts import common_cap, read_witness
from expfam_cvx.analysis.quantities import has_dual_alpha
from expfam_cvx.analysis.sparsity import Sparsity, sparsity
from expfam_cvx.errors import ExpfamError, NotSeparableError
from expfam_cvx.explorer import readings, shapes
from expfam_cvx.explorer.state import NOTATION, Box, State
from expfam_cvx.objectives import is_trusted
from expfam_cvx.plot.plane import View, multiplier_name
from expfam_cvx.plot.style import caption
from expfam_cvx.problem import Problem, posed
from expfam_cvx.report.document import Math
from expfam_cvx.report.legible_numbers import without_dust
from expfam_cvx.report.objective_formulas import primal_formula
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.exact import ExactSolution, exact

Panel = dict[str, Any]
SKETCH_GRID = 60
ANSWER_GRID = 220
"""Nodes along each axis, at which the scores are computed."""
MOST_IN_FRACTIONS = 100
MOST_STATED_IN_FRACTIONS = 40
"""Multipliers of a closed form, and of a statement. `exact` has no time limit of its own."""
ON_GRID = 1e-12
"""Snapping rounds: 3 steps of 0.1 are not quite 0.3."""


def sketch(solution: Solution, state: State, window: Box) -> Panel:
    """What is cheap enough to follow a drag."""
    grid = round(SKETCH_GRID / len(state.settings) ** 0.5)  # two panels share the screen
    return _solved(solution, state, _view(state, window, grid), None, None)


def answer(
    solution: Solution, fractions: ExactSolution | None, solver: str, state: State, window: Box
) -> Panel:
    """With finer curves and ranges. If there are `fractions`, `solution` is their rounding."""
    view = _view(state, window, ANSWER_GRID)
    try:
        ranges = sparsity(solution) if has_dual_alpha(solution.problem) else None
        panel = _solved(solution, state, view, fractions, ranges)
    except ExpfamError as error:
        warn(f"The ranges of {NOTATION.multiplier} are not known. {error}")
        panel = _solved(solution, state, view, fractions, None)
        panel["facts"].pop(NOTATION.multiplier, None)
    panel["facts"]["solver"] = f"{solver}, then fractions" if fractions else solver
    return panel


def in_fractions(problem: Problem, state: State) -> ExactSolution | None:
    """The exact optimum, if the points are on the grid and it is rational."""
    with np.errstate(all="ignore"):
        steps = np.array(state.points)[:, :2] / (state.snap or 1)
        is_on_grid = np.allclose(steps, steps.round(), rtol=ON_GRID, atol=0)
    most = MOST_IN_FRACTIONS if is_trusted(problem.objective) else MOST_STATED_IN_FRACTIONS
    if is_on_grid and posed(problem).layout.rivals.size <= most:
        with contextlib.suppress(ExpfamError):  # there is no optimum, or it is not rational
            return exact(problem)
    return None


def failure(error: Exception, state: State, window: Box) -> Panel:
    """The message; and for classes that are not separable, the witness."""
    if not isinstance(error, NotSeparableError) or error.problem is None or error.witness is None:
        return {"status": "no answer", "notes": [message_of(error)]}
    problem = error.problem
    view = _view(state, window, SKETCH_GRID)
    weights, involved = read_witness(problem, error.witness)
    claim, drawn = shapes.of_witness(problem, weights, involved)
    status = "not separable" if len(involved) else "infeasible"
    return {
        "status": status,
        "caption": f"{status.capitalize()}: {caption(problem)}",
        "formula": _formula(problem),
        "notes": [claim, str(error)],
        "bars": "weight",
        "rows": readings.witness_rows(weights),
        "shapes": shapes.as_plain(drawn, view, _places(problem, state)),
    }


def message_of(error: Exception) -> str:
    """An error that is not raised on purpose, as by a user's objective, has its trace logged."""
    if isinstance(error, ExpfamError):
        return str(error)
    logging.getLogger(__name__).error("The explorer met an error.", exc_info=error)
    return f"{type(error).__name__}: {error}"


def _solved(
    solution: Solution,
    state: State,
    view: View,
    fractions: ExactSolution | None,
    ranges: Sparsity | None,
) -> Panel:
    problem = solution.problem
    status = "exact" if fractions else solution.certificate.status.replace("_", " ")
    shown = fractions or without_dust(solution)
    return {
        "status": status,
        "caption": f"{caption(problem)}: {status}",
        "formula": _formula(problem),
        "notes": [],
        "facts": readings.facts(solution, shown, ranges),
        "rows": readings.rows(solution, shown, ranges),
        "bars": multiplier_name(problem, NOTATION),
        "cap": common_cap(problem),
        "shapes": shapes.as_plain(
            shapes.of_solution(solution, view), view, _places(problem, state)
        ),
    }


def _formula(problem: Problem) -> str:
    """The primal, without the rivals or the sample weights that this problem does not have."""
    blocks = primal_formula(problem, NOTATION)
    return "".join(block.text for block in blocks if isinstance(block, Math))


def _view(state: State, window: Box, grid: int) -> View:
    points = np.array(state.points)[:, :2]
    (low, high) = np.reshape(window, (2, 2))
    return View(points, low, high, state.axes, np.zeros(2), np.ones(2), False, grid)


def _places(problem: Problem, state: State) -> list[int]:
    labels: list[Any] = state.classes
    return [0] if problem.classes is None else list(map(labels.index, problem.classes.tolist()))
