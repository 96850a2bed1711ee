"""What an objective is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import cvxpy as cp

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import check_number, check_size
from expfam_cvx.errors import InputError
from expfam_cvx.objectives.model import Model, Program


@dataclass(frozen=True, kw_only=True)
class DualStructure:
    """A dual as plain numbers, which is all that refinement, the certificate and analyses read.

        maximise    linear sum(a) [+ sum_i w_i H(a_i / w_i)] - scale |v(a)|^2 / 2
        subject to  a >= 0, and the caps and total below

    The numbers are Fractions wherever the objective's parameters are.
    """

    linear: float = 0
    """The margin that the primal asks for."""
    entropy: bool = False
    scale: float | None = 1
    """theta = scale v(a). None is no prior, and then v(a) = 0 is a constraint."""
    entry_cap: float | None = None
    """a[i, y] <= entry_cap w_i."""
    row_cap: float | None = None
    """sum_y a[i, y] <= row_cap w_i."""
    total: float | None = None
    """sum(a) = total. Its multiplier is rho."""
    total_is_floor: bool = False
    """The total may be exceeded, so that rho >= 0."""

    @property
    def has_slacks(self) -> bool:
        """Caps in the dual are hinges in the primal."""
        return not self.entropy and (self.entry_cap is not None or self.row_cap is not None)


class Objective(ABC):
    """A convex function of the margins and |theta|^2.

    `primal` alone gives the primal forms, the dispatcher and both alphas. `dual` adds the dual
    form and the certificate. `structure` and `loss` add refinement and every analysis.
    """

    labelled: ClassVar[bool] = True
    """False for novelty detection, where M_i = f(x_i)."""
    primal_math: ClassVar[str] = ""
    dual_math: ClassVar[str] = ""
    """The two programs as they are printed."""

    @abstractmethod
    def primal(self, model: Model) -> Program:
        """The program in theta."""

    def dual(self, model: Model) -> Program:
        """The program in the multipliers `model.a`."""
        raise NotImplementedError

    def loss(self, margins: cp.Expression, weights: Floats) -> cp.Expression:
        """The data's term, with slacks eliminated. With a variable rho, it is given M - rho."""
        raise NotImplementedError

    def structure(self, total_weight: float) -> DualStructure | None:
        """The dual as a record, if it fits one."""
        return None

    @property
    def has_dual(self) -> bool:
        return type(self).dual is not Objective.dual

    def __repr__(self) -> str:
        settings = (f"{name}={value!r}" for name, value in vars(self).items() if name[0] != "_")
        return f"{type(self).__name__}({', '.join(settings)})"


def check_positive(name: str, value: float) -> None:
    """Require a parameter that is positive and of a size that can be solved with."""
    check_number(name, value, above=0)
    check_size(name, value)


def check_nu(nu: float) -> None:
    """Require a share of the points."""
    check_positive("nu", nu)
    if nu > 1:
        raise InputError(f"nu is a share of the points, so it must be at most 1, not {nu}.")
