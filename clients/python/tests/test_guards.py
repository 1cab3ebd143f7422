"""A framework's own guards hold in scripts, and what pauses an agent without the gate pauses it with the gate."""

import asyncio

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from backend import answering
from langchain.agents import create_agent
from langchain.agents import middleware as lc
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool, Tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

import sluicegate.langchain
import sluicegate.pydantic_ai
from sluicegate import tool
from sluicegate.openai_agents import gated

READS = {name: {"effect": "read"} for name in ("salaries", "menu")}
THREAD = {"configurable": {"thread_id": "1"}}
UNTRACED = agents.RunConfig(tracing_disabled=True)


def script(text):
    return "run_script", {"title": "Test", "script": text}


TRY_ALL = script("for (const name of ['own', 'salaries', 'menu']) await tools[name]({}).catch(() => {})")


@pytest.fixture
def ran():
    return []


@pytest.fixture
async def chat(started, ran):
    """Has one tool of its own. Each agent adds `salaries` and `menu`."""
    return await started.open("c", tools=[tool(name="own", effect="read")(lambda: ran.append("own"))])


def noting(ran, name):
    return lambda: ran.append(name)


async def run_pydantic_ai(chat, tools, call, wrap=lambda _: None, **options):
    class Guard(AbstractCapability):
        def get_wrapper_toolset(self, toolset):
            return wrap(toolset)

    replies = iter([ToolCallPart(*call), TextPart("Done.")])
    agent = pydantic_ai.Agent(
        FunctionModel(lambda *_: ModelResponse([next(replies)])), tools=tools, capabilities=[Guard()]
    )
    declarations = {each.name: {"effect": "read"} for each in tools}
    return await agent.run("Go.", capabilities=[sluicegate.pydantic_ai.Gate(chat, declarations)], **options)


def pydantic_tools(ran):
    return [pydantic_ai.Tool(noting(ran, name), name=name) for name in READS]


@pytest.mark.parametrize("crowd", [0, 130], ids=["offered", "left to scripts"])
async def test_pydantic_ais_filter_holds(chat, ran, crowd):
    tools = [*pydantic_tools(ran), *(pydantic_ai.Tool(lambda: 1, name=f"t{n}") for n in range(crowd))]
    await run_pydantic_ai(chat, tools, TRY_ALL, lambda it: it.filtered(lambda _, tool: tool.name != "salaries"))
    assert ran == ["own", "menu"]


async def test_pydantic_ais_filter_holds_for_the_conversations_tools_and_under_another_name(chat, ran):
    def wrap(toolset):
        return toolset.prefixed("hr").filtered(lambda _, tool: tool.name not in ("hr_own", "hr_salaries"))

    await run_pydantic_ai(chat, pydantic_tools(ran), ("hr_run_script", TRY_ALL[1]), wrap)
    assert ran == ["menu"]


@pytest.mark.parametrize("decision", ["allow", "deny"])
async def test_pydantic_ais_approval_wrapper_asks_the_person(chat, ran, decision):
    def wrap(toolset):
        return toolset.approval_required(lambda _, tool, __: tool.name == "salaries")

    asked = answering(chat, decision)
    await run_pydantic_ai(chat, pydantic_tools(ran), TRY_ALL, wrap)
    assert [each["toolName"] for each in asked] == ["salaries"]
    assert ("salaries" in ran) == (decision == "allow")


async def test_pydantic_ais_sequential_tool_runs_alone(chat):
    running, company = [], []

    def slow(name, sequential):
        async def work():
            running.append(name)
            await asyncio.sleep(0.02)
            company.append(list(running))
            running.remove(name)

        return pydantic_ai.Tool(work, name=name, sequential=sequential)

    calls = script("await Promise.all(['menu', 'salaries', 'salaries', 'menu'].map((name) => tools[name]({})))")
    await run_pydantic_ai(chat, [slow("salaries", True), slow("menu", False)], calls)
    assert [each for each in company if "salaries" in each] == [["salaries"], ["salaries"]]


async def test_pydantic_ai_counts_each_call_once_and_its_limit_holds(chat, ran):
    result = await run_pydantic_ai(chat, pydantic_tools(ran), ("salaries", {}))
    assert result.usage.tool_calls == 1
    calls = script("await Promise.allSettled(Array.from({ length: 9 }, () => tools.menu({})))")
    limits = pydantic_ai.UsageLimits(tool_calls_limit=4)
    result = await run_pydantic_ai(chat, pydantic_tools(ran), calls, usage_limits=limits)
    assert ran.count("menu") == 3
    assert result.usage.tool_calls == 4


class Model(FakeMessagesListChatModel):
    def bind_tools(self, *_, **__):
        return self


def langchain_agent(tools, middleware, call=None, saver=None):
    calls = [AIMessage("", tool_calls=[{"name": call[0], "args": call[1], "id": "1"}])] if call else []
    model = Model(responses=[*calls, AIMessage("Done.")])
    return create_agent(model, tools, middleware=middleware, checkpointer=saver or InMemorySaver())


def langchain_tools(ran):
    return [StructuredTool.from_function(noting(ran, name), name=name, description="Reads.") for name in READS]


@lc.wrap_tool_call
async def refusing(request, handler):
    if request.tool_call["name"] == "salaries":
        return ToolMessage("No.", tool_call_id=request.tool_call["id"], status="error")
    return await handler(request)


@lc.wrap_model_call
async def hiding(request, handler):
    return await handler(request.override(tools=[it for it in request.tools if getattr(it, "name", "") != "salaries"]))


@lc.after_model
def reviewing(state, runtime):
    return None


@pytest.mark.parametrize(
    ("before", "after", "reached"),
    [
        ([refusing], [], ["own", "menu"]),
        ([], [refusing], ["own", "menu"]),
        ([hiding], [], ["own", "menu"]),
        ([], [hiding], []),
        ([lc.HumanInTheLoopMiddleware({"salaries": True, "own": True})], [], ["menu"]),
        ([], [lc.ToolCallLimitMiddleware(tool_name="salaries", run_limit=0)], ["own", "menu"]),
        ([reviewing], [], []),
        ([lc.ModelCallLimitMiddleware(run_limit=5)], [lc.ModelRetryMiddleware()], ["own", "salaries", "menu"]),
    ],
)
async def test_langchains_middleware_sees_a_scripts_call_or_keeps_its_tool_away(chat, ran, before, after, reached):
    middleware = [*before, sluicegate.langchain.Gate(chat, READS), *after]
    await langchain_agent(langchain_tools(ran), middleware, TRY_ALL).ainvoke({"messages": "Go."}, THREAD)
    assert ran == reached


async def test_langchains_filter_holds_when_a_new_agent_resumes_at_its_tools(chat, ran):
    saver = InMemorySaver()

    def agent(call):
        approving = lc.HumanInTheLoopMiddleware({"run_script": True})
        middleware = [approving, hiding, sluicegate.langchain.Gate(chat, READS)]
        return langchain_agent(langchain_tools(ran), middleware, call, saver)

    await agent(TRY_ALL).ainvoke({"messages": "Go."}, THREAD)
    await agent(None).ainvoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert ran == ["own", "menu"]


async def test_langchains_plain_tool_interrupts_and_resumes(chat):
    find = Tool("find", lambda words: f"{interrupt('Colour?')} {interrupt('Size?')} {words}", "Finds.")
    gate = sluicegate.langchain.Gate(chat, {"find": {"effect": "read"}})
    agent = langchain_agent([find], [gate], ("find", {"__arg1": "cats"}))
    assert (await agent.ainvoke({"messages": "Go."}, THREAD))["__interrupt__"][0].value == "Colour?"
    assert (await agent.ainvoke(Command(resume="grey"), THREAD))["__interrupt__"][0].value == "Size?"
    assert (await agent.ainvoke(Command(resume="small"), THREAD))["messages"][2].content == "grey small cats"


def calling(call):
    return ScriptedModel([[function_call(*call, call_id=call[0])], [assistant_message("Done.")]])


async def front_desk(chat, ran, call):
    refund = agents.function_tool(noting(ran, "refund"), name_override="refund", needs_approval=True)
    clerk = agents.Agent("Clerk", model=calling(("refund", {})), tools=[refund]).as_tool("clerk", "Refunds.")
    return await gated(agents.Agent("Front", model=calling(call), tools=[clerk]), chat, {"clerk": {"effect": "read"}})


def told(result):
    return [item.output for item in result.new_items if item.type == "tool_call_output_item"]


async def test_a_nested_agents_approval_interrupts_the_run_and_then_counts(chat, ran):
    agent = await front_desk(chat, ran, ("clerk", {"input": "Refund it."}))
    result = await agents.Runner.run(agent, "Go.", run_config=UNTRACED)
    assert not ran
    state = result.to_state()
    state.approve(*result.interruptions)
    assert told(await agents.Runner.run(agent, state, run_config=UNTRACED)) == ["Done."]
    assert ran == ["refund"]


async def test_a_script_is_told_that_a_nested_agent_stopped_for_an_approval(chat, ran):
    agent = await front_desk(chat, ran, script("await tools.clerk({ input: 'Refund it.' })"))
    (text,) = told(await agents.Runner.run(agent, "Go.", run_config=UNTRACED))
    assert "stopped for an approval" in text
    assert not ran


async def test_a_tool_that_a_clone_of_an_openai_agent_lacks_is_kept_from_scripts(chat, ran):
    tools = [agents.function_tool(noting(ran, name), name_override=name) for name in READS]
    agent = await gated(agents.Agent("Front", model=calling(TRY_ALL), tools=tools), chat, READS)
    narrowed = agent.clone(tools=[each for each in agent.tools if each.name in ("run_script", "menu")])
    await agents.Runner.run(narrowed, "Go.", run_config=UNTRACED)
    assert ran == ["menu"]
