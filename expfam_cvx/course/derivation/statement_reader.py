"""Read a cvxpy statement, entry by entry, into index notation."""

from collections.abc import Callable
from dataclasses import replace
from functools import singledispatchmethod
from typing import Any

import cvxpy as cp
import numpy as np
from cvxpy import AddExpression, MulExpression, Pnorm, Power, Sum
from cvxpy.constraints import Equality, Inequality

from expfam_cvx._support.cvxpy_internals import (
    AffAtom,
    Concatenate,
    DivExpression,
    Hstack,
    NegExpression,
    Vstack,
)
from expfam_cvx.course.derivation.affine import as_matrices, dense, moved
from expfam_cvx.course.derivation.algebra import (
    ROUNDING,
    Formula,
    Index,
    Place,
    Role,
    Symbol,
    Underivable,
    added,
    bracket,
    call,
    in_order,
    indices_of,
    number,
)
from expfam_cvx.course.derivation.indexed_program import Indexed, Relation, Source, at_least, equal
from expfam_cvx.course.derivation.loops import Rolled, odd_attributes, stem_of
from expfam_cvx.course.derivation.pairing import is_number
from expfam_cvx.course.derivation.vocabulary import Vocabulary

EIGENVECTOR_ROUNDING = 1e-14
"""What float64 leaves of a zero in an eigenvector of length 1."""

_STACKS = (Hstack, Vstack, Concatenate)


class Reader:
    """`read(expression, at)` is the formula for one entry of an expression."""

    def __init__(self, words: Vocabulary) -> None:
        self.words = words
        self.rewritten: list[tuple[str, Symbol]] = []
        """The atoms that were read as a minimum over a new variable."""
        self.symbols = dict(words.counts)
        """Of the counts, and of the user's variables and parameters, by their ids."""
        self.variables: list[Any] = []

    def program(self, rolled: Rolled) -> Indexed:
        functions = self.words.functions
        goal = self.entry(cp.Minimize(rolled.minimize).args[0], ())
        relations = [
            self._relation(constraint, names)
            for constraint, names in rolled.constraints
            if all(side.size for side in constraint.args)
        ]
        relations += [constraint for each in functions for constraint in each.constraints]
        program = Indexed(goal, tuple(relation for relation in relations if relation.gap))
        for function in functions:
            if function.norm in program.symbols:
                whose = "a further function's norm" if function.mark else "model.norm"
                raise Underivable(
                    f"it uses {whose} and not just its square, and a 2-norm is not quadratic"
                )
        return program

    def entry(self, expression: Any, at: Place) -> Formula:
        """The entry that broadcasting would put `at` a place."""
        shape = expression.shape
        padded = [*[None] * len(shape), *at][len(at) :]
        place = tuple(i if size > 1 else None for i, size in zip(padded, shape, strict=True))
        if not isinstance(expression, _STACKS) and not all(each.size for each in expression.args):
            if isinstance(expression, cp.max | cp.min | cp.log_sum_exp):
                raise Underivable("it takes the largest or the least of no entries")
            return number(0)  # a sum of no terms
        if expression.variables():
            return self.words.contracted(self.read(expression, place))
        if expression.parameters() and isinstance(expression, (AffAtom, cp.Parameter)):
            # In a bracket, (1 - τ) max(…) stays one convex term.
            return bracket(self.read(expression, place))
        return self.words.constant(dense(expression.value, shape), place)

    def _relation(self, constraint: Any, names: tuple[str, ...]) -> Relation:
        if not isinstance(constraint, Equality | Inequality):
            raise Underivable(f"it has a constraint of the kind {type(constraint).__name__}")
        at = self.words.place(constraint)
        first, second = (self.entry(side, at) for side in constraint.args)
        source = None
        if names:
            source = Source(stem_of(names[0]) if names[1:] else names[0], names, at)
        if isinstance(constraint, Inequality):
            return replace(at_least(second, first), source=source)
        return Relation(first, "=", second, source) if source else equal(first, second)

    @singledispatchmethod
    def read(self, atom: Any, at: Place) -> Formula:
        name = type(atom).__name__.removesuffix("Approx")
        raise Underivable(f"it uses the atom {name}, which is not among those that have a rule")

    @read.register(cp.Variable)
    @read.register(cp.Parameter)
    def _leaf(self, leaf: Any, at: Place) -> Formula:
        if function := self.words.function_of.get(leaf.id):
            return function.meaning(leaf, at)
        if leaf.id not in self.symbols:
            if odd := odd_attributes(leaf):
                raise Underivable(f"its variable {leaf.name()} is {odd[0]}")
            self.symbols[leaf.id] = self.words.symbol_of(leaf)
            self.variables += leaf.variables()
        return self.symbols[leaf.id].at(*at)

    @read.register(AddExpression)
    def _add(self, atom: Any, at: Place) -> Formula:
        return added(self._arguments(atom, at))

    @read.register(NegExpression)
    def _negate(self, atom: Any, at: Place) -> Formula:
        return -self.entry(atom.args[0], at)

    @read.register(cp.multiply)
    def _multiply(self, atom: Any, at: Place) -> Formula:
        left, right = self._arguments(atom, at)
        return left * right

    @read.register(DivExpression)
    def _divide(self, atom: Any, at: Place) -> Formula:
        left, right = self._arguments(atom, at)
        return left / right

    @read.register(MulExpression)
    def _matrix_product(self, atom: Any, at: Place) -> Formula:
        left, right = atom.args
        if max(left.ndim, right.ndim) > 2:
            raise Underivable("it multiplies arrays of more than two axes")
        inner = self.words.place(left)[-1:] if is_number(right) else self.words.place(right)[:1]
        first = self.entry(left, at[: left.ndim - 1] + inner)
        second = self.entry(right, inner + at[len(at) - right.ndim + 1 :])
        return (first * second).summed(inner)

    @read.register(AffAtom)
    def _affine(self, atom: Any, at: Place) -> Formula:
        """Any other affine atom is its own matrix, unless it only moves axes about."""
        if (place := moved(atom, at)) is not None:
            return self.entry(atom.args[0], place)
        offset, matrices = as_matrices(atom)
        parts = [self.words.constant(offset, at)]
        for argument, matrix in matrices:
            inner = self.words.place(argument)
            product = self.words.constant(matrix, at + inner) * self.entry(argument, inner)
            parts.append(product.summed(inner))
        return added(parts)

    @read.register(Sum)
    def _sum(self, atom: Any, at: Place) -> Formula:
        return self._total(atom, at, self.entry)

    @read.register(cp.norm1)
    def _norm1(self, atom: Any, at: Place) -> Formula:
        return self._total(atom, at, self._size)

    @read.register(cp.quad_over_lin)
    def _sum_squares(self, atom: Any, at: Place) -> Formula:
        if atom.args[1].variables():
            raise Underivable("it divides a square by a variable")
        return self._total(atom, at, self._square) / self.entry(atom.args[1], ())

    @read.register(Power)
    def _power(self, atom: Any, at: Place) -> Formula:
        base = atom.args[0]
        power = float(atom.p.value)
        if power == 1:
            return self.entry(base, at)
        if power != 2:
            raise Underivable(f"it raises a variable to the power {power:g}")
        if isinstance(base, Pnorm) and base.p == 2:
            return self._total(base, at, self._square)
        return self._square(base, at)

    @read.register(cp.QuadForm)
    def _quadratic_form(self, atom: Any, at: Place) -> Formula:
        """x'Px is |Rx|² with P = R'R."""
        vector = cp.vec(atom.args[0], order="C")
        matrix = atom.args[1]
        if matrix.variables():
            raise Underivable("it has a quad_form in a variable matrix")
        sizes, axes = np.linalg.eigh(dense(matrix.value, matrix.shape))
        is_kept = np.abs(sizes) >= ROUNDING * np.abs(sizes).max()
        axes[np.abs(axes) < EIGENVECTOR_ROUNDING] = 0
        root = (axes * np.sqrt(np.abs(sizes))).T[is_kept]
        return self.entry(np.sign(sizes.sum()) * cp.sum_squares(root @ vector), ())

    @read.register(Pnorm)
    def _norm(self, atom: Any, at: Place) -> Formula:
        raise Underivable(f"it has a {float(atom.p):g}-norm, which is not quadratic")

    @read.register(cp.abs)
    def _abs(self, atom: Any, at: Place) -> Formula:
        return self._size(atom.args[0], at)

    @read.register(cp.maximum)
    def _maximum(self, atom: Any, at: Place) -> Formula:
        return call("max", *self._arguments(atom, at))

    @read.register(cp.minimum)
    def _minimum(self, atom: Any, at: Place) -> Formula:
        return -call("max", *(-argument for argument in self._arguments(atom, at)))

    @read.register(cp.max)
    @read.register(cp.min)
    @read.register(cp.norm_inf)
    def _extreme(self, atom: Any, at: Place) -> Formula:
        sign = -1 if isinstance(atom, cp.min) else 1
        read = self._size if isinstance(atom, cp.norm_inf) else self.entry
        blocks = self._blocks(atom, at, read)
        pieces = [_largest([formula * sign], over) for formula, over in blocks]
        return _largest(pieces, ()) * sign

    @read.register(type(cp.huber(0)))  # from cvxpy 1.10 on, cp.huber is a function
    def _huber(self, atom: Any, at: Place) -> Formula:
        """huber(x, M) is the least r² + 2 M |x - r|."""
        (argument,) = atom.args
        x = self.entry(argument, at) if argument.is_affine() else self._size(argument, at)
        r = self._new("huber", "r", x.free)
        excess = call("abs", x - r) if argument.is_affine() else call("max", x - r, number(0))
        return r * r + self.entry(atom.M, ()) * excess * 2

    @read.register(cp.sum_largest)
    def _sum_largest(self, atom: Any, at: Place) -> Formula:
        """The sum of the k largest x is the least k τ + Σ max(x - τ, 0)."""
        if atom.k >= atom.args[0].size / atom.size:  # there are no more than k, so all count
            return self._total(atom, at, self.entry)
        level = self._new("sum_largest", "τ", in_order(indices_of(at)))
        excess = self._total(
            atom, at, lambda x, i: call("max", self.entry(x, i) - level, number(0))
        )
        return level * float(atom.k) + excess

    @read.register(cp.exp)
    def _exp(self, atom: Any, at: Place) -> Formula:
        return call("exp", self.entry(atom.args[0], at))

    @read.register(cp.logistic)
    def _logistic(self, atom: Any, at: Place) -> Formula:
        return call("softplus", self.entry(atom.args[0], at))

    @read.register(cp.log_sum_exp)
    def _log_sum_exp(self, atom: Any, at: Place) -> Formula:
        blocks = self._blocks(atom, at, self.entry)
        others = [(formula, over) for formula, over in blocks if formula or over]
        if (len(blocks), len(others)) == (2, 1):
            return call("softplus", others[0][0], over=others[0][1])
        argument, place, over = self._reduced(atom, at, atom.args[0])
        formula = self.entry(argument, place)
        return call("logsumexp", formula, over=over) if over else formula

    def _arguments(self, atom: Any, at: Place) -> list[Formula]:
        return [self.entry(argument, at) for argument in atom.args]

    def _size(self, argument: Any, at: Place) -> Formula:
        """|x|. Convexity lets x be other than affine only if its sign is known."""
        formula = self.entry(argument, at)
        if argument.is_affine():
            return call("abs", formula)
        if not argument.is_nonneg() and not argument.is_nonpos():
            raise Underivable("it takes the size of an expression whose sign is not known")
        return formula if argument.is_nonneg() else -formula

    def _square(self, argument: Any, at: Place) -> Formula:
        formula = self.entry(argument, at)
        for function in self.words.functions:
            factor, rest = formula.split(function.norm)
            if factor and not rest:
                return bracket(factor) ** 2 * function.squared_norm
        return call("square", formula)

    def _new(self, atom: str, wish: str, axes: tuple[Index, ...]) -> Formula:
        variable = Symbol(wish, Role.VARIABLE, axes)
        self.rewritten.append((atom, variable))
        return variable.entry

    def _total(self, atom: Any, at: Place, read: Callable[[Any, Place], Formula]) -> Formula:
        argument, place, over = self._reduced(atom, at, atom.args[0])
        return read(argument, place).summed(over)

    def _blocks(
        self, atom: Any, at: Place, read: Callable[[Any, Place], Formula]
    ) -> list[tuple[Formula, tuple[Index, ...]]]:
        """What an atom reduces and over which indices, a block at a time if it was stacked."""
        (argument,) = atom.args
        axis = getattr(argument, "axis", int(isinstance(argument, Hstack) and argument.ndim > 1))
        is_stack = isinstance(argument, _STACKS) and atom.axis in (None, axis)
        blocks = []
        for block in argument.args if is_stack else [argument]:
            if not block.size:
                continue
            if isinstance(argument, Vstack) and block.ndim < 2 and is_stack:
                block = cp.reshape(block, (1, block.size), order="C")
            block, place, over = self._reduced(atom, at, block)
            blocks.append((read(block, place), over))
        return blocks

    def _reduced(self, atom: Any, at: Place, argument: Any) -> tuple[Any, Place, tuple[Index, ...]]:
        """The argument of a reduction, a place in it, and the indices that are reduced."""
        while atom.axis is None and isinstance(argument, cp.reshape):
            argument = argument.args[0]
        every = np.arange(argument.ndim)
        axes = every if atom.axis is None else every[np.array(atom.axis, ndmin=1)]
        new = self.words.place(argument)
        kept = iter(at)
        if atom.keepdims:
            kept = (each for axis, each in enumerate(at) if axis not in axes)
        place = tuple(new[axis] if axis in axes else next(kept) for axis in every)
        return argument, place, in_order(indices_of(new[axis] for axis in axes))


def _largest(pieces: list[Formula], over: tuple[Index, ...]) -> Formula:
    return call("max", *pieces, over=over) if over or len(pieces) > 1 else pieces[0]
