import assert from "node:assert/strict";
import { test } from "node:test";
import { questionText, type Tool } from "sluicegate";
import { answering, question, started, until } from "./host.js";

test("a tool's concurrency holds, and a selection of its calls is undone as it was previewed", async (t) => {
  let begun = 0;
  const undone: [number, boolean][] = [];
  const tools: Tool[] = [
    // Each waits for all the others, which is more than run at once by default.
    { name: "look", effect: "read", concurrency: 40, run: () => (begun++, until(() => begun >= 40)) },
    { name: "save", effect: "write", run: () => {}, undo: ({ n }, _, { force }) => undone.push([n, force]) },
  ];
  const chat = await (await started(t)).open("c", { profile: "standard", tools });
  answering(chat, "allow-plan");
  const looking = "await Promise.all(Array.from({ length: 40 }, (_, n) => tools.look({ n })))";
  assert.ok((await chat.runScript({ title: "Look", script: looking })).ok);
  await chat.runScript({ title: "Save", script: "for (const n of [1, 2, 3]) await tools.save({ n })" });
  const saves = (await chat.events()).filter((each) => each.type === "script.call").filter((each) => each.undoable);
  const [first, second, third] = new Set(saves.map(({ callId }) => callId));
  const callIds = [first!, third!];
  const { previewId } = await chat.undo({ callIds, preview: true });
  assert.ok(previewId);
  await chat.undo({ callIds, previewId });
  await chat.undo({ callId: second, force: true });
  assert.deepEqual(undone, [
    [3, false],
    [1, false],
    [2, true],
  ]);
  const restored = (await chat.events()).filter((event) => event.type === "call.restored");
  assert.deepEqual(
    restored.map(({ noRedo }) => noRedo),
    [true, true, true],
  );
});

test("a tenant's conversations and grants are listed, and erased without touching another's", async (t) => {
  const gate = await started(t);
  const tools: Tool[] = [{ name: "save", effect: "write", run: () => {} }];
  for (const [id, tenant] of Object.entries({ north: "acme", south: "acme", east: "globex" })) {
    const chat = await gate.open(id, { tenant, tools });
    answering(chat, "allow-always");
    await chat.callTool({ tool: "save" });
  }
  const ids = (items: { conversationId?: string }[]) => items.map(({ conversationId }) => conversationId).sort();
  assert.deepEqual(ids((await gate.grants({ tenant: "acme" })).grants), ["north", "south"]);
  assert.deepEqual(ids((await gate.conversations({ tenant: "acme", search: "SOU" })).conversations), ["south"]);
  await assert.rejects(gate.deleteTenant(undefined as never), /needs a tenant/);
  assert.equal(await gate.deleteTenant("acme"), 2);
  assert.deepEqual(ids((await gate.conversations()).conversations), ["east"]);
});

test("a plan's text says whom each row is about and where addresses came from, with no pointer", async (t) => {
  const orders = ["Ana", "Hugo"].map((name) => ({ name, email: `${name.toLowerCase()}@example.com` }));
  const tools: Tool[] = [
    { name: "list_orders", effect: "read", untrusted: true, run: () => orders },
    {
      name: "mail",
      effect: "send",
      destinations: "/to",
      label: { one: "Sent a mail", many: "Sent {n} mails", do: "Send {n} mails" },
      run: () => {},
    },
  ];
  const chat = await (await started(t)).open("c", { profile: "standard", tools });
  const script = "for (const { email } of await tools.list_orders({})) await tools.mail({ to: email })";
  const running = chat.runScript({ title: "Mail", script });
  const asked = await question(chat);
  const rows = await chat.planRows(asked.permissionId);
  rows[1]!.summary = "Quote ⟦row 1: /refund/caseId⟧";
  const text = questionText(asked, { rows });
  assert.match(text, /^Approval needed: “Send 2 mails/);
  assert.ok(text.includes(`Why: “${asked.plan!.reasons![0]!.text.slice(0, 25)}`), text);
  assert.match(
    text,
    /\n1\. “Ana”: .* Address from: “the "email" field.*\n2\. “Hugo”: “Quote ⟨the refund › case id from row 1⟩”/,
  );
  assert.doesNotMatch(text, /\/|Warning/);
  const warned = { ...rows[0]!, reasons: [{ kind: "tool" as const, code: "said", text: "She has paid." }] };
  const plan = { ...asked.plan!, reasons: [{ kind: "tool" as const, code: "planOwnWarnings", text: "Several." }] };
  assert.match(questionText({ ...asked, plan }, { rows: [warned] }), /\n1\. .* Warning: “She has paid\.”/);
  await chat.respond(asked.permissionId, "allow-plan", { except: [2], message: "Hugo has paid." });
  assert.match((await running).text, /Hugo has paid/);
});
