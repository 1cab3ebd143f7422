"""What runs an agent's tools for a job that was begun before this process started."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from typing import Any

Runner = Callable[[str, dict[str, Any]], Awaitable[object]]
"""Runs one of an agent's tools by name, as its framework would."""

# The host calls a tool as soon as it is declared, which can be just before its agent's run is ready to serve it.
WAIT_SECONDS = 30


class LateRunners:
    """For each of a conversation's tools, the runner of the last agent that had it."""

    def __init__(self) -> None:
        self._runners: dict[str, Runner] = {}
        self._changed = asyncio.Event()

    def add(self, names: Collection[str], run: Runner) -> None:
        self._runners |= dict.fromkeys(names, run)
        self._changed.set()
        self._changed.clear()

    async def run(self, name: str, given: dict[str, Any]) -> object:
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                while name not in self._runners:
                    await self._changed.wait()
        except TimeoutError:
            raise LookupError(f"{name} didn't run: no agent serves it. After a restart, call `serve`.") from None
        return await self._runners[name](name, given)
