"""A file's bytes, unpacked and within the size limit, and its lines of text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from expfam_cvx.errors import InputError, TooLargeError
from expfam_cvx.io.tables.table import option

MAX_BYTES = 100_000_000
"""Of a file once it is unpacked. A CSV file of this size takes about 2 GB to read."""
ZIP_SIGNATURE = b"PK\x03\x04"
_MARKS = {
    "utf-8": codecs.BOM_UTF8,
    "utf-32-le": codecs.BOM_UTF32_LE,  # it begins like the next
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
    "utf-16-be": codecs.BOM_UTF16_BE,
}
_PACKERS: dict[bytes, tuple[str, Any]] = {
    rb"\x1f\x8b": ("gzip", gzip),
    rb"BZh[1-9](1AY&SY|\x17rE8P)": ("bz2", bz2),
    rb"\xfd7zXZ\0": ("xz", lzma),
}
_MOST_LAYERS = 3  # a download may pack a packed file again, but a file can also unpack to itself


def read_bytes(source: str, path: Path | None) -> bytes:
    """The content of `path`, or of standard input if there is none."""
    try:
        if path is None:
            data = sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            check_size(source, path.stat().st_size)
            with path.open("rb") as file:
                data = file.read(MAX_BYTES + 1)  # a pipe has no size to check beforehand
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from None
    check_size(source, len(data))
    return data


def unpacked(source: str, data: bytes) -> bytes:
    """What gzip, bz2 or xz hold, within the size limit. Any other content stays as it is."""
    for _ in range(_MOST_LAYERS):
        for signature, (name, module) in _PACKERS.items():
            if re.match(signature, data):
                try:
                    data = module.open(io.BytesIO(data)).read(MAX_BYTES + 1)
                except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                    raise InputError(
                        f"{source} is a damaged or incomplete {name} file ({error}). Get it again."
                    ) from None
                check_size(f"{source}, unpacked,", len(data))
    return data


def text_lines(source: str, data: bytes, encoding: str | None, skip_rows: int) -> list[str]:
    """The lines of a text file. Skipped lines are left blank, so the rest keep their numbers."""
    try:
        text = data.decode(encoding) if encoding else _decode(data)
    except (LookupError, UnicodeError) as error:
        raise InputError(f"Cannot read {source} with this {option('encoding')}: {error}.") from None
    if "\0" in text:
        raise InputError(
            f"{source} is not an xlsx workbook, nor text in UTF-8, UTF-16 or Windows-1252. "
            f"Save it as CSV or xlsx, or set {option('encoding')}."
        )
    lines = io.StringIO(text.lstrip("\ufeff").rstrip("\x1a"), newline=None).readlines()
    return ["\n" if at < skip_rows else line for at, line in enumerate(lines)]


def _decode(data: bytes) -> str:
    """Go by the byte order mark, else these encodings in turn. Statistics misjudge short files."""
    marked = next((name for name, mark in _MARKS.items() if data.startswith(mark)), "utf-8")
    data = data.removeprefix(_MARKS[marked])
    for encoding in (marked, "utf-8", "windows-1252"):
        with suppress(UnicodeDecodeError):
            return data.decode(encoding)
    return data.decode("latin-1")  # which has a letter for every byte


def check_zipped_size(source: str, archive: zipfile.ZipFile) -> None:
    """The sizes that an archive states can be trusted, since zipfile reads no further."""
    check_size(f"{source}, unzipped,", sum(part.file_size for part in archive.filelist))


def check_size(source: str, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise TooLargeError(
            f"{source} is larger than the limit of {MAX_BYTES // 10**6} MB. "
            "Use fewer rows or columns, or load it yourself and pass arrays."
        )
