"""Solve every form on every solver, and say which have the problem's optimum."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import isnan
from typing import Literal

from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import check_number
from expfam_cvx._support.workers import run_jobs
from expfam_cvx.analysis.compare import residuals
from expfam_cvx.analysis.compare.lineup import Entrant, Own, chosen_solvers, entrants_of
from expfam_cvx.analysis.compare.reference import Reference, find_reference, open_choices
from expfam_cvx.analysis.compare.rows import ComparisonRow, cvxpy_row, native_row, refutation
from expfam_cvx.analysis.compare.unreadable import FAULTS, cause_of
from expfam_cvx.analysis.refitting import check_jobs
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import is_trusted
from expfam_cvx.problem import Problem, restated
from expfam_cvx.solution import NATIVE
from expfam_cvx.solvers.jobs import native_form

FormVerdict = Literal["agrees", "different", "undecided", "unreadable"]
SET_ASIDE = (
    "The objective's structure is not that of its primal, so the loss form and the native method, "
    "which rest on it, are left out."
)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Tabular):
    """Each statement's own answers, held against the optimum on this data."""

    problem: Problem
    bracket: tuple[float, float]
    """A lower and an upper bound on the optimum."""
    is_certified: bool
    """False if the objective gives no proof, and the bracket rests on its primal's residuals."""
    theta_bound: float | None
    """With a prior, how far the theta of a row that agrees can be from the optimum."""
    rows: tuple[ComparisonRow, ...]
    verdicts: Mapping[str, FormVerdict]
    """For each form, each statement of the caller's, and "native"."""
    notes: tuple[str, ...]
    """What the optimum leaves open, such as the intercept."""
    tolerance: float | None = None
    """The share of the optimum by which the caller's statements could miss it, if there are any."""

    @property
    def checked(self) -> dict[str, str]:
        """For each statement whose variables have no certain meaning, what was recognised."""
        deciding = (row for row in self.rows if row.verdict == self.verdicts.get(row.form))
        return {row.form: row.checked for row in deciding if row.checked}

    @property
    def agree(self) -> bool:
        return all(verdict == "agrees" for verdict in self.verdicts.values())

    def __repr__(self) -> str:
        verdicts = ", ".join(f"{name} {verdict}" for name, verdict in self.verdicts.items())
        return f"<Comparison of {self.problem.objective!r}: {verdicts}>"


def compare(
    problem: Problem,
    *,
    forms: str | Iterable[str] | None = None,
    solvers: str | Iterable[str] | None = None,
    statements: Mapping[str, Own] | Iterable[Own] | Own | None = None,
    tolerance: float | None = None,
    time_limit: float = residuals.TIME_LIMIT,
    n_jobs: int | None = None,
) -> Comparison:
    """Solve each form of `problem` on each solver, unrefined, and hold it against the optimum.

    Args:
        forms: by default, all that apply.
        solvers: by default OSQP, ECOS, CLARABEL and "native", where they can take the statement.
        statements: your own, in a list or by name: functions from a `Model` to a `Program`,
            objectives, or cvxpy Problems in any variables, which are copied and so left unsolved.
            One that cannot be read is "unreadable", and the rest are still judged. If there is
            nothing else to compare, that is an `InputError`.
        tolerance: the share of the optimum by which your own may miss it. By default, what a ridge
            of 1e-8 on Q can account for, up to 1e-4. The package's own forms get none.
        time_limit: the seconds for each row. A longer limit also admits larger statements.
        n_jobs: the number of joblib workers; -1 is one for each core.
    """
    problem = restated(problem)
    check_number("time_limit", time_limit, above=0)
    _check_tolerance(tolerance)
    check_jobs(n_jobs)
    named = chosen_solvers(problem, solvers)
    entrants = entrants_of(problem, forms, statements)
    names = [entrant.name for entrant in entrants]
    has_native = native_form(problem) in names if named is None else NATIVE in named
    if named == [NATIVE] and statements is None:
        entrants = []
    plans = [_plan(problem, entrant, named, time_limit) for entrant in entrants]
    if not (plans or has_native):
        raise InputError("There is nothing to compare. Name a form, or give a statement.")
    if len(plans) == 1 and not has_native and (lone := plans[0][0]).fault:
        raise InputError(
            f"There is nothing to compare. In the statement {lone.name!r}: {lone.fault}"
        )

    reference, solution = find_reference(problem, time_limit)
    notes: tuple[str, ...] = ()
    if native_form(problem) and not native_form(solution.problem):
        notes = (SET_ASIDE,)
        has_native = False
        plans = [(entrant, its_solvers) for entrant, its_solvers in plans if entrant.form != "loss"]
    if not (plans or has_native):
        raise InputError(f"There is nothing to compare. {SET_ASIDE}")
    lenient = reference.allowing(tolerance)
    users = {entrant.name for entrant in entrants if _gets_tolerance(problem, entrant)}
    tasks = [
        (lenient if entrant.name in users else reference, entrant, its, time_limit)
        for entrant, its in plans
    ]
    results = run_jobs(_rows_of, tasks, n_jobs)
    groups = {entrant.name: rows for (entrant, _), rows in zip(plans, results, strict=True)}
    solved = [name for name, group in groups.items() if _verdict(group) == "agrees"]
    if has_native:
        from_zero = solution.attempts[0].solver == NATIVE
        groups[NATIVE] = [native_row(reference, solution if from_zero else None)]
    rows = tuple(row for group in groups.values() for row in group)
    is_divided = any(entrant.is_divided for entrant in entrants if entrant.name in solved)
    return Comparison(
        problem=problem,
        bracket=(reference.lower, reference.upper),
        is_certified=reference.is_certified,
        theta_bound=None if is_divided else _theta_bound(reference, rows),
        rows=rows,
        verdicts={name: _verdict(group) for name, group in groups.items()},
        notes=notes + open_choices(reference, solved),
        tolerance=lenient.tolerance if users else None,
    )


def _check_tolerance(tolerance: float | None) -> None:
    if tolerance is None:
        return
    check_number("tolerance", tolerance, least=0)
    if tolerance >= 1:
        raise InputError(
            f"tolerance is a share of the optimum, such as 1e-4, so it must be less than 1, not "
            f"{tolerance}."
        )


def _plan(
    problem: Problem, entrant: Entrant, named: list[str] | None, seconds: float
) -> tuple[Entrant, list[str]]:
    """With its solvers. To find them it is stated in its form, which may show a new fault."""
    try:
        return entrant, entrant.solvers(problem, named, seconds)
    except FAULTS as error:
        if not entrant.is_in_statements:
            raise
        return Entrant(entrant.name, "", 0, fault=cause_of(error)), []


def _rows_of(
    reference: Reference, entrant: Entrant, solvers: list[str], seconds: float
) -> list[ComparisonRow]:
    """A caller's statement may still fail here, as when its decision= meets the probes."""
    fault = entrant.fault
    if not fault:
        try:
            return _solved_rows(reference, entrant, solvers, seconds)
        except FAULTS as error:
            if not entrant.is_in_statements:
                raise
            fault = cause_of(error)
    return [ComparisonRow(entrant.name, "", "unreadable", reason=fault)]


def _gets_tolerance(problem: Problem, entrant: Entrant) -> bool:
    """One of the caller's statements, or the dual that a user's objective has written by hand."""
    objective = problem.objective
    has_own_dual = objective.has_dual and not is_trusted(objective, "dual")
    return entrant.is_in_statements or (entrant.name == "dual" and has_own_dual)


def _solved_rows(
    reference: Reference, entrant: Entrant, solvers: list[str], seconds: float
) -> list[ComparisonRow]:
    """One statement on each of its solvers."""
    problem = reference.problem
    name = entrant.name
    if obstacle := entrant.obstacle(seconds):
        return [ComparisonRow(name, solver, "too large", reason=obstacle) for solver in solvers]
    if not solvers:
        reason = "none of the named solvers can take it"
        return [ComparisonRow(name, "", "failed", reason=reason)]
    statement = entrant.state(problem)
    rows = []
    for solver in solvers:
        if obstacle := entrant.obstacle(seconds, solver):
            rows.append(ComparisonRow(name, solver, "too large", reason=obstacle))
        else:
            rows.append(cvxpy_row(reference, entrant, statement, solver, seconds))
    proof = refutation(reference, statement, seconds) if _verdict(rows) == "undecided" else None
    if proof:
        rows = [replace(row, verdict="different", reason=proof) for row in rows]
    return rows


def _verdict(rows: list[ComparisonRow]) -> FormVerdict:
    """One solver can see a difference that is too fine for another."""
    verdicts = {row.verdict for row in rows}
    if "unreadable" in verdicts:
        return "unreadable"
    if "different" in verdicts:
        return "different"
    return "agrees" if "agrees" in verdicts else "undecided"


def _theta_bound(reference: Reference, rows: Iterable[ComparisonRow]) -> float | None:
    """From an agreeing row to the reference, and from there to the optimum, by strong convexity."""
    scale = reference.scale
    agreeing = [row for row in rows if row.verdict == "agrees"]
    is_unseen = any(isnan(row.score_distance) for row in agreeing)
    if not agreeing or is_unseen or scale is None:
        return None
    gap = max(row.gap + row.tolerated / 2 for row in agreeing)
    to_reference = (4 * scale * (gap * reference.size + reference.error)) ** 0.5
    return to_reference + (2 * scale * reference.error) ** 0.5
