"""Machines from the literature as statements, and a twin that solves any of them in plain cvxpy.

The twin shares no code with the package. It reads a statement twice: first to learn the points at
which each function is needed, and then over an eigen-factor of the kernel among those points.
"""

import warnings
from types import SimpleNamespace

import cvxpy as cp
import numpy as np

import expfam_cvx as ef

NARROW, WIDE = ef.RBF(0.5), ef.RBF(0.05)
_rng = np.random.default_rng(7)
X = _rng.normal(size=(30, 2)) + np.array([2, 0])  # nothing may depend on a centring
SIGNAL = X[:, 0] - 2 - X[:, 1] ** 2 / 2 + _rng.normal(size=30) / 2
Y = np.where(np.median(SIGNAL) < SIGNAL, 1, -1)
GRADES = SIGNAL.argsort().argsort() // 10
Z = _rng.normal(size=(9, 2)) + np.array([2, 0])
NEW = _rng.normal(size=(7, 2)) + np.array([2, 0])
LINE = np.column_stack([np.linspace(0, 4, 12), np.zeros(12)])
EXTRA = {
    "privileged": np.abs(SIGNAL - np.median(SIGNAL))[:, None],
    "observed": np.arange(30) % 4 > 0,
    "x": X,
}


def hinge(margins):
    return cp.sum(cp.pos(1 - margins))


def universum(m):
    contradictions = cp.sum(cp.pos(cp.abs(m.at(Z)) - 0.1))
    return ef.Program(minimize=m.squared_norm / 2 + 2 * hinge(m.margins) + contradictions)


def laplacian(m):
    points = np.vstack([m.extra["x"], Z])
    first, second = np.nonzero(np.triu(NARROW(points) > 0.6, 1))
    f = cp.hstack([m.f, m.at(Z)])
    roughness = cp.sum_squares(f[first] - f[second])
    return ef.Program(minimize=m.squared_norm / 2 + 2 * hinge(m.margins) + roughness / 10)


def monotone(m):
    return ef.Program(
        minimize=m.squared_norm / 2 + cp.sum_squares(m.targets - m.f),
        subject_to={"rising": cp.diff(m.at(LINE)) >= 0.25},
    )


def density(m):
    return ef.Program(
        minimize=m.squared_norm / 2 + m.n_samples * cp.log_sum_exp(m.at(Z)) - cp.sum(m.f)
    )


def robust(m):
    return ef.Program(minimize=m.squared_norm / 2 + 2 * hinge(m.margins - 0.1 * m.norm))


def two_kernels(m):
    g = m.function(WIDE)
    loss = hinge(cp.multiply(m.y, m.f + g.f))
    return ef.Program(
        minimize=cp.square(m.norm + 0.4 * g.norm) / 2 + 2 * loss,
        decision=lambda Z: m.at(Z) + g.at(Z),
    )


def idle_kernel(m):
    """The second kernel is not worth its price, so its function is exactly zero."""
    g = m.function(WIDE)
    loss = hinge(cp.multiply(m.y, m.f + g.f))
    return ef.Program(minimize=m.norm + 30 * g.norm + loss, decision=lambda Z: m.at(Z) + g.at(Z))


def only_further(m):
    parts = [m.function(NARROW, intercept=True), m.function(ef.Linear())]
    loss = cp.norm1(m.targets - sum(g.f for g in parts))
    return ef.Program(
        minimize=sum(g.squared_norm for g in parts) / 2 + loss,
        decision=lambda Z: sum(g.at(Z) for g in parts),
    )


def svm_plus(m):
    slack = m.function(NARROW, m.extra["privileged"], intercept=True)
    return ef.Program(
        minimize=m.squared_norm / 2 + slack.squared_norm / 4 + cp.sum(slack.f),
        subject_to={"reach": cp.multiply(m.y, m.f) >= 1 - slack.f, "sign": slack.f >= 0},
    )


def survival(m):
    earlier, later = np.nonzero((m.targets[:, None] < m.targets - 1) & m.extra["observed"][:, None])
    xi = cp.Variable(len(earlier), name="xi")
    return ef.Program(
        minimize=m.squared_norm / 2 + cp.sum(xi) / 10,
        subject_to={"pairs": m.f[later] - m.f[earlier] >= 1 - xi, "sign": xi >= 0},
    )


def ordinal(m):
    """One function for all the classes, which thresholds cut into intervals."""
    g = m.function(NARROW)
    cuts = cp.Variable(2, name="cuts")
    sides = np.where(m.labels[:, None] > np.arange(2), 1, -1)
    loss = hinge(cp.multiply(sides, g.f[:, None] - cuts[None, :]))

    def decision(Z):
        beyond = g.at(Z)[:, None] - cuts[None, :]
        return beyond @ np.triu(np.ones((2, 3)), 1)

    return ef.Program(minimize=g.squared_norm / 2 + loss, decision=decision)


def nu_regression(m):
    epsilon = cp.Variable(name="epsilon")
    outside = cp.pos(cp.abs(m.targets - m.f) - epsilon)
    return ef.Program(minimize=m.squared_norm / 2 + 0.3 * m.n_samples * epsilon + cp.sum(outside))


def multiclass_universum(m):
    scores = m.at(Z)
    return ef.Program(minimize=m.squared_norm / 2 + hinge(m.margins) + cp.sum(cp.abs(scores - 0.1)))


def partly_linear(m):
    slope = cp.Variable(2, name="slope")
    residuals = m.targets - m.f - m.extra["x"] @ slope
    return ef.Program(
        minimize=m.squared_norm / 2 + cp.sum_squares(residuals),
        decision=lambda Z: m.at(Z) + Z @ slope,
    )


def fair(m):
    """`margin=` beside other terms on the margins, with a factor, and with further unknowns."""
    g = m.function(WIDE)
    xi = cp.Variable(m.n_samples, name="xi", nonneg=True)
    return ef.Program(
        minimize=(m.squared_norm + g.squared_norm) / 2 + cp.sum(xi),
        margin=2 * cp.multiply(m.y, m.f + g.f) >= 1 - xi,
        subject_to={"parity": cp.mean(m.f) == cp.mean(m.at(Z) + g.at(Z))},
        decision=lambda Z: m.at(Z) + g.at(Z),
    )


MACHINES = {
    universum: Y,
    laplacian: Y,
    monotone: SIGNAL,
    density: None,
    robust: Y,
    two_kernels: Y,
    idle_kernel: Y,
    only_further: SIGNAL,
    svm_plus: Y,
    survival: SIGNAL,
    ordinal: GRADES,
    nu_regression: SIGNAL,
    multiclass_universum: GRADES,
    partly_linear: SIGNAL,
    fair: Y,
}
"""Each with its y."""


def problem_of(write, kernel=NARROW, **options):
    y = MACHINES[write]
    options = {"intercept": y is not None, "extra": EXTRA} | options
    return ef.Problem(write, X, y, kernel=kernel, **options)


class _Function:
    """With `known`, the tables that an earlier reading asked for, it is over their joint factor."""

    def __init__(self, kernel, rows, has_intercept, columns, known):
        self.tables = []
        points = np.vstack(known or [rows])
        values, vectors = np.linalg.eigh(kernel(points, points))
        is_kept = values > 1e-13 * values[-1]
        self._kernel, self._points = kernel, points
        self._to_alpha = vectors[:, is_kept] / np.sqrt(values[is_kept])
        self._u = cp.Variable((is_kept.sum(), *columns))
        self._b = cp.Variable(columns) * has_intercept
        if columns:
            self._b = cp.reshape(self._b - cp.mean(self._b), (1, *columns), order="C")
        self.squared_norm = cp.sum_squares(self._u)
        self.norm = cp.norm2(cp.vec(self._u, order="C"))
        self.f = self.scores = self.at(rows)

    def at(self, Z):
        self.tables.append(Z)
        return self._kernel(Z, self._points) @ self._to_alpha @ self._u + self._b


def in_plain_cvxpy(write, X, y, kernel, intercept, extra=EXTRA):
    """The optimal value, the solved `Program`, and the function that it predicts with."""
    is_real = y is None or y.dtype.kind == "f"
    k = 2 if is_real else len(set(y))
    known = []
    for _ in range(2):
        made = []

        def function(kernel, rows=None, intercept=False, columns=(), made=made, known=known):
            tables = known[len(made)] if known else None
            made.append(_Function(kernel, X if rows is None else rows, intercept, columns, tables))
            return made[-1]

        m = function(kernel, X, intercept, (k,) if k > 2 else ())
        vars(m).update(function=function, n_samples=len(X), extra=extra, targets=y, labels=y, y=y)
        if k > 2:
            rows = np.arange(len(X))
            m.margins = cp.vstack([m.f[rows, y] - m.f[rows, (y + c) % k] for c in range(1, k)]).T
        else:
            m.margins = (m.f if is_real else cp.multiply(y, m.f))[:, None]
        program = write(m)
        known = [each.tables for each in made]
    plain = cp.Problem(cp.Minimize(program.minimize), program.constraints)
    tight = {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate")
        plain.solve("CLARABEL", accept_unknown=True, **tight)  # it may stall short of those
    decision = program.decision or m.at
    return SimpleNamespace(value=plain.value, program=program, scores=lambda Z: decision(Z).value)
