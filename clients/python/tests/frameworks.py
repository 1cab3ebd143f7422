"""The same agent in each framework, on that framework's own mock model.

Each function runs an agent whose model makes `calls`, one in each step, as the user "ada". It gives the names of the
tools that the model was offered, and what the model was told of each call. With `calls=None` it only serves the
agent's tools, as after a restart. `options` go to the adapter.
"""

import base64
from dataclasses import dataclass, field

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool as langchain_tool
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel

import sluicegate.langchain
import sluicegate.openai_agents
import sluicegate.pydantic_ai

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABAQAAAAA3bvkkAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
CUSTOMERS = ["a@example.com", "b@example.com", "c@example.com"]


@dataclass
class Calendar:
    invited: list[tuple[str, str]] = field(default_factory=list)

    def invite(self, user, to):
        if to == "full@example.com":
            raise ValueError("That calendar is full.")
        self.invited.append((user, to))
        return {"index": len(self.invited) - 1}

    @property
    def declarations(self):
        return {
            "inbox": {"effect": "read", "untrusted": True},
            "photo": {"effect": "read"},
            "invite": {
                "effect": "send",
                "destinations": "/to",
                "undo": lambda _, made: self.invited.pop(made["index"]),
            },
        }


def inbox() -> list[dict[str, str]]:
    """Lists the emails."""
    return [{"from": each} for each in CUSTOMERS]


async def with_pydantic_ai(chat, calendar, calls, user="ada", **options):
    offered = []

    def model(messages, info):
        offered[:] = [each.name for each in info.function_tools]
        step = len(messages) // 2
        return ModelResponse([ToolCallPart(*calls[step], f"use-{step}") if step < len(calls) else TextPart("Done.")])

    agent = pydantic_ai.Agent(FunctionModel(model), deps_type=str, tools=[inbox])

    @agent.tool
    def invite(context: pydantic_ai.RunContext[str], to: str) -> dict[str, int]:
        return calendar.invite(context.deps, to)

    @agent.tool_plain
    def photo():
        return pydantic_ai.BinaryContent(base64.b64decode(PNG), media_type="image/png")

    gate = sluicegate.pydantic_ai.Gate(chat, calendar.declarations, **options)
    if calls is None:
        return await gate.serve(agent, deps=user)
    result = await agent.run("Go.", deps=user, capabilities=[gate])
    parts = [part for message in result.all_messages() for part in message.parts]
    return offered, [part.content for part in parts if isinstance(part, ToolReturnPart)]


async def with_openai_agents(chat, calendar, calls, user="ada", **options):
    @agents.function_tool
    def invite(context: agents.RunContextWrapper[str], to: str) -> dict[str, int]:
        return calendar.invite(context.context, to)

    @agents.function_tool
    def photo():
        return agents.ToolOutputImage(image_url=f"data:image/png;base64,{PNG}")

    steps = [[function_call(*call, call_id=f"use-{step}")] for step, call in enumerate(calls or [])]
    model = ScriptedModel([*steps, [assistant_message("Done.")]])
    agent = agents.Agent("Assistant", model=model, tools=[agents.function_tool(inbox), invite, photo])
    if calls is None:
        return await sluicegate.openai_agents.serve(agent, chat, calendar.declarations, context=user)
    gated = await sluicegate.openai_agents.gated(agent, chat, calendar.declarations, **options)
    await agents.Runner.run(gated, "Go.", context=user, run_config=agents.RunConfig(tracing_disabled=True))
    told = [item["output"] for item in model.last_call.input if item.get("type") == "function_call_output"]
    return [each.name for each in model.last_call.tools], told


async def with_langchain(chat, calendar, calls, user="ada", **options):
    offered = []

    class Model(FakeMessagesListChatModel):
        def bind_tools(self, tools, **_):
            offered[:] = [each["function"]["name"] if isinstance(each, dict) else each.name for each in tools]
            return self

    @langchain_tool
    def invite(to: str, runtime: ToolRuntime[str]) -> dict[str, int]:
        """Invites someone."""
        return calendar.invite(runtime.context, to)

    @langchain_tool
    def photo():
        """Takes a photo."""
        return [{"type": "image", "base64": PNG, "mime_type": "image/png"}]

    steps = [{"name": name, "args": args, "id": f"use-{step}"} for step, (name, args) in enumerate(calls or [])]
    model = Model(responses=[*(AIMessage("", tool_calls=[step]) for step in steps), AIMessage("Done.")])
    gate = sluicegate.langchain.Gate(chat, calendar.declarations, **options)
    agent = create_agent(model, [inbox, invite, photo], middleware=[gate])
    if calls is None:
        return await gate.serve([inbox, invite, photo], context=user)
    result = await agent.ainvoke({"messages": "Go."}, context=user)
    return offered, [each.content for each in result["messages"] if isinstance(each, ToolMessage)]
