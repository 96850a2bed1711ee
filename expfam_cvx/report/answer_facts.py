"""What the parts of an answer are called on a page, and their numbers by feature and by label."""

from typing import Any

import numpy as np

from expfam_cvx.problem import Problem, posed
from expfam_cvx.problem.geometry import is_ball
from expfam_cvx.problem.notation import TEXTBOOK, Notation, weighted_columns
from expfam_cvx.report.document import cell_text
from expfam_cvx.report.legible_numbers import MOST_IN_A_LINE


def part_names(problem: Problem, notation: Notation = TEXTBOOK) -> dict[str, str]:
    """By their names in Python."""
    return {
        "theta": "centre c" if is_ball(problem) else f"weights {notation.theta}",
        "intercept": "intercept b",
        "rho": "ρ",
        "radius": "radius R",
    }


def weight_owners(problem: Problem, theta: Any) -> list[str]:
    """Whose each column of a table of weights is. A coding of one's own has no label for them."""
    if problem.classes is not None and isinstance(problem.coding, str):
        return [f"label {label}" for label in problem.classes]
    return [f"code {at + 1}" for at in range(theta.shape[1])]


def weight_facts(problem: Problem, name: str, theta: Any, style: str = ".6g") -> dict[str, str]:
    """A line for each label, if there are explicit weights and they are few."""
    if theta is None or theta.size > MOST_IN_A_LINE:
        return {}
    if theta.ndim == 1:
        return {name: weights_text(problem, theta, style)}
    columns = zip(weight_owners(problem, theta), theta.T, strict=True)
    return {f"{name}, {owner}": weights_text(problem, column, style) for owner, column in columns}


def weights_text(problem: Problem, theta: Any, style: str = ".6g") -> str:
    """One vector. It is a bare list unless the data name their features."""
    labels = weighted_columns(problem)
    if not labels:
        return cell_text(theta, style)
    pairs = zip(labels, theta, strict=True)
    return f"[{', '.join(f'{label}: {cell_text(each, style)}' for label, each in pairs)}]"


def intercept_text(problem: Problem, intercept: Any, style: str = ".6g") -> str:
    if problem.classes is None or not np.ndim(intercept):
        return cell_text(intercept, style)
    pairs = zip(problem.classes, intercept, strict=True)
    return "; ".join(f"label {label}: {cell_text(each, style)}" for label, each in pairs)


def sign_facts(problem: Problem) -> dict[str, str]:
    """Which of two labels has which sign, unless the labels say so themselves."""
    classes = problem.classes
    if classes is None or not posed(problem).layout.is_flat or list(classes) == [-1, 1]:
        return {}
    return {"y": f"−1 for the label {classes[0]}, +1 for the label {classes[1]}"}
