"""A statement with no kernel in it: what it uses, and its cone program."""

from functools import cache, cached_property, partial
from typing import Any

import cvxpy as cp
import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.named import Named
from expfam_cvx._support.sparse import dense
from expfam_cvx.cones.cone_program import Pair
from expfam_cvx.cones.kinds import Nonnegative
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Sample
from expfam_cvx.objectives import Model, Program, Writer
from expfam_cvx.objectives.model import close, functions_of
from expfam_cvx.objectives.program import named_constraints
from expfam_cvx.statements.broadcasting import written_by
from expfam_cvx.statements.compiling import Compiled
from expfam_cvx.statements.conditions import conditions_of
from expfam_cvx.statements.convexity import cvxpy_problem_of, with_arguments
from expfam_cvx.statements.decision import Decision, digest_of
from expfam_cvx.statements.gains import Gains
from expfam_cvx.statements.printing import as_typed
from expfam_cvx.statements.usage import Usage


class Canonical(Usage):
    """A statement over an abstract `Model`, in which the margins, theta and so on are unrelated.

    As the model is the first of its functions, so this is the `Usage` of the first.
    """

    def __init__(self, sample: Sample, write: Writer) -> None:
        model = Model(sample)
        self._is_weighted = np.any(sample.weights != 1)
        self.written = written = written_by(write, model)
        close(model)
        problem = _with_squared_norms(cvxpy_problem_of(written, model), model)
        self.decision = Decision(written.decision, model, problem) if written.decision else None
        present = {variable.id for variable in problem.variables()}
        self.problem, copies = _with_margin_apart(problem, written, model)
        compiled = cache(partial(_compiled, self.problem))
        super().__init__(model, present, compiled)
        self.variables |= copies
        self.further = [Usage(each, present, compiled) for each in functions_of(model)[1:]]
        self.conditions = conditions_of(self.problem)
        self.parameters = {id(each): np.copy(each.value) for each in self.problem.parameters()}
        """Their values now. They may have others by the time that an old solution is looked at."""

    @property
    def functions(self) -> list[Usage]:
        return [self, *self.further]

    @property
    def is_extended(self) -> bool:
        """Whether it speaks of more than one function at the training rows."""
        return bool(self.further) or self.shape[0] > self.model.n_samples

    @cached_property
    def digest(self) -> str:
        """Of what a solution reads from it again: each function's points, and the decision."""
        functions = [(usage.shape, b"".join(usage.model._places)) for usage in self.functions]
        return digest_of([functions, self.decision and self.decision.digest])

    @property
    def is_quadratic(self) -> bool:
        """Whether it stays a quadratic or a linear program once the kernels are in it."""
        has_cones = any(usage.precision is None for usage in self.functions)
        return self.program.is_quadratic and not has_cones

    @property
    def own_variables(self) -> list[Any]:
        """Those that the statement made itself, in the order of their making."""
        of_functions = {
            each.id
            for usage in self.functions
            for each in (*usage.variables.values(), *usage.at_points)
        }
        own = [each for each in self.problem.variables() if each.id not in of_functions]
        return sorted(own, key=lambda each: each.id)

    @cached_property
    def named_variables(self) -> dict[str, Any]:
        """`own_variables` by name. cvxpy's own names change from run to run, so are not used."""
        named = {}
        n_unnamed = 0
        for variable in self.own_variables:
            name = variable.name()
            if name == f"var{variable.id}":
                n_unnamed += 1
                name = f"unnamed {n_unnamed}"
            if name in named or name in named_constraints(self.written):
                kinds = "two variables" if name in named else "a variable and a constraint"
                raise InputError(f"The statement has {kinds} called {name!r}. Rename one.")
            named[name] = variable
        return named

    @cached_property
    def gains(self) -> Gains:
        """How `margin=` weighs the margins. Without one, or where it has no factors, by 1."""
        constraint = self.written.margin
        prefix = "named " * self.is_margin_apart
        is_affine = constraint is not None and all(each.is_affine() for each in constraint.args)
        if not (is_affine and self.uses(prefix + "margins")):
            return Gains(np.ones(self.shape))
        plain = Gains(np.ones((self.model.n_samples, self.shape[1])))
        names = filter(self.uses, (prefix + "margins", prefix + "scores"))
        on_margins, *on_own = (self.program.A[:, self.columns(name).ravel()] for name in names)
        found = Gains.of(plain, self.program.is_equation, -on_margins, *(-each for each in on_own))
        return found.with_rows(self.shape[0])

    def places_of(self, variable: Any) -> Indices:
        """The same for any variable, flat. A symmetric or sparse one has fewer than its entries."""
        compiled = self._compiled()
        parts = compiled.stand_ins.get(variable.id, [variable.id])  # a complex one has two
        firsts = [compiled.columns[each] for each in parts if each in compiled.columns]
        places = [first + np.arange(self.variable_sizes[first]) for first in firsts]
        return np.concatenate([np.zeros(0, np.intp), *places])

    @cached_property
    def typed_places(self) -> Indices:
        """Those of all the statement's variables. The rest of x stands for its atoms."""
        return np.concatenate([self.places_of(each) for each in self.problem.variables()])

    @cached_property
    def variable_sizes(self) -> Indices:
        """For each entry of x, the size of the variable that it is part of."""
        sizes = np.diff([*sorted(self._compiled().columns.values()), len(self.program.q)])
        return sizes.repeat(sizes)

    def require_weights(self, name: str) -> None:
        """Refuse weights that the statement of this name would ignore."""
        if self._is_weighted and not (self.reads("weights") or self._ignores_repeats()):
            raise InputError(
                f"The rows have weights, and {name} does not use model.weights, so they would be "
                "ignored. Weigh each row's loss: write cp.sum(model.weights @ losses) in place of "
                "cp.sum(losses). Class weights are part of them."
            )

    def _ignores_repeats(self) -> bool:
        """Whether a repeated row only repeats its constraints, as in a hard margin."""
        if self.is_extended or self.uses("alpha", "scores") or not self.uses("margins"):
            return False
        program = self.program
        names = filter(self.uses, ("margins", "named margins"))
        margins = np.concatenate([self.columns(name).ravel() for name in names])
        counts = np.diff(program.A[:, margins].indptr)
        is_alone = (counts == 1) & program.rows_in(Nonnegative)
        has_cost = program.q[margins].any() or program.P[margins].nnz
        # A variable that only one row of the data meets is its slack, and a repeat has another.
        m, rivals = self.model.shape
        by_data_row = sp.eye_array(m, format="csr")[np.arange(len(margins)) // rivals % m]
        met = abs(program.A).T @ abs(program.A[:, margins]) @ by_data_row
        is_slack = np.diff(sp.csr_array(met).indptr) == 1
        is_slack[margins] = False
        return bool(is_alone[counts > 0].all() and not is_slack.any() and not has_cost)

    def read(self, pair: Pair) -> tuple[dict[Any, Floats], dict[int, Any]]:
        """The value of each variable, and the multipliers under each constraint's id."""
        solution = self._compiled().solution(pair)
        values = {
            id(each): np.reshape(dense(solution.primal_vars[each.id]), each.shape, order="F")
            for each in self.problem.variables()
        }
        return values, solution.dual_vars

    def named(self, pair: Pair) -> tuple[Named, Named]:
        """The statement's own variables, and the multipliers of its named constraints."""
        values, multipliers = self.read(pair)
        variables = {name: values[id(each)] + 0.0 for name, each in self.named_variables.items()}
        of_constraints = {
            name: _shaped(multipliers[each.id], each) + 0.0  # adding 0.0 turns -0.0 into 0.0
            for name, each in named_constraints(self.written).items()
        }
        return Named("variable", variables), Named("constraint", of_constraints)

    def unpack(self, pair: Pair, of_functions: dict[int, Floats]) -> None:
        """Give the statement's variables and constraints their values, as cvxpy would."""
        values, multipliers = self.read(pair)
        values |= of_functions
        for variable in self.problem.variables():
            variable.save_value(np.copy(values[id(variable)]))
        for constraint in self.written.constraints:
            if constraint.id in multipliers:
                constraint.save_dual_value(np.copy(multipliers[constraint.id]))


def has(part: Any, variable: Any) -> bool:
    return any(each is variable for each in part.variables())


def _compiled(problem: cp.Problem) -> Compiled:
    try:
        compiled = Compiled(problem)
    except (cp.error.ParameterError, ValueError) as error:
        raise InputError(f"cvxpy cannot read the statement: {error}") from None
    if not np.isfinite(compiled.program.b).all():
        raise InputError("The statement has an infinite bound. Leave that constraint out.")
    return compiled


def _shaped(multipliers: Any, constraint: Any) -> Floats:
    """Like the constraint. Those of a cone with several arguments stay one flat list."""
    if np.size(multipliers) != np.prod(constraint.shape):
        return np.ravel(multipliers)
    return np.reshape(multipliers, constraint.shape, order="F")


def _with_squared_norms(problem: cp.Problem, model: Model) -> cp.Problem:
    """With `squared_norm` for each square of a `norm`, which keeps a quadratic program one."""
    owners = {id(each.norm): each for each in functions_of(model) if "norm" in vars(each)}
    if not owners:
        return problem

    def rewritten(node: Any) -> Any:
        if isinstance(node, cp.Power) and id(node.args[0]) in owners and node.p.value == 2:
            return owners[id(node.args[0])].squared_norm
        return with_arguments(node, [rewritten(each) for each in node.args])

    return cp.Problem(rewritten(problem.objective), [*map(rewritten, problem.constraints)])


def _with_margin_apart(
    problem: cp.Problem, written: Program, model: Model
) -> tuple[cp.Problem, dict[str, cp.Variable]]:
    """Where other terms pull on the margins too, `margin=` gets copies, which come by name."""
    if written.margin is None or written.minimize is None:
        return problem, {}
    named, *others = problem.constraints
    held: dict[str, Any] = {
        "margins": vars(model).get("margins"),
        "scores": vars(model).get("_own_scores"),
    }
    within = {name: each for name, each in held.items() if has(named, each)}
    if not within:
        raise InputError(
            "margin= takes a constraint on model.margins, model.f or model.scores, and "
            f"{as_typed(written.margin, model)} is none. Put it in subject_to."
        )
    rest = problem.objective, *others
    if not any(has(part, each) for part in rest for each in held.values()):
        return problem, {}
    copies = {id(each): cp.Variable(each.shape) for each in within.values()}
    # These say nothing. They keep the originals in the program, which ties the copies to them.
    kept = [0 * cp.sum(each) for each in within.values()]
    goal = cp.Minimize(sum(kept, problem.objective.expr))
    by_name = {f"named {name}": copies[id(each)] for name, each in within.items()}
    return cp.Problem(goal, [named.tree_copy(copies), *others]), by_name
