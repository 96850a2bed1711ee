"""Build the quadratic program of a statement: its canonical form, tied to the exact kernels.

cvxpy's canonical form has variables that stand for each function's margins, scores, values at
points, alpha, theta and intercepts, and variables of the statement's own. The first are all linear
in the unknowns of a `RationalFunction`. So the program's variables are

    y = (the unknowns of each function in turn, the statement's own variables),

and the canonical ones are x = `lift @ y`.
"""

from collections.abc import Callable
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from expfam_cvx._support.limits import require_memory
from expfam_cvx.certificate.exact_kkt import Numbers, QuadraticProgram
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Sample
from expfam_cvx.objectives import name_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact.arithmetic import is_semidefinite, product, times
from expfam_cvx.solvers.exact.rational_function import RationalFunction, needs_kernel
from expfam_cvx.solvers.exact.rational_problem import (
    IRRATIONAL,
    RationalProblem,
    has_rational_kernel,
)
from expfam_cvx.solvers.exact.typed_numbers import Reading, computed_numbers, typed_together
from expfam_cvx.statements.usage import NOWHERE, Usage

BYTES_PER_ENTRY = 100
"""A rough allowance for a Python object in the matrix of the pivots."""


def statement_obstacle(problem: Problem) -> str | None:
    """Why the primal, as it is stated, has no optimum in fractions; if it has none."""
    canonical = posed(problem).statement_loss.canonical
    name = name_of(problem.objective)
    whose = ["the model", *(f"further function {at + 1}" for at in range(len(canonical.further)))]
    functions = dict(zip(whose, canonical.functions, strict=True))
    if not canonical.is_quadratic:
        cones = [owner for owner, usage in functions.items() if usage.precision is None]
        cause = (
            f"The norm of {' and of '.join(cones)} makes a cone, since it is not just squared and "
            "added to the objective. "
        )
        return (
            f"{name} is not a quadratic or a linear program, so its optimum need not be rational. "
            f"{cause if cones else ''}exact takes such programs, and with digits= the built-in "
            "objectives too. Use solve."
        )
    for owner, usage in functions.items():
        is_model = usage is canonical
        kernel = problem.kernel if is_model else usage.sample.kernel
        is_rational = has_rational_kernel(problem) if is_model else usage.sample.kernel.is_rational
        if needs_kernel(usage) and not is_rational:
            return (
                f"The kernel {kernel!r}{'' if is_model else f' of {owner}'} {IRRATIONAL} "
                "A statement of your own needs a rational kernel, even for digits."
            )
        if usage.uses("theta") and RationalProblem(problem, usage.sample).features is None:
            return (
                f"{name} uses {'model.theta' if is_model else f'the theta of {owner}'}, and the "
                f"features of {kernel!r} are not known to be rational. Put the features into X and "
                "use Linear(), or use solve."
            )
    return None


class Written(NamedTuple):
    """The canonical form with its numbers as they were meant, and how many look rounded."""

    P: Numbers
    q: Numbers
    A: Numbers
    b: Numbers
    offset: fmpq
    n_rounded: int


class RationalStatement:
    """A quadratic or linear statement on some data."""

    def __init__(
        self,
        problem: Problem,
        reader: Callable[[Problem, Sample], RationalProblem] = RationalProblem,
    ) -> None:
        self.problem = problem
        self.canonical = posed(problem).statement_loss.canonical
        self.functions = [
            RationalFunction(reader(problem, usage.sample), usage)
            for usage in self.canonical.functions
        ]
        # At the worst, the pivots split each variable and each multiplier in two.
        size = 2 * (len(self.canonical.program.q) + len(self.canonical.program.b))
        count = sum(len(each.data.rows) for each in self.functions if each.usage.is_used)
        what = f"Exact arithmetic on {count:,} points of {name_of(problem.objective)}"
        require_memory(BYTES_PER_ENTRY * size**2, what, "Use solve.")

    @cached_property
    def written(self) -> Written:
        floats = self.canonical.program
        parts = floats.P.toarray(), floats.q, floats.A.toarray(), floats.b, [floats.offset]
        (P, q, A, b, offset), counts = zip(*map(self.read, parts), strict=True)
        return Written(P, q, A, b, offset[0], sum(counts))

    @cached_property
    def program(self) -> QuadraticProgram:
        """Over y. Its value lacks `written.offset`."""
        return QuadraticProgram(
            curved=partial(times, self.hessian),
            q=times(self.lift.T, self.written.q),
            A=product(self.written.A, self.lift),
            b=self.written.b,
            is_equation=self.canonical.program.is_equation,
            is_x_free=True,
        )

    @cached_property
    def hessian(self) -> Numbers:
        """P over y, proved positive semidefinite."""
        P = self.written.P
        mixed = np.flatnonzero((P.astype(bool) & ~np.eye(len(P), dtype=bool)).any(axis=0))
        has_convex_squares = (P == P.T).all() and (P.diagonal() >= 0).all()
        if not has_convex_squares or (len(mixed) and not is_semidefinite(P[np.ix_(mixed, mixed)])):
            raise InputError(
                "Taken exactly, the statement's quadratic form is not convex. If that is only "
                "rounding, write it with sum_squares."
            )
        hessian = product(self.lift.T, product(P, self.lift))
        for function, span in zip(self.functions, self.spans, strict=True):
            if function.usage.uses("norm"):  # the prior, p |theta|^2 / 2
                first = function.usage.columns("norm")[0]
                hessian[span, span] += P[first, first] * function.squared_norm
        return hessian

    @cached_property
    def lift(self) -> Numbers:
        """The matrix that takes y to the canonical variables."""
        size = len(self.canonical.program.q)
        of_functions = np.zeros((size, self.spans[-1].stop), dtype=object)
        is_own = np.ones(size, dtype=bool)
        for function, span in zip(self.functions, self.spans, strict=True):
            for columns, meaning in function.meanings():
                of_functions[columns, span] = meaning
                is_own[columns] = False
        return np.hstack([of_functions, np.eye(size, dtype=int)[:, is_own].astype(object)])

    @cached_property
    def spans(self) -> list[slice]:
        """Where each function is in y."""
        ends = accumulate((function.size for function in self.functions), initial=0)
        return [slice(*each) for each in pairwise(ends)]

    def thresholds(self, y: Numbers) -> Numbers:
        """The model's k intercepts, and then rho or else 0."""
        b = self.functions[0].intercepts(y[self.spans[0]])
        rho = self.lift[self.canonical.columns("rho")] @ y if self.canonical.uses("rho") else 0
        return np.append(b, rho) + fmpq(0)

    def pulls(self, x: Numbers, z: Numbers) -> Numbers:
        """Minus the Lagrangian's slope in each canonical variable."""
        written = self.written
        return -(written.q + times(written.P, x) + times(written.A.T, z))

    def multipliers(self, usage: Usage, pulls: Numbers) -> tuple[Numbers, Numbers]:
        """a, and the whole statement's pull, on each entry of one function."""

        def on_entries(of_copies: bool) -> Numbers:
            columns = usage.entry_columns(of_copies)
            return pulls[columns] * (columns != NOWHERE).astype(int)

        named = on_entries(of_copies=True)
        rest = on_entries(of_copies=False)
        factors = self.factors(usage)
        a = usage.gains.multipliers(named if self.canonical.is_margin_apart else rest, factors)
        return a, named + rest

    def factors(self, usage: Usage) -> Numbers:
        """Those by which `margin=` weighs one function's margins."""
        return self.read(usage.gains.factors)[0]

    def read(self, coefficients: Any, *more: Reading) -> tuple[Numbers, int]:
        """As `computed_numbers` does, which is told the data that a coefficient may be."""
        known = map(np.concatenate, zip(self._known, *more, strict=True))
        return computed_numbers(np.array(coefficients), *known)

    @property
    def readings(self) -> list[Reading]:
        """Of the functions' data, and of what the program has of `extra` and of the weights."""
        floats = self.canonical.program
        coefficients = np.concatenate([floats.P.data, floats.q, floats.A.data, floats.b])
        significands = np.frexp(np.abs(coefficients))[0]
        readings = [each for function in self.functions for each in function.data.readings]
        for values, typed in self._side_data:
            is_used = np.isin(np.frexp(np.abs(values))[0], significands)
            readings.append(Reading(values[is_used], typed[is_used]))
        return readings

    @cached_property
    def _side_data(self) -> list[Reading]:
        """Each column of floats in `extra`, where it is finite; and the weights."""
        sample = posed(self.problem).sample
        tables = [each for each in sample.extra.values() if each.dtype.kind == "f"]
        columns = [each for table in tables for each in table.reshape(len(table), -1).T]
        columns = [each[np.isfinite(each)].astype(float) for each in (*columns, sample.weights)]
        return [Reading(each, typed_together(each)) for each in columns]

    @cached_property
    def _known(self) -> Reading:
        readings = [*self._side_data, *self.functions[0].data.target_readings]
        for function in self.functions:
            if function.usage.reads("diagonal"):
                floats = function.usage.sample.of_data.diagonal
                readings.append(Reading(floats, function.data.gram.diagonal()[: len(floats)]))
        return Reading(*map(np.concatenate, zip(*readings, strict=True)))
