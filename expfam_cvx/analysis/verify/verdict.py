"""Is somebody else's answer optimal, and if not, why not?"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, typical
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.inputs import counted
from expfam_cvx.analysis.optima import with_true_optima
from expfam_cvx.analysis.verify.answer import Answer, checked_answer, solved_answer
from expfam_cvx.analysis.verify.distances import Difference, Optima, wrong_parts
from expfam_cvx.analysis.verify.fitted import fitted_answer
from expfam_cvx.analysis.verify.judgement import Judgement
from expfam_cvx.analysis.verify.partial_answers import has_more, require_used, require_whole
from expfam_cvx.analysis.verify.slips import places_in_agreement
from expfam_cvx.analysis.verify.speakers import Speaker, Teacher, Words
from expfam_cvx.analysis.verify.stated_point import read_answer
from expfam_cvx.certificate import CERTIFIED_GAP, LIMITED_GAP, Certificate
from expfam_cvx.errors import InputError
from expfam_cvx.problem import Problem, posed, require_problem
from expfam_cvx.problem.conventions import public_intercept
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.exact import ExactSolution
from expfam_cvx.solvers.solving import solve
from expfam_cvx.trained_model import require_data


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
    """A sentence that gives the grounds of the verdict, whichever it is, in Python's names."""
    slips: tuple[str, ...]
    """The usual slips that explain the failure."""
    intercept: Floats | float
    """As stated, or else inferred. So is `rho`."""
    rho: float | None
    gap: float
    """The relative duality gap of the numbers as they stand, rounding and all.

    It is infinite for a wrong answer whose fault the gap cannot measure, such as a wrong support.
    It is NaN for rounded numbers that leave out some of a statement's functions or points.
    """
    differences: dict[str, Difference]
    """For each stated part: `stated`, `nearest`, `distance` and `allowance`."""
    _stated: Solution | None = None
    """The classifier that the numbers describe, if they describe one."""
    _optimum: Solution | None = None
    """The optimum that is nearest to it."""
    _told: str = ""
    """The grounds in a student's names."""
    _places: int = 0
    """The `decimals` that would make a nearly right answer optimal, or 0."""
    _is_command: bool = False
    """Whether advice is for the user of the command."""

    @property
    def margins(self) -> Floats | None:
        """Each row's margin under the stated numbers; None if they give no whole classifier."""
        return self._stated.margins if self._stated else None

    @property
    def slacks(self) -> Floats | None:
        """By how much each of those falls short. None too where `Solution.slacks` is."""
        return self._stated.slacks if self._stated else None

    @property
    def distances(self) -> Floats | None:
        """Each row's signed distance from the stated boundary, whatever theta's scale."""
        return self._stated.distances if self._stated else None

    def __bool__(self) -> bool:
        return self.optimal

    def __repr__(self) -> str:
        return f"<Verdict: {'optimal' if self.optimal else f'not optimal. {self.reason}'}>"


def verify(
    problem: Problem,
    estimator: Any = None,
    *,
    dual_alpha: Any = None,
    primal_alpha: Any = None,
    theta: Any = None,
    intercept: Any = None,
    rho: Any = None,
    support: Any = None,
    geometric_margin: Any = None,
    slacks: Any = None,
    radius: Any = None,
    at: Any = None,
    score: Any = None,
    prediction: Any = None,
    leave_one_out_error: Any = None,
    removable: Any = None,
    decimals: int | None = None,
) -> Verdict:
    """Judge an answer to `problem` against all of its optima. Its parts must be those of one.

    Args:
        estimator: a `Solution`, an `ExactSolution`, or a fitted SVC, NuSVC, OneClassSVM or SVR,
            in place of the numbers.
        dual_alpha, theta, intercept, rho, geometric_margin, slacks: any of them, shaped as in a
            `Solution`. A number or a whole part may be text, such as "2/3" or "1/√2, -1/√2".
        primal_alpha: likewise, for a statement whose variables are `model.alpha`.
        support: the rows of the support vectors, counted from 0.
        radius: that of an `EnclosingBall`.
        at, score, prediction: a new point, or a table of them; and what `decision_function` and
            `predict` give there.
        leave_one_out_error: the share of mistakes, or in a regression the mean squared residual.
        removable: the rows of which any one can go without changing the optimum, counted from 0.
        decimals: the numbers are rounded to this many places. By default they are exact in float64.
    """
    require_problem(problem)
    require_data(estimator, "verify")
    numbers = {
        "dual_alpha": dual_alpha,
        "theta": theta,
        "intercept": intercept,
        "rho": rho,
        "primal_alpha": primal_alpha,
    }
    if estimator is not None and any(part is not None for part in numbers.values()):
        raise InputError(
            "Give either a solution or a fitted estimator, or the numbers of an answer, not both."
        )
    factor = 1.0  # by which the numbers are multiplied, to bring them to this package's scale
    is_solution = isinstance(estimator, Solution | ExactSolution)
    is_foreign = estimator is not None and not is_solution
    if is_solution:
        numbers = solved_answer(problem, estimator)
    elif is_foreign:
        numbers, factor = fitted_answer(problem, estimator)
    claims = {
        "geometric_margin": geometric_margin,
        "support": support,
        "slacks": slacks,
        "radius": radius,
        "at": at,
        "score": score,
        "prediction": prediction,
        "leave_one_out_error": leave_one_out_error,
        "removable": removable,
    }
    require_used(problem, claims if is_solution else numbers | claims)
    answer = checked_answer(problem, numbers | claims, decimals)
    answer = replace(answer, rounding=factor * answer.rounding)

    judgement = Judgement(Optima(with_true_optima(solve(problem))), answer)
    optima = judgement.finding.optima
    verdict = _verdict(judgement, decimals)
    if is_solution and (has_more(problem, answer) or has_more(estimator.problem, answer)):
        require_whole(optima, estimator, answer, verdict.optimal)
        if verdict.optimal and not optima.loss.why_no_scores:
            more = " It also predicts as that one does."
            return replace(verdict, reason=verdict.reason + more, _told=verdict._told + more)
    if verdict.optimal:
        return verdict
    # Another library's answer has no slip of the pen, though it may be rounded.
    slips = () if is_foreign else judgement.slips
    places = places_in_agreement(optima, answer, slips, factor)
    reason = verdict.reason + rounding_advice(places, is_command=False)
    return replace(verdict, slips=slips, reason=reason, _places=places)


def rounding_advice(places: int, is_command: bool) -> str:
    """What follows the reason, if an answer agrees with an optimum to some places."""
    if not places:
        return ""
    option = f"--decimals {places}" if is_command else f"decimals={places}"
    agreement = f"It agrees with an optimum to {counted(places, 'decimal place')}"
    return f" {agreement}: give {option} to allow that."


def _verdict(judgement: Judgement, decimals: int | None) -> Verdict:
    """With the classifier that the numbers describe, and as yet no slips."""
    optima, differences, _ = judgement.finding
    answer = judgement.answer
    fault = judgement.fault
    certificate = judgement.certificate
    problem = optima.problem
    point = read_answer(optima, answer).point
    nearest = optima.nearest_point(answer)
    gives_theta = answer.gives_theta
    implies_theta = answer.dual_alpha is not None and optima.loss.scale is not None
    gives_point = certificate is not None
    if fault and implies_theta and not gives_theta:  # then the margins are a reader's own
        point = read_answer(optima, answer, by_hand=True).point
    described = optima.solution_at(point, certificate)
    # Rounded multipliers give a rough intercept, but an optimum within their rounding has its own.
    source = point if fault else nearest
    if answer.intercept is None:
        intercept = public_intercept(problem, source.theta, source.b)
    else:
        is_flat = posed(problem).layout.is_flat
        intercept = float(answer.intercept[0]) if is_flat else answer.intercept
        described = replace(described, intercept=intercept)  # even where the problem has none
    if answer.rho is not None:
        source = replace(source, rho=float(answer.rho[0]))
    if certificate is None:
        gap = np.inf if fault else np.nan if answer.rounding else optima.solution.certificate.gap
    else:
        gap = _gap(certificate, [differences[name] for name in wrong_parts(differences)])
    is_described = gives_point and (gives_theta or implies_theta) and not optima.loss.has_decision
    words = fault.words if fault else _acceptance(optima, answer, decimals)
    return Verdict(
        problem=problem,
        optimal=fault is None,
        condition=fault.condition if fault else None,
        row=fault.row if fault else None,
        reason=words(Speaker(problem)),
        slips=(),
        intercept=intercept,
        rho=None if optima.solution.rho is None else float(optima.loss.asked_margin(source)),
        gap=gap,
        differences=differences,
        _stated=described if is_described else None,
        _optimum=optima.solution_at(nearest),
        _told=words(Teacher(problem)),
    )


def _gap(certificate: Certificate, wrong: list[Difference]) -> float:
    """A certificate first makes the numbers feasible, and that may mend all that is wrong."""
    if not wrong or certificate.gap > CERTIFIED_GAP:
        return certificate.gap
    # A gap grows as the square of a distance, so it is rightly tiny for an answer that is close.
    near = LIMITED_GAP**0.5
    is_close = all(each.distance <= near * typical(each.stated.ravel()) for each in wrong)
    return max(certificate.error, EPS) if is_close else np.inf


def _acceptance(optima: Optima, answer: Answer, decimals: int | None) -> Words:
    if not answer.numbers:
        precision = ""
    elif decimals is None:
        precision = " to within the precision of float64"
    else:
        precision = f" to {counted(decimals, 'decimal place')}"
    reason = f"The answer agrees with an optimum{precision}."
    if answer.support is not None:
        claimed = np.isin(optima.rows, answer.support)
        idle = optima.rows[claimed & ~optima.face.support_near(claimed)]
        if len(idle):
            return lambda say: (
                f"{reason} Its support counts {say.noun}s on the margin with no multiplier: "
                f"{say.numerals(idle)}."
            )
    return lambda _: reason
