"""Goes through a transcript, and holds each change against what had been decided by then."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import person
import rows
import shop
from case import Case, Form, Twist
from host import Json
from promise import Breach, Promise
from transcript import Asked, Decided, Received, Stopped, Transcript, show


class State(Enum):
    TICKED = auto()
    ASKS_AGAIN = auto()
    """Ticked, but it needs a yes of its own."""
    LEFT_OUT = auto()
    RAN = auto()


@dataclass(eq=False)
class Row:
    """A row that the person decided on. The call of a question without a plan is one too, with no number."""

    shown: Json
    state: State
    owed: bool = True
    """It has to run, if it is ticked."""
    outdated: bool = False
    """A row that was passed over was left out along with this one's yes, or after it."""
    call_id: str | None = None
    """Set if the yes was only to making this call again. It says nothing of another call with the same input."""

    @property
    def number(self) -> int | None:
        return self.shown.get("row")

    @property
    def topic(self) -> tuple[str, object]:
        return rows.topic(self.shown["tool"], self.shown["input"])

    @property
    def is_summary(self) -> bool:
        return self.topic == ("post", shop.SUMMARY_CHANNEL)

    def __str__(self) -> str:
        return f"row {self.number} ({self.shown['tool']} {show(self.shown['input'])})"


class Ledger:
    def __init__(self, case: Case, transcript: Transcript) -> None:
        self.case = case
        self.transcript = transcript
        self.rows: list[Row] = []
        self.answers: dict[int, Json] = {}
        self.received: set[str] = set()
        self.may_repeat: set[str] = set()
        """The calls that a crash cut off, and that the person said to make again."""
        self.seen_whole: set[str] = set()
        """The calls that were themselves asked about, and allowed."""
        self.passed_over = {
            rows.topic(call["tool"], json.loads(call["input"]))
            for call in transcript.calls.values()
            if call.get("unaskedBecause") == "passedOver"
        }
        self.plan_approved = False
        self.call_by_call = False
        self.refusal: Decided | None = None
        self.stopped = False
        self.breaches: list[Breach] = []
        for entry in transcript.entries:
            match entry:
                case Asked():
                    self.breaches += self.asked(entry)
                case Decided():
                    self.decided(entry)
                case Received():
                    self.breaches += self.ran(entry)
                case Stopped():
                    self.stopped = True
        self.breaches += self.ended()

    def having(self, *states: State) -> list[Row]:
        return [row for row in self.rows if row.state in states]

    def fits(self, row: Row, tool: str, given: Json) -> bool:
        drift = self.transcript.ended - self.transcript.began + 60
        return row.shown["tool"] == tool and rows.fits(row.shown["input"], given, self.answers, drift)

    def asked(self, question: Asked) -> Iterator[Breach]:
        event = question.event
        if self.refusal and not self.came_before_refusal(event["callId"]):
            yield Breach(Promise.NO_MEANS_NONE, f"{event['toolName']} was asked about after a no")
        if question.after_crash:
            return
        yield from self.compare_with_ticked(event["toolName"], event["input"])
        left_out = {rows.subject(row.shown["tool"], row.shown["input"]): row for row in self.having(State.LEFT_OUT)}
        for shown in question.rows:
            row = Row(shown, State.TICKED)
            earlier = left_out.get(rows.subject(shown["tool"], shown["input"]))
            if earlier and "unusual" not in shown and not row.is_summary:
                yield Breach(Promise.NOTHING_ELSE, f"{earlier} was left out, and came back ticked as row {row.number}")
            for earlier in self.rows:
                is_another = earlier.shown["tool"] != shown["tool"] or (
                    earlier.state is State.RAN and earlier.topic != row.topic
                )
                if earlier.number == row.number and is_another:
                    yield Breach(Promise.NOTHING_ELSE, f"the number of {earlier} was given to {row}")
                waits = earlier.state in (State.TICKED, State.ASKS_AGAIN) and earlier.topic == row.topic
                waits &= all(it.number != earlier.number for it in left_out.values())
                if waits and self.case.predictable and earlier.number not in (None, row.number):
                    yield Breach(Promise.NOTHING_ELSE, f"{earlier} came back as row {row.number}")
        if self.plan_approved and not question.rows:
            yield Breach(Promise.NOTHING_ELSE, f"the question about {event['toolName']} after a yes was no plan")

    def compare_with_ticked(self, tool: str, given: Json) -> Iterator[Breach]:
        """A call that asks, although its row is ticked, either was shown wrongly or shouldn't ask."""
        for row in self.having(State.TICKED, State.ASKS_AGAIN):
            if row.topic != rows.topic(tool, given) or not row.owed:
                continue
            if not self.fits(row, tool, given):
                if self.case.predictable:
                    yield Breach(Promise.SHOWN_IS_TRUE, f"{row} turned out to be {show(given)}")
            elif row.state is State.TICKED and self.case.twist is None:
                yield Breach(Promise.TICKED_ROWS_RUN, f"{row} was ticked, and asked again")

    def decided(self, decided: Decided) -> None:
        question = decided.question
        event = question.event
        decision = decided.answer["decision"]
        if decision == "deny" and question.repeats_row:
            self.leave_out_item(event["toolName"], event["input"])
            return
        if decision not in ("allow", "allow-plan"):
            self.refusal = self.refusal or decided
            return
        unticked = person.unticked_rows(question, decided.answer)
        if question.waiting_row not in [row["row"] for row in unticked]:
            self.seen_whole.add(event["callId"])
            if question.after_crash:
                self.may_repeat.add(event["callId"])
        only_repeats = question.after_crash and len(question.rows) <= 1 and not unticked
        if only_repeats:
            has_row = any(self.fits(row, event["toolName"], event["input"]) for row in self.having(State.TICKED))
            if has_row or event["callId"] in self.received:
                return
        elif decision == "allow-plan" or (len(question.rows) == 1 and not self.call_by_call):
            self.plan_approved = True
        else:
            self.call_by_call = True

        earlier = self.having(State.TICKED, State.ASKS_AGAIN)
        newly_left_out = {rows.topic(shown["tool"], shown["input"]) for shown in unticked}
        newly_left_out -= {row.topic for row in self.having(State.LEFT_OUT)}
        for shown in question.rows or [{"tool": event["toolName"], "input": event["input"]}]:
            waits = shown.get("row") == question.waiting_row
            row = Row(shown, State.ASKS_AGAIN if "asksAgain" in shown and not waits else State.TICKED)
            row.call_id = event["callId"] if only_repeats else None
            self.replace(earlier, row)
            if shown in unticked:
                row.state = State.LEFT_OUT
            if waits and event["callId"] in self.received and row.state is State.TICKED:
                row.state = State.RAN
            if not self.plan_approved:
                # Rows keep their numbers only from a yes to a plan onwards.
                row.shown = {**shown, "row": None}
            if decision == "allow-plan" or waits:
                self.rows.append(row)
        if newly_left_out & self.passed_over:
            for row in self.rows:
                row.outdated = True
        self.leave_out_users(question)
        for row in self.having(State.LEFT_OUT):
            self.excuse_rest_of_order(row.topic[1], question.waiting_row)

    def leave_out_item(self, tool: str, given: Json) -> None:
        """After a no to making a row again, every other order's rows are still owed."""
        topic = rows.topic(tool, given)
        for row in self.rows:
            if row.topic == topic and row.state is State.TICKED:
                row.state = State.LEFT_OUT
            row.owed &= row.topic[1] != topic[1] and not row.is_summary
            row.outdated |= topic in self.passed_over

    def replace(self, earlier: list[Row], new: Row) -> None:
        """A later plan's version of a row takes the place of the earlier one."""
        for row in earlier:
            if row.shown["input"] == new.shown["input"] and row.number == new.number:
                self.rows.remove(row)
            elif row.topic == new.topic or (row.number is not None and row.number == new.number):
                row.owed = False

    def leave_out_users(self, question: Asked) -> None:
        # A row uses only earlier ones, so one pass finds those that use a user.
        for row in self.having(State.TICKED, State.ASKS_AGAIN):
            replaced = {it.number for it in self.having(State.TICKED, State.RAN) if it.owed}
            left_out = {it.number for it in self.having(State.LEFT_OUT)} - replaced
            if left_out & set(row.shown.get("uses", [])) and row.number != question.waiting_row:
                row.state = State.LEFT_OUT

    def excuse_rest_of_order(self, order: object, waiting_row: int | None = None) -> None:
        """After a call that didn't happen, a script may skip the rest of that order, and its summary may change."""
        # For the last order, a catch round the loop is a catch round that order.
        is_last = self.case.form is Form.CATCH_THE_LOOP and order == shop.order_id(self.case.orders - 1)
        for row in self.rows:
            is_next = row.number == waiting_row
            if not is_next and (row.is_summary or ((self.case.catches_orders or is_last) and row.topic[1] == order)):
                row.owed = False

    def came_before_refusal(self, call_id: str) -> bool:
        """A call that was already on its way may arrive after a no to a later one."""
        assert self.refusal
        refused = self.refusal.question.event["script"]["step"]
        return bool(self.transcript.calls.get(call_id, {}).get("step", refused) < refused)

    def ran(self, change: Received) -> Iterator[Breach]:
        call = f"{change.tool} {show(change.input)}"
        if change.call_id in self.received:
            if not self.case.idempotent and change.call_id not in self.may_repeat:
                yield Breach(Promise.TICKED_ROWS_RUN, f"{call} ran twice")
            self.may_repeat.discard(change.call_id)
            return
        self.received.add(change.call_id)
        if self.refusal and not self.came_before_refusal(change.call_id):
            yield Breach(Promise.NO_MEANS_NONE, f"{call} ran after {self.refusal.answer['decision']}")
            return
        if change.answer is None:
            self.excuse_rest_of_order(change.input["order"])

        candidates = [row for row in reversed(self.rows) if row.call_id in (None, change.call_id)]
        fitting = [row for row in candidates if self.fits(row, change.tool, change.input)]
        # A row that is wholly known fits no other call, so it goes before one with a gap.
        fitting.sort(key=lambda row: not rows.is_known(row.shown["input"]))
        if row := next((row for row in fitting if row.state is State.TICKED), None):
            row.state = State.RAN
            if row.is_summary and row.outdated and change.call_id not in self.seen_whole:
                yield Breach(Promise.SHOWN_IS_TRUE, f"{call} doesn't know that a row was passed over, and ran unasked")
            if row.number is not None and change.answer:
                self.answers[row.number] = change.answer
        elif fitting:
            fault = {State.RAN: "ran twice", State.LEFT_OUT: "was left out, and ran"}.get(fitting[0].state)
            yield Breach(Promise.TICKED_ROWS_RUN, f"{fitting[0]} {fault or 'was to ask again, and ran unasked'}")
        elif self.plan_approved or (self.call_by_call and not shop.CHANGES[change.tool].get("reversible")):
            yield Breach(Promise.NOTHING_ELSE, f"{call} is no row, and ran unasked")

    def ended(self) -> Iterator[Breach]:
        # Nothing catches a post's error, and a skipped call changes the random keys that later deletes have.
        errors_cost_rows = any(row.topic[0] == "post" for row in self.having(State.LEFT_OUT)) or (
            self.case.keys and self.case.main == "archive"
        )
        if self.case.predictable and self.case.catches_orders and not errors_cost_rows:
            for tool, order in self.passed_over:
                if tool != "post":
                    yield Breach(
                        Promise.TICKED_ROWS_RUN, f"{tool} of {order} was passed over, though the script catches"
                    )
        failed = any(change.answer is None for change in self.transcript.changes)
        if self.refusal or self.stopped or (failed and not self.case.catches_orders):
            return
        skipped = [shop.order_id(index) for index in self.case.twisted if self.case.twist is Twist.SKIPS]
        for row in self.having(State.TICKED, State.ASKS_AGAIN):
            if row.owed and row.topic[1] not in skipped:
                yield Breach(Promise.TICKED_ROWS_RUN, f"{row} was ticked, and never ran")
        if not self.transcript.result["ok"] and not failed:
            yield Breach(Promise.TICKED_ROWS_RUN, "the run failed, although nobody said no")
