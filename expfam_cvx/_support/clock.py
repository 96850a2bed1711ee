"""The clock of time limits, which stands still while code is compiled, and deadlines on it."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from time import perf_counter

MOST_OPERATIONS_PER_SECOND = 6e10
"""Of LAPACK on one fast core, so that what could finish in time is not given up."""

_deadline: ContextVar["Deadline | None"] = ContextVar("deadline", default=None)
_lock = threading.Lock()
_stops = 0
"""How many callers are holding the clock now."""
_stopped_at = 0.0
_lost = 0.0
"""The seconds for which it has stood still."""
_listeners: list[Callable[[], object]] = []


class OutOfTime(Exception):
    """Raised by `checkpoint`, and caught by the `Deadline` that was missed."""


def now() -> float:
    return (_stopped_at if _stops else perf_counter()) - _lost


@contextmanager
def stopped() -> Iterator[None]:
    """Stop the clock for every thread, since they all wait for the one compiler."""
    global _stops, _stopped_at, _lost
    with _lock:
        if not _stops:
            _stopped_at = perf_counter()
        _stops += 1
    try:
        yield
    finally:
        with _lock:
            if _stops == 1:
                _lost += perf_counter() - _stopped_at
            _stops -= 1


@contextmanager
def on_compiling(listener: Callable[[], object]) -> Iterator[None]:
    """Within the block, call `listener` whenever any thread starts to compile a function."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def announce_compiling() -> None:
    for listener in _listeners.copy():
        listener()


@dataclass
class Deadline:
    time: float
    is_missed: bool = False

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Leave the block at this thread's first `checkpoint` that cannot meet the time."""
        token = _deadline.set(self)
        try:
            yield
        except OutOfTime:
            pass
        finally:
            _deadline.reset(token)


def checkpoint(operations: float = 0) -> None:
    """A place at which work may be abandoned, before a call of so many that cannot be stopped."""
    deadline = _deadline.get()
    if deadline is not None and now() + operations / MOST_OPERATIONS_PER_SECOND > deadline.time:
        deadline.is_missed = True
        raise OutOfTime
