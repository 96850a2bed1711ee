"""A problem in which some numbers are germs."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import numpy as np

from expfam_cvx._support.inputs import map_numbers
from expfam_cvx.analysis.formulas.changes import changed
from expfam_cvx.analysis.parameter import with_values
from expfam_cvx.errors import InputError, TooLargeError
from expfam_cvx.expansion import Sample
from expfam_cvx.kernels import Kernel
from expfam_cvx.objectives import Objective
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.notation import TEXTBOOK
from expfam_cvx.solvers.exact.arithmetic import Numbers, as_fmpqs
from expfam_cvx.solvers.exact.germs import Letter, degree_of, evaluated, finite
from expfam_cvx.solvers.exact.rational_problem import RationalProblem
from expfam_cvx.solvers.exact.typed_numbers import typed_number

MOST_DEGREE = 12
"""Of a formula that is given, and of the kernel's values. The answer's is many times as high."""


@dataclass(frozen=True, eq=False)
class Lettering:
    """What has the letter in it. All else, and all shapes and labels, are those of `problem`."""

    problem: Problem
    letter: Letter
    of_objective: Mapping[str, Any]
    of_kernel: Mapping[str, Any]
    tables: Mapping[str, Numbers]
    """Any of "X", "y" and "sample_weight", in Fractions and germs."""

    def objective(self, of: Objective) -> Objective:
        """With its changes. It is made anew at each place, so that its own checks are run there."""
        return with_values(of, self.of_objective)

    def at(self, value: Fraction) -> Problem:
        """With plain numbers in place of the germs."""
        germs = {**self.of_objective, **self.of_kernel, **self.tables}
        there = np.frompyfunc(partial(evaluated, value=value), 1, 1)
        return changed(self.problem, {name: there(each) for name, each in germs.items()})

    def require_defined(self) -> None:
        """Refuse a place at which a change has a pole, or a weight is not positive."""
        for changes in (self.of_objective, self.of_kernel, self.tables):
            for value in changes.values():
                finite(np.array(value, dtype=object))
        if "sample_weight" in self.tables:
            for row in posed(self.problem).rows:
                if (weight := self.tables["sample_weight"][row]) <= 0:
                    point = TEXTBOOK.points([row])
                    raise InputError(f"The weight of {point} is {weight}, and must be positive.")

    @cached_property
    def typed_kernel(self) -> Kernel | None:
        """Before its changes."""
        return RationalProblem(self.problem).kernel


class LetteredProblem(RationalProblem):
    """The data of the model or of a further function, with the germs in their places."""

    def __init__(
        self, lettering: Lettering, problem: Problem, sample: Sample | None = None
    ) -> None:
        super().__init__(problem, sample)
        self._lettering = lettering
        of_problem = posed(problem).sample
        self._is_model = self.sample.of_data is of_problem
        self._has_the_rows = self.sample.reader is of_problem.reader
        """False for a further function with an X of its own."""
        self._data_rows = of_problem.rows
        if self._is_model and "sample_weight" in lettering.tables:
            weights = lettering.tables["sample_weight"][self._data_rows]
            self.weights[: len(weights)] = as_fmpqs(weights)

    @cached_property
    def objective(self) -> Objective:
        return self._lettering.objective(super().objective)

    @cached_property
    def kernel(self) -> Kernel | None:
        if not self._is_model:
            return super().kernel
        changed = with_values(self._lettering.typed_kernel, self._lettering.of_kernel)
        return map_numbers(changed, typed_number)

    @cached_property
    def gram(self) -> Numbers:
        gram = super().gram
        require_low("The kernel matrix", degree_of(gram))
        return gram

    @cached_property
    def points(self) -> Numbers:
        points = super().points.copy()
        if self._has_the_rows and "X" in self._lettering.tables:
            X = self._lettering.tables["X"][self._data_rows]
            points[: len(X)] = X[:, self._data_rows] if self.is_precomputed else X
        return points

    @cached_property
    def targets(self) -> Numbers:
        if self._is_model and "y" in self._lettering.tables:
            return as_fmpqs(self._lettering.tables["y"])
        return super().targets

    def _parameter(self, value: float) -> Fraction:
        """That of a further function, whose kernel is resolved again for any new data."""
        is_moving = self._lettering.tables.keys() & {"X", "sample_weight"}
        if is_moving and self._is_scaled(value):
            raise InputError(
                'A further function seems to have gamma="scale", which would vary with the letter. '
                "Give its gamma as a Fraction."
            )
        return super()._parameter(value)


def require_low(name: str, degree: int) -> None:
    if degree > MOST_DEGREE:
        raise TooLargeError(
            f"{name} is of degree {degree} in the letter, and {MOST_DEGREE} is the most."
        )
