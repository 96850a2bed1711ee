"""How far a stated answer is from the nearest optimum, in its largest difference.

The optima are a product: any optimal multipliers go with any optimal theta, intercept and rho.
So there is an optimum within the rounding exactly when there is one for each factor.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx.analysis.verify.answer import Answer
from expfam_cvx.certificate.gap import CERTIFIED_GAP
from expfam_cvx.losses.optima.conditions import resolution
from expfam_cvx.losses.optima.hinge import OptimalFace
from expfam_cvx.losses.optima.null_space import NullSpace, gram_noise, unit_gram
from expfam_cvx.losses.optima.polytope import Polytope
from expfam_cvx.losses.optima.thresholds import public_view, threshold_moves
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import inner_entries, public_entries, raw_features
from expfam_cvx.solution import point_of
from expfam_cvx.solvers.dispatch import solve
from expfam_cvx.spaces.basis import pivoted_cholesky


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
        self.problem, self.solution = problem, solve(problem)
        self.point = point_of(self.solution)
        self.face = OptimalFace(problem, self.point)
        self.structure = self.face.dual_set.structure

    def differences(self, answer: Answer) -> dict[str, Difference]:
        """A difference for each part that the answer states."""
        found = self._of_primal(answer)
        if answer.dual_alpha is None:
            return found
        return {"dual_alpha": self._of_multipliers(answer.dual_alpha, answer.rounding)} | found

    def doubt(self) -> float:
        """How far ill-conditioning may have left the solver's own free multipliers."""
        space = self.problem.space
        free = np.flatnonzero(self.face.dual_set.is_free(self.face.a))
        if self.structure.entropy or not len(free):
            return 0.0
        equations = self.face.dual_set.equations(free)
        factor, pivots = pivoted_cholesky(unit_gram(space, free) + equations @ equations.T)
        curvatures = factor[pivots, range(len(pivots))] ** 2
        flattest = np.min(curvatures[curvatures > gram_noise(len(free))], initial=1)
        curvature = (self.structure.scale or 1) * flattest * space.sizes.flat[free].max() ** 2
        return float(16 * space.noise(self.point.theta, self.point.b).max() / (curvature or np.inf))

    def _of_multipliers(self, stated: Floats, rounding: float) -> Difference:
        problem = self.problem
        inner = inner_entries(problem, stated)
        nearest, distance = self.face.nearest(inner)
        stray = np.abs(stated - public_entries(problem, inner)).max()  # where there is none
        allowance = rounding + (1e-10 if self.structure.entropy else 1e-11) * nearest.max()
        return Difference(stated, public_entries(problem, nearest), max(distance, stray), allowance)

    def _of_primal(self, answer: Answer) -> dict[str, Difference]:
        names = [
            name for name in ("theta", "intercept", "rho") if getattr(answer, name) is not None
        ]
        if not names:
            return {}
        moves, images = self._primal_moves()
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
        problem, sizes = self.problem, self.problem.space.sizes
        precision = CERTIFIED_GAP * (np.abs(known).max() + self.structure.entropy * 1e-3)
        if name != "theta":
            return float(precision + resolution(problem, self.point))
        cancelled = (self.structure.scale or 0) * np.linalg.norm(self.point.a * sizes)
        return float(precision + 64 * EPS * cancelled)

    def _primal_moves(self) -> tuple[Polytope, dict[str, Floats]]:
        """The moves among primal optima, and how the public parts change with them."""
        problem, view = self.problem, public_view(self.problem)
        k = problem.layout.n_classes
        if not self.structure.entropy:
            moves = threshold_moves(problem, self.point, centred=False)
            return moves, {"intercept": view[:-1], "rho": view[-1:]}
        # Adding one number to every intercept changes no margin.
        images, b = {}, np.full((k, 1), float(problem.intercept))
        if self.structure.scale is None:
            theta, flat_b = _unseen_directions(problem)
            images["theta"], b = np.pad(theta, ((0, 0), (0, 1))), np.hstack([flat_b, b])
        reach, nothing = np.full(b.shape[1], np.inf), sp.csr_array((0, b.shape[1]))
        moves = Polytope(-reach, reach, nothing, nothing, np.zeros(0), 1)
        return moves, images | {"intercept": view[:-1, :-1] @ b}


def _unseen_directions(problem: Problem) -> tuple[Floats, Floats]:
    """Columns of theta and intercepts that change no margin. Only a prior would rule them out."""
    space, layout = problem.space, problem.layout
    features = space.basis.factor.matrix if space.features is None else raw_features(problem)
    entries = np.arange(np.prod(layout.shape))
    incidence = layout.incidence(entries) * problem.intercept
    design = np.hstack([layout.design(features, entries), incidence])
    sizes = np.abs(design).max(axis=0)
    sizes[sizes == 0] = 1
    directions = NullSpace.of(design / sizes).basis.toarray() / sizes[:, None]
    directions /= np.abs(directions).max(axis=0)
    return directions[: -layout.n_classes], directions[-layout.n_classes :] * problem.intercept
