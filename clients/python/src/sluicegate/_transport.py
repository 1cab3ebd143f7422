"""The two ways to reach a host."""

import asyncio
import contextlib
import re
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Mapping, Sequence
from typing import Protocol, Self
from urllib.parse import urlsplit

import websockets
from websockets.asyncio.client import ClientConnection, connect

from ._errors import ConnectionClosed, Refused

EXIT_GRACE_SECONDS = 30
LAST_WORDS = 2_000


class Transport(Protocol):
    """Carries whole messages, both ways."""

    async def send(self, data: bytes) -> None:
        """Does nothing once the connection has ended: `receive` tells why."""

    async def receive(self) -> bytes:
        """Raises `ConnectionClosed` at the end."""

    async def close(self, last: bytes) -> None:
        """The host gets the message `last`, unless that is empty, together with the end."""


class Stdio:
    def __init__(self, binary: str, child: Process) -> None:
        assert child.stdin and child.stdout and child.stderr
        self._binary, self._child, self._input, self._output = binary, child, child.stdin, child.stdout
        self._said = asyncio.create_task(self._relay(child.stderr))

    @classmethod
    async def start(cls, binary: str, args: Sequence[str], env: Mapping[str, str] | None) -> Self:
        try:
            # A message is one line, and may be of any length.
            child = await asyncio.create_subprocess_exec(
                binary, *args, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=env, limit=sys.maxsize
            )
        except OSError as error:
            advice = "Put sluicegate on the PATH, or set SLUICEGATE_BIN to it."
            raise ConnectionClosed(f"Can't start {binary}: {error.strerror}. {advice}") from error
        return cls(binary, child)

    async def send(self, data: bytes) -> None:
        with contextlib.suppress(ConnectionError):
            self._input.write(data + b"\n")
            await self._input.drain()

    async def receive(self) -> bytes:
        if (line := await self._output.readline()).endswith(b"\n"):
            return line
        status = await self._child.wait()
        raise ConnectionClosed(f"{self._binary} ended (status {status}). {await self._said}".strip())

    async def close(self, last: bytes) -> None:
        # With no newline, the host reads it only when the input ends.
        if last:
            self._input.write(last)
        self._input.close()
        try:
            await asyncio.wait_for(self._child.wait(), EXIT_GRACE_SECONDS)
        except TimeoutError:
            self._child.kill()
            await self._child.wait()

    @staticmethod
    async def _relay(errors: asyncio.StreamReader) -> str:
        said = ""
        while line := (await errors.readline()).decode(errors="replace"):
            sys.stderr.write(line)
            said = (said + line)[-LAST_WORDS:]
        return said


class WebSocket:
    def __init__(self, host: str, socket: ClientConnection) -> None:
        self._host, self._socket = host, socket

    @classmethod
    async def connect(cls, address: str, token: str) -> Self:
        url = urlsplit(address)
        if url.scheme not in ("http", "https", "ws", "wss"):
            raise ValueError("The server's URL must start with http://, https://, ws:// or wss://.")
        path = re.sub(r"(/rpc)?/?$", "/rpc", url.path, count=1)
        target = url._replace(scheme=url.scheme.replace("http", "ws"), path=path, fragment="").geturl()
        host = url.netloc.rpartition("@")[2]
        try:
            # A proxy named by the environment would see the token.
            headers = {"Authorization": f"Bearer {token}"}
            return cls(host, await connect(target, additional_headers=headers, max_size=None, proxy=None))
        except websockets.InvalidStatus as error:
            status = error.response.status_code
            suspect = "token" if status == 401 else "URL and the server's allowed_hosts"
            kind = Refused if status in (401, 403) else ConnectionClosed
            raise kind(f"No connection to {host}: it answered {status}. Check the {suspect}.") from error
        except (OSError, websockets.InvalidHandshake) as error:
            raise ConnectionClosed(f"No connection to {host}: {error}.") from error

    async def send(self, data: bytes) -> None:
        with contextlib.suppress(websockets.ConnectionClosed):
            await self._socket.send(data, text=True)

    async def receive(self) -> bytes:
        try:
            return await self._socket.recv(decode=False)
        except websockets.ConnectionClosed as error:
            raise ConnectionClosed(f"No connection to {self._host}: {error}.") from error

    async def close(self, last: bytes) -> None:
        if last:
            await self.send(last)
        await self._socket.close()
