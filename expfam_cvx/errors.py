"""What can go wrong. Each message gives the cause, the offending value, and the way out."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from expfam_cvx._support.arrays import Floats
    from expfam_cvx.problem import Problem
    from expfam_cvx.solution import Solution


class ExpfamError(Exception):
    """The base of every error that this package raises on purpose."""


class ExpfamWarning(UserWarning):
    """An answer stands, but something about it or its data needs a look."""


class InputError(ExpfamError, ValueError):
    """An argument or a file is not what it must be."""


class KernelError(InputError):
    """A Gram matrix is not square, not symmetric or not positive semidefinite."""


class TooLargeError(InputError):
    """The request cannot fit in memory."""


class NoDataError(InputError, AttributeError):
    """A model was saved without the training data that is asked for. `hasattr` sees an absence."""


class NotSeparableError(ExpfamError):
    """No theta meets the hard margin, or the constraints of a statement.

    `witness` is the proof: multipliers shaped like `dual_alpha` that sum to 1. For the hard margin
    they have v = 0, so their average of the margins is zero for every theta. For a statement they
    weigh the margins that take part in the contradiction, if any do. `problem` is what was asked.
    """

    def __init__(
        self, message: str, witness: Floats | None = None, problem: Problem | None = None
    ) -> None:
        super().__init__(message)
        self.witness = witness
        self.problem = problem


class NoOptimumError(ExpfamError):
    """The objective keeps improving along a ray.

    `direction` is the ray's theta (its `primal_alpha` where features are not explicit), and
    `intercept` is the ray's intercept. It is None if float64 cannot hold that expansion.
    `problem` is what was asked, if that is a likelihood whose classes are separated.
    """

    def __init__(
        self,
        message: str,
        direction: Floats | None = None,
        intercept: Floats | float = 0.0,
        problem: Problem | None = None,
    ) -> None:
        super().__init__(message)
        self.direction = direction
        self.intercept = intercept
        self.problem = problem


class NotCertifiedError(ExpfamError):
    """No attempt could be proved optimal. `best` is the closest one, if there was any."""

    def __init__(self, message: str, best: Solution | None = None) -> None:
        super().__init__(message)
        self.best = best
