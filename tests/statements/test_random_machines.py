"""Random mixtures of kernels, priors, losses and terms at further points.

The value is worked out again from the returned functions, and plain cvxpy must find no lower one.
"""

from types import SimpleNamespace

import cvxpy as cp
import numpy as np
import pytest

import expfam_cvx as ef
from tests.machines import hinge, in_plain_cvxpy

LOSSES = {
    "hinge": lambda margins, norm: hinge(margins),
    "squares": lambda margins, norm: cp.sum_squares(cp.pos(1 - margins)),
    "logistic": lambda margins, norm: cp.sum(cp.logistic(-margins)),
    "robust": lambda margins, norm: hinge(margins - 0.05 * norm),
}
MISFITS = {
    "hinge": lambda errors, norm: cp.norm1(errors),
    "squares": lambda errors, norm: cp.sum_squares(errors),
    "logistic": lambda errors, norm: cp.sum(cp.huber(errors)),
    "robust": lambda errors, norm: cp.sum(cp.pos(cp.abs(errors) - 0.1 + 0.05 * norm)),
}
AT_POINTS = {
    "nothing": lambda f: (0, []),
    "universum": lambda f: (cp.sum(cp.pos(cp.abs(f) - 0.1)), []),
    "monotone": lambda f: (0, [cp.diff(f) >= 0]),
    "squares": lambda f: (cp.sum_squares(f), []),
    "partition": lambda f: (cp.log_sum_exp(f) + cp.log_sum_exp(-f), []),
    "positive": lambda f: (0, [f >= 0]),
    "balanced": lambda f: (0, [cp.sum(f[:2]) == 0]),
}


def machine(seed):
    """A statement, X, y, a kernel, and whether there is an intercept."""
    random = np.random.default_rng(seed)

    def one_of(*options):
        return options[random.integers(len(options))]

    def kernel():
        rbf = ef.RBF(one_of(0.01, 0.3, 3, 30))
        polynomial = ef.Polynomial(one_of(2, 3), 0.3)
        return one_of(rbf, ef.RBF(0.5), ef.Linear(), polynomial, ef.Laplacian(0.5))

    m, d = one_of(6, 15, 30, 60, 110), one_of(1, 2, 3, 6)
    X = random.normal(size=(m, d)) * one_of(1, 1, 1, 5) + one_of(0, 0, 3)
    X = X.round() if random.random() < 0.2 else X
    signal = X[:, 0] - X[:, 0].mean() + random.normal(size=m) * one_of(0.1, 1)
    k = one_of(2, 2, 2, 0, 0, 3)
    targets = np.sin(signal) * one_of(1, 100) + 0.01
    ranks = signal.argsort().argsort()
    y = {0: targets, 2: np.where(ranks >= m // 2, 1, -1), 3: ranks * 3 // m}[k]
    own = kernel()
    Z = X.mean(axis=0) + random.normal(size=(one_of(2, 8, 40), d)) * X.std()
    if random.random() < 0.2:
        Z[0] = X[0]
    if random.random() < 0.2 and d == 1:
        Z = np.linspace(X.min(), X.max(), 40)[:, None]
    further = [kernel() for _ in range(one_of(0, 0, 1, 1, 2, 4))] if k < 3 else []
    C, prior = one_of(0.01, 1, 1, 10, 1000), one_of("normal", "normal", "sum", "square", "ball")
    prices = random.uniform(0.2, 3, 5) * [1, *(one_of(1, 1, 30) for _ in range(4))]
    at_points, loss = one_of(*AT_POINTS.values()), one_of("hinge", *LOSSES)

    def write(model):
        parts = [model, *map(model.function, further)]
        priced = list(zip(prices, parts, strict=False))
        if k == 0:
            cost = MISFITS[loss](model.targets - sum(g.f for g in parts), model.norm)
        else:
            margins = model.margins if k == 3 else cp.multiply(model.y, sum(g.f for g in parts))
            cost = LOSSES[loss](margins, model.norm)
        term, limits = at_points(sum(g.at(Z) for g in parts))
        length = sum(price * g.norm for price, g in priced)
        normal = sum(price * g.squared_norm for price, g in priced)
        penalty = {"normal": normal, "sum": length, "square": cp.square(length), "ball": 0}[prior]
        limits += [length <= 2] if prior == "ball" else []
        return ef.Program(minimize=penalty + C * (cost + term), subject_to=limits)

    return write, X, y, own, bool(random.random() < 0.7)


def as_returned(write, solution, X, y):
    """The statement with numbers in place of its unknowns."""

    def numbers(function):
        return SimpleNamespace(
            f=cp.Constant(function.at(X)),
            at=lambda Z: cp.Constant(function.at(Z)),
            norm=cp.Constant(function.norm),
            squared_norm=cp.Constant(function.norm**2),
        )

    first, *further = map(numbers, solution.functions)
    vars(first).update(y=y, targets=y, function=lambda kernel: further.pop(0))
    if first.f.ndim == 2:
        scores, rows = first.f.value, np.arange(len(y))
        first.margins = np.array([scores[rows, y] - scores[rows, (y + c) % 3] for c in (1, 2)])
    return write(first)


# In 51 and 700, rounding to zeros would break a linear row. In 808 every multiplier is at a bound,
# so that only the norm's price can take up their rounding.
@pytest.mark.parametrize("seed", [*range(20), 51, 700, 808])
def test_both_ends_of_the_proof(seed):
    write, X, y, kernel, intercept = machine(seed)
    solution = ef.solve(ef.Problem(write, X, y, kernel=kernel, intercept=intercept))
    assert solution.certificate.status == "certified"
    program = as_returned(write, solution, X, y)
    assert program.minimize.value == pytest.approx(solution.value, rel=1e-8)
    assert all(np.max(each.violation()) <= 1e-9 * np.abs(y).max() for each in program.constraints)
    twin = in_plain_cvxpy(write, X, y, kernel, intercept)
    assert twin.value == pytest.approx(solution.value, rel=1e-6)
