"""Why a caller's statement cannot be read. One such must not cost the others their verdicts."""

from pathlib import Path
from traceback import walk_tb
from typing import Any

import cvxpy as cp
import numpy as np

from expfam_cvx._support.sparse import is_sparse
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Objective, Program, name_of
from expfam_cvx.problem import Problem
from expfam_cvx.statements.canonical import Canonical

FAULTS = (Exception, SystemExit)
"""All that a caller's code may raise, but for Ctrl-C."""
LIBRARIES = {"expfam_cvx", "cvxpy", "numpy", "scipy"}
"""A line of these is no help in finding the mistake."""


def require_statement(problem: Problem, own: Any) -> None:
    """Refuse what is no statement, or is about another task than the problem."""
    if isinstance(own, Objective):
        if _task(own) != _task(problem.objective):
            raise InputError(
                f"{name_of(own)} is for {_task(own)}, and the problem is for "
                f"{_task(problem.objective)}. Give an objective that reads y in the same way."
            )
    elif isinstance(own, type) and issubclass(own, Objective):
        raise InputError(f"It is a class. Give an instance, as in {own.__name__}(...).")
    elif isinstance(own, Problem):
        raise InputError("It is a whole Problem, with data of its own. Give its objective.")
    elif isinstance(own, Program):
        raise InputError("It is a Program. Give the function that makes it from a Model.")
    elif not (callable(own) or isinstance(own, cp.Problem)):
        raise InputError(
            "It must be a function that takes a Model and returns a Program, an objective, or a "
            f"cvxpy Problem, not {type(own).__name__}."
        )


def require_finite(statement: cp.Problem) -> None:
    """Solvers would only fail on it, and the blame would fall on the data."""
    values: list[Any] = [each.value for each in statement.constants()]
    if not all(np.isfinite(each.data if is_sparse(each) else each).all() for each in values):
        raise InputError(
            "One of its numbers is NaN or infinite. Look for a missing value or a division by 0, "
            "and leave out a bound that is infinite."
        )


def require_own_variables(canonical: Canonical) -> None:
    """Of a statement that is neither a primal nor a dual in the model's variables."""
    if not canonical.problem.variables():
        raise InputError("It has no variables, so there is nothing to optimise.")
    has_theta = any(each.uses("norm") or each.reads("v") for each in canonical.functions)
    if has_theta or not canonical.own_variables:
        raise InputError(
            "It is neither over the problem's variables, nor wholly in its own. A primal uses "
            "model.margins, model.f or model.at, and a dual uses model.a."
        )


def cause_of(error: BaseException) -> str:
    """Our own refusal as it stands; any other error with its type, and the caller's last line."""
    if isinstance(error, InputError):
        return str(error)
    places = [
        f" in line {line} of {Path(frame.f_code.co_filename).name}"
        for frame, line in walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in LIBRARIES
    ]
    raised = f"It raised {type(error).__name__}{places[-1] if places else ''}"
    message = " ".join(str(error).split()).rstrip(".")
    return f"{raised}: {message}." if message else f"{raised}."


def _task(objective: Objective) -> str:
    if objective.regression:
        return "regression"
    return "classification" if objective.labelled else "novelty detection"
