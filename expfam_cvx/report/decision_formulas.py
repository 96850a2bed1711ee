"""A solution's decision function, written out as formulas."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np

from expfam_cvx._support.formula_words import as_subscript, as_subscripts, stand_ins
from expfam_cvx._support.sparse import dense
from expfam_cvx.analysis.display_facts import (
    Role,
    diagonal_share,
    function_roles,
    has_boundary,
    has_decision,
    why_no_predictions,
)
from expfam_cvx.analysis.mistakes import has_residuals
from expfam_cvx.analysis.representer import gives_f
from expfam_cvx.course.derivation.function_symbols import has_class_weights
from expfam_cvx.kernels import Kernel, Linear
from expfam_cvx.kernels.monomials import monomials
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import Notation, column_names
from expfam_cvx.report.document import Block, Math, Meaning, Paragraph, Sentence, Table, cell_text
from expfam_cvx.report.exact_page import MOST_SHOWN_DIGITS
from expfam_cvx.report.legible_numbers import is_readable, legible
from expfam_cvx.solution import Solution
from expfam_cvx.solvers.exact import ExactSolution
from expfam_cvx.solvers.exact.arithmetic import as_fractions
from expfam_cvx.solvers.exact.rational_problem import RationalProblem

MOST_TERMS = 24

Term = tuple[Any, str]
"""A coefficient, and what it multiplies."""

SHOWN_WHOLE = 1e-12
"""A decimal within this share of a float is written with =, since the rest is rounding."""
CANCELLED = 1e-13
"""What rounding leaves of terms that cancel, as a share of their size."""
_BY_DECISION = "The statement's decision= gives the scores, from the fit below and any variables."


def function_blocks(
    solution: Solution | ExactSolution, shown: Any, data: RationalProblem | None, notation: Notation
) -> Iterator[Block]:
    """What the scores decide, and each fitted function in the numbers that are `shown`."""
    problem = solution.problem
    write = _Functions(shown, data, notation)
    if roles := function_roles(problem):
        used = (at for at, role in enumerate(roles) if role.is_used)
        formulas = [block for at in used for block in write.stated(at, roles[at])]
    elif is_ball(problem):
        formulas = list(write.distance())
    else:
        formulas = list(write.expansions() if gives_f(solution) else write.weighted_sums())
    yield write.rule()
    yield from write.key()
    yield from formulas


class _Functions:
    """Writes the functions of one solution."""

    def __init__(self, solution: Any, data: RationalProblem | None, notation: Notation) -> None:
        self._solution = solution
        self._problem = problem = solution.problem
        self._inner = posed(problem)
        self._data = data
        self._notation = notation
        self._z = "x" if any(role.n_points for role in function_roles(problem)) else "z"
        """The new point. Those of `at` have z already."""
        self._labels = [] if self._inner.layout.is_flat else list(problem.classes)
        self._features = _feature_subscripts(problem)
        self._has_coordinates = False

    def rule(self) -> Block:
        """What the scores decide. Only a Paragraph may hold a label."""
        problem = self._problem
        z = self._z
        if has_decision(problem):
            return Paragraph(f"{_BY_DECISION} {_by_decision(problem)}")
        if why_no_predictions(problem):
            if function_roles(problem):
                return Sentence(
                    f"The statement fits more than $f({z})$, so without decision= it predicts "
                    "nothing."
                )
            return Sentence(
                f"The statement adds a variable of its own to $f({z})$, so $f({z})$ alone "
                "predicts nothing."
            )
        if has_residuals(problem):
            return Sentence(f"The prediction at a point ${z}$ is $f({z})$.")
        if not has_boundary(problem):
            return Sentence(f"The score of a point ${z}$ is $f({z})$.")
        if problem.classes is None:
            return Sentence(f"A point ${z}$ is novel if ${self._novelty()}$, and normal otherwise.")
        if self._labels:
            return Sentence(f"A point ${z}$ gets the label $c$ with the highest score $f_c({z})$.")
        low, high = problem.classes
        return Paragraph(f"A point {z} gets the label {high} if f({z}) > 0, and {low} otherwise.")

    def key(self) -> Iterator[Block]:
        """To the names that could not stand in the formulas, once those are written."""
        problem = self._problem
        if problem.preprocessing and problem.preprocessing.scales:
            yield Paragraph("Its features are first standardised, as those of the data were.")
        for word, label in stand_ins(self._labels).items():
            yield Meaning(f"${word}$ is ", f"the label {label}")
        if not self._has_coordinates or self._features:
            return
        if not column_names(problem):
            yield Sentence(f"A subscript of ${self._z}$ counts its features from 1.")
        for at, name in enumerate(column_names(problem)):
            yield Meaning(f"${self._powers((at,))}$ is ", f"the feature {name}")

    def stated(self, at: int, role: Role) -> Iterator[Block]:
        """One of a statement's `functions`, and the terms of its expansion if they are few."""
        function = self._solution.functions[at]
        mark = f"^({at})" if at else ""
        c = "" if at or not self._labels else "c"
        start = f"{role.name.replace('g', 'g_')}{'_c' if c else ''}({self._z})"
        intercept = f" + b{mark}{'_c' if c else ''}" if role.has_intercept else ""
        if role.names_weights:
            yield Paragraph(f"The weights of {role.name} are functions[{at}].theta, and")
            yield Math(f"{start} = {self._product(function.kernel, c, mark)}{intercept}")
            return
        yield Meaning(f"The kernel $k{mark}$ of {role.name} is ", f"{function.kernel!r}, and")
        yield Math(f"{start} = {self._general_sum(function.kernel, c, mark)}{intercept}")
        used = np.flatnonzero((function.alpha != 0).reshape(len(function.alpha), -1).any(axis=1))
        if len(used) > MOST_TERMS:
            yield Paragraph(f"Its {len(used):,} terms are in functions[{at}].points and .alpha.")
        elif len(used):
            points = [self._point_name(function, role, index) for index in used.tolist()]
            coefficients = legible(function.alpha[used])
            yield Table({"point": points, self._notation.coefficient: coefficients})
        else:
            yield Paragraph("Every coefficient is 0.")

    def expansions(self) -> Iterator[Block]:
        """The scores as a kernel expansion and, where it is short, multiplied out."""
        problem = self._problem
        inner = self._inner
        data = self._data
        if not isinstance(problem.kernel, Kernel):
            score = f"f_c({self._z}) = {self._general_sum(problem.kernel, 'c')}"
            yield Math(f"{score} + b_c" if problem.intercept else score)
            return
        coefficients = self._solution.primal_alpha[inner.rows].reshape(len(inner.rows), -1)
        columns = coefficients @ self._mixing @ self._mixing.T
        kernel = data.kernel if data and data.kernel else inner.base_kernel
        points = data.points if data else problem.X[inner.rows]
        for (c, start, b), weights in zip(self._scores(), columns.T, strict=True):
            forms = [[*self._terms(weights, c), (b, "")]]
            if (polynomial := _multiplied_out(kernel, points, weights, b)) is not None:
                forms.append([(each, self._powers(at)) for at, each in polynomial if each])
            # Those of a constant score are the same.
            yield from dict.fromkeys(_equation(start, terms) for terms in forms)

    def weighted_sums(self) -> Iterator[Block]:
        """The scores from the weights of the features, for a theta that has no kernel expansion."""
        problem = self._problem
        notation = self._notation
        theta = self._solution.theta
        yield Sentence(
            f"No kernel expansion over the {notation.point}s gives ${notation.theta}$, so the "
            "scores need it."
        )
        if problem.kernel != Linear() or len(theta) > MOST_TERMS:
            name, c, b = ("f_c", "c", "b_c") if self._labels else ("f", "", "b")
            score = f"{name}({self._z}) = {self._product(problem.kernel, c)}"
            yield Math(f"{score} + {b}" if problem.intercept else score)
            return
        columns = self._mixing @ theta.reshape(len(theta), -1).T
        for (_, start, b), weights in zip(self._scores(), columns, strict=True):
            terms = [(weight, self._powers((at,))) for at, weight in enumerate(weights)]
            yield _equation(start, [*terms, (b, "")])

    def distance(self) -> Iterator[Block]:
        """Its square, from a ball's centre: by the kernel, and in coordinates if they are few."""
        solution = self._solution
        start = self._squared_distance
        own = self._kernel(self._problem.kernel, self._z)
        terms = self._terms(solution.primal_alpha[self._inner.rows], "")
        doubled = [(-2 * coefficient, symbol) for coefficient, symbol in terms]
        yield _equation(start, [(1, own), *doubled, (solution.norm**2, "")])
        if self._problem.kernel == Linear() and len(solution.theta) <= MOST_TERMS:
            offsets = [[(1, self._powers((at,))), (-c, "")] for at, c in enumerate(solution.theta)]
            squares = (f"({sum_text(offset)})²" for offset in offsets)
            yield Math(f"{start} {_sign(solution.theta)} {' + '.join(squares)}")

    @property
    def _mixing(self) -> Any:
        return as_fractions(self._data.mixing) if self._data else self._inner.layout.mixing

    @property
    def _squared_distance(self) -> str:
        is_plain = self._notation.is_plain(self._problem.kernel)
        return f"‖{self._z} − c‖²" if is_plain else f"‖φ({self._z}) − c‖²"

    def _novelty(self) -> str:
        if is_ball(self._problem):
            return f"{self._squared_distance} > R²"
        share = diagonal_share(self._problem)
        own = self._kernel(self._problem.kernel, self._z)
        return sum_text([(1, f"f({self._z})"), (-share, own)]) + " < ρ"

    def _scores(self) -> Iterator[tuple[str, str, Any]]:
        """Each one's class, its left side and its intercept."""
        intercepts = np.array(self._solution.intercept, ndmin=1)
        for c, b in zip(as_subscripts(self._labels) or [""], intercepts, strict=True):
            yield c, f"f_{c}({self._z})" if c else f"f({self._z})", b

    def _kernel(self, kernel: Any, point: str, mark: str = "") -> str:
        """Between a point and the new one."""
        if self._notation.is_plain(kernel):
            return self._notation.product.format(point, self._z)
        return f"k{mark}({point}, {self._z})"

    def _terms(self, weights: Any, c: str) -> list[Term]:
        """Of a kernel expansion. Many are left as one sum."""
        kernel = self._problem.kernel
        if np.count_nonzero(weights) > MOST_TERMS:
            return [(1, self._general_sum(kernel, c))]
        pairs = zip(weights, self._inner.rows + self._notation.first, strict=True)
        return [(weight, self._kernel(kernel, f"x_{at}")) for weight, at in pairs if weight]

    def _general_sum(self, kernel: Any, c: str, mark: str = "") -> str:
        """For the class c, which is a letter or a label, or is empty if there is one score."""
        notation = self._notation
        letter = notation.multiplier if is_ball(self._problem) else notation.coefficient + mark
        coding = self._problem.coding
        value = self._kernel(kernel, "x_i", mark)
        if not c:
            return f"Σ_i {letter}_i {value}"
        if coding is None:  # joint features
            return f"Σ_ic' {letter}_ic' k((x_i, c'), ({self._z}, {c}))"
        if isinstance(coding, str):
            return f"Σ_i {letter}_i{'' if c == 'c' else ','}{c} {value}"
        codes = notation.product.format("code_c'", f"code_{c}")
        return f"Σ_ic' {letter}_ic' ({codes}) {value}"

    def _product(self, kernel: Any, c: str, mark: str = "") -> str:
        """Of the weights and the new point's features, as the derivation writes it."""
        notation = self._notation
        weights = notation.theta + mark
        if c and not has_class_weights(self._inner.layout, notation):
            return notation.product.format(weights, f"φ({self._z}, c)")
        features = self._z if notation.is_plain(kernel) else f"φ{mark}({self._z})"
        return notation.product.format(f"{weights}_c" if c else weights, features)

    def _point_name(self, function: Any, role: Role, index: int) -> str:
        if index >= len(function.alpha) - role.n_points:
            return f"{cell_text(dense(function.points[[index]])[0])} of at(Z)"
        if role.rows is None:
            return f"{self._notation.points([index])} of its own X"
        return self._notation.points([role.rows[index]])

    def _powers(self, columns: tuple[int, ...]) -> str:
        """A product of the new point's coordinates."""
        self._has_coordinates = True
        counts = Counter(self._features[at] if self._features else at + 1 for at in columns)
        return " ".join(f"{self._z}_{at}" + (f"^{n}" if n > 1 else "") for at, n in counts.items())


def _feature_subscripts(problem: Problem) -> list[str]:
    """The data's names, if a formula can hold them all and tell them apart."""
    words = [as_subscript(name) for name in column_names(problem)]
    return words if all(words) and len(set(words)) == len(words) else []


def number_text(value: Any) -> tuple[str, bool]:
    """A number for a formula, and whether that is all of it."""
    if isinstance(value, Decimal):
        return cell_text(value, f".{MOST_SHOWN_DIGITS}g"), False
    if not isinstance(value, float) and is_readable([value]):
        return str(value), True
    text = cell_text(float(value))
    return text, abs(float(text) - value) <= SHOWN_WHOLE * abs(value)


def _by_decision(problem: Problem) -> str:
    classes = problem.classes
    if problem.y is None:
        return "A point is novel if its score is negative, and normal otherwise."
    if classes is None:
        return "The prediction at a point is its score."
    if posed(problem).layout.is_flat:
        return f"A point gets the label {classes[1]} if its score is positive, else {classes[0]}."
    return "A point gets the label with the highest score."


def _multiplied_out(
    kernel: Kernel, points: Any, weights: Any, b: Any
) -> list[tuple[tuple[int, ...], Any]] | None:
    """Each monomial's columns, and a coefficient that is rational even if the features are not."""
    if not 0 < (kernel.n_features(points) or 0) <= MOST_TERMS:
        return None
    if (features := monomials(kernel, points.shape[1])) is None:
        return None
    parts: dict[tuple[int, ...], list[Any]] = defaultdict(list, {(): [b]})
    for feature in features:
        parts[feature.columns].extend(feature.square * weights * feature.at(points))
    order = sorted(parts, key=lambda columns: (-len(columns), columns))
    return [(columns, _total(parts[columns])) for columns in order]


def _total(parts: list[Any]) -> Any:
    """A sum, which is zero if all that floats leave of it is rounding."""
    total = sum(parts)
    is_dust = isinstance(total, float) and abs(total) < CANCELLED * sum(map(abs, parts))
    return 0 if is_dust else total


def _equation(start: str, terms: list[Term]) -> Math:
    return Math(f"{start} {_sign(coefficient for coefficient, _ in terms)} {sum_text(terms)}")


def _sign(coefficients: Iterable[Any]) -> str:
    """≈ if one of them has to be cut."""
    return "=" if all(number_text(abs(each))[1] for each in coefficients if each) else "≈"


def sum_text(terms: list[Term]) -> str:
    words = []
    for coefficient, symbol in terms:
        if coefficient:
            size = number_text(abs(coefficient))[0]
            words.append("−" if coefficient < 0 else "+")
            if size != "1" or not symbol:
                words.append(size)
            if symbol:
                words.append(symbol)
    return " ".join(words).removeprefix("+ ") or "0"
