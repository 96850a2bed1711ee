"""The slides' arithmetic, written out with none of the package's code, and data to try it on."""

import numpy as np
from scipy.special import logsumexp

import expfam_cvx as ef

LABELLED = [
    ef.HardMargin(),
    ef.SoftMargin(C=3),
    ef.Ranking(C=0.7),
    ef.MAP(sigma2=2),
    ef.MaxLikelihood(),
    ef.NuMargin(nu=0.6),
]
UNLABELLED = [ef.OneClass(nu=0.3), ef.Novelty(rho=0.8, sigma2=0.1)]


def blobs(m=30, k=2, d=2, spread=1.0, seed=0):
    """Classes around the corners of a polygon that is away from the origin."""
    rng = np.random.default_rng(seed)
    y = np.arange(m) % k
    angles = 2 * np.pi * y / k + 0.4
    X = spread * rng.normal(size=(m, d)) + 0.3
    X[:, :2] += 1.2 * np.column_stack([np.cos(angles), np.sin(angles)])[:, :d]
    return X, y


def model_of(solution, K):
    """The margins M and multipliers a as (m, k) arrays, the rivals' mask, A, |theta|^2 and v."""
    problem, m = solution.problem, len(K)
    own = np.ones(m, int) if problem.y is None else np.searchsorted(solution.classes, problem.y)
    alpha, a = solution.primal_alpha, solution.dual_alpha
    if alpha.ndim == 1:
        code = np.array([[0.0], [1.0]])
        expansion, a = alpha[:, None], np.outer(a, [1, 1]) * (own[:, None] != [0, 1])
        b = np.array([0, solution.intercept])
    else:
        code = np.eye(alpha.shape[1]) if isinstance(problem.coding, str) else problem.coding
        expansion, b = alpha @ code, solution.intercept
    scores = K @ expansion @ code.T + b
    rival = own[:, None] != np.arange(len(code))
    M = scores[np.arange(m), own][:, None] - scores
    A = np.where(rival, -a, a.sum(axis=1, keepdims=True))
    return M, a, rival, A, expansion, A @ code


def violations(solution, K):
    """By how much each optimality condition fails, and the value's distance from the slide's."""
    problem, objective = solution.problem, solution.problem.objective
    M, a, rival, A, theta, v = model_of(solution, K)
    w, name, rho = problem.sample_weight, type(objective).__name__, solution.rho
    W, squared_norm = w.sum(), np.sum(theta * (K @ theta))
    scale = 0 if name == "MaxLikelihood" else getattr(objective, "sigma2", 1)
    difference = theta - scale * v if scale else v
    found = {
        "stationarity": np.abs(K @ difference).max(),
        "sign": max(-a.min(), np.abs(a[~rival]).max()),
        "balance": np.abs(A.sum(axis=0) if problem.intercept else solution.intercept).max(),
    }
    if name in ("MAP", "MaxLikelihood"):
        partition = logsumexp(-M, axis=1)
        value = w @ partition + (squared_norm / (2 * scale) if scale else 0)
        p = np.exp(-M - partition[:, None])
        found["complementarity"] = np.abs(a - w[:, None] * p)[rival].max()
        return found | {"value": abs(value - solution.value)}

    short = np.where(rival & (w > 0)[:, None], (1 if rho is None else rho) - M, 0)
    xi, used = np.maximum(short, 0), a
    if name != "Ranking":
        xi, used = xi.max(axis=1, keepdims=True), a.sum(axis=1, keepdims=True)
    if name == "HardMargin":
        found["margin"], price, xi = xi.max(), used.max() / w[w > 0].min() + 1, 0 * xi
    elif name == "OneClass":
        found["total"], price = abs(a.sum() - 1), 1 / (objective.nu * W)
    elif name == "NuMargin":
        found["total"], price = max(abs(a.sum() - objective.nu), -rho), 1 / W
    else:
        price = getattr(objective, "C", 1)
    cap = price * w[:, None]
    value = squared_norm / (2 * scale) + np.sum(cap * xi)
    value -= {"OneClass": 1, "NuMargin": getattr(objective, "nu", 0)}.get(name, 0) * (rho or 0)
    return found | {
        "cap": (used - cap).max(),
        "complementarity": max(np.abs(a * (xi - short)).max(), np.abs(xi * (cap - used)).max()),
        "value": abs(value - solution.value),
    }


def assert_optimal(solution, K, tolerance):
    failed = {name: size for name, size in violations(solution, K).items() if not size <= tolerance}
    assert not failed
