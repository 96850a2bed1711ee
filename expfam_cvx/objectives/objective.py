"""What an objective is."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from types import MethodType
from typing import ClassVar

import cvxpy as cp

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import check_number, check_size
from expfam_cvx.errors import InputError
from expfam_cvx.objectives.model import Model, Writer
from expfam_cvx.objectives.program import Program

MOST_SHOWN = 6
"""So many numbers of an argument fit in a title."""


@dataclass(frozen=True, kw_only=True)
class DualStructure:
    """A dual as plain numbers: a request for a closed form, which is fast at any size.

        maximise    sum (linear + t_i + diagonal K_ii) a - tube sum |a| - sum a^2 / (2 slope w_i)
                    [+ sum_i w_i H(a_i / w_i)] - scale |v(a)|^2 / 2,   all times `gain`
        subject to  a >= 0 unless it is `signed`, and the caps and total below

    t are a regression's targets. The numbers are Fractions wherever the objective's parameters are.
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
    signed: bool = False
    """A margin is penalised on both sides, so a has either sign, and |a| is what is capped."""
    tube: float = 0
    """By how much a signed margin may miss for free."""
    slope: float | None = None
    """a = slope w_i times the margin's shortfall, which the primal squares."""
    diagonal: float = 0
    gain: float = 1

    @property
    def has_slacks(self) -> bool:
        """Caps or a square in the dual are penalties in the primal."""
        return not self.entropy and (self.entry_cap, self.row_cap, self.slope) != (None,) * 3


class Objective(ABC):
    """A convex program over the kernel expansion. `primal` is all that a subclass needs.

    `dual` is a hand-written dual, which is checked. `structure` asks for a closed form, and with
    `loss` for the loss form; it is used only where the primal confirms its answer.
    """

    labelled: ClassVar[bool] = True
    """False for novelty detection, where M_i = f(x_i)."""
    regression: ClassVar[bool] = False
    """True if y holds real targets. Then too, M_i = f(x_i)."""
    primal_math: ClassVar[str] = ""
    dual_math: ClassVar[str] = ""
    """The two programs as they are printed. Those of a built-in are fitted to each problem."""

    def __init_subclass__(cls, **options: object) -> None:
        """A new primal does not inherit the formulas of the one that it overrides."""
        super().__init_subclass__(**options)
        if cls.__repr__ is Objective.__repr__:  # a dataclass's own would print its tables whole
            cls.__repr__ = Objective.__repr__  # type: ignore[method-assign]
        if "primal" in vars(cls):
            for name in {"primal_math", "dual_math"} - vars(cls).keys():
                setattr(cls, name, "")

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
        """Whether a dual was written for this primal, and not for one that it overrides."""
        first = next(kind for kind in type(self).__mro__ if {"primal", "dual"} & vars(kind).keys())
        return "dual" in vars(first) and first is not Objective

    def __repr__(self) -> str:
        if is_dataclass(self):
            names = [each.name for each in fields(self) if each.repr]
        else:
            names = [name for name in vars(self) if name[0] != "_"]
        settings = (f"{name}={_brief(getattr(self, name))}" for name in names)
        return f"{type(self).__name__}({', '.join(settings)})"


@dataclass(frozen=True, repr=False)
class Written(Objective):
    """A plain function from a model to a program, as an objective."""

    write: Writer
    labelled: bool = True  # type: ignore[misc]
    regression: bool = False  # type: ignore[misc]

    def primal(self, model: Model) -> Program:
        return self.write(model)

    def __repr__(self) -> str:
        write = self.write
        if isinstance(write, partial):
            keywords = (f"{name}={_brief(value)}" for name, value in write.keywords.items())
            given = [*map(_brief, write.args), *keywords]
            return f"{Written(write.func)!r}({', '.join(given)})"
        return getattr(write, "__name__", repr(write))


def _brief(value: object) -> str:
    """An argument in a title or a message. A table, such as of points, shows only its shape."""
    shape = getattr(value, "shape", ())
    if math.prod(shape) > MOST_SHOWN or len(shape) > 1:
        return f"<{' x '.join(map(str, shape))} {type(value).__name__}>"
    if isinstance(value, list | tuple) and any(
        hasattr(each, "ndim") and each.ndim for each in value
    ):
        return f"<{type(value).__name__} of {len(value)}>"
    return repr(value)


def is_trusted(objective: Objective, part: str = "structure") -> bool:
    """Whether an objective's "structure" or "dual" is known to agree with its primal.

    It is if the package wrote both, since the tests hold them against each other. So a subclass is
    trusted only where it is the package's objective in all but name. Whatever else a user wrote is
    a claim, which is checked against the primal each time.
    """
    ours = next(
        each for each in type(objective).__mro__ if each.__module__.startswith("expfam_cvx.")
    )
    if ours in (Objective, Written):
        return False
    if type(objective) is ours:
        return True
    try:  # a subclass may have skipped the checks of the parameters
        twin = ours(**{field.name: getattr(objective, field.name) for field in fields(ours)})
    except (InputError, AttributeError):
        return False
    reads_y_alike = (objective.labelled, objective.regression) == (twin.labelled, twin.regression)
    return reads_y_alike and all(
        getattr(objective, name) == MethodType(getattr(ours, name), objective)
        for name in ("primal", part)
    )


def name_of(objective: Objective) -> str:
    """What a message calls an objective."""
    return repr(objective) if isinstance(objective, Written) else type(objective).__name__


def check_positive(name: str, value: float) -> None:
    """Require a parameter that is positive and of a size that can be solved with."""
    check_number(name, value, above=0)
    check_size(name, value)


def check_nu(nu: float) -> None:
    """Require a share of the points."""
    check_positive("nu", nu)
    if nu > 1:
        raise InputError(f"nu is a share of the points, so it must be at most 1, not {nu}.")
