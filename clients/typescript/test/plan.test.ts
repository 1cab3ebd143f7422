import assert from "node:assert/strict";
import { test } from "node:test";
import { RpcError, type Tool } from "sluicegate";
import { question, REMIND, reminders, started } from "./host.js";

test("a plan is read in pages, and one answer covers all but the rows left out", async (t) => {
  const { sent, tools, customers } = reminders(12);
  const chat = await (await started(t)).open("c", { mode: "auto", tools });
  const running = chat.runScript(REMIND);
  const { permissionId, plan } = await question(chat);
  assert.deepEqual([plan?.rows, plan?.complete, plan?.unusual, sent], [12, true, [3], []]);

  const page = await chat.plan(permissionId, { after: 1, limit: 2 });
  assert.deepEqual([page.rows.map((row) => row.row), page.more], [[2, 3], true]);
  const planned = customers.with(2, "odd@example.net");
  assert.deepEqual(
    (await chat.planRows(permissionId)).map((row) => row.destinations[0]?.text),
    planned,
  );

  await assert.rejects(chat.respond(permissionId, "allow-plan", { except: [13] }), { code: RpcError.INVALID_PARAMS });
  assert.deepEqual(await chat.respond(permissionId, "allow-plan", { except: [2], include: [3] }), { applied: true });
  const { ok, text, run } = await running;
  assert.ok(ok, text);
  assert.deepEqual([sent, (await chat.explain(run.runId)).questions], [planned.toSpliced(1, 1), 1]);
});

test("a plain loop goes on past a row that is left out, and the row that uses it stays out too", async (t) => {
  const made: unknown[] = [];
  const tools: Tool<{ order: number }>[] = [
    { name: "refund", effect: "pay", untrusted: false, run: ({ order }) => (made.push(order), { id: `re_${order}` }) },
    { name: "confirm", effect: "send", run: (input) => void made.push(input) },
  ];
  const chat = await (await started(t)).open("c", { tools });
  const script = `for (const order of [7, 8, 9]) await tools.confirm({ id: (await tools.refund({ order })).id });
    note("Refunded all three")`;
  const running = chat.runScript({ title: "Refund", script });
  const { permissionId } = await question(chat);
  assert.deepEqual((await chat.planRows(permissionId))[3]?.uses, [3]);
  await chat.respond(permissionId, "allow-plan", { except: [3] });
  const { ok, text, run } = await running;
  assert.ok(ok, text);
  assert.deepEqual([made, run.note], [[7, { id: "re_7" }, 9, { id: "re_9" }], undefined]);
});

test("pure, a currency in minor units and an inspection's answer make a plan true", async (t) => {
  const made: unknown[] = [];
  const quote: Tool = { name: "quote", effect: "read", pure: true, run: () => (made.push("quote"), 79900) };
  const refund: Tool<{ cents: number }> = {
    name: "refund",
    effect: "pay",
    untrusted: false,
    amount: "/cents",
    currency: "USD",
    minorUnits: true,
    inspect: () => ({ answer: { fee: 150 } }),
    run: ({ cents }) => (made.push(cents), { fee: 150 }),
  };
  const chat = await (await started(t)).open("c", { tools: [quote, refund] });
  const script = `const { fee } = await tools.refund({ cents: 100 });
    await tools.refund({ cents: await tools.quote({}) - fee })`;
  const running = chat.runScript({ title: "Refund", script });
  const { permissionId, plan } = await question(chat);
  assert.deepEqual([plan?.totals[0]?.amount, plan?.totals[0]?.currency], [798.5, "USD"]);
  await chat.respond(permissionId, "allow-plan");
  assert.ok((await running).ok);
  assert.deepEqual(made, ["quote", 100, 79750]);
});

test("planRows reads past the first page", async (t) => {
  const tools: Tool[] = [{ name: "label", effect: "write", run: () => assert.fail("it ran") }];
  const chat = await (await started(t)).open("c", { tools });
  const script = "for (let id = 1; id <= 501; id++) await tools.label({ id })";
  const running = chat.runScript({ title: "Label", script, calls: 501 });
  const { permissionId } = await question(chat);
  assert.ok((await chat.plan(permissionId)).more);
  assert.deepEqual(
    (await chat.planRows(permissionId)).map((row) => row.input),
    Array.from({ length: 501 }, (_, index) => ({ id: index + 1 })),
  );
  await Promise.all([chat.endTurn(), running]);
});

test("a dry run gives the plan, and neither changes nor consumes anything", async (t) => {
  const { sent, tools } = reminders(2);
  const pop: Tool = { name: "pop", effect: "read", consumes: true, run: () => sent.push("popped") };
  const chat = await (await started(t)).open("c", { tools: [...tools, pop] });
  const script = `await tools.pop({});\n${REMIND.script}`;
  const { plan } = await chat.runScript({ title: "Try", script, dryRun: true });
  assert.deepEqual([plan?.rows.map((row) => row.tool), sent], [["pop", "send", "send"], []]);
});
