"""Take a quadratic program from near its optimum to the optimum itself.

The problem is a `ConeProgram` whose rows are equations and inequalities. Once it is known which
rows hold with equality, the *active set*, the optimum is the solution of one linear system.

1. The set is guessed from the start, and each row with the wrong sign changes sides, a few times.
   This is the primal-dual active-set method (Hintermüller, Ito and Kunisch, 2002). It is quick,
   but it can cycle.
2. Failing that, a round of the proximal method of multipliers (Rockafellar, 1976) gives a better
   guess, and step 1 is tried again. A round minimises a strictly convex, piecewise quadratic
   function, by semismooth Newton steps with an exact line search, as in QPALM (Hermans, Themelis
   and Patrinos, 2019).

Invariant: a pair is replaced as the best only by one with a smaller error, or by the optimum. It
ends because there is one round for each of a few shifts, and a limit on all their Newton steps.
"""

import contextlib
from collections.abc import Callable
from itertools import count

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import splu

from expfam_cvx._support.arrays import EPS, Floats, Mask
from expfam_cvx._support.clock import checkpoint
from expfam_cvx._support.sparse import least_operations_to_factor
from expfam_cvx.cones.balancing import Balanced
from expfam_cvx.cones.cone_program import NOT_ZERO, ConeProgram, Pair

SOLVED = 1e-13
"""A residual that is this share of its terms is rounding."""
SOLVED_AT_A_TIE = 100 * SOLVED
"""The same once multipliers of the wrong sign are set to zero, which adds to the residual."""
SIGN_ROUNDING = 4 * EPS
"""A slack or a multiplier may be negative by this share of the largest variable."""
SHIFT = 1e-12
"""Makes a degenerate KKT matrix invertible. Iterative refinement removes its effect."""
PROXIMAL_SHIFTS = np.logspace(-3, -14, 12)
"""The pull toward the last pair in each round. A weaker one moves further, in more Newton steps."""
FIRST_GUESSES = 5
"""Active sets that are tried from the start. Tuned."""
LATER_GUESSES = 2
"""The same after each round, where another round is the better way on. Tuned."""
MOST_NEWTON_STEPS = 50
"""A start that needs more is better replaced by that of an interior-point solver."""
MOST_LAST_STEPS = 500
"""The same for the last solver's start, which nothing can replace."""
MOST_REFINEMENTS = 30
"""Steps of iterative refinement. Only a matrix that is singular but for the shift needs many."""
STALLED = 0.7
"""Refinement stops once a step leaves this share of the residual. Tuned."""
PIVOT_THRESHOLD = 0.01
"""SuperLU keeps a diagonal pivot of this share of its column, and with it the order of the rows."""
SUPERLU_SLOWNESS = 15
"""About how many of LAPACK's operations take as long as one of SuperLU's."""


def solve_quadratic(
    program: ConeProgram, start: Pair, expired: Callable[[], bool], is_last: bool = False
) -> Pair:
    """The optimum, whose inactive rows have multipliers of exactly 0; or the best that was seen."""
    scaled = Balanced.near(program, start)
    system = KKTSystem(scaled.program)
    most_steps = MOST_LAST_STEPS if is_last else MOST_NEWTON_STEPS
    steps = count(1)

    def is_over() -> bool:
        return expired() or next(steps) > most_steps

    def is_tie(found: Pair) -> bool:
        return program.residual(scaled.leave(found)) <= SOLVED_AT_A_TIE

    pair = scaled.enter(start)
    best = start
    # SuperLU raises RuntimeError where the shift is lost in rounding.
    with contextlib.suppress(RuntimeError), np.errstate(all="ignore"):
        for shift in (None, *PROXIMAL_SHIFTS):
            guesses = FIRST_GUESSES
            if shift is not None:
                pair = system.proximal_round(pair, shift, is_over)
                guesses = LATER_GUESSES
            found, is_optimal = system.guess_active_set(pair, guesses, is_tie)
            if is_optimal:
                return scaled.leave(found)
            best = min(best, scaled.leave(found), scaled.leave(pair), key=program.error)
            if is_over():
                break
    return best


def small_step(program: ConeProgram, active: Mask, typical: Pair) -> Pair | None:
    """The optimum with the `active` rows as equations, of a program for a change of `typical`."""
    scaled = Balanced.near(program, typical)
    no_change = Pair(np.zeros(len(program.q)), np.zeros(len(program.b)))
    try:
        found, _ = KKTSystem(scaled.program).solution(active, no_change)
    except RuntimeError:  # SuperLU found the shift lost in rounding
        return None
    return scaled.leave(found)


class KKTSystem:
    """The conditions of optimality of a quadratic program, which should be in balanced units.

    With the active rows A, they are linear: P x + A'z = -q and A x = b.
    """

    def __init__(self, program: ConeProgram) -> None:
        self._program = program
        self._entries_of_P = program.P.tocoo()
        self._entries_of_A = program.A.tocoo()

    def guess_active_set(
        self, start: Pair, guesses: int, is_tie: Callable[[Pair], bool]
    ) -> tuple[Pair, bool]:
        """The solution on the active set that `start` suggests, and whether it is the optimum.

        `is_tie` says whether only rounding has the wrong sign, as it may where a slack and its
        multiplier are both zero.
        """
        program = self._program
        is_equation = program.is_equation
        active = is_equation | (start.z > program.slacks(start.x))
        for _ in range(guesses):
            (x, z), is_solved = self.solution(active, start)
            found = Pair(x, np.where(is_equation, z, np.maximum(z, 0)))
            signs = np.where(active, z, program.slacks(x))
            is_wrong = (signs < -SIGN_ROUNDING * np.abs(start.x).max()) & ~is_equation
            if not is_wrong.any():
                return found, is_solved
            if is_solved and is_tie(found):
                return found, True
            active ^= is_wrong
        return found, False

    def proximal_round(self, centre: Pair, shift: float, is_over: Callable[[], bool]) -> Pair:
        """Minimise the augmented Lagrangian, with a pull of `shift` toward `centre`.

        y = z + (A x - b) / shift are the multipliers that go with x, before negative ones are cut.
        The function is quadratic while none changes its sign, so a step that changes none is last.
        """
        program = self._program
        is_equation = program.is_equation
        x = centre.x
        y = centre.z + (program.A @ x - program.b) / shift
        while True:
            active = is_equation | (y > 0)
            gradient = program.P @ x + program.q + shift * (x - centre.x)
            gradient += program.A.T @ (y * active)
            right = np.append(-gradient, np.zeros(active.sum()))
            dx, on_active = np.split(self._factor(active, shift)(right), [len(x)])
            dy = program.A @ dx / shift
            dy[active] = on_active  # which has the digits that dividing by the shift loses
            curvature = dx @ (program.P @ dx) / shift + dx @ dx + on_active @ on_active
            length = _exact_line_search(curvature, y[~is_equation], dy[~is_equation])
            x = x + length * dx
            y = y + length * dy
            if is_over() or np.array_equal(active, is_equation | (y > 0)):
                return Pair(x, np.where(is_equation, y, np.maximum(y, 0)))

    def solution(self, active: Mask, start: Pair) -> tuple[Pair, bool]:
        """The solution with these rows active, and whether it meets its equations to rounding.

        It is found by iterative refinement from `start`, which settles what they leave open.
        """
        program = self._program
        solve = self._factor(active, SHIFT)
        A = program.A[active]
        transposed = A.T
        b = program.b[active]
        rounding = 2 * EPS * np.abs(np.append(program.q, b))
        x = start.x
        z = start.z[active]
        least = np.full(2, np.inf)
        for _ in range(MOST_REFINEMENTS):
            residual = np.append(-(program.P @ x + program.q + transposed @ z), b - A @ x)
            residual[np.abs(residual) <= rounding] = 0  # or a large cost's would hide all others
            # Stationarity and feasibility have their own scales, and each goes on to its own floor.
            sizes = np.array([np.abs(part).max(initial=0) for part in np.split(residual, [len(x)])])
            if not np.any(sizes < STALLED * least):
                break
            dx, dz = np.split(solve(residual), [len(x)])
            x = x + dx
            z = z + dz
            least = np.minimum(least, sizes)
        whole = np.zeros(len(active))
        whole[active] = z
        terms = max(np.abs(part).max(initial=0) for part in (start.x, start.z, program.q, b))
        return Pair(x, whole), bool(sizes.max() <= SOLVED * terms)

    def _factor(self, active: Mask, shift: float) -> Callable[[Floats], Floats]:
        """A solver for the matrix [[P + shift, A'], [A, -shift]] of the active rows."""
        P = self._entries_of_P
        A = self._entries_of_A
        n = P.shape[0]
        size = n + int(active.sum())
        kept = active[A.row]
        rows = n - 1 + np.cumsum(active)[A.row[kept]]
        columns = A.col[kept]
        diagonal = np.arange(size)
        i = np.concatenate([P.row, rows, columns, diagonal])
        j = np.concatenate([P.col, columns, rows, diagonal])
        shifts = np.where(diagonal < n, shift, -shift)
        values = np.concatenate([P.data, A.data[kept], A.data[kept], shifts])
        # The kernel's dense rows go last. SuperLU's own orderings take longer than factoring.
        order = np.argsort(np.bincount(i), kind="stable")
        place = np.argsort(order)
        matrix = sp.csc_array((values, (place[i], place[j])), shape=(size, size))
        checkpoint(SUPERLU_SLOWNESS * least_operations_to_factor(matrix.T))
        factor = splu(
            matrix, "NATURAL", diag_pivot_thresh=PIVOT_THRESHOLD, options={"SymmetricMode": True}
        )
        return lambda right: factor.solve(right[order])[place]


def _exact_line_search(curvature: float, y: Floats, dy: Floats) -> float:
    """The length at which the derivative along a Newton step is zero.

    It starts as curvature (t - 1), and bends wherever an entry of y + t dy changes its sign.
    Between two bends it is slope t - level. The answer is the first root that is in its own piece.
    """
    crossing = np.flatnonzero(np.where(y > 0, dy < 0, dy > 0))
    crossing = crossing[np.argsort(-y[crossing] / dy[crossing])]
    y = y[crossing]
    dy = dy[crossing]
    slopes = np.cumsum(np.append(curvature, dy * np.abs(dy)))
    levels = np.cumsum(np.append(curvature, -y * np.abs(dy)))
    roots = levels / np.maximum(slopes, EPS * curvature + NOT_ZERO)
    ends = np.append(-y / dy, np.inf)
    return float(roots[np.argmax(roots <= ends)])
