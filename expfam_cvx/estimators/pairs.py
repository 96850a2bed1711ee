"""The problems of the pairs of classes, which share one copy of the data."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Labels
from expfam_cvx._support.sparse import Table, is_sparse
from expfam_cvx.kernels import Kernel
from expfam_cvx.objectives import Objective
from expfam_cvx.problem import Problem, with_columns
from expfam_cvx.solution import Solution


@dataclass(eq=False, repr=False)
class PairSolutions(Sequence[Solution]):
    """A `Solution` for each pair. Its problem is put together when it is asked for.

    Keeping the problems would keep k - 1 copies of X, and a Gram matrix for each small pair.
    """

    X: Table
    labels: Labels
    weights: Floats
    kernel: Kernel
    columns: tuple[str, ...] | None
    _kept: list[tuple[Objective, Indices, Solution]] = field(default_factory=list)

    def problem(self, objective: Objective, rows: Indices) -> Problem:
        options: Any = {"kernel": self.kernel, "sample_weight": self.weights[rows]}
        return Problem(
            objective, self.block(rows, rows), self.labels[rows], intercept=True, **options
        )

    def block(self, rows: Indices, training: Indices) -> Table:
        """Some rows of X, as a machine that is trained on others reads them."""
        if self.kernel.is_precomputed:
            return self.X[np.ix_(rows, training)]
        return self.X[rows] if is_sparse(self.X) else self.X.take(rows, axis=0)

    def keep(self, solution: Solution, rows: Indices) -> Solution:
        """Add the next pair's solution. Returns what is kept of it: all but the problem."""
        bare = replace(solution, problem=None)  # type: ignore[arg-type]
        self._kept.append((solution.problem.objective, rows, bare))
        return bare

    def __len__(self) -> int:
        return len(self._kept)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        objective, rows, bare = self._kept[index]
        problem = with_columns(self.problem(objective, rows), None, self.columns)
        return replace(bare, problem=problem)

    def __repr__(self) -> str:
        return f"<The solutions of {len(self)} pair{'s' * (len(self) > 1)} of classes>"
