"""The report of a search for a counterexample."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from expfam_cvx._support.inputs import counted
from expfam_cvx.analysis.contrast import apart, digits_apart
from expfam_cvx.analysis.counterexample import Counterexample, Optimum
from expfam_cvx.analysis.display_facts import has_free_rho, idle_parts
from expfam_cvx.analysis.quantities import radius
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import numbered
from expfam_cvx.report.answer_facts import intercept_text, part_names, weight_facts
from expfam_cvx.report.document import (
    Document,
    Facts,
    Heading,
    Paragraph,
    Table,
    cell_text,
    describe,
)
from expfam_cvx.report.entry_tables import point_table
from expfam_cvx.report.legible_numbers import (
    interval_text,
    is_readable,
    legible,
    threshold_intervals,
)
from expfam_cvx.report.titles import kernel_names
from expfam_cvx.solution import Solution

MOST_REASONS = 3
SLIGHT = 1e-3
"""Values that differ by a smaller share may well do so by a ridge."""
VAST = 1e5
"""A ridge r turns a dual that is unbounded into one with a value of about 1 / r."""
MINIMAL = {
    "overall": "every smaller data set was tried",
    "locally": "no step that makes it smaller was found to keep the difference",
    "undecided": "some smaller data sets stayed undecided, and may differ too",
    "unfinished": "the tries ran out while it was shrinking, so more may make it smaller",
}


@describe.register
def _counterexample(result: Counterexample) -> Document:
    problem = result._setting
    task = "novelty" if problem.y is None else "regression"
    if problem.classes is not None:
        task = f"{len(problem.classes)} classes"
    intercept = "free intercept" if problem.intercept else "no intercept"
    heading = Heading(" against ".join(result.names))
    facts = {"setting": f"{task}, {kernel_names([problem.kernel])}, {intercept}"}
    if result.a is None or result.b is None:
        return [heading, *_nothing_found(result, facts)]
    both = result.a, result.b
    facts["proof"] = _proof(result, both)
    facts["smallest"] = MINIMAL[str(result.minimal)]
    fewest = 1 if problem.classes is None else len(problem.classes)
    if result.minimal != "overall" and len(problem.X) == fewest:
        facts["smallest"] = f"none has fewer points; {facts['smallest']}"
    facts["tried"] = counted(result.tried, "data set")
    if result.undecided:
        facts["tried"] += f", of which {sum(result.undecided.values()):,} stayed undecided"
    verdict = Paragraph(_verdict(result, *both))
    return [heading, verdict, Facts(facts), _answers(both), _points(result, both)]


def _nothing_found(result: Counterexample, facts: dict[str, str]) -> Document:
    seen = result._seen
    points, features = np.max([data.X.shape for data in seen], axis=0)
    largest = max(np.abs(data.numbers).max() for data in seen)
    weights = "with" if any(data.weights.max() > 1 for data in seen) else "without"
    facts["tried"] = (
        f"{counted(result.tried, 'data set')} {weights} weights, of up to "
        f"{counted(points, 'point')} and {counted(features, 'feature')}, "
        f"with numbers up to {largest}"
    )
    most = "the customary ridge's effect"
    if result.tolerance is not None:
        most = f"a share of {result.tolerance:g}"
    outcomes = {
        f"values differ by {most} at most": result.within_tolerance,
        "neither has an optimum": result.without_optimum,
        "undecided": sum(result.undecided.values()),
    }
    outcomes = {"no difference seen": result.tried - sum(outcomes.values())} | outcomes
    shown = {outcome: count for outcome, count in outcomes.items() if count}
    reasons = list(result.undecided.items())[:MOST_REASONS]
    return [
        Paragraph(
            f"No difference in {result.by} was found. That is no proof that there is none: more "
            "tries, or another seed, may find one."
        ),
        Facts(facts),
        Table({"outcome": list(shown), "data sets": list(shown.values())}),
        *(Paragraph(f"Undecided on {count:,}. {reason}") for reason, count in reasons),
    ]


def _verdict(result: Counterexample, a: Optimum, b: Optimum) -> str:
    count = len(result._setting.X)
    these = "this one point" if count == 1 else f"these {count} points"
    opening = f"They differ on {these}."
    if a.is_dual != b.is_dual:
        a, b = sorted((a, b), key=lambda each: each.is_dual)
        opening = f"As a dual of {a.name}, {b.name} fails on {these}."
    claim = _of_values(a, b) if result.point is None else _of_predictions(result)
    return f"{opening} {claim} {_hint(result, a, b)}".strip()


def _of_values(a: Optimum, b: Optimum) -> str:
    if a.value is None or b.value is None:
        lacking, other = (a, b) if a.value is None else (b, a)
        return f"{other.name} has an optimum, and {lacking.name} has none: {lacking.reason}."
    first, second = _value_texts((a, b))
    return f"The optimal value of {a.name} is {first}, and that of {b.name} is {second}."


def _hint(result: Counterexample, a: Optimum, b: Optimum) -> str:
    """Where to look for the cause. If just one is a dual, it is the second."""
    if result._wants_intercept:
        return "They agree there if the intercept is free. If you meant that, pass intercept=True."
    if result.point is not None:
        return ""
    sizes = [abs(float(each.value or 0)) for each in (a, b)]
    if a.value is None or b.value is None:
        if result._may_have_a_ridge and max(sizes) > VAST:
            return "So vast a value may be a ridge's. where= can keep the search off such data."
        return ""
    is_too_high = a.is_dual != b.is_dual and b.value > a.value
    is_against_a_ridge = is_too_high and result.y is not None  # it raises only the ball's dual
    if result._may_have_a_ridge and math.isclose(*sizes, rel_tol=SLIGHT) and not is_against_a_ridge:
        return "If that is only a ridge which you meant to add, raise the tolerance."
    if "plain" in (a._kind, b._kind) and a.value * b.value < 0:
        return "They differ with the sign turned too."
    if a.is_dual == b.is_dual:
        return ""
    if is_too_high:
        return "The dual is too high: look for a missing constraint, or a wrong factor."
    return "The dual is too low: look for a constraint too tight, or a wrong factor."


def _of_predictions(result: Counterexample) -> str:
    assert result.predictions is not None
    problem = result._setting
    a, b = result.names
    first, second = result.predictions
    opening = f"At x = {cell_text(result.point, '.10g')}, every optimum of {a} predicts"
    if problem.objective.regression:
        order = "less" if first < second else "more"
        return f"{opening} {order} than every optimum of {b}: {apart(first, second, 'against')}."
    if problem.y is None:
        first, second = ("normal" if each > 0 else "novel" for each in (first, second))
    return f"{opening} {first}, and every optimum of {b} predicts {second}."


def _proof(result: Counterexample, both: tuple[Optimum, Optimum]) -> str:
    is_exact = all(isinstance(each.value, Fraction) for each in both if each.value is not None)
    means = "in fractions" if is_exact else "by certified bounds that do not overlap"
    if result.point is not None:
        return f"{means}, for all the optima of each"
    if any(each.value is None for each in both):
        means = "in fractions" if is_exact else "certified"
        return f"the optimum is {means}, and the lack of one has a checked witness"
    return means


def _value_texts(both: tuple[Optimum, Optimum]) -> list[str]:
    """Decimals have digits enough to differ."""
    first, second = (float(each.value or 0) for each in both)
    style = f".{digits_apart(first, second)}g"
    values = (each.value for each in both)
    return ["no optimum" if each is None else _text(each, style) for each in values]


def _text(numbers: Any, style: str = ".6g") -> str:
    shown = numbers if is_readable(numbers) else np.asarray(numbers, dtype=float)[()]
    return cell_text(shown, style)


def _answers(both: tuple[Optimum, Optimum]) -> Table:
    values = _value_texts(both)
    parts = [{"value": value} | _parts(each) for value, each in zip(values, both, strict=True)]
    names = list(parts[0] | parts[1])
    columns = {
        optimum.name: [own.get(name) for name in names]
        for optimum, own in zip(both, parts, strict=True)
    }
    return Table({"an optimum": names} | columns)


def _parts(optimum: Optimum) -> dict[str, str]:
    solved = optimum._solved
    if solved is None or optimum._kind == "plain":
        return {}
    problem = solved.problem
    names = part_names(problem)
    weights = {}
    if solved.theta is not None and "theta" not in idle_parts(problem):
        name = "v" if optimum.is_dual else names["theta"]
        weights = weight_facts(problem, name, legible(solved.theta))
    if optimum.is_dual:
        return weights
    parts = {}
    if problem.intercept:
        parts["intercept"] = intercept_text(problem, legible(np.array(solved.intercept))[()])
    if is_ball(problem):
        parts["radius"] = _text(radius(solved) if isinstance(solved, Solution) else solved.radius)
    elif has_free_rho(problem):
        parts["rho"] = _text(solved.rho)
    for name, interval in threshold_intervals(solved).items():
        parts[name] += f", or any {interval_text(interval)}"
    return weights | {names[name]: parts[name] for name in parts if name not in idle_parts(problem)}


def _points(result: Counterexample, both: tuple[Optimum, Optimum]) -> Table:
    assert result.X is not None
    columns: dict[str, Any] = {"row": list(range(len(result.X)))}
    columns |= {f"x{at}": column.tolist() for at, column in enumerate(result.X.T, 1)}
    for name, column in (("y", result.y), ("weight", result.sample_weight)):
        if column is not None:
            columns[name] = column.tolist()
    for each in both:
        if each.dual_alpha is not None:
            columns[f"dual alpha of {each.name}"] = legible(each.dual_alpha).tolist()
    table = point_table(columns)
    features = {f"x{at}": name for at, name in enumerate(numbered("x", result.X.shape[1]), 1)}
    shown = {features.get(name, name): values for name, values in table.columns.items()}
    return replace(table, columns=shown)
