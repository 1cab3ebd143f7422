"""Whose context a backend's function runs in. The connection's own would be that of whoever made it."""

import contextlib
from collections.abc import Iterator
from contextvars import Context, copy_context


class Callers:
    """The contexts of one conversation's requests that are under way."""

    def __init__(self) -> None:
        self.opener = copy_context()
        """Of the `open` that gave the functions. It serves what no request of this process caused."""
        self._calls: dict[object, tuple[str, Context]] = {}
        self._undos: list[Context] = []

    def begin(self, tool_use_id: str) -> contextlib.ExitStack:
        """Notes the present context as a run's or a call's, until the result is closed."""
        key, end = object(), contextlib.ExitStack()
        self._calls[key] = (tool_use_id, copy_context())
        end.callback(self._calls.pop, key)
        return end

    @contextlib.contextmanager
    def undoing(self) -> Iterator[None]:
        self._undos.append(context := copy_context())
        try:
            yield
        finally:
            self._undos = [each for each in self._undos if each is not context]

    def of_call(self, tool_use_id: str | None) -> Context:
        return next((context for known, context in self._calls.values() if known == tool_use_id), self.opener).copy()

    def of_undo(self) -> Context:
        """With several under way, nothing tells which one the host is serving."""
        return (self._undos[0] if len(self._undos) == 1 else self.opener).copy()
