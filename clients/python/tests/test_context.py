import asyncio
from contextvars import ContextVar

from sluicegate import Sluicegate, tool

user = ContextVar("user")


async def acting_as(name, work):
    async def act():
        user.set(name)
        return await work()

    return await asyncio.create_task(act())


async def test_every_function_runs_in_the_context_of_the_request_that_caused_it(tmp_path):
    seen, both = [], asyncio.Barrier(2)

    def note(what):
        return lambda *_: seen.append((what, user.get()))

    @tool(effect="read")
    async def together():
        await both.wait()
        return user.get()

    async def repair(_):
        return f"return '{user.get()}'"

    @tool(effect="write", inspect=note("inspect"), undo=note("undo"))
    def in_thread():
        return user.get()

    async with await acting_as("starter", lambda: Sluicegate.start(data_dir=tmp_path)) as gate:
        tools = [together, in_thread]
        chat = await acting_as("opener", lambda: gate.open("c", profile="standard", tools=tools, repair=repair))
        ran, called = await asyncio.gather(
            acting_as("ada", lambda: chat.run_script("Who", "return tools.together({})")),
            acting_as("bob", lambda: chat.call_tool("together")),
        )
        assert (ran["value"], called["value"]) == ("ada", "bob")

        script = {"title": "Who", "script": "return tools.in_thread({})"}
        handled = await acting_as("cy", lambda: chat.handle("1", "run_script", script))
        assert "cy" in handled.text
        called = await acting_as("cy", lambda: chat.call_tool("in_thread"))
        await asyncio.gather(
            acting_as("di", lambda: chat.undo(run_id=handled.run["runId"])),
            acting_as("dot", lambda: chat.undo(call_id=called["callId"])),
        )
        assert (await acting_as("ed", lambda: chat.run_script("Broken", "nothing")))["value"] == "ed"

        user.set("listener")
        chat.on_event(note("event"))
        await acting_as("flo", lambda: chat.taint("an attachment"))
        await chat.events()
    assert list(dict.fromkeys(seen)) == [("inspect", "cy"), ("undo", "di"), ("undo", "dot"), ("event", "listener")]
