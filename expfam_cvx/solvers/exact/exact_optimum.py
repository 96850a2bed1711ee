"""`exact`: choose between a closed form and the statement, and between fractions and decimals."""

from dataclasses import replace

from expfam_cvx.errors import InputError
from expfam_cvx.losses import ClosedForm
from expfam_cvx.objectives import is_trusted
from expfam_cvx.objectives.program import named_constraints
from expfam_cvx.problem import Problem, posed, restated, without_structure
from expfam_cvx.solvers.exact.arithmetic import as_fraction
from expfam_cvx.solvers.exact.completion import completed
from expfam_cvx.solvers.exact.digits import check_digits, in_balls, in_decimals
from expfam_cvx.solvers.exact.exact_solution import (
    ExactSolution,
    Fields,
    converted,
    solution_of,
    with_geometry,
)
from expfam_cvx.solvers.exact.float_guesses import float_solution
from expfam_cvx.solvers.exact.rational_decision import affine_decision
from expfam_cvx.solvers.exact.rational_optima import closed_form_fields, statement_optimum
from expfam_cvx.solvers.exact.rational_problem import RationalProblem, obstacle
from expfam_cvx.solvers.exact.rational_statement import RationalStatement, statement_obstacle
from expfam_cvx.solvers.exact.roots import root
from expfam_cvx.solvers.exact.stated_fields import named_fields, statement_fields
from expfam_cvx.solvers.exact.typed_numbers import n_rounded


def exact(problem: Problem, *, digits: int | None = None) -> ExactSolution:
    """The proved optimum of the problem as it was typed, in which 0.1 is 1/10.

    Args:
        digits: answer in Decimals with this many significant digits. Without it the answer is in
            Fractions, which needs a quadratic or linear objective and a rational kernel.

    Raises:
        InputError: the objective or the kernel has no answer of the kind that was asked for.
        NotSeparableError, NoOptimumError: there is no optimum.
    """
    problem = restated(problem)
    if digits is not None:
        check_digits(digits)
    if not (is_trusted(problem.objective) and _is_closed(problem)):
        problem, fields = _of_statement(problem)
    elif digits is not None:
        return in_decimals(problem, in_balls(problem, int(digits)), int(digits))
    elif reason := obstacle(problem):
        raise InputError(f"{reason} Ask for decimals, with digits=30 or --digits 30.")
    else:
        fields = closed_form_fields(problem)
    answer = _answer(problem, fields)
    if digits is None:
        return answer
    return replace(in_decimals(problem, fields, int(digits)), _fractions=answer)


def exact_unguided(statement: RationalStatement) -> ExactSolution:
    """With no guess from float64, which on a few unknowns costs more than the pivots it spares."""
    fields = statement_fields(statement, *statement_optimum(statement, None))
    return _answer(statement.problem, fields)


def count_rounded(problem: Problem) -> int:
    """How many of the numbers that `exact` reads look computed, and so rounded."""
    if _is_closed(problem):
        return n_rounded(RationalProblem(problem).readings)
    statement = RationalStatement(problem)
    decision = affine_decision(statement)
    of_decision = decision.n_rounded if decision else 0
    return n_rounded(statement.readings) + statement.written.n_rounded + of_decision


def _answer(problem: Problem, fields: Fields) -> ExactSolution:
    return solution_of(problem, with_geometry(problem, converted(fields, as_fraction), root))


def _of_statement(problem: Problem) -> tuple[Problem, Fields]:
    """A user's structure adds the slacks if its optimum is the primal's, and else is set aside."""
    reason = statement_obstacle(problem)
    may_be_closed = _is_closed(problem) and not obstacle(problem)
    if reason and not may_be_closed:
        raise InputError(reason)
    statement = None if reason else RationalStatement(without_structure(problem))
    found, refusal = float_solution(problem)
    # `solve` keeps a structure only if the primal certifies its answer.
    is_confirmed = may_be_closed and found is not None and _is_closed(found.problem)
    if statement is None:  # only float64 can hold the structure against such a primal
        if not is_confirmed:
            raise refusal or InputError(reason)
        return problem, closed_form_fields(problem) | _without_names(problem)
    if is_confirmed:
        closed = closed_form_fields(problem)
        unknowns = completed(statement, closed, found)
        if unknowns is not None:
            return problem, closed | named_fields(statement, unknowns)
        # A statement with rounded coefficients cannot be expected to agree in the last digit.
        if statement.written.n_rounded:
            return problem, closed | _without_names(problem)
    optimum = statement_optimum(statement, found, refusal)
    return statement.problem, statement_fields(statement, *optimum)


def _without_names(problem: Problem) -> Fields:
    """None for the variables and the multipliers, if the primal has any."""
    canonical = posed(problem).statement_loss.canonical
    names = {
        "variables": canonical.named_variables,
        "multipliers": named_constraints(canonical.written),
    }
    return dict.fromkeys(filter(names.get, names))


def _is_closed(problem: Problem) -> bool:
    return isinstance(posed(problem).loss, ClosedForm)
