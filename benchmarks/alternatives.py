"""Whether a small problem has an optimum, by the simplex method in fractions."""

import numpy as np
from flint import fmpq, fmpq_mat

from benchmarks.audit import fraction, fractions, gram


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
    return _is_feasible(np.vstack([Q, np.full(len(Q), fmpq(1))]), [0] * len(Q) + [1])


def has_maximum(audit):
    """Stiemke: some a >= 1 has v = 0."""
    Q = entry_gram(audit)
    return _is_feasible(Q, -Q.sum(axis=1))


def _is_feasible(A, b):
    """Whether some x >= 0 has A x = b, by the dual simplex method with Bland's rule."""
    echelon, rank = fmpq_mat(np.column_stack([A, np.array(b, object)]).tolist()).rref()
    table = np.array(echelon.tolist(), dtype=object)[:rank]
    basic = (table != 0).argmax(axis=1)
    if A.shape[1] in basic:
        return False
    while len(negative := np.flatnonzero(table[:, -1] < 0)):
        row = negative[basic[negative].argmin()]
        if not len(columns := np.flatnonzero(table[row, :-1] < 0)):
            return False
        pivot = table[row] / table[row, columns[0]]
        table = table - np.outer(table[:, columns[0]], pivot)
        table[row], basic[row] = pivot, columns[0]
    return True
