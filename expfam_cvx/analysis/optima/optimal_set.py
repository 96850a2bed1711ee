"""What is known of all optima. Any optimal multipliers go with any optimal primal point.

So the set is a product of two: the `face` of the multipliers, and the `primal_moves` of theta, the
intercepts and rho. Each is worked out only when it is asked for.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.analysis.optima.optimal_face import Face
from expfam_cvx.analysis.optima.polytope import Polytope
from expfam_cvx.certificate.resolution import resolutions
from expfam_cvx.expansion import Point
from expfam_cvx.losses import Loss

DUST = 1e-12
"""A multiplier this close to a bound, relative to the largest, is on it."""
SOLVED_TO = 1e-11
"""The share of their sizes to which refined multipliers are taken to be solved. It was tuned."""
ROUNDINGS = 16
"""A margin's noise is an estimate, so its rounding is taken to be up to this many times that."""

NOT_EXACT = (
    "This solution's multipliers do not meet the optimality conditions exactly, so no threshold "
    "could tell which are zero. Look for points or targets that lie far from the rest. In Python, "
    "also leave refine=True, as it is by default."
)

Moves = tuple[Polytope, dict[str, Floats]]
"""The moves among primal optima, and how "intercept", "rho" and "theta" change with them.

Under a closed form with a prior, "thresholds" are the k inner intercepts and rho."""


class OptimalSet(ABC):
    """All optima of `loss`, of which `point` is one, and how finely they are known."""

    solved_to = SOLVED_TO
    """The share of their sizes to which the multipliers are solved."""
    least_margin_size = 0.0
    """A smaller margin is known no more finely than one of this size."""
    blur = 0.0
    """The share of their sizes by which the point's margins may be off, if no formula says more."""
    most_doubt = np.inf
    """The largest share of its size by which ill-conditioning may excuse another's number."""

    def __init__(self, loss: Loss, point: Point) -> None:
        self.loss = loss
        self.point = point
        self.a = point.a
        self.tolerance = resolutions(loss, point)
        """For each margin: this close to what is asked of it, it is there."""

    @cached_property
    def face(self) -> Face:
        """All optimal multipliers."""
        return self._find_face()

    @property
    def row_face(self) -> Face:
        """Those of the data's rows alone, where a statement has further points or functions."""
        return self.face

    @abstractmethod
    def _find_face(self) -> Face: ...

    @abstractmethod
    def doubt(self) -> Floats | float:
        """How far ill-conditioning may have left the multipliers `a` from optimal ones."""

    @abstractmethod
    def primal_moves(self, *, centred: bool = True) -> Moves:
        """Unless they are `centred`, one number may be added to every intercept."""

    def threshold_reach(self) -> tuple[Floats, Floats]:
        """How far the centred moves let each public intercept, and last rho, fall and rise."""
        moves, images = self.primal_moves()
        return moves.ranges(np.vstack([images["intercept"], images["rho"]]))

    def threshold_ranges(self) -> tuple[Floats, Floats]:
        """The same over all optima, where those moves are not all of them."""
        return self.threshold_reach()

    def theta_ranges(self) -> tuple[Floats, Floats]:
        """How far each entry of an explicit theta, flat, can fall and can rise."""
        moves, images = self.primal_moves(centred=False)
        if "theta" not in images or not images["theta"].any():
            return np.zeros(self.point.theta.size), np.zeros(self.point.theta.size)
        return moves.ranges(images["theta"])


def margin_rooms(loss: Loss, point: Point) -> Floats | None:
    """How far each entry is from needing a positive multiplier; and below that, a negative one.

    That is the room in what zero multipliers demand. It is 0 on the margin, or on a tube's edge;
    negative inside the margin; and infinite on a side that no multiplier can take.
    None if the loss does not say what it demands.
    """
    demands = loss.demands(np.zeros(loss.shape))
    if demands is None:
        return None
    rooms = np.full((2, *loss.shape), np.inf)
    room = demands.room(demands.loss.surplus(point))
    for side, entries in zip(rooms, (demands.above, demands.below), strict=True):
        side.flat[entries[entries >= 0]] = room[entries >= 0]
    return rooms
