"""JSON-RPC 2.0 over one transport."""

import asyncio
import itertools
import json
import logging
import os
import re
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextvars import Context
from typing import Any

from ._errors import ConnectionClosed, RpcError
from ._transport import Transport

Message = dict[str, Any]

# The size of message that every host accepts.
MESSAGE_BYTES = 16 * 1024 * 1024

log = logging.getLogger("sluicegate")
_tasks: set[asyncio.Task[Any]] = set()


class Rpc:
    def __init__(self, transport: Transport, serve: Callable[[Message], None], end: Callable[[str], None]) -> None:
        """`serve` gets the host's own requests and notifications, and `end` why there will be no more."""
        self._transport, self._serve, self._end = transport, serve, end
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Message | None]] = {}
        self.ended: str | None = None
        self.reader = asyncio.create_task(self._read())

    async def request(self, method: str, params: Mapping[str, object], max_bytes: int | None = None) -> Any:
        if self.ended is not None:
            raise ConnectionClosed(self.ended)
        number = next(self._ids)
        self._waiting[number] = waiting = asyncio.get_running_loop().create_future()
        try:
            await self.write(encode({"id": number, "method": method, "params": params}, max_bytes))
            reply = await waiting
        finally:
            del self._waiting[number]
        if reply is None:
            raise ConnectionClosed(self.ended)
        if "error" in reply:
            error = reply["error"]
            raise RpcError(error["code"], error["message"], error.get("data", {}).get("parked", False))
        return reply["result"]

    async def write(self, data: bytes) -> None:
        if self.ended is None:
            await self._transport.send(data)

    async def close(self, replies: Sequence[bytes] = (), why: str = "This client was closed.") -> None:
        """`replies` go with the end, as one batch if they fit in a message."""
        batch = b"[" + b",".join(replies) + b"]"
        is_batched = bool(replies) and len(batch) <= MESSAGE_BYTES
        if not is_batched:
            for reply in replies:
                await self.write(reply)
        self.ended = self.ended or why
        await self._transport.close(batch if is_batched else b"")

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
            spawn(self.close(why=f"The other end isn't Sluicegate. It sent {data[:200]!r}."))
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


def encode(message: Message, max_bytes: int | None = None) -> bytes:
    """Raises `TypeError` or `ValueError` if the message isn't JSON, and `RpcError` if it is longer than `max_bytes`."""
    text = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, allow_nan=False, default=_path)
    # Half a surrogate pair has no UTF-8 form. This writes it as a JSON escape, which the host mends.
    data = text.encode(errors="backslashreplace")
    if max_bytes is not None and len(data) > max_bytes:
        why = f"The message is too large: {len(data)} bytes, and the limit is {max_bytes}."
        raise RpcError(RpcError.INVALID_REQUEST, why)
    return data


def _path(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    raise TypeError(f"a {type(value).__name__} isn't JSON")


def on_wire(options: Mapping[str, object]) -> dict[str, Any]:
    """Keyword arguments under their names on the wire: `dry_run` is `dryRun`, and `except_` is `except`."""
    return {re.sub("_([a-z]|$)", lambda letter: letter[1].upper(), key): value for key, value in options.items()}
