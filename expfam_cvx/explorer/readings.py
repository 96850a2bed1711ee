"""An answer's numbers as the page prints them: the facts, and a reading for each point."""

import math
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.display_facts import (
    Slacks,
    has_decision,
    has_free_rho,
    has_probabilities,
    predicted_scores,
    row_states,
)
from expfam_cvx.analysis.mistakes import has_residuals
from expfam_cvx.analysis.quantities import (
    distances_from_centre,
    has_dual_alpha,
    has_own_function,
    radius,
)
from expfam_cvx.analysis.sparsity import Sparsity
from expfam_cvx.explorer.state import NOTATION
from expfam_cvx.plot.style import clipped
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import inner_entries
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.report.legible_numbers import is_readable
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.exact import ExactSolution

Shown = Solution | ExactSolution
"""Whose numbers are printed: the fractions, or else the solution without its dust."""
LONGEST_FRACTION = 15
"""In characters. A longer one cannot be read from a hall, and is left to the worked solution."""
LONGEST_LABEL = 12
"""Two of them share a line of the facts."""
SAME = 1e-9
"""The ends of a range are one number if they differ by less than this share of the largest."""


def text(number: Any, digits: int = 4) -> str:
    if isinstance(number, float):
        return f"{number + 0.0:.{digits}g}".replace("-", "−")
    is_short = is_readable(number) and len(str(number)) <= LONGEST_FRACTION
    return str(number).replace("-", "−") if is_short else text(float(number), digits)


def facts(solution: Solution, shown: Shown, ranges: Sparsity | None) -> dict[str, str]:
    problem = solution.problem
    proof = solution.certificate
    exact = shown if isinstance(shown, ExactSolution) else None
    support = problem.X if has_probabilities(problem) else solution.support
    found = {
        "solver": solution.solver,
        "primal": text(exact.value if exact else proof.primal_value, 8),
        "dual": text(exact.value if exact else proof.dual_value, 8),
        "gap": "0" if exact else text(proof.gap, 2),
    }
    if has_dual_alpha(problem):
        found["support vectors"] = f"{len(support)} of {len(problem.X)}"
    if problem.classes is not None and posed(problem).layout.is_flat:
        negative, positive = (clipped(label, LONGEST_LABEL) for label in problem.classes)
        if (negative, positive) != ("-1", "1"):
            found["y"] = f"−1 for {negative}, +1 for {positive}"
    if not has_own_function(problem):
        return found
    if (margin := shown.geometric_margin) is not None:
        found["geometric margin"] = _length(margin)
    if shown.theta is not None and shown.theta.size <= 2:
        letter = "centre c" if is_ball(problem) else NOTATION.theta
        found[letter] = f"({', '.join(map(text, shown.theta.flat))})"
    if problem.intercept and posed(problem).layout.is_flat:
        found["b"] = text(shown.intercept)
        if ranges:
            found["b"] += _range(ranges.intercept_min, ranges.intercept_max, 1)
    if is_ball(problem):
        found["radius R"] = _length(exact.radius if exact else radius(solution))
        if ranges:  # the greatest rho has the least radius
            least = radius(solution, ranges.rho_max)
            found["radius R"] += _range(least, radius(solution, ranges.rho_min), 0)
    elif shown.rho is not None and (has_free_rho(problem) or not has_decision(problem)):
        found["ρ"] = text(shown.rho)
        if ranges:
            found["ρ"] += _range(ranges.rho_min, ranges.rho_max, 0)
    if has_dual_alpha(problem):
        verdict = "…" if ranges is None else "unique" if ranges.unique else "not unique"
        found[NOTATION.multiplier] = verdict
    return found


def _length(length: Any) -> str:
    """A fraction or a root is followed by its decimals."""
    rounded = text(float(length))
    return rounded if text(length) == rounded else f"{text(length)} ≈ {rounded}"


def rows(solution: Solution, shown: Shown, ranges: Sparsity | None) -> list[dict[str, Any]]:
    """For each point: its mark, its bar's parts as in `_with_ranges`, and its numbers."""
    problem = solution.problem
    layout = posed(problem).layout
    against = _against(problem)
    readings = _scores(solution, shown, against)
    if not has_dual_alpha(problem):
        unmarked = {"kind": "plain", "parts": [[0]], "label": ""}
        return [unmarked | {"said": [each]} for each in readings]
    # A statement in the scores has a last entry, for a row's own class. It has no margin or bar.
    n_points, n_rivals = layout.shape
    ends = _with_ranges(solution, ranges)
    far = 1.5 * np.abs(ends[np.isfinite(ends)]).max()  # how a range without end is drawn
    drawn = ends[:, :n_rivals].clip(-far, far).tolist()
    states = np.empty(n_points, object)
    for state, chosen in row_states(solution).items():
        states[chosen] = state
    alphas = inner_entries(problem, shown.dual_alpha)
    multipliers = _multipliers(alphas, ends, against)
    misses = _misses(problem, shown.slacks, alphas, against)
    totals = alphas[:, :n_rivals].sum(axis=1).tolist()
    are_states_said = Slacks.of(problem) is not Slacks.RESIDUALS

    found = []
    for at, state in enumerate(states):
        named = [state] if are_states_said and state != "support" else []
        said = [multipliers[at], *named, readings[at], *misses[at]]
        label = text(totals[at], 3)
        found.append({"kind": state, "parts": drawn[at], "label": label, "said": said})
    return found


def _multipliers(alphas: Any, ends: Floats, against: list[list[str]]) -> list[str]:
    """For each point, those of its multipliers that are not 0 at every optimum."""
    found: list[list[str]] = [[] for _ in against]
    is_used = ends.any(axis=2)
    places = np.argwhere(is_used).tolist()
    for (at, entry), alpha, (_, *span) in zip(
        places, alphas[is_used].tolist(), ends[is_used].tolist(), strict=True
    ):
        role = against[at][entry] if entry < len(against[at]) else " for its own class"
        found[at].append(text(alpha) + (_range(span[0], span[1], 0) if span else "") + role)
    return [f"{NOTATION.multiplier} = {', '.join(each) or 0}" for each in found]


def _misses(
    problem: Problem, slacks: Any, alphas: Any, against: list[list[str]]
) -> list[list[str]]:
    """For each point its residual, its slack, or its slack against each rival; or nothing."""
    kind = Slacks.of(problem)
    if slacks is None or kind not in (Slacks.RESIDUALS, Slacks.PRICED):
        return [[]] * len(against)
    if kind is Slacks.RESIDUALS:
        residuals = np.where(alphas[:, 0] < 0, -slacks, slacks)  # a multiplier has its sign
        return [[f"residual {text(each)}"] for each in residuals.tolist()]
    if slacks.ndim == 1:
        return [[f"slack {text(each)}"] for each in slacks.tolist()]
    by_rival = np.take_along_axis(slacks, posed(problem).layout.rivals, axis=1).tolist()
    return [[f"slack {_nonzero(*each)}"] for each in zip(by_rival, against, strict=True)]


def _against(problem: Problem) -> list[list[str]]:
    """For each point, the words that tell its rivals apart, if it has several."""
    rivals = posed(problem).layout.rivals
    if problem.classes is None or rivals.shape[1] == 1:
        return [[""]] * len(rivals)
    words = np.array([f" against {clipped(label)}" for label in problem.classes], object)
    return words[rivals].tolist()


def _nonzero(slacks: list[Any], roles: list[str]) -> str:
    pairs = zip(slacks, roles, strict=True)
    return ", ".join(text(slack) + role for slack, role in pairs if slack) or "0"


def _scores(solution: Solution, shown: Shown, against: list[list[str]]) -> list[str]:
    """Each point's least margin; or without classes, its score or its distance from the centre."""
    problem = solution.problem
    if is_ball(problem):
        distances = distances_from_centre(solution).tolist()
        return [f"distance {text(each)} from c" for each in distances]
    if problem.classes is None and has_decision(problem):
        return [f"prediction {text(each)}" for each in predicted_scores(solution).tolist()]
    name = "score" if problem.classes is None else "margin"
    if has_residuals(problem):
        name = "prediction"
    margins = inner_entries(problem, shown.margins)[:, : posed(problem).layout.shape[1]]
    return [
        f"{name} {text(min(each))}{roles[each.index(min(each))]}"
        for each, roles in zip(margins.tolist(), against, strict=True)
    ]


def _with_ranges(solution: Solution, ranges: Sparsity | None) -> Floats:
    """Along a last axis each multiplier; and if any is not unique, its least and its most."""
    a = inner_entries(solution.problem, solution.dual_alpha)
    if ranges is None or ranges.unique:
        return a[:, :, None]
    low = inner_entries(solution.problem, ranges.alpha_min)
    high = inner_entries(solution.problem, ranges.alpha_max)
    is_fixed = high - low <= SAME * np.abs(a).max()
    return np.stack([a, np.where(is_fixed, a, low), np.where(is_fixed, a, high)], axis=2)


def witness_rows(weights: Floats) -> list[dict[str, Any]]:
    return [
        {
            "kind": "witness" if weight else "plain",
            "parts": [[weight]],
            "label": text(weight, 3),
            "said": [f"weight {text(weight)} in the proof"],
        }
        for weight in weights.round(12).tolist()
    ]


def _range(least: Any, most: Any, unit: float) -> str:
    """Nothing, if the ends are one number. Beside `unit`, an end may be just rounding."""
    if math.isclose(least, most, rel_tol=SAME, abs_tol=SAME * unit):
        return ""
    ends = (0.0 if abs(end) <= SAME * unit else float(end) for end in (least, most))
    return f" in [{', '.join(map(text, ends))}]".replace("inf", "∞")
