"""The clock and the progress reports of one solve."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """What a callback is told after each iteration."""

    stage: str
    iteration: int
    gap: float
    """An estimate of the relative gap; infinite while there is none."""
    seconds: float


class Monitor:
    is_one_of_many = False
    """Whether other solves will share the time that compiled code takes to load."""

    def __init__(
        self, time_limit: float | None = None, callback: Callable[[Progress], object] | None = None
    ) -> None:
        self.time_limit, self._callback = time_limit, callback
        self._started, self.iteration = time.perf_counter(), 0

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    @property
    def remaining(self) -> float | None:
        return None if self.time_limit is None else self.time_limit - self.seconds

    @property
    def expired(self) -> bool:
        return self.time_limit is not None and self.seconds >= self.time_limit

    def report(self, stage: str, gap: float = math.inf) -> None:
        self.iteration += 1
        if self._callback is not None:
            self._callback(Progress(stage, self.iteration, gap, self.seconds))
