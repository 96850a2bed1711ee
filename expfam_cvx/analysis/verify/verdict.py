"""Is somebody else's answer optimal, and if not, why not?"""

from dataclasses import dataclass, replace
from typing import Any

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.display import Tabular
from expfam_cvx.analysis.verify.answer import Answer, checked_answer
from expfam_cvx.analysis.verify.distances import Difference, Optima
from expfam_cvx.analysis.verify.faults import (
    Fault,
    distance_fault,
    multiplier_fault,
    primal_fault,
)
from expfam_cvx.analysis.verify.fitted import fitted_answer
from expfam_cvx.analysis.verify.reading import read_answer
from expfam_cvx.analysis.verify.slips import find_slips
from expfam_cvx.certificate import certify
from expfam_cvx.errors import InputError
from expfam_cvx.problem import Problem, require_problem
from expfam_cvx.problem.conventions import public_intercept
from expfam_cvx.spaces import Point


@dataclass(frozen=True, eq=False, repr=False)
class Verdict(Tabular):
    """What `verify` finds."""

    problem: Problem
    optimal: bool
    """Whether some optimum is within the allowance of every stated number."""
    condition: str | None
    """The optimality condition that fails. `row` is where, if it is about one row."""
    row: int | None
    reason: str
    """A sentence that gives the grounds of the verdict, whichever it is."""
    slips: tuple[str, ...]
    """The usual slips that explain the failure."""
    intercept: Floats | float
    """As stated, or else inferred. So is `rho`."""
    rho: float | None
    gap: float
    """The relative duality gap of the numbers as they stand, rounding and all."""
    differences: dict[str, Difference]
    """For each stated part: `stated`, `nearest`, `distance` and `allowance`."""

    def __bool__(self) -> bool:
        return self.optimal

    def __repr__(self) -> str:
        return f"<Verdict: {'optimal' if self.optimal else f'not optimal. {self.reason}'}>"


def verify(
    problem: Problem,
    estimator: Any = None,
    *,
    dual_alpha: Any = None,
    theta: Any = None,
    intercept: Any = None,
    rho: Any = None,
    decimals: int | None = None,
) -> Verdict:
    """Judge an answer to `problem` against all of its optima.

    Args:
        estimator: a fitted SVC, NuSVC or OneClassSVM, in place of the numbers.
        dual_alpha, theta, intercept, rho: any of them, shaped as in a `Solution`.
        decimals: the numbers are rounded to this many places. By default they are exact in float64.
    """
    require_problem(problem)
    stated = {"dual_alpha": dual_alpha, "theta": theta, "intercept": intercept, "rho": rho}
    factor = 1.0
    if estimator is not None:
        if any(part is not None for part in stated.values()):
            raise InputError(
                "Give either a fitted estimator or the numbers of an answer, not both."
            )
        stated, factor = fitted_answer(problem, estimator)
    answer = checked_answer(problem, stated, decimals)
    answer = replace(answer, rounding=factor * answer.rounding)
    optima = Optima(problem)
    problem = optima.problem
    differences, fault = _judged(optima, answer)
    wrong = [name for name, difference in differences.items() if not difference.is_allowed]
    point = read_answer(optima, answer).point
    # Rounded multipliers give a rough intercept, but an optimum within their rounding has its own.
    source = point if fault else _matching_optimum(optima, differences)
    found = public_intercept(problem, source.theta, source.b)
    if answer.intercept is not None:
        found = float(answer.intercept[0]) if problem.layout.is_flat else answer.intercept
    threshold = source.rho if answer.rho is None else float(answer.rho[0])
    return Verdict(
        problem=problem,
        optimal=fault is None,
        condition=fault.condition if fault else None,
        row=fault.row if fault else None,
        reason=fault.reason if fault else _acceptance(decimals),
        slips=find_slips(optima, answer, wrong) if fault and estimator is None else (),
        intercept=found,
        rho=None if optima.solution.rho is None else float(threshold + optima.loss.threshold),
        gap=certify(problem, point).gap,
        differences=differences,
    )


def _acceptance(decimals: int | None) -> str:
    precision = "within the precision of float64"
    if decimals is not None:
        precision = f"{decimals} decimal place{'s' * int(decimals != 1)}"
    return f"The answer agrees with an optimum to {precision}."


def _judged(optima: Optima, answer: Answer) -> tuple[dict[str, Difference], Fault | None]:
    differences = optima.differences(answer)
    multipliers = differences.get("dual_alpha")
    if multipliers and not multipliers.is_allowed:
        if fault := multiplier_fault(optima, answer):
            return differences, fault
        # No condition fails, so it may be the solver's own multipliers that are off.
        allowance = multipliers.allowance + optima.face.doubt()
        differences["dual_alpha"] = replace(multipliers, allowance=allowance)
    for name, difference in differences.items():
        if not difference.is_allowed:
            # Beside optimal multipliers, all that can be wrong with theta is that it is not theirs.
            is_plain = name == "dual_alpha" or (name == "theta" and multipliers is not None)
            fault = None if is_plain else primal_fault(optima, answer)
            return differences, fault or distance_fault(name, difference)
    return differences, None


def _matching_optimum(optima: Optima, differences: dict[str, Difference]) -> Point:
    """An optimum whose intercept and rho go with whichever of the two is stated."""
    nearest = {name: difference.nearest for name, difference in differences.items()}
    thresholds = Answer(intercept=nearest.get("intercept"), rho=nearest.get("rho"))
    if thresholds.intercept is None and thresholds.rho is None:
        return optima.point
    return read_answer(optima, thresholds).point
