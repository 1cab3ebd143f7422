"""Loads the jobs, and plays one of their scripts against the mock office."""

import tempfile
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from uuid import uuid4

import records
from host import Host, HostFailure, Json
from office import TOOLS, Change, Office, comparable

FORMS = {"loop": "js", "together": "js", "python": "py"}

Person = Callable[[Json], Json]
"""Answers a question, which has its plan's rows as `rows`."""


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
    item: list[str]
    """The words by which the person knows the item that they leave out."""
    report: str | None = None
    """The channel or file to which it writes an account of all the items."""
    failures: dict[str, str] = field(default_factory=dict)
    wanted: Json = field(default_factory=dict)
    """Any of `questions`, the `totals` of the first plan's first tool, words in its `summary`, and `injected_row`."""


@dataclass
class Outcome:
    questions: list[Json] = field(default_factory=list)
    changes: list[Change] = field(default_factory=list)
    early: list[Change] = field(default_factory=list)
    """The changes that had been made when the first question came."""
    result: Json = field(default_factory=dict)


def load() -> list[Job]:
    files = sorted(Path(__file__).with_name("jobs").glob("*.toml"))
    return [Job(file.stem, **tomllib.loads(file.read_text("utf-8"))) for file in files]


def file_changes(folder: Path) -> list[Change]:
    before = records.files()
    after = {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}
    return [
        Change("Write", comparable({"file_path": name, "content": after[name]}), reversible=True)
        if name in after
        else Change("Delete", comparable({"file_path": name}), reversible=False)
        for name in sorted(before | after)
        if before.get(name) != after.get(name)
    ]


def perform(host: Host, job: Job, form: str, person: Person, plans: bool = True) -> Outcome:
    """Runs a script in a new conversation, on fresh data."""
    office = Office(job.failures)
    outcome = Outcome()
    unanswered: list[Json] = []
    host.conversation = str(uuid4())
    host.on_call = lambda call: office.call(call["tool"], call["input"])
    host.on_event = lambda event: unanswered.append(event) if event["type"] == "permission.requested" else None

    with tempfile.TemporaryDirectory(prefix="sluicegate-plans-") as folder:
        for name, text in records.files().items():
            Path(folder, name).parent.mkdir(exist_ok=True)
            Path(folder, name).write_text(text)
        host.request("conversation.open", mode="auto", plans=plans, tools=[*TOOLS.values()], workspace=folder)
        host.request("turn.start", message=job.request)
        run = host.send("run_script", title=job.name, script=getattr(job, form), language=FORMS[form])
        while True:
            host.wait_until(lambda: unanswered or run in host.responses)
            if not unanswered:
                break
            question = unanswered.pop(0)
            question["rows"] = host.rows(question)
            if not outcome.questions:
                outcome.early = office.changes + file_changes(Path(folder))
            outcome.questions.append(question)
            answer = person(question)
            if not host.request("permission.respond", permissionId=question["permissionId"], **answer)["applied"]:
                raise HostFailure(f"during {job.name}, the answer {answer} was not applied")
        outcome.result = host.result(run)
        host.request("turn.end")
        outcome.changes = office.changes + file_changes(Path(folder))
    return outcome
