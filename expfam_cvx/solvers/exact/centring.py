"""Where a range of intercepts is optimal, choose its middle, as `solve` does.

This only chooses. Whatever it returns is checked afterwards.
"""

from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Mask
from expfam_cvx.losses.kkt import centring_axes
from expfam_cvx.solvers.exact.arithmetic import Numbers
from expfam_cvx.solvers.exact.rational_dual import RationalDual


def centred(dual: RationalDual, z: Numbers, gradient: Numbers, thresholds: Numbers) -> Numbers:
    """Optimal thresholds, moved to the middle of their range along one direction after another."""
    for axis, counts in centring_axes(dual.layout, dual.has_intercept, dual.total is not None):
        direction = axis.astype(object)
        change = dual.pressure(direction)
        ends = step_ends(_room(dual, z, gradient, counts), _room(dual, z, change, counts))
        step = sum(ends) / len(ends) if ends else 0
        thresholds = thresholds + direction * step
        gradient = gradient + change * step
    return thresholds


def step_ends(room: Numbers, rates: Numbers) -> list[Any]:
    """The least and the greatest step with room + step rates >= 0, where there is one."""
    ends = []
    if (rates > 0).any():
        ends.append(max(-room[rates > 0] / rates[rates > 0]))
    if (rates < 0).any():
        ends.append(min(-room[rates < 0] / rates[rates < 0]))
    return ends


def _room(dual: RationalDual, z: Numbers, gradient: Numbers, counts: Mask) -> Numbers:
    """The slope along each feasible move of z. At an optimum none is negative.

    An entry may rise or fall. In a row that is at its cap, it may rise only as another one falls.
    """
    can_rise = ~dual.is_top(z) & counts
    can_fall = z > 0
    if dual.row_cap is None:
        return np.concatenate([gradient[can_rise], -gradient[can_fall]])
    has_room = (z.sum(axis=1) < dual.row_cap)[:, None]
    rows, falls, rises = np.nonzero(can_fall[:, :, None] & can_rise[:, None, :])
    swaps = gradient[rows, rises] - gradient[rows, falls]
    return np.concatenate([gradient[can_rise & has_room], -gradient[can_fall], swaps])
