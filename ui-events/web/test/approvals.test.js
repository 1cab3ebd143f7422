// Links, corrections, roles and deferring, in real Chromium against the real server.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertAccessible, button, follow, launch, setUp, shows, story } from "./support/browser.js";
import { field, lineOf, openForm, openLine, tickOf } from "./support/person.js";
import { startBackend, until } from "./support/server.js";

const browser = await launch();
after(() => browser.close());

const RULES = `
[[gate.rules]]
tools = ["refund"]
when = "amount > 500"
ask = "A manager approves refunds over $500."
role = "manager"

[[gate.rules]]
tools = ["refund"]
when = "amount > 5000"
refuse = "No refund is that large."
`;

const refunds = (amounts) => `for (const [at, amount] of ${JSON.stringify(amounts)}.entries())
  await tools.refund({ customer: ["ana", "bo", "cy", "dev"][at], amount });`;
const refunder = (made) => ({
  name: "refund",
  effect: "pay",
  amount: "/amount",
  currency: "USD",
  run: (input) => made.push(input),
});
/** Opens a link to the question that waits. */
async function openLink(page, backend, holder) {
  const { permissionId } = await until(async () => (await backend.request("permission.list", {})).questions[0]);
  const { url } = await backend.request("token.create", { permissionId, ...holder });
  await page.goto(url);
  return permissionId;
}

async function billing(t) {
  const { server, page } = await setUp(t, browser, RULES);
  const made = [];
  const backend = await startBackend(server, "a chat+1", { tools: [refunder(made)] });
  return { page, backend, made };
}

test("a link shows one plan, and keeps a refused correction", async (t) => {
  const { page, backend, made } = await billing(t);
  const ran = backend.run("Refund <b>them</b>", refunds([40, 45, 50]));
  await openLink(page, backend, { by: "Mia" });
  await button(page, "Allow all 3").waitFor();
  await shows(page, "Refund <b>them</b>");
  assert.ok(!page.url().includes("token"));
  assert.equal(await page.getByRole("button", { name: /Stop|Undo/ }).count(), 0);

  await page.getByRole("checkbox", { name: "$50.00" }).uncheck();
  await shows(page, "$85.00 in all");
  await openForm(page, "$45.00", "Refund");
  const amount = field(page, "Amount");
  for (const [typed, reason] of [
    ["4,5", "“Amount” must be a number"],
    ["9000", "No refund is that large."],
    ["900", "manager"],
  ]) {
    await amount.fill(typed);
    await button(page, "Allow 2 of 3").click();
    await shows(page.getByRole("alert"), reason);
    assert.equal(await amount.inputValue(), typed);
  }
  await shows(page.locator(".headline"), "$940.00 in all");
  await assertAccessible(page);
  assert.deepEqual(made, []);

  await amount.fill("12.5");
  await button(page, "Allow 2 of 3").click();
  await ran;
  assert.deepEqual(made, [
    { customer: "ana", amount: 40 },
    { customer: "bo", amount: 12.5 },
  ]);
});

test("a link without the role can't say yes", async (t) => {
  const { page, backend, made } = await billing(t);
  const called = backend.request("call_tool", { tool: "refund", input: { customer: "ana", amount: 700 } });
  const permissionId = await openLink(page, backend, {});
  await shows(page, "A yes needs the role manager.");
  await button(page, "Allow once").click();
  await shows(page.getByRole("alert"), "manager");
  await backend.request("permission.respond", { permissionId, decision: "deny" });
  assert.equal((await called).ok, false);
  assert.deepEqual(made, []);
});

test("a corrected call keeps each field's type, and every digit", async (t) => {
  const tools = [{ name: "update", effect: "send", run: () => "ok" }];
  const { page, backend } = await follow(t, browser, { tools });
  const input = `{ id: 9007199254740993n, parent: 1, code: "7", note: "a\\r\\nb", urgent: false, tags: { a: [1] } }`;
  const ran = backend.run("Update", `await tools.update(${input})`);
  await shows(page, "9007199254740993");
  await page.getByText("Edit", { exact: true }).click();
  await field(page, "Parent").fill("9007199254740995");
  await field(page, "Code").fill("8");
  await page.getByRole("checkbox", { name: "Urgent" }).check();
  await field(page, "Tags › A › 1").fill("{");
  assert.deepEqual(await page.getByRole("button", { name: /allow/i }).allInnerTexts(), ["Allow as corrected"]);
  await button(page, "Allow as corrected").click();
  await shows(page, "must be a number");
  await assertAccessible(page);
  await field(page, "Tags › A › 1").fill("9007199254740997");
  await button(page, "Allow as corrected").click();
  assert.ok((await ran).ok);

  const [received] = backend.invocations;
  const wanted = ['"id":9007199254740993', '"parent":9007199254740995', '"code":"8"', '"note":"a\\r\\nb"'];
  for (const part of [...wanted, '"urgent":true', '"a":[9007199254740997]'])
    assert.ok(received.includes(part), received);
  await shows(page, "1 call corrected");
});

test("rows are deferred by choice and for want of a role, and a manager's link runs them", async (t) => {
  const made = [];
  const { server, page, backend } = await follow(t, browser, { tools: [refunder(made)] }, RULES);
  const { token } = await backend.request("token.create", { by: "Sam" });
  await page.goto(`${server.url}/#${new URLSearchParams({ token, conversation: "chat" })}`);
  const ran = backend.run("Refund four", refunds([400, 450, 600, 420]));
  await shows(lineOf(page, "$600.00"), "This needs the role manager, which you don't have.");
  await openForm(page, "$400.00", "Refund");
  await field(page, "Customer").fill("anna");
  await openLine(page, "$450.00");
  await button(lineOf(page, "$450.00"), "Defer: decide later").click();
  await shows(page, "$820.00 in all · 2 deferred · 1 corrected");
  await assertAccessible(page);
  await button(page, "Allow 2 of 4").click();
  await ran;
  assert.deepEqual(
    made.map(({ customer }) => customer),
    ["anna", "dev"],
  );

  await shows(story(page), "Deferred from “Refund four”");
  const first = story(page, 1);
  await shows(first, "What was deferred has a question of its own.");
  await first.locator(".toggle").click();
  await shows(first, "corrected by Sam");
  await first.getByText("Plan allowed by Sam, 2 rows deferred, 1 row corrected").click();
  await shows(first, "Row 1 was corrected to:");
  await assertAccessible(page);

  await openLink(page, backend, { roles: ["manager"] });
  await button(page, "Allow all 2").click();
  await until(() => made.length === 4);
  assert.deepEqual(
    made.slice(2).map(({ amount }) => amount),
    [450, 600],
  );
});

test("a deferred row takes the row that uses its answer, and a reload keeps that", async (t) => {
  const made = [];
  const told = [];
  const tools = [
    { ...refunder(made), run: (input) => ({ id: `re_${made.push(input)}` }) },
    { name: "tell", effect: "send", destinations: ["/to"], run: (input) => told.push(input) },
  ];
  const { page, backend } = await follow(t, browser, { tools });
  const script = `for (const customer of ["ana", "bo"]) {
    const { id } = await tools.refund({ customer, amount: 40 });
    await tools.tell({ to: customer + "@x.example", id });
  }`;
  const ran = backend.run("Refund and tell", script);
  await openLine(page, "ana@");
  await button(page, "Defer: decide later").click();
  await page.reload();
  await shows(lineOf(page, "ana@"), "Deferred");
  assert.equal(await tickOf(page, "ana@").isChecked(), false);
  await button(page, "Allow 1 of 2").click();
  await ran;
  assert.deepEqual(told, [{ to: "bo@x.example", id: "re_1" }]);
  await button(story(page), "Allow it").waitFor();
});
