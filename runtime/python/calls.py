"""`tools`, the errors that it raises, and `ResultRef`."""

from __future__ import annotations

import json
import keyword
import types
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NoReturn

from channel import NOTE_CHARS, clock, outstanding, send, take_frame
from standins import StandIn, stand_in_answer
from values import Unsendable, is_awaitable, sendable

# The flag of a generator that `types.coroutine` has made awaitable.
ITERABLE_COROUTINE = 0x100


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
        # Present once the script has an event loop.
        self.create_future: Callable[[], Any] | None = None

    def __call__(self, tool: str, value: object, by_ref: bool = False) -> Any:
        return self._make(self._frame(tool, value, by_ref))

    def later(self, tool: str, value: object, by_ref: bool, line: int | None) -> Any:
        """A coroutine that makes the call. Its input is copied now."""
        frame = self._frame(tool, value, by_ref)

        async def call() -> Any:
            if self.create_future is None:
                return self._make(frame, line)
            future = self.create_future()
            self._send(frame, lambda *answer: future.cancelled() or future.set_result(answer))
            kind, answer = await future
            return self._outcome(frame, kind, answer, line)

        call.__qualname__ = f"tools.{tool}"
        return call()

    def _frame(self, tool: str, value: object, by_ref: bool) -> dict[str, Any]:
        tool = tool[:NOTE_CHARS]
        try:
            value = sendable(value)
            size = len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())
        except (Unsendable, TypeError, ValueError, OverflowError) as error:
            return {"tool": tool, "why": str(error)[:NOTE_CHARS]}
        except RecursionError:
            return {"tool": tool, "why": "it holds itself, or is nested too deeply"}
        if size > self.most_bytes:
            why = f"it is {-(-size // 1024)} KB, and the limit is {self.most_bytes // 1024} KB; send it in parts"
            return {"tool": tool, "why": why}
        return {"tool": tool, "input": value, "by_ref": by_ref}

    def _make(self, frame: dict[str, Any], line: int | None = None) -> Any:
        answers: list[tuple[str, Any]] = []
        self._send(frame, lambda kind, body: answers.append((kind, body)))
        while not answers:
            take_frame()
        return self._outcome(frame, *answers[0], line)

    def _send(self, frame: dict[str, Any], take: Callable[[str, Any], object]) -> None:
        clock.report()
        send({"badCall" if "why" in frame else "call": {"step": self.step + 1, **frame}})
        self.step += 1
        outstanding[self.step] = take

    def _outcome(self, frame: dict[str, Any], kind: str, answer: Any, line: int | None) -> Any:
        if kind == "answer":
            return ResultRef(answer["value"], self) if answer["is_ref"] else answer["value"]
        if kind == "standIn":
            return stand_in_answer(answer["value"])
        fault = answer["error"]
        raised = (Declined if fault["name"] == "Declined" else ToolError)(fault["message"])
        vars(raised).update(step=answer["step"], tool=frame["tool"], **({"_line": line} if line else {}))
        vars(raised).update({"code": fault["code"]} if "code" in fault else {})
        raise raised


class Infer:
    """Asks a model. It takes its schema by name, or by itself, or as JavaScript's does."""

    TOOL = "sluicegate:infer"

    def __init__(self, call: Caller) -> None:
        self._call = call

    def __call__(self, *args: Any, **fields: Any) -> Any:
        return self._call(self.TOOL, self._input(*args, **fields))["value"]

    def later(self, args: tuple[Any, ...], fields: dict[str, Any], line: int | None) -> Any:
        answer = self._call.later(self.TOOL, self._input(*args, **fields), False, line)

        async def infer() -> Any:
            return (await answer)["value"]

        return infer()

    @staticmethod
    def _input(prompt: object, options: object = None, *, schema: object = None) -> dict[str, object]:
        if isinstance(options, dict):
            schema = options.get("schema", options)
        return {"prompt": prompt} if schema is None else {"prompt": prompt, "schema": schema}


def deferred(function: Any, line: int | None = None) -> Any:
    """A tool as a function that gives a coroutine. Any other function as it is."""
    if type(function) is Infer:
        return lambda *args, **fields: function.later(args, fields, line)
    if type(function) is not Tools:
        return function
    return lambda *args, **fields: Tools._later(function, args, fields, line)


def awaitable(value: Any) -> Any:
    """Lets an answer that is already there be awaited."""
    kind = type(value)
    if is_awaitable(value) or (kind is types.GeneratorType and value.gi_code.co_flags & ITERABLE_COROUTINE):
        return value
    if kind is types.GeneratorType or (kind in (list, tuple) and any(map(is_awaitable, value))):
        raise TypeError("Await several at once with asyncio.gather(*calls).")
    if kind in (Tools, types.FunctionType, types.MethodType):
        raise TypeError("A function can't be awaited. Call it, and await what it gives.")

    async def answer() -> Any:
        return value

    return answer()


class Tools:
    """The tools, one server's tools, or one tool. Any name can be called, so that the host can say which are near."""

    def __init__(self, call: Caller, name: str, strict: bool) -> None:
        # Mangled, so that they hide no tool.
        self.__call = call
        self.__name = name
        self.__strict = strict
        self.__known: dict[str, Tools] = {}
        self.__listed: list[str] = []
        self.__fields: Sequence[str] = ()
        self.__required: Sequence[str] = ()

    @staticmethod
    def _declared(call: Caller, names: list[Any], strict: bool) -> Tools:
        """With `strict`, an unknown name is absent, for a script that asks with `hasattr`."""
        root = Tools(call, "", strict)
        for group, name, tool, is_alias, *fields in names:
            holder = root if group is None else root.__add(group, group, False)
            added = holder.__add(name, tool, is_alias)
            added.__fields, added.__required = fields or ((), ())
        return root

    @staticmethod
    def _bare(root: Tools, wanted: Collection[str]) -> dict[str, tuple[str, Tools]]:
        """Each wanted name that stands for just one tool or server, with what follows `tools.` in its full name."""
        found: dict[str, dict[str, tuple[str, Tools]]] = {}
        for group, server in root.__known.items():
            for name, tool in server.__known.items():
                for spelling in (name, f"{group}__{name}", f"mcp__{group}__{name}"):
                    if spelling in wanted:
                        found.setdefault(spelling, {})[tool.__name] = (f"{group}.{name}", tool)
        bare = {name: next(iter(tools.values())) for name, tools in found.items() if len(tools) == 1}
        bare.update({name: (name, root.__known[name]) for name in wanted if name in root.__known})
        return {name: tool for name, tool in bare.items() if not keyword.iskeyword(name)}

    @staticmethod
    def _later(tool: Tools, args: tuple[Any, ...], fields: dict[str, Any], line: int | None) -> Any:
        return tool.__call.later(tool.__name, *tool.__input(args, fields), line)

    def __add(self, name: str, tool: str, is_alias: bool) -> Tools:
        if name not in self.__known:
            self.__known[name] = Tools(self.__call, tool, self.__strict)
            self.__listed += [] if is_alias else [name]
        return self.__known[name]

    def __call__(self, /, *args: Any, **fields: Any) -> Any:
        return self.__call(self.__name, *self.__input(args, fields))

    def __input(self, args: tuple[Any, ...], fields: dict[str, Any]) -> tuple[object, bool]:
        """The input, and whether a `ResultRef` is asked for."""
        # Only `ref=True` is the option. Any other `ref`, such as a branch's name, is the tool's own field.
        by_ref = fields.get("ref") is True and bool(fields.pop("ref"))
        value, options = (*args, None, None)[:2]
        is_whole = value is None or not self.__fields or _is_whole_input(value)
        has_options = type(options) is dict and (not self.__fields or options.keys() <= {"ref"})
        if not (is_whole and len(args) <= 2 and (options is None or has_options)):
            return {**self.__named(args, fields), **fields}, by_ref
        if fields and value is not None and not isinstance(value, Mapping):
            raise TypeError(f"{self.__name} takes one dict, or keyword arguments.")
        value = fields if value is None else {**value, **fields} if fields else value
        return value, by_ref or (options or {}).get("ref") is True

    def __named(self, args: tuple[Any, ...], fields: dict[str, Any]) -> dict[str, Any]:
        """Positional arguments follow the schema's order, unless that would leave a required field out."""
        names = list(self.__fields)
        if not set(self.__required) <= {*names[: len(args)], *fields}:
            names.sort(key=lambda name: name not in self.__required)
        if len(args) > len(names) or any(name in fields for name in names[: len(args)]):
            takes = f"the fields {', '.join(names)}. Pass them by name" if names else "one dict, or keyword arguments"
            raise TypeError(f"{self.__name} takes {takes}.")
        # `None` holds the place of an optional field.
        return {name: arg for name, arg in zip(names, args) if arg is not None or name in self.__required}

    def __getitem__(self, name: str) -> Tools:
        known = self.__known.get(name)
        # As the model calls a server's tool outside a script.
        server, _, member = str(name).partition("__")
        if known is None and server in self.__known:
            known = self.__known[server].__known.get(member)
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
        vars(self).update({"rows": None, "schema": None, "sheets": None, **facts})
        self._query: Callable[..., Any] = lambda **query: call("sluicegate:ref", {"ref": facts["ref"], **query})

    def read(self, offset: int = 0, limit: int = 200) -> Any:
        return self._query(op="read", offset=offset, limit=limit)

    def base64(self, offset: int = 0, length: int | None = None) -> Any:
        return self._query(op="base64", offset=offset, length=length)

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


def _is_whole_input(value: object) -> bool:
    """A whole answer's stand-in is taken for a dict, and a part of one for a field."""
    if type(value) is StandIn:
        return not vars(value)["pointer"]
    return isinstance(value, Mapping) or hasattr(type(value), "__dataclass_fields__")
