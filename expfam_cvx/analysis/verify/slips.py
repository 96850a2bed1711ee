"""The usual slips. One is named only if undoing it makes the answer optimal."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, typical
from expfam_cvx._support.warning import quietly
from expfam_cvx.analysis.quantities import signs, unknowns
from expfam_cvx.analysis.verify.answer import SETS, UNKNOWNS, Answer, half_unit
from expfam_cvx.analysis.verify.distances import Optima, wrong_parts
from expfam_cvx.analysis.verify.speakers import Teacher
from expfam_cvx.certificate import LIMITED_GAP
from expfam_cvx.errors import ExpfamError
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import inner_entries, public_entries
from expfam_cvx.problem.geometry import has_hyperplanes

SLIPS = {
    "signed": "the multipliers carry the signs of their labels, but none may be negative",
    "negated": "the multipliers have the opposite sign; here one is positive above the fit",
    "doubled": "the multipliers are twice what they should be",
    "halved": "the multipliers are half what they should be",
    "scaled by nu m": "the multipliers are νm times too large, as in LIBSVM's one-class machine",
    "scaled by m": "the multipliers are multiplied by m, so that their upper bound is 1",
    "scaled by sigma2": "the multipliers are multiplied by σ², as the coefficients {beta} are",
    "intercept flipped": "the intercept has the wrong sign; here the score adds {b}",
    "intercept left out": "this is the optimum of the same problem without an intercept",
    "intercept added": "this is the optimum of the same problem with a free intercept",
    "labels swapped": "the signs are those of the opposite labels; here class {label} is positive",
    "rescaled": "the boundary is right, but its numbers are at another scale",
    "full width": "this is the distance between the two margins, which is twice the margin",
    "squared radius": "this is R², and not the radius R",
    "negative slacks": "the slack of a point with room to spare is 0, and never negative",
    "summed error": "this is the total over the points; the error is that divided by their number",
    "counted from 1": "the points are numbered from 1, but this list is read as counting from 0",
    "rounded": "the numbers are rounded to the places shown",
}
"""By their names in Python, in words for students."""

Undone = Iterator[tuple[tuple[str, ...], Answer]]
"""Slips, each with what one part of an answer would be without them."""

HYPERPLANE = frozenset({"theta", "intercept", "rho"})
MOST_PLACES = 12
"""A number with more decimal places was given as a fraction or a root, and is not rounded."""
LEAST_PLACES = 2
"""Rounding to fewer places allows so much that a slip could fit by chance."""
NEARLY = 1e-3
"""An answer that is within this share of its typical number was probably rounded, or cut short."""


def slip_words(slip: str, problem: Problem) -> str:
    if slip == "signed" and problem.y is None:
        return "the multipliers have the opposite sign, but none may be negative"
    say = Teacher(problem)
    letters = {"beta": say.part("primal_alpha"), "b": say.part("intercept")}
    return SLIPS[slip].format(**letters, label=say.label(-1))


def slips_of_method(optima: Optima, answer: Answer, wrong: list[str]) -> tuple[str, ...]:
    """The slips in solving the right problem that explain the parts that are `wrong`."""
    searches = []
    if "dual_alpha" in wrong:
        searches.append(_rescalings(optima, answer))
    if HYPERPLANE & set(wrong):
        searches.append(_hyperplanes(optima, answer))
    if "geometric_margin" in wrong:
        searches.append(_widths(answer))
    searches += [_of_one_part(optima, answer, name) for name in wrong]
    slips: tuple[str, ...] = ()
    for search in searches:
        slips += next((names for names, undone in search if optima.admits(undone)), ())
    return slips


def slips_of_rounding(optima: Optima, answer: Answer, slips: tuple[str, ...]) -> tuple[str, ...]:
    """The `slips` of method, once the answer may be rounded to the places that it shows."""
    places = 0 if answer.rounding else _places_shown(answer)
    if not places:
        return slips
    rounded = replace(answer, rounding=half_unit(places))
    wrong = wrong_parts(optima.differences(rounded))
    if not wrong:
        return ("rounded",)
    if slips or places < LEAST_PLACES:
        return slips
    slips = slips_of_method(optima, rounded, wrong)
    return (*slips, "rounded") if slips else ()


def may_be_of_other_problem(optima: Optima, answer: Answer) -> bool:
    """Whether `slip_of_problem` has reason to solve that problem."""
    # A set of rows, a label or a few slacks could fit by chance.
    if optima.problem.y is None or answer.numbers.keys().isdisjoint(
        (*UNKNOWNS, "geometric_margin")
    ):
        return False
    if answer.intercept is None or not optima.problem.intercept:
        return True
    return bool(np.abs(answer.intercept).max() <= answer.rounding + NEARLY * optima.row_size)


def slip_of_problem(optima: Optima, answer: Answer) -> tuple[str, ...]:
    """Whether the answer is that of the problem without its intercept, or with one."""
    other = optima.with_other_intercept if may_be_of_other_problem(optima, answer) else None
    with suppress(ExpfamError), quietly():
        if other and other.admits(answer):
            return ("intercept left out" if optima.problem.intercept else "intercept added",)
    return ()


def places_in_agreement(
    optima: Optima, answer: Answer, slips: tuple[str, ...], factor: float
) -> int:
    """The most `decimals` with which a nearly right answer is optimal; 0 for any other answer.

    `factor` is what its numbers have been multiplied by since they were stated.
    """
    is_rounded = slips == ("rounded",)
    if (slips and not is_rounded) or not answer.numbers:
        return 0
    numbers = replace(answer, support=None, removable=None, labels=None)
    differences = optima.differences(numbers).values()
    distance = max(np.abs(each.stated - each.nearest).max() for each in differences)
    size = typical(np.concatenate([each.nearest.ravel() for each in differences]))
    if not (0 < distance < np.inf and (is_rounded or distance <= NEARLY * size)):
        return 0
    places = int(-np.log10(2 * distance / factor))
    if is_rounded:
        places = max(places, _places_shown(answer))
    rounded = replace(answer, rounding=factor * half_unit(places))
    return places if places > 0 and optima.admits(rounded) else 0


def _places_shown(answer: Answer) -> int:
    """The most decimal places that any of its rounded numbers has."""
    numbers = np.concatenate([[], *(part.ravel() for part in answer.numbers.values())])
    places = [len(np.format_float_positional(number).partition(".")[2]) for number in numbers]
    return max((count for count in places if count <= MOST_PLACES), default=0)


def _hyperplanes(optima: Optima, answer: Answer) -> Undone:
    """theta, the intercept and rho, with each combination of signs and a scale undone."""
    problem = optima.problem
    theta = answer.theta
    b = answer.intercept
    ways: dict[tuple[str, ...], tuple[int, int]] = {(): (1, 1)}
    if b is not None:
        ways["intercept flipped",] = 1, -1
    if theta is not None and problem.classes is not None and len(problem.classes) == 2:
        ways["labels swapped",] = -1, -1
        ways["labels swapped", "intercept flipped"] = -1, 1
    rescale = _shows_its_scale(problem, answer)
    for names, (of_theta, of_b) in ways.items():
        undone = Answer(None, _times(of_theta, theta), _times(of_b, b), answer.rho, answer.rounding)
        if names:
            yield names, undone
        is_possible = rescale and optima.may_be_multiple(undone.numbers["theta"], answer.rounding)
        factor = _scale_of(optima, undone) if is_possible else 0
        if factor > 0 and _is_beyond_rounding(factor, answer):
            parts: dict[str, Any] = {name: part / factor for name, part in undone.numbers.items()}
            yield (*names, "rescaled"), Answer(**parts, rounding=answer.rounding / factor)


def _shows_its_scale(problem: Problem, answer: Answer) -> bool:
    """Whether the answer could be the right boundary at another scale, and not by mere chance."""
    if answer.theta is None or not has_hyperplanes(problem):
        return False
    if problem.y is None and "rho" not in unknowns(problem):
        return False  # under a fixed rho, a scale moves a novelty boundary
    # One weight, without the threshold that goes with it, fits any scale.
    threshold = "rho" if problem.y is None else "intercept"
    return answer.theta.size > 1 or threshold not in answer.unstated_thresholds(problem)


def _is_beyond_rounding(factor: float, answer: Answer) -> bool:
    """Whether a scale shows in each part but a 0, by more than cutting a number short can do."""
    sizes = (np.abs(getattr(answer, name)).max() for name in answer.numbers.keys() & HYPERPLANE)
    unit = 2 * answer.rounding
    return all(abs(size - size / factor) > unit for size in sizes if size > answer.rounding)


def _times(factor: float, part: Floats | None) -> Floats | None:
    return None if part is None else factor * part


def _scale_of(optima: Optima, answer: Answer) -> float:
    """The c for which theta, the intercept and rho are nearest to c times an optimum's."""
    moves, images = optima.primal_moves
    parts = answer.numbers
    stated = np.concatenate([part.ravel() for part in parts.values()])
    known = np.concatenate([np.ravel(getattr(optima.solution, name)) for name in parts])
    if not (np.any(answer.theta) and np.any(optima.solution.theta)):
        return 0.0
    still = {name: np.zeros((part.size, len(moves.lower))) for name, part in parts.items()}
    image = np.vstack([images.get(name, still[name]) for name in parts])
    # A last variable stretches the answer, which makes the search linear.
    unit = stated * np.abs(known).max() / np.abs(stated).max()
    move, _ = moves.widened(1).nearest(np.column_stack([image, -unit]), unit - known)
    nearest = known + image @ move[:-1]
    if not answer.rounding:
        return float(stated @ nearest / (nearest @ nearest or 1))
    # Each rounded number allows an interval of ratios. Take the middle of what they all allow.
    seen = np.abs(nearest) > LIMITED_GAP * np.abs(nearest).max()
    ratios = stated[seen] / nearest[seen]
    widths = answer.rounding / np.abs(nearest[seen])
    return float((ratios - widths).max(initial=0) + (ratios + widths).min(initial=np.inf)) / 2


def _widths(answer: Answer) -> Undone:
    assert answer.geometric_margin is not None
    half = Answer(theta=answer.theta, geometric_margin=answer.geometric_margin / 2)
    yield ("full width",), replace(half, rounding=answer.rounding / 2)


def _of_one_part(optima: Optima, answer: Answer, name: str) -> Undone:
    """The slip that is known of a part, if the part is wrong even alone."""
    part = getattr(answer, name)
    rounding = answer.rounding
    if name in SETS and len(part) and part.all():
        slip = "counted from 1"
        undone = part - 1
    elif name == "radius" and part[0] > 0:
        slip = "squared radius"
        ends = np.sqrt([max(part[0] - rounding, 0), part[0] + rounding])
        undone = ends.mean(keepdims=True)
        rounding = np.ptp(ends) / 2
    elif name == "slacks" and part.min() < -rounding:
        slip = "negative slacks"
        undone = np.maximum(part, 0)
    elif name == "leave_one_out_error":
        slip = "summed error"
        undone = part / len(optima.rows)
        rounding /= len(optima.rows)
    else:
        return
    if not optima.admits(Answer(**{name: part}, rounding=answer.rounding)):
        yield (slip,), Answer(**{name: undone}, rounding=rounding)


def _rescalings(optima: Optima, answer: Answer) -> Undone:
    """The multipliers alone, with each combination of a sign and a scale undone."""
    assert answer.dual_alpha is not None
    loss = optima.loss
    factors: dict[tuple[str, ...], float] = {(): 1}
    cap = loss.unit_cap
    if loss.total and cap < np.inf:
        factors |= {("scaled by nu m",): loss.total / cap, ("scaled by m",): 1 / cap}
    factors |= {("doubled",): 2, ("halved",): 0.5, ("scaled by sigma2",): loss.scale or 1}
    ways: list[tuple[tuple[str, ...], Floats]] = [((), answer.dual_alpha)]
    if optima.problem.objective.regression:
        ways.append((("negated",), -answer.dual_alpha))
    elif answer.dual_alpha.min() < -answer.rounding:
        ways += [(("signed",), alpha) for alpha in _unsigned(optima, answer.dual_alpha)]
    for first, alpha in ways:
        for names, factor in factors.items():
            if first or names:
                yield first + names, Answer(alpha / factor, rounding=answer.rounding / factor)


def _unsigned(optima: Optima, alpha: Floats) -> list[Floats]:
    """Either class may have been called positive."""
    problem = optima.problem
    inner = inner_entries(problem, alpha)
    if not posed(problem).layout.is_flat:
        return [public_entries(problem, -inner)]
    return [public_entries(problem, side * signs(problem)[:, None] * inner) for side in (1.0, -1.0)]
