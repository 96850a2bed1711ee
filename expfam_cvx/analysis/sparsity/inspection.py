"""The sparsity of a solution, and of every other optimum of its problem."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Labels, frozen
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import as_vector, check_number, listing
from expfam_cvx.analysis.mistakes import Measure, RowErrors, check_error, require_measure
from expfam_cvx.analysis.optima import (
    Varying,
    optima_of,
    stated_optima,
    varying_multipliers,
    with_true_optima,
)
from expfam_cvx.analysis.optima.optimal_set import NOT_EXACT, OptimalSet
from expfam_cvx.analysis.refitting import check_jobs
from expfam_cvx.analysis.sparsity.leave_one_out import leave_one_out_bound, left_out
from expfam_cvx.analysis.sparsity.side_by_side import SideBySide, set_side_by_side
from expfam_cvx.analysis.sparsity.states import tally
from expfam_cvx.analysis.sparsity.views import (
    View,
    are_all_unique,
    count_states,
    of_constraint,
    of_rows,
    require_constraint,
)
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Objective
from expfam_cvx.problem import posed
from expfam_cvx.solution import Solution, in_floats, point_of
from expfam_cvx.trained_model import require_data

if TYPE_CHECKING:
    from expfam_cvx.solvers.exact import ExactSolution

USUAL_ERRORS = (0.1, 0.01, 0.001)
ROWS_AT_ONCE = 64
"""Rows of K are fetched in blocks, small enough that little is wasted by an early stop."""


@dataclass(frozen=True, eq=False, repr=False)
class Sparsity(Tabular):
    """What `sparsity` finds. The ranges and the vertex are worked out when they are first read."""

    solution: Solution
    state: Labels
    """Shaped like `multipliers`: "inactive", "free" or "bound"."""
    counts: dict[object, dict[str, int]]
    """For the rows of each class, or for the constraint, how many are in each state."""
    unique: bool
    """Whether no other `multipliers` are optimal. See `all_unique` too."""
    rows_needed: dict[float, int] | None
    """For MAP: how many rows' coefficients keep every training margin within each error."""
    leave_one_out_bound: float | None
    """The share of support vectors. None where that is no bound, as under nu."""
    leave_one_out_mistakes: Indices | None
    side_by_side: SideBySide | None
    _optima: OptimalSet
    _view: View
    of: str | None = None
    """The constraint that this is about, or None if it is about the rows."""
    leave_one_out_margins: Floats | None = None
    """Under a fit without it, each row's log R; in a built-in regression its residual; else f."""
    leave_one_out_error: float | None = None
    """The mean of `error=`; or the mistakes' share of the weight, or the mean squared error."""
    _measure: Measure = Measure.MISTAKES

    @cached_property
    def multipliers(self) -> Floats:
        """The solution's: `dual_alpha`, or those of the constraint in `of`.

        If a statement has only further functions at the rows, they are those of its `g.f`.
        """
        return self._view.public(self._view.face.a)

    @property
    def all_unique(self) -> bool | None:
        """Whether all of a statement's multipliers are unique too, or None if that is not known.

        Those of its constraints may vary, and still have the same sum in every row.
        """
        return are_all_unique(self._view, self._varying)

    @cached_property
    def alpha_min(self) -> Floats:
        """The least value of each multiplier in any optimum."""
        return self._view.public(self._view.face.ranges[0])

    @cached_property
    def alpha_max(self) -> Floats:
        """The greatest value of each multiplier in any optimum."""
        return self._view.public(self._view.face.ranges[1])

    @cached_property
    def vertex(self) -> Floats:
        """Optimal multipliers that are no mixture of others, within the solution's support."""
        return self._view.public(self._view.face.vertex())

    @cached_property
    def must_support(self) -> Indices:
        """The rows that are support vectors in every optimum.

        With `of`, these three list the constraint's entries; of a matrix, as (row, column).
        """
        return self._view.where(self._view.face.always_used)

    @cached_property
    def may_support(self) -> Indices:
        """The rows that are support vectors in some optima, but not in all."""
        face = self._view.face
        return self._view.where(face.ever_used & ~face.always_used)

    @cached_property
    def cannot_support(self) -> Indices:
        """The rows that are support vectors in no optimum."""
        face = self._view.face
        return self._view.where_not(face.ever_used | face.always_used)

    @property
    def theta_min(self) -> Floats | None:
        """The least value of each weight in any optimum. Only a prior makes it unique."""
        return self._theta_ranges[0]

    @property
    def theta_max(self) -> Floats | None:
        return self._theta_ranges[1]

    @property
    def intercept_min(self) -> Floats | float:
        return self._intercept(self._threshold_ranges[0])

    @property
    def intercept_max(self) -> Floats | float:
        return self._intercept(self._threshold_ranges[1])

    @property
    def rho_min(self) -> float | None:
        return self._rho(self._threshold_ranges[0])

    @property
    def rho_max(self) -> float | None:
        return self._rho(self._threshold_ranges[1])

    def __repr__(self) -> str:
        counts = ", ".join(f"{np.sum(self.state == name)} {name}" for name in ("free", "bound"))
        verdict = "unique" if self.unique else "not unique"
        subject = repr(self.solution.problem.objective)
        if self.of is not None:
            subject = f"{self.of!r} in {subject}"
        elif self.unique and self.all_unique is False:
            verdict = "unique by point only"
        return f"<Sparsity of {subject}: {counts}, {verdict}>"

    @cached_property
    def _varying(self) -> Varying | None:
        return varying_multipliers(self.solution, self._optima)

    @cached_property
    def _threshold_ranges(self) -> tuple[Floats, Floats]:
        return self._optima.threshold_ranges()

    @cached_property
    def _theta_ranges(self) -> tuple[Floats | None, Floats | None]:
        theta = self.solution.theta
        if theta is None or posed(self.solution.problem).loss.scale:
            return theta, theta
        fall, rise = (change.reshape(theta.shape) for change in self._optima.theta_ranges())
        return frozen(theta + fall), frozen(theta + rise)

    def _intercept(self, change: Floats) -> Floats | float:
        is_flat = posed(self.solution.problem).layout.is_flat
        return self.solution.intercept + (float(change[0]) if is_flat else change[:-1])

    def _rho(self, change: Floats) -> float | None:
        return None if self.solution.rho is None else self.solution.rho + float(change[-1])


def sparsity(
    solution: Solution | ExactSolution,
    *,
    of: str | None = None,
    leave_one_out: bool = False,
    side_by_side: bool | Sequence[Objective] = False,
    error: RowErrors | None = None,
    errors: float | Sequence[float] = USUAL_ERRORS,
    n_jobs: int | None = None,
) -> Sparsity:
    """Which multipliers are inactive, free or bound, and whether others would do as well.

    Args:
        of: the name of a statement's constraint, for its multipliers in place of the rows'.
        leave_one_out: also fit without each row that could matter, for the exact error. Like the
            bound, it is that of one fixed kernel: gamma="scale" and the scaling stay as they are.
        side_by_side: also solve these objectives on the same data; True for the usual ones.
        error: as in `cross_validate`, for leave-one-out and for every line side by side.
        errors: for MAP, the changes in the margins at which to count the rows that are needed.
        n_jobs: how many leave-one-out fits joblib runs at once.
    """
    require_data(solution, "sparsity")
    solution = in_floats(solution)
    if not isinstance(solution, Solution):
        raise InputError(
            f"Expected the Solution from solve or exact, not {type(solution).__name__}."
        )
    if solution.certificate.status == "uncertified":
        raise InputError(NOT_EXACT)
    if of is not None:
        is_given = {
            "leave_one_out": leave_one_out,
            "side_by_side": side_by_side is not False,
            "error": error is not None,
            "errors": errors is not USUAL_ERRORS,
            "n_jobs": n_jobs is not None,
        }
        if given := [f"{name}=" for name in is_given if is_given[name]]:
            raise InputError(
                f"of= is about one constraint, so it does not go with {listing(given)}. Ask "
                "about the points in another call, without of=."
            )
        return _of_constraint(solution, of)
    solution = with_true_optima(solution)
    problem = solution.problem
    check_jobs(n_jobs)
    check_error(problem, error)
    if leave_one_out:
        require_measure(problem, error)
    levels = as_vector("errors", np.atleast_1d(errors)).tolist()
    for level in levels:
        check_number("Each of errors", level, above=0)
    if not isinstance(side_by_side, bool | list | tuple):
        raise InputError(
            f"side_by_side must be True or a list of objectives, not {side_by_side!r}."
        )
    others = None if isinstance(side_by_side, bool) else side_by_side
    optima = optima_of(posed(problem).loss, point_of(solution))
    view = of_rows(problem, optima)
    not_refitted: dict[str, Any] = {"leave_one_out_mistakes": None}
    return Sparsity(
        solution=solution,
        state=view.state,
        counts=count_states(problem, view),
        unique=view.face.is_unique,
        rows_needed=rows_needed(solution, levels),
        side_by_side=set_side_by_side(solution, others, error) if side_by_side else None,
        leave_one_out_bound=leave_one_out_bound(solution),
        _optima=optima,
        _view=view,
        _measure=Measure.of(problem, error),
        **(left_out(solution, error, n_jobs) if leave_one_out else not_refitted),
    )


def _of_constraint(solution: Solution, name: str) -> Sparsity:
    require_constraint(solution.problem, name)
    optima = stated_optima(solution)
    view = of_constraint(optima, name, solution.multipliers.get(name))
    return Sparsity(
        solution=solution,
        state=view.state,
        counts={name: tally(view.levels)},
        unique=view.face.is_unique,
        rows_needed=None,
        leave_one_out_bound=None,
        leave_one_out_mistakes=None,
        side_by_side=None,
        _optima=optima,
        _view=view,
        of=name,
    )


def rows_needed(solution: Solution, errors: Sequence[float]) -> dict[float, int] | None:
    """For a dense theta = scale v(a): how many rows keep every training margin within each error.

    Rows are dropped from the expansion in the order of their multipliers, the smallest first, up
    to the first that would move a margin by more. Nothing is fitted again.
    """
    loss = posed(solution.problem).loss
    if not (loss.is_likelihood and loss.scale):
        return None
    needed = dict.fromkeys(map(float, errors), loss.shape[0])
    worst = 0.0
    for change in _changes(solution):
        worst = max(worst, float(np.abs(change).max()))
        if worst > max(errors, default=0):
            break
        for error in needed:
            if worst <= error:
                needed[error] -= 1
    return needed


def _changes(solution: Solution) -> Iterator[Floats]:
    """The change in the margins as one row after another is dropped."""
    problem = solution.problem
    point = point_of(solution)
    inner = posed(problem)
    layout = inner.layout
    space = inner.space
    basis = space.basis if space.features is None else inner.sample.raw_basis
    coefficients = point.alpha @ layout.mixing
    patterns = np.arange(len(coefficients))
    by_row = patterns.reshape(len(point.a), -1)[np.argsort(point.a.sum(axis=1), kind="stable")]
    outputs = np.zeros_like(coefficients)
    for start in range(0, len(by_row), ROWS_AT_ONCE):
        batch = by_row[start : start + ROWS_AT_ONCE]
        blocks = basis.block(batch.ravel(), patterns).reshape(*batch.shape, -1)
        for dropped, block in zip(batch, blocks, strict=True):
            outputs += block.T @ coefficients[dropped]
            yield layout.margins(layout.scores(outputs))
