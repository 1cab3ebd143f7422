import asyncio
import json
from signal import SIGKILL, SIGTERM

import pytest
from backend import REPLY_ALL, answering, endless, mail, question, until
from deployments import TOKEN, Server, Spawned

from sluicegate import ConnectionClosed, RpcError, Sluicegate, current_call, tool

CALL = ("use-1", "run_script", REPLY_ALL)
BOOK = {"title": "Book", "script": "return await tools.book({})"}
AUTO = {"mode": "auto"}

only_a_server = pytest.mark.parametrize("host", [Server], indirect=True)


@pytest.fixture(params=[Server, Spawned])
async def host(request, tmp_path):
    async with request.param(tmp_path) as deployment:
        await deployment.up()
        yield deployment


def stuck_once(**declared):
    """A change whose first call never answers."""
    call_ids = []

    @tool(effect="write", **declared)
    def book():
        call_ids.append(current_call().call_id)
        if len(call_ids) > 1:
            return "booked"
        current_call().cancelled.wait()
        return "an answer for a host that is gone"

    return book, call_ids


async def waiting_run(gate, tools):
    """A durable conversation, the task that handles its run, and the run's question."""
    chat = await gate.open("c", tools=tools, **AUTO)
    return chat, asyncio.create_task(chat.handle(*CALL)), await question(chat)


@pytest.mark.parametrize("signal", [SIGTERM, SIGKILL])
async def test_handle_returns_after_a_deploy_with_one_question_a_late_answer_and_every_event(host, signal):
    sent, tools = mail()
    chat = await (await host.client()).open("c", tools=tools, **AUTO)
    heard, followed, asked = [], [], []
    chat.on_event(heard.append)
    chat.on_question(asked.append)

    async def follow():
        async for event in chat.follow():
            followed.append(event)
            if event["type"] == "script.run" and event["state"] != "running":
                return

    following, handled = asyncio.create_task(follow()), asyncio.create_task(chat.handle(*CALL))
    permission_id = (await question(chat))["permissionId"]

    await host.down(signal)
    await host.up()
    await chat.events()
    assert (len(chat.questions), sent) == (1, [])
    await host.down(signal)
    answered = asyncio.create_task(chat.respond(permission_id, "allow"))
    await host.up()

    assert await answered == {"applied": True}
    assert (await handled).ok
    assert (sent, len(asked), chat.runs, chat.questions) == (["sam@example.com"], 1, [], [])
    await following
    assert heard == followed == await chat.events()
    assert await chat.respond(permission_id, "deny") == {"applied": False}


async def test_a_run_and_a_direct_call_with_no_id_are_joined_and_an_idempotent_tool_keeps_its_call_id(host):
    gate = await host.client()
    (scripted, in_run), (direct, alone) = stuck_once(idempotent=True), stuck_once(idempotent=True)
    first = await gate.open("scripted", tools=[scripted], **AUTO)
    second = await gate.open("direct", tools=[direct], **AUTO)
    both = asyncio.gather(first.run_script(**BOOK), second.call_tool("book"))
    await until(lambda: in_run and alone)
    await host.down(SIGKILL)
    await host.up()
    assert [result["value"] for result in await both] == ["booked", "booked"]
    assert (in_run, alone) == (in_run[:1] * 2, alone[:1] * 2)


async def test_any_other_change_that_was_cut_off_is_put_to_the_person_whose_reason_the_model_gets(host):
    book, call_ids = stuck_once()
    chat = await (await host.client()).open("c", tools=[book], **AUTO)
    running = asyncio.create_task(chat.run_script(**BOOK))
    await until(lambda: call_ids)
    await host.down(SIGKILL)
    await host.up()
    asked = await question(chat)
    assert asked["reasons"][0]["kind"] == "uncertain"
    await chat.respond(asked["permissionId"], "deny", message="It is in my calendar already.")
    assert "in my calendar already" in (await running)["text"]
    assert len(call_ids) == 1


async def test_a_call_that_isnt_durable_fails_and_isnt_made_again_but_its_conversation_goes_on(host):
    book, call_ids = stuck_once(idempotent=True)
    chat = await (await host.client(reconnect=True)).open("c", mode="auto", durable=False, tools=[book])
    handled = asyncio.create_task(chat.handle("use-1", "run_script", BOOK))
    await until(lambda: call_ids)
    await host.down(SIGKILL)
    with pytest.raises(ConnectionClosed):
        await handled
    await host.up()
    assert (await chat.handle("use-1", "run_script", BOOK)).run["stop"] == "crash"
    assert len(call_ids) == 1
    # In the same turn, repeating a failed run's change would ask.
    await chat.start_turn("Book it again")
    assert (await chat.call_tool("book"))["value"] == "booked"


async def test_a_new_backend_gets_the_open_question_and_joins_its_run(host):
    sent, tools = mail()
    old = await host.client()
    _, left, asked = await waiting_run(old, tools)
    await old.close()
    with pytest.raises(ConnectionClosed):
        await left

    chat = await (await host.client()).open("c", tools=tools)
    heard = []
    chat.on_event(heard.append)
    earlier = len(await chat.events()) - len(heard)
    assert chat.questions == [asked]
    # The event that says so follows the question's.
    await until(lambda: chat.runs[0].get("waiting") == "person")
    (run,) = chat.runs
    assert (run["toolUseId"], run["script"]) == ("use-1", REPLY_ALL["script"])
    joined = asyncio.create_task(chat.run_script(run["title"], run["script"], tool_use_id=run["toolUseId"]))
    # It may have heard no event.
    await host.down(SIGKILL)
    await host.up()
    chat.on_question(lambda each: chat.respond(each["permissionId"], "allow"))
    assert ((await joined)["ok"], sent) == (True, ["sam@example.com"])
    assert heard == await chat.events(earlier)


async def test_closing_at_the_third_send_of_ten_leaves_the_rest_to_the_next_backend_unasked(host):
    sent = []

    @tool(effect="write")
    async def send(n: int):
        sent.append(n)
        await asyncio.sleep(0.2 if len(sent) == 3 else 0)

    job = ("ten", "run_script", {"title": "Send", "script": "for (let n = 0; n < 10; n++) await tools.send({ n })"})
    old = await host.client()
    left = asyncio.create_task((await old.open("c", mode="auto", tools=[send])).handle(*job))
    await until(lambda: len(sent) == 3)
    await old.close()
    with pytest.raises((ConnectionClosed, RpcError)):
        await left
    assert sent == [0, 1, 2]

    chat = await (await host.client()).open("c", tools=[send])
    asked = answering(chat, "deny")
    result = await chat.handle(*job)
    assert result.ok, result.text
    assert (sent, asked) == (list(range(10)), [])


async def test_cancelling_while_the_host_is_away_stops_a_run_that_began_and_withdraws_one_that_didnt(host):
    chat, begun, _ = await waiting_run(await host.client(), mail()[1])
    await host.down(SIGKILL)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(chat.handle("use-2", "run_script", REPLY_ALL), 0.01)
    begun.cancel()
    with pytest.raises(asyncio.CancelledError):
        await begun
    await host.up()
    await until(lambda: not chat.runs)
    events = await chat.events()
    assert events[-1]["state"] == "stopped"
    assert "use-2" not in json.dumps(events)


@pytest.mark.parametrize(("seconds", "why"), [(600, "was closed"), (0.2, "didn't come back within 0.2 s")])
async def test_the_retrying_ends_with_close_or_when_its_time_is_up(host, seconds, why):
    gate = await host.client(reconnect_seconds=seconds)
    _, handled, _ = await waiting_run(gate, mail()[1])
    await host.down(SIGKILL)
    if seconds == 600:
        await gate.close()
    with pytest.raises(ConnectionClosed, match=why):
        await handled
    assert why in await gate.wait_closed()


@only_a_server
async def test_what_was_missed_while_another_backend_served_the_conversation_is_heard_but_not_asked(host):
    chat = await (await host.client()).open("c", **AUTO)
    heard, asked = [], []
    chat.on_event(heard.append)
    chat.on_question(asked.append)
    await host.down(SIGTERM)

    async with await Sluicegate.start(data_dir=host.data_dir) as other:
        same = await other.open("c", tools=mail()[1])
        same.on_question(lambda each: same.respond(each["permissionId"], "allow"))
        script = f"await Promise.all(Array.from({{ length: 600 }}, () => tools.inbox({{}})));\n{REPLY_ALL['script']}"
        assert (await same.run_script("Many", script, calls=700))["ok"]
        # The other host still holds the conversation, so the client has to wait for it.
        await host.up()
        await until(lambda: len(heard) > 1_200)
    assert (await chat.events(), asked) == (heard, [])


@only_a_server
async def test_an_answer_and_a_new_run_that_reach_a_draining_server_are_carried_to_the_next(host):
    gate = await host.client()
    (sent, tools), (wait, begun, _) = mail(), endless("read")
    plain = await gate.open("plain", durable=False, tools=[wait])
    holding = asyncio.create_task(plain.run_script("Wait", "await tools.wait({})"))
    chat, handled, asked = await waiting_run(gate, tools)
    await begun.wait()

    await host.drain()
    answered = asyncio.create_task(chat.respond(asked["permissionId"], "allow"))
    later = asyncio.create_task(chat.run_script("Next", "return 2"))
    await asyncio.gather(plain.end_turn(), holding, host.down())
    await host.up()
    assert ((await answered)["applied"], (await handled).ok, (await later)["value"]) == (True, True, 2)
    assert sent == ["sam@example.com"]


@only_a_server
async def test_a_token_that_is_now_refused_ends_the_retrying(host):
    gate = await host.client()
    await gate.open("c", **AUTO)
    await host.down(SIGTERM)
    await host.up(token=f"{TOKEN}-changed")
    assert "401. Check the token" in await gate.wait_closed()


@only_a_server
async def test_a_run_isnt_sent_again_to_a_host_with_another_journal(host, tmp_path):
    gate = await host.client()
    _, handled, _ = await waiting_run(gate, mail()[1])
    await host.down(SIGKILL)
    host.data_dir = tmp_path / "another"
    await host.up()
    with pytest.raises(ConnectionClosed, match="can't be taken up again"):
        await handled
    assert await (await gate.open("c")).events() == []


async def test_with_reconnect_off_a_parked_run_says_so(host):
    gate = await host.client(reconnect=False)
    _, handled, _ = await waiting_run(gate, mail()[1])
    await host.down(SIGTERM)
    with pytest.raises(RpcError) as refused:
        await handled
    assert (refused.value.code, refused.value.parked) == (RpcError.UNAVAILABLE, True)
    await gate.wait_closed()
