"""Whether one solution's scores are a positive multiple of another's."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Indices
from expfam_cvx._support.display import Displayed
from expfam_cvx._support.inputs import listing
from expfam_cvx.analysis.contrast import told_apart
from expfam_cvx.analysis.same_classifier.probes import farness, probes
from expfam_cvx.certificate.resolution import UNSEEN
from expfam_cvx.errors import InputError
from expfam_cvx.solution import Solution, in_floats
from expfam_cvx.trained_model import TrainedModel

SAFETY = 10
"""A relative gap g leaves the scores open by about sqrt(g). The tolerance is so many times that."""
FINEST = 1e-7
"""The least tolerance: about what a gap of one rounding gives."""
COARSEST = 1e-3
"""The greatest, so that a rough answer does not pass for any other."""


@dataclass(frozen=True, repr=False)
class Likeness(Displayed):
    """What `same_classifier` finds. Its truth value is `same`."""

    same: bool
    factor: float | None
    """The second's scores over the first's, if they are the same classifier."""
    difference: float
    """The most that the best multiple of the first misses a score of the second by, relatively."""
    reason: str

    def __bool__(self) -> bool:
        return self.same

    def __repr__(self) -> str:
        return f"<Likeness: {'the same' if self.same else 'not the same'}. {self.reason}>"


@dataclass(frozen=True)
class _Scores:
    """A solution's scores: a row for each point, and one column unless it has several classes."""

    values: Floats
    usual: float
    """The size of the margins that decided the solution. No score is known more finely."""
    noise: Floats
    """Each point's rounding, as a column."""

    def at(self, points: slice) -> "_Scores":
        return replace(self, values=self.values[points], noise=self.noise[points])

    def relative_to(self, point: np.intp) -> "_Scores":
        """Without the intercept."""
        return replace(self, values=self.values - self.values[point])

    def leads(self, classes: Indices) -> Floats:
        """How far a class is ahead of each other one, at each point. Mere rounding is 0."""
        leads = self.values
        if leads.shape[1] > 1:
            leads = np.take_along_axis(leads, classes[:, None], axis=1) - leads
        return np.where(np.abs(leads) > self.noise, leads, 0)

    def sizes(self, leads: Floats, tolerance: float) -> Floats:
        """What an error in each lead is measured against, in units of the usual size."""
        return 1 + (np.abs(leads) + self.noise / tolerance) / self.usual


def same_classifier(a: Any, b: Any) -> Likeness:
    """Whether the scores of two solutions differ only by a positive factor.

    Their objectives, kernels, codings and training rows may differ. Exact solutions and this
    package's fitted estimators serve too, and so do loaded models, if either holds a training row.
    Two regressions are the same only at a factor of 1, and two classifiers only if their classes
    have the same names.
    """
    results = _result(a), _result(b)
    first, second = map(TrainedModel.of, results)
    if _kind(first) != _kind(second):
        reason = f"The first is {_kind(first)}, and the second {_kind(second)}."
        return Likeness(False, None, np.inf, reason)
    points, n_rows = probes(*results)
    tried = "training" if any(isinstance(each, Solution) for each in results) else "stored"
    ours = _scores(first, points[0])
    theirs = _scores(second, points[1])
    error = max(first.certificate.error, second.certificate.error)
    tolerance = float(np.clip(SAFETY * error**0.5, FINEST, COARSEST))
    factor, difference = _multiple(ours, theirs, tolerance)
    is_regression = first.outline.objective.regression
    rows = slice(n_rows)
    n_opposed = 0 if is_regression else _count_opposed(ours.at(rows), theirs.at(rows))
    multiple = f"The second's scores are {factor:.6g} times the first's"
    if difference > tolerance:
        reason = _unlike(ours, theirs, rows, tolerance, tried)
        reason += f" {_effect(ours.at(rows), theirs.at(rows), is_regression, tried)}"
    elif is_regression and abs(factor - 1) > tolerance:
        reason = f"The second's predictions are {told_apart(factor, 1)[0]} times the first's."
    elif _names(first) != _names(second):
        names = f"{listing(_names(first))}, and the second {listing(_names(second))}"
        reason = f"The first predicts {names}. {multiple}, if those are paired in that order."
    elif factor < 0:
        reason = f"{multiple}: the labels are swapped."
    elif n_opposed:
        effect = _effect(ours.at(rows), theirs.at(rows), False, tried)
        reason = f"{multiple}, but only nearly. {effect}"
    else:
        where = f" on the {tried} points" if n_rows == len(ours.values) else ""
        return Likeness(True, factor, difference, f"{multiple}{where}.")
    return Likeness(False, None, difference, reason)


def _result(result: Any) -> Solution | TrainedModel:
    solution = in_floats(getattr(result, "solution_", result))
    if not isinstance(solution, Solution | TrainedModel):
        raise InputError(
            f"same_classifier takes two solutions, not a {type(result).__name__}. Call solve first."
        )
    return solution


def _kind(model: TrainedModel) -> str:
    if model.classes is not None:
        return f"a classifier of {len(model.classes)} classes"
    return "a regression" if model.outline.objective.regression else "a novelty detector"


def _names(model: TrainedModel) -> list[Any]:
    return [] if model.classes is None else model.classes.tolist()


def _scores(model: TrainedModel, X: Floats) -> _Scores:
    """Without what all of a point's classes share."""
    scores = model.decisions(X).reshape(len(X), -1)
    largest = np.abs(scores).max(axis=1, keepdims=True)
    if scores.shape[1] > 1:
        scores = np.diff(scores) if scores.shape[1] == 2 else scores - scores.mean(axis=1)[:, None]
    # Log odds have a unit of their own. And a far point magnifies the rounding of theta.
    own_unit = 1 if model.is_likelihood else 0
    terms = largest + own_unit + model.margin_size * farness(X)[:, None]
    noise = model.margin_noise + UNSEEN * EPS * terms
    return _Scores(scores, max(model.margin_size, noise.min()) or 1.0, noise)


def _multiple(ours: _Scores, theirs: _Scores, tolerance: float) -> tuple[float, float]:
    """The least-squares factor, and the most that it leaves over. Each score counts by its size."""
    best = ours.values.argmax(axis=1)
    first = ours.leads(best)
    second = theirs.leads(best)
    if not (first.any() and second.any()):
        return 1.0, float(first.any() or second.any())
    sizes = np.maximum(ours.sizes(first, tolerance), theirs.sizes(second, tolerance))
    first = first / sizes / ours.usual
    second = second / sizes / theirs.usual
    factor = np.vdot(first, second) / np.vdot(first, first)
    left_over = np.abs(second - factor * first).max() / np.abs(second).max()
    return float(factor * theirs.usual / ours.usual), float(left_over)


def _count_opposed(ours: _Scores, theirs: _Scores) -> int:
    """The points that they decide differently, by more than rounding."""
    best = ours.values.argmax(axis=1)
    is_opposed = np.sign(ours.leads(best)) * np.sign(theirs.leads(best)) < 0
    return int(is_opposed.any(axis=1).sum())


def _unlike(ours: _Scores, theirs: _Scores, rows: slice, tolerance: float, tried: str) -> str:
    for name, each in (("first", ours), ("second", theirs)):
        if not each.leads(each.values.argmax(axis=1)).any():
            return f"The {name} alone has scores of 0 everywhere."
    near = ours.noise.argmin()
    factor, difference = _multiple(ours.relative_to(near), theirs.relative_to(near), tolerance)
    if difference <= tolerance and factor > 0:
        return f"Their weights agree at a factor of {factor:.6g}, but their intercepts do not."
    if _multiple(ours.at(rows), theirs.at(rows), tolerance)[1] <= tolerance:
        return f"Their scores are proportional on the {tried} points, but not elsewhere."
    return "Neither's scores are a multiple of the other's."


def _effect(ours: _Scores, theirs: _Scores, is_regression: bool, tried: str) -> str:
    """What the difference does to the predictions of the training rows, or the stored ones."""
    if is_regression:
        return f"Their predictions differ by up to {np.abs(ours.values - theirs.values).max():.3g}."
    labels = [
        each[:, 0] > 0 if each.shape[1] == 1 else each.argmax(axis=1)
        for each in (ours.values, theirs.values)
    ]
    n_rows = len(ours.values)
    if differing := np.count_nonzero(labels[0] != labels[1]):
        return f"They decide {differing:,} of the {n_rows:,} {tried} points differently."
    return f"They still decide all {n_rows:,} {tried} points alike."
