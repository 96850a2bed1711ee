"""A primal-dual interior-point method, for a hinge whose Gram matrix has a low rank.

Problem: the quadratic program of `losses/kkt.py`, with caps on entries or else on rows, and with
explicit features for its K.

At a low rank most moves of the multipliers change no margin, so SMO crawls, and the active-set
method meets a bound at every step. Here the number of steps hardly depends on that, and each is
solved in the few features. Each cap is split into *shares* p: the multipliers under it, and the
room that they leave. The multipliers of p >= 0 are z. A step is Newton's, towards the point of the
*central path* where all the products p z are equal and small.

Invariant: p > 0 and z > 0, and each cap's shares sum to it. The equations, and the Lagrangian's
stationarity, need not hold at first; a step removes as much of their error as it is long. Once they
hold, the sum of p z is the duality gap.

Termination: the last steps are the dearest, so it stops once they agree on which shares vanish. A
small face is left to the active-set method. On a large one, Newton's step goes to the optimum. If
that fails, the gap falls to rounding, or stalls near it, or grows again as rounding takes over.
The steps are also limited in number. The best point is then moved onto its bounds, if it can be. It
stops at once if v(a) is all but 0 in a dual with no linear term.

Source: Mehrotra, On the implementation of a primal-dual interior point method (1992); and for the
low rank, Fine and Scheinberg, Efficient SVM training using low-rank kernel representations (2001).
The test of which shares vanish is from El-Bakry, Tapia and Zhang, A study of indicators for
identifying zero variables in interior-point methods (1994).
"""

from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Mask
from expfam_cvx.certificate import LIMITED_GAP
from expfam_cvx.expansion import CodedLayout, Covariance, Curvature, Diagonal, Features, Space
from expfam_cvx.expansion.space_choice import groups_of
from expfam_cvx.losses import Hinge
from expfam_cvx.losses.kkt import WorkingSet
from expfam_cvx.solvers.monitor import Monitor

MOST_STEPS = 100
"""Some forty are usual."""
LEAST_UNUSED = 0.01
"""So much of a cap is unused at the start, whatever a total asks for. Tuned."""
TO_BOUNDARY = 0.995
"""The share of the way to the nearest bound that a step goes."""
CENTRING_POWER = 3
"""Mehrotra's choice: the more of the gap the predictor would leave, the more the step centres."""
RIDGE = 1e-11
"""The least curvature of a move, relative to K. It leaves the steps five digits to refine from."""
REFINEMENTS = 3
"""Solves for each step. With five digits from each, three give all that there are."""
NEGLIGIBLE = 0.8
"""The curvature that a step may leave out, relative to the rest. Below 1, later ones make up."""
VANISHING = 0.55
"""A share that loses so much in a whole step tends to zero, even if its multiplier falls faster.

It is a little under the 5/8 that each of them loses where both tend to zero.
"""
FACE_GAP = 1e-3
"""A face is trusted below this gap. After one has failed, the gap must fall so far again. Tuned."""
MOVES_PER_CHANGE = 20
"""A face is settled if a step changes one share for so many of its moves, or fewer. Tuned."""
UNKNOWNS_PER_MOVE = 2
"""A face is small with so many unknowns for each move: its factor costs an eighth of a step's."""
NEAR_GAP = 1e-6
"""From here on the equations hold, so that the gap says which point is best."""
SMALL_GAP = 1e-12
"""Below it, a step that does not halve the gap is the last."""
LOST = 100
"""A gap of so many times the best shows that rounding has taken over."""
NO_SHARES = 1e-8, 1e-11, 1e-14
"""At the end, shares below the first of these that at most doubles the gap are put to zero."""
SHARE_ROUNDING = 16 * EPS
"""For each share of a cap, what the step that puts some to zero may leave of them."""


def interior_point(loss: Hinge, space: Space, monitor: Monitor) -> tuple[Floats, Floats]:
    """Multipliers and (b, rho): the optimum's, or on a small face that is nearly the optimum's.

    `space` has explicit features for the loss's Gram matrix.
    """
    path = _CentralPath(loss, space)
    best = copy(path)
    best_gap = last_gap = np.inf
    worth_a_try = FACE_GAP
    for _ in range(MOST_STEPS):
        gap = path.step()
        monitor.report("interior point", gap)
        if path.is_at_zero():
            return loss.dual_set.restore(path.a), path.thresholds
        if gap < FACE_GAP and path.shows_small_face():
            return path.on_face(), path.thresholds
        if gap < worth_a_try and not path.n_changes:
            found = copy(path).on_bounds(path.is_vanishing, slopes=0.0)
            if path.gap_at(*found) <= SMALL_GAP:
                return found
            worth_a_try = FACE_GAP * gap

        if gap < best_gap or best_gap > NEAR_GAP:
            best = copy(path)
            best_gap = gap
        is_stalled = last_gap / 2 < gap < SMALL_GAP
        is_lost = not gap < LOST * best_gap  # or not a number
        if gap <= EPS or is_stalled or is_lost or monitor.expired:
            break
        last_gap = gap

    if not monitor.expired:
        allowed = SMALL_GAP + 2 * best.gap_at(best.a, best.thresholds)
        sizes = np.minimum(best.caps, np.abs(best.a).max())
        for share in NO_SHARES:
            found = copy(best).on_bounds(best.p < share * sizes, best.slopes())
            if best.gap_at(*found) <= allowed:
                return found
    return loss.dual_set.restore(best.a), best.thresholds


class _Direction(NamedTuple):
    p: Floats
    z: Floats
    thresholds: Floats
    length: float
    """How far it can go before a share or its multiplier is zero, up to 1."""


class _ByRho(NamedTuple):
    """How fast these change with rho, if theta and b follow it at best."""

    theta: Floats
    b: Floats
    margins: Floats
    total: float


class _CentralPath:
    """p and z have a row for each cap, and `p @ code` is a.

    The last share is the unused one. The others are a row's entries; or one entry; or the two sides
    of a signed one. No array is changed in place, so a shallow copy keeps a point.
    """

    def __init__(self, loss: Hinge, space: Space) -> None:
        self.loss = loss
        self.space = replace(space, layout=_Thinned(loss, space))
        assert space.features is not None
        self._squares = space.features**2
        n_rivals = loss.shape[1]
        if loss.caps_rows:
            caps = loss.dual_set.row_cap
            self.code = np.eye(n_rivals + 1, n_rivals)
        else:
            caps = loss.dual_set.entry_cap.ravel()
            self.code = np.array([[1.0], [-1.0], [0.0]]) if loss.is_signed else np.eye(2, 1)
        self.ridge = RIDGE * loss.scale * space.sizes.max() ** 2

        n_shares = len(self.code)
        self.caps = caps[:, None]
        unused = 1 / n_shares
        if loss.total is not None:  # if it is large, the first steps would only go to meet it
            unused = np.clip(1 - loss.total / caps.sum(), LEAST_UNUSED, unused)
        shares = np.append(np.full(n_shares - 1, (1 - unused) / (n_shares - 1)), unused)
        self.p = self.caps * shares
        self.thresholds = np.zeros(loss.layout.n_classes + 1)
        self.theta = self._theta()
        self.z = np.full_like(self.p, np.abs(self.slopes()).mean() or 1)
        self.is_vanishing = np.zeros(self.p.shape, dtype=bool)
        """The shares that seem to be zero at the optimum."""
        self.n_changes = self.p.size
        """Of how many shares the last step changed that verdict."""

    @property
    def a(self) -> Floats:
        return self._entries(self.p)

    def step(self) -> float:
        """Move towards the optimum, and return the relative gap there."""
        p = self.p
        z = self.z
        slopes = self.slopes()
        self._factor()

        # The predictor aims straight at p z = 0. How far it gets says what the step should aim at.
        # It is not taken, so it needs few digits.
        predictor = self._towards(0.0, slopes, n_passes=1)
        left = np.vdot(p + predictor.length * predictor.p, z + predictor.length * predictor.z)
        centring = (left / np.vdot(p, z)) ** CENTRING_POWER
        # The corrector also makes up for the second-order term that Newton's step leaves out.
        products = centring * np.mean(p * z) - predictor.p * predictor.z
        step = self._towards(products, slopes, REFINEMENTS)

        length = TO_BOUNDARY * step.length
        self.p = p + length * step.p
        self.z = z + length * step.z
        step.thresholds[:-1] -= step.thresholds[:-1].mean()  # only their differences matter
        self.thresholds = self.thresholds + length * step.thresholds

        self.theta = self._theta()

        # Of a share and its multiplier, the one that falls faster tends to zero; or both do.
        is_vanishing = step.p / p < np.maximum(step.z / z, -VANISHING)
        is_vanishing[np.arange(len(p)), self.p.argmax(axis=1)] = False
        self.n_changes = np.count_nonzero(is_vanishing != self.is_vanishing)
        self.is_vanishing = is_vanishing

        of_prior = self.space.squared_norm(self.theta) / self.loss.scale
        return float(np.vdot(self.p, self.z) / (of_prior + np.abs(self.a * self.loss.linear).sum()))

    def shows_small_face(self) -> bool:
        """Whether it is all but settled which shares vanish, and the others have few moves."""
        n_moves = np.count_nonzero(~self.is_vanishing) - len(self.p)
        most = len(self._curvature.matrix) / UNKNOWNS_PER_MOVE
        return bool(MOVES_PER_CHANGE * self.n_changes <= n_moves <= most)

    def on_face(self) -> Floats:
        """Feasible multipliers without the shares that vanish."""
        return self._feasible(self._without(self.is_vanishing))

    def is_at_zero(self) -> bool:
        """Whether v is too short for a relative proof, while nothing but its length is at stake."""
        if np.any(self.loss.linear):
            return False
        a = self.a
        roundings = 1 / LIMITED_GAP
        # The features rule most points out, for less than a product with K costs.
        rounding = roundings * EPS * np.vdot(a, self.space.sizes) ** 2
        if not self.space.squared_norm(self.theta / self.loss.scale) <= rounding:
            return False
        return self.loss.space.v_vanishes(self.loss.dual_set.restore(a), roundings)

    def gap_at(self, a: Floats, thresholds: Floats) -> float:
        """The relative gap of any multipliers, which need not be on the path."""
        surplus = self.space.margins(self.space.v(self.loss.scale * a)) - self.loss.linear
        return WorkingSet.at(self.loss, a).gap(surplus, thresholds)

    def on_bounds(self, is_zero: Mask, slopes: Floats | float) -> tuple[Floats, Floats]:
        """Multipliers with true zeros, and (b, rho). The other shares move to get these slopes."""
        self._factor(~is_zero)
        for _ in range(REFINEMENTS):
            self.p = self._without(is_zero)
            self.theta = self._theta()
            of_shares, of_thresholds = self._solve(self.slopes() - slopes, n_passes=1)
            self.p = self.p + of_shares
            self.thresholds = self.thresholds + of_thresholds
        return self._feasible(self._without(is_zero)), self.thresholds

    def _without(self, is_zero: Mask) -> Floats:
        """The shares, of which some are zero, and the others fill their caps."""
        kept = self.p * ~is_zero
        return kept * (self.caps / kept.sum(axis=1, keepdims=True))

    def _feasible(self, shares: Floats) -> Floats:
        dual_set = self.loss.dual_set
        a = dual_set.snap(self._entries(shares), SHARE_ROUNDING * len(self.code))
        return dual_set.restore(a)

    def _theta(self) -> Floats:
        return self.space.v(self.loss.scale * self.a)

    def _entries(self, shares: Floats) -> Floats:
        return (shares @ self.code).reshape(self.loss.shape)

    def _shares(self, entries: Floats) -> Floats:
        """The transpose of `_entries`, which takes slopes in a to slopes in p."""
        return entries.reshape(len(self.p), -1) @ self.code.T

    def slopes(self) -> Floats:
        """The Lagrangian's gradient in the shares."""
        margins = self.space.margins(self.theta, self.thresholds[:-1]) - self.thresholds[-1]
        is_used = self.code.any(axis=1)
        return self._shares(margins - self.loss.linear) + self.loss.tube * is_used

    # Newton's system. The barrier's part is diagonal, so the shares are eliminated. What is left is
    # the system of a smooth loss, in theta and the thresholds.

    def _towards(self, products: Floats | float, slopes: Floats, n_passes: int) -> _Direction:
        """Newton's step towards p z = `products`."""
        of_p, of_thresholds = self._solve(slopes - products / self.p, n_passes)
        of_z = (products - self.z * of_p) / self.p - self.z
        length = 1 / max(1, -np.min(of_p / self.p), -np.min(of_z / self.z))
        return _Direction(of_p, of_z, of_thresholds, length)

    def _factor(self, may_move: Mask | bool = True) -> None:
        """A share's *ease* is how far a unit of slope moves it against the barrier."""
        layout = self.space.layout
        ease = may_move / (self.z / self.p + self.ridge)
        self._ease = ease
        self._total_ease = ease.sum(axis=1)
        self._loosest = ease.argmax(axis=1) + np.arange(0, ease.size, ease.shape[1])
        # How the multipliers rise with rho. If each has a cap of its own, that is the Hessian too.
        self._with_rho = self._entries(self._fall(self._shares(np.ones(layout.shape))))
        hessian: Covariance | Diagonal = Diagonal(layout, self._with_rho)
        if self.loss.caps_rows:
            wide = layout.widen(ease[:, :-1], ease[:, -1])
            hessian = Covariance(layout, self._total_ease, wide / self._total_ease[:, None])
        self._curvature = Curvature(self._leading(hessian), hessian, 1 / self.loss.scale)
        if self.loss.has_rho:
            self._by_rho = self._following_rho()

    def _following_rho(self) -> "_ByRho":
        space = self._curvature.space
        rises = self._with_rho
        theta, b = self._curvature.solve(space.v(rises), space.layout.spread(rises).sum(axis=0))
        margins = space.margins(theta, b)
        total = float(np.vdot(rises, 1 - margins)) or np.inf  # every row may be full
        return _ByRho(theta, b, margins, total)

    def _fall(self, slopes: Floats) -> Floats:
        """Minus the barrier's Newton step at these slopes. It keeps each cap's sum."""
        slopes = slopes - slopes.flat[self._loosest][:, None]  # so that nothing large cancels
        mean = np.einsum("ij,ij->i", self._ease, slopes) / self._total_ease
        return self._ease * (slopes - mean[:, None])

    def _leading(self, hessian: Covariance | Diagonal) -> Space:
        """The space without its last features, while the barrier's curvature drowns theirs."""
        features = self.space.features
        assert features is not None
        # The last features point different ways, so their curvatures do not add up.
        each = self.loss.scale * hessian.by_pairs().sum(axis=1) @ self._squares
        last = np.flatnonzero(each > NEGLIGIBLE).max(initial=0)
        return replace(self.space, basis=Features(features[:, : last + 1]))

    def _solve(self, slopes: Floats, n_passes: int) -> tuple[Floats, Floats]:
        """The Newton step in the shares and the thresholds. Rho's equation borders the others."""
        loss = self.loss
        space = self._curvature.space
        spread = space.layout.spread
        a = self.a
        excess = loss.dual_set.excess(a)
        if loss.dual_set.is_balanced(a):  # chasing rounding would only shake the thresholds
            excess[:] = 0

        # Start from the barrier's own step. Each pass mends what is left of theta = scale v(a) and
        # of the equations.
        of_shares = -self._fall(slopes)
        of_theta = np.zeros(1)
        of_thresholds = np.zeros_like(self.thresholds)
        for _ in range(n_passes):
            of_a = self._entries(of_shares)
            balance = excess[:-1] + spread(of_a).sum(axis=0)
            theta, b = self._curvature.solve(space.v(of_a) - of_theta / loss.scale, balance)
            margins = space.margins(theta, b)
            rho = 0.0
            if loss.has_rho:
                lacking = excess[-1] + of_shares[:, -1].sum()  # the total loses what goes unused
                rho = (lacking + np.vdot(self._with_rho, margins)) / self._by_rho.total
                theta = theta + rho * self._by_rho.theta
                b = b + rho * self._by_rho.b
                margins = margins + rho * self._by_rho.margins
            of_shares -= self._fall(self._shares(margins - rho))
            of_theta = of_theta + theta
            of_thresholds = of_thresholds + np.append(b, rho)
        return of_shares, of_thresholds


class _Thinned(CodedLayout):
    """The same layout, whose Hessian takes equal rows as one, and leaves out its least terms."""

    def __init__(self, loss: Hinge, space: Space) -> None:
        assert isinstance(loss.layout, CodedLayout)
        super().__init__(loss.layout.own, loss.layout.code, loss.layout.is_flat)
        self._copy_of = groups_of(loss.sample.patterns)
        self._first = np.unique(self._copy_of, return_index=True)[1]
        self._sizes = loss.scale * space.sizes[:, :1] ** 2

    def moments(self, features: Floats, pairs: Floats) -> Floats:
        traces = self._sizes * pairs
        least_first = np.sort(traces, axis=None)
        n_dropped = np.searchsorted(np.cumsum(least_first[:-1]), NEGLIGIBLE)
        kept = pairs * (traces >= least_first[n_dropped])
        if len(self._first) == len(pairs):
            return super().moments(features, kept)
        merged = np.zeros((len(self._first), pairs.shape[1]))
        np.add.at(merged, self._copy_of, kept)
        return super().moments(features[self._first], merged)
