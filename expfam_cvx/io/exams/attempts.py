"""Which rows are one student's, and which of those is the latest.

Rows are one student's only if they share a name or a key, and nothing that may identify a student
tells them apart. A doubt gets a note, and both rows stay.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from expfam_cvx._support.inputs import listing
from expfam_cvx.errors import InputError
from expfam_cvx.io.exams.answer_columns import COLUMNS, ColumnRoles
from expfam_cvx.io.exams.answer_table import cell_at
from expfam_cvx.io.exams.part_names import plain_words
from expfam_cvx.io.exams.timestamps import has_date, readings
from expfam_cvx.io.tables.headers import Row

SPARE_NUMBERS = 10
"""A form's numbers have gaps, where trial responses were deleted: so many, and one for each row."""

_NOBODY = re.compile(r"anonymous|unknown|none|n a|0*")
"""In `plain_words`, which leaves nothing of a dash."""
_CODE = re.compile(r"[\d@]")
"""What a number or an email has, and a name or an excuse has not."""


@dataclass(frozen=True)
class Identity:
    """What one row says of its student."""

    line: int
    name: str
    """Its words, sorted and without accents, by which a likeness is found."""
    keys: dict[str, str]
    """By their headings, likewise without leading zeros: what belongs to one student, if given."""
    traits: tuple[tuple[str, str], ...]
    """All that must be equal in two rows of one student, each after what a note calls it."""


@dataclass(frozen=True)
class Likeness:
    """That a row has something of the row on an earlier `line`."""

    line: int
    same: str
    other: str | None
    """What differs, and so leaves a doubt."""

    @property
    def note(self) -> str:
        doubt = "written differently" if self.other == self.same else f"not the same {self.other}"
        words = f"{self.same}, but {doubt}" if self.other else self.same
        return f"Line {self.line} has the same {words.removesuffix('.')}."


def counters(rows: Sequence[Row], roles: ColumnRoles) -> list[int]:
    """The columns headed like "ID" that only number the rows, from about 1."""
    ids = (at for at in (*roles.who["id"], *roles.who["number"]) if at not in roles.students)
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
    """Under a key, a student may give another variant, and drop the accents of their name.

    An ID that may number the responses counts too, unless both a name and a key say who it is.
    """
    ids = [at for at in roles.who["id"] if not _may_number_responses(rows, at)]
    keys = [[at] for at in (*roles.who["key"], *ids) if at not in roles.students]
    names = roles.who["name"]
    hints = sorted({*roles.who["id"], *roles.who["number"]} - {*ids, *counters(rows, roles)})
    has_chosen_key = not set(roles.students).isdisjoint(roles.who["key"]) or any(
        _CODE.search(_text(row, roles.students)) for row in rows
    )
    if has_chosen_key:
        keys.append(roles.students)
    else:
        names = sorted({*names, *roles.students})
    for row, variant in zip(rows, variants, strict=True):
        found = [(" and ".join(map(roles.title, key)), _text(row, key)) for key in keys]
        signs = {title: text.lstrip("0") for title, text in found if _is_key(title, text)}
        name = "\n".join(_text(row, [at]) for at in names)
        bare = re.sub(r"[\u0300-\u036f]", "", name)
        words = sorted(bare.replace(",", " ").split())
        if signs:
            traits = [("name", bare.replace(" ", "")), *found]
        else:
            traits = [("name", name), *found, ("variant", str(variant))]
        others = roles.others if signs and words else [*roles.others, *hints]
        if not (signs and has_chosen_key and _text(row, roles.students)):
            traits += [(roles.title(at), _text(row, [at])) for at in others]
        yield Identity(row.line, " ".join(words), signs, tuple(traits))


def _may_number_responses(rows: Sequence[Row], at: int) -> bool:
    """No form pads its responses' numbers, or gives one twice."""
    cells = list(filter(None, (cell_at(row, at) for row in rows)))
    return len(set(cells)) == len(cells) and not any(cell.startswith("0") for cell in cells)


def _is_key(heading: str, text: str) -> bool:
    """Two students may both write "forgot". Only a username may be just letters."""
    is_username = re.search(r"user|login|net ?id|^id$", plain_words(heading))
    return bool(text and (is_username or _CODE.search(text)))


def _text(row: Row, columns: Sequence[int]) -> str:
    """In lower case and single spaces, with each accent apart from its letter."""
    cells = (cell_at(row, at) for at in columns)
    text = " ".join(cell for cell in cells if not _NOBODY.fullmatch(plain_words(cell)))
    return " ".join(unicodedata.normalize("NFKD", text).casefold().split())


def students(rows: Sequence[Identity]) -> tuple[dict[int, int], dict[int, Likeness]]:
    """By each row's line: the first line of its student, and its likeness to an earlier row."""
    firsts = {}
    likenesses = {}
    known: dict[object, Identity] = {}
    having: dict[object, list[Identity]] = defaultdict(list)
    for row in rows:
        signs = [*row.keys.items(), *filter(None, [row.name])]
        first = known.setdefault(row.traits, row) if signs else row
        firsts[row.line] = first.line
        earlier = [first]
        if first is row:
            earlier = [each for sign in signs for each in having[sign]]
            for sign in signs:
                having[sign].append(row)
        if likeness := next(filter(None, (_likeness(each, row) for each in earlier)), None):
            likenesses[row.line] = likeness
    return firsts, likenesses


def _likeness(first: Identity, row: Identity) -> Likeness | None:
    """None for namesakes who have each a key of their own."""
    both = [heading for heading in row.keys if heading in first.keys]
    shared = [heading for heading in both if row.keys[heading] == first.keys[heading]]
    if both and not shared:
        return None
    same = "name" if row.name and row.name == first.name else shared[0]
    lone = [heading for heading in first.keys | row.keys if heading not in both]
    pairs = zip_longest(row.traits, first.traits)
    unlike = [(own or other)[0] for own, other in pairs if own != other]
    return Likeness(first.line, same, next(iter(lone + unlike), None))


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
    serial = [*who["response"], *who["number"], *who["id"]]
    numbered = [at for at in serial if _is_running(rows, at)]
    ends = filled(who["end"])
    ranked = [ends, dated, clocks, filled(who["start"]), filled(who["attempt"]), numbered]
    return filter(None, [[at] for at in roles.times] or ranked)
