"""The active-set method for every quadratic dual.

It stays feasible and only descends: minimise on the current face, fixing whatever meets a bound
on the way, then release the bounds that push the wrong way. Fixed entries are exactly 0 or their
cap, which is where the true zeros come from.
"""

from dataclasses import replace

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx.certificate import DualSet
from expfam_cvx.losses.kkt import Pricing
from expfam_cvx.problem import Problem
from expfam_cvx.problem.conventions import Point
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.refine.face import Face

DUST = 1e-11
"""A free multiplier this close to a bound is tried on the bound."""
SMALL_FACE = 300


def descend(problem: Problem, a: Floats, thresholds: Floats, monitor: Monitor) -> Point:
    """The optimum, from any multipliers and any guess of (b, rho)."""
    method = _ActiveSet(problem, a, thresholds, monitor)
    method.run(slack=1)
    swept = method.dual_set.snap(method.a, DUST)
    if np.any(method.dual_set.is_free(swept) != method.dual_set.is_free(method.a)):
        method = _ActiveSet(problem, swept, method.thresholds, monitor)
        method.run(slack=16)
    return method.finish()


class _ActiveSet:
    def __init__(self, problem: Problem, a: Floats, thresholds: Floats, monitor: Monitor) -> None:
        self.space, self.monitor = problem.space, monitor
        self.dual_set = DualSet(problem)
        self.linear, self.scale = self.dual_set.structure.linear, self.dual_set.structure.scale or 1
        self.a, self.thresholds = self.dual_set.restore(a), thresholds
        self.face: Face | None = None
        self._hold_what_is_on_a_bound()
        features, most = self.space.features, self.a.size
        if features is not None:
            most = features.shape[1] * self.space.layout.axes.shape[1] + len(thresholds) + 64
        self._park(most)
        self._may_park = True
        self._evaluate()

    def run(self, slack: float) -> None:
        """Iterate until no bound pushes harder than `slack` times the rounding of its margin."""
        best, last_error, stalls, stuck = np.inf, np.inf, 0, 0
        for _ in range(1000 + 10 * self.a.size):
            before = self.a.copy()
            if not self._minimise_on_face():
                self._park(SMALL_FACE)
                self._evaluate()
                continue
            stuck = stuck + 1 if np.abs(self.a - before).max() <= DUST * before.max() else 0
            self._evaluate()
            if self.monitor.expired or self._is_at_zero():
                return
            pushing, rows_pushing = self._price()
            # Without progress, what pushes is rounding, and the bar for a release goes up.
            stalls = 0 if self.value < best - 4 * EPS * abs(self.value) else stalls + 1
            best = min(best, self.value)
            error = np.abs(pushing[self.moving & ~self.parked[:, None]]).max(initial=0)
            noise = self.space.noise(self.theta, self.thresholds) + EPS * self.linear
            bar = slack * 1.5**stalls * np.maximum(4 * noise, 2 * error)
            pushing = np.where(self.moving, np.abs(pushing), pushing)
            if self._release(pushing - bar, rows_pushing - bar[:, 0], stuck):
                last_error = np.inf
            elif error > 1e6 * noise.max() and stalls < 3:
                # Far from solved: the face is stale, or many updates have worn its factor.
                self._hold_what_is_on_a_bound()
                self._park(SMALL_FACE)
            elif error <= 16 * noise.max() or error > last_error / 2:
                return
            else:
                last_error = error

    def finish(self) -> Point:
        """The point, with b and rho in the middle of what the optimum allows."""
        if self._is_at_zero():
            return replace(self._point().stretched(0), rho=0.0)
        self._hold_what_is_on_a_bound()
        self.parked[:] = False
        self._price()
        return self._point()

    def _hold_what_is_on_a_bound(self) -> None:
        held = Pricing.at(self.dual_set, self.a)
        self.moving, self.full = held.moving, held.full

    def _park(self, most: int) -> None:
        """Keep `most` entries in the face. The other free rows stay put until they push.

        A kernel of low rank holds few rows on the margin, and many small faces fix the rest on
        their bounds much faster than one large face does.
        """
        counts = self.moving.sum(axis=1) - self.full
        self.parked, self.face = (np.cumsum(counts) > most) & (counts > 0), None

    def _evaluate(self) -> None:
        self.theta = self.space.v(self.scale * self.a)
        self.gradient = self.space.margins(self.theta) - self.linear
        self.value = np.vdot(self.a, self.gradient - self.linear) / 2

    def _is_at_zero(self) -> bool:
        """Without a linear term, v = 0 is the best that there is."""
        return self.linear == 0 and self.space.v_vanishes(self.a)

    def _point(self) -> Point:
        alpha = self.space.alpha(self.scale * self.a)
        return Point(
            self.a.copy(), alpha, self.theta, self.thresholds[:-1], float(self.thresholds[-1])
        )

    def _new_face(self) -> Face | None:
        # A full row with one moving entry cannot move.
        is_stiff = self.parked | (self.full & (self.moving.sum(axis=1) == 1))
        can_move = self.moving & ~is_stiff[:, None]
        entries = np.flatnonzero(can_move)
        if not len(entries):
            return None
        a, cap = self.a.flat[entries], self.dual_set.entry_cap.flat[entries]
        entries = entries[np.argsort(-np.minimum(a, cap - a), kind="stable")]
        rows = entries // self.a.shape[1]
        groups = np.where(self.full[rows], rows, -1)
        return Face(self.space, entries, groups, self.dual_set.equations(entries))

    def _minimise_on_face(self) -> bool:
        """Take Newton steps, each cut short at the first bound, until one is whole.

        Returns False if it gave up on a large face that keeps running into bounds.
        """
        self.face = face = None if self.monitor.expired else self.face or self._new_face()
        if face is None:
            return True
        entries, dual_set = face.entries, self.dual_set
        rows, row_of = np.unique(entries // self.a.shape[1], return_inverse=True)
        a, cap = self.a.flat[entries], dual_set.entry_cap.flat[entries]
        row_room = dual_set.row_cap[rows] - self.a[rows].sum(axis=1)
        row_room[self.full[rows]] = np.inf
        gradient = self.gradient.flat[entries] / self.scale
        patience = SMALL_FACE // 4 if self._may_park and len(a) > 3 * SMALL_FACE else np.inf
        while patience and not self.monitor.expired:
            patience -= 1
            step = face.newton_step(gradient) * self.moving.flat[entries]
            row_step = np.bincount(row_of, step)
            rates = np.concatenate([np.abs(step), row_step])
            rooms = np.concatenate([np.where(step < 0, a, cap - a), row_room])
            blockers = np.flatnonzero(rates > np.maximum(rooms, 0))
            if not len(blockers):
                a += step
                break
            lengths = np.maximum(rooms[blockers], 0) / rates[blockers]
            first, length = blockers[lengths.argmin()], lengths.min()
            a += length * step
            row_room -= length * row_step
            gradient *= 1 - length
            if first < len(a):
                a[first] = 0 if step[first] < 0 else cap[first]
                self.moving.flat[entries[first]] = False
                face.restrict(1.0 * (np.arange(len(a)) == first))
            else:
                self.full[rows[first - len(a)]], row_room[first - len(a)] = True, np.inf
                face.restrict(1.0 * (row_of == first - len(a)))
        self.a.flat[entries] = a
        self.a = dual_set.restore(dual_set.snap(self.a, 4 * EPS * self.a.shape[1]))
        is_free = dual_set.is_free(self.a)
        self.moving = is_free | (self.moving & ~self.parked[:, None])
        self.full &= dual_set.is_full(self.a) & self.moving.any(axis=1)
        self._may_park &= bool(patience)
        return bool(patience)

    def _price(self) -> tuple[Floats, Floats]:
        gradient = self.gradient if self.space.features is None else self._settled_gradient()
        pricing = Pricing(self.dual_set, self.a, self.moving, self.full)
        fitted = replace(
            pricing, moving=self.moving & ~self.parked[:, None], full=self.full & ~self.parked
        )
        self.thresholds = fitted.thresholds(gradient, self.thresholds)
        self.monitor.report("active set", pricing.gap(gradient, self.thresholds))
        return pricing.pressures(gradient, self.thresholds)

    def _settled_gradient(self) -> Floats:
        """Move theta by the rounding of v(a), which large features would magnify in the margins."""
        gradient = self.space.margins(self.theta) - self.linear
        if self.face is None:
            return gradient
        for _ in range(3):
            errors = self.face.reduce(gradient.flat[self.face.entries])
            if np.abs(errors).max() <= self.space.noise(self.theta, self.thresholds).max():
                break
            change = np.linalg.lstsq(self.face.design(), errors, rcond=1e-14)[0]
            self.theta = self.theta - change.reshape(self.theta.shape)
            gradient = self.space.margins(self.theta) - self.linear
        return gradient

    def _release(self, pushing: Floats, rows_pushing: Floats, stuck: int) -> bool:
        """Release the bounds that push hardest. Any that cannot move is fixed again at no cost."""
        entries = np.flatnonzero((pushing > 0) & (~self.moving | self.parked[:, None]))
        rows = np.flatnonzero((rows_pushing > 0) & self.full)
        force = np.concatenate([pushing.flat[entries], rows_pushing[rows]])
        chosen = np.argsort(-force, kind="stable")[: 32 + int(self.moving[~self.parked].sum()) // 8]
        if stuck > 1 and len(chosen):
            # Releases in bulk can cycle at a vertex. One at a time, and in turn, they do not.
            chosen = chosen[[max(stuck - len(self.thresholds) - 2, 0) % len(chosen)]]
        is_entry = chosen < len(entries)
        entries, rows = entries[chosen[is_entry]], rows[chosen[~is_entry] - len(entries)]
        self.moving.flat[entries], self.full[rows] = True, False
        self.parked[entries // self.a.shape[1]] = self.parked[rows] = False
        if len(chosen):
            self.face = None
        return bool(len(chosen))
