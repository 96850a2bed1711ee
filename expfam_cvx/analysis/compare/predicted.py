"""What a statement predicts, where its theta does not tell.

With `decision=`, or a further function in the scores, one machine can be divided between theta and
the rest in many ways. Two statements of it then have only their values and predictions in common.
So a caller's statement is asked for its predictions at some *probes*: the training rows, and the
points of `at` in either statement. They enter its expansion, which changes no optimum.
"""

from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.sparse import dense
from expfam_cvx.analysis.quantities import further_points, points_of
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Model, Program, Writer
from expfam_cvx.objectives.model import functions_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.statements import predictability
from expfam_cvx.statements.canonical import Canonical


def is_theta_predicted(problem: Problem, canonical: Canonical | None = None) -> bool:
    """Whether no decision or further function stands between a statement's theta and its scores.

    By default that statement is the problem's own.
    """
    loss = posed(problem).loss
    if canonical is None and loss.is_closed_form:
        return True
    canonical = canonical or posed(problem).statement_loss.canonical
    if canonical.decision:
        return False
    return not (canonical.further and _why_no_scores(problem, canonical))


@dataclass(frozen=True, eq=False)
class Probed:
    """A caller's primal, with its predictions at `points` within reach."""

    write: Writer
    problem: Problem
    points: Floats
    """In the coordinates of `problem.X`."""

    @classmethod
    def of(cls, problem: Problem, write: Writer, canonical: Canonical) -> "Probed | None":
        """None if either does not say what it predicts, or if the kernel takes no further point."""
        inner = posed(problem)
        if not (inner.loss.knows_boundary and _says_what_it_predicts(problem, canonical)):
            return None
        rows = problem.data[inner.rows]
        try:
            inner.sample.require_growth(rows)
        except InputError:
            return None
        points = np.vstack([dense(rows), further_points(problem), points_of(canonical)])
        return cls(write, problem, points)

    def __call__(self, model: Model) -> Program:
        program = self.write(model)
        assert program.minimize is not None
        self.predicted(model, program)
        # Unless the program has them, the intercepts that a decision reads are those at the mean.
        intercepts = (each.b for each in functions_of(model) if "b" in vars(each))
        return replace(program, minimize=sum((0 * cp.sum(b) for b in intercepts), program.minimize))

    def predicted(self, model: Model, program: Program) -> cp.Expression:
        """What `decision_function` would give."""
        points = posed(self.problem).sample.reader.as_given(self.points)
        if program.decision:
            return program.decision(points)
        return model.at(points) - model.rho if self.problem.y is None else model.at(points)


def steps(scores: Any) -> Any:
    """Each class's lead over the one before, in numbers or in cvxpy. A single score is its own."""
    return scores[:, None] if scores.ndim == 1 else scores @ np.diff(np.eye(scores.shape[1]))


def _says_what_it_predicts(problem: Problem, canonical: Canonical) -> bool:
    if canonical.decision:  # a form has no alpha for the decision alone
        return all(each.uses("alpha") or not each.reads("alpha") for each in canonical.functions)
    if problem.y is None and predictability.why_no_boundary("", canonical):
        return False
    return not _why_no_scores(problem, canonical)


def _why_no_scores(problem: Problem, canonical: Canonical) -> str | None:
    targets = posed(problem).sample.targets
    return predictability.why_no_scores("", canonical, problem.y is not None, targets)
