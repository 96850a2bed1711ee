"""The dispatcher: a table of methods, and the loop that tries them until an answer is proved.

A small problem goes to the cvxpy solvers, which are what a course is about. A large one goes to the
package's own methods, which are reported as "native". The first try is:

    small, or a user's statement    OSQP for a quadratic program, and else ECOS
    large, with a smooth loss       Newton's method
    large, with a hinge, and
        sparse features             coordinate descent
        wide features               shrinking, on their Gram matrix
        up to 500 rows,
            or joint features       the active-set method
        up to 1,000 weights         the augmented Lagrangian method
        a kernel, one rival,
            up to 2,000 rows        chunking
        anything else               shrinking

*Large* is sparse, wide, or beyond the limits below; with `start=` or solver="native", any size
counts as large. Data are held as *sparse* from a million cells, nine tenths of them zero. Features
are *wide* if there are more of them, d, than rows, m, and m^2 d is over 1e8.

The native methods need a closed form. So a user's statement is refused a `start`, and is refused
altogether if it is too large for cvxpy. A user's class with a `structure` is dispatched like a
built-in one; `solve` then holds the answer against its primal, and may dispatch that in turn.

The scikit-learn estimators always go native. Their hinges try chunking first at any size, unless
they have explicit features and over 500 rows.

No method is trusted. A row can only propose a point, and the loop certifies it.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from expfam_cvx._support.clock import OutOfTime
from expfam_cvx._support.rounding import BREAKDOWNS
from expfam_cvx.certificate import Certificate
from expfam_cvx.expansion import Point
from expfam_cvx.expansion.gram import HELD_PATTERNS
from expfam_cvx.expansion.space_choice import is_wide
from expfam_cvx.formulations.in_cvxpy import n_coefficients
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import NATIVE, Attempt
from expfam_cvx.solvers import backends, native
from expfam_cvx.solvers.existence.related_rows import MOST_ROWS
from expfam_cvx.solvers.jobs import Answer, Job, ProblemJob, Proposal, StatementJob

TEACHING_ROWS = 200
TEACHING_CLASSES = 5
"""Up to this size, a problem that is neither sparse nor wide is small, whatever is quicker."""
MOST_CVXPY_ROWS = 1000
MOST_CVXPY_COEFFICIENTS = 50_000
"""Beyond either, a native method is mostly quicker: see the switch-over in docs/benchmarks.md.

The coefficients are about rows x rivals x the rank of K, and twice that with three or more classes.
"""
MANY_ROWS = HELD_PATTERNS
"""500. With more, K is not held whole. With fewer, a solve is over before Numba has loaded."""
MOST_CHUNKED_ROWS = 2000
"""A lone problem with more rows mostly outgrows chunking, whose work is then lost."""
MOST_WEIGHTS = 1000
"""The augmented Lagrangian method factors a matrix of this order in each of some dozen steps."""


@dataclass(frozen=True)
class Method:
    """A row of the table. Each function takes the job, which has the facts of the problem."""

    solver: str
    reason: Callable[[Any], str]
    """Why it was chosen, as `Solution.attempts` reports it."""
    accepts: Callable[[Any], object]
    run: Callable[[Any], Proposal]
    refine: Callable[[Any, Any], Any]
    """From the numbers that `run` proposed to a point that has the optimum's last digits."""


def cvxpy_solver(
    solver: str, reason: Callable[[Job], str], accepts: Callable[[Job], bool] = lambda job: True
) -> Method:
    """A row that hands the job's statement to a solver, if that is installed and can take it."""
    solver = backends.known_solver(solver)
    return Method(
        solver,
        reason,
        accepts=lambda job: accepts(job) and solver in job.capable_solvers,
        run=lambda job: job.run(solver),
        refine=lambda job, numbers: job.refine(numbers, solver),
    )


def native_method(
    reason: str,
    accepts: Callable[[ProblemJob], object],
    run: Callable[[ProblemJob], Proposal] = native.from_start,
    refine: Callable[[ProblemJob, Point], Point] = native.exact_method,
) -> Method:
    """A row for an algorithm of the package's own."""
    return Method(NATIVE, lambda job: reason, accepts, run, refine)


CVXPY_SOLVERS = [
    cvxpy_solver("OSQP", lambda job: f"the statement is {job.kind}", lambda job: job.is_quadratic),
    cvxpy_solver(
        "ECOS", lambda job: f"the statement is {job.kind}", lambda job: not job.is_quadratic
    ),
    cvxpy_solver("CLARABEL", lambda job: f"the statement is {job.kind}, and {job.setback}"),
    Method(
        "CLARABEL",
        lambda job: "no proof came in the statement's own units, so it is balanced",
        accepts=lambda job: isinstance(job, StatementJob),
        run=lambda job: job.run("CLARABEL", is_balanced=True),
        refine=lambda job, numbers: job.refine(numbers, "CLARABEL"),
    ),
]

NATIVE_METHODS = [
    native_method(
        "chunking suits a small support",
        accepts=lambda job: job.is_hinge and _suits_chunking(job),
        run=native.chunking,
        refine=native.finish_from_gram,
    ),
    native_method(
        "coordinate descent suits sparse features",
        accepts=lambda job: job.is_hinge and job.is_sparse,
        run=native.coordinate_descent,
        refine=native.round_to_bounds,
    ),
    native_method(
        "the augmented Lagrangian method takes over where coordinate descent is slow",
        accepts=lambda job: job.is_hinge and job.has_one_cap and _was_handed_on(job),
        run=native.augmented_lagrangian,
        refine=native.round_to_bounds,
    ),
    native_method(
        "the augmented Lagrangian method suits many points of few features",
        accepts=lambda job: job.is_hinge and job.has_one_cap and _is_tall(job),
        run=native.augmented_lagrangian,
        refine=native.finish_by_active_set,
    ),
    native_method(
        "shrinking on the Gram matrix suits wide features",
        accepts=lambda job: job.is_hinge and (job.is_wide or job.is_sparse) and _is_worth_k(job),
        run=native.shrinking_on_gram,
        refine=native.tidy,
    ),
    native_method(
        "Newton's method on the Gram matrix suits wide features",
        accepts=lambda job: job.is_smooth and job.is_wide and job.has_prior,
        refine=native.newton_on_gram,
    ),
    # The rest take whatever is left, so a new row belongs above them.
    native_method(
        "shrinking suits many points",  # by SMO, block pivoting, or at low rank an interior point
        accepts=lambda job: job.is_hinge and not job.is_sparse and _suits_shrinking(job),
        run=native.shrinking,
        refine=native.tidy,
    ),
    native_method(
        "the active-set method suits any hinge",
        accepts=lambda job: job.is_hinge and not job.is_sparse and not _suits_shrinking(job),
    ),
    native_method(
        "Newton's method suits a smooth loss",  # with conjugate gradients where it is large
        accepts=lambda job: job.is_smooth,
    ),
]


def route(job: ProblemJob) -> Iterator[Method]:
    """The rows to try on a problem, in order. A form or a solver that is named is not replaced."""
    if job.solver not in (None, NATIVE):
        yield cvxpy_solver(str(job.solver), lambda job: "it was named")
    elif not skips_cvxpy(job):
        yield from CVXPY_SOLVERS
        if job.may_go_native:
            yield from _native("no cvxpy solver gave a proof")
    elif job.is_warm:
        yield from _native("it can use the start")
        job.start_from_zero()
        yield from _native("the warm start gave no proof, so it starts from zero")
    else:
        yield from _native("it was named" if job.solver else "it is the fastest at this size")


def search(job: Job, methods: Iterable[Method]) -> Answer | None:
    """The best answer, up to the first that no other method could improve on."""
    best = None
    with job.monitor.deadline.enforced():
        for method in methods:
            if not method.accepts(job):
                continue
            job.latest = answer = _attempt(job, method)
            if answer and (best is None or _rank(answer.certificate) < _rank(best.certificate)):
                best = answer
            if job.monitor.expired or (best and job.is_content_with(best)):
                break
            job.after_failure()
    return best


def _attempt(job: Job, method: Method) -> Answer | None:
    """Run, refine and certify, and put on record how it went."""
    reason = method.reason(job)
    began = job.monitor.seconds
    words: list[str] = []
    certificate = None
    try:
        with np.errstate(all="ignore"):  # the certificate judges whatever overflow leaves
            words, numbers = method.run(job)
            if numbers is not None:
                point = method.refine(job, numbers)
                certificate = job.certify(point)
                words.append(_verdict(certificate))
    except OutOfTime:
        words.append("cut short")
    except BREAKDOWNS as error:
        words.append(f"float64 gave out ({error})")
    form = job.form_for(method.solver)
    seconds = job.monitor.seconds - began
    job.attempts.append(Attempt(method.solver, form, reason, ", ".join(words), seconds))
    return None if certificate is None else Answer(point, certificate, tuple(job.attempts))


def skips_cvxpy(job: ProblemJob) -> bool:
    """Whether a problem goes straight to the native methods."""
    if job.solver is not None:
        return job.solver == NATIVE
    return job.may_go_native and (job.is_warm or is_large(job.problem))


def is_large(problem: Problem) -> bool:
    """Whether the cvxpy solvers would be slow. Their time follows the statement's coefficients."""
    inner = posed(problem)
    if inner.space.is_sparse or is_wide(inner.space):
        return True
    if len(inner.rows) <= TEACHING_ROWS and inner.layout.n_classes <= TEACHING_CLASSES:
        return False
    if len(inner.rows) > MOST_CVXPY_ROWS:
        return True
    return n_coefficients(problem, "factored") > MOST_CVXPY_COEFFICIENTS


def _suits_chunking(job: ProblemJob) -> bool:
    """It starts from zero, and takes one margin a row.

    A job is *one of many* if an estimator solves it among others, such as a pair of classes.
    """
    if (job.is_warm and job.start.a.any()) or job.n_rivals > 1 or job.is_joint:
        return False
    if job.n_rows <= MANY_ROWS:
        return job.is_one_of_many
    return job.n_weights is None and (job.is_one_of_many or job.n_rows <= MOST_CHUNKED_ROWS)


def _was_handed_on(job: ProblemJob) -> bool:
    """Whether coordinate descent has given up on sparse features, and left only a start."""
    return job.is_sparse and job.latest is None


def _is_tall(job: ProblemJob) -> bool:
    """Many rows of few, dense features."""
    if job.n_weights is None or job.is_joint or job.is_sparse or job.is_wide:
        return False
    return job.n_rows > MANY_ROWS and job.n_weights <= MOST_WEIGHTS


def _is_worth_k(job: ProblemJob) -> bool:
    """It is not, for rows that look inseparable and were too many to search for a witness."""
    seems_inseparable = job.latest and math.isinf(job.latest.certificate.primal_value)
    return not (job.is_joint or (job.is_sparse and seems_inseparable and job.n_rows > MOST_ROWS))


def _suits_shrinking(job: ProblemJob) -> bool:
    """With several rivals, its compiled updates ask the same margin of every row."""
    return job.n_rows > MANY_ROWS and not job.is_joint and (job.n_rivals == 1 or job.asks_alike)


def _native(why: str) -> Iterator[Method]:
    """The native rows, each of whose reasons begins with why a native method is used at all."""

    def explained(method: Method) -> Method:
        def reason(job: ProblemJob) -> str:
            return f"{why}, and {method.reason(job)}"

        return Method(method.solver, reason, method.accepts, method.run, method.refine)

    return map(explained, NATIVE_METHODS)


def _rank(certificate: Certificate) -> tuple[bool, float, float]:
    """A proof beats none. Where neither has a dual, the lower value is the better."""
    return certificate.status == "uncertified", certificate.error, certificate.primal_value


def _verdict(certificate: Certificate) -> str:
    gap = certificate.gap if certificate.status == "certified" else certificate.error
    return f"{certificate.status} (gap {gap:.1e})"
