"""A conversation's events, passed on once each and in order, and what they leave unfinished."""

import asyncio
import inspect
from collections.abc import Callable, Iterable
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ._rpc import log, spawn
from .protocol import Event, Opened, PermissionRequested, ScriptRun

T = TypeVar("T")

ENVELOPE = ("type", "conversationId", "seq", "at")


@dataclass(eq=False)
class Watcher:
    event: Callable[[Event], object] | None = None
    question: Callable[[PermissionRequested], object] | None = None
    """Called once for each question that is open."""
    end: Callable[[], object] | None = None
    told: set[str] = field(default_factory=set)
    context: Context = field(default_factory=copy_context)
    """Of whoever began to watch."""


class Feed:
    def __init__(self) -> None:
        self.seq = 0
        """The last event that was passed on."""
        self.has_call_events = True
        self.runs: dict[str, ScriptRun] = {}
        self.questions: dict[str, PermissionRequested] = {}
        # Live events wait here until those before them are known.
        self._held: list[Event] | None = []
        self._watchers: dict[Watcher, None] = {}

    def begin(self, opened: Opened) -> None:
        """Starts from what the first `conversation.open` gave."""
        self.runs = {run["runId"]: run for run in opened.get("runs", [])}
        self.questions = {question["permissionId"]: question for question in opened.get("questions", [])}
        # These came before the response, but may be newer than it.
        for event in self._held or []:
            self._publish(event)
        self.seq = max(self.seq, opened.get("lastSeq", 0))
        self._held = None

    def wants(self, event: Event) -> bool:
        """The journal has the events that the host was told not to send."""
        return self.has_call_events or event["type"] != "script.call"

    def receive(self, event: Event) -> None:
        if self._held is None:
            self._publish(event)
            self._ask()
        else:
            self._held.append(event)

    def hold(self) -> None:
        """For a new connection: holds its events until `release`."""
        self._held = []

    def catch_up(self, missed: Iterable[Event]) -> None:
        for event in missed:
            if event["seq"] > self.seq:
                self._publish(event)

    def release(self) -> None:
        self.catch_up(self._held or [])
        self._held = None
        self._ask()

    def watch(self, watcher: Watcher) -> Callable[[], None]:
        self._watchers[watcher] = None
        if watcher.question:
            # Later, so that a handler can use the function that this returns.
            asyncio.get_running_loop().call_soon(self._ask)
        return lambda: self._watchers.pop(watcher, None)

    def end(self) -> None:
        for watcher in list(self._watchers):
            if watcher.end:
                watcher.end()

    def _publish(self, event: Event) -> None:
        self.seq = event["seq"]
        if event["type"] == "script.run":
            earlier = self.runs.get(event["runId"])
            if event["state"] == "running":
                self.runs[event["runId"]] = run = _body_of(event)
                if earlier and "script" in earlier:
                    run.setdefault("script", earlier["script"])
            elif earlier:
                del self.runs[event["runId"]]
        elif event["type"] == "permission.requested":
            self.questions.setdefault(event["permissionId"], _body_of(event))
        elif event["type"] == "permission.resolved":
            self.questions.pop(event["permissionId"], None)
            for watcher in self._watchers:
                watcher.told.discard(event["permissionId"])
        for watcher in list(self._watchers):
            if watcher.event and self.wants(event):
                watcher.context.copy().run(_tell, watcher.event, event, event["type"])

    def _ask(self) -> None:
        for permission_id, question in self.questions.items():
            for watcher in list(self._watchers):
                if watcher.question and permission_id not in watcher.told:
                    watcher.told.add(permission_id)
                    watcher.context.copy().run(_tell, watcher.question, question, "permission.requested")


def _body_of(event: Event) -> Any:
    return {key: value for key, value in event.items() if key not in ENVELOPE}


def _tell(listener: Callable[[T], object], news: T, kind: str) -> None:
    """One listener's failure mustn't cost the others an event, or end the connection."""
    try:
        if inspect.iscoroutine(work := listener(news)):
            spawn(work)
    except Exception:
        log.exception("A listener failed on %s.", kind)
