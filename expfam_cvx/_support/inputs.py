"""Turn what a caller passes into checked arrays and numbers of our own."""

import dataclasses
import datetime
import math
import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from expfam_cvx._support.arrays import Floats, Indices, Labels
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.sparse import (
    VECTORS_HELD,
    SparseRows,
    Table,
    dense,
    is_sparse,
    is_worth_keeping,
)
from expfam_cvx.errors import InputError

Record = TypeVar("Record")

MOST_LISTED = 12
"""Items in a message. More would bury the advice that follows them."""
SMALLEST_PARAMETER = 1e-30
LARGEST_PARAMETER = 1e30
"""A product of ten numbers between these two is still within float64."""


def check_number(
    name: str, value: Any, *, above: float | None = None, least: float | None = None
) -> None:
    """Require a finite real number, greater than `above` and at least `least`."""
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    if not (is_real and abs(value) < math.inf):
        raise InputError(f"{name} must be a finite number, not {value!r}.")
    if above is not None and value <= above:
        raise InputError(f"{name} must be greater than {above}, not {value}.")
    if least is not None and value < least:
        raise InputError(f"{name} must be at least {least}, not {value}.")


def check_size(name: str, value: Any) -> None:
    """Require a number that a solve can multiply by several others without leaving float64."""
    is_rounded = isinstance(value, float | np.floating | numbers.Rational)  # a formula never is
    if is_rounded and value != 0 and not SMALLEST_PARAMETER <= abs(value) <= LARGEST_PARAMETER:
        raise InputError(f"{name} must be between 1e-30 and 1e30 in size. Rescale the problem.")


def check_count(name: str, value: object, *, least: int = 1) -> None:
    """Require a whole number that is at least `least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}, not {value!r}.")


def arguments_of(record: Any) -> dict[str, Any]:
    """What a dataclass was made from, by name. Anything else has none."""
    fields = dataclasses.fields(record) if dataclasses.is_dataclass(type(record)) else ()
    return {field.name: getattr(record, field.name) for field in fields if field.init}


def map_numbers(record: Record, convert: Callable[[Any], Any]) -> Record:
    """A dataclass with `convert` applied to each parameter that is not an integer."""
    if isinstance(record, numbers.Real):
        return record if isinstance(record, numbers.Integral) else convert(record)
    changes = {}
    for name, value in arguments_of(record).items():
        if (converted := map_numbers(value, convert)) is not value:
            changes[name] = converted
    return dataclasses.replace(record, **changes) if changes else record  # type: ignore[type-var]


def headings(table: Any) -> list[Any]:
    """The keys of the columns of a pandas, polars or Arrow table. An array has none."""
    # Asked of the type, since pandas offers each column as an attribute too.
    if hasattr(type(table), "column_names"):
        return list(table.column_names)
    return list(getattr(table, "columns", ())) if hasattr(table, "shape") else []


def column_names(table: object) -> tuple[str, ...] | None:
    """A table's headings as text. The 0, 1, 2, ... that pandas gives by default are no names."""
    keys = headings(table)
    return None if keys == list(range(len(keys))) else tuple(map(str, keys))


def refuse_times(name: str, table: Any) -> None:
    """Unlike pandas, polars turns a date or a time into a number when it converts a whole table."""
    for key in [] if hasattr(table, "iloc") else headings(table):
        cells = np.asarray(table[key])
        if cells.dtype.kind in "mM" or isinstance(next(cells.flat, None), datetime.time):
            raise InputError(f"{name} has times in column {key!r}, where numbers must be.")


def as_matrix(name: str, values: Any) -> Floats:
    """A finite float64 copy of a table, with at least one row and one column."""
    cells = _as_array(name, values)
    if cells.ndim >= 1 and len(cells) == 0:
        raise InputError(f"{name} has no rows.")
    if cells.ndim == 0:
        hint = " Pass its .X and .y." if hasattr(values, "X") else ""
        raise InputError(f"{name} must be a table of numbers, not {type(values).__name__}.{hint}")
    if cells.ndim != 2:
        raise InputError(
            f"{name} must have two dimensions, a row per point, but its shape is {cells.shape}. "
            f"Reshape your data: {name}.reshape(-1, 1) is one feature, "
            f"{name}.reshape(1, -1) is one point."
        )
    if cells.shape[1] == 0:
        raise InputError(f"{name} has no columns.")
    return _as_finite(name, cells, column_names(values))


def as_table(name: str, values: Any) -> Table:
    """`as_matrix`, except that a large sparse matrix stays sparse."""
    if not is_sparse(values) or values.ndim != 2:
        return as_matrix(name, values)
    rows = as_sparse_rows(name, values)
    return rows if is_worth_keeping(rows) else dense(rows, name)


def as_sparse_rows(name: str, values: Any) -> SparseRows:
    """A finite float64 copy of any table as CSR, with sorted entries and no zero among them."""
    if not is_sparse(values) or values.ndim != 2 or 0 in values.shape:
        return SparseRows(as_matrix(name, values))
    if values.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {values.dtype}.")
    what = f"A weight for each of the {values.shape[1]:,} columns of {name}"
    require_memory(VECTORS_HELD * 8 * values.shape[1], what, "Leave out the empty columns.")
    try:  # compiled code trusts the indices, and the check may rewrite them
        rows = values.copy()
        if rows.format in ("csr", "csc", "bsr"):
            rows.check_format(full_check=True)
        rows = SparseRows(rows, dtype=np.float64)
    except ValueError as error:
        raise InputError(f"{name} is a damaged sparse matrix ({error}).") from None
    rows.sum_duplicates()
    if not rows.data.all():
        rows.eliminate_zeros()
    is_finite = np.isfinite(rows.data)
    if not is_finite.all():
        at = int(is_finite.argmin())
        row = np.searchsorted(rows.indptr, at, side="right") - 1
        raise _not_finite(name, rows.data[at], f"row {row}, column {rows.indices[at]}")
    return rows


def as_vector(name: str, values: Any, length: int | None = None) -> Floats:
    """A finite float64 copy of a list of numbers, one for each of `length` rows."""
    return _as_finite(name, _as_column(name, values, length))


def as_weights(values: Any, length: int) -> Floats:
    """Sample weights: 1 for every row by default, else non-negative and not all zero."""
    if values is None:
        return np.ones(length)
    weights = as_vector("sample_weight", values, length)
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise InputError(f"sample_weight must not be negative, but row {row} is {weights[row]:g}.")
    if not weights.any():
        raise InputError("sample_weight is zero in every row, which leaves no data.")
    check_size("The largest sample_weight", float(weights.max()))
    return weights


def as_labels(values: Any, length: int | None, name: str = "y") -> Labels:
    """A copy of class labels: all text, or all whole numbers, with none missing."""
    if isinstance(values, list | tuple):
        values = np.array(values, dtype=object)  # else NumPy would turn NaN or 1 into text
    labels = _as_column(name, values, length)
    if labels.dtype.kind in "OT":
        labels = _of_one_kind(name, labels)
    if labels.dtype.kind not in "biufUS":
        raise InputError(f"{name} must hold whole numbers or text, not {labels.dtype}.")
    if labels.dtype.kind == "f":
        floats = _as_finite(name, labels)
        fractional = floats != np.round(floats)
        if fractional.any():
            row = int(np.argmax(fractional))
            raise InputError(
                f"{name} looks continuous: row {row} is {floats[row]:g}. "
                "Class labels are whole numbers or text."
            )
    return labels.copy()


def as_points(name: str, values: Any) -> Floats:
    """A table of points, where a flat list is points on a line."""
    try:
        is_flat = np.ndim(values) <= 1
    except ValueError:  # ragged rows, which as_matrix explains
        is_flat = False
    return as_matrix(name, as_vector(name, np.atleast_1d(values))[:, None] if is_flat else values)


def require_below(limit: float, what: str, *arrays: Floats) -> None:
    """`limit` is the size at which the products that a model forms would leave float64."""
    largest = max(np.abs(array).max() for array in arrays)
    if largest > limit:
        raise InputError(f"{what} reaches {largest:.3g}, too large. Rescale it.")


def as_generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(
            f"seed must be a whole number that is not negative, a Generator or None, not {seed!r}."
        ) from None


def listing(items: Sequence[object] | Indices | Labels, most: int = MOST_LISTED) -> str:
    """Items for a message, with the tail of a long list counted instead of shown."""
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def counted(count: int, noun: str) -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def named(noun: str, items: Sequence[object] | Indices, most: int = MOST_LISTED) -> str:
    """As in "row 3" and "rows 3, 4"."""
    return f"{noun}{'' if len(items) == 1 else 's'} {listing(items, most)}"


def _as_array(name: str, values: Any) -> Labels:
    if is_sparse(values):
        return dense(values, name)
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked cells. Fill them in, or drop their rows.")
    refuse_times(name, values)
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"The rows of {name} differ in length.") from None


def _real(name: str, cells: Labels) -> Labels:
    """NumPy would cast dates, durations and complex numbers to floats without complaint."""
    kinds = set(map(type, cells.flat)) if cells.dtype == object else {cells.dtype.type}
    for kind in kinds:
        if issubclass(kind, np.complexfloating | np.datetime64 | np.timedelta64):
            raise InputError(f"{name} must hold real numbers, not {np.dtype(kind)}.")
    return cells


def _as_column(name: str, values: Any, length: int | None) -> Labels:
    cells = _as_array(name, values)
    if cells.ndim == 2 and cells.shape[1] == 1:
        cells = cells[:, 0]
    if cells.ndim != 1:
        raise InputError(f"{name} must be a flat list of values, but its shape is {cells.shape}.")
    if length is not None and len(cells) != length:
        raise InputError(f"{name} has {len(cells)} values, but there are {length} rows.")
    return cells


def _as_finite(name: str, cells: Labels, columns: tuple[str, ...] | None = None) -> Floats:
    cells = _real(name, cells)
    try:
        floats = np.array(cells, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        floats = np.vectorize(_float_or_nan, otypes=[np.float64])(cells)
    if np.isfinite(floats).all():
        return floats
    at = tuple(np.argwhere(~np.isfinite(floats))[0])
    place = f"row {at[0]}"
    if len(at) == 2:
        place += f", column {columns[at[1]]!r}" if columns else f", column {at[1]}"
    raise _not_finite(name, cells[at], place)


def _not_finite(name: str, cell: object, place: str) -> InputError:
    found = {"nan": "NaN", "inf": "infinity", "-inf": "-infinity"}.get(str(cell), repr(str(cell)))
    return InputError(f"{name} has {found} in {place}, where a finite number must be.")


def _float_or_nan(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _of_one_kind(name: str, labels: Labels) -> Labels:
    is_text = isinstance(labels[0], str)
    for row, label in enumerate(labels):
        if isinstance(label, str | numbers.Real | np.bool_) and label == label:
            if isinstance(label, str) != is_text:
                raise InputError(
                    f"{name} mixes text and numbers: row 0 is {labels[0]!r} and row {row} is "
                    f"{label!r}."
                )
        else:
            raise InputError(f"{name} has no usable label in row {row}: it is {label!r}.")
    return np.array(labels.tolist())
