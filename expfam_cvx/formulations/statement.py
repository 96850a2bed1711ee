"""State a problem in cvxpy, in any of its forms."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import cvxpy as cp

from expfam_cvx._support.inputs import listing
from expfam_cvx._support.limits import require_memory
from expfam_cvx.errors import InputError
from expfam_cvx.objectives import Model, Program
from expfam_cvx.problem import Problem, require_problem
from expfam_cvx.spaces import Gram, Space
from expfam_cvx.spaces.gram import HELD_PATTERNS

FORMS = ("representer", "factored", "features", "loss", "dual")

Writer = Callable[[Model], Program]


@dataclass(frozen=True, eq=False)
class Statement:
    """One form of a problem. `cvxpy_problem` is an ordinary, unsolved `cvxpy.Problem`."""

    problem: Problem
    form: str
    model: Model
    program: Program
    cvxpy_problem: cp.Problem

    def __repr__(self) -> str:
        variables = ", ".join(f"{v.name()}{list(v.shape)}" for v in self.cvxpy_problem.variables())
        return f"<Statement: the {self.form} form of {self.problem.objective!r}, in {variables}>"


def forms(problem: Problem) -> tuple[str, ...]:
    """The names of the forms that apply to `problem`."""
    require_problem(problem)
    return tuple(form for form in FORMS if _obstacle(problem, form) is None)


def default_form(problem: Problem) -> str:
    """The best conditioned of the small forms."""
    features = problem.space.features
    return "features" if features is not None and features.shape[1] < len(features) else "factored"


def formulate(problem: Problem, form: str | None = None) -> Statement:
    """State `problem` in cvxpy, without solving it."""
    require_problem(problem)
    form = default_form(problem) if form is None else form
    require_form(problem, form)
    objective = problem.float_objective
    writers = {"dual": objective.dual, "loss": lambda model: _without_slacks(problem, model)}
    return state(problem, form, writers.get(form, objective.primal))


def require_form(problem: Problem, form: str) -> None:
    """Refuse a form that does not apply, with the reason."""
    if obstacle := _obstacle(problem, form):
        raise InputError(
            f"The form {form!r} does not apply: {obstacle}. Use {listing(forms(problem))}."
        )


def state(problem: Problem, form: str, write: Writer) -> Statement:
    """The statement that `write` makes in the variables of `form`."""
    _require_room(problem, form)
    model = _model(problem, form)
    program = write(model)
    if not isinstance(program, Program):
        raise InputError(f"A statement must return a Program, not {type(program).__name__}.")
    if program.maximize is not None:
        goal: cp.Maximize | cp.Minimize = cp.Maximize(program.maximize)
    else:
        if program.margin is None:
            # Atoms expose no multiplier, so the margins become a variable with a constraint.
            tie = model.name_margins()
            program = replace(write(model), margin=tie)
        goal = cp.Minimize(program.minimize)
    cvxpy_problem = cp.Problem(goal, list(program.constraints))
    if not cvxpy_problem.is_dcp():
        raise InputError("The statement breaks cvxpy's rules for convex programs (DCP).")
    return Statement(problem, form, model, program, cvxpy_problem)


def n_coefficients(problem: Problem, form: str) -> int:
    """About how many numbers the margins of a form hold."""
    (m, rivals), features = problem.layout.shape, problem.space.features
    width = len(problem.space.basis.diagonal)
    if form != "representer" and features is not None:
        width = min(features.shape)
    elif form != "representer" and width <= (HELD_PATTERNS if problem.base_kernel.is_psd else 1000):
        width = problem.space.basis.factor.matrix.shape[1]  # K is at hand, and may have low rank
    return m * rivals * width * min(2, problem.layout.mixing.shape[1])


def _obstacle(problem: Problem, form: str) -> str | None:
    name, structure = type(problem.objective).__name__, problem.structure
    if form not in FORMS:
        return "there is no such form"
    if form == "features" and problem.space.features is None:
        return f"the features of {problem.kernel!r} are unknown, infinite or too many"
    if form == "loss" and not (structure and structure.has_slacks):
        return f"{name} has no slacks to eliminate"
    if form == "dual" and not problem.objective.has_dual:
        return f"{name} states no dual"
    return None


def _require_room(problem: Problem, form: str) -> None:
    # cvxpy and a solver hold about 200 bytes for each coefficient.
    require_memory(
        200 * n_coefficients(problem, form),
        f"The {form} form on {len(problem.rows):,} rows",
        "Leave form and solver unset, so that the native method takes it.",
    )


def _model(problem: Problem, form: str) -> Model:
    space = problem.space
    if form == "representer":
        basis = space.basis
        if not isinstance(basis, Gram):
            basis = Gram(problem.base_kernel, problem.patterns)
        uncentred = Space(basis, space.layout, space.has_intercept)
        return Model(uncentred, problem.weights, basis.factor.matrix, "alpha", basis.matrix)
    if form == "features" and space.features is not None:
        return Model(space, problem.weights, space.features, "theta")
    return Model(space, problem.weights, space.basis.factor.matrix, "u")


def _without_slacks(problem: Problem, model: Model) -> Program:
    structure, loss = problem.structure, problem.float_objective.loss
    assert structure is not None
    assert structure.scale is not None
    prior = model.squared_norm / (2 * structure.scale)
    if structure.total is None:
        return Program(minimize=prior + loss(model.margins, model.weights))
    return Program(
        minimize=prior
        - structure.total * model.rho
        + loss(model.margins - model.rho, model.weights),
        subject_to=[model.rho >= 0] if structure.total_is_floor else [],
    )
