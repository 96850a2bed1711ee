"""Files of named arrays: MATLAB's mat, and NumPy's npz and npy."""

import io
import math
import re
import struct
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.inputs import listing
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.warning import muted_libraries
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables import decoding
from expfam_cvx.io.tables.cells import Stored
from expfam_cvx.io.tables.table import EXACT_INTEGERS, Table, dense_bytes, option

_FEATURE_NAMES = ("x", "data", "features", "fea")
_LABEL_NAMES = ("y", "label", "labels", "target", "gnd", "t")
_HEADER_BYTES = 128
"""Of a mat file. The last two tell the byte order."""
_TAG_BYTES = 8
"""Each variable of a mat file starts with its type and its length."""
_COMPRESSED = 15
"""The type of a variable that is a zlib stream."""


def variables_table(source: str, data: bytes, format: str, chosen: Sequence[str] | None) -> Table:
    """Some of a file's arrays, side by side. A vector after a matrix holds the labels."""
    try:
        with muted_libraries():
            found = _mat_variables(source, data) if format == "mat" else _numpy_arrays(source, data)
            names = chosen or _usual_names(found)
            if format == "mat":
                _refuse_objects(source, found, names)
            names = names or _names_by_shape(source, found)
            if stray := [name for name in names if name not in found]:
                raise InputError(f"{source} has no {listing(stray)}. It has {listing([*found])}.")
            arrays = {name: found[name] for name in names}
    except InputError:
        raise
    except Exception as error:  # a damaged file can fail anywhere in these readers
        if "allow_pickle" in str(error):
            raise InputError(
                f"{source} holds pickled Python objects, which could run code and are never "
                "loaded. Save arrays of numbers or of text, as from array.astype(str)."
            ) from None
        raise InputError(f"{source} is not a readable {format} file ({error}).") from None
    table = _side_by_side(source, {name: _dense(source, name, it) for name, it in arrays.items()})
    only = _short(names[0]) if len(names) == 1 else None
    return replace(table, lacks_label=only in _FEATURE_NAMES and only != "data")


def _numpy_arrays(source: str, data: bytes) -> Mapping[str, Any]:
    loaded = np.load(io.BytesIO(data), allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return {"array": loaded}
    decoding.check_zipped_size(source, loaded.zip)
    if {"format", "shape", "data"} <= set(loaded):
        return {"array": scipy.sparse.load_npz(io.BytesIO(data))}
    return loaded


def _mat_variables(source: str, data: bytes) -> Mapping[str, Any]:
    _check_mat_sizes(source, data)
    loaded = scipy.io.loadmat(io.BytesIO(data))
    return dict(_flattened({name: it for name, it in loaded.items() if name[:2] != "__"}))


def _check_mat_sizes(source: str, data: bytes) -> None:
    """SciPy would unpack without a limit, and can crash on a variable that is cut short."""
    order = {b"IM": "<", b"MI": ">"}.get(data[_HEADER_BYTES - 2 : _HEADER_BYTES])
    if order is None:  # version 4, which is never compressed
        return
    at = _HEADER_BYTES
    size = 0
    while at + _TAG_BYTES <= len(data):
        kind, length = struct.unpack_from(f"{order}II", data, at)
        start = at + _TAG_BYTES
        at = start + length
        part = data[start:at]
        if kind == _COMPRESSED:
            part = zlib.decompressobj().decompress(part, decoding.MAX_BYTES + 1)
        size += len(part)
        decoding.check_size(f"{source}, unpacked,", size)
        if kind == _COMPRESSED:  # what was unpacked has a tag of its own
            length = _TAG_BYTES + struct.unpack_from(f"{order}II", part)[1]
        if len(part) < length:
            raise ValueError("a variable is incomplete")


def _flattened(variables: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A struct's fields go by `name.field`, and a cell array becomes an array of text."""
    for name, value in variables.items():
        cells = list(value.flat) if value.dtype == object else [value]
        if objects := [cell for cell in cells if isinstance(cell, scipy.io.matlab.MatlabOpaque)]:
            # SciPy files an object under "None", and keeps its own name in its first field.
            yield _field(objects[0], "s0") if name == "None" else name, objects[0]
        elif value.size == len(cells) == 1 and value.dtype == object:  # a cell around one array
            yield from _flattened({name: cells[0]})
        elif value.dtype.names and value.size == 1:
            yield from _flattened({f"{name}.{key}": value[key].item() for key in value.dtype.names})
        elif value.dtype == object and all(map(_is_one_value, cells)):
            texts = ["".join(map(str, np.ravel(cell))) for cell in cells]
            yield name, np.reshape(texts, value.shape)
        else:
            yield name, value


def _is_one_value(cell: Any) -> bool:
    """A text or a number, and no struct or further cell."""
    return bool(np.size(cell) <= 1 and cell.dtype.kind not in "OV")


def _field(unreadable: Any, *keys: str) -> str:
    """A field of a MATLAB object, under the first of these keys that SciPy's version uses."""
    value = unreadable[next(key for key in keys if key in unreadable.dtype.names)].item()
    return value.decode() if isinstance(value, bytes) else str(value)


def _refuse_objects(source: str, found: Mapping[str, Any], names: Sequence[str]) -> None:
    """SciPy reads no categorical, string or table, and any of them may hold the labels."""
    objects = {
        name: it for name, it in found.items() if isinstance(it, scipy.io.matlab.MatlabOpaque)
    }
    if objects and not (names and set(names) <= found.keys() - objects.keys()):
        name = next((name for name in names if name in objects), next(iter(objects)))
        raise InputError(
            f"{source}: {name} is a MATLAB {_field(objects[name], 's2', '_Class')}, which only "
            "MATLAB can read. Save cellstr(y) in place of categorical or string labels y, and a "
            f"table with writetable, as CSV. Or choose other arrays with {option('variables')}."
        )


def _short(name: str) -> str:
    """A variable's name without its struct's."""
    return name.rpartition(".")[2].lower()


def _usual_names(found: Mapping[str, Any]) -> list[str]:
    """X and y, if they go by their usual names."""
    features = [name for name in found if _short(name) in _FEATURE_NAMES]
    labels = [name for name in found if _short(name) in _LABEL_NAMES]
    if len(features) == len(labels) == 1:
        are_coordinates = features + labels in (["x", "y"], ["X", "Y"])
        if not are_coordinates or sum(n > 1 for n in found[features[0]].shape) > 1:
            return features + labels
    return []


def _names_by_shape(source: str, found: Mapping[str, Any]) -> list[str]:
    """The features and then the labels, if the arrays' shapes leave no doubt."""
    shapes = {name: found[name].shape for name in found}
    ranks = {name: sum(n > 1 for n in shape) for name, shape in shapes.items()}
    matrices = [name for name in shapes if ranks[name] > 1]
    vectors = sorted(
        (name for name in shapes if ranks[name] == 1), key=lambda name: _short(name) in _LABEL_NAMES
    )
    if len(matrices) == 1 and (not vectors or _may_be_labels(vectors, matrices[0], shapes)):
        return matrices + vectors
    if vectors and not matrices:
        return vectors
    if not shapes:
        raise InputError(
            f"{source} has no arrays. From MATLAB, save a table with writetable, as CSV."
        )
    sizes = [f"{name} ({' x '.join(map(str, shape)) or 1})" for name, shape in shapes.items()]
    raise InputError(
        f"{source} has these arrays: {listing(sizes)}. Name the features and then the labels "
        f"with {option('variables')}, as in X,y."
    )


def _may_be_labels(vectors: list[str], matrix: str, shapes: Mapping[str, tuple[int, ...]]) -> bool:
    """A vector as long as the matrix is wide names its columns, unless it is called y or so."""
    vector, *others = vectors
    if others or re.search("weight|^w$", _short(vector)):
        return False
    fits_rows = math.prod(shapes[vector]) == shapes[matrix][0]
    return fits_rows or bool(re.search("^y|label|target|class", _short(vector)))


def _dense(source: str, name: str, array: Any) -> Any:
    what = f"A dense copy of {name} in {source}"
    if array.ndim > 2:
        raise InputError(
            f"{source}: {name} has the shape {array.shape}. Reshape it to a row for each point."
        )
    rows, columns = (*array.shape, 1, 1)[:2]
    if not rows * columns:
        raise InputError(f"{source}: {name} has no data.")
    require_memory(dense_bytes(rows, columns), what, "Use fewer rows or features.")
    if scipy.sparse.issparse(array):
        if array.format in ("csr", "csc", "bsr"):  # SciPy trusts the indices that it is given
            try:
                array.check_format(full_check=True)
            except ValueError as error:
                raise InputError(f"{source}: {name} is damaged ({error}).") from None
        array = array.toarray()
    return array.reshape(rows, columns)


def _side_by_side(source: str, arrays: dict[str, Any]) -> Table:
    """The last array says how many points there are, and the others are turned to fit it."""
    *others, last = arrays
    if others and min(arrays[last].shape) > 1:
        raise InputError(
            f"{source}: {last} has the shape {arrays[last].shape}, but labels are one column. "
            f"Save one label for each row, or choose others with {option('variables')}."
        )
    count = arrays[last].size if others else len(arrays[last])
    names: list[str] = []
    columns = []
    for name, array in arrays.items():
        if count not in array.shape:
            raise InputError(
                f"{source}: {name} has the shape {array.shape}, but {last} has {count} values. "
                f"Choose arrays that belong together with {option('variables')}."
            )
        array = array if len(array) == count else array.T
        for field in array.dtype.names or [None]:
            block = array if field is None else array[field].reshape(count, -1)
            is_named = block.shape[1] == 1 and bool(field or others)
            for column in block.T:
                names.append(field or name if is_named else f"column {len(names) + 1}")
                columns.append(_cells(source, name, column))
    return Table(
        source,
        names,
        columns,
        range(1, count + 1),
        has_header=names[0] != "column 1",
        label_at=len(names) - 1 if others and names[0] == "column 1" else None,
        unit="row",
    )


def _cells(source: str, name: str, column: Any) -> Sequence[str] | Floats:
    kind = column.dtype.kind
    if kind == "U":
        code_points = np.frombuffer(column.tobytes(), f"{column.dtype.str[0]}u4")
        if code_points.max() > sys.maxunicode:
            raise InputError(f"{source}: {name} is damaged, since its text is not Unicode.")
    if kind in "USM":
        text = np.char.decode(column, "utf-8", "replace") if kind == "S" else column.astype(str)
        return [cell.strip() for cell in text.tolist()]
    if kind not in "biuf":
        raise InputError(f"{source}: {name} holds {column.dtype}, not real numbers or text.")
    values = column.astype(np.float64)
    is_rounded = kind != "f" and np.abs(values).max() >= EXACT_INTEGERS  # labels must stay distinct
    return list(map(Stored, column.tolist())) if is_rounded else values
