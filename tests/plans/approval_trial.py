"""Plays an approval through its turns, until the job and every run that was deferred from it have ended."""

import time
from pathlib import Path

import approver
import script
from approval_case import ROLE, Approval, Deferring, Guard
from case import Case, Moment
from host import Host, HostFailure, Json
from transcript import Asked, Decided, Told, Transcript, show
from trial import MOST_QUESTIONS, Crash, Trial

TITLE = "See to the orders"
FORBIDDEN = -32003


class ApprovalTrial(Trial):
    def __init__(self, binary: str, folder: Path, case: Case, approval: Approval) -> None:
        self.approval = approval
        self.runs: dict[str, Json] = {}
        self.told: set[str] = set()
        self.may_crash = False
        super().__init__(binary, folder, case, approval.config)
        self.transcripts.append(Transcript())
        self.job: Json = {"title": TITLE, "script": script.write(case), "language": case.language}

    def start_host(self) -> Host:
        host = super().start_host()
        host.on_inspect = self.inspect
        return host

    def open(self, **settings: object) -> Json:
        inspects = self.approval.guard is Guard.INSPECTION
        return super().open(inspect=inspects, defer=self.approval.deferring is Deferring.BACKGROUND, **settings)

    def inspect(self, call: Json) -> Json:
        return {"ask": "It is large.", "role": ROLE} if self.approval.needs_role(call["tool"], call["input"]) else {}

    def play(self) -> Transcript:
        self.begin_turn()
        if self.approval.deferring is Deferring.BACKGROUND:
            self.preview()
        self.see_through()
        self.next_turn()
        if self.case.kill:
            self.restart()
        self.next_turn()
        self.transcript.ended = time.time()
        return self.transcript

    def preview(self) -> None:
        """Nobody is asked, so a dry run shows the rows, and the setting is the answer to them."""
        result = self.host.request("run_script", dryRun=True, **self.job)
        shown = result["plan"]["rows"]
        # A dry run has random numbers of its own, so it says nothing of the real run's keys.
        for row in shown:
            if "key" in row["input"]:
                row["input"]["key"] = "⟦a short text⟧"
        event = {"toolName": shown[0]["tool"], "input": shown[0]["input"], "reasons": [], "permissionId": ""}
        question = Asked({**event, "callId": "", "script": {"runId": result["run"]["runId"]}}, shown)
        asking = [row["row"] for row in shown if row["reasons"] or "asksAgain" in row or "unusual" in row]
        self.closed.add("")
        self.transcript.entries += [question, Decided(question, {"decision": "allow-plan", "defer": asking})]

    def see_through(self) -> None:
        params = {**self.job, "toolUseId": "use-1", **({"detachAfter": 0} if self.approval.detaches else {})}
        while True:
            try:
                if not self.transcript.result:
                    self.may_crash = True
                    self.attend_in_chat(self.host.send("run_script", **params))
                    self.next_turn()
                self.may_crash = True
                self.attend_later()
                return
            except Crash:
                self.restart()

    def attend_in_chat(self, request: int) -> None:
        def waiting() -> Asked | None:
            question = self.unanswered()
            return question if question and not question.is_deferred and not self.approval.detaches else None

        while request not in self.host.responses:
            self.host.wait_until(lambda: waiting() or request in self.host.responses)
            if question := waiting():
                self.take_up(question)
        self.transcript.result = self.host.result(request)

    def attend_later(self) -> None:
        while True:
            self.host.wait_until(lambda: self.unanswered() or self.all_ended())
            if not (question := self.unanswered()):
                return
            self.take_up(question)

    def all_ended(self) -> bool:
        runs = self.runs
        return all(run["state"] != "running" and run.get("deferredTo", name) in runs for name, run in runs.items())

    def take_up(self, question: Asked) -> None:
        if len(self.transcript.questions) > MOST_QUESTIONS:
            raise HostFailure(f"the host asked more than {MOST_QUESTIONS} questions")
        question.rows = self.host.rows(question.event)
        self.run_id = question.event["script"]["runId"]
        answer = approver.decide(self.case, self.approval, self.transcript, question)
        if answer["decision"] != "expired":
            for attempt in approver.oversteps(self.approval, question):
                self.expect_refusal(question, attempt)
        self.answer(question, answer)

    def expect_refusal(self, question: Asked, answer: Json) -> None:
        request = self.host.send("permission.respond", permissionId=question.event["permissionId"], **answer)
        self.host.wait_until(lambda: request in self.host.responses)
        response = self.host.responses.pop(request)
        if response.get("error", {}).get("code") != FORBIDDEN:
            raise HostFailure(f"{show(answer)} lacks the role, and got {show(response)}")

    def next_turn(self) -> None:
        """A crash here would lose the response, and with it what the host told."""
        self.may_crash = False
        self.host.request("turn.end")
        ended = self.untold()
        updates = self.host.request("turn.start", message="Any news?").get("updates", "")
        # One that ends during the request may be told now, or in the next turn.
        meanwhile = [run for run in self.untold() if run not in ended]
        ended += meanwhile[: max(updates.count(TITLE) - len(ended), 0)]
        self.told |= {run["runId"] for run in ended}
        self.transcript.entries.append(Told(updates, ended))

    def untold(self) -> list[Json]:
        result = self.transcript.result
        detached = [
            run
            for name, run in self.runs.items()
            if "deferredFrom" in run or (result.get("detached") and name == result["run"]["runId"])
        ]
        return [run for run in detached if run["state"] != "running" and run["runId"] not in self.told]

    def reach(self, moment: Moment) -> None:
        if self.may_crash:
            super().reach(moment)

    def notice(self, event: Json) -> None:
        if event["type"] == "script.run" and event["seq"] not in self.seen:
            self.runs[event["runId"]] = event
        super().notice(event)
