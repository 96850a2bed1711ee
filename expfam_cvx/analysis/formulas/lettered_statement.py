"""The quadratic program of a statement that has germs in it, although cvxpy knows only floats.

The user's code runs on the germs themselves, so its arithmetic and its branches are exact. Whenever
cvxpy asks for the float of one, that is a *use*, and it gets a stand-in of the same sign.

The compiled coefficients are sums of products of the uses, or of their reciprocals. Uses that never
multiply one another form a *group*, and the coefficients are affine in each group. So they follow
exactly from a few compilations, at the *corners* where each stand-in is of size 1 or 2.
"""

import inspect
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.cvxpy_internals import (
    AffAtom,
    Atom,
    Concatenate,
    DivExpression,
    Hstack,
    Promote,
    Vstack,
)
from expfam_cvx._support.sparse import dense
from expfam_cvx.analysis.formulas.lettering import LetteredProblem, Lettering
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Model, Program, name_of
from expfam_cvx.objectives import Written as AsObjective
from expfam_cvx.objectives.model import functions_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solvers.exact.algebraic_numbers import Coefficients
from expfam_cvx.solvers.exact.arithmetic import Numbers, as_fractions
from expfam_cvx.solvers.exact.germs import Germ, plain
from expfam_cvx.solvers.exact.rational_statement import (
    RationalStatement,
    Written,
    statement_obstacle,
)
from expfam_cvx.solvers.exact.typed_numbers import Reading
from expfam_cvx.statements.convexity import nodes
from expfam_cvx.statements.usage import Usage

AGREEMENT = 1e-12
"""Coefficients that are computed in two ways differ by a few roundings, far below this share."""

_SIDE_BY_SIDE = (
    *(cp.AddExpression, cp.Constraint, cp.maximum, cp.minimum),
    *(Concatenate, Hstack, Vstack),
)
"""The nodes that never multiply one of their arguments by another."""
_BARE = (cp.Constant, Promote, cp.broadcast_to)
"""Those of a divisor that is a stand-in and no more."""

_NOT_RATIONAL = (
    "cannot be stated with a letter in it. A formula can be added, multiplied, divided, compared, "
    "raised to a whole power and used in cvxpy's expressions. It cannot be made a float, be passed "
    "to sqrt, or be a variable's bounds=."
)
_IN_CVXPY = (
    "The statement applies a function of cvxpy's, or a division, to an expression that has the "
    "letter and no variable. Compute that number with Python's operators, as in weights.sum()."
)
_OF_AN_OPTION = (
    "The letter enters the statement other than as a coefficient or a bound, perhaps as an "
    "exponent, so the optimum need not be a rational function of it."
)


class Compilation(NamedTuple):
    """A statement's coefficients in germs. They hold wherever `asked` has the same answers."""

    problem: Problem
    """That of the first corner, which has the shapes and the names of them all."""
    written: Written
    factors: list[Numbers]
    asked: dict[Coefficients, int]


class LetteredStatement(RationalStatement):
    def __init__(self, lettering: Lettering, compilation: Compilation) -> None:
        super().__init__(compilation.problem, partial(LetteredProblem, lettering))
        self.written = compilation.written
        self._factors = compilation.factors

    def factors(self, usage: Usage) -> Numbers:
        return self._factors[self.canonical.functions.index(usage)]


_Key = tuple[int, tuple[str, str]]
"""A group, and the terms of a germ. The uses that share both get stand-ins of one size."""


class _Use(NamedTuple):
    key: _Key
    is_divisor: bool


def compiled(lettering: Lettering) -> Compilation:
    """At the place where the letter is now."""
    uses, sizes = _uses(lettering)
    corners = _corners(sizes)
    problems = [_with_sizes(lettering, uses, dict.fromkeys(corner, 2)) for corner in corners]
    at_corners = list(map(_coefficients, problems))

    # An option of an atom, such as an exponent, need not enter affinely. Further sizes show that.
    further = {key: 3 + at for at, key in enumerate(sizes)}
    at_further = _coefficients(_with_sizes(lettering, uses, further))
    _require_sum(at_further, at_corners, [_weight(corner, further) for corner in corners])

    first = RationalStatement(problems[0])
    weights = [_weight(corner, sizes) for corner in corners]
    parts = [_exact_sum(first, tables, weights) for tables in zip(*at_corners, strict=True)]
    P, q, A, b, offset, *factors = parts
    written = Written(P, q, A, b, offset[0], first.written.n_rounded)
    return Compilation(first.problem, written, factors, dict(lettering.letter.asked))


def _exact_sum(reader: RationalStatement, tables: Sequence[Floats], weights: list[Any]) -> Numbers:
    """The weights sum to 1, so only the few entries that differ from the first table's need one."""
    first = Reading(tables[0], reader.read(tables[0])[0])
    total = first.typed.copy()
    for table, weight in zip(tables[1:], weights[1:], strict=True):
        differs = table != first.floats
        known = Reading(first.floats[differs], first.typed[differs])
        total[differs] += weight * (reader.read(table[differs], known)[0] - known.typed)
    return plain(total)


def _require_sum(found: list[Floats], at_corners: list[list[Floats]], weights: list[int]) -> None:
    """Refuse coefficients that are not the weighted sum of those at the corners."""
    for table, *tables in zip(found, *at_corners, strict=True):
        if any(each.shape != table.shape for each in tables):
            raise InputError(_OF_AN_OPTION)
        terms = np.array([weight * each for weight, each in zip(weights, tables, strict=True)])
        if np.any(abs(table - terms.sum(axis=0)) > AGREEMENT * abs(terms).sum(axis=0)):
            raise InputError(_OF_AN_OPTION)


def _corners(sizes: Mapping[_Key, Any]) -> list[set[_Key]]:
    """The keys that are of size 2 in each, of which a group has one at most. The first has none."""
    groups = itertools.groupby(sorted(sizes), key=lambda key: key[0])
    choices = [[None, *keys] for _, keys in groups]
    return [set(filter(None, picks)) for picks in itertools.product(*choices)]


def _weight(corner: set[_Key], sizes: Mapping[_Key, Any]) -> Any:
    """That of a corner at some sizes: the product of its barycentric coordinates in each group."""
    weights: dict[int, Any] = defaultdict(lambda: 1)
    for (group, _), size in sizes.items():
        weights[group] -= size - 1
    weights |= {key[0]: sizes[key] - 1 for key in corner}
    return math.prod(weights.values())


def _coefficients(problem: Problem) -> list[Floats]:
    """P, q, A, b, the offset, and each function's factors in `margin=`."""
    if reason := statement_obstacle(problem):
        raise InputError(reason)
    canonical = posed(problem).statement_loss.canonical
    program = canonical.program
    found = [program.P.toarray(), program.q, program.A.toarray(), program.b]
    found += [np.array([program.offset]), *(each.gains.factors for each in canonical.functions)]
    if not all(np.isfinite(each).all() for each in found):
        raise ZeroDivisionError("the statement divides by zero")
    return found


def _uses(lettering: Lettering) -> tuple[list[_Use], dict[_Key, Germ]]:
    """Each use in its turn, and the true sizes. Random stand-ins show where each use has gone."""
    random = np.random.default_rng(0)
    germs: dict[float, Germ] = {}

    def tag(germ: Germ) -> float:
        size = random.uniform(1, 2)
        germs[size] = germ
        return size

    tree = _Tree(_restated(lettering, tag), germs)
    uses = []
    sizes = {}
    for size, germ in germs.items():
        is_divisor = size in tree.divisors
        true_size = 1 / abs(germ) if is_divisor else abs(germ)
        uses.append(_Use((tree.group_of(size), true_size.terms), is_divisor))
        sizes[uses[-1].key] = true_size
    return uses, sizes


class _Tree:
    """Where the tagged stand-ins are among a statement's expressions."""

    def __init__(self, problem: Problem, tags: Collection[float]) -> None:
        stated = posed(problem).statement_loss.canonical.problem
        self.divisors: set[float] = set()
        self._tags = tags
        self._factors: dict[float, set[float]] = defaultdict(set)
        """Those that each is multiplied by."""
        self._groups: dict[float, int] = {}
        self._found = set().union(*map(self._below, (stated.objective, *stated.constraints)))

    def group_of(self, tag: float) -> int:
        """The first that has none of its factors yet. Options of atoms share one of their own."""
        taken = {self._groups.get(each) for each in self._factors[tag]}
        first_free = next(group for group in itertools.count() if group not in taken)
        self._groups[tag] = first_free if tag in self._found else -1
        return self._groups[tag]

    def _below(self, node: Any) -> set[float]:
        if isinstance(node, cp.Constant):
            return set(np.abs(dense(node.value)).flat).intersection(self._tags)
        parts = [self._below(each) for each in node.args]
        if isinstance(node, DivExpression | cp.quad_over_lin) and parts[1]:
            if not all(isinstance(each, _BARE) for each in nodes(node.args[1])):
                raise InputError(_IN_CVXPY)
            self.divisors |= parts[1]
        is_curved = isinstance(node, Atom) and not isinstance(node, AffAtom)
        if is_curved and any(parts) and not node.variables():
            raise InputError(_IN_CVXPY)
        if not isinstance(node, _SIDE_BY_SIDE):
            for some, others in itertools.permutations(parts, 2):
                for tag in some:
                    self._factors[tag] |= others
        return set().union(*parts)


def _with_sizes(lettering: Lettering, uses: list[_Use], sizes: Mapping[_Key, int]) -> Problem:
    """Where a key is not among `sizes`, its size is 1."""
    turns = itertools.cycle(uses)

    def stand_in(_: Germ) -> float:
        use = next(turns)
        return float(sizes.get(use.key, 1)) ** (-1 if use.is_divisor else 1)

    return _restated(lettering, stand_in)


def _restated(lettering: Lettering, size_of: Callable[[Germ], float]) -> Problem:
    """A problem in floats, whose statement is the user's with a stand-in for each use."""
    problem = lettering.problem
    objective = lettering.objective(posed(problem).objective)
    name = name_of(objective)
    letter = lettering.letter

    def stand_in(germ: Germ) -> float:
        # In other hands than cvxpy's, the float could be compared or rooted without our knowledge.
        asker = inspect.currentframe().f_back.f_back.f_globals["__name__"]  # type: ignore[union-attr]
        if not asker.startswith("cvxpy."):
            raise TypeError(f"{germ} is a formula, and a number is needed")
        return germ.sign() * size_of(germ) if germ else 0.0

    def write(model: Model) -> Program:
        vars(model).update(_lettered_data(lettering))
        letter.stand_in = stand_in
        try:
            program = objective.primal(model)
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{name} {_NOT_RATIONAL} It failed with: {error}") from error
        finally:
            letter.stand_in = None
        if "X" in lettering.tables and any("diagonal" in vars(g) for g in functions_of(model)[1:]):
            raise InputError(f"{name} reads a further function's diagonal, so X cannot vary.")
        return replace(program, decision=None)  # it has no say in the optimum

    write.__name__ = name
    return problem.replace(objective=AsObjective(write, objective.labelled, objective.regression))


def _lettered_data(lettering: Lettering) -> dict[str, Numbers]:
    """Those of a model's attributes that depend on the letter."""
    data = LetteredProblem(lettering, lettering.problem)
    found = {}
    if "sample_weight" in lettering.tables:
        found["weights"] = data.weights
    if "y" in lettering.tables:
        found["targets"] = data.targets[data.rows]
    if lettering.of_kernel or "X" in lettering.tables:
        found["diagonal"] = data.gram.diagonal()
    return {name: as_fractions(table) for name, table in found.items()}
