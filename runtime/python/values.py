"""Python's values as JSON: exactly or not at all for a tool, and readably for the model."""

from __future__ import annotations

import enum
import io
import json
import math
import os
from collections import UserString
from collections.abc import Callable, Iterable, Mapping
from typing import Any

DEEPEST = 100
BYTES = (bytes, bytearray, memoryview)
# What to write instead, by the name of the type.
INSTEAD = {
    **dict.fromkeys(("bytes", "bytearray", "memoryview"), "send value.decode(), or base64.b64encode(value).decode()"),
    "StringIO": "send value.getvalue()",
    "BytesIO": "send base64.b64encode(value.getvalue()).decode()",
    "timedelta": "send value.total_seconds()",
    "Pattern": "send value.pattern",
    "Match": "send value.group()",
    "function": "call it first",
    "method": "call it first",
    "builtin_function_or_method": "call it first",
}


class Unsendable(Exception):
    """Says which part of an input JSON can't carry, and what to do."""


def is_awaitable(value: object) -> bool:
    return hasattr(type(value), "__await__")


def sendable(value: Any, key: str = "") -> Any:
    """A copy made of JSON's own types. `key` names the field that it is in."""
    kind = type(value)
    if value is None or kind is bool:
        return value
    if isinstance(value, enum.Enum):
        return sendable(value.value, key)
    if isinstance(value, str):
        return _whole_text(value)
    if isinstance(value, int):
        return value if _fits(value) else _refuse(key, "is a whole number past 64 bits; send it as text")
    if isinstance(value, float):
        return value if math.isfinite(value) else _refuse(key, f"is {value}; send None, or text")
    if kind.__name__ == "ResultRef":
        value._misused()
    if isinstance(value, Mapping):
        fields = {}
        for name, item in value.items():
            name = sendable(name, key)
            if type(name) in (list, dict):
                _refuse(key, "has a key that is not text or a number; send a list of pairs")
            name = name if isinstance(name, str) else json.dumps(name)
            if name in fields:
                _refuse(key, f'has two keys that both become "{name}"; send a list of pairs')
            fields[name] = sendable(item, name)
        return fields
    if hasattr(kind, "__dataclass_fields__"):
        return sendable(_fields(value), key)
    if hasattr(kind, "isoformat"):
        return value.isoformat()
    if isinstance(value, (os.PathLike, UserString)) or kind.__name__ == "UUID":
        return sendable(str(value), key)
    if isinstance(value, BaseException):
        return sendable(f"{kind.__name__}: {value}", key)
    if kind.__name__ in ("Decimal", "Fraction"):
        return _exact_number(value, key)
    if is_awaitable(value):
        _refuse(key, "has not been awaited; await it first")
    if isinstance(value, Iterable) and not isinstance(value, (*BYTES, type, io.IOBase)):
        return [sendable(item, key) for item in value]
    instead = INSTEAD.get(kind.__name__, "send text, a number, a list or a dict")
    return _refuse(key, f"is of type {kind.__name__}; {instead}")


def plain(value: Any, wait: Callable[[Any], Any], within: tuple[int, ...] = ()) -> Any:
    """Any value as JSON. What JSON has no form for becomes a readable string. `wait` gives an awaitable's result."""
    if value is None or isinstance(value, (bool, str)):
        return value
    if isinstance(value, (int, float)):
        fits = math.isfinite(value) if isinstance(value, float) else _fits(value)
        return value if fits else str(value)
    if id(value) in within or len(within) >= DEEPEST:
        return "[Circular]" if id(value) in within else "[Too deep]"
    kind, within = type(value), (*within, id(value))
    if is_awaitable(value):
        return plain(wait(value), wait, within)
    if isinstance(value, Mapping):
        pairs = [(key, plain(item, wait, within)) for key, item in value.items()]
        fields = {str(key): item for key, item in pairs}
        return fields if len(fields) == len(pairs) else [[plain(key, wait, within), item] for key, item in pairs]
    if kind.__name__ == "ResultRef":
        return plain({name: item for name, item in vars(value).items() if not name.startswith("_")}, wait, within)
    if hasattr(kind, "__dataclass_fields__"):
        return plain(_fields(value), wait, within)
    if isinstance(value, Iterable) and not isinstance(value, (bytes, bytearray, UserString, enum.Flag)):
        return [plain(item, wait, within) for item in value]
    if hasattr(kind, "isoformat"):
        return value.isoformat()
    # Its text would be only an address.
    if (text := str(value)) == object.__repr__(value) and getattr(value, "__dict__", None):
        return plain(vars(value), wait, within)
    return text or repr(value)


def whole_characters(text: str) -> str:
    """Joins the halves of each surrogate pair, and puts U+FFFD for a half that is alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _fits(number: int) -> bool:
    return -(2**63) <= number < 2**64


def _fields(instance: Any) -> dict[str, Any]:
    import dataclasses

    declared = {field.name: getattr(instance, field.name, None) for field in dataclasses.fields(instance)}
    others = {name: item for name, item in getattr(instance, "__dict__", {}).items() if not name.startswith("_")}
    return {**declared, **others}


def _whole_text(text: str) -> Any:
    try:
        str.encode(text)
        return text
    except UnicodeEncodeError:
        return whole_characters(text)


def _exact_number(number: Any, key: str) -> Any:
    if math.isfinite(number):
        if number == int(number):
            return sendable(int(number), key)
        if type(number)(repr(float(number))) == number:
            return float(number)
    return _refuse(key, f"is {number}, which a JSON number would change; send str(value), or round it")


def _refuse(key: str, why: str) -> Any:
    raise Unsendable(f'"{key}" {why}' if key else f"it {why}")
