import asyncio

import pytest
from backend import mail, question

from sluicegate import RpcError, tool

REMIND = """for (const { from, replyTo } of await tools.inbox({})) {
  await tools.send({ to: replyTo ?? from }).catch((error) => { if (error.name !== "Declined") throw error; });
}"""


def reminders(tickets):
    sent, (_, send) = mail()
    return sent, [tool(name="inbox", effect="read", untrusted=True)(lambda: tickets), send]


async def test_a_plan_is_read_in_pages_and_one_answer_covers_all_but_the_rows_left_out(started):
    tickets = [{"from": f"c{number}@example.com"} for number in range(12)]
    tickets[2]["replyTo"] = "odd@example.net"
    planned = [ticket.get("replyTo", ticket["from"]) for ticket in tickets]
    sent, tools = reminders(tickets)
    chat = await started.open("c", mode="auto", tools=tools)
    running = asyncio.create_task(chat.run_script("Remind", REMIND))
    asked = await question(chat)
    permission_id, plan = asked["permissionId"], asked["plan"]
    assert (plan["rows"], plan["complete"], plan["unusual"], sent) == (12, True, [3], [])

    page = await chat.plan(permission_id, after=1, limit=2)
    assert ([row["row"] for row in page["rows"]], page["more"]) == ([2, 3], True)
    assert [row["destinations"][0]["text"] for row in await chat.plan_rows(permission_id)] == planned

    with pytest.raises(RpcError, match="13"):
        await chat.respond(permission_id, "allow-plan", except_=[13])
    assert await chat.respond(permission_id, "allow-plan", except_=[2], include=[3]) == {"applied": True}
    result = await running
    assert result["ok"], result["text"]
    assert sent == planned[:1] + planned[2:]
    assert (await chat.explain(result["run"]["runId"]))["questions"] == 1


async def test_a_plain_loop_goes_on_past_a_row_that_is_left_out_and_the_row_that_uses_it_stays_out_too(started):
    made = []

    @tool(effect="pay", untrusted=False)
    def refund(order: int):
        made.append(order)
        return {"id": f"re_{order}"}

    chat = await started.open("c", tools=[refund, tool(name="confirm", effect="send")(lambda id: made.append(id))])
    script = "for (const order of [7, 8, 9]) await tools.confirm({ id: (await tools.refund({ order })).id })"
    running = asyncio.create_task(chat.run_script("Refund", script))
    permission_id = (await question(chat))["permissionId"]
    assert (await chat.plan_rows(permission_id))[3]["uses"] == [3]
    await chat.respond(permission_id, "allow-plan", except_=[3])
    result = await running
    assert result["ok"], result["text"]
    assert made == [7, "re_7", 9, "re_9"]


async def test_pure_a_currency_in_minor_units_and_an_inspections_answer_make_a_plan_true(started):
    made = []

    @tool(effect="read", pure=True)
    def quote():
        made.append("quote")
        return 79900

    @tool(
        effect="pay",
        untrusted=False,
        amount="/cents",
        currency="USD",
        minor_units=True,
        inspect=lambda _: {"answer": {"fee": 150}},
    )
    def refund(cents: int):
        made.append(cents)
        return {"fee": 150}

    chat = await started.open("c", tools=[quote, refund])
    script = """const { fee } = await tools.refund({ cents: 100 });
      await tools.refund({ cents: await tools.quote({}) - fee })"""
    running = asyncio.create_task(chat.run_script("Refund", script))
    asked = await question(chat)
    (total,) = asked["plan"]["totals"]
    assert (total["amount"], total["currency"]) == (798.5, "USD")
    await chat.respond(asked["permissionId"], "allow-plan")
    assert (await running)["ok"]
    assert made == ["quote", 100, 79750]


async def test_plan_rows_reads_past_the_first_page(started):
    chat = await started.open("c", tools=[tool(name="label", effect="write")(lambda id: None)])
    script = "for (let id = 1; id <= 501; id++) await tools.label({ id })"
    running = asyncio.create_task(chat.run_script("Label", script, calls=501))
    permission_id = (await question(chat))["permissionId"]
    assert (await chat.plan(permission_id))["more"]
    assert [row["input"]["id"] for row in await chat.plan_rows(permission_id)] == list(range(1, 502))
    await asyncio.gather(chat.end_turn(), running)


async def test_a_dry_run_gives_the_plan_and_neither_changes_nor_consumes_anything(started):
    sent, tools = reminders([{"from": "sam@example.com"}])
    pop = tool(name="pop", effect="read", consumes=True)(lambda: sent.append("popped"))
    chat = await started.open("c", tools=[*tools, pop])
    result = await chat.run_script("Try", f"await tools.pop({{}});\n{REMIND}", dry_run=True)
    assert ([row["tool"] for row in result["plan"]["rows"]], sent) == (["pop", "send"], [])
