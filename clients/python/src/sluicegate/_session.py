"""What this process keeps for one conversation, from one connection to the next."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import copy_context
from copy import deepcopy
from typing import Any, Literal

from ._backoff import Backoff
from ._callers import Callers
from ._errors import ConnectionClosed, RpcError
from ._feed import Feed
from ._late_runners import LateRunners
from ._link import Link
from ._rpc import MESSAGE_BYTES, Rpc, spawn
from ._tools import Inspected, Tool
from .protocol import Event, Infer, Invoke, Opened, RepairRequest, ToolDefinition

Repairer = Callable[[RepairRequest], Awaitable[str | None]]
Inspector = Callable[[Invoke], Inspected]
Model = Callable[[Infer], object]

# Sending one of these twice does no more than sending it once.
REPEATABLE = (
    "conversation.open",
    "conversation.events",
    "conversation.reveal",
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
RELEASED = "The conversation {} was released. Open it again."


class Session:
    def __init__(self, conversation_id: str, link: Link, forget: Callable[[], object]) -> None:
        self.id, self._link, self._forget = conversation_id, link, forget
        self.feed = Feed()
        self.repair: Repairer | None = None
        self.inspect: Inspector | None = None
        self.model: Model | None = None
        self.callers = Callers()
        self.adopted: set[str] = set()
        """The names of the tools that came from a framework's agent."""
        self.late_runners = LateRunners()
        self._adopting = asyncio.Lock()
        self.ended: str | None = None
        self.running_functions: set[asyncio.Task[object]] = set()
        self.wants_release = False
        """`release` was called, and waits for the jobs that are at work."""
        self.releasing: asyncio.Task[object] | None = None
        """The `conversation.release` that is under way."""
        self.rpc = link.rpc
        """The last connection that was ready for its requests."""
        self._changed = asyncio.Event()
        self._opened: Opened | None = None
        self._tools: list[Tool[..., Any]] | None = None
        # The host never stores their values.
        self._servers: object = None
        # The host may call a new tool before its reply to `conversation.open` has been read.
        self._opening: list[list[Tool[..., Any]]] = []

    @property
    def definitions(self) -> list[ToolDefinition]:
        return self._opened["tools"] if self._opened else []

    @property
    def max_message_bytes(self) -> int:
        return self._opened["maxMessageBytes"] if self._opened else MESSAGE_BYTES

    async def open(
        self,
        tools: Sequence[Tool[..., Any]] | None,
        params: Mapping[str, object],
        inspect: Inspector | Literal[False] | None = None,
        model: Model | Literal[False] | None = None,
    ) -> None:
        offered, earlier = list(tools or []), self.inspect
        earlier_model = self.model
        self._opening.append(offered)
        try:
            for each in offered:
                if not isinstance(each, Tool):
                    raise TypeError(f"{each!r} isn't a tool. Declare it with @tool(effect=...).")
            if inspect and not callable(inspect):
                raise TypeError("inspect must be a function, or False.")
            if inspect is not None:
                params = {**params, "inspect": bool(inspect)}
            if model and not callable(model):
                raise TypeError("model must be a function, or False. For a framework's, use its adapter's infer_with.")
            if model is not None:
                params = {**params, "model": bool(model)}
            servers = deepcopy(params.get("servers"))
            if tools is not None or inspect or model:
                self.callers.opener = copy_context()
            # Like a new tool, these may be called before the reply has been read.
            self.inspect = inspect or earlier
            self.model = model or earlier_model
            try:
                opened = await self.request("conversation.open", {**params, **_declaration(tools)})
            except RpcError:
                self.inspect = earlier
                self.model = earlier_model
                raise
            if inspect is False:
                self.inspect = None
            if model is False:
                self.model = None
            if params.get("callEvents") is not None:
                self.feed.has_call_events = bool(params["callEvents"])
            if self._opened is None:
                self.feed.begin(opened)
            self._opened = opened
            if opened["durable"]:
                self._link.reconnect_by_default()
            if servers is not None:
                self._servers = servers
            if tools is not None:
                self._tools = offered
                self.adopted &= {each.spec["name"] for each in offered}
        finally:
            self._opening.remove(offered)
            if self._opened is None and not self._opening:
                self.drop()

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
        is_job = method in JOINABLE
        if self.releasing:
            raise ConnectionClosed(RELEASED.format(self.id))
        if is_job and self._link.is_closing:
            raise ConnectionClosed("This client was closed.")
        spent = None
        while True:
            spent = await self.ready(spent)
            is_joinable = is_job and self._opened is not None and self._opened["durable"]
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

    def receive(self, event: Event) -> None:
        self.callers.follow(event)
        self.feed.receive(event)
        self.release_if_idle()

    def release_if_idle(self) -> None:
        """Carries out a wanted release, unless a job is at work and so may yet call a function."""
        if self.wants_release and not (self.releasing or self.ended or self._is_at_work()):
            self.releasing = spawn(self._release())

    def resume(self, rpc: Rpc) -> None:
        """Takes the conversation up on a new connection, and then lets its requests go."""
        self.feed.fall_behind()
        spawn(self._take_up(rpc))

    def tool(self, name: str) -> Tool[..., Any] | None:
        known = (each for tools in (self._tools or [], *self._opening) for each in tools)
        return next((each for each in known if each.spec["name"] == name), None)

    def drop(self, why: str | None = None) -> None:
        """Ends it, and takes it out of the client."""
        if self.ended is None:
            self._forget()
            self.end(why or RELEASED.format(self.id))

    def end(self, why: str) -> None:
        self.ended = self.ended or why
        self.feed.end()
        self._wake()

    def _is_at_work(self) -> bool:
        unfinished = max(self.feed.unfinished_jobs, self.callers.count)
        return bool(self.running_functions) or unfinished > self.feed.waiting_jobs

    async def _release(self) -> None:
        # It fails if the connection has ended, and the host then has none of these tools anyway.
        with contextlib.suppress(ConnectionClosed, RpcError):
            await self._send(self._link.rpc, "conversation.release", {})
        self.releasing = None
        # An answer that came first has set a job to work, so follow that job to its end.
        if self._is_at_work():
            self.resume(self._link.rpc)
        else:
            self.drop()

    async def _take_up(self, rpc: Rpc) -> None:
        backoff = Backoff()
        deadline = time.monotonic() + self._link.patience
        while self._opened is not None:
            try:
                await self._reopen(rpc)
                break
            except (ConnectionClosed, RpcError) as error:
                if rpc.ended is not None or self.ended is not None:
                    return
                if not (isinstance(error, RpcError) and error.code in PASSING and time.monotonic() < deadline):
                    return self.drop(f"The conversation {self.id} can't be taken up again. {error}")
                await backoff.pause(rpc.reader)
        self.rpc = rpc
        self._wake()

    async def _reopen(self, rpc: Rpc) -> None:
        after = self.feed.seq
        # The host has the settings, and someone may have changed them since this process gave any.
        own = _declaration(self._tools)
        if self.inspect:
            own["inspect"] = True
        if self.model:
            own["model"] = True
        if self._servers is not None:
            own["servers"] = self._servers
        if not self.feed.has_call_events:
            own["callEvents"] = False
        opened = await self._send(rpc, "conversation.open", {**own, "after": after})
        # A host with another journal would run a call again instead of joining it.
        if opened["lastSeq"] < after:
            raise ConnectionClosed("The host's journal lacks its latest events.")
        self._opened = opened
        self.feed.caught_up()

    async def _send(self, rpc: Rpc, method: str, params: Mapping[str, object]) -> Any:
        if self.ended is not None:
            raise ConnectionClosed(self.ended)
        return await rpc.request(method, {**params, "conversationId": self.id}, self.max_message_bytes)

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()


def _declaration(tools: Sequence[Tool[..., Any]] | None) -> dict[str, object]:
    return {} if tools is None else {"tools": [each.spec for each in tools]}
