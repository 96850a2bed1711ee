"""Statements that a user might type, drawn at random. Statement i depends on the seed and i alone.

A statement is a few *parts*. Each part writes on a `Page`, with whatever it is given as `cp`, and
returns its term of the objective. The product reads them with cvxpy, and the audit without.
"""

import operator
from dataclasses import dataclass, field, fields
from functools import partial

import cvxpy
import numpy as np
from flint import fmpq_mat

import expfam_cvx as ef
from benchmarks.audit import balls, features, fraction, fractions, gram, precisely

RELATIONS = {"<=": operator.le, ">=": operator.ge, "==": operator.eq}


@dataclass(frozen=True)
class Recipe:
    """One problem in full. `y` holds classes from 0, or targets, or is None for novelty."""

    task: str
    parts: list
    X: np.ndarray
    y: np.ndarray | None
    kernel: ef.Kernel = field(default_factory=ef.Linear)
    intercept: bool = True
    weights: np.ndarray | None = None
    objective_unit: float = 1.0
    variable_unit: float = 1.0
    row_units: np.ndarray | None = None
    signs_as_constraints: bool = False

    def write(self, model, cp, variable):
        """The objective and the constraints. `variable(name, shape, nonneg)` makes a variable."""
        page = Page(self, model, cp, variable)
        terms = [term for part in self.parts if (term := part(page)) is not None]
        objective = sum(terms[1:], terms[0]) if terms else cp.Constant(0.0)
        return _in_unit(self.objective_unit, objective), page.constraints

    def problem(self):
        """The `ef.Problem`, and a dictionary that gets the statement's own cvxpy variables.

        Its keys are (name, shape), since the product may first try a statement on another shape.
        """
        own = {}

        def variable(name, shape, nonneg):
            return own.setdefault((name, shape), cvxpy.Variable(shape, name=name, nonneg=nonneg))

        def statement(model):
            objective, constraints = self.write(model, cvxpy, variable)
            return ef.Program(minimize=objective, subject_to=constraints)

        options = {"kernel": self.kernel, "intercept": self.intercept}
        return ef.Problem(statement, self.X, self.y, sample_weight=self.weights, **options), own

    @property
    def title(self):
        names = " + ".join(part.func.__name__ for part in self.parts)
        return f"{self.task}, {names}, {self.kernel}"

    def __str__(self):
        """Every number to its last digit."""
        lines = [f"{part.func.__name__}: {_plain(part.keywords)}" for part in self.parts]
        names = [each.name for each in fields(self) if each.name != "parts"]
        return "\n".join(lines + [f"{name} = {_plain(getattr(self, name))!r}" for name in names])


def _plain(value):
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _in_unit(unit, expression):
    return expression if unit == 1 else unit * expression


class Page:
    """A statement while it is written. It puts variables and constraints in the recipe's units."""

    def __init__(self, recipe, model, cp, variable):
        self.recipe, self.model, self.cp, self.variable = recipe, model, cp, variable
        self.constraints = []

    def own(self, name, shape=(), nonneg=False):
        is_spelled_out = nonneg and self.recipe.signs_as_constraints
        variable = self.variable(name, shape, nonneg and not is_spelled_out)
        if is_spelled_out:
            self.require(variable, ">=", 0.0)
        return _in_unit(self.recipe.variable_unit, variable)

    def require(self, left, relation, right):
        if self.recipe.row_units is not None:
            units = np.resize(np.roll(self.recipe.row_units, len(self.constraints)), left.shape)
            left = self.cp.multiply(units, left)
            is_data = isinstance(right, float | np.ndarray)
            right = units * right if is_data else self.cp.multiply(units, right)
        self.constraints.append(RELATIONS[relation](left, right))

    def total(self, losses):
        is_weighted = self.recipe.weights is not None
        return self.cp.sum(self.model.weights @ losses if is_weighted else losses)

    @property
    def shortfalls(self):
        return self.cp.pos(1 - self.model.margins)

    @property
    def residuals(self):
        return self.model.targets - self.model.f


# Losses of margins


def hinge(page, C):
    return C * page.total(page.shortfalls)


def slack_hinge(page, C):
    xi = page.own("xi", page.model.margins.shape, nonneg=True)
    page.require(page.model.margins, ">=", 1 - xi)
    return C * page.total(xi)


def worst_rival_hinge(page, C):
    return C * page.total(page.cp.max(page.shortfalls, axis=1))


def squared_hinge(page, C):
    return C * page.total(page.cp.square(page.shortfalls))


def huber_hinge(page, C):
    return C * page.total(page.cp.huber(page.shortfalls, 0.5))


def power_hinge(page, C, exponent):
    return C * page.total(page.cp.power(page.shortfalls, exponent))


def hard_margin(page):
    page.require(page.model.margins, ">=", 1.0)


def big_m(page, C, M):
    """The relaxation of a count of errors."""
    is_wrong = page.own("is_wrong", page.model.margins.shape, nonneg=True)
    page.require(page.model.margins, ">=", 1 - M * is_wrong)
    page.require(is_wrong, "<=", 1.0)
    return C * page.total(is_wrong)


def logistic(page, C):
    return C * page.total(page.cp.logistic(-page.model.margins))


def floored_logistic(page, C, floor):
    return C * page.total(page.cp.maximum(page.cp.logistic(-page.model.margins), floor))


def exponential(page, C):
    return C * page.total(page.cp.exp(-page.model.margins))


def threshold(page, slope):
    """The one-class machine, or the nu machine. It falls for ever if the slopes total under 1."""
    rho = page.model.rho
    return slope * page.total(page.cp.pos(rho - page.model.margins)) - rho


def slack_threshold(page, slope):
    xi = page.own("xi", page.model.margins.shape, nonneg=True)
    page.require(page.model.margins, ">=", page.model.rho - xi)
    return slope * page.total(xi) - page.model.rho


# Losses of residuals


def absolute(page, C):
    return C * page.total(page.cp.abs(page.residuals))


def tube(page, C, width):
    return C * page.total(page.cp.pos(page.cp.abs(page.residuals) - width))


def own_tube(page, C):
    width = page.own("width", nonneg=True)
    return C * (1.5 * width + page.total(page.cp.pos(page.cp.abs(page.residuals) - width)))


def hard_tube(page, width):
    page.require(page.cp.abs(page.residuals), "<=", width)


def pinball(page, C, level):
    return C * page.total(page.cp.maximum(level * page.residuals, (level - 1) * page.residuals))


def squares(page, C):
    return C * page.total(page.cp.square(page.residuals))


def squares_by_equations(page, C):
    errors = page.own("errors", page.model.f.shape)
    page.require(page.model.f + errors, "==", page.model.targets)
    return C * page.total(page.cp.square(errors))


def interpolation(page):
    page.require(page.model.f, "==", page.model.targets)


def poisson(page, C):
    cp, model = page.cp, page.model
    return C * page.total(cp.exp(model.f) - cp.multiply(model.targets, model.f))


# Regularisers. Where a part has `of`, that names one of the model's expressions.


def prior(page, factor):
    return factor * page.model.squared_norm


def one_norm(page, of, factor):
    return factor * page.cp.sum(page.cp.abs(getattr(page.model, of)))


def two_norm(page, factor):
    return factor * page.cp.norm2(page.model.theta)


def norm_bound(page, limit):
    page.require(page.model.squared_norm, "<=", limit)


def wrapped_form(page, matrix):
    return page.cp.quad_form(page.model.theta, page.cp.psd_wrap(matrix))


# Further constraints, and variables of the statement's own


def signs(page, of):
    page.require(getattr(page.model, of), ">=", 0.0)


def box(page, of, bound):
    page.require(page.cp.abs(getattr(page.model, of)), "<=", bound)


def ceiling(page, of, bound):
    page.require(getattr(page.model, of), "<=", bound)


def fixed_sum(page, of, total, copies):
    for _ in range(copies):
        page.require(page.cp.sum(getattr(page.model, of)), "==", total)


def parity(page, groups):
    page.require(groups @ page.model.margins, "==", 0.0)


def whole_weights(page):
    page.constraints.append(page.cp.FiniteSet(page.model.theta, [-1, 0, 1]))


def tight_mean(page, gap):
    """Infeasible if the gap is positive."""
    margins = page.model.margins
    page.require(margins[:2], ">=", 1.0)
    page.require(page.cp.sum(margins[:2]), "<=", 2.0 * margins.shape[1] * (1 - gap))


def tight_box(page, gap):
    """Linear scores of two rows differ by at most max |theta| times the rows' 1-distance."""
    distance = np.abs(page.recipe.X[0] - page.recipe.X[1]).sum()
    page.require(page.model.f[0] - page.model.f[1], ">=", 2.0)
    box(page, "theta", 2 * (1 - gap) / (distance or 1))


def lone_fall(page, slope, far):
    """A variable that pays to grow: for ever, or until it is `far`."""
    u = page.own("u", nonneg=True)
    if far:
        page.require(u, "<=", far)
    return -slope * u


def joint_fall(page, slope, far, tie, C):
    """Two variables that pay to grow only together."""
    v, w = page.own("v"), page.own("w", nonneg=True)
    if far:
        page.require(w, "<=", far)
    if tie == "abs":
        return C * page.cp.abs(v - 3 * w) - slope * v
    if tie == "square":
        return C * page.cp.square(v - 3 * w) - slope * v
    page.require(v, tie, w)
    return C * w - C * (1 + slope) * v


def margin_fall(page, slope):
    """A reward for margins, which only the data or a regulariser can stop."""
    return -slope * page.cp.sum(page.model.margins)


# The draw


class Dice:
    """Random choices. For an ordinary problem, nothing that is `rare` happens."""

    def __init__(self, rng):
        self.rng = rng
        self.is_harsh = rng.random() < 2 / 3

    def chance(self, share):
        return bool(self.rng.random() < share)

    def rare(self, share):
        return self.is_harsh and self.chance(share)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def power(self, low, high):
        return float(10 ** self.rng.uniform(low, high))

    def wild(self, share, low, high, otherwise=1.0):
        return self.power(low, high) if self.rare(share) else otherwise

    def gap(self):
        """Of either sign, and well above the rounding of the constants that it changes."""
        return self.pick(1, 1, -1) * self.power(-12, -2)


def recipe(seed, index):
    """Drawn again until it keeps to the product's assumptions, as most draws do."""
    dice = Dice(np.random.default_rng([seed, index]))
    while True:
        drawn = _draw(dice)
        if _has_clear_rank(drawn) and _has_no_vanishing_entries(drawn):
            return drawn


def _draw(dice):
    task = dice.pick(*["two classes"] * 4, *["regression"] * 3, "three classes", "novelty")
    penalty = dice.pick(*["prior"] * 5, *["none"] * 3, *["theta"] * 3, "alpha", "alpha", "bound")
    family = "linear" if penalty == "theta" else dice.pick(*["linear", "rbf"] * 2, "polynomial")
    # Under a kernel of full rank and no regulariser the exact program is cheap, so it can be long.
    is_long = (task, penalty, family) == ("two classes", "none", "rbf") and dice.chance(0.4)
    most_rows = 5 if task == "three classes" else 7 if family == "rbf" else 10
    m = int(dice.rng.integers(15, 31) if is_long else dice.rng.integers(3, most_rows + 1))
    d = 1 if is_long else dice.pick(1, 2, 2, 3)
    classes = dice.rng.permutation(np.arange(m) % (3 if task == "three classes" else 2))
    X = _points(dice, classes, d)
    weights = None
    if dice.chance(0.15):
        weights = 10 ** dice.rng.uniform(-6, 6, m) if dice.rare(0.4) else dice.rng.uniform(1, 3, m)

    if task == "regression":
        loss, y = _regression(dice, X, classes)
    else:
        entries = (m if weights is None else weights.sum()) * classes.max()
        loss, y = _margin_loss(dice, task, entries, is_long), None if task == "novelty" else classes
    has_flat_theta = family == "linear" and task != "three classes"
    parts = [loss, *_regulariser(dice, penalty, loss, d if has_flat_theta else None)]
    if not is_long:
        parts += _extras(dice, parts, _coefficients(dice, penalty, family), has_flat_theta, m)
    return Recipe(
        task,
        parts,
        X,
        y,
        kernel=_kernel(dice, family, X, parts),
        intercept=task != "novelty" and dice.chance(0.7),
        weights=weights if loss.func not in (hard_margin, hard_tube, interpolation) else None,
        objective_unit=dice.wild(0.15, -12, 12),
        variable_unit=dice.wild(0.25, -12, 12),
        row_units=10 ** dice.rng.uniform(-12, 12, dice.pick(1, 7)) if dice.rare(0.2) else None,
        signs_as_constraints=dice.chance(0.5),
    )


def _points(dice, classes, d):
    rng, m = dice.rng, len(classes)
    X = rng.normal(size=(m, d)) + dice.pick(0, 1, 4) * rng.normal(size=(3, d))[classes]
    if dice.chance(0.25):
        X = np.round(2 * X)
    if dice.rare(0.2):  # a duplicate or a near-duplicate
        X[rng.integers(m)] = X[rng.integers(m)] + dice.wild(0.6, -15, -3, 0) * rng.normal(size=d)
    if dice.rare(0.05):  # a column that depends exactly on another
        X[:, -1] = 2 * X[:, 0]
    X[rng.integers(m), rng.integers(d)] *= dice.wild(0.1, 2, 10)
    X += dice.wild(0.1, 1, 9, 0.0)
    if dice.rare(0.25):  # one column in a unit of its own
        X[:, 0] *= dice.pick(1e-12, 1e12, dice.power(-12, 12))
    return X * dice.wild(0.1, -12, 12)


def _kernel(dice, family, X, parts):
    if family == "linear":
        return ef.Linear()
    if family == "polynomial":
        return ef.Polynomial(dice.pick(2, 2, 3), dice.pick(1.0, 0.5), dice.pick(1.0, 1.0, 0.0))
    kind, order = dice.pick((ef.RBF, 2), (ef.RBF, 2), (ef.RBF, 2), (ef.Laplacian, 1))
    distances = (np.abs(X[:, None] - X) ** order).sum(axis=2)
    usual = np.median(distances[distances > 0]) if distances.any() else 1
    gamma = dice.wild(0.5, -8, 3, dice.power(-0.5, 1))
    if any(part.keywords.get("of") == "alpha" for part in parts):
        gamma = dice.wild(0.35, -17, -6, gamma)  # so wide that K in floats has lost its rank
    return kind(float(gamma / usual))


def _strength(dice):
    return dice.wild(0.35, -6, 10, dice.pick(0.1, 1.0, 1.0, 10.0, 100.0))


def _margin_loss(dice, task, entries, is_long):
    """`entries` is the total weight of the margins."""
    C = _strength(dice)
    floored = partial(floored_logistic, C=C, floor=dice.pick(0.01, 0.25))
    if is_long:
        return dice.pick(partial(hinge, C=C), partial(hard_margin), floored)
    if dice.chance(0.7 if task == "novelty" else 0.05):
        nu = 1 + dice.gap() if dice.rare(0.2) else dice.pick(0.2, 0.5, 0.9)
        return partial(dice.pick(threshold, slack_threshold), slope=float(1 / (nu * entries)))
    plain = hinge, hinge, slack_hinge, slack_hinge, worst_rival_hinge, squared_hinge, huber_hinge
    return dice.pick(
        *(partial(loss, C=C) for loss in (*plain, logistic, logistic, exponential)),
        *[partial(hard_margin)] * 2,
        floored,
        partial(big_m, C=C, M=dice.wild(0.8, 3, 13, 100.0)),
        partial(power_hinge, C=C, exponent=dice.pick(1.0006, 1.5, 2.3456, 3.0)),
    )


def _regression(dice, X, classes):
    """A loss and its targets, which may be constant, or linear in a column to their rounding."""
    C, m = _strength(dice), len(X)
    if dice.chance(0.15):
        return partial(poisson, C=C), dice.rng.poisson(0.7 + 3 * classes).astype(float)
    noisy = classes + dice.rng.normal(size=m)
    linear = 1 + 2 * X[:, 0] / (np.abs(X[:, 0]).max() or 1)
    targets = dice.pick(noisy, noisy, noisy, np.round(2 * noisy), linear, np.full(m, 0.3))
    unit = dice.wild(0.15, -12, 12)
    width = unit * dice.pick(0.1, 0.5, 5.0)
    plain = absolute, own_tube, squares, squares_by_equations
    loss = dice.pick(
        *(partial(loss, C=C) for loss in plain),
        partial(tube, C=C, width=width),
        partial(pinball, C=C, level=dice.pick(0.1, 0.75)),
        partial(hard_tube, width=width),
        partial(interpolation),
    )
    return loss, unit * (targets + dice.wild(0.1, 1, 9, 0.0))


def _regulariser(dice, penalty, loss, d):
    """`d` is the length of theta, if that is a vector."""
    factor = dice.wild(0.25, -14, 3, dice.pick(0.5, 0.5, 1.0))
    if penalty == "none":
        return []
    if penalty == "prior":
        return [partial(prior, factor=factor)]
    if penalty == "bound":
        return [partial(norm_bound, limit=dice.wild(0.3, -6, 14, dice.pick(1.0, 4.0, 25.0)))]
    if penalty == "theta" and d and dice.chance(0.35):
        # Squares in the loss could make up for an indefinite form.
        may_be_indefinite = loss.func in (hinge, slack_hinge, absolute, tube, pinball)
        return [partial(wrapped_form, matrix=_matrix(dice, d, may_be_indefinite))]
    # The audit can price a 2-norm only beside a loss that is bounded below.
    is_bounded = loss.func not in (threshold, slack_threshold)
    if penalty == "theta" and d and is_bounded and dice.chance(0.3):
        return [partial(two_norm, factor=factor)]
    return [partial(one_norm, of=penalty, factor=factor)]


def _matrix(dice, d, may_be_indefinite):
    """Its entries are exact, so that if it is singular then it is exactly so."""
    root = dice.rng.integers(-3, 4, size=(d, d)).astype(float)
    if may_be_indefinite and dice.chance(0.5):
        root[:, -1] = 0
        return root @ root.T - 2.0 ** -dice.rng.integers(30) * np.eye(d)
    matrix = root @ root.T + dice.pick(0, 1) * np.eye(d)
    if dice.chance(0.3):  # the same form, written in one triangle
        return np.triu(matrix) + np.triu(matrix, 1)
    return matrix


def _coefficients(dice, penalty, family):
    """Which of "theta" and "alpha" the constraints may use, if either. No statement has both."""
    if penalty in ("theta", "alpha"):
        return penalty
    if family == "linear":
        return dice.pick("theta", "theta", "theta", "alpha")
    return "alpha" if penalty == "none" or dice.chance(0.3) else None


def _extras(dice, parts, coefficients, has_flat_theta, m):
    is_regularised = len(parts) > 1
    has_flat_theta = has_flat_theta and coefficients == "theta"
    subject = dice.pick("margins", coefficients or "margins")
    slope, far = dice.power(-12, -2), dice.pick(None, dice.power(3, 15))
    extras = []
    if coefficients and dice.chance(0.15 if is_regularised else 0.3):
        extras.append(partial(signs, of=coefficients))
    if coefficients and dice.chance(0.05):
        extras.append(partial(box, of=coefficients, bound=dice.pick(0.5, 2.0)))
    if dice.chance(0.08 if is_regularised else 0.2):
        total, copies = dice.pick(0.0, 1.0), dice.pick(1, 1, 2)
        extras.append(partial(fixed_sum, of=subject, total=total, copies=copies))
    if dice.chance(0.04):
        extras.append(partial(parity, groups=np.resize([1.0, -1.0], m)))
    if has_flat_theta and dice.rare(0.015):
        extras.append(partial(whole_weights))
    is_tight = dice.rare(0.1)
    if is_tight:
        kind = tight_box if has_flat_theta and dice.chance(0.6) else tight_mean
        extras.append(partial(kind, gap=dice.gap()))
    if dice.rare(0.6 if is_tight else 0.12):
        extras.append(partial(dice.pick(ceiling, box), of=subject, bound=dice.power(6, 16)))
    if dice.rare(0.06):
        extras.append(partial(lone_fall, slope=slope, far=far))
    elif dice.rare(0.08):
        tie = dice.pick("abs", "square", "<=", "==")
        extras.append(partial(joint_fall, slope=slope, far=far, tie=tie, C=_strength(dice)))
    elif dice.rare(0.05) and parts[-1].func is not two_norm:
        extras.append(partial(margin_fall, slope=slope))
    return extras


@precisely
def _has_clear_rank(drawn):
    """The product takes columns that are dependent to about 1e-13 for dependent. Keep 100 clear."""
    if not drawn.kernel.is_rational:
        return True
    columns = features(drawn.kernel, balls(drawn.X)).astype(float)
    K = gram(drawn.kernel, fractions(drawn.X), fraction, np.matmul)
    if drawn.intercept:
        columns, K = np.column_stack([columns, np.ones(len(K))]), K + 1
    lengths = np.linalg.norm(columns, axis=0)
    singular_values = np.linalg.svd(columns / np.where(lengths > 0, lengths, 1), compute_uv=False)
    return np.sum(singular_values > 1e-11) == fmpq_mat(K.tolist()).rank()


@precisely
def _has_no_vanishing_entries(drawn):
    """If alpha is bounded on one side, a minimum may hang on values that the audit takes for 0."""
    bounded = [part.keywords["of"] for part in drawn.parts if part.func in (signs, ceiling)]
    if drawn.kernel.is_rational or "alpha" not in bounded:
        return True
    return np.all(gram(drawn.kernel, balls(drawn.X)) > 1e-60)
