"""What a service needs round its runs: wake checks, advice, fewer events, audit and erasure."""

import asyncio
import contextlib
from signal import SIGKILL

import pytest
from backend import REPLY_ALL, mail, question, until
from deployments import Spawned

from sluicegate import ConnectionClosed, tool

stock = tool(name="stock", effect="read")(lambda: 12)
COUNT = {"title": "Count the stock", "script": "return tools.stock({})"}


async def test_a_wake_check_skips_what_it_has_seen(started):
    chat = await started.open("c", profile="unattended")
    script = "const isNew = !(await load('seen')); await store('seen', true); return isNew"
    assert [(await chat.run_script("Check", script, wake=True))["wake"] for _ in range(2)] == [True, False]


async def test_runs_that_worked_become_advice_for_their_user(started):
    chat = await started.open("c", user_id="ada", tools=[stock])
    for _ in range(2):
        await chat.outcome((await chat.run_script(**COUNT))["run"]["runId"], success=True)
    for user, is_advised in (("ada", True), ("bob", False)):
        later = await started.open(user, user_id=user, tools=[stock])
        assert (COUNT["title"] in later.definitions[0]["description"]) == is_advised


async def test_call_events_stay_off_after_a_restart_but_are_in_the_journal(tmp_path):
    async with Spawned(tmp_path) as host:
        chat = await (await host.client()).open("c", profile="standard", tools=[stock], call_events=False)
        heard = []
        chat.on_event(heard.append)
        await chat.run_script(**COUNT)
        await host.down(SIGKILL)
        await host.up()
        await chat.run_script(**COUNT)
        stored = await chat.events()
        wanted = [event for event in stored if event["type"] != "script.call"]
        async with contextlib.aclosing(chat.follow()) as events:
            followed = [await anext(events) for _ in wanted]
        assert len(stored) == len(wanted) + 4
        assert heard == followed == wanted


async def test_a_users_changes_are_listed_with_who_allowed_them_and_erased(gate):
    chats = [await gate.open(name, user_id=name[:3], mode="auto", tools=mail()[1]) for name in ("ada1", "ada2", "bob")]
    for chat in chats:
        running = asyncio.create_task(chat.run_script(**REPLY_ALL))
        await chat.respond((await question(chat))["permissionId"], "allow", by=f"{chat.id}'s owner")
        await running

    first = await gate.conversations(user_id="ada", limit=1)
    second = await gate.conversations(user_id="ada", after=first["next"])
    assert [each["conversationId"] for each in first["conversations"] + second["conversations"]] == ["ada1", "ada2"]
    items = (await gate.activity(user_id="ada", tool="send"))["items"]
    assert [(each["by"], each["destinations"]) for each in items] == [
        (f"{name}'s owner", ["sam@example.com"]) for name in ("ada2", "ada1")
    ]

    chats[1].release()
    assert [await gate.delete(name) for name in ("ada1", "ada2", "ada2")] == [True, True, False]
    assert [each["conversationId"] for each in (await gate.activity())["items"]] == ["bob"]
    with pytest.raises(ConnectionClosed, match="was deleted"):
        await chats[0].events()
    reopened = await gate.open("ada1", tools=[stock])
    assert (await reopened.run_script(**COUNT))["value"] == 12


async def test_deleting_ends_a_run_that_waits(started):
    sent, tools = mail()
    chat = await started.open("c", profile="standard", tools=tools)
    running = asyncio.create_task(chat.run_script(**REPLY_ALL))
    await question(chat)
    assert await started.delete("c")
    assert ((await running)["ok"], sent) == (False, [])


async def test_a_released_conversation_has_lost_its_tools_in_the_host_and_can_be_opened_again_at_once(started):
    (await started.open("c", tools=[stock])).release()
    assert len((await started.open("c")).definitions) == 1
    chat = await started.open("c", tools=[stock])
    heard = []
    chat.on_event(heard.append)
    await chat.run_script(**COUNT)
    assert heard == await chat.events() != []


async def test_a_release_waits_for_the_job_that_is_at_work(started):
    chat = await started.open("c", tools=[stock])
    script = "await tools.stock({}); await new Promise((go) => setTimeout(go, 100)); return tools.stock({})"
    running = asyncio.create_task(chat.run_script("Count twice", script))
    await asyncio.sleep(0)
    chat.release()
    assert (await running)["value"] == 12
    with pytest.raises(ConnectionClosed, match="released"):
        await chat.events()
    assert len((await started.open("c")).definitions) == 1


async def waiting_job(chat, kind):
    """The task of a job that waits for a person, and its question's id."""
    job = chat.run_script(**REPLY_ALL) if kind == "run" else chat.call_tool("send", {"to": "sam@example.com"})
    task = asyncio.create_task(job)
    asked = await question(chat)
    await until(lambda: all("waiting" in run for run in chat.runs))
    return task, asked["permissionId"]


@pytest.mark.parametrize("kind", ["run", "direct call"])
async def test_a_release_just_after_a_yes_keeps_the_functions_for_that_job(connected, kind):
    sent, tools = mail()
    chat = await connected.open("c", tools=tools)
    working, permission_id = await waiting_job(chat, kind)
    await chat.respond(permission_id, "allow")
    chat.release()
    assert ((await working)["ok"], sent) == (True, ["sam@example.com"])
    with pytest.raises(ConnectionClosed, match="released"):
        await chat.events()


@pytest.mark.parametrize("kind", ["run", "direct call"])
async def test_a_job_that_waits_for_a_person_is_released_and_goes_on_with_the_next_functions(connected, kind):
    sent_before, tools_before = mail()
    sent_after, tools_after = mail()
    chat = await connected.open("c", tools=tools_before)
    waiting, permission_id = await waiting_job(chat, kind)
    chat.release()
    with pytest.raises(ConnectionClosed, match="released"):
        await chat.events()
    await (await connected.open("c")).respond(permission_id, "allow")
    await connected.open("c", tools=tools_after)
    assert ((await waiting)["ok"], sent_before, sent_after) == (True, [], ["sam@example.com"])


async def test_lists_and_a_delete_wait_for_a_host_that_is_away(tmp_path):
    async with Spawned(tmp_path) as host:
        gate = await host.client()
        for name in ("kept", "erased"):
            await gate.open(name, user_id=name, profile="standard")
        await host.down(SIGKILL)
        waiting = asyncio.gather(gate.conversations(user_id="kept"), gate.delete("erased"))
        await host.up()
        listed, deleted = await waiting
        assert (len(listed["conversations"]), deleted) == (1, True)
        assert (await gate.conversations(user_id="erased"))["conversations"] == []

        await host.down(SIGKILL)
        never = asyncio.create_task(gate.activity())
        await gate.close()
        await until(never.done)
        assert isinstance(never.exception(), ConnectionClosed)
