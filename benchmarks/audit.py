"""An answer's primal and dual values again, in extended precision and with none of our solvers."""

import numpy as np

import expfam_cvx as ef

LONG = np.longdouble


class Audit:
    """The slides' formulas for one problem with unit weights and the default coding."""

    def __init__(self, problem):
        self.problem, self.objective = problem, problem.objective
        X, kernel = problem.X.astype(LONG), problem.kernel
        self.own = np.ones(len(X), int)
        if problem.y is not None:
            self.own = np.searchsorted(problem.classes, problem.y)
        self.rival = self.own[:, None] != np.arange(max(self.own.max() + 1, 2))
        if isinstance(kernel, ef.RBF):
            self.K = np.exp(-kernel.gamma * ((X[:, None] - X) ** 2).sum(axis=2))
        else:
            self.K = kernel.gram(X, X)
        self.features = None if problem.space.features is None else kernel.features(X)

    def primal(self, *, alpha=None, theta=None, intercept=0.0, rho=None):
        """The objective at weights `theta` of explicit features, or else at an expansion."""
        if theta is None:
            scores = self.K @ alpha
            squared_norm = np.sum(alpha * scores)
        else:
            scores, squared_norm = self.features @ theta, np.sum(theta.astype(LONG) ** 2)
        scores = scores + intercept
        if scores.ndim == 1:
            scores = np.outer(scores, [0, 1])
        M = scores[np.arange(len(scores)), self.own, None] - scores
        short = np.where(self.rival, np.maximum((1 if rho is None else rho) - M, 0), 0)
        match self.objective:
            case ef.HardMargin():
                return squared_norm / 2 / min(M[self.rival].min(), 1) ** 2
            case ef.SoftMargin(C=C):
                return squared_norm / 2 + C * short.max(axis=1).sum()
            case ef.Ranking(C=C):
                return squared_norm / 2 + C * short.sum()
            case ef.MAP(sigma2=sigma2):
                return squared_norm / (2 * sigma2) + np.logaddexp.reduce(-M, axis=1).sum()
            case ef.MaxLikelihood():
                return np.logaddexp.reduce(-M, axis=1).sum()
            case ef.OneClass(nu=nu):
                return squared_norm / 2 - rho + short.sum() / (nu * len(M))
            case ef.Novelty(sigma2=sigma2):
                return squared_norm / (2 * sigma2) + short.sum()
            case ef.NuMargin(nu=nu):
                return squared_norm / 2 - nu * rho + short.max(axis=1).mean()

    def dual(self, solution):
        """The dual objective, less the price of what its equations miss by."""
        a, objective = solution.dual_alpha.astype(LONG), self.objective
        a = a[:, None] * self.rival if a.ndim == 1 else a
        A = np.where(self.rival, -a, a.sum(axis=1, keepdims=True))
        A = A[:, 1] if solution.dual_alpha.ndim == 1 else A
        v = None if self.features is None else self.features.T @ A
        squared_norm = np.sum(A * (self.K @ A)) if v is None else np.sum(v**2)
        missed = np.sum(A.sum(axis=0) * solution.intercept)
        if isinstance(objective, ef.MAP | ef.MaxLikelihood):
            rest = np.minimum(a.sum(axis=1), 1)
            reward = -np.sum(a[a > 0] * np.log(a[a > 0]))
            reward -= np.sum((1 - rest[rest < 1]) * np.log1p(-rest[rest < 1]))
        elif isinstance(objective, ef.OneClass | ef.NuMargin):
            total = objective.nu if objective.labelled else 1
            reward = solution.rho * (a.sum() - total)
        else:
            reward = getattr(objective, "rho", 1) * a.sum()
        if isinstance(objective, ef.MaxLikelihood):
            return reward - missed - abs(np.sum(v * solution.theta))
        return reward - missed - getattr(objective, "sigma2", 1) * squared_norm / 2

    def gap(self, solution):
        """The relative gap; at an optimum of zero, relative to the kernel's size."""
        primal = self.primal(
            alpha=solution.primal_alpha,
            theta=solution.theta,
            intercept=solution.intercept,
            rho=solution.rho,
        )
        dual = self.dual(solution)
        size = max(abs(primal), abs(dual)) if solution.value else self.K.max()
        return float(abs(primal - dual) / size)
