"""How far a stated answer is from the nearest optimum, in its largest difference.

The optima are a product: any optimal multipliers go with any optimal theta, intercept and rho.
So there is an optimum within the rounding exactly when there is one for each factor.

A part's allowance is half of its last stated decimal place, plus the precision of the solver's own
optimum. Multipliers that fail no KKT condition also get the `doubt` that ill-conditioning leaves.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import EPS, Floats, Indices
from expfam_cvx.analysis.verify.answer import Answer
from expfam_cvx.analysis.verify.support import nearest_support
from expfam_cvx.certificate import Certificate
from expfam_cvx.errors import InputError
from expfam_cvx.losses.base import CERTIFIED_GAP
from expfam_cvx.losses.optima.base import Moves
from expfam_cvx.problem.conventions import inner_entries, inner_intercept, public_entries, to_rows
from expfam_cvx.solution import Attempt, Solution, point_of
from expfam_cvx.spaces import Point

PRIMAL = ("primal_alpha", "theta", "intercept", "rho")

SOLVED_TO = 1e-11
"""The share of the largest to which multipliers are solved; a likelihood's, ten times that."""
ROUNDINGS = 16
"""A margin's noise is an estimate, so no fault is found within this many times it."""
LEAST_LOG_ODDS = 1e-3
"""Log odds have a unit of their own, so smaller ones are not known any more finely."""


@dataclass(frozen=True, eq=False)
class Difference:
    """One part of an answer, against the same part of the nearest optimum."""

    stated: Floats
    nearest: Floats
    distance: float
    allowance: float

    @property
    def is_allowed(self) -> bool:
        return self.distance <= self.allowance


class Optima:
    """All optima of a problem, to measure answers against."""

    def __init__(self, solution: Solution) -> None:
        self.solution = solution
        self.problem, self.loss = self.solution.problem, self.solution.problem.loss
        self.point = point_of(self.solution)
        self.face = self.loss.optima(self.point)

    def differences(self, answer: Answer) -> dict[str, Difference]:
        """A difference for each part that the answer states."""
        found = {}
        if answer.dual_alpha is not None:
            found["dual_alpha"] = self._of_multipliers(answer.dual_alpha, answer.rounding)
        primal, point = self._of_primal(answer)
        found |= primal
        if answer.geometric_margin is not None:
            found["geometric_margin"] = self._of_geometric_margin(answer, point)
        if answer.support is not None:
            found["support"] = self._of_support(answer.support, point)
        return found

    def admits(self, answer: Answer) -> bool:
        return all(difference.is_allowed for difference in self.differences(answer).values())

    def nearest_point(self, answer: Answer) -> Point:
        """An optimum that goes with whichever of theta, the intercept and rho are stated."""
        return self._of_primal(answer)[1]

    def solution_at(self, point: Point, certificate: Certificate | None = None) -> Solution:
        """Another optimum; or with its own certificate, any point."""
        attempt = Attempt("none", "stated", "the numbers were given", "not solved")
        return Solution.at(
            self.problem, point, certificate or self.solution.certificate, (attempt,)
        )

    def noise(self, point: Point) -> float:
        """The rounding of a margin, once what is asked of it is taken away, with room to spare."""
        asked = abs(self.loss.threshold + point.rho)
        return ROUNDINGS * float(self.loss.space.noise(point.theta, point.b).max() + EPS * asked)

    def doubt(self, name: str) -> float:
        """How far ill-conditioning may have left a part of the solver's own optimum."""
        if name == "dual_alpha":
            return self.face.doubt()
        # Along a direction of curvature c, noise moves the multipliers by 1/c, and theta by 1/√c.
        square = (self.loss.scale or 0) * self.face.doubt() * self.noise(self.point)
        return square**0.5 if name == "theta" else 0.0

    @cached_property
    def primal_moves(self) -> Moves:
        moves, images = self.face.primal_moves(centred=False)
        if "alpha" in images:
            changes = (each.reshape(self.point.alpha.shape) for each in images["alpha"].T)
            by_row = [to_rows(self.problem, change).ravel() for change in changes]
            images["primal_alpha"] = np.reshape(by_row, (-1, self.solution.primal_alpha.size)).T
        return moves, images

    def _of_support(self, rows: Indices, point: Point) -> Difference:
        """Each row is 1 or 0, and the distance is the number of rows that differ."""
        every = np.arange(max(len(self.problem.data), rows.max(initial=0) + 1))
        stated, nearest = np.isin(every, rows), np.zeros(len(every))
        nearest[self.problem.rows] = nearest_support(self.face, point, stated[self.problem.rows])
        return Difference(stated.astype(float), nearest, float(np.sum(stated != nearest)), 0)

    def _of_geometric_margin(self, answer: Answer, point: Point) -> Difference:
        stated, (moves, images) = answer.geometric_margin, self.primal_moves
        assert stated is not None
        if answer.theta is None and "theta" in images:
            reach = moves.reach(np.vstack([images["theta"], -images["theta"]])).max()
            if reach > CERTIFIED_GAP * moves.unit:
                raise InputError(
                    "The optimal theta is not unique, so neither is the geometric_margin. "
                    "Give theta too."
                )
        if self.loss.has_rho and answer.rho is None:  # any optimal rho will do
            unit = replace(self.solution_at(point), rho=1.0).geometric_margin
            point = self.nearest_point(replace(answer, rho=stated / (unit or np.inf)))
        width = self.solution_at(point).geometric_margin
        nearest = np.array([np.inf if width is None else width])
        allowance = answer.rounding + CERTIFIED_GAP * abs(stated[0])
        return Difference(stated, nearest, float(abs(stated - nearest)[0]), allowance)

    def _of_multipliers(self, stated: Floats, rounding: float) -> Difference:
        problem = self.problem
        inner = inner_entries(problem, stated)
        nearest, distance = self.face.nearest(inner)
        stray = np.abs(stated - public_entries(problem, inner)).max()  # where there is none
        solved_to = SOLVED_TO * (10 if self.loss.is_likelihood else 1)
        allowance = rounding + solved_to * np.abs(nearest).max()
        return Difference(stated, public_entries(problem, nearest), max(distance, stray), allowance)

    def _of_primal(self, answer: Answer) -> tuple[dict[str, Difference], Point]:
        """The differences in theta, the intercept and rho; and the optimum that they are from."""
        names = [name for name in PRIMAL if name in answer.numbers]
        if not names:
            return {}, self.point
        (moves, images), point = self.primal_moves, self.point
        known = {name: np.atleast_1d(getattr(self.solution, name)) for name in names}
        moving = [name for name in names if name in images]
        nearest, distance = dict(known), np.inf
        if moving:
            target = np.concatenate([np.ravel(getattr(answer, n) - known[n]) for n in moving])
            image = sp.csr_array(np.vstack([images[name] for name in moving]))
            move, distance = moves.nearest(image, target)
            nearest |= {n: known[n] + (images[n] @ move).reshape(known[n].shape) for n in moving}
            point = self._moved({name: image @ move for name, image in images.items()})
        found = {}
        for name in names:
            stated = getattr(answer, name)
            apart = float(np.abs(stated - nearest[name]).max())
            apart = min(apart, distance) if name in moving else apart
            allowance = answer.rounding + self._precision(name, known[name])
            found[name] = Difference(stated, nearest[name], apart, allowance)
        return found, point

    def _moved(self, changes: dict[str, Floats]) -> Point:
        point, rho = self.point, self.point.rho + np.sum(changes.get("rho", 0))
        theta = point.theta
        if "theta" in changes and self.solution.theta is not None:
            theta = theta + changes["theta"].reshape(theta.shape)
        if "alpha" in changes:
            point = replace(point, alpha=point.alpha + changes["alpha"].reshape(point.alpha.shape))
            theta = self.problem.general.coordinates.theta(point.alpha)
        b = inner_intercept(self.problem, theta, self.solution.intercept + changes["intercept"])
        return replace(point, theta=theta, b=b, rho=float(rho))

    def _precision(self, name: str, known: Floats) -> float:
        """To what the solver's own part is known, even where it is zero."""
        precision = CERTIFIED_GAP * (np.abs(known).max() + self.loss.is_likelihood * LEAST_LOG_ODDS)
        sizes = self.loss.space.sizes[:, :1]
        cancelled = EPS * (self.loss.scale or 0) * np.linalg.norm(self.point.a * sizes)
        if name == "theta":
            return float(precision + 64 * cancelled)
        # A threshold makes up for whatever theta's error does to the margins.
        return float(precision + self.face.tolerance + 4 * cancelled * sizes.max())
