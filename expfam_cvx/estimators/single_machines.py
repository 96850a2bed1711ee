"""OneClassSVM and SVR: the drop-in estimators that have no classes, and so solve one problem."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.threads import blas_threads
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import InputError
from expfam_cvx.estimators.sklearn_internals import DropIn, Machine, Support, original
from expfam_cvx.objectives import EpsilonTube, OneClass
from expfam_cvx.problem import Problem, with_columns
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.advice import wide_tube
from expfam_cvx.solvers.solving import solve_many

HARD_TUBE_LADDER = 100.0 ** np.arange(8)
"""The values of C that stand for infinity, per unit of the targets. Beyond, float64 gives out."""


class _SingleMachine(DropIn):
    def _machine(self, X: Any, y: Floats, weights: Floats) -> Machine:
        raise NotImplementedError

    def _train(
        self, X: Any, y: Floats, weights: Floats, seed: int
    ) -> tuple[list[Machine], Support]:
        machine = self._machine(X, y, weights)
        solution = machine.solution
        if reason := wide_tube(solution.problem):
            warn(reason)
        # A copy of the problem leaves its Gram matrix behind.
        problem = copy.copy(with_columns(solution.problem, None, self._columns()))
        self.solutions_ = (replace(solution, problem=problem),)
        rows = solution.support
        dual_coef = machine.factor * solution.dual_alpha[None, rows]
        return [machine], Support(rows, dual_coef, [len(rows)] * 2)  # LIBSVM counts two classes

    def _decisions(self, X: Any) -> Floats:
        return self._factors * self.solutions_[0].decision_function(X)[:, None]

    def _predictions(self, X: Any) -> Any:
        return self.solutions_[0].predict(X)


class OneClassSVM(_SingleMachine, original("OneClassSVM")):  # type: ignore[misc]
    """`sklearn.svm.OneClassSVM`, solved exactly. `solutions_` holds the certified `Solution`.

    A point on the boundary has a decision value of exactly 0, and is normal.
    `tol`, `max_iter`, `shrinking` and `cache_size` have no effect.
    """

    def _machine(self, X: Any, y: Floats, weights: Floats) -> Machine:
        problem = Problem(OneClass(self.nu), X, kernel=self._kernel, sample_weight=weights)
        return _solved(problem, factor=self.nu * weights.sum())

    def _level(self, solution: Solution) -> Any:
        return -(solution.rho or 0)


class SVR(_SingleMachine, original("SVR")):  # type: ignore[misc]
    """`sklearn.svm.SVR`, solved exactly. `solutions_` holds the certified `Solution`.

    `tol`, `max_iter`, `shrinking` and `cache_size` have no effect.
    """

    def _machine(self, X: Any, y: Floats, weights: Floats) -> Machine:
        def machine_at(C: float) -> Machine:
            tube = EpsilonTube(C, self.epsilon)
            problem = Problem(
                tube, X, y, kernel=self._kernel, intercept=True, sample_weight=weights
            )
            return _solved(problem)

        if np.isfinite(self.C):
            return machine_at(self.C)
        # The penalty is exact: a C that no multiplier reaches gives the answer for every larger C.
        for C in HARD_TUBE_LADDER * (np.ptp(y) or 1) / weights.max():
            machine = machine_at(C)
            if machine.solution.certificate.status == "uncertified":
                break  # its multipliers say nothing, and a larger C is harder still
            if np.all((np.abs(machine.solution.dual_alpha) < C * weights)[weights > 0]):
                return machine
        raise InputError(
            f"With C=inf every target must be within epsilon={self.epsilon} of the fit, but no "
            f"such fit is found up to C={C:.0e}. Use a finite C, or a larger epsilon."
        )


@blas_threads(1)
def _solved(problem: Problem, factor: float = 1.0) -> Machine:
    """The problem is made beforehand, so that checking a Gram matrix has all of BLAS's threads."""
    [(solution, n_passes)] = solve_many(problem)
    return Machine(solution, n_passes, factor)
