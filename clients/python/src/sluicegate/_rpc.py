"""JSON-RPC 2.0 over one transport."""

import asyncio
import itertools
import json
import logging
import os
import re
from collections.abc import Callable, Coroutine, Mapping
from contextvars import Context
from typing import Any

from ._errors import ConnectionClosed, RpcError
from ._transport import Transport

Message = dict[str, Any]

log = logging.getLogger("sluicegate")
_tasks: set[asyncio.Task[Any]] = set()


class Rpc:
    def __init__(self, transport: Transport, serve: Callable[[Message], None], end: Callable[[str], None]) -> None:
        """`serve` gets the host's own requests and notifications, and `end` why there will be no more."""
        self._transport, self._serve, self._end = transport, serve, end
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Message | None]] = {}
        self._notifying: set[asyncio.Task[object]] = set()
        self.ended: str | None = None
        self.reader = asyncio.create_task(self._read())

    async def request(self, method: str, params: Mapping[str, object]) -> Any:
        if self.ended is not None:
            raise ConnectionClosed(self.ended)
        number = next(self._ids)
        self._waiting[number] = waiting = asyncio.get_running_loop().create_future()
        try:
            await self.send({"id": number, "method": method, "params": params})
            reply = await waiting
        finally:
            del self._waiting[number]
        if reply is None:
            raise ConnectionClosed(self.ended)
        if "error" in reply:
            error = reply["error"]
            raise RpcError(error["code"], error["message"], error.get("data", {}).get("parked", False))
        return reply["result"]

    async def send(self, message: Message) -> None:
        """Raises `TypeError` or `ValueError` if the message isn't JSON."""
        await self.write(encode(message))

    def notify(self, method: str, params: Mapping[str, object]) -> None:
        """Sends a request that gets no reply, in the background."""
        task = spawn(self.send({"method": method, "params": params}))
        self._notifying.add(task)
        task.add_done_callback(self._notifying.discard)

    async def notified(self) -> None:
        """Waits until those have been sent, so that a later request can't overtake them."""
        if self._notifying:
            await asyncio.wait(self._notifying)

    async def write(self, data: bytes) -> None:
        if self.ended is None:
            await self._transport.send(data)

    async def close(self, why: str = "This client was closed.") -> None:
        self.ended = self.ended or why
        await self._transport.close()

    async def _read(self) -> str:
        try:
            while True:
                self._receive(await self._transport.receive())
        except ConnectionClosed as error:
            self.ended = self.ended or str(error)
        finally:
            self.ended = self.ended or "This client stopped reading."
            for waiting in self._waiting.values():
                if not waiting.done():
                    waiting.set_result(None)
            self._end(self.ended)
        return self.ended

    def _receive(self, data: bytes) -> None:
        try:
            message = json.loads(data)
        except ValueError:
            message = None
        if not isinstance(message, dict):
            spawn(self.close(f"The other end isn't Sluicegate. It sent {data[:200]!r}."))
        elif "method" in message:
            self._serve(message)
        elif (waiting := self._waiting.get(message.get("id", 0))) and not waiting.done():
            waiting.set_result(message)


def spawn(work: Coroutine[Any, Any, object], context: Context | None = None) -> asyncio.Task[object]:
    """Runs work that nobody awaits. The event loop alone wouldn't keep it alive, or report its failure."""
    task = asyncio.create_task(work, context=context)
    _tasks.add(task)
    task.add_done_callback(_reap)
    return task


def _reap(task: asyncio.Task[object]) -> None:
    _tasks.discard(task)
    if not task.cancelled() and (error := task.exception()):
        log.error("A background task failed.", exc_info=error)


def encode(message: Message) -> bytes:
    text = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, allow_nan=False, default=_path)
    # Half a surrogate pair has no UTF-8 form. This writes it as a JSON escape, which the host mends.
    return text.encode(errors="backslashreplace")


def _path(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"a {type(value).__name__} isn't JSON")


def on_wire(options: Mapping[str, object]) -> dict[str, Any]:
    """Keyword arguments under their names on the wire: `dry_run` is `dryRun`, and `except_` is `except`."""
    return {re.sub("_([a-z]|$)", lambda letter: letter[1].upper(), key): value for key, value in options.items()}
