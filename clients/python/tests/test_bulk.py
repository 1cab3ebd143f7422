import asyncio
import re

import pytest
from backend import answering, question

from sluicegate import current_call, question_text, tool


async def test_a_tools_concurrency_holds_and_a_selection_is_undone_as_it_was_previewed(started):
    everyone, undone = asyncio.Barrier(40), []

    @tool(effect="read", concurrency=40)
    async def look(n: int):
        await everyone.wait()

    @tool(effect="write", undo=lambda given, _: undone.append((given["n"], current_call().force)))
    async def save(n: int):
        pass

    chat = await started.open("c", profile="standard", tools=[look, save])
    answering(chat, "allow-plan")
    looking = "await Promise.all(Array.from({ length: 40 }, (_, n) => tools.look({ n })))"
    assert (await chat.run_script("Look", looking))["ok"]
    await chat.run_script("Save", "for (const n of [1, 2, 3]) await tools.save({ n })")
    first, second, third = dict.fromkeys(event["callId"] for event in await chat.events() if event.get("undoable"))
    preview = await chat.undo(call_ids=[first, third], preview=True)
    await chat.undo(call_ids=[first, third], preview_id=preview["previewId"])
    await chat.undo(call_id=second, force=True)
    assert undone == [(3, False), (1, False), (2, True)]
    assert [event.get("noRedo") for event in await chat.events() if event["type"] == "call.restored"] == [True] * 3


async def test_a_tenants_conversations_and_grants_are_listed_and_erased_without_touching_anothers(started):
    for name, tenant in {"north": "acme", "south": "acme", "east": "globex"}.items():
        chat = await started.open(name, tenant=tenant, tools=[tool(name="save", effect="write")(lambda: None)])
        answering(chat, "allow-always")
        await chat.call_tool("save", {})

    def ids(items):
        return sorted(each["conversationId"] for each in items)

    assert ids((await started.grants(tenant="acme"))["grants"]) == ["north", "south"]
    assert ids((await started.conversations(tenant="acme", search="SOU"))["conversations"]) == ["south"]
    with pytest.raises(ValueError, match="needs a tenant"):
        await started.delete_tenant(None)
    assert await started.delete_tenant("acme") == 2
    assert ids((await started.conversations())["conversations"]) == ["east"]


async def test_a_plans_text_says_whom_each_row_is_about_and_where_addresses_came_from_with_no_pointer(started):
    @tool(effect="read", untrusted=True)
    def list_orders():
        return [{"name": name, "email": f"{name.lower()}@example.com"} for name in ("Ana", "Hugo")]

    @tool(effect="send", destinations="/to", label={"one": "Sent one", "many": "Sent {n}", "do": "Send {n} mails"})
    def mail(to: str):
        pass

    chat = await started.open("c", profile="standard", tools=[list_orders, mail])
    script = "for (const { email } of await tools.list_orders({})) await tools.mail({ to: email })"
    running = asyncio.create_task(chat.run_script("Mail", script))
    asked = await question(chat)
    rows = await chat.plan_rows(asked["permissionId"])
    rows[1]["summary"] = "Quote ⟦row 1: /caseId⟧"
    text = question_text(asked, rows=rows)
    assert text.startswith("Approval needed: “Send 2 mails")
    assert f"Why: “{asked['plan']['reasons'][0]['text'][:25]}" in text
    assert re.search(r'\n1\. “Ana”: .* Address from: “the "email" field', text)
    assert "\n2. “Hugo”: “Quote ⟨the case id from row 1⟩”" in text
    assert "/" not in text
    await chat.respond(asked["permissionId"], "allow-plan", except_=[2], message="Hugo has paid.")
    assert "Hugo has paid" in (await running)["text"]
