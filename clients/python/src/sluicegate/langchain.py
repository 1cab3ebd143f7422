"""A LangChain agent's tools behind the gate: `create_agent(model, tools, middleware=[Gate(chat, declarations)])`."""

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, Tool
from langchain_core.utils.function_calling import convert_to_openai_function
from langgraph.config import get_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.errors import GraphBubbleUp
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.types import Command

from . import _adapter
from ._call import current_call
from ._conversation import Conversation
from ._formats import openai_tool
from ._langchain_middleware import Handler, Neighbours, Response
from ._session import Model
from ._tools import Declaration
from .protocol import ToolDefinition

__all__ = ["Gate", "infer_with"]

# In the metadata of the model's reply: the agent's tools that its middleware had left. A checkpoint keeps it.
OFFERED = "sluicegate_tools"


class Gate(AgentMiddleware[Any, Any]):
    """Puts the agent's tools behind a conversation's gate, and adds `run_script` and the conversation's other tools.

    `declarations` says by name what each tool does. One that is left out is judged as strictly as any can be.
    Once a question has waited `detach_after` seconds, the model is told so, and the job goes on without the agent.
    List it last: middleware after it that could hide a tool from the model keeps every tool from scripts.
    """

    def __init__(
        self, chat: Conversation, declarations: _adapter.Declarations | None = None, *, detach_after: int | None = None
    ) -> None:
        self._detach_after = detach_after
        self._chat = chat
        self._declarations = declarations or {}
        self._own: dict[str, BaseTool] = {}
        self._neighbours: Neighbours | None = None

    @property
    def tools(self) -> Sequence[BaseTool]:  # type: ignore[override]
        """None. `create_agent` asks for them, which is when the agent's other middleware can be found."""
        if found := Neighbours.of(self):
            if self._neighbours not in (None, found):
                raise ValueError("This Gate is in an agent with other middleware already. Make one for each agent.")
            self._neighbours = found
        return ()

    async def serve(
        self,
        tools: Sequence[BaseTool | Callable[..., Any]],
        *,
        context: object = None,
        store: BaseStore | None = None,
        config: RunnableConfig | None = None,
    ) -> None:
        """Serves the agent's tools to the jobs that waited through a restart of this process. They get no state."""
        if self._neighbours is None:
            raise ValueError("Give this Gate to create_agent first, so that it knows the agent's other middleware.")
        own = ToolNode(tools).tools_by_name.values()
        self._serve(own, {"messages": []}, Runtime(context=context, store=store), config or {})
        await self._adopt(own)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        self._serve(request.tools, request.state, request.runtime, get_config())
        others, offered = await self._adopt(request.tools)
        kept = [each for each in request.tools if not isinstance(each, BaseTool) or each.name in offered]
        response = await handler(request.override(tools=[*map(openai_tool, others), *kept]))
        for message in response.result:
            if isinstance(message, AIMessage) and message.tool_calls:
                message.response_metadata[OFFERED] = [each.name for each in request.tools if isinstance(each, BaseTool)]
        return response

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Response:
        name = request.tool_call["name"]
        use_id = request.tool_call["id"]
        assert use_id is not None
        wanted = {name, *_offered_with(use_id, request.state["messages"])}
        # The graph may have been resumed at its tools, with no model call before.
        if new := [each for each in request.runtime.tools if each.name in wanted and each.name not in self._own]:
            runtime = Runtime(context=request.runtime.context, store=request.runtime.store)
            self._serve(new, request.state, runtime, request.runtime.config)
            await self._adopt(new)
        own = {each.name: each for each in self._own.values() if each.name in wanted}
        direct: list[Response] = []

        async def run(called: str, given: dict[str, Any]) -> object:
            call_id = use_id if called == name else current_call().call_id
            call = ToolCall(name=called, args=given, id=call_id, type="tool_call")
            runtime = replace(request.runtime, tool_call_id=call_id)
            execute = self._neighbours.around(handler) if self._neighbours and called != name else handler
            try:
                response = await execute(ToolCallRequest(call, own[called], request.state, runtime))
            except GraphBubbleUp as signal:
                if called == name:
                    raise _adapter.Paused from signal
                raise RuntimeError(f"{called} interrupts the agent, which a script can't. Call it directly.") from None
            if called == name:
                direct.append(response)
            elif not isinstance(response, ToolMessage):
                return f"{called} ran, but a script can't pass on its update to the agent's state. Call it directly."
            return self._answer(called, response)

        names = {*own, *(each["name"] for each in self._chat.definitions)}
        withheld = list(filter(self._is_withheld, names))
        try:
            result = await _adapter.handle(
                self._chat, use_id, name, request.tool_call["args"], own, run, withheld, self._detach_after
            )
        except _adapter.Paused as paused:
            raise paused.__cause__ or paused from None
        if result.ok and direct and not isinstance(direct[0], ToolMessage):
            return _corrected(direct[0], result.correction)
        images = [{"type": "image", "base64": each.data, "mime_type": each.mime_type} for each in result.images]
        return ToolMessage(
            [{"type": "text", "text": result.text}, *images] if images else result.text,
            tool_call_id=use_id,
            name=name,
            status="success" if result.ok else "error",
            artifact=getattr(direct[0], "artifact", None) if direct else None,
        )

    def _serve(
        self, tools: Iterable[object], state: Mapping[str, Any], runtime: Runtime[Any], config: RunnableConfig
    ) -> None:
        own = {each.name: each for each in tools if isinstance(each, BaseTool)}
        # LangGraph's own keys belong to a step that will be over.
        settings = {key: value for key, value in config.get("configurable", {}).items() if not key.startswith("__")}

        async def run(called: str, given: dict[str, Any]) -> object:
            call = ToolCall(name=called, args=given, id=current_call().call_id, type="tool_call")
            responses: list[Response] = []

            async def execute(request: ToolCallRequest, handler: Handler) -> Response:
                wrapped = self._neighbours.around(handler, is_bare=True) if self._neighbours else handler
                responses.append(await wrapped(request))
                return responses[0]

            calling = {**state, "messages": [*state["messages"], AIMessage("", tool_calls=[call])]}
            node = ToolNode([own[called]], awrap_tool_call=execute, handle_tool_errors=False)
            await node.ainvoke(calling, {"configurable": settings}, runtime=runtime)
            return self._answer(called, responses[0])

        _adapter.serve(self._chat, own, run)

    def _answer(self, name: str, response: Response) -> object:
        answer = _as_answer(response)
        return answer if self._declarations.get(name, {}).get("output") == "text" else _parsed(answer)

    def _is_withheld(self, name: str) -> bool:
        is_guarded = self._neighbours is None or self._neighbours.guards(name)
        return is_guarded and not self._declarations.get(name, {}).get("scriptable")

    async def _adopt(self, tools: Iterable[object]) -> tuple[list[ToolDefinition], set[str]]:
        # A tool that is a dict is run by the model's provider.
        own = {each.name: each for each in tools if isinstance(each, BaseTool)}
        _adapter.check_names(self._declarations, own)
        declared = {name: _declaration(each) | self._declarations.get(name, {}) for name, each in own.items()}
        for name in filter(self._is_withheld, own):
            declared[name]["scriptable"] = False
        offer = await _adapter.adopt(self._chat, declared)
        self._own |= own
        return offer


def infer_with(model: BaseChatModel) -> Model:
    """The `model` of `open`, from the chat model that `create_agent` is given. It gets no tools and no history."""
    if not isinstance(model, BaseChatModel):
        raise TypeError("infer_with needs a chat model with no tools bound, such as init_chat_model gives.")

    async def ask(prompt: str) -> str:
        # Without the tag, the agent's stream of messages would carry the answer as the assistant's own words.
        return str((await model.ainvoke(prompt, {"tags": [TAG_NOSTREAM]})).text)

    return _adapter.model_function(ask)


def _offered_with(use_id: str, messages: Sequence[object]) -> list[str]:
    for message in reversed(messages):
        if isinstance(message, AIMessage) and any(call["id"] == use_id for call in message.tool_calls):
            return list(message.response_metadata.get(OFFERED, []))
    return []


def _corrected(command: Command[Any], correction: str | None) -> Command[Any]:
    """A tool's command, whose message also tells the model what the person changed."""
    if correction and isinstance(command.update, dict):
        for message in command.update.get("messages", []):
            if isinstance(message, ToolMessage):
                content = message.content
                message.content = f"{correction}\n\n{content}" if isinstance(content, str) else [correction, *content]
    return command


def _declaration(tool: BaseTool) -> Declaration:
    # The model is told that a plain tool takes `__arg1`, which its own schema doesn't say.
    is_plain = isinstance(tool, Tool) and not tool.args_schema
    schema: Any = convert_to_openai_function(tool)["parameters"] if is_plain else tool.tool_call_schema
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
