"""asyncio's event loop, on the host's frames instead of a selector.

Tasks run until none can go on, and then one frame is taken, so a replay of the same frames gives the same order.
`asyncio` takes long to import, and is left until a script mentions it.
"""

from __future__ import annotations

import contextlib
import itertools
import math
import time
import types
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from calls import awaitable, deferred
from channel import clock, outstanding, take_frame

# Tasks that only yield to each other for this many rounds are polling for an answer.
POLLING_ROUNDS = 1000
LONGEST_DELAY_MS = 2**32 - 1


class Stalled(BaseException):
    """Nothing is left that could wake the script."""


def run_alone(coroutine: Any) -> Any:
    """For a script without asyncio. Its awaited calls block, so it never has to yield."""
    try:
        coroutine.__await__().send(None)
    except StopIteration as finished:
        return finished.value
    raise RuntimeError("Only tools, coroutines and asyncio's own objects can be awaited.")


class Handle:
    """A callback that is due, or that waits for its timer."""

    def __init__(self, callback: Callable[..., object], args: tuple[Any, ...], context: Any) -> None:
        import contextvars

        self.callback, self.args = callback, args
        self.context = contextvars.copy_context() if context is None else context
        self.timer: int | None = None
        self.is_cancelled = False

    def cancel(self) -> None:
        self.is_cancelled = True
        if self.timer is not None:
            clock.disarm(self.timer)

    def cancelled(self) -> bool:
        return self.is_cancelled


class Loop:
    """The one loop of a run. It is always the running one, so that `asyncio.run` and a bare `await` can be mixed."""

    def __init__(self) -> None:
        import asyncio

        self.asyncio: Any = asyncio
        self.ready: deque[Handle] = deque()
        self.failed: list[Any] = []
        self.depth = self.rounds = 0
        self.task_type, self.future_type = _numbered(asyncio.Task), _numbered(asyncio.Future)
        self.asyncio._set_running_loop(self)
        self._replace_functions()

    def run_until_complete(self, work: Any, **_: object) -> Any:
        future, outer = self._as_future(work), self.asyncio.current_task()
        if outer:
            self.asyncio._leave_task(self, outer)
        self.depth += 1
        try:
            while not future.done():
                self._run_round()
        finally:
            self.depth -= 1
            if outer:
                self.asyncio._enter_task(self, outer)
        return future.result()

    def see_calls_through(self) -> None:
        while outstanding or (self.ready and self.rounds < POLLING_ROUNDS):
            self._run_round()

    def raise_what_nothing_awaited(self) -> None:
        for future in self.failed:
            # `exit()` in a task has been seen to already.
            if future._log_traceback and isinstance(future.exception(), Exception):
                future.result()

    def call_soon(self, callback: Callable[..., object], *args: Any, context: Any = None) -> Handle:
        self.ready.append(handle := Handle(callback, args, context))
        return handle

    def call_later(self, delay: float, callback: Callable[..., object], *args: Any, context: Any = None) -> Handle:
        handle = Handle(callback, args, context)
        milliseconds = math.ceil(min(max(0, delay * 1000), LONGEST_DELAY_MS))
        handle.timer = clock.arm(milliseconds, lambda: self.ready.append(handle))
        return handle

    def call_at(self, when: float, callback: Callable[..., object], *args: Any, context: Any = None) -> Handle:
        return self.call_later(when - self.time(), callback, *args, context=context)

    def time(self) -> float:
        return time.monotonic()

    def create_future(self) -> Any:
        return self.future_type(loop=self)

    def create_task(self, work: Any, **options: Any) -> Any:
        return self._watched(self.task_type(awaitable(work), loop=self, **options))

    def run_in_executor(self, _: object, function: Callable[..., Any], *args: Any) -> Any:
        return self.create_task(_in_place(function, *args))

    def is_running(self) -> bool:
        return self.depth > 0

    def _no(self, *_: object) -> bool:
        return False

    def _ignored(self, *_: object) -> None:
        """An error that nothing awaits is raised at the end, not logged whenever its task is collected."""

    async def _nothing_to_shut_down(self, *_: object) -> None:
        """The loop lasts as long as the run."""

    shutdown_asyncgens = shutdown_default_executor = _nothing_to_shut_down
    call_soon_threadsafe = call_soon
    get_debug = is_closed = _no
    close = set_debug = call_exception_handler = _ignored

    def _run_round(self) -> None:
        self.rounds += 1
        if not self.ready or (outstanding and self.rounds > POLLING_ROUNDS):
            if not outstanding and not clock.timers:
                raise Stalled
            self.rounds = 0
            take_frame()
        # A callback may run the loop itself, and empty the queue.
        for _ in range(len(self.ready)):
            if self.ready and not (handle := self.ready.popleft()).is_cancelled:
                handle.context.run(handle.callback, *handle.args)

    def _as_future(self, work: Any) -> Any:
        return self.asyncio.tasks.ensure_future(awaitable(work), loop=self)

    def _as_futures(self, works: Iterable[Any]) -> list[Any]:
        """In the order given. asyncio would put coroutines in a set first, in the order of their addresses."""
        return [self._as_future(work) for work in works]

    def _watched(self, future: Any) -> Any:
        future.add_done_callback(lambda _: self.failed.extend([future] if future._log_traceback else []))
        return future

    def _replace_functions(self) -> None:
        """Each also takes an answer that a synchronous call has already given."""
        tasks = self.asyncio.tasks
        runner = types.SimpleNamespace(run=self.run_until_complete, get_loop=lambda: self)
        vars(self.asyncio).update(
            run=self.run_until_complete,
            Runner=lambda **_: contextlib.nullcontext(runner),
            new_event_loop=lambda: self,
            set_event_loop=self._ignored,
            to_thread=_in_place,
            ensure_future=lambda work, **_: self._as_future(work),
            gather=lambda *works, **options: self._watched(tasks.gather(*map(awaitable, works), **options)),
            shield=lambda work: tasks.shield(awaitable(work)),
            wait_for=lambda work, timeout: tasks.wait_for(awaitable(work), timeout),
            wait=lambda works, **options: tasks.wait(self._as_futures(works), **options),
            as_completed=lambda works, **options: tasks.as_completed(self._as_futures(works), **options),
        )


async def _in_place(function: Callable[..., Any], /, *args: Any, **fields: Any) -> Any:
    """What was meant for a thread. A tool's call still runs beside the others."""
    call = deferred(function)
    return function(*args, **fields) if call is function else await call(*args, **fields)


def _numbered(base: Any) -> Any:
    """A subclass that is hashed by its number, so that a set of tasks has the same order in a replay."""
    numbers = itertools.count()

    def new(cls: type, *_: object, **__: object) -> Any:
        made = base.__new__(cls)
        made._number = next(numbers)
        return made

    return type(base.__name__, (base,), {"__new__": new, "__hash__": lambda self: self._number})
