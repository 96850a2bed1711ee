"""Random points for an exercise: a few that may be its support vectors, and then the rest.

Small denominators are rare, and depend on the support vectors alone. So a *core* of points that lie
close together is drawn first. If its answer is good, it is filled up with points outside its
margin, which change nothing.
"""

import itertools
from fractions import Fraction

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx.course.exercises.demands import SAME, Demands, Rejected, surplus
from expfam_cvx.kernels import Linear
from expfam_cvx.problem import posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.solvers.exact import ExactSolution
from expfam_cvx.solvers.exact.arithmetic import as_fractions
from expfam_cvx.solvers.exact.rational_problem import RationalProblem

# Other chances and sizes would serve too, but would change each seed's exam.
SMALLEST_CORE_CHANCE = 0.5
OFF_CENTRE_CHANCE = 0.5
WRONG_LABEL_CHANCE = 0.25
LONGEST_STEP = 2
SIMPLE_MULTIPLIERS = (Fraction(1, 4), Fraction(1, 2), Fraction(1), Fraction(2))

Points = tuple[Floats, Floats]
"""X, and its labels or targets. For novelty those are not read."""


class Candidates:
    def __init__(self, demands: Demands, seed: int) -> None:
        self.demands = demands
        self.random = np.random.default_rng(seed)
        line = range(-demands.grid, demands.grid + 1)
        self.nodes = np.array(list(itertools.product(line, repeat=demands.features)), dtype=float)

    def core(self) -> Points:
        """Neighbouring nodes, with labels or targets that a function of the kernel's suits."""
        demands = self.demands
        random = self.random
        least = demands.least_core
        is_smallest = random.random() < SMALLEST_CORE_CHANCE
        size = least if is_smallest else random.integers(least, demands.points + 1)
        node = random.choice(self.nodes)
        centre = node if random.random() < OFF_CENTRE_CHANCE else 0
        distances = np.abs(self.nodes - centre).max(axis=1)
        radius = max(random.choice([1, 1, 2, 2, 3, demands.grid]), np.sort(distances)[size - 1])
        X = random.choice(self.nodes[distances <= radius], size, replace=False)
        return X, self._targets(X) if demands.is_regression else self._labels(X)

    def image(self, answer: ExactSolution) -> Points:
        """An exercise reflected, relabelled and perhaps moved, which keeps its multipliers.

        Only the support vectors are sure to stay on the grid.
        """
        problem = answer.problem
        demands = self.demands
        random = self.random
        X = random.permutation(problem.X, axis=1) * random.choice([-1, 1], demands.features) + 0.0
        if problem.kernel == Linear() and (problem.intercept or is_ball(problem)):
            lowest = -demands.grid - X[answer.support].min(axis=0)
            highest = demands.grid - X[answer.support].max(axis=0)
            X += random.integers(lowest, highest, endpoint=True)
        if problem.y is None:
            return X, np.ones(len(X))
        if problem.classes is None:
            return X, problem.y * random.choice([-1, 1]) + 0.0
        return X, random.permutation(demands.labels)[np.searchsorted(problem.classes, problem.y)]

    def neighbour(self, answer: ExactSolution) -> Points:
        """The same points, but for one support vector that has moved a step."""
        problem = answer.problem
        X = problem.X.copy()
        moved = self.random.choice(answer.support)
        nodes = self._nodes_beside(X)
        is_near = np.abs(nodes - X[moved]).max(axis=1) <= LONGEST_STEP
        if is_near.any():
            X[moved] = self.random.choice(nodes[is_near])
        return X, np.ones(len(X)) if problem.y is None else problem.y.astype(float)

    def filled(self, core: ExactSolution, X: Floats, y: Floats) -> Points:
        """Add nodes outside the margin, to the smallest class first. For a second alpha, on it."""
        demands = self.demands
        nodes = self._nodes_beside(X)
        labels, beyond = surplus(core, nodes)
        is_free = np.ones(len(nodes), dtype=bool)
        on_margin = 0 if demands.unique else (demands.support or max(len(X) + 1, 4)) - len(X)
        for added in range(demands.points - len(X)):
            fits = is_free & (np.abs(beyond) <= SAME if added < on_margin else beyond > SAME)
            if not fits.any():
                raise Rejected("left too little room on the grid")
            peers = np.sum(labels[:, None] == y, axis=1)
            at = self.random.choice(np.flatnonzero(fits & (peers == peers[fits].min())))
            X = np.vstack([X, nodes[at]])
            y = np.append(y, labels[at])
            is_free[at] = False
        order = self.random.permutation(demands.points)
        return X[order], y[order]

    def new_point(self, core: ExactSolution, X: Floats) -> Floats:
        """Each label is as likely as another, so that none is a good guess."""
        nodes = self._nodes_beside(X)
        if not len(nodes):
            raise Rejected("left no room on the grid for a new point")
        labels, beyond = surplus(core, nodes)
        if core.problem.y is None:
            labels = np.where(beyond > 0, 1.0, -1.0)
        return self.random.choice(nodes[labels == self.random.choice(np.unique(labels))])

    def _nodes_beside(self, X: Floats) -> Floats:
        return self.nodes[~(self.nodes[:, None] == X).all(axis=2).any(axis=1)]

    def _labels(self, X: Floats) -> Floats:
        """Those of a random function with a score for each class, perhaps with one error."""
        demands = self.demands
        labels = demands.labels
        gram = posed(demands.sample).base_kernel.gram(X, X)
        weights = self.random.normal(size=(len(X), len(labels))) / (1 + gram.diagonal()[:, None])
        leads = gram @ (weights - weights.mean(axis=1, keepdims=True))
        if demands.intercept:
            leads -= np.median(leads, axis=0)
        classes = leads.argmax(axis=1)
        if demands.slack is not False and self.random.random() < WRONG_LABEL_CHANCE:
            classes[0] -= 1
        return labels[classes]

    def _targets(self, X: Floats) -> Floats:
        """Backwards from simple multipliers and a whole intercept, by the KKT conditions."""
        demands = self.demands
        random = self.random
        data = RationalProblem(demands.problem(X, np.zeros(len(X))))
        dual = data.structure
        cap = dual.entry_cap or np.inf
        sizes = np.minimum(random.choice(np.array(SIMPLE_MULTIPLIERS), len(X)), cap)
        alpha = sizes * random.choice([-1, 1], len(X))
        b = 0
        if demands.intercept:
            alpha[-1] -= alpha.sum()
            b = int(random.integers(-demands.grid, demands.grid, endpoint=True))
        slacks = np.abs(alpha) / dual.slope if dual.slope else 1 * (np.abs(alpha) >= cap)
        residuals = np.sign(alpha) * (dual.tube + slacks)
        return (as_fractions(data.gram) @ alpha + b + residuals).astype(float)
