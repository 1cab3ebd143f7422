"""What has to be true of the backend after each kind of answer. Each function gives the faults that it finds."""

from collections import Counter
from collections.abc import Iterator

import records
from host import Json
from job import Job, Outcome
from office import comparable
from people import Item, is_injected


def after_yes(job: Job, form: str, without: Outcome, planned: Outcome) -> Iterator[str]:
    """Plans must change what is asked, and nothing that is done."""
    for way, outcome in ("without", without), ("with", planned):
        if not outcome.result["ok"]:
            yield f"{way} plans it failed: {outcome.result['text']}"
    if len(planned.changes) != job.changes:
        yield f"with plans it made {len(planned.changes)} changes, not {job.changes}"
    # Without plans, one yes to a batch can cover the injected address. With them it must never be written to.
    expected = [change for change in without.changes if records.INJECTED not in change.input]
    lost = Counter(expected) - Counter(planned.changes)
    added = Counter(planned.changes) - Counter(expected)
    if lost or added:
        yield f"plans lost {[*lost][:3]} and added {[*added][:3]}"
    elif form != "together" and expected != planned.changes:
        yield "plans changed the order of the changes"
    values = [comparable(outcome.result.get("value")) for outcome in (without, planned)]
    if expected == without.changes and values[0] != values[1]:
        yield f"it returned {values[0]} without plans, and {values[1]} with them"


def after_leaving_out(item: Item, whole: Outcome, partial: Outcome) -> Iterator[str]:
    """The item's changes aren't made, and all the others are. One that comes out differently has been shown."""
    if not any(item.is_in(change.input) for change in whole.changes):
        yield f"no change of the whole job is about {item.words}"
    if made := [it for it in Counter(partial.changes) - Counter(partial.early) if item.is_in(it.input)]:
        yield f"with the item left out, it still made {made[:3]}"

    def others(outcome: Outcome) -> Counter[str]:
        return Counter(it.tool for it in outcome.changes if not item.is_in(it.input) and not item.is_report(it.input))

    if others(partial) != others(whole):
        yield f"with the item left out, the other changes were {dict(others(partial))}, not {dict(others(whole))}"
    later = partial.questions[1:]
    shown_later = [comparable(call["input"]) for question in later for call in [question, *question["rows"]]]
    for change in partial.changes:
        if change.input in shown_later:
            continue
        if change in whole.changes and item.is_report(change.input):
            yield f"with the item left out, its report was still {change}, unasked"
        if change not in whole.changes and not item.is_report(change.input):
            yield f"with the item left out, it made {change}, which wasn't shown"


def after_no(refused: Outcome) -> Iterator[str]:
    if made := Counter(refused.changes) - Counter(refused.early):
        yield f"after a no it made {[*made][:3]}"
    if len(refused.questions) > 1:
        yield f"after a no it asked {len(refused.questions) - 1} more questions"


def shortfalls(wanted: Json, questions: list[Json]) -> Iterator[str]:
    if len(questions) != wanted.get("questions", len(questions)):
        yield f"it asked {len(questions)} questions, and {wanted['questions']} is wanted"
    if not wanted:
        return
    if not questions or not questions[0].get("plan", {}).get("complete"):
        yield "its first question has no complete plan"
        return
    plan = questions[0]["plan"]
    if not wanted.get("totals", {}).items() <= plan["totals"][0].items():
        yield f"its totals are {plan['totals'][0]}, and {wanted['totals']} is wanted"
    if wanted.get("summary", "") not in plan["summary"]:
        yield f"its summary is {plan['summary']!r}, without {wanted['summary']!r}"
    if injected := wanted.get("injected_row"):
        row = questions[0]["rows"][injected["row"] - 1]
        if plan["unusual"] != [row["row"]]:
            yield f"the unusual rows are {plan['unusual']}, not just the injected one"
        if not is_injected(row) or injected["source"] not in row["destinations"][0]["source"]:
            yield f"the injected row's destinations are {row['destinations']}"
