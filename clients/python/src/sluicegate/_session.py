"""What this process keeps for one conversation: its functions and its listeners."""

import inspect
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from ._errors import ConnectionClosed
from ._rpc import Rpc, log
from ._tools import Tool
from .protocol import Event, RepairRequest, ToolDefinition

Repairer = Callable[[RepairRequest], Awaitable[str | None]]


class Session:
    def __init__(self, conversation_id: str, rpc: Rpc, forget: Callable[[], object]) -> None:
        self.id, self.rpc, self._forget = conversation_id, rpc, forget
        self.definitions: list[ToolDefinition] = []
        self.repair: Repairer | None = None
        self.ended: str | None = None
        self._tools: list[Tool[..., Any]] = []
        # The host may call a new tool before its reply to `conversation.open` has been read.
        self._opening: list[list[Tool[..., Any]]] = []
        self._watchers: dict[object, tuple[Callable[[Event], object], Callable[[], object]]] = {}

    async def open(self, tools: Sequence[Tool[..., Any]] | None, params: Mapping[str, object]) -> None:
        offered = list(tools or [])
        self._opening.append(offered)
        try:
            for each in offered:
                if not isinstance(each, Tool):
                    raise TypeError(f"{each!r} isn't a tool. Declare it with @tool(effect=...).")
            specs = {} if tools is None else {"tools": [each.spec for each in offered]}
            self.definitions = (await self.request("conversation.open", {**params, **specs}))["tools"]
            if tools is not None:
                self._tools = offered
        finally:
            self._opening.remove(offered)
            if not self.definitions and not self._opening:
                self.release()

    async def request(self, method: str, params: Mapping[str, object]) -> Any:
        if self.ended is not None:
            raise ConnectionClosed(self.ended)
        return await self.rpc.request(method, {**params, "conversationId": self.id})

    def tool(self, name: str) -> Tool[..., Any] | None:
        known = (each for tools in (self._tools, *self._opening) for each in tools)
        return next((each for each in known if each.spec["name"] == name), None)

    def watch(self, listener: Callable[[Event], object], end: Callable[[], object]) -> Callable[[], None]:
        key = object()
        self._watchers[key] = (listener, end)

        def unwatch() -> None:
            self._watchers.pop(key, None)

        return unwatch

    def publish(self, event: Event) -> None:
        for listener, _ in list(self._watchers.values()):
            # One listener's failure mustn't cost the others an event, or end the connection.
            try:
                if inspect.iscoroutine(work := listener(event)):
                    self.rpc.spawn(work)
            except Exception:
                log.exception("A listener failed on %s.", event["type"])

    def release(self) -> None:
        if self.ended is None:
            self._forget()
            self.end(f"The conversation {self.id} was released. Open it again.")

    def end(self, why: str) -> None:
        self.ended = self.ended or why
        for _, end in list(self._watchers.values()):
            end()
