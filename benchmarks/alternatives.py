"""Whether a small problem has an optimum, by linear programs in fractions."""

import numpy as np
from flint import fmpq

from benchmarks.audit import fraction, fractions, gram
from benchmarks.optimum import has_nonnegative_solution


def entry_gram(audit):
    """Q over the (row, rival) pairs, for which Q a = 0 says that v = 0 and the classes balance."""
    problem = audit.problem
    if problem.kernel.is_rational:
        K = gram(problem.kernel, fractions(problem.X), fraction, np.matmul)
    else:  # distinct points have independent features
        K = fractions((problem.X[:, None] == problem.X).all(axis=2))
    rows, rivals = np.nonzero(audit.rival)
    unit = np.eye(audit.rival.shape[1], dtype=int)
    signs = unit[audit.own[rows]] - unit[rivals]
    return (K[np.ix_(rows, rows)] + int(problem.intercept)) * (signs @ signs.T).astype(object)


def is_inseparable(audit, witness):
    """Gordan: some a >= 0 that sums to 1 has v = 0. It must lie on the rows of `witness`."""
    used = np.flatnonzero(witness if witness.ndim == 1 else witness[audit.rival])
    Q = entry_gram(audit)[np.ix_(used, used)]
    return has_nonnegative_solution(np.vstack([Q, np.full(len(Q), fmpq(1))]), [0] * len(Q) + [1])


def has_maximum(audit):
    """Stiemke: some a >= 1 has v = 0."""
    Q = entry_gram(audit)
    return has_nonnegative_solution(Q, -Q.sum(axis=1))
