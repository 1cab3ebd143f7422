// The page that a question's link opens, in real Chromium against the real server.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch, shows } from "./support/browser.js";
import { allow, assertReadable, billing, deny, refunds, tab } from "./support/console.js";

const browser = await launch();
after(() => browser.close());

async function linkTo(chat, holder) {
  const { permissionId } = await chat.question();
  return (await chat.request("token.create", { permissionId, ...holder })).url;
}

test("a manager on a phone sees who asks and by when, answers, and later finds it over", async (t) => {
  const { page, made, open } = await billing(t, browser);
  await page.setViewportSize({ width: 360, height: 740 });
  const chat = await open("chat", { userId: "ada" });
  const ran = chat.run("Refund the late orders", refunds([400, 450, 600]));
  const url = await linkTo(chat, { by: "Mia", roles: ["manager"] });
  await page.goto(url);
  for (const text of ["Refund the late orders", "ada's assistant", "You answer as Mia, manager.", "counts as a no"])
    await shows(page, text);
  await allow(page).waitFor();
  assert.equal(await page.getByRole("navigation").count(), 0);
  await assertReadable(page);

  await allow(page).click();
  await shows(page, "You allowed the plan");
  await ran;
  assert.deepEqual(
    made.map(({ amount }) => amount),
    [400, 450, 600],
  );
  assert.equal(chat.answers()[0].by, "Mia");
  await assertReadable(page);

  const later = await page.context().newPage();
  await later.goto(url);
  await shows(later, "This question is over");
  assert.equal(await later.getByRole("button").count(), 0);
  await assertReadable(later);
});

test("says how much was put off for want of a role", async (t) => {
  const { page, made, open } = await billing(t, browser);
  const chat = await open("chat");
  const ran = chat.run("Refund", refunds([400, 450, 600]));
  await page.goto(await linkTo(chat, { by: "Sam" }));
  await allow(page).click();
  await shows(page, "You allowed part of the plan");
  await shows(page, "Not done yet: 1 action");
  await ran;
  assert.deepEqual(
    made.map(({ amount }) => amount),
    [400, 450],
  );
  await assertReadable(page);
});

test("an answer that comes second says that it changed nothing", async (t) => {
  const { page, made, open } = await billing(t, browser);
  const chat = await open("chat");
  const mailed = chat.mail("kim@x.example");
  const { permissionId } = await chat.question();
  await page.goto(await linkTo(chat));
  await page.route("**/rpc", async (route) => {
    if (route.request().postDataJSON().method === "permission.respond")
      await chat.request("permission.respond", { permissionId, decision: "deny" });
    await route.continue();
  });
  await allow(page).click();
  await shows(page, "Your answer changed nothing");
  assert.equal((await mailed).ok, false);
  assert.deepEqual(made, []);
  await assertReadable(page);
});

test("an address without its token isn't said to be over, and a link doesn't sign the tab out", async (t) => {
  const { page, open, visit } = await billing(t, browser);
  const chat = await open("chat");
  const mailed = chat.mail("kim@x.example");
  await visit("view=inbox");
  await shows(page, "1 question waiting");
  await page.goto(await linkTo(chat));
  await deny(page).waitFor();

  const copy = await page.context().newPage();
  await copy.goto(page.url());
  await shows(copy, "This link is incomplete");
  await assertReadable(copy);

  await deny(page).click();
  await shows(page, "You said no");
  assert.equal((await mailed).ok, false);
  await page.goBack();
  await shows(page, "Nothing is waiting");
  await tab(page, "Grants").waitFor();
});
