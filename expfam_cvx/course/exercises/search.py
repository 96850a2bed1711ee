"""Find exercises at random: first the support vectors, and then the points that change nothing.

Small denominators are rare, and depend on the support vectors alone. So the search solves a few
points that lie close together, keeps those with a good answer as a core, and fills that up with
points outside its margin. The whole exercise is then solved and checked again, so none is
given out that misses a demand. The search ends after PATIENCE failures in a row.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import check_count, counted
from expfam_cvx._support.warning import quietly
from expfam_cvx.course.exercises.demands import SAME, Demands, surplus
from expfam_cvx.course.exercises.exam import Exam, require_count
from expfam_cvx.course.exercises.exercise import Exercise
from expfam_cvx.errors import InputError, NoOptimumError, NotSeparableError
from expfam_cvx.kernels import Linear
from expfam_cvx.objectives import Objective
from expfam_cvx.problem import posed
from expfam_cvx.solvers.exact import ExactSolution, exact

PATIENCE = 1500
"""After this many candidates in a row fail, the request is refused. A count, so that a seed gives
the same exam on any machine."""
FRESH_TRIES = 25
"""After this many, every other candidate is a reflection of a core that has served before."""
# How fresh candidates are drawn. Other chances would serve too, but would change each seed's exam.
SMALLEST_CORE_CHANCE = 0.5
OFF_CENTRE_CHANCE = 0.5
WRONG_LABEL_CHANCE = 0.25

Points = tuple[Floats, Floats]


class Rejected(Exception):
    """A candidate will not do. The message says why, in words that follow "most candidates"."""


def exercises(
    objective: Objective,
    *,
    count: int = 1,
    points: int = 6,
    kernel: Any = Linear(),  # noqa: B008 (kernels are immutable)
    intercept: bool = False,
    seed: int = 0,
    support: int | None = None,
    slack: bool | None = None,
    unique: bool = True,
    denominator: int = 12,
    features: int = 2,
    grid: int = 4,
) -> Exam:
    """`count` different problems to solve by hand, with labels -1 and 1 and whole coordinates.

    No two have the same points or the same answer. A larger count keeps the earlier variants.

    Args:
        support: the number of support vectors. By default it varies.
        slack: whether some point has a positive slack. By default it varies.
        unique: whether only one alpha is optimal. The intercept is unique either way.
        denominator: the largest that alpha, theta, the intercept and rho may have.
        grid: the coordinates run from -grid to grid.
    """
    check_count("count", count)
    check_count("seed", seed, least=0)
    require_count(count)
    with quietly():
        sizes = points, features, grid, denominator, support
        demands = Demands(objective, kernel, intercept, *sizes, slack, unique)
        answers = itertools.islice(_Search(demands, seed).answers(), count)
        return Exam(tuple(Exercise(answer.problem) for answer in answers))


class _Search:
    def __init__(self, demands: Demands, seed: int) -> None:
        self.demands = demands
        self.random = np.random.default_rng(seed)
        line = range(-demands.grid, demands.grid + 1)
        self.nodes = np.array(list(itertools.product(line, repeat=demands.features)), dtype=float)
        self.cores: list[Points] = []
        self.taken: set[object] = set()

    def answers(self) -> Iterator[ExactSolution]:
        faults: Counter[str] = Counter()
        while faults.total() < PATIENCE:
            is_reused = self.cores and faults.total() >= FRESH_TRIES and faults.total() % 2
            X, y = self._reflected() if is_reused else self._fresh()
            try:
                yield self._completed(X, y)
                faults.clear()
            except Rejected as fault:
                faults[str(fault)] += 1
        found = "no such exercise"
        if self.cores:
            found = f"only {counted(len(self.cores), 'such exercise')}"
        reasons = ", ".join(f"{count:,} {fault}" for fault, count in faults.most_common(3))
        raise InputError(
            f"The search found {found}. Of the last {PATIENCE:,} candidates, {reasons}. "
            "Ask for less, or allow a larger denominator."
        )

    def _fresh(self) -> Points:
        """Neighbouring nodes, labelled by a function of the kernel's, perhaps with one error."""
        demands = self.demands
        random = self.random
        least = max(2, demands.support or min(3, demands.points))
        is_smallest = random.random() < SMALLEST_CORE_CHANCE
        size = least if is_smallest else random.integers(least, demands.points + 1)
        node = random.choice(self.nodes)
        centre = node if random.random() < OFF_CENTRE_CHANCE else 0
        distances = np.abs(self.nodes - centre).max(axis=1)
        radius = max(random.choice([1, 1, 2, 2, 3, demands.grid]), np.sort(distances)[size - 1])
        X = random.choice(self.nodes[distances <= radius], size, replace=False)
        kernel = posed(demands.problem(X, np.resize([-1.0, 1.0], size))).base_kernel
        gram = kernel.gram(X, X)
        scores = gram @ (random.normal(size=size) / (1 + gram.diagonal()))
        threshold = np.median(scores) if demands.intercept else 0
        y = np.where(scores > threshold, 1.0, -1.0)
        if demands.slack is not False and random.random() < WRONG_LABEL_CHANCE:
            y[0] *= -1
        return X, y

    def _reflected(self) -> Points:
        X, y = self.cores[self.random.integers(len(self.cores))]
        signs = self.random.choice([-1, 1], X.shape[1] + 1)
        return self.random.permutation(X, axis=1) * signs[1:] + 0.0, y * signs[0]

    def _completed(self, X: Floats, y: Floats) -> ExactSolution:
        """The answer of a whole exercise that has these points, or at least their support."""
        core = self._solved(X, y)
        if fault := self.demands.fault_in_numbers(core):
            raise Rejected(fault)
        whole = X, y
        if len(X) < self.demands.points:
            whole = self._filled(core, X[core.support], y[core.support])
        order = self.random.permutation(self.demands.points)
        answer = self._solved(whole[0][order], whole[1][order])
        if fault := self.demands.fault(answer):
            raise Rejected(fault)
        theta = () if answer.theta is None else answer.theta
        numbers = (*answer.dual_alpha, *theta, answer.intercept)
        marks = {frozenset(map(tuple, whole[0].tolist())), numbers}
        if marks & self.taken:
            raise Rejected("repeated the points or the answer of an earlier variant")
        self.taken |= marks
        self.cores.append((X, y))
        return answer

    def _solved(self, X: Floats, y: Floats) -> ExactSolution:
        if self.demands.is_labelled and np.ptp(y) == 0:
            raise Rejected("had too few points in one class")
        try:
            return exact(self.demands.problem(X, y))
        except (NotSeparableError, NoOptimumError):
            raise Rejected("had no optimum") from None

    def _filled(self, core: ExactSolution, X: Floats, y: Floats) -> Points:
        """Add nodes outside the margin, to the smaller class first. For a second alpha, on it."""
        demands = self.demands
        nodes = self.nodes[~(self.nodes[:, None] == X).all(axis=2).any(axis=1)]
        labels, beyond = surplus(core, nodes)
        is_free = labels != 0
        on_margin = 0 if demands.unique else (demands.support or max(len(X) + 1, 4)) - len(X)
        for added in range(demands.points - len(X)):
            fits = is_free & (np.abs(beyond) <= SAME if added < on_margin else beyond > SAME)
            if not fits.any():
                raise Rejected("left too little room on the grid")
            evening = fits & (labels * y.sum() <= 0)
            at = self.random.choice(np.flatnonzero(evening if evening.any() else fits))
            X = np.vstack([X, nodes[at]])
            y = np.append(y, labels[at])
            is_free[at] = False
        return X, y
