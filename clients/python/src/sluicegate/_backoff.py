"""Pauses between tries."""

import asyncio
import random

FIRST_SECONDS = 0.1
LONGEST_SECONDS = 5.0


class Backoff:
    """Pauses that double. Each is random within its upper half, so that clients don't all come back at once."""

    def __init__(self) -> None:
        self._seconds = FIRST_SECONDS

    async def pause(self, *ends: asyncio.Future[str]) -> None:
        """Ends early when one of `ends` is done."""
        seconds = random.uniform(self._seconds / 2, self._seconds)
        self._seconds = min(self._seconds * 2, LONGEST_SECONDS)
        await asyncio.wait(ends, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
