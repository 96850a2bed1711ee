"""Read a data file into features, labels and weights."""

import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from expfam_cvx._support.arrays import Floats, Mask
from expfam_cvx._support.inputs import as_weights, listing, named
from expfam_cvx._support.limits import allowance, within_memory
from expfam_cvx._support.sparse import dense, is_worth_keeping
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.column_matching import match_block, match_table, named_as_in_training
from expfam_cvx.io.tables.dataset import Dataset
from expfam_cvx.io.tables.formats import Spelling, open_table
from expfam_cvx.io.tables.labels import class_weighted, read_labels, read_targets
from expfam_cvx.io.tables.misplaced_columns import (
    Feature,
    remark_on_classes,
    require_likely_features,
)
from expfam_cvx.io.tables.roles import Columns, Roles, trained_roles, training_roles
from expfam_cvx.io.tables.table import ALL_OTHERS, CELL_BYTES, Block, Column, Table, option
from expfam_cvx.problem.preprocessing import Preprocessing
from expfam_cvx.problem.unseen import EVERY_INDEX, widened

_IF_CATEGORIES = f"If the column holds categories, name it in {option('categorical')}."

MOST_COLUMNS = 1000
"""Beyond so many, columns are not looked at one by one for identifiers."""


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
    verbatim: bool = False,
) -> Dataset:
    """Read delimited text, xlsx, LIBSVM, ARFF, mat, npz or npy, also in gzip, bz2 or xz.

    `source` is a path, "-" for standard input, or iris, wine, breast-cancer, digits, moons or xor.
    Columns go by name, or by number from 1. The label is the last column unless `label` names
    another, `label_file` holds it or `labelled` is false, and the features are the rest.
    A column that seems to be in the wrong role is refused until an option names it.
    `categorical` and `ignore` also take "all-text", and `features` takes "all-others".
    With `regression` the label's column holds real targets, not classes.
    `class_weight` is "balanced", or a weight for some classes. `drop_missing` leaves out the rows
    that have a missing cell. A trained model's `preprocessing` chooses, encodes and scales the
    features instead; there is then a label only if one is named. With `sparse=True`, a large LIBSVM
    file of mostly zeros gives a CSR array, unless options pick or change its columns. By default
    it does so only if an array would not fit in memory, and with False never. The options
    from `format` on are found from the file, and an `InputError` asks for one that it leaves open.
    `verbatim` makes each spelling a class or a category of its own, such as OAK beside oak, or NA.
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

    # Open the file. Its sparse features stay in one block, unless single columns are needed.
    spelling = Spelling(format, delimiter, header, encoding, sheet, skip_rows, variables, verbatim)
    table = open_table(source, spelling, preprocessing.columns if preprocessing else ())
    if preprocessing and table.is_libsvm:
        table = match_block(table, preprocessing)
    is_changed = standardize or (preprocessing and not preprocessing.is_identity)
    is_picked = _names_a_feature(
        features, categorical, weight, ignore, None if label_file else label
    )
    if is_changed or is_picked or not _stays_whole(table.block):
        table = table.without_block()
    if standardize and table.is_gram:
        raise InputError(
            f"{table.source} holds a precomputed kernel, which {option('standardize')} would "
            "destroy. Leave it out."
        )

    # Give each column its role.
    labels = None
    if label_file is not None:
        has_commas = regression and (decimal == "," or table.delimiter == ";")
        labels = read_labels(label_file, label, table, encoding, has_commas)
        label = None  # it named a column of that file
    if preprocessing:
        table, roles = _as_in_training(table, preprocessing, label, weight)
    else:
        label_at, weight_at = _places(table, label, weight)
        wants_label = labelled and not labels
        roles = training_roles(
            table, features, ignore, categorical, label_at, weight_at, wants_label, regression
        )
    if roles.label is not None:
        labels = Column(table, roles.label)

    # Choose the rows.
    is_kept = np.ones(len(table.lines), dtype=bool)
    if drop_missing:
        is_kept = _complete_rows(table, _gaps(table, roles, labels, regression))
        table = table.with_rows(is_kept)
        labels = labels and Column(labels.table.with_rows(is_kept), labels.at)

    # Read the cells.
    mark = decimal or table.decimal_mark([at for at in roles.used if at not in roles.categorical])
    cells = _feature_cells(table, roles, mark, "" if preprocessing else _IF_CATEGORIES)
    y = None
    if labels and regression:
        y = read_targets(labels, mark if label_file is None else decimal)
    elif labels:
        y = labels.table.labels(labels.at, mark)
        if preprocessing is None:
            remark_on_classes(labels, y)
    weights = None if roles.weight is None else _weights(table, roles.weight, mark)
    require_likely_features(table, {at: cells[at] for at in roles.unnamed}, labels, y)

    # Encode and scale the features.
    columns = {table.names[at]: values for at, values in cells.items()}
    if preprocessing is None:
        encoded = [table.names[at] for at in roles.categorical]
        fitted = Preprocessing.fit(
            columns, categorical=encoded, standardize=standardize, sample_weight=weights
        )
        preprocessing = _placed(fitted, table, is_open=features in (None, ALL_OTHERS))
    names = table.block.names if table.block else list(columns)
    if table.block:
        X, columns = _whole_block(table.block, sparse)
        X = widened(X, len(preprocessing.columns))
    else:
        X = preprocessing.apply(columns)
    return Dataset(
        X=X,
        y=y,
        sample_weight=weights if class_weight is None else class_weighted(class_weight, y, weights),
        label_name=labels.name if labels else None,
        _columns=columns,
        preprocessing=preprocessing,
        dropped=tuple(np.flatnonzero(~is_kept).tolist()),
        unseen=tuple(names[len(preprocessing.columns) :]),
    )


def _places(table: Table, *columns: str | int | None) -> list[int | None]:
    return [None if column is None else table.find(column) for column in columns]


def _as_in_training(
    table: Table, trained: Preprocessing, label: str | int | None, weight: str | int | None
) -> tuple[Table, Roles]:
    """The table with the names that a model knows its columns by, and their roles."""
    label = named_as_in_training(table, trained, label)
    weight = named_as_in_training(table, trained, weight)
    label_at, weight_at = _places(table, label, weight)
    if not table.is_libsvm:
        table = match_table(table, trained, {label_at, weight_at})
    return table, trained_roles(table, trained, label_at, weight_at)


def _feature_cells(table: Table, roles: Roles, decimal: str, advice: str) -> dict[int, Feature]:
    return {
        at: table.categories(at, roles.categorical[at])
        if at in roles.categorical
        else table.numbers(at, decimal, advice)
        for at in roles.features
    }


def _names_a_feature(
    features: Columns, categorical: Columns, weight: Columns, ignore: Columns, label: Columns
) -> bool:
    """Whether these options may name a LIBSVM file's features, which then need a column each."""
    if any(each is not None for each in (features, categorical, weight)):
        return True
    if not isinstance(ignore, str | list | None) or ignore not in (None, "qid", ["qid"]):
        return True
    return label not in (None, "label", 1, "1")


def _placed(fitted: Preprocessing, table: Table, is_open: bool) -> Preprocessing:
    """With what a later file needs to know of this one. `is_open` unless features were listed."""
    if not table.is_libsvm:
        return replace(fitted, layout=tuple(table.names))
    if table.block:
        fitted = Preprocessing(tuple(table.block.names))
    names = table.block.names if table.block else table.names
    indices = [int(name.split()[1]) for name in names if name.startswith("feature ")]
    return replace(
        fitted, indices=(indices[0], indices[-1]) if indices and is_open else EVERY_INDEX
    )


def _gaps(table: Table, roles: Roles, labels: Column | None, regression: bool) -> dict[str, Mask]:
    """Which cells are missing, in each column that is used."""
    gaps = {
        table.names[at]: table.missing_categories(at, roles.categorical[at])
        if at in roles.categorical
        else table.missing_numbers(at)
        for at in roles.used
        if at != roles.label
    }
    if labels:
        missing = labels.table.missing_numbers if regression else labels.table.missing_categories
        gaps[labels.name] = missing(labels.at) | gaps.get(labels.name, False)
    return gaps


def _complete_rows(table: Table, gaps: dict[str, Mask]) -> Mask:
    """Which rows have no gap. The others are reported."""
    is_dropped = np.any([np.zeros(len(table.lines), dtype=bool), *gaps.values()], axis=0)
    counts = Counter({name: int(gap.sum()) for name, gap in gaps.items() if gap.any()})
    where = listing([f"{count:,} in {name!r}" for name, count in counts.most_common()], 4)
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


def _weights(table: Table, at: int, decimal: str) -> Floats:
    weights = table.numbers(at, decimal)
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise InputError(f"{table.place(row, at)}: a weight must not be negative.")
    return as_weights(weights, len(weights))


def _stays_whole(block: Block | None) -> bool:
    """Whether to hand on sparse features without a column for each.

    A number that is not finite has to be reported with its place, which takes the columns.
    """
    if block is None or not np.isfinite(block.rows.data).all():
        return False
    return len(block.names) > MOST_COLUMNS or is_worth_keeping(block.rows)


def _whole_block(block: Block, sparse: bool | None) -> tuple[Any, Any]:
    """A dataset's `X`, and the columns of its `table`."""
    if sparse is None:  # while an array fits, any format gives one
        sparse = CELL_BYTES * math.prod(block.rows.shape) > allowance()
    if sparse and is_worth_keeping(block.rows):
        return block.rows, block.rows
    X = dense(block.rows)
    return X, dict(zip(block.names, X.T.copy(), strict=True))  # a user may change X in place
