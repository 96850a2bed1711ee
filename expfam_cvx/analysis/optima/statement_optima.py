"""All optima of a quadratic or linear statement, from its KKT conditions at one of them.

The statement is the cone program: minimise x'Px / 2 + q'x, where b - Ax is zero in some rows and
not negative in the rest. Its multipliers z, of which `a` comes first, may change on the tight rows
alone, and must keep A'z. Its variables must keep Px, and leave tight every row with a multiplier.
"""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import EPS, Floats, Indices, Mask, ordinary_largest
from expfam_cvx._support.sparse import column_maxima, dense
from expfam_cvx.analysis.optima.null_space import NullSpace
from expfam_cvx.analysis.optima.optimal_face import Face, summing
from expfam_cvx.analysis.optima.optimal_set import DUST, NOT_EXACT, Moves, OptimalSet
from expfam_cvx.analysis.optima.polytope import Polytope, Sparse
from expfam_cvx.analysis.optima.statement_multipliers import StatementMultipliers, row_numbers
from expfam_cvx.certificate import CERTIFIED_GAP, LIMITED_GAP
from expfam_cvx.cones.cone_program import ConeProgram, Pair
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Point
from expfam_cvx.losses import StatementLoss
from expfam_cvx.solvers.conic.lifting import lifted
from expfam_cvx.solvers.conic.sequential_quadratic import sensitivity

BLURRED = (
    "The value is certified, but float64 cannot tell which weights give it: the prior's pull on "
    "them is lost in the rounding of the losses. Standardize the features, lower C, or use exact."
)
SAFETY = 100
"""One random error may understate the blur, but hardly by more than this."""
MOST_BLUR = 1e-4
"""Margins that are known less well cannot say which rows are tight."""
NUDGE = 1e-4
"""The share by which a multiplier is asked to grow, to learn whether it can."""
LEAST_GROWTH = NUDGE / 1000
"""A row's sum grows by less than `NUDGE` if only its small entries can. Below this it is full."""


class StatementOptima(OptimalSet):
    loss: StatementLoss

    most_doubt = LIMITED_GAP
    """A statement names no conditions to check an answer by, so it gets little benefit."""

    def __init__(self, loss: StatementLoss, point: Point) -> None:
        if not loss.tied.program.is_quadratic:
            raise InputError(
                f"{loss.name} is not a quadratic or a linear program, so the set of its optima is "
                "not known exactly. solve and compare apply to it."
            )
        super().__init__(loss, point)
        # Every tolerance below is applied in balanced units, so that no raw column widens it.
        self._balanced = loss.tied.balanced
        program = self._balanced.program
        self._pair = self._balanced.enter(_pair_of(loss, point))
        x, z = self._pair
        of_entries, others = np.split(z, [len(loss.tied.entries)])
        others[np.abs(others) <= DUST * np.abs(of_entries).max()] = 0
        error = _error(program, self._pair)
        if error > LIMITED_GAP:
            raise InputError(NOT_EXACT)
        self.blur = SAFETY * max(error, EPS) * max(sensitivity(program, self._pair), 1)
        if self.blur > MOST_BLUR:
            raise InputError(BLURRED)
        self._slacks = program.b - program.A @ x
        self._slacks[(self._slacks <= CERTIFIED_GAP * program.row_sizes(x)) | (z != 0)] = 0

    def doubt(self) -> float:
        return CERTIFIED_GAP * float(np.abs(self.a).max())

    def primal_moves(self, *, centred: bool = True) -> Moves:
        program = self._balanced.program
        is_held = program.is_equation | (self._pair.z != 0)
        # A variable with a square of its own cannot move. Leaving those out keeps K out.
        is_fixed = (program.P.diagonal() > 0) & (np.diff(program.P.indptr) == 1)
        free = np.flatnonzero(~is_fixed)
        moves = Polytope(
            lower=np.full(len(free), -np.inf),
            upper=np.full(len(free), np.inf),
            equations=sp.vstack([program.A[is_held], program.P], format="csr")[:, free],
            limits=program.A[~is_held][:, free],
            room=self._slacks[~is_held],
            unit=ordinary_largest(self._pair.x) or 1,
        )
        images = self._images(can_theta_move=not is_fixed[self.loss.tied.parts[0].w].all())
        units = self._balanced.units.x[free]
        return moves, {name: image[:, free] * units for name, image in images.items()}

    def threshold_ranges(self) -> tuple[Floats, Floats]:
        """A feature that is constant on the rows can take over any part of the intercept."""
        falls, rises = self.threshold_reach()
        space = self.loss.coordinates.space
        if self._unseen is None or space.mean is None:
            return falls, rises
        terms = space.layout.mixing.shape[1] * np.max(np.abs(space.mean) @ np.abs(self._unseen))
        change = space.offset(self._unseen)
        change = np.diff(change) if space.layout.is_flat else change - change.mean()
        is_free = np.append(np.abs(change) > LIMITED_GAP * terms, False)
        return np.where(is_free, -np.inf, falls), np.where(is_free, np.inf, rises)

    def theta_ranges(self) -> tuple[Floats, Floats]:
        falls, rises = super().theta_ranges()
        if self._unseen is None:
            return falls, rises
        is_free = self._unseen.ravel() != 0
        return np.where(is_free, -np.inf, falls), np.where(is_free, np.inf, rises)

    @cached_property
    def _unseen(self) -> Floats | None:
        """A change of explicit weights that the statement cannot see, drawn at random from all.

        `primal_moves` lack those, since the program has only the span of the features.
        """
        usage = self.loss.canonical
        space = self.loss.coordinates.space
        if space.features is None or usage.precision or usage.uses("theta", "alpha"):
            return None
        sizes = column_maxima(self.loss.sample.raw_basis.matrix)
        sizes[sizes == 0] = 1
        basis = NullSpace.of(usage.is_used * dense(space.features) / sizes).basis
        shape = basis.shape[1], self.point.theta.shape[1]
        return basis @ np.random.default_rng(0).uniform(1, 2, shape) / sizes[:, None]

    def _images(self, can_theta_move: bool) -> dict[str, Floats]:
        """The matrices that take a change of x to one of each public part of a solution."""
        loss = self.loss
        coordinates = loss.coordinates
        own = loss.tied.parts[0]
        w = own.w
        n = len(self._pair.x)
        identity = sp.eye_array(n, format="csr")
        b = (sp.csr_array(coordinates.intercept_axes) @ identity[own.b]).toarray()
        images = {"rho": np.zeros((1, n))}
        if loss.canonical.uses("rho"):
            images["rho"][0, loss.canonical.columns("rho")] = 1
        if loss.canonical.uses("alpha"):
            images["alpha"] = identity[w].toarray()
        if can_theta_move and loss.space.features is not None:
            thetas = [coordinates.theta(axis.reshape(coordinates.shape)) for axis in np.eye(len(w))]
            images["theta"] = np.zeros((thetas[0].size, n))
            images["theta"][:, w] = np.column_stack([theta.ravel() for theta in thetas])
            b[:, w] = np.column_stack([-coordinates.space.offset(theta) for theta in thetas])
        images["intercept"] = b[1:] - b[:1] if loss.layout.is_flat else b - b.mean(axis=0)
        return images

    @cached_property
    def multipliers(self) -> StatementMultipliers:
        # The entries of a keep their own units, and the other multipliers take on their size.
        rows = row_numbers(self.loss).ravel()
        balanced_units = self._balanced.units.z
        of_rows = balanced_units[rows if len(rows) else self._entries]
        units = balanced_units / np.quantile(of_rows, 0.5, method="lower")
        units[self._entries] = units[rows] = 1
        z = self._balanced.leave(self._pair).z / units
        tight = np.flatnonzero(self._balanced.program.is_equation | (self._slacks == 0))
        return StatementMultipliers(self.loss, z, units, tight)

    @cached_property
    def row_face(self) -> Face:
        if not self.loss.is_extended:
            return self.face
        return self.multipliers.face(row_numbers(self.loss))

    def _find_face(self) -> Face:
        return self.multipliers.face(self._entries)

    @property
    def _entries(self) -> Indices:
        """The numbers of `a`."""
        return np.arange(self.a.size).reshape(self.a.shape)


def _error(program: ConeProgram, pair: Pair) -> float:
    """Its `error`, but a value that is zero to within rounding is no measure for the gap."""
    found = program.residuals(pair)
    terms = np.abs(pair.z) @ program.row_sizes(pair.x)
    if not max(abs(found.upper), abs(found.lower)) <= DUST * terms:
        return program.error(pair)
    gap = abs(found.upper - found.lower) / (terms or 1)
    return float(max(gap, found.feasibility, found.stationarity))


def _pair_of(loss: StatementLoss, point: Point) -> Pair:
    """The solver's own, if the point has it. Finding it again would magnify its rounding."""
    if point.pair is not None and np.array_equal(point.pair[1][: point.a.size], point.a.ravel()):
        return Pair(*point.pair)
    return lifted(loss, point, exactly=True)


def without_room(loss: StatementLoss, a: Floats) -> Mask:
    """The rows' multipliers that the statement's terms for single rows do not let grow."""
    numbers = row_numbers(loss)
    units = loss.tied.balanced.units.z[numbers]
    sizes = np.abs(a)
    grown = np.abs(_grown(loss, a / units, numbers)) * units
    is_full = grown.sum(axis=1) <= sizes.sum(axis=1) * (1 + LEAST_GROWTH)
    return (grown <= sizes * (1 + NUDGE / 2)) | is_full[:, None]


def _grown(loss: StatementLoss, a: Floats, numbers: Indices) -> Floats:
    """The largest multipliers within `NUDGE` of `a` that keep A'z + q = 0 in local variables."""
    program = loss.tied.balanced.program
    columns = _local_columns(loss, numbers)
    # The variables are z, and a last one that is held at the unit, to carry q.
    unit = np.abs(a).max() or 1
    equations: Sparse = sp.hstack([program.A[:, columns].T, program.q[columns, None] / unit])
    lower = np.append(np.where(program.is_equation, -np.inf, 0), unit)
    upper = np.append(np.full(len(program.b), np.inf), unit)
    entries = numbers.ravel()
    lower[entries], upper[entries] = np.sort(np.outer([1 - NUDGE, 1 + NUDGE], a), axis=0)
    growth = Polytope(lower, upper, equations, sp.csr_array((0, len(lower))), np.zeros(0), unit)
    cost = np.zeros(len(lower))
    cost[entries] = -np.sign(a).ravel()
    return growth.vertex(cost)[numbers]


def _local_columns(loss: StatementLoss, numbers: Indices) -> Indices:
    """The variables with no square that have an entry for each row, or that meet only one row.

    Variables that rows share, such as rho, are left out: they fix a sum, and no one entry.
    """
    tied = loss.tied
    program = tied.balanced.program
    m, width = numbers.shape
    is_local = np.zeros(len(program.q), dtype=bool)
    sizes = loss.canonical.variable_sizes
    is_local[: len(sizes)] = sizes >= m
    is_local[tied.layers] = True
    # From the rows' links, go on through each variable that has so far met a single row.
    touches = sp.csr_array(program.A[:, : len(sizes)].T != 0, dtype=float)
    owners = summing(numbers.ravel(), len(program.b)) @ summing(np.arange(m).repeat(width), m).T
    is_private = np.zeros(len(sizes), dtype=bool)
    while True:
        met = sp.csr_array(touches @ owners)
        is_single = np.diff(met.indptr) == 1
        is_new = is_single & ~is_private
        if not is_new.any():
            break
        is_private |= is_new
        owners = owners + touches[is_new].T @ met[is_new]
    is_local[: len(sizes)] |= is_single
    return np.flatnonzero(is_local & (program.P.diagonal() == 0))
