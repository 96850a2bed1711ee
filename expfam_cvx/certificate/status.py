"""The one place where a bracket around the optimum is judged."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

from expfam_cvx._support.rounding import ratio

Status = Literal["certified", "precision_limited", "uncertified"]

CERTIFIED_GAP = 1e-9
"""A relative gap that float64 can prove on data of any ordinary scale."""
LIMITED_GAP = 1e-6
"""The largest relative gap of an answer that is still returned, with a warning."""
EXPLAINED = 1000
"""float64 counts as the cause of a gap that is within so many times its noise. Tuned."""


@dataclass(frozen=True)
class Bracket:
    """The values at a feasible primal and a feasible dual point: what a certificate judges."""

    upper: float
    lower: float
    noise: float
    """A bound on how far rounding has moved either value, or their difference."""
    floor: float = 0.0
    """What the gap is measured against if the optimum is zero."""
    feasibility: float = 0.0
    stationarity: float = 0.0
    """These two are passed on to the `Certificate`, for its reader."""
    mismatch: float = 0.0
    """Stationarity's part of the gap."""
    violation: float = 0.0
    """What the point's own infeasibility adds to the gap, which is that of a repaired point."""
    grain: float = 0.0
    """The noise of plain float64, where the values were computed more precisely than that."""

    @property
    def size(self) -> float:
        """What the gap is relative to."""
        upper = abs(self.upper) if math.isfinite(self.upper) else 0.0
        lower = abs(self.lower) if math.isfinite(self.lower) else 0.0
        return max(upper, lower, self.floor)

    @property
    def gap(self) -> float:
        return max(self.upper - self.lower, 0) + self.violation

    @property
    def is_decided(self) -> bool:
        """Whether less noise would leave the status as it is."""
        gap = self.gap
        if not math.isfinite(gap):
            return True
        least = gap - self.noise
        most = max(gap, self.lower - self.upper) + self.noise
        size = self.size
        return not (least <= CERTIFIED_GAP * size < most or least <= LIMITED_GAP * size < most)


@dataclass(frozen=True)
class Certificate:
    """dual_value <= the optimum <= primal_value. Every other number is relative."""

    primal_value: float
    dual_value: float
    gap: float
    """(primal - dual) / max(|primal|, |dual|); over the problem's own scale at an optimum of 0.

    If the point had to be moved to be feasible, that counts as so much more gap.
    """
    rounding: float
    """A bound on how far rounding, the kernel's included, has moved the gap or either value."""
    feasibility: float
    """How far the multipliers had to move to be feasible."""
    stationarity: float
    """|theta - scale v(a)| / |theta|; without a prior, |v(a)| over the size of its terms."""
    complementarity: float
    """The part of the gap that is due to multipliers that disagree with their margins."""
    status: Status

    @property
    def error(self) -> float:
        """A bound on the true gap of the returned numbers, by which the status is judged."""
        return self.gap + self.rounding

    @classmethod
    def of(cls, bracket: Bracket) -> Certificate:
        upper = float(bracket.upper)
        lower = float(bracket.lower)
        size = bracket.size
        signed_gap = ratio(upper - lower, size) if math.isfinite(upper - lower) else math.inf
        gap = max(signed_gap, 0.0)
        if gap < math.inf:
            gap += ratio(bracket.violation, size)
        # A dual value above the primal's can only be rounding.
        rounding = max(ratio(bracket.noise, size), -signed_gap)
        if math.isnan(rounding):
            rounding = math.inf
        return cls(
            primal_value=upper,
            dual_value=lower,
            gap=gap,
            rounding=rounding,
            feasibility=float(bracket.feasibility),
            stationarity=float(bracket.stationarity),
            complementarity=max(gap - ratio(bracket.mismatch, size), 0.0),
            status=_status(gap, rounding, ratio(bracket.grain, size)),
        )


def proved(value: float, certificate: Certificate) -> str:
    """A value with its proof, for a repr or a report."""
    return f"{value:.12g}, {certificate.status} (gap {certificate.gap:.1e})"


def _status(gap: float, rounding: float, grain: float) -> Status:
    if gap + rounding <= CERTIFIED_GAP:
        return "certified"
    is_limited = gap + rounding <= LIMITED_GAP and gap <= EXPLAINED * max(rounding, grain)
    return "precision_limited" if is_limited else "uncertified"
