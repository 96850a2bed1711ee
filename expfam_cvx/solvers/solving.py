"""`solve`: check the options, rule out "no optimum", ask the dispatcher, and word its answer."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from expfam_cvx._support.clock import checkpoint
from expfam_cvx._support.inputs import check_number
from expfam_cvx._support.limits import within_memory
from expfam_cvx._support.threads import blas_threads
from expfam_cvx._support.warning import warn
from expfam_cvx.cones.cone_program import Pair
from expfam_cvx.errors import (
    ExpfamError,
    InputError,
    NoOptimumError,
    NotSeparableError,
    TooLargeError,
)
from expfam_cvx.formulations import require_form
from expfam_cvx.formulations.in_cvxpy import COST_OF_A_VARIABLE, extent, n_coefficients
from expfam_cvx.losses import ClosedForm, StatementLoss
from expfam_cvx.objectives import is_trusted, name_of
from expfam_cvx.problem import Problem, posed, restated, without_structure
from expfam_cvx.solution import NATIVE, Attempt, Solution, point_of, solution_at
from expfam_cvx.solvers import advice, backends
from expfam_cvx.solvers.confirmation import as_confirmed, check_dual
from expfam_cvx.solvers.dispatch import route, search, skips_cvxpy
from expfam_cvx.solvers.existence import has_loose_intercept, require_attained, require_optimum
from expfam_cvx.solvers.jobs import Answer, Options, ProblemJob, is_settled, job_for, native_form
from expfam_cvx.solvers.monitor import Monitor, Progress

COEFFICIENT_OPERATIONS = 2e4
"""cvxpy takes at least as long to compile a coefficient as LAPACK does for so many."""
MOST_STATED_COEFFICIENTS = 10_000_000
"""About 3,000 rows under a kernel of full rank, which the cvxpy solvers take minutes for."""
ONE_OF_MANY = Options(solver=NATIVE, is_one_of_many=True)


@within_memory("The solve")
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
        form: one of `forms(problem)`. A named form or solver is not replaced by another.
        solver: any installed cvxpy solver, or "native".
        refine: with False, return the solver's own numbers, and their honest certificate.
        start: a solution of a nearby problem on the same rows, for the native method to start from.
        time_limit: in seconds. Compiling does not count.
        callback: called with a `Progress` as the work goes on.

    Raises:
        NotSeparableError, NoOptimumError: there is no optimum, and the error holds the proof.
        NotCertifiedError: no answer could be proved; the error holds the best.
    """
    problem = restated(problem)
    if time_limit is not None:
        check_number("time_limit", time_limit, above=0)
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {callback!r}.")
    options = _checked(problem, Options(form, solver, refine, start))
    monitor = Monitor(time_limit, callback)
    attempts: list[Attempt] = []
    is_claim = isinstance(posed(problem).loss, ClosedForm) and not is_trusted(problem.objective)
    with blas_threads(1):
        best = (_best_if_confirmed if is_claim else _best)(problem, options, monitor, attempts)
    _give_variables_their_values(best)
    if refine:
        advice.refuse_or_warn(best, attempts, monitor)
    has_claimed_dual = problem.objective.has_dual and not is_trusted(problem.objective, "dual")
    if has_claimed_dual and best.certificate.status == "certified":
        check_dual(best)
    return best


def solve_many(*problems: Problem) -> list[tuple[Solution, int]]:
    """For each, the native methods' best answer, proved or not, and the passes that it took.

    Each step is taken for all of them in turn, so that its code stays in the processor's cache.
    The caller sets `within_memory` and `blas_threads(1)`, once for all of its solves.
    """
    jobs = [job_for(problem, ONE_OF_MANY, Monitor(), []) for problem in problems]
    answers = [_best_answer(job) for job in jobs]
    return [
        (solution_at(job.problem, *answer), job.monitor.iteration)
        for job, answer in zip(jobs, answers, strict=True)
    ]


def _best(
    problem: Problem, options: Options, monitor: Monitor, attempts: list[Attempt]
) -> Solution:
    """The dispatcher's best answer. Each of its tries is added to `attempts`."""
    return solution_at(problem, *_best_answer(job_for(problem, options, monitor, attempts)))


def _best_answer(job: ProblemJob) -> Answer:
    problem = job.problem
    monitor = job.monitor
    best = None
    with monitor.deadline.enforced():
        if not skips_cvxpy(job):
            _require_statement(job)
        require_optimum(problem, monitor)
        best = search(job, route(job))
    if best is None:
        raise advice.refusal(problem, None, job.attempts, monitor)
    if isinstance(job.loss, StatementLoss) and not monitor.expired:
        # Even where the value is proved, a variable that no prior holds may be on its way out.
        canonical = job.loss.canonical
        has_priors = all(usage.precision for usage in canonical.functions)
        is_held = has_priors and not (canonical.own_variables or has_loose_intercept(problem))
        if not (is_held and is_settled(best.certificate)):
            require_attained(problem)
    return best


def _best_if_confirmed(
    problem: Problem, options: Options, monitor: Monitor, attempts: list[Attempt]
) -> Solution:
    """A user's structure only proposes an answer. Unless the primal proves it, it is set aside."""

    def as_stated() -> Solution:
        form = None if options.form == "loss" or options.solver == NATIVE else options.form
        solver = None if options.solver == NATIVE else options.solver
        stated = Options(form, solver, options.refine)
        return _best(without_structure(problem), stated, monitor, attempts)

    try:
        if options.refine:
            best = _best(problem, options, monitor, attempts)
        else:  # only a refined answer can confirm it, and that is not on the record
            best = _best(problem, Options(solver=NATIVE), monitor, [])
    except (NotSeparableError, NoOptimumError) as error:
        with contextlib.suppress(ExpfamError):
            best = as_stated()
            if best.certificate.status != "uncertified":
                return best
        raise error
    if monitor.expired and best.certificate.status == "uncertified":
        return best
    confirmed = as_confirmed(best)
    if confirmed is not None and options.refine:
        return confirmed
    if confirmed is not None:
        unrefined = _best(problem, options, monitor, attempts)
        return replace(unrefined, variables=confirmed.variables, multipliers=confirmed.multipliers)
    if options.refine:
        outcome = "the optimum of the structure, which the primal does not confirm"
        attempts[-1] = replace(attempts[-1], outcome=outcome)
    if named := {options.form, options.solver} & {NATIVE, "loss"}:
        warn(
            f"The structure of {name_of(problem.objective)} is not that of its primal, so "
            f"{named.pop()!r} cannot be used. The primal is solved as it is stated."
        )
    return as_stated()


def _give_variables_their_values(best: Solution) -> None:
    """Those that a user's statement made, as cvxpy would after a solve."""
    if best._pair is not None:
        loss = posed(best.problem).statement_loss
        pair = loss.tied.own_part(Pair(*best._pair))
        loss.canonical.unpack(pair, loss.values_at(point_of(best)))


def _require_statement(job: ProblemJob) -> None:
    """Refuse at once what is too large to state, or what a named solver cannot take."""
    problem = job.problem
    if job.solver is None and isinstance(job.loss, StatementLoss):
        layouts = [function.space.layout for function in job.loss.functions]
        n_margins = sum(layout.rivals.size for layout in layouts)
        count = n_coefficients(problem, job.form) + COST_OF_A_VARIABLE * n_margins
        if count > MOST_STATED_COEFFICIENTS:
            raise TooLargeError(
                f"{name_of(problem.objective)} on {extent(problem)} has about {count:.0e} "
                f"coefficients, and a statement is solved up to {MOST_STATED_COEFFICIENTS:.0e}. "
                "Use fewer points or a built-in objective, or name a solver to try it all the same."
            )
    if job.monitor.time_limit is not None:
        checkpoint(COEFFICIENT_OPERATIONS * _stated_coefficients(job))
    statement = job.statement  # which is refused if it would not fit in memory
    if job.solver is not None:
        backends.require_capable(statement, job.solver)


def _stated_coefficients(job: ProblemJob) -> float:
    """`n_coefficients`, at the true rank of a Gram matrix that is stated by its factor."""
    count = n_coefficients(job.problem, job.form)
    space = job.loss.space
    if job.form == "representer" or space.features is not None or job.loss.is_extended:
        return count
    return min(count, job.n_rows * job.n_rivals * space.basis.factor.matrix.shape[1])


def _checked(problem: Problem, options: Options) -> Options:
    """Refuse options that contradict each other, and spell the solver's name as cvxpy does."""
    if not isinstance(options.refine, bool | np.bool_):
        raise InputError(f"refine must be True or False, not {options.refine!r}.")
    if options.form is not None:
        require_form(problem, options.form)
    if options.solver is not None:
        options = replace(options, solver=backends.solver_name(options.solver))
    if options.solver == NATIVE or options.start is not None:
        _require_native(problem, options)
    return options


def _require_native(problem: Problem, options: Options) -> None:
    own_form = native_form(problem)
    if own_form is None:
        name = name_of(problem.objective)
        for_start = "" if options.start is None else " Only that method takes a start."
        raise InputError(f"{name} gives no structure that the native method could use.{for_start}")
    if not options.refine:
        raise InputError("The native method is the refinement, so it needs refine=True.")
    if options.solver != NATIVE and (options.solver is not None or options.form is not None):
        raise InputError("start is for the native method. Leave form and solver unset.")
    if options.form not in (None, own_form):
        raise InputError(
            f"The native method works in the {own_form} form here, not the {options.form}."
        )
