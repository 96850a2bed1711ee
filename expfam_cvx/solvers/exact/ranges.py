"""The least and the greatest intercepts and rho among all optima, in fractions.

A statement has its intercepts among x. A closed form is solved through its dual, and has them among
the multipliers. That is all that the two kinds differ in.
"""

from functools import partial

import numpy as np
from flint import fmpq

from expfam_cvx.certificate.exact_kkt import Numbers
from expfam_cvx.objectives import is_trusted
from expfam_cvx.problem import Problem, without_structure
from expfam_cvx.problem.conventions import inner_entries
from expfam_cvx.solvers.exact.arithmetic import as_fmpq, as_fmpqs, as_fraction
from expfam_cvx.solvers.exact.exact_solution import ExactSolution, converted, public_intercept
from expfam_cvx.solvers.exact.float_guesses import float_solution
from expfam_cvx.solvers.exact.rational_dual import RationalDual
from expfam_cvx.solvers.exact.rational_optima import statement_optimum
from expfam_cvx.solvers.exact.rational_problem import RationalProblem
from expfam_cvx.solvers.exact.rational_statement import RationalStatement
from expfam_cvx.solvers.exact.solution_set import SolutionSet


def exact_ends(solution: ExactSolution) -> Numbers:
    """A row (least, greatest) for each public intercept, and last for rho. It may be infinite."""
    if is_trusted(solution.problem.objective):
        ends = _of_closed_form(solution)
    else:  # the primal may have a constraint that cuts off some of its structure's optima
        ends = _of_statement(without_structure(solution.problem))
    return converted(ends, as_fraction)


def dual_thresholds(dual: RationalDual, unknowns: Numbers) -> Numbers:
    """The public intercepts and then rho, from the unknowns of `dual.program`."""
    thresholds = dual.thresholds(dual.program.split(unknowns)[1]) + fmpq(0)
    rho = thresholds[-1:] + as_fmpq(dual.data.structure.linear)
    return np.append(public_intercept(dual.layout, thresholds[:-1]), rho)


def statement_thresholds(statement: RationalStatement, unknowns: Numbers) -> Numbers:
    """The same from those of `statement.program`."""
    thresholds = statement.thresholds(statement.program.split(unknowns)[0])
    layout = statement.functions[0].data.layout
    return np.append(public_intercept(layout, thresholds[:-1]), thresholds[-1:])


def dual_unknowns(dual: RationalDual, solution: ExactSolution) -> Numbers:
    """The unknowns of `dual.program` at a solution in fractions."""
    z = np.maximum(as_fmpqs(inner_entries(solution.problem, solution.dual_alpha)) * dual.signs, 0)
    b = [0, solution.intercept] if dual.layout.is_flat else solution.intercept
    asked = as_fmpq(dual.data.structure.linear)
    beyond = 0 if solution.rho is None else as_fmpq(solution.rho) - asked
    return dual.joined(z, np.append(as_fmpqs(b), [beyond]))


def _of_closed_form(solution: ExactSolution) -> Numbers:
    dual = RationalDual(RationalProblem(solution.problem))
    unknowns = dual_unknowns(dual, solution)
    return SolutionSet.of_multipliers(dual.program, unknowns).ends(partial(dual_thresholds, dual))


def _of_statement(problem: Problem) -> Numbers:
    statement = RationalStatement(problem)
    unknowns, _ = statement_optimum(statement, float_solution(problem)[0])
    optima = SolutionSet.of_x(statement.program, unknowns, statement.hessian)
    return optima.ends(partial(statement_thresholds, statement))
