"""Choose the solvers for a problem, try them in order, and return the first proved answer."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from expfam_cvx._support.inputs import check_number
from expfam_cvx._support.threads import blas_threads
from expfam_cvx._support.warning import warn
from expfam_cvx.certificate import Certificate
from expfam_cvx.errors import InputError, NotCertifiedError
from expfam_cvx.formulations import Statement, formulate, require_form
from expfam_cvx.problem import Problem, require_problem
from expfam_cvx.solution import Attempt, Solution
from expfam_cvx.solvers import backends
from expfam_cvx.solvers.attempts import NATIVE, Found, try_cvxpy, try_native
from expfam_cvx.solvers.existence import require_optimum
from expfam_cvx.solvers.monitor import Monitor, Progress
from expfam_cvx.solvers.native import is_large, native_form
from expfam_cvx.solvers.warm_start import warm_point


def solve(
    problem: Problem,
    *,
    form: str | None = None,
    solver: str | None = None,
    refine: bool = True,
    start: Solution | None = None,
    time_limit: float | None = None,
    callback: Callable[[Progress], object] | None = None,
) -> Solution:
    """Solve `problem`, and prove the answer.

    Args:
        form: one of `forms(problem)`. A named form or solver is never replaced by another.
        solver: any installed cvxpy solver, or "native".
        refine: with False, return the solver's own numbers, and their honest certificate.
        start: a solution of a nearby problem on the same rows, for the native method to start from.
        time_limit: in seconds. It is checked between attempts and between iterations.
        callback: called with a `Progress` as the work goes on.

    Raises:
        NotSeparableError, NoOptimumError: there is no optimum, and the error holds the proof.
        NotCertifiedError: no answer could be proved; the error holds the best.
    """
    solver = _checked_options(problem, form, solver, refine, start, time_limit, callback)
    monitor = Monitor(time_limit, callback)
    warm = None if start is None else warm_point(problem, start)
    attempts: list[Attempt] = []
    best: Solution | None = None
    found: Found | None
    for attempt, statement in _plan(problem, form, solver, refine, warm is not None, monitor):
        if attempt.outcome:
            attempts.append(attempt)
            continue
        with blas_threads(1):
            if statement is None:
                attempt, found = try_native(problem, attempt, warm, monitor)
                warm = None
            else:
                attempt, found = try_cvxpy(statement, attempt, refine, monitor)
        attempts.append(attempt)
        if found and (best is None or _is_better(found[1], best.certificate)):
            best = Solution.at(problem, *found, tuple(attempts))
        if monitor.expired or (best and _settles(best, refine)):
            break
    return _judged(best, attempts, refine and problem.structure is not None, monitor)


def _plan(
    problem: Problem,
    form: str | None,
    solver: str | None,
    refine: bool,
    is_warm: bool,
    monitor: Monitor,
) -> Iterator[tuple[Attempt, Statement | None]]:
    """What to try, lazily. An attempt that has an outcome already is only for the record."""
    may_be_native = problem.structure is not None and refine and form is None and solver is None
    if solver == NATIVE or (may_be_native and (is_warm or is_large(problem))):
        require_optimum(problem, monitor)
        reason = "it was named" if solver else "it is the fastest at this size"
        if is_warm:
            yield Attempt(NATIVE, native_form(problem), "it can use the start", ""), None
            reason = "the warm start gave no proof, so it starts from zero"
        yield Attempt(NATIVE, native_form(problem), reason, ""), None
        return
    statement = formulate(problem, form)
    if solver is not None:
        backends.require_capable(statement.cvxpy_problem, solver)
    require_optimum(problem, monitor)
    if solver is not None:
        yield Attempt(solver, statement.form, "it was named", ""), statement
        return
    kind = backends.needs(statement.cvxpy_problem)
    first = "OSQP" if kind == backends.QUADRATIC else "ECOS"
    attempt = Attempt(first, statement.form, f"the statement is {kind}", "")
    reason = f"{first} gave no proof"
    if first not in backends.capable(statement.cvxpy_problem):
        outcome = "cannot take it" if first in backends.installed() else "is not installed"
        attempt, reason = (
            replace(attempt, outcome=outcome),
            f"{attempt.reason}, and {first} {outcome}",
        )
    yield attempt, statement
    yield Attempt("CLARABEL", statement.form, reason, ""), statement
    if may_be_native:
        reason = "no cvxpy solver gave a proof, so the refinement starts from zero"
        yield Attempt(NATIVE, native_form(problem), reason, ""), None


def _is_better(new: Certificate, old: Certificate) -> bool:
    """Where neither has a dual to be measured against, the lower value is the better."""
    return (new.error, new.primal_value) < (old.error, old.primal_value)


def _settles(best: Solution, refine: bool) -> bool:
    """Whether another solver could not do better, or none was asked to."""
    certificate = best.certificate
    if certificate.status != "uncertified":
        return certificate.status == "certified" or certificate.gap <= certificate.rounding
    can_prove = refine and best.problem.objective.has_dual
    return not can_prove and best.attempts[-1].outcome.startswith("optimal,")


def _judged(
    best: Solution | None, attempts: list[Attempt], must_prove: bool, monitor: Monitor
) -> Solution:
    if best is None or (must_prove and best.certificate.status == "uncertified"):
        tries = "; ".join(f"{attempt.solver}: {attempt.outcome}" for attempt in attempts)
        way_out = _rescaling(best) if best else "Leave solver and form unset, or standardise X."
        if monitor.expired:
            way_out = f"The time limit of {monitor.time_limit:g} s ran out."
        raise NotCertifiedError(f"No answer could be proved optimal ({tries}). {way_out}", best)
    if must_prove and best.certificate.status == "precision_limited":
        message = f"float64 limits the proof to a gap of {best.certificate.error:.1e}."
        warn(f"{message} {_rescaling(best)}")
    if must_prove and not np.any(best.primal_alpha if best.theta is None else best.theta):
        warn(
            "The optimum is theta = 0, as far as float64 can tell, so every point gets the same "
            "scores: within their bounds, "
            "the multipliers make the features cancel (v = 0). Use a richer kernel or a larger nu. "
            "For novelty with a linear kernel, do not centre the data."
        )
    return best


def _rescaling(solution: Solution) -> str:
    largest = solution.problem.space.basis.diagonal.max()
    alpha = np.abs(solution.primal_alpha).max()
    return (
        f"The kernel reaches {largest:.1e} and primal_alpha {alpha:.1e}, and their products "
        "cancel. Standardise X if it is not, or regularise more: with slacks or a prior, a lower C "
        "or sigma2, or a larger nu."
    )


def _checked_options(
    problem: Problem,
    form: str | None,
    solver: str | None,
    refine: bool,
    start: Solution | None,
    time_limit: float | None,
    callback: object,
) -> str | None:
    """Refuse options that contradict each other. Return the solver's name as cvxpy spells it."""
    require_problem(problem)
    if not isinstance(refine, bool | np.bool_):
        raise InputError(f"refine must be True or False, not {refine!r}.")
    if time_limit is not None:
        check_number("time_limit", time_limit, above=0)
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}.")
    if form is not None:
        require_form(problem, form)
    solver = None if solver is None else solver_name(solver)
    if solver == NATIVE or start is not None:
        if problem.structure is None:
            name = type(problem.objective).__name__
            raise InputError(f"{name} gives no structure, which the native method needs.")
        if not refine:
            raise InputError("The native method is the refinement, so it needs refine=True.")
        if solver not in (None, NATIVE) or (form is not None and solver is None):
            raise InputError("start is for the native method. Leave form and solver unset.")
        if form not in (None, native_form(problem)):
            own = native_form(problem)
            raise InputError(f"The native method works in the {own} form here, not the {form}.")
    return solver


def solver_name(solver: str) -> str:
    """A solver's name, in any case, as it is reported."""
    if not isinstance(solver, str):
        raise InputError(f'solver must be a name such as "OSQP", not {solver!r}.')
    return NATIVE if solver.lower() == NATIVE else solver.upper()
