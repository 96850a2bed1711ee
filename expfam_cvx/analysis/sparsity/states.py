"""Whether each multiplier is inactive, free or at its bound."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Labels, Mask
from expfam_cvx.analysis.optima import at_bounds
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import public_entries

STATES = ("inactive", "free", "bound")


@dataclass(frozen=True)
class Move:
    """The state or the place of a row just before a breakpoint, and just after it."""

    row: int
    before: str
    after: str
    rival: Any = field(default=None, repr=False)
    """Where a row has a multiplier for each class, that of the one that moves."""


def entry_states(problem: Problem, a: Floats, at_cap: Mask | None = None) -> Labels:
    """Shaped like `dual_alpha`. Where a row's sum is at its cap, its non-zero entries are bound.

    Fractions come with `at_cap`, since the caps that are compared here are floats.
    """
    loss = posed(problem).loss
    if at_cap is None:
        at_cap = at_bounds(loss, a)
    levels = levels_of(loss.is_active(a), at_cap).astype(float)
    return np.array(STATES)[public_entries(problem, levels).astype(int)]


def levels_of(is_active: Mask, at_cap: Mask | None) -> Indices:
    """The place of each multiplier in `STATES`."""
    levels = is_active.astype(np.intp)
    return levels if at_cap is None else levels + (is_active & at_cap.astype(bool))


def tally(levels: Indices) -> dict[str, int]:
    return {name: int(np.sum(levels == level)) for level, name in enumerate(STATES)}
