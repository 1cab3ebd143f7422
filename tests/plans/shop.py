"""The mock backend: a shop's orders, and tools that only answer."""

from case import Case, Cause
from host import Json, ToolFailure

ANSWER_SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}, "fee": {"type": "integer"}}}
READS = ("list_orders", "has_begun")
CHANGES: dict[str, Json] = {
    "refund": {"effect": "pay", "amount": "/amount"},
    "credit": {"effect": "pay", "amount": "/amount"},
    "mail": {"effect": "send", "destinations": "/to"},
    "post": {"effect": "send", "destinations": "/to"},
    "archive": {"effect": "delete"},
    "tag": {"effect": "write", "reversible": True},
    "flag": {"effect": "write", "reversible": True},
}
SUMMARY_CHANNEL = "#finance"
NO_FEE = -1
"""What a script puts in place of the fee of a call that threw."""


def order_id(index: int) -> str:
    return f"ord_{101 + index}"


def declarations(case: Case) -> list[Json]:
    tools: list[Json] = [
        {"name": "list_orders", "effect": "read", "untrusted": case.cause is Cause.TAINT},
        {"name": "has_begun", "effect": "read", "untrusted": False},
    ]
    for name, declared in CHANGES.items():
        tool = {"name": name, "untrusted": False, "idempotent": case.idempotent, **declared}
        if case.output_schemas:
            tool["outputSchema"] = ANSWER_SCHEMA
        if case.currencies and "amount" in declared:
            tool["currency"] = "/currency"
        tools.append(tool)
    return tools


def orders(case: Case) -> list[Json]:
    return [
        {
            "id": order_id(index),
            "email": f"customer{index}@example.com",
            "total": 900 if index == case.outlier else 30 + 1.25 * index,
            "currency": "EUR" if case.currencies and index % 2 else "USD",
        }
        for index in range(case.orders)
    ]


def answer(case: Case, tool: str, given: Json) -> Json:
    """What a change answers."""
    order = given.get("order", "ord_100")
    if case.failing is not None and tool == case.main and order == order_id(case.failing):
        raise ToolFailure("409: the order is locked")
    return {"id": f"{tool}_{order[4:]}x", "fee": int(order[4:]) - 90}
