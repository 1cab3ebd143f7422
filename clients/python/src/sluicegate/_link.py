"""The connection to a host, and each one that replaces it."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from ._backoff import Backoff
from ._errors import ConnectionClosed, Refused, RpcError
from ._rpc import Rpc

# A connection that ends sooner than this doesn't reset the back-off, so a host that keeps dying isn't hammered.
STEADY_SECONDS = 5


class Link:
    rpc: Rpc
    """The last connection that came up. It may have ended since."""
    closed: asyncio.Task[str]
    """Gives the reason, once there will be no more connections."""

    def __init__(self, connect: Callable[[], Awaitable[Rpc]], reconnect: bool | None, patience: float) -> None:
        if not patience > 0:
            raise ValueError("reconnect_seconds must be more than 0.")
        self._connect, self.reconnects, self.patience = connect, reconnect, patience
        self.ending: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Gives the reason, when the client is closed or gives up."""
        self.is_closing = False
        """The client is waiting for its functions before it closes, so no run or call may start."""
        self._changed = asyncio.Event()

    async def start(self, resume: Callable[[Rpc], None], end: Callable[[str], None]) -> None:
        """A host that was never there is a mistake in the options, so the first connection gets one try.

        `resume` is told of each later connection, and `end` why there will be no more.
        """
        self.rpc = await self._reach()
        self.closed = asyncio.create_task(self._keep_up(resume, end))

    async def request(self, method: str, params: Mapping[str, object]) -> Any:
        """Waits out a lost connection. It is for requests that can be sent twice, and need no open conversation."""
        while not self.ending.done():
            rpc = self.rpc
            with contextlib.suppress(ConnectionClosed):
                return await rpc.request(method, params)
            while self.rpc is rpc and not self.ending.done():
                await self._changed.wait()
        raise ConnectionClosed(self.ending.result())

    def reconnect_by_default(self) -> None:
        if self.reconnects is None:
            self.reconnects = True

    async def close(self, replies: Sequence[bytes]) -> None:
        self._end("This client was closed.")
        await self.rpc.close(replies)

    def _end(self, why: str) -> None:
        if not self.ending.done():
            self.ending.set_result(why)
            self._changed.set()

    async def _keep_up(self, resume: Callable[[Rpc], None], end: Callable[[str], None]) -> str:
        backoff = Backoff()
        try:
            while not self.ending.done():
                since = time.monotonic()
                lost = await self.rpc.reader
                if time.monotonic() - since > STEADY_SECONDS:
                    backoff = Backoff()
                if not self.reconnects:
                    self._end(lost)
                elif rpc := await self._replacement(backoff):
                    self.rpc = rpc
                    resume(rpc)
                    self._changed.set()
                    self._changed.clear()
        finally:
            self._end("This client stopped reading.")
            end(self.ending.result())
        return self.ending.result()

    async def _replacement(self, backoff: Backoff) -> Rpc | None:
        deadline = time.monotonic() + self.patience
        while True:
            await backoff.pause(self.ending)
            if self.ending.done():
                return None
            try:
                return await self._reach_unless_closed()
            except Refused as error:
                self._end(str(error))
            except (ConnectionClosed, RpcError) as error:
                if time.monotonic() >= deadline:
                    self._end(f"The host didn't come back within {self.patience:g} s. {error}")

    async def _reach_unless_closed(self) -> Rpc | None:
        reaching = asyncio.create_task(self._reach())
        either: list[asyncio.Future[Any]] = [reaching, self.ending]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not self.ending.done():
            return reaching.result()
        reaching.cancel()
        (reached,) = await asyncio.gather(reaching, return_exceptions=True)
        if isinstance(reached, Rpc):
            await reached.close()
        return None

    async def _reach(self) -> Rpc:
        rpc = await self._connect()
        try:
            await rpc.request("ping", {})
        except BaseException:
            await rpc.close()
            await asyncio.shield(rpc.reader)
            raise
        return rpc
