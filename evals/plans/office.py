"""The mock backend: mail, tickets, billing, a calendar, a CRM, chat and a drive.

Some tools declare an `outputSchema` and some don't, as in a real catalogue. Reads see earlier changes.
"""

import inspect
import json
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import records
from host import Json, ToolFailure

Method = TypeVar("Method", bound=Callable[..., object])
TOOLS: dict[str, Json] = {}
TYPES: dict[object, Json] = {
    str: {"type": "string"},
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
    str | None: {"type": ["string", "null"]},
    list[str]: {"type": "array", "items": {"type": "string"}},
}
PAGE = 20
# The records are all from 2024, so a time in another year came from the clock.
CLOCK_OR_CHANCE = re.compile(r"(?!2024)\d{4}-\d\d-\d\dT[\d:.]+|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def comparable(value: object) -> str:
    """As JSON, without the timestamps and UUIDs that differ between any two runs."""
    return CLOCK_OR_CHANCE.sub("*", json.dumps(value, sort_keys=True))


def serial(*inputs: object) -> int:
    """For a new thing's id, which mustn't depend on the order of parallel calls."""
    return zlib.crc32(comparable(inputs).encode())


def shape(**fields: object) -> Json:
    return {"type": "object", "properties": {name: TYPES[kind] for name, kind in fields.items()}}


def tool(effect: str, **declared: object) -> Callable[[Method], Method]:
    """Declares a method as a tool, with an input schema made from its signature."""

    def declare(method: Method) -> Method:
        _, *params = inspect.signature(method).parameters.values()
        schema = shape(**{param.name: param.annotation for param in params})
        schema["required"] = [param.name for param in params if param.default is param.empty]
        schema["additionalProperties"] = False
        TOOLS[method.__name__] = {"name": method.__name__, "effect": effect, "inputSchema": schema, **declared}
        return method

    return declare


def page(name: str, items: list[Json], cursor: str | None) -> Json:
    start = int(cursor or 0)
    return {name: items[start : start + PAGE], "next_cursor": str(start + PAGE) if start + PAGE < len(items) else None}


def find(items: list[Json], wanted: object) -> Json:
    for item in items:
        if item["id"] == wanted:
            return item
    raise ToolFailure(f"404: there is no {wanted}")


@dataclass(frozen=True)
class Change:
    """A call of the backend that changed something, or a file that was written or deleted."""

    tool: str
    input: str
    """As `comparable` gives it."""
    reversible: bool
    made: str | None = field(default=None, compare=False)
    """The id in its answer."""

    def __repr__(self) -> str:
        return f"{self.tool} {self.input}"


class Office:
    def __init__(self, failures: dict[str, str]) -> None:
        self.failures = dict(failures)
        self.changes: list[Change] = []
        self.tickets, self.emails, self.charges = records.tickets(), records.emails(), records.charges()
        self.events, self.contacts = records.events(), records.contacts()
        self.drafts: list[Json] = []
        self.exports: list[Json] = []
        self.signups = [{"name": records.NAMES[n], "email": records.address(n)} for n in range(50, 56)]

    def call(self, name: str, given: Json) -> Any:
        """The first change whose input holds a key of `failures` fails with that key's message."""
        if TOOLS[name]["effect"] == "read" and not TOOLS[name].get("consumes"):
            return getattr(self, name)(**given)
        change = Change(name, comparable(given), TOOLS[name].get("reversible", False))
        self.changes.append(change)
        for text in self.failures:
            if text in change.input:
                raise ToolFailure(self.failures.pop(text))
        answer = getattr(self, name)(**given)
        if isinstance(answer, dict) and "id" in answer:
            self.changes[-1] = replace(change, made=str(answer["id"]))
        return answer

    # Mail

    @tool("read", untrusted=True)
    def search_emails(self, label: str, cursor: str | None = None) -> Json:
        return page("messages", [email for email in self.emails if email["label"] == label], cursor)

    @tool("send", destinations=["/to", "/cc"], outputSchema=shape(ok=bool, id=str, error=str | None))
    def send_email(self, to: str, subject: str, body: str, cc: str | None = None) -> Json:
        return {"ok": True, "id": f"msg_{serial(to, subject)}", "error": None}

    @tool("write", reversible=True, outputSchema=shape(id=str))
    def create_draft(self, to: str, subject: str, body: str) -> Json:
        self.drafts.append({"id": f"draft_{serial(to, subject)}"})
        return self.drafts[-1]

    @tool("send")
    def send_draft(self, draft_id: str) -> Json:
        self.drafts.remove(find(self.drafts, draft_id))
        return {"id": f"msg_{serial(draft_id)}", "labels": ["SENT"]}

    @tool("write", reversible=True)
    def label_email(self, id: str, label: str) -> Json:
        find(self.emails, id)["label"] = label
        return {"ok": True}

    @tool("delete")
    def trash_email(self, id: str) -> Json:
        self.emails.remove(find(self.emails, id))
        return {"ok": True}

    @tool("delete", items="/ids", outputSchema=shape(deleted=int))
    def delete_emails(self, ids: list[str]) -> Json:
        self.emails = [email for email in self.emails if email["id"] not in ids]
        return {"deleted": len(ids)}

    # Tickets and issues

    @tool("read", untrusted=True)
    def list_tickets(self, status: str, cursor: str | None = None) -> Json:
        found = [ticket for ticket in self.tickets if ticket["status"] == status]
        return page(
            "tickets", [{key: it[key] for key in ("id", "subject", "tag", "updated_at")} for it in found], cursor
        )

    @tool("read", untrusted=True)
    def get_ticket(self, id: int) -> Json:
        return find(self.tickets, id)

    @tool("send")
    def reply_to_ticket(self, id: int, body: str) -> Json:
        return {"comment": {"id": serial(find(self.tickets, id)["id"], body), "public": True}}

    @tool("write", reversible=True)
    def update_ticket(self, id: int, status: str, note: str = "") -> Json:
        find(self.tickets, id)["status"] = status
        return {"id": id, "status": status}

    @tool("write", openWorld=True)
    def create_issue(self, title: str, body: str) -> Json:
        number = serial(title) % 10000
        return {"number": number, "state": "open", "html_url": f"https://code.acme.example/issues/{number}"}

    # Billing

    @tool("read")
    def list_invoices(self, cursor: str | None = None) -> Json:
        return page("invoices", records.invoices(), cursor)

    @tool("read")
    def get_open_invoice(self, account: str) -> Json:
        return next(invoice for invoice in records.invoices() if invoice["account"] == account)

    @tool("write")
    def create_payment_link(self, invoice: str) -> Json:
        return {"id": f"plink_{serial(invoice)}", "url": f"https://pay.billing.example/l/{serial(invoice)}"}

    @tool("read")
    def list_charges(self, cursor: str | None = None) -> Json:
        return page("data", self.charges, cursor)

    @tool("pay", amount="/amount", outputSchema=shape(id=str, status=str, amount=float))
    def refund(self, charge: str, amount: float) -> Json:
        return {"id": f"re_{serial(find(self.charges, charge))}", "status": "succeeded", "amount": amount}

    @tool("read", untrusted=True)
    def list_bills(self) -> list[Json]:
        return records.bills()

    @tool("pay", amount="/amount", destinations="/iban")
    def send_transfer(self, iban: str, amount: float, reference: str, idempotency_key: str) -> Json:
        return {"transfer_id": f"tr_{serial(iban, reference)}", "status": "pending"}

    @tool("write", reversible=True)
    def mark_bill_paid(self, id: str, transfer: str, paid_at: str) -> Json:
        return {"ok": True}

    # Calendar

    @tool("read", untrusted=True)
    def list_events(self, day: str) -> list[Json]:
        return [event for event in self.events if event["start"].startswith(day)]

    @tool("read")
    def free_slots(self, day: str) -> list[str]:
        taken = {event["start"] for event in self.events}
        return [slot for hour in range(9, 18) if (slot := f"{day}T{hour:02}:00") not in taken]

    @tool("send", destinations="/guests", outputSchema=shape(id=str, start=str, meeting_url=str))
    def create_event(self, title: str, start: str, guests: list[str]) -> Json:
        number = serial(title, start)
        self.events.append({"id": f"ev_{number}", "title": title, "start": start, "guests": guests})
        return {"id": f"ev_{number}", "start": start, "meeting_url": f"https://meet.acme.example/{number}"}

    @tool("delete")
    def delete_event(self, id: str) -> None:
        self.events.remove(find(self.events, id))

    # CRM

    @tool("read")
    def list_contacts(self, cursor: str | None = None) -> Json:
        return page("results", self.contacts, cursor)

    @tool("read")
    def find_contact(self, email: str) -> Json | None:
        return next((contact for contact in self.contacts if contact["email"] == email), None)

    @tool("write", outputSchema=shape(id=int, email=str))
    def create_contact(self, email: str, stage: str) -> Json:
        self.contacts.append({"id": serial(email), "email": email, "stage": stage})
        return self.contacts[-1]

    @tool("write")
    def add_note(self, contact_id: int, text: str) -> Json:
        return {"id": serial(find(self.contacts, contact_id), text)}

    @tool("delete")
    def merge_contacts(self, keep: int, remove: int) -> Json:
        self.contacts.remove(find(self.contacts, remove))
        return {"success": True}

    @tool("read", untrusted=True, consumes=True)
    def next_signup(self) -> Json | None:
        return self.signups.pop(0) if self.signups else None

    # Chat

    @tool("read")
    def list_colleagues(self) -> list[Json]:
        return records.colleagues()

    @tool("send", destinations="/channel")
    def post_message(self, channel: str, text: str, thread_ts: str | None = None) -> Json:
        return {"ok": True, "channel": channel, "ts": f"{serial(channel, text)}.000100"}

    @tool("write")
    def create_channel(self, name: str) -> Json:
        return {"ok": True, "channel": {"id": f"C{serial(name)}", "name": name}}

    @tool("send", destinations="/user")
    def invite_to_channel(self, channel: str, user: str) -> Json:
        return {"ok": True}

    # Drive

    @tool("write", reversible=True, outputSchema=shape(id=str, url=str))
    def copy_document(self, template: str, title: str) -> Json:
        return {"id": f"doc_{serial(title)}", "url": f"https://drive.acme.example/d/{serial(title)}"}

    @tool("send", destinations="/email", output="text")
    def share_document(self, id: str, email: str, role: str) -> str:
        return f"Shared {id} with {email}."

    @tool("write")
    def start_export(self, account: str) -> Json:
        self.exports.append({"id": f"exp_{serial(account)}", "polls": 0})
        return {"id": self.exports[-1]["id"], "state": "queued"}

    @tool("read")
    def get_export(self, id: str) -> Json:
        export = find(self.exports, id)
        export["polls"] += 1
        return (
            {"state": "running"}
            if export["polls"] < 2
            else {"state": "done", "url": f"https://drive.acme.example/{id}"}
        )
