"""What the symbols of a derivation mean: in formulas, in the statement, and in a solution."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from expfam_cvx._support.inputs import counted, listing
from expfam_cvx._support.sparse import dense
from expfam_cvx.course.derivation.algebra import Axis, Range, Role, Symbol, added, indices_of
from expfam_cvx.course.derivation.function_symbols import FunctionSymbols
from expfam_cvx.course.derivation.indexed_program import Indexed, Relation, Source
from expfam_cvx.course.derivation.letter_wishes import letter_of
from expfam_cvx.course.derivation.vocabulary import DIAGONAL
from expfam_cvx.course.derivation.writing import Writer
from expfam_cvx.expansion import CodedLayout
from expfam_cvx.problem import posed

MOST_LISTED = 36
"""Numbers of a constant array that are written out."""
MOST_NAMES = 3
"""Of the turns of a loop. So many show how they go on."""
_RIVALS = " rivals are the other classes."


class Legend:
    """It is made when every letter has been given out."""

    def __init__(
        self,
        write: Writer,
        primal: Indexed,
        variables: dict[Symbol, Source],
        pairs: list[tuple[Symbol, Relation]],
        has_names: bool,
        fixed: list[Symbol],
    ) -> None:
        """`has_names`: whether a solution has `variables` and `multipliers`.

        `fixed` has the symbols that the primal shows, of those whose names are fixed.
        """
        self.write = write
        self.words = write.words
        self.primal = primal
        self._variables = variables
        self._multipliers: dict[Source, list[Symbol]] = {}
        for multiplier, constraint in pairs:
            if constraint.source:
                self._multipliers.setdefault(constraint.source, []).append(multiplier)
        self._used = fixed
        self._has_names = has_names

    def constants(self) -> dict[str, Any]:
        arrays = {name: s.value for s, name in self.write.names.items() if s.is_constant}
        counts = {symbol.wishes: symbol.value for symbol in self._counts}
        points = {table.letter: table.points for table in self.words.tables}
        for function in self.words.functions:
            if function.rows.letter != "x":
                points[function.rows.letter] = dense(function.sample.X)
        return arrays | counts | points

    def names(self) -> dict[str, str]:
        """A closed form's variables, and the parameters, are left out if their letters tell."""
        in_solution = [*self._variables, *(a for each in self._multipliers.values() for a in each)]
        listed = {*self.words.extra, *(in_solution if self._has_names else ())}
        return self._labels() | {
            name: symbol.origin
            for symbol, name in self.write.names.items()
            if symbol.origin and (symbol in listed or name != letter_of(symbol.origin))
        }

    def definitions(self) -> tuple[str, ...]:
        write = self.write
        found = []
        has_diagonal = any(symbol.wishes == DIAGONAL for symbol in self._used)
        for function in self.words.functions:
            has_vectors = any(vector in self._used for vector in function.in_kernel)
            if has_vectors or (has_diagonal and not function.mark):
                found.append(self._gram_matrix(function))
        picking = [name for symbol, name in write.names.items() if _picks_rows(symbol)]
        counts = {symbol.wishes: symbol.value for symbol in self._counts}
        listed = [
            f"{name} = {self._listed(value)}"
            for name, value in self.constants().items()
            if value.size <= MOST_LISTED and name not in {*picking, *counts}
        ]
        if listed:
            found.append(", ".join(listed))
        for name, value in counts.items():
            total = "" if name == "m" else f"Σ_i {self.words.notation.weight}_i = "
            found.append(f"{name} = {total}{self._listed(value)}")
        return tuple(found)

    def sentences(self) -> Iterator[str]:
        problem = self.words.problem
        notation = self.words.notation
        inner = posed(problem)
        if self.words.functions[0].is_ball:
            yield "The ball has the centre $c$ and the radius $R$, and the variable is $R²$. "
        yield self._indices()
        if any(symbol.wishes == "m" for symbol in self._counts):
            yield f" The number of {notation.point}s is $m$."
        if self.primal.constraints and self.write.indices:
            yield " A constraint holds for every value of its indices."
        data = {symbol.wishes for symbol in self._used if symbol.is_constant}
        if not inner.layout.is_flat:
            yield from self._of_classes(data)
        if problem.classes is None and notation.target in data:
            yield f" The targets are ${notation.target}_i$."
        if notation.weight in data:
            yield f" The sample weights are ${notation.weight}_i$."
        for function in self.words.functions:
            yield from self._of_function(function, data)
        if tables := self.words.tables:
            sizes = (counted(table.index.size if table.index else 1, "point") for table in tables)
            each = (f"${table.letter}$ ({size})" for table, size in zip(tables, sizes, strict=True))
            yield f" The statement calls at() on {', '.join(each)}."
        for symbol, name in self.write.names.items():
            if _picks_rows(symbol):
                yield f" ${name}$ picks the {self._picked(symbol)}, each by a 1 among zeros."
            elif np.size(symbol.value) > MOST_LISTED and symbol not in self.words.extra:
                shape = " x ".join(map(str, symbol.value.shape))
                yield f" ${name}$ is an array of {shape} numbers from the statement."

    def in_the_statement(self) -> dict[str, str]:
        """What only the user's own words can say, apart from `in_a_solution`."""
        found = {formula: f"the label {name}" for formula, name in self._labels().items()}
        for function in self.words.functions[1:]:
            found[f"k{function.mark}"] = repr(function.kernel)
            rows = dense(function.sample.X)
            for name, array in posed(self.words.problem).sample.extra.items():
                if function.rows.letter != "x" and np.array_equal(array, rows):
                    found[function.rows.letter] = f"model.extra[{_quoted(name)}]"
        for symbol, name in self.write.names.items():
            is_told_later = self._has_names and symbol.role is Role.MULTIPLIER
            if symbol in self.words.extra:
                found[name] = f"model.extra[{_quoted(symbol.origin)}]"
            elif symbol.origin and not is_told_later and not _is_evident(name, symbol.origin):
                whose = "the multiplier of " if symbol.role is Role.MULTIPLIER else ""
                found[name] = whose + symbol.origin
        return found

    def in_a_solution(self) -> dict[str, str]:
        if not self._has_names:
            return {}
        variables = (self._entry("variables", s, [x]) for x, s in self._variables.items())
        multipliers = (self._entry("multipliers", s, a) for s, a in self._multipliers.items())
        return dict([*variables, *multipliers])

    def _entry(self, field: str, source: Source, symbols: list[Symbol]) -> tuple[str, str]:
        """A constraint that was cut into pieces has the sum of their multipliers.

        One that only repeats itself along an axis has a single multiplier here for all its copies.
        """
        shared = [i for i in indices_of(source.at) if all(i in each.axes for each in symbols)]
        total = added(
            each.entry.summed(i for i in each.axes if i not in shared) for each in symbols
        )
        letters = self.write.letters_in(total)
        place = [letters.get(index, ":") if index else "0" for index in source.at]
        ending = f"[{', '.join(place)}]" if place else ""
        if ":" in place:
            ending += ".sum()"
        keys = [f"[{_quoted(name)}]" for name in source.entries]
        array = f"solution.{field}{listing(keys, MOST_NAMES)}"
        if keys[1:]:
            flat = ", each made flat" if field == "multipliers" and place[1:] else ""
            return self.write.formula(total), f"stack{ending}, where stack holds {array}{flat}"
        return self.write.formula(total), array + ending

    @property
    def _counts(self) -> list[Symbol]:
        return [symbol for symbol in self.words.counts.values() if symbol in self.write.fixed]

    def _indices(self) -> str:
        """What each runs over."""
        ranges = sorted(self.write.indices, key=lambda each: list(Axis).index(each.axis))
        clauses: list[str] = []
        for each in ranges:
            first, *others = (f"${letter}$" for letter in self.write.indices[each])
            letters = f"{first} (or {', '.join(others)})" if others else first
            subject = letters if clauses else f"The index {letters} runs"
            clauses.append(f"{subject} over {self._range(each)}")
        if clauses[1:]:
            clauses[-1] = f"and {clauses[-1]}"
        return f"{', '.join(clauses)}." if clauses else ""

    def _range(self, values: Range) -> str:
        return {
            Axis.POINT: f"the points {self._tables(values)}",
            Axis.ROW: f"the {self.words.notation.point}s",
            Axis.RIVAL: "the rivals of a label",
            Axis.FEATURE: "the features",
            Axis.CLASS: "the classes",
        }.get(values.axis, f"{values.size} values")

    def _tables(self, values: Range) -> str:
        """The letters of those that have a point for each value."""
        every = (table for function in self.words.functions for table in function.tables)
        tables = (table for table in every if table.index and table.index.range == values)
        return " and ".join(dict.fromkeys(f"${table.letter}$" for table in tables))

    def _of_classes(self, data: set[str]) -> Iterator[str]:
        problem = self.words.problem
        own = self.words.functions[0]
        if "y" in data:
            label = f" The label of {self.words.notation.point} $i$ is $y_i$, and its"
            yield label + (" rival $r_i$ is the other class." if "r" in data else _RIVALS)
        kinds = ({index.axis for index in symbol.axes} for symbol in self.write.names)
        if any(Axis.RIVAL in axes and Axis.ROW not in axes for axes in kinds):
            yield " Where $r$ is not tied to one $i$, it goes by a rival's place among the rivals."
        if own.is_joint and own.theta.is_vector and own.theta in self._used:
            if isinstance(own.layout, CodedLayout):
                code = "unit vector" if isinstance(problem.coding, str) else "code"
                yield f" The features $φ(x, c)$ are $φ(x)$ ⊗ the {code} of the class $c$."
            else:
                yield " The joint kernel's features of $x$ in the class $c$ are $φ(x, c)$."

    def _labels(self) -> dict[str, str]:
        problem = self.words.problem
        classes = problem.classes
        if classes is None or not posed(problem).layout.is_flat or list(classes) == [-1, 1]:
            return {}
        return {"y = −1": str(classes[0]), "y = +1": str(classes[1])}

    def _gram_matrix(self, function: FunctionSymbols) -> str:
        mark = function.mark
        points = [f"{function.rows.letter}_{index}" for index in "ij"]
        product = self.words.notation.product.format(*(f"φ{mark}({each})" for each in points))
        return f"K{mark}_ij = k{mark}({', '.join(points)}) = {product}"

    def _of_function(self, function: FunctionSymbols, data: set[str]) -> Iterator[str]:
        mark = function.mark
        if mark:
            number = self.words.functions.index(function)
            yield f" All that is marked like ${function.theta.wishes}$ belongs to the further "
            yield f"function solution.functions[{number}]."
        if function.rows.letter != "x":
            yield f" Its points are ${function.rows.letter}$."
        if f"φ{mark}" in data:
            yield f" $φ{mark}$ has the kernel's features of each point."
        if f"K{mark}" in data:
            alpha = "its alpha" if mark else "model.alpha"
            yield f" $K{mark}$ is the Gram matrix, and ${function.theta.wishes}$ is {alpha}."

    def _picked(self, symbol: Symbol) -> str:
        notation = self.words.notation
        places = symbol.value.argmax(axis=1)
        if symbol.axes[1].axis is Axis.POINT:
            tables = self._tables(symbol.axes[1].range)
            return f"points {listing(places + notation.first)} of {tables}"
        return notation.points(posed(self.words.problem).rows[places])

    def _listed(self, values: Any) -> str:
        if values.ndim == 0:
            return self.write.number(float(values))
        return f"({', '.join(map(self._listed, values))})"


def _is_evident(symbol: str, name: str) -> bool:
    """Whether a reader would know the name from the symbol."""
    return symbol == letter_of(name) or symbol.rpartition("^")[2].strip('"') == name


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def _picks_rows(symbol: Symbol) -> bool:
    """Whether it is some rows of the identity, as `model.margins[mask]` brings in."""
    if symbol.role is not Role.ARRAY or len(symbol.axes) != 2:
        return False
    picked = np.arange(symbol.axes[1].size) == symbol.value.argmax(axis=1)[:, None]
    return symbol.axes[1].axis in (Axis.ROW, Axis.POINT) and np.array_equal(symbol.value, picked)
