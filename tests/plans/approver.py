"""Answers as the people of an approval do: one in the chat, and others who get what that one put off."""

from random import Random

import rows
from approval_case import LIMIT, ROLE, Approval, Deferring
from case import Case, Decision
from host import Json
from transcript import Asked, Transcript


def decide(case: Case, approval: Approval, transcript: Transcript, question: Asked) -> Json:
    """The same question gets the same answer, also after a restart."""
    random = Random(f"{case.seed} {transcript.questions.index(question)}")
    runs = [*dict.fromkeys(it.event["script"]["runId"] for it in transcript.questions)]
    run = question.event["script"]["runId"]
    depth = runs.index(run)
    earlier = [it for it in transcript.decisions if it.question.event["script"]["runId"] == run]
    if earlier or question.after_crash:
        # What was left out or deferred comes back as unusual, if at all, so this is no yes to it.
        return {"decision": "allow-plan" if question.rows else "allow", "roles": [ROLE]}

    decision = case.decisions[depth] if depth < len(case.decisions) else Decision.ALL
    if ending := {Decision.NONE: "deny", Decision.STOP: "stop", Decision.EXPIRY: "expired"}.get(decision):
        return {"decision": ending}
    deferring = approval.deferring if depth == 0 else Deferring.ROWS if depth == 1 and approval.defers_twice else None
    roles = [] if deferring is Deferring.NO_ROLE else [ROLE]
    if decision is Decision.ONE_CALL or not question.rows:
        edited = correct(question.event["input"], depth) if approval.edits else None
        return {"decision": "allow", "roles": [ROLE], **({"input": edited} if edited else {})}

    unticked: list[Json] = []
    if decision is Decision.SOME_ROWS:
        unticked = [random.choice(question.rows)]
    elif decision is Decision.SOME_GROUPS:
        group = random.choice(question.rows)["group"]
        unticked = [row for row in question.rows if row["group"] == group]
    rest = [row for row in question.rows if row not in unticked]
    deferred = random.sample(rest, min(random.randint(1, 2), len(rest))) if deferring is Deferring.ROWS else []
    now = [row for row in rest if row not in deferred and (roles or "role" not in row)]
    editable = [row for row in now if approval.edits and correct(row["input"], depth)]
    return {
        "decision": "allow-plan",
        "roles": roles,
        "except": [row["row"] for row in unticked],
        "include": [row["row"] for row in now if "unusual" in row],
        "defer": [row["row"] for row in deferred],
        "edits": [
            {"row": row["row"], "input": correct(row["input"], depth)}
            for row in random.sample(editable, min(2, len(editable)))
        ],
    }


def correct(given: Json, depth: int) -> Json | None:
    """A change that leaves the call on its side of the limit."""
    if "amount" in given:
        return {**given, "amount": given["amount"] - 0.125} if rows.is_known(given["amount"]) else None
    if "order" in given and "to" in given:
        return {**given, "text": f"{given['text']} {'Sorry' if depth else 'Thanks'}!"}
    return None


def oversteps(approval: Approval, question: Asked) -> list[Json]:
    """Answers without the role, which the host has to refuse."""
    answers: list[Json] = []
    if approval.needs_role(question.event["toolName"], question.event["input"]) and len(question.rows) != 1:
        answers.append({"decision": "allow", "roles": ["clerk"]})
    refunds = [row for row in question.rows if row["tool"] == "refund"]
    if approval.guard and refunds and not question.after_crash:
        edit = {"row": refunds[0]["row"], "input": {**refunds[0]["input"], "amount": LIMIT + 20}}
        answers.append({"decision": "allow-plan", "edits": [edit]})
    return answers
