import asyncio

import pytest
from backend import REPLY_ALL, endless, first, mail

from sluicegate import ConnectionClosed, RpcError, current_call, tool


async def last_run(chat):
    return [event for event in await chat.events() if event["type"] == "script.run"][-1]


async def test_each_conversations_script_calls_its_own_functions(gate):
    async def scaled(factor):
        @tool(effect="read")
        def scale(n: int):
            return f"{current_call().conversation_id}:{n * factor}"

        chat = await gate.open(f"by-{factor}", tools=[scale])
        return (await chat.run_script("Scale", "return Promise.all([1, 2].map((n) => tools.scale({ n })))"))["value"]

    assert await asyncio.gather(scaled(2), scaled(3)) == [["by-2:2", "by-2:4"], ["by-3:3", "by-3:6"]]


async def test_whatever_a_function_raises_or_returns_its_call_settles(gate):
    functions = {
        "nothing": lambda: None,
        "raises": lambda: 1 / 0,
        "nan": lambda: float("nan"),
        "half": lambda: "a\u2028\ud83d",
        "long": lambda: "é" * 600_000,
    }
    chat = await gate.open("c", tools=[tool(name=name, effect="read")(each) for name, each in functions.items()])
    assert (await chat.call_tool("nothing"))["value"] is None
    assert "division by zero" in (await chat.call_tool("raises"))["error"]["message"]
    assert "ran, but its answer can't be sent" in (await chat.call_tool("nan"))["error"]["message"]
    assert (await chat.call_tool("half"))["value"] == "a\u2028\ufffd"
    assert (await chat.call_tool("long"))["value"] == functions["long"]()


@pytest.mark.parametrize(("decision", "expected"), [("deny", []), ("allow", ["sam@example.com"])])
async def test_a_call_waits_for_the_persons_answer(gate, decision, expected):
    sent, tools = mail()
    chat = await gate.open("c", mode="auto", tools=tools)

    async def answer(event):
        if event["type"] == "permission.requested":
            await chat.respond(event["permissionId"], decision)

    chat.on_event(answer)
    result = await chat.run_script(**REPLY_ALL)
    assert (result["ok"], sent) == (bool(expected), expected)
    assert (await chat.explain(result["run"]["runId"]))["questions"] == 1


async def test_cancelling_stops_the_run_and_leaves_an_interrupted_change_uncertain(gate):
    wait, begun, cancelled = endless("write")
    chat = await gate.open("c", mode="auto", tools=[wait])
    running = asyncio.create_task(chat.run_script("Wait", "await tools.wait({})"))
    await begun.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    run = await last_run(chat)
    assert (run["state"], cancelled.is_set()) == ("stopped", True)
    assert [call["tool"] for call in (await chat.explain(run["runId"]))["uncertain"]] == ["wait"]


async def test_cancelling_before_the_run_has_an_id_still_stops_it(gate):
    chat = await gate.open("c", tools=[endless("read")[0]])
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0):
            await chat.run_script("Wait", "await tools.wait({})")
    assert (await last_run(chat))["state"] == "stopped"


async def test_a_function_in_a_thread_hears_of_its_timeout(started):
    heard, loop = asyncio.Queue(), asyncio.get_running_loop()

    @tool(effect="read", timeout_ms=50)
    def slow():
        loop.call_soon_threadsafe(heard.put_nowait, current_call().cancelled.wait(60))

    await (await started.open("c", tools=[slow])).call_tool("slow")
    assert await heard.get()


async def test_closing_fails_what_waits_and_cancels_what_runs(gate):
    wait, begun, cancelled = endless("read")
    chat = await gate.open("c", tools=[wait])
    waiting = asyncio.gather(first(chat, "taint"), chat.call_tool("wait"), return_exceptions=True)
    await begun.wait()
    await gate.close(grace_seconds=0.1)
    await cancelled.wait()
    assert isinstance((await waiting)[0], ConnectionClosed)
    with pytest.raises(ConnectionClosed):
        await chat.events()


async def test_a_reader_that_falls_far_behind_misses_and_repeats_nothing(started):
    chat = await started.open("c", tools=[tool(name="one", effect="read")(lambda: 1)])
    await chat.call_tool("one")
    seen = []
    async for event in chat.follow(after=1):
        seen.append(event)
        if len(seen) == 1:
            script = "await Promise.all(Array.from({ length: 600 }, () => tools.one({})))"
            await chat.run_script("Many", script, calls=600)
        if event["type"] == "script.run" and event["state"] != "running":
            break
    assert len(seen) > 1_200
    assert seen == await chat.events(after=1)
    assert seen[:3] == await chat.events(after=1, limit=3)


async def test_opening_again_keeps_the_functions_unless_new_ones_are_accepted(started):
    def version(n, **more):
        return [tool(name="version", effect="read", **more)(lambda: n)]

    chat = await started.open("c", tools=version(1))
    await started.open("c", time_zone="Europe/Oslo")
    with pytest.raises(RpcError) as refused:
        await started.open("c", tools=version(2, destinations="no pointer"))
    assert refused.value.code == RpcError.INVALID_PARAMS
    assert (await chat.call_tool("version"))["value"] == 1
    await started.open("c", tools=version(3))
    assert (await chat.call_tool("version"))["value"] == 3
    chat.release()
    with pytest.raises(ConnectionClosed, match="released"):
        await chat.events()


async def test_a_turn_changes_files_and_undo_takes_that_back(started, tmp_path):
    (workspace := tmp_path / "files").mkdir()
    chat = await started.open("c", mode="acceptEdits", workspace=str(workspace))
    await chat.start_turn("Write a note.")
    result = await chat.run_script("Write", "await tools.Write({ file_path: 'note.txt', content: 'hi' })")
    await chat.end_turn()
    assert (workspace / "note.txt").read_text() == "hi"
    await chat.undo(run_id=result["run"]["runId"])
    assert list(workspace.iterdir()) == []


async def test_a_listener_that_raises_is_logged_and_the_others_still_hear(started, caplog):
    chat = await started.open("c")
    heard = []
    chat.on_event(lambda _: 1 / 0)
    chat.on_event(lambda event: heard.append(event["type"]))
    await chat.taint("an attachment")
    assert heard == ["taint"]
    assert "ZeroDivisionError" in caplog.text


async def test_a_message_that_is_too_large_fails_alone_and_a_change_that_ran_counts_as_made(gate):
    huge = "é" * 20_000_000

    @tool(effect="read")
    def throws():
        raise ValueError(huge)

    tools = [tool(name=effect, effect=effect)(lambda: huge) for effect in ("read", "write")]
    chat = await gate.open("c", mode="auto", durable=False, tools=[*tools, throws])
    lost = "ran, but its answer can't be sent: The message is too large"
    assert lost in (await chat.call_tool("write"))["value"]
    assert lost in (await chat.call_tool("read"))["error"]["message"]
    assert "ééé" in (await chat.call_tool("throws"))["error"]["message"]
    assert "too large" in (await chat.handle("big", "read", {"huge": huge})).text
    assert (await chat.run_script("Go on", "return 1"))["value"] == 1
