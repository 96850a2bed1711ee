"""All that an objective may know of the training data."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.named import Named
from expfam_cvx._support.sparse import Table, dense, one_below_another, some_rows
from expfam_cvx.errors import InputError
from expfam_cvx.expansion.features import Features
from expfam_cvx.expansion.layout import CodedLayout
from expfam_cvx.expansion.space import Space
from expfam_cvx.expansion.space_choice import spanning_space, training_space
from expfam_cvx.expansion.sparse_features import SparseFeatures
from expfam_cvx.kernels import Kernel


class Reader(Protocol):
    """Reads the tables that a statement hands over, as its problem read X."""

    def rows(self, X: Any) -> Table:
        """A caller's points, in the coordinates of the sample."""

    def as_given(self, rows: Table) -> Floats:
        """Such rows in the caller's units again."""

    def sample_of_function(self, of: "Sample", kernel: Any, X: Any, intercept: Any) -> "Sample":
        """That of a further function, from the arguments of `Model.function`."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of positive weight, and any further points at which a statement needs f."""

    space: Space
    kernel: Kernel
    X: Table
    """All of the caller's rows, among which `rows` are these."""
    rows: Indices
    weights: Floats
    targets: Floats | None
    """None unless the objective is a regression."""
    extra: Named
    reader: Reader
    grown_from: "Sample | None" = None

    @property
    def of_data(self) -> "Sample":
        """Without the further points."""
        return self.grown_from or self

    def with_points(self, points: Floats) -> "Sample":
        """With some points as further rows, of weight 0.

        This is all that the representer theorem asks. A part of theta outside the span of these
        rows changes f at none of them, and only makes theta longer.
        """
        count = len(points)
        X = one_below_another(self.X, points)
        rows = np.append(self.rows, len(self.X) + np.arange(count))
        layout = self.space.layout.of_points(count, after_rows=True)
        return replace(
            self,
            space=training_space(self.kernel, X, rows, layout, self.space.has_intercept),
            X=X,
            rows=rows,
            weights=np.pad(self.weights, (0, count)),
            targets=None if self.targets is None else np.pad(self.targets, (0, count), "median"),
            grown_from=self,
        )

    def require_growth(self, points: Table) -> None:
        """Refuse points that `with_points` cannot take."""
        if self.kernel.is_precomputed:
            raise InputError(
                "at(Z) needs the kernel among the points of Z, which a precomputed matrix or a "
                "kernel on objects does not give. Make them rows of X, and mark them in extra=."
            )
        if not isinstance(self.space.layout, CodedLayout):
            raise InputError("at(Z) needs a coding. With joint features, use model.margins.")
        if points.shape[1] != self.X.shape[1]:
            raise InputError(
                "Z in at(Z) has LIBSVM indices that the training file lacks. Write the highest "
                "index in one training row too, with the value 0."
            )

    def part(self, rows: Indices, budget: int, rough: bool) -> "Sample":
        """Some of the rows, whose basis may keep `budget` bytes of kernel values."""
        whole = self.space
        assert isinstance(whole.layout, CodedLayout)
        basis = whole.basis.part(rows, budget, rough)
        space = Space(basis, whole.layout.part(rows), whole.has_intercept, whole.mean)
        targets = None if self.targets is None else self.targets[rows]
        return replace(
            self,
            space=space,
            rows=self.rows[rows],
            weights=self.weights[rows],
            targets=targets,
            extra=self.extra.at(rows),
        )

    @property
    def patterns(self) -> Table:
        """What the kernel is evaluated on: the rows, or for joint features (row, class) pairs."""
        return self.space.layout.patterns(some_rows(self.X, self.rows))

    @property
    def raw_features(self) -> Floats:
        """The explicit features before centring, as an array."""
        return dense(self.kernel.features(self.patterns))

    @property
    def raw_basis(self) -> Features:
        """The same, as a basis."""
        if isinstance(self.space.basis, SparseFeatures):
            return self.space.basis
        return Features(self.raw_features, roundings=self.kernel.feature_roundings)

    @cached_property
    def span(self) -> Space | None:
        """The `spanning_space`, whose factor serves both the search for a ray and the proof."""
        space = self.space
        is_dense = space.features is not None and not space.is_sparse
        if is_dense and not self.kernel.span_ignores_shifts:
            return space
        return spanning_space(self.kernel, self.patterns, space.layout, space.has_intercept)

    @cached_property
    def diagonal(self) -> Floats:
        """k(x, x) at each pattern."""
        if self.space.features is None:
            return self.space.basis.diagonal
        return self.raw_basis.diagonal
