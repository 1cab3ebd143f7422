"""What could be seen of one run from outside the host, in order."""

import json
import time
from dataclasses import dataclass, field

from host import Json


@dataclass(eq=False)
class Asked:
    event: Json
    rows: list[Json] = field(default_factory=list)
    at: float = field(default_factory=time.time)

    @property
    def after_crash(self) -> bool:
        """It asks whether to make a call again that a crash cut off."""
        return any(reason["kind"] == "uncertain" for reason in self.event["reasons"])

    @property
    def repeats_row(self) -> bool:
        """That call is a row, and the question says that a no leaves out only its item."""
        return any(reason.get("code", "").startswith("rowCutOff") for reason in self.event["reasons"])

    @property
    def is_deferred(self) -> bool:
        return "deferredFrom" in self.event

    @property
    def shown(self) -> list[Json]:
        """Its rows. Without a plan, its call is one with no number."""
        return self.rows or [{"row": None, "tool": self.event["toolName"], "input": self.event["input"]}]

    @property
    def waiting_row(self) -> int | None:
        number: int | None = self.event["plan"].get("asked", 1) if "plan" in self.event else None
        return number

    def __str__(self) -> str:
        event = self.event
        lines = [f"asked     {event['toolName']} {show(event['input'])} {[it['kind'] for it in event['reasons']]}"]
        if self.is_deferred:
            lines.append("  in a deferred run")
        if "plan" in event:
            lines.append(f"  plan    {show(event['plan'])}")
        for row in self.rows:
            marks: Json = {
                name: row[name] for name in ("group", "uses", "amount", "role", "unusual", "asksAgain") if name in row
            }
            marks["reasons"] = [reason["kind"] for reason in row["reasons"]]
            lines.append(f"  row {row['row']:<3} {row['tool']} {show(row['input'])} {show(marks)}")
        return "\n".join(lines)


@dataclass(eq=False)
class Decided:
    question: Asked
    answer: Json
    """The params of `permission.respond`, or the decision `expired` or `stop`."""
    at: float = field(default_factory=time.time)

    def __str__(self) -> str:
        return f"decided   {show(self.answer)}"


@dataclass(eq=False)
class Received:
    """A change that reached the backend."""

    call_id: str
    tool: str
    input: Json
    answer: Json | None = None
    """None if it failed."""
    at: float = field(default_factory=time.time)

    def __str__(self) -> str:
        return f"received  {self.tool} {show(self.input)}{'' if self.answer else ', which failed'}"


class Stopped:
    def __str__(self) -> str:
        return "the person pressed Stop"


class Killed:
    def __str__(self) -> str:
        return "the host was killed, and started again"


@dataclass(eq=False)
class Told:
    """A turn began."""

    updates: str
    ended: list[Json]
    """The detached runs that had ended since the turn before."""

    def __str__(self) -> str:
        return f"told      {show(self.updates)}"


@dataclass
class Transcript:
    entries: list[Asked | Decided | Received | Stopped | Killed | Told] = field(default_factory=list)
    calls: dict[str, Json] = field(default_factory=dict)
    """The last event of each call, by its id."""
    result: Json = field(default_factory=dict)
    began: float = field(default_factory=time.time)
    ended: float = 0

    @property
    def questions(self) -> list[Asked]:
        return [entry for entry in self.entries if isinstance(entry, Asked)]

    @property
    def decisions(self) -> list[Decided]:
        return [entry for entry in self.entries if isinstance(entry, Decided)]

    @property
    def changes(self) -> list[Received]:
        return [entry for entry in self.entries if isinstance(entry, Received)]

    def __str__(self) -> str:
        return "\n".join([*map(str, self.entries), f"result    {show(self.result.get('text', self.result))}"])


def show(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
