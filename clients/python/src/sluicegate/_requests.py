"""The host's requests to this backend, over one connection."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Mapping
from contextvars import Context
from typing import Any
from weakref import WeakKeyDictionary

from pydantic_core import to_jsonable_python

from . import _trace
from ._call import Asker, Call, current
from ._errors import RetryAfter
from ._rpc import Message, Rpc, encode, log, spawn
from ._session import Session
from ._tools import Tool, arguments_for

TOOL_FAILED = -32000
NO_SUCH_METHOD = -32601
ERROR_CHARS = 100_000

Replier = Callable[[Rpc, str, Call, bytes], Awaitable[None]]


class Requests:
    """A reply goes to the connection that asked: on a later one, its id would name another request."""

    def __init__(self, sessions: Mapping[str, Session]) -> None:
        self._sessions = sessions
        self._running: set[Request] = set()
        self._kept_back: list[tuple[str, bytes]] | None = None
        """While the client closes: each reply that waits, after its call's id."""
        self._unanswered: WeakKeyDictionary[Rpc, set[str]] = WeakKeyDictionary()
        """The ids of the requests that were begun, and have no reply."""
        self._has_left = False

    def serve(self, message: Message, rpc: Rpc) -> None:
        if rpc.ended is not None or self._has_left:
            return
        method, params = message["method"], message.get("params", {})
        if method == "tool.cancel":
            for running in self._running:
                if running.call.call_id == params["callId"]:
                    running.cancel()
            # The host has stopped waiting for anything but this reply.
            for call_id, reply in self._kept_back or []:
                if call_id == params["callId"]:
                    spawn(rpc.write(reply))
        elif method == "script.repair":
            session = self._sessions.get(params["conversationId"])
            spawn(_repair(message, rpc, session), session.callers.of_call(params) if session else None)
        elif kind := KINDS.get(method):
            request = kind(rpc, message, self._sessions.get(params["conversationId"]), self._reply)
            self._running.add(request)
            self._unanswered.setdefault(rpc, set()).add(message["id"])
            request.task.add_done_callback(lambda _: self._running.discard(request))
        elif "id" in message:
            error = {"code": NO_SUCH_METHOD, "message": f"This client has no method {method}."}
            spawn(rpc.write(encode({"id": message["id"], "error": error})))

    def cancel_all(self) -> None:
        for running in self._running:
            running.cancel()

    async def finish(self, grace_seconds: float) -> list[bytes]:
        """Waits for the functions that are running, and gives the messages to send as the connection closes.

        Those are their replies, which would have brought more calls if they had gone sooner, and then word that nothing
        else was begun.
        """
        self._kept_back = []
        deadline = time.monotonic() + grace_seconds
        while self._running and (left := deadline - time.monotonic()) > 0:
            await asyncio.wait([each.task for each in self._running], timeout=left)
        self._has_left = True
        unanswered = [each for rpc, ids in self._unanswered.items() if rpc.ended is None for each in ids]
        leave = encode({"method": "backend.leave", "params": {"unanswered": unanswered}})
        return [*(reply for _, reply in self._kept_back), leave]

    async def _reply(self, rpc: Rpc, request_id: str, call: Call, reply: bytes) -> None:
        if self._kept_back is None or call.cancelled.is_set():
            await rpc.write(reply)
        else:
            self._kept_back.append((call.call_id, reply))
        self._unanswered[rpc].discard(request_id)


class Request:
    """One request about a call, under way."""

    def __init__(self, rpc: Rpc, message: Message, session: Session | None, reply: Replier) -> None:
        self._reply = reply
        self._rpc, self._id, self._params, self._session = rpc, message["id"], message["params"], session
        self._name: str = self._params.get("tool", "infer")
        self._tool = session.tool(self._name) if session else None
        ids = self._params["conversationId"], self._params["callId"]
        force = self._params.get("force", False)
        self.call = Call(*ids, traceparent=self._params.get("traceparent"), force=force, _asker=self._asker())
        self._interruptible = False
        self.task = spawn(self._serve(), self._context(session) if session else None)
        if session:
            session.running_functions.add(self.task)
            self.task.add_done_callback(session.running_functions.discard)

    def cancel(self) -> None:
        self.call.cancelled.set()
        if self._interruptible:
            self._interruptible = False
            self.task.cancel()

    async def _answer(self) -> object:
        raise NotImplementedError

    def _changes(self) -> bool:
        return self._tool is None or self._tool.spec.get("effect") != "read"

    def _asker(self) -> Asker | None:
        return None

    def _context(self, session: Session) -> Context:
        return session.callers.of_call(self._params)

    def _known_tool(self) -> Tool[..., Any]:
        if self._tool is None:
            raise LookupError(f"The backend no longer has {self._name}.")
        return self._tool

    async def _serve(self) -> None:
        current.set(self.call)
        _trace.join(self.call.traceparent)
        try:
            reply = encode({"id": self._id, "result": await self._answer()})
        except RetryAfter as limited:
            refusal = {"code": TOOL_FAILED, "message": str(limited)[:ERROR_CHARS]}
            reply = encode({"id": self._id, "error": {**refusal, "data": {"retryAfter": limited.seconds}}})
        except (Exception, asyncio.CancelledError) as error:
            # An interrupted change may have happened all the same. Left unanswered, it is recorded as uncertain.
            if self.call.cancelled.is_set() and self._changes():
                return
            failure = {"code": TOOL_FAILED, "message": str(error)[:ERROR_CHARS] or type(error).__name__}
            reply = encode({"id": self._id, "error": failure})
        await self._reply(self._rpc, self._id, self.call, reply)

    def _sendable(self, result: object) -> object:
        try:
            answer = to_jsonable_python(result)
            encode({"id": self._id, "result": answer}, self._session.max_message_bytes if self._session else None)
        except Exception as error:
            lost = f"{self._name} ran, but its answer can't be sent: {error}"
            # A change that is reported as failed would be made again. A read has nothing to show but its answer.
            if not self._changes():
                raise ValueError(lost) from error
            log.warning("%s", lost)
            return lost
        return answer

    async def _run(self, function: Callable[..., Any], /, *args: object, **kwargs: object) -> Any:
        # A thread can't be interrupted, so its real outcome is waited for.
        is_async = inspect.iscoroutinefunction(function)
        result = function(*args, **kwargs) if is_async else await asyncio.to_thread(function, *args, **kwargs)
        return await self._interruptibly(result) if inspect.isawaitable(result) else result

    async def _interruptibly(self, work: Awaitable[object]) -> object:
        self._interruptible = True
        if self.call.cancelled.is_set():
            self.cancel()
        try:
            return await work
        finally:
            self._interruptible = False


class Invoke(Request):
    async def _answer(self) -> object:
        called = self._known_tool()
        return self._sendable(await self._run(called.function, **arguments_for(called, self._params["input"])))

    def _asker(self) -> Asker:
        async def ask(text: str) -> bool:
            params = {"callId": self.call.call_id, "text": text}
            return (await self._rpc.request("tool.ask", params))["allowed"] is True

        return Asker(asyncio.get_running_loop(), ask)


class Inspect(Request):
    async def _answer(self) -> object:
        own = self._tool and self._tool._declared.get("inspect")
        general = self._session and self._session.inspect
        if not own and not general:
            raise LookupError(f"The backend no longer has a function that inspects {self._name}.")
        found = [await self._run(own, self._params["input"])] if own else []
        if general and (not own or super()._changes()):
            found.append(await self._run(general, self._params))
        return self._sendable(_combined([each for each in found if each is not None]))

    def _changes(self) -> bool:
        return False


class Undo(Request):
    async def _answer(self) -> object:
        declared, direction = self._known_tool()._declared, self._params["direction"]
        function = declared.get("redo") if direction == "redo" else declared.get("undo")
        if function is None:
            raise LookupError(f"{self._name} has no {direction} function.")
        result = await self._run(function, self._params["input"], self._params.get("output"))
        if direction == "redo" and isinstance(result, dict) and "output" in result:
            answer = self._sendable({"output": result["output"]})
            return answer if isinstance(answer, dict) else {"output": answer}
        return {}

    def _changes(self) -> bool:
        return True

    def _context(self, session: Session) -> Context:
        return session.callers.of_undo()


class Infer(Request):
    async def _answer(self) -> object:
        if not self._session or not self._session.model:
            raise LookupError("The backend has no model function. Give `model` to `open` in each process.")
        return self._sendable({"value": await self._run(self._session.model, self._params)})

    def _changes(self) -> bool:
        return False


KINDS: dict[str, type[Request]] = {
    "tool.invoke": Invoke,
    "tool.inspect": Inspect,
    "tool.undo": Undo,
    "model.infer": Infer,
}


def _combined(inspections: list[object]) -> dict[str, Any]:
    """Neither of two inspections takes anything from the other. The first one's summary and answer win."""
    combined: dict[str, Any] = {}
    for inspection in inspections:
        if not isinstance(inspection, Mapping):
            raise TypeError(f"An inspection must be a dict or None, not a {type(inspection).__name__}.")
        for key, value in inspection.items():
            earlier = combined.get(key)
            if earlier is None:
                combined[key] = value
            elif value is not None and key in COMBINE:
                combined[key] = COMBINE[key](earlier, value)
    # The host takes one role from an inspection, and a yes mustn't get by with only one of two.
    if len(roles := {each.get("role") for each in inspections if isinstance(each, Mapping)} - {None}) > 1:
        names = " and ".join(sorted(map(str, roles)))
        combined["refuse"] = combined.get("refuse") or f"Its inspections need two roles, {names}. Put one in a rule."
    return {key: value for key, value in combined.items() if value is not None}


COMBINE: dict[str, Callable[[Any, Any], object]] = {
    "destinations": lambda first, second: first + second,
    "amount": max,
    "ask": "{} {}".format,
    "refuse": "{} {}".format,
}


async def _repair(request: Message, rpc: Rpc, session: Session | None) -> None:
    try:
        script = await session.repair(request["params"]) if session and session.repair else None
    except Exception:
        log.exception("A repair function failed.")
        script = None
    await rpc.write(encode({"id": request["id"], "result": {"script": script} if isinstance(script, str) else {}}))
