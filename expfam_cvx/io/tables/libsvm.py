"""LIBSVM's sparse format, which is also svmlight's."""

import io
import re

from expfam_cvx._support.limits import require_memory
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.numerals import is_number
from expfam_cvx.io.tables.table import Table, option


def looks_like_libsvm(lines: list[str]) -> bool:
    """Whether the first line that holds more than a label goes on with index:value."""
    words = (line.partition("#")[0].split() for line in lines)
    first = next((line for line in words if len(line) > 1), ["", ""])
    return is_number(first[0]) and bool(re.fullmatch(r"(\d+|qid):[^:,;]+", first[1]))


def libsvm_table(source: str, lines: list[str]) -> Table:
    """The label, then a dense column `feature i` for each index: from 1, or from 0 if it occurs."""
    from sklearn.datasets import load_svmlight_file  # slow to import

    numbers = [at for at, line in enumerate(lines, 1) if line.partition("#")[0].strip()]
    if not numbers:
        raise InputError(f"{source} has no data.")
    reached = 0

    class Counting(io.BytesIO):
        """The reader's errors give no line, so note the one that it has reached."""

        def __next__(self) -> bytes:
            nonlocal reached
            reached += 1
            return super().__next__()

    try:
        X, y = load_svmlight_file(Counting("".join(lines).encode()), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{source}, line {reached} is not a number followed by index:value pairs in rising "
            f"order ({str(error).rstrip('.')}). Correct it, or set {option('format')}."
        ) from None
    size = 32 * X.shape[1] * (X.shape[0] + 100)  # a column costs something even with few rows
    require_memory(size, f"A dense copy of {source}", "Use fewer rows or features.")
    first = 0 if 0 in X.indices else 1
    names = ["label", *(f"feature {index}" for index in range(first, X.shape[1]))]
    return Table(source, names, [y, *X.toarray().T[first:]], numbers, label_at=0, is_libsvm=True)
