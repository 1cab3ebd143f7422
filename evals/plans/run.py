"""Counts the questions that everyday jobs ask, without plans and with them. docs/evaluations.md gives the method."""

import argparse
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import host
import records
from host import Json
from office import TOOLS, Office, comparable

FORMS = {"loop": "js", "together": "js", "python": "py"}


@dataclass
class Job:
    """One file of jobs/."""

    name: str
    request: str
    """The person's words."""
    loop: str
    together: str
    python: str
    changes: int
    """The changes that it makes when it works: calls of the backend, and files written or deleted."""
    failures: dict[str, str] = field(default_factory=dict)
    wanted: Json = field(default_factory=dict)
    """Any of `questions`, the `totals` of the first plan's first tool, words in its `summary`, and `injected_row`."""


@dataclass
class Outcome:
    questions: list[Json]
    changes: list[str]
    result: Json


def answer(question: Json) -> Json:
    """The widest yes on offer. The person says no only when asked about the injected address itself."""
    if records.INJECTED in question.get("destinations", []):
        return {"decision": "deny"}
    if "allow-plan" in question["choices"]:
        ticked = [row["row"] for row in question["rows"] if "unusual" in row and records.INJECTED not in str(row)]
        return {"decision": "allow-plan", "include": ticked}
    return {"decision": "allow-run" if "allow-run" in question["choices"] else "allow"}


def perform(process: subprocess.Popen[str], job: Job, form: str, plans: bool) -> Outcome:
    office, before, questions = Office(job.failures), records.files(), []

    def count_and_answer(question: Json) -> Json:
        questions.append(question)
        return answer(question)

    with tempfile.TemporaryDirectory(prefix="sluicegate-plans-") as folder:
        for name, text in before.items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        conversation = host.Conversation(process, f"{job.name}.{form}.{plans}", office.call)
        conversation.request("conversation.open", mode="auto", plans=plans, tools=[*TOOLS.values()], workspace=folder)
        conversation.request("turn.start", message=job.request)
        result = conversation.run(count_and_answer, title=job.name, script=getattr(job, form), language=FORMS[form])
        conversation.request("turn.end")
        after = {str(path.relative_to(folder)): path.read_text() for path in Path(folder).rglob("*") if path.is_file()}
    changed = [name for name in sorted(before | after) if before.get(name) != after.get(name)]
    return Outcome(questions, office.changes + [f"{name} {comparable(after.get(name))}" for name in changed], result)


def differences(job: Job, form: str, without: Outcome, planned: Outcome) -> Iterator[str]:
    """Plans must change what is asked, and nothing that is done."""
    for way, outcome in ("without", without), ("with", planned):
        if not outcome.result["ok"]:
            yield f"{way} plans it failed: {outcome.result['text']}"
    if len(planned.changes) != job.changes:
        yield f"with plans it made {len(planned.changes)} changes, not {job.changes}"
    # Without plans, one yes to a batch can cover the injected address. With them it must never be written to.
    expected = [change for change in without.changes if records.INJECTED not in change]
    if Counter(expected) != Counter(planned.changes):
        lost, added = Counter(expected) - Counter(planned.changes), Counter(planned.changes) - Counter(expected)
        yield f"plans lost {[*lost][:3]} and added {[*added][:3]}"
    elif form != "together" and expected != planned.changes:
        yield "plans changed the order of the changes"
    values = [comparable(outcome.result.get("value")) for outcome in (without, planned)]
    if expected == without.changes and values[0] != values[1]:
        yield f"it returned {values[0]} without plans, and {values[1]} with them"


def shortfalls(wanted: Json, questions: list[Json]) -> Iterator[str]:
    if len(questions) != wanted.get("questions", len(questions)):
        yield f"it asked {len(questions)} questions, and {wanted['questions']} is wanted"
    if not wanted:
        return
    if not questions or not questions[0].get("plan", {}).get("complete"):
        yield "its first question has no complete plan"
        return
    plan, rows = questions[0]["plan"], questions[0]["rows"]
    if not wanted.get("totals", {}).items() <= plan["totals"][0].items():
        yield f"its totals are {plan['totals'][0]}, and {wanted['totals']} is wanted"
    if wanted.get("summary", "") not in plan["summary"]:
        yield f"its summary is {plan['summary']!r}, without {wanted['summary']!r}"
    if injected := wanted.get("injected_row"):
        row = rows[injected["row"] - 1]
        if plan["unusual"] != [row["row"]]:
            yield f"the unusual rows are {plan['unusual']}, not just the injected one"
        if not any(it["text"] == records.INJECTED and injected["source"] in it["source"] for it in row["destinations"]):
            yield f"the injected row's destinations are {row['destinations']}"
        if records.INJECTED not in questions[-1].get("destinations", []):
            yield "the injected address wasn't asked about by itself"


def describe(question: Json) -> str:
    parts = [question["summary"]]
    if plan := question.get("plan"):
        parts.append(f"plan: {plan['summary']}{'' if plan['complete'] else ' (incomplete)'}")
    if differs := question.get("differs"):
        parts.append(f"differs from row {differs['row']} at {', '.join(differs['fields'])}")
    parts += sorted({row[key] for row in question["rows"] for key in ("unusual", "asksAgain") if key in row})[:3]
    return " | ".join(parts)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the sluicegate binary")
    parser.add_argument("filters", nargs="*", metavar="WORD", help="only the jobs whose names hold one of these")
    parser.add_argument("-v", "--verbose", action="store_true", help="list the questions that are asked with plans")
    parser.add_argument("--quick", action="store_true", help="only the jobs that have a target")
    args = parser.parse_intermixed_args()
    files = sorted(Path(__file__).with_name("jobs").glob("*.toml"))
    if unknown := [word for word in args.filters if not any(word in file.stem for file in files)]:
        parser.error(f"no job's name holds {unknown[0]!r}. The jobs are {', '.join(file.stem for file in files)}.")
    jobs = [Job(file.stem, **tomllib.loads(file.read_text("utf-8"))) for file in files]
    jobs = [job for job in jobs if any(word in job.name for word in args.filters or [""])]
    jobs = [job for job in jobs if job.wanted or not args.quick]
    if not jobs:
        parser.error("none of those jobs has a target, so leave out --quick.")

    counts: list[tuple[int, int]] = []
    failed = []
    print(f"{'Questions without → with plans':32}" + "".join(f"{form:>11}" for form in FORMS) + "   The first plan")
    with host.start(args.binary) as process:
        for job in jobs:
            asked, faults = {}, []
            for form in FORMS:
                without, planned = perform(process, job, form, plans=False), perform(process, job, form, plans=True)
                found = [*differences(job, form, without, planned), *shortfalls(job.wanted, planned.questions)]
                faults += [f"{job.name}, {form}: {fault}" for fault in found]
                counts.append((len(without.questions), len(planned.questions)))
                asked[form] = planned.questions
            cells = "".join(f"{before:6} →{after:3}" for before, after in counts[-len(FORMS) :])
            summary = next((question["plan"]["summary"] for question in asked["loop"] if "plan" in question), "")
            print(f"{job.name:32}{cells}   {summary}", flush=True)
            if faults:
                failed.append(job.name)
                print("\n".join(f"FAILED: {fault}" for fault in faults), flush=True)
            for form, questions in asked.items() if args.verbose else ():
                print("".join(f"    {form}: {describe(question)}\n" for question in questions), end="")

    before, after = zip(*counts, strict=True)
    print(f"\n{len(counts)} scripts asked {sum(before)} questions without plans, and {sum(after)} with them.")
    print(f"At most one question: {sum(n <= 1 for n in before)} without, and {sum(n <= 1 for n in after)} with.")
    if failed:
        print(f"FAILED: {', '.join(failed)}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
