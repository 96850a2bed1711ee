"""What follows from an optimum: its geometric margin, radius, slacks, and scores at new points.

Among the optima, each of these is an affine function of the moves, or for the radius its square is.
So an answer's parts are matched one after another, each among the optima that the earlier ones
leave, and all are then those of one optimum.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.optima.polytope import Polytope
from expfam_cvx.analysis.quantities import squared_radius
from expfam_cvx.analysis.verify.answer import Answer
from expfam_cvx.certificate import CERTIFIED_GAP
from expfam_cvx.errors import InputError
from expfam_cvx.losses import ClosedForm
from expfam_cvx.objectives import name_of
from expfam_cvx.problem import posed
from expfam_cvx.problem.conventions import public_entries
from expfam_cvx.solution import predictor_of

if TYPE_CHECKING:
    from expfam_cvx.analysis.verify.distances import Optima


@dataclass(frozen=True, eq=False)
class Remaining:
    """The optimum that a `move` leads to from the solver's, and the `moves` that are left there."""

    move: Floats
    moves: Polytope

    def towards(self, rates: Floats, misses: Floats, allowances: Floats | float) -> Remaining:
        """Change some numbers by as nearly `misses` as can be, and then keep them that near."""
        is_moving = rates.any(axis=1)
        if not is_moving.any():
            return self
        allowances = np.broadcast_to(allowances, misses.shape)[is_moving]
        rates = rates[is_moving]
        misses = misses[is_moving]
        step, _ = at_most(self.moves, np.abs(misses).max()).nearest(rates, misses)
        return self.after(step).keeping(rates, misses - rates @ step, allowances)

    def ahead(self, rates: Floats, leads: Floats) -> Remaining:
        """Raise the least of some leads to 0, or as far as it goes."""
        if leads.min() >= 0 or not rates.any():
            return self
        return self.after(self.moves.least_failing(-rates, leads, floor=0))

    def after(self, step: Floats) -> Remaining:
        """A polytope must hold the move 0, which a linear program's rounding may just miss."""
        moves = self.moves
        lower = np.minimum(moves.lower - step, 0)
        upper = np.maximum(moves.upper - step, 0)
        room = np.maximum(moves.room - moves.limits @ step, 0)
        return Remaining(self.move + step, replace(moves, lower=lower, upper=upper, room=room))

    def keeping(self, rates: Floats, misses: Floats, allowances: Floats | float) -> Remaining:
        """The moves that take no number farther from its target than it is, or is allowed."""
        rooms = np.maximum(np.append(allowances + misses, allowances - misses), 0)
        return Remaining(self.move, self.moves.limited(np.vstack([rates, -rates]), rooms))


def at_most(moves: Polytope, size: float) -> Polytope:
    """The same moves, searched as finely as those of this size need. Far rows allow huge ones."""
    return replace(moves, unit=min(moves.unit, size or np.inf))


@dataclass(frozen=True, eq=False)
class Affine:
    """Some numbers, as a function of the move from the solver's optimum."""

    known: Floats
    rates: Floats
    """A line for each number."""
    precision: Floats
    """To what the solver's own numbers are known."""

    def at(self, remaining: Remaining) -> Floats:
        return self.known + (self.rates @ remaining.move).reshape(self.known.shape)


def geometric_margin(optima: Optima, answer: Answer, remaining: Remaining) -> Affine:
    """It is affine in rho, once theta is settled."""
    moves, images = optima.primal_moves
    if answer.theta is None and "theta" in images:
        moves = at_most(moves, np.abs(optima.point.theta).max())
        reach = moves.reach(np.vstack([images["theta"], -images["theta"]])).max()
        if reach > CERTIFIED_GAP * moves.unit:
            raise InputError(
                "The optimal theta is not unique, so neither is the geometric_margin. "
                "Give theta too."
            )
    is_moved = remaining.move.any()
    solution = optima.solution_at(optima.moved(remaining.move)) if is_moved else optima.solution
    width = solution.geometric_margin
    rates = np.zeros((1, len(remaining.move)))
    if width is None:
        return Affine(np.array([np.inf]), rates, np.zeros(1))
    if optima.loss.has_rho and images["rho"].any():
        rates = images["rho"] * (replace(solution, rho=1.0).geometric_margin or 0)
    assert answer.geometric_margin is not None
    precision = CERTIFIED_GAP * np.abs(answer.geometric_margin)
    return Affine(width - rates @ remaining.move, rates, precision)


def square_of_radius(optima: Optima) -> Affine:
    known = np.array([squared_radius(optima.solution)])
    return Affine(known, -2 * optima.primal_moves[1]["rho"], optima.score_precision(known))


def slacks(optima: Optima) -> Affine:
    """A slack is no affine function of the margins. But at an optimum, by complementary slackness,
    it is the sum of their shortfalls, each times its multiplier's share of the cap.
    """
    loss = optima.loss
    known = optima.solution.slacks
    assert known is not None
    assert isinstance(loss, ClosedForm)
    rates = np.zeros((known.size, len(optima.primal_moves[0].lower)))
    entry_cap, row_cap = loss.caps
    shares = optima.a / np.minimum(entry_cap, row_cap[:, None])
    if shares.any():  # else there is no cap, and the slacks are unique
        # Such a loss has a prior, so that the moves are those of the thresholds.
        basis = optima.primal_moves[1]["thresholds"]
        for at, surpluses in enumerate((loss.dual_set.equations(np.arange(shares.size)) @ basis).T):
            terms = -loss.gain * shares * surpluses.reshape(shares.shape)
            by_row = public_entries(optima.problem, terms)
            rates[:, at] = by_row.ravel() if by_row.ndim == known.ndim else by_row.sum(axis=1)
    return Affine(known, rates, optima.score_precision(known))


def scores(optima: Optima, answer: Answer) -> Affine:
    """Those of `decision_function` at the new points. Several intercepts sum to 0 unless stated."""
    points = answer.at
    assert points is not None
    _require_followed(optima)
    solution = optima.solution
    known = predictor_of(solution).decisions(points)
    moves, images = optima.primal_moves
    if answer.intercept is None and not optima.loss.layout.is_flat:
        images = images | {"intercept": images["intercept"] - images["intercept"].mean(axis=0)}
    rates = np.zeros((known.size, len(moves.lower)))
    weights = "primal_alpha" if solution.theta is None else "theta"
    # The scores are linear in these, so a move adds those of its own change in them.
    shapes = {name: np.shape(getattr(solution, name)) for name in (weights, "intercept")}
    moving = [name for name in shapes if name in images]
    for at in np.flatnonzero(np.vstack([images[name] for name in moving]).any(axis=0)):
        changes: dict[str, Any] = {name: np.zeros(shape) for name, shape in shapes.items()}
        changes |= {name: images[name][:, at].reshape(shapes[name]) for name in moving}
        function = predictor_of(replace(solution, **changes, functions=()))
        rates[:, at] = function.scores(points).ravel()
    if optima.problem.y is None:
        rates = optima.loss.normality.gain * (rates - images["rho"])
    return Affine(known, rates, optima.score_precision(known))


def _require_followed(optima: Optima) -> None:
    """Refuse a problem whose optima may predict otherwise in a way that the moves do not show."""
    loss = optima.loss
    has_prior = loss.scale
    is_shown = optima.solution.theta is not None or "alpha" in optima.primal_moves[1]
    if not loss.is_closed_form:
        has_prior = posed(optima.problem).statement_loss.canonical.precision
    if not (loss.is_closed_form or has_prior):
        is_shown &= not (loss.is_extended or np.isinf(optima.theta_ranges()).any())
    if loss.has_decision or not (has_prior or is_shown):
        raise InputError(
            f"The optima of {name_of(optima.problem.objective)} may differ at a new point, in ways "
            "that verify cannot follow. Solve the problem, and see what that optimum predicts."
        )
