"""The kernel as a statement's proof must see it, and not as its solver does.

A solver gets a factor that is centred, rotated and cut at its numerical rank. Under a prior that
loses nothing. Without one, the least function that was cut may be the one that fits the data.

So a lower bound is proved in a program that expresses *at least* the kernel's functions (`whole`),
or in one that needs none (`absent`). A ray needs one that expresses *at most* those (`for_rays`).
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from expfam_cvx._support.arrays import EPS, TINY, Floats, Indices
from expfam_cvx._support.rounding import Enclosure
from expfam_cvx.certificate.error_bounds import MOST_BALLS, Evaluation, Terms
from expfam_cvx.certificate.newton_decrement import whole_span
from expfam_cvx.certificate.statement.upper_bound import TypedStatement
from expfam_cvx.expansion import Coordinates, Factor, Gram, Point
from expfam_cvx.expansion.space_choice import groups_of, indicators, is_wide
from expfam_cvx.kernels.balls import is_only_a_matrix
from expfam_cvx.losses import StatementLoss
from expfam_cvx.losses.stated_function import coordinates_for
from expfam_cvx.objectives import DualStructure
from expfam_cvx.statements.canonical import Canonical
from expfam_cvx.statements.tied import Design, Tied
from expfam_cvx.statements.usage import Usage

HIDDEN_RANK = 16 * EPS
"""K's diagonal is raised by this share, which gives it all the rank that rounding could hide."""
ROUNDED = 64 * EPS
"""What a factorisation may leave of a zero, relative to the largest value."""
PLAINLY_INDEPENDENT = 1e-10
"""A singular value of unit columns that no rounding of theirs could have made."""


_KEPT: "WeakKeyDictionary[StatementLoss, TrueStatement]" = WeakKeyDictionary()


def true_statement(loss: StatementLoss) -> "TrueStatement":
    """That of a loss. It holds compiled programs, so it is kept for as long as the loss is."""
    if loss not in _KEPT:
        _KEPT[loss] = TrueStatement(loss.canonical)
    return _KEPT[loss]


class TrueStatement:
    """A statement as it was typed, with the true kernel of each of its functions."""

    def __init__(self, canonical: Canonical) -> None:
        self.canonical = canonical
        self.typed = TypedStatement(canonical)
        self.kernels = [TrueKernel(usage) for usage in canonical.functions]
        self._programs: dict[tuple[int, ...], Tied] = {}

    def tied(self, designs: Sequence[Design]) -> Tied:
        """The program in which each function has one of its kernel's designs."""
        key = tuple(map(id, designs))  # a program holds its designs, so no id is used again
        return self._programs.setdefault(key, Tied(self.canonical, designs))

    @property
    def for_rays(self) -> Tied | None:
        """The statement with no function that a kernel cannot express, if one is known."""
        designs = [design for kernel in self.kernels if (design := kernel.for_rays)]
        return self.tied(designs) if len(designs) == len(self.kernels) else None

    def along(self, theta: Floats) -> tuple[Tied, float]:
        """A statement of one function on the multiples of one theta, and that theta's length.

        Without a price on the length, a bound in it says nothing of other directions. Whoever asks
        for one must answer for those.
        """
        (kernel,) = self.kernels
        length = kernel.space.squared_norm(theta) ** 0.5
        on_w = kernel.space.margins(theta).reshape(-1, 1) / (length or 1)
        design = Design(on_w, kernel.absent.on_b, {"norm": np.eye(1)})
        return Tied(self.canonical, [design], is_ray=True), length


class TrueKernel:
    """That of one function."""

    def __init__(self, usage: Usage) -> None:
        self.usage = usage
        self.sample = usage.sample
        self.space = usage.sample.space
        self._solved_in = coordinates_for(usage)

    @cached_property
    def coordinates(self) -> Coordinates:
        """Those whose functions have lost nothing.

        Where no such functions can be held, each distinct point gets one to itself. Those express
        all that the kernel does, and for a strictly positive definite kernel no more.
        """
        sample = self.sample
        solved_in = self._solved_in
        if not self.usage.is_used:
            return solved_in
        if solved_in.name == "alpha":
            groups = groups_of(sample.patterns)
            is_same = groups[:, None] == groups[solved_in.terms]
            gram = solved_in.functions * (1 + HIDDEN_RANK * is_same)
            return replace(solved_in, given_gram=gram)
        has_few_features = self.space.features is not None and not is_wide(self.space)
        if solved_in.name == "theta" or has_few_features:
            return Coordinates(sample, "theta", is_centred=False)
        if is_only_a_matrix(sample.kernel) and self._has_clear_rank:
            return replace(solved_in, given_factor=None)
        return replace(solved_in, given_factor=Factor(indicators(groups_of(sample.patterns))))

    @cached_property
    def whole(self) -> Design:
        """The function in those coordinates. Unless the weights are used, they have no length."""
        design = Design.of(self.usage, self.coordinates)
        if self.usage.uses("theta", "alpha"):
            return design
        no_length = {"norm": np.zeros((1, design.on_w.shape[1]))}
        return design._replace(meanings=design.meanings | no_length)

    @cached_property
    def absent(self) -> Design:
        """theta = 0, with a length that is tied to nothing."""
        on_b = self._solved_in.on_intercepts(self.usage.has_scores)
        meanings = {"norm": np.zeros((1, 1)), "b": self._solved_in.intercept_axes}
        return Design(np.zeros((len(on_b), 1)), on_b, meanings)

    @property
    def for_rays(self) -> Design | None:
        """A design with no function that the kernel cannot express, if one is known."""
        usage = self.usage
        if not usage.is_used or (usage.uses("norm") and not usage.uses("theta", "alpha")):
            return self.absent  # no ray can afford a growing square
        if self.coordinates.name != "u" or self.sample.kernel.is_strictly_pd:
            return self.whole
        rank = self.space.basis.factor.matrix.shape[1]
        return self.whole if rank >= self.coordinates.shape[0] else None

    @cached_property
    def dependent_weights(self) -> Indices:
        """The flat weights of `whole` whose functions depend on others, to within rounding.

        They are given only if the rest plainly span all that the true functions do, so that the
        dependence is true. All of a matrix's are in doubt, since its factor is rounded. Under a
        strictly positive definite kernel only copies are dependent, and they are so exactly.
        """
        kernel = self.sample.kernel
        every = np.arange(self.whole.on_w.shape[1])
        none = every[:0]
        if is_only_a_matrix(kernel):
            return every if self._has_clear_rank else none
        span = None if kernel.is_strictly_pd else whole_span(self.sample)
        if span is None:
            return none
        functions = self.coordinates.functions
        functions = functions / np.maximum(np.linalg.norm(functions, axis=0), TINY)
        centred = self.space.layout.centre(functions, self.space.has_intercept)[0]
        _, values, axes = np.linalg.svd(centred, full_matrices=False)
        axes = axes[values > PLAINLY_INDEPENDENT]
        is_whole = len(axes) >= span.basis.factor.matrix.any(axis=0).sum()
        # A column is in the null space by as much as it is not in that of the other axes.
        is_dependent = np.sum(axes**2, axis=0) < 1 - len(values) * ROUNDED
        return every.reshape(len(is_dependent), -1)[is_dependent & is_whole].ravel()

    @cached_property
    def _has_clear_rank(self) -> bool:
        """Whether each eigenvalue of a given matrix is mere rounding, or plainly more."""
        basis = self.space.basis
        assert isinstance(basis, Gram)
        sizes = np.sqrt(np.maximum(basis.diagonal, TINY))
        values = np.linalg.eigvalsh(basis.matrix / np.outer(sizes, sizes))
        is_plain = values > PLAINLY_INDEPENDENT * values[-1]
        is_rounding = np.abs(values) <= ROUNDED * values[-1]
        is_kept = is_plain.sum() <= basis.factor.matrix.shape[1]
        return bool(is_kept and np.all(is_plain | is_rounding))

    def ever_tighter(self, point: Point, at_origin: Floats, is_by_alpha: bool) -> Iterator[Terms]:
        """A point's scores and length, with proved errors, in finer and finer arithmetic."""
        is_small = len(point.alpha) ** 2 <= MOST_BALLS
        is_used = point.a.any(axis=1) | point.alpha.reshape(len(point.a), -1).any(axis=1)
        rows = np.flatnonzero(is_used | is_small)
        # With nothing asked of the margins, their surplus is the margins themselves.
        evaluation = Evaluation(
            sample=replace(self.sample, targets=None),
            structure=DualStructure(scale=None),
            linear=0.0,
            point=replace(point, rho=0.0),
            at_origin=at_origin,
            is_by_alpha=is_by_alpha,
        )
        return evaluation.ever_tighter(lambda _: rows)

    def entries_in(self, terms: Terms) -> Enclosure:
        """The margins, and each row's own score if scores are used."""
        if not self.usage.has_scores:
            return terms.surplus
        own = np.arange(len(terms.scores.value)), self.space.layout.own
        parts = zip(terms.surplus, terms.scores, strict=True)
        return Enclosure(*(np.column_stack([margins, scores[own]]) for margins, scores in parts))

    def noise(self, point: Point) -> Floats:
        """The typical error that float64 makes in each row's entries, as a column."""
        b = np.abs(point.b) + np.abs(self.space.offset(point.theta))
        if self.usage.uses("alpha"):
            return self._solved_in.space.noise(point.alpha @ self.space.layout.mixing, b)
        return self.space.noise(point.theta, b)
