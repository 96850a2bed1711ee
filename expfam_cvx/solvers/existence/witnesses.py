"""The proof that a hard margin cannot be met: multipliers that sum to 1 and have v = 0."""

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.problem import Problem
from expfam_cvx.solvers.existence.separation import (
    TIE,
    groups_of,
    indicators,
    nearest_mean,
    overlap,
)
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.spaces import CodedLayout, Features, Gram, Space
from expfam_cvx.spaces.choice import spanning_features


def find_witness(problem: Problem, intercept: bool, monitor: Monitor) -> Floats | None:
    """A checked witness for the problem with or without an intercept, if there is one."""
    layout, basis = problem.layout, problem.space.basis
    if (features := spanning_features(problem.base_kernel, problem.patterns)) is not None:
        witness = overlap(Space.explicit(features, layout, intercept), monitor)
        # Centring on far outliers can merge rows that differ, so the rows' own features decide.
        if witness is None:
            return None
        raw = Space(Features(features), layout, intercept)
        size = (
            np.abs(features[raw.alpha(witness).any(axis=1)]).max(initial=0)
            * np.abs(layout.mixing).max()
        )
        return witness if np.abs(raw.v(witness)).max() <= 1e-6 * size else None
    if not problem.base_kernel.is_psd:
        # The matrix is all that is known of this kernel, so the witness is checked against it.
        witness = nearest_mean(Space.explicit(basis.factor.matrix, layout, intercept), monitor)
        balance = np.abs(layout.spread(witness).sum(axis=0)).max() * intercept
        holds = witness.any() and problem.space.v_vanishes(witness) and balance <= TIE
        return witness if holds else None
    # All that is sure of such a kernel is that equal rows have equal features. A point with two
    # labels is a witness, and otherwise any one point of each class stands for the others.
    assert isinstance(basis, Gram)
    assert isinstance(layout, CodedLayout)
    group = groups_of(basis.patterns)
    first = np.unique(group, return_index=True)[1][group]
    clashes = np.flatnonzero(layout.own != layout.own[first])
    rows = np.unique(layout.own, return_index=True)[1]
    if len(clashes):
        rows = np.array([first[clashes[0]], clashes[0]])
    few = CodedLayout(layout.own[rows], layout.code, layout.is_flat)
    found = overlap(Space.explicit(indicators(group[rows]), few, intercept))
    if found is None:
        return None
    witness = np.zeros(layout.shape)
    witness[rows] = found
    return witness
