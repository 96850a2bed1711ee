"""Which rows are one student's, and which of those is the latest.

Rows are one student's only if something says so and nothing says otherwise. A doubt gets a note,
and both rows stay.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from expfam_cvx._support.inputs import listing
from expfam_cvx.errors import InputError
from expfam_cvx.io.exams.answer_columns import COLUMNS, ColumnRoles
from expfam_cvx.io.exams.answer_table import cell_at
from expfam_cvx.io.exams.timestamps import has_date, readings
from expfam_cvx.io.tables.headers import Row

SPARE_NUMBERS = 10
"""A form's numbers have gaps, where trial responses were deleted: so many, and one for each row."""

_NOBODY = {"anonymous", "unknown", "none", "n/a", "-", "?"}


@dataclass(frozen=True)
class Identity:
    """What one row says of its student. A blank cell is left out."""

    line: int
    name: tuple[str, ...]
    """Its words, sorted, since a student may give them in either order."""
    keys: dict[str, str]
    """By their headings: what belongs to one student, such as a number or an email."""
    hints: dict[str, str]
    """What mostly differs between two students of one name, and mostly not between two attempts."""


@dataclass(frozen=True)
class Likeness:
    """That a row has something of the row on an earlier `line`."""

    line: int
    same: str
    other: str | None
    """What differs, and so leaves a doubt."""

    @property
    def note(self) -> str:
        doubt = f", but not the same {self.other}" if self.other else ""
        return f"Line {self.line} has the same {self.same}{doubt}."


def counters(rows: Sequence[Row], roles: ColumnRoles) -> list[int]:
    """The columns headed "ID" that only number the rows, from about 1."""
    ids = (at for at in roles.who["id"] if at not in roles.students)
    return [at for at in ids if _is_running(rows, at, start=1)]


def _is_running(rows: Sequence[Row], at: int, start: int | None = None) -> bool:
    cells = [cell_at(row, at) for row in rows]
    if len(set(cells)) < len(cells) or not all(re.fullmatch(r"[1-9][0-9]{0,17}", c) for c in cells):
        return False
    numbers = list(map(int, cells))
    return max(numbers) - (start or min(numbers)) < 2 * len(rows) + SPARE_NUMBERS


def identities(
    rows: Sequence[Row], roles: ColumnRoles, variants: Sequence[int | None]
) -> Iterator[Identity]:
    names = roles.who["name"]
    keys = [[at] for at in roles.who["key"]]
    hints = []
    for at in sorted(set(roles.who["id"]) - set(counters(rows, roles))):
        cells = list(filter(None, (cell_at(row, at) for row in rows)))
        # No form pads its responses' numbers, or gives one twice.
        if len(set(cells)) < len(cells) or any(cell.startswith("0") for cell in cells):
            keys.append([at])
        else:
            hints.append(at)
    if roles.students and set(roles.students) <= set(names):  # an email still tells namesakes apart
        names = roles.students
        hints = []
    elif roles.students:
        names = []
        keys = [roles.students]
    for row, variant in zip(rows, variants, strict=True):
        name = unicodedata.normalize("NFKC", _text(row, names)).replace(",", " ").split()
        found = {" and ".join(roles.headings[at] for at in key): _text(row, key) for key in keys}
        others = {roles.headings[at]: _text(row, [at]) for at in hints}
        yield Identity(
            row.line,
            tuple(sorted(name)),
            {heading: text.lstrip("0") or text for heading, text in found.items() if text},
            others | {"variant": str(variant)},
        )


def _text(row: Row, columns: Sequence[int]) -> str:
    cells = (cell_at(row, at).casefold() for at in columns)
    return " ".join(cell for cell in cells if cell and cell not in _NOBODY)


def students(rows: Sequence[Identity]) -> tuple[dict[int, int], dict[int, Likeness]]:
    """By each row's line: the first line of its student, and its likeness to an earlier row."""
    firsts: dict[int, int] = {}
    likenesses = {}
    groups: dict[int, list[Identity]] = defaultdict(list)
    having: dict[object, dict[int, None]] = defaultdict(dict)
    for row in rows:
        signs = [*row.keys.items(), *filter(None, [row.name])]
        candidates = sorted({first for sign in signs for first in having[sign]})
        found = list(filter(None, (_likeness(groups[first], row) for first in candidates)))
        sure = [each for each in found if not each.other]
        if found:
            likenesses[row.line] = (sure or found)[0]
        first = firsts[row.line] = firsts[sure[0].line] if sure else row.line
        groups[first].append(row)
        for sign in signs:
            having[sign][first] = None
    return firsts, likenesses


def _likeness(group: Sequence[Identity], row: Identity) -> Likeness | None:
    """To the rows of one student, of which the first has the name and any may have a key."""
    first = group[0]
    keys = {heading: key for each in group for heading, key in each.keys.items()}
    shared = [heading for heading in row.keys if keys.get(heading) == row.keys[heading]]
    unlike = [heading for heading in row.keys if heading in keys and heading not in shared]
    is_namesake = first.name == row.name
    if shared:
        if first.name and row.name and set(first.name).isdisjoint(row.name):
            unlike.append("name")
        same = "name" if is_namesake and (row.name or not unlike) else shared[0]
        return Likeness(first.line, same, next(iter(unlike), None))
    if unlike:
        return None
    hints = [heading for heading in row.hints if row.hints[heading] != first.hints[heading]]
    return Likeness(first.line, "name", next(iter([*keys, *row.keys, *hints]), None))


def latest(
    source: str, attempts: Sequence[Row], rows: Sequence[Row], roles: ColumnRoles
) -> tuple[Row, str]:
    """The latest of one student's attempts, and the heading of the column that says so."""
    lines = listing([row.line for row in attempts])
    fault = "nothing in the file says which is the latest"
    for clocks in _clocks(rows, roles):
        heading = roles.headings[clocks[0]]
        orders = [
            readings([cell_at(row, at) for row in attempts], [cell_at(row, at) for row in rows])
            for at in clocks
        ]
        lasts = {_largest(times) for each in orders for times in each}
        if not all(orders) or len(lasts) > 1:
            times = listing([f"{cell_at(row, at)!r:.40}" for at in clocks for row in attempts])
            why = "can be put in more than one order" if all(orders) else "cannot be read"
            fault = f"their times, {times}, {why}"
            break
        attempts = [attempts[at] for at in lasts.pop()]
        if len(attempts) == 1:
            return attempts[0], heading
    raise InputError(
        f"{source}: lines {lines} are one student's, but {fault}. Write the times like "
        f'2026-05-31 09:20, or name their column with {COLUMNS}, as in "time=Sent". '
        'If later rows are later attempts, use keep="last" (--keep last).'
    )


def _largest(times: list[float]) -> tuple[int, ...]:
    return tuple(at for at, time in enumerate(times) if time == max(times))


def _clocks(rows: Sequence[Row], roles: ColumnRoles) -> Iterator[list[int]]:
    """Columns that must agree, the best first. The next is asked only about a tie."""
    who = roles.who

    def filled(columns: Sequence[int], test: str = r"\d") -> list[int]:
        return [at for at in columns if any(re.search(test, cell_at(row, at)) for row in rows)]

    dated = [at for at in who["time"] if any(has_date(cell_at(row, at)) for row in rows)]
    clocks = [at for at in filled(who["time"], r"\d:\d\d") if at not in dated]  # with no date
    numbered = [at for at in (*who["response"], *who["id"]) if _is_running(rows, at)]
    ends = filled(who["end"])
    ranked = [ends, dated, clocks, filled(who["start"]), filled(who["attempt"]), numbered]
    return filter(None, [[at] for at in roles.times] or ranked)
