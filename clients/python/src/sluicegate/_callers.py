"""Whose context a backend's function runs in. The connection's own would be that of whoever made it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from contextvars import Context, ContextVar, copy_context

from .protocol import Event, Invoke, RepairRequest

# True for a function whose job was begun by another process, such as this one before a restart.
is_inherited: ContextVar[bool] = ContextVar("sluicegate.inherited", default=False)


class Callers:
    """The contexts of one conversation's requests that are under way, and of the jobs that outlast theirs."""

    def __init__(self) -> None:
        self.opener = copy_context()
        """Of the `open` that gave the functions. It serves what no request of this process caused."""
        self._calls: dict[object, tuple[str, Context]] = {}
        self._jobs: dict[str, Context] = {}
        """By the id of an unfinished run or of a detached direct call."""
        self._undo: Context | None = None
        self._undo_turn = asyncio.Lock()

    @property
    def count(self) -> int:
        """How many runs and calls are under way."""
        return len(self._calls)

    def begin(self, tool_use_id: str, rejoins: bool) -> contextlib.ExitStack:
        """Notes the present context as a run's or a call's, until the result is closed."""
        key, end = object(), contextlib.ExitStack()
        context = copy_context()
        context.run(is_inherited.set, rejoins)
        self._calls[key] = (tool_use_id, context)
        end.callback(self._calls.pop, key)
        return end

    def keep(self, call_id: str, tool_use_id: str) -> None:
        """Keeps a direct call's context until the call ends."""
        if context := self._of_request(tool_use_id):
            self._jobs[call_id] = context

    def follow(self, event: Event) -> None:
        """Keeps a run's context until it ends, and passes it on to the run that has its deferred rows."""
        if event["type"] == "tool.call" and event["status"] != "running":
            self._jobs.pop(event["callId"], None)
        elif event["type"] == "script.run":
            context = self._jobs.pop(event["runId"], None) or self._jobs.get(event.get("deferredFrom", ""))
            context = context or self._of_request(event.get("toolUseId"))
            successor = event["runId"] if event["state"] == "running" else event.get("deferredTo")
            if context and successor:
                self._jobs[successor] = context

    @contextlib.asynccontextmanager
    async def undoing(self) -> AsyncIterator[None]:
        """One at a time, since nothing in `tool.undo` tells which request caused it."""
        async with self._undo_turn:
            self._undo = copy_context()
            try:
                yield
            finally:
                self._undo = None

    def of_call(self, request: Invoke | RepairRequest) -> Context:
        job = str(request.get("runId") or request.get("callId", ""))
        if context := self._of_request(request.get("toolUseId")) or self._jobs.get(job):
            return context.copy()
        context = self.opener.copy()
        context.run(is_inherited.set, True)
        return context

    def of_undo(self) -> Context:
        return (self.opener if self._undo is None else self._undo).copy()

    def _of_request(self, tool_use_id: str | None) -> Context | None:
        return next((context for known, context in self._calls.values() if known == tool_use_id), None)
