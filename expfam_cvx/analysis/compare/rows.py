"""One statement on one solver, and the verdict on it.

A row's error e comes from its own KKT residuals, so a wrong statement cannot excuse itself:

    e = |z|'|Ax + s - b| + |x|'|Px + c + A'z| + |z's|,  plus the width of the reference's bracket

If the statement is right, its value is within 2e of the bracket. Under a prior of variance s,
strong convexity puts its theta within sqrt(4 s e) of the reference. For maximum likelihood,
Pinsker's inequality bounds the probabilities instead. Anything else is judged by its value alone,
and so is a statement whose variables have no certain meaning: a plain one, or a user's dual. A
primal whose theta is only a part of what is predicted is judged by its value and its predictions.

A caller's statement may miss by the reference's tolerance too, in its value and in what its theta
costs. The default one is for a ridge, which hardly moves the scores. Where a few large multipliers
make up the value, a missing intercept costs no more than a ridge, and only the scores tell.

If no row decides, `refutation` looks for a feasible point far beyond the optimum, or for Farkas'
proof that there is no feasible point.
"""

import time
from dataclasses import dataclass, replace
from typing import Literal

import cvxpy as cp
import numpy as np
import scipy.optimize  # noqa: F401 (or the first row to need it would be timed while it loads)

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.warning import quietly
from expfam_cvx.analysis.compare import residuals
from expfam_cvx.analysis.compare.lineup import Entrant, in_cvxpy
from expfam_cvx.analysis.compare.plain_cvxpy import HOW_TO_SETTLE, Recognition, recognise
from expfam_cvx.analysis.compare.predicted import Probed, steps
from expfam_cvx.analysis.compare.reference import CLOSE, Reference, embedded
from expfam_cvx.analysis.compare.residuals import ACCURATE, Outcome
from expfam_cvx.analysis.contrast import told_apart
from expfam_cvx.analysis.quantities import has_own_function
from expfam_cvx.certificate.resolution import row_sizes
from expfam_cvx.errors import NotCertifiedError
from expfam_cvx.expansion import Space
from expfam_cvx.formulations import Statement
from expfam_cvx.objectives import is_trusted
from expfam_cvx.problem import posed
from expfam_cvx.solution import NATIVE, Solution, point_of
from expfam_cvx.solvers.jobs import native_form
from expfam_cvx.solvers.solving import solve

RowVerdict = Literal[
    "agrees", "different", "undecided", "inaccurate", "failed", "too large", "unreadable"
]

USABLE = 1e-3
"""Above this relative error the residuals are no guide, so they cannot convict a statement."""

CLEAR = 10
"""A statement is different only if it is off by this many times what its residuals allow."""

FAR = 100
"""Farkas' proof must rule out every point of up to this many times a right statement's length."""

VALUE_DIGITS = 10
"""Two optima that differ are quoted to at least so many."""

TOO_ROUGH = "its residuals are too large to tell"
UNSEEN_RIDGE = (
    "it is off by a relative {:.2g}, as a ridge could make it, but was not found to have the "
    "optimum's scores. Take any ridge out, or pass a tolerance"
)
UNSEEN_DECISION = (
    "its value is right, but its decision= could not be held against the problem's. Solve it as a "
    "problem of its own, and ask same_classifier"
)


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
    """For a statement whose variables have no certain meaning, what was recognised in it."""
    tolerated: float = 0.0
    """If it agrees only by the tolerance, its relative miss: in value, or in its theta's cost."""


@dataclass(frozen=True)
class _Offset:
    """How far an answer's scores are from the reference's."""

    margins: float = np.nan
    cost: float = 0.0
    """By strong convexity, the least that such a distance adds to the objective."""
    is_close: bool = False
    """Whether each row's score is near the reference's, for its own size."""
    is_certain: bool = True
    """False if what the variables mean was guessed. A miss then counts for nothing."""
    subject: str = "its scores are"
    factor: float = 1.0
    """Its theta over the optimum's, where that is known to be one number."""


@dataclass(frozen=True)
class _Miss:
    """If the statement is right, its `distance` and its offset's cost are both `allowed`."""

    reference: Reference
    outcome: Outcome
    offset: _Offset

    @property
    def size(self) -> float:
        return max(self.reference.size, abs(self.outcome.value))

    @property
    def gap(self) -> float:
        return self.outcome.error / self.size

    @property
    def distance(self) -> float:
        return self.reference.distance(self.outcome.value)

    @property
    def amount(self) -> float:
        return max(self.distance, self.offset.cost)

    @property
    def allowed(self) -> float:
        """By the two errors."""
        return 2 * (self.outcome.error + self.reference.error)

    @property
    def noise(self) -> float:
        """What the errors cannot reach, with room to spare."""
        return CLEAR * 2 * (self.outcome.doubt(self.reference.length) + self.reference.error)

    @property
    def slack(self) -> float:
        return self.reference.tolerance * self.reference.size

    @property
    def tolerated(self) -> float:
        return self.amount / self.reference.size if self.amount > self.allowed else 0.0

    @property
    def is_only_of_a_guess(self) -> bool:
        """Whether the value may be right, and what misses is a guess at the variables' meaning."""
        is_far = self.offset.cost > self.allowed + self.slack
        return is_far and not self.offset.is_certain and self.distance <= self.noise + self.slack

    @property
    def is_small(self) -> bool:
        # A rough answer needs the right scores, and must be within the tolerance despite its error.
        if self.offset.is_close and self.gap <= USABLE and self.amount + self.allowed <= self.slack:
            return True
        # What a far target adds to the value could hide a wrong fit, if the scores are not seen.
        share = 1 if self.offset.is_close else self.reference.fitted_share
        is_accurate = self.allowed <= 2 * ACCURATE * self.size * share
        return is_accurate and self.amount <= self.slack + self.allowed

    @property
    def is_clear(self) -> bool:
        return self.gap <= USABLE and self.amount > self.noise + self.slack


def cvxpy_row(
    reference: Reference,
    entrant: Entrant,
    statement: Statement | cp.Problem,
    solver: str,
    seconds: float,
) -> ComparisonRow:
    began = time.perf_counter()
    outcome = residuals.run(in_cvxpy(statement), solver, seconds)
    row = ComparisonRow(entrant.name, solver, "failed", seconds=time.perf_counter() - began)
    if not np.isfinite(outcome.error):
        return replace(row, reason=f"the solver said {outcome.word}")
    if not isinstance(statement, Statement):
        return _plain_row(row, reference, outcome, recognise(reference, statement, outcome.value))
    offset = _statement_offset(reference, entrant, statement)
    if statement.program.minimize is None:
        # A user's model.a may be on another scale, or be only some of the dual's multipliers.
        is_certain = (
            is_trusted(reference.problem.objective, "dual") and not entrant.is_in_statements
        )
        offset = replace(offset, is_certain=is_certain)
        return _judged(row, reference.for_a_dual(outcome.value), outcome, offset)
    row = _judged(row, reference, outcome, offset)
    if row.verdict != "agrees" or not entrant.is_in_statements:
        return row
    check = _with_predictions if entrant.is_divided else _with_scores
    return check(row, reference, entrant, statement, seconds)


def _plain_row(
    row: ComparisonRow, reference: Reference, outcome: Outcome, found: Recognition
) -> ComparisonRow:
    offset = _Offset(is_close=found.has_scores, is_certain=False)
    if guess := found.guess:
        change = reference.scores(guess.theta - reference.point.theta)
        offset = replace(
            offset,
            margins=_aligned(reference, change),
            cost=reference.cost_of(guess.theta),
            subject=f"{guess.name} is",
            factor=found.factor,
        )
    outcome = replace(outcome, value=found.sign * outcome.value)
    if found.is_dual:
        reference = reference.for_a_dual(outcome.value)
    row = _judged(replace(row, checked=found.checked), reference, outcome, offset)
    if row.verdict == "agrees" and found.doubt:
        reason = f"its value is right, but {found.doubt}. {HOW_TO_SETTLE}"
        return replace(row, verdict="undecided", reason=reason)
    return row


def _with_scores(
    row: ComparisonRow, reference: Reference, entrant: Entrant, statement: Statement, seconds: float
) -> ComparisonRow:
    """A primal with the right value must also allow what strong convexity has not checked.

    That is the optimal intercept, and in a statement with no prior all the scores. Its own answer
    need not have them, since it may add an offset to the model's scores, or be another optimum. So
    where they differ, it is solved again with margins held at the optimum's.
    """
    loss = reference.loss
    point = reference.point
    has_theta = reference.scale is not None or loss.is_closed_form
    if (has_theta and not reference.problem.intercept) or _has_scores(reference, statement):
        return row
    margins = statement.model.margins
    rows = slice(statement.model.n_samples)
    misses = margins - loss.space.margins(point.theta, point.b)[rows]
    if has_theta:
        holds = [misses[row_sizes(loss, point)[rows].max(axis=1).argmin()] == 0]
        fault = "its intercept is not: see what it asks of each class"
    else:
        holds = _within(misses, reference.closeness)
        fault = f"its margins are not, by up to {np.abs(misses.value).max():.3g}"
    return _held(row, reference, entrant, statement, holds, fault, seconds)


def _with_predictions(
    row: ComparisonRow, reference: Reference, entrant: Entrant, statement: Statement, seconds: float
) -> ComparisonRow:
    """A primal with the right value, whose theta tells nothing, must allow the same predictions.

    They need not be unique, so where its own differ, it is solved again with them held.
    """
    model = statement.model
    program = statement.program
    has_only_f = program.decision is None and has_own_function(reference.problem)
    if has_only_f and _has_scores(reference, statement):
        return replace(row, checked="its value, and its f, since it has no decision=")
    if not (isinstance(entrant.write, Probed) and reference.is_certified):
        if program.decision and reference.loss.knows_boundary:
            return replace(row, verdict="undecided", reason=UNSEEN_DECISION)
        return replace(row, checked=Recognition(sign=1).checked)
    optimal, closeness = reference.predictions(entrant.write.points)
    misses = steps(entrant.write.predicted(model, program)) - optimal
    distance = float(np.abs(misses.value).max())
    row = replace(row, score_distance=distance, checked="its value, and what it predicts")
    if np.all(np.abs(misses.value) <= closeness):
        return row
    fault = f"what it predicts is not, by up to {distance:.3g}: see its decision="
    if misses.is_affine():
        holds = _within(misses, closeness)
        return _held(row, reference, entrant, statement, holds, fault, seconds)
    reason = (
        f"its value is right, but {fault}. That is a mistake, unless the optimum is not unique. "
        "To settle it, give both a decision= that is linear in their variables"
    )
    return replace(row, verdict="undecided", reason=reason)


def _has_scores(reference: Reference, statement: Statement) -> bool:
    margins = np.array(statement.model.margins.value)
    return reference.has_scores(-posed(reference.problem).layout.widen(margins))


def _within(misses: cp.Expression, closeness: Floats) -> list[cp.Constraint]:
    return [misses <= closeness, misses >= -closeness]


def _held(
    row: ComparisonRow,
    reference: Reference,
    entrant: Entrant,
    statement: Statement,
    holds: list[cp.Constraint],
    fault: str,
    seconds: float,
) -> ComparisonRow:
    """Whether it keeps its value under constraints that the optimum meets. If not, `fault`."""
    own = statement.cvxpy_problem
    held = cp.Problem(own.objective, [*own.constraints, *holds])
    outcome = residuals.run(held, row.solver, seconds)
    if np.isfinite(outcome.error):
        offset = _statement_offset(reference, entrant, statement)
        judged = _judged(row, reference, outcome, offset)
        verdict = judged.verdict
        row = replace(row, tolerated=max(row.tolerated, judged.tolerated))
    else:
        verdict = "different" if refutation(reference, held, seconds) else "inaccurate"
    if verdict == "different":
        return replace(row, verdict=verdict, reason=f"its value is right, but {fault}")
    return row if verdict == "agrees" else replace(row, verdict=verdict, reason=TOO_ROUGH)


def native_row(reference: Reference, solved: Solution | None) -> ComparisonRow:
    """The native method from zero. `solved` is its answer, if it has been found already."""
    problem = reference.problem
    row = ComparisonRow(native_form(problem) or "", NATIVE, "failed")
    began = time.perf_counter()
    try:
        with quietly():
            solution = solved or solve(problem, solver=NATIVE)
    except NotCertifiedError:
        return replace(row, seconds=time.perf_counter() - began, reason="it found no proof")
    point = point_of(solution)
    loss = reference.loss
    if reference.scale is None:
        a = loss.multipliers(loss.space.margins(point.theta, point.b))
        cost = loss.least_excess(a, reference.point.a)
    else:
        cost = reference.cost_of(point.theta)
    outcome = Outcome("", solution.value, solution.certificate.error * reference.size, 0, 0)
    offset = _offset_of(reference, reference.scores(point.theta - reference.point.theta), cost)
    seconds = sum(attempt.seconds for attempt in solution.attempts)
    return _judged(replace(row, seconds=seconds), reference, outcome, offset)


def refutation(
    reference: Reference, statement: Statement | cp.Problem, seconds: float
) -> str | None:
    """Checked evidence against a statement that no solver could solve, if there is any."""
    cvxpy_problem = in_cvxpy(statement)
    middle = (reference.lower + reference.upper) / 2
    if not isinstance(statement, Statement):  # it may optimise the objective with either sign
        middle = -abs(middle) if isinstance(statement.objective, cp.Minimize) else abs(middle)
    if residuals.passes(cvxpy_problem, middle, reference.size + CLEAR * reference.error, seconds):
        return (
            f"a point that meets all its constraints has the value "
            f"{cvxpy_problem.objective.value:.6g}, so a constraint or a term is missing"
        )
    if residuals.is_infeasible(cvxpy_problem, FAR * (1 + reference.length), seconds):
        return "its constraints contradict each other: a checked sum of them reads 0 ≤ −1"
    return None


def _judged(
    row: ComparisonRow, reference: Reference, outcome: Outcome, offset: _Offset
) -> ComparisonRow:
    miss = _Miss(reference, outcome, offset)
    if miss.is_only_of_a_guess:
        miss = replace(miss, offset=_Offset(is_close=offset.is_close))
        row = replace(row, checked=row.checked or Recognition(sign=1).checked)
    row = replace(
        row,
        value=outcome.value,
        gap=miss.gap,
        value_distance=miss.distance / miss.size,
        score_distance=miss.offset.margins,
    )
    if miss.is_small:
        if reference.is_for_a_ridge and miss.tolerated > ACCURATE and not offset.is_close:
            return replace(row, verdict="undecided", reason=UNSEEN_RIDGE.format(miss.tolerated))
        return replace(row, verdict="agrees", tolerated=miss.tolerated)
    if not miss.is_clear:
        return replace(row, verdict="inaccurate", reason=TOO_ROUGH)
    reason = _why(reference, outcome.value, miss.offset, miss.noise)
    return replace(row, verdict="different", reason=reason)


def _why(reference: Reference, value: float, offset: _Offset, noise: float) -> str:
    """What is different, and where to look for the cause. Values within `noise` are alike."""
    if reference.distance(value) <= noise and offset.margins <= ACCURATE:
        return "its value is no different, but its weights are, if only far from the points"
    if reference.distance(value) <= noise:
        return f"its value is no different, but its margins are, by up to {offset.margins:.3g}"
    shown = value if abs(value) > noise else 0
    theirs, ours = told_apart(shown, reference.upper, least=VALUE_DIGITS)
    share = reference.distance(value) / reference.size
    reason = f"its optimum is {theirs}, not {ours} (off by a relative {share:.2g})"
    if offset.margins <= ACCURATE:
        return f"{reason}, though {offset.subject} the same: look for a constant factor or term"
    if offset.factor > 0 and abs(offset.factor - 1) > CLOSE:
        times = f"{offset.factor:.4g} times the optimum"
        return f"{reason}, though {offset.subject} {times}: it has another scale"
    return reason


def _statement_offset(reference: Reference, entrant: Entrant, statement: Statement) -> _Offset:
    """It is measured in the larger of the two expansions, which begins with the smaller."""
    if entrant.is_divided:  # its scores are seen later, if it has probes
        return _Offset(is_close=isinstance(entrant.write, Probed))
    model = statement.model
    loss = reference.loss
    scale = reference.scale
    is_dual = statement.program.minimize is None
    cost = 0.0
    if scale is None:
        a = model.a.value if is_dual else loss.multipliers(np.array(model.margins.value))
        cost = loss.least_excess(a, reference.point.a)
    space = loss.space if is_dual else model.coordinates.sample.space
    u = _coordinates_in(space, statement, loss.scale)
    if u is None:
        return _Offset(cost=cost)
    factor = space.basis.factor
    change = u - factor.coordinates(embedded(reference.point.theta, loss.space, space))
    if scale:
        cost = float(np.sum(change**2)) / (2 * scale)
    scores = space.layout.scores(factor.matrix @ change)
    return _offset_of(reference, scores[: model.n_samples], cost)


def _coordinates_in(space: Space, statement: Statement, scale: float | None) -> Floats | None:
    """A solved statement's theta in the basis of the space's factor, with nothing recomputed."""
    model = statement.model
    program = statement.program
    factor = space.basis.factor
    coordinates = model.coordinates
    if program.moments is not None:
        own = np.reshape(program.moments.dual_value, model.v.shape)
    elif program.minimize is not None:
        own = np.array(model.unknowns.value).reshape(coordinates.shape)
    elif scale is None or model.a.value is None:
        return None
    else:  # a dual that was written by hand has no multipliers for the points
        a = np.pad(model.a.value, [(0, space.layout.shape[0] - model.a.shape[0]), (0, 0)])
        return scale * factor.coordinates(space.v(a))
    if coordinates.name == "u" and coordinates.factor is factor:
        return own
    return factor.coordinates(embedded(coordinates.theta(own), coordinates.sample.space, space))


def _offset_of(reference: Reference, change: Floats, cost: float) -> _Offset:
    """From the change that an answer's theta makes in the scores."""
    scores = reference.scores(reference.point.theta, reference.point.b) + change
    is_close = reference.has_scores(scores, any_intercept=True)
    return _Offset(_aligned(reference, change), cost, is_close)


def _aligned(reference: Reference, scores: Floats) -> float:
    """The largest margin of a difference in scores, less what an intercept can take up."""
    if reference.problem.intercept:
        scores = scores - scores.mean(axis=0)
    return float(np.abs(posed(reference.problem).layout.margins(scores)).max())
