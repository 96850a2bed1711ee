"""The clock of time limits, which stands still while code is compiled, and deadlines on it."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from time import perf_counter

_deadline = ContextVar("deadline", default=math.inf)
_lock = threading.Lock()
_stops, _stopped_at, _lost = 0, 0.0, 0.0


class OutOfTime(Exception):
    """Raised by `checkpoint`, and caught by the `deadline` that has passed."""


def now() -> float:
    return (_stopped_at if _stops else perf_counter()) - _lost


@contextmanager
def stopped() -> Iterator[None]:
    """Stop the clock for every thread, since they all wait for the one compiler."""
    global _stops, _stopped_at, _lost
    with _lock:
        _stopped_at = _stopped_at if _stops else perf_counter()
        _stops += 1
    try:
        yield
    finally:
        with _lock:
            _lost += perf_counter() - _stopped_at if _stops == 1 else 0
            _stops -= 1


@contextmanager
def deadline(time: float) -> Iterator[None]:
    """Leave the block at this thread's first `checkpoint` after `time`."""
    token = _deadline.set(time)
    try:
        with suppress(OutOfTime):
            yield
    finally:
        _deadline.reset(token)


def checkpoint() -> None:
    """A place at which long work may be abandoned."""
    if now() > _deadline.get():
        raise OutOfTime
