"""A canonical statement with its abstract variables tied to the kernel expansion."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx.losses.conic import ConeProgram, Pair
from expfam_cvx.losses.conic.cones import SecondOrder, Zero
from expfam_cvx.losses.general.canonical import Canonical


@dataclass(frozen=True, eq=False)
class Tied:
    """x is the canonical x, then w, the intercepts' variables, and any margin that it lacks.

    The first rows of the program say gain (margins - on_w w - on_b intercepts) = 0, so their
    multipliers are a. `meanings` are the matrices that take w to "theta", "alpha" and an
    orthonormal "norm", and the intercepts' variables to "b".
    """

    canonical: Canonical
    on_w: Floats
    on_b: Floats
    meanings: dict[str, Any]

    @cached_property
    def w(self) -> Indices:
        return len(self.canonical.program.q) + np.arange(self.on_w.shape[1])

    @cached_property
    def b(self) -> Indices:
        return self.w[-1] + 1 + np.arange(self.on_b.shape[1])

    @cached_property
    def entries(self) -> Indices:
        """Where the flat margins are, each row's followed by its own score if scores are used."""
        canonical, first = self.canonical, self.w[-1] + 1 + len(self.b)
        if canonical.uses("margins"):
            margins = canonical.columns("margins")
        else:
            shape = canonical.model.shape
            margins = np.arange(first, first + np.prod(shape)).reshape(shape)
        own = [canonical.columns("scores")] if canonical.uses("scores") else []
        return np.hstack([margins, *own]).ravel()

    @cached_property
    def program(self) -> ConeProgram:
        canonical, own = self.canonical, self.canonical.program
        size = max(self.w[-1] + len(self.b), self.entries.max()) + 1

        def at(columns: Any, matrix: Any = None) -> Any:
            """The rows of `matrix`, or of the identity, as rows on these columns of x."""
            places = np.ravel(columns)
            if matrix is None:
                parts = np.ones(len(places)), places, np.arange(len(places) + 1)
            else:
                matrix = sp.csr_array(matrix)
                parts = matrix.data, places[matrix.indices], matrix.indptr
            return sp.csr_array(parts, shape=(len(parts[2]) - 1, size))

        expansion = at(np.append(self.w, self.b), np.hstack([self.on_w, self.on_b]))
        links = [canonical.gain * (at(self.entries) - expansion)]
        for name in filter(canonical.uses, ("theta", "alpha", "b")):
            meaning = at(self.b if name == "b" else self.w, self.meanings[name])
            links.append(at(canonical.columns(name)) - meaning)
        kept, u = np.arange(len(own.q)), at(self.w, self.meanings["norm"])
        P, rows = own.P.copy(), [*links, at(kept, own.A)]
        P.resize(size, size)
        n_links = sum(link.shape[0] for link in links)
        cones, b = (Zero(n_links), *own.cones), np.append(np.zeros(n_links), own.b)
        if canonical.precision is None:
            # A convex statement never gains by a longer theta, so an upper bound will do.
            width = u.shape[0] + 1
            rows += [-at(canonical.columns("norm")[0]), -u]
            cones, b = (*cones, SecondOrder(width, width)), np.append(b, np.zeros(width))
        elif canonical.precision:
            P = P + canonical.precision * (u.T @ u)
        q = np.pad(own.q, (0, size - len(kept)))
        return ConeProgram(P, q, sp.vstack(rows), b, cones, own.offset)

    def placed(self, entries: Floats, w: Floats, b: Floats) -> tuple[Indices, Floats]:
        """The places in x of a point's margins, w and intercepts, and their values."""
        values = np.concatenate([entries.ravel(), w.ravel(), b])
        return np.concatenate([self.entries, self.w, self.b]), values

    def untied(self, places: Indices, values: Floats, a: Floats) -> ConeProgram:
        """The Lagrangian at multipliers a, with a pull toward a point. No kernel is left in it.

        Its optimum supplies the statement's other variables and multipliers. It stays at the point
        just if that and a are optimal.
        """
        program, n = self.program, a.size
        pull = np.zeros(len(program.q))
        sizes = np.linalg.norm(a), np.linalg.norm(values[:n])
        pull[places] = self.canonical.gain * (sizes[0] / sizes[1] if all(sizes) else 1)
        q = program.q + program.A[:n].T @ a.ravel()
        q[places] -= pull[places] * values
        cones = Zero(program.cones[0].size - n), *program.cones[1:]
        P = program.P + sp.diags_array(pull)
        return replace(program, P=P, q=q, A=program.A[n:], b=program.b[n:], cones=cones)

    def multipliers(self, pair: Pair) -> Floats:
        """The flat a. It is zero exactly where the statement's own rows put nothing on a margin."""
        program, n, gain = self.program, len(self.entries), self.canonical.gain
        own = Pair(pair.x, np.append(np.zeros(n), pair.z[n:]))
        pulled, terms = (
            -program.gradient(own)[self.entries],
            program.column_sizes(own)[self.entries],
        )
        return np.where(np.abs(pulled) >= terms / 2, pulled / gain, pair.z[:n])
