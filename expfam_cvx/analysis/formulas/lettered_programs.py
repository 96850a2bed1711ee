"""A lettered problem as a quadratic program, and what the user is shown of its unknowns.

As in `exact`, a built-in objective is solved through its dual, and a statement as it is written.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Indices, Mask
from expfam_cvx.analysis.formulas.lettered_statement import Compilation, LetteredStatement
from expfam_cvx.analysis.formulas.lettering import LetteredProblem, Lettering
from expfam_cvx.analysis.sparsity.states import levels_of
from expfam_cvx.certificate.exact_kkt import Numbers, QuadraticProgram
from expfam_cvx.expansion import CodedLayout
from expfam_cvx.problem import posed
from expfam_cvx.problem.conventions import public_entries, public_theta, to_rows
from expfam_cvx.problem.geometry import has_hyperplanes, is_ball, squared_lengths
from expfam_cvx.solvers.exact.arithmetic import as_fmpq, as_fmpqs, independent_rows, product, times
from expfam_cvx.solvers.exact.exact_solution import Fields, products_of, public_intercept
from expfam_cvx.solvers.exact.germs import Germ
from expfam_cvx.solvers.exact.parametric_pivoting import NoSolution
from expfam_cvx.solvers.exact.ranges import dual_thresholds, statement_thresholds
from expfam_cvx.solvers.exact.rational_dual import RationalDual
from expfam_cvx.solvers.exact.rational_problem import RationalProblem
from expfam_cvx.solvers.exact.solution_set import minimiser
from expfam_cvx.solvers.exact.stated_fields import named_fields

Status = Literal["optimal", "infeasible", "unbounded"]


@dataclass(frozen=True, eq=False)
class Surd:
    """factor √square, where each is a fraction or a germ."""

    factor: Any
    square: Any = 1
    sign: int = 1
    """That of the square's top and of its bottom, each of which gets a root of its own."""

    @classmethod
    def of(cls, factor: Any, square: Any) -> "Surd":
        """With all squares taken out of the root, as √t² is t or -t according to the place."""
        if not isinstance(square, Germ):
            return cls(factor, square)
        outside, inside = square.without_squares()
        return cls(factor * abs(outside), inside, inside.letter.sign(inside.bottom))


class Fitted(NamedTuple):
    """One function's data, and its `Fit`."""

    data: RationalProblem
    alpha: Numbers
    theta: Numbers | None
    b: Numbers

    def weights(self) -> Numbers | None:
        """Those of any explicit features. Unlike a Fraction, a formula can have their roots."""
        data = self.data
        if self.theta is not None:
            return self.theta
        if data.features is not None or data.monomials is None:
            return data.theta(self.alpha)
        factors = product(data.monomials_at(as_fmpqs(data.points)).T, self.alpha @ data.mixing)
        squares = np.array([[term.square] for term in data.monomials], dtype=object)
        return np.frompyfunc(Surd.of, 2, 1)(factors, as_fmpqs(squares))

    def identity(self) -> Numbers:
        """Numbers that are the same for two fits just if theta is, with or without features."""
        if self.theta is not None:
            return self.theta.ravel()
        return self.data.outputs(self.alpha @ self.data.mixing).ravel()

    def fields(self) -> Fields:
        layout = self.data.layout
        columns = 0 if layout.is_flat else slice(None)
        fields = {"alpha": self.alpha[:, columns], "intercept": public_intercept(layout, self.b)}
        weights = self.weights()
        return fields if weights is None else fields | {"theta": weights[:, columns]}


class LetteredProgram(ABC):
    """It holds at the place where the letter was when it was made."""

    program: QuadraticProgram
    hessian: Numbers
    data: RationalProblem
    """The model's."""
    has_rho: bool
    asked: Any
    """The margin that is asked of a row, where that is not rho."""

    def __init__(self, lettering: Lettering) -> None:
        self.problem = lettering.problem

    @abstractmethod
    def thresholds(self, unknowns: Numbers) -> Numbers:
        """The public intercepts, and then rho."""

    @abstractmethod
    def multipliers(self, unknowns: Numbers) -> Numbers:
        """a."""

    @abstractmethod
    def proved_value(self, unknowns: Numbers) -> Any:
        """The user's optimal value, once the unknowns are seen to be optimal."""

    @abstractmethod
    def failure(self, ray: Numbers) -> Status:
        """Why the user's program has no optimum, given a ray that proves as much."""

    @abstractmethod
    def fits(self, unknowns: Numbers) -> list[Fitted]:
        """The model's, and then those of any further functions."""

    def parts(self, unknowns: Numbers) -> dict[str, Numbers]:
        """Affine functions of the unknowns, by the name of what is not unique if they vary."""
        thresholds = self.thresholds(unknowns)
        a = self.multipliers(unknowns)
        return {"intercept": thresholds[:-1], "rho": thresholds[-1:], "dual_alpha": a.ravel()}

    def unseen(self) -> list[str]:
        """What is not unique in a way that the program has no unknown for."""
        return []

    def levels(self, unknowns: Numbers) -> Indices:
        """Whether each entry of `dual_alpha` is inactive, free or bound."""
        a = self.multipliers(unknowns)
        levels = levels_of(a != 0, self._is_capped(a))
        return public_entries(self.problem, levels.astype(float)).astype(np.intp)

    def fields(self, unknowns: Numbers, fits: list[Fitted]) -> Fields:
        """The numbers of an `Answer`, but for its value and its ranges."""
        problem = self.problem
        data, alpha, theta, b = fits[0]
        rho = self.thresholds(unknowns)[-1]
        code = data.layout.code if isinstance(data.layout, CodedLayout) else None
        squares = squared_lengths(products_of(data, alpha, theta), code)
        weights = fits[0].weights()
        fields = {
            "theta": None if weights is None else public_theta(problem, weights),
            "intercept": public_intercept(data.layout, b),
            "rho": rho if self.has_rho else None,
            "primal_alpha": to_rows(problem, alpha),
            "dual_alpha": public_entries(problem, self.multipliers(unknowns)),
            "norm": Surd.of(1, squares[0]),
        }
        if is_ball(problem):
            fields["radius"] = Surd.of(1, max(squares[0] - 2 * rho, 0))
        elif code is not None and len(code) == 2 and has_hyperplanes(problem):
            of_normal = squares[1:].reshape(2, 2)[0, 1]
            asked = rho if self.has_rho else self.asked
            fields["geometric_margin"] = Surd.of(asked, 1 / of_normal) if of_normal else None
        return fields

    def _is_capped(self, a: Numbers) -> Mask | None:
        return None


class DualProgram(LetteredProgram):
    def __init__(self, lettering: Lettering) -> None:
        super().__init__(lettering)
        self.data = LetteredProblem(lettering, self.problem)
        self._dual = RationalDual(self.data)
        self.program = self._dual.program
        self.hessian = self._dual.hessian_block(np.arange(self._dual.size))
        self.has_rho = self.problem.y is None or self._dual.total is not None
        self.asked = as_fmpq(self.data.structure.linear)

    def thresholds(self, unknowns: Numbers) -> Numbers:
        return dual_thresholds(self._dual, unknowns)

    def multipliers(self, unknowns: Numbers) -> Numbers:
        return self._dual.multipliers(self._z(unknowns))

    def proved_value(self, unknowns: Numbers) -> Any:
        return self._dual.as_stated(self.program.proved_value(unknowns))

    def failure(self, ray: Numbers) -> Status:
        """A dual that rises for ever refutes the primal. An infeasible one leaves it unbounded."""
        return "infeasible" if self._z(ray).any() else "unbounded"

    def fits(self, unknowns: Numbers) -> list[Fitted]:
        b = self._dual.thresholds(self.program.split(unknowns)[1])[:-1]
        return [Fitted(self.data, self._dual.alpha(self._z(unknowns)), None, b)]

    def _is_capped(self, a: Numbers) -> Mask:
        return self._dual.is_capped(a)

    def _z(self, unknowns: Numbers) -> Numbers:
        return self.program.split(unknowns)[0].reshape(self._dual.shape)


class StatedProgram(LetteredProgram):
    def __init__(self, lettering: Lettering, compilation: Compilation) -> None:
        super().__init__(lettering)
        self._statement = statement = LetteredStatement(lettering, compilation)
        self.data = statement.functions[0].data
        self.program = statement.program
        self.hessian = statement.hessian
        self.has_rho = self.problem.y is None or statement.canonical.uses("rho")
        self.asked = 1

    def thresholds(self, unknowns: Numbers) -> Numbers:
        return statement_thresholds(self._statement, unknowns)

    def multipliers(self, unknowns: Numbers) -> Numbers:
        statement = self._statement
        a, _ = statement.multipliers(statement.canonical, self._pulls(unknowns))
        return a[: len(posed(self.problem).rows)]

    def proved_value(self, unknowns: Numbers) -> Any:
        return self.program.proved_value(unknowns) + self._statement.written.offset

    def failure(self, ray: Numbers) -> Status:
        """The objective may fall along a ray although no point is feasible, so that is asked."""
        A = self.program.A
        b = self.program.b
        at = self.program.is_equation
        try:
            minimiser(None, 0 * self.program.q, np.vstack([A, -A[at]]), np.append(b, -b[at]))
        except NoSolution:
            return "infeasible"
        return "unbounded"

    def parts(self, unknowns: Numbers) -> dict[str, Numbers]:
        statement = self._statement
        named = named_fields(statement, unknowns)
        parts = {}
        for at, function in enumerate(statement.functions):
            own = unknowns[statement.spans[at]]
            # theta stays as it is just if the change is null for the form of |theta|^2.
            theta = times(function.squared_norm, own)
            if at:
                parts[f"function {at}"] = np.append(theta, function.intercepts(own))
            else:
                parts["theta"] = theta
        parts |= super().parts(unknowns)
        if statement.canonical.uses("alpha"):
            parts["primal_alpha"] = named["_stated"]["x"][statement.canonical.columns("alpha")]
        parts |= {f"variable {name}": each for name, each in named["variables"].items()}
        parts |= {f"multiplier {name}": each for name, each in named["multipliers"].items()}
        return parts

    def unseen(self) -> list[str]:
        """Without a prior, nothing holds a part of theta that lies outside the span of the rows."""
        names = []
        for at, function in enumerate(self._statement.functions):
            data = function.data
            usage = function.usage
            if usage.is_used and not (usage.precision or usage.uses("theta", "alpha")):
                explicit = data.monomials if data.features is None else data.features.T
                if explicit is not None and len(independent_rows(data.gram)) < len(explicit):
                    names.append(f"function {at}" if at else "theta")
        return names

    def fields(self, unknowns: Numbers, fits: list[Fitted]) -> Fields:
        named = named_fields(self._statement, unknowns)
        is_extended = self._statement.canonical.is_extended
        return super().fields(unknowns, fits) | {
            "variables": named["variables"],
            "multipliers": named["multipliers"],
            "functions": dict(enumerate(each.fields() for each in fits if is_extended)),
        }

    def fits(self, unknowns: Numbers) -> list[Fitted]:
        statement = self._statement
        pulls = self._pulls(unknowns)
        fits = []
        for function, span in zip(statement.functions, statement.spans, strict=True):
            _, pull = statement.multipliers(function.usage, pulls)
            fits.append(Fitted(function.data, *function.fit(unknowns[span], pull)))
        return fits

    def _pulls(self, unknowns: Numbers) -> Numbers:
        y, z = self.program.split(unknowns)
        return self._statement.pulls(times(self._statement.lift, y), z)
