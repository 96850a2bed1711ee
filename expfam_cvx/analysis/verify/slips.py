"""The usual slips. One is named only if undoing it makes the answer optimal."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.warning import quietly
from expfam_cvx.analysis.verify.answer import Answer
from expfam_cvx.analysis.verify.distances import Optima
from expfam_cvx.errors import ExpfamError
from expfam_cvx.problem.conventions import inner_entries, public_entries

SLIPS = {
    "signed": "the alphas carry the signs of their labels, as primal_alpha does",
    "doubled": "the alphas are twice what they should be",
    "halved": "the alphas are half what they should be",
    "scaled by nu m": "the alphas are multiplied by nu m, as in LIBSVM's one-class machine",
    "scaled by m": "the alphas are multiplied by m, so that their cap is 1",
    "scaled by sigma2": "the alphas are multiplied by sigma2, as primal_alpha is",
    "intercept flipped": "the intercept has the wrong sign; the model adds it to <theta, x>",
    "intercept left out": "this is the optimum of the same problem without an intercept",
    "intercept added": "this is the optimum of the same problem with a free intercept",
    "rounded": "the numbers are an optimum rounded to the places shown; give decimals to allow it",
}


def find_slips(optima: Optima, answer: Answer, wrong: list[str]) -> tuple[str, ...]:
    """The slips that explain the parts that are `wrong`."""
    if slips := _slips_of_method(optima, answer, wrong):
        return slips
    places = 0 if answer.rounding else _places_shown(answer)
    is_rounded = places and _fits(optima, replace(answer, rounding=0.5 * 10.0**-places))
    return ("rounded",) if is_rounded else ()


def _slips_of_method(optima: Optima, answer: Answer, wrong: list[str]) -> tuple[str, ...]:
    slips: tuple[str, ...] = ()
    if "dual_alpha" in wrong:
        slips = next(
            (names for names, undone in _rescalings(optima, answer) if _fits(optima, undone)), ()
        )
    if "intercept" in wrong and answer.intercept is not None:
        flipped = replace(answer, dual_alpha=None, intercept=-answer.intercept)
        slips += ("intercept flipped",) * _fits(optima, flipped)
    if slips or optima.problem.y is None:
        return slips
    try:
        with quietly():
            other = Optima(optima.problem.replace(intercept=not optima.problem.intercept))
    except ExpfamError:
        return ()
    name = "intercept left out" if optima.problem.intercept else "intercept added"
    return (name,) * _fits(other, answer)


def _fits(optima: Optima, answer: Answer) -> bool:
    return all(difference.is_allowed for difference in optima.differences(answer).values())


def _places_shown(answer: Answer) -> int:
    """The most decimal places that any of its numbers has."""
    parts = answer.dual_alpha, answer.theta, answer.intercept, answer.rho
    numbers = np.concatenate([part.ravel() for part in parts if part is not None])
    return max(len(np.format_float_positional(number).partition(".")[2]) for number in numbers)


def _rescalings(optima: Optima, answer: Answer) -> Iterator[tuple[tuple[str, ...], Answer]]:
    """The multipliers alone, with each combination of a sign and a scale undone."""
    assert answer.dual_alpha is not None
    loss = optima.loss
    factors: dict[tuple[str, ...], float] = {(): 1}
    cap = min(cap.flat[0] for cap in loss.caps) / loss.weights[0]
    if loss.total and cap < np.inf:
        factors |= {("scaled by nu m",): loss.total / cap, ("scaled by m",): 1 / cap}
    factors |= {("doubled",): 2, ("halved",): 0.5, ("scaled by sigma2",): loss.scale or 1}
    is_signed = answer.dual_alpha.min() < -answer.rounding and optima.face.a.min() >= 0
    for alpha in _unsigned(optima, answer.dual_alpha) if is_signed else [answer.dual_alpha]:
        for names, factor in factors.items():
            undone = Answer(alpha / factor, rounding=answer.rounding / factor)
            yield ("signed",) * int(is_signed) + names, undone


def _unsigned(optima: Optima, alpha: Floats) -> list[Floats]:
    """Either class may have been called positive."""
    problem = optima.problem
    inner = inner_entries(problem, alpha)
    if not problem.layout.is_flat:
        return [public_entries(problem, -inner)]
    signs = 2.0 * problem.layout.own[:, None] - 1
    return [public_entries(problem, side * signs * inner) for side in np.array([1, -1])]
