"""The loss of a statement: what is known of it from its cone program alone.

It has no formula for a value or a conjugate. What it offers instead is the program to be solved,
`tied`, and the way from an answer of that to a `Point`. Its sample, and so each array of a point,
has the statement's further points after the rows of the data.
"""

from dataclasses import replace
from functools import cached_property

from expfam_cvx._support.arrays import Floats
from expfam_cvx.cones.cone_program import Pair
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import Coordinates, Point, Sample
from expfam_cvx.losses.loss import Loss
from expfam_cvx.losses.stated_function import StatedFunction
from expfam_cvx.objectives import Objective, name_of
from expfam_cvx.statements import predictability
from expfam_cvx.statements.canonical import Canonical
from expfam_cvx.statements.tied import Tied


class StatementLoss(Loss):
    def __init__(self, sample: Sample, objective: Objective) -> None:
        self.name = name_of(objective)
        self._has_labels = objective.labelled
        self.canonical = canonical = Canonical(sample, objective.primal)
        if canonical.written.minimize is None:
            raise InputError(f"{self.name} must return Program(minimize=...), not maximize=.")
        if canonical.uses("a") or not any(usage.is_used for usage in canonical.functions):
            raise InputError(
                f"{self.name} is not over the problem's variables. A primal uses model.margins, "
                "model.f, model.scores or model.at, and not model.a."
            )
        canonical.require_weights(self.name)
        _ = canonical.named_variables  # a name that is used twice is refused before any solving
        super().__init__(canonical.sample)
        self.functions = [StatedFunction(usage) for usage in canonical.functions]
        self.shape = canonical.shape
        self.gain = canonical.gain or 1.0
        self.has_rho = canonical.uses("rho")
        sees_level = canonical.uses("b") or canonical.has_scores
        self.has_balance &= not sees_level and canonical.gain is not None
        self.is_extended = canonical.is_extended
        self.has_decision = canonical.decision is not None

    @property
    def sees_margins(self) -> bool:
        """Whether it says no more than a closed form could: of the rows' margins, and |theta|."""
        return self.functions[0].sees_margins and not (self.is_extended or self.has_decision)

    @cached_property
    def scale(self) -> float | None:  # type: ignore[override]
        return self.functions[0].scale

    @cached_property
    def why_no_scores(self) -> str | None:  # type: ignore[override]
        if self.has_decision:
            return None
        targets = self.sample.of_data.targets
        return predictability.why_no_scores(self.name, self.canonical, self._has_labels, targets)

    @cached_property
    def why_no_boundary(self) -> str | None:  # type: ignore[override]
        if self._has_labels or self.has_decision:
            return None
        return predictability.why_no_boundary(self.name, self.canonical)

    @property
    def coordinates(self) -> Coordinates:
        """Those in which the model's own function is solved."""
        return self.functions[0].coordinates

    @cached_property
    def tied(self) -> Tied:
        return Tied.of(self.canonical, [each.coordinates for each in self.functions])

    @cached_property
    def spanned(self) -> Tied:
        """The same, in each function's `spanning` coordinates."""
        spanning = [each.spanning for each in self.functions]
        pairs = zip(spanning, self.functions, strict=True)
        is_same = all(coordinates is each.coordinates for coordinates, each in pairs)
        return self.tied if is_same else Tied.of(self.canonical, spanning)

    def origin(self) -> Point:
        first, *further = (Point.zero(each.space, each.usage.shape) for each in self.functions)
        return replace(first, further=tuple(further))

    def point_at(self, pair: Pair) -> Point:
        """The point of a pair of `tied`."""
        pull = self.tied.pull(pair.z)
        first, *further = (
            function.point_at(part, pair.x, pair.z[part.span], pull[part.span])
            for function, part in zip(self.functions, self.tied.parts, strict=True)
        )
        return replace(first, further=tuple(further))

    def values_at(self, point: Point) -> dict[int, Floats]:
        """The value of each of the functions' own variables, by `id`."""
        return {
            id(variable): value
            for function, each in zip(self.functions, point.functions, strict=True)
            for variable, value in function.usage.assigned(function.values(each))
        }
