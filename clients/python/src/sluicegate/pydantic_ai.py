"""A Pydantic AI agent's tools behind the gate: `agent.run(prompt, capabilities=[Gate(chat, declarations)])`."""

import base64
from dataclasses import dataclass, field
from typing import Any

from pydantic import ValidationError
from pydantic_ai import BinaryContent, RunContext, ToolDefinition, ToolDenied, ToolReturn
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ApprovalRequired, ToolFailed
from pydantic_ai.messages import ToolCallPart
from pydantic_ai.tool_manager import ToolManager
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_core import SchemaValidator, core_schema

from . import _adapter
from ._call import current_call
from ._conversation import Conversation
from ._schemas import describe
from ._tools import Declaration

__all__ = ["Gate"]

# The gate must judge the model's own JSON. A tool's validator runs afterwards.
AS_GIVEN = SchemaValidator(core_schema.dict_schema())


@dataclass
class Gate(AbstractCapability[Any]):
    """Puts the agent's tools behind a conversation's gate, and adds `run_script` and the conversation's other tools.

    `declarations` says by name what each tool does. One that is left out is judged as strictly as any can be.
    """

    chat: Conversation
    declarations: _adapter.Declarations = field(default_factory=dict)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _GatedToolset(toolset, self)


@dataclass(kw_only=True)
class _GatedTool(ToolsetTool[Any]):
    originals: dict[str, ToolsetTool[Any]]
    """The agent's tools in this step."""


@dataclass
class _GatedToolset(WrapperToolset[Any]):
    gate: Gate

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await self.wrapped.get_tools(ctx)
        # An external tool is run by someone else, after the agent's run has ended.
        own = {name: each for name, each in tools.items() if each.tool_def.kind != "external"}
        declared = {name: self._declaration(each.tool_def) for name, each in own.items()}
        others, offered = await _adapter.adopt(self.gate.chat, declared)
        definitions = [
            ToolDefinition(
                name=each["name"],
                description=each["description"],
                parameters_json_schema=each["inputSchema"],
                strict=False,
            )
            for each in others
        ]
        gated = {
            each.name: _GatedTool(
                toolset=self,
                tool_def=each,
                max_retries=own[each.name].max_retries if each.name in own else ctx.max_retries,
                args_validator=AS_GIVEN,
                originals=own,
            )
            for each in [*definitions, *(each.tool_def for name, each in own.items() if name in offered)]
        }
        return {name: each for name, each in tools.items() if name not in own} | gated

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if not isinstance(tool, _GatedTool):
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        use_id, is_direct = ctx.tool_call_id, name in tool.originals
        assert use_id is not None
        # The agent's hooks have seen a direct call already, but not a script's calls.
        hooks = None if is_direct or ctx.tool_manager is None else ctx.tool_manager.root_capability
        manager = ToolManager(self.wrapped, root_capability=hooks, ctx=ctx, tools=tool.originals)

        async def run(called: str, given: dict[str, Any]) -> object:
            call = ToolCallPart(called, given, use_id if is_direct else current_call().call_id)
            return _as_answer(await _run(manager, call, approved=is_direct and ctx.tool_call_approved))

        result = await _adapter.handle(self.gate.chat, use_id, name, tool_args, tool.originals, run)
        if not result.ok:
            raise ToolFailed(result.text)
        images = [BinaryContent(base64.b64decode(each.data), media_type=each.mime_type) for each in result.images]
        return [result.text, *images] if images else result.text

    def _declaration(self, definition: ToolDefinition) -> Declaration:
        derived = Declaration(description=definition.description, input_schema=definition.parameters_json_schema)
        if definition.return_schema and definition.return_schema.get("type") != "string":
            derived["output_schema"] = definition.return_schema
        return derived | self.gate.declarations.get(definition.name, {})


async def _run(manager: ToolManager[Any], call: ToolCallPart, approved: bool) -> object:
    try:
        result = await manager.handle_call(call, approved=approved, wrap_validation_errors=False)
    except ValidationError as error:
        raise ValueError(describe(error)) from error
    except ApprovalRequired:
        if approved or not await current_call().ask(f"{call.tool_name} needs your approval."):
            raise PermissionError(f"{call.tool_name} wasn't approved.") from None
        return await _run(manager, call, approved=True)
    if isinstance(result, ToolDenied):
        raise PermissionError(result.message)
    return result


def _as_answer(result: object) -> object:
    if isinstance(result, ToolReturn):
        more = [result.content] if isinstance(result.content, str) else list(result.content or [])
        return _as_answer([result.return_value, *more] if more else result.return_value)
    if isinstance(result, BinaryContent) and result.is_image:
        return _adapter.image_block(result.data, result.media_type)
    return [_as_answer(each) for each in result] if isinstance(result, list) else result
