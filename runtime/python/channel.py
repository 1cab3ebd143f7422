"""The worker's end of the frames. None of it is a guard: a script can reach it all, so the host checks again."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable
from typing import Any, NoReturn

from chance import reseed
from clock import Clock
from values import whole_characters

OUT_OF_MEMORY = 77
NOTE_CHARS = 8192
KEPT_LOGS = 50_000


def send(frame: object) -> None:
    text = json.dumps(frame, ensure_ascii=False, separators=(",", ":"))
    try:
        body = text.encode()
    except UnicodeEncodeError:
        body = whole_characters(text).encode()
    rest = memoryview(len(body).to_bytes(4, "little") + body)
    while rest:
        rest = rest[os.write(0, rest) :]


clock = Clock(send)
# What takes the kind and the body of each call's answer, by its step.
outstanding: dict[int, Callable[[str, Any], object]] = {}


def receive() -> Any:
    """Takes the host's frames until one is for the script. Whenever the script waits here it is idle."""
    clock.announce()
    while True:
        frame = json.loads(_read(int.from_bytes(_read(4), "little")))
        if frame == "sync":
            clock.report()
            send("idle")
        elif frame == "reseed":
            reseed()
        elif "then" in frame:
            clock.then = frame["then"]
        elif "delay" in frame:
            clock.delay += frame["delay"]
        elif "fire" not in frame or clock.fire(frame["fire"]):
            return frame


def take_frame() -> None:
    """Waits until one timer has fired, or one call has settled."""
    [(kind, body)] = receive().items()
    # An answer to a call that was never made means that a replay has gone astray, which the host will see.
    if kind != "fire" and body.get("step") in outstanding:
        outstanding.pop(body["step"])(kind, body)


def end(frame: object) -> NoReturn:
    send(frame)
    os._exit(0)


class Logs:
    """Standard output and error, sent a line at a time so that they survive a kill."""

    encoding = "utf-8"

    def __init__(self, limits: dict[str, int]) -> None:
        self.partial = ""
        self.lines_left = KEPT_LOGS
        self.bytes_left = limits["frame_bytes"] // 4 * 3

    def write(self, text: str) -> int:
        whole, newline, self.partial = (self.partial + text).rpartition("\n")
        if newline and self.lines_left <= 0:
            send({"unlogged": whole.count("\n") + 1})
        elif newline:
            kept = whole[: self.bytes_left]
            while kept and (size := _size(kept)) > self.bytes_left:
                kept = kept[: len(kept) * self.bytes_left // size]
            rest = whole[len(kept) :]
            self.lines_left = 0 if rest else self.lines_left - 1
            self.bytes_left -= _size(kept)
            send({"log": {"text": kept, "cut": len(rest.partition("\n")[0])}})
            if "\n" in rest:
                send({"unlogged": rest.count("\n")})
        return len(text)

    def flush(self) -> None:
        """An unfinished line waits for its end, or for the run's."""

    def isatty(self) -> bool:
        return False

    def finish(self) -> None:
        if self.partial:
            self.write("\n")


def progress(done: float, total: float | None = None, label: object = None) -> None:
    if math.isfinite(done):
        total = float(total) if total is not None and math.isfinite(total) else None
        send({"progress": {"done": float(done), "total": total, "label": str(label)[:NOTE_CHARS] if label else None}})


def note(text: object) -> None:
    send({"note": str(text)[:NOTE_CHARS]})


def _size(text: str) -> int:
    return len(json.dumps(text, ensure_ascii=False).encode("utf-8", "replace")) - 2


def _read(count: int) -> bytearray:
    data = bytearray()
    while len(data) < count:
        data += os.read(0, count - len(data)) or os._exit(1)
    return data
