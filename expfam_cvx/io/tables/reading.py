"""Read a data file into features, labels and weights."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from expfam_cvx._support.arrays import Floats, Mask
from expfam_cvx._support.inputs import as_weights, listing, named
from expfam_cvx._support.limits import within_memory
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables import blocks, roles
from expfam_cvx.io.tables.dataset import Dataset
from expfam_cvx.io.tables.labels import class_weighted, read_labels, read_targets
from expfam_cvx.io.tables.matching import match_block, match_table
from expfam_cvx.io.tables.opening import Spelling, open_table
from expfam_cvx.io.tables.table import Column, Table, option
from expfam_cvx.problem.preprocessing import Preprocessing, find_column

Columns = str | int | Iterable[str | int] | None
_TEXT_ADVICE = (
    f"Name this column in {option('label')}, {option('categorical')} or {option('ignore')}."
)


@within_memory("Reading the data")
def read_data(
    source: str | os.PathLike[str],
    *,
    label: str | int | None = None,
    labelled: bool = True,
    regression: bool = False,
    label_file: str | os.PathLike[str] | None = None,
    weight: str | int | None = None,
    class_weight: str | Mapping[Any, float] | None = None,
    features: Columns = None,
    ignore: Columns = None,
    categorical: Columns = None,
    standardize: bool = False,
    drop_missing: bool = False,
    preprocessing: Preprocessing | None = None,
    sparse: bool | None = None,
    format: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    skip_rows: int | None = None,
    variables: str | Iterable[str] | None = None,
) -> Dataset:
    """Read delimited text, xlsx, LIBSVM, ARFF, mat, npz or npy, also in gzip, bz2 or xz.

    `source` is a path, "-" for standard input, or iris, wine, breast-cancer, digits, moons or xor.
    Columns go by name, or by number from 1. The label is the last column unless `label` names
    another, `label_file` holds it or `labelled` is false, and the features are the rest.
    With `regression` that column holds real targets, not classes.
    `class_weight` is "balanced", or a weight for some classes. `drop_missing` leaves out the rows
    that have a missing cell. A trained model's `preprocessing` chooses, encodes and scales the
    features instead; there is then a label only if one is named. With `sparse=True`, a large LIBSVM
    file of mostly zeros gives a CSR array, unless options pick or change its columns. By default
    it does so only if an array would not fit in memory, and with False never. The options
    from `format` on are found from the file, and an `InputError` asks for one that it leaves open.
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
    if regression and class_weight is not None:
        raise InputError(
            f"A regression has no classes, so {option('class_weight')} does not apply. "
            f"Weigh its rows with {option('weight')}."
        )
    if not isinstance(sparse, bool | None):
        raise InputError(f"sparse must be True, False or None, not {sparse!r}.")
    expected = preprocessing.columns if preprocessing else ()
    spelling = Spelling(format, delimiter, header, encoding, sheet, skip_rows, variables)
    table = open_table(source, spelling, expected)
    if preprocessing and table.is_libsvm:
        table = match_block(table, preprocessing)
    is_changed = standardize or (preprocessing and not preprocessing.is_identity)
    is_picked = any(each is not None for each in (features, categorical, weight))
    is_picked |= not (label_file or label in (None, "label", 1, "1"))
    is_picked |= not (isinstance(ignore, str | list | None) and ignore in (None, "qid", ["qid"]))
    if is_changed or is_picked or not blocks.is_large(table.block):
        table = table.without_block()
    labels, given_decimal = None, decimal
    if label_file is not None:
        has_commas = regression and (decimal == "," or table.delimiter == ";")
        labels = read_labels(label_file, label, table, encoding, has_commas)
    label_at = None if label is None or labels else table.find(label)
    weight_at = None if weight is None else table.find(weight)
    if preprocessing:
        if not table.is_libsvm:
            table = match_table(table, preprocessing, {label_at, weight_at})
        chosen = [] if table.block else [table.find(name) for name in expected]
        encoded = [table.find(name) for name in preprocessing.categories]
    else:
        chosen, encoded, label_at = _choose(
            table, features, ignore, categorical, label_at, weight_at, labelled and not labels
        )
    _check_roles(table, chosen, encoded, label_at, weight_at)

    used = [at for at in (*chosen, weight_at, label_at) if at is not None]
    is_kept = np.ones(len(table.lines), dtype=bool)
    if drop_missing:
        is_kept = _complete_rows([*(Column(table, at) for at in used), *filter(None, [labels])])
        table = table.with_rows(is_kept)
        labels = labels and Column(labels.table.with_rows(is_kept), labels.at)
    decimal = decimal or table.decimal_mark([at for at in used if at not in encoded])
    names = [] if table.block else expected or [table.names[at] for at in chosen]
    if standardize and table.is_libsvm and names[0].startswith("kernel"):
        raise InputError(
            f"{table.source} holds a precomputed kernel, which {option('standardize')} would "
            "destroy. Leave it out."
        )
    known = preprocessing.categories if preprocessing else {}
    cells = {
        name: table.categories(at, known.get(name))
        if at in encoded
        else table.numbers(at, decimal, "" if preprocessing else _TEXT_ADVICE)
        for name, at in zip(names, chosen, strict=True)
    }
    y = None
    if labels := labels or (None if label_at is None else Column(table, label_at)):
        is_default = label is None and label_file is None and table.label_at is None
        aside = {*_find_all(table, ignore), *((label_at, weight_at) if features is None else used)}
        others = [at for at in range(len(table.names)) if at not in aside]
        rival = roles.rival_label(labels, others, regression) if is_default else None
        if regression:
            mark = decimal if label_file is None else given_decimal
            y = read_targets(labels, mark)
        else:
            y = labels.table.labels(labels.at, decimal, rival)
        if preprocessing is None:
            roles.warn_of_label(labels, y, rival, is_default)
    weights = None if weight_at is None else _weights(table, weight_at, decimal)
    if preprocessing is None:
        roles.warn_of_identifiers(table, cells if features is None else {})
        fitted = Preprocessing.fit(
            cells,
            categorical=[table.names[at] for at in encoded],
            standardize=standardize,
            sample_weight=weights,
        )
        preprocessing = replace(fitted, layout=() if table.is_libsvm else tuple(table.names))
    if table.block:
        preprocessing = preprocessing if expected else Preprocessing(tuple(table.block.names))
        X, frame = blocks.features(table.block, sparse, np.flatnonzero(is_kept))
    else:
        X, frame = preprocessing.apply(cells), pd.DataFrame(cells, index=np.flatnonzero(is_kept))
    return Dataset(
        X=X,
        y=y,
        sample_weight=weights if class_weight is None else class_weighted(class_weight, y, weights),
        label_name=labels.name if labels else None,
        table=frame,
        preprocessing=preprocessing,
        dropped=tuple(np.flatnonzero(~is_kept).tolist()),
    )


def _choose(
    table: Table,
    features: Columns,
    ignore: Columns,
    categorical: Columns,
    label: int | None,
    weight: int | None,
    wants_label: bool,
) -> tuple[list[int], list[int], int | None]:
    """The positions of the features, of the categorical ones among them, and of the label."""
    chosen, encoded = _find_all(table, features), _find_all(table, categorical)
    ignored = _find_all(table, ignore)
    taken = {weight, *ignored, table.label_at if table.is_libsvm or not wants_label else None}
    if table.is_libsvm and table.names[-1] == "qid":
        groups = len(table.names) - 1
        if groups not in (*chosen, *encoded, *ignored, label):
            roles.warn_of_groups(table)
            taken.add(groups)
    free = [at for at in range(len(table.names)) if at not in taken]
    if wants_label and label is None:
        label = 0 if table.is_libsvm else roles.last_column(table, free, chosen + encoded)
    if features is None:
        chosen = [at for at in free if at != label]
        if label is None:
            roles.warn_of_labels_as_features(table, [at for at in chosen if at not in encoded])
    chosen = [at for at in chosen if at not in ignored]
    encoded += [at for at in chosen if at in table.nominal and at not in encoded]
    return chosen, encoded, label


def _complete_rows(columns: list[Column]) -> Mask:
    """Which rows have a value in each of these columns."""
    gaps, table = np.array([table.gaps(at) for table, at in columns]), columns[0].table
    is_dropped, counts = np.asarray(gaps.any(axis=0)), gaps.sum(axis=1)
    worst = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    where = listing([f"{counts[n]:,} in {columns[n].name!r}" for n in worst], 4)
    if is_dropped.all():
        raise InputError(
            f"Every row of {table.source} has a missing cell: {where}. "
            f"Leave such columns out with {option('ignore')}."
        )
    if lines := list(compress(table.lines, is_dropped)):
        places = named(table.unit, lines, 6)
        warn(
            f"{table.source}: dropped {len(lines):,} of {len(is_dropped):,} rows ({places}) "
            f"for missing cells: {where}."
        )
    return ~is_dropped


def _find_all(table: Table, columns: Columns) -> list[int]:
    """The positions of one column, of a list, or of several in one string with commas."""
    if columns is None:
        return []
    if isinstance(columns, str):
        columns = [columns] if find_column(columns, table.names) is not None else columns.split(",")
    elif not isinstance(columns, Iterable):
        columns = [columns]
    return list(dict.fromkeys(map(table.find, columns)))


def _check_roles(
    table: Table, chosen: list[int], encoded: list[int], label: int | None, weight: int | None
) -> None:
    if not (chosen or table.block):
        advice = f" If its lines hold more, set {option('delimiter')}." if table.delimiter else ""
        raise InputError(
            f"{table.source} has no column left for features: it has only {listing(table.names)}."
            + advice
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
