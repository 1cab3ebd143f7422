import asyncio
import contextlib
import re
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from signal import SIGTERM

import pytest
from backend import answering, question
from deployments import Server

from sluicegate import RetryAfter, current_call, question_text, tool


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
    assert "/" not in text and "Warning" not in text
    warned = {**rows[0], "reasons": [{"kind": "tool", "text": "She has paid."}]}
    plan = {**asked["plan"], "reasons": [{"kind": "tool", "code": "planOwnWarnings", "text": "Several."}]}
    assert "Warning: “She has paid.”" in question_text({**asked, "plan": plan}, rows=[warned])
    assert "Rows not shown: 2 of 2" in question_text(asked, rows=None)
    await chat.respond(asked["permissionId"], "allow-plan", except_=[2], message="Hugo has paid.")
    assert "Hugo has paid" in (await running)["text"]


async def test_a_migration_against_a_rate_limit_asks_once_survives_a_deploy_and_is_partly_undone(tmp_path):
    api = RateLimitedApi()

    @tool(effect="write", concurrency=16, undo=lambda given, _: api.request("DELETE", given["id"]))
    def create(id: int):
        api.request("PUT", id)

    script = "await Promise.all(Array.from({ length: 5000 }, (_, id) => tools.create({ id })))"
    config = tmp_path / "config.toml"
    config.write_text("[profiles.migration]\nlimits = { calls = 5000, max_calls = 5000, seconds = 600 }")
    async with Server(tmp_path) as host:
        host.callback(api.shutdown)
        host.flags = ["--config", config]
        await host.up()
        chat = await (await host.client()).open("c", profile="migration", tools=[create])
        asked, calls = [], []
        chat.on_question(asked.append)
        chat.on_event(lambda event: event.get("undoable") and calls.append(event["callId"]))
        answering(chat, "allow-plan")
        running = asyncio.create_task(chat.run_script("Migrate", script, tool_use_id="t"))
        while len(api.created) < 2500:
            assert not running.done(), running.result()
            await asyncio.sleep(0.05)
        await host.down(SIGTERM)
        assert 2500 <= len(api.created) < 5000
        await host.up()

        assert (await running)["ok"]
        assert [question["plan"]["rows"] for question in asked] == [5000]
        assert sorted(api.created) == list(range(5000))
        assert api.refused > 0
        undone = await chat.undo(call_ids=list(dict.fromkeys(calls))[1000:1400])
        assert [call.get("error") for call in undone["calls"]] == [None] * 400
        assert len(set(api.deleted)) == len(api.deleted) == 400


class RateLimitedApi(ThreadingHTTPServer):
    """After every 700 new rows, it answers 429 for a fifth of a second."""

    request_queue_size = 64

    def __init__(self):
        self.created, self.deleted, self.refused, self.closed_until = [], [], 0, 0
        self.lock = threading.Lock()
        super().__init__(("127.0.0.1", 0), self.Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def request(self, method, row):
        with contextlib.closing(HTTPConnection(*self.server_address)) as connection:
            connection.request(method, f"/{row}")
            if connection.getresponse().status == 429:
                raise RetryAfter(0.2)

    def create(self, row):
        with self.lock:
            if time.monotonic() < self.closed_until:
                self.refused += 1
                return 429
            self.created.append(row)
            if len(self.created) % 700 == 0:
                self.closed_until = time.monotonic() + 0.2
            return 204

    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self):
            self.send_response_only(self.server.create(int(self.path[1:])))
            self.end_headers()

        def do_DELETE(self):
            self.server.deleted.append(int(self.path[1:]))
            self.send_response_only(204)
            self.end_headers()
