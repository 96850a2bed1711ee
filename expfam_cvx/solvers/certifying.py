"""The certificate of any point, however it was found.

A closed form's needs only the point. A statement's also needs its other variables and multipliers,
which a solver has to find, and which the proof then checks.
"""

from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

from expfam_cvx._support.arrays import Floats
from expfam_cvx.certificate import Bracket, Certificate
from expfam_cvx.certificate.duality_gap import closed_form_bracket
from expfam_cvx.cones.cone_program import Pair
from expfam_cvx.expansion import Point
from expfam_cvx.losses import ClosedForm, Loss, StatementLoss
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import all_intercepts
from expfam_cvx.solvers.conic.clearance import best_proof_near
from expfam_cvx.solvers.conic.lifting import statement_proof


class Judge:
    """Certifies points of one loss. It is the dispatcher's only source of certificates.

    A refinement may consult it too, to choose among nearby points. It remembers its verdicts, so
    that the one on the chosen point costs nothing more.
    """

    def __init__(self, loss: Loss) -> None:
        self._loss = loss
        self._verdicts: WeakKeyDictionary[Point, Certificate] = WeakKeyDictionary()

    def __call__(self, point: Point) -> Certificate:
        verdict = self._verdicts.get(point)
        if verdict is None:
            verdict = self._verdicts[point] = Certificate.of(bracket_of(self._loss, point))
        return verdict

    def point_near(self, pair: Pair, expired: Callable[[], bool]) -> Point:
        """The point of a statement's refined pair. The pair holds the evidence for its verdict."""
        assert isinstance(self._loss, StatementLoss)
        proof = best_proof_near(self._loss, pair, expired)
        self._verdicts[proof.point] = Certificate.of(proof.settled_bracket(pair))
        return proof.point

    def completed(self, point: Point) -> Point:
        """A point as it is. A statement's gets the other variables with which it is judged."""
        if not isinstance(self._loss, StatementLoss):
            return point
        proof = statement_proof(self._loss, point)
        completed = replace(point, pair=proof.pair)
        self._verdicts[completed] = Certificate.of(proof.bracket)
        return completed


def bracket_of(loss: Loss, point: Point, at_origin: Floats | None = None) -> Bracket:
    """Bounds on the optimum."""
    if isinstance(loss, ClosedForm):
        return closed_form_bracket(loss, point, at_origin)
    assert isinstance(loss, StatementLoss)
    return statement_proof(loss, point).bracket


def certify(problem: Problem, point: Point, intercept: Floats | float | None = None) -> Certificate:
    """The certificate of a point as the user would get it.

    `intercept` is the public one, if that is at hand: `point.b` may not have all of its bits.
    """
    at_origin = None if intercept is None else all_intercepts(problem, intercept)
    return Certificate.of(bracket_of(posed(problem).loss, point, at_origin))


def expansion_error(problem: Problem, point: Point, intercept: Floats | float) -> float:
    """The error of a point's kernel expansion, when that takes the place of its explicit theta."""
    loss = posed(problem).loss
    if isinstance(loss, ClosedForm):
        at_origin = all_intercepts(problem, intercept)
        return Certificate.of(closed_form_bracket(loss, point, at_origin, by_alpha=True)).error
    theta = loss.sample.raw_basis.expand(point.alpha @ loss.layout.mixing)
    b = point.b + loss.space.offset(theta - point.theta)
    return certify(problem, replace(point, theta=theta, b=b)).error
