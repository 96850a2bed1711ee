"""What is said of the dispatcher's best answer: a refusal, a warning, or nothing."""

from collections.abc import Iterable

import numpy as np

from expfam_cvx._support.warning import warn
from expfam_cvx.certificate import LIMITED_GAP, Certificate
from expfam_cvx.errors import NotCertifiedError
from expfam_cvx.kernels.balls import is_standard
from expfam_cvx.losses import ClosedForm, StatementLoss
from expfam_cvx.objectives import is_trusted, name_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.solution import Attempt, Solution
from expfam_cvx.solvers.monitor import Monitor

REGULARISERS = {"sigma2": "a lower sigma2", "C": "a lower C", "nu": "a larger nu"}
"""For each parameter that an objective may have, the way to shorter multipliers."""


def not_certified(
    attempts: Iterable[Attempt], way_out: str, best: Solution | None = None
) -> NotCertifiedError:
    """The error for any program, which tells how each try went."""
    tries = "; ".join(f"{attempt.solver}: {attempt.outcome}" for attempt in attempts)
    detail = f" ({tries})" if tries else ""
    return NotCertifiedError(f"No answer could be proved optimal{detail}. {way_out}", best)


def warn_of_limit(certificate: Certificate, way_out: str) -> None:
    warn(f"float64 limits the proof to a gap of {certificate.error:.1e}. {way_out}")


def refusal(
    problem: Problem, best: Solution | None, attempts: list[Attempt], monitor: Monitor
) -> NotCertifiedError:
    """The error for a `Problem`, with the likeliest way out."""
    if monitor.expired:
        verdict = "is too short" if (monitor.remaining or 0) > 0 else "ran out"
        way_out = f"The time limit of {monitor.time_limit:g} s {verdict}."
    elif best:
        way_out = _rescaling(best)
    elif attempts and all(attempt.outcome.startswith("unbounded") for attempt in attempts):
        way_out = (
            "It may be unbounded, though no ray was proved. A prior, or a bound, would end that."
        )
    else:
        way_out = f"Leave solver and form unset, or standardise X.{_more_digits(problem)}"
    return not_certified(attempts, way_out, best)


def refuse_or_warn(best: Solution, attempts: list[Attempt], monitor: Monitor) -> None:
    """Refuse a refined answer that has no proof, or warn of what needs a look."""
    problem = best.problem
    certificate = best.certificate
    if certificate.status == "uncertified":
        error = refusal(problem, best, attempts, monitor)
        # A statement's answer is kept if float64 can at least tell that it is feasible.
        is_feasible = np.isfinite(best.value) and certificate.rounding <= LIMITED_GAP
        if not (isinstance(posed(problem).loss, StatementLoss) and is_feasible):
            raise error
        warn(f"{error} The best is returned, as uncertified.")
        return
    if certificate.status == "precision_limited":
        warn_of_limit(certificate, _rescaling(best))
    for remark in (_no_margins(problem), wide_tube(problem), _no_theta(best)):
        if remark:
            warn(remark)


def wide_tube(problem: Problem) -> str | None:
    """Why a regression's answer is a constant, if its tube has room for every target."""
    loss = posed(problem).loss
    targets = loss.sample.targets
    if targets is None or not isinstance(loss, ClosedForm) or not loss.tube:
        return None
    reach = np.ptp(targets) / 2 if problem.intercept else np.abs(targets).max()
    if not reach or loss.level_fit() is None:  # with no reach, any epsilon gives that constant
        return None
    return (
        f"The fit is a constant, since one tube of epsilon = {loss.tube:g} holds all the targets "
        f"at no cost. Use an epsilon below {reach:g}, or rescale the targets."
    )


def _no_margins(problem: Problem) -> str | None:
    loss = posed(problem).loss
    if not isinstance(loss, StatementLoss) or loss.is_extended:
        return None
    if loss.canonical.uses("margins", "scores"):
        return None
    return (
        f"{name_of(problem.objective)} does not use model.margins, model.f or model.scores. Its "
        "value is proved, but no point has a multiplier. Write model.f in place of "
        "X @ model.theta + b, with intercept=True."
    )


def _no_theta(solution: Solution) -> str | None:
    """Only for a margin. A flat regression, or a ball around the origin, is an ordinary answer."""
    objective = solution.problem.objective
    loss = posed(solution.problem).loss
    is_margin = isinstance(loss, ClosedForm) and not (loss.is_signed or loss.normality.weight)
    is_zero = not np.any(solution.primal_alpha if solution.theta is None else solution.theta)
    if not (is_margin and is_zero):
        return None
    if isinstance(loss, ClosedForm) and loss.level_fit():
        return (
            "The optimal weights are 0, so every point gets the same label: the data are of one "
            "class, and the intercept alone meets every margin. Leave the intercept out."
        )
    if not solution.dual_alpha.any():
        return None
    way_out = "a richer kernel or a larger nu" if hasattr(objective, "nu") else "a richer kernel"
    for_novelty = "" if objective.labelled else " With a linear kernel, do not centre the data."
    return (
        "The optimal weights are 0, as far as float64 can tell, so every point gets the same "
        "scores: within their bounds, the multipliers make the features cancel (v = 0). "
        f"Use {way_out}.{for_novelty}"
    )


def _rescaling(solution: Solution) -> str:
    problem = solution.problem
    largest = posed(problem).space.basis.diagonal.max()
    alpha = np.abs(solution.primal_alpha).max()
    ways = (way for name, way in REGULARISERS.items() if hasattr(problem.objective, name))
    return (
        f"The kernel reaches {largest:.1e} and its coefficients {alpha:.1e}, and their "
        "products cancel. Standardise X if it is not, or regularise more, with "
        f"{next(ways, 'slacks or a prior')}.{_more_digits(problem)}"
    )


def _more_digits(problem: Problem) -> str:
    if is_trusted(problem.objective) and is_standard(posed(problem).base_kernel):
        return " ef.exact(problem, digits=n) or solve --digits n proves n digits, beyond float64."
    return ""
