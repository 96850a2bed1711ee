"""Maximum likelihood, whose optimum may not exist, and whose theta need not be unique.

Without a prior the Hessian in theta may be singular. So the unknowns are the margins of as many
entries as are independent, in which it is definite. The search and the proof are those of
`likelihood`. Whether there is an optimum at all is decided in fractions.
"""

from contextlib import suppress
from functools import cached_property

import numpy as np
from flint import arb

from expfam_cvx.certificate.exact_kkt import QuadraticProgram
from expfam_cvx.errors import ExpfamError, NoOptimumError
from expfam_cvx.kernels import balls
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact.arithmetic import (
    Numbers,
    as_fmpqs,
    independent_rows,
    product,
    times,
    whole,
)
from expfam_cvx.solvers.exact.digits.ball_algebra import Inverse, Unproved, largest
from expfam_cvx.solvers.exact.digits.likelihood import Likelihood, by_blocks, radius
from expfam_cvx.solvers.exact.exact_solution import Fields, public_fields
from expfam_cvx.solvers.exact.program_pivoting import bordered, solve_program


class NoPrior(Likelihood):
    """x is the margins of a basis of the entries. They fix all others, and the shortest theta."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._features = self._spanning_features()
        self._design = np.hstack([self.layout.design(self._features, self.every), self.links])
        self._basis = independent_rows(self._design)
        self.x = self.rough.flat[self._basis]

    def in_balls(self) -> Fields:
        data = self.data
        layout = self.layout
        basis = self._basis
        is_span_known = data.is_rational or posed(data.problem).base_kernel.is_strictly_pd
        if not (is_span_known or data.is_definite()):
            raise Unproved  # that the kernel can express any function of the distinct points
        if len(basis) == len(self.every) or (not data.is_rational and self._is_separated):
            raise self._no_optimum()
        gram = data.inner_products(self.every, basis)
        system = balls.as_matrix(bordered(gram[basis], self.links[basis]))
        expansion = balls.entries(system.inv())[:, : len(basis)]  # from x to c and b
        self._map = balls.product(np.hstack([gram, self.links]), expansion)
        try:
            x = self._optimum()
        except (Unproved, ZeroDivisionError):
            if self._is_separated:
                raise self._no_optimum() from None
            raise
        margins = self.margins(x)
        c = np.zeros(layout.shape, dtype=object)
        c.flat[basis], b = np.split(balls.product(expansion, x[:, None])[:, 0], [len(basis)])
        alpha = self._shortest(layout.alpha_of(c))
        value = self.objective(x, margins)
        return public_fields(data, self.multipliers(margins), alpha, self.intercepts(b), value)

    def margins(self, x: Numbers) -> Numbers:
        return balls.product(self._map, x[:, None]).reshape(self.layout.shape)

    def step(self, margins: Numbers, error: arb) -> Numbers:
        if (self.margins(self.x) > 0).all():  # x itself separates the classes
            raise self._no_optimum()
        gradient, inverse = self._derivatives(margins)
        return inverse.times(-gradient)[:, 0]

    def _optimum(self) -> Numbers:
        """Balls that hold the optimal x."""
        with suppress(ZeroDivisionError):
            self.descend()
        gradient, inverse = self._derivatives(self.margins(self.x))
        stretch = inverse.norm().sqrt()  # from H's norm to the Euclidean one
        reach = 2 * stretch * largest(np.abs(self._map).sum(axis=1))
        return self.x + stretch * radius(stretch * np.abs(gradient).sum(), reach)

    def _derivatives(self, margins: Numbers) -> tuple[Numbers, Inverse]:
        gradient = -balls.product(self._map.T, self.multipliers(margins).reshape(-1, 1))
        hessian = balls.product(self._map.T, by_blocks(self.curvatures(margins), self._map))
        return gradient, Inverse(hessian)

    def _shortest(self, alpha: Numbers) -> Numbers:
        """Of all the expansions of one theta, the one that `solve` returns."""
        span = self.data.gram[:, independent_rows(self._features)]
        normal = balls.as_matrix(balls.product(span.T, span))
        weights = normal.solve(balls.as_matrix(balls.product(span.T, alpha)))
        return balls.product(span, balls.entries(weights))

    def _spanning_features(self) -> Numbers:
        """Rational features that express the same functions on the patterns as the kernel."""
        data = self.data
        if data.kernel is None:
            return as_fmpqs(data.points)
        if not data.is_rational:
            return data.indicators()
        if not data.monomials or len(data.monomials) > len(data.points):
            return data.in_fractions().gram
        features = data.monomials_at(as_fmpqs(data.points))
        features[:, [term.square == 0 for term in data.monomials]] = 0
        return features

    @cached_property
    def _is_separated(self) -> bool:
        """There is an optimum just if positive multipliers make the design cancel (Stiemke).

        So find the a = 1 + x, with x >= 0, that leaves the least of it, in fractions.
        """
        design = whole(self._design).numerators
        gram = product(design, design.T)
        program = QuadraticProgram(
            curved=lambda x: times(gram, x),
            q=gram.sum(axis=1),
            A=np.zeros((0, len(gram)), dtype=int),
            b=np.zeros(0, dtype=object),
            is_equation=np.zeros(0, dtype=bool),
        )
        least = program.proved_value(solve_program(program, whole(gram))) + gram.sum() / 2
        return bool(least > 0)

    def _no_optimum(self) -> ExpfamError:
        return self.refusal or NoOptimumError(
            "Taken exactly, the classes are separated: along one direction no margin falls and "
            "some rise, so the likelihood has no maximum. Use MAP, whose prior keeps the "
            "weights finite."
        )
