"""All the optima of a quadratic program, as a polyhedron around one of them.

In a convex quadratic program, any optimal multipliers go with every optimal x, and Px is the same
for them all (Mangasarian, "A simple characterization of solution sets of convex programs", 1988).
So once one optimum is known, the optimality conditions are linear. Each question about the
polyhedron that they describe is another small program, which is solved and checked as any is.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from flint import fmpq

from expfam_cvx._support.arrays import Mask
from expfam_cvx.certificate.exact_kkt import Numbers, QuadraticProgram
from expfam_cvx.solvers.exact.arithmetic import null_space, product, times, whole
from expfam_cvx.solvers.exact.germs import least, plain, searching
from expfam_cvx.solvers.exact.parametric_pivoting import NoSolution
from expfam_cvx.solvers.exact.program_pivoting import solve_program

Affine = Callable[[Numbers], Any]
"""An affine function of the unknowns, whose value is a number or an array."""


@dataclass(frozen=True, eq=False)
class SolutionSet:
    """The unknowns `point + u @ directions`, for each u with `limits @ u <= room`. 0 is one."""

    point: Numbers
    directions: Numbers
    limits: Numbers
    room: Numbers

    @classmethod
    def of_x(cls, program: QuadraticProgram, unknowns: Numbers, hessian: Numbers) -> Self:
        """Every optimal x, with the multipliers of one optimum."""
        is_x = np.arange(len(unknowns)) < len(program.q)
        return cls._around(program, unknowns, is_x, np.vstack([hessian, -program.A]))

    @classmethod
    def of_multipliers(cls, program: QuadraticProgram, unknowns: Numbers) -> Self:
        """All optimal multipliers, with the x of one optimum."""
        is_multiplier = np.arange(len(unknowns)) >= len(program.q)
        rates = np.vstack([program.A.T, np.zeros((len(program.b),) * 2, dtype=int)])
        return cls._around(program, unknowns, is_multiplier, rates)

    @classmethod
    def _around(
        cls, program: QuadraticProgram, unknowns: Numbers, is_moving: Mask, rates: Numbers
    ) -> Self:
        """`rates` say how all the gradients depend on the side that moves."""
        gradients = program.gradients(unknowns, program.curved(program.split(unknowns)[0]))
        can_rise = program.can_rise(unknowns)
        can_fall = program.can_fall(unknowns)

        # The side's own gradients stay as they are, so an unknown that has one stays on its bound.
        # On the other side, an unknown that could go either way needs its gradient to stay zero.
        is_loose = is_moving & (gradients == 0)
        is_level = is_moving | (can_rise & can_fall)
        basis = null_space(rates[np.ix_(is_level, is_loose[is_moving])])
        directions = np.zeros((len(basis), len(unknowns)), dtype=object)
        directions[:, is_loose] = basis

        # The other gradients must keep their signs, and the unknowns that move their bounds.
        signs = np.where(can_rise[~is_level], 1, -1).astype(object)
        of_gradients = product(rates[~is_level], directions[:, is_moving].T)
        is_bounded = is_loose & ~program.is_free
        limits = [-signs[:, None] * of_gradients, -directions.T[is_bounded]]
        room = [signs * gradients[~is_level], unknowns[is_bounded]]
        if program.caps is not None:
            capped = np.flatnonzero(is_loose[: len(program.q)])
            limits.append(directions.T[capped])
            room.append(program.caps[capped] - unknowns[capped])
        return cls(unknowns, directions, *_tightest(np.vstack(limits), np.concatenate(room)))

    def slopes(self, of: Affine) -> Numbers:
        """How each entry of a function depends on u, as a row."""
        now = np.ravel(of(self.point))
        changes = [np.ravel(of(self.point + each)) - now for each in self.directions]
        return np.array(changes, dtype=object).reshape(len(changes), len(now)).T

    def ends(self, of: Affine) -> Numbers:
        """A row (least, greatest) for each entry of a function. An end may be infinite."""
        pairs = zip(np.ravel(of(self.point)), self.slopes(of), strict=True)
        ends = [[self._end(now, slope, side) for side in (-1, 1)] for now, slope in pairs]
        return np.array(ends, dtype=object)

    def within_hull(self) -> Self:
        """The same set, with only the directions in which it has some width.

        A limit that can be loosened at all can be loosened from here, together with all others that
        can. The rest are equations in disguise.
        """
        tight = self.limits[self.room == 0]
        count, size = tight.shape
        if not count:
            return self
        # Maximise the sum of s, subject to tight @ u + s <= 0 and s <= 1, with s >= 0.
        unit = np.eye(count, dtype=int)
        zeros = np.zeros_like(tight)
        A = np.block([[tight, unit], [zeros, unit], [zeros, -unit]])
        b = np.repeat([0, 1, 0], count)
        s = minimiser(None, np.repeat([0, -1], [size, count]), A, b)[size:]
        return self._along(null_space(tight[s == 0]))

    def at_middle(self, of: Affine) -> Self:
        """The part in which each entry of a function, in turn, is in the middle of its range.

        A range with one end has that for its middle, and one with none has 0.
        """
        part = self
        for entry in range(np.size(of(self.point))):
            slope = part.slopes(of)[entry]
            if slope.any():
                now = np.ravel(of(part.point))[entry]
                ends = [part._end(now, slope, side) for side in (-1, 1)]
                ends = [end for end in ends if not isinstance(end, float)]
                step = (sum(ends) / len(ends) if ends else 0) - now
                A = np.vstack([part.limits, slope, -slope])
                u = minimiser(None, 0 * slope, A, np.append(part.room, [step, -step]))
                part = part._moved(u)._along(null_space(slope[None])).within_hull()
        return part

    def central(self, of: Affine, weights: Numbers) -> Numbers:
        """The unknowns that make the weighted squares of a function least, moved off the rim.

        On the rim an unknown would meet a bound that other optima leave. The set must be
        `within_hull`, so that it has an inside.
        """
        slopes = self.slopes(of)
        if not slopes.any():
            return self.point
        weighted = slopes.T * weights
        hessian = product(weighted, slopes)
        q = times(weighted, np.ravel(of(self.point)))
        shortest = self._moved(minimiser(hessian, q, self.limits, self.room))
        tight = self.limits[shortest.room == 0]
        if not len(tight):
            return shortest.point
        inward = minimiser(hessian, 0 * q, tight, np.full(len(tight), -1))
        rates = times(self.limits, inward)
        steps = shortest.room[rates > 0] / rates[rates > 0]
        return shortest._moved(inward * (least(steps) / 2 if len(steps) else 1)).point

    def _end(self, now: Any, slope: Numbers, side: int) -> Any:
        if not slope.any():
            return now
        try:
            return now + slope @ minimiser(None, -side * slope, self.limits, self.room)
        except NoSolution:
            return side * math.inf

    def _moved(self, u: Numbers) -> Self:
        point = self.point + times(self.directions.T, u)
        return replace(self, point=point, room=self.room - times(self.limits, u))

    def _along(self, basis: Numbers) -> Self:
        """The part in which u is a combination of some rows."""
        limits, room = _tightest(product(self.limits, basis.T), self.room)
        return replace(self, directions=product(basis, self.directions), limits=limits, room=room)


def _tightest(limits: Numbers, room: Numbers) -> tuple[Numbers, Numbers]:
    """One of each limit that is not zero. All the rows of a class bound its intercept alike."""
    alike: dict[tuple[str, ...], list[int]] = {}
    with searching(limits):
        for at in np.flatnonzero(limits.any(axis=1)).tolist():
            alike.setdefault(tuple(map(str, limits[at] + fmpq(0))), []).append(at)
    firsts = [rows[0] for rows in alike.values()]
    return limits[firsts], np.array([least(room[rows]) for rows in alike.values()], dtype=object)


def minimiser(hessian: Numbers | None, q: Numbers, A: Numbers, b: Numbers) -> Numbers:
    """A proved minimiser of u'Pu / 2 + q'u subject to Au <= b. Without P it is a linear program."""
    if hessian is None:
        hessian = np.zeros((len(q), len(q)), dtype=object)
    program = QuadraticProgram(
        curved=partial(times, hessian),
        q=plain(q),
        A=plain(A),
        b=plain(b) + fmpq(0),
        is_equation=np.zeros(len(b), dtype=bool),
        is_x_free=True,
    )
    unknowns = solve_program(program, whole(hessian))
    program.proved_value(unknowns)
    return unknowns[: len(q)]
