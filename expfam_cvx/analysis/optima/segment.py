"""Linear programs over one move t, in which each limit rate t <= room is an end of a segment."""

import numpy as np

from expfam_cvx._support.arrays import Floats

Ends = tuple[float, float]
WHOLE_LINE = (-np.inf, np.inf)


def segment(within: Ends, rates: Floats, room: Floats) -> Ends:
    """The t that meet each limit whose rate is not 0. If there are none, the ends have crossed."""
    ends = room / np.where(rates == 0, 1, rates)
    return ends[rates < 0].max(initial=within[0]), ends[rates > 0].min(initial=within[1])


def least_widening(
    within: Ends, rates: Floats, room: Floats, floor: float
) -> tuple[float, float, float]:
    """The least w >= floor at which some t has rates t <= room + w, and the ends of those t.

    The overlap of the ends is convex and piecewise linear in w. So Newton's method rises to its
    root, and each step leaves a piece behind.
    """
    widening = max(floor, -room[rates == 0].min(initial=np.inf))
    # Each side's ends at w = 0, and how fast they give way. The lower ones are negated.
    sides = []
    for sign, bound in zip((-1, 1), within, strict=True):
        is_own = sign * rates > 0
        speeds = sign / rates[is_own]
        sides.append((np.append(room[is_own] * speeds, sign * bound), np.append(speeds, 0)))
    (lows, low_speeds), (highs, high_speeds) = sides
    while True:
        low = np.argmin(lows + widening * low_speeds)
        high = np.argmin(highs + widening * high_speeds)
        speed = low_speeds[low] + high_speeds[high]
        meeting = -(lows[low] + highs[high]) / speed if speed else widening
        if not meeting > widening:
            least = -lows[low] - widening * low_speeds[low]
            return float(widening), least, highs[high] + widening * high_speeds[high]
        widening = meeting


def nearest_within(within: Ends, rates: Floats, target: Floats) -> tuple[float, float]:
    """The t with the least max |rates t - target|, and that distance. It has the least sum too."""
    both_ways = np.append(rates, -rates)
    distance, low, high = least_widening(within, both_ways, np.append(target, -target), 0)
    is_moving = rates != 0
    if not is_moving.any():
        return 0.0, distance
    # The sum is least at the weighted median of the t that hit a target.
    hits = target[is_moving] / rates[is_moving]
    order = np.argsort(hits)
    weights = np.cumsum(np.abs(rates[is_moving])[order])
    median = hits[order[np.searchsorted(weights, weights[-1] / 2)]]
    return float(min(max(median, low), high)), distance
