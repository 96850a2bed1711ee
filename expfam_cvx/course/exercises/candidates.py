"""Random points for an exercise: a few that may be its support vectors, and then the rest.

Small denominators are rare, and depend on the support vectors alone. So a *core* of points that lie
close together is drawn first. If its answer is good, it is filled up with points outside its
margin, which change nothing.
"""

import itertools
from typing import Any

import numpy as np
from flint import fmpq

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx.course.exercises.demands import Demands, Rejected
from expfam_cvx.course.exercises.sketch import SAME, Sketch
from expfam_cvx.course.exercises.tiny_dual import whole_times
from expfam_cvx.kernels import Linear
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.solvers.exact.arithmetic import as_fmpq

# Other chances and sizes would serve too, but would change each seed's exam.
SMALLEST_CORE_CHANCE = 0.5
OFF_CENTRE_CHANCE = 0.5
WRONG_LABEL_CHANCE = 0.25
LONGEST_STEP = 2
SIMPLE_MULTIPLIERS = np.array([fmpq(1, 4), fmpq(1, 2), fmpq(1), fmpq(2)])

Points = tuple[Floats, Floats]
"""X, and its labels or targets. For novelty those are not read."""


class Candidates:
    def __init__(self, demands: Demands, seed: int) -> None:
        self.demands = demands
        self.random = np.random.default_rng(seed)
        line = range(-demands.grid, demands.grid + 1)
        self.nodes = np.array(list(itertools.product(line, repeat=demands.features)), dtype=float)
        self._places = np.arange(len(self.nodes)).reshape([len(line)] * demands.features)

    def core(self) -> Points:
        """Neighbouring nodes, with labels or targets that a function of the kernel's suits."""
        demands = self.demands
        random = self.random
        least = demands.least_core
        is_smallest = random.random() < SMALLEST_CORE_CHANCE
        size = least if is_smallest else random.integers(least, demands.points + 1)
        node = self._one_of(self.nodes)
        centre = node if random.random() < OFF_CENTRE_CHANCE else 0 * node
        radius = self._one_of([1, 1, 2, 2, 3, demands.grid])
        while (near := self._places_near(centre, radius)).size < size:
            radius += 1
        X = self.nodes[near.flat[random.choice(near.size, size, replace=False)]]
        return X, self._targets(X) if demands.is_regression else self._labels(X)

    def image(self, model: Sketch) -> Points:
        """An exercise reflected, relabelled and perhaps moved, which keeps its multipliers.

        Only the support vectors are sure to stay on the grid.
        """
        demands = self.demands
        sample = demands.sample
        random = self.random
        X = random.permutation(model.X, axis=1) * random.choice([-1, 1], demands.features) + 0.0
        if sample.kernel == Linear() and (sample.intercept or is_ball(sample)):
            lowest = -demands.grid - X[model.support].min(axis=0)
            highest = demands.grid - X[model.support].max(axis=0)
            X += random.integers(lowest, highest, endpoint=True)
        if sample.y is None:
            return X, np.ones(len(X))
        if sample.classes is None:
            return X, model.y * self._one_of([-1, 1]) + 0.0
        return X, random.permutation(demands.labels)[np.searchsorted(sample.classes, model.y)]

    def neighbour(self, model: Sketch) -> Points:
        """The same points, but for one support vector that has moved a step."""
        X = model.X.copy()
        moved = self._one_of(model.support)
        near = self._places_near(X[moved], LONGEST_STEP).ravel()
        near = near[self._is_beside(X)[near]]
        if len(near):
            X[moved] = self.nodes[self._one_of(near)]
        return X, model.y

    def filled(self, core: Sketch, X: Floats, y: Floats) -> Points:
        """Add nodes outside the margin, to the smallest class first. For a second alpha, on it."""
        demands = self.demands
        nodes = self.nodes[self._is_beside(X)]
        labels, beyond = core.surplus(nodes)
        peers = (labels[:, None] == y).sum(axis=1)
        on_margin = 0 if demands.unique else (demands.support or max(len(X) + 1, 4)) - len(X)
        is_on = np.abs(beyond) <= SAME
        is_beyond = beyond > SAME
        chosen = []
        for added in range(demands.points - len(X)):
            fits = is_on if added < on_margin else is_beyond
            fitting = fits.nonzero()[0]
            if not len(fitting):
                raise Rejected("left too little room on the grid")
            sizes = peers[fitting]
            at = self._one_of(fitting[sizes == sizes.min()])
            chosen.append(at)
            fits[at] = False
            peers += labels == labels[at]
        order = self.random.permutation(demands.points)
        return np.concatenate([X, nodes[chosen]])[order], np.concatenate([y, labels[chosen]])[order]

    def new_point(self, core: Sketch, X: Floats) -> Floats:
        """Each label is as likely as another, so that none is a good guess."""
        nodes = self.nodes[self._is_beside(X)]
        if not len(nodes):
            raise Rejected("left no room on the grid for a new point")
        labels, beyond = core.surplus(nodes)
        if self.demands.sample.y is None:
            labels = np.where(beyond > 0, 1.0, -1.0)
        return self._one_of(nodes[labels == self._one_of(np.unique(labels))])

    def _one_of(self, choices: Any) -> Any:
        return choices[self.random.integers(len(choices))]

    def _places_near(self, centre: Floats, radius: int) -> Indices:
        """Those among `nodes` of a cube around a node."""
        middles = (int(each) + self.demands.grid for each in centre.tolist())
        return self._places[tuple(slice(max(at - radius, 0), at + radius + 1) for at in middles)]

    def _is_beside(self, X: Floats) -> Mask:
        """The nodes that are none of these points."""
        grid = self.demands.grid
        is_beside = np.ones(self._places.shape, dtype=bool)
        is_beside[tuple(X[np.abs(X).max(axis=1) <= grid].T.astype(int) + grid)] = False
        return is_beside.ravel()

    def _labels(self, X: Floats) -> Floats:
        """Those of a random function with a score for each class, perhaps with one error."""
        demands = self.demands
        labels = demands.labels
        gram = demands.sketcher.kernel.gram(X, X)
        weights = self.random.normal(size=(len(X), len(labels))) / (1 + gram.diagonal()[:, None])
        leads = gram @ (weights - weights.mean(axis=1, keepdims=True))
        if demands.intercept:
            ranked = np.sort(leads, axis=0)
            leads -= (ranked[len(X) // 2] + ranked[(len(X) - 1) // 2]) / 2  # the medians
        classes = leads.argmax(axis=1)
        if demands.slack is not False and self.random.random() < WRONG_LABEL_CHANCE:
            classes[0] -= 1
        return labels[classes]

    def _targets(self, X: Floats) -> Floats:
        """Backwards from simple multipliers and a whole intercept, by the KKT conditions."""
        demands = self.demands
        random = self.random
        dual = demands.sketcher.data.structure
        cap = dual.entry_cap and as_fmpq(dual.entry_cap)
        sizes = SIMPLE_MULTIPLIERS[random.integers(len(SIMPLE_MULTIPLIERS), size=len(X))]
        signs = 2 * random.integers(2, size=len(X)) - 1
        alpha = (np.minimum(sizes, cap) if cap else sizes) * signs
        b = 0
        if demands.intercept:
            alpha[-1] -= alpha.sum()
            b = int(random.integers(-demands.grid, demands.grid, endpoint=True))
        is_bound = np.abs(alpha) >= cap if cap else False
        slacks = np.abs(alpha) / as_fmpq(dual.slope) if dual.slope else 1 * is_bound
        residuals = np.sign(alpha) * (slacks + as_fmpq(dual.tube))
        return (whole_times(demands.sketcher.gram(X), alpha) + b + residuals).astype(float)
