"""Columns that seem to be in the wrong role.

Only a sure identifier is left out. Any other sign leads to a refusal that names the option which
settles it, so a sign never decides what the data are.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from expfam_cvx._support.arrays import Floats, Labels
from expfam_cvx._support.inputs import listing
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.missing import is_missing_number
from expfam_cvx.io.tables.numerals import BITS, is_number, to_number
from expfam_cvx.io.tables.table import (
    ALL_OTHERS,
    ENOUGH_ROWS,
    REAL_TARGETS,
    SAMPLE,
    Column,
    Table,
    option,
)
from expfam_cvx.problem.preprocessing import category_of

# These match the `_words` of a heading.
_LABEL = re.compile(
    r"(class |target |true )?(label|target|outcome)s?( ?\d| [ab]| id| code| names?| encoded)?"
)
_LABEL_OR_FEATURE = re.compile(r"(target )?(class(es)?|y|responses?|diagnosis|species|survived)")
_SPLIT = re.compile(r"(is )?(train|split|fold)( set)?|is (test|training)|(test|training) set")
_SUBJECT = r"pat|patient|subj|subject|participant|person|student|customer|user|case|sample|record"
_ROW_NAME = re.compile(r"|row ?names?|unnamed 0( 1)?")  # as R and pandas head them
_ID = re.compile(rf"(.* )?(id|identifier|uuid|guid)|id .*|({_SUBJECT}|row)id")
_KEY = re.compile(
    r"(.* )?([pqu]id|idx|no|nr|nbr|num|number|key|code)|(row |sample )?index|row ?(num)?"
    rf"|({_SUBJECT})(no)?|obs|observation|serial|instance|name|mrn|seqn"
)
"""Names that an identifier often has, but so may a measurement."""
_AXIS = re.compile(r"[xyzt] ?\d?|(.* )?(time|year|quarter|month|week|day|hour|age|dose)s?( .*)?")
"""Names of measurements that are often taken at 1, 2, 3 and so on."""

FEW_CLASSES = 10
HAND_MADE = 16
"""Up to so many rows, a column that counts them or repeats the label may be so by design."""
NEARLY_ALL = 0.9
"""The share of rows with a value of their own in an identifier: some subjects come twice."""
_CODE_DIGITS = 6  # from here on, whole numbers look like codes more than like measurements

Feature = Floats | list[str]


def sure_identifiers(table: Table, candidates: Sequence[int]) -> list[int]:
    """The columns whose heading and cells both say that they only name the rows."""
    found = []
    for at in candidates:
        words = _heading(table, at)
        if _ID.fullmatch(words) or (_ROW_NAME.fullmatch(words) and at <= 1):
            kinds = _kinds(table, at)
            if len(kinds) == len(table.lines) > 1 and not any(map(_is_fraction, kinds)):
                found.append(at)
    for at in found:
        warn(
            f"{table.source}: {table.names[at]!r} only names the rows, so it is left out. "
            f"If it is a feature, list it in {option('features')}."
        )
    return found


def require_likely_label(table: Table, last: int, others: Sequence[int], regression: bool) -> None:
    """Refuse to take the last column for the label if something speaks against that."""
    doubts = []
    if not _is_called_label(table, last):
        rival = _rival(table, last, others, regression)
        if rival is not None:
            doubts.append(f"{table.names[rival]!r} looks more like one")
    if doubt := _doubt_of_label(table, last, others, regression):
        doubts.append(doubt)
    if doubts:
        is_measurement = not regression and _is_measurement(_kinds(table, last))
        raise InputError(
            f"{table.source}: the last column, {table.names[last]!r}, may not be the label, since "
            f"{' and '.join(doubts)}. Say which column is meant with {option('label')}."
            + (f" {REAL_TARGETS}" if is_measurement else "")
        )


def remark_on_classes(label: Column, y: Labels) -> None:
    """The user has named the label, but may have meant it as a regression's target."""
    count = len(np.unique(y))
    if len(y) >= ENOUGH_ROWS and count > len(y) / 2:
        warn(f"{label.name!r} has {count:,} classes in {len(y):,} rows. {REAL_TARGETS}")


def require_likely_features(
    table: Table, features: Mapping[int, Feature], label: Column | None, y: Labels | None
) -> None:
    """Refuse the features that look like something else, all in one message."""
    doubts = {
        at: _second_label(table, at, values, label, y) or _identifier(table, at, values)
        for at, values in features.items()
    }
    if said := [f"{table.names[at]!r} looks like {kind}" for at, kind in doubts.items() if kind]:
        raise InputError(
            f"{table.source}: {listing(said)}. Leave such columns out with {option('ignore')}. "
            f"If they are features, list them in {option('features')}, or set it to {ALL_OTHERS}."
        )


def _rival(table: Table, last: int, others: Sequence[int], regression: bool) -> int | None:
    """A column that looks more like the label than the last one does."""
    if named := [at for at in others if _is_called_label(table, at)]:
        return named[0]
    rows, kinds = len(table.lines), _kinds(table, last)
    if regression or rows < ENOUGH_ROWS or not all(map(is_number, kinds)):
        return None
    # Files that do not end with the label begin with it, at most after an identifier.
    for at in others[:2]:
        classes = _kinds(table, at)
        if 2 <= len(classes) <= rows / 2 and not any(map(_is_fraction, classes)):
            is_sorted = _runs(table, at) == len(classes) and _runs(table, last) > len(kinds)
            is_richer = len(kinds) > 2 * len(classes) and (len(kinds) > FEW_CLASSES or is_sorted)
            if is_richer or len(kinds) == 1 or any(map(_is_fraction, kinds)):
                return at
        if len(classes) < NEARLY_ALL * rows:
            break
    return None


def _doubt_of_label(table: Table, last: int, others: Sequence[int], regression: bool) -> str | None:
    rows, words = len(table.lines), _heading(table, last)
    if _SPLIT.fullmatch(words):
        return "it seems to mark training and test rows"
    if _ID.fullmatch(words) and len(_kinds(table, last)) >= NEARLY_ALL * rows:
        return "it looks like an identifier"
    if regression or rows < ENOUGH_ROWS:
        return None
    kinds = _kinds(table, last)
    if any(map(_is_fraction, kinds)):
        return None  # such labels are refused with their place
    if len(kinds) > rows / 2 or (_is_measurement(kinds) and not _is_called_label(table, last)):
        return f"it has {len(kinds):,} classes in {rows:,} rows"
    if len(kinds) == 2 and (group := _one_hot_group(table, last, others)):
        return f"it is one category of several, with {listing([table.names[at] for at in group])}"
    return None


def _is_measurement(kinds: Counter[str]) -> bool:
    """Many numbers, of which some occur only once."""
    return len(kinds) > FEW_CLASSES and min(kinds.values()) == 1 and all(map(is_number, kinds))


def _one_hot_group(table: Table, last: int, others: Sequence[int]) -> list[int]:
    """The 0/1 columns just before the last, if with it they have exactly one 1 in each row."""
    total = _bits(table, last)
    for count, at in enumerate(reversed(others), 1):
        total = total + _bits(table, at)
        if not (total <= 1).all():
            break
        if total.all() and len(total) > HAND_MADE:
            return list(others[-count:])
    return []


def _second_label(
    table: Table, at: int, values: Feature, label: Column | None, y: Labels | None
) -> str | None:
    words = _heading(table, at)
    if _SPLIT.fullmatch(words):
        return "a mark of training and test rows"
    if label is None or y is None:
        return "a label" if _is_called_label(table, at) else None
    if _LABEL.fullmatch(words):
        return "a second label"
    if y.dtype.kind == "f" or len(y) < ENOUGH_ROWS:
        return None
    is_namesake = set(_words(label.name).split()) < set(words.split())  # kind and kind_code
    is_alone = len(table.names) <= 2
    if is_alone or not (is_namesake or len(y) > HAND_MADE):
        return None
    cells = np.asarray(values)
    is_coarser = _determines(y, cells) and (cells != cells[0]).any()
    if not (is_coarser or is_namesake):
        return None
    is_finer = _determines(cells, y) and 2 * len(np.unique(cells)) <= len(y)
    if (is_coarser and is_finer) or (is_namesake and (is_coarser or is_finer)):
        return f"a second label, since it goes with {label.name!r} in every row"
    return None


def _determines(cause: Labels, effect: Labels) -> bool:
    """Whether rows that agree in `cause` agree in `effect`."""
    for rows in (slice(SAMPLE), slice(None)):  # nearly every column fails on its first rows
        _, first, own = np.unique(cause[rows], return_index=True, return_inverse=True)
        if (effect[first][own] != effect[rows]).any():
            return False
    return True


def _identifier(table: Table, at: int, values: Feature) -> str | None:
    """What kind of identifier a feature looks like, if any."""
    rows, words = len(values), _heading(table, at)
    if _ROW_NAME.fullmatch(words) and at == 0:
        return "the rows' names"
    if not isinstance(values, list) and (values != np.round(values)).any():
        return None
    count = len(np.unique(values))
    if _ID.fullmatch(words) and count > 2:
        return "an identifier"
    if count < NEARLY_ALL * rows or rows < 4:
        return None
    if isinstance(values, list):
        return "an identifier, with a category for nearly every row" if rows > HAND_MADE else None
    if _KEY.fullmatch(words) and (rows >= ENOUGH_ROWS or _counts_rows(values)):
        return "an identifier or a row number"
    # R's read.csv calls the blank heading X, which is an axis only beside a Y.
    is_from_r = table.names[at] == "X" and "Y" not in table.names
    is_alone = len(table.names) <= 2
    if rows <= HAND_MADE or is_alone or (_AXIS.fullmatch(words) and not is_from_r):
        return None
    if _counts_rows(values):
        return "a row number"
    return "an identifier" if _is_code(values, at == 0, table.has_header) else None


def _counts_rows(values: Floats) -> bool:
    """Whether whole numbers follow each other with few gaps, in whatever order they stand."""
    steps = np.diff(np.sort(values))
    return bool(steps.all() and np.mean(steps == 1) >= NEARLY_ALL)


def _is_code(values: Floats, is_first: bool, has_header: bool) -> bool:
    """Whether whole numbers are long or all of one length. Fewer signs do where ids are usual."""
    if values.min() <= 0 or not (values % 10).any():
        return False
    digits = len(f"{values.max():.0f}")
    is_even = len(f"{values.min():.0f}") == digits
    if is_first and not has_header:
        return is_even or digits >= _CODE_DIGITS or bool((np.diff(values) > 0).all())
    return is_even and digits >= _CODE_DIGITS + (not is_first)


def _is_called_label(table: Table, at: int) -> bool:
    """After x, y is a coordinate, unless it has just two values."""
    words = _heading(table, at)
    if words == "y" and at and _heading(table, at - 1) == "x" and at < len(table.names) - 1:
        return len(table.lines) >= ENOUGH_ROWS and len(_kinds(table, at)) == 2
    return bool(_LABEL.fullmatch(words) or _LABEL_OR_FEATURE.fullmatch(words))


def _heading(table: Table, at: int) -> str:
    """The words of a column's heading, of which a blank one has none."""
    is_blank = table.has_header and table.names[at] == f"column {at + 1}"
    return "" if is_blank else _words(table.names[at])


def _words(name: str) -> str:
    """PatientID, patient_id and patient.id are all "patient id"."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).casefold()


def _kinds(table: Table, at: int) -> Counter[str]:
    """How often each value that is not missing occurs."""
    kinds: Counter[str] = Counter()
    for cell, count in Counter(table.columns[at]).items():
        if (kind := category_of(cell)) == "-" or not is_missing_number(kind):
            kinds[kind] += count
    return kinds


def _bits(table: Table, at: int) -> Floats:
    """A column as 0 and 1, with NaN for any other cell."""
    return np.array([BITS.get(category_of(cell).casefold(), np.nan) for cell in table.columns[at]])


def _runs(table: Table, at: int) -> int:
    cells = np.asarray(table.columns[at])
    return 1 + int(np.sum(cells[1:] != cells[:-1]))


def _is_fraction(cell: str) -> bool:
    return to_number(cell.replace(",", "."), ".") % 1 > 0
