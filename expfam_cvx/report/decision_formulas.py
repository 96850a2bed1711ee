"""A solution's decision function, written out as formulas."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any

import numpy as np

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
from expfam_cvx.kernels import Kernel, Linear
from expfam_cvx.kernels.monomials import monomials
from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.notation import Notation
from expfam_cvx.report.document import Block, Math, Paragraph, Sentence, Table, cell_text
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


def function_blocks(
    solution: Solution | ExactSolution, shown: Any, data: RationalProblem | None, notation: Notation
) -> Iterator[Block]:
    """The formula of each function that was fitted, in the numbers that are `shown`."""
    roles = function_roles(solution.problem)
    if not roles:
        formulas = expansion_blocks if gives_f(solution) else weight_blocks
        yield from formulas(shown, data, notation)
    for at, role in enumerate(roles):
        if role.is_used:
            yield from _stated_blocks(shown, at, role, notation)


def _stated_blocks(solution: Any, at: int, role: Role, notation: Notation) -> Iterator[Block]:
    """One of a statement's `functions`, and the terms of its expansion if they are few."""
    problem = solution.problem
    function = solution.functions[at]
    letter = notation.coefficient
    is_flat = bool(at) or posed(problem).layout.is_flat
    name = f"g_{at}" if at else "f" if is_flat else "f_c"
    intercept = (" + b" if is_flat else " + b_c") if role.has_intercept else ""
    if role.names_weights:
        yield Paragraph(f"The weights of {role.name} are functions[{at}].theta, and")
        yield Math(f"{name}(z) = {_product(is_flat, notation)}{intercept}")
        return
    yield Paragraph(f"Under its kernel k, which is {function.kernel!r}, {role.name} is")
    total = _general_sum("f" if is_flat else name, problem.coding, letter)
    yield Math(f"{name}(z) = {total}{intercept}")
    used = np.flatnonzero((function.alpha != 0).reshape(len(function.alpha), -1).any(axis=1))
    if len(used) > MOST_TERMS:
        yield Paragraph(f"Its {len(used):,} terms are in functions[{at}].points and .alpha.")
    elif len(used):
        points = [_point_name(function, role, index, notation.first) for index in used.tolist()]
        yield Table({"point": points, letter: legible(function.alpha[used])})
    else:
        yield Paragraph("Every coefficient is 0.")


def _point_name(function: Any, role: Role, index: int, first: int) -> str:
    if index >= len(function.alpha) - role.n_points:
        return f"{cell_text(dense(function.points[[index]])[0])} of at(Z)"
    if role.rows is None:
        return f"row {index + first} of its own X"
    return f"row {role.rows[index] + first}"


def _product(is_flat: bool, notation: Notation) -> str:
    return notation.product.format(notation.theta, "φ(z)" if is_flat else "φ(z, c)")


def expansion_blocks(
    solution: Solution | ExactSolution, data: RationalProblem | None, notation: Notation
) -> Iterator[Block]:
    """The scores as a kernel expansion and, where it is short, multiplied out."""
    problem = solution.problem
    letter = notation.coefficient
    if not isinstance(problem.kernel, Kernel):
        score = f"f_c(z) = {_general_sum('f_c', problem.coding, letter)}"
        yield Math(f"{score} + b_c" if problem.intercept else score)
        return
    inner = posed(problem)
    mixing = as_fractions(data.mixing) if data else inner.layout.mixing
    alpha = solution.primal_alpha[inner.rows].reshape(len(inner.rows), -1) @ mixing @ mixing.T
    kernel = data.kernel if data and data.kernel else inner.base_kernel
    points = data.points if data else problem.X[inner.rows]
    names = _score_names(problem, notation.first)
    intercepts = np.array(solution.intercept, ndmin=1)
    numbers = inner.rows + notation.first
    for name, weights, b in zip(names, alpha.T, intercepts, strict=True):
        terms = [(w, f"k(x_{row}, z)") for w, row in zip(weights, numbers, strict=True) if w]
        if len(terms) > MOST_TERMS:
            terms = [(1, _general_sum(name, problem.coding, letter))]
        yield _equation(name, [*terms, (b, "")])
        if (expanded := _multiplied_out(kernel, points, weights, b)) is not None:
            yield _equation(name, expanded)


def weight_blocks(
    solution: Solution | ExactSolution, data: RationalProblem | None, notation: Notation
) -> Iterator[Block]:
    """The scores from the weights of the features, for a theta that has no kernel expansion."""
    problem = solution.problem
    layout = posed(problem).layout
    theta = solution.theta
    assert theta is not None
    letter = notation.theta
    yield Sentence(f"No kernel expansion over the rows gives ${letter}$, so the scores need it.")
    if problem.kernel != Linear() or len(theta) > MOST_TERMS:
        name, b = ("f", "b") if layout.is_flat else ("f_c", "b_c")
        score = f"{name}(z) = {_product(layout.is_flat, notation)}"
        yield Math(f"{score} + {b}" if problem.intercept else score)
        return
    mixing = as_fractions(data.mixing) if data else layout.mixing
    columns = mixing @ theta.reshape(len(theta), -1).T
    names = _score_names(problem, notation.first)
    for name, weights, b in zip(names, columns, np.array(solution.intercept, ndmin=1), strict=True):
        terms = [(weight, _powers((at,))) for at, weight in enumerate(weights)]
        yield _equation(name, [*terms, (b, "")])


def number_text(value: Any) -> tuple[str, bool]:
    """A number for a formula, and whether that is all of it."""
    if isinstance(value, Decimal):
        return cell_text(value, f".{MOST_SHOWN_DIGITS}g"), False
    if not isinstance(value, float) and is_readable([value]):
        return str(value), True
    text = cell_text(float(value))
    return text, abs(float(text) - value) <= SHOWN_WHOLE * abs(value)


def rule(solution: Solution | ExactSolution, first: int) -> str:
    """What the scores decide, in words."""
    problem = solution.problem
    text = _decision(problem, first)
    names = problem.feature_names or ()
    if 0 < len(names) <= MOST_TERMS and not posed(problem).base_kernel.is_precomputed:
        text += f" The coordinates of z are numbered {_numbered(names, 1)}."
    return text


def _decision(problem: Problem, first: int) -> str:
    classes = problem.classes
    if has_decision(problem):
        source = "The statement's decision= gives the scores, from the fit below and any variables."
        return f"{source} {_by_decision(problem)}"
    if why_no_predictions(problem):
        if function_roles(problem):
            return "The statement fits more than f(z), so without decision= it predicts nothing."
        return "The statement adds a variable of its own to f(z), so f(z) alone predicts nothing."
    if has_residuals(problem):
        return "The prediction at a point z is f(z)."
    if not has_boundary(problem):
        return "The score of a point z is f(z)."
    if classes is None:
        return f"A point z is novel if {_novelty_score(problem)} < ρ, and normal otherwise."
    if posed(problem).layout.is_flat:
        return f"A point z gets the label {classes[1]} if f(z) > 0, and {classes[0]} otherwise."
    numbered = _numbered(classes, first)
    return f"A point z gets the label with the highest score. The scores are numbered {numbered}."


def _by_decision(problem: Problem) -> str:
    classes = problem.classes
    if problem.y is None:
        return "A point is novel if its score is negative, and normal otherwise."
    if classes is None:
        return "The prediction at a point is its score."
    if posed(problem).layout.is_flat:
        return f"A point gets the label {classes[1]} if its score is positive, else {classes[0]}."
    return "A point gets the label with the highest score."


def _novelty_score(problem: Problem) -> str:
    share = diagonal_share(problem)
    if share == 1 / 2:  # a ball, as the textbooks write it
        return "f(z) − k(z, z)/2"
    return _sum_text([(1, "f(z)"), (-share, "k(z, z)")])


def _numbered(names: Iterable[Any], first: int) -> str:
    return "; ".join(f"{at} for {name}" for at, name in enumerate(names, start=first))


def _score_names(problem: Problem, first: int) -> list[str]:
    if posed(problem).layout.is_flat:
        return ["f"]
    return [f"f_{c + first}" for c in range(posed(problem).layout.n_classes)]


def _general_sum(name: str, coding: Any, letter: str) -> str:
    if name == "f":
        return f"Σ_i {letter}_i k(x_i, z)"
    at = name.removeprefix("f_")
    if coding is None:  # joint features
        return f"Σ_iy {letter}_iy k((x_i, y), (z, {at}))"
    if isinstance(coding, str):
        return f"Σ_i {letter}_i{at} k(x_i, z)"
    return f"Σ_iy {letter}_iy ⟨c_y, c_{at}⟩ k(x_i, z)"


def _multiplied_out(kernel: Kernel, points: Any, weights: Any, b: Any) -> list[Term] | None:
    """The polynomial in z. Its coefficients are rational even where the features are not."""
    if not 0 < (kernel.n_features(points) or 0) <= MOST_TERMS:
        return None
    if (features := monomials(kernel, points.shape[1])) is None:
        return None
    parts: dict[tuple[int, ...], list[Any]] = defaultdict(list, {(): [b]})
    for feature in features:
        parts[feature.columns].extend(feature.square * weights * feature.at(points))
    order = sorted(parts, key=lambda columns: (-len(columns), columns))
    return [(_total(parts[columns]), _powers(columns)) for columns in order]


def _total(parts: list[Any]) -> Any:
    """A sum, which is zero if all that floats leave of it is rounding."""
    total = sum(parts)
    is_dust = isinstance(total, float) and abs(total) < CANCELLED * sum(map(abs, parts))
    return 0 if is_dust else total


def _powers(columns: tuple[int, ...]) -> str:
    counts = Counter(column + 1 for column in columns)
    return " ".join(f"z_{at}^{n}" if n > 1 else f"z_{at}" for at, n in counts.items())


def _equation(name: str, terms: list[Term]) -> Math:
    """The function `name` of z, with ≈ if a coefficient had to be cut."""
    is_whole = all(number_text(abs(coefficient))[1] for coefficient, _ in terms if coefficient)
    return Math(f"{name}(z) {'=' if is_whole else '≈'} {_sum_text(terms)}")


def _sum_text(terms: list[Term]) -> str:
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
