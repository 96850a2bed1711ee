"""A proved optimum, in fractions or in decimals, and its numbers in the user's conventions."""

from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from expfam_cvx._support.arrays import EPS, Floats, Indices, Labels, Mask, frozen
from expfam_cvx._support.display import Tabular
from expfam_cvx._support.named import Named, UnknownName
from expfam_cvx._support.sparse import Table
from expfam_cvx.certificate import Certificate
from expfam_cvx.cones.cone_program import Pair
from expfam_cvx.expansion import CodedLayout, Layout, Point, Sample
from expfam_cvx.kernels import Joint, Kernel
from expfam_cvx.losses import ClosedForm, StatementLoss
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.conventions import (
    inner_entries,
    public_entries,
    public_theta,
    to_rows,
)
from expfam_cvx.problem.geometry import geometry, is_ball, squared_lengths
from expfam_cvx.solution import Attempt, Solution, solution_at, support_clause
from expfam_cvx.solvers.certifying import certify
from expfam_cvx.solvers.conic.lifting import proof_with
from expfam_cvx.solvers.exact.arithmetic import Numbers, as_fmpq
from expfam_cvx.solvers.exact.rational_dual import RationalDual
from expfam_cvx.solvers.exact.roots import Root, root
from expfam_cvx.solvers.exact.typed_numbers import typed_number
from expfam_cvx.solvers.exact.typed_problem import TypedProblem

Number = Fraction | Decimal
Fields = dict[str, Any]
"""The numbers of an `ExactSolution` by name, in FLINT's types. A missing margin is a float NaN."""
CAP_ROUNDING = 4 * EPS
"""By this share a cap that float64 has worked out, such as 1 / (ν m), may miss the true one."""
LONGEST_VALUE = 40
"""A value with more characters than this is rounded in a `repr`, which should fit on a line."""


@dataclass(frozen=True, eq=False, repr=False)
class ExactFunction:
    """One unknown function of a statement. It is shaped like a `FittedFunction`."""

    kernel: Kernel | Joint
    points: Table
    """Its rows, and after them the points of `at`, in floats as they were given."""
    alpha: Numbers
    theta: Numbers | None
    intercept: Numbers | Number
    norm: Number | Root

    def __repr__(self) -> str:
        return f"<ExactFunction under {self.kernel!r}, of norm {float(self.norm):.6g}>"


@dataclass(frozen=True, eq=False, repr=False)
class ExactSolution(Tabular):
    """A proved optimum. It is shaped like a `Solution`, and holds Fractions or Decimals."""

    problem: Problem
    value: Number
    primal_alpha: Numbers
    dual_alpha: Numbers
    intercept: Numbers | Number
    rho: Number | None
    theta: Numbers | None
    """None unless the features are explicit and, for fractions, rational."""
    margins: Numbers
    """NaN for classes under a `decision=` that is not affine, whose value need not be rational."""
    slacks: Numbers | None
    """None for a likelihood, and for a statement, whose slacks are its own variables."""
    digits: int | None = None
    """The significant digits of each Decimal; None for Fractions."""
    undecided: tuple[int, ...] = ()
    """The rows with a multiplier that is proved tiny, but neither zero nor non-zero."""
    norm: Number | Root | None = None
    geometric_margin: Number | Root | None = None
    distances: Numbers | None = None
    """Among Fractions, a length that is not rational is a `Root`."""
    radius: Number | Root | None = None
    """That of `EnclosingBall`."""
    variables: Named = field(default_factory=lambda: Named("variable"))
    multipliers: Named = field(default_factory=lambda: Named("constraint"))
    functions: tuple[ExactFunction, ...] = ()
    _stated: Fields | None = None
    """Of a statement's canonical program: "x", "z", the "pulls" on x, and each function's "a"."""
    _fractions: "ExactSolution | None" = None
    """What the Decimals of a statement were rounded from."""

    @property
    def classes(self) -> Labels | None:
        return self.problem.classes

    @property
    def support(self) -> Indices:
        """The rows with a multiplier that is proved non-zero, in order."""
        # A probability is positive, even if no Decimal is so small.
        inner = posed(self.problem)
        if inner.loss.is_likelihood:
            return inner.rows
        return np.flatnonzero((self.dual_alpha != 0).reshape(len(self.dual_alpha), -1).any(axis=1))

    def to_solution(self) -> Solution:
        """This very optimum rounded to float64, with the certificate that it then earns."""
        problem = self.problem
        inner = posed(problem)
        loss = inner.loss
        stated = self._stated and converted(self._stated, float, float)
        first, *further = self._points(stated)
        rho = 0.0 if self.rho is None else float(self.rho) - loss.threshold
        point = replace(first, rho=rho, further=tuple(further))
        if stated and isinstance(loss, StatementLoss):
            proof = proof_with(loss, point, Pair(stated["x"], stated["z"]), stated["pulls"])
            point = replace(point, pair=proof.pair)
            certificate = Certificate.of(proof.bracket)
        else:
            certificate = certify(problem, point)
        asked = "fractions" if self.digits is None else "proved digits"
        attempt = Attempt("exact", "dual", f"{asked} were asked for", "optimal, then rounded")
        solution = solution_at(problem, point, certificate, (attempt,))
        if stated and not isinstance(loss, StatementLoss):  # a structure that the primal confirmed
            pair = Pair(stated["x"], stated["z"])
            variables, multipliers = inner.statement_loss.canonical.named(pair)
            solution = replace(solution, variables=variables, multipliers=multipliers)
        # Centring would have rounded the intercept again.
        return replace(solution, intercept=_rounded(self.intercept))

    def _points(self, stated: Fields | None) -> list[Point]:
        """That of each function, in floats."""
        inner = posed(self.problem)
        if not (stated and self.functions):
            a = inner_entries(self.problem, _rounded(self.dual_alpha))
            if isinstance(inner.loss, ClosedForm):  # a bound multiplier must stay bound
                cap, _ = inner.loss.caps
                a = np.where(np.abs(a) >= cap * (1 - CAP_ROUNDING), np.copysign(cap, a), a)
            return [_point(inner.sample, a, self.primal_alpha, self.theta, self.intercept)]
        usages = inner.statement_loss.canonical.functions
        return [
            _point(usage.sample, a, function.alpha, function.theta, function.intercept)
            for usage, a, function in zip(usages, stated["a"], self.functions, strict=True)
        ]

    def __repr__(self) -> str:
        value = str(self.value)
        if len(value) > LONGEST_VALUE:
            value = f"about {float(self.value):.12g}"
        return f"<ExactSolution of {self.problem.objective!r}: value {value}{support_clause(self)}>"


def solution_of(problem: Problem, numbers: Fields, **more: Any) -> ExactSolution:
    """From fields that have their geometry, and hold Fractions or Decimals."""
    functions = []
    for at, found in enumerate(numbers.get("functions", ())):
        sample = posed(problem).statement_loss.canonical.functions[at].sample
        kernel = sample.kernel if at else problem.kernel
        functions.append(ExactFunction(kernel, frozen(sample.X), **found))
    parts: Fields = {"functions": tuple(functions)}
    for name, noun in (("variables", "variable"), ("multipliers", "constraint")):
        arrays = numbers.get(name, {})
        parts[name] = _Unproved(noun) if arrays is None else Named(noun, arrays)
    return ExactSolution(problem, **numbers | parts, **more)


class _Unproved(Named):
    """Stands for the names of a primal that has not been solved exactly."""

    def __getitem__(self, name: str) -> Numbers:
        raise UnknownName(
            f"No {self._noun} has an exact value. The answer is that of the objective's structure, "
            "which only float64 could hold against its primal: that is not quadratic, or its "
            "coefficients are rounded. Use solve."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _Unproved, (self._noun,)


def in_fractions(solution: ExactSolution) -> ExactSolution | None:
    """The same optimum without rounding. A statement always has that."""
    return solution._fractions if solution.digits else solution


def public_fields(
    data: TypedProblem,
    a: Numbers,
    alpha: Numbers,
    b: Numbers,
    value: Any,
    theta: Numbers | None = None,
) -> Fields:
    """What every optimum has. As in a `Solution`, the rows of weight 0 have margins too."""
    problem = data.problem
    layout = data.layout
    margins = margins_of(problem, data.scores(alpha, theta)[: len(problem.X)] + b)
    products = products_of(data, alpha, theta)
    if theta is None:
        theta = data.theta(alpha)
    code = layout.code if isinstance(layout, CodedLayout) else None
    return {
        "value": value,
        "primal_alpha": to_rows(problem, alpha),
        "dual_alpha": public_entries(problem, a),
        "intercept": public_intercept(layout, b),
        "rho": None,
        "theta": None if theta is None else public_theta(problem, theta),
        "margins": margins,
        "slacks": None,
        "squares": squared_lengths(products, code),
    }


def products_of(data: TypedProblem, alpha: Numbers, theta: Numbers | None) -> Numbers:
    """The inner products of theta's columns. It is given only if it may have no expansion."""
    if theta is not None:
        return theta.T @ theta
    coefficients = alpha @ data.mixing
    return coefficients.T @ data.outputs(coefficients)


def public_intercept(layout: Layout, b: Numbers) -> Any:
    """k intercepts as the user sees them: one number, or k that sum to zero."""
    return b[1] - b[0] if layout.is_flat else b - b.sum() / len(b)


def quadratic_fields(dual: RationalDual, z: Numbers, thresholds: Numbers, value: Any) -> Fields:
    """Those of a closed form's optimum: `public_fields`, with the threshold and the slacks."""
    problem = dual.data.problem
    a = dual.multipliers(z)
    rho = thresholds[-1] + as_fmpq(dual.data.structure.linear)
    fields = public_fields(dual.data, a, dual.alpha(z), thresholds[:-1], value)
    fields["slacks"] = _slacks(dual, a, rho, fields["margins"])
    if problem.y is None or dual.total is not None:
        fields["rho"] = rho
    if is_ball(problem):  # this cancels, so its digits need a proof of their own
        fields["squared_radius"] = _larger(fields["squares"][0] - 2 * rho, 0)
    return fields


def with_geometry(problem: Problem, fields: Fields, sqrt: Any) -> Fields:
    """With the lengths and distances that follow from the squares, in their place.

    `sqrt` is `root` for Fractions, and else takes FLINT's numbers to balls.
    """
    fields = dict(fields)
    squares = fields.pop("squares")
    squared_radius = fields.pop("squared_radius", None)
    fields["radius"] = None if squared_radius is None else sqrt(squared_radius)
    if "functions" in fields:  # so far, each has the square of its norm
        fields["functions"] = [each | {"norm": sqrt(each["norm"])} for each in fields["functions"]]
    asked = fields["rho"]
    if asked is None:
        fixed = typed_number(posed(problem).loss.threshold or 1)
        asked = fixed if sqrt is root else as_fmpq(fixed)
    return fields | geometry(problem, squares, fields["margins"], asked, sqrt)._asdict()


def converted(fields: Any, convert: Any, dtype: type = object) -> Any:
    """With `convert` applied to every number, in dicts and lists to any depth."""
    if isinstance(fields, dict):
        return {name: converted(each, convert, dtype) for name, each in fields.items()}
    if isinstance(fields, list):
        return [converted(each, convert, dtype) for each in fields]
    each = np.frompyfunc(lambda x: x if x is None or isinstance(x, float) else convert(x), 1, 1)
    found = each(fields)
    return frozen(found.astype(dtype)) if isinstance(found, np.ndarray) else found


def margins_of(problem: Problem, scores: Numbers) -> Numbers:
    """Those of all the caller's rows, with 0 under each row's own class."""
    is_own = _is_own(problem)
    own_scores = np.where(is_own, scores, 0).sum(axis=1, keepdims=True)
    margins = np.where(is_own, 0, own_scores - scores)
    if posed(problem).layout.is_flat:
        margins = margins.sum(axis=1)
    margins[~is_own.any(axis=1)] = np.nan  # a label that only rows of weight 0 have
    return margins


def _slacks(dual: RationalDual, a: Numbers, rho: Any, margins: Numbers) -> Numbers:
    """How far the public margins fall short of what is asked, for each row or for each entry."""
    problem = dual.data.problem
    structure = dual.data.structure
    is_own = _is_own(problem)
    is_known = np.asarray(is_own.any(axis=1))
    margins = np.where(is_known[:, None], margins.reshape(len(is_known), -1), 0)
    short = as_fmpq(structure.gain) * (rho + dual.offsets[:, None] - margins)
    if structure.signed:
        short = larger(short, -short) - as_fmpq(structure.tube)
    if not dual.layout.is_flat:
        short = np.where(is_own, 0, short)
    slacks = larger(short, 0)
    if structure.slope is None:  # a ball could not show that these are exactly 0
        is_under_cap = public_entries(problem, np.where(dual.is_capped(a), 0.0, 1.0)) > 0
        slacks[is_under_cap.reshape(slacks.shape)] = 0
    if dual.layout.is_flat or not (structure.entry_cap or structure.slope):
        slacks = larger.reduce(slacks, axis=1)
    slacks[~is_known] = np.nan
    return slacks


def _larger(left: Any, right: Any) -> Any:
    """Balls that overlap have no order, but they have a maximum."""
    if left >= right:
        return left
    if right >= left:
        return right
    return arb(left).max(arb(right))


larger = np.frompyfunc(_larger, 2, 1)


def _is_own(problem: Problem) -> Mask:
    """For each of the caller's rows, which class is its own."""
    if problem.y is None or problem.classes is None:
        return np.tile([False, True], (len(problem.X), 1))
    return problem.y[:, None] == problem.classes


def _point(
    sample: Sample, a: Floats, alpha: Numbers, theta: Numbers | None, intercept: Numbers | Number
) -> Point:
    """One function's public numbers, rounded and in the solvers' coordinates."""
    space = sample.space
    mixing = space.layout.mixing
    coefficients = _rounded(alpha)[sample.rows].reshape(-1, len(mixing))
    if theta is not None:
        weights = _rounded(theta).reshape(len(theta), -1)
    elif space.features is not None and np.any(alpha.sum(axis=0)):
        weights = sample.raw_features.T @ coefficients @ mixing
    else:  # centred features lose fewer digits, and serve if alpha sums to zero
        weights = space.expand(coefficients)
    b = _rounded(intercept) * (np.array([-0.5, 0.5]) if space.layout.is_flat else 1)
    return Point(a, coefficients, weights, b + space.offset(weights))


def _rounded(values: Numbers | Number) -> Any:
    return frozen(values.astype(float)) if isinstance(values, np.ndarray) else float(values)
