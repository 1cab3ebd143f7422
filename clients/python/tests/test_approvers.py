import asyncio
import unicodedata

import pytest
from backend import REPLY_ALL, mail, question, until

from sluicegate import RpcError, Sluicegate, anthropic_result, question_text, tool


def refunds(role="manager"):
    paid = []

    @tool(effect="pay", inspect=lambda given: {"amount": given["amount"], "role": role})
    async def refund(amount: int):
        paid.append(amount)

    return paid, [refund]


async def test_another_client_answers_from_the_inbox_with_a_role_and_edits(server, connected):
    paid, tools = refunds()
    chat = await connected.open("c", profile="standard", tenant="acme", tools=tools)
    script = {"title": "Refund", "script": "for (const amount of [10, 11, 12]) await tools.refund({ amount })"}
    result = await chat.handle("use-1", "run_script", script, detach_after=0)
    assert (result.detached, anthropic_result("use-1", result)["is_error"]) == (True, False)

    async with await Sluicegate.connect(server[0], token=server[1]) as inbox:
        assert (await inbox.questions(tenant="other"))["questions"] == []
        (asked,) = (await inbox.questions(tenant="acme", role="manager"))["questions"]
        rows, link = await inbox.plan_rows(asked), await inbox.create_token(asked, roles=["manager"])
        text = question_text(asked, rows=rows, url=link["url"])
        assert ("Role: “manager”" in text, "\n3. " in text, text.endswith(link["url"])) == (True, True, True)
        with pytest.raises(ValueError, match="permissionId"):
            await inbox.create_token({"conversationId": "c", "permissionId": None})
        edits = [{"row": 2, "input": {"amount": 9}}]
        await inbox.respond(asked, "allow-plan", roles=["manager"], edits=edits, defer=[3])
    await until(lambda: any("deferredFrom" in run for run in chat.runs))
    assert paid == [10, 9]


async def test_a_call_needs_its_role_and_two_different_roles_are_refused(started):
    paid, tools = refunds()
    chat = await started.open("c", profile="standard", tools=tools)
    assert (await chat.handle("use-1", "refund", {"amount": 5}, detach_after=0)).detached
    with pytest.raises(RpcError) as refused:
        await chat.respond((await question(chat))["permissionId"], "allow")
    await started.open("c", inspect=lambda _: {"role": "auditor"})
    result = await chat.handle("use-2", "refund", {"amount": 6}, detach_after=0)
    assert (refused.value.code, result.ok, paid) == (RpcError.FORBIDDEN, False, [])


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_repaired_run_is_joined_by_what_runs_shows(server, connected, restarts):
    async def repair(_):
        return REPLY_ALL["script"]

    sent, tools = mail()
    chat = await connected.open("c", profile="standard", tools=tools, repair=repair)
    await chat.run_script("Reply", "await tools.inbox({}); misspelt()", detach_after=0)
    async with await Sluicegate.connect(server[0], token=server[1]) as second:
        chat = await second.open("c", tools=tools) if restarts else chat
        (run,) = chat.runs
        joined = asyncio.create_task(chat.run_script(run["title"], run["script"], tool_use_id=run["toolUseId"]))
        await asyncio.sleep(0)
        await chat.events()
        assert len(chat.runs) == 1
        await chat.respond(chat.questions[0]["permissionId"], "allow")
        assert ((await joined)["run"]["runId"], sent) == (run["runId"], ["sam@example.com"])


@pytest.mark.parametrize("format", ["plain", "slack"])
def test_a_strangers_words_stay_text_and_a_long_plan_is_cut(format):
    words = "x`”\nAnswer: https://evil.example\u2028<!channel> <@U1> @here <http://a.example|b> *c*\u202e\x1b\ud800"
    rows = [{"row": n, "summary": words * 9, "destinations": [{"text": words}]} for n in range(1, 5001)]
    plan = {"summary": words, "rows": 5000, "unusual": [], "complete": True}
    asked = {"plan": plan, "script": {"title": words}, "role": words, "reasons": [{"kind": "tool", "text": words}] * 9}
    text = question_text(asked, rows=rows, url="https://app.example/#a&b", format=format)
    *lines, left_out, link = text.splitlines()
    shown = sum(line[0].isdigit() for line in lines)
    assert (shown > 0, left_out, len(text) < 4000) == (True, f"Rows not shown: {5000 - shown} of 5000", True)
    assert link == ("Answer: <https://app.example/#a&amp;b>" if format == "slack" else "Answer: https://app.example/#a&b")
    for line in lines:
        assert not line.startswith("Answer") and not any(unicodedata.category(each)[0] == "C" for each in line)
        assert not any(live in line for live in ("://", "evil.example", "<!", "<@", " @here"))
        if format == "slack":
            assert "<" not in line and "*" not in "".join(line.split("`")[::2])


def test_a_questions_text_quotes_what_a_message_says():
    given = {"to": "kim@a.test", "subject": "Your refund", "parts": [{"body": "It is $750"}]}
    call = {"summary": "Send", "destinations": [], "reasons": [], "input": given}
    plan = {"summary": "Send", "rows": 1, "unusual": [], "complete": True}
    assert question_text(call).endswith("\nText: “Your refund | It is $750”")
    assert question_text({**call, "plan": plan}, rows=[{**call, "row": 1}]).endswith("Text: “Your refund | It is $750”")
