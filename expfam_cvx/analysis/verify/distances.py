"""How far a stated answer is from the nearest optimum, in its largest difference.

The optima are a product: any optimal multipliers go with any optimal theta, intercept and rho.
So there is an optimum within the rounding exactly when there is one for each factor.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx.analysis.verify.answer import Answer
from expfam_cvx.losses.base import CERTIFIED_GAP
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import inner_entries, public_entries
from expfam_cvx.solution import point_of
from expfam_cvx.solvers.dispatch import solve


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

    def __init__(self, problem: Problem) -> None:
        self.solution = solve(problem)
        self.problem, self.loss = self.solution.problem, self.solution.problem.loss
        self.point = point_of(self.solution)
        self.face = self.loss.optima(self.point)

    def differences(self, answer: Answer) -> dict[str, Difference]:
        """A difference for each part that the answer states."""
        found = self._of_primal(answer)
        if answer.dual_alpha is None:
            return found
        return {"dual_alpha": self._of_multipliers(answer.dual_alpha, answer.rounding)} | found

    def _of_multipliers(self, stated: Floats, rounding: float) -> Difference:
        problem = self.problem
        inner = inner_entries(problem, stated)
        nearest, distance = self.face.nearest(inner)
        stray = np.abs(stated - public_entries(problem, inner)).max()  # where there is none
        allowance = rounding + (1e-10 if self.loss.is_likelihood else 1e-11) * np.abs(nearest).max()
        return Difference(stated, public_entries(problem, nearest), max(distance, stray), allowance)

    def _of_primal(self, answer: Answer) -> dict[str, Difference]:
        names = [
            name for name in ("theta", "intercept", "rho") if getattr(answer, name) is not None
        ]
        if not names:
            return {}
        moves, images = self.face.primal_moves(centred=False)
        known = {name: np.atleast_1d(getattr(self.solution, name)) for name in names}
        moving = [name for name in names if name in images]
        nearest, distance = dict(known), np.inf
        if moving:
            target = np.concatenate([np.ravel(getattr(answer, n) - known[n]) for n in moving])
            image = sp.csr_array(np.vstack([images[name] for name in moving]))
            move, distance = moves.nearest(image, target)
            nearest |= {n: known[n] + (images[n] @ move).reshape(known[n].shape) for n in moving}
        found = {}
        for name in names:
            stated = getattr(answer, name)
            apart = float(np.abs(stated - nearest[name]).max())
            apart = min(apart, distance) if name in moving else apart
            allowance = answer.rounding + self._precision(name, known[name])
            found[name] = Difference(stated, nearest[name], apart, allowance)
        return found

    def _precision(self, name: str, known: Floats) -> float:
        """To what the solver's own part is known, even where it is zero."""
        precision = CERTIFIED_GAP * (np.abs(known).max() + self.loss.is_likelihood * 1e-3)
        if name != "theta":
            return float(precision + self.loss.resolution(self.point))
        cancelled = (self.loss.scale or 0) * np.linalg.norm(
            self.point.a * self.loss.space.sizes[:, :1]
        )
        return float(precision + 64 * EPS * cancelled)
