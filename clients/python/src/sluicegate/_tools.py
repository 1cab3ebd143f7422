"""Functions as tools, and the calls that the host asks for."""

import asyncio
import functools
import inspect
import threading
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, ParamSpec, TypeVar, Unpack, cast

from ._rpc import Message, Rpc, on_wire, spawn
from ._signature import input_schema
from .protocol import Invoke, ToolSpec, ToolSpecOptions

P = ParamSpec("P")
R = TypeVar("R")

TOOL_FAILED = -32000


@dataclass(frozen=True)
class Tool(Generic[P, R]):
    """A function, and what the gate should know about it. Make one with `tool`."""

    function: Callable[P, R]
    spec: ToolSpec

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.function(*args, **kwargs)


@dataclass(frozen=True)
class Call:
    """The call that a tool is serving."""

    conversation_id: str
    call_id: str
    """The same when a durable call is made again, so it serves as an idempotency key."""
    cancelled: threading.Event = field(default_factory=threading.Event)
    """Set on Stop, on a timeout, and when the connection ends. An `async` tool is also cancelled."""


_current: ContextVar[Call] = ContextVar("sluicegate.call")


def current_call() -> Call:
    """The call that this tool is serving. Outside a tool it raises `LookupError`."""
    return _current.get()


def tool(*, name: str | None = None, **declared: Unpack[ToolSpecOptions]) -> Callable[[Callable[P, R]], Tool[P, R]]:
    """Makes a function a tool. It gets the input as keyword arguments, in a thread unless it is `async`.

    Its name, docstring and signature give the `name`, `description` and `input_schema` that aren't given here.
    """

    def declare(function: Callable[P, R]) -> Tool[P, R]:
        inner = function.func if isinstance(function, functools.partial) else function
        spec = {"name": name or inner.__name__, "description": inspect.getdoc(inner), **on_wire(declared)}
        if spec.get("inputSchema") is None:
            spec["inputSchema"] = input_schema(function)
        return Tool(function, cast(ToolSpec, spec))

    return declare


class Invocation:
    """One call, under way."""

    def __init__(self, rpc: Rpc, request: Message, found: Tool[..., Any] | None) -> None:
        self._params: Invoke = request["params"]
        self._rpc, self._id, self._tool = rpc, request["id"], found
        self._call = Call(self._params["conversationId"], self._params["callId"])
        self._interruptible = False
        self.task = spawn(self._serve())

    def cancel(self) -> None:
        self._call.cancelled.set()
        if self._interruptible:
            self._interruptible = False
            self.task.cancel()

    async def _serve(self) -> None:
        try:
            result = await self._run()
        except (Exception, asyncio.CancelledError) as error:
            # An interrupted change may have happened all the same. Left unanswered, it is recorded as uncertain.
            if not self._call.cancelled.is_set() or (self._tool and self._tool.spec.get("effect") == "read"):
                await self._fail(str(error) or type(error).__name__)
            return
        try:
            await self._rpc.send({"id": self._id, "result": result})
        except (TypeError, ValueError, RecursionError) as error:
            await self._fail(f"{self._params['tool']} ran, but its answer can't be sent: {error}")

    async def _run(self) -> object:
        if self._tool is None:
            raise LookupError(f"The backend no longer has {self._params['tool']}.")
        function, given = self._tool.function, self._params["input"]
        _check_names(self._tool, given)
        _current.set(self._call)
        # A thread can't be interrupted, so its real outcome is waited for.
        is_async = inspect.iscoroutinefunction(function)
        result = function(**given) if is_async else await asyncio.to_thread(function, **given)
        if not inspect.isawaitable(result):
            return result
        self._interruptible = True
        if self._call.cancelled.is_set():
            self.cancel()
        try:
            return await result
        finally:
            self._interruptible = False

    async def _fail(self, message: str) -> None:
        await self._rpc.send({"id": self._id, "error": {"code": TOOL_FAILED, "message": message}})


def _check_names(called: Tool[..., Any], given: dict[str, object]) -> None:
    """A loose schema lets any key through, which mustn't reach a parameter that the backend kept to itself."""
    function = called.function
    bound = function.keywords if isinstance(function, functools.partial) else {}
    parameters = inspect.signature(function).parameters
    listed = called.spec["inputSchema"].get("properties", parameters)
    for name in given:
        if name in bound or (name in parameters and name not in listed):
            raise TypeError(f"{called.spec['name']} has no argument {name!r}.")
