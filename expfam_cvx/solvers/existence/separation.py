"""Search for a witness or a ray in explicit features, in floats.

Each margin is a row times (theta, b). The mean of the rows that is nearest zero comes from least
squares with weights that are not negative (Lawson and Hanson, "Solving Least Squares Problems",
chapter 23). If it is zero, its weights are a witness. If not, it leads to a ray with every margin
positive. A ray with ties needs a linear program: the greatest mean margin in a box, with none
negative (as in Konis's thesis on detecting separated data in logistic regression, 2007).

Both work on a few entries at a time. The invariant is that the answer is the best for those, and
each round adds some that it violates. So the set only grows, and they end, at the latest after
`MOST_ROUNDS`. What they find is for `certificate/no_optimum.py` to confirm.
"""

from collections.abc import Iterator

import numpy as np
import scipy.linalg

from expfam_cvx._support.arrays import EPS, Floats, Indices
from expfam_cvx.certificate.no_optimum import TIE, is_ray_to_rounding
from expfam_cvx.expansion import Space
from expfam_cvx.solvers.monitor import Monitor

WITNESS_ROUNDING = 64 * EPS
"""A witness's floats come from a linear solve, which leaves this share of its rows' size in v."""
LEAST_SHARE = 1e-14
"""Of the largest weight. Any smaller one is what that solve leaves of a zero."""
LP_TOLERANCE = 1e-7
"""That of HiGHS. A tie, a violation and a gain in the linear program are told apart around it."""
LEAST_GAIN = LP_TOLERANCE / 100
"""A smaller sum of the rows' mean margins is none."""
LEAST_VIOLATION = LP_TOLERANCE / 10
"""A margin that is negative by more joins the linear program."""
LEAST_RISE = 10 * LP_TOLERANCE
"""A ray whose largest margin is below this may be only the program's tolerance."""
SINGULAR = 1e-15
"""A singular value of this share of the largest is rounding."""
WELL_SHORT = 0.5
"""The nearest mean's own rows have margins of 1. Half of that is a violation, and no rounding."""
LEAST_BATCH = 200
"""Entries that join in a round. There are two more for each weight of theta, up to `MOST_BATCH`."""
MOST_BATCH = 700
"""Both are tuned."""
STEPS_FOR_AN_ENTRY = 100
"""Of the least squares. That is far more than they need, unless rounding makes them cycle."""
MOST_ROUNDS = 200
"""A guard. After so many, nothing is claimed."""


def overlap(space: Space, monitor: Monitor | None = None) -> Floats | None:
    """Multipliers that sum to 1, with v = 0 as far as floats can see; or None."""
    witness, ray = _nearest_point(_Frame(space.whitened.space, monitor))
    return witness if ray is None and witness.any() and _seems_witness(space, witness) else None


def nearest_mean(space: Space, monitor: Monitor) -> Floats:
    """The multipliers that sum to 1 and make v shortest, for the caller to check."""
    return _nearest_point(_Frame(space.whitened.space, monitor))[0]


def separating_ray(space: Space, monitor: Monitor | None = None) -> tuple[Floats, Floats] | None:
    """A (theta, b) with no negative margin and some positive, in orthogonal features; or None."""
    frame = _Frame(space, monitor)
    _, ray = _nearest_point(frame)
    if ray is None:
        ray = _ray_with_ties(frame)
    if ray is None or not is_ray_to_rounding(frame.margins(ray)):
        return None
    return frame.split(ray)


class _Frame:
    """(theta, b) as one vector, in units in which every feature has a mean square of 1."""

    def __init__(self, space: Space, monitor: Monitor | None) -> None:
        assert space.features is not None
        self.space = space
        self.layout = space.layout
        self.monitor = monitor or Monitor()
        sizes = np.sqrt(np.mean(space.features**2, axis=0))
        self.units = 1 / np.where(sizes > 0, sizes, 1)[:, None] / np.abs(self.layout.mixing).max()
        self.features = space.features * self.units.T
        self.n_theta = len(sizes) * self.layout.mixing.shape[1]

    def rounds(self) -> Iterator[int]:
        """At the time limit the search ends with nothing found, and so does the solve."""
        for count in range(MOST_ROUNDS):
            if self.monitor.expired:
                return
            self.monitor.report("separation")
            yield count

    def rows(self, entries: Indices) -> Floats:
        """Each, times the vector, is the margin of one of some flat entries."""
        incidence = self.layout.incidence(entries) * self.space.has_intercept
        return np.hstack([self.layout.design(self.features, entries), incidence])

    def mean_row(self) -> Floats:
        even = np.full(self.layout.shape, 1 / np.prod(self.layout.shape))
        balance = self.layout.spread(even).sum(axis=0) * self.space.has_intercept
        return np.concatenate([(self.units * self.space.v(even)).ravel(), balance])

    def split(self, vector: Floats) -> tuple[Floats, Floats]:
        theta = self.units * vector[: self.n_theta].reshape(len(self.units), -1)
        return theta, vector[self.n_theta :] * self.space.has_intercept

    def margins(self, vector: Floats) -> Floats:
        return self.space.margins(*self.split(vector)).ravel()

    def first_entries(self) -> Indices:
        count = int(np.prod(self.layout.shape))
        return np.sort(np.random.default_rng(0).permutation(count)[: self._batch])

    def worst(self, margins: Floats, below: float, known: Indices) -> Indices:
        """A batch of new entries, with the lowest margins."""
        new = np.setdiff1d(np.flatnonzero(margins < below), known)
        return new[np.argsort(margins[new])[: self._batch]]

    @property
    def _batch(self) -> int:
        return min(LEAST_BATCH + 2 * self.n_theta, MOST_BATCH)


def _seems_witness(space: Space, a: Floats) -> bool:
    """v and the balance vanish, on the scale of the rows that take part."""
    assert space.features is not None
    assert space.mean is not None
    layout = space.layout
    used = np.flatnonzero(a)
    patterns = np.flatnonzero(space.alpha(a).any(axis=1))
    size = np.abs(space.features[patterns]).max(axis=0, initial=0) + np.abs(space.mean).max(axis=0)
    balance = a.flat[used] @ layout.incidence(used) * space.has_intercept
    bound = WITNESS_ROUNDING * np.abs(layout.mixing).max() * size[:, None]
    return bool(np.all(np.abs(space.v(a)) <= bound) and np.abs(balance).max() <= WITNESS_ROUNDING)


def _nearest_point(frame: _Frame) -> tuple[Floats, Floats | None]:
    """The mean of the rows that is nearest zero; and a vector with all margins positive, if any."""
    entries = frame.first_entries()
    mean = np.zeros(frame.layout.shape)
    for _ in frame.rounds():
        rows = frame.rows(entries)
        system = np.vstack([rows.T, np.ones(len(entries))])
        target = np.append(np.zeros(rows.shape[1]), 1)
        try:
            weights = scipy.optimize.nnls(
                system, target, maxiter=STEPS_FOR_AN_ENTRY * len(entries)
            )[0]
        except RuntimeError:  # rounding made it cycle
            break
        used = weights > LEAST_SHARE * weights.max()
        mean = np.zeros(frame.layout.shape)
        mean.flat[entries[used]] = weights[used] / weights[used].sum()
        # Unless that mean is zero, the rows in it share the widest margin.
        ray = np.linalg.lstsq(rows[used], np.ones(used.sum()), rcond=SINGULAR)[0]
        margins = frame.margins(ray)
        if margins.min() > TIE * np.abs(margins).max():
            return mean, ray
        violated = frame.worst(margins, below=WELL_SHORT, known=entries)
        # If it fails on rows that it knew, their mean is zero.
        if margins[entries].min() < WELL_SHORT or not len(violated):
            break
        entries = np.union1d(entries, violated)
    return mean, None


def _ray_with_ties(frame: _Frame) -> Floats | None:
    """The linear program's answer, if it raises some margin."""
    entries = frame.first_entries()
    gain = frame.mean_row()
    for _ in frame.rounds():
        rows = frame.rows(entries)
        found = scipy.optimize.linprog(-gain, -rows, np.zeros(len(rows)), bounds=(-1, 1))
        if found.x is None or -found.fun < LEAST_GAIN / frame.layout.shape[0]:
            return None
        violated = frame.worst(frame.margins(found.x), below=-LEAST_VIOLATION, known=entries)
        if not len(violated):
            ray = _with_level_ties(frame, found.x)
            return ray if frame.margins(ray).max() > LEAST_RISE else None
        entries = np.union1d(entries, violated)
    return None


def _with_level_ties(frame: _Frame, rough: Floats) -> Floats:
    """The projection that takes ties from the linear program's tolerance down to rounding."""
    ties = frame.rows(np.flatnonzero(frame.margins(rough) < LP_TOLERANCE))
    if not len(ties):
        return rough
    level = scipy.linalg.null_space(np.linalg.qr(ties, "r"), TIE)
    return level @ (level.T @ rough)
