"""Restate a dual as a primal, which `exact` and the certificates can then prove.

v(a) is a function in the kernel's space, whose coefficients are linear in a. So "maximise g(a, v)"
is, but for the sign of its value,

    minimise -g(a, theta)   subject to   theta = v(a),

with no intercept. What is proved of this is proved of the dual as it was written, in the true
kernel, whether or not it is the dual of anything.
"""

from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy.constraints import Equality

from expfam_cvx._support.cvxpy_internals import index
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Sample
from expfam_cvx.kernels import Linear
from expfam_cvx.objectives import Model, Program, Writer
from expfam_cvx.objectives.model import flat
from expfam_cvx.statements.canonical import Canonical, has
from expfam_cvx.statements.convexity import with_arguments


def dual_as_primal(write: Writer, sample: Sample, model: Model) -> Program:
    """`write` minimises -g on `sample`, which has any intercept that `model` lacks."""
    own = Model(sample)
    program = write(own)
    _ = model.weights  # the dual has them from its own model
    return Program(
        minimize=_in_theta(program.minimize, own.v, model),
        subject_to=[
            _theta_is_v(own.a, sample, model),
            *(_in_theta(each, own.v, model) for each in program.constraints),
        ],
    )


def sees_only_length(restated: Canonical) -> bool:
    """Whether the dual that was restated uses nothing of v but its length."""
    _, *constraints = restated.problem.constraints
    entries = [restated.variables.get(name) for name in ("theta", "margins")]
    parts = restated.problem.objective, *constraints
    return not any(has(part, each) for part in parts for each in entries)


def _theta_is_v(a: cp.Variable, sample: Sample, model: Model) -> cp.Constraint:
    layout = sample.space.layout
    if type(sample.kernel) is Linear:  # its features are exact, and fewer than the coefficients
        psi = layout.design(sample.raw_features, np.arange(a.size))
        return flat(model.theta) == psi.T @ flat(a)
    units = np.eye(a.size).reshape(-1, *a.shape)
    coefficients = np.column_stack([layout.alpha_of(unit).ravel() for unit in units])
    return flat(model.alpha) == coefficients @ flat(a)


def _in_theta(node: Any, v: Any, model: Model) -> Any:
    """With theta for v. Its length has a meaning under any kernel, and its entries need not."""
    if node is v:
        try:
            return cp.reshape(model.theta, v.shape, order="C")
        except InputError:
            raise InputError(
                "Under this kernel only the length of model.v has a meaning. Write it as "
                "cp.sum_squares(model.v), with any factor outside."
            ) from None
    if node.args and getattr(node, "axis", None) is None and node.size == 1:
        first, *rest = node.args
        if isinstance(node, cp.quad_over_lin) and _is_all_of(first, v) and rest[0].is_constant():
            return model.squared_norm / rest[0]
        if isinstance(node, cp.Pnorm) and node.p == 2 and _is_all_of(first, v):
            return model.norm
        is_square = isinstance(first, cp.Power) and first.p.value == 2
        if isinstance(node, cp.Sum) and is_square and _is_all_of(first.args[0], v):
            return model.squared_norm
    if isinstance(node, Equality) and _is_all_of(node.args[0], v) and _is_zero(node.args[1]):
        return model.margins == 0  # since |v|^2 is the sum of a times the margins of v
    return with_arguments(node, [_in_theta(each, v, model) for each in node.args])


def _is_all_of(node: Any, v: Any) -> bool:
    """Whether it is v, in whatever shape."""
    while isinstance(node, cp.reshape | cp.transpose | index) and node.size == v.size:
        node = node.args[0]
    return node is v


def _is_zero(node: Any) -> bool:
    return node.is_constant() and not np.any(node.value)
