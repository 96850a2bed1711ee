"""A problem's primal, stated on bare variables and with its parameters left as letters."""

import contextlib
import copy
import numbers
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cvxpy as cp

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.sparse import dense
from expfam_cvx._support.warning import warnings_as_errors
from expfam_cvx.course.derivation.algebra import AGREEMENT
from expfam_cvx.course.derivation.counts import with_one_more
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Sample
from expfam_cvx.objectives import EnclosingBall, Model, Program, name_of
from expfam_cvx.objectives.model import functions_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.statements.agreement import are_alike
from expfam_cvx.statements.canonical import Canonical


class Bare(Model):
    """A model in which |theta|, the scores of several classes and each `at(Z)` are variables."""

    def __init__(self, sample: Sample) -> None:
        super().__init__(sample)
        self.sample = sample
        self.norm = cp.Variable(name="norm")
        self.squared_norm = cp.sum_squares(self.norm)
        self._tables: dict[bytes, tuple[Floats, cp.Variable]] = {}

    @property
    def tables(self) -> list[tuple[Floats, cp.Variable]]:
        """Each Z that `at` was given, with its scores."""
        return list(self._tables.values())

    def at(self, Z: Any) -> cp.Expression:
        points = dense(self.sample.reader.rows(Z)) + 0.0  # -0.0 is the same point as 0.0
        per_class = () if self._layout.is_flat else (self._layout.n_classes,)
        scores = cp.Variable((len(points), *per_class))
        return self._tables.setdefault(points.tobytes(), (points, scores))[1]

    def _function(self, kernel: Any, X: Any, intercept: bool) -> Model:
        return Bare(super()._function(kernel, X, intercept)._sample)

    @cached_property
    def scores(self) -> cp.Expression:
        scores = super().scores
        return scores if self._layout.is_flat else cp.Variable(scores.shape, name="scores")

    @cached_property
    def squared_distances(self) -> cp.Variable:
        """|phi(x_i) - theta|^2, for a ball around theta."""
        return cp.Variable(self.n_samples)

    @cached_property
    def squared_radius(self) -> cp.Variable:
        return cp.Variable()


def _about_a_centre(ball: Any, model: Bare) -> Program:
    """The ball as Tax and Duin state it. Its `primal` has rho = (|c|^2 - R^2)/2, to be linear."""
    xi = cp.Variable(model.n_samples, name="xi")
    shares = model.weights / model.weights.sum()
    return Program(
        minimize=model.squared_radius + shares @ xi / ball.nu,
        subject_to=[model.squared_distances <= model.squared_radius + xi, xi >= 0],
    )


@dataclass(frozen=True)
class Stated:
    model: Bare
    program: Program
    canonical: Canonical
    """The statement as `solve` reads it."""
    larger: "Stated | None" = None
    """The same with one point more, if it can be read so."""

    @cached_property
    def problem(self) -> cp.Problem:
        return cp.Problem(cp.Minimize(self.program.minimize), self.program.constraints)

    @property
    def functions(self) -> list[Any]:
        return functions_of(self.model)

    @property
    def variable_names(self) -> dict[int, str]:
        """The keys of `Solution.variables`, by id. Both readings make them in the same order."""
        made = [each for function in self.functions for each in vars(function).values()]
        made += [scores for function in self.functions for _, scores in function.tables]
        of_model = {each.id for each in made if isinstance(each, cp.Variable)}
        own = sorted(each.id for each in self.problem.variables() if each.id not in of_model)
        return dict(zip(own, self.canonical.named_variables, strict=True))


def in_numbers(problem: Problem) -> Stated:
    canonical = Canonical(posed(problem).sample, posed(problem).objective.primal)
    if canonical.written.minimize is None or canonical.uses("a"):
        raise InputError("A primal returns Program(minimize=...), and does not use model.a.")
    canonical.require_weights(name_of(problem.objective))
    return _stated(problem, {}, canonical, posed(problem).sample)


def in_letters(problem: Problem, plain: Stated) -> Stated:
    """With a cvxpy Parameter for each number of the objective that can be one."""
    sample = posed(problem).sample
    best = plain
    kept = dict[str, float]()
    for name, value in getattr(posed(problem).objective, "__dict__", {}).items():
        if isinstance(value, numbers.Real) and not isinstance(value, bool):
            try:
                with warnings_as_errors():
                    trial = _stated(problem, kept | {name: float(value)}, plain.canonical, sample)
                    # NumPy and cvxpy differ on some operators, such as * between arrays.
                    is_same = are_alike(trial.problem, plain.problem, AGREEMENT)
            except Exception:  # the user's code needs a number there, as np.sqrt(self.C) does
                continue
            if is_same:
                best = trial
                kept[name] = float(value)
    # The user's code may hold arrays of its own, which fit only these points.
    with contextlib.suppress(Exception), warnings_as_errors():
        return replace(best, larger=_stated(problem, kept, plain.canonical, with_one_more(sample)))
    return best


def _stated(
    problem: Problem, parameters: dict[str, float], canonical: Canonical, sample: Sample
) -> Stated:
    model = Bare(sample)
    objective = copy.copy(posed(problem).objective)
    for name, value in parameters.items():
        vars(objective)[name] = cp.Parameter(name=name, value=value, nonneg=value >= 0)
    if type(objective).primal is EnclosingBall.primal and is_ball(problem):
        return Stated(model, _about_a_centre(objective, model), canonical)
    return Stated(model, objective.primal(model), canonical)
