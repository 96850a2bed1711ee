"""How far a fit is wrong on rows, its own or held out.

A row's *margin* is here its log R, or in a built-in regression its residual, and else its score.
"""

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Labels, Mask
from expfam_cvx._support.inputs import as_vector
from expfam_cvx.analysis.parameter import has_parameter
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import is_trusted, name_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Solution, predictor_of
from expfam_cvx.trained_model import score_scales

RowErrors = Callable[[Any, Floats], Any]
"""A user's `error=`: from some rows' y and their `decision_function`, the error of each."""


class Measure(Enum):
    """What the mean of the rows' errors is called."""

    MISTAKES = "error"
    SQUARES = "mean squared error"
    GIVEN = "mean error"
    UNKNOWN = None

    @classmethod
    def of(cls, problem: Problem, error: RowErrors | None = None) -> "Measure":
        loss = posed(problem).loss
        if loss.why_no_scores:
            return cls.UNKNOWN
        if error is not None:
            return cls.GIVEN
        if problem.objective.regression:
            return cls.SQUARES if has_residuals(problem) else cls.UNKNOWN
        return cls.UNKNOWN if loss.why_no_boundary else cls.MISTAKES


class Judged(NamedTuple):
    """A number of each kind for each row."""

    margins: Floats
    """NaN for an unknown label."""
    usual_errors: Floats
    """The squared residual; or 1 for a mistake, a tie or a novel row, and else 0; or NaN."""
    errors: Floats
    """Those of `error=` if it is given, and else the usual ones."""


def has_residuals(problem: Problem) -> bool:
    """Whether f is known to estimate the target. A user's f may be its logarithm, or a quantile."""
    return problem.objective.regression and is_trusted(problem.objective)


def check_error(problem: Problem, error: object) -> None:
    if error is None or callable(error):
        return
    message = "error= must be a function of (targets, scores) that gives each row's error."
    if has_parameter(problem, "error"):
        message += " To vary your own parameter of that name, rename it."
    raise InputError(message)


def require_measure(problem: Problem, error: RowErrors | None) -> None:
    """Refuse to score held-out rows by a guess."""
    if Measure.of(problem, error) is not Measure.UNKNOWN:
        return
    loss = posed(problem).loss
    if reason := loss.why_no_scores or loss.why_no_boundary:
        raise InputError(reason)
    raise InputError(
        f"{name_of(problem.objective)} is a regression of your own, so only you know how wrong a "
        "score f is for a target t. Give each row's error, as in error=lambda t, f: (t - f) ** 2, "
        "or for Poisson counts error=lambda t, f: np.exp(f) - t * f."
    )


def judged(
    solution: Solution, X: Floats, y: Labels | None, error: RowErrors | None = None
) -> Judged:
    """Of rows that are already in the coordinates of `problem.X`."""
    scores = predictor_of(solution).decisions(X)
    margins = _margins(solution, scores, y)
    usual = _usual_errors(solution, margins)
    return Judged(margins, usual, usual if error is None else _given_errors(error, y, scores))


def judged_rows(solution: Solution, rows: Indices, error: RowErrors | None = None) -> Judged:
    problem = solution.problem
    y = None if problem.y is None else problem.y[rows]
    return judged(solution, problem.data[rows], y, error)


def mistakes(solution: Solution, rows: Indices) -> Mask:
    """Which of the problem's rows have log R <= 0, so that a tie is wrong; or which are novel."""
    return judged_rows(solution, rows).errors > 0


def tie_width(solution: Solution) -> float:
    """Scores that differ by no more than this are tied."""
    return 0.0 if _fades(solution.problem) else score_scales(solution)[1]


def training_error(solution: Solution, error: RowErrors | None = None) -> float:
    """NaN if there is no known measure."""
    problem = solution.problem
    if Measure.of(problem, error) is Measure.UNKNOWN:
        return np.nan
    inner = posed(problem)
    errors = judged_rows(solution, inner.rows, error).errors
    return float(np.average(errors, weights=inner.weights))


def weighted_share(problem: Problem, rows: Indices) -> float:
    return float(problem.sample_weight[rows].sum() / problem.sample_weight.sum())


def _fades(problem: Problem) -> bool:
    """Whether, far from all other rows, the scores are tiny but have all their digits."""
    inner = posed(problem)
    samples = [inner.sample]
    if inner.loss.has_decision:
        canonical = inner.statement_loss.canonical
        assert canonical.decision is not None
        if canonical.decision.has_variables:
            return False
        samples = [usage.sample for usage in canonical.functions if usage.is_used]
    return all(each.kernel.is_strictly_pd and not each.space.has_intercept for each in samples)


def _margins(solution: Solution, scores: Floats, y: Labels | None) -> Floats:
    if y is None or solution.classes is None:
        return y - scores if y is not None and has_residuals(solution.problem) else scores
    scores = np.outer(scores, [0, 1]) if scores.ndim == 1 else scores
    is_own = y[:, None] == solution.classes
    own = np.where(is_own.any(axis=1), np.sum(scores * is_own, axis=1), np.nan)
    return own - np.max(scores, axis=1, where=~is_own, initial=-np.inf)


def _usual_errors(solution: Solution, margins: Floats) -> Floats:
    measure = Measure.of(solution.problem)
    if measure is Measure.UNKNOWN:
        return np.full(len(margins), np.nan)
    if measure is Measure.SQUARES:
        return margins**2
    is_wrong = margins < 0 if solution.problem.y is None else margins <= tie_width(solution)
    return is_wrong.astype(float)


def _given_errors(error: RowErrors, y: Labels | None, scores: Floats) -> Floats:
    found = error(None if y is None else y.copy(), scores.copy())  # it may work in place
    try:
        return as_vector("Its result", found, len(scores))
    except InputError as fault:
        raise InputError(
            f"error= must give a finite number for each of the {len(scores)} rows that it is "
            f"handed. {fault}"
        ) from None
