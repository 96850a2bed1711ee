"""All that an objective may know of the training data."""

from dataclasses import dataclass, replace
from functools import cached_property

from expfam_cvx._support.arrays import Floats, Indices
from expfam_cvx._support.named import Named
from expfam_cvx._support.sparse import Table, dense, some_rows
from expfam_cvx.expansion.features import Features
from expfam_cvx.expansion.layout import CodedLayout
from expfam_cvx.expansion.space import Space
from expfam_cvx.expansion.space_choice import spanning_space
from expfam_cvx.expansion.sparse_features import SparseFeatures
from expfam_cvx.kernels import Kernel


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows of positive weight."""

    space: Space
    kernel: Kernel
    X: Table
    """All of the caller's rows, among which `rows` are these."""
    rows: Indices
    weights: Floats
    targets: Floats | None
    """None unless the objective is a regression."""
    extra: Named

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
