"""Whose context a backend's function runs in. The connection's own would be that of whoever made it."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from contextvars import Context, copy_context


class Callers:
    """The contexts of one conversation's requests that are under way."""

    def __init__(self) -> None:
        self.opener = copy_context()
        """Of the `open` that gave the functions. It serves what no request of this process caused."""
        self._calls: dict[object, tuple[str, Context]] = {}
        self._undo: Context | None = None
        self._undo_turn = asyncio.Lock()

    @property
    def count(self) -> int:
        """How many runs and calls are under way."""
        return len(self._calls)

    def begin(self, tool_use_id: str) -> contextlib.ExitStack:
        """Notes the present context as a run's or a call's, until the result is closed."""
        key, end = object(), contextlib.ExitStack()
        self._calls[key] = (tool_use_id, copy_context())
        end.callback(self._calls.pop, key)
        return end

    @contextlib.asynccontextmanager
    async def undoing(self) -> AsyncIterator[None]:
        """One at a time, since nothing in `tool.undo` tells which request caused it."""
        async with self._undo_turn:
            self._undo = copy_context()
            try:
                yield
            finally:
                self._undo = None

    def of_call(self, tool_use_id: str | None) -> Context:
        return next((context for known, context in self._calls.values() if known == tool_use_id), self.opener).copy()

    def of_undo(self) -> Context:
        return (self.opener if self._undo is None else self._undo).copy()
