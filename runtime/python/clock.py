"""The script's clock. Every reading comes from the host or is reported to it, so that a run can be replayed."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from time import time_ns  # The real one: `times` replaces it later.

# The most entries in one frame. That many fit within the smallest frame limit.
REPORT_ENTRIES = 4096

Reading = dict[str, int]


class Clock:
    """All its times are whole milliseconds since the epoch."""

    def __init__(self, send: Callable[[object], None]) -> None:
        self.send = send
        # Readings from the run's record. They are used first, and not reported.
        self.recorded: deque[Reading] = deque()
        self.unreported: list[Reading] = []
        # During a replay, the time that new deadlines count from.
        self.then: int | None = None
        # How far alarms that were fired early have moved this clock ahead of the real one.
        self.skew = 0
        # How long timers have stood still. Deadlines are kept without it, so that it moves them all at once.
        self.delay = 0
        self.last_key = 0
        # Each timer's deadline and what it does, by its key.
        self.timers: dict[int, tuple[int, Callable[[], object]]] = {}
        self.announced: int | None = None

    def replay(self, readings: Iterable[Reading], then: int | None) -> None:
        self.recorded, self.then = deque(reading for reading in readings if reading["times"]), then

    def read(self) -> int:
        if self.recorded:
            return _take_one(self.recorded)
        at = self._now()
        if self.unreported and self.unreported[-1]["at"] == at:
            self.unreported[-1]["times"] += 1
        else:
            self.unreported.append({"at": at, "times": 1})
            if len(self.unreported) >= REPORT_ENTRIES:
                self.report()
        return at

    def report(self) -> None:
        """Sends the readings that the host hasn't heard of, if there are any."""
        if self.unreported:
            self.send({"clock": self.unreported})
            self.unreported = []

    def arm(self, delay: int, callback: Callable[[], object]) -> int:
        self.last_key += 1
        start = self._now() if self.then is None else self.then
        self.timers[self.last_key] = (start + delay - self.delay, callback)
        return self.last_key

    def disarm(self, key: int) -> None:
        self.timers.pop(key, None)

    def announce(self) -> None:
        """Tells the host of the earliest timer, if that has changed."""
        key = min(self.timers, key=lambda key: self.timers[key][0], default=None)
        if key != self.announced:
            self.report()
            self.send({"alarm": None if key is None else {"key": key, "at": self.timers[key][0]}})
            self.announced = key

    def fire(self, key: int) -> bool:
        """Says whether a timer had that key. Outside a replay, the clock moves up to a timer that fires early."""
        if key not in self.timers:
            return False
        at, callback = self.timers.pop(key)
        if self.then is None:
            self.skew += max(0, at + self.delay - self._now())
        callback()
        return True

    def _now(self) -> int:
        return time_ns() // 1_000_000 + self.skew


def _take_one(readings: deque[Reading]) -> int:
    readings[0]["times"] -= 1
    return (readings[0] if readings[0]["times"] else readings.popleft())["at"]
