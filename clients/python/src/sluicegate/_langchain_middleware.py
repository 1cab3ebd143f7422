"""What an agent's other middleware means for a script's calls: it sees each, or its tools are kept from scripts."""

import functools
import inspect
import traceback
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ModelCallLimitMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    TodoListMiddleware,
    ToolCallLimitMiddleware,
    ToolCallRequest,
)
from langchain_core.messages import ToolMessage
from langgraph.types import Command

Middleware = AgentMiddleware[Any, Any, Any]
Response = ToolMessage | Command[Any]
Handler = Callable[[ToolCallRequest], Awaitable[Response]]

# These neither take a tool away from the model nor judge its calls in the model's reply.
HARMLESS = (ModelCallLimitMiddleware, ModelFallbackMiddleware, ModelRetryMiddleware, PIIMiddleware, TodoListMiddleware)


@dataclass(frozen=True)
class Neighbours:
    """The middleware that is listed before the gate, and after it."""

    before: Sequence[Middleware]
    after: Sequence[Middleware]

    @classmethod
    def of(cls, gate: Middleware) -> "Neighbours | None":
        """LangChain tells no middleware of the others, so they are read from the `create_agent` that is under way."""
        for frame, _ in traceback.walk_stack(None):
            if frame.f_code is inspect.unwrap(create_agent).__code__ and gate in frame.f_locals["middleware"]:
                listed = list(frame.f_locals["middleware"])
                return cls(listed[: listed.index(gate)], listed[listed.index(gate) + 1 :])
        return None

    def around(self, handler: Handler, is_bare: bool = False) -> Handler:
        """`handler`, inside the middleware that has seen a script only as one call, or all of it if `is_bare`."""
        for each in reversed([*self.before, *self.after] if is_bare else self.before):
            if _has(each, "wrap_tool_call"):
                handler = functools.partial(_wrapped, each, handler)
        return handler

    def guards(self, tool: str) -> bool:
        """Whether some middleware may hold back a call of this tool, in a hook that a script's call doesn't pass."""
        may_hide = any(_has(each, "wrap_model_call") and type(each) not in HARMLESS for each in self.after)
        return may_hide or any(_may_judge(each, tool) for each in (*self.before, *self.after))


def _may_judge(middleware: Middleware, tool: str) -> bool:
    if isinstance(middleware, HumanInTheLoopMiddleware):
        return tool in middleware.interrupt_on
    if isinstance(middleware, ToolCallLimitMiddleware):
        return middleware.tool_name in (None, tool)
    return _has(middleware, "after_model") and type(middleware) not in HARMLESS


def _has(middleware: Middleware, hook: str) -> bool:
    return any(getattr(type(middleware), name) is not getattr(AgentMiddleware, name) for name in (hook, f"a{hook}"))


def _wrapped(middleware: Middleware, inner: Handler, request: ToolCallRequest) -> Awaitable[Response]:
    return middleware.awrap_tool_call(request, inner)
