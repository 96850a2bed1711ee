"""One statement on one solver, and the verdict on it.

A row's error e comes from its own KKT residuals, so a wrong statement cannot excuse itself:

    e = |z|'|Ax + s - b| + |x|'|Px + c + A'z| + |z's|,  plus the width of the reference's bracket

If the statement is right, its value is within 2e of the bracket. Under a prior of variance s,
strong convexity puts its theta within sqrt(4 s e) of the reference. For maximum likelihood,
Pinsker's inequality bounds the probabilities instead. Anything else is judged by its value alone.

If no row decides, `refutation` looks for a feasible point far beyond the optimum, or for Farkas'
proof that there is no feasible point.
"""

import time
from dataclasses import dataclass, replace
from typing import Any, Literal

import cvxpy as cp
import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.warning import quietly
from expfam_cvx.analysis.compare import residuals
from expfam_cvx.analysis.compare.entrants import in_cvxpy
from expfam_cvx.analysis.compare.plain import CLOSE, recognise
from expfam_cvx.analysis.compare.reference import Reference
from expfam_cvx.analysis.compare.residuals import ACCURATE, Outcome
from expfam_cvx.errors import NotCertifiedError
from expfam_cvx.formulations import Statement
from expfam_cvx.formulations.reading import own_coordinates
from expfam_cvx.solution import Solution, point_of
from expfam_cvx.solvers.attempts import NATIVE
from expfam_cvx.solvers.dispatch import solve
from expfam_cvx.solvers.native import native_form

RowVerdict = Literal["agrees", "different", "inaccurate", "failed", "too large"]

USABLE = 1e-3
"""Above this relative error the residuals are no guide, so they cannot convict a statement."""

CLEAR = 10
"""A statement is different only if it is off by this many times what its residuals allow."""


@dataclass(frozen=True)
class ComparisonRow:
    """A statement's own, unrefined answer on one solver. What was not found is NaN."""

    form: str
    solver: str
    verdict: RowVerdict
    value: float = np.nan
    gap: float = np.nan
    """The relative error that the residuals of this statement's own conditions allow."""
    value_distance: float = np.nan
    """How far the value lies outside the bracket, relatively."""
    score_distance: float = np.nan
    """The largest difference in a training margin, once the intercepts are aligned."""
    seconds: float = 0.0
    reason: str = ""
    """Why the verdict is not "agrees"."""
    checked: str = ""
    """For a statement in variables of its own, what it could be judged by."""


@dataclass(frozen=True)
class _Offset:
    """How far an answer's scores are from the reference's."""

    margins: float
    cost: float
    """By strong convexity, the least that such a distance adds to the objective."""
    subject: str = "its scores are"
    factor: float | None = None
    """Its theta over the optimum's, where that is known to be one number."""


def cvxpy_row(
    reference: Reference, name: str, statement: Statement | cp.Problem, solver: str, seconds: float
) -> ComparisonRow:
    began = time.perf_counter()
    outcome = residuals.run(in_cvxpy(statement), solver, seconds)
    row = ComparisonRow(name, solver, "failed", seconds=time.perf_counter() - began)
    if not np.isfinite(outcome.error):
        return replace(row, reason=f"the solver said {outcome.word}")
    if isinstance(statement, Statement):
        return _judged(row, reference, outcome, _statement_offset(reference, statement))
    found = recognise(reference, statement, outcome.value)
    offset = _Offset(np.nan, 0)
    if guess := found.guess:
        change = reference.problem.space.scores(guess.theta - reference.point.theta)
        offset = _Offset(_aligned(reference, change), found.cost, f"{guess.name} is", found.factor)
    outcome = replace(outcome, value=found.sign * outcome.value)
    row = _judged(replace(row, checked=found.checked), reference, outcome, offset)
    variable, miss = found.intercept or ("", 0)
    if miss and row.verdict == "agrees":
        reason = (
            f"its value and its weights are right, but {variable} is no optimal intercept, with "
            "either sign: see what it asks of each class, and whether X was shifted"
        )
        return replace(row, verdict="different", reason=reason)
    return row


def native_row(reference: Reference, solved: Solution | None) -> ComparisonRow:
    """The native method from zero. `solved` is its answer, if it has been found already."""
    problem = reference.problem
    row, began = ComparisonRow(native_form(problem) or "", NATIVE, "failed"), time.perf_counter()
    try:
        with quietly():
            solution = solved or solve(problem, solver=NATIVE)
    except NotCertifiedError:
        return replace(row, seconds=time.perf_counter() - began, reason="it found no proof")
    point, space = point_of(solution), problem.space
    change = point.theta - reference.point.theta
    if reference.scale is None:
        cost = _pinsker(reference, problem.loss.multipliers(space.margins(point.theta, point.b)))
    else:
        cost = space.squared_norm(change) / (2 * reference.scale)
    outcome = Outcome("", solution.value, solution.certificate.error * reference.size, 0, 0)
    offset = _Offset(_aligned(reference, space.scores(change)), cost)
    return _judged(replace(row, seconds=solution.attempts[-1].seconds), reference, outcome, offset)


def refutation(
    reference: Reference, statement: Statement | cp.Problem, seconds: float
) -> str | None:
    """Checked evidence against a statement that no solver could solve, if there is any."""
    cvxpy_problem, middle = in_cvxpy(statement), (reference.lower + reference.upper) / 2
    if not isinstance(statement, Statement):  # it may optimise the objective with either sign
        middle = abs(middle) * (-1 if isinstance(statement.objective, cp.Minimize) else 1)
    if residuals.passes(cvxpy_problem, middle, reference.size + CLEAR * reference.error, seconds):
        return (
            f"a point that meets all its constraints has the value "
            f"{cvxpy_problem.objective.value:.6g}, so a constraint or a term is missing"
        )
    if residuals.is_infeasible(cvxpy_problem, 100 * (1 + reference.length), seconds):
        return "its constraints contradict each other: a checked sum of them reads 0 ≤ −1"
    return None


def _judged(
    row: ComparisonRow, reference: Reference, outcome: Outcome, offset: _Offset
) -> ComparisonRow:
    """If the statement is right, both `distance` and `cost` are within the two errors."""
    size, distance = max(reference.size, abs(outcome.value)), reference.distance(outcome.value)
    row = replace(
        row,
        value=outcome.value,
        gap=outcome.error / size,
        value_distance=distance / size,
        score_distance=offset.margins,
    )
    allowed = 2 * (outcome.error + reference.error)
    if allowed <= 2 * ACCURATE * size and max(distance, offset.cost) <= allowed:
        return replace(row, verdict="agrees")
    beyond = CLEAR * 2 * (outcome.doubt(reference.length) + reference.error)
    if row.gap > USABLE or max(distance, offset.cost) <= beyond:
        return replace(row, verdict="inaccurate", reason="its residuals are too large to tell")
    shown = outcome.value if abs(outcome.value) > beyond else 0
    reason = f"its optimum is {shown:.10g}, not {reference.upper:.10g}"
    factor = np.nan if offset.factor is None else offset.factor
    if distance <= beyond and abs(factor + 1) <= CLOSE:
        reason = (
            f"its value is right, but {offset.subject} minus the optimum: see its labels' signs"
        )
    elif distance <= beyond and abs(factor - 1) > CLOSE:
        reason = f"its value is right, but {offset.subject} {factor:.4g} times the optimum"
    elif distance <= beyond:
        reason = f"its value is no different, but its margins are, by up to {offset.margins:.3g}"
    elif offset.margins <= ACCURATE:
        reason += f", though {offset.subject} the same: look for a constant factor or term"
    elif factor > 0 and abs(factor - 1) > CLOSE:
        reason += f", though {offset.subject} {factor:.4g} times the optimum: it has another scale"
    return replace(row, verdict="different", reason=reason)


def _statement_offset(reference: Reference, statement: Statement) -> _Offset:
    problem, model, scale = reference.problem, statement.model, reference.scale
    factor, u = problem.space.basis.factor, own_coordinates(statement, problem.loss.scale)
    margins = cost = np.nan
    if u is not None:
        change = u - factor.coordinates(reference.point.theta)
        margins = _aligned(reference, problem.layout.scores(factor.matrix @ change))
        cost = float(np.sum(change**2)) / (2 * scale) if scale else 0.0
    if scale is None:
        is_dual = statement.program.minimize is None
        a = model.a.value if is_dual else problem.loss.multipliers(np.array(model.margins.value))
        cost = _pinsker(reference, a)
    return _Offset(margins, cost)


def _aligned(reference: Reference, scores: Floats) -> float:
    """The largest margin of a difference in scores, less what an intercept can take up."""
    if reference.problem.intercept:
        scores = scores - scores.mean(axis=0)
    return float(np.abs(reference.problem.layout.margins(scores)).max())


def _pinsker(reference: Reference, a: Any) -> float:
    """Without a prior, a likelihood's error is a divergence, which bounds the probabilities."""
    problem = reference.problem
    if not problem.loss.is_likelihood:
        return 0.0
    moved = np.abs(problem.layout.spread(a - reference.point.a)).sum(axis=1)
    return float(np.sum(moved**2 / problem.weights)) / 2
