"""Write a file or a folder whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from expfam_cvx._support.destinations import require_destinations
from expfam_cvx.errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only if the block finishes."""
    require_destinations({"path": path}, {})
    target = Path(path).expanduser()
    draft = target.resolve().parent / f".{uuid.uuid4().hex}.part"
    try:
        if target.exists() and not target.is_file():  # a pipe or a device must not be replaced
            with target.open("wb") as file:
                yield file
            return
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target.resolve())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def atomic_folder(folder: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft, whose files go into the new or empty `folder` only if the block finishes."""
    target = require_room(folder)
    draft = target.parent / f".{uuid.uuid4().hex}.part"
    try:
        draft.mkdir()
        yield draft
        target.mkdir(exist_ok=True)  # not replaced, since it may be somebody's working directory
        for file in list(draft.iterdir()):
            shutil.move(file, target)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def require_room(folder: str | os.PathLike[str]) -> Path:
    if not isinstance(folder, str | os.PathLike):
        raise InputError(f"folder must be a path, not a {type(folder).__name__}.")
    target = Path(folder).expanduser().resolve()
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {folder}: there is no folder {target.parent}.")
    if target.exists() and not (target.is_dir() and not any(target.glob("*"))):
        raise InputError(f"{folder} is there already, and is no empty folder. Choose a new name.")
    return target
