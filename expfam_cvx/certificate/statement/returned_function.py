"""One function of the numbers that a user gets, in its true kernel and with proved errors."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats
from expfam_cvx._support.rounding import UNIT, Enclosure
from expfam_cvx.certificate import CERTIFIED_GAP
from expfam_cvx.certificate.error_bounds import Terms
from expfam_cvx.certificate.statement.true_kernel import TrueKernel
from expfam_cvx.expansion import Point
from expfam_cvx.statements.usage import Values

FORGIVEN = 256
"""So many typical roundings of a score, so that one uses little of what a certificate allows."""
TYPICAL = 2
"""Plain float64 is hardly ever off by more than so many typical roundings."""


class ReturnedFunction:
    terms: Terms
    entries: Enclosure
    """Its margins and own scores, in the arithmetic that `tighten` has reached."""

    def __init__(self, kernel: TrueKernel, point: Point) -> None:
        self.point = point
        self.noise = kernel.noise(point)
        self._kernel = kernel
        self._at_origin = kernel.space.at_origin(point.theta, point.b)
        self._stages = self._ever_tighter()

    def tighten(self) -> bool:
        """Go on to the next arithmetic, if there is one."""
        stage = next(self._stages, None)
        if stage is not None:
            self.terms, self.entries, self._square = stage
        return stage is not None

    def leaves(self) -> dict[int, Enclosure]:
        """The returned numbers, for each variable of the function by `id`."""
        square, error = self._square
        least, norm, most = np.sqrt([max(square - error, 0), square, square + error])
        norm_error = max(most - norm, norm - least) + UNIT * norm
        return self._leaves(self.entries.error, norm_error, 0.0)

    def forgiven(self) -> dict[int, Enclosure]:
        """The same, with the errors that a constraint on them may put down to rounding."""
        of_entries = _forgiven(self.entries.value, self.noise)
        return self._leaves(of_entries, 0.0, _forgiven(self.point.theta, self._noise_of_theta()))

    def _ever_tighter(self) -> Iterator[tuple[Terms, Enclosure, Enclosure]]:
        """The point's terms, and from them its entries and its squared length.

        A statement in alpha may return theta too. The last two then hold for either.
        """
        kernel = self._kernel
        is_explicit = kernel.space.features is not None
        is_by_alpha = kernel.usage.uses("alpha") or not is_explicit
        by_theta = kernel.ever_tighter(self.point, self._at_origin, is_by_alpha=False)
        for terms in kernel.ever_tighter(self.point, self._at_origin, is_by_alpha):
            entries = kernel.entries_in(terms)
            square = terms.squared_norm
            if is_by_alpha and is_explicit:
                other = next(by_theta)
                entries = _widened(entries, kernel.entries_in(other))
                square = _widened(square, other.squared_norm)
            error = entries.error + self._unsteadiness(entries.value)
            yield terms, Enclosure(entries.value, error), square

    def _unsteadiness(self, entries: Floats) -> Floats:
        """What plain float64 makes of a score, where that is more than a certificate allows.

        A row with a multiplier has it in the gap already. One without could be right only in
        exact arithmetic, as under the vast coefficients of a fit with no regulariser.
        """
        noise = TYPICAL * self.noise
        is_unseen = (self.point.a == 0) & (noise > CERTIFIED_GAP * np.abs(entries))
        return noise * is_unseen

    def _noise_of_theta(self) -> Floats | float:
        """Where a statement uses alpha too, theta is a rounded sum, as a score is."""
        kernel = self._kernel
        if not (kernel.usage.uses("alpha") and kernel.usage.uses("theta")):
            return 0.0
        sizes = np.abs(self.point.alpha) @ np.abs(kernel.space.layout.mixing)
        return EPS * np.abs(kernel.sample.raw_features).T @ sizes

    def _leaves(self, of_entries: Any, of_norm: float, of_theta: Any) -> dict[int, Enclosure]:
        """With these errors. The other numbers are exact, since they are what is returned."""
        point = self.point
        entries = self.entries.value
        norm = np.sqrt(self._square.value)
        values = Values(entries, norm, point.theta, point.alpha, self._at_origin, point.rho)
        errors = Values(
            entries=np.broadcast_to(of_entries, entries.shape),
            norm=of_norm,
            theta=np.broadcast_to(of_theta, point.theta.shape),
            alpha=0 * point.alpha,
            b=0 * self._at_origin,
            rho=0,
        )
        usage = self._kernel.usage
        pairs = zip(usage.assigned(values), usage.assigned(errors), strict=True)
        return {id(variable): Enclosure(value, error) for (variable, value), (_, error) in pairs}


def _widened(first: Enclosure, second: Enclosure) -> Enclosure:
    """The first, with an error that takes in the second."""
    reach = np.abs(second.value - first.value) + second.error
    return Enclosure(first.value, np.maximum(first.error, reach))


def _forgiven(values: Floats, noise: Floats | float) -> Floats:
    return np.minimum(FORGIVEN * noise, CERTIFIED_GAP * np.abs(values).max())
