// The console's inbox, in real Chromium against the real server.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { button, byKeyboard, launch, shows } from "./support/browser.js";
import { allow, assertReadable, billing, deny, refunds, tab } from "./support/console.js";
import { until } from "./support/server.js";

const browser = await launch();
after(() => browser.close());

const rows = (page) => page.locator("#inbox-list > ul > li");
const row = (page, hasText) => rows(page).filter({ hasText });
const head = (row) => row.locator("summary.entry");

test("questions from any conversation appear by themselves, and are answered in place", async (t) => {
  const { page, made, open, visit } = await billing(t, browser);
  await visit("view=inbox");
  await shows(page, "Nothing is waiting");
  await assertReadable(page);

  const ada = await open("chat-1", { userId: "ada", tenant: "acme" });
  const ben = await open("chat-2", { userId: "ben" });
  const ran = ada.run("Refund <b>late</b> orders", refunds([40, 45, 50]));
  await shows(row(page, "ada at acme"), "Refund <b>late</b> orders");
  const mailed = ben.mail("kim@x.example");
  await shows(page, "2 questions waiting");
  assert.equal(await page.title(), "(2) Inbox · Sluicegate");
  await assertReadable(page);

  await byKeyboard(head(row(page, "ada at acme")));
  await page.getByRole("textbox", { name: "Your name" }).fill("Mia");
  await allow(page).waitFor();
  await assertReadable(page);
  assert.deepEqual(made, []);
  await byKeyboard(allow(page));
  await shows(page.locator(".decided:focus"), "You allowed the plan");
  await ran;
  assert.deepEqual(
    made.map(({ amount }) => amount),
    [40, 45, 50],
  );
  await assertReadable(page);

  await head(row(page, "kim@x.example")).click();
  await deny(page).click();
  assert.equal((await mailed).ok, false);
  assert.equal(made.length, 3);
  await until(() => ben.answers().length);
  assert.deepEqual(
    [...ada.answers(), ...ben.answers()].map(({ decision, by }) => `${decision} by ${by}`),
    ["allow-plan by Mia", "deny by Mia"],
  );
  await head(row(page, "kim@x.example")).click();
  await until(async () => (await rows(page).count()) === 0);
});

test("a yes has a role only once it is ticked, and only for that question", async (t) => {
  const { page, made, open, visit } = await billing(t, browser);
  const chat = await open("chat");
  const ran = chat.run("Refund", refunds([400, 450, 600]));
  await visit("view=inbox");
  await shows(rows(page), "Waiting for the role manager");
  await head(rows(page)).click();
  await allow(page).waitFor();
  await assertReadable(page);
  await allow(page).click();
  await shows(page, "Not done yet: 1 action");
  await ran;
  assert.deepEqual(
    made.map(({ amount }) => amount),
    [400, 450],
  );

  const deferred = row(page, "Deferred from an earlier run");
  await head(deferred).click();
  await deferred.getByLabel("I answer as manager").check();
  await allow(deferred).click();
  await until(() => made.length === 3);
  assert.equal(made[2].amount, 600);

  void chat.refund(800);
  await head(row(page, "800")).click();
  assert.equal(await row(page, "800").getByLabel("I answer as manager").isChecked(), false);
});

test("a question that ends elsewhere says so, and moves nothing while another is open", async (t) => {
  const { page, made, open, visit } = await billing(t, browser);
  const first = await open("chat-1");
  const second = await open("chat-2");
  void first.mail("kim@x.example");
  const { permissionId } = await first.question();
  void second.mail("lee@x.example");
  await visit("view=inbox");
  await head(row(page, "lee@x.example")).click();
  const place = await allow(page).boundingBox();

  await first.request("permission.respond", { permissionId, decision: "deny" });
  await shows(row(page, "kim@x.example"), "This question is over");
  assert.deepEqual(await allow(page).boundingBox(), place);

  await second.request("permission.respond", {
    permissionId: (await second.question()).permissionId,
    decision: "deny",
  });
  await shows(row(page, "lee@x.example"), "It has been answered");
  assert.equal(await allow(page).count(), 0);
  assert.deepEqual(made, []);
  await assertReadable(page);
});

test("is filtered by user, tenant and role, and counts from any other view", async (t) => {
  const { page, open, visit } = await billing(t, browser);
  await visit("view=grants");
  void (await open("chat-1", { userId: "ada", tenant: "acme" })).refund(700);
  void (await open("chat-2", { userId: "ben", tenant: "acme" })).mail("kim@x.example");
  void (await open("chat-3", { userId: "cal", tenant: "brook" })).mail("lee@x.example");
  await tab(page, "Inbox 3").click();
  await page.getByText("Filter by").click();
  const users = async () => (await head(rows(page)).allInnerTexts()).map((it) => /(\w+) at /.exec(it)[1]).sort();
  for (const [field, typed, expected] of [
    ["Tenant", "acme", "ada,ben"],
    ["Role", "manager", "ada"],
    ["User", "cal", ""],
  ]) {
    await page.getByRole("searchbox", { name: field }).fill(typed);
    if (!expected) await shows(page, "No waiting question matches");
    await until(async () => String(await users()) === expected);
  }
  await assertReadable(page);
});

test("shows the oldest hundred, and more when asked", async (t) => {
  const { page, made, open, visit } = await billing(t, browser);
  const chat = await open("chat");
  for (let n = 0; n < 101; n++) {
    await chat.ask("conversation.open", { conversationId: `c${n}`, tools: [{ name: "post", effect: "send" }] });
    void chat.ask("call_tool", { conversationId: `c${n}`, tool: "post", input: { n } });
  }
  await until(async () => (await chat.ask("permission.list", { limit: 200 })).questions.length === 101);
  const mailed = chat.mail("last@x.example");
  await visit("view=inbox");
  await shows(page, "The oldest 100 questions");
  await tab(page, "Inbox 100+").waitFor();
  await button(page, "Show more").click();
  await head(row(page, "last@x.example")).click();
  await allow(page).click();
  await mailed;
  assert.equal(made[0].to, "last@x.example");
});
