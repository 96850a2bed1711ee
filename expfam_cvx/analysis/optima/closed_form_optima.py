"""All optima of a closed form.

Under a prior, theta is unique, and the intercepts and rho may take any values that meet the
multipliers' `Demands`. A smooth loss has one set of multipliers, which its margins decide. A hinge
may have many, all with one v(a) (C. Burges and D. Crisp, "Uniqueness of the SVM solution", NIPS
1999), and `HingeOptima` writes down their conditions.
"""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from flint import fmpz_mat

from expfam_cvx._support.arrays import EPS, Floats, Indices, Mask
from expfam_cvx.analysis.optima.null_space import NullSpace, cancelling, gram_noise, unit_gram
from expfam_cvx.analysis.optima.optimal_face import Conditions, Face, summing
from expfam_cvx.analysis.optima.optimal_set import (
    DUST,
    NOT_EXACT,
    ROUNDINGS,
    SOLVED_TO,
    Moves,
    OptimalSet,
    margin_rooms,
)
from expfam_cvx.analysis.optima.polytope import Polytope
from expfam_cvx.analysis.optima.twins import Bounded, Twins
from expfam_cvx.certificate import CERTIFIED_GAP, LIMITED_GAP
from expfam_cvx.certificate.resolution import farness_of, row_sizes
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Point
from expfam_cvx.expansion.basis import pivoted_cholesky
from expfam_cvx.losses import ClosedForm

ROUGH = 1000
"""A condition that is missed by this many times its tolerance was not solved exactly. Tuned."""
UNSEEN_ERROR = 4
"""Only errors that break a demand are seen, so others may be this many times as large. Tuned."""
FEW_TIGHT = 100
"""The eigenvalues of so many tight entries cost less than setting up the search of their face."""
CLEARLY_INDEPENDENT = 1e-6
"""An eigenvalue of a `unit_gram` that is far above any rounding. The search decides on less."""


class ClosedFormOptima(OptimalSet):
    """With the unique multipliers of a smooth loss.

    If it is `strict`, the multipliers are held to their demands. What they miss them by widens the
    tolerance, and a point that misses by far is refused.
    """

    loss: ClosedForm

    def __init__(self, loss: ClosedForm, point: Point, strict: bool) -> None:
        super().__init__(loss, point)
        if strict:
            self.a = _without_dust(loss, point.a)
            self.tolerance += UNSEEN_ERROR * self._margin_errors()

    def doubt(self) -> Floats | float:
        space = self.loss.space
        margins = space.margins(self.point.theta, self.point.b)
        noise = ROUNDINGS * space.noise(self.point.theta, self.point.b)
        moved = self.loss.multipliers(margins - noise)
        assert moved is not None
        return np.abs(moved - self.a)

    def primal_moves(self, *, centred: bool = True) -> Moves:
        """Only the moves that are not centred change theta, and only without a prior."""
        layout = self.loss.layout
        # From the k intercepts and rho to the public ones. Two classes show only b1 - b0.
        view = (
            np.array([[-1.0, 1, 0], [0, 0, 1]]) if layout.is_flat else np.eye(layout.n_classes + 1)
        )
        if self.loss.scale is not None or centred:
            moves, basis = self._threshold_moves(centred or layout.is_flat)
            public = view @ basis
            return moves, {"intercept": public[:-1], "rho": public[-1:], "thresholds": basis}
        theta, b = self._unseen_directions()
        common_level = np.full(layout.n_classes, float(self.loss.space.has_intercept))
        b = np.column_stack([b, common_level])
        images = {"theta": np.pad(theta, ((0, 0), (0, 1))), "intercept": view[:-1, :-1] @ b}
        return Polytope.unlimited(b.shape[1]), images

    def threshold_ranges(self) -> tuple[Floats, Floats]:
        if self.loss.scale is not None:
            return self.threshold_reach()
        # Without a prior, a constant feature can take over any part of the intercept.
        _, images = self.primal_moves(centred=False)
        changes = images["intercept"]  # each move's largest entry is 1
        if not self.loss.layout.is_flat:
            changes = changes - changes.mean(axis=0)
        is_free = np.abs(changes).max(axis=1, initial=0) > LIMITED_GAP
        rises = np.append(np.where(is_free, np.inf, 0), 0)
        return -rises, rises

    def _find_face(self) -> Face:
        return Face.single(self.a, self.loss.is_active(self.a).sum(axis=1) > 0)

    def _margin_errors(self) -> Floats:
        """How far off each margin may be, by the demand that is missed most for its length."""
        demands = self.loss.demands(self.a)
        assert demands is not None
        misses = -demands.room(self.loss.surplus(self.point))
        if np.any(misses > ROUGH * demands.allowances(self.tolerance)):
            raise InputError(NOT_EXACT)
        farness = farness_of(self.loss)
        rates = misses / farness.flat[np.maximum(demands.above, demands.below)]
        return farness * rates.max(initial=0)

    def _threshold_moves(self, centred: bool) -> tuple[Polytope, Floats]:
        """With theta fixed, the moves of the intercepts and rho that stay complementary to `a`.

        They are along the columns of a basis, which has none where those numbers are unique.
        """
        loss = self.loss
        k = loss.layout.n_classes
        equations = np.array([[float(centred)] * k + [0]])
        demands = loss.demands(self.a)
        if demands is None:  # then no margin may change
            equations = np.vstack([equations, np.diff(np.eye(k, k + 1), axis=0)])
            limits = np.zeros((0, k + 1))
            room = np.zeros(0)
        else:
            room = demands.room(loss.surplus(self.point))
            # The thresholds were fitted to one margin and are held to another, and both may be off.
            is_met = room <= 2 * demands.allowances(self.tolerance)
            limits, room = demands.on_thresholds(np.where(is_met, 0, room))
        # A far class leaves far more room than a move among the others needs.
        usual_room = min(room.max(initial=0), row_sizes(loss, self.point).min() or np.inf)
        unit = max(abs(loss.asked_margin(self.point)), usual_room) or 1
        lower, upper = loss.threshold_limits(self.point)
        limits = np.vstack([limits, -np.eye(k + 1), np.eye(k + 1)])
        room = np.concatenate([room, -lower, upper])
        # Two opposite limits with no room are an equation. All their entries are whole numbers.
        walls = limits[room == 0]
        paired = set(map(tuple, walls.tolist())) & set(map(tuple, (-walls).tolist()))
        basis = _whole_null_space(np.array([*equations, *paired], dtype=int))
        limits = limits @ basis
        is_felt = limits.any(axis=1) & (room < np.inf)
        moves = Polytope.unlimited(basis.shape[1]).limited(limits[is_felt], room[is_felt])
        return replace(moves, unit=unit), basis

    def _unseen_directions(self) -> tuple[Floats, Floats]:
        """Columns of theta and intercepts that change no margin. Only a prior rules them out."""
        space = self.loss.space
        layout = self.loss.layout
        is_explicit = space.features is not None
        features = self.loss.sample.raw_features if is_explicit else space.basis.factor.matrix
        entries = np.arange(layout.rivals.size)
        incidence = layout.incidence(entries) * space.has_intercept
        design = np.hstack([layout.design(features, entries), incidence])
        sizes = np.abs(design).max(axis=0)
        sizes[sizes == 0] = 1
        directions = NullSpace.of(design / sizes).basis.toarray() / sizes[:, None]
        directions /= np.abs(directions).max(axis=0)
        k = layout.n_classes
        return directions[:-k], directions[-k:] * space.has_intercept


class LikelihoodOptima(ClosedFormOptima):
    """The same, known less finely. Both numbers were tuned."""

    solved_to = 10 * SOLVED_TO
    least_margin_size = 1e-3
    """Log odds have a unit of their own, so smaller ones are not known any more finely."""


class HingeOptima(ClosedFormOptima):
    """Its face has the feasible multipliers with the same v, which differ only in tight entries."""

    def doubt(self) -> float:
        """The margins' noise, over the dual's least curvature among the free multipliers."""
        loss = self.loss
        free = np.flatnonzero(loss.dual_set.is_free(self.a))
        if not len(free):
            return 0.0
        equations = loss.dual_set.equations(free)
        factor, pivots = pivoted_cholesky(unit_gram(loss.space, free) + equations @ equations.T)
        curvatures = factor[pivots, range(len(pivots))] ** 2
        flattest = np.min(curvatures[curvatures > gram_noise(len(free))], initial=1)
        curvature = (loss.scale or 1) * flattest * loss.space.sizes.flat[free].max() ** 2
        # However small the margins are, what is asked of them is subtracted, and that is rounded.
        asked = EPS * np.abs(loss.linear + self.point.rho)
        noises = loss.space.noise(self.point.theta, self.point.b) + asked
        noise = noises[free // loss.shape[1]].max()
        return float(ROUNDINGS * noise / (curvature or np.inf))

    def _find_face(self) -> Face:
        own, is_pinned = self._bounds()
        if self._are_independent(np.flatnonzero(own.floor < own.cap), is_pinned):
            return Face.single(self.a, is_pinned)
        twins = Twins.among(self.loss, np.flatnonzero((own.floor < own.cap).any(axis=1)))
        pooled = Bounded(*map(twins.pool, own))
        face = Face.of(pooled.a, self._conditions(pooled, is_pinned), surely_used=is_pinned)
        return twins.split(face, own)

    def _are_independent(self, tight: Indices, is_pinned: Mask) -> bool:
        """Whether v(a) and the dual's equations plainly leave some entries no change at all."""
        if not 0 < len(tight) <= FEW_TIGHT:
            return False
        shared = self.loss.dual_set.equations(tight)[:, : -1 if self._has_floor else None]
        rows = tight // self.loss.shape[1]
        of_rows = (rows[:, None] == rows) & is_pinned[rows]
        gram = unit_gram(self.loss.space, tight) + shared @ shared.T + of_rows
        return bool(np.linalg.eigvalsh(gram)[0] > CLEARLY_INDEPENDENT)

    @property
    def _has_floor(self) -> bool:
        """While rho is on its own bound, the total is a floor and no equation."""
        return bool(self.point.rho <= self.loss.least_rho + self.tolerance.min())

    def _bounds(self) -> tuple[Bounded, Mask]:
        """The multipliers with their bounds, and the rows that are pinned to their caps."""
        loss = self.loss
        entry_cap, row_cap = loss.caps
        rooms = margin_rooms(loss, self.point)
        assert rooms is not None
        # The rivals of a full row share a slack. Where it is not zero, the row must stay full.
        slack = np.max(-rooms[0], axis=1, where=self.a < entry_cap, initial=0)
        is_full = loss.dual_set.is_full(self.a)
        slack[~is_full] = 0
        is_pinned = slack > self.tolerance.min(axis=1)
        # Only an entry whose constraint is tight can change, and only on that constraint's side.
        may_be_positive, may_be_negative = np.abs(rooms + slack[:, None]) <= self.tolerance
        reach = np.minimum(entry_cap, row_cap[:, None])
        floor = np.where(may_be_negative, -reach, 0)
        cap = np.where(may_be_positive, reach, 0)
        row_room = np.where(is_full, 0, row_cap - self.a.sum(axis=1))
        return Bounded(self.a, floor, cap, row_room), is_pinned

    def _conditions(self, pooled: Bounded, is_pinned: Mask) -> Conditions:
        """The dual's own constraints, on the tight entries."""
        loss = self.loss
        a, floor, cap, row_room = pooled
        tight = np.flatnonzero(floor < cap)
        rows, row_of = np.unique(tight // a.shape[1], return_inverse=True)
        row_sums = summing(row_of, len(rows))
        is_limited = np.isfinite(row_room[rows]) & ~is_pinned[rows]
        shared = loss.dual_set.equations(tight).T  # each class's balance, and last minus the total
        n_equations = len(shared) - 1 if self._has_floor else len(shared)
        equations = [row_sums[is_pinned[rows]], sp.csr_array(shared[:n_equations])]
        limits = [row_sums[is_limited], sp.csr_array(shared[n_equations:])]
        spare_total = [self._spare_total()] if self._has_floor else []
        return Conditions(
            tight=tight,
            start=a.flat[tight],
            floor=floor.flat[tight],
            cap=cap.flat[tight],
            equations=sp.vstack(equations, format="csr"),
            limits=sp.vstack(limits, format="csr"),
            room=np.append(row_room[rows[is_limited]], spare_total),
            cancelling=lambda entries: cancelling(loss.sample, entries),
            unit_of=lambda entries: _largest(a, entries),
        )

    def _spare_total(self) -> float:
        spare = -self.loss.dual_set.excess(self.a)[-1]
        return float(spare) if spare > DUST * self.a.sum() else 0.0


def _whole_null_space(equations: Indices) -> Floats:
    """A basis, as columns of the least whole numbers, so that no rounding enters it."""
    columns, nullity = fmpz_mat((equations.T @ equations).tolist()).nullspace()
    basis = np.frompyfunc(int, 1, 1)(np.array(columns.tolist())[:, :nullity])
    return (basis // np.gcd.reduce(basis)).astype(float)


def _largest(a: Floats, entries: Indices) -> float:
    """The size of some entries; or if they are all zero, that of the others."""
    return float(np.abs(a.flat[entries]).max(initial=0) or np.abs(a).max() or 1)


def _without_dust(loss: ClosedForm, a: Floats) -> Floats:
    """A far row's multiplier may be tiny beside the others, and still decide its own margin."""
    snapped = loss.dual_set.snap(a, DUST)
    is_felt = np.abs(a) * farness_of(loss) ** 2 > CERTIFIED_GAP * np.abs(a).max()
    return np.where((snapped == 0) & is_felt, a, snapped)
