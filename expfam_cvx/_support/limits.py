"""Refuse what cannot fit, before it is allocated."""

import psutil

from expfam_cvx.errors import TooLargeError

GIGABYTE = 2**30


def fits(n_bytes: float) -> bool:
    """Whether `n_bytes` leave half of this machine's memory to everything else."""
    return n_bytes <= psutil.virtual_memory().total / 2


def require_memory(n_bytes: float, what: str, way_out: str) -> None:
    """Raise `TooLargeError` unless `n_bytes` fit."""
    if not fits(n_bytes):
        total = psutil.virtual_memory().total / GIGABYTE
        raise TooLargeError(
            f"{what} needs about {n_bytes / GIGABYTE:,.0f} GB, more than half of this machine's "
            f"{total:.0f} GB. {way_out}"
        )
