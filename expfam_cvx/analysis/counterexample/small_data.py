"""Data sets of whole numbers: those that are tried, and the steps that shrink one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, cycle, permutations, product
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Indices

REGRESSION = 0
NOVELTY = 1
"""These two stand for a task in place of its number of classes."""

MOST_FEATURES = 3
MOST_SPARE_POINTS = 4
"""Beyond one for each class."""
REACH = 3
"""Before any scaling, no coordinate or weight is larger."""
KINDS = ("separable", "overlapping", "unbalanced", "tied", "repeated")
SCALES = ("plain", "plain", "large", "thin", "far", "plain", "outlier")
NEAR_SCALES = ("row", "plain", "row", "packed", "row", "large", "packed")
"""Under a kernel like RBF, far points all give the same Gram matrix, so few are drawn.

The count of kinds has no factor in common with these, so cycling through both meets every pair.
"""
FACTORS = (10, 100, 1000)
POOL = 200
"""Among so many random points, a linear rule nearly always gives some to each class."""


@dataclass(frozen=True, eq=False)
class Data:
    """One data set."""

    classes: int
    numbers: Indices
    """A row for each point: its features, and for a regression its target."""
    labels: Indices
    """Counted from 0. Without classes they are all 0."""
    weights: Indices

    @property
    def X(self) -> Indices:
        return self.numbers[:, :-1] if self.classes == REGRESSION else self.numbers

    @property
    def y(self) -> Indices | None:
        if self.classes == REGRESSION:
            return self.numbers[:, -1]
        if self.classes == NOVELTY:
            return None
        return 2 * self.labels - 1 if self.classes == 2 else self.labels

    @cached_property
    def sort_key(self) -> tuple[Any, ...]:
        """What "smaller" means, most important first. No two data sets have the same."""
        sizes = np.abs(self.numbers)
        totals = self.weights.sum(), sizes.max(), sizes.sum(), np.sum(self.numbers < 0)
        return *self.X.shape, *totals, *self.labels, *self.numbers.flat, *self.weights

    def of_rows(self, rows: Any) -> "Data":
        return Data(self.classes, self.numbers[rows], self.labels[rows], self.weights[rows])


def tiniest(classes: int, most: int) -> list[Data]:
    """All that have a point for each class, one feature and numbers up to some size, in order."""
    n = max(classes, 1)
    width = 2 if classes == REGRESSION else 1
    reach = next(reach for reach in count() if (2 * reach + 3) ** (n * width) > most)
    tables = product(range(-reach, reach + 1), repeat=n * width)
    ones = np.ones(n, dtype=int)
    found = [Data(classes, np.reshape(each, (n, width)), np.arange(n), ones) for each in tables]
    return sorted(found, key=lambda data: data.sort_key)


def extremes(classes: int) -> Iterator[Data]:
    """The narrowest and the widest margins that two or three points of some size can have.

    A price of slack only tells once a multiplier reaches it, and those go as one over the squared
    margin. Random data seldom need so narrow a one.
    """
    for factor in FACTORS:
        for points, labels in (
            ([[0, -1], [1, factor], [0, 0]], [0, 0, 1]),  # a point just off a long segment
            ([[1, factor], [1, factor + 1]], [0, 1]),  # a narrow angle at the origin
            ([[0, factor], [1, 0]], [0, 1]),
        ):
            further = np.arange(2, max(classes, 2))  # these classes stand aside
            X = np.vstack([points, np.outer(further, [-1, 0])])
            own = np.append(labels, further)
            numbers = np.column_stack([X, own]) if classes == REGRESSION else X
            yield Data(classes, numbers, own * (classes > 1), np.ones_like(own))


def drawn(
    classes: int, weighted: bool, random: np.random.Generator, scales: tuple[str, ...] = SCALES
) -> Iterator[Data]:
    """Without end, and of each kind at each scale in turn."""
    for kind, scale in zip(cycle(KINDS), cycle(scales)):
        n = max(classes, 1) + int(random.integers(MOST_SPARE_POINTS + 1))
        d = int(random.integers(2 if scale == "thin" else 1, MOST_FEATURES + 1))
        X, labels, targets = _of_kind(kind, max(classes, 1), n, d, random)
        numbers = _at_scale(scale, X, random)
        if classes == REGRESSION:
            unit = 1 if scale in ("plain", "packed", "row") else random.choice([1, *FACTORS])
            numbers = np.column_stack([numbers, unit * targets])
        weights = random.integers(1, REACH + 1 if weighted else 2, n)
        yield Data(classes, numbers, labels, weights).of_rows(random.permutation(n))


def _of_kind(
    kind: str, k: int, n: int, d: int, random: np.random.Generator
) -> tuple[Indices, Indices, Indices]:
    """Points, with labels among which is every class, and with targets."""
    reach = 1 if kind == "tied" else REACH
    X = random.integers(-reach, reach + 1, (n, d))
    targets = random.integers(-reach, reach + 1, n)
    labels = np.append(np.arange(k), random.integers(k, size=1 if kind == "unbalanced" else n - k))
    labels = np.pad(labels, (0, n), "edge")[:n]
    if kind == "repeated":  # the labels and the targets may then contradict each other
        X = X[random.integers(max(n - 2, 1), size=n)]
    if kind == "separable":  # by a rule through the origin; a novelty's rival is the origin
        pool = random.integers(-reach, reach + 1, (POOL, d))
        pool = pool[pool.any(axis=1)]
        rule = random.normal(size=(d, max(k, 2)))
        winners = np.argmax(pool @ (rule / np.linalg.norm(rule, axis=0)), axis=1)
        for row, label in enumerate(labels):
            if label in winners:
                X[row] = random.choice(pool[winners == label])
        targets = X @ random.integers(-1, 2, d)
    return X, labels, targets


def _at_scale(scale: str, X: Indices, random: np.random.Generator) -> Indices:
    factor = random.choice(FACTORS)
    X = X.copy()
    if scale == "large":
        X *= factor
    elif scale == "far":
        X += factor
    elif scale == "outlier":
        X[-1] *= factor
    elif scale == "packed":
        X = np.sign(X)
    elif scale == "row":  # neighbours on a line, in the order of the first feature
        X = np.argsort(np.argsort(X[:, :1], axis=0, kind="stable"), axis=0)
    elif scale == "thin":
        # Whole numbers are never near each other. But a shear keeps areas, so where it stretches
        # the points by a factor, it squeezes them by that factor across: this is the small scale.
        X[:, 1] += factor * X[:, 0]
    return X


def with_less(data: Data) -> list[Data]:
    """Each lacks a point or a feature. Some make up for that by a scale, which is a lesser evil."""
    n, d = data.X.shape
    less = [data.of_rows(np.arange(n) != row) for row in range(n)]
    less += [replace(data, numbers=np.delete(data.numbers, j, axis=1)) for j in range(d)]
    if np.abs(data.numbers).max() > FACTORS[-1]:
        return less
    return less + [replace(each, numbers=FACTORS[0] * each.numbers) for each in less]


def steps_down(data: Data) -> list[Data]:
    """Each is one change away, the boldest first. Some are no smaller, or lack a class."""
    n, d = data.X.shape
    numbers = data.numbers
    columns = np.eye(numbers.shape[1], dtype=int)
    tables = [np.sign(numbers), _toward_zero(numbers, 10), _toward_zero(numbers, 2)]
    tables += [numbers - row for row in numbers]
    for column, is_it in zip(numbers.T, columns, strict=True):
        changes = [column - np.sort(column)[n // 2] // 2, _toward_zero(column, 2), -column]
        tables += [np.where(is_it, each[:, None], numbers) for each in changes]
    for i, j in permutations(range(d), 2):  # undo half of a shear
        slope = int(numbers[:, i] @ numbers[:, j]) / int(numbers[:, i] @ numbers[:, i] or 1)
        tables.append(numbers - np.outer(round(slope / 2) * numbers[:, i], columns[j]))
    tables += [*_lowered(numbers.T).transpose(0, 2, 1), *_lowered(numbers)]
    tables += list(_lowered(numbers.ravel()).reshape(-1, *numbers.shape))
    lighter = [np.ones(n, dtype=int), *(data.weights - np.eye(n, dtype=int))]
    return [
        *with_less(data),
        *(replace(data, numbers=table) for table in tables),
        *(replace(data, weights=weights) for weights in lighter),
        data.of_rows(np.lexsort([*numbers.T[::-1], data.labels])),
    ]


def is_whole(data: Data) -> bool:
    """Whether it has a feature, and a point of each class, and no weight of 0."""
    return bool(data.X.size and len(set(data.labels)) >= data.classes and data.weights.all())


def _toward_zero(numbers: Indices, divisor: int) -> Indices:
    return np.sign(numbers) * (np.abs(numbers) // divisor)


def _lowered(parts: Indices) -> Indices:
    """Copies in which one part has lost all of itself, a half, an eighth, or 1."""
    copies = []
    for at, part in enumerate(parts):
        for loss in (part, _toward_zero(part, 2), _toward_zero(part, 8), np.sign(part)):
            copies.append(parts.copy())
            copies[-1][at] -= loss
    return np.array(copies)
