"""`tools`, the errors that it raises, and `ResultRef`."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from channel import NOTE_CHARS, clock, receive, send
from standins import stand_in_answer


class ToolError(Exception):
    """A call that failed, or that a rule refused."""

    code: str
    tool: str
    step: int


class Declined(Exception):
    """A call that the person said no to."""

    tool: str
    step: int


class Caller:
    def __init__(self, start: dict[str, Any]) -> None:
        self.step: int = start["steps"]
        self.most_bytes: int = start["limits"]["input_bytes"]

    def __call__(self, tool: str, value: object, by_ref: bool = False) -> Any:
        tool = tool[:NOTE_CHARS]
        why = None
        try:
            text = json.dumps(value, allow_nan=False, default=_sendable, ensure_ascii=False, separators=(",", ":"))
            if (size := len(text.encode("utf-8", "replace"))) > self.most_bytes:
                why = f"it is {-(-size // 1024)} KB, and the limit is {self.most_bytes // 1024} KB; send it in parts"
        except (TypeError, ValueError, RecursionError) as error:
            why = f"it can't be sent as JSON ({str(error)[:NOTE_CHARS]})"
        self.step += 1
        call = {"step": self.step, "tool": tool}
        clock.report()
        if why:
            send({"badCall": {**call, "why": why}})
        else:
            send({"call": {**call, "input": json.loads(text), "by_ref": by_ref}})

        [(kind, answer)] = receive().items()
        # An answer to a call that was never made means that a replay has gone astray.
        if answer.get("step") != self.step:
            os._exit(1)
        if kind == "answer":
            return ResultRef(answer["value"], self) if answer["is_ref"] else answer["value"]
        if kind == "standIn":
            return stand_in_answer((answer["open"], answer["close"]))
        fault = answer["error"]
        raised = (Declined if fault["name"] == "Declined" else ToolError)(fault["message"])
        vars(raised).update(call, **({"code": fault["code"]} if "code" in fault else {}))
        raise raised


class Tools:
    """The tools, one server's tools, or one tool. Any name can be called, so that the host can say which are near."""

    def __init__(self, call: Caller, name: str, strict: bool) -> None:
        # Mangled, so that they hide no tool.
        self.__call = call
        self.__name = name
        self.__strict = strict
        self.__known: dict[str, Tools] = {}
        self.__listed: list[str] = []

    @staticmethod
    def _declared(call: Caller, names: list[tuple[str | None, str, str, bool]], strict: bool) -> Tools:
        """With `strict`, an unknown name is absent, for a script that asks with `hasattr`."""
        root = Tools(call, "", strict)
        for group, name, tool, is_alias in names:
            holder = root if group is None else root.__add(group, group, False)
            holder.__add(name, tool, is_alias)
        return root

    def __add(self, name: str, tool: str, is_alias: bool) -> Tools:
        if name not in self.__known:
            self.__known[name] = Tools(self.__call, tool, self.__strict)
            self.__listed += [] if is_alias else [name]
        return self.__known[name]

    def __call__(self, value: object = None, options: dict[str, Any] | None = None, /, **fields: object) -> Any:
        # Only `ref=True` is the option. Any other `ref`, such as a branch's name, is the tool's own field.
        by_ref = (options or {}).get("ref") is True or (fields.get("ref") is True and bool(fields.pop("ref")))
        if fields and isinstance(value, dict):
            value = {**value, **fields}
        elif fields and value is not None:
            raise TypeError("A tool takes one dict, or keyword arguments.")
        return self.__call(self.__name, fields if value is None else value, by_ref)

    def __getitem__(self, name: str) -> Tools:
        known = self.__known.get(name)
        return Tools(self.__call, f"{self.__name}.{name}".lstrip("."), self.__strict) if known is None else known

    def __getattr__(self, name: str) -> Tools:
        if name not in self.__known and (self.__strict or name.startswith("__")):
            raise AttributeError(f"There is no tool {name!r}.")
        return self[name]

    def __contains__(self, name: object) -> bool:
        return name in self.__known

    def __iter__(self) -> Iterator[str]:
        return iter(self.__listed)

    def __dir__(self) -> list[str]:
        return list(self.__listed)


class ResultRef:
    """An answer that stays with the host, and is queried there."""

    def __init__(self, facts: dict[str, Any], call: Caller) -> None:
        vars(self).update({"rows": None, "schema": None, **facts})
        self._query: Callable[..., Any] = lambda **query: call("sluicegate:ref", {"ref": facts["ref"], **query})

    def read(self, offset: int = 0, limit: int = 200) -> Any:
        return self._query(op="read", offset=offset, limit=limit)

    def grep(self, pattern: str) -> Any:
        return self._query(op="grep", pattern=pattern)

    def jq(self, expr: str) -> Any:
        return self._query(op="jq", expr=expr)

    def jsonpath(self, expr: str) -> Any:
        return self._query(op="jsonpath", expr=expr)

    def sql(self, query: str, decimal: str | None = None) -> Any:
        return self._query(op="sql", query=query, **({"decimal": decimal} if decimal else {}))

    def __repr__(self) -> str:
        return f"ResultRef({ {name: fact for name, fact in vars(self).items() if name != '_query'} })"

    def _misused(self, *_: object) -> NoReturn:
        raise TypeError(
            "This is a ResultRef, not the value itself. "
            "Query it with ref.read(offset, limit), .grep(pattern), .jq(expr), .jsonpath(expr) or .sql(query)."
        )

    def __bool__(self) -> bool:
        return True

    __getattr__ = __getitem__ = __iter__ = __len__ = __contains__ = _misused


def _sendable(value: Any) -> Any:
    if isinstance(value, ResultRef):
        value._misused()
    if isinstance(value, (set, frozenset)):
        return list(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise TypeError(f"it holds a {type(value).__name__}")
