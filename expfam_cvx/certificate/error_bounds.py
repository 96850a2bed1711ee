"""The margins and norms of the numbers that a user gets, each with a proved error.

There are three ways to get them, each tighter and slower than the last: plain float64, float64 with
nearly exact sums, and ball arithmetic. The last two look only at the rows that count.

The first two are running error analysis (Higham, "Accuracy and Stability of Numerical Algorithms",
section 3.3). Every number travels as an `Enclosure`, and the invariant is that the true one, in the
true kernel, is inside. An operation passes on the errors of its arguments, and adds `UNIT` times
the size of its result. A basis bounds the errors of its own long sums, the kernel's included.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.rounding import UNIT, Enclosure, exact_sum
from expfam_cvx._support.sparse import dense
from expfam_cvx.expansion import CodedLayout, Features, Gram, Layout, Point, Sample
from expfam_cvx.kernels import balls
from expfam_cvx.kernels.balls import Balls, as_balls, product
from expfam_cvx.objectives import DualStructure

BITS = 256
"""Of a ball: so many more than float64's 53 that no cancellation in these sums uses them up."""
MOST_BALLS = 1_500_000
"""A table of so many balls takes a few seconds, and a few hundred megabytes."""


class Terms(NamedTuple):
    """All of a closed form's bracket in which sums can cancel."""

    scores: Enclosure
    surplus: Enclosure
    """M - linear - rho."""
    squared_norm: Enclosure
    prior: Enclosure
    """|theta|^2 / (2 scale) - total rho."""
    distance: Enclosure
    """|theta - scale v(a)|."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The `Terms` of one point."""

    sample: Sample
    structure: DualStructure
    linear: Floats | float
    """The margin that is asked of each row."""
    point: Point
    at_origin: Floats
    """The public intercepts, which take the place of the point's."""
    is_by_alpha: bool
    """Whether theta is the point's kernel expansion, as it must be without explicit features."""

    def ever_tighter(self, rows_that_count: Callable[[Enclosure], Indices]) -> Iterator[Terms]:
        """Each of the three ways in turn, for as long as the caller asks and the last can be held.

        `rows_that_count` picks from the surplus the rows to look at again. It must include every
        row with a multiplier or a coefficient.
        """
        basis = self.sample.space.basis
        layout = self.sample.space.layout
        theta = self._theta()
        outputs = Enclosure(basis.outputs(theta.value), basis.error(theta.value))
        terms = self._in_floats(theta, outputs, is_split=False)
        yield terms

        patterns = patterns_of(layout, rows_that_count(terms.surplus))
        if len(patterns):
            outputs = outputs.narrowed(patterns, basis.enclosed(theta.value, patterns))
        terms = self._in_floats(theta, outputs, is_split=True)
        yield terms

        rows = rows_that_count(terms.surplus)
        count = len(patterns_of(layout, rows))
        width = count if isinstance(basis, Gram) else len(theta.value)
        if 0 < count * width <= MOST_BALLS:
            with balls.precision(BITS):
                terms = self._in_balls(terms, rows)
            yield terms

    def _theta(self) -> Enclosure:
        """Weights on explicit features, or else coefficients on the Gram matrix."""
        if not self.is_by_alpha:
            return Enclosure(self.point.theta, np.zeros(self.point.theta.shape))
        coefficients = self._mixed(self.point.alpha, 0)
        if self.sample.space.features is None:
            return coefficients
        return _expanded(self.sample.raw_basis, coefficients, is_split=True)

    def _mixed(self, alpha: Floats, roundings: int) -> Enclosure:
        """alpha times the layout's mixing, if alpha has been rounded so many times already."""
        layout = self.sample.space.layout
        if layout.is_flat:  # its mixing is the number 1
            error = roundings * UNIT * np.abs(alpha) if roundings else np.zeros(alpha.shape)
            return Enclosure(alpha, error)
        mixing = layout.mixing
        if not np.array_equal(mixing, np.eye(len(mixing))):
            roundings += len(mixing)
        return Enclosure(alpha @ mixing, roundings * UNIT * (np.abs(alpha) @ np.abs(mixing)))

    def _in_floats(self, theta: Enclosure, outputs: Enclosure, is_split: bool) -> Terms:
        """`outputs` are those of theta's floats, so theta's own error is added to them here."""
        basis = self.sample.space.basis
        assert isinstance(basis, Gram | Features)
        if isinstance(basis, Gram):
            if np.count_nonzero(theta.error):
                effect = np.outer(basis.roots, basis.roots @ theta.error)
                outputs = outputs._replace(error=outputs.error + effect)
            norm = _inner(theta, outputs)
        else:
            if self.is_by_alpha:
                outputs = outputs._replace(error=outputs.error + basis.effect(theta.error))
            norm = _inner(theta, theta)
        distance = Enclosure(0.0, 0.0)
        if self.structure.scale:
            distance = self._distance(theta, norm.value, is_split)
        scores = self._scores(theta, outputs)
        return Terms(scores, self._surplus(theta, scores), norm, self._prior(norm), distance)

    def _prior(self, squared_norm: Enclosure) -> Enclosure:
        scale = self.structure.scale or np.inf
        penalty = squared_norm.value / (2 * scale)
        reward = (self.structure.total or 0) * self.point.rho
        error = squared_norm.error / (2 * scale) + 2 * UNIT * (penalty + abs(reward))
        return Enclosure(penalty - reward, error)

    def _scores(self, theta: Enclosure, outputs: Enclosure) -> Enclosure:
        """The outputs are of centred features, so the public intercepts are moved to their mean."""
        space = self.sample.space
        b = self.at_origin + space.offset(theta.value)
        scores = space.layout.scores(outputs.value) + b
        error = self._score_errors(outputs) + UNIT * (np.abs(scores) + np.abs(b))
        if space.mean is not None and space.has_intercept:
            sizes = np.abs(space.mean) @ np.abs(theta.value)
            in_offset = len(theta.value) * UNIT * sizes + np.abs(space.mean) @ theta.error
            error += self._score_errors(Enclosure(sizes, in_offset))
        return Enclosure(scores, error)

    def _score_errors(self, outputs: Enclosure) -> Floats:
        layout = self.sample.space.layout
        if not isinstance(layout, CodedLayout):
            return layout.scores(outputs.error)
        terms = 1 if layout.is_flat else np.count_nonzero(layout.code, axis=1).max()
        return (outputs.error + terms * UNIT * np.abs(outputs.value)) @ np.abs(layout.code).T

    def _surplus(self, theta: Enclosure, scores: Enclosure) -> Enclosure:
        """Three subtractions: of the rival's score, of what is asked, and of rho."""
        layout = self.sample.space.layout
        margins = layout.margins(scores.value)
        beyond = margins - self.linear
        surplus = beyond - self.point.rho
        error = layout.of_own(scores.error) + layout.narrow(scores.error)
        error += UNIT * (np.abs(margins) + np.abs(beyond) + np.abs(surplus))
        if self.structure.diagonal:
            error += abs(self.structure.diagonal) * self._diagonal_errors(theta)[:, None]
        return Enclosure(surplus, error)

    def _diagonal_errors(self, theta: Enclosure) -> Floats:
        """Those of k(x, x), where that is part of what is asked of a row."""
        sample = self.sample
        basis = sample.space.basis
        if isinstance(basis, Gram):
            return basis.envelope.error + UNIT * basis.diagonal
        roundings = len(theta.value) + 2 * sample.kernel.feature_roundings + 1
        return roundings * UNIT * sample.diagonal

    def _distance(self, theta: Enclosure, squared_norm: float, is_split: bool) -> Enclosure:
        space = self.sample.space
        basis = space.basis
        a = self.point.a
        scale = self.structure.scale or 0
        # A coefficient is the sum of its row's multipliers, each of which the scale has rounded.
        roundings = a.shape[1] - 1 if scale == 1 else a.shape[1]
        wanted = self._mixed(space.alpha(scale * a), roundings)
        if isinstance(basis, Features):
            v = _expanded(basis, wanted, is_split)
            length = _length(theta.value - v.value)
            error = _length(theta.error + v.error)
            return Enclosure(length, error + (v.value.size + 2) * UNIT * length)
        assert isinstance(basis, Gram)
        difference = theta.value - wanted.value
        if not np.count_nonzero(difference):  # as it is for most of a hinge's answers
            return Enclosure(0.0, _length(basis.roots @ (theta.error + wanted.error)))
        sizes = np.abs(difference)
        error = _length(basis.roots @ (theta.error + wanted.error + UNIT * sizes))
        # The triangle inequality needs no pass over K, and is mostly good enough.
        most = _length(basis.roots @ sizes)
        if most**2 <= UNIT * squared_norm:
            return Enclosure(most, error)
        square = _inner(
            Enclosure(difference, 0 * difference),
            Enclosure(basis.outputs(difference), basis.error(difference)),
        )
        length = math.sqrt(square.value)
        return Enclosure(length, math.sqrt(square.value + square.error) - length + error)

    def _in_balls(self, known: Terms, rows: Indices) -> Terms:
        """Everything again from the data, on some rows. The balls keep their own errors."""
        structure = self.structure
        layout = self.sample.space.layout.part(rows)
        table = self._table(patterns_of(layout, rows))
        outputs, norm, squared_distance = self._products_in_balls(table, rows)
        scores: Any = layout.scores(outputs) + as_balls(self.at_origin)
        surplus: Any = layout.margins(scores)
        surplus = surplus - (arb(structure.linear) + self.point.rho)
        if self.sample.targets is not None:
            surplus = surplus - self.sample.targets[rows, None]
        if structure.diagonal:
            values = balls.entries(table)
            is_gram = self.sample.space.features is None
            diagonal = values.diagonal() if is_gram else (values * values).sum(axis=1)
            surplus = surplus - diagonal[:, None] * structure.diagonal
        penalty = distance = arb(0)
        if structure.scale:
            penalty = norm / (2 * arb(structure.scale))
            distance = squared_distance.nonnegative_part().sqrt()
        prior = penalty - arb(structure.total or 0) * self.point.rho
        scalars = _rounded(np.array([norm, prior, distance]))
        return Terms(
            known.scores.narrowed(rows, _rounded(scores)),
            known.surplus.narrowed(rows, _rounded(surplus)),
            *map(Enclosure, *scalars),
        )

    def _products_in_balls(self, table: Any, rows: Indices) -> tuple[Balls, Any, Any]:
        """The outputs on some rows, |theta|^2, and |theta - scale v(a)|^2."""
        space = self.sample.space
        point = self.point
        layout = space.layout.part(rows)
        alpha = point.alpha[patterns_of(layout, rows)]
        spread = layout.spread(as_balls(point.a[rows]) * arb(self.structure.scale or 0))
        wanted = product(layout.alpha(spread), layout.mixing)

        def outputs_of(theta: Balls) -> Balls:
            return balls.entries(table * balls.as_matrix(theta))

        if space.features is None:
            theta = product(alpha, layout.mixing)
            outputs = outputs_of(theta)
            difference = theta - wanted
            return outputs, np.sum(theta * outputs), np.sum(difference * outputs_of(difference))
        if self.is_by_alpha:
            theta = _combined(table, product(alpha, layout.mixing))
        else:
            theta = as_balls(point.theta)
        difference = theta - _combined(table, wanted)
        if space.mean is not None:  # v is that of the centred features
            balance = product(layout.alpha(spread.sum(axis=0, keepdims=True)), layout.mixing)
            difference = difference + product(space.mean.T, balance)
        return outputs_of(theta), np.sum(theta * theta), np.sum(difference * difference)

    def _table(self, patterns: Indices) -> Any:
        """The true features of some patterns, or their true Gram matrix."""
        sample = self.sample
        basis = sample.space.basis
        if isinstance(basis, Gram):
            return basis.in_balls(patterns)
        if balls.is_standard(sample.kernel):
            return balls.features(sample.kernel, dense(sample.patterns[patterns]))
        return balls.as_matrix(sample.raw_features[patterns])


def patterns_of(layout: Layout, rows: Indices) -> Indices:
    """Where some rows' patterns are. With joint features, a row has one for each class."""
    each = 1 if isinstance(layout, CodedLayout) else layout.n_classes
    return (each * rows[:, None] + np.arange(each)).ravel()


def _expanded(basis: Features, coefficients: Enclosure, is_split: bool) -> Enclosure:
    """sum_i coefficients[i] phi_i."""
    value, error = basis.expanded(coefficients.value, is_split)
    if coefficients.error.any():
        error += basis.effect(coefficients.error, is_transposed=True)
    return Enclosure(value, error)


def _combined(features: Any, coefficients: Balls) -> Balls:
    """The same in balls."""
    return balls.entries(balls.as_matrix(coefficients.T) * features).T


def _length(values: Floats) -> Any:
    """The Euclidean norm, as one of NumPy's floats, whose square may overflow without an error."""
    return np.sqrt(np.vdot(values, values))


def _inner(left: Enclosure, right: Enclosure) -> Enclosure:
    """A squared norm, from two factors."""
    terms = left.value * right.value
    error = np.vdot(np.abs(left.value) + left.error, right.error)
    error += np.vdot(left.error, np.abs(right.value)) + 2 * UNIT * np.abs(terms).sum()
    return Enclosure(max(exact_sum(terms), 0.0), float(error))


def _rounded(values: Balls) -> Enclosure:
    """As floats. The errors are rounded too, so they are enlarged by more than that."""
    nearest = values.astype(float)
    errors = np.frompyfunc(arb.abs_upper, 1, 1)(values - nearest).astype(float)
    return Enclosure(nearest, (1 + 4 * UNIT) * errors)
