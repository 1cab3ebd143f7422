"""What this process keeps for one conversation, from one connection to the next."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import copy_context
from typing import Any, Literal

from ._backoff import Backoff
from ._callers import Callers
from ._errors import ConnectionClosed, RpcError
from ._feed import Feed
from ._link import Link
from ._rpc import Rpc, spawn
from ._tools import Inspected, Tool
from .protocol import Invoke, Opened, RepairRequest, ToolDefinition

Repairer = Callable[[RepairRequest], Awaitable[str | None]]
Inspector = Callable[[Invoke], Inspected]

# Sending one of these twice does no more than sending it once.
REPEATABLE = (
    "conversation.open",
    "conversation.events",
    "conversation.taint",
    "conversation.check",
    "conversation.delete",
    "turn.start",
    "turn.end",
    "permission.respond",
    "permission.plan",
    "run.stop",
    "run.explain",
    "run.outcome",
    "grant.list",
    "token.create",
)
# In a durable conversation these are repeatable too, since their `toolUseId` joins the first.
JOINABLE = ("run_script", "call_tool")
# Refusals that pass, as when the last host still holds the conversation.
PASSING = (RpcError.IN_USE, RpcError.BUSY, RpcError.JOURNAL, RpcError.UNAVAILABLE)
EVENTS_PER_PAGE = 1_000


class Session:
    def __init__(self, conversation_id: str, link: Link, forget: Callable[[], object]) -> None:
        self.id, self._link, self._forget = conversation_id, link, forget
        self.feed = Feed()
        self.repair: Repairer | None = None
        self.inspect: Inspector | None = None
        self.callers = Callers()
        self.adopted: set[str] = set()
        """The names of the tools that came from a framework's agent."""
        self._adopting = asyncio.Lock()
        self.ended: str | None = None
        self.rpc = link.rpc
        """The last connection that was ready for its requests."""
        self._changed = asyncio.Event()
        self._opened: Opened | None = None
        self._tools: list[Tool[..., Any]] | None = None
        # The host may call a new tool before its reply to `conversation.open` has been read.
        self._opening: list[list[Tool[..., Any]]] = []

    @property
    def definitions(self) -> list[ToolDefinition]:
        return self._opened["tools"] if self._opened else []

    @property
    def durable(self) -> bool:
        return self._opened is not None and self._opened.get("durable", False)

    async def open(
        self,
        tools: Sequence[Tool[..., Any]] | None,
        params: Mapping[str, object],
        inspect: Inspector | Literal[False] | None = None,
    ) -> None:
        offered, earlier = list(tools or []), self.inspect
        self._opening.append(offered)
        try:
            for each in offered:
                if not isinstance(each, Tool):
                    raise TypeError(f"{each!r} isn't a tool. Declare it with @tool(effect=...).")
            if inspect and not callable(inspect):
                raise TypeError("inspect must be a function, or False.")
            if inspect is not None:
                params = {**params, "inspect": bool(inspect)}
            if tools is not None or inspect:
                self.callers.opener = copy_context()
            # Like a new tool, it may be called before the reply has been read.
            self.inspect = inspect or earlier
            try:
                opened = await self.request("conversation.open", {**params, **_declaration(tools)})
            except RpcError:
                self.inspect = earlier
                raise
            if inspect is False:
                self.inspect = None
            if params.get("callEvents") is not None:
                self.feed.has_call_events = bool(params["callEvents"])
            if self._opened is None:
                self.feed.begin(opened)
            self._opened = opened
            if self.durable:
                self._link.reconnect_by_default()
            if tools is not None:
                self._tools = offered
                self.adopted &= {each.spec["name"] for each in offered}
        finally:
            self._opening.remove(offered)
            if self._opened is None and not self._opening:
                self.release()

    async def adopt(self, tools: Sequence[Tool[..., Any]]) -> None:
        """Adds an agent's tools to those declared, in place of any with the same names."""
        async with self._adopting:
            declared = {each.spec["name"]: each for each in self._tools or []}
            wanted = declared | {each.spec["name"]: each for each in tools}
            if _declaration(list(wanted.values())) == _declaration(self._tools or []):
                self._tools = list(wanted.values()) or self._tools
            else:
                await self.open(list(wanted.values()), {})
            self.adopted |= {each.spec["name"] for each in tools}

    async def request(self, method: str, params: Mapping[str, object]) -> Any:
        """Waits out a lost connection."""
        spent = None
        while True:
            spent = await self.ready(spent)
            is_joinable = self.durable and method in JOINABLE and params.get("toolUseId") is not None
            try:
                return await self._send(spent, method, params)
            except (ConnectionClosed, RpcError) as error:
                is_cut_off = isinstance(error, ConnectionClosed) or error.parked
                if not (is_cut_off and (method in REPEATABLE or is_joinable) and self._link.reconnects):
                    raise

    async def ready(self, spent: Rpc | None = None) -> Rpc:
        """Waits for a connection, other than `spent`, that is ready for its requests."""
        while True:
            if self.ended is not None or self._link.ending.done():
                raise ConnectionClosed(self.ended or self._link.ending.result())
            if self.rpc is not spent and self.rpc.ended is None:
                return self.rpc
            await self._changed.wait()

    def resume(self, rpc: Rpc) -> None:
        """Takes the conversation up on a new connection, and then lets its requests go."""
        self.feed.hold()
        spawn(self._take_up(rpc))

    def tool(self, name: str) -> Tool[..., Any] | None:
        known = (each for tools in (self._tools or [], *self._opening) for each in tools)
        return next((each for each in known if each.spec["name"] == name), None)

    def release(self, why: str | None = None) -> None:
        if self.ended is None:
            self._forget()
            self.end(why or f"The conversation {self.id} was released. Open it again.")

    def end(self, why: str) -> None:
        self.ended = self.ended or why
        self.feed.end()
        self._wake()

    async def _take_up(self, rpc: Rpc) -> None:
        backoff, deadline = Backoff(), time.monotonic() + self._link.patience
        while self._opened is not None:
            try:
                await self._reopen(rpc)
                break
            except (ConnectionClosed, RpcError) as error:
                if rpc.ended is not None or self.ended is not None:
                    return
                if not (isinstance(error, RpcError) and error.code in PASSING and time.monotonic() < deadline):
                    return self.release(f"The conversation {self.id} can't be taken up again. {error}")
                await backoff.pause(rpc.reader)
        self.rpc = rpc
        self._wake()

    async def _reopen(self, rpc: Rpc) -> None:
        more = True
        while more:
            # A host with another journal would run a call again instead of joining it, so it must have the last event.
            seq = self.feed.seq
            page = await self._send(rpc, "conversation.events", {"after": max(seq - 1, 0), "limit": EVENTS_PER_PAGE})
            if seq and not (page["events"] and page["events"][0]["seq"] == seq):
                raise ConnectionClosed("The host's journal lacks its latest events.")
            self.feed.catch_up(page["events"])
            more = page.get("more", False)
        # The host has the settings, and someone may have changed them since this process gave any.
        own = _declaration(self._tools)
        if self.inspect:
            own["inspect"] = True
        if not self.feed.has_call_events:
            own["callEvents"] = False
        self._opened = await self._send(rpc, "conversation.open", own)
        self.feed.release()

    async def _send(self, rpc: Rpc, method: str, params: Mapping[str, object]) -> Any:
        if self.ended is not None:
            raise ConnectionClosed(self.ended)
        return await rpc.request(method, {**params, "conversationId": self.id})

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()


def _declaration(tools: Sequence[Tool[..., Any]] | None) -> dict[str, object]:
    return {} if tools is None else {"tools": [each.spec for each in tools]}
