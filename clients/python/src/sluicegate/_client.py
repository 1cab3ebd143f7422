"""One connection to a host."""

import asyncio
import contextlib
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack

from ._conversation import Conversation
from ._errors import RpcError
from ._rpc import Message, Rpc, log, on_wire
from ._session import Repairer, Session
from ._tools import Invocation, Tool
from ._transport import Stdio, Transport, WebSocket
from .protocol import OpenOptions

StrPath = str | os.PathLike[str]


class Sluicegate:
    """One connection to a host, from `start` or `connect`. It serves any number of conversations at once."""

    def __init__(self, transport: Transport) -> None:
        self._sessions: dict[str, Session] = {}
        self._invocations: dict[str, Invocation] = {}
        self._rpc = Rpc(transport, self._serve, self._end)

    @classmethod
    async def start(
        cls,
        *,
        binary: StrPath | None = None,
        data_dir: StrPath | None = None,
        config: StrPath | None = None,
        args: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> Self:
        """Starts `binary serve --stdio args`. By default that is `SLUICEGATE_BIN`, or `sluicegate` on the `PATH`."""
        command = ["serve", "--stdio", *args]
        for flag, path in (("--data-dir", data_dir), ("--config", config)):
            if path is not None:
                command += [flag, os.fspath(path)]
        program = os.fspath(binary or os.environ.get("SLUICEGATE_BIN") or "sluicegate")
        return await cls(await Stdio.start(program, command, env))._ready()

    @classmethod
    async def connect(cls, url: str, *, token: str | None = None) -> Self:
        """Connects to `sluicegate serve --listen`. The token is `SLUICEGATE_TOKEN` by default."""
        token = os.environ.get("SLUICEGATE_TOKEN") if token is None else token
        if not token:
            raise ValueError("The server needs a token. Pass one, or set SLUICEGATE_TOKEN.")
        return await cls(await WebSocket.connect(url, token))._ready()

    async def open(
        self,
        conversation_id: str,
        *,
        tools: Sequence[Tool[..., Any]] | None = None,
        repair: Repairer | None = None,
        **options: Unpack[OpenOptions],
    ) -> Conversation:
        """Opens a conversation. Opening it again changes what is given and keeps the rest.

        `repair` is asked once for a new text when a script fails before changing anything.
        """
        fresh = Session(conversation_id, self._rpc, lambda: self._sessions.pop(conversation_id))
        session = self._sessions.setdefault(conversation_id, fresh)
        await session.open(tools, on_wire(options))
        session.repair = repair or session.repair
        return Conversation(session)

    async def close(self) -> None:
        """Ends the connection, and waits for the host to exit if `start` started it."""
        await self._rpc.close()
        await self.wait_closed()

    async def wait_closed(self) -> str:
        """Waits until the connection has ended, and says why it did."""
        return await asyncio.shield(self._rpc.reader)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _ready(self) -> Self:
        try:
            # The host has no such method, but its refusal shows that it is up.
            with contextlib.suppress(RpcError):
                await self._rpc.request("ping", {})
        except BaseException:
            await self.close()
            raise
        return self

    def _serve(self, message: Message) -> None:
        method, params = message["method"], message.get("params", {})
        if method == "event":
            if session := self._sessions.get(params["conversationId"]):
                session.publish(params)
        elif method == "tool.invoke":
            session = self._sessions.get(params["conversationId"])
            invocation = Invocation(self._rpc, message, session.tool(params["tool"]) if session else None)
            self._invocations[params["callId"]] = invocation
            invocation.task.add_done_callback(lambda _: self._invocations.pop(params["callId"], None))
        elif method == "tool.cancel":
            if running := self._invocations.get(params["callId"]):
                running.cancel()
        elif method == "script.repair":
            self._rpc.spawn(self._repair(message))
        elif "id" in message:
            error = {"code": -32601, "message": f"This client has no method {method}."}
            self._rpc.spawn(self._rpc.send({"id": message["id"], "error": error}))

    async def _repair(self, request: Message) -> None:
        session = self._sessions.get(request["params"]["conversationId"])
        try:
            script = await session.repair(request["params"]) if session and session.repair else None
        except Exception:
            log.exception("A repair function failed.")
            script = None
        await self._rpc.send({"id": request["id"], "result": {"script": script} if isinstance(script, str) else {}})

    def _end(self, why: str) -> None:
        for invocation in self._invocations.values():
            invocation.cancel()
        for session in self._sessions.values():
            session.end(why)
