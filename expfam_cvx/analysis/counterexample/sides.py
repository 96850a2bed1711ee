"""One of the two formulations, and its proved optimum on a data set."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, Literal

from expfam_cvx.analysis.compare.lineup import program_of
from expfam_cvx.analysis.compare.unreadable import require_own_variables
from expfam_cvx.analysis.counterexample.dual_as_primal import dual_as_primal
from expfam_cvx.errors import InputError, NoOptimumError, NotCertifiedError, NotSeparableError
from expfam_cvx.kernels import Kernel, Precomputed
from expfam_cvx.objectives import Model, Objective, OneClass, Program, Writer, Written, is_trusted
from expfam_cvx.objectives.program import with_constraints
from expfam_cvx.predictor import Predictor
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Solution, in_floats, predictor_of
from expfam_cvx.solvers.exact import ExactSolution, exact
from expfam_cvx.solvers.exact.exact_optimum import exact_unguided
from expfam_cvx.solvers.exact.rational_problem import obstacle
from expfam_cvx.solvers.exact.rational_statement import RationalStatement, statement_obstacle
from expfam_cvx.solvers.solving import solve
from expfam_cvx.statements.canonical import Canonical

Number = Fraction | float
Kind = Literal["primal", "dual", "plain"]
"""A plain statement is wholly in variables of its own, so only its value has a known meaning."""

MOST_UNGUIDED = 60
"""Up to so many unknowns, pivoting from nothing is quicker than getting a guess from float64."""


@dataclass(frozen=True, eq=False, repr=False)
class Optimum:
    """One side's answer. Its numbers are Fractions, or else floats with a certificate."""

    name: str
    is_dual: bool
    """A statement in variables of its own counts as a dual if it is maximised."""
    value: Number | None
    """None if there is proved to be no optimum."""
    bounds: tuple[Number, Number] | None
    """The true value lies between them. In fractions they are equal."""
    reason: str
    """Why there is no optimum, if there is none."""
    _problem: Problem
    _solved: Solution | ExactSolution | None = None
    _kind: Kind = "primal"
    """Only for a "primal" are those two about the statement as it was given."""

    @property
    def solution(self) -> Solution | ExactSolution | None:
        """The whole answer of a primal in the model's variables."""
        return self._solved if self._kind == "primal" else None

    @property
    def dual_alpha(self) -> Any:
        """A primal's multipliers, or a dual's `model.a`, shaped as in a solution."""
        if self._solved is None or self._kind == "plain":
            return None
        if self._kind == "primal":
            return self._solved.dual_alpha
        layout = posed(self._problem).layout
        a = self._solved.variables["a"]
        return a[:, 0] if layout.is_flat else layout.widen(a)

    @property
    def _has_scores(self) -> bool:
        if self._solved is None or self._kind == "plain":
            return False
        if posed(self._problem).base_kernel.is_precomputed:  # as `_by_gram` leaves it
            return False
        return not self._predictor.why_no_scores

    @cached_property
    def _predictor(self) -> Predictor:
        predictor = predictor_of(in_floats(self._solved))
        return replace(predictor, why_no_scores=None) if self.is_dual else predictor

    def __repr__(self) -> str:
        return f"<Optimum of {self.name}: {'none' if self.value is None else self.value}>"


UNBOUNDED = "its objective improves without end"
INFEASIBLE = "its constraints cannot all be met"
UNATTAINED = "its objective keeps improving along a ray"
"""With cones, the value may have a finite limit there."""


@dataclass(frozen=True)
class Side:
    """An objective, or a function that writes a primal or a dual."""

    given: Objective | Writer
    name: str

    @property
    def is_built_in(self) -> bool:
        return isinstance(self.given, Objective) and is_trusted(self.given)

    @property
    def may_have_a_ridge(self) -> bool:
        """Whether it is the user's work, and not a built-in objective or its dual."""
        owner: Any = getattr(self.given, "__self__", self.given)
        is_ours = isinstance(owner, Objective) and is_trusted(owner) and is_trusted(owner, "dual")
        return not (is_ours and self.given in (owner, owner.primal, owner.dual))

    def write(self, model: Model) -> Any:
        _ = model.weights  # to ignore them is here a difference, and no reason for a refusal
        return program_of(self.given, model)

    def optimum(self, setting: Problem, must_predict: bool = False) -> Optimum:
        """On the data of `setting`, whose own objective only says how y is read."""
        if self.is_built_in:
            return optimum_of(setting.replace(objective=self.given), self.name)
        sample = posed(setting).sample
        reading = Canonical(sample, self.write)
        if not any(each.is_used for each in reading.functions):
            require_own_variables(reading)
            return _plain_optimum(reading.written, self.name)
        if not (reading.uses("a") or reading.reads("v")):
            return optimum_of(rewritten(setting, self._minimised, self.name), self.name)
        if reading.is_extended or set(reading.variables) != {"a"}:
            raise InputError(
                "A dual uses model.a, model.v and model.balance, and none of a primal's variables."
            )
        host = setting.replace(intercept=False, **({} if must_predict else _by_gram(setting)))
        write = partial(dual_as_primal, self._minimised, sample)
        return optimum_of(rewritten(host, write, self.name), self.name, "dual", is_dual=True)

    def _minimised(self, model: Model) -> Program:
        return _as_minimum(self.write(model))


def _as_minimum(program: Program) -> Program:
    """As in `compare`, a dual may be minimised, and a primal maximised, with the other sign."""
    if program.maximize is None:
        return program
    return replace(program, minimize=-program.maximize, maximize=None)


def _by_gram(setting: Problem) -> dict[str, Any]:
    """The Gram matrix in place of an irrational kernel, if it is one whole number throughout.

    So it is where all points coincide. A dual's v is then mostly 0, which floats seldom certify.
    """
    kernel = setting.kernel
    if not isinstance(kernel, Kernel) or kernel.is_rational or (setting.X[0] != setting.X).any():
        return {}
    gram = kernel(setting.X)
    return {} if (gram % 1).any() else {"X": gram, "kernel": Precomputed()}


def _plain_optimum(program: Program, name: str) -> Optimum:
    """The proofs are of statements about a function. So it gets one that is 0, at no cost."""

    def write(model: Model) -> Program:
        own: Any = _as_minimum(program)
        beside = Program(minimize=own.minimize + model.squared_norm, subject_to=own.constraints)
        return with_constraints(beside, model.margins == 0)

    host = Problem(OneClass(), [[1]])
    return optimum_of(rewritten(host, write, name), name, "plain", program.maximize is not None)


def rewritten(problem: Problem, write: Writer, name: str) -> Problem:
    """With another primal, which reads y in the same way."""

    def named(model: Model) -> Program:
        return write(model)

    named.__name__ = name
    task = problem.objective
    return problem.replace(objective=Written(named, task.labelled, task.regression))


def optimum_of(
    problem: Problem, name: str, kind: Kind = "primal", is_dual: bool = False
) -> Optimum:
    """That of a built-in objective, or of one that was `rewritten`.

    Raises:
        NotCertifiedError: nothing is proved, not even that there is an optimum.
    """
    loss = posed(problem).loss
    answer = partial(Optimum, name, is_dual, _problem=problem, _kind=kind)
    try:
        solved = _best_proved(problem)
    except NotSeparableError:
        return answer(None, None, INFEASIBLE)
    except NoOptimumError:
        has_cones = loss.is_likelihood or not (
            loss.is_closed_form or posed(problem).statement_loss.canonical.is_quadratic
        )
        return answer(None, None, UNATTAINED if has_cones else UNBOUNDED)
    value: Any = solved.value
    low = high = value
    if isinstance(solved, Solution):
        certificate = solved.certificate
        # `solve` returns a statement's best try. One that is precision limited has wider bounds.
        if certificate.status == "uncertified":
            raise NotCertifiedError(f"The best answer to {name} has no proof.")
        error = certificate.error * max(abs(value), abs(certificate.dual_value))
        low = min(value, certificate.dual_value) - error
        high = value + error
    if is_dual:
        return answer(0 - value, (0 - high, 0 - low), "", _solved=solved)
    return answer(value, (low, high), "", _solved=solved)


def _best_proved(problem: Problem) -> Solution | ExactSolution:
    """In fractions, unless there are none or they would be those of rounded coefficients."""
    if posed(problem).loss.is_closed_form:
        return solve(problem) if obstacle(problem) else exact(problem)
    if statement_obstacle(problem):
        return solve(problem)
    statement = RationalStatement(problem)
    if statement.written.n_rounded:
        return solve(problem)
    is_small = sum(statement.program.A.shape) <= MOST_UNGUIDED
    return exact_unguided(statement) if is_small else exact(problem)
