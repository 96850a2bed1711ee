"""Read a data file into features, labels and weights."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from expfam_cvx._support.arrays import Floats, Labels
from expfam_cvx._support.inputs import as_weights, listing
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.matching import match_table
from expfam_cvx.io.tables.opening import open_table
from expfam_cvx.io.tables.table import Table, option
from expfam_cvx.problem.preprocessing import Preprocessing, find_column, plain_name

Columns = str | int | Iterable[str | int] | None
_LABEL_NAMES = ("label", "class", "target")
_TEXT_ADVICE = (
    f"Name this column in {option('label')}, {option('categorical')} or {option('ignore')}."
)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A file's data. `table` holds its feature columns, and `X` is `preprocessing.apply(table)`."""

    X: Floats
    y: Labels | None
    sample_weight: Floats | None
    label_name: str | None
    table: pd.DataFrame
    preprocessing: Preprocessing

    @property
    def feature_names(self) -> tuple[str, ...]:
        """The name of each column of `X`."""
        return self.preprocessing.feature_names

    def __repr__(self) -> str:
        return f"Dataset(rows={len(self.X)}, features={self.X.shape[1]}, label={self.label_name!r})"


def read_data(
    source: str | os.PathLike[str],
    *,
    label: str | int | None = None,
    labelled: bool = True,
    weight: str | int | None = None,
    features: Columns = None,
    ignore: Columns = None,
    categorical: Columns = None,
    standardize: bool = False,
    preprocessing: Preprocessing | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    skip_rows: int | None = None,
) -> Dataset:
    """Read CSV, TSV, space-aligned text, xlsx or LIBSVM, from a path or from "-" (standard input).

    `source` may also be iris, wine, breast-cancer, digits, moons or xor. Columns go by name, or by
    number from 1. The label is the last column unless `label` names another or `labelled` is
    false, and the features are the rest. A trained model's `preprocessing` chooses, encodes and
    scales the features instead; there is then a label only if `label` names one. The options from
    `format` on are found from the file, and an `InputError` asks for one that it leaves open.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"{option('decimal')} must be '.' or ',', not {decimal!r}.")
    if not isinstance(preprocessing, Preprocessing | None):
        raise InputError(
            "preprocessing must be that of a Dataset or a Problem, "
            f"not a {type(preprocessing).__name__}."
        )
    if preprocessing and (features or ignore or categorical or standardize):
        raise InputError(
            "preprocessing already fixes features, ignore, categorical and standardize. "
            "Leave them out."
        )
    expected = preprocessing.columns if preprocessing else ()
    table = open_table(source, format, delimiter, header, encoding, sheet, skip_rows, expected)
    label_at = None if label is None else table.find(label)
    weight_at = None if weight is None else table.find(weight)
    if preprocessing:
        table = match_table(table, preprocessing, {label_at, weight_at})
        chosen = [table.find(name) for name in expected]
        encoded = [table.find(name) for name in preprocessing.categories]
    else:
        chosen, encoded = _find_all(table, features), _find_all(table, categorical)
        ignored = _find_all(table, ignore)
        taken = {weight_at, *ignored, table.label_at if table.is_libsvm or not labelled else None}
        free = [at for at in range(len(table.names)) if at not in taken]
        if labelled and label is None:
            label_at = 0 if table.is_libsvm else _last_column(table, free, chosen + encoded)
        if features is None:
            chosen = [at for at in free if at != label_at]
            if label_at is None:
                _warn_of_labels_as_features(table, [at for at in chosen if at not in encoded])
        chosen = [at for at in chosen if at not in ignored]
    _check_roles(table, chosen, encoded, label_at, weight_at)

    numeric = [at for at in (*chosen, weight_at, label_at) if at is not None and at not in encoded]
    decimal = decimal or table.decimal_mark(numeric)
    names = expected or [table.names[at] for at in chosen]
    known = preprocessing.categories if preprocessing else {}
    cells = {
        name: table.categories(at, known.get(name))
        if at in encoded
        else table.numbers(at, decimal, "" if preprocessing else _TEXT_ADVICE)
        for name, at in zip(names, chosen, strict=True)
    }
    y = None if label_at is None else table.labels(label_at, decimal)
    weights = None if weight_at is None else _weights(table, weight_at, decimal)
    if preprocessing is None:
        _warn_of_row_numbers(table.source, cells if features is None else {})
        fitted = Preprocessing.fit(
            cells,
            categorical=[table.names[at] for at in encoded],
            standardize=standardize,
            sample_weight=weights,
        )
        preprocessing = replace(fitted, layout=() if table.is_libsvm else tuple(table.names))
    label_name = None if label_at is None else table.names[label_at]
    X = preprocessing.apply(cells)
    return Dataset(X, y, weights, label_name, pd.DataFrame(cells), preprocessing)


def _find_all(table: Table, columns: Columns) -> list[int]:
    """The positions of one column, of a list, or of several in one string with commas."""
    if columns is None:
        return []
    if isinstance(columns, str):
        columns = [columns] if find_column(columns, table.names) is not None else columns.split(",")
    elif not isinstance(columns, Iterable):
        columns = [columns]
    return list(dict.fromkeys(map(table.find, columns)))


def _last_column(table: Table, free: list[int], features: list[int]) -> int:
    if not free or free[-1] in features:
        raise InputError(
            f"The last column of {table.source} has another use, so it cannot be the label. "
            f"Name the column of labels with {option('label')}."
        )
    called_label = [at for at in free if plain_name(table.names[at]) in _LABEL_NAMES]
    if called_label and free[-1] not in called_label:
        warn(
            f"{table.source}: the label is the last column, {table.names[free[-1]]!r}, and not "
            f"{table.names[called_label[0]]!r}. Say which is meant with {option('label')}."
        )
    return free[-1]


def _check_roles(
    table: Table, chosen: list[int], encoded: list[int], label: int | None, weight: int | None
) -> None:
    if not chosen:
        raise InputError(
            f"{table.source} has no column left for features: it has only {listing(table.names)}. "
            f"If its lines hold more, set {option('delimiter')}."
        )
    for at in (label, weight):
        if at is not None and (at in chosen or label == weight):
            raise InputError(f"{table.names[at]!r} can be only one of label, weight and feature.")
    if stray := [table.names[at] for at in encoded if at not in chosen]:
        raise InputError(f"{option('categorical')} names {listing(stray)}, which is no feature.")
    if len(set(table.names)) < len(table.names):
        for at in chosen:
            table.find(table.names[at])  # refuses a name that two columns share


def _weights(table: Table, at: int, decimal: str) -> Floats:
    weights = table.numbers(at, decimal)
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise InputError(f"{table.place(row, at)}: a weight must not be negative.")
    return as_weights(weights, len(weights))


def _warn_of_labels_as_features(table: Table, chosen: list[int]) -> None:
    for name in (table.names[at] for at in chosen if plain_name(table.names[at]) in _LABEL_NAMES):
        _warn_of_feature(table.source, name, "a label")


def _warn_of_row_numbers(source: str, cells: dict[str, Floats | list[str]]) -> None:
    for name, values in cells.items():
        if isinstance(values, list) or len(values) < 4 or (values != np.round(values)).any():
            continue
        is_key = re.fullmatch(r"(.*[ _])?id|index|row|no\.?|#|unnamed: 0", plain_name(name))
        if (np.diff(values) == 1).all() or (is_key and len(set(values)) == len(values)):
            _warn_of_feature(source, name, "a row number")


def _warn_of_feature(source: str, name: str, likeness: str) -> None:
    warn(
        f"{source}: {name!r} looks like {likeness}, but is used as a feature. "
        f"Leave it out with {option('ignore')}, or list it in {option('features')}."
    )
