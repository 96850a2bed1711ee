"""All optima of a quadratic or linear statement, from its KKT conditions at one of them.

The statement is the cone program: minimise x'Px / 2 + q'x, where b - Ax is zero in some rows and
not negative in the rest. Its multipliers z, of which `a` comes first, may change on the tight rows
alone, and must keep A'z. Its variables must keep Px, and leave tight every row with a multiplier.
"""

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import EPS, Floats, Mask, ordinary_largest
from expfam_cvx.analysis.optima.null_space import NullSpace
from expfam_cvx.analysis.optima.optimal_face import Conditions, Face
from expfam_cvx.analysis.optima.optimal_set import DUST, NOT_EXACT, Moves, OptimalSet
from expfam_cvx.analysis.optima.polytope import Polytope, Sparse
from expfam_cvx.certificate import CERTIFIED_GAP, LIMITED_GAP
from expfam_cvx.cones.cone_program import Pair
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Point
from expfam_cvx.losses import StatementLoss
from expfam_cvx.solvers.conic.lifting import lifted
from expfam_cvx.solvers.conic.sequential_quadratic import sensitivity

BLURRED = (
    "The value is certified, but float64 cannot tell which weights give it: the prior's pull on "
    "them is lost in the rounding of the losses. Standardize the columns, lower C, or use exact."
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
        of_entries, others = np.split(z, [self.a.size])
        others[np.abs(others) <= DUST * np.abs(of_entries).max()] = 0
        error = program.error(self._pair)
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

    def _find_face(self) -> Face:
        n = self.a.size
        program = self.loss.spanned.program
        # The entries of a keep their own units, and the other multipliers take on their size.
        balanced_units = self._balanced.units.z
        units = np.append(np.ones(n), balanced_units[n:] / np.median(balanced_units[:n]))
        z = self._balanced.leave(self._pair).z / units
        unit = np.abs(self.a).max() or np.abs(z).max() or 1
        tight = np.flatnonzero(program.is_equation | (self._slacks == 0))
        nothing = sp.csr_array((0, len(tight)))
        conditions = Conditions(
            tight=tight,
            start=z[tight],
            floor=np.where(program.is_equation[tight], -np.inf, 0),
            cap=np.full(len(tight), np.inf),
            equations=nothing,
            limits=nothing,
            room=np.zeros(0),
            cancelling=lambda rows: NullSpace.of_sparse(program.A[rows].T * units[rows]),
            unit_of=lambda _: unit,
        )
        return Face.of(self.a, conditions, surely_used=np.zeros(len(self.a), dtype=bool))


def _pair_of(loss: StatementLoss, point: Point) -> Pair:
    """The solver's own, if the point has it. Finding it again would magnify its rounding."""
    if point.pair is not None and np.array_equal(point.pair[1][: point.a.size], point.a.ravel()):
        return Pair(*point.pair)
    return lifted(loss, point, exactly=True)


def without_room(loss: StatementLoss, a: Floats) -> Mask:
    """The multipliers that the statement's terms for single rows do not let grow."""
    units = loss.tied.balanced.units.z[: a.size].reshape(a.shape)
    sizes = np.abs(a)
    grown = np.abs(_grown(loss, a / units)) * units
    is_full = grown.sum(axis=1) <= sizes.sum(axis=1) * (1 + LEAST_GROWTH)
    return (grown <= sizes * (1 + NUDGE / 2)) | is_full[:, None]


def _grown(loss: StatementLoss, a: Floats) -> Floats:
    """The largest multipliers within `NUDGE` of `a` that keep A'z + q = 0 in the rows' variables.

    Variables that all rows share, such as rho, are left out: they fix a sum, and no one entry.
    """
    program = loss.tied.balanced.program
    variable_sizes = loss.canonical.variable_sizes
    is_local = np.zeros(len(program.q), dtype=bool)
    is_local[: len(variable_sizes)] = variable_sizes >= len(a)
    is_local[loss.tied.entries] = True
    columns = np.flatnonzero(is_local & (program.P.diagonal() == 0))
    # The variables are z, and a last one that is held at the unit, to carry q.
    unit = np.abs(a).max() or 1
    equations: Sparse = sp.hstack([program.A[:, columns].T, program.q[columns, None] / unit])
    lower = np.append(np.where(program.is_equation, -np.inf, 0), unit)
    upper = np.append(np.full(len(program.b), np.inf), unit)
    entries = np.arange(a.size)
    lower[entries], upper[entries] = np.sort(np.outer([1 - NUDGE, 1 + NUDGE], a), axis=0)
    growth = Polytope(lower, upper, equations, sp.csr_array((0, len(lower))), np.zeros(0), unit)
    cost = np.zeros(len(lower))
    cost[entries] = -np.sign(a).ravel()
    return growth.vertex(cost)[entries].reshape(a.shape)
