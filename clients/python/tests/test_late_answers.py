"""A yes that comes after the agent's run has ended, or its process has."""

import contextlib

import pytest
from backend import question, until
from frameworks import CUSTOMERS, Calendar, with_langchain, with_openai_agents, with_pydantic_ai

from sluicegate import Sluicegate

pytestmark = pytest.mark.parametrize("run", [with_pydantic_ai, with_openai_agents, with_langchain])

INVITE_ALL = "for (const { from } of await tools.inbox({})) await tools.invite({ to: from })"
SCRIPT = [("run_script", {"title": "Invite", "script": INVITE_ALL})]
DIRECT = [("inbox", {}), ("invite", {"to": CUSTOMERS[0]})]
each_job = pytest.mark.parametrize(
    ("calls", "defer"), [(DIRECT, False), (SCRIPT, False), (SCRIPT, True)], ids=["call", "run", "deferred"]
)


async def leave_waiting(gate, run, calendar, calls, defer):
    chat = await gate.open("c", profile="standard", defer=defer)
    await chat.start_turn("Invite them.")
    _, told = await run(chat, calendar, calls, detach_after=None if defer else 0)
    await chat.end_turn()
    assert (calendar.invited, "Error" in told[-1]) == ([], False)
    return chat


async def approve(gate):
    (asked,) = (await gate.questions())["questions"]
    await gate.respond(asked, "allow-plan" if "plan" in asked else "allow")


async def updates(chat):
    """What the model is told once the last job has ended."""
    async with contextlib.aclosing(chat.follow()) as events:
        async for _ in events:
            if not chat.runs and (news := (await chat.start_turn("And?")).get("updates")):
                return news


def invited_by(user, calls):
    return [(user, each) for each in (CUSTOMERS if calls is SCRIPT else CUSTOMERS[:1])]


@each_job
async def test_a_late_yes_runs_the_tool_of_the_run_that_asked(started, run, calls, defer):
    calendar, other = Calendar(), Calendar()
    chat = await leave_waiting(started, run, calendar, calls, defer)
    await run(chat, other, [], user="bob")
    await approve(started)
    await updates(chat)
    assert (calendar.invited, other.invited) == (invited_by("ada", calls), [])
    await until(lambda: not chat._session.callers._jobs)


@each_job
@pytest.mark.parametrize("again", [None, []], ids=["served", "run again"])
async def test_a_yes_waits_for_the_tools_of_a_restarted_backend(server, run, calls, defer, again):
    url, token, _ = server
    async with await Sluicegate.connect(url, token=token) as gate:
        await leave_waiting(gate, run, Calendar(), calls, defer)
    async with await Sluicegate.connect(url, token=token) as gate:
        calendar = Calendar()
        await approve(gate)
        chat = await gate.open("c")
        if calls is SCRIPT:
            await until(lambda: chat.runs[0].get("waiting") == "backend")
        await run(chat, calendar, again, user="restarted")
        await updates(chat)
        assert calendar.invited == invited_by("restarted", calls)


async def test_the_tool_gets_a_corrected_input_and_the_model_is_told(started, run):
    calendar, chat = Calendar(), await started.open("c", profile="standard")
    chat.on_question(lambda asked: chat.respond(asked["permissionId"], "allow", input={"to": "b@example.com"}))
    _, (_, told) = await run(chat, calendar, DIRECT)
    assert calendar.invited == [("ada", "b@example.com")]
    assert ("b@example.com" in told, '"index"' in told) == (True, True)


async def test_serving_gives_no_new_job_a_way_round_the_agent(started, run):
    calendar, chat = Calendar(), await started.open("c")
    await run(chat, calendar, None)
    assert (await chat.call_tool("invite", {"to": CUSTOMERS[0]}, detach_after=0))["detached"]
    await chat.respond((await question(chat))["permissionId"], "allow")
    assert ("only the agent" in await updates(chat), calendar.invited) == (True, [])
