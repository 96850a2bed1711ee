"""Block principal pivoting: the last digits of a large hinge, from one factor in single precision.

Problem: the quadratic program of `losses/kkt.py`, from multipliers whose face is nearly the
optimum's, and is too large to factor more than once.

The active-set method changes one bound at a time, and factors a face again after each release. Here
the first face is factored once. All later changes border that factor, many at a time. Each pass is
also a round of iterative refinement, which makes up for the factor's precision.

Invariant: the multipliers are within their bounds, and their surplus is in double precision. The
equations hold only in the limit, and the objective may rise.

Termination: it can cycle or stall, so it gives up unless the worst violation keeps falling. It also
gives up when the face changes so much that the border is no longer cheap.

Source: Júdice and Pires, A block principal pivoting algorithm for large-scale strictly monotone
linear complementarity problems (1994). The border is that of Gill, Murray, Saunders and Wright, A
Schur-complement method for sparse quadratic programming (1990).
"""

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices, Mask
from expfam_cvx._support.limits import allowance
from expfam_cvx.expansion import Basis, CodedLayout
from expfam_cvx.losses import Hinge
from expfam_cvx.losses.kkt import CLEAR_OF_FACE, ROUNDINGS, Subgradients, WorkingSet
from expfam_cvx.solvers.blocked_cholesky import Cholesky
from expfam_cvx.solvers.hinge.active_set import NEAR_BOUND
from expfam_cvx.solvers.hinge.patience import Patience
from expfam_cvx.solvers.monitor import Monitor

RIDGE = 1e-5
"""It outweighs the kernel's error in single precision, so that equal rows can be factored."""
IDLE_EQUATION = 1e-3
"""Of one move's effect. With it, an equation that no free move can change keeps its threshold."""
MOST_MOVES = 20_000
"""The factor then takes 800 MB."""
BYTES_PER_PAIR = 4
"""Of moves: half for the factor's triangle in single precision, and half for a border."""
MOST_TURNS = 16
"""Of holding and releasing moves within one step. The second half only hold, so never cycle."""
PATIENCE, GAIN = 4, 4
"""In so many passes, the worst KKT violation must fall by this factor. Tuned."""
LEAST_BORDER, MOVES_PER_COLUMN = 100, 2
"""The border may have so many columns, and one more for every so many first moves.

Beyond that, it costs about as much as a new factor would.
"""
LEAST_STOPPED, MOVES_PER_STOP = 5, 8
"""So many moves may meet a bound in one step, and one more for every so many first moves. Tuned.

If more do, the face is too flat for a Newton step to say which bounds are the optimum's.
"""
AN_EQUATION = -1
"""The place of a column of the border that belongs to no move."""


def pivot(
    loss: Hinge, rough: Basis, a: Floats, thresholds: Floats, monitor: Monitor
) -> tuple[Floats, Floats] | None:
    """The optimal multipliers and (b, rho), or None. `rough` gives the curvature."""
    shares = _Shares(loss, a)
    moves = np.flatnonzero(shares.is_inside())
    most = min(MOST_MOVES, (allowance() / BYTES_PER_PAIR) ** 0.5)
    if loss.space.features is not None or not 0 < len(moves) <= most:
        return None
    system = _Bordered(shares, rough, moves)
    if not system.factor.is_complete:
        return None

    space = loss.space
    theta = space.v(loss.scale * a)
    surplus = loss.bare_surplus(theta)
    noise = space.noise(theta, thresholds) + EPS * np.abs(loss.linear)
    patience = Patience(PATIENCE, GAIN)
    last_on_face = np.inf
    while not (patience.is_spent or monitor.expired):
        gradient = shares.gradient(surplus, thresholds)
        violations = shares.violations(gradient) / noise
        is_inside = shares.is_inside()
        worst = violations.max()
        on_face = violations[is_inside].max(initial=0)
        held = WorkingSet.at(loss, a)
        monitor.report("block pivoting", held.gap(surplus, thresholds))

        # Refinement goes on until the face's error is well inside rounding, or stops falling.
        is_refined = on_face < 1 / ROUNDINGS or on_face > last_on_face / GAIN
        if worst <= ROUNDINGS and is_refined and loss.dual_set.is_balanced(a):
            return a, held.thresholds(surplus, thresholds)
        patience.spend()
        patience.observe(worst)

        # Before the first step, the face's error is the start's, and says nothing of rounding.
        bar = ROUNDINGS if last_on_face == np.inf else max(ROUNDINGS, CLEAR_OF_FACE * on_face)
        last_on_face = on_face
        shares.face_downhill(gradient)
        slopes = (gradient + loss.tube * shares.side) / loss.scale
        change = system.step(is_inside | (violations > bar), slopes, loss.dual_set.excess(a))
        if change is None:
            break
        moved = shares.multipliers()
        thresholds = thresholds + loss.scale * change
        # A product with the change alone adds little rounding to what is being refined.
        surplus = surplus + space.margins(space.v(loss.scale * (moved - a)))
        a = moved
    return None


class _Shares:
    """The multipliers as the shares p of `DualSet.shares`, in which every constraint is a bound.

    A *move* is a flat index of p. It raises that share at the cost of the row's *payer*, which is
    the share that was largest at the start, and so is the least likely to run out.
    """

    def __init__(self, loss: Hinge, a: Floats) -> None:
        assert isinstance(loss.layout, CodedLayout)
        self.loss = loss
        self.layout = loss.layout
        self.p = loss.dual_set.shares(a)
        self.cap = self.layout.widen(loss.dual_set.entry_cap, np.inf)
        self.floor = -self.cap if loss.is_signed else 0.0
        self.side = np.where(self.p < 0, -1.0, 1.0)
        self.paying_class = self.p.argmax(axis=1)
        self.payer = self.paying_class + np.arange(0, self.p.size, self.p.shape[1])
        largest = np.minimum(loss.dual_set.row_cap, np.abs(a).max())
        self.unit = np.minimum(self.cap, largest[:, None])
        """What a share's nearness to zero is measured against."""

    def multipliers(self) -> Floats:
        dual_set = self.loss.dual_set
        return dual_set.snap(self.layout.narrow(self.p), dual_set.row_rounding)

    def is_inside(self) -> Mask:
        """The moves that are on no bound."""
        is_inside = (self.p != 0) & (np.abs(self.p) < self.cap)
        is_inside.flat[self.payer] = False
        return is_inside

    def gradient(self, surplus: Floats, thresholds: Floats) -> Floats:
        """The Lagrangian's slope along each move, but for the tube."""
        gradient = self.layout.widen(self.loss.dual_set.shifted(surplus, thresholds))
        return gradient - gradient.flat[self.payer][:, None]

    def violations(self, gradient: Floats) -> Floats:
        """By how much each move breaks its KKT condition."""
        subgradients = Subgradients.at(self.p, self.floor, self.cap, self.loss.tube)
        violations = subgradients.violations(gradient)
        violations.flat[self.payer] = 0  # paying oneself is no move
        return violations

    def face_downhill(self, gradient: Floats) -> None:
        """Give each signed share that is at zero the side on which the dual would fall."""
        if self.loss.is_signed:
            self.side = np.where(self.p == 0, np.where(gradient > 0, -1.0, 1.0), self.side)

    def classes(self, moves: Indices) -> tuple[Indices, Floats]:
        """Each move's row, and what it adds to that row's coefficient of each class."""
        rows, classes = np.divmod(moves, self.p.shape[1])
        unit = np.eye(self.p.shape[1])
        return rows, unit[self.paying_class[rows]] - unit[classes]

    def equations(self, moves: Indices) -> Floats:
        """What each move adds to the excess of each equation."""
        rows, added = self.classes(moves)
        to_total = added[np.arange(len(moves)), self.layout.own[rows]]
        return np.column_stack([added, -to_total]) * self.loss.dual_set.in_force

    def clipped(self, moves: Indices, step: Floats) -> tuple[Floats, Mask]:
        """The shares after a step, and which of them it takes to a bound."""
        side = self.side.flat[moves]
        cap = self.cap.flat[moves]
        size = side * (self.p.flat[moves] + step)
        is_zero = size <= NEAR_BOUND * self.unit.flat[moves]
        is_capped = size >= cap * (1 - NEAR_BOUND)
        values = np.where(is_zero, 0.0, side * np.where(is_capped, cap, size))
        return values, is_zero | is_capped

    def put(self, moves: Indices, values: Floats) -> bool:
        """Set some shares. Returns whether the payers are still within their own bounds."""
        rows = moves // self.p.shape[1]
        paid = np.bincount(rows, values - self.p.flat[moves], len(self.p))
        self.p.flat[moves] = values
        self.p.flat[self.payer] -= paid
        left = self.p.flat[self.payer]
        return bool(np.all((left >= 0) & (left <= self.cap.flat[self.payer])))


class _Bordered:
    """Newton's system [[H, B], [B', C]], solved by the Schur complement of the first face's H.

    H = L L' is the curvature among the *first* moves. They are scaled so that its diagonal is 1.
    The border B only grows, and has three kinds of column. The unknown of each is:

    - for an equation, the change of its threshold;
    - for a first move that was ever held on a bound, the force that holds it there;
    - for a *later* move, which was released after H was factored, its step.
    """

    def __init__(self, shares: _Shares, basis: Basis, moves: Indices) -> None:
        self.shares = shares
        self.basis = basis
        self.moves = moves
        self.n_first = len(moves)
        self._describe_moves()
        self.factor = Cholesky(self._strip, self.n_first)
        self._border = np.zeros(0, dtype=np.intp)
        """For each column, its place in `moves`. The equations come first."""
        self._solved = np.zeros((self.n_first, 0), np.float32)
        """L^-1 B."""
        self._products = np.zeros((0, 0))
        """B' H^-1 B."""

    def step(self, is_free: Mask, slopes: Floats, excess: Floats) -> Floats | None:
        """Minimise over the free moves, holding any that meets a bound, and set the shares.

        Returns the change of (b, rho), or None to give up.
        """
        if not self._admit(is_free, len(excess)):
            return None
        shares = self.shares
        moves = self.moves
        may_move = is_free.flat[moves]
        is_held = ~may_move
        side = shares.side.flat[moves]
        start = shares.p.flat[moves]
        target = start.copy()
        gradient = slopes.flat[moves] * self._scales * may_move
        pulled = self.factor.forward(-gradient[: self.n_first])

        for turn in range(MOST_TURNS):
            self._border_held(is_held)
            fixed = (target - start) / self._scales
            step, slopes_after, change = self._solve(pulled, gradient, excess, is_held, fixed)
            values, is_stopped = shares.clipped(moves, step * self._scales)
            # Of two nearly equal rows that both overshoot, only one belongs on its bound.
            inward = np.where(target == 0, side, -side)
            may_release = turn < MOST_TURNS // 2
            is_wrong = is_held & may_move & (inward * slopes_after < 0) & may_release
            target[~is_held] = values[~is_held]
            if not np.any((is_stopped & ~is_held) | is_wrong):
                return change if shares.put(moves, target) else None
            is_held = (is_held | is_stopped) & ~is_wrong
            if np.sum(is_held & may_move) > LEAST_STOPPED + self.n_first // MOVES_PER_STOP:
                break
        return None

    def _admit(self, is_free: Mask, n_equations: int) -> bool:
        """Give a column to each equation and free move that is new. False if they are too many."""
        is_new = is_free.flatten()
        is_new[self.moves] = False
        later = np.flatnonzero(is_new)
        if len(later) + len(self._border) > LEAST_BORDER + self.n_first // MOVES_PER_COLUMN:
            return False
        first = slice(self.n_first)
        if not len(self._border):
            self._extend(np.full(n_equations, AN_EQUATION), self._equations[first])
        if len(later):
            places = len(self.moves) + np.arange(len(later))
            self.moves = np.append(self.moves, later)
            self._describe_moves()
            self._extend(places, self._curvature(places, first).T)
        return True

    def _border_held(self, is_held: Mask) -> None:
        """Give a column of the identity to each first move that is held for the first time."""
        is_new = is_held.copy()
        is_new[self._border[self._border != AN_EQUATION]] = False
        new = np.flatnonzero(is_new[: self.n_first])
        if len(new):
            self._extend(new, np.arange(self.n_first)[:, None] == new)

    def _solve(
        self, pulled: Floats, gradient: Floats, excess: Floats, is_held: Mask, fixed: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """The step in which the held moves are `fixed`, their slopes after it, and d(b, rho).

        `pulled` is L^-1 times minus the first moves' gradient.
        """
        border = self._border
        n_equations = len(excess)
        is_later = border >= self.n_first
        schur = self._schur_complement(np.flatnonzero(is_later), n_equations)

        # A first move that is free has no force on it, and a later one that is held has its step.
        is_unknown = np.where(is_later, ~is_held[border], is_held[border])
        is_unknown[:n_equations] = True
        found = np.where(is_later & ~is_unknown, fixed[border], 0)
        right = np.where(is_later, -gradient[border], fixed[border])
        right[:n_equations] = -excess
        right -= pulled @ self._solved + schur @ found
        solved = np.linalg.solve(schur[np.ix_(is_unknown, is_unknown)], right[is_unknown])
        found[is_unknown] = solved

        of_columns = np.where(is_later, schur[:, is_unknown] @ solved - right, -found)
        slopes_after = np.zeros(len(is_held))
        slopes_after[border[n_equations:]] = of_columns[n_equations:]
        of_first = self.factor.backward(pulled - self._solved @ found.astype(np.float32))
        return np.append(of_first, found[is_later]), slopes_after, found[:n_equations]

    def _schur_complement(self, later: Indices, n_equations: int) -> Floats:
        """C - B' H^-1 B, where `later` are the columns of the later moves."""
        schur = -self._products
        schur[np.ix_(later, later)] += self._among_later
        schur[later, :n_equations] += self._equations[self.n_first :]
        schur[:n_equations, later] += self._equations[self.n_first :].T
        # The balances depend on each other, and some equations are not in force: they need a ridge.
        own = np.arange(n_equations)
        least = IDLE_EQUATION * self._scales.min() ** 2
        schur[own, own] -= RIDGE * (self._products[own, own] + least)
        return schur

    def _extend(self, places: Indices, columns: Floats) -> None:
        """Add columns to the border."""
        solved = self.factor.forward(columns)
        self._border = np.append(self._border, places)
        self._solved = np.hstack([self._solved, solved])
        new = self._solved.T @ solved
        self._products = np.block([[self._products, new[: -len(places)]], [new.T]])

    def _describe_moves(self) -> None:
        """Each move's row, scale, class code and equations, and the later moves' curvature."""
        self._rows, added = self.shares.classes(self.moves)
        codes = added @ self.shares.layout.code
        sizes = self.basis.diagonal[self._rows] * np.sum(codes**2, axis=1)
        self._scales = np.where(sizes > 0, sizes, 1) ** -0.5
        self._codes = codes * self._scales[:, None]
        self._equations = self.shares.equations(self.moves) * self._scales[:, None]
        later = slice(self.n_first, None)
        ridge = RIDGE * np.eye(len(self.moves) - self.n_first)
        self._among_later = self._curvature(later, later) + ridge

    def _curvature(self, these: Indices | slice, those: Indices | slice) -> Floats:
        block = self.basis.block(self._rows[these], self._rows[those])
        block *= self._codes[these].astype(block.dtype) @ self._codes[those].astype(block.dtype).T
        return block.astype(np.float32, copy=False)

    def _strip(self, part: slice) -> Floats:
        """Some rows of H, as far as their diagonal block."""
        strip = self._curvature(slice(part.stop), part).T  # few columns are cheaper to prepare
        np.einsum("ii->i", strip[:, part])[:] += RIDGE
        return strip
