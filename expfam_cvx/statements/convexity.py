"""Check that a statement is convex, and that cvxpy will compile what was typed.

cvxpy takes a wrapped matrix on trust, rounds exponents, and approximates some functions. Whatever
is proved of such a program is not proved of the statement, so each is put right or refused.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy import (
    AddExpression,
    GeoMeanApprox,
    MatrixFrac,
    OpRelEntrConeQuad,
    PnormApprox,
    PowCone3DApprox,
    Power,
    PowerApprox,
    QuadForm,
    RelEntrConeQuad,
)
from scipy.sparse.linalg import ArpackError

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx._support.cvxpy_internals import (
    AffAtom,
    PartialProblem,
    SuppFuncAtom,
    nonneg_wrap,
    nonpos_wrap,
    nsd_wrap,
)
from expfam_cvx._support.sparse import dense
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Model, Program
from expfam_cvx.statements.broadcasting import refuse_broadcasting
from expfam_cvx.statements.printing import as_typed

ROUNDINGS_FOR_A_ROW = 8
"""A computed matrix may miss semidefiniteness by so many roundings for each row."""
LOPSIDED = 1e-6
"""A computed inverse may miss symmetry by this share. More is likely the wrong matrix."""
TABLE_SIZE = 64
"""cvxpy's fitted constants have fewer entries than this."""
LONGEST_CULPRIT = 200
"""Characters of an expression that breaks the rules. The reader must find the fault within it."""

_APPROXIMATE = "is only approximated by cvxpy, so nothing could be proved of the statement as typed"
_HIDDEN = "hides a program that cannot be checked. Write its variables and constraints out"
_REFUSED: dict[Any, str] = {
    cp.FiniteSet: "is not convex. Relax it to an interval",
    RelEntrConeQuad: f"{_APPROXIMATE}. Use cp.rel_entr",
    PowCone3DApprox: f"{_APPROXIMATE}. Use cp.PowCone3D",
    OpRelEntrConeQuad: _APPROXIMATE,
    cp.quantum_rel_entr: _APPROXIMATE,
    PartialProblem: _HIDDEN,
    SuppFuncAtom: _HIDDEN,
}


def cvxpy_problem_of(program: Any, model: Model | None = None) -> cp.Problem:
    """A statement's program for cvxpy, once it is known to be convex, and to mean what it says.

    `model` lends its names to the messages.
    """
    goal = _goal_of(program)
    parts = [goal, *program.constraints]
    for node in nodes(*parts):
        _check_node(node, model)
    if any(_is_rounded(node) or _is_in_doubt(node) for node in nodes(*parts)):
        parts = [_as_meant(part) for part in parts]
    problem = cp.Problem(parts[0], parts[1:])
    _refuse_approximations(problem)
    refuse_broadcasting(problem, model)
    for parameter in problem.parameters():
        if parameter.value is None:
            raise InputError(f"The parameter {as_typed(parameter)} has no value. Give it one.")
    for part in parts:
        if not part.is_dcp():
            raise InputError(_why_not_dcp(part, model))
    if problem.is_mixed_integer():
        raise InputError("The statement has integer variables, so it is not convex. Relax them.")
    return problem


def nodes(*roots: Any) -> Iterator[Any]:
    """Every expression and constraint below the roots, once each, and before its own arguments."""
    seen = set()
    pending = list(roots)
    while pending:
        node = pending.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            pending += node.args


def summands(node: Any) -> Iterator[Any]:
    """The variables and functions of which an expression is an affine combination."""
    if node.is_constant():
        return
    if not isinstance(node, AffAtom):
        yield node
        return
    for argument in node.args:
        yield from summands(argument)


def with_arguments(node: Any, arguments: list[Any]) -> Any:
    """The node itself, or a copy of it if these are others."""
    is_same = all(new is old for new, old in zip(arguments, node.args, strict=True))
    return node if is_same else node.copy(arguments)


def _goal_of(program: Any) -> Any:
    if not isinstance(program, Program):
        raise InputError(f"A statement must return a Program, not {type(program).__name__}.")
    is_dual = program.maximize is not None
    expression: Any = program.maximize if is_dual else program.minimize
    if np.prod(getattr(expression, "shape", ())) != 1:
        raise InputError(f"The objective has shape {expression.shape}. Sum it to one number.")
    for constraint in program.constraints:
        if not isinstance(constraint, cp.Constraint):
            raise InputError(f"A constraint must compare cvxpy expressions, not be {constraint!r}.")
    return cp.Maximize(expression) if is_dual else cp.Minimize(expression)


def _check_node(node: Any, model: Model | None) -> None:
    """Refuse an atom that cannot be checked, and any promise to cvxpy that is false."""
    if fault := _REFUSED.get(type(node)):
        raise InputError(f"{type(node).__name__} {fault}.")
    promised = {nonneg_wrap: 1, nonpos_wrap: -1}.get(type(node))
    if promised and _is_known(node) and np.any(promised * dense(node.value) < 0):
        raise InputError(f"{type(node).__name__} holds a number of the other sign.")
    if not isinstance(node, QuadForm | MatrixFrac) or not _is_known(node.args[1]):
        return
    sign = _sign_of(node.args[1]) if isinstance(node, QuadForm) else 1
    if fault := _matrix_fault(sign * dense(node.args[1].value)):
        raise InputError(f"In the quadratic form of {as_typed(node.args[0], model)}, {fault}")


def _is_known(expression: Any) -> bool:
    return not expression.variables() and expression.value is not None


def _sign_of(matrix: Any) -> int:
    """The sign that cvxpy believes a matrix to have; failing that, the only one it can have."""
    if sign := _believed_sign(matrix):
        return sign
    trace = matrix.value.diagonal().sum().real
    return 1 if trace >= 0 else -1


def _believed_sign(matrix: Any) -> int:
    """0 if cvxpy finds both signs, or neither."""
    try:
        return int(matrix.is_psd()) - int(matrix.is_nsd())
    except ArpackError:  # its iteration need not converge on a singular Gram matrix
        return 0


def _matrix_fault(matrix: Floats) -> str | None:
    """Why a matrix is not symmetric and positive semidefinite, in whatever units its rows are."""
    if not np.isfinite(matrix).all():
        return "the matrix has an entry that is not a finite number."
    sizes = np.sqrt(np.abs(matrix.diagonal()))
    lopsided = np.argwhere(np.abs(matrix - matrix.conj().T) > LOPSIDED * np.outer(sizes, sizes))
    if len(lopsided):
        i, j = lopsided[0]
        return (
            f"the matrix Q is not symmetric: Q[{i}, {j}] and Q[{j}, {i}] differ by "
            f"{abs(matrix[i, j] - matrix[j, i]):.3g}. Pass (Q + Q.T) / 2, which has the same form."
        )
    is_empty = sizes == 0
    sizes[is_empty] = 1
    values = np.linalg.eigvalsh(_symmetrised(matrix) / np.outer(sizes, sizes))
    tolerance = ROUNDINGS_FOR_A_ROW * len(matrix) * EPS
    if matrix[is_empty].any() or values[0] < -tolerance * values[-1]:
        return (
            "the matrix is not semidefinite, so the statement is not convex: scaled to a unit "
            f"diagonal, it has the eigenvalue {values[0]:.3g}. If that is only rounding, factor "
            "the matrix as L @ L.T, and use cp.sum_squares."
        )
    return None


def _symmetrised(matrix: Any) -> Any:
    """It has the same quadratic form."""
    return (matrix + matrix.conj().T) / 2


def _is_rounded(node: Any) -> bool:
    """Whether cvxpy has put a nearby fraction in place of an exponent. 1.1 is no less 11/10."""
    if isinstance(node, PowerApprox) and node.p_used is not None:
        return float(node.p_used) != float(node.p.value)
    if isinstance(node, PnormApprox):
        return float(node.p) != float(node.original_p)
    return isinstance(node, GeoMeanApprox) and node.approx_error > EPS


def _is_in_doubt(node: Any) -> bool:
    """Whether a form's matrix is lopsided, or cvxpy cannot tell its sign."""
    if not isinstance(node, QuadForm) or not _is_known(node.args[1]):
        return False
    matrix: Any = node.args[1]
    is_lopsided = abs(matrix.value - matrix.value.conj().T).max() > 0
    return is_lopsided or not _believed_sign(matrix)


def _as_meant(node: Any) -> Any:
    """The same expression, with matrices in doubt settled, and power cones for rounded powers."""
    arguments = [_as_meant(each) for each in node.args]
    if _is_in_doubt(node):
        wrap = cp.psd_wrap if _sign_of(node.args[1]) > 0 else nsd_wrap
        return QuadForm(arguments[0], wrap(_symmetrised(node.args[1].value)))
    if not _is_rounded(node):
        return with_arguments(node, arguments)
    if isinstance(node, PowerApprox):
        return cp.power(arguments[0], node.p.value, approx=False)
    options = {name: vars(node)[name] for name in vars(node).keys() & {"axis", "keepdims"}}
    if isinstance(node, PnormApprox):
        return cp.pnorm(arguments[0], node.original_p, approx=False, **options)
    return cp.geo_mean(arguments[0], node.p, approx=False, **options)


def _refuse_approximations(problem: cp.Problem) -> None:
    """These functions leave no node of their own, so they are known by their fitted constants."""
    present = _small_constants(problem)
    for name, constants in _fitted_constants().items():
        if constants <= present:
            raise InputError(f"cp.{name} {_APPROXIMATE}.")


@cache
def _fitted_constants() -> dict[str, set[float]]:
    return {
        name: _small_constants(getattr(cp, name)(cp.Variable(TABLE_SIZE)))
        for name in ("log_normcdf", "loggamma")
    }


def _small_constants(expression: Any) -> set[float]:
    """The numbers among its constants, other than in tables as large as data."""
    values = [each.value for each in expression.constants() if each.size < TABLE_SIZE]
    return {number for value in values for number in np.ravel(dense(value)).tolist()}


def _why_not_dcp(part: Any, model: Model | None) -> str:
    """Name the innermost expression that breaks the rules, and the likely cause."""
    culprit = part
    while broken := [each for each in culprit.args if not each.is_dcp()]:
        culprit = broken[0]
    typed = as_typed(culprit, model, LONGEST_CULPRIT)
    fault = f"{typed} breaks cvxpy's rules for convex programs (DCP)."
    for parameter in part.parameters():
        if _is_dcp_at_value(part, parameter):
            return (
                f"{fault} They go by the sign that the parameter {as_typed(parameter)} was made "
                "with, and not by its value. Give it nonneg=True or nonpos=True, or use a plain "
                "number."
            )
    if isinstance(culprit, Power) and culprit.p.parameters():
        return f"{fault} An exponent must be a plain number, and not a parameter."
    if isinstance(culprit, cp.Constraint):
        return f"{fault} Write convex <= concave, or an equation between affine expressions."
    if culprit is part:
        return f"{fault} A minimum needs a convex objective, and a maximum a concave one."
    if isinstance(culprit, cp.MulExpression) and all(each.variables() for each in culprit.args):
        return f"{fault} Write a square as cp.sum_squares(w), or as cp.quad_form(a, Q)."
    if isinstance(culprit, AddExpression):
        return f"{fault} It adds a convex term to a concave one."
    return f"{fault} If it is convex, write it with an atom that cvxpy knows to be."


def _is_dcp_at_value(part: Any, parameter: Any) -> bool:
    """Whether a parameter lacks a sign, and the part is convex once all have their values."""
    if parameter.is_nonneg() or parameter.is_nonpos():
        return False
    values = {id(each): cp.Constant(each.value) for each in part.parameters()}
    return bool(part.tree_copy(values).is_dcp())
