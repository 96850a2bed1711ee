"""The number of points and the sum of their weights, as letters in a statement.

A statement sees both as plain numbers, and a 7 that happens to equal m is not m. So it is read a
second time, with one point more. A constant that then grows exactly as some powers of the two
counts do is written with those powers. At the problem's own size, that changes no value.
"""

import itertools
import math
from dataclasses import replace
from typing import Any

import cvxpy as cp
import numpy as np

from expfam_cvx.course.derivation.algebra import AGREEMENT
from expfam_cvx.course.derivation.loops import Rolled, rebuilt
from expfam_cvx.expansion import Sample
from expfam_cvx.expansion.space_choice import training_space

POWERS = (0, -1, 1, -2, 2)
"""The plainest first. A mean over all pairs of points has a square."""


def with_one_more(sample: Sample) -> Sample:
    """Its last point twice. Weights that differ grow by a share that no count can match."""
    places = np.append(np.arange(len(sample.rows)), len(sample.rows) - 1)
    weights = sample.weights[places]
    if np.ptp(weights):
        weights[-1] = sample.weights.sum() / math.pi
    rows = sample.rows[places]
    layout = sample.space.layout.part(places)
    return replace(
        sample,
        space=training_space(sample.kernel, sample.X, rows, layout, sample.space.has_intercept),
        rows=rows,
        weights=weights,
        targets=None if sample.targets is None else sample.targets[places],
        extra=sample.extra.at(places),
    )


class Counts:
    def __init__(self, sample: Sample, larger: Sample) -> None:
        """With equal weights, their sum is a multiple of m, and needs no letter."""
        self.letters: list[Any] = [cp.Parameter(value=len(sample.rows), nonneg=True)]
        """m, and perhaps the sum of the weights."""
        self._growth = [len(larger.rows) / len(sample.rows)]
        if np.ptp(sample.weights):
            self.letters.append(cp.Parameter(value=sample.weights.sum(), nonneg=True))
            self._growth.append(larger.weights.sum() / sample.weights.sum())

    def in_letters(self, rolled: Rolled, larger: Rolled) -> Rolled:
        constraints = rolled.constraints
        if len(constraints) == len(larger.constraints):
            pairs = zip(constraints, larger.constraints, strict=True)
            constraints = [(self._node(own, other), names) for (own, names), (other, _) in pairs]
        minimize = self._node(rolled.minimize, larger.minimize)
        return replace(rolled, minimize=minimize, constraints=constraints)

    def _node(self, node: Any, twin: Any) -> Any:
        """Where the two readings are not built alike, the numbers stay."""
        if type(node) is not type(twin) or len(node.args) != len(twin.args):
            return node
        if isinstance(node, cp.Constant):
            return self._constant(node, twin.value)
        return rebuilt(node, list(map(self._node, node.args, twin.args)))

    def _constant(self, node: Any, grown: Any) -> Any:
        values = node.value
        if not all(isinstance(each, np.ndarray | np.floating) for each in (values, grown)):
            return node  # it is sparse
        if grown.ndim != values.ndim or np.any(np.less(grown.shape, values.shape)):
            return node
        grown = grown[tuple(map(slice, values.shape))]
        for powers in itertools.product(POWERS, repeat=len(self.letters)):
            growth = math.prod(map(pow, self._growth, powers))
            if np.allclose(grown, values * growth, rtol=AGREEMENT, atol=0):
                return self._product(values, powers) if any(powers) else node
        return node

    def _product(self, values: Any, powers: tuple[int, ...]) -> Any:
        pairs = list(zip(self.letters, powers, strict=True))
        product = cp.Constant(values / math.prod(each.value**p for each, p in pairs))
        for letter, power in pairs:
            for _ in range(abs(power)):
                product = product * letter if power > 0 else product / letter
        return product
