"""Weka's ARFF, dense or sparse."""

import csv
import re
from collections.abc import Iterator

import numpy as np

from expfam_cvx._support.limits import require_memory
from expfam_cvx.errors import InputError, TooLargeError
from expfam_cvx.io.tables.table import Table, option

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.I)


def looks_like_arff(lines: list[str]) -> bool:
    """Whether the first line that is no comment names a relation."""
    filled = (line for line in map(str.strip, lines) if line and not line.startswith("%"))
    return bool(re.match(r"@relation\s", next(filled, ""), re.I))


def arff_table(source: str, lines: list[str]) -> Table:
    """A column for each attribute. The file itself says which are nominal."""
    # SciPy's reader takes no strings, accents or sparse rows, and drops a long row's last cells.
    from sklearn.externals import _arff  # slow to import

    names: list[str] = []
    reached = 0

    def counted() -> Iterator[str]:
        nonlocal reached
        for line in lines:
            reached += 1
            yield _plainly(line.strip(), names)

    try:
        found = _arff.load(counted(), return_type=_arff.DENSE_GEN)
        size = 64 * len(names) * (len(lines) - reached)
        require_memory(size, f"A dense copy of {source}", "Use fewer rows or attributes.")
        rows = [(reached, *row) for row in found["data"]]
    except TooLargeError:
        raise
    except (_arff.ArffException, ValueError, IndexError, csv.Error) as error:
        faults = {
            _arff.BadDataFormat: f"does not have {len(names)} values",
            _arff.BadNominalValue: "has a value that its attribute does not list",
            _arff.BadNumericalValue: "has text in a numeric attribute",
            _arff.BadAttributeType: "has a type other than numeric, nominal, string or date",
        }
        fault = faults.get(type(error), "is not valid ARFF, or the file ends before @data")
        shown = "".join(lines[reached - 1 : reached]).strip()
        advice = "Correct it."
        if re.search(r",\s*\{[\d.]+\}$", shown):
            fault = "ends with a weight in braces, which is not read"
            advice = f"Make the weights an attribute, and name it in {option('weight')}."
        raise InputError(f"{source}, line {reached} {fault}: {shown[:60]!r}. {advice}") from None
    if not rows:
        raise InputError(f"{source} has no data.")
    numbers, *by_attribute = zip(*rows, strict=True)
    kinds = [kind for _, kind in found["attributes"]]
    columns = [
        np.array(cells, dtype=np.float64) if kind == "REAL" else [cell or "" for cell in cells]
        for kind, cells in zip(kinds, by_attribute, strict=True)
    ]
    nominal = [at for at, kind in enumerate(kinds) if isinstance(kind, list)]
    return Table(source, names, columns, numbers, nominal=nominal)


def _plainly(line: str, names: list[str]) -> str:
    """A line in the few spellings that the library reads rightly. It would round an `integer`."""
    if "%" in line:  # a comment may follow anything
        line = re.sub(rf"({_QUOTED})|(?<=[\s}}])%.*", r"\1", line).rstrip()
    if not line.startswith("@"):
        if "," in line or line.startswith(("{", "%")):
            return line.removesuffix(",") if line.count(",") >= len(names) else line
        return ",".join(re.findall(rf"{_QUOTED}|\S+", line))
    if attribute := _ATTRIBUTE.match(line):
        name, kind = attribute.groups()
        names.append(re.sub(r"\\(.)", r"\1", name[1:-1]) if name[0] in "'\"" else name)
        kind = re.sub(r"(?i)^(numeric|real|integer)\b.*", "REAL", kind)
        kind = re.sub(r"(?i)^(string|date)\b.*", "STRING", kind)
        return f"@attribute a{len(names)} {kind}"
    return "@relation r" if line.lower().startswith("@relation") else line
