"""Machines with further points and functions, against the same statements in plain cvxpy."""

import warnings
from functools import partial
from types import SimpleNamespace

import cvxpy as cp
import numpy as np

import expfam_cvx as ef
from benchmarks.measuring import duration, print_table, race

N_ROWS = 200
N_POINTS = 50
JITTER = 1e-10
"""What a user adds to the diagonal of K, so that it has a Cholesky factor."""


def hinge(margins):
    return cp.sum(cp.pos(1 - margins))


def universum(m, data):
    contradictions = cp.sum(cp.pos(cp.abs(m.at(data.Z)) - 0.1))
    return ef.Program(minimize=m.squared_norm / 2 + 2 * hinge(m.margins) + contradictions)


def monotone(m, data):
    cost = m.squared_norm / 2 + 10 * cp.sum_squares(m.targets - m.f)
    return ef.Program(minimize=cost, subject_to={"rising": cp.diff(m.at(data.line)) >= 0})


def density(m, data):
    likelihood = cp.sum(m.f) - m.n_samples * cp.log_sum_exp(m.at(data.Z))
    return ef.Program(minimize=m.squared_norm / 2 - likelihood)


def robust(m, data):
    return ef.Program(minimize=m.squared_norm / 2 + 2 * hinge(m.margins - 0.05 * m.norm))


def two_kernels(m, data):
    g = m.function(data.wide)
    loss = hinge(cp.multiply(m.y, m.f + g.f))
    return ef.Program(
        minimize=cp.square(m.norm + 0.4 * g.norm) / 2 + 2 * loss,
        decision=lambda Z: m.at(Z) + g.at(Z),
    )


def svm_plus(m, data):
    slack = m.function(data.wide, data.privileged, intercept=True)
    return ef.Program(
        minimize=(m.squared_norm + slack.squared_norm) / 2 + 2 * cp.sum(slack.f),
        subject_to={"reach": cp.multiply(m.y, m.f) >= 1 - slack.f, "sign": slack.f >= 0},
    )


def laplacian(m, data):
    f = cp.hstack([m.f, m.at(data.Z)])
    roughness = cp.sum_squares(f[data.edges[0]] - f[data.edges[1]])
    return ef.Program(minimize=m.squared_norm / 2 + 2 * hinge(m.margins) + roughness / 100)


def nu_regression(m, data):
    epsilon = cp.Variable(name="epsilon")
    outside = cp.sum(cp.pos(cp.abs(m.targets - m.f) - epsilon))
    return ef.Program(minimize=m.squared_norm / 2 + 0.3 * m.n_samples * epsilon + outside)


MACHINES = {
    universum: ("y", "Z"),
    laplacian: ("y", "Z"),
    monotone: ("targets", "line"),
    density: (None, "Z"),
    robust: ("y", None),
    two_kernels: ("y", None),
    svm_plus: ("y", None),
    nu_regression: ("targets", None),
}
"""With the names of its y, and of its further points."""


def report(tasks):
    task = tasks[0]
    some = np.random.default_rng(0).permutation(len(task.X))
    data = setting(task.X[some], task.binary[some], task.gamma)
    print_table(
        f"Machines on {N_ROWS} rows of {task.name}, under RBF",
        ["machine", "time", "plain cvxpy", "ratio", "its error", "ratio to Clarabel"],
        (_row(write, data) for write in MACHINES),
    )


def _row(write, data):
    contenders = [partial(ours, write, data), partial(by_hand, write, data)]
    contenders.append(partial(by_hand, write, data, "CLARABEL"))
    error = abs(by_hand(write, data) / ours(write, data) - 1)
    time, plain, clarabel = race(*contenders, seconds=5, most_rounds=41)
    ratios = f"{time / plain:.2g}", f"{error:.0e}", f"{time / clarabel:.2g}"
    return [write.__name__, duration(time), duration(plain), *ratios]


def setting(X, labels, gamma):
    """The first rows are the data, and the next ones the further points."""
    rows = X[:N_ROWS]
    Z = X[N_ROWS : N_ROWS + N_POINTS]
    y = np.where(labels[:N_ROWS] == labels.max(), 1.0, -1.0)
    noise = np.random.default_rng(0).normal(size=(N_ROWS, 3))
    nearness = ef.RBF(gamma)(np.vstack([rows, Z]))
    neighbours = np.argsort(-nearness, axis=1)[:, 1:6]
    return SimpleNamespace(
        X=rows,
        Z=Z,
        y=y,
        targets=y + np.tanh(rows[:, 0]) + noise[:, 0] / 3,
        line=np.outer(np.linspace(-2, 2, N_POINTS), np.eye(X.shape[1])[0]),
        privileged=y[:, None] + noise,
        edges=(np.arange(len(neighbours)).repeat(5), neighbours.ravel()),
        kernel=ef.RBF(gamma),
        wide=ef.RBF(gamma / 8),
    )


def ours(write, data):
    name = MACHINES[write][0]
    y = name and getattr(data, name)
    problem = ef.Problem(
        lambda m: write(m, data), data.X, y, kernel=data.kernel, intercept=bool(name)
    )
    solution = ef.solve(problem)
    assert solution.certificate.status == "certified"
    return solution.value


def by_hand(write, data, solver=None):
    """Over a Cholesky factor, on the solver that cvxpy chooses, at its default tolerances."""
    has_y, points = MACHINES[write]

    def function(kernel, X=data.X, intercept=False, Z=None):
        both = X if Z is None else np.vstack([X, Z])
        L = np.linalg.cholesky(kernel(both) + JITTER * np.eye(len(both)))
        u = cp.Variable(len(both))
        b = cp.Variable() if intercept else 0
        return SimpleNamespace(
            f=L[: len(X)] @ u + b,
            at=lambda _: L[len(X) :] @ u + b,
            squared_norm=cp.sum_squares(u),
            norm=cp.norm2(u),
        )

    m = function(data.kernel, intercept=bool(has_y), Z=points and getattr(data, points))
    vars(m).update(y=data.y, targets=data.targets, n_samples=N_ROWS, function=function)
    m.margins = cp.multiply(data.y, m.f)
    program = write(m, data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of an inaccurate answer
        return cp.Problem(cp.Minimize(program.minimize), program.constraints).solve(solver)
