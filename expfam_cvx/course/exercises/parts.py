"""The parts that an exercise can have: each one's question, its key, and what `verify` calls it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.display_facts import Slacks, has_free_rho
from expfam_cvx.analysis.leaving_out import NoOneAnswer, leave_one_out_error, removable_rows
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import Linear
from expfam_cvx.problem import Problem
from expfam_cvx.problem.geometry import is_ball

if TYPE_CHECKING:
    from expfam_cvx.course.exercises.exercise import Exercise


@dataclass(frozen=True, eq=False)
class Part:
    """One question about one problem."""

    symbol: str
    """What its answer is called on the sheet, and in all that a student reads."""
    question: str
    key: Any
    """One right answer, exact, and arranged as the question asks for it."""
    argument: str
    """The argument of `verify` that takes the answer."""
    given: Mapping[str, Any] = field(default_factory=dict, kw_only=True)
    """Further arguments of `verify`, which the question gives."""

    def claim(self, answer: Any) -> dict[str, Any]:
        """The arguments of `verify` for an answer that is arranged like the key."""
        return {self.argument: answer, **self.given}


@dataclass(frozen=True, eq=False)
class Numbers(Part):
    """The answer is a number, a list, or a table that is written out line by line."""

    is_transposed: bool = False
    """Whether those lines are the columns of the array in a `Solution`."""

    @property
    def size(self) -> int:
        return np.size(self.key)

    @cached_property
    def floats(self) -> Floats:
        """The key, rounded and flat."""
        return np.array(self.key, float).ravel()

    def claim(self, answer: Any) -> dict[str, Any]:
        """The numbers may come as one flat list."""
        numbers = np.reshape(answer, np.shape(self.key))
        return super().claim(numbers.T if self.is_transposed else numbers)


@dataclass(frozen=True, eq=False)
class Points(Part):
    """The answer is a set of points, perhaps empty, by their numbers from 1."""

    def claim(self, answer: Any) -> dict[str, Any]:
        return super().claim([int(point) - 1 for point in answer])


@dataclass(frozen=True, eq=False)
class Choice(Part):
    """The answer is one of some words."""

    labels: Mapping[str, Any]
    """Each word, with the label that `predict` gives for it."""

    def claim(self, answer: Any) -> dict[str, Any]:
        return super().claim(self.labels[answer])


def _weights(exercise: "Exercise") -> Part:
    problem = exercise.problem
    theta = exercise.answer.theta
    _require(problem.kernel == Linear(), "Only under the linear kernel is it a list of numbers.")
    assert theta is not None
    if is_ball(problem):
        return Numbers("c", "Find the optimal centre c.", theta, "theta")
    if theta.ndim == 1:
        return Numbers("w", "Find the optimal w.", theta, "theta")
    question = f"Find the optimal w of each class, {_in_order(problem)}."
    return Numbers("w", question, theta.T, "theta", is_transposed=True)


def _centre(exercise: "Exercise") -> Part:
    _require(is_ball(exercise.problem), "Only a ball has one.")
    return _weights(exercise)


def _radius(exercise: "Exercise") -> Part:
    _require(is_ball(exercise.problem), "Only a ball has one.")
    return Numbers("R", "Find the optimal radius R.", exercise.answer.radius, "radius")


def _intercept(exercise: "Exercise") -> Part:
    problem = exercise.problem
    b: Any = exercise.answer.intercept
    _require(problem.intercept, "The problem has no intercept.")
    if np.ndim(b):
        question = f"Find an optimal b of each class, {_in_order(problem)}."
        return Numbers("b", f"{question} Only their differences matter.", b, "intercept")
    return Numbers("b", "Find the optimal b.", b, "intercept")


def _rho(exercise: "Exercise") -> Part:
    _require(has_free_rho(exercise.problem), "The problem does not solve for ρ.")
    meaning = ", for which R² = ‖c‖² − 2ρ" if is_ball(exercise.problem) else ""
    return Numbers("ρ", f"Find the optimal ρ{meaning}.", exercise.answer.rho, "rho")


def _multipliers(exercise: "Exercise") -> Part:
    problem = exercise.problem
    alpha = exercise.answer.dual_alpha
    question = "Find optimal multipliers α for the constraints on the points, one for each point."
    if problem.objective.regression:
        question = (
            "Find optimal multipliers α, one for each point. Give them the signs with which they "
            "are the points' coefficients in w."
        )
    elif alpha.ndim > 1:
        question = f"Find optimal multipliers α: {_by_class(problem)}."
    return Numbers("α", question, alpha, "dual_alpha")


def _slacks(exercise: "Exercise") -> Part:
    problem = exercise.problem
    slacks: Any = exercise.answer.slacks
    _require(Slacks.of(problem) is Slacks.PRICED, "The objective names no slacks.")
    each = "by how much each point misses its margin"
    if problem.objective.regression:
        each = "how far each point lies outside the tube"
    elif is_ball(problem):
        each = "one for each point"
    elif problem.y is None:
        each = "by how much each point's score falls short of ρ"
    elif np.ndim(slacks) > 1:
        each = _by_class(problem)
    return Numbers("ξ", f"Find the optimal slacks ξ: {each}.", slacks, "slacks")


def _support(exercise: "Exercise") -> Part:
    points = (exercise.answer.support + 1).tolist()
    return Points("support vectors", "Which points are the support vectors?", points, "support")


def _margin(exercise: "Exercise") -> Part:
    margin = exercise.answer.geometric_margin
    is_classified = exercise.problem.classes is not None
    _require(is_classified and margin is not None, "It needs two classes, and a w that is not 0.")
    question = "Find the geometric margin: the distance from the boundary to the margin."
    return Numbers("geometric margin", question, margin, "geometric_margin")


def _score(exercise: "Exercise") -> Part:
    _require(exercise.problem.y is not None, "Without labels, ask for the prediction.")
    score = exercise.score()
    whose = f" for each class, {_in_order(exercise.problem)}," if np.ndim(score) else ""
    level = ", with the b summing to 0" if whose and exercise.problem.intercept else ""
    question = f"Find the score f(z){whose} at the new point z{level}."
    return Numbers("f(z)", question, score, "score", given={"at": exercise.at})


def _prediction(exercise: "Exercise") -> Part:
    problem = exercise.problem
    score = exercise.score()
    given = {"at": exercise.at}
    if problem.objective.regression:
        question = "Find the prediction at the new point z."
        return Numbers("prediction", question, score, "prediction", given=given)
    if problem.classes is None:
        question = "Is the new point z novel or normal?"
        labels = {"novel": -1, "normal": 1}
    else:
        question = "Which label does the new point z get?"
        labels = {str(label): label for label in problem.classes.tolist()}
    best = np.argmax(_for_each_label(score))
    least, greatest = map(_for_each_label, exercise.score_range())
    if least[best] <= np.delete(greatest, best).max():
        if np.array_equal(least, greatest):
            raise NoOneAnswer("The new point lies on the boundary.")
        raise NoOneAnswer("The new point's label is not the same at every optimum.")
    return Choice("prediction", question, list(labels)[best], "prediction", labels, given=given)


def _for_each_label(score: Any) -> Any:
    """A lone score is that of the second label, and the first has 0."""
    return score if np.ndim(score) else np.array([0, score])


def _leave_one_out(exercise: "Exercise") -> Part:
    measure = "the share of the points that are then classified wrongly or lie on the boundary"
    if exercise.problem.objective.regression:
        measure = "the mean of their squared residuals"
    question = f"Leave out each point in turn, and find the leave-one-out error: {measure}."
    question += _conventions(exercise.problem)
    error = leave_one_out_error(exercise.folds())
    return Numbers("leave-one-out error", question, error, "leave_one_out_error")


def _conventions(problem: Problem) -> str:
    """What becomes of the problem when a point goes, where a reader could think otherwise."""
    text = ""
    if has_free_rho(problem):  # these objectives divide by the number of points
        text += " Without a point, m is one less."
    classes = () if problem.classes is None else problem.classes
    if any(np.sum(problem.y == label) < 2 for label in classes):
        text += " A class stays in the problem, even with no point left."
    return text


def _removable(exercise: "Exercise") -> Part:
    question = "Which points can be removed, each on its own, without changing the optimum?"
    question += _conventions(exercise.problem)
    points = [row + 1 for row in removable_rows(exercise.folds())]
    return Points("removable points", question, points, "removable")


PARTS: dict[str, Callable[["Exercise"], Part]] = {
    "w": _weights,
    "centre": _centre,
    "radius": _radius,
    "b": _intercept,
    "rho": _rho,
    "alpha": _multipliers,
    "slacks": _slacks,
    "support": _support,
    "margin": _margin,
    "score": _score,
    "prediction": _prediction,
    "leave_one_out": _leave_one_out,
    "removable": _removable,
}
"""By their names in `ask`, in exam files and in tables of answers. Where a part has no one right
answer, its function raises an `InputError` that says why."""
AT_A_POINT = frozenset({"score", "prediction"})


def require_part(name: object) -> None:
    if not (isinstance(name, str) and name in PARTS):
        raise InputError(f"There is no part {name!r:.60}. The parts are {', '.join(PARTS)}.")


def heading_of(part: str) -> str:
    """A part's column in a table of answers or of marks, where "score" is the sum of the marks."""
    return "f(z)" if part == "score" else part


def usual_parts(problem: Problem) -> tuple[str, ...]:
    """Those that are asked by default, if they can be."""
    if is_ball(problem):
        return "centre", "radius", "alpha", "support"
    return "w", "b", "rho", "alpha", "support", "margin"


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise InputError(otherwise)


def _in_order(problem: Problem) -> str:
    assert problem.classes is not None
    return f"in the order {', '.join(map(str, problem.classes))}"


def _by_class(problem: Problem) -> str:
    return f"point by point, one for each class {_in_order(problem)}, with 0 for the point's own"
