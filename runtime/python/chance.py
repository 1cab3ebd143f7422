"""Makes the standard library's randomness follow the run's seed. The hash seed was set before Python started."""

from __future__ import annotations

import _random
import itertools
import operator
import os
import sys


def replace_chance(seed: list[int]) -> None:
    """Must come before any import of `random`, `secrets` or `uuid`, which are all built on what this replaces."""
    draws = itertools.count()

    def urandom(size: int, /) -> bytes:
        # Loading it is slow, and most scripts never need it.
        import hashlib

        if operator.index(size) < 0:
            raise ValueError("negative argument not allowed")
        return hashlib.shake_256(f"{seed} {next(draws)}".encode()).digest(size)

    class Random(_random.Random):
        def seed(self, n: object = None, /) -> None:
            super().seed(int.from_bytes(urandom(32), "little") if n is None else n)

    vars(os).update(urandom=urandom, getrandom=lambda size, flags=0: urandom(size))
    vars(_random).update(Random=Random)
    # Without the system's library, `uuid1` is made from `time` and `random`.
    sys.modules["_uuid"] = None  # type: ignore[assignment]


def reseed() -> None:
    """Makes every later draw another than it would have been."""
    os.urandom(1)
    if "random" in sys.modules:
        sys.modules["random"].seed()
