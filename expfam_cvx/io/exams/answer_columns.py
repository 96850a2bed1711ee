"""Which column of a table of answers holds what. A doubt is not marked until `columns` says."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from expfam_cvx._support.inputs import listing
from expfam_cvx._support.warning import warn
from expfam_cvx.course.exercises import Exam
from expfam_cvx.course.exercises.parts import PARTS, Numbers, Points, heading_of
from expfam_cvx.errors import InputError
from expfam_cvx.io.exams.answer_table import AnswerTable, cell_at
from expfam_cvx.io.exams.headings import WHO, Headings, Meaning
from expfam_cvx.io.exams.part_names import LISTS, part_named
from expfam_cvx.io.exams.timestamps import is_timestamp
from expfam_cvx.io.tables.headers import Row
from expfam_cvx.io.tables.table import option

OTHER_KEYS = ("variant", "student", "time")
"""What `columns` may name, besides the parts."""
COLUMNS = option("columns")

Column = str | int
Columns = Mapping[str, Column | Sequence[Column] | None]
Chosen = dict[str, list[Column]]
"""`Columns`, checked, under the parts' own names."""


@dataclass(frozen=True)
class ColumnRoles:
    headings: list[str]
    parts: dict[str, list[int]]
    """Where each part is: in one column, or in one for each of its numbers."""
    variant: int | None
    who: dict[str, list[int]]
    """The columns of each role in `WHO`."""
    students: list[int]
    """Those that the lecturer says tell the students apart."""
    times: list[int]
    """Those that the lecturer says put the attempts in order."""
    others: list[int]
    """The rest that may say something of a student: a section, or a heading that is not known."""

    @property
    def naming(self) -> list[int]:
        """The columns that may say who a row is."""
        return sorted({*self.students, *self.who["name"], *self.who["key"], *self.who["id"]})

    @property
    def identifying(self) -> list[int]:
        """All that may tell two students apart."""
        return sorted({*self.naming, *self.who["number"], *self.others})

    def title(self, at: int) -> str:
        return self.headings[at] or f"column {at + 1}"


def template(exam: Exam) -> list[str]:
    """The header of a table of answers. A list has a column for each number of its longest."""
    names = ["student", "variant"]
    for part in exam.parts:
        shapes = _shapes(exam, part)
        size = max(shape[0] for shape in shapes) if {len(s) for s in shapes} == {1} else 1
        heading = heading_of(part)
        names += [f"{heading}{at + 1}" for at in range(size)] if size > 1 else [heading]
    return names


def _shapes(exam: Exam, name: str) -> set[tuple[int, ...]]:
    parts = (exercise.part(name) for exercise in exam)
    return {(np.shape(part.key) if isinstance(part, Numbers) else ()) or (1,) for part in parts}


def columns_in(text: str) -> list[tuple[str, str]]:
    """The pairs of "variant=Response 1,w=Response 2". A heading may be in quotes."""
    pairs = []
    while text.strip(", "):
        key, equals, text = text.lstrip(", ").partition("=")
        if not equals:
            raise InputError(f'--columns takes pairs, as in "w=Response 2", and not {key!r:.60}.')
        if quoted := re.match(r"""\s*(["'])(.*?)\1\s*(?=,|$)""", text):
            heading = quoted[2]
            end = quoted.end()
        else:
            keys = re.finditer(r",(?=\s*(?!C\b)([\w()-]+)\s*=)", text)  # C is no centre
            end = next((found.start() for found in keys if _key(found[1], ())), len(text))
            heading = text[:end].strip(", ")
        pairs.append((key.strip(), heading))
        text = text[end:]
    return pairs


def _key(word: str, asked: Collection[str]) -> tuple[str, int | None] | None:
    is_own = word.lower() in (*OTHER_KEYS, *PARTS)
    return (word.lower(), None) if is_own else part_named(word, asked)


def checked_columns(columns: Columns | None, exam: Exam) -> Chosen:
    if not isinstance(columns, Mapping | None):
        raise InputError(f'columns must be like {{"w": "Response 2"}}, not {columns!r:.60}.')
    entries: dict[str, dict[int | None, list[Column]]] = {}
    for word, value in (columns or {}).items():
        name, number = _key(str(word), exam.parts) or (None, None)
        if name is None or name not in (*exam.parts, *OTHER_KEYS):
            raise InputError(
                f"{COLUMNS} has {word!r:.60}, which is no part of this exam. It takes "
                f"{', '.join([*exam.parts, *OTHER_KEYS])}."
            )
        listed: list[Any] = list(value) if isinstance(value, list | tuple) else [value]
        if not all(type(each) is int or isinstance(each, str | None) for each in listed):
            raise InputError(f"{COLUMNS} must give {word} a heading or a list, not {value!r:.60}.")
        filled = [each for each in listed if each not in ("", None)]
        entries.setdefault(name, {}).setdefault(number, []).extend(filled)
    for name, numbers in entries.items():
        if set(numbers) not in ({None}, set(range(1, len(numbers) + 1))):
            raise InputError(f"{COLUMNS} must number the columns of {name} from 1, with no gap.")
    return {
        name: [each for number in sorted(found, key=lambda n: n or 0) for each in found[number]]
        for name, found in entries.items()
    }


def role_of(heading: str, headings: Headings, chosen: Chosen) -> str | None:
    """For the search for the header, in which a heading that the lecturer names counts too."""
    if any(_is_headed(heading, each) for listed in chosen.values() for each in listed):
        return heading
    meaning = headings.meaning(heading)
    return meaning.role if meaning.role in (*headings.parts, *WHO, "variant", "version") else None


def _is_headed(heading: str, wanted: Column) -> bool:
    return heading.casefold().split() == str(wanted).casefold().split() and not heading.isdecimal()


def column_roles(
    source: str, table: AnswerTable, exam: Exam, headings: Headings, chosen: Chosen
) -> ColumnRoles:
    lines = [line for line in (table.header, table.above) if line]
    width = max(len(line.cells) for line in lines)
    texts = [cell_at(table.header, at) or cell_at(table.above, at) for at in range(width)]
    meanings = _meanings(source, texts, table, headings, chosen)
    given = _given(source, chosen, [*lines, *_second_header(table, meanings, headings)], texts)
    taken = {at for key in given if key != "student" for at in given[key]}
    free = {at: meaning for at, meaning in enumerate(meanings) if at not in taken}
    who = {role: [at for at in free if free[at].role == role] for role in WHO}
    free = {at: meaning for at, meaning in free.items() if at not in given.get("student", [])}

    parts = {}
    for part in exam.parts:
        found = given[part] if part in given else _found(part, free)
        if found:
            _require_count(source, part, found, free, texts, exam)
            parts[part] = found
    variant = given["variant"] if "variant" in given else _variant(free, exam)
    missing = [part for part in exam.parts if part not in parts and part not in given]
    if not parts or len(variant) > 1 or (len(exam) > 1 and not variant):
        lacking = missing if variant else ["variant", *missing]
        example = f"variant=Response 1,{next(iter(exam.parts))}=Response 2"
        wanted = (
            f"columns such as {listing(template(exam))}" if not parts else "one for the variant"
        )
        raise InputError(
            f"{source} needs a header with {wanted}, but line {table.header.line} has "
            f"{_quoted(texts)}. Say which is which with {COLUMNS}, as in "
            f'"{_likely(lacking, free, texts) or example}".'
        )
    used = {*variant, *(at for each in (*parts.values(), *who.values()) for at in each)}
    used |= {at for at in free if free[at].role == "version" and len(exam) == 1}
    if unused := [texts[at] for at in free if texts[at] and at not in used]:
        warn(f"{source}: nothing in this exam goes with {_quoted(unused)}, which is not marked.")
    if missing:
        likely = _likely(missing, free, texts)
        warn(
            f"{source} has no column for {', '.join(missing)}, so the scores are out of "
            f"{sum(exam.parts[part] for part in parts):g} and not {sum(exam.parts.values()):g}. "
            f"If it has one, name it with {COLUMNS}" + (f', as in "{likely}".' if likely else ".")
        )
    students, times = (given.get(key, []) for key in ("student", "time"))
    unknown = (at for at in free if at not in used and not headings.is_about_the_work(texts[at]))
    filled = [at for at in unknown if any(cell_at(row, at) for row in table.body)]
    others = sorted([*who["kept"], *filled])
    return ColumnRoles(texts, parts, variant[0] if variant else None, who, students, times, others)


def _meanings(
    source: str, texts: list[str], table: AnswerTable, headings: Headings, chosen: Chosen
) -> list[Meaning]:
    """By each heading; by a second line that numbers a part's columns; or else by the cells."""
    meanings = _with_letters(source, texts, headings, chosen)
    for line in _second_header(table, meanings, headings):
        for at, lower in enumerate(map(headings.meaning, line.cells[: len(texts)])):
            if lower.number or (lower.role and not meanings[at].role):
                meanings[at] = lower
    body = table.body[len(_second_header(table, meanings, headings)) :]
    for at, meaning in enumerate(meanings):
        cells = list(filter(None, (cell_at(row, at) for row in body)))
        if meaning == Meaning() and 2 * sum(map(is_timestamp, cells)) > len(cells):
            meanings[at] = Meaning("time")
    return meanings


def _with_letters(
    source: str, texts: list[str], headings: Headings, chosen: Chosen
) -> list[Meaning]:
    """The headings a, b and c may be the sheet's letters, or alpha, the intercept and a centre."""
    meanings = list(map(headings.meaning, texts))
    bare = {at: text.lower() for at, text in enumerate(texts) if text.lower() in headings.letters}
    lettered = {at: Meaning(headings.letters[letter]) for at, letter in bare.items()}
    elsewhere = {meanings[at].role for at in range(len(texts)) if at not in bare} | set(chosen)
    is_possible = "a" in bare.values() and elsewhere.isdisjoint(m.role for m in lettered.values())
    if not is_possible or all(meanings[at] == lettered[at] for at in bare):
        return meanings
    if all(meanings[at].role in headings.parts for at in bare):
        raise InputError(
            f"{source} has the columns {_quoted([texts[at] for at in bare])}, which may be the "
            f"sheet's letters or the names of unknowns. Say which is which with {COLUMNS}."
        )
    return [lettered.get(at, meaning) for at, meaning in enumerate(meanings)]


def _second_header(table: AnswerTable, meanings: list[Meaning], headings: Headings) -> list[Row]:
    """The line below the header, if it has headings too, and no cell that opens with a number."""
    for row in table.body[:1]:
        roles = [headings.meaning(cell).role for cell in row.cells]
        pairs = zip(roles, meanings, strict=False)
        is_named = any(role and role == upper.role for role, upper in pairs) or "variant" in roles
        if is_named and not any(re.match(r"[-+−(\[]*\d", cell) for cell in row.cells):
            return [row]
    return []


def _given(source: str, chosen: Chosen, lines: list[Row], texts: list[str]) -> dict[str, list[int]]:
    given = {
        key: [_position(source, each, lines, texts) for each in listed]
        for key, listed in chosen.items()
    }
    places = [at for listed in given.values() for at in listed]
    if twice := [at for at in places if places.count(at) > 1]:
        raise InputError(f"{COLUMNS} names the column {texts[twice[0]]!r:.60} twice.")
    return given


def _position(source: str, wanted: Column, lines: list[Row], texts: list[str]) -> int:
    """By its heading, in any line of the header; or else by its number from 1."""
    cells = [(at, cell) for line in lines for at, cell in enumerate(line.cells[: len(texts)])]
    found = {at for at, cell in cells if cell == wanted}
    found = found or {at for at, cell in cells if _is_headed(cell, wanted)}
    if len(found) > 1:
        numbers = listing([at + 1 for at in sorted(found)])
        raise InputError(
            f"{source}: the columns {numbers} are all headed {wanted!r:.60}. "
            f"Give {COLUMNS} the number of the one that you mean."
        )
    if found:
        return found.pop()
    if str(wanted).isdecimal() and 1 <= int(wanted) <= len(texts):
        return int(wanted) - 1
    stray = re.search(r",\s*(\w+)\s*=", str(wanted))
    remark = f", and {stray[1]!r} is no part" if stray else ""
    raise InputError(f"{source} has no column {wanted!r:.80}{remark}. It has {_quoted(texts)}.")


def _found(role: str, free: Mapping[int, Meaning]) -> list[int]:
    """The columns that plainly have this role."""
    return sorted((at for at in free if free[at].role == role), key=lambda at: free[at].number or 0)


def _likely(roles: Sequence[str], free: Mapping[int, Meaning], texts: list[str]) -> str:
    """What `columns` would say of the first heading that may have one of these roles."""
    pairs = (f"{role}={texts[at]:.80}" for role in roles for at in free if role in free[at].doubts)
    return next(pairs, "")


def _require_count(
    source: str,
    part: str,
    found: list[int],
    free: Mapping[int, Meaning],
    texts: list[str],
    exam: Exam,
) -> None:
    """One column; or one for each number, or for each line of a table, of some variant."""
    shapes = _shapes(exam, part)
    least = min(shape[0] for shape in shapes)
    is_chosen = found[0] not in free
    numbers = [at + 1 if is_chosen else free[column].number for at, column in enumerate(found)]
    is_whole = len(found) == 1 and (is_chosen or numbers == [None])
    is_listed = part in LISTS and numbers == list(range(1, max(len(found), least) + 1))
    if is_whole or is_listed or (is_chosen and isinstance(exam[0].part(part), Points)):
        return
    size = max(int(np.prod(shape)) for shape in shapes)
    name = heading_of(part)
    each = f", or {name}1 to {name}{size}" if size > 1 else ""
    raise InputError(
        f"{source} has the columns {_quoted([texts[at] for at in found])}, but needs one "
        f"{name}{each}. Say which with {COLUMNS}."
    )


def _variant(free: Mapping[int, Meaning], exam: Exam) -> list[int]:
    """A "Version" may be the export's own, so it counts only if it is needed."""
    return _found("variant", free) or (_found("version", free) if len(exam) > 1 else [])


def _quoted(headings: Sequence[str]) -> str:
    return listing([f"{heading!r:.60}" for heading in headings if heading], most=20)
