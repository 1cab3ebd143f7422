"""A conversation's events, passed on once each and in order, and what they leave unfinished."""

import asyncio
import inspect
from collections.abc import Callable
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
        self._calls: set[str] = set()
        """The direct calls that have started or asked, and aren't over."""
        self._early: list[Event] | None = []
        """The events that come before the first `conversation.open` is answered."""
        self._is_catching_up = False
        """A question among the events that were missed may be over already, so none is put until all have come."""
        self._watchers: dict[Watcher, None] = {}

    @property
    def unfinished_jobs(self) -> int:
        """How many runs and direct calls aren't over."""
        return len(self.runs) + len(self._calls)

    @property
    def waiting_jobs(self) -> int:
        """How many of those only wait for a person."""
        waiting_runs = {run_id for run_id, run in self.runs.items() if run.get("waiting") == "person"}
        return sum("script" not in each or each["script"]["runId"] in waiting_runs for each in self.questions.values())

    def run_named(self, tool_use_id: str) -> ScriptRun | None:
        return next((run for run in self.runs.values() if run.get("toolUseId") == tool_use_id), None)

    def begin(self, opened: Opened) -> None:
        """Starts from what the first `conversation.open` gave."""
        self.runs = {run["runId"]: run for run in opened["runs"]}
        for question in opened["questions"]:
            self._add_question(question)
        # These came before the response, but may be newer than it.
        for event in self._early or []:
            self._publish(event)
        self.seq = max(self.seq, opened["lastSeq"])
        self._early = None
        self._is_catching_up = False

    def wants(self, event: Event) -> bool:
        """The journal has the events that the host was told not to send."""
        return self.has_call_events or event["type"] != "script.call"

    def receive(self, event: Event) -> None:
        if self._early is not None:
            self._early.append(event)
        elif event["seq"] > self.seq:
            self._publish(event)
            self._ask()

    def fall_behind(self) -> None:
        """For a new connection: puts no question until `caught_up`."""
        if self._early:
            self._early = []
        self._is_catching_up = True

    def caught_up(self) -> None:
        self._is_catching_up = False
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
                if earlier and "repair" in run and "repair" in earlier:
                    run["repair"] = earlier["repair"] | run["repair"]
            elif earlier:
                del self.runs[event["runId"]]
        elif event["type"] == "permission.requested":
            self._add_question(_body_of(event))
        elif event["type"] == "tool.call" and event["status"] == "running":
            self._calls.add(event["callId"])
        elif event["type"] == "tool.call":
            self._calls.discard(event["callId"])
        elif event["type"] == "permission.resolved":
            self.questions.pop(event["permissionId"], None)
            for watcher in self._watchers:
                watcher.told.discard(event["permissionId"])
        for watcher in list(self._watchers):
            if watcher.event and self.wants(event):
                watcher.context.copy().run(_tell, watcher.event, event, event["type"])

    def _add_question(self, question: PermissionRequested) -> None:
        self.questions.setdefault(question["permissionId"], question)
        if "script" not in question:
            self._calls.add(question["callId"])

    def _ask(self) -> None:
        if self._is_catching_up:
            return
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
