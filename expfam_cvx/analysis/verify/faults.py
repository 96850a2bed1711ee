"""The first optimality condition that an answer fails by more than its rounding explains.

The conditions are tried in a textbook's order: the multipliers' bounds, their equations, and then
what they ask of the margins. The loss decides the last, by its `multipliers` or its `demands`.
This file finds the words for it, and so it is the one in verify that asks what the dual is like.

A sentence quotes only numbers that follow from the stated ones, or else says where they come from.
"""

from dataclasses import dataclass, replace

import numpy as np

from expfam_cvx._support.arrays import Floats, typical
from expfam_cvx.analysis.optima.optimal_set import DUST
from expfam_cvx.analysis.quantities import unknowns
from expfam_cvx.analysis.verify.answer import Answer
from expfam_cvx.analysis.verify.distances import Difference, Optima
from expfam_cvx.analysis.verify.speakers import Speaker, Words, sentence
from expfam_cvx.analysis.verify.stated_point import Reading, read_answer
from expfam_cvx.certificate import CERTIFIED_GAP, LIMITED_GAP, Certificate
from expfam_cvx.expansion import Point
from expfam_cvx.kernels import Linear
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import (
    inner_entries,
    public_entries,
    public_intercept,
    public_theta,
)
from expfam_cvx.problem.geometry import has_hyperplanes, is_ball

MOST_QUOTED = 6
"""A sentence spells out so many weights at most."""
STATED = "its multiplier"
OPTIMAL = "its optimal multiplier"
CONDITIONS = {
    "theta": "stationarity",
    "geometric_margin": "geometric margin",
    "radius": "radius",
    "slacks": "slacks",
    "score": "score",
    "prediction": "prediction",
    "leave_one_out_error": "leave-one-out error",
}
"""For a part that is just not an optimum's. That of any other part is "distance"."""


@dataclass(frozen=True)
class Fault:
    condition: str
    words: Words
    row: int | None = None

    def followed_by(self, more: Words) -> "Fault":
        return replace(self, words=lambda say: f"{self.words(say)} {more(say)}")


def multiplier_fault(optima: Optima, answer: Answer) -> Fault | None:
    """What the stated multipliers fail, with the theta that they give."""
    assert answer.dual_alpha is not None
    alone = replace(answer, theta=None)
    reading = read_answer(optima, alone, by_hand=bool(answer.rounding))
    fault = (
        _bound_fault(optima, answer.dual_alpha, reading.rounding)
        or _balance_fault(optima, reading)
        or _total_fault(optima, reading)
    )
    if fault:
        return fault
    fault = _margin_fault(optima, alone, reading, STATED)
    if not fault or answer.theta is None:
        return fault
    # Those margins are of no use to a reader who has another theta.
    return (
        _stationarity_fault(optima, answer, reading)
        or _margin_fault(optima, answer, read_answer(optima, answer), STATED)
        or distance_fault("dual_alpha", optima.differences(answer)["dual_alpha"])
    )


def primal_fault(optima: Optima, answer: Answer) -> Fault | None:
    """What the stated theta, intercept and rho fail, given that the multipliers are optimal."""
    if answer.intercept is not None and not optima.problem.intercept:
        if np.abs(answer.intercept).max() > answer.rounding:
            return Fault(
                "intercept", lambda _: "The answer has an intercept, but the problem has none."
            )
        answer = replace(answer, intercept=None)
    alone = replace(answer, dual_alpha=None)
    fault = _margin_fault(optima, alone, read_answer(optima, alone), OPTIMAL)
    if fault and answer.dual_alpha is not None and optima.face.varies.any():
        # The solver's multipliers need not be the stated ones, though both are optimal.
        reading = read_answer(optima, answer, by_hand=bool(answer.rounding))
        return _margin_fault(optima, answer, reading, STATED) or fault
    return fault


def distance_fault(name: str, difference: Difference) -> Fault:
    """The plain fact, where every condition taken alone could be put down to rounding."""
    at = difference.worst()
    stated = difference.stated[at]
    nearest = difference.legible()[at]

    def words(say: Speaker) -> str:
        if name == "geometric_margin" and np.isinf(nearest):
            return f"The optimal {say.part('theta')} is 0, so there is no margin to measure."
        if name in ("geometric_margin", "leave_one_out_error"):
            right = "but the optimum's is" if name == "geometric_margin" else "but it is"
            return f"The {CONDITIONS[name]} is given as {say.apart(stated, nearest, right)}."
        misses = difference.stated - difference.nearest
        if name == "intercept" and np.ptp(misses) > difference.distance:
            return _of_intercepts(say, difference)
        ours, right = say.told_apart(stated, nearest)
        if name == "prediction" and not say.problem.objective.regression:
            ours, right = say.label(stated), say.label(nearest)
        entry = say.entry(name, at, difference.stated.shape)
        return sentence(f"{entry} is {ours}, but in the nearest optimum it is {right}")

    row = int(at[0]) if name in ("dual_alpha", "slacks") else None
    return Fault(CONDITIONS.get(name, "distance"), words, row)


def _of_intercepts(say: Speaker, difference: Difference) -> str:
    """A difference of two, which is the key's too, whatever has been added to all of them."""
    stated = difference.stated
    misses = stated - difference.nearest
    pair = np.sort([misses.argmin(), misses.argmax()])
    first, second = (say.entry("intercept", (at,), stated.shape) for at in pair)
    ours = -np.diff(stated[pair])[0]
    right = -np.diff(difference.nearest[pair])[0]
    right = right if abs(right) > DUST * np.abs(stated).max() else 0.0
    values = say.apart(ours, right, "but in the nearest optimum it is")
    return f"{first} minus {second} is {values}."


def set_fault(optima: Optima, name: str, difference: Difference) -> Fault:
    """A row that is wrongly in or out of the support, or of those that can be removed."""
    count = len(optima.problem.data)
    if difference.stated[count:].any():
        return Fault(
            name,
            lambda say: (
                f"There is no {say.point(count)}: the {say.noun}s are counted from {say.first}."
            ),
        )
    if name == "support":
        return _support_fault(optima, difference)
    row = int(difference.worst()[0])
    if difference.stated[row]:
        return _of_row(name, row, lambda _: "is listed, but without it the optimum changes")
    return _of_row(name, row, lambda _: "is left out, but the optimum is the same without it")


def _support_fault(optima: Optima, difference: Difference) -> Fault:
    """A row of which every optimum says so comes first."""
    face = optima.face
    rows = optima.rows
    claimed = difference.stated > 0
    right = difference.nearest > 0
    never = np.ones_like(claimed)
    always = np.zeros_like(claimed)
    never[rows] = ~face.ever_used
    always[rows] = face.always_used
    reached = optima.on_or_inside(optima.point)
    if reached is not None:
        never[rows] &= ~reached
    if (missing := always & ~claimed).any():
        why = "is left out, but it has a multiplier in every optimum"
        return _of_row("support", int(missing.argmax()), lambda _: why)
    if (extra := never & claimed).any():
        why = "is not a support vector: its multiplier is 0 in every optimum"
        return _of_row("support", int(extra.argmax()), lambda _: why)

    def words(say: Speaker) -> str:
        reason = f"No optimum has multipliers on just these {say.noun}s"
        if reached is not None:
            reason += f", nor are they all the {say.noun}s on or inside the margin"
        return f"{reason}. One right answer is {say.numerals(np.flatnonzero(right)) or 'none'}."

    return Fault("support", words, int(np.argmax(claimed != right)))


def with_values(fault: Fault, optima: Optima, answer: Answer, found: Certificate) -> Fault:
    """A statement names no conditions, but its objective says what a whole hyperplane costs."""
    problem = optima.problem
    if optima.loss.is_closed_form or "primal_alpha" in unknowns(problem):
        return fault
    if answer.theta is None or answer.unstated_thresholds(problem):
        return fault
    least = optima.solution.value
    if not CERTIFIED_GAP * abs(least) < found.primal_value - least < np.inf:
        return fault

    def words(say: Speaker) -> str:
        values = say.apart(found.primal_value, least, "but its least value is")
        return f"At these numbers the objective is {values}."

    return fault.followed_by(words)


def _bound_fault(optima: Optima, stated: Floats, rounding: Floats) -> Fault | None:
    problem = optima.problem
    entry_cap, row_cap = optima.loss.caps
    a = inner_entries(problem, stated)
    if (a + rounding).min() < 0 and not optima.loss.is_signed:
        at = (a + rounding).argmin()
        return _of_entry(
            "sign",
            problem,
            at,
            lambda say: f"has the multiplier {say.number(a.flat[at])}, which is negative",
        )
    stray = np.abs(stated - public_entries(problem, a)).reshape(len(stated), -1).max(axis=1)
    if stray.max() > rounding.min():
        row = int(stray.argmax())
        why = "for its own class" if problem.sample_weight[row] else "but a weight of 0"
        return _of_row("cap", row, lambda _: f"has a multiplier {why}, where there must be 0")
    excess = np.abs(a) - entry_cap - rounding
    if excess.max() > 0:
        at = excess.argmax()

        def of_entry(say: Speaker) -> str:
            size, cap = say.told_apart(abs(a.flat[at]), entry_cap.flat[at])
            values = f"{size}, above" if a.flat[at] > 0 else f"-{size}, {say.beyond}"
            return f"has the multiplier {values} its {say.cap} of {cap}"

        return _of_entry("cap", problem, at, of_entry)
    excess = np.maximum(a - rounding, 0).sum(axis=1) - row_cap
    if excess.max() > 0:
        at = excess.argmax()
        row = int(optima.rows[at])

        def of_sum(say: Speaker) -> str:
            values = say.apart(a[at].sum(), row_cap[at], "above")
            return f"The multipliers of {say.point(row)} sum to {values}, their {say.cap}."

        return Fault("cap", of_sum, row)
    return None


def _balance_fault(optima: Optima, reading: Reading) -> Fault | None:
    layout = optima.loss.layout
    a = reading.stated.a
    excess = layout.spread(a).sum(axis=0)
    unexplained = np.abs(excess) - np.abs(layout.spread(reading.rounding)).sum(axis=0)
    if not (optima.loss.has_balance and unexplained.max() > 0):
        return None

    def words(say: Speaker) -> str:
        if optima.problem.classes is None:
            return (
                f"The multipliers sum to {say.number(a.sum())}, but a free intercept makes that 0."
            )
        label = unexplained.argmax()
        held = a[layout.own == label].sum()
        against = a[layout.rivals == label].sum()
        return (
            f"The multipliers of class {say.label(label)} sum to "
            f"{say.apart(held, against, 'and those against it to')}, but a free intercept makes "
            "the two equal."
        )

    return Fault("balance", words)


def _total_fault(optima: Optima, reading: Reading) -> Fault | None:
    total = optima.loss.total
    if not total:
        return None
    stated = reading.stated.a.sum()
    is_floor = optima.loss.least_rho == 0
    miss = total - stated if is_floor else abs(total - stated)
    if miss <= reading.rounding.sum():
        return None
    way = "less than" if is_floor else "and not to"
    return Fault("total", lambda say: f"The multipliers sum to {say.apart(stated, total, way)}.")


def _stationarity_fault(optima: Optima, answer: Answer, reading: Reading) -> Fault | None:
    """Whether the stated theta is that of a `reading` of the multipliers alone."""
    loss = optima.loss
    stated = answer.theta
    if stated is None or loss.scale is None:
        return None
    theirs = public_theta(optima.problem, reading.stated.theta)
    terms = np.abs(loss.space.alpha(reading.rounding)) @ np.abs(loss.layout.mixing)
    moved = loss.scale * loss.sample.raw_basis.effect(terms, is_transposed=True)
    allowances = answer.rounding + moved.reshape(stated.shape) + LIMITED_GAP * np.abs(theirs)
    dust = CERTIFIED_GAP * typical(theirs.ravel())
    theirs = np.where(np.abs(theirs) <= dust, 0, theirs)
    difference = Difference(stated, theirs, np.abs(stated - theirs), allowances + dust)
    if difference.is_allowed:
        return None
    at = difference.worst()

    def words(say: Speaker) -> str:
        values = say.apart(theirs[at], stated[at], "and not the stated")
        return f"The multipliers give {say.entry('theta', at, stated.shape)} = {values}."

    return Fault("stationarity", words)


def _margin_fault(optima: Optima, answer: Answer, reading: Reading, whose: str) -> Fault | None:
    """`reading` is that of `answer`, and `whose` is how the sentence names the row's multiplier."""
    fault = _gradient_fault(optima, reading, whose) or _demand_fault(optima, reading, whose)
    sources = _sources(optima, answer, reading.point) if fault else []
    if not (fault and sources):
        return fault
    return fault.followed_by(
        lambda say: f"That is with {', and '.join(source(say) for source in sources)}."
    )


def _sources(optima: Optima, answer: Answer, point: Point) -> list[Words]:
    """Whatever the margins of `point` depend on, and the answer does not state."""
    problem = optima.problem
    theta = optima.solution_at(point).theta
    is_quoted = problem.kernel == Linear() and theta is not None and theta.size <= MOST_QUOTED
    unstated = answer.unstated_thresholds(problem)
    dust = max(optima.noise(point).max(), optima.noise(optima.point).max())

    def value(say: Speaker, name: str, numbers: Floats | float) -> str:
        return f"{name} = {say.numbers(np.where(np.abs(numbers) <= dust, 0, numbers))}"

    def weights(say: Speaker) -> str:
        name = say.part("theta")
        if is_quoted and theta is not None and theta.ndim == 1:
            name = value(say, name, theta)
        if answer.dual_alpha is None or optima.loss.scale is None:
            return f"the optimal {name}"
        return f"the {name} that the multipliers give"

    def intercept(say: Speaker) -> str:
        b = public_intercept(problem, point.theta, point.b)
        return f"the inferred {value(say, say.part('intercept'), b)}"

    def rho(say: Speaker) -> str:
        if not is_ball(problem):
            return f"the inferred {value(say, say.part('rho'), optima.loss.asked_margin(point))}"
        square = value(say, "R²", _squared_radius(optima, point))
        if answer.rho is None:
            return f"the inferred {square}"
        return f"the {square} that {say.part('rho')} gives"

    is_needed = {
        weights: answer.theta is None,
        intercept: "intercept" in unstated,
        rho: "rho" in unstated or (is_ball(problem) and answer.rho is not None),
    }
    return [source for source in is_needed if is_needed[source]]


def _demand_fault(optima: Optima, reading: Reading, whose: str) -> Fault | None:
    """Where the multipliers ask inequalities of the margins, the one that is missed most."""
    problem = optima.problem
    demands = optima.loss.demands(reading.stated.a, reading.rounding)
    if demands is None:
        return None
    at_best = demands.loss.surplus(reading.lenient)
    doubt = reading.doubt + optima.tolerance + CERTIFIED_GAP * np.abs(at_best)
    if demands.room(at_best, doubt).min(initial=0) >= 0:
        return None
    # Some demand fails under any thresholds, so quote those that a reader can work out.
    point = reading.point
    surplus = demands.loss.surplus(point)
    worst = demands.room(surplus, reading.doubt).argmin()
    room = demands.room(surplus)[worst]
    is_too_low = demands.below[worst] < 0  # the demand holds no margin down
    at = demands.above[worst] if is_too_low else demands.below[worst]
    if optima.loss.sample.targets is not None:
        return _tube_fault(optima, point, at, whose, side=1 if is_too_low else -1)
    margin = _margin_or_residual(optima, point, at)
    limit = margin - room if is_too_low else margin + room
    limit = limit if abs(limit) > optima.noise(point).flat[at] else 0.0

    def words(say: Speaker) -> str:
        if is_too_low:
            despite = _short_of_cap(say, optima, point.a, at, whose)
            way = "below"
        else:
            multiplier = _multiplier(optima, at, whose, say.number(point.a.flat[at]))
            despite = f"though {multiplier} is not 0"
            way = "above another rival's" if demands.above[worst] >= 0 else "above"
        if problem.y is None and not has_hyperplanes(problem):
            where = "outside" if is_too_low else "inside"
            distance = _against_radius(say, optima, point, at, surplus.flat[at])
            return f"is {where} the ball, {distance}, {despite}"
        return f"has margin {say.apart(margin, limit, way)}, {despite}"

    return _of_entry("margin" if is_too_low else "complementary slackness", problem, at, words)


def _squared_radius(optima: Optima, point: Point) -> float:
    return optima.loss.space.squared_norm(point.theta) - 2 * point.rho


def _against_radius(say: Speaker, optima: Optima, point: Point, at: np.intp, surplus: float) -> str:
    """Both are squared, as they are by hand. An R² that follows from rho may even be negative."""
    square = _squared_radius(optima, point)
    squares = np.array([square - optima.loss.gain * surplus, square])
    squares[np.abs(squares) <= optima.noise(point).flat[at]] = 0
    distance, radius = say.told_apart(*squares)
    return f"at a squared distance of {distance} from {say.part('theta')} against R² = {radius}"


def _is_arbitrary(optima: Optima, at: np.intp, whose: str) -> bool:
    """Whether a row's multipliers are only the solver's choice, which a reader cannot check."""
    varies = optima.face.varies
    return whose == OPTIMAL and bool(varies[at // varies.shape[1]].any())


def _multiplier(optima: Optima, at: np.intp, whose: str, value: str) -> str:
    is_arbitrary = _is_arbitrary(optima, at, whose)
    return "its multiplier in one optimum" if is_arbitrary else f"{whose} of {value}"


def _short_of_cap(
    say: Speaker, optima: Optima, a: Floats, at: np.intp, whose: str, side: int = 1
) -> str:
    """Why an entry may not miss its margin. With a `side` of -1, its cap is the negative one."""
    entry_cap, row_cap = optima.loss.caps
    if not optima.loss.has_slacks:
        return "and no slack is allowed"
    if np.isinf(entry_cap.flat[at]):
        row = at // a.shape[1]
        total, cap = say.told_apart(a[row].sum(), row_cap[row])
        is_arbitrary = _is_arbitrary(optima, at, whose)
        terms = "its multipliers in one optimum" if is_arbitrary else f"{whose}s, {total},"
        return f"though the sum of {terms} is not at the {say.cap} of {cap}"
    value, cap = say.told_apart(a.flat[at], side * entry_cap.flat[at])
    bound = say.cap if side > 0 else say.floor
    return f"though {_multiplier(optima, at, whose, value)} is not at the {bound} of {cap}"


def _tube_fault(optima: Optima, point: Point, at: np.intp, whose: str, side: int) -> Fault:
    """A residual that is too high for its multiplier, or with a `side` of -1 too low."""
    a = point.a.flat[at]
    residual = _margin_or_residual(optima, point, at)
    way = "above" if side > 0 else "below"
    is_opposed = side * a < 0

    def words(say: Speaker) -> str:
        if is_opposed:
            values = say.apart(residual, -side * optima.loss.tube, way)
            multiplier = _multiplier(optima, at, whose, say.number(a))
            if _is_arbitrary(optima, at, whose):
                sign = "positive" if a > 0 else "negative"
                return f"has the residual {values}, though {multiplier} is {sign}"
            return f"has the residual {values}, which {multiplier} does not allow"
        values = say.apart(residual, side * optima.loss.tube, way)
        return f"has the residual {values}, {_short_of_cap(say, optima, point.a, at, whose, side)}"

    condition = "complementary slackness" if is_opposed else "margin"
    return _of_entry(condition, optima.problem, at, words)


def _gradient_fault(optima: Optima, reading: Reading, whose: str) -> Fault | None:
    """Where the margins decide the multipliers, whether they decide on these."""
    point = reading.point
    loss = optima.loss
    margins = loss.space.margins(point.theta, point.b)
    if (expected := loss.multipliers(margins)) is None:
        return None
    doubt = reading.doubt.max(axis=1, keepdims=True)
    leeway = loss.steepness * (doubt + 2 * CERTIFIED_GAP)
    excess = np.abs(point.a - expected) - reading.rounding - leeway
    if excess.max() <= 0:
        return None
    at = excess.argmax()

    def words(say: Speaker) -> str:
        values = say.apart(expected.flat[at], point.a.flat[at], f"but {whose} is")
        if loss.is_likelihood:
            return f"gives the wrong label a weighted probability of {values}"
        what = "margin" if loss.sample.targets is None else "residual"
        asker = f"the {what} {say.number(_margin_or_residual(optima, point, at))}"
        return f"has {asker}, which asks for the multiplier {values}"

    condition = "probability" if loss.is_likelihood else "stationarity"
    return _of_entry(condition, optima.problem, at, words)


def _margin_or_residual(optima: Optima, point: Point, at: np.intp) -> float:
    """An entry's number as a reader would work it out, which is 0 where it is only rounding."""
    value = optima.loss.space.margins(point.theta, point.b).flat[at]
    if (targets := optima.loss.sample.targets) is not None:
        value = targets[at] - value
    return float(value) if abs(value) > optima.noise(point).flat[at] else 0.0


def _of_row(condition: str, row: int, predicate: Words, aside: str = "") -> Fault:
    """A fault whose sentence opens with the caller's row."""
    return Fault(condition, lambda say: sentence(f"{say.point(row)}{aside} {predicate(say)}"), row)


def _of_entry(condition: str, problem: Problem, entry: np.intp, predicate: Words) -> Fault:
    """The same for a flat entry, which among several classes has a rival."""
    inner = posed(problem)
    layout = inner.layout
    row = int(inner.rows[entry // layout.shape[1]])
    if layout.shape[1] == 1 or problem.classes is None:
        return _of_row(condition, row, predicate)
    rival = problem.classes[layout.rivals.flat[entry]]
    return _of_row(condition, row, predicate, f", against class {rival},")
