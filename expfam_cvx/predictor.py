"""The fitted function: all that a prediction needs, and nothing else of the training data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from expfam_cvx._support.arrays import Floats, Labels, Mask
from expfam_cvx._support.inputs import as_labels, listing
from expfam_cvx._support.sparse import SparseRows, Table, dense, is_sparse, side_by_side
from expfam_cvx.errors import InputError
from expfam_cvx.expansion import CodedLayout, Layout, Sample
from expfam_cvx.kernels import Joint, Kernel
from expfam_cvx.kernels.balls import is_standard
from expfam_cvx.kernels.tiles import strips
from expfam_cvx.losses.normality import Normality
from expfam_cvx.objectives import Objective, name_of
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.checks import Coding
from expfam_cvx.problem.point_reader import PointReader
from expfam_cvx.problem.posing import layout_for
from expfam_cvx.problem.preprocessing import Preprocessing
from expfam_cvx.problem.unseen import require_no_unseen
from expfam_cvx.statements.decision import Decision

NO_ROWS = np.empty(0, np.intp)


@dataclass(frozen=True, eq=False)
class Outline:
    """A `Problem` without its rows, labels and weights."""

    objective: Objective
    kernel: Kernel | Joint
    intercept: bool
    coding: Coding
    classes: Labels | None
    preprocessing: Preprocessing | None
    feature_names: tuple[str, ...] | None
    shape: tuple[int, int]
    """That of X."""
    n_absent: int
    """How many of its rows have the weight 0."""
    is_sparse: bool
    """Whether X is held as sparse rows."""

    @classmethod
    def of(cls, problem: Problem) -> Outline:
        return cls(
            objective=problem.objective,
            kernel=problem.kernel,
            intercept=problem.intercept,
            coding=problem.coding,
            classes=problem.classes,
            preprocessing=problem.preprocessing,
            feature_names=problem.feature_names,
            shape=problem.data.shape,
            n_absent=len(problem.data) - len(posed(problem).rows),
            is_sparse=is_sparse(problem.data),
        )

    def of_function(self, sample: Sample) -> Outline:
        """That of a statement's further function, which has one score and no labels."""
        reader = sample.reader
        assert isinstance(reader, PointReader)
        return replace(
            self,
            kernel=sample.kernel,
            intercept=sample.space.has_intercept,
            coding=None,
            classes=None,
            preprocessing=reader.preprocessing,
            feature_names=reader.feature_names,
            shape=sample.of_data.X.shape,
            n_absent=0,
            is_sparse=False,
        )

    @property
    def reader(self) -> PointReader:
        return PointReader(self.kernel, self.preprocessing, self.feature_names, self.shape[1])

    def prepared(self, X: Any) -> Table:
        """A caller's new rows, in the coordinates of `problem.X`."""
        return self.reader.rows(X)


@dataclass(frozen=True, eq=False)
class Expansion:
    """phi(x) @ weights; or, if it has rows, k(x, rows) @ weights. Each column is an output."""

    kernel: Kernel
    weights: Floats
    rows: Table | None = None

    @classmethod
    def over(cls, kernel: Kernel, rows: Table, coefficients: Floats) -> Expansion:
        """The kernel expansion, with no more of `rows` than it reads."""
        if kernel.is_precomputed:  # new rows bring the kernel's values, so only the count is kept
            return cls(kernel, coefficients, np.empty((len(coefficients), 0)))
        used = np.flatnonzero(coefficients.any(axis=1))
        return cls(kernel, coefficients[used], rows if len(used) == len(rows) else rows[used])

    @property
    def n_rows(self) -> int:
        """How many training rows it holds."""
        return 0 if self.rows is None or self.kernel.is_precomputed else len(self.rows)

    def mixed(self, matrix: Floats) -> Expansion:
        """That of its outputs times a matrix."""
        weights = self.weights @ matrix
        if self.rows is None:
            return Expansion(self.kernel, weights)
        return Expansion.over(self.kernel, self.rows, weights)

    def padded(self, width: int) -> Expansion:
        """The same function of `width` columns, of which its rows lack the last, as zeros."""
        if self.rows is None or self.rows.shape[1] == width:
            return self
        zeros = SparseRows((len(self.rows), width - self.rows.shape[1]))
        rows = side_by_side(self.rows, zeros if is_sparse(self.rows) else dense(zeros))
        return replace(self, rows=rows)

    def __call__(self, X: Table) -> Floats:
        """The outputs at rows that are sparse just if its own are."""
        if self.rows is None:
            return self.kernel.features(X) @ self.weights
        if not len(self.rows):
            return np.zeros((len(X), self.weights.shape[1]))
        return self.kernel.times(X, self.rows, self.weights)


@dataclass(frozen=True, eq=False, repr=False)
class Predictor:
    """A fitted function. Solutions, model files and estimators all predict through one."""

    outline: Outline
    layout: Layout
    """That of no rows: it turns outputs into scores, and knows no row's label."""
    expansion: Expansion
    intercept: Floats | float
    rho: float | None
    normality: Normality
    resolution: float
    """For novelty, a point whose decision value is no larger than this is on the boundary."""
    is_likelihood: bool
    """Whether the scores are log probabilities, up to a constant in each row."""
    why_no_scores: str | None
    """For a statement whose scores this function does not give, the refusal to predict."""
    why_no_boundary: str | None
    """For novelty with a threshold that is not known, the refusal to call a point novel."""
    decision: StatedDecision | SumOfExpansions | None = field(default=None, kw_only=True)
    """What a statement says that it predicts at prepared rows, in place of these scores."""

    @staticmethod
    def of_scores(
        outline: Outline, layout: Layout, expansion: Expansion, intercept: Floats | float
    ) -> Predictor:
        """A function that is asked only for its `scores`."""
        return Predictor(
            outline=outline,
            layout=layout,
            expansion=expansion,
            intercept=intercept,
            rho=None,
            normality=Normality(expansion.kernel),
            resolution=0.0,
            is_likelihood=False,
            why_no_scores=None,
            why_no_boundary=None,
        )

    @property
    def classes(self) -> Labels | None:
        return self.outline.classes

    @property
    def expansions(self) -> list[Expansion]:
        """Its own, or else the terms of a stored decision."""
        if isinstance(self.decision, SumOfExpansions):
            return [term.function.expansion for term in self.decision.terms]
        return [self.expansion]

    def decision_function(self, X: Any) -> Floats:
        """Scores, (n,) or (n, k). For novelty f - rho, which is exactly 0 on the boundary."""
        return self.decisions(self.outline.prepared(X))

    def predict(self, X: Any) -> Labels:
        """The best class of each row, or its target. For novelty, +1 is normal and -1 novel."""
        return self.labels_of(self.decision_function(X))

    def predict_proba(self, X: Any) -> Floats:
        """p(y | x), with a column for each of `classes`."""
        self._require_likelihood()
        return probabilities_of(self.decision_function(X))

    def predict_log_proba(self, X: Any) -> Floats:
        """log p(y | x), which stays finite where the probability underflows."""
        self._require_likelihood()
        return log_softmax(_by_class(self.decision_function(X)), axis=1)

    def log_odds_ratio_at(self, X: Any, y: Any) -> Floats:
        """log R of any labelled rows. It is positive just where the label wins outright."""
        if self.classes is None:
            raise InputError(
                f"{name_of(self.outline.objective)} has no classes. Use decision_function."
            )
        scores = self.decision_function(X)
        labels = as_labels(y, len(scores))
        if unknown := sorted(set(labels.tolist()) - set(self.classes.tolist())):
            raise InputError(f"y has {unknown[0]!r}, but the classes are {listing(self.classes)}.")
        is_own = labels[:, None] == self.classes
        return least_margins(margins_of(scores, is_own), is_own)

    def scores(self, X: Table) -> Floats:
        """f at prepared rows, with no check that it predicts anything."""
        return self._as_trained(self._scores, X)

    def decisions(self, X: Table) -> Floats:
        """`decision_function` at prepared rows."""
        if self.why_no_scores:
            raise InputError(self.why_no_scores)
        if self.decision:
            return without_overflow(lambda: self._decided(X))
        find = self._scores if self.outline.objective.labelled else self._normality
        return without_overflow(lambda: self._as_trained(find, X))

    def labels_of(self, decisions: Floats) -> Labels:
        """The predictions that go with decision values. A tie goes to the first class."""
        if not self.outline.objective.labelled:
            if self.why_no_boundary:
                raise InputError(self.why_no_boundary)
            return np.where(decisions >= 0, 1, -1)
        if self.classes is None:
            return decisions
        best = (decisions > 0).astype(int) if decisions.ndim == 1 else decisions.argmax(axis=1)
        return self.classes[best]

    def _as_trained(self, find: Callable[[Table], Floats], X: Table) -> Floats:
        """`find(X)`, with X sparse or dense as the training rows were."""
        if self.outline.is_sparse:
            return find(X if isinstance(X, SparseRows) else SparseRows(X))
        if is_sparse(X):  # a strip at a time, since a dense copy of it all may not fit
            return np.concatenate([find(dense(X[rows])) for rows in strips(*X.shape)])
        return find(X)

    def _scores(self, X: Table) -> Floats:
        """Columns beyond `width` are LIBSVM indices that were 0 in every training row."""
        expansion = self.expansion
        kernel = self.outline.kernel
        width = self.outline.shape[1]
        if not (isinstance(kernel, Kernel) and is_standard(kernel)) or kernel.is_precomputed:
            require_no_unseen(X, width, "this kernel")
        elif expansion.rows is None and X.shape[1] > width:
            X = X[:, :width]  # explicit features come of inner products, to which zeros add nothing
        else:
            expansion = expansion.padded(X.shape[1])
        outputs = expansion(self.layout.patterns(X))
        scores = outputs[:, 0] if self.layout.is_flat else self.layout.scores(outputs)
        return scores + self.intercept

    def _normality(self, X: Table) -> Floats:
        return self._snapped(self.normality(self._scores(X), self.rho or 0, X))

    def _decided(self, X: Table) -> Floats:
        assert self.decision is not None
        decided = self.decision(X)
        for row in np.argwhere(np.isnan(decided))[:1, 0]:
            raise InputError(
                f"decision= gives NaN at row {row} of X. Keep to points at which it is defined. "
                "For a picture, set the limits of the axes first."
            )
        return self._snapped(decided)

    def _snapped(self, excess: Floats) -> Floats:
        """For novelty, a point that is within rounding of the boundary is on it."""
        return np.where(np.abs(excess) <= self.resolution, 0.0, excess)

    def _require_likelihood(self) -> None:
        if not self.is_likelihood:
            raise InputError(
                f"{name_of(self.outline.objective)} is not a likelihood by its structure, so it "
                "gives no probabilities. Use MAP or MaxLikelihood, or call decision_function."
            )


@dataclass(frozen=True, eq=False)
class Term:
    """One expansion of a sum. It has an output for each score of the sum, and no intercept."""

    function: Predictor
    is_scaled: bool
    """False for a function with an X of its own, which takes points in the caller's units."""

    @classmethod
    def of(cls, outline: Outline, expansion: Expansion, is_scaled: bool) -> Term:
        """Of the outline, only the kernel, the width and whether it is sparse matter."""
        n_scores = expansion.weights.shape[1]
        layout = (
            CodedLayout(NO_ROWS, np.eye(n_scores))
            if n_scores > 1
            else layout_for(None, None, None, NO_ROWS)
        )
        return cls(Predictor.of_scores(outline, layout, expansion, 0.0), is_scaled)


@dataclass(frozen=True, eq=False)
class SumOfExpansions:
    """A decision with no code in it."""

    terms: tuple[Term, ...]
    constant: Floats | float
    reader: PointReader

    def __call__(self, X: Table) -> Floats:
        total = np.zeros((len(X), *np.shape(self.constant)))
        for term in self.terms:
            rows = X if term.is_scaled else np.asarray(self.reader.as_given(X))
            total += term.function.scores(rows)
        return total + self.constant


@dataclass(frozen=True, eq=False)
class StatedDecision:
    """A statement's `decision=`, with its variables' values by `id`, and its fitted functions."""

    decision: Decision
    values: Mapping[int, Any]
    functions: tuple[Predictor, ...]

    def __call__(self, X: Table) -> Floats:
        return self.decision(self.values, [each.scores for each in self.functions], X)

    def as_sum(self) -> SumOfExpansions:
        """Raises `NotLinear` if it is none."""
        form = self.decision.linear_form(self.values, [each.scores for each in self.functions])
        first = self.functions[0]
        constant = form.constant
        terms = []
        for number, matrix in form.matrices.items():
            function = self.functions[number]
            constant = constant + np.atleast_1d(function.intercept) @ matrix
            layout = function.layout
            to_scores = np.eye(1) if layout.is_flat else layout.mixing.T
            expansion = function.expansion.mixed(to_scores @ matrix)
            if expansion.weights.any():
                is_scaled = function.outline.preprocessing == first.outline.preprocessing
                terms.append(Term.of(function.outline, expansion, is_scaled))
        level = float(constant[0]) if first.layout.is_flat else constant
        return SumOfExpansions(tuple(terms), level, first.outline.reader)


@dataclass(frozen=True, eq=False, repr=False)
class FittedFunction:
    """One unknown function of a statement, at the optimum."""

    points: Table
    """Its rows, and after them the points of `at`."""
    alpha: Floats
    """The coefficients of its kernel expansion over those."""
    theta: Floats | None
    norm: float
    _predictor: Predictor

    @property
    def kernel(self) -> Kernel | Joint:
        return self._predictor.outline.kernel

    @property
    def intercept(self) -> Floats | float:
        return self._predictor.intercept

    def at(self, Z: Any) -> Floats:
        """Its value at any points, as `at(Z)` has it in the statement."""
        rows = self._predictor.outline.prepared(Z)
        return without_overflow(lambda: self._predictor.scores(rows))

    def __repr__(self) -> str:
        return f"<FittedFunction under {self.kernel!r}, of norm {self.norm:.6g}>"


def without_overflow(find: Callable[[], Floats]) -> Floats:
    """The scores that `find` gives, or an error that names the first row without any."""
    with np.errstate(over="ignore", invalid="ignore"):
        scores = find()
    for row in np.argwhere(~np.isfinite(scores))[:1, 0]:
        raise InputError(f"Row {row} of X is too large: its scores overflow float64.")
    return scores


def probabilities_of(decisions: Floats) -> Floats:
    """The sigmoid or the softmax of values of `decision_function`."""
    return softmax(_by_class(decisions), axis=1)


def margins_of(scores: Floats, is_own: Mask) -> Floats:
    """How far each row's own class, which `is_own` marks, is ahead of each rival."""
    if scores.ndim == 1:
        margins = np.where(is_own[:, 1], scores, -scores)
    else:
        margins = np.sum(scores * is_own, axis=1, keepdims=True) - scores
    margins[~is_own.any(axis=1)] = np.nan  # a label that only rows of weight 0 have
    return margins + 0.0


def least_margins(margins: Floats, is_own: Mask) -> Floats:
    """Each row's margin over its closest rival."""
    return margins if margins.ndim == 1 else np.where(is_own, np.inf, margins).min(axis=1)


def _by_class(decisions: Floats) -> Floats:
    """A single score is the second class's lead."""
    return np.outer(decisions, [0, 1]) if decisions.ndim == 1 else decisions
