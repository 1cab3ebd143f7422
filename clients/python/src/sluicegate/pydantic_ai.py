"""A Pydantic AI agent's tools behind the gate: `agent.run(prompt, capabilities=[Gate(chat, declarations)])`."""

import asyncio
import base64
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from pydantic import ValidationError
from pydantic_ai import BinaryContent, RunContext, ToolDefinition, ToolDenied, ToolReturn
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import ApprovalRequired, ToolFailed
from pydantic_ai.messages import ModelRequest, ToolCallPart
from pydantic_ai.models import Model, ModelRequestContext
from pydantic_ai.tool_manager import ToolManager
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_core import SchemaValidator, core_schema

from . import _adapter, _session
from ._call import current_call
from ._conversation import Conversation
from ._schemas import describe
from ._tools import Declaration

__all__ = ["Gate", "infer_with"]

# The gate must judge the model's own JSON. A tool's validator runs afterwards.
AS_GIVEN = SchemaValidator(core_schema.dict_schema())
# Keys of a definition's metadata, which outlasts a wrapper that renames the tool: its name at the gate, and whether
# the host has left it to scripts.
NAME = "sluicegate_name"
HIDDEN = "sluicegate_hidden"

# The agent's run and the id of a script's call that the gate has allowed, on its way through the agent's wrappers.
_allowed: ContextVar[tuple[str | None, str]] = ContextVar("sluicegate.allowed")


@dataclass
class Gate(AbstractCapability[Any]):
    """Puts the agent's tools behind a conversation's gate, and adds `run_script` and the conversation's other tools.

    `declarations` says by name what each tool does. One that is left out is judged as strictly as any can be.
    Once a question has waited `detach_after` seconds, the model is told so, and the job goes on without the agent.
    """

    chat: Conversation
    declarations: _adapter.Declarations = field(default_factory=dict)
    detach_after: int | None = None

    async def serve(self, agent: AbstractAgent[Any, Any], **options: Any) -> None:
        """Serves the agent's tools to the jobs that waited through a restart of this process.

        It begins a run with `options`, such as `deps`, and ends it before the model is asked.
        """
        listed = list(options.pop("capabilities", None) or [])
        known = list(listed)
        agent.root_capability.apply(known.append)
        gate = [] if any(each is self for each in known) else [self]
        with contextlib.suppress(_Served):
            await agent.run("", capabilities=[*listed, *gate, _EndRun()], **options)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _GatedToolset(toolset, self)

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Hides the tools that are left to scripts. Until now they were listed, for the agent's filters to judge."""
        _Script(ctx).serve(self.chat)
        parameters = request_context.model_request_parameters
        shown = [each for each in parameters.function_tools if not (each.metadata or {}).get(HIDDEN)]
        return replace(request_context, model_request_parameters=replace(parameters, function_tools=shown))


def infer_with(source: AbstractAgent[Any, Any] | Model | str) -> _session.Model:
    """The `model` of `open`, from a model or an agent's. It gets none of the agent's tools, instructions or history."""
    model = source.model if isinstance(source, AbstractAgent) else source
    if not isinstance(model, Model | str):
        raise TypeError("infer_with needs a model, or an agent that was made with one.")

    async def ask(prompt: str) -> str:
        return (await model_request(model, [ModelRequest.user_text_prompt(prompt)])).text or ""

    return _adapter.model_function(ask)


class _Served(Exception):
    """Ends a run that was begun only for its tools."""


class _EndRun(AbstractCapability[Any]):
    async def prepare_model_request(self, ctx: RunContext[Any], request_context: ModelRequestContext) -> NoReturn:
        raise _Served


@dataclass(kw_only=True)
class _GatedTool(ToolsetTool[Any]):
    originals: dict[str, ToolsetTool[Any]]
    """The agent's tools in this step."""
    names: list[str]
    """Theirs, and those of the conversation's other tools."""


@dataclass
class _GatedToolset(WrapperToolset[Any]):
    gate: Gate

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await self.wrapped.get_tools(ctx)
        # An external tool is run by someone else, after the agent's run has ended.
        own = {name: each for name, each in tools.items() if each.tool_def.kind != "external"}
        _adapter.check_names(self.gate.declarations, own)
        declared = {name: self._declaration(each.tool_def) for name, each in own.items()}
        others, offered = await _adapter.adopt(self.gate.chat, declared)
        # A script may call a tool that has to run alone.
        has_sequential = any(each.tool_def.sequential for each in own.values())
        definitions = [
            ToolDefinition(
                name=each["name"],
                description=each["description"],
                parameters_json_schema=each["inputSchema"],
                strict=False,
                sequential=has_sequential and each["name"] == "run_script",
                metadata={NAME: each["name"]},
            )
            for each in others
        ]
        for name, each in own.items():
            metadata = {**(each.tool_def.metadata or {}), NAME: name, HIDDEN: name not in offered}
            definitions.append(replace(each.tool_def, metadata=metadata))
        names = [each.name for each in definitions]
        gated = {
            each.name: _GatedTool(
                toolset=self,
                tool_def=each,
                max_retries=own[each.name].max_retries if each.name in own else ctx.max_retries,
                args_validator=AS_GIVEN,
                originals=own,
                names=names,
            )
            for each in definitions
        }
        return {name: each for name, each in tools.items() if name not in own} | gated

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if not isinstance(tool, _GatedTool):
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        use_id = ctx.tool_call_id
        assert use_id is not None
        if name in tool.originals and _allowed.get(None) == (ctx.run_id, use_id):
            return await self._execute(ToolCallPart(name, tool_args, use_id), ctx, tool, ctx.tool_call_approved)
        script = _Script(ctx)
        # A run that is resumed at its tools has made no request of the model.
        script.serve(self.gate.chat)

        async def run(called: str, given: dict[str, Any]) -> object:
            if called != name:
                return await script.call(called, given)
            call = ToolCallPart(name, given, use_id)
            return await _answer(name, lambda yes: self._execute(call, ctx, tool, yes), ctx.tool_call_approved)

        withheld = set(tool.names) - script.reachable.keys()
        result = await _adapter.handle(
            self.gate.chat, use_id, name, tool_args, tool.originals, run, withheld, self.gate.detach_after
        )
        if not result.ok:
            raise ToolFailed(result.text)
        images = [BinaryContent(base64.b64decode(each.data), media_type=each.mime_type) for each in result.images]
        return [result.text, *images] if images else result.text

    async def _execute(self, call: ToolCallPart, ctx: RunContext[Any], tool: _GatedTool, approved: bool) -> object:
        """Validates a call and runs its tool. The agent's own manager has run the hooks, and counts it."""
        manager = ToolManager(self.wrapped, ctx=ctx, tools=tool.originals)
        valid = await manager.validate_tool_call(
            call, approved=approved, metadata=ctx.tool_call_metadata, wrap_validation_errors=False
        )
        if valid.deferral:
            raise valid.deferral
        assert valid.tool is not None and valid.validated_args is not None
        inner = replace(valid.ctx, tool_manager=ctx.tool_manager)
        return await self.wrapped.call_tool(call.tool_name, valid.validated_args, inner, valid.tool)

    def _declaration(self, definition: ToolDefinition) -> Declaration:
        derived = Declaration(description=definition.description, input_schema=definition.parameters_json_schema)
        if definition.return_schema and definition.return_schema.get("type") != "string":
            derived["output_schema"] = definition.return_schema
        return derived | self.gate.declarations.get(definition.name, {})


class _Script:
    """Makes a script's calls as the agent makes its model's: from the top, through every wrapper and hook."""

    def __init__(self, ctx: RunContext[Any]) -> None:
        assert ctx.tool_manager is not None
        self._ctx = ctx
        self._manager = ctx.tool_manager
        available = (each for each in self._manager.tool_defs if ctx.is_tool_available(each))
        self.reachable = {each.metadata[NAME]: each for each in available if each.metadata and NAME in each.metadata}
        """The tools that the agent's filters have left, by their names at the gate."""
        self._running = 0
        self._idle = asyncio.Event()
        self._starting = asyncio.Lock()

    def serve(self, chat: Conversation) -> None:
        _adapter.serve(chat, self.reachable, self.call)

    async def call(self, name: str, given: dict[str, Any]) -> object:
        definition = self.reachable[name]
        call = ToolCallPart(definition.name, given, current_call().call_id)
        # Each call is served in a context of its own.
        _allowed.set((self._ctx.run_id, call.tool_call_id))
        async with self._turn(definition):
            if self._ctx.usage_limits:
                # A call is counted once it has ended, and so is the script itself.
                calls = self._ctx.usage.tool_calls + self._running + 1
                self._ctx.usage_limits.check_before_tool_call(replace(self._ctx.usage, tool_calls=calls))
            return await _answer(
                name, lambda yes: self._manager.handle_call(call, approved=yes, wrap_validation_errors=False), False
            )

    @contextlib.asynccontextmanager
    async def _turn(self, definition: ToolDefinition) -> AsyncIterator[None]:
        # Under a limit on tools at once, the script has one place, which its calls share.
        is_limited = getattr(self._manager, "_tool_concurrency_limiter", None) is not None
        is_alone = definition.sequential or is_limited or self._manager.get_parallel_execution_mode() == "sequential"
        async with contextlib.AsyncExitStack() as others_wait:
            await others_wait.enter_async_context(self._starting)
            if not is_alone:
                await others_wait.aclose()
            elif self._running:
                await self._idle.wait()
            self._running += 1
            self._idle.clear()
            try:
                yield
            finally:
                self._running -= 1
                if not self._running:
                    self._idle.set()


async def _answer(name: str, attempt: Callable[[bool], Awaitable[object]], approved: bool) -> object:
    """Attempts a call, and if that needs approval, asks the person and attempts it as approved."""
    try:
        result = await attempt(approved)
    except ValidationError as error:
        raise ValueError(describe(error)) from error
    except ApprovalRequired:
        if approved or not await current_call().ask(f"{name} needs your approval."):
            raise PermissionError(f"{name} wasn't approved.") from None
        return await _answer(name, attempt, True)
    if isinstance(result, ToolDenied):
        raise PermissionError(result.message)
    return _as_answer(result)


def _as_answer(result: object) -> object:
    if isinstance(result, ToolReturn):
        more = [result.content] if isinstance(result.content, str) else list(result.content or [])
        return _as_answer([result.return_value, *more] if more else result.return_value)
    if isinstance(result, BinaryContent) and result.is_image:
        return _adapter.image_block(result.data, result.media_type)
    return [_as_answer(each) for each in result] if isinstance(result, list) else result
