"""Walk the letter from one end of its range to the other, and prove the optimum all the way.

A *cell* is an open interval of the letter, or a single value. Just above the last cell, the program
is built, solved and checked in germs. That holds up to the letter's horizon, where the next cell
starts. So no cell is missed, however short, and a tie is just a tie in the pivoting. The values
between the open cells are then checked one by one, each exactly at its algebraic number.

The walk ends because a run has finitely many branches, so that all runs together ask about finitely
many polynomials, and each cell ends at a root of one.

Where there are many optima, the one that the pivots meet would change at arbitrary places. So one
is chosen by a rule: the thresholds in the middle of their ranges, and all else as short as it can
be while it stays off any bound that other optima leave.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx.analysis.formulas.lettered_programs import (
    DualProgram,
    LetteredProgram,
    StatedProgram,
    Status,
)
from expfam_cvx.analysis.formulas.lettered_statement import Compilation, compiled
from expfam_cvx.analysis.formulas.lettering import Lettering
from expfam_cvx.analysis.sparsity.states import STATES
from expfam_cvx.certificate.exact_kkt import Numbers, QuadraticProgram
from expfam_cvx.errors import InputError, NotCertifiedError
from expfam_cvx.objectives import is_trusted
from expfam_cvx.solvers.exact.algebraic_numbers import Algebraic, Place
from expfam_cvx.solvers.exact.arithmetic import whole
from expfam_cvx.solvers.exact.exact_solution import Fields
from expfam_cvx.solvers.exact.germs import finite
from expfam_cvx.solvers.exact.parametric_pivoting import LIKELY_FREE, SURELY_FREE, NoSolution
from expfam_cvx.solvers.exact.program_pivoting import solve_program
from expfam_cvx.solvers.exact.solution_set import SolutionSet

FREE = STATES.index("free")


@dataclass(eq=False)
class Cell:
    """low < t < high, or else t = low = high."""

    low: Place
    high: Place
    status: Status
    unknowns: Numbers | None = None
    fields: Fields = field(default_factory=dict)
    identity: tuple[Any, ...] = ()
    """Numbers that are the same just if each unknown function is."""
    levels: Indices | None = None
    not_unique: tuple[str, ...] = ()

    @property
    def is_single(self) -> bool:
        return self.low == self.high


class _Survey(NamedTuple):
    """One optimum, and what is learnt of the others."""

    unknowns: Numbers
    ranges: Numbers
    """The least and the greatest value of each threshold."""
    not_unique: tuple[str, ...]


class Walk:
    def __init__(self, lettering: Lettering) -> None:
        self._lettering = lettering
        self._letter = lettering.letter
        self._compilation: Compilation | None = None
        self._guess: Floats | None = None

    def cells(self, low: Place, high: Place) -> list[Cell]:
        """In order. A finite end of the range is among them if the problem is defined there."""
        opens = list(self._open_cells(low, high))
        cells = [opens[0]]
        for left, right in pairwise(opens):
            cells += [self._single_cell(left.high, left, right), right]
        for at, end, neighbour in ((len(cells), high, opens[-1]), (0, low, opens[0])):
            if isinstance(end, Algebraic):
                with suppress(InputError, ZeroDivisionError):
                    cells.insert(at, self._single_cell(end, neighbour))
        return cells

    def program(self) -> LetteredProgram:
        """Where the letter is now. A statement is compiled again only if its run would differ."""
        self._lettering.require_defined()
        if is_trusted(self._lettering.problem.objective):
            return DualProgram(self._lettering)
        compilation = self._compilation
        if not (compilation and self._letter.agrees(compilation.asked)):
            compilation = compiled(self._lettering)
        if self._letter.is_above:  # what is made at a single value holds only there
            self._compilation = compilation
        return StatedProgram(self._lettering, compilation)

    def _open_cells(self, low: Place, high: Place) -> Iterator[Cell]:
        while low != high:
            self._letter.go(low, is_above=True)
            cell = self._solved(self.program())
            low = cell.high = min(self._letter.horizon, high)
            yield cell

    def _single_cell(self, place: Place, *neighbours: Cell) -> Cell:
        """By continuity a neighbour's optimum mostly serves, which spares the formulas a case."""
        self._letter.go(place, is_above=False)
        lettered = self.program()
        nearby = [each.unknowns for each in neighbours if each.unknowns is not None]
        optima = [each for each in nearby if _is_optimal(lettered, each)]
        if not optima:
            afresh = self._solved(lettered)
            if afresh.unknowns is None:
                return afresh
            # Where K loses rank, x has another basis. The multipliers may still go on.
            x, z = lettered.program.split(afresh.unknowns)
            mixed = [np.append(x, each[len(each) - len(z) :]) for each in nearby]
            if not (optima := [each for each in mixed if _is_optimal(lettered, each)]):
                return afresh
        innermost = max(optima, key=lambda each: np.sum(lettered.levels(each) == FREE))
        return self._cell(lettered, _survey(lettered, innermost, is_choosing=False))

    def _solved(self, lettered: LetteredProgram) -> Cell:
        program = lettered.program
        if self._guess is None or len(self._guess) != len(program.is_free):
            self._guess = np.where(program.is_free, SURELY_FREE, 0)
        try:
            unknowns = solve_program(program, whole(lettered.hessian), self._guess)
        except NoSolution as proof:
            return Cell(self._letter.place, self._letter.place, lettered.failure(proof.ray))
        with self._letter.unwatched():
            self._guess = _guess_at(program, unknowns)
        return self._cell(lettered, _survey(lettered, unknowns, is_choosing=True))

    def _cell(self, lettered: LetteredProgram, survey: _Survey) -> Cell:
        """It starts and ends where the letter is."""
        unknowns = survey.unknowns
        value = lettered.proved_value(unknowns)
        fits = lettered.fits(unknowns)
        return Cell(
            low=self._letter.place,
            high=self._letter.place,
            status="optimal",
            unknowns=unknowns,
            fields=lettered.fields(unknowns, fits) | {"value": value, "ranges": survey.ranges},
            identity=tuple(number for each in fits for number in each.identity()),
            levels=lettered.levels(unknowns),
            not_unique=survey.not_unique,
        )


def _is_optimal(lettered: LetteredProgram, unknowns: Numbers) -> bool:
    if len(unknowns) != len(lettered.program.is_free):
        return False
    try:
        lettered.proved_value(finite(unknowns))
    except (ZeroDivisionError, NotCertifiedError):
        return False
    return True


def _guess_at(program: QuadraticProgram, unknowns: Numbers) -> Floats:
    """That the next cell holds the same bounds."""
    places = [program.is_free, ~program.can_rise(unknowns), unknowns != 0]
    return np.select(places, [SURELY_FREE, 1, LIKELY_FREE])


def _survey(lettered: LetteredProgram, unknowns: Numbers, *, is_choosing: bool) -> _Survey:
    """From any one optimum, which is kept unless the rule is to choose."""
    program = lettered.program
    parts = lettered.parts(unknowns)
    names = np.repeat(list(parts), [np.size(each) for each in parts.values()])

    def shown(unknowns: Numbers) -> Numbers:
        return np.concatenate([*lettered.parts(unknowns).values()], axis=None)

    # A row of weight 2 is two rows, which would share its multiplier.
    weights = np.ones(len(names), dtype=object)
    of_rows = lettered.data.weights[: len(lettered.multipliers(unknowns))]
    weights[names == "dual_alpha"] = (1 / of_rows).repeat(len(parts["dual_alpha"]) // len(of_rows))

    ranges = np.column_stack([lettered.thresholds(unknowns)] * 2)
    varies = np.zeros(len(names), dtype=bool)
    for side in (partial(SolutionSet.of_x, hessian=lettered.hessian), SolutionSet.of_multipliers):
        optima = side(program, unknowns)
        if not optima.slopes(shown).any():
            continue
        optima = optima.within_hull()
        varies |= optima.slopes(shown).any(axis=1)
        if optima.slopes(lettered.thresholds).any():
            ranges = optima.ends(lettered.thresholds)
        if is_choosing:
            unknowns = optima.at_middle(lettered.thresholds).central(shown, weights)
    return _Survey(
        unknowns, ranges, tuple(dict.fromkeys([*lettered.unseen(), *names[varies].tolist()]))
    )
