"""Where the pivots start: what float64 makes of a problem, as a guess for each unknown.

A guess is 0 for an unknown on its lower bound, 1 on its cap, and between for one that is free. A
good one leaves few pivots or none to be made. A bad one costs only time.
"""

from dataclasses import replace

import numpy as np
import scipy
import scipy.sparse

from expfam_cvx._support.arrays import Floats, Mask
from expfam_cvx._support.rounding import BREAKDOWNS
from expfam_cvx._support.warning import quietly
from expfam_cvx.cones.cone_program import ConeProgram
from expfam_cvx.errors import ExpfamError, NoOptimumError, NotCertifiedError, NotSeparableError
from expfam_cvx.expansion import Point
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import inner_entries
from expfam_cvx.solution import NATIVE, Solution, point_of
from expfam_cvx.solvers.conic.lifting import lifted
from expfam_cvx.solvers.conic.sequential_quadratic import polish
from expfam_cvx.solvers.exact.parametric_pivoting import LIKELY_FREE, SURELY_FREE
from expfam_cvx.solvers.exact.rational_dual import RationalDual
from expfam_cvx.solvers.exact.rational_statement import RationalStatement
from expfam_cvx.solvers.existence import has_loose_intercept
from expfam_cvx.solvers.solving import solve

ON_CAP = 1 - 1e-13
"""A float that is this share of its cap is on it, since the cap itself was rounded."""
TIGHT = 1e-9
"""A row whose slack is this share of its terms is guessed to hold with equality."""
PRESSED_ROW = 0.3
"""The guess for an inequality with a multiplier in float64. It ranks below an equation."""
TOUCHED_ROW = 0.1
"""That for one which is tight without a multiplier. It enters a basis only to complete it."""


def float_solution(
    problem: Problem, solver: str | None = None
) -> tuple[Solution | None, ExpfamError | None]:
    """What float64 makes of the problem. Even its verdict of "no optimum" is only a guess."""
    with quietly():
        try:
            return solve(problem, solver=solver), None
        except NotCertifiedError as error:
            return error.best, None
        except (NotSeparableError, NoOptimumError) as error:
            return None, error
        except BREAKDOWNS:
            return None, None


def float_start(problem: Problem, solver: str | None = NATIVE) -> tuple[Point, ExpfamError | None]:
    """The same for a closed form, as a point to start from."""
    found, refusal = float_solution(problem, solver)
    if found is not None:
        return point_of(found), None
    loss = posed(problem).loss
    if refusal and loss.total:  # a count of weights, with room for rounding
        raise refusal
    if isinstance(refusal, NoOptimumError) and has_loose_intercept(problem):  # a count of points
        raise refusal
    start = loss.origin()
    witness = getattr(refusal, "witness", None)
    if witness is not None:  # the pivots are then likely to find the same ray
        start = replace(start, a=inner_entries(problem, witness))
    return start, refusal


def dual_guess(dual: RationalDual, start: Point) -> Floats:
    """For the unknowns of `dual.one_sided`."""
    z = np.maximum(start.a * dual.signs.astype(float), 0)
    if dual.entry_cap is None:
        shares = LIKELY_FREE * z / (z.max() or 1)
    else:
        shares = z / dual.entry_cap.astype(float)
    is_free: list[bool] = []
    if dual.has_intercept:  # the least one is held at zero, which leaves the others positive
        is_free += list(np.arange(len(start.b)) != start.b.argmin())
    if dual.row_cap is not None:
        is_free += list(z.sum(axis=1) >= ON_CAP * dual.row_cap.astype(float))
    if dual.total is not None:
        is_free += [start.rho >= 0, start.rho < 0]
    return np.append(np.where(shares >= ON_CAP, 1, shares), np.where(is_free, SURELY_FREE, 0))


def statement_guess(statement: RationalStatement, found: Solution | None) -> Floats:
    """For the unknowns of `statement.program`, all of whose variables are free."""
    program = statement.program
    of_rows = np.zeros(len(program.b))
    if found is not None and len(of_rows):
        of_rows = _row_guesses(statement.problem, point_of(found))[-len(of_rows) :]
    of_rows = np.where(program.is_equation, LIKELY_FREE, of_rows)
    return np.append(np.full(len(program.q), SURELY_FREE), of_rows)


def _row_guesses(problem: Problem, start: Point) -> Floats:
    """For the rows of the cone program in floats, the last of which are the statement's."""
    loss = posed(problem).statement_loss
    program = loss.tied.program
    x, z = polish(program, lifted(loss, start))
    if not np.isfinite(x).all():
        return np.zeros(len(z))
    x = _vertex(program, x, is_held=program.is_equation | (z != 0))
    is_tight = program.b - program.A @ x <= TIGHT * program.row_sizes(x)
    return np.select([z != 0, is_tight], [PRESSED_ROW, TOUCHED_ROW])


def _vertex(program: ConeProgram, x: Floats, is_held: Mask) -> Floats:
    """An optimum with more tight rows. A variable that is left inside a range costs a pivot."""
    kept = scipy.sparse.vstack([program.A[is_held], program.P])
    room = np.maximum(program.b - program.A @ x, 0)[~is_held]
    loose = program.A[~is_held]
    move = scipy.optimize.linprog(
        -loose.sum(axis=0), loose, room, kept, np.zeros(kept.shape[0]), (None, None)
    )
    return x + move.x if move.success else x
