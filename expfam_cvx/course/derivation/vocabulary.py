"""The symbols of one problem: its data, its functions, and the statement's own arrays."""

import math
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats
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
    number,
)
from expfam_cvx.course.derivation.function_symbols import FunctionSymbols, Table, Uses
from expfam_cvx.course.derivation.lettered_primal import Stated
from expfam_cvx.course.derivation.notation import Notation, wishes_for, wishes_for_array
from expfam_cvx.expansion import Sample
from expfam_cvx.problem import Problem, posed

ROUNDED_ZERO = 16 * EPS
"""What a few roundings leave of a zero, as a share of the typical entry beside it."""


class Vocabulary:
    def __init__(self, problem: Problem, notation: Notation, stated: Stated) -> None:
        self.problem = problem
        self.notation = notation
        self.model = stated.model
        present = {each.id for each in stated.problem.variables()}
        self._uses = [Uses(model, present) for model in stated.functions]
        self.own: dict[Symbol, str] = {}
        """The symbols whose names are fixed, each with its definition if it needs one."""
        self.tables: list[Table] = []
        """Those of `at`, which functions may share."""
        self.extra: list[Symbol] = []
        self._arrays: list[Symbol] = []
        self._named = self._named_data()

        first, *further = self._uses
        self.functions = [FunctionSymbols(self, first, "", problem.kernel)]
        for count, each in enumerate(further, start=1):
            kernel = each.model.sample.kernel
            self.functions.append(FunctionSymbols(self, each, f"^({count})", kernel))
        self.function_of = {key: each for each in self.functions for key in each.usage.names}
        """By the id of any of its variables that the statement uses."""
        self.scores = {s: meaning for each in self.functions for s, meaning in each.scores.items()}
        self.spelled = [s for each in self.functions if each.layout.is_flat for s in each.scores]
        """The scores that are written as their meanings."""
        self.reserved = self._reserved_letters()

    def _reserved_letters(self) -> set[str]:
        """Those that no variable of the user's, and no multiplier, may take."""
        letters = {*"ijlnxyfKLφψ", self.notation.target}
        letters |= {symbol.wishes for symbol in self.own if symbol.is_constant}
        if not posed(self.problem).layout.is_flat:
            letters |= {*"cdzMe"}
        if self.tables or self.functions[1:]:
            letters |= {*"kz"}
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

    def table(self, points: Floats, mark: str) -> Table:
        """For some points of `at`. They bear the mark of the first function that needs them."""
        for table in self.tables:
            if np.array_equal(np.asarray(table.points), points):
                return table
        primes = "'" * sum(table.letter.lstrip("z'") == mark for table in self.tables)
        self.tables.append(Table(f"z{primes}{mark}", self.place((len(points),))[0], points))
        return self.tables[-1]

    def place(self, shape: tuple[int, ...]) -> Place:
        """New indices for an array. What they run over is guessed, and only picks their letters."""
        inner = posed(self.problem)
        m, rivals = inner.layout.shape
        features = inner.space.features
        width = self.problem.X.shape[1] if features is None else features.shape[1]
        others = [each.model.n_samples for each in self._uses]
        others += [len(points) for each in self._uses for points, _ in each.tables]
        points = dict.fromkeys(others, Axis.POINT)
        rows = {m: Axis.ROW}
        columns = {width: Axis.FEATURE}
        labels = {} if inner.layout.is_flat else {rivals: Axis.RIVAL, rivals + 1: Axis.CLASS}
        # Where two sizes are equal, the later reading of each union wins.
        has_theta = self._uses[0].uses("theta")
        first = (labels | points | columns if has_theta else columns | labels | points) | rows
        later = points | rows | columns | labels
        return tuple(
            Index((later if axis else first).get(size, Axis.OTHER), size) if size > 1 else None
            for axis, size in enumerate(shape)
        )

    def symbol_of(self, leaf: Any) -> Symbol:
        """For a variable or a parameter of the user's."""
        axes = indices_of(self.place(leaf.shape))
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
        array = _without_dust(array)
        indices: list[Index | None] = []
        for axis in reversed(range(array.ndim)):
            if np.all(array == array.take([0], axis)):
                array = array.take(0, axis)
            else:
                indices.insert(0, at[axis])
        if not indices:
            return number(array)
        readings = [(array, indices, symbols) for symbols in self._named]
        readings += [(array.T, indices[::-1], [symbol]) for symbol in self.extra]
        readings += [(array, indices, [symbol]) for symbol in self._arrays]
        for values, place, symbols in readings:
            if (ratio := _ratio(values, symbols)) is not None:
                factors = (symbol.at(*place[: len(symbol.axes)]) for symbol in symbols)
                return math.prod(factors, start=number(ratio))
        sign = -1 if np.all(array <= 0) else 1
        axes = tuple(Index(index.axis, index.size) for index in indices if index is not None)
        self._arrays.append(
            Symbol("c|g|h" if len(axes) == 1 else "A|B", Role.ARRAY, axes, sign * array)
        )
        return self._arrays[-1].at(*indices) * sign

    def contracted(self, formula: Formula) -> Formula:
        """With the sums carried out that hold nothing but the statement's own arrays."""
        return added(map(self._contracted, formula.terms))

    def numbered(self, symbol: Symbol, at: tuple[int, ...]) -> list[str]:
        """The numbers by which a reader knows an entry: a rival goes by its class."""
        problem = self.problem
        axes = [index.axis for index in symbol.axes]
        numbers = list(at)
        if axes[0] is Axis.ROW:
            numbers[0] = posed(problem).rows[at[0]]
            if axes[1:2] == [Axis.RIVAL]:
                numbers[1] = posed(problem).layout.rivals[at[:2]]
        return [str(each + self.notation.first) for each in numbers]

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

    def _named_data(self) -> list[list[Symbol]]:
        """The arrays, and the products of arrays, that a constant may turn out to be."""
        problem = self.problem
        notation = self.notation
        inner = posed(problem)
        at = self.place(inner.rows.shape)
        data = {
            notation.weight: inner.weights,
            notation.target: inner.sample.targets,
        }
        meanings = {}
        if "diagonal" in vars(self.model) and self.model.diagonal.ndim == 1:
            data["K_{0}{0}"] = self.model.diagonal
            if notation.is_plain(problem.kernel):  # then nothing else says what K is
                meanings["K_{0}{0}"] = "x_i·x_i"
        varied = {name: v for name, v in data.items() if v is not None and np.ptp(v) > 0}
        named = [self.datum(name, at, v, meanings.get(name, "")) for name, v in varied.items()]
        points = problem.X[inner.rows]
        if not inner.base_kernel.is_precomputed and np.any(points):
            named.append(self.datum("x", self.place(points.shape), points))
        for name, array in inner.sample.extra.items():
            if array.dtype.kind in "biuf" and np.isfinite(array).all() and array.any():
                axes = indices_of(self.place(array.shape))
                value = _without_dust(array.astype(float)).reshape([each.size for each in axes])
                wishes = wishes_for_array(name, "c|g|h")
                self.extra.append(Symbol(wishes, Role.DATUM, axes, value, origin=name))
        weighted = [[s, each] for s in named if s.wishes == notation.weight for each in self.extra]
        named += self.extra
        products = [*([symbol] for symbol in named), *weighted]
        if inner.layout.is_flat and problem.classes is not None:
            y = self.fixed("y", Role.LABEL, at, value=signs(problem))
            products = [[y], *products, *([y, symbol] for symbol in named)]
        return products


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
