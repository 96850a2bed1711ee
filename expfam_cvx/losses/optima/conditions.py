"""Complementary slackness: what multipliers ask of their margins, and the other way round."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from expfam_cvx._support.arrays import EPS, Floats, Indices, Mask
from expfam_cvx.certificate import DualSet
from expfam_cvx.certificate.gap import CERTIFIED_GAP
from expfam_cvx.errors import InputError
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import Point

DUST = 1e-12
"""A multiplier this close to a bound, relative to the largest, is on it."""

NOT_EXACT = (
    "This solution's multipliers do not meet the optimality conditions exactly, so no threshold "
    "could tell which are zero. Solve with refine=True, which is the default."
)


def require_structure(problem: Problem) -> None:
    if problem.structure is None:
        raise InputError(
            f"{type(problem.objective).__name__} gives no structure, so the bounds of its "
            "multipliers are unknown. Give it the methods structure and loss."
        )


def surplus(problem: Problem, point: Point) -> Floats:
    """How far each margin is beyond the one that the primal asks for."""
    assert problem.structure is not None
    return problem.space.margins(point.theta, point.b) - problem.structure.linear - point.rho


def likely_multipliers(problem: Problem, margins: Floats) -> Floats:
    """What a likelihood's margins ask of its multipliers: the rivals' weighted probabilities."""
    p = softmax(np.column_stack([np.zeros(len(margins)), -margins]), axis=1)
    return problem.weights[:, None] * p[:, 1:]


def resolution(problem: Problem, point: Point) -> float:
    """Margins that differ by less are equal, as far as float64 and the certificate can tell."""
    structure, space = problem.structure, problem.space
    assert structure is not None
    cancelled = EPS * ((structure.total or 0) * space.sizes.max()) ** 2  # all there is at theta = 0
    noise = space.noise(point.theta, point.b).max() + cancelled
    return float(CERTIFIED_GAP * abs(structure.linear + point.rho) + 64 * noise)


@dataclass(frozen=True, eq=False)
class Tightness:
    """What the margins of one optimum say of the multipliers of all of them."""

    a: Floats
    tight: Mask
    """The entries whose margin constraint holds with equality. No other can change."""
    pinned: Mask
    """The rows with slack under a cap on their sum, which they must therefore meet."""
    tolerance: float

    @classmethod
    def at(cls, problem: Problem, point: Point) -> "Tightness":
        dual_set = DualSet(problem)
        a, beyond = dual_set.snap(point.a, DUST), surplus(problem, point)
        has_room = a < dual_set.entry_cap
        slack = np.max(-beyond, axis=1, where=has_room, initial=0) * dual_set.is_full(a)
        beyond += slack[:, None]
        residual = max(beyond[a > 0].max(initial=0), -beyond[has_room].min(initial=0))
        finest = resolution(problem, point)
        if residual > 1000 * finest:
            raise InputError(NOT_EXACT)
        tolerance = finest + 4 * residual
        return cls(a, np.abs(beyond) <= tolerance, slack > tolerance, tolerance)


@dataclass(frozen=True, eq=False)
class Demands:
    """Inequalities `surplus[above] >= surplus[below]` between flat entries, where -1 stands for 0.

    A multiplier with room to grow needs a surplus of at least 0, and a positive one of at most 0.
    In a row whose sum is at its cap, the rivals with positive multipliers are the closest.
    """

    dual_set: DualSet
    above: Indices
    below: Indices

    @classmethod
    def of(cls, dual_set: DualSet, a: Floats, rounding: float = 0) -> "Demands":
        """The demands that all multipliers within `rounding` of `a` make."""
        q = a.shape[1]
        positive, has_room = a > rounding, a + rounding < dual_set.entry_cap
        full = dual_set.is_full(a + rounding)[:, None]
        floors, ceilings = np.flatnonzero(has_room & ~full), np.flatnonzero(positive)
        closest = np.flatnonzero(positive & full)
        pair, rival = np.nonzero(has_room[closest // q])
        above = [floors, np.full_like(ceilings, -1), closest[pair] // q * q + rival]
        below = [np.full_like(floors, -1), ceilings, closest[pair]]
        return cls(dual_set, np.concatenate(above), np.concatenate(below))

    def room(self, beyond: Floats, doubt: Floats | float = 0) -> Floats:
        """By how much each demand is met, if each surplus may be off by `doubt` in its favour."""
        return np.append(beyond + doubt, 0)[self.above] - np.append(beyond - doubt, 0)[self.below]

    def on_thresholds(self, room: Floats) -> tuple[Floats, Floats]:
        """A and h such that a change of (b, rho) meets the demands when A @ change <= h.

        Demands between the same classes are parallel, so the least room speaks for them all.
        """
        layout = self.dual_set.layout
        pairs = np.append(layout.own[:, None] * layout.n_classes + layout.rivals, -1)
        shared = (self.above >= 0) & (self.below >= 0)  # the own class cancels
        keys = np.array([pairs[self.above], pairs[self.below]])
        keys = np.where(shared, keys % layout.n_classes, keys)
        keys = keys[0] * (layout.n_classes**2 + 1) + keys[1]
        order = np.argsort(room)
        least = order[np.unique(keys[order], return_index=True)[1]]
        return self._slopes(self.below[least]) - self._slopes(self.above[least]), room[least]

    def _slopes(self, entries: Indices) -> Floats:
        return self.dual_set.equations(np.maximum(entries, 0)) * (entries >= 0)[:, None]
