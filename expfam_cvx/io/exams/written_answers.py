"""A student's answer to one part, from its cells. An error says in the sheet's words why not."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from expfam_cvx._support.inputs import counted, listing
from expfam_cvx.analysis.verify.number_parser import entries_of
from expfam_cvx.course.exercises import Exercise
from expfam_cvx.course.exercises.parts import Choice, Numbers, Points
from expfam_cvx.errors import InputError
from expfam_cvx.io.exams.part_names import part_named
from expfam_cvx.io.exams.students_numbers import is_blank, numbers_in, plain
from expfam_cvx.io.tables.cells import is_number, to_number
from expfam_cvx.problem.notation import subscripted

SPARSE = frozenset({"alpha", "slacks"})
"""The parts that are 0 for most points, so that a student writes down only the others."""
LARGE = 100
"""From this size of a right answer on, a wrong one may well be in the thousands."""

_BORROWED: dict[str, list[tuple[str, int | None]]] = {
    "b": [("b", 0), ("w", 0), ("centre", None)],
    "margin": [("rho", None), ("radius", None)],
    "prediction": [("score", None)],
}
"""The letters of other parts that some textbooks give a part."""
_NO_POINTS = re.compile(
    r"(?:there (?:are|is) )?(?:none(?: of them)?|no(?: points?)?|nothing|(?:the )?empty(?: set)?)"
    r"|∅|ø|\\emptyset|\\varnothing|\{ ?\}|\[\]|\(\)"
)


def answer_in(cells: Sequence[str], name: str, exercise: Exercise) -> tuple[Any, bool]:
    """The answer as a `Submission` has it, or None for a blank; and whether it may be rounded."""
    part = exercise.part(name)
    if isinstance(part, Numbers):
        return _numbers(cells, name, part) if not all(map(is_blank, cells)) else (None, False)
    with _about(part.symbol if isinstance(part, Choice) else f"The list of {part.symbol}"):
        if isinstance(part, Choice):
            return _label(cells[0], part), False
        assert isinstance(part, Points)
        return _points(cells, part, exercise), False


@contextmanager
def _about(subject: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        opening = f"The {subject}" if re.match("[a-z]{3}", subject) else subject
        raise InputError(f"{opening} {error}.") from None


def _numbers(cells: Sequence[str], name: str, part: Numbers) -> tuple[list[float], bool]:
    """From one cell, from one for each number, or from one for each line of a table."""
    shape = np.shape(part.key)
    read = partial(
        numbers_in,
        is_sparse=name in SPARSE,
        is_large=np.abs(part.floats).max() >= LARGE,
    )
    read_whole = partial(read, cells[0], shape, is_name=partial(_is_name, name, 1))
    if len(cells) == 1:
        with _about(part.symbol):
            return read_whole()
    if all(map(is_blank, cells[1:])) and not is_number(cells[0]):  # which 0,5 is, and no pair
        with suppress(InputError):
            return read_whole()
    is_by_line = len(shape) == 2 and len(cells) < part.size
    count = shape[0] if is_by_line else part.size
    if len(cells) < count or not all(map(is_blank, cells[count:])):
        given = len(cells) if len(cells) < count else _reach(cells)
        with _about(part.symbol):
            raise InputError(f"needs {counted(part.size, 'number')}, but has {given} cells")
    values: list[float] = []
    is_rounded = False
    own_shape = shape[1:] if is_by_line else ()
    for number, cell in enumerate(cells[:count], 1):
        is_zero = name in SPARSE and not is_by_line and re.fullmatch("[-−–—]?", cell)
        with _about(subscripted(part.symbol, number)):
            if is_blank(cell) and not is_zero:
                state = f"is {cell!r}" if cell else "is blank"
                raise InputError(f"{state}, unlike the rest of {part.symbol}")
            is_name = partial(_is_name, name, number)
            found, has_decimal = read("0" if is_zero else cell, own_shape, is_name=is_name)
        values += found
        is_rounded |= has_decimal
    return values, is_rounded


def _reach(cells: Sequence[str]) -> int:
    return max(number for number, cell in enumerate(cells, 1) if not is_blank(cell))


def _is_name(name: str, number: int, word: str) -> bool:
    """Any word may be the student's own letter, but not another part's or entry's, nor R²."""
    named = part_named(word, [name])
    if named is None:
        return not re.search("[²³ ]|squared", word)
    return named in ((name, None), (name, number), *_BORROWED.get(name, ()))


def _points(cells: Sequence[str], part: Points, exercise: Exercise) -> list[int] | None:
    """The numbers in "1 3 4", "{x1, x3, x4}" or "points 1, 3 and 4"."""
    cell = ", ".join(filter(None, cells)) if len(cells) > 1 else cells[0]
    if not part.key and re.fullmatch("[-−–—]+", cell):
        raise InputError(f"is {cell!r}, which may mean none or no answer")
    if is_blank(cell):
        return None
    X = exercise.problem.X
    text = re.sub(rf"^(?:\w+=|{part.symbol} ?[=:] ?)", "", plain(cell))
    if _NO_POINTS.fullmatch(text):
        return []
    if re.fullmatch(r"all(?: of them| points)?", text):
        return list(range(1, len(X) + 1))
    text = re.sub(r"\bpoints?|\brows?|\bonly\b|&|#|\b[xp]_?", " ", text).strip()
    words = entries_of(text, re.compile(r"[^,; ]+").findall)
    if not words or not all(re.fullmatch(r"[0-9]+(\.0*)?", word) for word in words):
        raise InputError(f"is {cell!r:.60}, which is not written like 1 3 4, or none")
    numbers = [float(word) for word in words]
    has_repeats = len(set(numbers)) < len(numbers)
    if (has_repeats or re.fullmatch(r"\([^a-z]*\)", cell)) and numbers in X.tolist():
        raise InputError(f"is {cell!r:.60}, which may be a point's coordinates")
    if not all(1 <= number <= len(X) for number in numbers):
        raise InputError(f"is {cell!r:.60}, but the points run from 1 to {len(X)}")
    return list(dict.fromkeys(map(int, numbers)))


def _label(cell: str, part: Choice) -> str | None:
    """As it is spelled; or else up to case, a word before it, and the writing of a number."""
    if cell in part.labels:
        return cell
    if is_blank(cell):
        return None
    text = plain(cell)
    bare = re.sub(r"^(?:\S+=|(?:it|z) is |class |label )+", "", text).strip("\"'“”‘’")
    for spelling in (text, bare):
        found = [label for label in part.labels if _are_alike(label, spelling)]
        if len(found) == 1:
            return found[0]
    raise InputError(f"is {cell!r:.60}, which is not one of {listing(list(part.labels))}")


def _are_alike(label: str, text: str) -> bool:
    with suppress(InputError):  # a label may look like a date
        label = plain(label)
    return label == text or to_number(label, ".") == to_number(text, ".")
