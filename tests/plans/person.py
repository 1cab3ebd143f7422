"""Turns a drawn decision into an answer, from what the question shows."""

from random import Random

import rows
from case import Case, Decision
from host import Json
from transcript import Asked, Transcript


def decide(case: Case, transcript: Transcript, question: Asked) -> Json:
    """The same question gets the same answer, also after a restart."""
    index = transcript.questions.index(question)
    random = Random(f"{case.seed} {index}")
    decision = case.decisions[index] if index < len(case.decisions) else Decision.ALL
    refused = left_out_subjects(transcript)
    if question.repeats_row and random.random() < 0.5:
        return {"decision": "deny"}
    match decision:
        # A no to repeating a call that was cut off is no decision about the plan.
        case Decision.NONE if not question.after_crash:
            return {"decision": "deny"}
        case Decision.STOP:
            return {"decision": "stop"}
        case Decision.EXPIRY:
            return {"decision": "expired"}
    # Nobody changes their mind about what they left out.
    if rows.subject(question.event["toolName"], question.event["input"]) in refused:
        if not question.rows:
            return {"decision": "deny"}
    elif decision is Decision.ONE_CALL or not question.rows or (len(question.rows) == 1 and decision is Decision.ALL):
        return {"decision": "allow"}

    unticked: list[Json] = []
    if decision is Decision.SOME_ROWS:
        unticked = random.sample(question.rows, min(random.randint(1, 3), len(question.rows)))
    elif decision is Decision.SOME_GROUPS:
        group = random.choice(question.rows).get("group")
        unticked = [row for row in question.rows if row.get("group") == group]
    unusual = [row for row in question.rows if "unusual" in row and row not in unticked]
    wanted = [row for row in unusual if rows.subject(row["tool"], row["input"]) not in refused]
    return {
        "decision": "allow-plan",
        "except": sorted(row["row"] for row in unticked),
        "include": [row["row"] for row in wanted if decision is Decision.ALL or random.random() < 0.5],
    }


def unticked_rows(question: Asked, answer: Json) -> list[Json]:
    if answer["decision"] != "allow-plan":
        return []
    return [
        row
        for row in question.rows
        if row["row"] in answer["except"]
        or ("unusual" in row and row["row"] not in answer["include"])
        or held_back_by(question, answer, row)
    ]


def held_back_by(question: Asked, answer: Json, row: Json) -> list[Json]:
    """The unusual rows of this one's group that the answer says nothing of, unless it ticks or unticks this one."""
    settled = {*answer.get("except", []), *answer.get("include", [])}
    named = {*settled, *answer.get("defer", []), *(edit["row"] for edit in answer.get("edits", []))}
    group = [it for it in question.rows if it["group"] == row["group"] and it["row"] not in named]
    unusual = [it for it in group if "unusual" in it and "asksAgain" not in it and not is_repeat(it)]
    return [] if row["row"] in settled else unusual


def is_repeat(row: Json) -> bool:
    return any(why["code"] in ("doneBefore", "doneInThisJob") for why in row["unusualBecause"])


def left_out_subjects(transcript: Transcript) -> set[tuple[object, ...]]:
    return {
        rows.subject(row["tool"], row["input"])
        for decided in transcript.decisions
        for row in unticked_rows(decided.question, decided.answer)
    }
