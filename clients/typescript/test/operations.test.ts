// What a service needs round its runs: wake checks, advice, fewer events, audit and erasure.
import assert from "node:assert/strict";
import { test } from "node:test";
import { ConnectionClosed, type Conversation, type Event, type Tool } from "sluicegate";
import { connected, mail, question, REPLY_ALL, spawned, started, until } from "./host.js";

const tools: Tool[] = [{ name: "stock", effect: "read", run: () => 12 }];
const COUNT = { title: "Count the stock", script: "return tools.stock({})" };
const idsOf = (listed: { conversationId: string }[]) => listed.map(({ conversationId }) => conversationId);

test("a wake check skips what it has seen", async (t) => {
  const chat = await (await started(t)).open("c", { profile: "unattended" });
  const script = "const isNew = !(await load('seen')); await store('seen', true); return isNew";
  const check = async () => (await chat.runScript({ title: "Check", script, wake: true })).wake;
  assert.deepEqual([await check(), await check()], [true, false]);
});

test("runs that worked become advice for their user", async (t) => {
  const gate = await started(t);
  const chat = await gate.open("c", { userId: "ada", tools });
  for (let times = 0; times < 2; times++) await chat.outcome((await chat.runScript(COUNT)).run.runId, true);
  const isAdvised = async (userId: string) =>
    (await gate.open(userId, { userId, tools })).definitions[0]!.description.includes(COUNT.title);
  assert.deepEqual([await isAdvised("ada"), await isAdvised("bob")], [true, false]);
});

test("call events stay off after a restart, but are in the journal", async (t) => {
  const host = await spawned(t);
  const chat = await (await host.client()).open("c", { profile: "standard", tools, callEvents: false });
  const [heard, followed]: [Event[], Event[]] = [[], []];
  chat.onEvent((event) => heard.push(event));
  await chat.runScript(COUNT);
  await host.down("SIGKILL");
  await host.up();
  await chat.runScript(COUNT);
  const stored = await chat.events();
  const wanted = stored.filter(({ type }) => type !== "script.call");
  for await (const event of chat.follow()) if (followed.push(event) === wanted.length) break;
  assert.deepEqual([heard, followed, stored.length], [wanted, wanted, wanted.length + 4]);
});

test("a user's changes are listed with who allowed them, and erased", async (t) => {
  const gate = await connected(t);
  const open = (id: string) => gate.open(id, { userId: id.slice(0, 3), mode: "auto", tools: mail().tools });
  const chats = await Promise.all(["ada1", "ada2", "bob"].map(open));
  for (const chat of chats) {
    const running = chat.runScript(REPLY_ALL);
    await chat.respond((await question(chat)).permissionId, "allow", { by: `${chat.id}'s owner` });
    await running;
  }

  const first = await gate.conversations({ userId: "ada", limit: 1 });
  const second = await gate.conversations({ userId: "ada", after: first.next });
  assert.deepEqual([idsOf(first.conversations), idsOf(second.conversations)], [["ada1"], ["ada2"]]);
  const { items } = await gate.activity({ userId: "ada", tool: "send" });
  assert.deepEqual(
    items.map(({ by, destinations }) => [by, destinations]),
    ["ada2", "ada1"].map((id) => [`${id}'s owner`, ["sam@example.com"]]),
  );

  chats[1]!.release();
  for (const id of ["ada1", "ada2"]) assert.deepEqual([await gate.delete(id), await gate.delete(id)], [true, false]);
  assert.deepEqual(idsOf((await gate.activity()).items), ["bob"]);
  await assert.rejects(chats[0]!.events(), /was deleted/);
  assert.equal((await (await gate.open("ada1", { tools })).runScript(COUNT)).value, 12);
});

test("deleting ends a run that waits", async (t) => {
  const [gate, { sent, tools }] = [await started(t), mail()];
  const chat = await gate.open("c", { profile: "standard", tools });
  const running = chat.runScript(REPLY_ALL);
  await question(chat);
  assert.deepEqual([await gate.delete("c"), (await running).ok, sent], [true, false, []]);
});

test("a released conversation has lost its tools in the host, and can be opened again at once", async (t) => {
  const gate = await started(t);
  (await gate.open("c", { tools })).release();
  assert.equal((await gate.open("c")).definitions.length, 1);
  const [chat, heard] = [await gate.open("c", { tools }), [] as Event[]];
  chat.onEvent((event) => heard.push(event));
  assert.equal((await chat.runScript(COUNT)).value, 12);
  assert.deepEqual(heard, await chat.events());
});

test("a release waits for the job that is at work", async (t) => {
  const gate = await started(t);
  const chat = await gate.open("c", { tools });
  const script = "await tools.stock({}); await new Promise((go) => setTimeout(go, 100)); return tools.stock({})";
  const running = chat.runScript({ title: "Count twice", script });
  chat.release();
  assert.equal((await running).value, 12);
  await assert.rejects(chat.events(), /released/);
  assert.equal((await gate.open("c")).definitions.length, 1);
});

for (const job of ["run", "direct call"]) {
  const start = (chat: Conversation) =>
    job === "run" ? chat.runScript(REPLY_ALL) : chat.callTool({ tool: "send", input: { to: "sam@example.com" } });

  test(`a release just after a yes keeps the functions for that ${job}`, async (t) => {
    const { sent, tools } = mail();
    const chat = await (await connected(t)).open("c", { tools });
    const working = start(chat);
    const { permissionId } = await question(chat);
    await until(() => chat.runs.every((run) => run.waiting));
    await chat.respond(permissionId, "allow");
    chat.release();
    assert.deepEqual([(await working).ok, sent], [true, ["sam@example.com"]]);
    await assert.rejects(chat.events(), /released/);
  });

  test(`a ${job} that waits for a person is released, and goes on with the next functions`, async (t) => {
    const gate = await connected(t);
    const [before, after] = [mail(), mail()];
    const chat = await gate.open("c", { tools: before.tools });
    const waiting = start(chat);
    const { permissionId } = await question(chat);
    await until(() => chat.runs.every((run) => run.waiting));
    chat.release();
    await assert.rejects(chat.events(), /released/);
    await (await gate.open("c")).respond(permissionId, "allow");
    await gate.open("c", { tools: after.tools });
    assert.deepEqual([(await waiting).ok, before.sent, after.sent], [true, [], ["sam@example.com"]]);
  });
}

test("lists and a delete wait for a host that is away", async (t) => {
  const host = await spawned(t);
  const gate = await host.client();
  for (const id of ["kept", "erased"]) await gate.open(id, { userId: id, profile: "standard" });
  await host.down("SIGKILL");
  const waiting = Promise.all([gate.conversations({ userId: "kept" }), gate.delete("erased")]);
  await host.up();
  const [listed, deleted] = await waiting;
  assert.deepEqual([idsOf(listed.conversations), deleted], [["kept"], true]);
  assert.deepEqual(idsOf((await gate.conversations()).conversations), ["kept"]);

  await host.down("SIGKILL");
  await Promise.all([assert.rejects(gate.activity(), ConnectionClosed), gate.close()]);
});
