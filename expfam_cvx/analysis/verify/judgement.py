"""One answer against all optima. `verify` reports all of this, and marking asks only for some."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from expfam_cvx.analysis.verify.answer import SETS, UNKNOWNS, Answer
from expfam_cvx.analysis.verify.distances import Difference, Optima, wrong_parts
from expfam_cvx.analysis.verify.faults import (
    Fault,
    distance_fault,
    multiplier_fault,
    primal_fault,
    set_fault,
    with_values,
)
from expfam_cvx.analysis.verify.slips import slip_of_problem, slips_of_method, slips_of_rounding
from expfam_cvx.analysis.verify.stated_point import exact_optimum, read_answer
from expfam_cvx.certificate import Certificate
from expfam_cvx.solvers.certifying import bracket_of, certify


class Finding(NamedTuple):
    optima: Optima
    """Those that the answer is measured from in the end."""
    differences: dict[str, Difference]
    fault: Fault | None
    """The first."""


@dataclass(frozen=True, eq=False)
class Judgement:
    """Each fact is worked out when it is first asked for."""

    optima: Optima
    answer: Answer

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """Before any doubt of the solver's own numbers."""
        return self.optima.differences(self.answer)

    @cached_property
    def wrong(self) -> list[str]:
        """The parts that are no optimum's. What they fail is not sought if they are plainly off."""
        wrong = wrong_parts(self.differences)
        widened = (self.differences[name].widened(self.optima.doubt(name)) for name in wrong)
        if self._may_stand or any(each.is_allowed for each in widened):
            return wrong_parts(self.finding.differences)
        return wrong

    @cached_property
    def finding(self) -> Finding:
        optima = self.optima
        answer = self.answer
        differences = dict(self.differences)
        multipliers = differences.get("dual_alpha")
        # The dual's conditions are about the multipliers of any points and further functions too.
        if multipliers and not multipliers.is_allowed and not optima.loss.is_extended:
            if fault := multiplier_fault(optima, answer):
                return Finding(optima, differences, fault)
            if point := exact_optimum(optima, answer):
                optima = Optima(optima.solution_at(point, certify(optima.problem, point)))
                differences = optima.differences(answer)
        for name, difference in differences.items():
            if difference.is_allowed:
                continue
            if name in SETS:
                return Finding(optima, differences, set_fault(optima, name, difference))
            widened = difference.widened(optima.doubt(name))
            # Beside optimal multipliers, a theta that is plainly off is just not theirs.
            is_not_theirs = name == "theta" and multipliers and not widened.is_allowed
            is_plain = name == "dual_alpha" or name not in UNKNOWNS or is_not_theirs
            fault = None if is_plain else primal_fault(optima, answer)
            if fault:
                return Finding(optima, differences, fault)
            # No condition fails, so it may be the solver's own numbers that are off.
            differences[name] = widened
            if not widened.is_allowed:
                return Finding(optima, differences, distance_fault(name, widened))
        return Finding(optima, differences, None)

    @cached_property
    def fault(self) -> Fault | None:
        """The first, with what the numbers cost under a statement."""
        optima, _, fault = self.finding
        if fault and not optima.loss.is_closed_form and self.certificate:
            return with_values(fault, optima, self.answer, self.certificate)
        return fault

    @cached_property
    def certificate(self) -> Certificate | None:
        """That of the numbers as they stand; None if they give no whole point.

        An answer without multipliers is held against the optimal value itself.
        """
        optima = self.finding.optima
        answer = self.answer
        point = read_answer(optima, answer).point
        if optima.loss.is_extended and (point.further or not answer.gives_theta):
            return None
        bracket = replace(bracket_of(optima.loss, point), violation=0.0)  # that has its own fault
        if answer.dual_alpha is None or optima.loss.is_extended:
            bracket = replace(bracket, lower=optima.solution.certificate.dual_value)
        return Certificate.of(bracket)

    @cached_property
    def slips(self) -> tuple[str, ...]:
        """The usual slips that explain a wrong answer."""
        if self._is_explained:
            return self.own_slips
        return slip_of_problem(self._measure, self.answer) or self.own_slips

    @cached_property
    def own_slips(self) -> tuple[str, ...]:
        """The same, if the answer is to this very problem."""
        if self._is_explained:
            return self._slips_of_method
        return slips_of_rounding(self._measure, self.answer, self._slips_of_method)

    @property
    def _may_stand(self) -> bool:
        """Multipliers that are not rounded may prove to be as good as the solver's."""
        return not self.answer.rounding and "dual_alpha" in wrong_parts(self.differences)

    @property
    def _measure(self) -> Optima:
        return self.finding.optima if self._may_stand else self.optima

    @property
    def _is_explained(self) -> bool:
        """Another problem's optimum, or a rounded one, may by chance be a multiple of ours."""
        return bool(self._slips_of_method) and "rescaled" not in self._slips_of_method

    @cached_property
    def _slips_of_method(self) -> tuple[str, ...]:
        return slips_of_method(self._measure, self.answer, self.wrong)
