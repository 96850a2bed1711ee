"""The arithmetic of each point's score, and what the point's state needs of it."""

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from expfam_cvx.analysis.working import Need, Working
from expfam_cvx.kernels import Linear
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.report.decision_formulas import sum_text
from expfam_cvx.solvers.exact.arithmetic import as_fractions

MOST_FEATURES = 8
"""Of a vector that is written out. Beyond them, a score is a sum over the Gram matrix."""


class Scores:
    """Sums of products: of weights and features where those are at hand, and else of K."""

    def __init__(self, working: Working) -> None:
        self._working = working
        self._data = data = working.data
        solution = working.solution
        mixing = as_fractions(data.mixing)
        self.expansion = solution.primal_alpha[data.rows].reshape(-1, len(mixing)) @ mixing
        """Each pattern's coefficient in each of the columns of theta."""
        is_explicit = data.kernel in (None, Linear()) and data.points.shape[1] <= MOST_FEATURES
        self.features = data.points if is_explicit else None
        self._inputs = data.points if is_explicit else as_fractions(data.gram)
        self.weights = data.points.T @ self.expansion if is_explicit else self.expansion
        """The columns of theta, in terms of the features if there are any."""
        self._by_score = self.weights @ mixing.T
        self.n_products = int(np.count_nonzero(self._by_score, axis=0).max())
        self.numbers = [*self._inputs.flat, *self.weights.flat, *self._by_score.flat]
        """All that the arithmetic multiplies."""

    def columns(self) -> dict[str, Any]:
        """Those of the check, with a line for each point and rival."""
        problem = self._working.solution.problem
        layout = self._data.layout
        needs = self._working.needs
        values = [each.value for each in needs]
        points = range(layout.shape[0])
        columns: dict[str, Any]
        if is_ball(problem):
            distances = zip(map(self._squared_distance, points), values, strict=True)
            columns = {"squared distance": [_equated(*each) for each in distances]}
        elif not layout.is_flat:
            columns = {"margin": [self._lead(at, y) for at in points for y in layout.rivals[at]]}
        else:
            columns = {"score": [self.score(at) for at in points]}
            if problem.y is not None:
                columns["residual" if problem.classes is None else "margin"] = values
        return columns | {"needs": list(map(_need, needs))}

    def score(self, at: int, label: int = 0) -> str:
        """That of a class, at one of the points of positive weight."""
        return _equated(*self._worked_out(at, label))

    def _worked_out(self, at: int, label: int) -> tuple[str, Fraction]:
        weights, inputs = self._factors(at, label)
        intercept = np.array(self._working.solution.intercept, ndmin=1)[label]
        products = [_product(*each) for each in zip(weights, inputs, strict=True)]
        return sum_text([*products, (intercept, "")]), weights @ inputs + intercept

    def _factors(self, at: int, label: int) -> tuple[Any, Any]:
        layout = self._data.layout
        if len(self._inputs) > layout.shape[0]:  # each pair of a point and a class is a pattern
            return self._by_score[:, 0], self._inputs[at * layout.n_classes + label]
        return self._by_score[:, label], self._inputs[at]

    def _lead(self, at: int, rival: int) -> str:
        own, other = (self._worked_out(at, c)[1] for c in (self._data.layout.own[at], rival))
        return _equated(f"{signed(own)} − {_bracketed(other)}", own - other)

    def _squared_distance(self, at: int) -> str:
        if self.features is not None:
            gaps = zip(self.features[at], self.weights[:, 0], strict=True)
            return " + ".join(f"({signed(x)} {'+' if c < 0 else '−'} {abs(c)})²" for x, c in gaps)
        score = self._worked_out(at, 0)[0]
        return f"{self._inputs[at, at]} − 2·({score}) + {self._working.squared_norm}"


def signed(number: Any) -> str:
    """In print, a hyphen is too easily missed."""
    return str(number).replace("-", "−")


def vector(numbers: Iterable[Any]) -> str:
    return f"({', '.join(map(signed, numbers))})"


def _product(weight: Fraction, factor: Fraction) -> tuple[int, str]:
    """A term of a sum, with the weight's sign in front."""
    first, second = (
        f"({signed(each)})" if each < 0 or each.denominator > 1 else str(each)
        for each in (abs(weight), factor)
    )
    return (weight > 0) - (weight < 0), f"{first}·{second}"


def _bracketed(number: Fraction) -> str:
    return f"({signed(number)})" if number < 0 else str(number)


def _equated(arithmetic: str, value: Fraction) -> str:
    text = re.sub(r"(^|\()− ", r"\1−", arithmetic)  # a sign stands close to its number
    return text if text == signed(value) else f"{text} = {signed(value)}"


def _need(need: Need) -> str:
    low = signed(need.low)
    high = signed(need.high)
    if need.low is None:
        return f"≤ {high}"
    if need.high is None:
        return f"≥ {low}"
    return f"= {low}" if low == high else f"from {low} to {high}"
