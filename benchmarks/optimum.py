"""The optimum of a small convex program, by pivoting in fractions.

Whether there is an optimum is always decided exactly, and so is the value of a quadratic program.
The value of a program with smooth terms comes from a sequence of quadratic ones.

A point is z = (x, 1), so that a vector is an affine form and a matrix is a whole quadratic.
"""

import random
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from flint import arb, ctx, fmpq, fmpq_mat
from scipy.optimize import brentq

from benchmarks.audit import BITS, fraction, fractions, times

SETTLED = 1e-22
"""The relative fall that ends a search. It is far below any error that a float can claim."""
MOST_STEPS = 40
"""Down an exponential tail, a Newton step gains a factor e. These lead from 1e-6 to SETTLED."""
FLAT = 200
"""Beyond this argument an exponential tail is below 1e-86, and Newton's model leaves it out."""
INFINITY = arb("inf")

enclosed = np.frompyfunc(arb, 1, 1)


def zeros(*shape):
    return np.full(shape, fmpq(0))


def product(left, right):
    return np.array((fmpq_mat(left.tolist()) * fmpq_mat(right.tolist())).tolist(), dtype=object)


def echelon(matrix):
    """The rows of the reduced echelon form that are not zero."""
    reduced, rank = fmpq_mat(matrix.tolist()).rref()
    return np.array(reduced.tolist(), dtype=object)[:rank]


def rounded(ball, bits):
    """The ball's middle to so many significant bits, as a fraction."""
    with ctx.workprec(bits):
        return (+ball.mid()).mid().fmpq()


@dataclass(frozen=True)
class Curve:
    """A smooth, increasing and convex function: "logistic", "exp", or a "power" of t >= 0."""

    kind: str
    exponent: float = 1.0

    def __call__(self, t):
        if self.kind == "power":
            return t ** arb(self.exponent) if t > 0 else arb(0)
        if self.kind == "exp":
            return t.exp()
        return t.max(0) + (-abs(t)).exp().log1p()

    def derivatives(self, t):
        """The slope and the curvature for Newton's model, kept to numbers of moderate length."""
        if self.kind == "power":
            # At 0 the slope says nothing of the points beside it, and the curvature may be
            # infinite. That must stay low enough for a wrong 0 to promise more than SETTLED.
            p = arb(self.exponent)
            return p * t.max(1e-40) ** (p - 1), p * (p - 1) * t.max(1e-14) ** (p - 2)
        if t < -FLAT:
            return arb(0), arb(0)
        odds = t.min(FLAT).exp()
        if self.kind == "exp":
            return odds, odds
        return odds / (1 + odds), odds / (1 + odds) ** 2


@dataclass(frozen=True)
class Norm:
    """sqrt(z' matrix z), which either has a `price` in the objective or a `limit` on its square."""

    matrix: np.ndarray
    price: fmpq | None = None
    limit: fmpq | None = None


@dataclass(frozen=True)
class Program:
    """Minimise z' quadratic z + sum of factor * curve(form z), subject to rows z >= 0.

    `curves` holds each (factor, curve, form). If the norm has a price, the rest of the objective
    must not fall for ever along a direction that changes the norm.
    """

    quadratic: np.ndarray
    rows: np.ndarray
    curves: tuple = ()
    norm: Norm | None = None


@dataclass(frozen=True)
class Optimum:
    """`fate` is "attained", "unattained", "unbounded" or "infeasible".

    `high` is the value of a feasible point. `low` is a lower bound, except that with curves it
    rests on Newton's decrement, and is minus infinity if that has not settled.
    """

    fate: str
    low: arb = -INFINITY
    high: arb = INFINITY


def optimum(program, start=None):
    """A smooth program's value is sought only from a `start`: an argument for each curve."""
    with ctx.workprec(3 * BITS):  # a quadratic multiplies three numbers, and its terms cancel
        is_quadratic = not program.curves and program.norm is None
        if is_quadratic and (z := Pivoting(program.rows).minimiser(program.quadratic)) is not None:
            value = arb(z @ program.quadratic @ z)
            return Optimum("attained", value, value)
        fate = _fate(program)
        if start is None or fate in ("infeasible", "unbounded"):
            return Optimum(fate)
        newton = Newton(program, start)
        if program.norm is None:
            return Optimum(fate, *newton.bracket(program.quadratic))
        return Optimum(fate, *_along_ridge_path(program, newton))


# Quadratic programs


class Pivoting:
    """Minimises convex quadratics over one polyhedron, each from the basis of the one before.

    With x = u - v and u, v >= 0, the KKT conditions are a linear complementarity problem whose
    matrix is positive semidefinite. A variable that a row keeps from being negative needs no v.
    """

    def __init__(self, rows):
        is_used = rows != 0
        is_sign = (is_used.sum(axis=1) == 1) & (rows[:, :-1] > 0).any(axis=1)
        is_free = ~is_used[is_sign, :-1].any(axis=0)
        self.variables = np.concatenate([np.arange(len(is_free)), np.flatnonzero(is_free)])
        self.signs = np.repeat([1, -1], [len(is_free), is_free.sum()]).astype(object)
        self.rows = rows[~is_sign]
        self.basis = None

    def minimiser(self, quadratic):
        """An optimal z, or None if the program is infeasible or unbounded."""
        H = quadratic[np.ix_(self.variables, self.variables)] * np.outer(self.signs, self.signs)
        A = self.rows[:, self.variables] * self.signs
        M = np.block([[H, -A.T], [A, zeros(len(A), len(A))]])
        q = np.concatenate([quadratic[self.variables, -1] * self.signs, self.rows[:, -1]])
        try:
            parts, self.basis = lemke(M, q, self.basis)
        except ZeroDivisionError:  # the old basis is singular for this quadratic
            parts, self.basis = lemke(M, q)
        if parts is None:
            return None
        z = np.append(zeros(len(quadratic) - 1), fmpq(1))
        np.add.at(z, self.variables, self.signs * parts[: len(H)])
        return z


def lemke(M, q, basis=None):
    """Some y >= 0 with w = q + M y >= 0 and w y = 0, and its basis; or None and None.

    This is Lemke's method (1965). A covering vector, times an artificial variable, is added to q
    to make the first basis feasible. Then the complement of each variable that leaves enters,
    until the artificial one leaves. The covering vector is random, so that, but for a chance of
    about 2^-60, no other variables tie, no basis comes twice and the method ends. For a positive
    semidefinite M, it ends on a ray only if there is no solution.
    """
    n = len(q)
    artificial = 2 * n  # after the n columns of w and the n of y
    system = np.hstack([np.eye(n, dtype=int).astype(object), -M])
    basis = list(basis or range(n))
    draw = random.Random(0)
    lift = np.array([[draw.randrange(2**60, 2**61)] for _ in range(n)], dtype=object)
    system = np.hstack([system, -product(system[:, basis], lift)])
    entering = artificial
    while True:
        values, rates = _in_basis(system, basis, np.column_stack([q, system[:, entering]])).T
        if artificial in basis:
            blocking = np.flatnonzero(rates > 0)
            if not len(blocking):
                return None, None
            place = min(blocking, key=lambda i: (values[i] / rates[i], basis[i] != artificial))
        elif np.all(values >= 0):
            solution = zeros(2 * n)
            solution[basis] = values
            return solution[n:], basis
        else:
            place = np.argmax(values / rates)
        leaving, basis[place] = basis[place], entering
        entering = artificial if leaving == artificial else (leaving + n) % (2 * n)


def _in_basis(system, basis, right):
    """Solves system[:, basis] x = right. The unit columns are left out of the elimination."""
    basis = np.array(basis)
    is_unit = basis < len(basis)
    loose, columns = basis[is_unit], basis[~is_unit]
    tight = np.setdiff1d(np.arange(len(basis)), loose)
    x = zeros(*right.shape)
    x[is_unit] = right[loose]
    if len(tight):
        core = fmpq_mat(system[np.ix_(tight, columns)].tolist())
        x[~is_unit] = core.solve(fmpq_mat(right[tight].tolist())).tolist()
    if len(tight) and len(loose):
        x[is_unit] -= product(system[np.ix_(loose, columns)], x[~is_unit])
    return x


def as_quadratic(form):
    """The symmetric matrix Q with z' Q z = form z."""
    matrix = zeros(len(form), len(form))
    matrix[-1] = form / 2
    return matrix + matrix.T


def is_feasible(rows):
    return Pivoting(rows).minimiser(zeros(rows.shape[1], rows.shape[1])) is not None


def has_nonnegative_solution(A, b):
    """Whether some x >= 0 has A x = b."""
    equations = echelon(np.column_stack([A, -np.array(b, dtype=object)]))
    signs = fractions(np.eye(A.shape[1], A.shape[1] + 1))
    return is_feasible(np.vstack([equations, -equations, signs]))


# Whether there is a minimum


def _fate(program):
    if not _is_feasible_within_limit(program):
        return "infeasible"
    cone, slope, tails = _recession(program)
    if Pivoting(cone).minimiser(as_quadratic(slope)) is None:
        return "unbounded"
    level = np.vstack([cone, -slope])
    if program.curves and Pivoting(level).minimiser(as_quadratic(-tails)) is None:
        return "unattained"
    return "attained"


def _is_feasible_within_limit(program):
    norm = program.norm
    if norm is None or norm.limit is None:
        return is_feasible(program.rows)
    z = Pivoting(program.rows).minimiser(norm.matrix)
    return z is not None and z @ norm.matrix @ z <= norm.limit


def _recession(program):
    """The directions along which the objective grows at most linearly, and two forms on them.

    The first is the objective's final slope. The second is positive where an exponential tail
    dies away, so that a final slope of zero still leaves the objective falling. If no direction
    has either kind of fall, a minimum is attained (Rockafellar, Convex Analysis, theorem 27.3).
    Far away logistic(t) is max(t, 0), so each curve gets a variable s for that.
    """
    n, count = len(program.quadratic) - 1, len(program.curves)

    def homogeneous(forms):
        return np.concatenate([forms[..., :n], zeros(*forms.shape[:-1], count + 1)], axis=-1)

    hessian = program.quadratic + (0 if program.norm is None else program.norm.matrix)
    curved = homogeneous(echelon(hessian[:n]))
    cone = [*homogeneous(program.rows), *curved, *-curved]
    slope = homogeneous(2 * program.quadratic[-1])
    tails = zeros(n + count + 1)
    for index, (factor, curve, form) in enumerate(program.curves):
        t, s = homogeneous(form), zeros(n + count + 1)
        s[n + index] = fmpq(1)
        cone += [s, s - t] if curve.kind == "logistic" else [s, -s, -t]
        slope = slope + s * factor
        if curve.kind != "power":
            tails = tails + 2 * s - t  # |t|
    return np.reshape(cone, (-1, n + count + 1)), slope, tails


# The value of a smooth program


class Newton:
    """Newton's method under linear constraints: each step solves a quadratic model exactly.

    The models are rounded, but the constraints are not, so every point is feasible.
    """

    def __init__(self, program, start):
        self.curves = program.curves
        self.rows = enclosed(program.rows)
        self.pivoting = Pivoting(program.rows)
        self.arguments = start
        self.z = None

    def bracket(self, quadratic):
        """The low and the high end for the least of this quadratic plus the curves."""
        in_balls = enclosed(quadratic)
        left_out = arb(-FLAT).exp() * sum(factor for factor, _, _ in self.curves)

        def objective(z):
            smooth = sum(factor * curve(form @ z) for factor, curve, form in self.curves)
            return _at(in_balls, z) + smooth

        if self.z is None:
            # The start may be infeasible, so the first step is taken whole. It is kept short.
            self._go_to(self._least(quadratic, damping=1)[1])
        for _ in range(MOST_STEPS):
            model, target = self._least(quadratic)
            fall = _at(model, self.z) - _at(model, target)
            self._go_to(self._best_on_line(objective, target))
            value = objective(self.z)
            if not self.curves or not fall > SETTLED * abs(value) + left_out:
                return value - abs(fall) - left_out, value
        return -INFINITY, value

    def _least(self, quadratic, damping=0):
        """The model and its minimiser. Without its flat tails it may have none, unless damped."""
        model = quadratic + self._model(damping)
        z = self.pivoting.minimiser(model)
        if z is None and not damping:
            return self._least(quadratic, damping=1)
        return enclosed(model), enclosed(z)

    def _go_to(self, z):
        self.z = z
        self.arguments = [form @ z for _, _, form in self.curves]

    def _model(self, damping):
        """The curves to second order, less a constant. A slope's rounding costs only its square."""
        model = zeros(self.rows.shape[1], self.rows.shape[1])
        for (factor, curve, form), t in zip(self.curves, self.arguments, strict=True):
            slope, curvature = curve.derivatives(t)
            move = form.copy()
            move[-1] -= rounded(t, 80) if abs(t) > 2**-FLAT else 0
            model += as_quadratic(move * factor * rounded(slope, 80))
            model += np.outer(move * factor * rounded(curvature + damping, 24) / 2, move)
        return model

    def _best_on_line(self, objective, target):
        """The step is halved until it gains, or doubled while it gains and stays feasible."""
        step = target - self.z
        here, there = objective(self.z), objective(target)
        if there < here:
            for _ in range(MOST_STEPS):
                further = self.z + 2 * step
                if np.any(self.rows @ further < 0):
                    break
                if not (value := objective(further)) < there:
                    break
                step, there = 2 * step, value
            return self.z + step
        for _ in range(2 * FLAT if there > here else 0):  # a curvature can be as low as e^-FLAT
            step = step / 2
            if objective(self.z + step) < here:
                return self.z + step
        return self.z


def _at(quadratic, z):
    return z @ times(quadratic, z[:, None])[:, 0]


def _along_ridge_path(program, newton):
    """The low and the high end for a program with a norm, whose square is q.

    Its optimum also minimises the rest of the objective plus r q, for some ridge r. As r grows q
    falls and 2 r sqrt(q) rises, so Brent's method finds the r where q is the limit, or where
    2 r sqrt(q) is the price. Every r that is tried gives a bound, wherever the search ends.
    """
    norm, matrix = program.norm, enclosed(program.norm.matrix)
    low, high = optimum(replace(program, norm=None)).low, INFINITY
    within, beyond = [], []  # (rest, q) on either side of the limit

    @cache
    def excess(exponent):
        """Between -1 and 1, and positive if the ridge 2^exponent is too strong."""
        nonlocal low, high
        ridge = fraction(2.0**exponent)
        least, value = newton.bracket(program.quadratic + norm.matrix * ridge)
        q = max(_at(matrix, newton.z).mid(), arb(0))
        rest = value - ridge * q
        if norm.price is None:
            has, needs = norm.limit, q
            (beyond if q > norm.limit else within).append((rest, q))
            low = max(low, least - ridge * norm.limit)  # weak duality
            high = _best_mixture(within, beyond, norm.limit)
        else:
            has, needs = 2 * ridge * q.sqrt(), norm.price
            high = min(high, rest + norm.price * q.sqrt())
            if has < needs:
                low = max(low, least + ridge * q)  # the optimum at that lower price
        if high < INFINITY and not high - low > SETTLED * abs(high):
            return 0.0
        return float((has - needs) / (has + needs))

    # The last ridges are 1e-96 and 1e96, which is beyond any product of the generator's units.
    near, sign = 0, np.sign(excess(0))
    for far in -sign * np.array([5, 10, 20, 40, 80, 160, 320]):
        if sign * excess(far) <= 0:
            brentq(excess, near, far, xtol=1e-13, disp=False)
            break
        near = far
    return min(low, high), high


def _best_mixture(within, beyond, limit):
    """By convexity, a mixture of two points has at most that mixture of their (rest, q)."""
    mixtures = [
        rest + (far_rest - rest) * (limit - q) / (far_q - q)
        for rest, q in within
        for far_rest, far_q in beyond
    ]
    return min([INFINITY, *(rest for rest, _ in within), *mixtures])
