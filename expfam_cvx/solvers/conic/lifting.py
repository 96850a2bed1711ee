"""Give a point the rest of a statement's variables and multipliers, which its proof needs.

A `Point` has theta, the intercepts and the multipliers a of the margins. That is all that a closed
form, a stored model or a student supplies. A statement's cone program has more: slacks, the
variables that stand for cvxpy's atoms, and a multiplier for every row. To *lift* a point is to find
those.

Take out the links that tie the margins to theta, and charge for them at the prices a instead. If a
is optimal, each optimum minimises that Lagrangian, but so may much else. So a quadratic pull toward
the point is added, as in a step of the proximal point method (Rockafellar, 1976). If the point and
a are optimal, the minimum stays at the point, and its other variables and multipliers are the ones
that were sought. This is one cone program, so it ends as Clarabel and `polish` do.

Nothing here is trusted. `Proof` judges the point itself, and a poor lift only widens its bracket.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import spsolve

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx.certificate import CERTIFIED_GAP
from expfam_cvx.certificate.statement.proof import Proof
from expfam_cvx.certificate.statement.true_kernel import true_statement
from expfam_cvx.cones.cone_program import ConeProgram, Pair
from expfam_cvx.cones.kinds import Zero
from expfam_cvx.expansion import Point
from expfam_cvx.losses import StatementLoss
from expfam_cvx.solvers.cone_adapter import interior_point
from expfam_cvx.solvers.conic.correction import corrected
from expfam_cvx.solvers.conic.sequential_quadratic import polish
from expfam_cvx.statements.tied import Tied


def lifted(loss: StatementLoss, point: Point, exactly: bool = False) -> Pair:
    """A point as a pair of the statement's program. `exactly` asks for the last digits."""
    places, values = _placed(loss, loss.tied, *_coordinates(loss, point), point)
    return _completed(loss.tied, places, values, _multipliers(point), exactly)


def statement_proof(loss: StatementLoss, point: Point) -> Proof:
    """Bounds on a statement's optimum, from any point."""
    return _proof(loss, loss.tied, *_coordinates(loss, point), point)


def proof_with(loss: StatementLoss, point: Point, own: Pair, pulls: Floats) -> Proof:
    """The same where the canonical program's pair is known, and its pull on each variable.

    Nothing is sought. The links' multipliers are the only ones that balance those pulls.
    """
    tied = loss.tied
    padding = 0, len(tied.program.q) - len(own.x)
    x = np.pad(own.x, padding)
    places, values = _placed(loss, tied, *_coordinates(loss, point), point)
    x[places] = values
    links = sp.csr_array(tied.program.A[: tied.n_links])
    linked = np.setdiff1d(links.indices, np.append(tied.b, tied.w))
    z = np.append(spsolve(links[:, linked].T, np.pad(pulls, padding)[linked]), own.z)
    z[: len(tied.entries)] = _multipliers(point)
    return Proof(true_statement(loss), tied, Pair(x, z), point, corrected)


def proof_on_ray(loss: StatementLoss, point: Point) -> tuple[Proof, Tied]:
    """The same with no factor of K, for a statement that `sees_margins`, and its program.

    Without a prior, it is only among the multiples of the point's theta: see `TrueStatement.along`.
    """
    ray, length = true_statement(loss).along(point.theta)
    b = loss.coordinates.of_intercepts(point.b)
    return _proof(loss, ray, np.array([length]), b, point), ray


def rho_of_statement(loss: StatementLoss, point: Point) -> float:
    """The rho that goes with a point which has none yet. It is left free, and read off the lift."""
    if not loss.has_rho:
        return 0.0
    places, values = loss.tied.placed(_entries(loss, point), *_coordinates(loss, point))
    return loss.point_at(_completed(loss.tied, places, values, _multipliers(point))).rho


def _proof(loss: StatementLoss, tied: Tied, w: Floats, b: Floats, point: Point) -> Proof:
    """The statement's own variables are those that go with a, or else the point's best.

    Slacks that go with a need not fit a point that is not optimal, whose value would be lost.
    """
    statement = true_statement(loss)
    places, values = _placed(loss, tied, w, b, point)
    pair = _completed(tied, places, values, _multipliers(point), exactly=True)
    pair.x[places] = values
    proof = Proof(statement, tied, pair, point, corrected)
    found = proof.bracket
    if not loss.canonical.own_variables or found.gap <= CERTIFIED_GAP * found.size:
        return proof
    pair = Pair(_best_with(tied, places, values), pair.z)
    again = Proof(statement, tied, pair, point, corrected)
    return min(proof, again, key=lambda each: each.bracket.upper + each.bracket.violation)


def _placed(
    loss: StatementLoss, tied: Tied, w: Floats, b: Floats, point: Point
) -> tuple[Indices, Floats]:
    """The places in x of all that a point fixes, and their values. The margins come first."""
    places, values = tied.placed(_entries(loss, point), w, b)
    if not loss.has_rho:
        return places, values
    return np.append(places, loss.canonical.columns("rho")), np.append(values, point.rho)


def _entries(loss: StatementLoss, point: Point) -> Floats:
    """This and the next two are flat, with one function after another."""
    each = zip(loss.functions, point.functions, strict=True)
    return np.concatenate([function.entries(part).ravel() for function, part in each])


def _coordinates(loss: StatementLoss, point: Point) -> tuple[Floats, Floats]:
    each = zip(loss.functions, point.functions, strict=True)
    w, b = zip(*(function.coordinates.of(part) for function, part in each), strict=True)
    return np.concatenate(w, axis=None), np.concatenate(b)


def _multipliers(point: Point) -> Floats:
    return np.concatenate([part.a for part in point.functions], axis=None)


def _completed(
    tied: Tied, places: Indices, values: Floats, a: Floats, exactly: bool = False
) -> Pair:
    """The minimum of the Lagrangian at a, with a pull toward these values."""
    program = tied.program
    pull = _pull(tied, places, values, a)
    q = program.q + program.A[: a.size].T @ a
    q[places] -= pull[places] * values
    pulled = replace(_untied(tied), P=program.P + sp.diags_array(pull), q=q)
    pair = interior_point(pulled) or Pair(np.zeros(len(q)), np.zeros(len(pulled.b)))
    if exactly:
        pair = polish(pulled, pair)
    return Pair(pair.x, np.append(a, pair.z))


def _pull(tied: Tied, places: Indices, values: Floats, a: Floats) -> Floats:
    """Its stiffness for each variable: a margin that doubled would meet a force about that of a."""
    factors = np.concatenate([part.usage.gains.factors for part in tied.parts], axis=None)
    force = np.linalg.norm(a * factors)
    distance = np.linalg.norm(values[: a.size])
    pull = np.zeros(len(tied.program.q))
    pull[places] = force / distance if force and distance else 1
    # A weight is pulled in the units of the margins, whatever those of its feature are.
    squares = np.concatenate([np.mean(each.on_w**2, axis=0) for each in tied.designs])
    pull[tied.w] *= np.where(squares > 0, squares, 1)
    return pull


def _best_with(tied: Tied, places: Indices, values: Floats) -> Floats:
    """x with these entries held, and the best of the others."""
    whole = _untied(tied)
    x = np.zeros(len(whole.q))
    x[places] = values
    rest = np.setdiff1d(range(len(x)), places)
    pinned = ConeProgram(
        P=whole.P[rest][:, rest],
        q=(whole.q + whole.P @ x)[rest],
        A=whole.A[:, rest],
        b=whole.slacks(x),
        cones=whole.cones,
    )
    if (pair := interior_point(pinned)) is not None:
        x[rest] = polish(pinned, pair).x
    return x


def _untied(tied: Tied) -> ConeProgram:
    """The program without its first rows: the links whose multipliers are a."""
    program = tied.program
    n = len(tied.entries)
    cones = Zero(program.cones[0].size - n), *program.cones[1:]
    return replace(program, A=program.A[n:], b=program.b[n:], cones=cones)
