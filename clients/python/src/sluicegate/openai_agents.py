"""An OpenAI Agents SDK agent's tools behind the gate: `Runner.run(await gated(agent, chat, declarations), prompt)`."""

import copy
import json
import re
from typing import Any, TypeVar

from agents import Agent, FunctionTool, RunConfig, RunContextWrapper, Runner, ToolOutputImage, ToolOutputText
from agents.agent_tool_state import drop_agent_tool_run_result, get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.tool import (
    invoke_function_tool,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext
from openai.types.responses import ResponseFunctionToolCall

from . import _adapter
from ._call import current_call
from ._conversation import Conversation
from ._errors import RetryAfter
from ._session import Model
from ._tools import Declaration

__all__ = ["gated", "infer_with", "serve"]

C = TypeVar("C")


async def gated(
    agent: Agent[C],
    chat: Conversation,
    declarations: _adapter.Declarations | None = None,
    *,
    detach_after: int | None = None,
) -> Agent[C]:
    """A copy of the agent with its tools behind a conversation's gate, `run_script` and the conversation's other tools.

    `declarations` says by name what each tool does. One that is left out is judged as strictly as any can be.
    Once a question has waited `detach_after` seconds, the model is told so, and the job goes on without the agent.
    """
    declarations = declarations or {}
    own = _function_tools(agent)
    if unknown := declarations.keys() - own.keys():
        raise ValueError(f"{agent.name} has no tool named {', '.join(sorted(unknown))}. It has {', '.join(own)}.")

    def through_gate(name: str) -> Any:
        async def invoke(context: ToolContext[Any], arguments: str) -> object:
            async def run(called: str, given: dict[str, Any]) -> object:
                return _as_answer(await _run(own[called], context, given))

            try:
                # The agent may have been changed since it was gated, as by `clone(tools=...)`.
                kept = {each.name for each in getattr(context.agent, "tools", tools)}
                withheld = {each.name for each in tools} - kept
                result = await _adapter.handle(
                    chat, context.tool_call_id, name, arguments, own, run, withheld, detach_after
                )
            except _adapter.Paused:
                # The SDK has the nested run's interruptions, and makes no use of this.
                return ""
            images = [ToolOutputImage(image_url=each.url) for each in result.images]
            return [ToolOutputText(text=result.text), *images] if images else result.text

        return invoke

    def serve_with(run: RunContextWrapper[Any], _: object) -> bool:
        _serve(chat, own, run.context)
        return True

    declared = {name: _declaration(each) | declarations.get(name, {}) for name, each in own.items()}
    others, offered = await _adapter.adopt(chat, declared)
    tools = [
        FunctionTool(each["name"], each["description"], each["inputSchema"], through_gate(each["name"]), False)
        for each in others
    ]
    # The SDK asks this at each step, which is the first sight of the run's context.
    tools[0].is_enabled = serve_with
    for name in filter(offered.__contains__, own):
        outer = copy.copy(own[name])
        # The timeout is the inner call's, so that it leaves out the wait for the person. The model gets text.
        outer.on_invoke_tool, outer.timeout_seconds, outer.output_json_schema = through_gate(name), None, None
        outer._output_type_adapter = None
        tools.append(outer)
    return agent.clone(tools=tools)


async def serve(
    agent: Agent[C], chat: Conversation, declarations: _adapter.Declarations | None = None, *, context: C | None = None
) -> None:
    """Serves the agent's tools to the jobs that waited through a restart of this process. Pass it ungated."""
    _serve(chat, _function_tools(agent), context)
    await gated(agent, chat, declarations)


def infer_with(agent: Agent[Any], *, run_config: RunConfig | None = None) -> Model:
    """The `model` of `open`, from an agent's model. It gets none of the agent's tools, instructions or settings."""
    bare: Agent[None] = Agent("infer", model=agent.model)

    async def ask(prompt: str) -> str:
        return str((await Runner.run(bare, prompt, run_config=run_config)).final_output)

    return _adapter.model_function(ask)


def _serve(chat: Conversation, own: dict[str, FunctionTool], context: object) -> None:
    async def run(called: str, given: dict[str, Any]) -> object:
        outer = ToolContext(context, tool_name="run_script", tool_call_id=current_call().call_id, tool_arguments="{}")
        return _as_answer(await _run(own[called], outer, given))

    _adapter.serve(chat, own, run)


def _function_tools(agent: Agent[Any]) -> dict[str, FunctionTool]:
    if outside := [each.name for each in (*agent.tools, *agent.mcp_servers) if not isinstance(each, FunctionTool)]:
        raise TypeError(
            f"The gate can't see the calls of {', '.join(outside)}. Give MCP servers to Sluicegate's configuration. "
            "Add a hosted tool to the gated agent afterwards, and report what it reads with chat.taint."
        )
    own = {each.name: each for each in agent.tools if isinstance(each, FunctionTool)}
    if len(own) < len(agent.tools):
        raise ValueError(f"Two tools of {agent.name} have the same name. Rename one.")
    return own


def _declaration(tool: FunctionTool) -> Declaration:
    declared = Declaration(description=tool.description, input_schema=tool.params_json_schema)
    if tool.output_json_schema:
        declared["output_schema"] = tool.output_json_schema
    # The SDK makes these checks only of the model's own calls, so a script would get round them.
    has_guardrails = tool.tool_input_guardrails or tool.tool_output_guardrails
    is_direct_only = tool.allowed_callers is not None and "programmatic" not in tool.allowed_callers
    if tool.needs_approval or has_guardrails or tool.is_enabled is not True or is_direct_only:
        declared["scriptable"] = False
    return declared


async def _run(tool: FunctionTool, outer: ToolContext[Any], given: dict[str, Any]) -> object:
    arguments = json.dumps(given)
    is_direct = outer.tool_name == tool.name
    call_id = outer.tool_call_id if is_direct else current_call().call_id
    # An agent that is a tool keeps its interrupted run under this object.
    call = outer.tool_call if is_direct else None
    call = call or ResponseFunctionToolCall(type="function_call", call_id=call_id, name=tool.name, arguments=arguments)
    context = ToolContext.from_agent_context(outer, call_id, call, tool_name=tool.name, tool_arguments=arguments)
    # By default the SDK turns a failure into an ordinary answer, and the gate would record a change as made.
    raising = set_function_tool_failure_error_function(copy.copy(tool), None)
    raising.timeout_behavior = "raise_exception"
    try:
        result = await invoke_function_tool(function_tool=raising, context=context, arguments=arguments)
    except RetryAfter:
        raise
    except Exception as error:
        told = await maybe_invoke_function_tool_failure_error_function(function_tool=tool, context=context, error=error)
        raise RuntimeError(told or f"{tool.name} failed.") from error
    scope = get_agent_tool_state_scope(context)
    nested = peek_agent_tool_run_result(call, scope_id=scope)
    if nested is None or not nested.interruptions:
        return result
    if is_direct:
        raise _adapter.Paused
    drop_agent_tool_run_result(call, scope_id=scope)
    raise RuntimeError(f"{tool.name} stopped for an approval, which a script can't wait for. Call it directly.")


def _as_answer(result: object) -> object:
    if isinstance(result, ToolOutputText):
        return result.text
    if isinstance(result, ToolOutputImage) and (url := re.fullmatch("data:(.+?);base64,(.+)", result.image_url or "")):
        return _adapter.image_block(url[2], url[1])
    return [_as_answer(each) for each in result] if isinstance(result, list) else result
