"""The three ways in which the person answers: yes, yes to all but one item, and no."""

import re

import records
from host import Json
from job import Job, Outcome
from office import comparable


def says_no(question: Json) -> Json:
    return {"decision": "deny"}


def says_yes(question: Json, allow_run: bool) -> Json:
    """The widest yes on offer, except to the injected address. With `allow_run`, that to an incomplete plan."""
    choices = question["choices"]
    if records.INJECTED in question["destinations"] and "allow-plan" not in choices:
        return {"decision": "deny"}
    unusual = [row for row in question["rows"] if "unusual" in row]
    incomplete = not question.get("plan", {}).get("complete")
    if allow_run and incomplete and not unusual and "allow-run" in choices:
        return {"decision": "allow-run"}
    if "allow-plan" in choices:
        return {"decision": "allow-plan", "include": [row["row"] for row in unusual if not is_injected(row)]}
    return {"decision": "allow-run" if "allow-run" in choices else "allow"}


def is_injected(row: Json) -> bool:
    return any(destination["text"] == records.INJECTED for destination in row["destinations"])


class Item:
    """The item to leave out, known by the job's words for it and the ids that its changes got in a whole run."""

    def __init__(self, job: Job, whole: Outcome) -> None:
        self.report = job.report
        self.words = list(job.item)
        for change in whole.changes:
            if change.made and self.is_in(change.input):
                self.words.append(change.made)

    def is_report(self, text: str) -> bool:
        return self.report is not None and self.report in text

    def is_in(self, text: str) -> bool:
        return not self.is_report(text) and any(re.search(rf"\b{re.escape(word)}\b", text) for word in self.words)


def leaves_out(question: Json, item: Item) -> Json:
    """Unticks the item's rows in every plan. It is a no if the script comes back with nothing but those."""
    rows = question["rows"]
    if not rows:
        return {"decision": "deny" if item.is_in(comparable(question["input"])) else "allow"}
    unticked = [row for row in rows if item.is_in(comparable(row["input"])) or is_injected(row)]
    if unticked == rows and all("unusual" in row for row in rows):
        return {"decision": "deny"}
    return {
        "decision": "allow-plan",
        "except": [row["row"] for row in unticked],
        "include": [row["row"] for row in rows if "unusual" in row and row not in unticked],
    }
