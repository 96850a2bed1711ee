"""Model files: a ZIP archive of JSON and NumPy arrays, with no code in it."""

import functools
import hashlib
import io
import json
import os
import zipfile
from pathlib import Path

import numpy as np

from expfam_cvx._support.arrays import Labels
from expfam_cvx._support.atomic import atomic_write
from expfam_cvx._support.inputs import check_count
from expfam_cvx._support.limits import require_memory
from expfam_cvx._support.warning import warn
from expfam_cvx.errors import InputError, TooLargeError
from expfam_cvx.io.models import solution_file, trained_model_file
from expfam_cvx.io.models.audit import audited
from expfam_cvx.io.models.stored_arrays import MEMBER, Arrays
from expfam_cvx.io.models.stored_json import NEWEST, OBJECTIVES, Json
from expfam_cvx.solution import Solution
from expfam_cvx.trained_model import TrainedModel, no_data

FORMAT = "expfam-cvx model"
MANIFEST = "model.json"
CHECKSUMS = "SHA256SUMS"
"""A file that cannot be proved again has these, so that an edit does not pass for certified."""
_COPIES = 3
"""Each member is held as bytes, as an array, and as the checked copy of that."""


def save(
    solution: Solution | TrainedModel, path: str | os.PathLike[str], with_data: bool = False
) -> None:
    """Write `solution` to a file, whole or not at all.

    The file holds what predictions need: theta, or else the training rows that have a coefficient.
    Of an objective of your own it has only the name. With `with_data`, it holds the whole problem
    of a built-in objective, and `load` gives a `Solution` again.
    """
    if not isinstance(solution, Solution | TrainedModel):
        raise InputError(
            f"save takes a Solution and then a path, but got a {type(solution).__name__} first. "
            "An estimator keeps its solution as solution_."
        )
    if not isinstance(with_data, bool | np.bool_):
        raise InputError(f"with_data must be True or False, not {with_data!r}.")
    if not with_data:
        manifest, arrays = trained_model_file.packed(TrainedModel.of(solution))
    elif isinstance(solution, Solution):
        manifest, arrays = solution_file.packed(solution)
    else:
        raise no_data("it has none to save", solution)
    text = json.dumps({"format": FORMAT} | manifest, indent=2, allow_nan=False)
    members = {MANIFEST: text.encode()} | {f"{name}.npy": _npy(arrays[name]) for name in arrays}
    if not with_data:
        members[CHECKSUMS] = _checksums(members).encode()
    with atomic_write(_as_path(path)) as file, zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(_member(name), content)


def load(path: str | os.PathLike[str]) -> Solution | TrainedModel:
    """Read a file that `save` wrote.

    One with its data gives a `Solution`, which is proved again. If the file claims more than can be
    proved, there is a warning, and the solution has the certificate that it earned. One without
    gives a `TrainedModel`, whose certificate is only a record.
    """
    manifest, arrays = _read(_as_path(path))
    try:
        if trained_model_file.is_one(manifest):
            return trained_model_file.unpacked(manifest, arrays)
        with np.errstate(over="raise", invalid="raise"):
            solution, fault = audited(solution_file.unpacked(manifest, arrays))
    except TooLargeError:
        raise
    except KeyError as error:
        raise _damaged(path, f"It lacks {error}") from None
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise _damaged(path, error) from None
    if fault:
        warn(
            f"The certificate in {path} does not hold: {fault}. The file may have been edited, "
            "or be from a release that only estimated rounding. "
            f"Its solution is loaded as {solution.certificate.status}; solve its problem again."
        )
    return solution


def _npy(array: Labels) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array, allow_pickle=False)
    return buffer.getvalue()


def _checksums(members: dict[str, bytes]) -> str:
    """As the program sha256sum lists them."""
    return "".join(f"{hashlib.sha256(members[name]).hexdigest()}  {name}\n" for name in members)


def _member(name: str) -> zipfile.ZipInfo:
    """An entry without a time, so that one solution always gives the same bytes."""
    member = zipfile.ZipInfo(name)
    member.compress_type = zipfile.ZIP_DEFLATED
    member.external_attr = 0o644 << 16  # the upper half holds Unix permissions
    return member


def _read(path: Path) -> tuple[Json, Arrays]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    with file:
        if file.read(2) != b"PK":
            raise _foreign(path)
        try:
            return _unpack(path, zipfile.ZipFile(file))
        except InputError:
            raise
        except Exception as error:  # zipfile, zlib and NumPy raise a dozen kinds on bad bytes
            raise _damaged(path, f"It is cut short or corrupt ({error})") from None


def _unpack(path: Path, archive: zipfile.ZipFile) -> tuple[Json, Arrays]:
    size = sum(member.file_size for member in archive.infolist())
    require_memory(_COPIES * size, f"Unpacking {path}", "Open it on a larger machine.")
    names = archive.namelist()
    manifest = json.loads(archive.read(MANIFEST)) if MANIFEST in names else {}
    _require_readable(path, manifest)
    if (corrupt := archive.testzip()) is not None:
        raise _damaged(path, f"{corrupt!r} fails its checksum")
    files = {name.removesuffix(".npy"): name for name in names if MEMBER.fullmatch(name)}
    members = {file: archive.read(file) for file in (MANIFEST, *files.values())}
    if trained_model_file.is_one(manifest):
        _require_unchanged(path, archive, members)
    read = functools.partial(np.lib.format.read_array, allow_pickle=False)
    return manifest, {name: read(io.BytesIO(members[file])) for name, file in files.items()}


def _require_readable(path: Path, manifest: object) -> None:
    """A file of another program or of a newer release is told apart from a damaged one."""
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise _foreign(path)
    check_count(f"The version of {path}", manifest.get("version"))
    if manifest["version"] > NEWEST:
        raise InputError(
            f"{path} is a model file of version {manifest['version']}, which is newer than the "
            f"version {NEWEST} that this release reads. Upgrade expfam-cvx."
        )
    objective = manifest.get("objective")
    if isinstance(objective, dict) and objective.get("name") not in OBJECTIVES:
        raise InputError(
            f"{path} has the objective {objective.get('name')!r:.60}, which is not one of "
            f"{', '.join(OBJECTIVES)}. If a newer release wrote it, upgrade expfam-cvx."
        )


def _require_unchanged(path: Path, archive: zipfile.ZipFile, members: dict[str, bytes]) -> None:
    if CHECKSUMS not in archive.namelist():
        raise _damaged(path, f"It lacks {CHECKSUMS!r}")
    stated = archive.read(CHECKSUMS).decode()
    if changed := set(stated.splitlines()) ^ set(_checksums(members).splitlines()):
        name = min(line.partition("  ")[2] for line in changed)
        raise _damaged(path, f"{name!r:.60} has been changed since it was saved")


def _as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must name a file, but it is a {type(path).__name__}.")
    return Path(path).expanduser()


def _foreign(path: Path) -> InputError:
    return InputError(
        f"{path} is not a model file of expfam-cvx. Those are written by ef.save and solve --save."
    )


def _damaged(path: object, cause: object) -> InputError:
    return InputError(
        f"{path} is damaged. {str(cause).rstrip('.')}. Get a fresh copy, or save the model again."
    )
