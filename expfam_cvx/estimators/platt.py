"""Probabilities from pairwise scores: Platt's sigmoids, and Wu, Lin and Weng's coupling of them.

Each pair's sigmoid is a logistic regression on its held-out scores, which `solve` fits. Every row
counts for both classes, so the classes are never separated and the fit has an optimum. See Platt,
"Probabilistic outputs for support vector machines and comparisons to regularized likelihood
methods" (1999).

The pairs' probabilities need not agree with any one distribution, so the one that misses them least
is taken. LIBSVM iterates towards it, but it is the solution of one small linear system, which is
solved here directly. See the second method of Wu, Lin and Weng, "Probability estimates for
multi-class classification by pairwise coupling" (2004), who show that it is never negative.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import expit

from expfam_cvx._support.arrays import Floats, Mask
from expfam_cvx.kernels.tiles import strips
from expfam_cvx.objectives import MaxLikelihood
from expfam_cvx.problem import Problem
from expfam_cvx.solvers.solving import solve_many

N_FOLDS = 5
"""As in LIBSVM."""
LEAST_CHANCE = 1e-7
"""LIBSVM's floor under a pair's probabilities, which keeps every class's above zero."""


def folds(labels: Mask, rng: np.random.Generator) -> Iterator[Mask]:
    """The rows that each fold holds out: a fair share of either class."""
    place = np.argsort(np.lexsort([rng.random(len(labels)), labels]))
    return (place % N_FOLDS == fold for fold in range(min(N_FOLDS, len(labels))))


def sigmoid(scores: Floats, is_first: Mask) -> tuple[float, float]:
    """A and B such that the first class has the probability 1 / (1 + exp(A score + B)).

    By Laplace's rule, each row counts a little for the other class, so the optimum always exists.
    """
    doubt = 1 / (np.bincount(is_first, minlength=2)[is_first.astype(int)] + 2)
    problem = Problem(
        MaxLikelihood(),
        np.tile(scores, 2)[:, None],
        np.append(~is_first, is_first),
        intercept=True,
        sample_weight=np.append(1 - doubt, doubt),
    )
    [(solution, _)] = solve_many(problem)
    assert solution.theta is not None
    return float(solution.theta[0]), float(solution.intercept)


def coupled(exponents: Floats, k: int) -> Floats:
    """The p that sums to 1 and minimises sum (r_ji p_i - r_ij p_j)^2, for each row of A f + B.

    r_ij is the probability that the pair's sigmoid gives to i against j.
    """
    first, second = np.triu_indices(k, 1)
    found = np.empty((len(exponents), k))
    for rows in strips(len(exponents), k * k):
        wins = np.clip(expit(-exponents[rows]), LEAST_CHANCE, 1 - LEAST_CHANCE)
        r = np.zeros((len(wins), k, k))
        r[:, first, second] = wins
        r[:, second, first] = 1 - wins
        # On the simplex, 1 in every entry adds a constant, and it makes the form definite.
        form = np.eye(k) * np.sum(r**2, axis=1, keepdims=True) - r * r.transpose(0, 2, 1) + 1
        # The minimum under sum(p) = 1 is a multiple of this, and only rounding can be below 0.
        found[rows] = np.maximum(np.linalg.solve(form, np.ones((len(r), k, 1)))[:, :, 0], 0)
    return found / found.sum(axis=1, keepdims=True)
