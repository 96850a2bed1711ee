"""The optimum in fractions of a closed form's dual, or of a statement: guess, pivot and check."""

from typing import Any

from expfam_cvx._support.arrays import Floats
from expfam_cvx.errors import ExpfamError, NoOptimumError, NotSeparableError
from expfam_cvx.objectives import name_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import public_entries
from expfam_cvx.problem.notation import TEXTBOOK
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.exact.arithmetic import Numbers, whole
from expfam_cvx.solvers.exact.centring import centred
from expfam_cvx.solvers.exact.exact_solution import Fields, quadratic_fields
from expfam_cvx.solvers.exact.float_guesses import dual_guess, float_start, statement_guess
from expfam_cvx.solvers.exact.parametric_pivoting import NoSolution
from expfam_cvx.solvers.exact.program_pivoting import solve_program
from expfam_cvx.solvers.exact.rational_dual import RationalDual
from expfam_cvx.solvers.exact.rational_problem import RationalProblem
from expfam_cvx.solvers.exact.rational_statement import RationalStatement


def closed_form_fields(problem: Problem) -> Fields:
    dual = RationalDual(RationalProblem(problem))
    _ = dual.data.gram  # what cannot be held, or is indefinite, is refused before any solving
    start, refusal = float_start(problem)
    return quadratic_fields(dual, *dual_optimum(dual, dual_guess(dual, start), refusal))


def dual_optimum(
    dual: RationalDual, guess: Floats, refusal: ExpfamError | None = None
) -> tuple[Numbers, Numbers, Any]:
    """z, the thresholds and the value, proved. `refusal` is raised if there prove to be none."""
    try:
        unknowns = solve_program(dual.one_sided, dual.hessian(), guess)
    except NoSolution as proof:
        raise refusal or _dual_refusal(dual.data.problem, proof.ray) from None
    z, thresholds = dual.split(unknowns)
    thresholds = centred(dual, z, dual.gradient(z, dual.margins(z), thresholds), thresholds)
    return z, thresholds, dual.proved_value(z, thresholds)


def statement_optimum(
    statement: RationalStatement, found: Solution | None, refusal: ExpfamError | None = None
) -> tuple[Numbers, Any]:
    """The unknowns and the value, proved, whatever float64 has `found`.

    `refusal` is raised if there prove to be none.
    """
    program = statement.program
    guess = statement_guess(statement, found)
    try:
        unknowns = solve_program(program, whole(statement.hessian), guess)
    except NoSolution as proof:
        # Along the ray, either the multipliers contradict the constraints or the objective falls.
        _, multipliers = program.split(proof.ray)
        raise refusal or _statement_refusal(statement, bool(multipliers @ program.b < 0)) from None
    return unknowns, program.proved_value(unknowns) + statement.written.offset


def _dual_refusal(problem: Problem, ray: Numbers) -> NotSeparableError | NoOptimumError:
    """The refusal of a problem that has an optimum only once it is rounded to float64."""
    inner = posed(problem)
    a = ray[: inner.layout.rivals.size].reshape(inner.layout.shape)
    if not a.any():
        return NoOptimumError(
            f"Taken exactly, {problem.objective!r} is unbounded: the classes cannot balance "
            "multipliers of that total. Use a smaller nu, or no intercept."
        )
    witness = (a / a.sum()).astype(float)
    rows = inner.rows[witness.any(axis=1)]
    return NotSeparableError(
        "Taken exactly, the classes are not separable: whatever the weights are, a weighted mean "
        f"of the margins of {TEXTBOOK.points(rows)} is zero, so they cannot all "
        "reach 1. Use SoftMargin, or a richer kernel.",
        public_entries(problem, witness),
        problem,
    )


def _statement_refusal(statement: RationalStatement, is_infeasible: bool) -> ExpfamError:
    problem = statement.problem
    name = name_of(problem.objective)
    if is_infeasible:
        return NotSeparableError(
            f"Taken exactly, {name} is infeasible: a weighted sum of its constraints reads 0 ≤ −1. "
            "Add slacks, or loosen a constraint.",
            problem=problem,
        )
    return NoOptimumError(
        f"Taken exactly, {name} has no optimum: along a ray that breaks no constraint, the "
        "objective falls for ever. Add a prior, or a constraint that is missing."
    )
