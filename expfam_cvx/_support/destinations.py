"""What an output must never replace: an exam's files, an input, or another output."""

import os
import re
import sys
from collections.abc import Hashable, Mapping
from pathlib import Path

from expfam_cvx.errors import InputError

Name = str | os.PathLike[str]

EXAM_FILE = "exam.json"
_IN_AN_EXAM = re.compile(r"exam\.json|answers\.csv|(questions|key)(\.tex|\.md|/\d+\.png)?")
"""What `write_exam` puts into its folder."""
_OPENING = re.compile(
    rb"""
    (?!\W*line,student,variant,.*,score,note\b)  # the marks, which may be written again
    (?=.*\b(student|(sur|user)?name|id|email)\b) (?=.*[,;\t|])
    (?=.*\b(variant|version|response[ ]1|find[ ](the[ ])?optimal)\b | \W*student\b.*\b(w|alpha)1?\b)
    | \s*\{ (?s:.*) "expfam-cvx[ ]exam"
    """,
    re.IGNORECASE | re.VERBOSE,
)
"""How a table of answers and an exam file begin, wherever they have been taken."""
_OPENING_BYTES = 4000
"""Room for a header of many columns."""


def require_destinations(
    outputs: Mapping[str, Name], inputs: Mapping[str, Name], new_exam: Name | None = None
) -> None:
    """Refuse the outputs that would lose something. The keys are the user's words for the files.

    An input of "-" is standard input. `new_exam` is a folder that is about to get an exam.
    """
    taken = dict(inputs)
    for role, path in outputs.items():
        target = Path(os.path.expanduser(path))
        if os.path.isdir(target):
            raise InputError(f"Cannot write {path}: it is a folder.")
        if os.path.exists(target) and not os.path.isfile(target):
            continue  # a pipe or a device keeps nothing
        require_apart(role, Path(path), taken)
        taken[role] = Path(path)
        if _is_an_exams(target, new_exam):
            raise InputError(f"Cannot write {path}: it belongs to an exam. Choose another name.")
        if not (os.path.isdir(target.parent) or _are_same(target.parent, new_exam)):
            raise InputError(f"Cannot write {path}: there is no folder {target.parent}.")


def require_apart(role: str, path: Name, others: Mapping[str, Name]) -> None:
    for other, name in others.items():
        if other != role and _are_same(path, name):
            raise InputError(f"{other} and {role} both name {path}. Use two files.")


def _is_an_exams(target: Path, new_exam: Name | None) -> bool:
    """A link counts both where it stands and where it leads."""
    for path in (_resolved(target.parent) / target.name, _resolved(target)):
        for folder in path.parents[:2]:
            is_exam = os.path.isfile(folder / EXAM_FILE) or _are_same(folder, new_exam)
            if is_exam and _IN_AN_EXAM.fullmatch(path.relative_to(folder).as_posix().lower()):
                return True
    try:
        with target.open("rb") as file:
            return bool(_OPENING.match(file.read(_OPENING_BYTES).replace(b"\0", b"")))  # or UTF-16
    except OSError:
        return False


def _are_same(path: Name, other: Name | None) -> bool:
    return other is not None and _identity(path) == _identity(other)


def _identity(file: Name) -> Hashable:
    """Equal for all spellings of one file, whether or not it is there yet."""
    try:
        found = os.stat(0 if file == "-" else os.path.expanduser(file))
    except OSError:
        name = str(_resolved(file))
        return name.lower() if sys.platform in ("darwin", "win32") else name
    return found.st_dev, found.st_ino


def _resolved(path: Name) -> Path:
    """`Path.resolve` would raise on a loop of links."""
    return Path(os.path.realpath(os.path.expanduser(path)))
