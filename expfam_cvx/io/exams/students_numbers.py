"""Numbers as students write them. A cell is parsed, and never executed.

An error's text follows the name of the cell, as in "b is 'idk', which is not written like 2".
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial

from expfam_cvx._support.inputs import counted
from expfam_cvx.analysis.verify.number_parser import entries_of, one_spelling, read_number
from expfam_cvx.errors import InputError
from expfam_cvx.io.tables.cells import Stored, Unsaved

MOST_CHARACTERS = 2000
"""Room for 20 points of 6 classes. It bounds the time that one cell can cost the parser."""
LARGEST = 1e12
"""Far beyond any answer, so that only a slip of the keyboard is refused for its size."""
MOST_WORDS = 256
"""The values of so many are kept, since each way to read a cell asks for those of its words."""
RESTATED = 0.05
"""How far the sides of 2/3 = 0.7 may differ: by rounding to one place."""
DATES_AS_NUMBERS = range(43831, 54789)
"""The days from 2020 to 2049, as a spreadsheet shows them once their cells are formatted anew."""

_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_DATE = re.compile(
    rf"""
    (?: \d{{4}}([-/])\d\d?\1\d\d? | \d\d?([-/.])\d\d?\2(?:\d\d|\d{{4}})
      | \d\d?[-/.\ ]+(?:{_MONTH})(?:[-/.\ ]+\d+)? | (?:{_MONTH})[-/.\ ]+\d\d?(?:,?\ \d{{4}})? )
    (?: [\ t]\d\d?:\d\d.* )?
    """,
    re.VERBOSE,
)
_SUBSCRIPTS = {ord("₀") + digit: str(digit) for digit in range(10)}
_LATEX = {
    r"\\begin\{[pb]?matrix\}": "(",
    r"\\end\{[pb]?matrix\}": ")",
    r"\\\\": ";",
    r"\\[,; ]|\\quad": " ",
    r"\\(?=[{}%])|\\[()\[\]]": "",
}
_NAME = r"\\?[^\W\d](?:[^\W\d]|-)*(?:_?\{?\d{1,3}\}?|\(z\))?(?:\^?\*)?"
_OPENING_NAME = re.compile(rf"({_NAME}(?: [^\W\d]+)*?)(?:=|: ?| is | are )")
_NAMED_ENTRY = re.compile(r"(?:^|[,; ]+|(?<==))\\?([^\W\d_]+)_?\{?(\d{1,3})\}?=")
_THE_REST = re.compile(r"[,; ]+(?:all |the )*(?:others?|rest)(?: are | is |[ =])0$")
_ROUNDED = re.compile(r"[.,]\d|\de|%")
_SEPARATORS = (";", r";|, +", "[,;]", ",? *; *|,? +")
"""What may part numbers. A comma that does not is a decimal mark."""


def is_blank(cell: str) -> bool:
    """A dash or a question mark is a student's way to leave a part out."""
    return bool(re.fullmatch(r"[-—?]*|n/?a", one_spelling(cell)))


def plain(cell: str) -> str:
    """In one spelling, and without a spreadsheet's apostrophe or a sentence's full stop."""
    if isinstance(cell, Unsaved):
        raise InputError(f"is the formula {cell!r:.60}, whose value the workbook has not saved")
    if len(cell) > MOST_CHARACTERS:
        raise InputError(f"has {len(cell):,} characters, too many for an answer")
    text = one_spelling(cell).translate(_SUBSCRIPTS)
    for pattern, sign in _LATEX.items():
        text = re.sub(pattern, sign, text)
    text = re.sub(r"[,;]?\s*\n\s*", "; ", text.strip())
    text = re.sub(r"^['≈~ ]+|\.$", "", " ".join(text.split()))
    if _DATE.fullmatch(text):
        raise InputError(f"is the date {cell!r}, as a spreadsheet makes of a fraction")
    text = re.sub(r",? and ", ", ", text)
    text = re.sub(r"≈|\\approx", "=", text)
    return re.sub(r"(?<=[/*√(\[=^]) | (?=[/*)\]=^%])", "", text)


def numbers_in(
    cell: str,
    shape: tuple[int, ...],
    *,
    is_name: Callable[[str], bool] = bool,
    is_sparse: bool = False,
    is_large: bool = False,
) -> tuple[list[float], bool]:
    """The numbers of a cell, line by line, and whether one of them may have been rounded.

    Args:
        is_name: whether a word may stand before the numbers, with an equals sign.
        is_sparse: whether the numbers that "a3 = 1/4, a5 = 1" leaves out are 0.
        is_large: whether the answer is of a size at which 1,250 may not mean 1.25.
    """
    text = repr(float(cell)).removesuffix(".0") if isinstance(cell, Stored) else plain(cell)
    try:
        if is_large and re.search(r"(?<![\d.,])[1-9]\d{0,2},\d{3}(?!\d)", text):
            raise InputError("whose comma may or may not mark thousands")
        if not is_large and re.fullmatch(r"\d{5}", text) and int(text) in DATES_AS_NUMBERS:
            raise InputError("which may be a date that a spreadsheet made of a fraction")
        sides = _sides(text, shape, is_name, is_sparse)
        words = list(map(_answer_among, zip(*sides, strict=True)))
        values = list(map(_number, words))
        for side in sides:
            if any(abs(_number(a) - b) > RESTATED for a, b in zip(side, values, strict=True)):
                raise InputError("whose sides are not equal")
        if max(map(abs, values)) >= LARGEST:
            raise InputError("which is too large for an answer")
    except InputError as error:
        raise InputError(f"is {cell!r:.60}, {error}") from None
    return values, any(map(_ROUNDED.search, words))


def _answer_among(sides: Sequence[str]) -> str:
    """Of one number: the exact side of 2/3 = 0.7, but the final one of 1/0.89 = 1.12."""
    return next((side for side in sides if not _ROUNDED.search(side)), sides[-1])


def _sides(
    text: str, shape: tuple[int, ...], is_name: Callable[[str], bool], is_sparse: bool
) -> list[list[str]]:
    """The numbers as words; and again for each time that they are restated, as in 2/3 = 0.67."""
    count = math.prod(shape)
    if count > 1 and len(shape) == 1 and _NAMED_ENTRY.match(text):
        entries = [entry.split("=") for entry in _by_name(text, count, is_name, is_sparse)]
        return _entry_by_entry([[_list(side, 1)[0] for side in entry] for entry in entries])
    if named := _OPENING_NAME.match(text):
        if not is_name(named[1]):
            raise InputError("which names something else")
        text = text[named.end() :]
    if is_sparse and re.fullmatch(r"(?:all )?(?:0|zeros?)", text):
        return [["0"] * count]
    text = re.sub(r"(?<=[)\]])(?:\^t|\^\{t\}|\^\\top|ᵀ|')(?==|$)", "", text)
    read = partial(_table, shape=shape) if len(shape) == 2 else partial(_list, count=count)
    if count == 1 or re.search(r"[)\]][^,; ]*=[^,; ]*[(\[]", text):
        return list(map(read, text.split("=")))
    return _entry_by_entry([word.split("=") for word in read(text)])


def _entry_by_entry(entries: list[list[str]]) -> list[list[str]]:
    """The sides of a list, of which only some entries may be restated."""
    sides = range(max(map(len, entries)))
    return [[entry[min(side, len(entry) - 1)] for entry in entries] for side in sides]


def _list(text: str, count: int) -> list[str]:
    """By the first way of parting the text that gives so many numbers."""
    numeric = (words for words in _partings(text.strip(), count) if all(map(_is_number, words)))
    counts = []
    for words in numeric:
        if len(words) == count:
            return words
        counts.append(len(words))
    if any(counts):
        raise InputError(f"which has {counted(max(counts), 'number')} and not {count}")
    raise InputError("which is not written like 2, -0.5, 2/3 or 1/(2√2)")


def _partings(text: str, count: int) -> Iterator[list[str]]:
    is_pair = count == 1 and re.fullmatch(r"[(\[][^()]*,[^()]*[)\]]", text)  # as (0,1) may be
    if count == 1 and not is_pair:
        yield [text]
    joined = re.sub(r"(?<=[\d)]) ([-+]) ", r"\1", text)  # as in "1 + √2  3"
    signed = re.sub(r"(?<=[-+]) ", "", text)  # as in "1 - 2", where two are needed
    for separator in [" *[,;] *| +"] if count == 1 else _SEPARATORS:
        for each in dict.fromkeys([joined, signed]):
            yield entries_of(each, partial(_parted, separator=separator))


def _parted(text: str, separator: str) -> list[str]:
    """An empty place between two marks stays, since it may stand for a number."""
    return [word.strip() for word in re.split(separator, text.strip().rstrip(",;"))]


def _table(text: str, shape: tuple[int, ...]) -> list[str]:
    """In one list, or in a list for each of the question's lines: never for each of its columns."""
    height, width = shape
    for each in (text, *re.findall(r"^[(\[{](.*)[)\]}]$", text)):
        for lines in (re.split(r"(?<=[)\]}])[,; ]*(?=[(\[{])", each), _parted(each, ";")):
            if len(lines) == height:
                with suppress(InputError):
                    return [word for line in lines for word in _list(line, width)]
    if text.rstrip(";").count(";") in (0, height * width - 1):
        with suppress(InputError):
            return _list(text, height * width)
    lists = f"{counted(height, 'list')} of {counted(width, 'number')}"
    raise InputError(f"which is not {lists}, nor one of {height * width}")


def _by_name(text: str, count: int, is_name: Callable[[str], bool], is_sparse: bool) -> list[str]:
    """The entries of "a1 = a3 = 1/4, a5 = 1"."""
    text, says_rest = _THE_REST.subn("", text)
    _, *pieces = _NAMED_ENTRY.split(text)
    if not all(map(is_name, pieces[::3])):
        raise InputError("which names something else")
    words: dict[int, str] = {}
    word = ""
    for number, own in reversed(list(zip(pieces[1::3], pieces[2::3], strict=True))):
        word = words[int(number)] = own or word
    numbers = range(1, count + 1)
    is_whole = len(words) == count or is_sparse or says_rest
    if 3 * len(words) < len(pieces) or not (words.keys() <= set(numbers) and is_whole):
        raise InputError(f"which does not number its entries from 1 to {count}, each once")
    return [words.get(number, "0") for number in numbers]


def _is_number(word: str) -> bool:
    try:
        for side in word.split("="):
            _number(side)
    except InputError:
        return False
    return True


@lru_cache(MOST_WORDS)
def _number(word: str) -> float:
    """A share may be written as 16.7%, or as 1 out of 6."""
    text = re.sub(r"^([\d.]+)%$", r"\1/100", word.replace(",", "."))
    return read_number("", re.sub(r"^(\d+) (?:out )?of (\d+)$", r"\1/\2", text))
