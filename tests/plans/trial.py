"""Plays a case against a real host, as its backend and its person, and writes down what happens."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import shop
from case import Case, Cause, Decision, Moment
from host import Host, HostFailure, Json
from transcript import Asked, Decided, Killed, Received, Stopped, Transcript

EXPIRY_CONFIG = "[limits]\nquestion_seconds = 1\ndurable_question_seconds = 1\n"
MOST_QUESTIONS = 100


class Crash(Exception):
    """It is time to kill the host."""


class Trial:
    def __init__(self, binary: str, folder: Path, case: Case, config: str = "") -> None:
        self.binary = binary
        self.folder = folder
        self.case = case
        self.transcripts: list[Transcript] = []
        self.moments: Counter[Moment] = Counter()
        self.seen: set[int] = set()
        self.closed: set[str] = set()
        """The questions that are over."""
        self.run_id = ""
        (folder / "config.toml").write_text(config + (EXPIRY_CONFIG if Decision.EXPIRY in case.decisions else ""))
        self.host = self.start_host()

    @property
    def transcript(self) -> Transcript:
        return self.transcripts[-1]

    def start_host(self) -> Host:
        host = Host(self.binary, self.folder / "data", "--config", str(self.folder / "config.toml"))
        host.conversation = "trial"
        host.on_call = self.serve
        host.on_event = self.notice
        return host

    def open(self, **settings: object) -> Json:
        mode = "default" if self.case.cause is Cause.MODE else "auto"
        tools = shop.declarations(self.case)
        return self.host.request("conversation.open", profile="standard", mode=mode, tools=tools, **settings)

    def begin_turn(self) -> None:
        self.open()
        self.host.request("turn.start", message="See to the open orders.")

    def run(self, decide: Callable[[Asked], Json], method: str, **params: object) -> Transcript:
        """Sends a script or a direct call, and sees it through."""
        self.transcripts.append(Transcript())
        params["toolUseId"] = f"use-{len(self.transcripts)}"
        try:
            self.attend(decide, self.host.send(method, **params))
        except Crash:
            self.restart()
            self.attend(decide, self.host.send(method, **params))
        self.transcript.ended = time.time()
        return self.transcript

    def attend(self, decide: Callable[[Asked], Json], request: int) -> None:
        while True:
            self.host.wait_until(lambda: self.unanswered() or request in self.host.responses)
            if len(self.transcript.questions) > MOST_QUESTIONS:
                raise HostFailure(f"the host asked more than {MOST_QUESTIONS} questions")
            if not (question := self.unanswered()):
                break
            question.rows = self.host.rows(question.event)
            self.answer(question, decide(question))
        self.transcript.result = self.host.result(request)

    def unanswered(self) -> Asked | None:
        return next((it for it in self.transcript.questions if it.event["permissionId"] not in self.closed), None)

    def answer(self, question: Asked, answer: Json) -> None:
        permission = question.event["permissionId"]
        if question is self.transcripts[0].questions[0]:
            self.host.wait_for(self.case.thinking)
        self.reach(Moment.QUESTION)
        if answer["decision"] != "expired" and permission not in self.closed:
            self.transcript.entries.append(Decided(question, answer))
            if answer["decision"] == "stop":
                request = self.host.send("run.stop", runId=self.run_id)
            else:
                request = self.host.send("permission.respond", permissionId=permission, **answer)
            self.host.result(request)
        self.host.wait_until(lambda: permission in self.closed)
        self.reach(Moment.ANSWER)

    def restart(self) -> None:
        self.host.kill()
        self.transcript.entries.append(Killed())
        self.host = self.start_host()
        for event in self.host.request("conversation.events")["events"]:
            self.notice(event)
        for question in self.transcript.questions:
            if question.event["permissionId"] not in self.closed:
                self.forget_answer(question)
            question.rows = question.rows or self.host.rows(question.event)
        self.open()

    def forget_answer(self, question: Asked) -> None:
        """An answer that the host didn't take, because it died or the question had expired, decided nothing."""
        for decided in self.transcript.decisions:
            if decided.question is question:
                self.transcript.entries.remove(decided)

    def reach(self, moment: Moment) -> None:
        if len(self.transcripts) == 1:
            self.moments[moment] += 1
            if self.case.kill == (moment, self.moments[moment]):
                raise Crash

    def serve(self, call: Json) -> object:
        if call["tool"] in shop.READS:
            self.reach(Moment.READ)
            return shop.orders(self.case) if call["tool"] == "list_orders" else bool(self.transcript.decisions)
        received = Received(call["callId"], call["tool"], call["input"])
        self.transcript.entries.append(received)
        if len(self.transcripts) == 1 and len(self.transcript.changes) == self.case.stop_at_change and self.run_id:
            self.transcript.entries.append(Stopped())
            self.host.send("run.stop", runId=self.run_id)
        received.answer = shop.answer(self.case, call["tool"], call["input"])
        self.reach(Moment.CHANGE)
        return received.answer

    def notice(self, event: Json) -> None:
        if event["seq"] in self.seen:
            return
        self.seen.add(event["seq"])
        match event["type"]:
            case "script.run":
                self.run_id = event["runId"]
            case "script.call":
                self.transcript.calls[event["callId"]] = event
            case "permission.requested":
                self.transcript.entries.append(Asked(event))
            case "permission.resolved":
                self.closed.add(event["permissionId"])
                if event["decision"] == "expired" and not event.get("stopped"):
                    self.expire(event["permissionId"])
        self.reach(Moment.EVENT)

    def expire(self, permission: str) -> None:
        question = next(it for it in self.transcript.questions if it.event["permissionId"] == permission)
        self.forget_answer(question)
        self.transcript.entries.append(Decided(question, {"decision": "expired"}, question.event["expiresAt"] / 1000))
