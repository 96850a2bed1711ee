"""The encoding and scaling that turn a table's columns into features, at training and after."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import EPS, Floats, Labels
from expfam_cvx._support.inputs import (
    as_matrix,
    as_table,
    as_vector,
    as_weights,
    check_number,
    column_names,
    headings,
    listing,
)
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.sparse import Table, dense, is_sparse
from expfam_cvx.errors import InputError
from expfam_cvx.problem.unseen import UNSEEN, widened

_ROUNDING = 128 * EPS
"""Values this close are one: long sums stray so far, and so do a spreadsheet's 15 digits."""


def plain_name(name: object) -> str:
    """A name without its case and stray spaces, for matching."""
    return " ".join(_text(name).split()).casefold()


def find_column(name: str, names: Sequence[object]) -> int | None:
    """The position of `name`: spelled exactly if it is there, else up to case and spaces."""
    found = [at for at, other in enumerate(names) if other == name] or [
        at for at, other in enumerate(names) if plain_name(other) == plain_name(name)
    ]
    if len(found) > 1:
        numbers = listing([at + 1 for at in found])
        raise InputError(f"Columns {numbers} are all named {name!r}. Rename all but one.")
    return found[0] if found else None


def category_of(cell: object) -> str:
    """A cell as a category, so that the code 2 is one category whether typed 2 or 2.0."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", _text(cell))


@dataclass(frozen=True)
class Preprocessing:
    """How the input `columns` become features.

    A column in `categories` becomes one 0/1 feature per category. A column in `means` and `scales`
    becomes (x - mean) / scale. `layout` lists every column of the training file, which places
    `columns` in a later file that has no header. `indices` are the first and the last index of a
    LIBSVM training file, if known. Any other was 0 in all its rows, and still counts in a new row.
    """

    columns: tuple[str, ...]
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict, hash=False)
    means: Mapping[str, float] = field(default_factory=dict, hash=False)
    scales: Mapping[str, float] = field(default_factory=dict, hash=False)
    layout: tuple[str, ...] = ()
    indices: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        if stray := {*self.categories, *self.means, *self.scales} - set(self.columns):
            raise InputError(f"{listing(sorted(stray))} must be among {listing(self.columns)}.")
        if self.layout and not set(self.columns) <= set(self.layout):
            raise InputError(f"The layout must list all of {listing(self.columns)}.")
        if self.indices is not None and [type(index) for index in self.indices] != [int, int]:
            raise InputError(f"indices must be two whole numbers, not {self.indices!r}.")
        for name in {*self.means, *self.scales}:
            check_number(f"The mean of {name!r}", self.means.get(name))
            check_number(f"The scale of {name!r}", self.scales.get(name), above=0)

    @classmethod
    def fit(
        cls,
        table: Any,
        *,
        categorical: Collection[str] = (),
        standardize: bool = False,
        sample_weight: Any = None,
    ) -> Preprocessing:
        """Learn the categories, and the weighted means and deviations, of a frame or mapping."""
        table = {str(key): _column(table, key) for key in _keys(table)}
        columns = tuple(table)
        categorical = list(map(str, categorical))
        if stray := [name for name in categorical if name not in columns]:
            raise InputError(f"categorical names {listing(stray)}, not one of {listing(columns)}.")
        categories = {
            name: tuple(sorted(set(_as_categories(name, table[name])))) for name in categorical
        }
        means = {}
        scales = {}
        for name in columns:
            if standardize and name not in categories:
                values = as_vector(f"Column {name!r}", table[name])
                means[name], scales[name] = _moments(values, as_weights(sample_weight, len(values)))
        return cls(columns, categories, means, scales)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The name of each feature: a column's own, or `column=category`."""
        if not self.categories:
            return tuple(self.columns)
        names: list[str] = []
        for name in self.columns:
            names += [f"{name}={kind}" for kind in self.categories.get(name, ())] or [name]
        return tuple(names)

    @property
    def is_named(self) -> bool:
        """Whether the columns have names of their own, and not just numbers for want of any."""
        return not all(
            re.fullmatch(r"(column|feature|kernel) \d+|qid", name) for name in self.columns
        )

    @property
    def is_identity(self) -> bool:
        """Whether it only chooses columns, and neither encodes nor scales one."""
        return not (self.categories or self.means)

    @property
    def units(self) -> tuple[Floats, Floats]:
        """The mean and the scale that are taken out of each feature."""
        names = self.feature_names
        means = np.array([self.means.get(name, 0.0) for name in names])
        return means, np.array([self.scales.get(name, 1.0) for name in names])

    def apply(self, table: Any) -> Table:
        """The features of a data frame or mapping, matched by name, or of an array, by position.

        A large sparse matrix stays sparse, unless columns are encoded or centred. LIBSVM's indices
        that training never saw come last, as they are.
        """
        if is_sparse(table):
            if not self.is_identity or table.shape[1:] != (len(self.columns),):
                return self.apply(dense(table))
            return as_table("X", table)
        columns = self._select(table)
        if len({np.shape(column)[:1] for column in columns}) > 1:
            raise InputError("The columns of X differ in length.")
        size = 8 * np.size(columns[0]) * len(self.feature_names)
        require_memory(3 * size, "The encoded table", "Encode fewer categorical columns.")
        blocks = [self._encode(*pair) for pair in zip(self.columns, columns, strict=True)]
        unseen = [key for key in _keys(table) if str(key).startswith(UNSEEN)]
        blocks += [as_vector(key, table[key]) for key in unseen if key not in self.columns]
        return widened(as_matrix("X", np.column_stack(blocks)), len(self.feature_names))

    def _select(self, table: Any) -> list[Any]:
        if keys := _keys(table):
            names = tuple(map(str, keys))
            is_same = names == self.columns and len(set(names)) == len(names)
            # A search for each of many thousands of names takes longer than a solve.
            found = [at if is_same else find_column(n, names) for at, n in enumerate(self.columns)]
            if None not in found:
                return [_column(table, keys[at]) for at in found if at is not None]
            if isinstance(table, Mapping) or (column_names(table) and self.is_named):
                missing = self.columns[found.index(None)]
                raise InputError(f"X has no column {missing!r}. It has {listing(names)}.")
            refuse_shuffled(keys)
            if len(set(keys)) == len(keys) == len(self.columns):
                return [_column(table, key) for key in keys]
        cells = np.asarray(table, dtype=object) if self.categories else as_matrix("X", table)
        if cells.ndim != 2 or cells.shape[1] != len(self.columns):
            raise InputError(
                f"X must have a row per point and {len(self.columns)} columns "
                f"({listing(self.columns)}), but its shape is {cells.shape}."
            )
        return list(cells.T)

    def _encode(self, name: str, cells: Labels) -> Floats:
        if name not in self.categories:
            values = as_vector(f"Column {name!r}", cells)
            return (values - self.means.get(name, 0.0)) / self.scales.get(name, 1.0)
        codes = {kind: code for code, kind in enumerate(self.categories[name])}
        one_hot = np.zeros((len(cells), len(codes)))
        for row, kind in enumerate(_as_categories(name, cells)):
            if kind not in codes:
                raise InputError(
                    f"Column {name!r} has {kind!r} in row {row}, which training never saw. "
                    f"Its categories are {listing(self.categories[name])}."
                )
            one_hot[row, codes[kind]] = 1.0
        return one_hot


def new_rows(X: Any, width: int, names: tuple[str, ...] | None, why: str = "") -> Table:
    """Rows to predict at. A data frame's columns are matched to the training `names`."""
    keys = headings(X)
    if names and keys and tuple(map(str, keys)) != names:
        return Preprocessing(names).apply(X)
    if not names:
        refuse_shuffled(keys)
    matrix = as_table("X", X)
    if matrix.shape[1] - sum(str(key).startswith(UNSEEN) for key in keys) != width:
        raise InputError(f"X has {matrix.shape[1]} columns, but the problem has {width}{why}.")
    return matrix


def _keys(table: Any) -> list[Any]:
    return list(table) if isinstance(table, Mapping) else headings(table)


def _column(table: Any, key: Any) -> Labels:
    """A list stays one of objects, since NumPy would turn a NaN among text into "nan"."""
    cells = table[key]
    return np.atleast_1d(np.asarray(cells, dtype=None if hasattr(cells, "__array__") else object))


def refuse_shuffled(keys: Sequence[object]) -> None:
    """Where columns go by position, pandas' numbers for them must not say otherwise."""
    names = list(map(str, keys))
    positions = list(map(str, range(len(keys))))
    if names != positions and set(names) == set(positions):
        raise InputError(
            f"The columns are numbered {listing(names)}, but the model goes by position. "
            "Put them in the order of training, and leave the numbers out."
        )


def _text(value: object) -> str:
    """Text without outer spaces, and with one encoding for each accented letter."""
    return unicodedata.normalize("NFC", str(value)).strip()


def _as_categories(name: str, cells: Any) -> list[str]:
    kinds = [category_of(cell) for cell in cells]
    for row, (cell, kind) in enumerate(zip(cells, kinds, strict=True)):
        if not kind or (not isinstance(cell, str) and kind in ("None", "nan", "<NA>", "NaT")):
            raise InputError(f"Column {name!r} has no value in row {row}. Fill it in.")
    return kinds


def _moments(values: Floats, weights: Floats) -> tuple[float, float]:
    """The weighted mean and standard deviation. A constant column keeps the scale 1."""
    values = values[weights > 0]
    weights = weights[weights > 0]
    if np.ptp(values) <= _ROUNDING * np.abs(values).max():
        return float(values[0]), 1.0
    mean = np.average(values, weights=weights)
    reach = np.abs(values - mean).max()  # dividing by it keeps the squares in range
    variance = np.average(((values - mean) / reach) ** 2, weights=weights)
    return float(mean), float(reach * np.sqrt(variance))
