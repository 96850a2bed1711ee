"""LIBSVM's sparse format, which is also svmlight's."""

import operator
import re
from array import array

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.sparse import SparseRows, dense
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.cells import is_number
from expfam_cvx.io.tables.table import Block, Table, option

_LARGEST_INDEX = 2**31 - 1  # LIBSVM holds one in a C int
_PRINTED = 1e-5  # %g keeps six digits
_NAME_BYTES = 400  # the text, and its places in the lists and sets that check it
_SQUARE_BY_CHANCE = 3  # so few rows may have as many features, and count 1, 2, 3 in the first


def looks_like_libsvm(lines: list[str]) -> bool:
    """Whether the first line that holds more than a label holds index:value pairs."""
    rows = (line.partition("#")[0].split() for line in lines)
    first = next((words for words in rows if len(words) > 1 or ":" in "".join(words)), [""])
    pairs = first[1:2] if is_number(first[0]) else first
    return all(re.fullmatch(r"(\d+|qid):[^:,;]+", word) for word in pairs)


def libsvm_table(source: str, lines: list[str], skipped: int, is_training: bool) -> Table:
    """The label, and a sparse column `feature i` for each index: from 1, or from 0 if it occurs."""
    numbers = [at for at, line in enumerate(lines, 1) if line.partition("#")[0].strip()]
    if not numbers:
        raise InputError(f"{source} has no data.")
    bare = [at for at in numbers if re.match(r"\s*(\d+|qid):", lines[at - 1])]
    if bare:
        lines = _with_missing_labels(source, lines, bare, skipped)
    if not is_training:  # a precomputed kernel's test rows need no serial number
        lines = [re.sub(r"(?<=\s)0:\?(?=\s)", "0:0", it) if "?" in it else it for it in lines]
    X, y = _rows_and_labels(source, lines, numbers)
    what = f"A name for each of the {X.shape[1]:,} features of {source}"
    require_memory(_NAME_BYTES * X.shape[1], what, "Number them without gaps.")
    if is_training and _is_precomputed(X):
        serials = _serials(X).astype(int)
        block = Block([f"kernel {serial}" for serial in serials], X[:, serials])
    else:
        first = 0 if 0 in X.indices else 1
        block = Block([f"feature {index}" for index in range(first, X.shape[1])], X[:, first:])
    found = (re.match(r"\s*\S+\s+qid:(\S+)", lines[at - 1]) for at in numbers)
    groups = [match[1] if match else "" for match in found]
    columns: dict[str, Floats | list[str]] = {"label": y}
    if any(groups):
        columns["qid"] = groups
    return Table(
        source,
        list(columns),
        list(columns.values()),
        numbers,
        label_at=0,
        lacks_label=bare == numbers,
        is_libsvm=True,
        block=block,
    )


def _rows_and_labels(
    source: str, lines: list[str], numbers: list[int]
) -> tuple[SparseRows, Floats]:
    """Of the lines with these `numbers`. A column's place is its index."""
    labels = []
    indices = array("i")
    values = array("d")
    ends = [0]
    for at in numbers:
        try:
            label, *pairs = lines[at - 1].partition("#")[0].split()
            labels.append(float(label))
            its_indices, its_values = _entries(pairs)
        except ValueError as error:
            raise _bad_line(source, at, lines[at - 1], error) from None
        indices.fromlist(its_indices)
        values.fromlist(its_values)
        ends.append(len(values))
    columns = np.asarray(indices)
    shape = len(labels), int(columns.max(initial=0)) + 1
    starts = np.array(ends, dtype=columns.dtype)  # which `MAX_BYTES` cannot overflow
    return SparseRows((np.asarray(values), columns, starts), shape=shape), np.array(labels)


def _entries(pairs: list[str]) -> tuple[list[int], list[float]]:
    """The indices and the values of a line, without its qid."""
    if pairs and pairs[0].startswith("qid:"):
        pairs = pairs[1:]
    parts = [pair.partition(":") for pair in pairs]
    indices = [int(part[0]) for part in parts]
    if not all(map(operator.lt, [-1, *indices], [*indices, _LARGEST_INDEX + 1])):
        raise ValueError(f"each index must exceed the last, and be from 0 to {_LARGEST_INDEX}")
    return indices, [float(part[2]) for part in parts]


def _bad_line(source: str, at: int, line: str, error: ValueError) -> InputError:
    if re.match(r"\s*\d+(,\d+)+\s", line):
        return InputError(
            f"{source}, line {at} has several labels, or a decimal comma. Multi-label "
            "files are not read: give each row one label."
        )
    words = line.partition("#")[0].split()[1:]
    halves = (f"{word!r} is no pair" for word in words if not re.fullmatch("[^:]+:[^:]+", word))
    return InputError(
        f"{source}, line {at} is not a number followed by index:value pairs in rising "
        f"order ({next(halves, error)}). Correct it, or set {option('format')}."
    )


def _with_missing_labels(source: str, lines: list[str], bare: list[int], skipped: int) -> list[str]:
    """NaN in front of the `bare` lines, which start with a pair."""
    for at in range(skipped + 1, bare[-1]):
        if not lines[at - 1].strip():
            raise InputError(
                f"{source}, line {at} is blank, which among rows without labels may be a row of "
                "zeros. Delete it, or write 1:0 there."
            )
    starts = dict.fromkeys(bare, "nan ")
    return [starts.get(at, "") + line for at, line in enumerate(lines, 1)]


def _serials(X: SparseRows) -> Floats:
    return np.asarray(X[:, :1].toarray()[:, 0])


def _is_precomputed(X: SparseRows) -> bool:
    """Whether index 0 holds each row's serial number, which is its own index in every row.

    The rows may come in any order, and may be only some of those that the kernel covers.
    """
    serials = _serials(X)
    if len(np.intersect1d(serials, np.arange(1, X.shape[1]))) < max(len(X), 2):
        return False
    gram = dense(X[:, serials.astype(int)])
    is_symmetric = np.allclose(gram, gram.T, rtol=_PRINTED, atol=0) and gram.trace() > 0
    # A square one that is not symmetric is still meant as a kernel, which Problem will point out.
    return bool(is_symmetric or len(X) == X.shape[1] - 1 > _SQUARE_BY_CHANCE)
