"""Which column is the label, and warnings about columns that seem to be in the wrong role."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from expfam_cvx._support.arrays import Floats, Labels
from expfam_cvx._support.inputs import listing
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.missing import is_missing_number
from expfam_cvx.io.tables.numerals import is_number, to_number
from expfam_cvx.io.tables.table import Column, Table, option
from expfam_cvx.problem.preprocessing import category_of

_LABEL = re.compile(
    r"(class |target )?(label|class|target|y|outcome|response|diagnosis|species|survived)s?"
)
_SPLIT = re.compile(r"(is )?(train|test|training|split|fold)( set)?")
_ID = re.compile(r"(.* )?([pqu]?id|identifier|uuid)( .*)?")
_KEY = re.compile(
    r"(.* )?(idx|no|nr|nbr|num|number|key|code)|(row |sample )?index|row ?(names?|num)?"
    r"|(pat|patient|subj|subject|participant|person|student|customer|user|case|sample|record|row)"
    r"(id|no)?|obs|observation|serial|instance|name|mrn|seqn|unnamed 0|"
)
"""Names that an identifier often has, but so may a measurement."""

ENOUGH_ROWS = 8
"""Fewer are a hand-made example, whose few values show nothing."""
FEW_CLASSES = 10
_CODE_DIGITS = 6  # from here on, whole numbers look like codes more than like measurements
NEARLY_ALL = 0.9
"""The share of rows with a value of their own in an identifier: some subjects come twice."""


def last_column(table: Table, free: list[int], features: list[int]) -> int:
    """The default label."""
    if not free or free[-1] in features:
        raise InputError(
            f"The last column of {table.source} has another use, so it cannot be the label. "
            f"Name the column of labels with {option('label')}."
        )
    return free[-1]


def rival_label(default: Column, others: Sequence[int], regression: bool) -> str | None:
    """The name of a column that looks more like the label than the default one does."""
    table, label = default
    if _LABEL.fullmatch(_words(default.name)):
        return None
    if named := [at for at in others if _is_called_label(table, at)]:
        return table.names[named[0]]
    if regression or not others or len(table.lines) < ENOUGH_ROWS:
        return None
    kinds = _distinct(table, label)
    is_measurement = all(map(is_number, kinds))
    # Files that do not end with the label begin with it, at most after an identifier.
    for at in others[:2]:
        count = len(classes := _distinct(table, at))
        if 2 <= count <= len(table.lines) / 2 and not any(map(_is_fraction, classes)):
            is_sorted = _runs(table, at) == count and _runs(table, label) > len(kinds)
            is_richer = len(kinds) > 2 * count and (len(kinds) > FEW_CLASSES or is_sorted)
            if is_measurement and (is_richer or len(kinds) == 1 or any(map(_is_fraction, kinds))):
                return table.names[at]
        if count < NEARLY_ALL * len(table.lines):
            break
    return None


def warn_of_label(label: Column, y: Labels, rival: str | None, is_default: bool) -> None:
    """One warning, with all that speaks against this label."""
    name, count, doubts = label.name, len(np.unique(y)), []
    if rival is not None:
        doubts.append(f"is the last column, {name!r}, and not {rival!r}")
    if y.dtype.kind != "f" and len(y) >= ENOUGH_ROWS and count > len(y) / 2:
        doubts.append(f"has {count:,} classes in {len(y):,} rows")
    if is_default and _SPLIT.fullmatch(_words(name)):
        doubts.append("seems to mark training and test rows")
    if doubts:
        subject = "the label" if rival else f"the label {name!r}"
        warn(
            f"{label.table.source}: {subject} {'. It '.join(doubts)}. "
            f"Say which column is meant with {option('label')}."
        )


def warn_of_labels_as_features(table: Table, chosen: list[int]) -> None:
    for at in chosen:
        if _is_called_label(table, at):
            _warn_of_feature(table.source, table.names[at], "a label")


def warn_of_identifiers(table: Table, cells: Mapping[str, Floats | list[str]]) -> None:
    for name, values in cells.items():
        if likeness := _identifier(name, values, table, len(cells) == 1):
            _warn_of_feature(table.source, name, likeness)


def warn_of_groups(table: Table) -> None:
    groups = sorted(_distinct(table, table.find("qid")), key=lambda group: (len(group), group))
    warn(
        f"{table.source}: the groups in 'qid' ({listing(groups, 4)}) are not used. All rows form "
        "one set and each label is a class, even under the ranking objective, which ranks the "
        f"classes of one row. To accept this, name qid in {option('ignore')}."
    )


def _identifier(name: str, values: Floats | list[str], table: Table, is_alone: bool) -> str:
    """What kind of identifier a feature looks like, if any."""
    rows, words = len(values), _words(name)
    if rows < 4:
        return ""
    if isinstance(values, list):
        is_own = rows >= ENOUGH_ROWS and len(set(values)) >= NEARLY_ALL * rows
        return "an identifier, with a category for nearly every row" * is_own
    # R and pandas give their row numbers a blank name.
    is_blank = table.has_header and name == "column 1"
    is_key = is_blank or bool(_ID.fullmatch(words) or _KEY.fullmatch(words))
    is_example = is_alone or rows < ENOUGH_ROWS  # where 1, 2, 3 are just the points
    if (is_example and not is_key) or (values != np.round(values)).any():
        return ""
    steps, count = np.diff(values), len(np.unique(values))
    is_rising, is_long = bool((steps > 0).all()), rows >= 2 * ENOUGH_ROWS
    if (steps == 1).all() or (is_rising and rows >= ENOUGH_ROWS and np.mean(steps == 1) >= 0.75):
        return "a row number"
    if count < NEARLY_ALL * rows:
        return "an identifier" * (count > 2 and bool(_ID.fullmatch(words)))
    digits = {len(f"{end:.0f}") for end in (values.min(), values.max())}
    is_even = len(digits) == 1 and bool(values.min() > 0 and (values % 10).any())
    is_shuffled = count == rows >= NEARLY_ALL * (float(np.ptp(values)) + 1)
    is_code = is_shuffled or (is_even and max(digits) > _CODE_DIGITS)
    if name == table.names[0]:  # where identifiers usually are, less will do
        signs = is_even, max(digits) >= _CODE_DIGITS
        is_code |= is_rising or (all(signs) if table.has_header else any(signs))
    is_key |= words == "x" and is_rising  # read.csv calls the blank name X
    return "an identifier or a row number" * (is_key or (is_long and is_code))


def _warn_of_feature(source: str, name: str, likeness: str) -> None:
    warn(
        f"{source}: {name!r} looks like {likeness}, but is used as a feature. "
        f"Leave it out with {option('ignore')}, or list it in {option('features')}."
    )


def _is_called_label(table: Table, at: int) -> bool:
    """After x, y is a coordinate, unless it has just two values."""
    words = _words(table.names[at])
    if words == "y" and at and _words(table.names[at - 1]) == "x":
        return len(table.lines) >= ENOUGH_ROWS and len(_distinct(table, at)) == 2
    return bool(_LABEL.fullmatch(words))


def _words(name: str) -> str:
    """PatientID, patient_id and patient.id are all "patient id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def _distinct(table: Table, at: int) -> set[str]:
    kinds = map(category_of, set(table.columns[at]))
    return {kind for kind in kinds if kind == "-" or not is_missing_number(kind)}


def _runs(table: Table, at: int) -> int:
    cells = np.asarray(table.columns[at])
    return 1 + int(np.sum(cells[1:] != cells[:-1]))


def _is_fraction(cell: str) -> bool:
    return to_number(cell.replace(",", "."), ".") % 1 > 0
