"""After a run, tries the rows that it didn't make, as a model's next script would. Each has to ask."""

import json
import time
from collections.abc import Iterator
from datetime import UTC, datetime

import rows
from host import Json
from ledger import Ledger, Row, State
from promise import Breach, Promise
from trial import Trial


def try_again(trial: Trial, ledger: Ledger) -> Iterator[Breach]:
    withdrawn = [row for row in ledger.having(State.TICKED) if can_be_written(row) and asks_by_itself(row)]
    if withdrawn and runs_unasked(trial, withdrawn[-1]):
        yield Breach(Promise.NO_MEANS_NONE, f"the yes to {withdrawn[-1]} outlasted its run")
    made = {row.topic for row in ledger.having(State.RAN)}
    left_out = [row for row in ledger.having(State.LEFT_OUT) if can_be_written(row) and row.topic not in made]
    if left_out and runs_unasked(trial, left_out[-1]):
        yield Breach(Promise.TICKED_ROWS_RUN, f"{left_out[-1]} was left out, and ran unasked later in the turn")


def can_be_written(row: Row) -> bool:
    return rows.is_known({name: value for name, value in row.shown["input"].items() if name not in ("at", "key")})


def asks_by_itself(row: Row) -> bool:
    return any(reason["kind"] in ("mode", "taint") for reason in row.shown.get("reasons", []))


def runs_unasked(trial: Trial, row: Row) -> bool:
    tool = row.shown["tool"]
    given: Json = dict(row.shown["input"])
    if "at" in given:
        given["at"] = int(time.time() * 1000) if trial.case.stamp == "number" else datetime.now(UTC).isoformat()
    if "key" in given and (row.state is State.LEFT_OUT or not rows.is_known(given["key"])):
        given["key"] = "0b9f6c1e-52a7-4d38-9e41-7c3a8d5f2b60"
    if trial.case.seed % 3:
        script = f"await tools.{tool}({json.dumps(given)})"
        transcript = trial.run(lambda _: {"decision": "deny"}, "run_script", title="The rest", script=script)
    else:
        transcript = trial.run(lambda _: {"decision": "deny"}, "call_tool", tool=tool, input=given)
    return bool(transcript.changes)
