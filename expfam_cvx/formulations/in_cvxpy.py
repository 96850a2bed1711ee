"""State a problem in cvxpy, in any of its forms.

The forms differ in their unknowns: the representer theorem's alpha, the coordinates u in a factor
of K, the weights theta of explicit features, or the multipliers a. The loss form has no slacks.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp

from expfam_cvx._support.inputs import counted, listing
from expfam_cvx._support.limits import require_memory
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Coordinates, Point, Sample
from expfam_cvx.expansion.gram import HELD_PATTERNS
from expfam_cvx.formulations.derived_dual import derived_dual
from expfam_cvx.losses import StatementLoss
from expfam_cvx.losses.stated_function import coordinates_for
from expfam_cvx.objectives import Expansion, Model, Objective, Program, Writer, is_trusted, name_of
from expfam_cvx.objectives.program import with_constraints
from expfam_cvx.problem import Problem, posed, require_problem, restated
from expfam_cvx.statements.broadcasting import written_by
from expfam_cvx.statements.canonical import Canonical
from expfam_cvx.statements.convexity import cvxpy_problem_of

FORMS = ("representer", "factored", "features", "loss", "dual")
COST_OF_A_VARIABLE = 30
"""In coefficients, for the slacks and cones that a variable or a margin brings."""
BYTES_OF_A_COEFFICIENT = 200
"""What cvxpy and a solver hold of it between them, in their several copies."""
MOST_CHECKED_PATTERNS = 1000
"""A kernel that has to be checked holds its whole matrix, whose rank is cheap up to this size."""
_VARIABLES: dict[str, Any] = {"representer": "alpha", "features": "theta"}


@dataclass(frozen=True, eq=False)
class Statement:
    """One form of a problem. `cvxpy_problem` is an ordinary, unsolved `cvxpy.Problem`."""

    problem: Problem
    form: str
    model: Expansion
    program: Program
    cvxpy_problem: cp.Problem
    _ties: tuple[cp.Constraint | None, ...] = ()
    """Where entries are variables, for each function the constraint whose multipliers are its a."""
    _read: Callable[[], Point] | None = None
    """A derived dual knows best how to read its own answer."""

    def __repr__(self) -> str:
        variables = ", ".join(f"{v.name()}{list(v.shape)}" for v in self.cvxpy_problem.variables())
        return f"<Statement: the {self.form} form of {self.problem.objective!r}, in {variables}>"


def forms(problem: Problem) -> tuple[str, ...]:
    """The names of the forms that apply to `problem`."""
    require_problem(problem)
    return tuple(form for form in FORMS if _obstacle(problem, form) is None)


def default_form(problem: Problem, canonical: Canonical | None = None) -> str:
    """The best conditioned of the small forms that the problem, or another statement, has."""
    canonical = canonical or _canonical(problem)
    features = (canonical.sample if canonical else posed(problem).sample).space.features
    if canonical and canonical.uses("alpha"):
        return "representer"
    if features is None:
        return "factored"
    # A user's dual may look at the entries of v, as a primal does at those of theta.
    sees_entries = canonical and (canonical.uses("theta") or canonical.written.minimize is None)
    return "features" if sees_entries or features.shape[1] < len(features) else "factored"


def formulate(problem: Problem, form: str | None = None) -> Statement:
    """State `problem` in cvxpy, without solving it."""
    problem = restated(problem)
    return in_form(problem, default_form(problem) if form is None else form)


def in_form(problem: Problem, form: str) -> Statement:
    """The same, by the reading of its objective that `problem` already has."""
    require_form(problem, form)
    objective = posed(problem).objective
    if form == "dual" and not objective.has_dual:
        return derive(problem)
    if form == "dual":  # it may make further functions too, which a first reading must find
        inner = posed(problem)
        reading = Canonical(inner.sample, objective.dual) if inner.loss.is_extended else None
        return state(problem, form, objective.dual, reading)
    if form == "loss":
        return state(problem, form, lambda model: _without_slacks(problem, model))
    return state(problem, form, objective.primal, _canonical(problem))


def require_form(problem: Problem, form: str) -> None:
    """Refuse a form that does not apply, with the reason."""
    if obstacle := _obstacle(problem, form):
        raise InputError(
            f"The form {form!r} does not apply: {obstacle}. Use {listing(forms(problem))}."
        )


def state(
    problem: Problem, form: str, write: Writer, canonical: Canonical | None = None
) -> Statement:
    """The statement that `write` makes in the variables of `form`.

    `canonical` is its abstract reading. Without one, it is trusted to use its margins only once.
    """
    _require_room(problem, form, canonical)
    model = _model(problem, form, canonical)
    program = canonical.written if canonical else written_by(write, model)
    is_primal = isinstance(program, Program) and program.minimize is not None
    if is_primal and (canonical or program.margin is None):
        program, ties = _over_named_margins(problem, model, write, canonical)
        return Statement(problem, form, model, program, cvxpy_problem_of(program), ties)
    if canonical:
        program = write(model)
    return Statement(problem, form, model, program, cvxpy_problem_of(program, model))


def _model(problem: Problem, form: str, canonical: Canonical | None) -> Expansion:
    sample = posed(problem).sample
    name = _VARIABLES.get(form, "u")
    is_users_dual = form == "dual" and not is_trusted(problem.objective, "dual")
    if is_users_dual and sample.space.features is not None:
        name = "theta"  # it may look at the entries of v
    if canonical is None:
        return Expansion(Coordinates(sample, name))
    further = [Expansion(coordinates_for(usage, name)) for usage in canonical.further]
    return Expansion(coordinates_for(canonical, name), canonical.has_scores, further)


def _over_named_margins(
    problem: Problem, model: Expansion, write: Writer, canonical: Canonical | None
) -> tuple[Program, tuple[cp.Constraint | None, ...]]:
    """Atoms expose no multiplier, so the margins become a variable, with a constraint that does."""
    tie, *of_further = (function.name_margins() for function in (model, *model.further))
    program = with_constraints(write(model), *of_further)
    is_free = program.margin is None
    program = replace(program, margin=tie) if is_free else with_constraints(program, tie)
    loss = posed(problem).loss
    is_problems_own = isinstance(loss, StatementLoss) and loss.canonical is canonical
    if is_problems_own and canonical and canonical.is_margin_apart:
        program, tie = _with_margin_apart(program, tie.args[0])
        return program, (tie, *(None for _ in of_further))  # `margin=` has no copies of theirs
    return program, (tie, *of_further)


def _with_margin_apart(program: Program, margins: cp.Variable) -> tuple[Program, cp.Constraint]:
    """`margin=` over a copy of the margins, and the tie on which it alone then pulls."""
    assert program.margin is not None
    copy = cp.Variable(margins.shape, name="M_of_margin")
    tie = copy == margins
    margin = program.margin.tree_copy({id(margins): copy})
    return with_constraints(replace(program, margin=margin), tie), tie


def derive(problem: Problem) -> Statement:
    """The dual that follows from the primal alone."""
    _require_room(problem, "dual")
    model = Expansion(posed(problem).statement_loss.coordinates)
    program, read = derived_dual(posed(problem).statement_loss, model)
    return Statement(problem, "dual", model, program, cvxpy_problem_of(program), (), read)


def n_coefficients(problem: Problem, form: str, canonical: Canonical | None = None) -> int:
    """About how many numbers the margins of a form hold: the problem's, or another statement's."""
    count = 0
    for sample in _samples(problem, canonical):
        layout = sample.space.layout
        scores_in_a_margin = min(2, layout.mixing.shape[1])
        count += layout.rivals.size * scores_in_a_margin * _n_functions(sample, form)
    return count


def extent(problem: Problem, canonical: Canonical | None = None) -> str:
    """What those numbers are about, for a message."""
    canonical = canonical or _stated(problem)
    parts = [f"{len(posed(problem).rows):,} points"]
    if canonical:
        n_points = sum(each.shape[0] - each.model.n_samples for each in canonical.functions)
        if n_points:
            parts.append(f"{counted(n_points, 'point')} of at(Z)")
        if canonical.further:
            parts.append(counted(len(canonical.further), "further function"))
    return " and ".join(parts)


def _samples(problem: Problem, canonical: Canonical | None) -> list[Sample]:
    canonical = canonical or _stated(problem)
    if canonical is None:
        return [posed(problem).sample]
    return [usage.sample for usage in canonical.functions if usage.is_used] or [canonical.sample]


def _stated(problem: Problem) -> Canonical | None:
    loss = posed(problem).loss
    return loss.canonical if isinstance(loss, StatementLoss) else None


def _n_functions(sample: Sample, form: str) -> int:
    """The number of terms in one score."""
    space = sample.space
    n_patterns = len(space.basis.diagonal)
    if form == "representer":
        return n_patterns
    if space.features is not None:
        return space.features.shape[1] if form == "features" else min(space.features.shape)
    most_at_hand = HELD_PATTERNS if sample.kernel.is_psd else MOST_CHECKED_PATTERNS
    return space.basis.factor.matrix.shape[1] if n_patterns <= most_at_hand else n_patterns


def _canonical(problem: Problem) -> Canonical | None:
    return None if is_trusted(problem.objective) else posed(problem).statement_loss.canonical


def _obstacle(problem: Problem, form: str) -> str | None:
    name = name_of(problem.objective)
    loss = posed(problem).loss
    canonical = _canonical(problem)
    if form not in FORMS:
        return "there is no such form"
    if form == "features" and loss.space.features is None:
        return f"the features of {problem.kernel!r} are unknown, infinite or too many"
    if form == "loss":
        has_loss = type(problem.objective).loss is not Objective.loss
        if not (has_loss and loss.has_slacks):
            return f"{name} has no slacks to eliminate"
    elif form != "dual" and canonical and canonical.uses("alpha", "theta"):
        own = default_form(problem)
        if form != own:
            return f"{name} uses model.{_VARIABLES[own]}, which is a variable of the {own} form"
    return None


def _require_room(problem: Problem, form: str, canonical: Canonical | None = None) -> None:
    inner = posed(problem)
    way_out = "Leave form and solver unset, so that the native method takes it."
    require_memory(
        BYTES_OF_A_COEFFICIENT * n_coefficients(problem, form, canonical),
        f"The {form} form on {extent(problem, canonical)}",
        "Use fewer points." if isinstance(inner.loss, StatementLoss) else way_out,
    )


def _without_slacks(problem: Problem, model: Model) -> Program:
    loss = posed(problem).loss
    write = posed(problem).objective.loss
    prior = model.squared_norm / (2 * loss.scale) if loss.scale else 0
    if loss.total is None:
        return Program(minimize=prior + write(model.margins, model.weights))
    return Program(
        minimize=prior - loss.total * model.rho + write(model.margins - model.rho, model.weights),
        subject_to=[model.rho >= 0] if loss.least_rho == 0 else [],
    )
