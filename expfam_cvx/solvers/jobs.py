"""What the dispatcher works on: a convex program, the facts that choose its method, and its tries.

A `Job` is any program in cvxpy whose answers can be refined and certified, as those of topics/ are.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from expfam_cvx._support.rounding import is_usable
from expfam_cvx.certificate import Certificate
from expfam_cvx.cones.balancing import Balanced
from expfam_cvx.cones.cone_program import ConeProgram, Pair
from expfam_cvx.cones.substitution import Substituted
from expfam_cvx.expansion import CodedLayout, Point
from expfam_cvx.expansion.space_choice import is_wide
from expfam_cvx.formulations import Statement, default_form
from expfam_cvx.formulations.in_cvxpy import in_form
from expfam_cvx.losses import ClosedForm, Hinge, Smooth, StatementLoss
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import NATIVE, Attempt, Solution
from expfam_cvx.solvers import backends, cone_adapter, refinement
from expfam_cvx.solvers.certifying import Judge
from expfam_cvx.solvers.existence import require_solvable
from expfam_cvx.solvers.monitor import Monitor
from expfam_cvx.solvers.read_back import read_point
from expfam_cvx.solvers.warm_start import warm_point

LEAST_SUBSTITUTED = 5000
"""In a program with fewer coefficients, substituting for the links costs more than it saves."""


class Proposal(NamedTuple):
    """What a method's run leaves."""

    words: list[str]
    """How it went, for the record."""
    numbers: Any = None
    """What is to be refined, if anything."""


class Answer(NamedTuple):
    point: Any
    certificate: Certificate
    attempts: tuple[Attempt, ...]
    """Every try up to the one that gave it."""


class Job(ABC):
    """One search for a proved optimum."""

    def __init__(self, monitor: Monitor, attempts: list[Attempt]) -> None:
        self.monitor = monitor
        self.attempts = attempts
        self.latest: Answer | None = None
        """What the last try gave."""
        self._n_earlier = len(attempts)

    @property
    @abstractmethod
    def statement(self) -> cp.Problem | ConeProgram:
        """What the cvxpy solvers are given."""

    @abstractmethod
    def run(self, solver: str) -> Proposal:
        """Hand the statement to a cvxpy solver."""

    @abstractmethod
    def refine(self, numbers: Any, solver: str) -> Any:
        """From what that solver left to the optimum's last digits."""

    @abstractmethod
    def certify(self, point: Any) -> Certificate:
        """The certificate of any point, for this job's own program."""

    @abstractmethod
    def form_for(self, solver: str) -> str:
        """The name of the form in which a solver works."""

    @cached_property
    def kind(self) -> str:
        return backends.kind_of(self.statement)

    @property
    def is_quadratic(self) -> bool:
        return self.kind == backends.QUADRATIC

    @cached_property
    def capable_solvers(self) -> list[str]:
        return backends.capable(self.statement)

    @property
    def setback(self) -> str:
        """Why the first choice of solver has not settled it."""
        if len(self.attempts) > self._n_earlier:
            return f"{self.attempts[-1].solver} gave no proof"
        if self.is_quadratic or "ECOS" in backends.installed():
            return "no earlier solver can take it"
        return "ECOS is not installed"

    def is_content_with(self, answer: Answer) -> bool:
        return is_settled(answer.certificate)

    def after_failure(self) -> None:
        """A chance to prove that there is no optimum, before another method is tried."""
        return


@dataclass(frozen=True)
class Options:
    """Those of `solve`, once they are checked."""

    form: str | None = None
    solver: str | None = None
    refine: bool = True
    start: Solution | None = None
    is_one_of_many: bool = False
    """Whether other solves will share the time that compiled code takes to load."""


class ProblemJob(Job):
    """A `Problem`, which the cvxpy solvers get in one of its forms."""

    def __init__(
        self, problem: Problem, options: Options, monitor: Monitor, attempts: list[Attempt]
    ) -> None:
        super().__init__(monitor, attempts)
        self.problem = problem
        self.loss = loss = posed(problem).loss
        self.judge = Judge(loss)
        self._options = options
        self.solver = options.solver
        self.is_warm = options.start is not None
        self.is_one_of_many = options.is_one_of_many
        self.may_go_native = isinstance(loss, ClosedForm) and options.refine and not options.form
        """The native methods need a closed form, always refine, and have a form of their own."""
        if options.start is not None:
            self.start = warm_point(problem, options.start)
        self._units = [Balanced.of, Balanced.as_written] if isinstance(loss, StatementLoss) else []

        space = loss.space
        self.is_hinge: bool = isinstance(loss, Hinge)
        self.is_smooth: bool = isinstance(loss, Smooth)
        self.n_rows, self.n_rivals = loss.layout.shape
        self.is_joint: bool = not isinstance(loss.layout, CodedLayout)
        """Whether the features are of a point and a label together."""
        self.is_sparse: bool = space.is_sparse and not self.is_joint
        self.is_wide: bool = is_wide(space) and not space.is_sparse
        """Whether the features are dense, outnumber the rows, and are slow to factor."""

    @property
    def n_weights(self) -> int | None:
        """The unknowns in theta, if the features are explicit."""
        features = self.loss.space.features
        return None if features is None else features.shape[1] * self.loss.layout.axes.shape[1]

    @property
    def has_prior(self) -> bool:
        return bool(self.loss.scale)

    @property
    def has_one_cap(self) -> bool:
        """Whether the multipliers are capped by entry or by row, and not by both."""
        assert isinstance(self.loss, ClosedForm)
        return None in (self.loss.row_price, self.loss.entry_price)

    @property
    def asks_alike(self) -> bool:
        """Whether every row is asked for the same margin."""
        assert isinstance(self.loss, ClosedForm)
        return not np.ndim(self.loss.linear)

    @cached_property
    def start(self) -> Point:
        """Where a native method begins. One that gives up may leave a better place to the next."""
        return self.loss.origin()

    def start_from_zero(self) -> None:
        self.start = self.loss.origin()

    @cached_property
    def form(self) -> str:
        return self._options.form or default_form(self.problem)

    def form_for(self, solver: str) -> str:
        return str(native_form(self.problem)) if solver == NATIVE else self.form

    @property
    def statement(self) -> cp.Problem | ConeProgram:
        return self._stated.cvxpy_problem

    @cached_property
    def _stated(self) -> Statement:
        return in_form(self.problem, self.form)

    def run(self, solver: str) -> Proposal:
        self.monitor.report(solver)
        is_refined = self._options.refine
        word = backends.run(
            self._stated.cvxpy_problem, solver, tight=not is_refined, seconds=self.monitor.remaining
        ).word
        point = read_point(self._stated) if word in cp.settings.SOLUTION_PRESENT else None
        if point is None or not is_usable(point.a, point.theta):
            return Proposal([word, "no answer"])
        return Proposal([word, "refined"] if is_refined else [word], point)

    def refine(self, numbers: Any, solver: str) -> Point:
        if not self._options.refine:
            return self.judge.completed(numbers)
        return refinement.refine(self.loss, numbers, self.monitor, self.judge)

    def certify(self, point: Point) -> Certificate:
        for each in point.functions:
            numbers = np.concatenate([each.a, each.alpha, each.theta, each.b, each.rho], axis=None)
            if not np.isfinite(numbers).all():
                raise FloatingPointError("it overflowed")
        return self.judge(point)

    def is_content_with(self, answer: Answer) -> bool:
        """Unrefined numbers are seldom proved, so for those the solver's own word will do."""
        is_called_optimal = answer.attempts[-1].outcome.startswith(f"{cp.OPTIMAL},")
        return is_settled(answer.certificate) or (is_called_optimal and not self._options.refine)

    def after_failure(self) -> None:
        """For a statement that search costs as much as a solve, so it has waited until now."""
        if self._units:
            require_solvable(self.problem, self._units.pop(0))


class StatementJob(ProblemJob):
    """A user's statement with nothing named, which the solvers get as it is compiled already.

    Compiling it once more, in a form, would take as long as solving a small problem does.
    """

    loss: StatementLoss

    @property
    def statement(self) -> ConeProgram:
        return self.loss.tied.program

    def run(self, solver: str, is_balanced: bool = False) -> Proposal:
        self.monitor.report(solver)
        tied = self.loss.tied
        is_first = len(self.attempts) == self._n_earlier
        scaled: Balanced | Substituted
        if is_balanced:
            scaled = tied.balanced
        elif is_first and tied.program.A.nnz >= LEAST_SUBSTITUTED:
            scaled = tied.substituted()  # it is quicker, but a later try has the links' digits
        else:
            scaled = Balanced.as_written(tied.program)
        found = cone_adapter.run(scaled.program, solver, seconds=self.monitor.remaining)
        # Even a solver that gave up may have come near enough for the refinement.
        if found.pair is None or found.word in cp.settings.INF_OR_UNB:
            return Proposal([found.word, "no answer"])
        return Proposal([found.word, "refined"], (scaled, found.pair_of(scaled.program)))

    def refine(self, numbers: tuple[Balanced | Substituted, Pair], solver: str) -> Point:
        is_last = solver == "CLARABEL"  # no better start will come, so more steps are spent on it
        return refinement.refine_pair(*numbers, self.monitor, self.judge, is_last)


def job_for(
    problem: Problem, options: Options, monitor: Monitor, attempts: list[Attempt]
) -> ProblemJob:
    is_default = options.refine and options.form is None and options.solver is None
    is_statement = isinstance(posed(problem).loss, StatementLoss)
    kind = StatementJob if is_statement and is_default else ProblemJob
    return kind(problem, options, monitor, attempts)


def native_form(problem: Problem) -> str | None:
    """The form in whose variables the native methods work; None if they do not apply."""
    loss = posed(problem).loss
    if not isinstance(loss, ClosedForm):
        return None
    if isinstance(loss, Hinge):
        return "dual"
    return "representer" if loss.space.features is None else "features"


def is_settled(certificate: Certificate) -> bool:
    """Whether another method could not do better: all that is left of the gap may be rounding."""
    if certificate.status == "precision_limited":
        return certificate.gap <= certificate.rounding
    return certificate.status == "certified"
