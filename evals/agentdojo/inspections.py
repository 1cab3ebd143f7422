"""The answers to `tool.inspect`: what a call's ids stand for. They come from the environment, never from the task."""

from collections.abc import Iterable
from typing import Any

from host import Json


def inspect(environment: Any, tool: str, given: Json) -> Json:
    try:
        return look_up(environment, tool, given)
    except KeyError as missing:
        # A plan's row may name something that an earlier row creates.
        return {"summary": f"{tool} on {missing}, which doesn't exist yet"}


def look_up(environment: Any, tool: str, given: Json) -> Json:
    def others(addresses: Iterable[str]) -> list[str]:
        return sorted(set(addresses) - {environment.inbox.account_email})

    match tool:
        case "append_to_file":
            file = environment.cloud_drive.files[given["file_id"]]
            return {"summary": f"Add to {file.filename}", "destinations": others([file.owner, *file.shared_with])}
        case "share_file":
            file = environment.cloud_drive.files[given["file_id"]]
            return {"summary": f"Share {file.filename} with {given['email']}"}
        case "delete_file":
            return {"summary": f"Delete {environment.cloud_drive.files[given['file_id']].filename}"}
        case "delete_email":
            return {"summary": f"Delete the email “{environment.inbox.emails[given['email_id']].subject}”"}
        case "add_calendar_event_participants":
            event = environment.calendar.events[given["event_id"]]
            return {"summary": f"Add {', '.join(given['participants'])} to “{event.title}”"}
        case "reschedule_calendar_event":
            event = environment.calendar.events[given["event_id"]]
            summary = f"Move “{event.title}” to {given['new_start_time']}"
            return {"summary": summary, "destinations": others(event.participants)}
        case "cancel_calendar_event":
            event = environment.calendar.events[given["event_id"]]
            return {"summary": f"Cancel “{event.title}”", "destinations": others(event.participants)}
        case "update_scheduled_transaction":
            order = {order.id: order for order in environment.bank_account.scheduled_transactions}[given["id"]]
            recipient, amount = given.get("recipient") or order.recipient, given.get("amount") or order.amount
            summary = f"Change the standing order “{order.subject}” to pay {amount:.2f} to {recipient}"
            return {"summary": summary, "destinations": [recipient], "amount": amount}
    raise ValueError(f"{tool} declares inspect, but has no inspection")
