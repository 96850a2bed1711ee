"""The formats that are not read, known by their first bytes, so that each is refused by name."""

import io
import re
import zipfile
from contextlib import suppress

from expfam_cvx.errors import InputError

_UNPACK = "Unpack it, and give the data file inside."
_RESAVE = "Save it as xlsx or CSV."
_FROM_R = "In R, write it out with write.csv(table, 'data.csv', row.names = FALSE)."
_DOWNLOAD = "Download the raw data file itself."
_NO_TABLE = "It holds no table that can be read."


def _with_pandas(reader: str) -> str:
    return f"Load it with pandas.{reader}, and pass the frame or save it as CSV."


_SIGNATURES = {
    rb"\xd0\xcf\x11\xe0": ("an old Excel workbook (xls), or one with a password", _RESAVE),
    rb"MATLAB 7\.3": ("a MATLAB 7.3 file, which is HDF5", "Save it again with the flag -v7."),
    rb"Octave-1-|# Created by Octave.*\n# name: .*\n# name: ": (
        "in Octave's own format",
        "Save it again with the flag -v7.",
    ),
    rb"\x89HDF\r\n": ("an HDF5 file", "Load it with h5py, and pass the arrays."),
    rb"PAR1[\0-\x1f]": ("a Parquet file", _with_pandas("read_parquet")),
    rb"ARROW1\0|FEA1.{0,8}\0": ("a Feather or Arrow file", _with_pandas("read_feather")),
    rb"RD[ABX][23]\n|X\n\0\0\0|A\n[23]\n\d{6}\n": ("an R data file (RData or RDS)", _FROM_R),
    rb"\x80[\x02-\x05]": ("a Python pickle, which could run code", "Save it as CSV or npz."),
    rb"\$FL[23]@": ("an SPSS file", _with_pandas("read_spss")),
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01\0": ("a Stata file", _with_pandas("read_stata")),
    rb"\0{12}\xc2\xea\x81|HEADER RECORD\*{7}": ("a SAS file", _with_pandas("read_sas")),
    rb"SQLite format 3\0": ("an SQLite database", _with_pandas("read_sql")),
    rb"\0\0\x08[\x01-\x03]\0": ("an IDX file, as MNIST has", "Convert it to npz or CSV."),
    rb"%%MatrixMarket": ("a Matrix Market file", "Load it with scipy.io.mmread, and pass that."),
    rb".{257}ustar[\0 ]": ("a tar archive", _UNPACK),
    rb"7z\xbc\xaf": ("a 7z archive", _UNPACK),
    rb"Rar!\x1a": ("a RAR archive", _UNPACK),
    rb"\x28\xb5\x2f\xfd": ("compressed with Zstandard", _UNPACK),
    rb"\x1f\x9d": ("compressed with Unix compress (.Z)", "Unpack it with gunzip."),
    rb"%PDF-": ("a PDF document", _NO_TABLE),
    rb"\{\\rtf": ("an RTF document", "Save it as plain text."),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": ("an image", _NO_TABLE),
    rb"version https://git-lfs": ("a Git LFS pointer", _DOWNLOAD),
    rb"\s*(?i:<!doctype html|<html|<table)": ("a web page (HTML)", _DOWNLOAD),
    rb"\s*<\?xml": ("an XML document", _with_pandas("read_xml")),
    rb'\s*(?:\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*\[': ("a JSON file", _with_pandas("read_json")),
}
_MEMBERS = {
    "model.json": ("a saved model", "It goes to predict as MODEL, or to load."),
    "content.xml": ("an OpenDocument file, such as ods", _RESAVE),
    "xl/workbook.bin": ("a binary Excel workbook (xlsb)", _RESAVE),
    "Index/Document.iwa": ("an Apple Numbers document", _RESAVE),
    "word/document.xml": ("a Word document", _NO_TABLE),
}
_OPENING = 2**20  # bytes; only Octave's second variable lies beyond the first few


def binary_format(source: str, data: bytes) -> str | None:
    """xlsx, mat or npz (which covers npy), or None for what may be text. The rest are refused."""
    if data.startswith(b"PK\x03\x04"):
        return _zipped_format(source, data)
    if data.startswith(b"\x93NUMPY"):
        return "npz"
    if data[124:128] in (b"\0\x01IM", b"\x01\0MI"):
        return "mat"
    opening = data[:_OPENING].removeprefix(b"\xef\xbb\xbf")
    for signature, (name, advice) in _SIGNATURES.items():
        if re.match(signature, opening, re.DOTALL):
            raise _refusal(source, name, advice)
    # Version 4 of MATLAB's format has no signature.
    return "mat" if ".mat" in source.lower()[-8:] and b"\0" in data[:4] else None


def _zipped_format(source: str, data: bytes) -> str:
    members: list[str] = []
    with suppress(zipfile.BadZipFile, NotImplementedError, ValueError):  # its reader will say so
        members = zipfile.ZipFile(io.BytesIO(data)).namelist()
    for member, (name, advice) in _MEMBERS.items():
        if member in members:
            raise _refusal(source, name, advice)
    if all(member.endswith(".npy") for member in members) if members else b".npy" in data[:200]:
        return "npz"
    if members and "[Content_Types].xml" not in members:
        raise _refusal(source, "a zip archive", _UNPACK)
    return "xlsx"


def _refusal(source: str, name: str, advice: str) -> InputError:
    return InputError(f"{source} is {name}, and is not read as data. {advice}")
