"""The dual side of a statement's proof, in the true kernel.

A solver sees the kernel through a factor that is centred, rotated and cut at its numerical rank. A
bound on that program need be no bound on the statement, so the multipliers are judged in another.

Each function enters it in one of two ways.

- `ByLength`: where theta has a price, and only its length is seen, the kernel enters the dual
  through one number, |v(a)|. The rest of the dual has no kernel in it.
- `ByColumns`: otherwise each weight has an equation of its own, and those are written in
  `TrueKernel.whole`.

`weak_duality` bounds that one program, and each function then adds what the program left out.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.rounding import UNIT, Enclosure, accurate_product
from expfam_cvx.certificate import CERTIFIED_GAP, LIMITED_GAP
from expfam_cvx.certificate.error_bounds import Terms
from expfam_cvx.certificate.statement.true_kernel import TrueKernel, TrueStatement
from expfam_cvx.certificate.statement.weak_duality import Search, dual_bound
from expfam_cvx.cones.cone_program import ConeProgram, Pair
from expfam_cvx.expansion import Point
from expfam_cvx.statements.tied import Design, Part, Tied

NO_BOUND = Enclosure(-np.inf, 0.0)
NOTHING_MORE = Enclosure(0.0, 0.0)
TIE = 1e-13
"""A pull within this share of its price equals it: refinement leaves as much of any sum."""

Fit = tuple[Point, Terms]
"""One function of an optimal point, with its scores and length in the true kernel."""


class DualSide:
    """The bound that a pair of `tied` gives. Without an objective, one above 0 is Farkas' proof."""

    def __init__(
        self,
        statement: TrueStatement,
        tied: Tied,
        pair: Pair,
        search: Search,
        has_objective: bool = True,
    ) -> None:
        self._shares = shares = [
            _share_of(kernel, tied, part, pair, has_objective)
            for kernel, part in zip(statement.kernels, tied.parts, strict=True)
        ]
        whole = statement.tied([share.design for share in shares])
        self._whole = whole
        start = _carried_over(pair, tied, whole)
        for share, part in zip(shares, whole.parts, strict=True):
            start.z[part.bound[:1]] = share.price

        def dependent() -> list[int]:
            each = zip(shares, whole.parts, strict=True)
            return [place for share, part in each for place in part.w[share.dependent_weights()]]

        self._found = dual_bound(_program_of(whole, has_objective), start, search, dependent)

    def tighter(self, fits: Sequence[Fit] | None = None) -> Enclosure:
        """The bound, in finer arithmetic at each call."""
        if self._found is None:
            return NO_BOUND
        terms = [self._found.value]
        z = self._found.z
        pull = self._whole.pull(z)
        for number, (share, part) in enumerate(zip(self._shares, self._whole.parts, strict=True)):
            price = float(z[part.bound[0]]) if len(part.bound) else 0.0
            terms.append(share.tighter(pull[part.span], price, fits[number] if fits else None))
        values, errors = np.transpose(terms)
        if not np.isfinite(values).all():
            return NO_BOUND
        # Each term has room for one addition in its own error.
        rounding = (len(terms) - 2) * UNIT * np.abs(values).sum()
        return Enclosure(float(values.sum()), float(errors.sum() + rounding))


class Share(ABC):
    """One function's part in the bound."""

    design: Design

    def __init__(self, kernel: TrueKernel, price: float, length: float) -> None:
        self._kernel = kernel
        self._usage = kernel.usage
        self.price = price
        """The solver's multiplier for a cone that bounds the length, if it is to count."""
        self._length = length

    def dependent_weights(self) -> Sequence[int]:
        return []

    @abstractmethod
    def tighter(self, pull: Floats, price: float, fit: Fit | None) -> Enclosure:
        """What is to be added to the program's bound, at the corrected pull and price."""


class ByLength(Share):
    """Against multipliers a, a theta of length n gains at most n |v(a)|.

    Under a prior p n^2 / 2, the best n gains |v(a)|^2 / (2 p). Where a cone bounds the length
    instead, its multiplier is a price for each unit of n, and |v(a)| must not be above that.
    """

    def __init__(self, kernel: TrueKernel, price: float, length: float, budget: float) -> None:
        """`budget` is the size of the dual's terms."""
        share = min(price * length / budget, 1) if budget else 1
        super().__init__(kernel, price, max(length, budget / price) if price else length)
        # A short theta says little of how far it would go, if its pull were above its price.
        self._most_excess = max(LIMITED_GAP * share, TIE)
        self.design = kernel.absent
        self._squares: Iterator[Enclosure] | None = None
        self._square = Enclosure(np.inf, 0.0)

    def tighter(self, pull: Floats, price: float, fit: Fit | None) -> Enclosure:
        self._squares = self._squares or self._squares_of_v(pull.reshape(self._usage.shape))
        self._square = next(self._squares, self._square)
        square, square_error = self._square
        if precision := self._usage.precision:
            gain = square / (2 * precision)
            return Enclosure(-gain, square_error / (2 * precision) + 4 * UNIT * gain)
        # The statement has paid for the length already. What it still owes is of first order, at a
        # length that is at least what the whole budget would buy.
        price = price * (1 - 2 * UNIT)  # floats hold the corrected one only to a rounding
        least, most = np.maximum(np.sqrt([square, square + square_error]) - price, 0)
        if not least <= self._most_excess * price:
            return NO_BOUND
        return Enclosure(-self._length * least, self._length * (most - least))

    def _squares_of_v(self, pull: Floats) -> Iterator[Enclosure]:
        """|v(a)|^2 of the exactly feasible multipliers, which floats hold to a rounding."""
        kernel = self._kernel
        layout = kernel.space.layout
        v = Point.from_multipliers(kernel.space, pull, 1.0, np.zeros(layout.n_classes))
        # A coefficient is rounded as a multiplier, by its gain, and in its row's sum.
        doubts = (layout.n_classes + 2) * UNIT * np.abs(layout.spread(np.abs(pull)))
        lengths = np.sqrt(kernel.sample.diagonal).reshape(len(pull), -1).max(axis=1)
        length_of_doubts = np.linalg.norm(layout.mixing) * (lengths @ doubts.sum(axis=1))
        for terms in kernel.ever_tighter(v, v.b, is_by_alpha=True):
            # |v + d|^2 = |v|^2 + 2 <v, d> + |d|^2, and <v, d> weighs v's scores by the doubts.
            across = np.vdot(doubts, np.abs(terms.scores.value) + terms.scores.error)
            square, error = terms.squared_norm
            yield Enclosure(square, error + 2 * across + length_of_doubts**2)


class AsSolved(Share):
    """The function keeps the solver's design: that of a ray, or of one that is not used at all.

    A ray is a program of its own, whose caller answers for the other directions.
    """

    def __init__(self, kernel: TrueKernel, design: Design) -> None:
        super().__init__(kernel, 0.0, 0.0)
        self.design = design

    def tighter(self, pull: Floats, price: float, fit: Fit | None) -> Enclosure:
        return NOTHING_MORE


class ByColumns(Share):
    """Each weight's slope must vanish, or be paid for by what the statement says of it."""

    def __init__(self, kernel: TrueKernel, price: float, length: float) -> None:
        super().__init__(kernel, price, length)
        self.design = kernel.whole

    def dependent_weights(self) -> Sequence[int]:
        return self._kernel.dependent_weights.tolist()

    def tighter(self, pull: Floats, price: float, fit: Fit | None) -> Enclosure:
        coordinates = self._kernel.coordinates
        if fit is None or coordinates.name == "u":
            return NOTHING_MORE
        # K and the features are rounded. That moves the Lagrangian as it moves the optimum's terms.
        point, terms = fit
        w = np.ravel(point.alpha[coordinates.terms] if coordinates.name == "alpha" else point.theta)
        parts = [self._by_margins(pull, point, terms, w)]
        if coordinates.name == "alpha" and self._usage.uses("norm"):
            parts.append(self._by_norm(terms.squared_norm, price, w))
        return Enclosure(*np.sum(parts, axis=0))

    def _by_margins(self, pull: Floats, point: Point, terms: Terms, w: Floats) -> Enclosure:
        """What the Lagrangian gains when the true margins take the place of the program's."""
        kernel = self._kernel
        b = kernel.coordinates.of_intercepts(kernel.space.at_origin(point.theta, point.b))
        design = sp.coo_array(np.hstack([self.design.on_w, self.design.on_b]))
        modelled = accurate_product(design, np.append(w, b))
        true, error = map(np.ravel, kernel.entries_in(terms))
        error = error + 2 * UNIT * (np.abs(modelled) + np.abs(b).sum())
        return Enclosure(pull @ (modelled - true), np.abs(pull) @ error)

    def _by_norm(self, true: Enclosure, price: float, w: Floats) -> Enclosure:
        """The same for |theta|^2, each unit of which costs `rate`."""
        to_u = sp.csr_array(self.design.meanings["norm"])
        if precision := self._usage.precision:
            P = precision * (to_u.T @ to_u)  # as the program has it, with the same rounding
            modelled = w @ accurate_product(P.tocoo(), w) / precision
            rate = precision / 2
        else:
            u = accurate_product(to_u.tocoo(), w)
            modelled = u @ u
            rate = price / (2 * self._length or np.inf)
        return Enclosure(rate * (true.value - modelled), rate * true.error)


def _share_of(kernel: TrueKernel, tied: Tied, part: Part, pair: Pair, has_objective: bool) -> Share:
    """By its length, if the statement sees only that of theta and would pay for more of it."""
    usage = kernel.usage
    price = length = 0.0
    if usage.precision is None:
        price = float(pair.z[part.bound[0]])
        length = abs(pair.x[usage.columns("norm")[0]])
    if usage.uses("norm") and not usage.uses("theta", "alpha"):
        budget = float(np.abs(tied.program.b) @ np.abs(pair.z))
        is_in_objective = usage.precision and has_objective
        is_bought = price * length > CERTIFIED_GAP * budget
        if is_in_objective or is_bought or (price and _is_held_at_zero(kernel, tied, part, pair)):
            return ByLength(kernel, price, length, budget)
    if tied.is_ray:
        return AsSolved(kernel, part.design)
    if not usage.is_used:
        return AsSolved(kernel, kernel.absent)
    return ByColumns(kernel, price if usage.uses("theta", "alpha") else 0.0, length)


def _is_held_at_zero(kernel: TrueKernel, tied: Tied, part: Part, pair: Pair) -> bool:
    """Whether a price that buys no length is real, as for a kernel that is not worth its cost.

    Otherwise it is the dust that a solver leaves on a loose bound.
    """
    price = pair.z[part.bound[0]]
    pulls = np.abs(tied.pull(pair.z)[part.span]).reshape(kernel.usage.shape)
    terms_of_v = np.sum(pulls * kernel.space.sizes[:, :1])
    unpaid = tied.program.gradient(pair)[kernel.usage.columns("norm")[0]]
    return bool(price > LIMITED_GAP * terms_of_v and abs(unpaid) < price / 2)


def _program_of(tied: Tied, has_objective: bool) -> ConeProgram:
    program = tied.program
    if has_objective:
        return program
    return replace(program, P=sp.csr_array(program.P.shape), q=0 * program.q, offset=0.0)


def _carried_over(pair: Pair, tied: Tied, other: Tied) -> Pair:
    """The pair in another program. Only weights that the statement names keep their meaning."""
    x = np.zeros(len(other.program.q))
    z = np.zeros(len(other.program.b))
    x[: other.w[0]] = pair.x[: other.w[0]]
    z[: other.n_stated_rows] = pair.z[: other.n_stated_rows]
    for old, new in zip(tied.parts, other.parts, strict=True):
        if new.usage.uses("theta", "alpha"):
            x[new.w] = pair.x[old.w]
            z[new.bound] = pair.z[old.bound]
    return Pair(x, z)
