"""Give the optimum of a user's structure the primal's own variables and multipliers.

Where there are several optima, those of the primal solved afresh need not go with this one. So it
is lifted, as solvers/conic/lifting.py does in floats: the margins may leave it, at the prices a and
against a quadratic pull. If it is optimal they stay, and the rest is what was sought.

The result is checked against the statement's program, which then proves the structure's claim.
"""

from functools import partial

import numpy as np
from flint import fmpq

from expfam_cvx.certificate.exact_kkt import Numbers, QuadraticProgram
from expfam_cvx.errors import NotCertifiedError
from expfam_cvx.problem.conventions import inner_entries
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.exact.arithmetic import as_fmpq, product, times, whole
from expfam_cvx.solvers.exact.exact_solution import Fields
from expfam_cvx.solvers.exact.float_guesses import statement_guess
from expfam_cvx.solvers.exact.parametric_pivoting import SURELY_FREE, NoSolution
from expfam_cvx.solvers.exact.program_pivoting import solve_program
from expfam_cvx.solvers.exact.rational_statement import RationalStatement
from expfam_cvx.statements.usage import NOWHERE


def completed(
    statement: RationalStatement, closed: Fields, found: Solution | None
) -> Numbers | None:
    """The statement's unknowns at a closed form's optimum; None if that is not its optimum too."""
    y = _start(statement, closed)
    size = statement.spans[0].stop
    canonical = statement.canonical
    data = statement.functions[0].data
    a: Numbers = inner_entries(statement.problem, closed["dual_alpha"])
    prices = a * as_fmpq(data.structure.gain)

    # The moves are those of the margins, and then those of the statement's own variables.
    of_margins = np.zeros((len(statement.lift), prices.size), dtype=object)
    for columns in map(canonical.entry_columns, (False, True)):
        there = np.flatnonzero(columns != NOWHERE)
        of_margins[columns.flat[there], there] = 1
    moves = np.hstack([of_margins, statement.lift[:, size:]])
    is_held = np.arange(moves.shape[1]) < prices.size
    if canonical.uses("rho"):
        is_held |= moves[canonical.columns("rho")] != 0

    written = statement.written
    x = times(statement.lift, y)
    hessian = product(moves.T, product(written.P, moves)) + np.diag(is_held).astype(int)
    q = times(moves.T, written.q + times(written.P, x))
    q[: prices.size] += prices.ravel()
    lagrangian = QuadraticProgram(
        curved=partial(times, hessian),
        q=q,
        A=product(written.A, moves),
        b=written.b - times(written.A, x),
        is_equation=canonical.program.is_equation,
        is_x_free=True,
    )
    _, of_rows = statement.program.split(statement_guess(statement, found))
    guess = np.append(np.full(len(q), SURELY_FREE), of_rows)
    try:
        move, z = lagrangian.split(solve_program(lagrangian, whole(hessian), guess))
        y[size:] += move[prices.size :]
        unknowns = np.append(y, z)
        value = statement.program.proved_value(unknowns) + written.offset
    except (NoSolution, NotCertifiedError):
        return None
    return unknowns if value == closed["value"] and not move[is_held].any() else None


def _start(statement: RationalStatement, closed: Fields) -> Numbers:
    """y, with the closed form's function and rho, and 0 for the other variables."""
    model = statement.functions[0]
    data = model.data
    alpha = closed["primal_alpha"][data.rows].reshape(-1, len(data.mixing))
    b = closed["intercept"]
    if data.layout.is_flat:
        b = np.array([-b, b]) / 2
    y = np.full(statement.lift.shape[1], fmpq(0))
    y[statement.spans[0]] = model.unknowns_of(alpha, b)
    if statement.canonical.uses("rho") and closed["rho"] is not None:
        rho = closed["rho"] - as_fmpq(data.structure.linear)
        y += statement.lift[statement.canonical.columns("rho")] * rho
    return y
