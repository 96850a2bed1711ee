"""The first optimality condition that an answer fails by more than its rounding explains."""

from dataclasses import dataclass, replace

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.verify.answer import Answer
from expfam_cvx.analysis.verify.distances import Difference, Optima
from expfam_cvx.analysis.verify.reading import Reading, read_answer
from expfam_cvx.losses.optima.conditions import Demands, likely_multipliers, surplus
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import inner_entries, public_entries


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
    at = np.unravel_index(np.abs(stated - nearest).argmax(), stated.shape)
    place = f"{name}[{', '.join(map(str, at))}]" if stated.size > 1 else name
    reason = f"{place} is {_apart(stated[at], nearest[at], 'but in the nearest optimum it is')}."
    if name == "theta":
        return Fault("stationarity", reason)
    return Fault("distance", reason, int(at[0]) if name == "dual_alpha" else None)


def _bound_fault(optima: Optima, stated: Floats, rounding: float) -> Fault | None:
    problem, dual_set = optima.problem, optima.face.dual_set
    a = inner_entries(problem, stated)
    if a.min() < -rounding:
        row, name = _entry(problem, a.argmin())
        return Fault("sign", f"{name} has the multiplier {a.min():.6g}, which is negative.", row)
    stray = np.abs(stated - public_entries(problem, a)).reshape(len(stated), -1).max(axis=1)
    if stray.max() > rounding:
        row = int(stray.argmax())
        why = "for its own class" if problem.sample_weight[row] else "but a weight of 0"
        return Fault("cap", f"Row {row} has a multiplier {why}, where there must be 0.", row)
    if (excess := a - dual_set.entry_cap).max() > rounding:
        at = excess.argmax()
        row, name = _entry(problem, at)
        values = _apart(a.flat[at], dual_set.entry_cap.flat[at], "above its cap of")
        return Fault("cap", f"{name} has the multiplier {values}.", row)
    least_sums = np.maximum(a - rounding, 0).sum(axis=1)
    if (excess := least_sums - dual_set.row_cap).max() > 0:
        at = excess.argmax()
        row, values = int(problem.rows[at]), _apart(a[at].sum(), dual_set.row_cap[at], "above")
        return Fault("cap", f"The multipliers of row {row} sum to {values}, their cap.", row)
    return None


def _equation_fault(optima: Optima, reading: Reading) -> Fault | None:
    problem, dual_set, a = optima.problem, optima.face.dual_set, reading.point.a
    excess, own = dual_set.excess(a), problem.layout.own
    terms = len(a) + np.bincount(own) * (a.shape[1] - 1)
    if (
        problem.intercept
        and (unexplained := np.abs(excess[:-1]) - terms * reading.rounding).max() > 0
    ):
        assert problem.classes is not None
        label = unexplained.argmax()
        held = a[own == label].sum()
        values = _apart(held, held - excess[label], "and those against it to")
        return Fault(
            "balance",
            f"The multipliers of class {problem.classes[label]} sum to {values}, but a free "
            "intercept makes the two equal.",
        )
    is_floor = dual_set.structure.total_is_floor
    if (excess[-1] if is_floor else abs(excess[-1])) > a.size * reading.rounding:
        assert dual_set.total is not None
        values = _apart(a.sum(), dual_set.total, "less than" if is_floor else "and not to")
        return Fault("total", f"The multipliers sum to {values}.")
    return None


def _margin_fault(optima: Optima, reading: Reading, whose: str) -> Fault | None:
    problem, point = optima.problem, reading.point
    if optima.structure.entropy:
        return _probability_fault(problem, reading, whose)
    demands = Demands.of(optima.face.dual_set, point.a, reading.rounding)
    beyond = surplus(problem, reading.lenient)
    if demands.room(beyond, reading.doubt).min(initial=0) >= -1e-9 * np.abs(beyond).max():
        return None
    # Some demand fails under any thresholds, so quote those that a reader can work out.
    beyond = surplus(problem, point)
    room = demands.room(beyond, reading.doubt)
    above, below = demands.above[room.argmin()], demands.below[room.argmin()]
    at, threshold = below if below >= 0 else above, optima.structure.linear + point.rho
    row, name = _entry(problem, at)
    margin, multiplier = beyond.flat[at] + threshold, f"{whose} of {point.a.flat[at]:.6g}"
    if below < 0:
        why = f"though {multiplier} is not at the cap"
        why = why if optima.structure.has_slacks else "and no slack is allowed"
        return Fault(
            "margin", f"{name} has margin {_apart(margin, threshold, 'below')}, {why}.", row
        )
    limit = _apart(margin, threshold, "above")
    if above >= 0:
        limit = _apart(margin, beyond.flat[above] + threshold, "above another rival's")
    return Fault(
        "complementary slackness", f"{name} has margin {limit}, though {multiplier} is not 0.", row
    )


def _probability_fault(problem: Problem, reading: Reading, whose: str) -> Fault | None:
    point, weights = reading.point, problem.weights[:, None]
    expected = likely_multipliers(problem, problem.space.margins(point.theta, point.b))
    # A probability moves by at most half as much as the margins of its row.
    doubt = reading.rounding + weights * (reading.doubt.max(axis=1, keepdims=True) / 2 + 1e-9)
    excess = np.abs(point.a - expected) - doubt
    if excess.max() <= 0:
        return None
    at = excess.argmax()
    row, name = _entry(problem, at)
    values = _apart(expected.flat[at], point.a.flat[at], f"but {whose} is")
    return Fault(
        "probability", f"{name} gives the wrong label a weighted probability of {values}.", row
    )


def _entry(problem: Problem, entry: np.intp) -> tuple[int, str]:
    """The caller's row of a flat entry, and the words that open a sentence about it."""
    layout = problem.layout
    row = int(problem.rows[entry // layout.shape[1]])
    if layout.shape[1] == 1 or problem.classes is None:
        return row, f"Row {row}"
    return row, f"Row {row}, against class {problem.classes[layout.rivals.flat[entry]]},"


def _apart(first: float, second: float, words: str) -> str:
    """Two numbers around some words, with enough digits to show that they differ."""
    digits = next((n for n in range(6, 17) if f"{first:.{n}g}" != f"{second:.{n}g}"), 17)
    return f"{first + 0.0:.{digits}g}, {words} {second + 0.0:.{digits}g}"
