"""Whether a statement's objective is strictly convex along a direction, from its terms as typed.

A sum of convex terms is, if one of them is. Only a term that is added as it stands counts: under a
maximum, for one, even an exponential may stop mattering.
"""

from collections.abc import Mapping
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy import Power

from expfam_cvx._support.arrays import Floats, Mask
from expfam_cvx._support.rounding import Enclosure
from expfam_cvx.certificate import CERTIFIED_GAP
from expfam_cvx.certificate.statement.interval_evaluation import Evaluator
from expfam_cvx.certificate.statement.upper_bound import TypedStatement
from expfam_cvx.statements.convexity import summands

LONG_STEP = 2.0**200
"""Over such a step, the constant of an affine function is lost beside any slope."""


def curved_terms(statement: TypedStatement) -> list[Any]:
    """The summands that bend everywhere, and yet can fall for ever."""
    return [
        term
        for term in summands(statement.objective)
        if _can_fall_for_ever(term) and term.args[0].is_affine()
    ]


def bends_along(statement: TypedStatement, slopes: Mapping[int, Floats]) -> bool:
    """Whether a curved term moves along a direction. `slopes` are the variables', by `id`."""
    start = Evaluator(statement.parameters | _exactly(slopes, 0.0), doubt=CERTIFIED_GAP)
    end = Evaluator(statement.parameters | _exactly(slopes, LONG_STEP), doubt=CERTIFIED_GAP)
    for term in curved_terms(statement):
        before = start(term.args[0])
        after = end(term.args[0])
        change = after.value - before.value
        doubt = after.error + before.error
        moves = np.abs(change) > doubt
        if isinstance(term, cp.log_sum_exp):  # it is affine where all its arguments move as one
            spread = np.ptp(change, axis=term.axis, keepdims=term.keepdims)
            moves = spread > 2 * np.max(doubt, axis=term.axis, keepdims=term.keepdims)
        if _has_weight(statement, term, moves):
            return True
    return False


def _can_fall_for_ever(term: Any) -> bool:
    if isinstance(term, Power):
        return bool(term.p.value < 1)
    return isinstance(term, cp.exp | cp.log | cp.logistic | cp.log_sum_exp)


def _has_weight(statement: TypedStatement, term: Any, entries: Mask) -> bool:
    """Whether the objective counts any of these entries. By convexity, weights do not cancel."""
    zeros = {id(each): np.zeros(each.shape) for each in summands(statement.objective)}

    def objective_at(summands: Mapping[int, Any]) -> Any:
        value_of = Evaluator(statement.parameters | _exactly(summands, LONG_STEP))
        return value_of(statement.objective).value

    return bool(objective_at(zeros | {id(term): 1.0 * entries}) != objective_at(zeros))


def _exactly(values: Mapping[int, Any], factor: float) -> dict[int, Enclosure]:
    return {key: Enclosure(factor * value, 0.0) for key, value in values.items()}
