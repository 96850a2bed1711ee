"""An objective's two programs, as they read for one problem in one notation.

A built-in objective states them at their most general, in the textbooks' letters: with a margin
M_ir over each rival r, and with sample weights s that sum to S. What a problem lacks is taken out,
and its margin is spelled out. That gives the primal of `derive_dual` without the cost of deriving.
A user's own formulas are left as they are.
"""

import re

import numpy as np

from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.notation import TEXTBOOK, Notation
from expfam_cvx.report.document import Block, Document, Math, Paragraph, Sentence

_WITHOUT_WEIGHTS = {"/s_i": "", "≤ s_i": "≤ 1", " s_i": "", "S": "m"}
_WITH_ONE_RIVAL = {"α_ir ≥ 0, Σ_r α_ir ≤": "0 ≤ α_ir ≤", "Σ_r ": "", "_ir": "_i"}


def primal_formula(
    problem: Problem, notation: Notation = TEXTBOOK, is_weighted: bool = False
) -> Document:
    """Nothing, if there is no `primal_math`. `is_weighted` keeps weights that are equal for now."""
    text = _fitted(problem, "primal_math", notation, is_weighted)
    return [Math(text)] if text else []


def both_formulas(problem: Problem) -> Document:
    """The primal and the dual, with what their letters mean."""
    blocks: list[Block] = []
    if primal := primal_formula(problem):
        blocks += [Paragraph("The primal:"), *primal]
    if dual := _fitted(problem, "dual_math", TEXTBOOK):
        blocks += [Paragraph("The dual:"), Math(dual)]
    if _is_ours(problem, "dual_math"):
        blocks += _legend(problem, dual)
    return blocks


def _is_ours(problem: Problem, name: str) -> bool:
    text = getattr(problem.objective, name)
    ours = (each for each in type(problem.objective).__mro__ if _is_built_in(each))
    return bool(text) and text == getattr(next(ours), name)


def _is_built_in(kind: type) -> bool:
    return kind.__module__.startswith("expfam_cvx.")


def _fitted(problem: Problem, name: str, notation: Notation, is_weighted: bool = False) -> str:
    text: str = getattr(problem.objective, name)
    if not _is_ours(problem, name):
        return text
    inner = posed(problem)
    idle_weight = inner.weights[0] if "S" in text else 1  # equal weights cancel against their sum
    replacements: dict[str, str] = {}
    if not is_weighted and np.all(inner.weights == idle_weight):
        replacements |= _WITHOUT_WEIGHTS
    if inner.layout.n_classes == 2:
        replacements |= _WITH_ONE_RIVAL
    for old, new in replacements.items():
        text = text.replace(old, new)
    return _spelled_out(_in_letters(text, notation), problem, notation)


def _in_letters(text: str, notation: Notation) -> str:
    letters = {
        "w": notation.theta,
        "α": notation.multiplier,
        "s": notation.weight,
        "S": notation.weight.upper(),
        "y": notation.target,
    }
    return re.sub(r"(?<![a-z])[wαsSy](?![a-z])", lambda found: letters[found[0]], text)


def _spelled_out(text: str, problem: Problem, notation: Notation) -> str:
    """With the problem's own features, scores and margins."""
    score = notation.product.format(notation.theta, _features(problem, notation))
    if problem.intercept:
        score += " + b"
    factor = f"({score})" if problem.intercept else score
    text = text.replace("φ(x_i)", _features(problem, notation))
    text = text.replace("− f(x_i)", f"− {factor}").replace("f(x_i)", score)
    if posed(problem).layout.is_flat:
        return text.replace("M_i", f"y_i {factor}")
    if _has_weights_by_class(problem, notation):
        text = text.replace(f"‖{notation.theta}‖²", f"Σ_c ‖{notation.theta}_c‖²")
    own = " + ".join(_score_terms(problem, notation, "y_i"))
    margin = " − ".join([own, *_score_terms(problem, notation, _rival(problem))])
    return re.sub("M_ir?", margin, re.sub("−(M_ir?)", r"−(\1)", text))


def _features(problem: Problem, notation: Notation) -> str:
    return "x_i" if notation.is_plain(problem.kernel) else "φ(x_i)"


def _rival(problem: Problem) -> str:
    return "r_i" if posed(problem).layout.n_classes == 2 else "r"


def _has_weights_by_class(problem: Problem, notation: Notation) -> bool:
    return notation is TEXTBOOK and isinstance(problem.coding, str)


def _score_terms(problem: Problem, notation: Notation, label: str) -> list[str]:
    index = label if len(label) == 1 else f"{{{label}}}"
    factors = (notation.theta, f"φ(x_i, {label})")
    if _has_weights_by_class(problem, notation):
        factors = (f"{notation.theta}_{index}", _features(problem, notation))
    product = notation.product.format(*factors)
    return [product, f"b_{index}"] if problem.intercept else [product]


def _legend(problem: Problem, dual: str) -> Document:
    words = []
    if posed(problem).layout.is_flat:
        terms = "Σ_i α_i" if problem.classes is None else "Σ_i α_i y_i"
        total = f"{terms} {_features(problem, TEXTBOOK)}"
        balance = f"${terms} = 0$"
    else:
        rival = _rival(problem)
        terms = "Σ_ir α_ir" if rival == "r" else "Σ_i α_i"
        total = f"{terms} (φ(x_i, y_i) − φ(x_i, {rival}))"
        balance = "the multipliers for each class sum to those against it"
        words.append(f"A rival ${rival}$ is any label but the point's own, $y_i$.")
    if "H(" in dual:
        words.append("$H$ is the entropy of a point's probabilities $p$.")
    if "S" in dual:
        words.append("$S$ is the sum of the sample weights $s$.")
    if problem.intercept:
        words.append(f"The intercept asks that {balance}.")
    remark = [Sentence(" ".join(words))] if words else []
    return [Paragraph("where"), Math(f"v = {total}"), *remark]
