"""Build the quadratic program of a statement: its canonical form, tied to the exact kernel.

cvxpy's canonical form has variables that stand for the model's margins, scores, alpha, theta and
intercepts, and variables of the statement's own. The first are all linear in the weights w of some
`basis` and in the free intercepts. So the program's variables are

    y = (w, the free intercepts, the statement's own variables),

and the canonical ones are `lift @ y`. The prior, a multiple of |theta|^2, is a quadratic form in w.
"""

from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.limits import require_memory
from expfam_cvx.certificate.exact_kkt import Numbers, QuadraticProgram
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import name_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact.arithmetic import independent_rows, is_semidefinite, product, times
from expfam_cvx.solvers.exact.rational_problem import RationalProblem, kernel_obstacle
from expfam_cvx.solvers.exact.typed_numbers import computed_numbers

BYTES_PER_ENTRY = 100
"""A rough allowance for a Python object in the matrix of the pivots."""


def statement_obstacle(problem: Problem) -> str | None:
    """Why the primal, as it is stated, has no optimum in fractions; if it has none."""
    canonical = posed(problem).statement_loss.canonical
    name = name_of(problem.objective)
    if not canonical.is_quadratic:
        return (
            f"{name} is not a quadratic or a linear program, so its optimum need not be rational. "
            "exact takes such programs, and with digits= the built-in objectives too. Use solve."
        )
    if reason := kernel_obstacle(problem):
        return f"{reason} A statement of your own needs a rational kernel, even for digits."
    if canonical.uses("theta") and RationalProblem(problem).features is None:
        return (
            f"{name} uses model.theta, and the features of {problem.kernel!r} are not known to be "
            "rational. Put the features into X and use Linear(), or use solve."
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

    def __init__(self, problem: Problem) -> None:
        self.data = RationalProblem(problem)
        self.layout = self.data.layout
        self.canonical = posed(problem).statement_loss.canonical
        # At the worst, the pivots split each variable and each multiplier in two.
        size = 2 * (len(self.canonical.program.q) + len(self.canonical.program.b))
        what = f"Exact arithmetic on {len(self.data.rows):,} rows of {name_of(problem.objective)}"
        require_memory(BYTES_PER_ENTRY * size**2, what, "Use solve.")

    @cached_property
    def written(self) -> Written:
        floats = self.canonical.program
        parts = floats.P.toarray(), floats.q, floats.A.toarray(), floats.b, [floats.offset]
        readings = [computed_numbers(np.array(part), *self._known) for part in parts]
        (P, q, A, b, offset), counts = zip(*readings, strict=True)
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
        # cvxpy makes no negative square, so only variables in mixed products can spoil convexity.
        mixed = np.flatnonzero((P.astype(bool) & ~np.eye(len(P), dtype=bool)).any(axis=0))
        if (P != P.T).any() or (len(mixed) and not is_semidefinite(P[np.ix_(mixed, mixed)])):
            raise InputError(
                "Taken exactly, the statement's quadratic form is convex only to within rounding. "
                "Write it with sum_squares."
            )
        hessian = product(self.lift.T, product(P, self.lift))
        hessian[: self._n_weights, : self._n_weights] += self._precision * self._norm
        return hessian

    @cached_property
    def lift(self) -> Numbers:
        """The matrix that takes y to the canonical variables."""
        canonical = self.canonical
        size = len(canonical.program.q)
        n_weights = self._n_weights
        of_model = np.zeros((size, n_weights + self._intercept_axes.shape[1]), dtype=object)
        is_own = np.ones(size, dtype=bool)
        for meaning, (on_w, on_b) in self._meanings().items():
            for name in filter(canonical.uses, (meaning, f"named {meaning}")):
                at = canonical.columns(name).ravel()
                of_model[at, :n_weights] = on_w
                of_model[at, n_weights:] = on_b
                is_own[at] = False
        return np.hstack([of_model, np.eye(size, dtype=int)[:, is_own].astype(object)])

    def _meanings(self) -> dict[str, tuple[Any, Any]]:
        """How each quantity of the model depends on w, and on the free intercepts."""
        uses = self.canonical.uses
        rivals = self.layout.shape[1]
        axes = self._intercept_axes
        with_own = uses("scores")
        on_w = self.layout.on_weights(self.basis, of_alpha=not self.is_in_theta, with_own=with_own)
        on_b = self.layout.on_intercepts(with_own=with_own) @ axes
        meanings: dict[str, tuple[Any, Any]] = {
            "margins": (np.vstack(list(on_w[:, :rivals])), np.vstack(list(on_b[:, :rivals]))),
            "b": (0, axes),
            "norm": (0, 0),  # `hessian` adds the prior itself, which has no rational root
        }
        if with_own:
            meanings["scores"] = on_w[:, rivals], on_b[:, rivals]
        if uses("alpha") or uses("theta"):
            name = "theta" if self.is_in_theta else "alpha"
            meanings[name] = np.eye(self._n_weights, dtype=object), 0
        if uses("alpha") and uses("theta"):
            assert self.data.features is not None
            meanings["theta"] = np.kron(self.data.features.T, self.data.mixing.T), 0
        return meanings

    @property
    def is_in_theta(self) -> bool:
        """Whether w is theta. Otherwise it is alpha, on some of the patterns."""
        return self.canonical.uses("theta") and not self.canonical.uses("alpha")

    @cached_property
    def basis(self) -> Numbers:
        """The functions that w weighs, at the patterns: features, or columns of K."""
        if self.is_in_theta:
            assert self.data.features is not None
            return self.data.features
        return self.data.gram[:, self._patterns]

    def weights(self, y: Numbers) -> Numbers:
        """Those of `basis`, with a column for each of theta's."""
        w = y[: self._n_weights].reshape(self.basis.shape[1], -1)
        return w if self.is_in_theta else w @ self.data.mixing

    def thresholds(self, y: Numbers) -> Numbers:
        """The k intercepts, and then rho or else 0."""
        axes = self._intercept_axes
        b = axes @ y[self._n_weights : self._n_weights + axes.shape[1]]
        rho = self.lift[self.canonical.columns("rho")] @ y if self.canonical.uses("rho") else 0
        return np.append(b, rho) + fmpq(0)

    def multipliers(self, unknowns: Numbers) -> tuple[Numbers, Numbers]:
        """a, and the whole statement's pull, on each margin and then on each row's own score.

        The pull on a canonical variable is minus the Lagrangian's slope in it.
        """
        canonical = self.canonical
        written = self.written
        rivals = self.layout.shape[1]
        y, z = self.program.split(unknowns)
        on_columns = -(written.q + times(written.P, times(self.lift, y)) + times(written.A.T, z))

        def on_entries(prefix: str) -> Numbers:
            pull = np.full(canonical.gains.factors.shape, fmpq(0))
            for name, place in (("margins", slice(rivals)), ("scores", slice(rivals, None))):
                if canonical.uses(prefix + name):
                    pull[:, place] = on_columns[canonical.columns(prefix + name)]
            return pull

        named = on_entries("named ")
        rest = on_entries("")
        factors = computed_numbers(canonical.gains.factors, *self._known)[0]
        a = canonical.gains.multipliers(named if canonical.is_margin_apart else rest, factors)
        return a, named + rest

    @cached_property
    def _known(self) -> tuple[Floats, Numbers]:
        """The model's data that a coefficient may be, as floats and as they were meant."""
        data = self.data
        sample = posed(data.problem).sample
        pairs = [(sample.weights, data.weights)]
        if sample.targets is not None:
            pairs.append((sample.targets, data.targets[sample.rows]))
        if self.canonical.reads("diagonal"):
            pairs.append((sample.diagonal, data.gram.diagonal()))
        floats, meant = zip(*pairs, strict=True)
        return np.concatenate(floats), np.concatenate(meant)

    @cached_property
    def _patterns(self) -> Indices:
        """All of them if the statement speaks of alpha. Otherwise independent ones will do."""
        gram = self.data.gram
        if self.canonical.uses("alpha") or not gram.any():
            return np.arange(len(gram))
        return independent_rows(gram)

    @property
    def _n_weights(self) -> int:
        of_alpha, of_theta = self.data.mixing.shape
        return self.basis.shape[1] * (of_theta if self.is_in_theta else of_alpha)

    @property
    def _precision(self) -> fmpq:
        """p, in the term p |theta|^2 / 2."""
        if not self.canonical.uses("norm"):
            return fmpq(0)
        first = self.canonical.columns("norm")[0]
        return self.written.P[first, first]

    @property
    def _norm(self) -> Numbers:
        """|theta|^2 as a quadratic form in w."""
        if self.is_in_theta:
            return np.eye(self._n_weights, dtype=object)
        return np.kron(self.basis[self._patterns], self.data.mixing @ self.data.mixing.T)

    @property
    def _intercept_axes(self) -> Numbers:
        """The k intercepts in terms of the free ones, of which there may be none."""
        axes = self.layout.zero_sum_axes()
        return axes if self.data.problem.intercept else axes[:, :0]
