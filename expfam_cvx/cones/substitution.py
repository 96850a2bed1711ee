"""A cone program without some variables that its equations define, and the way back.

This is the presolve step that linear programming calls a free column's substitution (Andersen and
Andersen, "Presolving in linear programming", 1995). An equation d e + a'y = b gives e in terms of
the others. Put into the one other row that has e, it leaves a program with a row and a column less,
and no more entries. Its multiplier is then whatever makes the slope in e vanish.
"""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx.cones.cone_program import ConeProgram, Pair
from expfam_cvx.cones.kinds import Nonnegative, Zero


@dataclass(frozen=True, eq=False)
class Substituted:
    """It serves where a `Balanced` does: it has a `program`, and can `leave` it."""

    program: ConeProgram
    _whole: ConeProgram
    _rows: Indices
    _columns: Indices
    _pivots: Floats

    @classmethod
    def of(cls, whole: ConeProgram, rows: Indices, columns: Indices) -> "Substituted":
        """Each of `rows` is an equation in the first cone, and has one of `columns` to itself.

        Those are substituted that are in at most one more row, and have no curvature: in P, or in
        a cone, whose tangent would bring it there. Theirs would fill in a whole block.
        """
        A = whole.A
        n_rows = np.bincount(A.indices, minlength=A.shape[1])
        is_curved = np.diff(whole.P.indptr) > 0
        is_curved[A[~whole.rows_in(Nonnegative)].indices] = True
        is_gone = (n_rows[columns] <= 2) & ~is_curved[columns]
        rows = rows[is_gone]
        columns = columns[is_gone]
        equations = A[rows]
        others = A[_without(rows, A.shape[0])]
        pivots = equations[:, columns].diagonal()
        multiples = others[:, columns] @ sp.diags_array(1 / pivots)
        prices = whole.q[columns] / pivots
        kept = _without(columns, A.shape[1])
        program = ConeProgram(
            P=whole.P[kept][:, kept],
            q=(whole.q - prices @ equations)[kept],
            A=(others - multiples @ equations)[:, kept],
            b=np.delete(whole.b, rows) - multiples @ whole.b[rows],
            cones=(Zero(whole.cones[0].size - len(rows)), *whole.cones[1:]),
            offset=whole.offset + prices @ whole.b[rows],
        )
        return cls(program, whole, rows, columns, pivots)

    def leave(self, pair: Pair) -> Pair:
        """A pair of `program`, as one of the whole."""
        whole = self._whole
        x = np.zeros(len(whole.q))
        z = np.zeros(len(whole.b))
        x[_without(self._columns, len(x))] = pair.x
        z[_without(self._rows, len(z))] = pair.z
        x[self._columns] = whole.slacks(x)[self._rows] / self._pivots
        z[self._rows] = -whole.gradient(Pair(x, z))[self._columns] / self._pivots
        return Pair(x, z)


def _without(places: Indices, count: int) -> Indices:
    return np.delete(np.arange(count), places)
