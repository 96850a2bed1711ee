"""How far a stated answer is from the nearest optimum, in its largest difference.

The optima are a product: any optimal multipliers go with any optimal theta, intercept and rho.
So there is an optimum within the rounding exactly when there is one for each factor.

A number's allowance is half of its last stated decimal place, plus the precision of the solver's
own. That is a share of the number's own size, so a far row or column widens no other's. Numbers
that fail no KKT condition also get the `doubt` that ill-conditioning leaves.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import EPS, Floats, Indices, Mask, typical
from expfam_cvx._support.sparse import column_maxima, is_sparse
from expfam_cvx._support.warning import quietly
from expfam_cvx.analysis.leaving_out import Fold, folds_of, leave_one_out_error, removable_rows
from expfam_cvx.analysis.optima import optima_of
from expfam_cvx.analysis.optima.optimal_face import Face
from expfam_cvx.analysis.optima.optimal_set import DUST, ROUNDINGS, Moves, margin_rooms
from expfam_cvx.analysis.optima.segment import segment
from expfam_cvx.analysis.quantities import squared_radius
from expfam_cvx.analysis.verify import implied
from expfam_cvx.analysis.verify.answer import Answer
from expfam_cvx.analysis.verify.implied import Remaining
from expfam_cvx.certificate import CERTIFIED_GAP, LIMITED_GAP, Certificate
from expfam_cvx.certificate.resolution import (
    UNSEEN,
    at_least_typical,
    cancellation,
    farness_of,
    row_sizes,
)
from expfam_cvx.errors import ExpfamError, InputError
from expfam_cvx.expansion import Features, Point
from expfam_cvx.objectives import is_trusted
from expfam_cvx.problem import posed
from expfam_cvx.problem.conventions import (
    inner_entries,
    inner_intercept,
    public_entries,
    public_theta,
    to_rows,
)
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.solution import NATIVE, Attempt, Solution, point_of, solution_at
from expfam_cvx.solvers.exact import exact
from expfam_cvx.solvers.exact.rational_problem import obstacle
from expfam_cvx.solvers.solving import solve

PRIMAL = ("primal_alpha", "theta", "intercept", "rho")
IMPLIED = ("radius", "geometric_margin", "slacks", "score", "prediction")

CANCELLATIONS = 4
"""A threshold may be off by this many times the rounding of v(a) in an ordinary row. Tuned."""
FAR_COLUMN = 1e3
"""A weight that counts at this many times less than the largest is that of a far column."""


@dataclass(frozen=True, eq=False)
class Difference:
    """One part of an answer, against the same part of the nearest optimum."""

    stated: Floats
    nearest: Floats
    _distances: Floats | float
    _allowances: Floats | float

    @property
    def distance(self) -> float:
        """That of the farthest number which is not allowed; or if all are, of the farthest."""
        return float(np.broadcast_to(self._distances, self.stated.shape)[self.worst()])

    @property
    def allowance(self) -> float:
        """That of the same number."""
        return float(np.broadcast_to(self._allowances, self.stated.shape)[self.worst()])

    @cached_property
    def is_allowed(self) -> bool:
        return bool(np.less_equal(self._distances, self._allowances).all())

    def worst(self) -> tuple[np.intp, ...]:
        """Where that number is."""
        gaps = np.abs(self.stated - self.nearest)
        is_beyond = np.greater(self._distances, self._allowances)
        if is_beyond.any():
            gaps = np.where(is_beyond, gaps, -1)
        return np.unravel_index(gaps.argmax(), gaps.shape)

    def legible(self) -> Floats:
        """`nearest`, with 0 for what is only rounding beside the stated number."""
        return np.where(np.abs(self.nearest) <= DUST * np.abs(self.stated), 0.0, self.nearest)

    def widened(self, doubt: Floats | float) -> "Difference":
        return replace(self, _allowances=self._allowances + doubt)


def wrong_parts(differences: dict[str, Difference]) -> list[str]:
    return [name for name, difference in differences.items() if not difference.is_allowed]


class Optima:
    """All optima of a problem, to measure answers against.

    Whatever does not depend on an answer is worked out once, when the first answer needs it.
    A caller who has the `folds` of the problem may say how to get them.
    """

    def __init__(self, solution: Solution, folds: Callable[[], list[Fold]] | None = None) -> None:
        self.solution = solution
        self.problem = solution.problem
        self.loss = posed(self.problem).loss
        self.point = point_of(solution)
        self._set = optima_of(self.loss, self.point)
        self.rows = posed(self.problem).rows
        self.tolerance = self._set.tolerance
        """For each margin: this close to what is asked of it, it is there."""
        self._find_folds = folds
        self._unknowns: dict[str, tuple[Floats, Floats | float]] = {}
        self._doubts: dict[str, Floats | float] = {}

    @cached_property
    def a(self) -> Floats:
        """With the multipliers of any points of `at`."""
        return self._set.a if self.loss.is_closed_form else self._set.face.a

    @cached_property
    def face(self) -> Face:
        return _on_rows(self._set.face, len(self.rows))

    @cached_property
    def with_other_intercept(self) -> "Optima | None":
        """Those of the problem without its intercept, or with one. None if there are none."""
        try:
            with quietly():
                other = self.problem.replace(intercept=not self.problem.intercept)
                is_plain = is_trusted(other.objective) and not obstacle(other)
                return Optima(solve(other, solver=NATIVE if is_plain else None))
        except ExpfamError:
            return None

    def differences(self, answer: Answer) -> dict[str, Difference]:
        """A difference for each part that the answer states."""
        found = {}
        if answer.dual_alpha is not None:
            found["dual_alpha"] = self._of_multipliers(answer.dual_alpha, answer.rounding)
        primal, point = self._of_primal(answer)
        found |= primal
        if answer.support is not None:
            found["support"] = self._of_support(answer.support, point)
        if (stated := answer.leave_one_out_error) is not None:
            error = np.array([float(leave_one_out_error(self._folds))])
            allowance = answer.rounding + CERTIFIED_GAP * error
            found["leave_one_out_error"] = Difference(stated, error, abs(stated - error), allowance)
        if answer.removable is not None:
            right = np.isin(self.rows, removable_rows(self._folds))
            found["removable"] = self._of_rows(answer.removable, [right])
        return found

    def admits(self, answer: Answer) -> bool:
        return not wrong_parts(self.differences(answer))

    def may_be_multiple(self, theta: Floats, rounding: float) -> bool:
        """Whether some positive factor could take a theta to an optimum's."""
        if "theta" in self.primal_moves[1]:
            return True
        known, precision = map(np.ravel, self._known("theta"))
        rates = np.append(theta, -theta) - rounding
        least, most = segment((0, np.inf), rates, np.append(known + precision, precision - known))
        return least <= most

    def nearest_point(self, answer: Answer) -> Point:
        """An optimum that goes with the stated numbers, other than the multipliers."""
        if not len(self.primal_moves[0].lower):
            return self.point
        return self._of_primal(answer)[1]

    def solution_at(self, point: Point, certificate: Certificate | None = None) -> Solution:
        """Another optimum; or with its own certificate, any point."""
        attempt = Attempt("none", "stated", "the numbers were given", "not solved")
        return solution_at(
            self.problem, point, certificate or self.solution.certificate, (attempt,)
        )

    def on_or_inside(self, point: Point) -> Mask | None:
        """The rows that have no room to spare, if the loss says what it asks of a margin."""
        rooms = self._own_rooms if point is self.point else margin_rooms(self.loss, point)
        return None if rooms is None else np.any(rooms <= self.tolerance, axis=(0, 2))

    def noise(self, point: Point) -> Floats:
        """The rounding of each margin, once what is asked of it is taken away, and some more."""
        noise = self.loss.space.noise(point.theta, point.b)
        noise = np.broadcast_to(noise, self.loss.layout.shape)
        asked = abs(self.loss.asked_margin(point))
        return ROUNDINGS * (at_least_typical(noise, point.a) + EPS * asked)

    def multiplier_sizes(self, a: Floats) -> Floats:
        """Each multiplier's own size, and a typical one's. In a far row, less has that effect."""
        return np.abs(a) + typical(a.ravel()) / farness_of(self.loss)[: len(a), :1]

    def doubt(self, name: str) -> Floats | float:
        """How far ill-conditioning may have left the solver's own numbers of a part."""
        if name not in self._doubts:
            self._doubts[name] = self._find_doubt(name)
        return self._doubts[name]

    def _find_doubt(self, name: str) -> Floats | float:
        if name == "dual_alpha":
            sizes = self.own_sizes
            doubt = self._multipliers_doubt + self._set.solved_to * sizes.max()
            doubt = self._checkable(doubt, sizes) + self._set.blur * sizes
            return public_entries(self.problem, doubt)
        if name in ("intercept", "rho", "slacks", "score"):  # a far row may be what fixes it
            in_support = self.noise(self.point)[self.a.any(axis=1)]
            doubt = self._checkable(in_support.max(initial=0), np.array(self.row_size))
            return doubt + self._set.blur * self.row_size
        return public_theta(self.problem, self._theta_doubt()) if name == "theta" else 0.0

    def theta_ranges(self) -> tuple[Floats, Floats]:
        return self._set.theta_ranges()

    def score_precision(self, known: Floats) -> Floats:
        """To what the solver's own scores are known, or other numbers in their units."""
        size = self.row_size
        unproved = self.tolerance.min()
        if is_ball(self.problem):  # its margins grow as it leaves the origin, but its scores do not
            size = abs(squared_radius(self.solution))
            unproved = UNSEEN * typical(self.noise(self.point).ravel())
        own = CERTIFIED_GAP * np.maximum(np.abs(known), size)
        return own + self.loss.gain * (unproved + self._cancelled_margin)

    def _theta_doubt(self) -> Floats:
        """The sum of what the multipliers' doubt, their cancelling and a statement's blur do."""
        sizes = self._theta_sizes
        largest = np.abs(self.point.theta).max()
        # Along a direction of curvature c, noise moves the multipliers by 1/c, and theta by 1/√c.
        square = (
            (self.loss.scale or 0) * np.max(self._multipliers_doubt) * self.noise(self.point).min()
        )
        # The weights share one error, except that a far column's must be known more finely.
        shares = np.minimum(FAR_COLUMN * sizes / largest, 1) if largest else 1
        shared = (square**0.5 + CERTIFIED_GAP * largest) * shares
        blurred = self._set.blur * np.nan_to_num(self._moving_weights, posinf=0)
        return self._checkable(shared + UNSEEN * self._cancelled, sizes) + EPS * largest + blurred

    def _checkable(self, doubt: Floats | float, sizes: Floats) -> Floats:
        """As much of a doubt as may excuse numbers of these sizes."""
        share = self._set.most_doubt
        return np.minimum(doubt, share * sizes if share < np.inf else np.full(sizes.shape, np.inf))

    @cached_property
    def own_sizes(self) -> Floats:
        """The `multiplier_sizes` of the solver's own."""
        return self.multiplier_sizes(self.face.a)

    @cached_property
    def _own_rooms(self) -> Floats | None:
        return margin_rooms(self.loss, self.point)

    @cached_property
    def _multipliers_doubt(self) -> Floats | float:
        return self._set.doubt()

    @cached_property
    def row_size(self) -> float:
        """The size of an ordinary row's margins."""
        return max(float(row_sizes(self.loss, self.point).min()), self._set.least_margin_size)

    @cached_property
    def _theta_sizes(self) -> Floats:
        """Each weight's own size and its moving one, but no more than the largest weight's."""
        weights = np.abs(self.point.theta)
        largest = weights.max() + self._set.least_margin_size
        return np.minimum(weights + self._moving_weights, largest)

    @cached_property
    def _moving_weights(self) -> Floats:
        """What each weight would need, to move some margin by all of its size."""
        features = self.loss.space.features
        assert features is not None
        margins = np.maximum(row_sizes(self.loss, self.point).min(axis=1), self.row_size or 1)
        by_pattern = margins.repeat(len(features) // len(margins))
        if is_sparse(features):
            rates = column_maxima(sp.diags_array(1 / by_pattern) @ features)[:, None]
        else:
            rates = column_maxima(features / by_pattern[:, None])[:, None]
        return np.divide(1, rates, out=np.full(rates.shape, np.inf), where=rates > 0)

    @cached_property
    def _cancelled(self) -> Floats:
        """The rounding of each weight, as a sum of multipliers times features."""
        space = self.loss.space
        assert isinstance(space.basis, Features)
        terms = np.abs(space.alpha(self.point.a)) @ np.abs(space.layout.mixing)
        return EPS * (self.loss.scale or 0) * space.basis.effect(terms, is_transposed=True)

    @cached_property
    def _cancelled_margin(self) -> float:
        """What that does to an ordinary row."""
        cancelled = (self.loss.scale or 0) * typical(cancellation(self.loss, self.point.a).ravel())
        return min(CANCELLATIONS * float(cancelled), LIMITED_GAP * self.row_size)

    @cached_property
    def _folds(self) -> list[Fold]:
        if self._find_folds:
            return self._find_folds()
        if is_trusted(self.problem.objective) and (reason := obstacle(self.problem)):
            raise InputError(f"verify leaves points out in fractions, and cannot here. {reason}")
        return folds_of(exact(self.problem))

    @cached_property
    def primal_moves(self) -> Moves:
        moves, images = self._set.primal_moves(centred=False)
        if "alpha" in images:
            changes = (self._alpha_change(each) for each in images["alpha"].T)
            by_row = [to_rows(self.problem, change).ravel() for change in changes]
            images["primal_alpha"] = np.reshape(by_row, (-1, self.solution.primal_alpha.size)).T
        return moves, images

    def _of_support(self, rows: Indices, point: Point) -> Difference:
        """Textbooks mean one of two things by the support vectors: the rows with a multiplier, in
        any one optimum; or the rows that are on the margin or inside it. Both are accepted.
        """
        right = [self.face.support_near(np.isin(self.rows, rows))]
        if (reached := self.on_or_inside(point)) is not None:
            right.append(reached)
        return self._of_rows(rows, right)

    def _of_rows(self, rows: Indices, right: list[Mask]) -> Difference:
        """Each row is 1 or 0, and the distance is the number of rows that differ."""
        every = np.arange(max(len(self.problem.data), rows.max(initial=0) + 1))
        stated = np.isin(every, rows)
        nearest = np.zeros(len(every))
        nearest[self.rows] = min(right, key=lambda each: np.sum(each != stated[self.rows]))
        return Difference(stated.astype(float), nearest, float(np.sum(stated != nearest)), 0)

    def _of_multipliers(self, stated: Floats, rounding: float) -> Difference:
        problem = self.problem
        inner = inner_entries(problem, stated)
        nearest, distance = self.face.nearest(inner)
        sizes = self.own_sizes if self.face.is_unique else self.multiplier_sizes(nearest)
        allowances = rounding + self._set.solved_to * sizes
        # Those that vary were found together, by one linear program.
        varies = self.face.varies
        allowances[varies] = allowances[varies].max(initial=0)
        distances = np.minimum(np.abs(inner - nearest), distance)
        stray = np.abs(stated - public_entries(problem, inner))  # where there is no multiplier
        return Difference(
            stated,
            public_entries(problem, nearest),
            public_entries(problem, distances) + stray,
            np.maximum(public_entries(problem, allowances), allowances.min()),
        )

    def _of_primal(self, answer: Answer) -> tuple[dict[str, Difference], Point]:
        """The differences in the unknowns and in what they imply; and the one optimum of all."""
        if answer.numbers.keys().isdisjoint(PRIMAL + IMPLIED) and answer.labels is None:
            return {}, self.point
        found, remaining = self._of_unknowns(answer)
        for name in filter(answer.numbers.__contains__, IMPLIED):
            find = self._of_radius if name == "radius" else partial(self._of_implied, name)
            found[name], remaining = find(answer, remaining)
        if answer.labels is not None:
            found["prediction"], remaining = self._of_labels(answer, remaining)
        return found, self.moved(remaining.move) if remaining.move.any() else self.point

    def _of_unknowns(self, answer: Answer) -> tuple[dict[str, Difference], Remaining]:
        """Those in theta, the intercept and rho."""
        names = [name for name in PRIMAL if name in answer.numbers]
        moves, images = self.primal_moves
        remaining = Remaining(np.zeros(len(moves.lower)), moves)
        known = {name: self._known(name)[0] for name in names}
        moving = [name for name in names if name in images and images[name].any()]
        distance = np.inf
        if moving:
            target = np.concatenate([np.ravel(getattr(answer, n) - known[n]) for n in moving])
            image = np.vstack([images[name] for name in moving])
            move, distance = implied.at_most(moves, np.abs(target).max()).nearest(image, target)
            remaining = remaining.after(move)
        found = {}
        for name in names:
            stated = getattr(answer, name)
            nearest = known[name]
            allowance = answer.rounding + self._known(name)[1]
            apart = np.abs(stated - nearest)
            if name in moving:
                nearest = nearest + (images[name] @ remaining.move).reshape(nearest.shape)
                apart = np.minimum(np.abs(stated - nearest), distance)
                misses = np.ravel(stated - nearest)
                remaining = remaining.keeping(images[name], misses, np.ravel(allowance))
            found[name] = Difference(stated, nearest, apart, allowance)
        return found, remaining

    def _of_implied(
        self, name: str, answer: Answer, remaining: Remaining
    ) -> tuple[Difference, Remaining]:
        stated = answer.numbers[name]
        if name == "geometric_margin":
            numbers = implied.geometric_margin(self, answer, remaining)
        elif name == "slacks":
            numbers = implied.slacks(self)
            # A row of weight 0 is not in the problem, so that nothing depends on its slack.
            is_present = self.problem.sample_weight > 0
            numbers = replace(numbers, known=np.where(is_present, numbers.known.T, stated.T).T)
        else:
            numbers = implied.scores(self, answer)
        allowance = answer.rounding + numbers.precision
        misses = np.ravel(stated - numbers.at(remaining))
        after = remaining.towards(numbers.rates, misses, np.ravel(allowance))
        # A wrong part is held against the stated thresholds, and not an end of their rounding.
        is_right = np.all(np.abs(stated - numbers.at(after)) <= allowance)
        if is_right or answer.unstated_thresholds(self.problem) or not answer.rounding:
            remaining = after
        nearest = numbers.at(remaining)
        nearest = np.where(np.abs(nearest) <= numbers.precision, 0.0, nearest)
        return Difference(stated, nearest, np.abs(stated - nearest), allowance), remaining

    def _of_radius(self, answer: Answer, remaining: Remaining) -> tuple[Difference, Remaining]:
        """It is sought by its square. A square below 0 is a radius of 0."""
        stated = answer.numbers["radius"]
        square = implied.square_of_radius(self)
        low, high = np.maximum([stated - answer.rounding, stated + answer.rounding], 0) ** 2
        misses = (low + high) / 2 - square.at(remaining)
        if not low.any():
            misses = np.minimum(misses, 0)
        remaining = remaining.towards(square.rates, misses, (high - low) / 2 + square.precision)
        squared = square.at(remaining)
        nearest = np.sqrt(np.where(squared <= square.precision, 0, squared))
        allowance = answer.rounding + np.sqrt(nearest**2 + square.precision) - nearest
        return Difference(stated, nearest, np.abs(stated - nearest), allowance), remaining

    def _of_labels(self, answer: Answer, remaining: Remaining) -> tuple[Difference, Remaining]:
        """Each is its position among the labels. On a boundary, either side's label is right."""
        stated = answer.labels
        assert stated is not None
        scores = implied.scores(self, answer)
        known = scores.at(remaining)
        count = len(remaining.move)
        # For each point and label: the score, and then its rates. A lone score is a lead over 0.
        lines = np.column_stack([known.ravel(), scores.rates]).reshape(len(stated), -1, count + 1)
        lines = np.pad(lines, ((0, 0), (int(known.ndim == 1), 0), (0, 0)))
        leads = lines[np.arange(len(stated)), stated][:, None] - lines
        flat = leads.reshape(-1, count + 1)
        after = remaining.ahead(flat[:, 1:], flat[:, 0])
        leads = leads @ np.append(1, after.move - remaining.move)
        is_right = leads.min(axis=1) >= -np.reshape(scores.precision, (len(stated), -1)).max(axis=1)
        nearest = np.where(is_right, stated, leads.argmin(axis=1))
        return Difference(stated.astype(float), nearest.astype(float), 1.0 * ~is_right, 0), after

    def moved(self, move: Floats) -> Point:
        """The optimum that one of the `primal_moves` leads to."""
        changes = {name: image @ move for name, image in self.primal_moves[1].items()}
        point = self.point
        rho = self.point.rho + np.sum(changes.get("rho", 0))
        theta = point.theta
        if "theta" in changes and self.solution.theta is not None:
            theta = theta + changes["theta"].reshape(theta.shape)
        if "alpha" in changes:
            point = replace(point, alpha=point.alpha + self._alpha_change(changes["alpha"]))
            theta = posed(self.problem).statement_loss.coordinates.theta(point.alpha)
        b = inner_intercept(self.problem, theta, self.solution.intercept + changes["intercept"])
        return replace(point, theta=theta, b=b, rho=float(rho))

    def _alpha_change(self, flat: Floats) -> Floats:
        """One of `model.alpha`, shaped like a point's alpha."""
        coordinates = posed(self.problem).statement_loss.coordinates
        return coordinates.alpha(flat.reshape(coordinates.shape))

    def _known(self, name: str) -> tuple[Floats, Floats | float]:
        """The solver's own numbers of an unknown, and their precision."""
        if name not in self._unknowns:
            known = np.atleast_1d(getattr(self.solution, name))
            self._unknowns[name] = known, self._precision(name, known)
        return self._unknowns[name]

    def _precision(self, name: str, known: Floats) -> Floats | float:
        """To what the solver's own numbers of a part are known, even where they are zero."""
        if name == "theta":
            return CERTIFIED_GAP * self._theta_sizes.reshape(known.shape)
        if name == "primal_alpha":
            farness = np.ones(len(known))
            farness[self.rows] = farness_of(self.loss)[: len(self.rows), 0]
            shared = CERTIFIED_GAP * typical(known.ravel()) + self.tolerance.min()
            return (CERTIFIED_GAP * np.abs(known.T) + shared / farness).T
        # A threshold makes up for whatever theta's error does to an ordinary row.
        own = CERTIFIED_GAP * max(np.abs(known).max(), self.row_size)
        return float(own + self.tolerance.min() + self._cancelled_margin)


def _on_rows(face: Face, m: int) -> Face:
    """The multipliers of the first m rows. Those of any points are then among the other moves."""
    n = np.count_nonzero(face.varies[:m])
    floor = face.floor[:n]
    return Face(face.a[:m], face.varies[:m], face.moves, floor, face.cap[:n], face.surely_used[:m])
