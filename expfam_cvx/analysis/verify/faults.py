"""The first optimality condition that an answer fails by more than its rounding explains."""

from dataclasses import dataclass, replace

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import listing
from expfam_cvx.analysis.verify.answer import Answer
from expfam_cvx.analysis.verify.distances import Difference, Optima
from expfam_cvx.analysis.verify.reading import Reading, read_answer
from expfam_cvx.analysis.verify.support import on_or_inside
from expfam_cvx.losses.base import CERTIFIED_GAP
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import inner_entries, public_entries
from expfam_cvx.problem.geometry import has_hyperplanes


@dataclass(frozen=True)
class Fault:
    condition: str
    reason: str
    row: int | None = None


def multiplier_fault(optima: Optima, answer: Answer) -> Fault | None:
    """What the stated multipliers fail, with the theta that they give."""
    assert answer.dual_alpha is not None
    reading = read_answer(optima, replace(answer, theta=None))
    return (
        _bound_fault(optima, answer.dual_alpha, reading.rounding)
        or _equation_fault(optima, reading)
        or _margin_fault(optima, reading, "its multiplier")
    )


def primal_fault(optima: Optima, answer: Answer) -> Fault | None:
    """What the stated theta, intercept and rho fail, given that the multipliers are optimal."""
    if answer.intercept is not None and not optima.problem.intercept:
        if np.abs(answer.intercept).max() > answer.rounding:
            return Fault("intercept", "The answer has an intercept, but the problem has none.")
        answer = replace(answer, intercept=None)
    reading = read_answer(optima, replace(answer, dual_alpha=None))
    return _margin_fault(optima, reading, "its optimal multiplier")


def distance_fault(name: str, difference: Difference) -> Fault:
    """The plain fact, where every condition taken alone could be put down to rounding."""
    stated, nearest = difference.stated, difference.nearest
    if name == "geometric_margin":
        values = apart(stated[0], nearest[0], "but the optimum's is")
        reason = f"The geometric margin is given as {values}."
        if np.isinf(nearest[0]):
            reason = "The optimal theta is 0, so there is no margin to measure."
        return Fault("geometric margin", reason)
    at = np.unravel_index(np.abs(stated - nearest).argmax(), stated.shape)
    place = f"{name}[{', '.join(map(str, at))}]" if stated.size > 1 else name
    reason = f"{place} is {apart(stated[at], nearest[at], 'but in the nearest optimum it is')}."
    if name == "theta":
        return Fault("stationarity", reason)
    return Fault("distance", reason, int(at[0]) if name == "dual_alpha" else None)


def support_fault(optima: Optima, difference: Difference) -> Fault:
    """A row that is wrongly in or out. One of which every optimum says so comes first."""
    problem, face, rows = optima.problem, optima.face, optima.problem.rows
    claimed, right = difference.stated > 0, difference.nearest > 0
    if claimed[len(problem.data) :].any():
        return Fault(
            "support", f"There is no row {len(problem.data)}: the rows are counted from 0."
        )
    never, always = np.ones_like(claimed), np.zeros_like(claimed)
    never[rows], always[rows] = ~np.any(face.ranges, axis=(0, 2)), face.always_used
    if (reached := on_or_inside(face, optima.point)) is not None:
        never[rows] &= ~reached
    for wrong, words in (
        (always & ~claimed, "is left out, but it has a multiplier in every optimum"),
        (never & claimed, "is not a support vector: its multiplier is 0 in every optimum"),
    ):
        for row in np.flatnonzero(wrong)[:1]:
            return Fault("support", f"Row {row} {words}.", int(row))
    return Fault(
        "support",
        "No optimum has multipliers on just these rows"
        + ", nor are they all the rows on or inside the margin" * (reached is not None)
        + f". One right answer is {listing(np.flatnonzero(right)) or 'none'}.",
        int(np.argmax(claimed != right)),
    )


def _bound_fault(optima: Optima, stated: Floats, rounding: float) -> Fault | None:
    problem, (entry_cap, row_cap) = optima.problem, optima.loss.caps
    a = inner_entries(problem, stated)
    if a.min() < -rounding and not optima.loss.is_signed:
        row, name = _entry(problem, a.argmin())
        return Fault("sign", f"{name} has the multiplier {a.min():.6g}, which is negative.", row)
    stray = np.abs(stated - public_entries(problem, a)).reshape(len(stated), -1).max(axis=1)
    if stray.max() > rounding:
        row = int(stray.argmax())
        why = "for its own class" if problem.sample_weight[row] else "but a weight of 0"
        return Fault("cap", f"Row {row} has a multiplier {why}, where there must be 0.", row)
    if (excess := np.abs(a) - entry_cap).max() > rounding:
        at = excess.argmax()
        row, name = _entry(problem, at)
        way = "above" if a.flat[at] > 0 else "beyond"
        values = apart(a.flat[at], entry_cap.flat[at], f"{way} its cap of")
        return Fault("cap", f"{name} has the multiplier {values}.", row)
    least_sums = np.maximum(a - rounding, 0).sum(axis=1)
    if (excess := least_sums - row_cap).max() > 0:
        at = excess.argmax()
        row, values = int(problem.rows[at]), apart(a[at].sum(), row_cap[at], "above")
        return Fault("cap", f"The multipliers of row {row} sum to {values}, their cap.", row)
    return None


def _equation_fault(optima: Optima, reading: Reading) -> Fault | None:
    problem, loss, a = optima.problem, optima.loss, reading.point.a
    excess, own = problem.layout.spread(a).sum(axis=0), problem.layout.own
    terms = len(a) + np.bincount(own) * (a.shape[1] - 1)
    unexplained = np.abs(excess) - terms * reading.rounding
    if loss.has_balance and unexplained.max() > 0:
        if problem.classes is None:
            return Fault(
                "balance",
                f"The multipliers sum to {a.sum():.6g}, but a free intercept makes that 0.",
            )
        label = unexplained.argmax()
        held = a[own == label].sum()
        values = apart(held, held - excess[label], "and those against it to")
        return Fault(
            "balance",
            f"The multipliers of class {problem.classes[label]} sum to {values}, but a free "
            "intercept makes the two equal.",
        )
    is_floor, short = loss.least_rho == 0, (loss.total or 0) - a.sum()
    if loss.total and (short if is_floor else abs(short)) > a.size * reading.rounding:
        values = apart(a.sum(), loss.total, "less than" if is_floor else "and not to")
        return Fault("total", f"The multipliers sum to {values}.")
    return None


def _margin_fault(optima: Optima, reading: Reading, whose: str) -> Fault | None:
    problem, point, loss = optima.problem, reading.point, optima.loss
    if fault := _gradient_fault(optima, reading, whose):
        return fault
    if (demands := loss.demands(point.a, reading.rounding)) is None:
        return None
    beyond = demands.loss.surplus(reading.lenient)
    if demands.room(beyond, reading.doubt).min(initial=0) >= -CERTIFIED_GAP * np.abs(beyond).max():
        return None
    # Some demand fails under any thresholds, so quote those that a reader can work out.
    margins, surplus = loss.space.margins(point.theta, point.b), demands.loss.surplus(point)
    room, worst = demands.room(surplus), demands.room(surplus, reading.doubt).argmin()
    above, below = demands.above[worst], demands.below[worst]
    at = below if below >= 0 else above
    (row, name), margin = _entry(problem, at), margins.flat[at]
    margin *= abs(margin) > optima.noise(point)
    subject, multiplier = f"{name} has margin", f"{whose} of {point.a.flat[at]:.6g}"
    if (targets := loss.sample.targets) is not None:
        side, a = 1 if below < 0 else -1, point.a.flat[at]
        return _tube_fault(optima, row, multiplier, targets[at] - margin, side, a)
    if problem.y is None and not has_hyperplanes(problem):
        depth = loss.gain * surplus.flat[at]
        where, state = ("outside", "at the cap") if below < 0 else ("inside", "0")
        return Fault(
            "margin" if below < 0 else "complementary slackness",
            f"{name} scores {depth:.6g}, {where} the ball, though {multiplier} is not {state}.",
            row,
        )
    if below < 0:
        values = apart(margin, margin - room[worst], "below")
        if not loss.has_slacks:
            return Fault("margin", f"{subject} {values}, and no slack is allowed.", row)
        return Fault("margin", f"{subject} {values}, though {multiplier} is not at the cap.", row)
    limit = apart(margin, margin + room[worst], "above another rival's" if above >= 0 else "above")
    return Fault(
        "complementary slackness", f"{subject} {limit}, though {multiplier} is not 0.", row
    )


def _tube_fault(
    optima: Optima, row: int, multiplier: str, residual: float, side: int, a: float
) -> Fault:
    """A residual that is too high for its multiplier `a`, or with a `side` of -1 too low."""
    opening, way = f"Row {row} has the residual", "above" if side > 0 else "below"
    if side * a < 0:
        values = apart(residual, -side * optima.loss.tube, way)
        reason = f"{opening} {values}, which {multiplier} does not allow."
        return Fault("complementary slackness", reason, row)
    values = apart(residual, side * optima.loss.tube, way)
    cap = side * optima.loss.caps[0][np.searchsorted(optima.problem.rows, row), 0]
    reason = f"{opening} {values}, though {multiplier} is not at the cap of {cap:.6g}."
    return Fault("margin", reason, row)


def _gradient_fault(optima: Optima, reading: Reading, whose: str) -> Fault | None:
    """Where the margins decide the multipliers, whether they decide on these."""
    point, loss = reading.point, optima.loss
    margins = loss.space.margins(point.theta, point.b)
    if (expected := loss.multipliers(margins)) is None:
        return None
    doubt = reading.doubt.max(axis=1, keepdims=True)
    excess = (
        np.abs(point.a - expected) - reading.rounding - loss.steepness * (doubt + 2 * CERTIFIED_GAP)
    )
    if excess.max() <= 0:
        return None
    at = excess.argmax()
    row, name = _entry(optima.problem, at)
    values = apart(expected.flat[at], point.a.flat[at], f"but {whose} is")
    if loss.is_likelihood:
        reason = f"{name} gives the wrong label a weighted probability of {values}."
        return Fault("probability", reason, row)
    targets, margin = loss.sample.targets, margins.flat[at]
    what, value = ("margin", margin) if targets is None else ("residual", targets[at] - margin)
    asker = f"the {what} {value if abs(value) > optima.noise(point) else 0:.6g}"
    return Fault(
        "stationarity", f"{name} has {asker}, which asks for the multiplier {values}.", row
    )


def _entry(problem: Problem, entry: np.intp) -> tuple[int, str]:
    """The caller's row of a flat entry, and the words that open a sentence about it."""
    layout = problem.layout
    row = int(problem.rows[entry // layout.shape[1]])
    if layout.shape[1] == 1 or problem.classes is None:
        return row, f"Row {row}"
    return row, f"Row {row}, against class {problem.classes[layout.rivals.flat[entry]]},"


def apart(first: float, second: float, words: str) -> str:
    """Two numbers around some words, with enough digits to show that they differ."""
    digits = next((n for n in range(6, 17) if f"{first:.{n}g}" != f"{second:.{n}g}"), 17)
    return f"{first + 0.0:.{digits}g}, {words} {second + 0.0:.{digits}g}"
