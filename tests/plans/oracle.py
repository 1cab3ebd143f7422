"""Judges a run by what was shown, what was decided and what the backend received.

It never reads the script. Where a promise depends on the kind of script, it asks the case: whether the job has anything
to ask about, whether the script catches errors, and whether a look-ahead could foresee it.
"""

import math
from collections.abc import Iterator

import rows
import shop
from case import Case, Cause, Form
from host import Json
from ledger import Ledger
from promise import Breach, Promise
from script import ALARM_SECONDS
from transcript import Asked, Received, Transcript, show

ROUNDING_SECONDS = 0.005
"""A script's clock is in whole milliseconds."""
TIMER_SLACK_SECONDS = 0.1


def judge(case: Case, transcript: Transcript, ledger: Ledger) -> list[Breach]:
    untrue = [fault for question in transcript.questions for fault in untrue_parts(question)]
    return [
        *(Breach(Promise.COMES_FIRST, fault) for fault in late_questions(case, transcript)),
        *(Breach(Promise.NO_MEANS_NONE, fault) for fault in unthrown_refusal(case, transcript, ledger)),
        *ledger.breaches,
        *(Breach(Promise.SHOWN_IS_TRUE, fault) for fault in [*untrue, *made_up_values(case, transcript, ledger)]),
        *(Breach(Promise.REAL_TIME, fault) for fault in [*wrong_times(transcript), *early_alarm(transcript)]),
    ]


def late_questions(case: Case, transcript: Transcript) -> Iterator[str]:
    questions = [question for question in transcript.questions if not question.after_crash]
    if case.cause is Cause.NOTHING:
        if questions and questions[0] is transcript.questions[0]:
            yield "a job with nothing to ask about asked"
        return
    first = transcript.questions[0] if transcript.questions else None
    for entry in transcript.entries:
        if entry is first:
            break
        if isinstance(entry, Received) and not shop.CHANGES[entry.tool].get("reversible"):
            yield f"{entry.tool} {show(entry.input)} ran before any question"
    if first and not first.after_crash and case.twist is None:
        if not first.event.get("plan", {}).get("complete"):
            yield "the first question had no complete plan"
        elif (shown := sum(row["tool"] == case.main for row in first.rows)) != case.orders:
            yield f"the first plan had {shown} of the job's {case.orders} calls of {case.main}"


def unthrown_refusal(case: Case, transcript: Transcript, ledger: Ledger) -> Iterator[str]:
    catches = case.catches_orders or case.form is Form.CATCH_THE_LOOP
    if ledger.refusal and not catches and transcript.result["ok"]:
        yield "a script that catches nothing ended well after a no"


def untrue_parts(question: Asked) -> Iterator[str]:
    if not question.rows:
        return
    plan = question.event["plan"]
    if plan["rows"] != len(question.rows):
        yield f"a plan of {len(question.rows)} rows said that it had {plan['rows']}"
    if not any(
        row["row"] == question.waiting_row and row["tool"] == question.event["toolName"] for row in question.rows
    ):
        yield f"row {question.waiting_row} isn't the call that waits"
    for row in question.rows:
        yield from (f"row {row['row']} {fault}" for fault in untrue_row(row))
    for tool in {row["tool"] for row in question.rows}:
        totals = [total for total in plan["totals"] if total["tool"] == tool]
        yield from untrue_totals(tool, totals, [row for row in question.rows if row["tool"] == tool])


def untrue_row(row: Json) -> Iterator[str]:
    given = row["input"]
    amount = given.get("amount")
    if row.get("amount") != (amount if rows.is_known(amount) else None):
        yield f"has the amount {row.get('amount')}, and its input has {amount}"
    if not rows.is_known([amount, given.get("to")]) and "asksAgain" not in row:
        yield "doesn't ask again, although its amount or destination isn't known"
    held = {int(number) for number, _ in rows.ANSWER_PART.findall(show(given))}
    if not held <= set(row.get("uses", [])):
        yield f"holds the answers of rows {sorted(held)}, and says that it uses {row.get('uses', [])}"


def untrue_totals(tool: str, totals: list[Json], shown: list[Json]) -> Iterator[str]:
    if (calls := sum(total["calls"] for total in totals)) != len(shown):
        yield f"{len(shown)} rows of {tool} were counted as {calls}"
    recipients = {row["input"]["to"] for row in shown if "to" in row["input"] and rows.is_known(row["input"]["to"])}
    if (counted := sum(total["recipients"] for total in totals)) != len(recipients):
        yield f"{len(recipients)} recipients of {tool} were counted as {counted}"
    for total in totals:
        inputs = [row["input"] for row in shown if row.get("currency") == total.get("currency")]
        amounts = [it["amount"] for it in inputs if "amount" in it and rows.is_known(it["amount"])]
        # Money that moves one way doesn't cancel what moves the other.
        known = sum(amounts) if all(amount < 0 for amount in amounts) else sum(map(abs, amounts))
        if not math.isclose(total.get("amount", 0), known):
            yield f"the total of {tool} is {total.get('amount')}, and its known amounts come to {known}"
        if "currency" in total and any(given["currency"] != total["currency"] for given in inputs):
            yield f"the total of {tool} in {total['currency']} holds another currency"


def made_up_values(case: Case, transcript: Transcript, ledger: Ledger) -> Iterator[str]:
    """A script that passed a row over holds a stand-in, which must not reach the backend."""
    fees = {it.input["order"]: it.answer["fee"] for it in transcript.changes if it.tool == case.main and it.answer}
    for change in transcript.changes:
        call = f"{change.tool} {show(change.input)}"
        if not rows.is_known(change.input):
            yield f"{call} was sent with a placeholder in it"
        if change.call_id in ledger.seen_whole:
            continue
        if "cents" in change.input and change.input["cents"] / 100 not in (
            fees.get(change.input["order"]),
            shop.NO_FEE,
        ):
            yield f"{call} holds a number that was computed from a stand-in, and ran unasked"


def wrong_times(transcript: Transcript) -> Iterator[str]:
    """An order's calls are made in turn, so each reads the clock after the last one arrived, and before it does."""
    last_arrival: dict[object, float] = {}
    judged: set[str] = set()
    for change in transcript.changes:
        if "at" in change.input and change.call_id not in judged:
            judged.add(change.call_id)
            earliest = last_arrival.get(change.input["order"], transcript.began)
            if error := clock_error(change.input["at"], earliest, change.at):
                yield f"the time in {change.tool} {show(change.input)} is {error}"
            last_arrival[change.input["order"]] = change.at
    if transcript.result["ok"]:
        earliest = max(
            [transcript.began, *(it.at for it in transcript.changes), *(it.at for it in transcript.decisions)]
        )
        if error := clock_error(transcript.result["value"]["ended"], earliest, transcript.ended):
            yield f"the script's last reading of the clock is {error}"


def clock_error(reading: object, earliest: float, latest: float) -> str | None:
    time = rows.seconds(reading)
    if time < earliest - ROUNDING_SECONDS:
        return f"at least {earliest - time:.3f} s behind"
    if time > latest + ROUNDING_SECONDS:
        return f"at least {time - latest:.3f} s ahead"
    return None


def early_alarm(transcript: Transcript) -> Iterator[str]:
    """A slow machine can only make a timer later, so this sets no upper bound."""
    times = transcript.result.get("value") or {}
    if "rang" not in times:
        return
    start = rows.seconds(times["set"])
    end = rows.seconds(times["rang"])
    waited = sum(max(0, min(end, it.at) - max(start, it.question.at)) for it in transcript.decisions)
    if end - start - waited < ALARM_SECONDS - TIMER_SLACK_SECONDS:
        yield f"a timer of {ALARM_SECONDS} s rang after {end - start:.2f} s, of which the person took {waited:.2f} s"
