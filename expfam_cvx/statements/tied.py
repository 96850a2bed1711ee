"""A canonical statement with its abstract variables tied to the kernel expansion.

In `Canonical` the margins, theta and its norm are variables that know nothing of each other.
Here linear equations, the *links*, say what they are in terms of some weights w. The statement is
compiled once, and can then be tied in any coordinates: the solver's, or those of a proof.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx.cones.balancing import NEGLIGIBLE, Balanced
from expfam_cvx.cones.cone_program import ConeProgram, Pair
from expfam_cvx.cones.kinds import SecondOrder, Zero, block_diagonal
from expfam_cvx.cones.substitution import Substituted
from expfam_cvx.expansion import Coordinates
from expfam_cvx.statements.canonical import Canonical
from expfam_cvx.statements.usage import NOWHERE, Usage

_LINKED = "theta", "alpha", "b"
"""The variables of a function that have links of their own, after those of its entries."""


class Design(NamedTuple):
    """One function in some coordinates: its flat entries are on_w w + on_b intercepts."""

    on_w: Floats
    on_b: Floats
    meanings: dict[str, Any]
    """From w to "theta", "alpha" and an orthonormal "norm"; from the intercepts to "b"."""

    @classmethod
    def of(cls, usage: Usage, coordinates: Coordinates) -> "Design":
        n, columns = coordinates.shape
        mixing = coordinates.space.layout.mixing
        meanings = dict.fromkeys(("norm", "theta", "alpha"), sp.eye_array(n * columns))
        if coordinates.name == "alpha":
            terms = coordinates.terms
            mixed = sp.coo_array(mixing.T)  # of two dense factors, SciPy makes its older class
            meanings["norm"] = sp.kron(coordinates.orthonormal[terms].T, mixed)
            if usage.uses("theta"):
                meanings["theta"] = sp.kron(coordinates.sample.raw_features[terms].T, mixed)
        meanings["b"] = coordinates.intercept_axes
        return cls(*coordinates.design(usage.has_scores), meanings)


class Part(NamedTuple):
    """Where one function is in a `Tied`."""

    usage: Usage
    design: Design
    span: slice
    """Among the entries of all the functions, and so among their multipliers."""
    b: Indices
    w: Indices
    """The places in x of its intercepts' variables, and of its weights."""
    bound: Indices
    """The rows of the cone that bounds its length, if it has one."""


@dataclass(frozen=True, eq=False)
class Tied:
    """x is the canonical x, then any entries that it lacks, the intercepts' variables, and w.

    The first rows are links, whose multipliers are a. Under margin=(2 margins >= 1) they say

        2 (margins - on_w w - on_b intercepts) = 0.

    If a fairness limit uses the margins too, `margin=` has copies, and there are two layers:

        2 (copies - margins) = 0, whose multipliers are a, and
        margins - on_w w - on_b intercepts = 0, whose multipliers are the whole statement's pull.

    Each function has a design. In each of these lists, the model's own comes first.
    """

    canonical: Canonical
    designs: Sequence[Design]
    is_ray: bool = False
    """Whether w is only the length of one theta, and not all of them."""

    @classmethod
    def of(cls, canonical: Canonical, coordinates: Sequence[Coordinates]) -> "Tied":
        each = zip(canonical.functions, coordinates, strict=True)
        return cls(canonical, [Design.of(*pair) for pair in each])

    @property
    def entries(self) -> Indices:
        """Where the flat entries of all the functions are in x."""
        return self.layers[-1]

    @cached_property
    def layers(self) -> Indices:
        """A row of places for any copies that `margin=` has, and one for `entries`."""
        canonical = self.canonical
        layers = np.array(
            [
                np.concatenate(
                    [each.entry_columns(of_copies).ravel() for each in canonical.functions]
                )
                for of_copies in ((True, False) if canonical.is_margin_apart else (False,))
            ]
        )
        is_lacking = layers == NOWHERE
        layers[is_lacking] = len(canonical.program.q) + np.arange(is_lacking.sum())
        return layers

    @cached_property
    def parts(self) -> list[Part]:
        functions = self.canonical.functions
        designs = self.designs
        first = max(len(self.canonical.program.q), self.layers.max() + 1)
        n_intercepts = [each.on_b.shape[1] for each in designs]
        widths = [
            design.meanings["norm"].shape[0] + 1 if usage.precision is None else 0
            for usage, design in zip(functions, designs, strict=True)
        ]
        ends = np.cumsum([0, *(len(each.on_w) for each in designs)])
        columns = zip(
            functions,
            designs,
            [slice(*each) for each in pairwise(ends)],
            _runs(first, n_intercepts),
            _runs(first + sum(n_intercepts), [each.on_w.shape[1] for each in designs]),
            _runs(self.n_stated_rows, widths),
            strict=True,
        )
        return [Part(*each) for each in columns]

    @cached_property
    def b(self) -> Indices:
        """Where the intercepts' variables are."""
        return np.concatenate([part.b for part in self.parts])

    @cached_property
    def w(self) -> Indices:
        """Where the weights are. They end x."""
        return np.concatenate([part.w for part in self.parts])

    @cached_property
    def n_links(self) -> int:
        of_others = (
            usage.variables[name].size
            for usage in self.canonical.functions
            for name in filter(usage.uses, _LINKED)
        )
        return self.layers.size + sum(of_others)

    @property
    def n_stated_rows(self) -> int:
        """The links and the statement's own rows. Any others are cones that bound a length."""
        return self.n_links + len(self.canonical.program.b)

    @cached_property
    def program(self) -> ConeProgram:
        """Its rows are the links, the statement's own, and any cones that bound a length."""
        own = self.canonical.program
        size = self.w[-1] + 1
        rows = [*self._links(), self._at(np.arange(len(own.q)), own.A)]
        cones = Zero(self.n_links), *own.cones
        P = own.P.copy()
        P.resize(size, size)
        for part in self.parts:
            u = self._at(part.w, part.design.meanings["norm"])
            if part.usage.precision is None:
                # A convex statement never gains by a longer theta, so an upper bound will do.
                rows += [-self._at(part.usage.columns("norm")[0]), -u]
                cones = *cones, SecondOrder(len(part.bound), len(part.bound))
            elif part.usage.precision:
                P = P + part.usage.precision * (u.T @ u)
        A = sp.vstack(rows)
        b = np.pad(own.b, (self.n_links, A.shape[0] - self.n_stated_rows))
        return ConeProgram(P, np.pad(own.q, (0, size - len(own.q))), A, b, cones, own.offset)

    def _links(self) -> list[Any]:
        """Those of the layers, and then those of the functions' other variables."""
        expansions = [
            self._at(np.append(part.b, part.w), np.hstack([part.design.on_b, part.design.on_w]))
            for part in self.parts
        ]
        chain = [*map(self._at, self.layers), sp.vstack(expansions)]
        links = [first - second for first, second in pairwise(chain)]
        links[0] = self._gains @ links[0]
        for part in self.parts:
            for name in filter(part.usage.uses, _LINKED):
                meaning = self._at(part.b if name == "b" else part.w, part.design.meanings[name])
                links.append(self._at(part.usage.columns(name)) - meaning)
        return links

    @cached_property
    def _gains(self) -> Any:
        """The flat multipliers of the first links, times this, are their pull."""
        return block_diagonal([usage.gains.matrix for usage in self.canonical.functions])

    def _at(self, columns: Any, matrix: Any = None) -> Any:
        """The rows of `matrix`, or of the identity, as rows on these columns of x."""
        places = np.ravel(columns)
        if matrix is None:
            parts = np.ones(len(places)), places, np.arange(len(places) + 1)
        else:
            matrix = sp.csr_array(matrix)
            parts = matrix.data, places[matrix.indices], matrix.indptr
        return sp.csr_array(parts, shape=(len(parts[2]) - 1, self.w[-1] + 1))

    @cached_property
    def balanced(self) -> Balanced:
        """A narrow kernel's far entries, of 1e-100 and less, must have no say in the units."""
        designs = [each._replace(on_w=_outline(each.on_w)) for each in self.designs]
        return Balanced.of(self.program, replace(self, designs=designs).program)

    def substituted(self) -> Substituted:
        """With the expansion in place of each entry that is used once, as one would by hand."""
        count = 0 if self.canonical.gains.is_on_scores else len(self.entries)  # those links mix
        rows = self.layers.size - len(self.entries) + np.arange(count)
        return Substituted.of(self.program, rows, self.entries[:count])

    def own_part(self, pair: Pair) -> Pair:
        """The canonical program's variables and multipliers."""
        x, z = pair
        return Pair(x[: len(self.canonical.program.q)], z[self.n_links : self.n_stated_rows])

    def pull(self, z: Floats) -> Floats:
        """The whole statement's pull on each entry: minus the optimum's slope in it."""
        n = len(self.entries)
        return z[n : 2 * n] if self.canonical.is_margin_apart else z[:n] @ self._gains

    def placed(self, entries: Floats, w: Floats, b: Floats) -> tuple[Indices, Floats]:
        """The places in x of the functions' flat entries, w and intercepts, and their values."""
        values = np.concatenate([np.tile(entries, len(self.layers)), w, b])
        return np.concatenate([*self.layers, self.w, self.b]), values

    def multipliers(self, pair: Pair) -> Floats:
        """The flat a. It is zero exactly where the statement's own rows put nothing on an entry."""
        named = self.layers[0]
        own = Pair(pair.x, np.append(np.zeros(len(named)), pair.z[len(named) :]))
        pulled = -self.program.gradient(own)[named]
        a = np.empty(len(named))
        for part in self.parts:
            usage = part.usage
            a[part.span] = usage.gains.multipliers(pulled[part.span].reshape(usage.shape)).ravel()
        # Where those rows' pulls cancel, their sum has fewer digits than the link's own multiplier.
        is_clear = np.abs(pulled) >= self.program.column_sizes(own)[named] / 2
        return np.where(is_clear, a, pair.z[: len(named)])


def _runs(first: int, lengths: Sequence[int]) -> list[Indices]:
    """Consecutive numbers from `first`, cut to these lengths."""
    return np.split(first + np.arange(sum(lengths)), np.cumsum(lengths)[:-1])


def _outline(on_w: Floats) -> Floats:
    """Without the entries that are negligible in both their row and their column."""
    sizes = np.abs(on_w)
    largest = np.minimum(sizes.max(axis=0), sizes.max(axis=1, keepdims=True))
    return on_w * (sizes > NEGLIGIBLE * largest)
