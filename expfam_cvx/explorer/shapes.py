"""What lies behind the points: regions, margins, slacks and hulls, as lines in the data's units."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx.analysis.display_facts import (
    follows_targets,
    has_boundary,
    has_probabilities,
    margin_width,
    predicted_scores,
)
from expfam_cvx.explorer.state import NOTATION
from expfam_cvx.kernels import Linear
from expfam_cvx.plot.decisions import LEVEL_CURVES, PROBABILITY_LEVELS
from expfam_cvx.plot.hulls import CONTRADICTION, corners
from expfam_cvx.plot.plane import View, centre_of, leads
from expfam_cvx.plot.slacks import lines_to_the_margin, lines_to_the_tube
from expfam_cvx.predictor import probabilities_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Solution, predictor_of

Shape = tuple[str, int, Iterable[Floats]]
"""Its role, which `static/marks.js` gives a look; its class among the problem's; and its lines."""
FEW_POINTS = 8
"""A line this short is not worth thinning."""
SCORE_DIGITS = 12
"""Of the largest score. What lies below them is rounding."""
STRAIGHT = 1e-9
"""In radians: a smaller turn is rounding."""


def as_plain(shapes: Iterable[Shape], view: View, places: list[int]) -> list[dict[str, Any]]:
    """For the page, which has the problem's classes at `places`. A line is x, y, x, y and so on,
    to 1/10 pixel: thousands of pairs would keep the garbage collector busy.
    """
    decimals = 4 - math.floor(math.log10(np.min(view.high - view.low)))
    plain = (
        {
            "role": role,
            "class": places[at],
            "lines": [_bends(line).round(decimals).ravel().tolist() for line in lines],
        }
        for role, at, lines in shapes
    )
    return [shape for shape in plain if shape["lines"]]


def of_solution(solution: Solution, view: View) -> Iterator[Shape]:
    if solution.problem.objective.regression:
        return _fit(solution, view)
    return _regions(solution, view)


def of_witness(problem: Problem, weights: Floats, involved: Indices) -> tuple[str, list[Shape]]:
    """What a witness claims, and where the plane can show that, how."""
    X = problem.X
    own = posed(problem).layout.own
    used = weights > 0
    if not len(involved):
        return f"Here {CONTRADICTION}.", []
    if problem.kernel != Linear() or len(involved) != 2:
        claim = "the margins of the marked points have a weighted mean of 0"
        return f"For any {NOTATION.theta}, {claim}.", []
    if problem.intercept:
        hulls: list[Shape] = [("hull", at, [corners(X[own == at])]) for at in involved]
        hulls += [("proof", at, [corners(X[used & (own == at)])]) for at in involved]
        return "The hulls of two classes share a point.", [*hulls, ("mean", 0, [weights[None] @ X])]
    is_mirrored = used & (own == involved[0])
    return "Once one class is mirrored in the origin, the points' hull holds the origin.", [
        ("mirror", involved[0], np.stack([X[is_mirrored], -X[is_mirrored]], axis=1)),
        ("signed", 0, [corners(np.where(is_mirrored[:, None], -X, X)[used])]),
        ("mean", 0, [np.zeros((1, 2))]),
    ]


def _regions(solution: Solution, view: View) -> Iterator[Shape]:
    problem = solution.problem
    width = margin_width(solution)
    scores = predictor_of(solution).decisions(view.inputs)
    field = scores[:, None] if problem.classes is None else leads(scores)
    if solution.theta is not None or not solution.norm:  # a tie must not be drawn as its rounding
        field = field.round(SCORE_DIGITS - math.ceil(math.log10(np.abs(field).max() or 1)))
    contours = [view.contours(lead) for lead in field.T]
    if not has_boundary(problem):
        for level in np.linspace(field.min(), field.max(), LEVEL_CURVES):
            yield "level", 0, contours[0].lines(level)
        return
    for at, lead in enumerate(contours):
        yield "normal" if problem.y is None else "region", at, _above(lead, 0)
    if has_probabilities(problem):
        for at, p in enumerate(map(view.contours, probabilities_of(scores).T)):
            for level in PROBABILITY_LEVELS:
                yield "probability", at, _above(p, level)
    distinct = contours[:1] if len(contours) == 2 else contours  # two classes share one boundary
    yield "boundary", 0, [line for lead in distinct for line in lead.lines(0)]
    if (centre := centre_of(solution)) is not None:
        yield "centre", 0, [centre[None]]
    if width:
        yield "margin", 0, [line for lead in contours for line in lead.lines(width)]
    if width or problem.y is None:
        lines = lines_to_the_margin(solution, view, field, width)
        yield "slack", 0, lines[np.isfinite(lines).all(axis=(1, 2))]


def _fit(solution: Solution, view: View) -> Iterator[Shape]:
    x = np.linspace(view.low[0], view.high[0], 3 * view.grid)
    width = margin_width(solution)
    curve = predictor_of(solution).decisions(x[:, None])
    fitted = predicted_scores(solution)
    room = 10 * (view.high[1] - view.low[1]) + width  # a polynomial soon outruns any browser
    curve = curve.clip(view.low[1] - room, view.high[1] + room)
    if width:
        lower = np.c_[x, curve - width]
        upper = np.c_[x, curve + width]
        yield "tube", 0, [np.r_[lower, upper[::-1]]]
        yield "edge", 0, [lower, upper]
    if not follows_targets(solution):
        yield "score", 0, [np.c_[x, curve]]
        return
    yield "fit", 0, [np.c_[x, curve]]
    lines = lines_to_the_tube(view.points, fitted, width, np.ptp(view.points[:, 1]))
    yield "slack" if width else "residual", 0, lines


def _above(contours: Any, level: float) -> list[Floats]:
    """The outlines, and those of the holes, of where a field exceeds `level`."""
    found = zip(*contours.filled(level, np.inf), strict=True)
    return [points[start:end] for points, ends in found for start, end in pairwise(ends)]


def _bends(line: Floats) -> Floats:
    """A line without the points at which it goes straight on, as most do along an edge."""
    if len(line) <= FEW_POINTS:
        return line
    dx, dy = (line[1:] - line[:-1]).T
    turns = dx[1:] * dy[:-1] - dx[:-1] * dy[1:]
    onward = dx[1:] * dx[:-1] + dy[1:] * dy[:-1]
    return line[np.concatenate([[True], np.abs(turns) >= STRAIGHT * onward, [True]])]
