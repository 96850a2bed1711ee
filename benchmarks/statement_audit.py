"""What the product says of a generated statement, checked without its methods and without cvxpy.

The statement is read again, with a small stand-in for cvxpy that keeps each term as it was typed.
Those terms are evaluated in balls at the returned numbers, and made into an exact program.

An answer with a proof makes three claims, each relative to the larger of its two values:

1. `value` is the objective at the returned numbers, to within the certificate's error.
2. The optimum lies between `dual_value` and `value`, to within that error.
3. Each entry of each constraint holds there, to within its status's bar of its own terms.

An optimum that is zero to rounding is measured against the problem's own scale instead.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, reduce
from types import SimpleNamespace

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat

import expfam_cvx as ef
from benchmarks.audit import (
    BITS,
    MOST_ERROR,
    balls,
    features,
    fraction,
    fractions,
    gram,
    precisely,
    times,
)
from benchmarks.optimum import (
    Curve,
    Norm,
    Program,
    as_quadratic,
    echelon,
    optimum,
    product,
    rounded,
    zeros,
)

EPS = np.finfo(float).eps
ROUNDING = 1000 * EPS
"""What float64 may lose of a sum, over the sizes of its terms. It is generous, so as to be sure."""
ONE = "one", 0
SQUARED_NORM = "squared_norm", 0


# Reading a statement


class Sum:
    """A scalar, as its terms (coefficient, leaf). A leaf is an `Atom`, or a (name, index)."""

    def __init__(self, *terms):
        self.terms = terms

    def __add__(self, other):
        return Sum(*self.terms, *_as_sum(other).terms)

    def __mul__(self, number):
        number = number if isinstance(number, fmpq) else fraction(number)
        return Sum(*((number * coefficient, leaf) for coefficient, leaf in self.terms))

    def __neg__(self):
        return self * -1

    __radd__ = __add__
    __rmul__ = __mul__

    def leaves(self):
        """Those inside its atoms too."""
        for _, leaf in self.terms:
            yield leaf
            for argument in leaf.arguments if isinstance(leaf, Atom) else ():
                yield from argument.leaves()


@dataclass(frozen=True, eq=False)
class Atom:
    """`kind` is "max", "quadratic", "norm", "huber", or a `Curve`."""

    kind: str | Curve
    arguments: tuple
    parameter: object = None


def _leaf(leaf):
    return Sum((fmpq(1), leaf))


def _as_sum(value):
    return value if isinstance(value, Sum) else _leaf(ONE) * value


def _atom(kind, *arguments, parameter=None):
    return _leaf(Atom(kind, tuple(map(_as_sum, arguments)), parameter))


def _square(x):
    return _atom("quadratic", x, parameter=fractions([[1]]))


def _abs(x):
    return _atom("max", -x, x)


class Table:
    """An array of sums, with the operators of a cvxpy expression."""

    __array_ufunc__ = None  # so that NumPy leaves `array @ table` to this class

    def __init__(self, entries):
        self.entries = np.asarray(entries, dtype=object)
        self.shape = self.entries.shape

    def __getitem__(self, key):
        return Table(self.entries[key])

    def __add__(self, other):
        return Table(self.entries + _entries(other))

    def __mul__(self, numbers):
        return Table(self.entries * _entries(numbers))

    def __rmatmul__(self, numbers):
        return Table(_entries(numbers) @ self.entries)

    def __neg__(self):
        return self * -1

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __ge__(self, other):
        return Constraint(">=", (self - other).entries.ravel())

    def __le__(self, other):
        return Constraint(">=", (other - self).entries.ravel())

    def __eq__(self, other):
        return Constraint("==", (self - other).entries.ravel())

    __radd__ = __add__
    __rmul__ = __mul__


@dataclass(frozen=True)
class Constraint:
    """Each entry is ">=" or "==" to zero, or it is "in a finite set"."""

    relation: str
    entries: np.ndarray

    def miss(self, value):
        """Positive if an entry of this value fails."""
        return abs(value) if self.relation == "==" else -value


def _entries(value):
    return value.entries if isinstance(value, Table) else np.asarray(value, dtype=object)


def _named(name, shape):
    leaves = [_leaf((name, index)) for index in range(math.prod(shape))]
    return Table(np.reshape(leaves, shape))


def _entrywise(function):
    def apply(*tables):
        return Table(np.frompyfunc(function, len(tables), 1)(*map(_entries, tables)))

    return apply


STAND_IN = SimpleNamespace(
    Constant=_entrywise(_as_sum),
    FiniteSet=lambda x, _: Constraint("in a finite set", x.entries),
    abs=_entrywise(_abs),
    exp=_entrywise(lambda x: _atom(Curve("exp"), x)),
    huber=_entrywise(lambda x, knee: _atom("huber", x, parameter=fraction(knee))),
    logistic=_entrywise(lambda x: _atom(Curve("logistic"), x)),
    max=lambda x, axis: Table([_atom("max", *line) for line in np.moveaxis(x.entries, axis, -1)]),
    maximum=_entrywise(lambda x, y: _atom("max", x, y)),
    multiply=lambda numbers, x: x * numbers,
    norm2=lambda x: Table(_atom("norm", *x.entries)),
    pos=_entrywise(lambda x: _atom("max", 0, x)),
    power=_entrywise(lambda x, exponent: _atom(Curve("power", exponent), x)),
    psd_wrap=fractions,
    quad_form=lambda x, matrix: Table(_atom("quadratic", *x.entries, parameter=matrix)),
    square=_entrywise(_square),
    sum=lambda x: Table(x.entries.sum()),
)


class Reading:
    """A recipe's objective and constraints, as sums of the model's and its own named numbers."""

    def __init__(self, recipe):
        self.recipe = recipe
        self.own, self.constraints = {}, []
        m, d = recipe.X.shape
        self.n_scores = 3 if recipe.task == "three classes" else 1
        per_score = (3,) if self.n_scores == 3 else ()
        model = SimpleNamespace(
            margins=_named("margins", (m, max(self.n_scores - 1, 1))),
            f=_named("f", (m,)),
            theta=_named("theta", (d, *per_score)),
            alpha=_named("alpha", (m, *per_score)),
            squared_norm=_named("squared_norm", ()),
            rho=_named("rho", ()),
            targets=recipe.y,
            weights=recipe.weights,
        )
        objective, constraints = recipe.write(model, STAND_IN, self._variable)
        self.objective = objective.entries.item()
        self.constraints += constraints
        sums = [self.objective, *(entry for each in self.constraints for entry in each.entries)]
        leaves = [leaf for each in sums for leaf in each.leaves()]
        self.names = {leaf[0] for leaf in leaves if not isinstance(leaf, Atom)}
        self.matrices = [each.parameter for each in leaves if _is_atom(each, "quadratic")]

    def _variable(self, name, shape, nonneg):
        self.own[name] = _named(name, shape)
        if nonneg:
            self.constraints.append(self.own[name] >= 0)
        return self.own[name]

    @property
    def is_convex(self):
        has_set = any(each.relation == "in a finite set" for each in self.constraints)
        return not has_set and all(_is_semidefinite(P + P.T) for P in self.matrices)

    @property
    def is_symmetric(self):
        return all(np.all(P == P.T) for P in self.matrices)

    def margins(self, scores, rival_sign=-1):
        """From scores with a column for each function. With a sign of 1, the margins' sizes."""
        if self.recipe.task == "three classes":
            is_own = self.recipe.y[:, None] == np.arange(3)
            return scores[is_own][:, None] + scores[~is_own].reshape(-1, 2) * rival_sign
        if self.recipe.task == "two classes":
            return scores * np.where(self.recipe.y == 1, 1, rival_sign)[:, None].astype(object)
        return scores


def _is_atom(leaf, kind):
    return isinstance(leaf, Atom) and leaf.kind == kind


def _is_semidefinite(matrix):
    """Then, and only then, det(x I + matrix) has no negative coefficient, and so no root x > 0."""
    return all(each >= 0 for each in fmpq_mat((-matrix).tolist()).charpoly().coeffs())


def _by_leaf(**arrays):
    return {(name, i): x for name, array in arrays.items() for i, x in enumerate(np.ravel(array))}


# The statement at some numbers


class Point:
    """A ball for each leaf. `roundings` says how far float64 may move each score and margin."""

    def __init__(self, numbers, roundings=()):
        self.numbers = defaultdict(arb, {**numbers, ONE: arb(1)})
        self.roundings = dict(roundings)

    def value(self, expression):
        return sum(self.summands(expression), arb(0))

    def summands(self, expression):
        return [coefficient * self._of(leaf) for coefficient, leaf in expression.terms]

    def _of(self, leaf):
        if isinstance(leaf, Atom):
            return _apply(leaf, [self.value(each) for each in leaf.arguments])
        return self.numbers[leaf]

    def size(self, expression):
        return _spread(expression, lambda leaf: abs(self.numbers[leaf]))

    def rounding(self, expression, bar):
        """What its scores' rounding can explain. No score is excused more than `bar` of any."""
        most = bar * max(float(abs(self.numbers[leaf])) for leaf in self.roundings)
        return _spread(expression, lambda leaf: self.roundings.get(leaf, arb(0)).min(most))


ORIGIN = Point({})
"""The zero function, with every other variable at zero too."""


def _apply(atom, arguments):
    match atom.kind:
        case "max":
            return reduce(arb.max, arguments)
        case "quadratic":
            return np.array(arguments) @ atom.parameter @ arguments
        case "norm":
            return sum(x * x for x in arguments).nonnegative_part().sqrt()
        case "huber":
            within = abs(arguments[0]).min(atom.parameter)
            return within * (2 * abs(arguments[0]) - within)
    return atom.kind(arguments[0])


def _spread(expression, measure):
    """The sum of its terms' sizes, if no signs cancel inside an atom either."""
    total = arb(0)
    for coefficient, leaf in expression.terms:
        if isinstance(leaf, Atom):
            size = _apply(leaf, [_spread(each, measure) for each in leaf.arguments])
        else:
            size = measure(leaf)
        total += abs(coefficient * size)
    return total


def _broken_at_origin(reading):
    """The entries of constraints that fail there."""
    return [
        entry
        for constraint in reading.constraints
        for entry in constraint.entries
        if constraint.miss(ORIGIN.value(entry)) > 0
    ]


def _zero_function(reading):
    """The origin, but with each slack as large as its constraint needs: a hinge however typed."""
    slacks = {
        leaf: -ORIGIN.value(entry) / coefficient
        for entry in _broken_at_origin(reading)
        for coefficient, leaf in entry.terms
        if not isinstance(leaf, Atom) and leaf[0] in reading.own
    }
    return Point(slacks)


def returned_point(reading, solution, own):
    """`own` has the value of each of the statement's own variables, by its name."""
    recipe, X = reading.recipe, balls(reading.recipe.X)
    alpha = balls(solution.primal_alpha).reshape(len(X), -1)
    if solution.theta is None:
        span, coefficients = gram(recipe.kernel, X), alpha
    else:
        span = features(recipe.kernel, X)
        coefficients = balls(solution.theta).reshape(-1, reading.n_scores)
    scores = times(span, coefficients)
    squared_norm = np.sum(coefficients * (scores if solution.theta is None else coefficients))
    scores = scores + balls(solution.intercept)
    rounding = (times(abs(span), abs(coefficients)) + abs(balls(solution.intercept))) * ROUNDING
    numbers = _by_leaf(
        f=scores,
        margins=reading.margins(scores),
        theta=coefficients,
        alpha=alpha,
        squared_norm=squared_norm,
        rho=arb(solution.rho or 0),
        **{name: balls(own[name]) for name in reading.own},
    )
    roundings = _by_leaf(
        f=rounding if reading.n_scores == 1 else [],
        margins=reading.margins(rounding, rival_sign=1),
    )
    return Point(numbers, roundings)


# The statement as an exact program


class Lowering:
    """Builds the `Program`. Its variables are the leaves ("x", j), and maxima get epigraphs."""

    def __init__(self, reading):
        self.count = 0
        self.rows, self.linear, self.products, self.curves = [], Sum(), [], []
        self.norm = None
        self.arguments = []  # each curve's, as it was typed
        self._state_model(reading)
        self._minimise(reading.objective)
        for constraint in reading.constraints:
            for entry in constraint.entries:
                self._require(entry)
                if constraint.relation == "==":
                    self._require(-entry)

    def program(self):
        quadratic = self._matrix(self.products) + as_quadratic(self._dense(self.linear))
        rows = np.reshape([self._dense(row) for row in self.rows], (-1, self.count + 1))
        curves = [(factor, curve, self._dense(form)) for factor, curve, form in self.curves]
        norm = self.norm and Norm(self._matrix(self.norm[0]), **self.norm[1])
        return Program(quadratic, rows, tuple(curves), norm)

    def _variables(self, *shape):
        first, self.count = self.count, self.count + math.prod(shape)
        return np.reshape([_leaf(("x", j)) for j in range(first, self.count)], shape)

    def _state_model(self, reading):
        span, metric = _span(reading)
        coefficients = self._variables(span.shape[1], reading.n_scores)
        scores = span @ coefficients
        if reading.recipe.intercept:
            scores = scores + self._variables(reading.n_scores)
        self.squared_norm = list(zip(coefficients.flat, (metric @ coefficients).flat, strict=True))
        self.forms = _by_leaf(
            f=scores,
            margins=reading.margins(scores),
            theta=coefficients,
            alpha=coefficients,
        )
        self.forms[ONE] = _leaf(ONE)

    def _affine(self, expression):
        return sum((self._form(leaf) * factor for factor, leaf in expression.terms), Sum())

    def _form(self, leaf):
        """A maximum is its first argument and an excess. Anything else that is new is free."""
        if leaf not in self.forms:
            self.forms[leaf] = variable = self._variables(1)[0]
            if isinstance(leaf, Atom):
                assert leaf.kind == "max", "only a maximum can stand inside an atom or a constraint"
                first, *others = map(self._affine, leaf.arguments)
                self.forms[leaf] = first + variable
                self.rows += [variable, *(first + variable + -other for other in others)]
        return self.forms[leaf]

    def _minimise(self, expression):
        for factor, leaf in expression.terms:
            if leaf == SQUARED_NORM:
                self.products += [(x * factor, y) for x, y in self.squared_norm]
            elif isinstance(leaf, Atom):
                self._minimise_atom(factor, _floor_inside(leaf))
            else:
                self.linear += self._form(leaf) * factor

    def _minimise_atom(self, factor, atom):
        if atom.kind == "max":
            self.linear += self._form(atom) * factor
            return
        if atom.kind == "huber":  # the least of u^2 + 2 knee |x - u|
            u = _leaf(("inside the knee", atom))
            beyond = _abs(atom.arguments[0] + -u)
            self._minimise((_square(u) + beyond * (2 * atom.parameter)) * factor)
            return
        forms = np.array([self._affine(each) for each in atom.arguments])
        if atom.kind == "quadratic":
            self.products += zip(forms * factor, atom.parameter @ forms, strict=True)
        elif atom.kind == "norm":
            self.norm = [(x, x) for x in forms], {"price": factor}
        else:
            self.curves.append((factor, atom.kind, forms[0]))
            self.arguments.append(atom.arguments[0])

    def _require(self, entry):
        factors = {leaf: factor for factor, leaf in entry.terms}
        if SQUARED_NORM in factors:
            self.norm = self.squared_norm, {"limit": -factors[ONE] / factors[SQUARED_NORM]}
        else:
            self.rows.append(self._affine(entry))

    def _dense(self, form):
        vector = zeros(self.count + 1)
        for coefficient, leaf in form.terms:
            vector[-1 if leaf == ONE else leaf[1]] += coefficient
        return vector

    def _matrix(self, products):
        if not products:
            return zeros(self.count + 1, self.count + 1)
        left, right = (np.array([self._dense(pair[side]) for pair in products]) for side in (0, 1))
        matrix = product(left.T, right)
        return (matrix + matrix.T) / 2


def _floor_inside(atom):
    """max(logistic(t), c) is logistic(max(t, log(e^c - 1))). Other atoms stay as they are."""
    _, first = atom.arguments[0].terms[0]
    if atom.kind != "max" or not _is_atom(first, Curve("logistic")):
        return atom
    least = ORIGIN.value(atom.arguments[1]).expm1().log()
    return Atom(first.kind, (_atom("max", rounded(least, 100), *first.arguments),))


def _span(reading):
    """Matrices S and G: the scores are S c, and the squared norm is c' G c, for some c.

    c is theta or alpha if the statement uses one of them, and otherwise as short as it can be.
    """
    recipe = reading.recipe
    X = fractions(recipe.X)
    if isinstance(recipe.kernel, ef.Linear) and "alpha" not in reading.names:
        return X, fractions(np.eye(X.shape[1]))
    if recipe.kernel.is_rational:
        K = gram(recipe.kernel, X, fraction, np.matmul)
    elif reading.names & {"alpha", "squared_norm"}:
        K = _rounded_gram(recipe.kernel, recipe.X)
    else:  # distinct points can have any scores, and that is all that counts
        K = fractions((recipe.X[:, None] == recipe.X).all(axis=2))
    if "alpha" in reading.names:
        return K, K
    independent = (echelon(K) != 0).argmax(axis=1)
    return K[:, independent], K[np.ix_(independent, independent)]


def _rounded_gram(kernel, X):
    """An RBF's or a Laplacian's K, rounded so that no c' K c moves by more than 2^-80 of itself."""
    points, copy_of = np.unique(X, axis=0, return_inverse=True)
    K = gram(kernel, balls(points))
    inverse = arb_mat(K.tolist()).inv()
    # The least eigenvalue is at least 1 / (m max |inverse|), and 10 bits pay for the factors m.
    bits = 90 + int(math.log2(max(float(abs(each)) for each in inverse.entries())))
    assert bits < BITS - 100, "too few bits"
    negligible = arb(2) ** -max(bits, 256)  # a narrow kernel's values can be too long to write
    entries = [[rounded(k, bits) if k > negligible else fmpq(0) for k in row] for row in K]
    return np.array(entries, dtype=object)[np.ix_(copy_of.ravel(), copy_of.ravel())]


# The verdicts: each is an outcome and a fault, which is None if all that was said is true


def judge(recipe):
    """Solves the recipe's problem, and audits what comes of that."""
    problem, variables = recipe.problem()
    try:
        solution = ef.solve(problem)
    except ef.NotCertifiedError:
        return "refused", None
    except (ef.InputError, ef.NotSeparableError, ef.NoOptimumError) as error:
        return judge_error(recipe, error)
    return judge_answer(recipe, solution, own_values(recipe, variables))


def own_values(recipe, variables):
    own = Reading(recipe).own
    return {name: variables[name, table.shape].value for name, table in own.items()}


@precisely
def judge_error(recipe, error):
    reading = Reading(recipe)
    if isinstance(error, ef.InputError):
        if reading.is_convex and reading.is_symmetric:
            return "bad input", f"convex, but rejected: {error}"
        return "not convex, or not symmetric", None
    is_infeasibility = isinstance(error, ef.NotSeparableError)
    outcome = "infeasible" if is_infeasibility else "no optimum"
    if not reading.is_convex:
        return f"{outcome}, not convex and so not audited", None
    fate = optimum(Lowering(reading).program()).fate
    if is_infeasibility:
        return outcome, None if fate == "infeasible" else f"feasible: its optimum is {fate}"
    return outcome, "has a minimum: it is attained" if fate == "attained" else None


@precisely
def judge_answer(recipe, solution, own):
    reading, status = Reading(recipe), solution.certificate.status
    if not reading.is_convex:
        return status, None if status == "uncertified" else "not convex: it was given a proof"
    numbers = [solution.value, solution.primal_alpha, solution.intercept, *own.values()]
    if any(each is None or not np.isfinite(each).all() for each in numbers):
        return status, "missing numbers: a returned number is None or not finite"
    answer = Answer(reading, solution, own)
    if status == "uncertified":
        return status, answer.wrong_value(answer.bar)
    return ", ".join([status, *answer.remarks()]), "; ".join(answer.faults()) or None


class Answer:
    """A solution's claims beside the truth."""

    def __init__(self, reading, solution, own):
        self.reading, self.solution, self.claim = reading, solution, solution.certificate
        # An uncertified answer promises only its value, and that to the looser bar.
        self.bar = MOST_ERROR.get(self.claim.status, MOST_ERROR["precision_limited"])
        self.point = returned_point(reading, solution, own)
        self.value = self.point.value(reading.objective)
        ends = self.claim.primal_value, self.claim.dual_value
        self.size = max((abs(end) for end in ends if math.isfinite(end)), default=0.0)

    @cached_property
    def truth(self):
        lowering = Lowering(self.reading)
        return optimum(lowering.program(), [self.point.value(each) for each in lowering.arguments])

    def faults(self):
        error = self.claim.error
        found = [
            None if error <= self.bar else f"error above the bar: {error:.1e}",
            self.wrong_value(error),
            self.broken_constraint,
            self.wrong_bracket(error),
        ]
        return [fault for fault in found if fault]

    def remarks(self):
        """What is no fault, but should be counted."""
        truth = self.truth
        if truth.fate == "infeasible":
            return [] if self.broken_constraint else ["feasible only to the tolerance"]
        if truth.fate == "unbounded":
            return []
        remarks = ["not attained"] if truth.fate == "unattained" else []
        if self.zero_scale:
            is_clear_of_zero = truth.low > 0 or truth.high < 0
            return [*remarks, "zero to rounding" if is_clear_of_zero else "zero"]
        # Only a bracket that is well inside the product's can tell that it is true.
        if truth.high - truth.low > 1e-3 * self.bar * self.size:
            remarks.append("the audit's search did not settle")
        return remarks

    def wrong_value(self, error):
        if self._exceeds(abs(self.value - self.solution.value), error):
            return self._contrast("value", self.solution.value, self.value, error)
        return None

    def wrong_bracket(self, error):
        truth, dual = self.truth, self.claim.dual_value
        if truth.fate == "unbounded":
            return "unbounded: it falls for ever"
        if truth.fate == "infeasible":  # then it stands or falls by its constraints
            return "infeasible: no point is feasible" if self.broken_constraint else None
        if self._exceeds(dual - truth.high, error):
            return self._contrast("dual value above the optimum", dual, truth.high, error)
        # The value may be off by the error, and so may what the constraints' tolerance gains.
        if self._exceeds(truth.low - self.solution.value, 2 * error):
            return self._contrast("value below the optimum", self.solution.value, truth.low, error)
        return None

    @cached_property
    def broken_constraint(self):
        """An entry may miss by the bar of its own terms, and by the rounding of its scores."""
        for number, constraint in enumerate(self.reading.constraints):
            constant = max(float(ORIGIN.size(entry)) for entry in constraint.entries)
            for index, entry in enumerate(constraint.entries):
                miss, size = constraint.miss(self.point.value(entry)), self.point.size(entry)
                forgiven = self.point.rounding(entry, self.bar)
                if constant:
                    forgiven = forgiven.min(self.bar * constant)
                if miss > self.bar * size + forgiven:
                    share = float(miss / size)
                    return f"constraint: {number}[{index}] fails by {share:.1e} of its terms"
        return None

    @cached_property
    def zero_scale(self):
        """The problem's own scale if the optimum is zero to rounding, and otherwise 0."""
        objective = self.reading.objective
        summands = float(sum(map(abs, self.point.summands(objective))))
        plain = max(summands, float(_zero_function(self.reading).size(objective)))
        scale = max(plain, self._priors_scale())
        # Under a weak prior that scale dwarfs any optimum. So it says what is zero only if the
        # zero function is feasible and free, which leaves nothing else to measure by.
        has_own_scale = ORIGIN.size(objective) > 0 or _broken_at_origin(self.reading)
        least = self.value if self.truth.fate == "infeasible" else self.truth.high
        return 0.0 if abs(least) > ROUNDING * (plain if has_own_scale else scale) else scale

    def _priors_scale(self):
        recipe, terms = self.reading.recipe, self.reading.objective.terms
        precision = 2 * sum(factor for factor, leaf in terms if leaf == SQUARED_NORM)
        if not precision:
            return 0.0
        lengths = np.sqrt(gram(recipe.kernel, balls(recipe.X)).diagonal().astype(float))
        multipliers = np.abs(self.solution.dual_alpha).reshape(len(lengths), -1).sum(axis=1)
        return float(multipliers @ lengths) ** 2 / float(precision)

    def _exceeds(self, difference, error):
        """The claimed values are floats, so each is allowed its own last place as well."""
        allowed = arb(error + EPS)
        return difference > allowed * self.size and difference > allowed * self.zero_scale

    def _contrast(self, kind, said, true, error):
        size = max(self.size, self.zero_scale)
        share = float(abs(true - said)) / size if size else math.inf
        return f"{kind}: {said!r} for {float(true)!r}, off by {share:.1e} and not {error:.1e}"
