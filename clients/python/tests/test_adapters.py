import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from backend import answering
from frameworks import CUSTOMERS, Calendar, with_langchain, with_openai_agents, with_pydantic_ai
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from sluicegate import tool
from sluicegate.openai_agents import gated
from sluicegate.pydantic_ai import Gate

each_framework = pytest.mark.parametrize("run", [with_pydantic_ai, with_openai_agents, with_langchain])


def script(text):
    return "run_script", {"title": "Test", "script": text}


@each_framework
async def test_a_script_asks_once_for_its_plan_and_is_undone(started, run):
    calendar = Calendar()
    chat = await started.open("c", profile="standard", tools=[tool(name="own", effect="read")(lambda: "invited")])
    asked = answering(chat, "allow-plan")
    text = "for (const { from } of await tools.inbox({})) await tools.invite({ to: from }); return tools.own({})"
    offered, (told,) = await run(chat, calendar, [script(text)])
    assert sorted(offered) == ["inbox", "invite", "own", "photo", "run_script"]
    assert "invited" in told
    (question,) = asked
    assert (question["plan"]["rows"], calendar.invited) == (3, [("ada", each) for each in CUSTOMERS])
    undone = await chat.undo(run_id=question["script"]["runId"])
    assert (len(undone["calls"]), calendar.invited) == (3, [])


@each_framework
@pytest.mark.parametrize("decision", ["allow", "deny"])
async def test_a_direct_call_meets_the_same_gate(started, run, decision):
    calendar, chat = Calendar(), await started.open("c", profile="standard")
    asked = answering(chat, decision)
    _, told = await run(chat, calendar, [("inbox", {}), ("invite", {"to": CUSTOMERS[0]})])
    assert [question["destinations"] for question in asked] == [CUSTOMERS[:1]]
    assert (len(calendar.invited), "Declined" in told[1]) == ((1, False) if decision == "allow" else (0, True))


@each_framework
async def test_a_tool_that_raises_has_failed_and_an_image_stays_an_image(started, run):
    chat = await started.open("c", profile="standard")
    _, (failure, photo) = await run(chat, Calendar(), [("invite", {"to": "full@example.com"}), ("photo", {})])
    ended = [event["status"] for event in await chat.events() if event["type"] == "tool.call"][1::2]
    assert (ended, "ToolError" in failure) == (["error", "success"], True)
    assert len(photo) == 2
    assert "(image 1, 69 bytes)" in str(photo[0])
    assert "image/png" in str(photo[1])


@each_framework
async def test_a_misspelt_declaration_is_refused(started, run, monkeypatch):
    declarations = Calendar().declarations
    declarations["invites"] = declarations.pop("invite")
    monkeypatch.setattr(Calendar, "declarations", declarations)
    with pytest.raises(ValueError, match=r"no tool named invites\b.*\binvite\b"):
        await run(await started.open("c"), Calendar(), [])


@each_framework
async def test_past_128_definitions_an_agents_tools_are_left_to_scripts(started, run):
    chat = await started.open("c", tools=[tool(name=f"t{n}", effect="read")(lambda: 1) for n in range(126)])
    offered, (told,) = await run(chat, Calendar(), [script("return tools.inbox({})")])
    assert (offered, CUSTOMERS[0] in told) == (["run_script"], True)


@pytest.mark.parametrize("decision", ["allow", "deny"])
async def test_a_script_doesnt_get_round_pydantic_ais_approval(started, decision):
    def model(messages, _):
        return ModelResponse(
            [ToolCallPart(*script("await tools.wipe({})")) if len(messages) == 1 else TextPart("Done.")]
        )

    wiped = []
    wipe = pydantic_ai.Tool(lambda: wiped.append(1), name="wipe", requires_approval=True)
    chat = await started.open("c", mode="auto")
    asked = answering(chat, decision)
    agent = pydantic_ai.Agent(FunctionModel(model), tools=[wipe], output_type=[str, pydantic_ai.DeferredToolRequests])
    await agent.run("Go.", capabilities=[Gate(chat, {"wipe": {"effect": "write"}})])
    assert (len(asked), len(wiped)) == (1, int(decision == "allow"))


async def test_a_script_reaches_neither_a_guarded_tool_nor_another_agents(started):
    ran = []

    def named(name, **options):
        return agents.function_tool(lambda: ran.append(name), name_override=name, **options)

    chat = await started.open("c", mode="bypassPermissions")
    await gated(agents.Agent("Billing", tools=[named("refund")]), chat)
    steps = [[function_call(*script(f"await tools.{name}({{}})"), call_id=name)] for name in ("refund", "wipe", "look")]
    model = ScriptedModel([*steps, [assistant_message("Done.")]])
    agent = agents.Agent("Support", model=model, tools=[named("wipe", needs_approval=True), named("look")])
    await agents.Runner.run(await gated(agent, chat), "Go.", run_config=agents.RunConfig(tracing_disabled=True))
    assert ran == ["look"]
    assert [each.name for each in model.last_call.tools] == ["run_script", "wipe", "look"]

    with pytest.raises(TypeError, match="can't see the calls of web_search"):
        await gated(agents.Agent("Search", tools=[agents.WebSearchTool()]), chat)
    with pytest.raises(ValueError, match="no tool named lok"):
        await gated(agent, chat, {"lok": {"effect": "read"}})


async def test_pydantic_ai_serves_an_agent_that_has_its_gate_and_asks_no_model(started):
    chat = await started.open("c")
    gate = Gate(chat, {"look": {"effect": "read"}})
    look = pydantic_ai.Tool(lambda: 1, name="look")
    await gate.serve(pydantic_ai.Agent(FunctionModel(lambda *_: 1 / 0), tools=[look], capabilities=[gate]))
    assert [each["name"] for each in chat.definitions] == ["run_script", "look"]
