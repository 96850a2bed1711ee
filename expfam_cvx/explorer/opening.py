"""The state with which a page opens on a user's problem."""

from itertools import count
from string import ascii_uppercase
from typing import Any

from pydantic import ValidationError

from expfam_cvx._support.inputs import named
from expfam_cvx.analysis.display_facts import has_decision
from expfam_cvx.analysis.quantities import further_points
from expfam_cvx.errors import InputError
from expfam_cvx.explorer.state import (
    LARGEST,
    LONGEST_NAME,
    MOST_CHARACTERS,
    MOST_CLASSES,
    MOST_POINTS,
    Setting,
    State,
    refusal,
)
from expfam_cvx.kernels.objects import OnObjects
from expfam_cvx.objectives import is_trusted, name_of
from expfam_cvx.plot.style import clipped
from expfam_cvx.problem import Problem, absent_classes, posed
from expfam_cvx.problem.notation import feature_labels, numbered


def require_size(n_points: int) -> None:
    if n_points > MOST_POINTS:
        raise InputError(
            f"The explorer takes at most {MOST_POINTS} points, and these data have {n_points:,}. "
            "Use a sample of them, or solve and plot them without the explorer."
        )


def require_same_meaning(problem: Problem) -> None:
    """Refuse a problem that the page's points would give other data, or data in other units."""
    if len(absent := absent_classes(problem)):
        raise InputError(
            f"The explorer's classes are those of its points, and no point has the "
            f"{named('label', absent)}. Add one, or solve and plot the problem without it."
        )
    if is_trusted(problem.objective):
        return
    name = name_of(problem.objective)
    if problem.extra:
        raise InputError(
            f"Points come and go in the explorer, so it has no extra= to give {name}. "
            "Leave that out, or solve and plot the problem without the explorer."
        )
    is_scaled = bool(problem.preprocessing and problem.preprocessing.scales)
    if is_scaled and (has_decision(problem) or len(further_points(problem))):
        raise InputError(
            f"The explorer has the features standardised, but {name} takes its Z in their first "
            "units. Use data that are not standardised, or standardise X and Z yourself."
        )


def columns_of(problem: Problem) -> dict[str, list[float]]:
    """The features by name, as the kernel sees them. Rows of weight 0 are left out."""
    inner = posed(problem)
    if isinstance(problem.kernel, OnObjects) or inner.base_kernel.is_precomputed:
        raise InputError("A Gram matrix has no points to move. The explorer needs coordinates.")
    require_size(len(inner.rows))
    X = problem.X[inner.rows]
    recipe = problem.preprocessing
    columns: dict[str, list[float]] = {}
    for at, name in enumerate(feature_labels(problem)):
        shown = clipped(name, LONGEST_NAME)
        if recipe and recipe.feature_names[at] in recipe.scales:
            shown += ", standardised"
        if shown in columns:
            shown += f" ({at + 1})"
        columns[shown] = X[:, at].tolist()
    return columns


def opening(problem: Problem, settings: list[Setting], target: str) -> State:
    """The first two features; or for a regression, the first one and the target."""
    inner = posed(problem)
    columns = columns_of(problem)
    rows = inner.rows
    used = list(columns)[: 1 if problem.objective.regression else 2]
    notes = []
    if len(columns) > len(used):
        taken = "the two on the axes are" if used[1:] else "the one on the axis is"
        notes.append(f"Of {len(columns)} features, only {taken} used.")
    if inner.sample.targets is not None:
        name = clipped(target, LONGEST_NAME)
        up = inner.sample.targets.tolist()
    elif len(used) == 2:
        name = used[1]
        up = columns[used[1]]
    else:
        name = numbered("x", 2)[1]
        up = [0.0] * len(rows)
        notes.append("The data have one feature, so a second one starts at 0.")
    if left_out := len(problem.X) - len(rows):
        notes.append(f"Points are numbered without the {left_out} whose sample weight is 0.")
    own = [0] * len(rows) if problem.classes is None else inner.layout.own.tolist()
    try:
        return State(
            points=list(zip(columns[used[0]], up, own, inner.weights.tolist(), strict=True)),
            settings=settings,
            axes=(used[0], name),
            view=None,
            note=" ".join(notes),
            classes=_five_labels(["A"] if problem.classes is None else problem.classes.tolist()),
        )
    except ValidationError as error:
        raise refusal(error) from None


def _five_labels(labels: list[Any]) -> list[Any]:
    """The problem's own, and then new ones of their kind."""
    if len(labels) > MOST_CLASSES:
        raise InputError(f"The explorer takes at most {MOST_CLASSES} classes, not {len(labels)}.")
    if all(not isinstance(label, str | bool) and abs(label) < LARGEST for label in labels):
        fresh = count(int(max(labels)) + 1)
        return [*map(int, labels), *(next(fresh) for _ in range(MOST_CLASSES - len(labels)))]
    names = list(map(str, labels))
    if max(map(len, names)) > MOST_CHARACTERS:
        raise InputError(f"In the explorer a label has at most {MOST_CHARACTERS} characters.")
    letters = (letter for letter in ascii_uppercase[len(names) :] if letter not in names)
    return [*names, *letters][:MOST_CLASSES]
