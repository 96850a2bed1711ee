"""Find exercises at random that are equally hard, and have different answers.

Each candidate is sketched and checked whole, so none is given out that misses a demand. A first few
are only surveyed, to choose how many support vectors of each kind all variants will have. The
search ends after PATIENCE failures in a row.

A good exercise is a *model* for many images under reflections and shifts, which are cheap to find.
But all have its ‖θ‖, and so its margin. So only an *allowance* of variants may share one ‖θ‖. That
is 1 at first, and grows only when neither a random walk nor fresh points bring another.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import check_count, counted
from expfam_cvx._support.warning import quietly, warn
from expfam_cvx.analysis.leaving_out import NoOneAnswer
from expfam_cvx.course.exercises.candidates import Candidates, Points
from expfam_cvx.course.exercises.demands import Demands, Hardness, Rejected
from expfam_cvx.course.exercises.exam import (
    Ask,
    Exam,
    naming,
    require_count,
    require_use_of,
)
from expfam_cvx.course.exercises.exercise import Exercise, new_points
from expfam_cvx.course.exercises.parts import AT_A_POINT
from expfam_cvx.course.exercises.sketch import Sketch
from expfam_cvx.errors import InputError
from expfam_cvx.kernels import Linear
from expfam_cvx.objectives import Objective

PATIENCE = 1500
"""After this many candidates in a row fail, the request is refused. A count, so that a seed gives
the same exam on any machine."""
SURVEYED = 12
"""Enough good exercises to tell a common kind from a rare one, which would soon run out."""
PATIENCE_FOR_SPREAD = 150
"""The failures in a row after which an allowance of 1 grows. An allowance of n waits an n-th as
long, so that a large exam with few possible answers is not kept waiting at each step."""
PATIENCE_FOR_HARDNESS = 450
"""The failures after which a hardness that the search chose is given up. In so many, the allowance
grows ten times or more, so it is not the spread that stands in the way."""
MOST_SETTLED = 40
"""A run of failures follows `exact`'s choice among optimal multipliers so often, and then only for
a candidate that passes all else. So many choices cost half as much as PATIENCE sketches."""


def exercises(
    objective: Objective,
    *,
    count: int = 1,
    points: int = 6,
    kernel: Any = Linear(),  # noqa: B008 (kernels are immutable)
    intercept: bool = False,
    seed: int = 0,
    support: int | None = None,
    bound: int | None = None,
    slack: bool | None = None,
    unique: bool = True,
    denominator: int = 12,
    features: int = 2,
    classes: int = 2,
    grid: int = 4,
    ask: Ask | None = None,
    preamble: str = "",
    at: Any = None,
) -> Exam:
    """`count` different problems to solve by hand, with whole coordinates.

    All have the same numbers of free and bound support vectors, and no two have the same points or
    the same answer. A larger count keeps the earlier variants.

    Args:
        support: the number of support vectors.
        bound: how many of them have a multiplier at its upper bound.
        slack: whether some point has a positive slack. The search chooses any of these three that
            is not given.
        unique: whether only one alpha is optimal. The intercept is unique either way.
        denominator: the largest that alpha, theta, the intercept and rho may have.
        classes: two have the labels -1 and 1, and more have 1, 2, 3 and so on.
        grid: the coordinates run from -grid to grid.
        ask, preamble, at: as in `Exam.of`. By default each variant gets a new point of its own.
    """
    check_count("count", count)
    check_count("seed", seed, least=0)
    require_count(count)
    blank = Exam((), ask, preamble)
    require_use_of(at, blank.ask)
    with quietly():
        demands = Demands(
            objective=objective,
            kernel=kernel,
            intercept=intercept,
            points=points,
            features=features,
            classes=classes,
            grid=grid,
            denominator=denominator,
            support=support,
            bound=bound,
            slack=slack,
            unique=unique,
        )
        demands.require_room(count)
        new = None if at is None else new_points(at, demands.sample, count)
        search = _Search(demands, seed, list(blank.ask or ()), new)
        found = list(itertools.islice(search.variants(), count))
        exam = replace(blank, variants=tuple(each.exercise for each in found)).solved()
    if search.n_alike < count:
        warn(
            f"Only the first {search.n_alike} variants are equally hard, since the search found no "
            "more like them. Allow a larger denominator or grid."
        )
    return exam


@dataclass(frozen=True, eq=False)
class Variant:
    sketch: Sketch
    at: Floats | None

    @cached_property
    def exercise(self) -> Exercise:
        bare = self.sketch.exercise
        return bare if self.at is None else replace(bare, at=self.at)


class _Search:
    def __init__(self, demands: Demands, seed: int, parts: list[str], at: Floats | None) -> None:
        self.demands = demands
        self.candidates = Candidates(demands, seed)
        self.parts = parts
        self.at = at
        self.hardness: Hardness | None = None
        self.n_alike = 0
        """The variants that have it."""
        self.n_settled = 0
        """The sketches whose multipliers `exact` has chosen since the last success."""
        self.allowance = 1
        self.walker: Sketch
        """The latest candidate that may have had the right hardness."""
        self.models: dict[Any, list[Sketch]] = defaultdict(list)
        """The good exercises, by their ‖θ‖."""
        self.shares: Counter[Any] = Counter()
        """How many variants have each ‖θ‖."""
        self.taken: set[object] = set()

    def variants(self) -> Iterator[Variant]:
        self._survey()
        while True:
            variant = self._next()
            sketch = variant.sketch
            self.taken |= _fingerprints(sketch)
            self.shares[sketch.size] += 1
            self.n_alike += self.hardness is not None
            self.models[sketch.size].append(sketch)
            yield variant

    def _survey(self) -> None:
        """Settle on the hardness that promises the most different answers."""
        found: dict[Hardness, dict[Any, list[Sketch]]] = {}
        faults: Counter[str] = Counter()
        n_found = 0
        while n_found < SURVEYED and faults.total() < PATIENCE:
            try:
                sketch = self._completed(*self.candidates.core()).sketch
            except Rejected as fault:
                faults[str(fault)] += 1
                continue
            models = found.setdefault(self.demands.hardness(sketch), defaultdict(list))
            models[sketch.size].append(sketch)
            n_found += 1
        if not found:
            raise self._refusal(faults)
        self.hardness = max(found, key=lambda kind: _promise(kind, found[kind]))
        self.models = found[self.hardness]
        self.walker = self._model(list(self.models))

    def _next(self) -> Variant:
        faults: Counter[str] = Counter()
        waited = 0
        draws = self._image, self._step, self._step, self._step, self.candidates.core
        # A hardness that nobody asked for is no reason to refuse, or to wait long.
        may_relax = self.hardness is not None and self.demands.support is None
        patience = PATIENCE_FOR_HARDNESS if may_relax else PATIENCE
        for draw in itertools.islice(itertools.cycle(draws), patience):
            if waited * self.allowance >= PATIENCE_FOR_SPREAD:
                self.allowance += 1
                waited = 0
            try:
                return self._completed(*draw())
            except Rejected as fault:
                faults[str(fault)] += 1
                waited += 1
        if not may_relax:
            raise self._refusal(faults)
        self.hardness = None
        return self._next()

    def _image(self) -> Points:
        """Of a model whose ‖θ‖ is within the allowance. If none is, a step."""
        norms = [norm for norm in self.models if self.shares[norm] < self.allowance]
        return self.candidates.image(self._model(norms)) if norms else self._step()

    def _step(self) -> Points:
        """A random walk among points with the right support, whatever their denominators."""
        return self.candidates.neighbour(self.walker)

    def _model(self, norms: list[Any]) -> Sketch:
        choose = self.candidates.random.integers
        models = self.models[norms[choose(len(norms))]]
        return models[choose(len(models))]

    def _completed(self, X: Floats, y: Floats) -> Variant:
        """A whole exercise that has the support vectors of these points."""
        demands = self.demands
        core = self._solved(X, y)
        X, y = self.candidates.filled(core, X[core.support], y[core.support])
        at = None if self.at is None else self.at[self.shares.total()]
        if at is None and AT_A_POINT.intersection(self.parts):
            at = self.candidates.new_point(core, X)
        sketch = self._solved(X, y)
        self._check_whole(sketch)
        if not sketch.is_settled:
            demands.check_choices(sketch)
            sketch = sketch.settled()
            self._check(sketch)
            self._check_whole(sketch)
        demands.check_optima(sketch)
        variant = Variant(sketch, at)
        for name in self.parts:
            try:
                with naming(f"These exercises cannot be asked for {name}"):
                    variant.exercise.part(name)
            except NoOneAnswer:
                raise Rejected(f"had no single answer to the part {name}") from None
        if "leave_one_out" in self.parts:
            demands.check_folds(variant.exercise)
        self.n_settled = 0
        return variant

    def _check_whole(self, sketch: Sketch) -> None:
        if self.taken and _fingerprints(sketch) & self.taken:
            raise Rejected("repeated the points or the answer of an earlier variant")
        self.demands.check_whole(sketch)
        if self.hardness not in (None, self.demands.hardness(sketch)):
            raise Rejected("had other numbers of free and bound support vectors than the rest")

    def _solved(self, X: Floats, y: Floats) -> Sketch:
        """One whose numbers will do."""
        sketch = self.demands.sketch(X, y)
        if not sketch.is_settled and self.n_settled < MOST_SETTLED:
            is_spare = not self._may_walk(sketch)  # then a rejection spares the settling
            if is_spare:
                self._check(sketch)
            self.n_settled += 1
            if is_spare:
                self.demands.check_choices(sketch)
            sketch = sketch.settled()
        if self._may_walk(sketch):
            self.walker = sketch
        self._check(sketch)
        return sketch

    def _may_walk(self, sketch: Sketch) -> bool:
        if not (self.hardness and self.hardness.may_be_that_of(sketch)):
            return False
        return bool(np.abs(sketch.X).max() <= self.demands.grid)  # all of an image need not be

    def _check(self, sketch: Sketch) -> None:
        self.demands.check_numbers(sketch)
        if self.shares[sketch.size] >= self.allowance:
            raise Rejected("repeated the points or the answer of an earlier variant")

    def _refusal(self, faults: Counter[str]) -> InputError:
        count = self.shares.total()
        found = f"only {counted(count, 'such exercise')}" if count else "no such exercise"
        reasons = ", ".join(f"{count:,} {fault}" for fault, count in faults.most_common(3))
        return InputError(
            f"The search found {found}. Of the last {PATIENCE:,} candidates, {reasons}. "
            "Ask for less or for other support vectors, or allow a larger denominator or grid."
        )


def _promise(kind: Hardness, models: dict[Any, list[Sketch]]) -> tuple[bool, int, int]:
    """Greater for a hardness with more answers. One that has only repeated itself may have one."""
    is_stuck = len(models) == 1 and sum(map(len, models.values())) > 1
    return not is_stuck, kind.freedom, len(models)


def _fingerprints(sketch: Sketch) -> set[object]:
    """Its points, and its numbers."""
    numbers = (*sketch.alpha.flat, *np.ravel(sketch.theta), *sketch.thresholds[:-1])
    return {frozenset(map(tuple, sketch.X.tolist())), " ".join(map(str, numbers))}
