"""The one place where a bracket around the optimum is judged."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from expfam_cvx.losses.base import CERTIFIED_GAP, LIMITED_GAP, Bracket, ratio
from expfam_cvx.problem import Problem
from expfam_cvx.spaces import Point

Status = Literal["certified", "precision_limited", "uncertified"]


@dataclass(frozen=True)
class Certificate:
    """dual_value <= the optimum <= primal_value. Every other number is relative."""

    primal_value: float
    dual_value: float
    gap: float
    """(primal - dual) / max(|primal|, |dual|); over the problem's own scale at an optimum of 0."""
    rounding: float
    """How far float64 may have moved the gap. A status holds for the larger of the two."""
    feasibility: float
    """How far the multipliers had to move to be feasible."""
    stationarity: float
    """|theta - scale v(a)| / |theta|; without a prior, |v(a)| over the size of its terms."""
    complementarity: float
    """The part of the gap that is due to multipliers that disagree with their margins."""
    status: Status

    @property
    def error(self) -> float:
        """What the status is judged by."""
        return max(self.gap, self.rounding)

    @classmethod
    def of(cls, bracket: Bracket) -> Certificate:
        upper, lower = float(bracket.upper), float(bracket.lower)
        size = max(abs(upper), abs(lower), bracket.floor)
        signed_gap = ratio(upper - lower, size) if np.isfinite(upper - lower) else np.inf
        # A dual value above the primal's can only be rounding.
        gap, rounding = max(signed_gap, 0.0), max(ratio(bracket.noise, size), -signed_gap)
        return cls(
            primal_value=upper,
            dual_value=lower,
            gap=gap,
            rounding=rounding,
            feasibility=float(bracket.feasibility),
            stationarity=float(bracket.stationarity),
            complementarity=max(gap - ratio(bracket.mismatch, size), 0.0),
            status=_status(gap, rounding),
        )


def certify(problem: Problem, point: Point) -> Certificate:
    """The certificate of any point, however it was found."""
    return Certificate.of(problem.loss.bracket(point))


def proved(value: float, certificate: Certificate) -> str:
    """A value with its proof, for a repr or a report."""
    return f"{value:.12g}, {certificate.status} (gap {certificate.gap:.1e})"


def _status(gap: float, rounding: float) -> Status:
    """float64 counts as the cause of a gap that is within a thousand roundings."""
    if gap <= CERTIFIED_GAP and rounding <= CERTIFIED_GAP:
        return "certified"
    limited = gap <= min(LIMITED_GAP, 1000 * rounding) and rounding <= LIMITED_GAP
    return "precision_limited" if limited else "uncertified"
