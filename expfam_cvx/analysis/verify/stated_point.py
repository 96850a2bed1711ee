"""The point that an answer describes, with whatever it leaves out filled in."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.optima.optimal_set import DUST, ROUNDINGS, SOLVED_TO
from expfam_cvx.analysis.optima.polytope import Polytope
from expfam_cvx.analysis.verify.answer import Answer
from expfam_cvx.analysis.verify.distances import Optima
from expfam_cvx.certificate.resolution import cancellation, resolution
from expfam_cvx.expansion import Point, Space
from expfam_cvx.problem import posed
from expfam_cvx.problem.conventions import inner_entries, inner_intercept

MOST_ENTRIES = 2000
"""Up to this many multipliers, their effect on the margins is summed and not merely bounded."""


@dataclass(frozen=True, eq=False)
class Reading:
    optima: Optima
    answer: Answer
    stated: Point
    """An unstated intercept and rho are still those of the nearest optimum."""
    rounding: Floats
    """How far each multiplier may be from the one that was meant."""
    doubt: Floats
    """How far that, and the rounding of the other parts, may have moved each margin."""

    @cached_property
    def point(self) -> Point:
        """An unstated intercept and rho follow from the numbers as they stand, as by hand."""
        return _with_thresholds(self, np.zeros_like(self.doubt))

    @cached_property
    def lenient(self) -> Point:
        """The same, but with the intercept and rho that make the most of the doubt."""
        return _with_thresholds(self, self.doubt)


def read_answer(optima: Optima, answer: Answer, *, by_hand: bool = False) -> Reading:
    """Missing multipliers are the optimum's, and a missing theta is the multipliers' own.

    Multipliers that do not quite balance give another theta `by_hand` than in centred features.
    """
    if optima.loss.is_extended:  # the rows' multipliers are only some, and so give no point
        answer = replace(answer, dual_alpha=None)
    problem = optima.problem
    scale = optima.loss.scale
    point = replace(optima.nearest_point(answer), a=optima.a)
    rounding = np.zeros(point.a.shape)
    inner = posed(problem)
    # An intercept that is stated is at the origin, so the features' mean counts.
    space = optima.loss.space
    if (by_hand or answer.intercept is not None) and space.features is not None:
        space = Space(optima.loss.sample.raw_basis, space.layout, problem.intercept)
    doubt = optima.tolerance.copy()
    if answer.dual_alpha is not None:
        point = replace(point, a=inner_entries(problem, answer.dual_alpha))
        rounding = answer.rounding + SOLVED_TO * optima.own_sizes
    if answer.primal_alpha is not None:
        coordinates = inner.statement_loss.coordinates
        alpha = answer.primal_alpha[inner.rows].reshape(coordinates.shape)
        point = replace(point, alpha=coordinates.alpha(alpha), theta=coordinates.theta(alpha))
    if answer.theta is not None:
        point = replace(point, theta=answer.theta.reshape(point.theta.shape))
        doubt += answer.rounding * np.sqrt(answer.theta.size) * space.sizes[:, :1]
    elif answer.dual_alpha is not None and scale is not None:
        summed_in = space if by_hand else inner.space
        point = Point.from_multipliers(summed_in, point.a, scale, point.b, point.rho)
        doubt += scale * _leverage(space, rounding[:, : doubt.shape[1]])
        doubt += ROUNDINGS * scale * cancellation(optima.loss, point.a)
    if answer.intercept is not None:
        point = replace(point, b=inner_intercept(problem, point.theta, answer.intercept))
        intercepts_in_a_margin = 1 if inner.layout.is_flat else 2
        doubt += answer.rounding * intercepts_in_a_margin
    if answer.rho is not None:
        point = replace(point, rho=float(answer.rho[0]))
        doubt += answer.rounding
    elif answer.radius is not None:
        radius = abs(float(answer.radius[0]))
        point = replace(point, rho=(inner.space.squared_norm(point.theta) - radius**2) / 2)
        # The centre lies among the rows, so its own margin moves no more than one of theirs.
        doubt += doubt.max() + answer.rounding * (radius + answer.rounding)
    return Reading(optima, answer, point, rounding, doubt)


def exact_optimum(optima: Optima, answer: Answer) -> Point | None:
    """The point of feasible multipliers, if it meets every condition to the last bits.

    Where a kernel is that ill-conditioned, float64 cannot prefer the solver's optimum to it.
    """
    if answer.rounding or not optima.loss.scale:
        return None
    point = read_answer(optima, replace(answer, theta=None)).point
    demands = optima.loss.demands(point.a, DUST * optima.multiplier_sizes(point.a))
    if demands is None:
        return None
    worst = demands.room(demands.loss.surplus(point), optima.noise(point)).min(initial=0)
    return point if worst >= 0 else None


def _leverage(space: Space, rounding: Floats) -> Floats:
    """The most that each margin moves when no multiplier moves by more than its rounding."""
    if space.sizes.size > MOST_ENTRIES:
        return space.sizes * np.vdot(space.sizes, rounding)
    gram = space.gram(np.arange(space.sizes.size))
    return (np.abs(gram) @ rounding.ravel()).reshape(rounding.shape)


def _with_thresholds(reading: Reading, doubt: Floats) -> Point:
    """Choose an unstated intercept and rho so that the worst condition fails least."""
    optima = reading.optima
    point = reading.stated
    loss = optima.loss
    unstated = reading.answer.unstated_thresholds(optima.problem)
    demands = loss.demands(point.a, reading.rounding) if unstated else None
    if demands is None:
        return point
    limits, room = demands.on_thresholds(demands.room(demands.loss.surplus(point), doubt))
    if not len(room):
        return point
    # The variables are the changes in b and in rho. Only differences of the b count.
    is_open = np.append(np.full(loss.layout.n_classes, "intercept" in unstated), "rho" in unstated)
    is_open[0] &= not loss.layout.is_flat
    falls, rises = (ends[is_open] for ends in loss.threshold_limits(point))
    # Room to spare, of which a far row has much, calls for no move.
    unit = max(-room.min(), doubt.min(), resolution(loss, optima.point)) or 1
    moves = replace(Polytope.unlimited(len(falls)), lower=falls, upper=rises, unit=unit)
    change = np.zeros(len(is_open))
    change[is_open] = moves.least_failing(limits[:, is_open], room, floor=-doubt.min())
    return replace(point, b=point.b + change[:-1], rho=point.rho + change[-1])
