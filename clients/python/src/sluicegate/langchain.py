"""A LangChain agent's tools behind the gate: `create_agent(model, tools, middleware=[Gate(chat, declarations)])`."""

import json
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from . import _adapter
from ._call import current_call
from ._conversation import Conversation
from ._formats import openai_tool
from ._tools import Declaration
from .protocol import ToolDefinition

__all__ = ["Gate"]

Response = ToolMessage | Command[Any]


class Gate(AgentMiddleware[Any, Any]):
    """Puts the agent's tools behind a conversation's gate, and adds `run_script` and the conversation's other tools.

    `declarations` says by name what each tool does. One that is left out is judged as strictly as any can be.
    List it last, so that scripts get only the tools that other middleware leaves to the model.
    """

    def __init__(self, chat: Conversation, declarations: _adapter.Declarations | None = None) -> None:
        self._chat, self._declarations = chat, declarations or {}
        self._own: dict[str, BaseTool] | None = None

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        others, offered = await self._adopt(request.tools)
        kept = [each for each in request.tools if not isinstance(each, BaseTool) or each.name in offered]
        return await handler(request.override(tools=[*map(openai_tool, others), *kept]))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Response]]
    ) -> Response:
        if self._own is None:
            # The graph was resumed at its tools, with no model call before.
            await self._adopt(request.runtime.tools)
        own, name, use_id = self._own or {}, request.tool_call["name"], request.tool_call["id"]
        assert use_id is not None
        direct: list[Response] = []

        async def run(called: str, given: dict[str, Any]) -> object:
            call_id = use_id if called == name else current_call().call_id
            call = ToolCall(name=called, args=given, id=call_id, type="tool_call")
            runtime = replace(request.runtime, tool_call_id=call_id)
            response = await handler(ToolCallRequest(call, own[called], request.state, runtime))
            if called == name:
                direct.append(response)
            elif not isinstance(response, ToolMessage):
                return f"{called} ran, but a script can't pass on its update to the agent's state. Call it directly."
            answer = _as_answer(response)
            return answer if self._declarations.get(called, {}).get("output") == "text" else _parsed(answer)

        result = await _adapter.handle(self._chat, use_id, name, request.tool_call["args"], own, run)
        if result.ok and direct and not isinstance(direct[0], ToolMessage):
            return direct[0]
        images = [{"type": "image", "base64": each.data, "mime_type": each.mime_type} for each in result.images]
        return ToolMessage(
            [{"type": "text", "text": result.text}, *images] if images else result.text,
            tool_call_id=use_id,
            name=name,
            status="success" if result.ok else "error",
            artifact=getattr(direct[0], "artifact", None) if direct else None,
        )

    async def _adopt(self, tools: Iterable[object]) -> tuple[list[ToolDefinition], set[str]]:
        # A tool that is a dict is run by the model's provider.
        own = {each.name: each for each in tools if isinstance(each, BaseTool)}
        declared = {name: _declaration(each) | self._declarations.get(name, {}) for name, each in own.items()}
        offer = await _adapter.adopt(self._chat, declared)
        self._own = own
        return offer


def _declaration(tool: BaseTool) -> Declaration:
    schema: Any = tool.tool_call_schema
    return Declaration(
        description=tool.description, input_schema=schema if isinstance(schema, dict) else schema.model_json_schema()
    )


def _as_answer(response: object) -> object:
    if not isinstance(response, ToolMessage):
        # The gate must read whatever a command's messages will show the model.
        return str(getattr(response, "update", response))
    if response.status == "error":
        raise RuntimeError(response.text)
    return response.content if isinstance(response.content, str) else [_as_block(each) for each in response.content]


def _parsed(answer: object) -> object:
    """LangChain has turned what the tool returned into text, and `undo` should get it back."""
    try:
        # `int` refuses NaN and Infinity, which aren't JSON.
        return json.loads(answer, parse_constant=int) if isinstance(answer, str) and answer[:1] in "[{" else answer
    except (ValueError, RecursionError):
        return answer


def _as_block(block: str | dict[str, Any]) -> object:
    if isinstance(block, dict) and block.get("type") == "image" and {"base64", "mime_type"} <= block.keys():
        return _adapter.image_block(block["base64"], block["mime_type"])
    return block
