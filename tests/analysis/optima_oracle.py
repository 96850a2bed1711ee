"""Small degenerate problems, and their sets of optima from the definition, with no tight set."""

import warnings

import numpy as np
from scipy.optimize import linprog

import expfam_cvx as ef

OBJECTIVES = [
    ef.HardMargin(),
    ef.SoftMargin(C=1),
    ef.SoftMargin(C=0.125),
    ef.Ranking(C=0.5),
    ef.NuMargin(nu=0.5),
    ef.OneClass(nu=0.5),
    ef.Novelty(rho=1, sigma2=0.5),
]

# From the final exam of Caltech's course Learning From Data.
CALTECH = ef.Problem(
    ef.HardMargin(),
    [[1, 0], [0, 1], [0, -1], [-1, 0], [0, 2], [0, -2], [-2, 0]],
    [-1, -1, -1, 1, 1, 1, 1],
    kernel=ef.Polynomial(2),
    intercept=True,
)


def joint(X, label):
    return np.column_stack([X * (label - 1), X[:, 0] * (label == 1)])


def degenerate(seed, objectives=OBJECTIVES):
    """A solution on a grid of integers, and explicit psi for each row and class; or None."""
    rng = np.random.default_rng(seed)
    objective, m, k = objectives[seed % len(objectives)], rng.integers(5, 10), rng.choice([2, 2, 3])
    X = rng.integers(-1, 3, (m, rng.integers(1, 3))).astype(float)
    y, weights = rng.permutation(np.arange(m) % k), rng.choice([1, 1, 1, 2, 0.5], m)
    if isinstance(objective, ef.HardMargin):
        y = np.digitize(X[:, 0], [0.5, 1.5][: k - 1])
    weights[0] *= rng.integers(2)
    if len(np.unique(y[weights > 0])) < k:
        return None
    kind = rng.choice(["linear", "linear", "square", "rbf", "precomputed", "joint"])
    ones = np.column_stack([X, np.ones(m)])
    kernel, phi = {
        "square": (ef.Polynomial(2), np.einsum("ia,ib->iab", ones, ones).reshape(m, -1)),
        "rbf": (ef.RBF(0.5), 1.0 * (X[:, None] == X).all(axis=2)),  # with the same null space
        "precomputed": (ef.Precomputed(), X),
    }.get(kind, (ef.Linear(), X))
    options = {"kernel": kernel, "sample_weight": weights}
    code = np.array([[0.0], [1]]) if k == 2 or not objective.labelled else np.eye(k)
    if not objective.labelled:
        y = np.ones(m, int)
    else:
        options["intercept"] = bool(rng.integers(2))
        if kind != "joint" and rng.random() < 0.3:
            code = options["coding"] = np.arange(k)[:, None] - 1.0
    features = np.einsum("id,yr->iydr", phi, code).reshape(m, len(code), -1)
    if kind == "joint" and objective.labelled:
        options["kernel"] = ef.JointFeatures(joint)
        features = np.stack([joint(X, label) for label in range(k)], axis=1)
    data = X @ X.T if kind == "precomputed" else X
    problem = ef.Problem(objective, data, y if objective.labelled else None, **options)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ef.ExpfamWarning)  # theta = 0 is wanted here
            solution = ef.solve(problem, solver="native")
    except (ef.NotSeparableError, ef.NoOptimumError):
        return None
    return solution, features[np.arange(m), y][:, None] - features, y


class Optima:
    """Feasible multipliers with the solution's v and dual value, as one linear program."""

    def __init__(self, solution, psi, own):
        problem, (m, k, _) = solution.problem, psi.shape
        objective, w = problem.objective, problem.sample_weight
        name, self.rival = type(objective).__name__, own[:, None] != np.arange(k)
        self.is_flat = solution.dual_alpha.ndim == 1
        price = {"HardMargin": 1e6, "NuMargin": 1 / w.sum(), "OneClass": 2 / w.sum()}
        cap = price.get(name, getattr(objective, "C", 1)) * w
        self.bounds = [(0, top) for top in (cap[:, None] * self.rival).ravel()]
        self.row_sums = np.kron(np.eye(m), np.ones(k))
        self.A, self.h = self.row_sums, cap * (k if name == "Ranking" else 1)
        equations = [psi.reshape(m * k, -1).T]
        if problem.intercept:
            equations.append((np.eye(k)[own][:, None] - np.eye(k)).reshape(m * k, k).T)
        if name == "NuMargin":
            self.A, self.h = np.vstack([self.A, -np.ones(m * k)]), np.append(self.h, -objective.nu)
        else:
            equations.append(np.ones((1, m * k)))
        self.E = np.vstack(equations)
        self.e = self.E @ self.flat(solution.dual_alpha)

    def flat(self, alpha):
        return (alpha[:, None] * self.rival if self.is_flat else alpha).ravel()

    def least(self, cost):
        return linprog(cost, self.A, self.h, self.E, self.e, self.bounds)

    def point(self, cost):
        alpha = self.least(cost).x.reshape(self.rival.shape)
        return alpha.sum(axis=1) if self.is_flat else alpha

    def has_point_within(self, alpha, distance):
        low, high = np.transpose(self.bounds)
        low = np.maximum(low, self.flat(alpha) - distance)
        high = np.minimum(high, self.flat(alpha) + distance)
        bounds = np.column_stack([low, high])
        return bool(np.all(low <= high)) and (
            linprog(0 * low, self.A, self.h, self.E, self.e, bounds).success
        )
