"""Deal whole groups of rows to folds, so that each fold has its share of each class.

What is made small is Pearson's chi-squared of the folds' class counts and sizes against equal
shares. Finding its least value is NP-hard. So each group goes to the fold where it adds least, and
then groups are moved or exchanged while that helps. The cost is a whole number that falls at each
step, so this ends, and ends alike on every machine.
"""

from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Indices
from expfam_cvx._support.inputs import named
from expfam_cvx._support.sparse import dense, is_sparse
from expfam_cvx.analysis.parameter import has_parameter
from expfam_cvx.errors import InputError
from expfam_cvx.problem import Problem, posed

PRICE_STEPS = 100
"""A class's price is a whole number of at least this, so rounding changes it by under 1%."""


def group_numbers(problem: Problem, groups: Any) -> Indices:
    """The group of each row of positive weight, numbered as they first appear."""
    if isinstance(groups, str):
        groups = problem.extra[groups]
    elif has_parameter(problem, "groups"):
        raise InputError(
            "groups= says which rows share a fold, but this problem has a parameter of that name "
            "too. To vary the parameter, rename it. To keep rows together, give the problem "
            'extra={"group": labels}, and pass groups="group".'
        )
    table = _as_table(groups, len(problem.data))
    rows = posed(problem).rows
    missing = [row for row in rows if any(map(_is_missing, table[row]))]
    if missing:
        raise InputError(
            f"groups has no label in {named('row', missing)}. Give each row a group, if need be "
            "of its own, or a weight of 0."
        )
    numbers: dict[tuple[Any, ...], int] = {}
    try:
        return np.array([numbers.setdefault(tuple(table[row]), len(numbers)) for row in rows])
    except TypeError as error:
        raise InputError(f"groups must hold labels, such as numbers or text ({error}).") from None


def folds_of_groups(counts: Indices, folds: int, order: Indices | None) -> Indices:
    """Each group's fold, from its count of each class. Without an order, the largest go first."""
    counts = np.column_stack([counts, counts.sum(axis=1)])
    cost = _Cost(counts.sum(axis=0))
    if order is None:
        order = np.argsort(-counts[:, -1], kind="stable")
    fold = np.empty(len(counts), np.intp)
    loads = np.zeros((folds, counts.shape[1]), np.int64)
    for group in order:
        fold[group] = np.argmin(cost(loads + counts[group]) - cost(loads))
        loads[fold[group]] += counts[group]
    # An empty group stands in each fold, and an exchange with it is a move.
    counts = np.vstack([counts[order], np.zeros_like(loads)])
    places = np.append(fold[order], np.arange(folds))
    while _exchange(counts, places, loads, cost):
        places[-folds:] = np.arange(folds)
    fold[order] = places[:-folds]
    return fold


class _Cost:
    """Of a fold, from its count of each class. Holding all of one costs more than any imbalance."""

    def __init__(self, totals: Indices) -> None:
        self.totals = totals.astype(np.int64)
        self.prices = PRICE_STEPS * self.totals.max() // np.maximum(self.totals, 1)
        self.fine = self.prices @ self.totals**2

    def __call__(self, loads: Indices) -> Indices:
        return loads**2 @ self.prices + self.fine * np.sum(loads == self.totals, axis=-1)


def _exchange(counts: Indices, places: Indices, loads: Indices, cost: _Cost) -> bool:
    """Let two groups change places, if any two would lower the cost."""
    unlike = np.sort(np.unique(np.column_stack([places, counts]), axis=0, return_index=True)[1])
    costs = cost(loads)
    for first in unlike:
        here = places[first]
        others = unlike[places[unlike] != here]
        there = places[others]
        arriving = counts[others] - counts[first]
        after = cost(loads[here] + arriving) + cost(loads[there] - arriving)
        gains = costs[here] + costs[there] - after
        best = np.argmax(gains)
        if gains[best] > 0:
            loads[here] += arriving[best]
            loads[there[best]] -= arriving[best]
            places[first] = there[best]
            places[others[best]] = here
            return True
    return False


def _as_table(groups: Any, length: int) -> Any:
    """A row of objects for each row. Several columns together are one label."""
    if is_sparse(groups):
        groups = dense(groups, "groups")
    elif np.ma.isMaskedArray(groups):
        groups = groups.tolist()  # which has None under the mask
    try:
        table = np.array(groups, dtype=object)  # else NumPy would turn NaN or 1 into text
    except ValueError:
        raise InputError("groups has rows of different shapes.") from None
    if table.shape[:1] != (length,):
        raise InputError(
            f"groups has the shape {table.shape}, but it needs a label for each of the {length} "
            "rows of X. It may also be the name of one of the problem's extra arrays."
        )
    return table.reshape(length, -1)


def _is_missing(label: Any) -> bool:
    """None, or what does not equal itself: NaN, NaT and the NA of pandas."""
    try:
        return label is None or not np.asarray(label == label, bool).all()
    except TypeError:  # NA is neither true nor false
        return True
