"""All optimal multipliers of a quadratic or linear statement: its rows', and its constraints'.

A multiplier's *number* is its row in the tied program. One search finds which of them vary, and the
`Face` of any few is a view of what it found. A constraint over atoms has a row for each entry, like
any other. The rows that stand for its atoms vary beside those, unseen.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from expfam_cvx._support.arrays import Floats, Indices, Mask
from expfam_cvx.analysis.optima.null_space import NullSpace
from expfam_cvx.analysis.optima.optimal_face import Conditions, Face
from expfam_cvx.analysis.optima.optimal_set import NOT_EXACT
from expfam_cvx.analysis.optima.polytope import TOLERANCE, Polytope
from expfam_cvx.certificate import LIMITED_GAP
from expfam_cvx.cones.cone_program import Pair
from expfam_cvx.errors import InputError
from expfam_cvx.losses import StatementLoss
from expfam_cvx.statements.usage import Usage


class Varying(NamedTuple):
    """Which of a statement's own multipliers differ between optima."""

    names: tuple[str, ...] = ()
    """The named constraints that have such."""
    has_unnamed: bool = False
    """Whether other constraints have, or atoms such as `pos`."""

    @property
    def has_any(self) -> bool:
        return bool(self.names) or self.has_unnamed


@dataclass(frozen=True, eq=False)
class StatementMultipliers:
    loss: StatementLoss
    z: Floats
    """One optimum, in `units`."""
    units: Floats
    """Powers of two, which bring all the multipliers to one size."""
    tight: Indices
    """The rows that have no slack."""

    def numbers_of(self, name: str) -> Indices:
        """Those of a named constraint's entries, in its shape."""
        numbers = self._named[name]
        if np.iscomplexobj(numbers):
            raise InputError(
                f"The multipliers of {name!r} are complex, so they have no ranges. Give its "
                "cp.real and its cp.imag a name each."
            )
        return numbers.astype(np.intp)

    def face(self, numbers: Indices) -> Face:
        """That of a table of multipliers, in their `units`."""
        nothing_known = np.zeros(len(numbers), dtype=bool)
        return Face.of(self.z[numbers], self._conditions, nothing_known, numbers)

    @cached_property
    def varying(self) -> Varying:
        tied = self.loss.tied
        varies = np.zeros(len(self.z), dtype=bool)
        varies[self._moving] = True
        names = []
        for name, numbers in self._named.items():
            parts = np.setdiff1d(np.abs([numbers.real, numbers.imag]), 0).astype(np.intp)
            if varies[parts].any():
                names.append(name)
            varies[parts] = False
        return Varying(tuple(names), bool(varies[tied.n_links :].any()))

    def through(self, numbers: Indices, values: Floats) -> StatementMultipliers:
        """The same set, seen from an optimum in which some multipliers have these values."""
        wanted = values / self.units[numbers]
        change = wanted - self.z[numbers]
        unit = self._unit(numbers)
        dust = TOLERANCE * unit
        if np.abs(change).max(initial=0) <= dust:
            return self
        _, moves = self._conditions.found
        images = sp.eye_array(len(self.z), format="csr")[numbers][:, self._moving]
        move, distance = moves.nearest(images, change)
        if distance > LIMITED_GAP * unit:
            raise InputError(NOT_EXACT)
        z = self.z.copy()
        z[self._moving] += move
        z[np.abs(z) <= 2 * dust] = 0  # `nearest` may overstep its own tolerance once
        z[numbers] = wanted
        return replace(self, z=z)

    def at_bounds(self, numbers: Indices) -> Mask:
        """Those of a constraint's flat multipliers that can grow only if another of them shrinks.

        That is by the prices of the statement's variables, whether or not the result is optimal.
        A variable that all the entries share, such as rho, fixes their sum and bounds no one entry.
        """
        tied = self.loss.tied
        program = tied.balanced.program
        sizes = self.loss.canonical.variable_sizes
        counts = (program.A[:, : len(sizes)] != 0).sum(axis=0)
        is_shared = (sizes < len(numbers)) & (counts >= len(numbers))
        is_straight = program.P.diagonal()[: len(sizes)] == 0
        # The equation of a function's value only says what its link's multiplier is.
        columns = np.setdiff1d(np.flatnonzero(is_straight & ~is_shared), tied.layers)
        equations = sp.csr_array(program.A[:, columns].T)
        # Only directions matter, so the program's own units will do.
        lower = np.where(~program.is_equation & (self.z == 0), 0, -np.inf)
        upper = np.full(len(lower), np.inf)
        lower[numbers[self.z[numbers] > 0]] = 0
        upper[numbers[self.z[numbers] < 0]] = 0
        # Most multipliers are zero, and share no variable with one that is not.
        _, parts = connected_components(sp.block_array([[None, equations.T], [equations, None]]))
        kept = np.flatnonzero(np.isin(parts[: len(lower)], parts[numbers[self.z[numbers] != 0]]))
        growth = replace(
            Polytope.unlimited(len(kept)),
            lower=lower[kept],
            upper=upper[kept],
            equations=equations[:, kept],
        )
        return np.isin(numbers, kept[growth.stuck()[0]])

    @cached_property
    def _named(self) -> dict[str, Floats]:
        """cvxpy only sorts the rows' multipliers into its constraints, so it can sort numbers."""
        tied = self.loss.tied
        counting = Pair(np.zeros(len(tied.program.q)), np.arange(len(self.z), dtype=float))
        return dict(tied.canonical.named(tied.own_part(counting))[1])

    @property
    def _moving(self) -> Indices:
        return self.tight[self._conditions.found[0]]

    def _unit(self, _: Indices) -> float:
        """The size of a typical change, which in `units` is the same for all the multipliers."""
        of_entries = self.z[: len(self.loss.tied.entries)]
        return float(np.abs(of_entries).max() or np.abs(self.z).max() or 1)

    def _caps(self) -> Floats:
        """Bounds that the equations imply. Ends that are known can be reached many at a time.

        Where the tight rows all pull one way on a variable, as on a slack, none of their
        multipliers can pull harder than all do now.
        """
        program = self.loss.tied.program
        z = self.z[self.tight]
        pulls = sp.csr_array(program.A[self.tight] * self.units[self.tight, None])
        has_no_equation = program.is_equation[self.tight] @ abs(pulls) == 0
        is_one_way = ((pulls > 0).sum(axis=0) == 0) | ((pulls < 0).sum(axis=0) == 0)
        sizes = abs(pulls[:, np.flatnonzero(has_no_equation & is_one_way)])
        rows, columns, each = sp.find(sizes)
        caps = np.full(len(z), np.inf)
        np.minimum.at(caps, rows, (z @ sizes)[columns] / each)
        return np.maximum(caps, z)

    @cached_property
    def _conditions(self) -> Conditions:
        program = self.loss.tied.program
        tight = self.tight
        nothing = sp.csr_array((0, len(tight)))
        return Conditions(
            tight=tight,
            start=self.z[tight],
            floor=np.where(program.is_equation[tight], -np.inf, 0),
            cap=self._caps(),
            equations=nothing,
            limits=nothing,
            room=np.zeros(0),
            cancelling=self._cancelling,
            unit_of=self._unit,
        )

    def _cancelling(self, rows: Indices) -> NullSpace:
        return NullSpace.of_sparse(self.loss.spanned.program.A[rows].T * self.units[rows])


def is_on_data(usage: Usage, own: Usage) -> bool:
    """Whether a function's rows are the problem's. An X of its own is not known to match them."""
    return usage.sample.reader is own.sample.reader


def row_functions(loss: StatementLoss) -> list[int]:
    """Those of its `functions` whose multipliers are the rows'.

    That is the model's own. If a statement never looks at that on the rows, it is the further ones
    that it does look at there.
    """
    own, *further = loss.canonical.functions
    if own.uses("margins", "scores") or not loss.is_extended:
        return [0]
    return [
        at
        for at, usage in enumerate(further, start=1)
        if usage.uses("margins") and is_on_data(usage, own)
    ]


def row_numbers(loss: StatementLoss) -> Indices:
    """Those of the multipliers of the data's rows, with `row_functions` side by side."""
    m = loss.canonical.model.n_samples
    parts = [loss.tied.parts[at] for at in row_functions(loss)]
    tables = [np.r_[part.span].reshape(part.usage.shape)[:m] for part in parts]
    return np.hstack([np.zeros((m, 0), np.intp), *tables])
