"""The worker's end of the frames. None of it is a guard: a script can reach it all, so the host checks again."""

from __future__ import annotations

import json
import math
import os
from typing import Any, NoReturn

from clock import Clock

OUT_OF_MEMORY = 77
DEEPEST = 100
NOTE_CHARS = 8192
KEPT_LOGS = 50_000


def send(frame: object) -> None:
    body = json.dumps(frame, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")
    rest = memoryview(len(body).to_bytes(4, "little") + body)
    while rest:
        rest = rest[os.write(0, rest) :]


clock = Clock(send)


def receive() -> Any:
    """Takes the host's frames until one is for the script. Whenever the script waits here it is idle."""
    clock.announce()
    while True:
        frame = json.loads(_read(int.from_bytes(_read(4), "little")))
        if frame == "sync":
            clock.report()
            send("idle")
        elif "then" in frame:
            clock.then = frame["then"]
        elif "lend" in frame:
            clock.lend(frame["lend"])
        elif "fire" not in frame or clock.fire(frame["fire"]):
            return frame


def end(frame: object) -> NoReturn:
    send(frame)
    os._exit(0)


def plain(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Any value as JSON. What JSON has no form for becomes a readable string."""
    if value is None or isinstance(value, (bool, str)):
        return value
    if isinstance(value, (int, float)):
        fits = math.isfinite(value) if isinstance(value, float) else -(2**63) <= value < 2**64
        return value if fits else str(value)
    if id(value) in within or len(within) >= DEEPEST:
        return "[Circular]" if id(value) in within else "[Too deep]"
    within = (*within, id(value))
    if isinstance(value, dict):
        return {str(key): plain(item, within) for key, item in value.items()}
    kind = type(value)
    if hasattr(kind, "__dataclass_fields__") or kind.__name__ == "ResultRef":
        return plain({name: item for name, item in vars(value).items() if not name.startswith("_")}, within)
    if hasattr(kind, "__iter__") and not isinstance(value, (bytes, bytearray)):
        return [plain(item, within) for item in value]
    return value.isoformat() if hasattr(kind, "isoformat") else str(value)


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
