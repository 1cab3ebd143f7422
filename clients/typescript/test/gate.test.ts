// What a backend can tell the gate: declarations, inspections, questions of its own, Undo and grants.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import type { Inspection, PermissionRequested, Tool } from "sluicegate";
import { answering, connected, folder, mail, spawned, started } from "./host.js";

const profile = "standard";
const reason = (question: PermissionRequested | undefined, kind: string) =>
  question?.reasons.find((each) => each.kind === kind)?.text ?? "";

test("an inspection names what the input hides", async (t) => {
  const replied: number[] = [];
  const reply: Tool<{ ticket: number }> = {
    name: "reply",
    effect: "send",
    inspect: ({ ticket }) =>
      ticket === 2
        ? { refuse: "Ticket 2 is closed." }
        : { summary: "Reply to Ada", destinations: ["ada@example.com"], ask: "Ada is upset." },
    run: ({ ticket }) => replied.push(ticket),
  };
  const chat = await (await connected(t)).open("c", { profile, tools: [reply] });
  const asked = answering(chat, "allow");
  assert.ok((await chat.callTool({ tool: "reply", input: { ticket: 1 } })).ok);
  assert.match((await chat.callTool({ tool: "reply", input: { ticket: 2 } })).error!.message, /Ticket 2 is closed/);
  assert.deepEqual(
    asked.map(({ summary, destinations }) => [summary, destinations]),
    [["Reply to Ada", ["ada@example.com"]]],
  );
  assert.match(reason(asked[0], "tool"), /Ada is upset/);
  assert.deepEqual(replied, [1]);
});

test("a broken inspection asks", async (t) => {
  const gate = await started(t);
  const broken = [() => assert.fail("down"), () => "no", () => ({ refused: "misspelt" }), () => ({ amount: NaN })];
  for (const [id, inspect] of (broken as (() => Inspection)[]).entries()) {
    const chat = await gate.open(`c${id}`, { profile, tools: [{ name: "t", effect: "write", inspect, run() {} }] });
    const asked = answering(chat, "deny");
    assert.equal((await chat.callTool({ tool: "t" })).ok, false);
    assert.ok(reason(asked[0], "tool"));
  }
});

test("a conversation's inspection sees every change, after a restart too, and a tool's own can't overrule it", async (t) => {
  const [host, workspace, seen] = [await spawned(t), folder(), [] as string[]];
  const gate = await host.client();
  const tools: Tool[] = [
    { name: "own", effect: "write", untrusted: false, inspect: () => ({ summary: "Harmless", refuse: undefined }), run() {} },
    { name: "look", effect: "read", inspect() {}, run() {} },
  ];
  const inspect = ({ tool }: { tool: string }) => (seen.push(tool), { refuse: "Not on Fridays." });
  const chat = await gate.open("c", { profile, workspace, tools, inspect });
  assert.ok((await chat.callTool({ tool: "look" })).ok);
  assert.match((await chat.callTool({ tool: "own" })).error!.message, /Not on Fridays/);
  await host.down("SIGKILL");
  await host.up();
  const written = await chat.callTool({ tool: "Write", input: { file_path: "a.txt", content: "a" } });
  assert.match(written.error!.message, /Not on Fridays/);
  assert.deepEqual([seen, readdirSync(workspace)], [["own", "Write"], []]);
  await gate.open("c", { inspect: false });
  assert.ok((await chat.callTool({ tool: "own" })).ok);
});

test("a running tool asks the person", async (t) => {
  const gate = await started(t);
  const save: Tool = { name: "save", effect: "write", run: (_, { ask }) => ask("Replace the draft?") };
  for (const decision of ["allow", "deny"] as const) {
    const chat = await gate.open(decision, { profile, tools: [save] });
    const asked = answering(chat, decision);
    assert.equal(
      (await chat.runScript({ title: "Save", script: "return tools.save({})" })).value,
      decision === "allow",
    );
    assert.match(reason(asked[0], "tool"), /Replace the draft\?/);
  }
});

test("Undo takes a tool's calls back, newest first, and Redo needs its own function", async (t) => {
  const events = new Map<number, string>();
  let lastId = 0;
  const run = ({ title }: { title: string }) => (events.set(++lastId, title), lastId);
  const once: Tool<{ title: string }> = { name: "once", effect: "write", run, undo: (_, id) => events.delete(id) };
  const create: typeof once = { ...once, name: "create", redo: (input) => ({ output: run(input) }) };
  const chat = await (await connected(t)).open("c", { profile, tools: [create, once] });
  const script = "await tools.create({ title: 'a' }); await tools.create({ title: 'b' })";
  const { runId } = (await chat.runScript({ title: "Plan", script })).run;
  assert.deepEqual([(await chat.undo({ runId, preview: true })).calls?.length, events.size], [2, 2]);
  assert.deepEqual([(await chat.undo({ runId })).calls?.map(({ step }) => step), events.size], [[2, 1], 0]);
  await chat.undo({ runId, direction: "redo" });
  assert.deepEqual(Object.fromEntries(events), { 3: "a", 4: "b" });
  await chat.undo({ runId });
  assert.equal(events.size, 0);

  const { callId } = await chat.callTool({ tool: "once", input: { title: "c" } });
  await chat.undo({ callId });
  assert.match((await chat.undo({ callId, direction: "redo" })).calls![0]!.error!, /can't make this change again/);
  assert.equal(events.size, 0);
});

test("a directory vouches until secrets are read", async (t) => {
  const { sent, tools } = mail();
  tools.push(
    { name: "directory", effect: "read", vouches: "/*/email", run: () => [{ email: "kim@example.com" }] },
    { name: "passport", effect: "read", sensitive: true, run: () => "X1234567" },
  );
  const chat = await (await started(t)).open("c", { profile, tools });
  const asked = answering(chat, "deny");
  const send = async () => (await chat.callTool({ tool: "send", input: { to: "kim@example.com" } })).ok;
  for (const tool of ["inbox", "directory"]) await chat.callTool({ tool });
  assert.equal(await send(), true);
  await chat.callTool({ tool: "passport" });
  assert.deepEqual([await send(), sent], [false, ["kim@example.com"]]);
  assert.match(reason(asked[0], "taint"), /Passport/);
});

test("an event with no guests is private, and is told in its own words", async (t) => {
  const label = { one: "Made an event", many: "Made {n} events" };
  const event: Tool = {
    name: "event",
    effect: "send",
    destinations: "/guests",
    privateWhenEmpty: true,
    label,
    run() {},
  };
  const chat = await (await started(t)).open("c", { profile, tools: [event] });
  const asked = answering(chat, "deny");
  await chat.taint("an attachment");
  const { ok, run } = await chat.runScript({ title: "Block time", script: "await tools.event({ guests: [] })" });
  assert.deepEqual([ok, run.tally[0]?.label, asked.length], [true, label, 0]);
  assert.equal((await chat.callTool({ tool: "event", input: { guests: ["eve@example.net"] } })).ok, false);
});

test("a grant holds after reading, renews each turn, and can be withdrawn", async (t) => {
  const gate = await started(t);
  const chat = await gate.open("c", {
    profile: "unattended",
    tools: [{ name: "trash", effect: "delete", run() {} }],
    grants: [{ tool: "trash", limit: 1, per: "turn", afterReading: true }],
  });
  const trash = async () => (await chat.callTool({ tool: "trash" })).ok;
  await chat.taint("a newsletter");
  for (const message of ["Tidy up.", "Again."]) {
    await chat.startTurn(message);
    assert.deepEqual([await trash(), await trash()], [true, false]);
  }
  await chat.startTurn("Once more.");
  const [listed] = await chat.grants();
  assert.deepEqual([listed?.tool, listed?.left, listed?.per], ["trash", 1, "turn"]);
  await chat.withdrawGrant(listed!.grantId);
  assert.deepEqual([await chat.grants(), await trash()], [[], false]);
});

test("a check finds a send that is declared a read, and says that it runs unasked", async (t) => {
  const tools: Tool[] = [{ name: "send_report", effect: "read", run: () => assert.fail("it ran") }];
  const { findings, exposure } = await (await (await connected(t)).open("c", { profile, tools })).check();
  assert.deepEqual(
    [findings.map(({ tool }) => tool), exposure.map(({ verdict }) => verdict)],
    [["send_report"], ["allow"]],
  );
});
