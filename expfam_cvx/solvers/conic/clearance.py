"""Turn the optimum of a statement's cone program into numbers that can be proved.

Rounding puts half of the margins that sit on a kink on its steep side, where a large C magnifies
it. Where that spoils the proof, one Newton step moves them clear, at the much smaller price of
their multipliers. The step starts from the margins in the true kernel, so it also undoes the error
of the factor. Each of a few clearances is tried from the same pair, and the best answer is kept.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from expfam_cvx._support.rounding import UNIT, ratio
from expfam_cvx.certificate import CERTIFIED_GAP, LIMITED_GAP
from expfam_cvx.certificate.statement.proof import Proof
from expfam_cvx.certificate.statement.true_kernel import true_statement
from expfam_cvx.cones.cone_program import Pair
from expfam_cvx.losses import StatementLoss
from expfam_cvx.solvers.conic.correction import corrected
from expfam_cvx.solvers.conic.sequential_quadratic import stepped

CLEARANCES = 1 / 16, 1 / 4, 1, 4, 16
"""In typical roundings of a margin. Once the factor's error is undone, the first often suffices."""


def best_proof_near(loss: StatementLoss, pair: Pair, expired: Callable[[], bool]) -> Proof:
    """That of a refined pair's point, or of one within rounding of it."""
    best = first = _proof_of(loss, pair)
    if np.isfinite(first.bracket.lower) and loss.tied.program.error(pair) <= LIMITED_GAP:
        for roundings in CLEARANCES:
            if _worst_error(loss, best) <= CERTIFIED_GAP or expired():
                break
            again = _proof_of(loss, _cleared(loss, pair, first, roundings))
            best = min(best, again, key=lambda proof: _worst_error(loss, proof))
    return best


def _proof_of(loss: StatementLoss, pair: Pair) -> Proof:
    """The pair's a gets its exact zeros first, in place."""
    tied = loss.tied
    pair.z[: len(tied.entries)] = tied.multipliers(pair)
    point = replace(loss.point_at(pair), pair=pair)
    return Proof(true_statement(loss), tied, pair, point, corrected)


def _cleared(loss: StatementLoss, pair: Pair, proof: Proof, roundings: float) -> Pair:
    """The pair, with each inequality met by so many of its own roundings to spare."""
    program = loss.tied.program
    layers = loss.tied.layers
    x = pair.x.copy()
    doubts = UNIT * np.abs(pair.x)
    for function, part in zip(proof.functions, loss.tied.parts, strict=True):
        x[layers[:, part.span]] = function.entries.value.ravel()
        doubts[layers[:, part.span]] += np.ravel(function.entries.error + function.noise)
    clearances = roundings * (abs(program.A) @ doubts + UNIT * np.abs(program.b))
    # The links hold of the true margins, whatever the factor's own rounding says.
    b = np.append(program.A[: layers.size] @ x, program.b[layers.size :])
    return stepped(replace(program, b=b), pair, x, clearances)


def _worst_error(loss: StatementLoss, proof: Proof) -> float:
    """The error, if a slack variable had to make up for each failed constraint at the top price.

    It only chooses among brackets, each of which is true.
    """
    found = proof.bracket
    error = abs(found.upper - found.lower) + found.violation + found.noise
    error += found.feasibility * np.abs(loss.tied.program.q).max()
    return ratio(error, found.size) if np.isfinite(error) else np.inf
