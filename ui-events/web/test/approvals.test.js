// Links, corrections, roles and deferring, in real Chromium against the real server.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertAccessible, button, follow, launch, setUp, shows, story } from "./support/browser.js";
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
const rowOf = (page, row) => page.locator(".checklist .rows > li", { has: page.locator(`.step:text-is("${row}")`) });
const field = (within, name) => within.getByRole("textbox", { name, exact: true });
const openRow = (page, row) => rowOf(page, row).locator("summary").first().click();

async function correct(page, row, name, text) {
  await openRow(page, row);
  await rowOf(page, row).getByText("Correct it").click();
  await field(rowOf(page, row), name).fill(text);
}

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

test("a link shows one plan, keeps a refused correction, and says what was decided", async (t) => {
  const { page, backend, made } = await billing(t);
  const ran = backend.run("Refund <b>them</b>", refunds([40, 45, 50]));
  await openLink(page, backend, { by: "Mia" });
  await button(page, "Allow all 3").waitFor();
  await shows(page, "Refund <b>them</b>");
  assert.ok(!page.url().includes("token"));
  assert.equal(await page.getByRole("button", { name: /Stop|Undo/ }).count(), 0);

  await page.getByRole("checkbox", { name: "Row 3:" }).uncheck();
  await shows(page, "The ticked rows come to 85 USD.");
  await correct(page, 2, "amount", "");
  const amount = field(rowOf(page, 2), "amount");
  for (const [typed, reason] of [
    ["4,5", "Row 2: amount must be a number"],
    ["9000", "No refund is that large."],
    ["900", "manager"],
  ]) {
    await amount.fill(typed);
    await button(page, "Allow 2 of 3").click();
    await shows(page.getByRole("alert"), reason);
    assert.equal(await amount.inputValue(), typed);
  }
  await shows(page.locator(".plan > .ask"), "before your corrections");
  assert.doesNotMatch(await page.locator(".outlook").innerText(), /85/);
  await assertAccessible(page);
  assert.deepEqual(made, []);

  await amount.fill("12.5");
  await button(page, "Allow 2 of 3").click();
  await shows(page, "Plan allowed, 1 row unticked, 1 row corrected.");
  await ran;
  assert.deepEqual(made, [
    { customer: "ana", amount: 40 },
    { customer: "bo", amount: 12.5 },
  ]);
  await assertAccessible(page);
  await page.reload();
  await shows(page, "This question is over");
});

test("a link without the role can't say yes, and notices when someone else answers", async (t) => {
  const { page, backend, made } = await billing(t);
  const called = backend.request("call_tool", { tool: "refund", input: { customer: "ana", amount: 700 } });
  const permissionId = await openLink(page, backend, {});
  await shows(page, "A yes needs the role manager.");
  await button(page, "Allow once").click();
  await shows(page.getByRole("alert"), "manager");
  await backend.request("permission.respond", { permissionId, decision: "deny" });
  await shows(page, "This question is over");
  assert.equal((await called).ok, false);
  assert.deepEqual(made, []);
});

test("a corrected call keeps each field's type, and every digit", async (t) => {
  const tools = [{ name: "update", effect: "send", run: () => "ok" }];
  const { page, backend } = await follow(t, browser, { tools });
  const input = `{ id: 9007199254740993n, parent: 1, code: "7", note: "a\\r\\nb", urgent: false, tags: { a: [1] } }`;
  const ran = backend.run("Update", `await tools.update(${input})`);
  await shows(page, "9007199254740993");
  await page.getByText("Correct it").click();
  await field(page, "parent").fill("9007199254740995");
  await field(page, "code").fill("8");
  await page.getByRole("checkbox", { name: "urgent" }).check();
  await field(page, "tags (JSON)").fill("{");
  assert.deepEqual(await page.getByRole("button", { name: /allow/i }).allInnerTexts(), ["Allow as corrected"]);
  await button(page, "Allow as corrected").click();
  await shows(page, "tags must be valid JSON.");
  await assertAccessible(page);
  await field(page, "tags (JSON)").fill('{"a": [9007199254740997, null]}');
  await button(page, "Allow as corrected").click();
  assert.ok((await ran).ok);

  const [received] = backend.invocations;
  const wanted = ['"id":9007199254740993', '"parent":9007199254740995', '"code":"8"', '"note":"a\\r\\nb"'];
  for (const part of [...wanted, '"urgent":true', '"a":[9007199254740997,null]'])
    assert.ok(received.includes(part), received);
  await shows(page, "1 call corrected");
});

test("rows are deferred by choice and for want of a role, and a manager's link runs them", async (t) => {
  const made = [];
  const { server, page, backend } = await follow(t, browser, { tools: [refunder(made)] }, RULES);
  const { token } = await backend.request("token.create", { by: "Sam" });
  await page.goto(`${server.url}/#${new URLSearchParams({ token, conversation: "chat" })}`);
  const ran = backend.run("Refund four", refunds([400, 450, 600, 420]));
  await shows(rowOf(page, 3), "Needs the role manager");
  await correct(page, 1, "customer", "anna");
  await openRow(page, 2);
  await rowOf(page, 2).getByLabel("Defer this row").check();
  await shows(page, "1 row will be deferred.");
  await assertAccessible(page);
  await button(page, "Allow 3 of 4").click();
  await ran;
  assert.deepEqual(
    made.map(({ customer }) => customer),
    ["anna", "dev"],
  );

  await shows(story(page), "Deferred from “Refund four”");
  const first = story(page, 1);
  await shows(first, "4 calls · 2 deferred · 2 done");
  await first.locator(".toggle").click();
  await shows(first, "corrected by Sam");
  await first.getByText("Plan allowed by Sam, 2 rows deferred, 1 row corrected").click();
  await shows(first, "Rows deferred: 2, 3");
  await assertAccessible(page);

  await openLink(page, backend, { roles: ["manager"] });
  await shows(page, "Deferred from an earlier run");
  await button(page, "Allow all 2").click();
  await shows(page, "Plan allowed.");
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
  await openRow(page, 1);
  await rowOf(page, 1).getByLabel("Defer this row").check();
  await page.reload();
  await shows(rowOf(page, 2), "Deferred with row 1.");
  await button(page, "Allow 2 of 4").click();
  await ran;
  assert.deepEqual(told, [{ to: "bo@x.example", id: "re_1" }]);
  await button(story(page), "Allow all 2").waitFor();
});
