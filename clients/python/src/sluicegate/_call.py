"""What a backend's function knows of the call that it serves."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Asker:
    loop: asyncio.AbstractEventLoop
    ask: Callable[[str], Coroutine[Any, Any, bool]]

    def is_on_loop(self) -> bool:
        try:
            return asyncio.get_running_loop() is self.loop
        except RuntimeError:
            return False


@dataclass(frozen=True)
class Call:
    """The call that a tool is serving."""

    conversation_id: str
    call_id: str
    """The same when a durable call is made again, so it serves as an idempotency key."""
    cancelled: threading.Event = field(default_factory=threading.Event)
    """Set on Stop, on a timeout, and when the connection ends. An `async` tool is also cancelled."""
    traceparent: str | None = None
    """The W3C parent for the tool's own spans. With OpenTelemetry's API installed it is already the active one."""
    force: bool = False
    """In `undo` and `redo`: the person chose to replace later changes. Without it, raise if the record has changed."""
    _asker: Asker | None = field(default=None, repr=False, compare=False)

    def ask(self, text: str) -> Awaitable[bool]:
        """Puts a question to the person, from an `async` tool. True if they allow it."""
        # Raised at once, because a function that can't await would take the awaitable for a yes.
        if not self._running().is_on_loop():
            raise RuntimeError("A tool that isn't async must call ask_blocking instead of ask.")
        return self._running().ask(text)

    def ask_blocking(self, text: str) -> bool:
        """The same as `ask`, from a tool that runs in a thread."""
        asker = self._running()
        if asker.is_on_loop():
            raise RuntimeError("An async tool must await ask instead of calling ask_blocking.")
        return asyncio.run_coroutine_threadsafe(asker.ask(text), asker.loop).result()

    def _running(self) -> Asker:
        if self._asker is None:
            raise RuntimeError("Only a running tool can ask. An inspection returns its question as `ask`.")
        return self._asker


current: ContextVar[Call] = ContextVar("sluicegate.call")


def current_call() -> Call:
    """The call that this tool is serving. Outside a tool it raises `LookupError`."""
    return current.get()
