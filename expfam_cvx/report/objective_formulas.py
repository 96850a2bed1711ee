"""An objective's two programs, as they read for one problem in one notation.

A built-in objective states them at their most general: with several classes and sample weights, in
the textbooks' letters. What a problem lacks is taken out, which gives the shapes of `derive_dual`
without the cost of deriving. A user's own formulas are left as they are.
"""

import re

import numpy as np

from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.notation import TEXTBOOK, Notation
from expfam_cvx.report.document import Block, Document, Math, Paragraph, Sentence
from expfam_cvx.report.mathematics import Rewriting

_WITHOUT_WEIGHTS: list[Rewriting] = [("/s_i", ""), ("≤ s_i", "≤ 1"), (" s_i", "")]
_WITH_ONE_RIVAL: list[Rewriting] = [
    ("α_iy ≥ 0, Σ_y α_iy ≤", "0 ≤ α_iy ≤"),
    ("Σ_y ", ""),
    ("_iy", "_i"),
]


def primal_formula(
    problem: Problem, notation: Notation = TEXTBOOK, is_weighted: bool = False
) -> Document:
    """Nothing, if there is no `primal_math`. `is_weighted` keeps weights that are 1 for now."""
    text = _fitted(problem, "primal_math", notation, is_weighted)
    return [Math(text)] if text else []


def both_formulas(problem: Problem) -> Document:
    """The primal and the dual, with what their letters mean."""
    blocks: list[Block] = []
    if primal := primal_formula(problem):
        blocks += [Paragraph("The primal:"), *primal]
    if _is_ours(problem, "primal_math") and not posed(problem).layout.is_flat:
        blocks.append(Sentence("Here $M_iy$ is the margin of point $i$ over the rival label $y$."))
    if dual := _fitted(problem, "dual_math", TEXTBOOK):
        blocks += [Paragraph("The dual:"), Math(dual)]
    if _is_ours(problem, "dual_math"):
        blocks += _dual_legend(problem)
    return blocks


def _is_ours(problem: Problem, name: str) -> bool:
    author = next(each for each in type(problem.objective).__mro__ if name in vars(each))
    return author.__module__.startswith("expfam_cvx.") and bool(vars(author)[name])


def _fitted(problem: Problem, name: str, notation: Notation, is_weighted: bool = False) -> str:
    text: str = getattr(problem.objective, name)
    if not _is_ours(problem, name):
        return text
    inner = posed(problem)
    rewritings = [] if is_weighted or np.any(inner.weights != 1) else [*_WITHOUT_WEIGHTS]
    if inner.layout.is_flat:
        rewritings += _WITH_ONE_RIVAL
    letters = {
        "w": notation.theta,
        "α": notation.multiplier,
        "s": notation.weight,
        "y": notation.target,
    }
    for old, new in rewritings:
        text = text.replace(old, new)
    text = re.sub(r"\b[wαsy](?![^\W_])", lambda found: letters[found[0]], text)
    score = _score(problem, notation)
    factor = f"({score})" if problem.intercept else score
    text = text.replace("φ(x_i)", _features(problem, notation))
    text = text.replace("− f(x_i)", f"− {factor}").replace("f(x_i)", score)
    return re.sub(r"M_i\b", f"y_i {factor}", text)


def _features(problem: Problem, notation: Notation) -> str:
    return "x_i" if notation.is_plain(problem.kernel) else "φ(x_i)"


def _score(problem: Problem, notation: Notation) -> str:
    product = notation.product.format(notation.theta, _features(problem, notation))
    return f"{product} + b" if problem.intercept else product


def _dual_legend(problem: Problem) -> Document:
    features = _features(problem, TEXTBOOK)
    if not posed(problem).layout.is_flat:
        total = "Σ_iy α_iy (φ(x_i, y_i) − φ(x_i, y))"
        balance = "the multipliers for each class sum to those against it"
    else:
        terms = "Σ_i α_i" if problem.classes is None else "Σ_i α_i y_i"
        total = f"{terms} {features}"
        balance = f"${terms} = 0$"
    words = [f"Here $v = {total}$."]
    if "H(" in problem.objective.dual_math:
        words.append("$H$ is the entropy of a point's probabilities $p$.")
    if problem.intercept:
        words.append(f"The intercept asks that {balance}.")
    return [Sentence(" ".join(words))]
