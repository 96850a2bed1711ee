"""LIBSVM's sparse format, which is also svmlight's."""

import io
import re

import numpy as np

from expfam_cvx._support.arrays import Floats
from expfam_cvx._support.limits import require_memory
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.numerals import is_number
from expfam_cvx.io.tables.table import Table, option

_PRINTED = 1e-5  # %g keeps six digits


def looks_like_libsvm(lines: list[str]) -> bool:
    """Whether the first line that holds more than a label goes on with index:value."""
    words = (line.partition("#")[0].split() for line in lines)
    first = next((line for line in words if len(line) > 1), ["", ""])
    return is_number(first[0]) and bool(re.fullmatch(r"(\d+|qid):[^:,;]+", first[1]))


def libsvm_table(source: str, lines: list[str], is_training: bool) -> Table:
    """The label, then a dense column `feature i` for each index: from 1, or from 0 if it occurs."""
    from sklearn.datasets import load_svmlight_file  # slow to import

    numbers = [at for at, line in enumerate(lines, 1) if line.partition("#")[0].strip()]
    if not numbers:
        raise InputError(f"{source} has no data.")
    text, reached = "".join(lines), 0
    if not is_training:  # a precomputed kernel's test rows need no serial number
        text = re.sub(r"(?<=\s)0:\?(?=\s)", "0:0", text)

    class Counting(io.BytesIO):
        """The reader's errors give no line, so note the one that it has reached."""

        def __next__(self) -> bytes:
            nonlocal reached
            reached += 1
            return super().__next__()

    try:
        X, y = load_svmlight_file(Counting(text.encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        if re.match(r"\s*\d+(,\d+)+\s", lines[reached - 1]):
            raise InputError(
                f"{source}, line {reached} has several labels, or a decimal comma. Multi-label "
                "files are not read: give each row one label."
            ) from None
        raise InputError(
            f"{source}, line {reached} is not a number followed by index:value pairs in rising "
            f"order ({str(error).rstrip('.')}). Correct it, or set {option('format')}."
        ) from None
    size = 32 * X.shape[1] * (X.shape[0] + 100)  # a column costs something even with few rows
    require_memory(size, f"A dense copy of {source}", "Use fewer rows or features.")
    dense = X.toarray()
    if is_training and _is_precomputed(dense):
        columns = {f"kernel {serial}": dense[:, serial] for serial in dense[:, 0].astype(int)}
    else:
        first = 0 if 0 in X.indices else 1
        columns = {f"feature {index}": dense[:, index] for index in range(first, X.shape[1])}
    found = (re.match(r"\s*\S+\s+qid:(\S+)", lines[at - 1]) for at in numbers)
    groups = [match[1] if match else "" for match in found]
    named: dict[str, Floats | list[str]] = {
        "label": y,
        **columns,
        **({"qid": groups} if any(groups) else {}),
    }
    return Table(source, list(named), list(named.values()), numbers, label_at=0, is_libsvm=True)


def _is_precomputed(X: Floats) -> bool:
    """Whether index 0 holds each row's serial number, which is its own index in every row.

    The rows may come in any order, and may be only some of those that the kernel covers.
    """
    serials = X[:, 0]
    if len(np.intersect1d(serials, np.arange(1, X.shape[1]))) < max(len(X), 2):
        return False
    gram = X[:, serials.astype(int)]
    is_symmetric = np.allclose(gram, gram.T, rtol=_PRINTED, atol=0) and gram.trace() > 0
    # A square one that is not symmetric is still meant as a kernel, which Problem will point out.
    return bool(is_symmetric or len(X) == X.shape[1] - 1 > 3)
