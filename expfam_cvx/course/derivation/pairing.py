"""What each axis of each expression in a statement runs over.

The axes of the model's expressions are known, and so are those of a constant that is some of the
problem's data. Any other takes the meaning of an axis that the statement pairs it with: in a sum, a
product or a constraint. Equal lengths mean nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy import AddExpression, MulExpression
from cvxpy.constraints import Equality, Inequality

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.cvxpy_internals import (
    AffAtom,
    DivExpression,
    Elementwise,
    NegExpression,
)
from expfam_cvx._support.sparse import dense
from expfam_cvx.course.derivation import affine
from expfam_cvx.course.derivation.algebra import Axis, Place, Range, Symbol, place_in
from expfam_cvx.course.derivation.function_symbols import Uses, is_per_class
from expfam_cvx.expansion import Sample

_ENTRYWISE = (
    *(AddExpression, NegExpression, cp.multiply, DivExpression, cp.broadcast_to, Elementwise),
    *(Equality, Inequality),
)


class Evidence(IntEnum):
    """For what an axis means, the best first."""

    MODEL = auto()
    DATA = auto()
    """A constant has the values of some of the problem's data."""
    POINTS = auto()
    """It has some points, which may turn out to be one for each row."""
    NONE = auto()


@dataclass(eq=False)
class Meaning:
    axis: Axis = Axis.OTHER
    evidence: Evidence = Evidence.NONE
    better: Meaning | None = None
    """That of an axis which this one was paired with."""

    @property
    def best(self) -> Meaning:
        found = self
        while found.better:
            found = found.better
        return found


class Pairing:
    def __init__(
        self,
        functions: list[Uses],
        statement: Iterable[Any],
        axes_in_data: Callable[[Floats], list[Axis]],
        m: Symbol | None,
    ) -> None:
        """`statement`: its objective and its constraints. `m` counts the rows, if a letter does."""
        self._m = m
        self._axes_in_data = axes_in_data
        self._sample = functions[0].model.sample
        self._of_points: dict[tuple[int, bytes], Meaning] = {}
        self._known: dict[int, tuple[Any, list[Meaning]]] = {}
        """By the `id` of each node, which is kept so that no other gets that id."""
        for function in functions:
            for expression, meanings in self._of_model(function):
                self._known[id(expression)] = expression, meanings[: expression.ndim]
        for part in statement:
            self._meanings(part)

    def place(self, node: Any) -> Place:
        """New indices for an expression or a constraint."""
        return place_in(map(self._range, self._meanings(node), node.shape))

    def _range(self, meaning: Meaning, size: int) -> Range:
        best = meaning.best
        if best.axis is Axis.ROW:
            return Range(Axis.ROW, size, count=self._m)
        has_several = best.axis in (Axis.POINT, Axis.OTHER)
        return Range(best.axis, size, best if has_several else None)

    def _of_model(self, function: Uses) -> Iterator[tuple[Any, list[Meaning]]]:
        model = function.model
        layout = model.sample.space.layout
        rows = self._of_rows(model.sample)
        classes = Meaning(Axis.OTHER if layout.is_flat else Axis.CLASS, Evidence.MODEL)
        columns = classes if is_per_class(layout) else Meaning(Axis.OTHER, Evidence.MODEL)
        yield model.margins, [rows, Meaning(Axis.RIVAL, Evidence.MODEL)]
        for name, meanings in {
            "scores": [rows, classes],
            "squared_distances": [rows],
            "alpha": [rows, classes],
            "theta": [Meaning(Axis.FEATURE, Evidence.MODEL), columns],
            "b": [classes],
        }.items():
            if name in vars(model):
                yield vars(model)[name], meanings
        for points, scores in function.tables:
            yield scores, [self._of_table(points), classes]

    def _of_rows(self, sample: Sample) -> Meaning:
        if sample is self._sample:
            return Meaning(Axis.ROW, Evidence.MODEL)
        return self._of_table(dense(sample.X))

    def _of_table(self, points: Floats) -> Meaning:
        """The problem's own rows, and an array of `extra`, have a point for each row."""
        sample = self._sample
        if len(points) == len(sample.rows):
            by_row = [dense(sample.X[sample.rows]), *sample.extra.values()]
            if any(np.array_equal(points, each.reshape(len(points), -1)) for each in by_row):
                return Meaning(Axis.ROW, Evidence.MODEL)
        key = len(points), points.tobytes()
        return self._of_points.setdefault(key, Meaning(Axis.POINT, Evidence.POINTS))

    def _meanings(self, node: Any) -> list[Meaning]:
        if id(node) in self._known:
            return self._known[id(node)][1]
        if is_number(node):  # it may stand in several places, which that does not pair
            axes = self._axes_in_data(affine.dense(node.value, node.shape))
            return [Meaning() if a is Axis.OTHER else Meaning(a, Evidence.DATA) for a in axes]
        meanings = self._from_arguments(node, [self._meanings(each) for each in node.args])
        self._known[id(node)] = node, meanings
        return meanings

    def _from_arguments(self, node: Any, arguments: list[list[Meaning]]) -> list[Meaning]:
        if type(node) is MulExpression and all(len(each) in (1, 2) for each in arguments):
            left, right = arguments
            _paired(left[-1], right[0])
            return [*left[:-1], *right[1:]]
        meanings = [Meaning() for _ in node.shape]
        for place, inner in enumerate(arguments):
            for axis, source in _kept_axes(node, place).items():
                meanings[axis] = _paired(meanings[axis], inner[source])
        return meanings


def is_number(node: Any) -> bool:
    """Whether it is an expression in which there is no letter."""
    return isinstance(node, cp.Expression) and not node.variables() and not node.parameters()


def _kept_axes(node: Any, place: int) -> dict[int, int]:
    """For the axes that a node has from one of its arguments, which they are there."""
    shape = node.args[place].shape
    if isinstance(node, _ENTRYWISE):
        added = len(node.shape) - len(shape)
        return {added + axis: axis for axis, size in enumerate(shape) if size > 1}
    if hasattr(node, "keepdims"):  # it works along some axes, as sum and cumsum do
        if place or (node.axis is None and node.shape != shape):
            return {}
        every = np.arange(len(shape))
        kept = (every if node.shape == shape else np.delete(every, node.axis)).tolist()
        return {a: a for a in kept} if node.ndim == len(shape) else dict(enumerate(kept))
    return affine.copied_axes(node, place) if isinstance(node, AffAtom) else {}


def _paired(first: Meaning, second: Meaning) -> Meaning:
    """The better of two, which the other takes on unless it is the model's too."""
    better, worse = sorted(
        (first.best, second.best), key=lambda each: (each.evidence, list(Axis).index(each.axis))
    )
    if worse is not better and worse.evidence is not Evidence.MODEL:
        worse.better = better
    return better
