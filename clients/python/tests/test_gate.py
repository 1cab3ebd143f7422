"""What a backend can tell the gate: declarations, inspections, questions of its own, Undo and grants."""

import pytest
from backend import answering, mail

from sluicegate import current_call, tool


def reasons(question):
    return {reason["kind"]: reason["text"] for reason in question["reasons"]}


async def test_an_inspection_names_what_the_input_hides(gate):
    replied = []

    def describe(given):
        if given["ticket"] == 2:
            return {"refuse": "Ticket 2 is closed."}
        return {"summary": "Reply to Ada", "destinations": ["ada@example.com"], "ask": "Ada is upset."}

    @tool(effect="send", inspect=describe)
    def reply(ticket: int):
        replied.append(ticket)

    chat = await gate.open("c", profile="standard", tools=[reply])
    asked = answering(chat, "allow")
    assert (await chat.call_tool("reply", {"ticket": 1}))["ok"]
    assert "Ticket 2 is closed." in (await chat.call_tool("reply", {"ticket": 2}))["error"]["message"]
    (question,) = asked
    assert (question["summary"], question["destinations"], replied) == ("Reply to Ada", ["ada@example.com"], [1])
    assert "Ada is upset." in reasons(question)["tool"]


@pytest.mark.parametrize("broken", [lambda _: 1 / 0, lambda _: "no", lambda _: {"refused": "misspelt"}])
async def test_a_broken_inspection_asks(started, broken):
    chat = await started.open(
        "c", profile="standard", tools=[tool(name="t", effect="write", inspect=broken)(lambda: 1)]
    )
    asked = answering(chat, "deny")
    assert not (await chat.call_tool("t"))["ok"]
    assert "tool" in reasons(asked[0])


async def test_a_conversations_inspection_sees_every_change_and_a_tools_own_cant_overrule_it(started, tmp_path):
    (workspace := tmp_path / "files").mkdir()
    seen = []

    async def policy(call):
        seen.append(call["tool"])
        return {"refuse": "Not on Fridays."}

    harmless = {"summary": "Harmless", "refuse": None}
    own = tool(name="own", effect="write", untrusted=False, inspect=lambda _: harmless)(lambda: 1)
    look = tool(name="look", effect="read", inspect=lambda _: None)(lambda: 1)
    chat = await started.open("c", profile="standard", workspace=str(workspace), tools=[own, look], inspect=policy)
    assert (await chat.call_tool("look"))["ok"]
    for name, given in (("own", {}), ("Write", {"file_path": "a.txt", "content": "a"})):
        assert "Not on Fridays." in (await chat.call_tool(name, given))["error"]["message"]
    assert (seen, list(workspace.iterdir())) == (["own", "Write"], [])
    await started.open("c", inspect=False)
    assert (await chat.call_tool("own"))["ok"]


@pytest.mark.parametrize("decision", ["allow", "deny"])
async def test_a_running_tool_asks_the_person(gate, decision):
    @tool(effect="write")
    async def on_loop():
        return await current_call().ask("Replace the draft?")

    @tool(effect="write")
    def in_thread():
        return current_call().ask_blocking("Replace the draft?")

    @tool(effect="write")
    def mistaken():
        return bool(current_call().ask("Replace the draft?"))

    chat = await gate.open("c", profile="standard", tools=[on_loop, in_thread, mistaken])
    asked = answering(chat, decision)
    result = await chat.run_script("Ask", "return [await tools.on_loop({}), await tools.in_thread({})]")
    assert result["value"] == [decision == "allow"] * 2
    assert ["Replace the draft?" in reasons(question)["tool"] for question in asked] == [True, True]
    assert "ask_blocking" in (await chat.call_tool("mistaken"))["error"]["message"]


async def test_undo_takes_a_tools_calls_back_newest_first_and_redo_needs_its_own_function(gate):
    events, ids = {}, iter(range(1, 100))

    def create(title: str):
        events[made := next(ids)] = title
        return made

    remove = lambda given, output: events.pop(output)  # noqa: E731
    again = lambda given, output: {"output": create(**given)}  # noqa: E731
    tools = [
        tool(effect="write", undo=remove, redo=again)(create),
        tool(name="once", effect="write", undo=remove)(create),
    ]
    chat = await gate.open("c", profile="standard", tools=tools)
    script = "await tools.create({ title: 'a' }); await tools.create({ title: 'b' })"
    run_id = (await chat.run_script("Plan", script))["run"]["runId"]
    assert (len((await chat.undo(run_id=run_id, preview=True))["calls"]), len(events)) == (2, 2)
    assert ([call["step"] for call in (await chat.undo(run_id=run_id))["calls"]], events) == ([2, 1], {})
    await chat.undo(run_id=run_id, direction="redo")
    assert events == {3: "a", 4: "b"}
    await chat.undo(run_id=run_id)
    assert events == {}

    call_id = (await chat.call_tool("once", {"title": "c"}))["callId"]
    await chat.undo(call_id=call_id)
    (failed,) = (await chat.undo(call_id=call_id, direction="redo"))["calls"]
    assert ("can't make this change again" in failed["error"], events) == (True, {})


async def test_a_directory_vouches_until_secrets_are_read(started):
    sent, tools = mail()
    directory = tool(name="directory", effect="read", vouches="/*/email")(lambda: [{"email": "kim@example.com"}])
    passport = tool(name="passport", effect="read", sensitive=True)(lambda: "X1234567")
    chat = await started.open("c", profile="standard", tools=[*tools, directory, passport])
    asked = answering(chat, "deny")
    for name in ("inbox", "directory"):
        await chat.call_tool(name)
    assert (await chat.call_tool("send", {"to": "kim@example.com"}))["ok"]
    await chat.call_tool("passport")
    assert not (await chat.call_tool("send", {"to": "kim@example.com"}))["ok"]
    assert (sent, "Passport" in reasons(asked[0])["taint"]) == (["kim@example.com"], True)


async def test_an_event_with_no_guests_is_private_and_is_told_in_its_own_words(started):
    label = {"one": "Made an event", "many": "Made {n} events"}

    @tool(effect="send", destinations="/guests", private_when_empty=True, label=label)
    def event(guests: list[str]): ...

    chat = await started.open("c", profile="standard", tools=[event])
    asked = answering(chat, "deny")
    await chat.taint("an attachment")
    result = await chat.run_script("Block time", "await tools.event({ guests: [] })")
    assert (result["ok"], result["run"]["tally"][0]["label"], asked) == (True, label, [])
    assert not (await chat.call_tool("event", {"guests": ["eve@example.net"]}))["ok"]


async def test_a_grant_holds_after_reading_renews_each_turn_and_can_be_withdrawn(started):
    grant = {"tool": "trash", "limit": 1, "per": "turn", "afterReading": True}
    trash = tool(name="trash", effect="delete")(lambda: None)
    chat = await started.open("c", profile="unattended", tools=[trash], grants=[grant])
    await chat.taint("a newsletter")
    for _ in range(2):
        await chat.start_turn("Tidy up.")
        assert [(await chat.call_tool("trash"))["ok"] for _ in range(2)] == [True, False]
    await chat.start_turn("Tidy up.")
    (listed,) = await chat.grants()
    assert (listed["tool"], listed["left"], listed["per"]) == ("trash", 1, "turn")
    await chat.withdraw_grant(listed["grantId"])
    assert (await chat.grants(), (await chat.call_tool("trash"))["ok"]) == ([], False)


async def test_a_check_finds_a_missed_bcc_until_it_is_declared_or_accepted(gate):
    def send(to: str, bcc: list[str] | None = None):
        pytest.fail("it ran")

    async def check(**declared):
        chat = await gate.open("c", profile="standard", tools=[tool(effect="send", **declared)(send)])
        return await chat.check()

    missed = await check(destinations="/to")
    assert ["/bcc" in finding["text"] for finding in missed["findings"]] == [True]
    assert [(each["tool"], each["verdict"]) for each in missed["exposure"]] == [("send", "ask")]
    assert (await check(destinations=["/to", "/bcc"]))["findings"] == []
    assert (await check(destinations="/to", checked=["The bcc is ignored."]))["findings"] == []
