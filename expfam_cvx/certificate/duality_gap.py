"""The duality gap of a loss whose value and conjugate are formulas.

Take the soft margin on two classes. With margins M, and their *surplus* S = M - 1,

    primal = |theta|^2 / 2 + C sum max(0, -S).

Multipliers a are feasible if 0 <= a <= C, and with an intercept if the classes' sums balance. Then
C max(0, -S) >= -a S in every row, so at *every* (theta, b) the primal is at least the Lagrangian
|theta|^2 / 2 - a . S. The balance takes b out of that, and what is left of a . M is <theta, v(a)>.
So the Lagrangian is least at theta = v(a), where it is lower by a square:

    dual = |theta|^2 / 2 - a . S - |theta - v(a)|^2 / 2  <=  the optimum  <=  primal.

That is weak duality, and it holds wherever theta, b and a came from. Both ends need only S and two
norms. In general (see `ClosedForm`) the *prior* is |theta|^2 / (2 scale) - total rho, the hinge is
any value(S) >= -a . S - conjugate(a), the square is |theta - scale v(a)|^2 / (2 scale), and both
ends are multiplied by `gain`.

`closed_form_bracket` makes a proof of that in floats:

1. The multipliers are moved into the dual's feasible set, which floats meet only to rounding.
2. `error_bounds` gives S and the norms, each with a bound on its error.
3. `_bracket` computes the two ends, and how far they can be off: by those errors and their own
   rounding (`_noise`), and by the last step to exactly feasible multipliers (`_worst_mismatch`).
4. If that noise leaves the status open, steps 2 and 3 are repeated in finer arithmetic.

`Certificate.of` then says "certified" if gap and noise together are at most 1e-9 of the value.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx._support.rounding import UNIT, Enclosure, exact_sum, ratio
from expfam_cvx.certificate.error_bounds import Evaluation, Terms
from expfam_cvx.certificate.newton_decrement import decrement, whole_span
from expfam_cvx.certificate.status import LIMITED_GAP, Bracket
from expfam_cvx.expansion import Point, Space
from expfam_cvx.expansion.space_choice import groups_of
from expfam_cvx.losses import ClosedForm, Hinge, Smooth, Squares
from expfam_cvx.losses.closed_form import TERM_ROUNDINGS
from expfam_cvx.losses.dual_set import DualSet

LONGEST_STEP = 1 / 2
"""If Newton's step changes no margin by more, it turns no probability negative."""
TOO_FEW_ROUNDINGS = 10 / LIMITED_GAP
"""A v(a) within so many roundings of zero has too few digits for a relative gap to be proved."""
ROWS_FOR_SPREAD = 200
"""The data's spread is only a scale, so it is taken from about so many rows."""


def closed_form_bracket(
    loss: ClosedForm, point: Point, at_origin: Floats | None = None, by_alpha: bool = False
) -> Bracket:
    """Bounds for the numbers that the user gets, in the cheapest arithmetic that decides.

    `at_origin` are the public intercepts, which otherwise come from the point. With
    `by_alpha`, theta is the point's kernel expansion even where features are explicit.
    """
    if at_origin is None:
        at_origin = loss.space.at_origin(point.theta, point.b)
    a = loss.dual_set.restore(point.a)
    held = point
    moved = 0.0
    if np.count_nonzero(a != point.a) or point.rho < loss.least_rho:
        held = replace(point, a=a, rho=max(point.rho, loss.least_rho))
        moved = ratio(np.abs(a - point.a).max(), np.abs(point.a).max())
    by_alpha = by_alpha or loss.space.features is None
    evaluation = Evaluation(loss.sample, loss.structure, loss.linear, held, at_origin, by_alpha)
    floor = loss.gain * _floor(loss, held)
    has_no_prior = isinstance(loss, Smooth) and loss.scale is None
    span = whole_span(loss.sample) if has_no_prior else None
    noises = []
    for terms in evaluation.ever_tighter(partial(_rows_that_count, loss, held)):
        found = _bracket(loss, held, terms, floor)
        if isinstance(loss, Smooth) and has_no_prior:
            found = _without_prior(loss, span, held, terms, found)
        noises.append(found.noise)
        if moved:  # the user gets the point's own multipliers, so their fault counts
            violation = found.violation + moved * found.size
            found = replace(found, feasibility=moved, violation=violation)
        if found.is_decided:
            break
    return found if len(noises) == 1 else replace(found, grain=noises[0])


def _bracket(loss: ClosedForm, point: Point, terms: Terms, floor: float) -> Bracket:
    """The two ends, for multipliers that are feasible but for rounding."""
    a = point.a
    surplus = terms.surplus.value
    prior = terms.prior.value
    norm = terms.squared_norm.value
    distance = terms.distance.value
    scale = loss.scale or np.inf
    paid = loss.value(surplus)
    conjugate = loss.conjugate(a)
    mismatch = distance**2 / (2 * scale)
    # Without slacks, a point that misses a margin has no value. It is stretched until it does not.
    stretch = loss.stretch(surplus, point.rho)
    growth = (stretch**2 - 1) * norm / (2 * scale) if stretch < np.inf else np.inf

    sizes = abs(prior) + paid + abs(conjugate) + np.vdot(np.abs(a), np.abs(surplus)) + mismatch
    noise = _noise(loss, point, terms, sizes, growth)
    noise += _worst_mismatch(loss, a, terms) - mismatch
    return Bracket(
        upper=loss.gain * (prior + paid + growth),
        lower=loss.gain * (prior - exact_sum(a * surplus) - conjugate - mismatch),
        noise=loss.gain * float(noise),
        floor=floor,
        stationarity=ratio(distance, max(norm, 0) ** 0.5 or distance),
        mismatch=loss.gain * mismatch,
        violation=loss.gain * growth,
    )


def _noise(loss: ClosedForm, point: Point, terms: Terms, sizes: float, growth: float) -> float:
    """What the errors of the terms do to the ends, and the rounding of sums of these `sizes`."""
    a = point.a
    surplus, error = terms.surplus
    # An error in a margin moves the Lagrangian at the rate a, and the gap at the loss's less a.
    low, high = loss.slopes(terms.surplus)
    rates = np.abs(a) + np.maximum(high - a, a - low)
    noise = terms.prior.error + np.vdot(rates, error)
    if growth < np.inf:
        sizes = sizes + growth
        most_stretch = loss.stretch(surplus - error, point.rho)
        if most_stretch > 1:  # the true margins may need more of it
            most_norm = sum(terms.squared_norm) or 1
            noise += (most_stretch**2 - 1) * most_norm / (2 * (loss.scale or np.inf)) - growth
    return noise + (TERM_ROUNDINGS + 3 * a.shape[1]) * UNIT * sizes


def _worst_mismatch(loss: ClosedForm, a: Floats, terms: Terms) -> float:
    """The most that exactly feasible multipliers next to `a` lose, with all of their square."""
    way = _way_to_feasible(loss.dual_set, a)
    lost = way.cost(np.abs(terms.surplus.value) + terms.surplus.error)
    lost += loss.conjugate_change(a, way.reach)
    if loss.scale is None:
        return lost
    distance = sum(terms.distance) + loss.scale * way.cost(loss.space.sizes)
    return float(lost + distance**2 / (2 * loss.scale))


class _Way(NamedTuple):
    """A bound on a change of the multipliers."""

    reach: Floats
    """Each entry moves by this at most."""
    spare: float = 0.0
    rows: Mask | None = None
    """To meet a total, the entries in these rows then move by a further sum of `spare`."""

    def cost(self, rates: Floats) -> float:
        """The most that it changes something which depends on each entry at these rates."""
        of_spare = 0 if self.rows is None else self.spare * rates[self.rows].max(initial=0)
        return float(np.vdot(self.reach, rates) + of_spare)


def _way_to_feasible(dual_set: DualSet, a: Floats) -> _Way:
    """How far exactly feasible multipliers are from `a`, which is feasible but for rounding."""
    reach = _way_to_balance(dual_set, a) if dual_set.has_intercept else np.zeros_like(a)
    total = dual_set.total
    if total is None:
        return _Way(reach)
    rows = np.asarray(a.any(axis=1))
    k = dual_set.layout.n_classes
    # Scaling all of a down keeps the balance, and clears the rounding of the caps and row sums.
    shrink = (k + 4) * UNIT
    spare = abs(exact_sum(np.concatenate([a, -total], axis=None))) + reach.sum() + shrink * total
    if dual_set.greatest_total(rows) <= total * (1 + 4 * k * shrink):  # the rows in use are full
        rows = np.ones_like(rows)
    if dual_set.has_intercept:
        # With a balance, the total grows along cycles, which meet each class once, and a row twice.
        spare = spare * (2 * k)
    return _Way(reach, float(spare), rows)


def _way_to_balance(dual_set: DualSet, a: Floats) -> Floats:
    """By how much each multiplier must shrink, at most, for the classes to balance exactly.

    The multipliers are flows from a row's own class to its rival, and balanced flows are cycles.
    So take away the paths that do not close. Together they carry half of the classes' imbalances,
    which is then the most that any pair of classes loses. Its entries share that in proportion.
    """
    layout = dual_set.layout
    k = layout.n_classes
    if k == 2:  # only the greater of the two flows shrinks, and that is at least half of both
        sizes = np.abs(a)
        return sizes * min(ratio(2 * abs(exact_sum(layout.sign * a)), sizes.sum()), 1)
    used = a.nonzero()
    flow = a[used]
    own = layout.own[used[0]]
    rival = layout.rivals[used]
    imbalance = sum(abs(exact_sum(flow * (1.0 * (own == c) - (rival == c)))) for c in range(k))
    pair = np.where(flow < 0, rival * k + own, own * k + rival)
    of_pair = np.bincount(pair, np.abs(flow))[pair]
    reach = np.zeros_like(a)
    reach[used] = np.abs(flow) * np.minimum(imbalance / 2, of_pair) / of_pair
    return reach


def _without_prior(
    loss: Smooth, span: Space | None, point: Point, terms: Terms, found: Bracket
) -> Bracket:
    """Without a prior, the Lagrangian is no bound. Newton's decrement gives one, or else 0."""
    space = loss.space
    fall = step = np.inf
    if span is not None:
        hessian = loss.least_hessian(terms.surplus)
        fall, step = decrement(span, hessian, *loss.slopes(terms.surplus))
    if loss.is_likelihood and step > LONGEST_STEP:
        fall = np.inf
    lower = max(min(found.lower, found.upper - loss.gain * fall), 0)
    length = np.sqrt(space.squared_norm(space.v(point.a)))
    stationarity = ratio(length, np.abs(point.a * space.sizes).sum())
    return replace(found, lower=lower, stationarity=stationarity)


def _rows_that_count(loss: ClosedForm, point: Point, surplus: Enclosure) -> Indices:
    """Those with a multiplier or a coefficient, and those that may have a loss.

    An error in any other row moves neither end, so only these are worth finer arithmetic.
    """
    parts = [point.a, point.alpha.reshape(len(point.a), -1), *loss.slopes(surplus)]
    if not loss.is_signed:
        parts.append(surplus.value < surplus.error)
    return np.flatnonzero(np.hstack(parts).any(axis=1))


def _floor(loss: ClosedForm, point: Point) -> float:
    """What a gap is measured against if the optimum is zero, and so has no relative gap; else 0."""
    if isinstance(loss, Hinge):
        return _floor_of_hinge(loss, point)
    return _floor_of_squares(loss) if isinstance(loss, Squares) else 0.0


def _floor_of_hinge(loss: Hinge, point: Point) -> float:
    space = loss.space
    a = point.a
    if loss.total is None:  # only a flat function can cost nothing
        if np.count_nonzero(point.theta) or loss.level_fit() is None:
            return 0.0
        if loss.is_signed:
            return loss.tube * float(loss.caps[0].sum())
        # The points are of one class. It is measured against no fit at all, or a unit theta.
        return _cost_of_no_fit(loss) if loss.has_slacks else 1 / (2 * (loss.scale or 1))
    if loss.normality.weight:  # a ball has no radius only if it holds a single point
        return 0.0 if groups_of(loss.sample.patterns).any() else float(np.max(loss.linear))
    # The optimum of a nu objective is -|v(a)|^2 / 2, so it is measured against the terms of that.
    if space.v_vanishes(a):
        return float(loss.total * space.sizes[a != 0].max()) ** 2
    if point.theta.any() or not space.v_vanishes(a, TOO_FEW_ROUNDINGS):
        return 0.0
    # Too near zero for a relative proof. It must then be negligible beside the data's spread,
    # which, unlike the kernel's size, an offset does not inflate.
    count = len(space.basis.diagonal)
    some = np.arange(0, count, 1 + count // ROWS_FOR_SPREAD)
    block = space.basis.block(some, some)
    return loss.total**2 * float(block.diagonal().mean() - block.mean())


def _floor_of_squares(loss: Squares) -> float:
    """A perfect fit is measured against no fit at all. With a prior, only a constant is one."""
    is_flat = loss.space.has_intercept and loss.is_signed and not np.ptp(loss.linear)
    is_of_one_class = not loss.is_signed and loss.level_fit() is not None
    return _cost_of_no_fit(loss) if loss.scale is None or is_flat or is_of_one_class else 0.0


def _cost_of_no_fit(loss: ClosedForm) -> float:
    return loss.value(np.zeros(loss.shape) - loss.linear)
