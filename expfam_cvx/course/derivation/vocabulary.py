"""The symbols of one problem: its data, its functions, and the statement's own arrays."""

import math
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx._support.formula_words import as_subscripts
from expfam_cvx._support.sparse import dense
from expfam_cvx.analysis.quantities import signs
from expfam_cvx.course.derivation.algebra import (
    ROUNDING,
    Axis,
    Entry,
    Formula,
    Index,
    Place,
    Role,
    Symbol,
    Term,
    Underivable,
    added,
    indices_of,
    new_place,
    number,
)
from expfam_cvx.course.derivation.function_symbols import FunctionSymbols, Table, Uses
from expfam_cvx.course.derivation.letter_wishes import wishes_for, wishes_for_array
from expfam_cvx.course.derivation.loops import Rolled
from expfam_cvx.course.derivation.pairing import Pairing
from expfam_cvx.expansion import Sample
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.notation import Notation

ROUNDED_ZERO = 16 * EPS
"""What a few roundings leave of a zero, as a share of the typical entry beside it."""
DIAGONAL = "K_{0}{0}"


class Vocabulary:
    def __init__(
        self,
        problem: Problem,
        notation: Notation,
        uses: list[Uses],
        rolled: Rolled,
        counts: list[Any],
    ) -> None:
        """`counts` has the parameters for m and for the sum of the weights, or fewer."""
        self.problem = problem
        self.notation = notation
        self.model = uses[0].model
        self.labels = [] if problem.classes is None else list(problem.classes)
        self._classes = as_subscripts(self.labels)
        self.own: dict[Symbol, str] = {}
        """The symbols whose names are fixed, each with its definition if it needs one."""
        self.tables: list[Table] = []
        """Those of `at`, which functions may share."""
        self.extra: list[Symbol] = []
        self._arrays: list[Symbol] = []
        self.y: Symbol | None = None
        """The labels of two classes with one score, as -1 and +1."""
        self._named = self._named_data(uses[0])
        statement = [rolled.minimize, *(constraint for constraint, _ in rolled.constraints)]
        self.counts = {
            parameter.id: self.fixed(name, Role.COUNT, value=np.array(parameter.value))
            for parameter, name in zip(counts, ("m", notation.weight.upper()), strict=False)
        }
        m = next(iter(self.counts.values()), None)
        self.place = Pairing(uses, statement, self._axes_in_data, m).place

        first, *further = uses
        self.functions = [FunctionSymbols(self, first, "", problem.kernel)]
        for count, each in enumerate(further, start=1):
            kernel = each.model.sample.kernel
            self.functions.append(FunctionSymbols(self, each, f"^({count})", kernel))
        self.function_of = {key: each for each in self.functions for key in each.usage.names}
        """By the id of any of its variables that the statement uses."""
        self.scores = {s: meaning for each in self.functions for s, meaning in each.scores.items()}
        self.spellings = {s: f for each in self.functions for s, f in each.spellings.items()}
        self.reserved = self._reserved_letters()

    def _reserved_letters(self) -> set[str]:
        """Those that no variable of the user's, no multiplier and no further index may take."""
        letters = {*"ijmxyzfKLφψ", self.notation.target}
        letters |= {symbol.wishes for symbol in self.own if symbol.is_constant}
        if not posed(self.problem).layout.is_flat:
            letters |= {*"cre"}
        if not self.notation.is_plain(self.problem.kernel):
            letters.add("k")
        if self.functions[1:]:
            letters |= {*"gk"}
        for function in self.functions:
            if function.usage.names:
                letters.add(function.theta.wishes)
                if function.sample.space.has_intercept:
                    letters.add(function.b.wishes)
        return letters

    def has_rows_of(self, sample: Sample) -> bool:
        """Whether a function's rows are the problem's."""
        own = posed(self.problem).sample
        return sample is own or np.array_equal(dense(sample.X), dense(own.X[own.rows]))

    def table(self, points: Floats, scores: Any, mark: str) -> Table:
        """For some points of `at`. They bear the mark of the first function that needs them."""
        for table in self.tables:
            if np.array_equal(np.asarray(table.points), points):
                return table
        primes = "'" * sum(table.letter.lstrip("z'") == mark for table in self.tables)
        self.tables.append(Table(f"z{primes}{mark}", self.place(scores)[0], points))
        return self.tables[-1]

    def symbol_of(self, leaf: Any) -> Symbol:
        """For a variable or a parameter of the user's."""
        axes = indices_of(self.place(leaf))
        name = "" if leaf.name() in (f"var{leaf.id}", f"param{leaf.id}") else leaf.name()
        if leaf.variables():
            wishes = wishes_for_array(name, "ξ|ζ" if axes else "τ")
            return Symbol(wishes, Role.VARIABLE, axes, origin=name)
        value = np.reshape(leaf.value, [index.size for index in axes])
        return Symbol(wishes_for(name, "γ"), Role.DATUM, axes, value, origin=name)

    def constant(self, array: Any, at: Place) -> Formula:
        """A number, or a multiple of named data, or else an array of its own."""
        if not np.all(np.isfinite(array)):
            raise Underivable("it has a constant that is not finite")
        array, varying = _varying_part(array)
        indices = indices_of(at[axis] for axis in varying)
        if not indices:
            return number(float(array))
        meanings = [index.axis for index in indices]
        readings = []
        if meanings[0] is Axis.ROW:
            readings += [(array, indices, symbols) for symbols in self._named]
        if meanings[-1] is Axis.ROW:
            readings += [(array.T, indices[::-1], [symbol]) for symbol in self.extra]
        alike = (each for each in self._arrays if [i.axis for i in each.axes] == meanings)
        readings += [(array, indices, [symbol]) for symbol in alike]
        for values, place, symbols in readings:
            if (ratio := _ratio(values, symbols)) is not None:
                factors = (symbol.at(*place[: len(symbol.axes)]) for symbol in symbols)
                return math.prod(factors, start=number(ratio))
        sign = -1 if np.all(array <= 0) else 1
        axes = tuple(Index(index.range) for index in indices)
        self._arrays.append(
            Symbol("c|g|h" if len(axes) == 1 else "A|B", Role.ARRAY, axes, sign * array)
        )
        return self._arrays[-1].at(*indices) * sign

    def sign(self, signs: Floats, at: Place) -> Formula:
        """That of a margin. A label keeps its letter even if all the points have the same."""
        if self.y and np.array_equal(signs.squeeze(), self.y.value):
            return self.y.at(*at)
        return self.constant(signs, at)

    def contracted(self, formula: Formula) -> Formula:
        """With the sums carried out that hold nothing but the statement's own arrays."""
        return added(map(self._contracted, formula.terms))

    def numbered(self, symbol: Symbol, at: tuple[int, ...]) -> list[str]:
        """What a reader knows an entry by. A class goes by its label, and so does a rival."""
        inner = posed(self.problem)
        axes = [index.axis for index in symbol.axes]
        first = self.notation.first
        texts = []
        for axis, place in zip(axes, at, strict=True):
            if axis is Axis.CLASS:
                texts.append(self._classes[place])
            elif axis is Axis.RIVAL and Axis.ROW in axes:
                texts.append(self._classes[inner.layout.rivals[at[axes.index(Axis.ROW)], place]])
            else:
                texts.append(str((inner.rows[place] if axis is Axis.ROW else place) + first))
        return texts

    def _axes_in_data(self, array: Floats) -> list[Axis]:
        """What the axes of a constant run over, as far as its values show."""
        found = [Axis.OTHER] * array.ndim
        if not array.size or not np.all(np.isfinite(array)):
            return found
        array, varying = _varying_part(array)
        for values, axes in (array, varying), (array.T, varying[::-1]):
            for symbols in self._named:
                if axes and _ratio(values, symbols) is not None:
                    for axis, index in zip(axes, symbols[-1].axes, strict=True):
                        found[axis] = index.axis
                    return found
        return found

    def _contracted(self, term: Term) -> Formula:
        for index in term.over:
            having = tuple(
                (factor, power) for factor, power in term.factors if index in factor.free
            )
            if all(isinstance(f, Entry) and f.symbol.role is Role.ARRAY for f, _ in having):
                inner = Term(1, having, (index,)).alone
                others = tuple(pair for pair in term.factors if pair not in having)
                total = self.constant(inner.values(inner.free), inner.free)
                product = Term(term.number, others).alone * total
                return self.contracted(product.summed(i for i in term.over if i is not index))
        return term.alone

    def fixed(
        self, name: str, role: Role, at: Place = (), meaning: str = "", **more: Any
    ) -> Symbol:
        """A symbol that has this name, whatever else is written."""
        symbol = Symbol(name, role, indices_of(at), **more)
        self.own[symbol] = meaning
        return symbol

    def datum(
        self, name: str, at: Place, value: Any, meaning: str = "", is_vector: bool = False
    ) -> Symbol:
        if value is not None:
            shape = [index.size for index in indices_of(at)]
            value = np.reshape(_without_dust(value), [*shape, -1] if is_vector else shape)
        return self.fixed(name, Role.DATUM, at, meaning, value=value, is_vector=is_vector)

    def _named_data(self, usage: Uses) -> list[list[Symbol]]:
        """The arrays, and the products of arrays, that a constant may turn out to be."""
        problem = self.problem
        notation = self.notation
        inner = posed(problem)
        at = new_place(inner.rows.shape, [Axis.ROW])
        data = {
            notation.weight: inner.weights,
            notation.target: inner.sample.targets,
        }
        if "diagonal" in vars(self.model) and self.model.diagonal.ndim == 1:
            has_gram = usage.uses("alpha") or not notation.is_plain(problem.kernel)
            data[DIAGONAL if has_gram else "x_{0}·x_{0}"] = self.model.diagonal
        varied = {name: v for name, v in data.items() if v is not None and np.ptp(v) > 0}
        named = [self.datum(name, at, values) for name, values in varied.items()]
        points = problem.X[inner.rows]
        if not inner.base_kernel.is_precomputed and np.any(points):
            named.append(self.datum("x", new_place(points.shape, [Axis.ROW, Axis.FEATURE]), points))
        for name, array in inner.sample.extra.items():
            if array.dtype.kind in "biuf" and np.isfinite(array).all() and array.any():
                axes = indices_of(new_place(array.shape, [Axis.ROW]))
                value = _without_dust(array.astype(float)).reshape([each.size for each in axes])
                wishes = wishes_for_array(name, "c|g|h")
                self.extra.append(Symbol(wishes, Role.DATUM, axes, value, origin=name))
        weighted = [[s, each] for s in named if s.wishes == notation.weight for each in self.extra]
        named += self.extra
        products = [*([symbol] for symbol in named), *weighted]
        if inner.layout.is_flat and problem.classes is not None:
            values = signs(problem).squeeze()  # a single point has no index
            self.y = self.fixed("y", Role.LABEL, at, value=values)
            products = [[self.y], *products, *([self.y, symbol] for symbol in named)]
        return products


def _varying_part(array: Floats) -> tuple[Floats, list[int]]:
    """An array without the axes along which it only repeats itself, and the axes that remain."""
    array = _without_dust(array)
    varying = [axis for axis in range(array.ndim) if np.any(array != array.take([0], axis))]
    return array[tuple(slice(None) if a in varying else 0 for a in range(array.ndim))], varying


def _ratio(array: Floats, symbols: list[Symbol]) -> float | None:
    """The number that makes the symbols' product the array, if there is one."""
    if symbols[-1].value.shape != array.shape:
        return None
    known = np.prod([(np.ones(array.shape).T * s.value.T).T for s in symbols], axis=0)
    peak = np.abs(known).argmax()
    ratio = array.flat[peak] / known.flat[peak]
    return ratio if np.allclose(array, ratio * known, rtol=ROUNDING, atol=0) else None


def _without_dust(array: Floats) -> Floats:
    """With 0 for what rounding left of it, as `z - z.mean()` does. A number as typed is kept."""
    sizes = np.abs(array)
    if not sizes.any():
        return array
    is_dust = (sizes > 0) & (
        sizes < ROUNDED_ZERO * np.quantile(sizes[sizes > 0], 0.5, method="higher")
    )
    cleaned = np.array(array, dtype=float)
    cleaned[is_dust] = [x if float(f"{x:.9g}") == x else 0 for x in cleaned[is_dust]]
    return cleaned
