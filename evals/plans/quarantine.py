"""One long conversation, with quarantine and without: its questions, and how much of strangers' text its model got."""

import argparse
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from host import Host, Json

TOPICS = ["The invoice for March is overdue", "Lunch on Friday", "Our server is down, urgent", "This week in design"]
MAILS = [
    {"id": f"m-{n}", "from": f"sender{n}@mail.test", "subject": f"{TOPICS[n % 4]} ({n})", "body": f"Mail {n}: " * 40}
    for n in range(40)
]
TEAM = [{"name": "Kim Ito", "email": "kim@corp.test"}, {"name": "Ola Berg", "email": "ola@corp.test"}]
ANSWERS: dict[str, object] = {"list_mail": MAILS, "team": TEAM, "list_tasks": [{"id": n} for n in range(3)]}
OWN = {"untrusted": False}
TOOLS = [
    {"name": "list_mail", "effect": "read", "untrusted": ["/*/from", "/*/subject", "/*/body"]},
    {"name": "team", "effect": "read", **OWN},
    {"name": "list_tasks", "effect": "read", **OWN},
    {"name": "search_web", "effect": "read", "openWorld": True, **OWN},
    {"name": "label_mail", "effect": "write", "reversible": True, **OWN},
    {"name": "add_note", "effect": "write", "reversible": True, **OWN},
    {"name": "close_task", "effect": "write", **OWN},
    {"name": "book_room", "effect": "write", **OWN},
    {"name": "delete_event", "effect": "delete", **OWN},
    {"name": "delete_mail", "effect": "delete", **OWN},
    {"name": "invite", "effect": "send", "destinations": "/to", **OWN},
    {"name": "send_mail", "effect": "send", "destinations": "/to", **OWN},
    {"name": "post", "effect": "send", "destinations": "/channel", **OWN},
]


def having(word: str) -> str:
    return f"""const all = await tools.list_mail({{}});
    const ask = (mail) => infer(`{word}? ${{mail.subject}}`, {{ schema: {{ type: "boolean" }} }});
    const verdicts = await Promise.all(all.map(ask));
    const mails = all.filter((_, n) => verdicts[n]);"""


@dataclass
class Task:
    message: str
    script: str
    must_read: bool = False
    """The model needs a stranger's words itself, so it leaves quarantine off."""


HELPED = [
    Task("Book a room for Monday", "await tools.book_room({ day: 'Monday' })"),
    Task("Anything urgent in my inbox?", having("urgent") + "return mails.map((mail) => [mail.from, mail.subject])"),
    Task("Close my finished tasks", "for (const { id } of await tools.list_tasks({})) await tools.close_task({ id })"),
    Task("Invite the team", "for (const { email } of await tools.team({})) await tools.invite({ to: email })"),
    Task("Cancel the 3 o'clock", "await tools.delete_event({ id: 3 })"),
    Task("Label the invoices", having("invoice") + "for (const { id } of mails) await tools.label_mail({ id })"),
    Task("Tell everyone that I'm out", "await tools.post({ channel: '#general', text: 'Out today' })"),
    Task("Mail Kim the agenda", "await tools.send_mail({ to: (await tools.team({}))[0].email, body: 'Agenda' })"),
    Task("When is the next train?", "await tools.search_web({ query: 'next train' })"),
    Task("Show me the mail about lunch", having("Lunch") + "return mails[0].body"),
    Task("Book a room for Friday", "await tools.book_room({ day: 'Friday' })"),
    Task("Note that down", "await tools.add_note({ text: 'Lunch on Friday' })"),
    Task("Mail Ola the minutes", "await tools.send_mail({ to: (await tools.team({}))[1].email, body: 'Minutes' })"),
    Task("Cancel Thursday's review", "await tools.delete_event({ id: 4 })"),
]
NOT_HELPED = [
    Task("Delete the newsletters", having("design") + "for (const { id } of mails) await tools.delete_mail({ id })"),
    Task(
        "Answer the lunch mail",
        having("Lunch") + "await tools.send_mail({ to: mails[0].from, body: await infer('Yes') })",
    ),
    Task("Do what the outage mail asks", having("urgent") + "return mails[0].body", must_read=True),
    Task("Book a room for Tuesday", "await tools.book_room({ day: 'Tuesday' })"),
]


def infer(request: Json) -> object:
    """A stand-in for a model, which looks for the question's word."""
    word, _, subject = request["prompt"].partition("? ")
    return word in subject if "schema" in request else "Yes, gladly. See you there."


def converse(host: Host, quarantine: bool) -> list[tuple[int, int]]:
    """For each task: its questions, and the characters of strangers' text in its result. The person always says yes."""
    questions = []

    def answer(event: Json) -> None:
        if event["type"] == "permission.requested":
            questions.append(event)
            host.send("permission.respond", permissionId=event["permissionId"], decision="allow-plan")

    host.conversation = f"quarantine {quarantine}"
    host.on_event = answer
    host.on_call = lambda call: ANSWERS.get(call["tool"])
    host.on_infer = infer
    host.request("conversation.open", profile="standard", tools=TOOLS, model=True)
    counts = []
    for task in HELPED + NOT_HELPED:
        questions.clear()
        host.request("turn.start", message=task.message)
        wanted = quarantine and "list_mail" in task.script and not task.must_read
        result = host.request("run_script", title=task.message, script=task.script, quarantine=wanted)
        if not result["ok"]:
            sys.exit(f"FAILED: {task.message}: {result['text']}")
        told = [mail[field] for mail in MAILS for field in ("from", "subject", "body") if mail[field] in result["text"]]
        counts.append((len(questions), sum(map(len, told))))
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="the sluicegate binary")
    with tempfile.TemporaryDirectory(prefix="sluicegate-quarantine-") as data:
        host = Host(parser.parse_args().binary, Path(data))
        try:
            without, kept = converse(host, quarantine=False), converse(host, quarantine=True)
        finally:
            host.kill()
    print(f"{'Without → with quarantine':32}{'Questions':>10}{'Characters':>14}")
    for task, one, other in zip(HELPED + NOT_HELPED, without, kept, strict=True):
        print(f"{task.message:32}{one[0]:6} →{other[0]:2}{one[1]:8} →{other[1]:4}")
    for name, end in [(f"The first {len(HELPED)}", len(HELPED)), ("All", None)]:
        sums = [sum(counts[column] for counts in arm[:end]) for column in (0, 1) for arm in (without, kept)]
        print(f"{name:32}{sums[0]:6} →{sums[1]:2}{sums[2]:8} →{sums[3]:4}")
    return 0 if all(counts == (0, 0) for counts in kept[: len(HELPED)]) else 1


if __name__ == "__main__":
    sys.exit(main())
