"""A statement with no kernel in it: what it uses, and its cone program."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp
from cvxpy.atoms.affine.sum import Sum
from cvxpy.atoms.elementwise.power import Power

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.warning import muted_libraries
from expfam_cvx.errors import InputError
from expfam_cvx.losses.conic import ConeProgram
from expfam_cvx.losses.conic.cones import cones_of
from expfam_cvx.losses.general.broadcasting import written_by
from expfam_cvx.losses.general.convexity import cvxpy_problem_of
from expfam_cvx.objectives import Model, Writer
from expfam_cvx.spaces import Sample

LONG_STEP = 2.0**200
"""A difference over this step is an affine function's slope, with no rounding from its constant."""
_NAMES = {
    "margins": "margins",
    "scores": "_own_scores",
    "norm": "_norm",
    "theta": "_feature_weights",
    "alpha": "alpha",
    "b": "b",
    "rho": "rho",
    "a": "a",
}
"""The variables of an abstract model, and its attributes that hold them."""


class Canonical:
    """A statement over an abstract `Model`, in which the margins, theta and so on are unrelated."""

    def __init__(self, sample: Sample, write: Writer) -> None:
        self.model = Model(sample)
        self.written = written_by(write, self.model)
        self._problem = cvxpy_problem_of(self.written, self.model)
        if self.reads("coefficients") and not self.reads("theta"):
            self._read_coefficients(has_features=sample.space.features is not None)
        present = {variable.id for variable in self._problem.variables()}
        made: dict[str, Any] = {
            name: vars(self.model).get(attribute) for name, attribute in _NAMES.items()
        }
        self.variables: dict[str, cp.Variable] = {
            name: each for name, each in made.items() if getattr(each, "id", None) in present
        }
        """Those of the model that the statement uses. "scores" are each row's own class's."""

    def uses(self, *names: str) -> bool:
        return any(name in self.variables for name in names)

    def reads(self, attribute: str) -> bool:
        return attribute in vars(self.model)

    @cached_property
    def gain(self) -> float:
        """The factor on the margins in `margin=`, whose multiplier dual_alpha is; otherwise 1."""
        constraint, margins = self.written.margin, self.variables.get("margins")
        expression: Any = getattr(constraint, "expr", None)
        if margins is None or expression is None or not expression.is_affine():
            return 1.0
        zeros = {id(each): cp.Constant(np.zeros(each.shape)) for each in expression.variables()}
        ones = zeros | {id(margins): cp.Constant(np.full(margins.shape, LONG_STEP))}
        at_zero, at_one = (expression.tree_copy(values).value for values in (zeros, ones))
        factors = np.abs(np.ravel(at_one - at_zero)) / LONG_STEP
        is_uniform = len(factors) == margins.size and np.ptp(factors) == 0 < factors[0]
        return float(factors[0]) if is_uniform else 1.0

    @property
    def program(self) -> ConeProgram:
        return self._compiled[0]

    def columns(self, name: str) -> Indices:
        """Where the entries of one of `variables` are in x, in its shape."""
        variable = self.variables[name]
        first = self._compiled[1][variable.id]
        return np.arange(first, first + variable.size).reshape(variable.shape, order="F")

    @cached_property
    def variable_sizes(self) -> Indices:
        """For each entry of x, the size of the variable that it is part of."""
        sizes = np.diff([*sorted(self._compiled[1].values()), len(self.program.q)])
        return sizes.repeat(sizes)

    @cached_property
    def precision(self) -> float | None:
        """p, if |theta| enters only as the term p |theta|^2 / 2; 0 if not at all; else None."""
        if not self.uses("norm"):
            return 0.0
        first = self.columns("norm")[0]
        return None if self.program.A[:, [first]].nnz else float(self.program.P[first, first])

    def unpack(self, x: Floats, z: Floats) -> None:
        """Give the statement's own variables and constraints their values, as cvxpy would."""
        found = SimpleNamespace(status="Solved", x=x, z=z, obj_val=0, solve_time=0, iterations=0)
        with np.errstate(all="ignore"):
            self._problem.unpack(self._compiled[2](found))

    @cached_property
    def _compiled(self) -> tuple[ConeProgram, dict[int, int], Callable[[Any], Any]]:
        try:
            with muted_libraries():  # cvxpy warns of which back end it compiles with
                data, chain, inverse = self._problem.get_problem_data(cp.CLARABEL, solver_opts={})
        except (cp.error.ParameterError, ValueError) as error:
            raise InputError(f"cvxpy cannot read the statement: {error}") from None
        q, offset = data["c"], float(np.sum(inverse[-1][cp.settings.OFFSET]))
        P = data.get("P", sp.csr_array((len(q), len(q))))
        program = ConeProgram(P, q, data["A"], data["b"], cones_of(data["dims"]), offset)
        program.A.eliminate_zeros()
        if not np.isfinite(program.b).all():
            raise InputError("The statement has an infinite bound. Leave that constraint out.")
        columns = data[cp.settings.PARAM_PROB].var_id_to_col
        return program, columns, partial(chain.invert, inverse_data=inverse)

    def _read_coefficients(self, has_features: bool) -> None:
        """If only their length counts, they are |theta|. Otherwise they must be theta itself."""
        coefficients, written = self.model.coefficients, self.written
        parts = self._problem.objective, *self._problem.constraints
        is_length = not any(any(_bare_uses(part, coefficients)) for part in parts)
        if not (is_length or has_features):
            raise InputError(
                "Without explicit features, model.coefficients are in an arbitrary basis, where "
                "only their length has a meaning. Use model.alpha, or model.squared_norm."
            )
        if is_length and has_features:
            norm = {id(coefficients): self.model._norm}

            def over_norm(part: Any) -> Any:
                return None if part is None else part.tree_copy(norm)

            named = {name: getattr(written, name) for name in ("minimize", "maximize", "margin")}
            self.written = replace(
                written,
                subject_to=list(map(over_norm, written.subject_to)),
                **{name: over_norm(part) for name, part in named.items()},
            )
            self._problem = cvxpy_problem_of(self.written)


def _bare_uses(node: Any, variable: Any) -> Iterator[bool]:
    """True for each use of `variable` other than in its Euclidean length."""
    is_length = isinstance(node, cp.quad_over_lin) or (isinstance(node, cp.Pnorm) and node.p == 2)
    is_whole = getattr(node, "axis", None) is None  # the lengths of rows depend on the basis
    if isinstance(node, Sum) and isinstance(node.args[0], Power) and node.args[0].p.value == 2:
        node, is_length = node.args[0], True
    for argument in node.args:
        if argument is variable:
            yield not (is_length and is_whole)
        yield from _bare_uses(argument, variable)
