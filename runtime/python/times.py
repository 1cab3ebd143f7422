"""Routes the standard library's clocks and `time.sleep` through the run's clock."""

from __future__ import annotations

import gc
import importlib
import math
import time
from collections.abc import Callable
from types import MethodType
from typing import Any

from channel import clock, take_frame

# What each reading adds within one millisecond, so that no difference is zero. A float can still show it.
STEP_NS = 1000

# Loaded here, so that a template does it once for all its forks.
_datetime = importlib.import_module("_datetime")


class Times:
    """The clocks in nanoseconds. They are a pure function of the readings and the sleeps."""

    def __init__(self) -> None:
        self.reading = self.wall = self.steady = self.origin = 0
        # After a sleep the next reading keeps the last one's fraction, or the sleep would seem too short.
        self.fraction = 0

    def wall_ns(self) -> int:
        reading, before = clock.read() * 1_000_000, self.wall
        self.wall = reading if reading < self.reading else max(reading + self.fraction, before + STEP_NS)
        self.reading, self.fraction = reading, 0
        self.steady += max(self.wall - before, STEP_NS)
        self.origin = self.origin or self.steady - STEP_NS
        return self.wall

    def steady_ns(self) -> int:
        self.wall_ns()
        return self.steady

    def elapsed_ns(self) -> int:
        return self.steady_ns() - self.origin

    def by_id_ns(self, clock_id: int) -> int:
        if clock_id in (time.CLOCK_PROCESS_CPUTIME_ID, time.CLOCK_THREAD_CPUTIME_ID):
            return self.elapsed_ns()
        return self.wall_ns() if clock_id in (time.CLOCK_REALTIME, time.CLOCK_TAI) else self.steady_ns()

    def sleep(self, seconds: float) -> None:
        if not seconds >= 0:
            raise ValueError("sleep length must be non-negative")
        if seconds * 1e9 >= 2**63:
            raise OverflowError("sleep length is too large")
        key = clock.arm(math.ceil(seconds * 1000), lambda: None)
        while key in clock.timers:
            take_frame()
        self.fraction = self.wall - self.reading + STEP_NS


def replace_clocks() -> None:
    """Must come before any import of a module that takes a function from `time`."""
    times = Times()
    _replace("sleep", times.sleep)
    _replace_pair("time", times.wall_ns)
    _replace_pair("monotonic", times.steady_ns)
    _replace_pair("perf_counter", times.steady_ns)
    _replace_pair("process_time", times.elapsed_ns)
    _replace_pair("thread_time", times.elapsed_ns)
    _replace_pair("clock_gettime", times.by_id_ns)

    # Each of these reads the clock when its last argument is left out.
    now, localtime, gmtime, ctime = time.time, time.localtime, time.gmtime, time.ctime
    asctime, strftime = time.asctime, time.strftime
    _replace("localtime", lambda at=None: localtime(now() if at is None else at))
    _replace("gmtime", lambda at=None: gmtime(now() if at is None else at))
    _replace("ctime", lambda at=None: ctime(now() if at is None else at))
    _replace("asctime", lambda *at: asctime(*at or [localtime(now())]))
    _replace("strftime", lambda form, *at: strftime(form, *at or [localtime(now())]))
    _replace_datetime(now)


def _replace_pair(name: str, nanoseconds: Callable[..., int]) -> None:
    _replace(f"{name}_ns", nanoseconds)
    _replace(name, lambda *args: nanoseconds(*args) / 1_000_000_000)


def _replace(name: str, function: Callable[..., object]) -> None:
    """Like a built-in, a bound method gets no `self` when a class holds it, as `logging.Formatter` does `localtime`."""

    def call(_: object, *args: object) -> object:
        return function(*args)

    call.__name__ = call.__qualname__ = name
    setattr(time, name, MethodType(call, time))


def _replace_datetime(now: Callable[[], float]) -> None:
    """Changes the built-in types themselves. Subclasses would upset `isinstance`, `repr` and pickling."""
    utc = _datetime.timezone.utc
    date, datetime = _attributes(_datetime.date), _attributes(_datetime.datetime)
    date["today"] = classmethod(lambda cls: cls.fromtimestamp(now()))
    datetime["now"] = classmethod(lambda cls, tz=None: cls.fromtimestamp(now(), tz))
    datetime["utcnow"] = classmethod(lambda cls: cls.fromtimestamp(now(), utc).replace(tzinfo=None))


def _attributes(kind: type) -> Any:
    """The dict behind a type's read-only view. Changing it is safe only while no lookup of the name has been cached."""
    return gc.get_referents(vars(kind))[0]
