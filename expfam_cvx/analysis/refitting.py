"""Solving a problem again: from a neighbour's solution, and without some of its rows.

A row is held out by giving it a weight of 0. The problem is then set up as the other rows alone
would have set it up, with their scaling and their gamma.
"""

import contextlib
import numbers
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.sparse import is_sparse
from expfam_cvx._support.warning import quietly, warn
from expfam_cvx._support.workers import run_jobs
from expfam_cvx.analysis.mistakes import Judged, RowErrors, judged_rows
from expfam_cvx.analysis.parameter import Setting, by_kernel
from expfam_cvx.analysis.quantities import units
from expfam_cvx.errors import ExpfamError, InputError, NotCertifiedError
from expfam_cvx.objectives import is_trusted
from expfam_cvx.predictor import Outline
from expfam_cvx.problem import Problem, posed, with_columns
from expfam_cvx.problem.checks import CLASSES_OPTION
from expfam_cvx.problem.notation import TEXTBOOK
from expfam_cvx.problem.preprocessing import Preprocessing
from expfam_cvx.solution import NATIVE, Solution
from expfam_cvx.solvers.jobs import native_form
from expfam_cvx.solvers.solving import solve

ROWS_NAMED = 4
"""A message lists no more of the rows that were held out."""
STANDARD = 1e-6
"""How far standardising may miss a mean of 0 and a variance of 1, even in single precision.

A sample of m standard normal values comes so close to both about once in 1e12 / m times.
"""


def solve_after(start: Solution | None, problem: Problem) -> Solution:
    """The native method is the quickest for a run of like problems. The dispatcher backs it up."""
    if native_form(problem):
        # A user's structure is not forced on the solve, which may have to set it aside.
        solver = NATIVE if is_trusted(problem.objective) else None
        with contextlib.suppress(NotCertifiedError):
            return solve(problem, solver=solver, start=start)
    return solve(problem)


def check_jobs(n_jobs: object) -> None:
    is_count = isinstance(n_jobs, numbers.Integral) and not isinstance(n_jobs, bool)
    if n_jobs is not None and (not is_count or n_jobs == 0):
        raise InputError(f"n_jobs must be a number of workers, or -1 for all, not {n_jobs!r}.")


def held_out(
    problem: Problem,
    settings: list[Setting],
    parts: Iterable[Indices],
    error: RowErrors | None,
    n_jobs: int | None,
    start: Solution | None = None,
    keep_kernel: bool = False,
) -> Judged:
    """For each setting, each row as it is judged under a fit without the row's part.

    Each fit has its own scaling and gamma="scale", unless `keep_kernel`. A row of no part has NaN.
    Each part is one job, so the answer does not depend on how many run at once.
    """
    parts = list(parts)
    jobs = [(problem, settings, rows, error, start, keep_kernel) for rows in parts]
    found = np.full((len(Judged._fields), len(settings), len(problem.data)), np.nan)
    places: dict[str, list[Indices]] = {}
    for rows, (values, messages) in zip(parts, run_jobs(_refit, jobs, n_jobs), strict=True):
        found[:, :, rows] = values
        for message in dict.fromkeys(messages):
            places.setdefault(message, []).append(rows)
    for message, (first, *others) in places.items():
        more = f", and in {len(others)} more of the {len(parts)} fits" if others else ""
        warn(f"{message} This is with {TEXTBOOK.points(first, ROWS_NAMED)} held out{more}.")
    return Judged(*found)


def lone_rows(problem: Problem) -> Indices:
    """The rows that are the only one of their class."""
    inner = posed(problem)
    own = inner.layout.own
    return inner.rows[np.bincount(own)[own] == 1]


def unknown_rows(problem: Problem) -> Indices:
    """Those whose class no fit without them knows: it is not stated, or no row is left to fit."""
    is_known = problem._are_classes_stated and len(posed(problem).rows) > 1
    return lone_rows(problem)[:0] if is_known else lone_rows(problem)


def refuse_unknown_rows(problem: Problem) -> None:
    if len(posed(problem).rows) == 1:
        raise InputError("There is only one point, so without it there is nothing to fit.")
    lone = unknown_rows(problem)
    if problem.y is not None and len(lone):
        raise InputError(
            f"The class {problem.y[lone[0]]} has only {TEXTBOOK.points(lone[:1])}, so one fit "
            "would not know that class. Give the point a weight of 0, add points, or name the "
            f"labels with {CLASSES_OPTION}."
        )


def _refit(
    problem: Problem,
    settings: list[Setting],
    rows: Indices,
    error: RowErrors | None,
    start: Solution | None,
    keep_kernel: bool,
) -> tuple[Floats, Sequence[str]]:
    """The margins and errors, and the warnings, which a worker could not give to the caller."""
    weights = problem.sample_weight.copy()
    weights[rows] = 0
    found = np.empty((len(Judged._fields), len(settings), len(rows)))
    place = ""
    with quietly() as messages:
        try:
            if keep_kernel:
                fold = problem.replace(sample_weight=weights)
            else:
                fold = refitted(problem, weights)
            for at in chain.from_iterable(by_kernel(settings)):
                place = f" This is at {settings[at]}." if settings[at].values else ""
                fold = settings[at].applied(fold)
                start = solve_after(start, fold)
                found[:, at] = judged_rows(start, rows, error)
        except ExpfamError as fault:
            fault.args = (f"With {TEXTBOOK.points(rows, ROWS_NAMED)} held out: {fault}{place}",)
            raise
    return found, messages


def refitted(problem: Problem, weights: Floats) -> Problem:
    """`problem` under weights that are 0 for some rows, which then have no say in anything."""
    changes: dict[str, Any] = {"sample_weight": weights}
    if _has_fitted_kernel(problem):
        changes["kernel"] = problem._stated_kernel
    scaled = _scaled_columns(problem)
    if problem.preprocessing is None or not len(scaled):
        return problem.replace(**changes)
    # The weights of classes, for one, come after the scaling and have no part in it.
    counts = _standardising_weights(problem)
    counts = weights if counts is None else counts * (weights > 0)
    X = _unscaled(problem)
    names = problem.preprocessing.feature_names
    table = {names[at]: X[:, at] for at in scaled}
    scaling = Preprocessing.fit(table, standardize=True, sample_weight=counts)
    X[:, scaled] = scaling.apply(table)
    # A statement's further points must be scaled as the fold's rows are.
    recipe = replace(problem.preprocessing, means=scaling.means, scales=scaling.scales)
    return with_columns(problem.replace(**changes, X=X, preprocessing=None), recipe, names)


def fitted_parts(problem: Problem, swept: Collection[str] = ()) -> str:
    """What `refitted` fits, in words, apart from the kernel's parameters that are `swept`."""
    parts = []
    if len(_scaled_columns(problem)):
        parts.append("the standardisation")
    if _has_fitted_kernel(problem) and "gamma" not in swept:
        parts.append('gamma="scale"')
    return " and ".join(parts)


def looks_scaled_beforehand(problem: Problem) -> bool:
    """Whether X seems to have come standardised, which no fold can undo. This is only a guess."""
    if len(_scaled_columns(problem)) or is_sparse(problem.data):
        return False
    return _standardising_weights(problem) is not None


def _has_fitted_kernel(problem: Problem) -> bool:
    """Whether the rows chose a parameter of the kernel, as they do under gamma="scale"."""
    return problem._stated_kernel is not problem.kernel and problem._stated_kernel != problem.kernel


def _scaled_columns(problem: Problem) -> Indices:
    recipe = problem.preprocessing
    is_scaled = [name in recipe.scales for name in recipe.feature_names] if recipe else []
    return np.flatnonzero(is_scaled)


def _standardising_weights(problem: Problem) -> Floats | None:
    """The problem's weights, or equal ones, if a column has mean 0 and variance 1 under them."""
    X = problem.X
    weights = problem.sample_weight
    for counts in (weights, np.sign(weights), np.ones_like(weights)):
        shares = counts / counts.sum()
        means = shares @ X
        squares = np.einsum("i,ij,ij->j", shares, X, X)
        is_standard = (np.abs(means) <= STANDARD) & (np.abs(squares - 1) <= STANDARD)
        if np.any(X[:, is_standard] % 1):  # whole numbers, as in xor, are standard by design
            return counts
    return None


def _unscaled(problem: Problem) -> Floats:
    """A copy. Undoing the scaling is the last resort, since one far row takes others' digits."""
    if problem._unscaled is not None:
        return problem._unscaled.copy()
    means, scales = units(Outline.of(problem))
    return problem.X * scales + means
