"""One try at a problem: a solver, the refinement, and the certificate."""

from dataclasses import replace

import cvxpy as cp

from expfam_cvx.certificate import Certificate, certify
from expfam_cvx.formulations import Statement, read_point
from expfam_cvx.problem import Problem
from expfam_cvx.solution import Attempt
from expfam_cvx.solvers import backends
from expfam_cvx.solvers.matrices import run_program
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.native import solve_natively
from expfam_cvx.solvers.refine import refinement
from expfam_cvx.solvers.refine.refinement import Found
from expfam_cvx.solvers.rules import is_usable, outcome_of
from expfam_cvx.spaces import Point

NATIVE = "native"


def try_cvxpy(
    statement: Statement, attempt: Attempt, refine: bool, monitor: Monitor
) -> tuple[Attempt, Found | None]:
    """Run a cvxpy solver. Whatever numbers it leaves are judged, whatever it says of them."""
    problem, began = statement.problem, monitor.seconds
    monitor.report(attempt.solver)
    word = backends.run(
        statement.cvxpy_problem, attempt.solver, tight=not refine, seconds=monitor.remaining
    )
    point = read_point(statement) if word in cp.settings.SOLUTION_PRESENT else None
    if point is None or not is_usable(point.a, point.theta):
        return replace(attempt, outcome=f"{word}, no answer", seconds=monitor.seconds - began), None
    found = (
        refinement.refine(problem.loss, point, monitor)
        if refine
        else (point, certify(problem, point))
    )
    outcome = f"{word}, {'refined, ' * refine}{outcome_of(found[1])}"
    return replace(attempt, outcome=outcome, seconds=monitor.seconds - began), found


def try_compiled(
    problem: Problem, attempt: Attempt, monitor: Monitor
) -> tuple[Attempt, Found | None]:
    """The same for a statement's own cone program, which is always refined."""
    loss, began, found, verdict = problem.general, monitor.seconds, None, "no answer"
    monitor.report(attempt.solver)
    word, pair = run_program(loss.tied.program, attempt.solver, monitor.remaining)
    if pair is not None:
        point, bracket = loss.optimum(pair, lambda: monitor.expired)
        found = point, Certificate.of(bracket)
        verdict = f"refined, {outcome_of(found[1])}"
    return replace(attempt, outcome=f"{word}, {verdict}", seconds=monitor.seconds - began), found


def try_native(
    problem: Problem, attempt: Attempt, start: Point | None, monitor: Monitor
) -> tuple[Attempt, Found]:
    began = monitor.seconds
    found = solve_natively(problem, start, monitor)
    return replace(attempt, outcome=outcome_of(found[1]), seconds=monitor.seconds - began), found
