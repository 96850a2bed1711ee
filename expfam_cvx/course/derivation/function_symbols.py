"""The symbols of one unknown function: its weights, its intercept, and its scores at each table.

A *table* is the function's rows, or the points of one `at(Z)`. Each has an index of its own. The
symbols of `solution.functions[n]` are those of the model's own function with the mark ^(n).
"""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import cvxpy as cp
import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.sparse import dense
from expfam_cvx.course.derivation.algebra import (
    ROUNDING,
    Axis,
    Entry,
    Formula,
    Index,
    Place,
    Range,
    Role,
    Symbol,
    Underivable,
    bracket,
    indices_of,
    number,
)
from expfam_cvx.course.derivation.indexed_program import Relation
from expfam_cvx.course.derivation.lettered_primal import Bare
from expfam_cvx.expansion import CodedLayout, Layout
from expfam_cvx.kernels import Linear
from expfam_cvx.problem.notation import TEXTBOOK, Notation

if TYPE_CHECKING:
    from expfam_cvx.course.derivation.vocabulary import Vocabulary

MOST_ROWS = 12
"""Up to here the Gram matrix is computed, so that numbers can be filled in."""
MOST_COORDINATES = 24
MOST_TABLES = 4
"""Of `at`, for one function: z to z'''. More are the turns of a loop, and become one table."""
ZERO_EIGENVALUE = ROUNDING / 1000
"""As a share of the largest. It is far below ROUNDING, so that no inner product misses it."""
_OF_A_BALL = ("squared_distances", "squared_radius")


@dataclass(frozen=True, eq=False)
class Table:
    letter: str
    index: Index | None
    points: Floats | None = None
    """None for the function's rows."""

    @property
    def point(self) -> str:
        """With braces for its index."""
        return f"{self.letter}_{{0}}" if self.index else self.letter


class Uses:
    """What a statement uses of a function. `present` has the ids of its variables."""

    def __init__(self, model: Bare, present: Container[int]) -> None:
        self.model = model
        names = ("norm", "margins", "scores", "theta", "alpha", "b", *_OF_A_BALL)
        made: dict[Any, str] = {getattr(vars(model).get(name), "id", None): name for name in names}
        self.names = {key: name for key, name in made.items() if key in present}
        """Those of its variables, by their ids."""
        self.tables = [(points, each) for points, each in model.tables if each.id in present]
        self.parts: dict[int, Any] = {}
        """For the id of each of too many tables, its part of the one that takes their place."""
        if len(self.tables) > MOST_TABLES:
            self._join_tables()
        self.names |= {variable.id: "at" for _, variable in self.tables}

    def uses(self, *names: str) -> bool:
        return any(name in self.names.values() for name in names)

    def _join_tables(self) -> None:
        points = np.vstack([points for points, _ in self.tables])
        whole = cp.Variable((len(points), *self.tables[0][1].shape[1:]))
        first = 0
        for _, variable in self.tables:
            self.parts[variable.id] = whole[first : first + variable.shape[0]]
            first += variable.shape[0]
        self.tables = [(points, whole)]


class FunctionSymbols:
    """Theta is a vector of the feature space, unless the statement names its coordinates.

    With several scores, the textbooks have such a vector for each class. The lectures have one, in
    the space of the joint features phi(x, c), and that is also what any other coding needs.
    """

    def __init__(self, words: Vocabulary, usage: Uses, mark: str, kernel: Any) -> None:
        if usage.uses("alpha") and usage.uses("norm", "theta"):
            raise Underivable("it uses both model.alpha and theta")
        self.usage = usage
        self.mark = mark
        self.kernel = kernel
        self.sample = sample = usage.model.sample
        self.layout = layout = sample.space.layout
        self._words = words
        self._coordinates = next(filter(usage.uses, ("theta", "alpha")), None)
        i, self._r = words.place(usage.model.margins)
        self._c = None if layout.is_flat else Index(Range(Axis.CLASS, layout.n_classes))
        self.is_joint = not (layout.is_flat or has_class_weights(layout, words.notation))
        self.rows = Table("x" if words.has_rows_of(sample) else f"x{mark}", i)
        self.at = {scores.id: words.table(points, scores, mark) for points, scores in usage.tables}
        self.tables = [self.rows, *self.at.values()]
        self.is_small = len(sample.rows) <= MOST_ROWS and all(
            len(points) <= MOST_COORDINATES for points, _ in usage.tables
        )
        self.in_kernel: dict[Symbol, Table] = {}
        """The vectors whose inner products are written with the kernel."""

        self.b = words.fixed(f"b{mark}", Role.VARIABLE, (self._c,))
        self._intercept = self.b.entry if sample.space.has_intercept else number(0)
        self.is_ball = usage.uses(*_OF_A_BALL)
        """Then theta is the centre."""
        self.squared_radius = words.fixed("R²", Role.VARIABLE)
        self.theta = self._theta()
        self.norm = Symbol("", Role.VARIABLE)
        """Only its square has a formula."""
        self.squared_norm = (self.theta.entry**2).summed(self.theta.axes)
        self.scores: dict[Symbol, Formula] = {}
        """Each with its meaning."""
        self.score_at = {table: self._score(table) for table in self.tables}
        self.margin = self.score_at[self.rows]
        """Or with one score, that score; or for a ball, the squared distance from its centre."""
        self.spellings = dict(self.scores)
        """What is written for each score. It equals its meaning, and may be easier to read."""
        if not layout.is_flat:
            score = self.scores[self.margin]
            self.margin = Symbol("", Role.SCORE, indices_of((i, self._r)))
            self.scores[self.margin] = self._lead(score)
            self.spellings[self.margin] = self._spelled_lead(score)
        if self.is_ball:
            offset = self._feature_vector(self.rows).entry - self.theta.entry
            self.margin = Symbol("", Role.SCORE, indices_of([i]))
            self.scores[self.margin] = offset**2
            self.spellings[self.margin] = bracket(offset) ** 2
        self.constraints: list[Relation] = []
        """What the model itself requires."""
        if self._intercept and self._c and usage.uses("b", "scores", "at"):
            self.constraints.append(Relation(self.b.entry.summed([self._c]), "=", number(0)))

    def meaning(self, leaf: Any, at: Place) -> Formula:
        """The entry of one of its variables."""
        name = self.usage.names[leaf.id]
        if name == "at":
            return self.score_at[self.at[leaf.id]].at(*at)
        if name == "margins" and self.layout.is_flat:
            return self._words.sign(2.0 * self.layout.own - 1, at[:1]) * self.margin.at(at[0])
        if name == "b" and self.layout.is_flat:
            return self._words.constant(np.array([-0.5, 0.5]), at) * self.b.entry
        symbols = {"margins": self.margin, "scores": self.score_at[self.rows], "norm": self.norm}
        symbols |= {"squared_distances": self.margin, "squared_radius": self.squared_radius}
        return (symbols | {"b": self.b}).get(name, self.theta).at(*at)

    def _theta(self) -> Symbol:
        words = self._words
        letter = words.notation.coefficient if self.usage.uses("alpha") else words.notation.theta
        if self.is_ball:
            return words.fixed("c", Role.VARIABLE, is_vector=True)
        if self._coordinates is None:
            classes = () if self.is_joint else (self._c,)
            return words.fixed(letter + self.mark, Role.VARIABLE, classes, is_vector=True)
        at = words.place(getattr(self.usage.model, self._coordinates))
        return words.fixed(letter + self.mark, Role.VARIABLE, at)

    def _score(self, table: Table) -> Symbol:
        score = Symbol("", Role.SCORE, indices_of((table.index, self._c)))
        if self._coordinates:
            output = self._in_coordinates(table)
        else:
            output = self._feature_vector(table).entry * self.theta.entry
        self.scores[score] = output + self._intercept
        return score

    def _feature_vector(self, table: Table) -> Symbol:
        c = self._c if self.is_joint else None
        is_plain = not c and self._words.notation.is_plain(self.kernel)
        arguments = f"{table.point}, {_next_index(table)}" if c else table.point
        name = table.point if is_plain else f"φ{self.mark}({arguments})"
        phi = self._words.datum(name, (table.index, c), self._phi(table), is_vector=True)
        if not c and not is_plain:
            self.in_kernel[phi] = table
        return phi

    def _in_coordinates(self, table: Table) -> Formula:
        """A score without its intercept, as a sum over the entries of model.theta or .alpha."""
        words = self._words
        layout = self.layout
        c = self._c
        own = words.place(getattr(self.usage.model, str(self._coordinates)))
        name, values = self._basis(table, own[0])
        if not isinstance(layout, CodedLayout):
            basis = words.datum(name, (table.index, c, *own), values).entry
            return (basis * self.theta.at(*own)).summed(own)
        basis = words.datum(name, (table.index, own[0]), values).entry
        code = layout.code if self._coordinates == "theta" else layout.code @ layout.code.T
        if layout.is_flat or np.array_equal(code, np.eye(layout.n_classes)):
            return (basis * self.theta.at(own[0], c)).summed(own[:1])
        column = own[1] if len(own) > 1 else None
        return (basis * words.constant(code, (c, column)) * self.theta.at(*own)).summed(own)

    def _basis(self, table: Table, column: Index | None) -> tuple[str, Floats | None]:
        """The name and the numbers of what multiplies the coordinates."""
        second = f"_{_next_index(table)}" if column else ""
        if self._coordinates == "theta":
            name = f"φ{self.mark}" + ("" if table is self.rows else f"{second}({table.point})")
            return table.letter if self.kernel == Linear() else name, self._features(table)
        values = self._gram(table, self.rows) if self.is_small else None
        if table is self.rows:
            return f"K{self.mark}", values
        return f"k{self.mark}({table.point}, {self.rows.letter}{second})", values

    def _lead(self, score: Formula) -> Formula:
        """The margin of row i over its rival r."""
        layout = self.layout
        at = (self.rows.index, self._r)
        rival = "r" if self._r else "r_i"
        incidence = layout.incidence(np.arange(layout.rivals.size))
        e = self._words.datum("e", (*at, self._c), incidence, f"[c = y_i] − [c = {rival}]").entry
        if not (self.theta.is_vector and self.is_joint):
            return (e * score).summed([self._c])
        points = self._phi(self.rows)
        values = None if points is None else layout.margins(points)
        psi = self._words.datum("ψ", at, values, f"φ(x_i, y_i) − φ(x_i, {rival})", is_vector=True)
        shift = (e * self._intercept).summed([self._c])
        return psi.entry * self.theta.entry + shift

    def _spelled_lead(self, score: Formula) -> Formula:
        """The same as the score of its label less that of the rival. A lone rival is r_i."""
        assert self._c
        row = indices_of([self.rows.index])
        own, lone = (Entry(self._words.fixed(name, Role.DATUM, row), row) for name in "yr")
        return score.renamed({self._c: own}) - score.renamed({self._c: self._r or lone})

    def _phi(self, table: Table) -> Floats | None:
        """phi at a table, with an axis for its points, any classes, and the coordinates."""
        if not self.is_small:
            return None
        layout = self.layout
        points = self._embedding[table]
        if not self.is_joint:
            return points
        joint: Any = np.kron(points, layout.code) if isinstance(layout, CodedLayout) else points
        return joint.reshape(-1, layout.n_classes, joint.shape[1])

    @cached_property
    def _embedding(self) -> dict[Table, Floats]:
        """phi at each table's patterns, in one orthonormal basis."""
        tables = self.tables
        features = self.sample.space.features
        if features is not None and features.shape[1] <= MOST_COORDINATES:
            return {table: self._features(table) for table in tables}
        sizes, axes = np.linalg.eigh(np.block([[self._gram(a, b) for b in tables] for a in tables]))
        whole = axes * np.sqrt(np.where(sizes > ZERO_EIGENVALUE * sizes[-1], sizes, 0))
        ends = np.cumsum([len(self._patterns(table)) for table in tables])
        return dict(zip(tables, np.split(whole, ends[:-1]), strict=True))

    def _patterns(self, table: Table) -> Floats:
        return dense(self.sample.patterns) if table.points is None else table.points

    def _features(self, table: Table) -> Floats:
        return dense(self.sample.kernel.features(self._patterns(table)))

    def _gram(self, left: Table, right: Table) -> Floats:
        kernel = self.sample.kernel
        gram = kernel.gram(self._patterns(left), self._patterns(right))
        return gram[:, self.sample.rows] if kernel.is_precomputed else gram


def is_per_class(layout: Layout) -> bool:
    """Whether each class has weights of its own."""
    return isinstance(layout, CodedLayout) and np.array_equal(layout.code, np.eye(layout.n_classes))


def has_class_weights(layout: Layout, notation: Notation) -> bool:
    """Whether they are written so, as w_c."""
    return is_per_class(layout) and notation is TEXTBOOK


def _next_index(table: Table) -> str:
    """The braces for the index that follows a point's."""
    return "{1}" if table.index else "{0}"
