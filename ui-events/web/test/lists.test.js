// The console's lists of conversations and grants, its history and signing out, in real Chromium against the real server.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { assertAccessible, button, byKeyboard, launch, run, shows, story } from "./support/browser.js";
import { allow, assertReadable, billing, tab } from "./support/console.js";
import { until } from "./support/server.js";

const browser = await launch();
after(() => browser.close());

const listed = (page) => page.locator("#conversations-list a");

test("conversations are searched, those that wait come first, and Back returns to the search", async (t) => {
  const { page, made, open, visit } = await billing(t, browser);
  const waiting = await open("order #7", { userId: "ben", tenant: "Acme" });
  const mailed = waiting.mail("kim@x.example");
  await waiting.question();
  await open("chat-1", { userId: "ada", tenant: "Acme" });
  await open("chat-2", { userId: "cal", tenant: "Brook" });
  await visit("view=inbox");
  await byKeyboard(tab(page, "Conversations"));
  await shows(page, "3 conversations");
  assert.match(await listed(page).first().innerText(), /^order #7\s+ben at Acme[^]*1 waiting$/);
  await assertReadable(page);

  const search = page.getByLabel("Search by id");
  await search.fill("nobody");
  await shows(page, "No conversation matches");
  await search.fill("acm");
  await shows(page, "2 conversations");
  await byKeyboard(listed(page).first());
  await allow(page).click();
  await mailed;
  assert.equal(made[0].to, "kim@x.example");
  assert.equal(await button(page, "Run").count(), 0);

  await page.goBack();
  await shows(page, "2 conversations");
  assert.equal(await search.inputValue(), "acm");
  await page.goBack();
  await shows(page, "Nothing is waiting");
  await page.goForward();
  await page.reload();
  await shows(page, "2 conversations");
});

test("Back leaves a new conversation for the last one, where a script runs once", async (t) => {
  const { page, open, visit } = await billing(t, browser);
  await visit("");
  await run(page, "First", "return 1");
  await byKeyboard(button(page, "New conversation"));
  await shows(page, "No runs yet");
  const fresh = await page.locator("#name").innerText();
  await page.goBack();
  await shows(story(page), "First");
  await run(page, "Second", "return 2");

  const { ask } = await open("other");
  const titles = async (conversationId) => {
    const { events } = await ask("conversation.events", { conversationId });
    return events.filter(({ state }) => state === "done").map(({ title }) => title);
  };
  await until(async () => (await titles("console")).length > 1);
  assert.deepEqual(await titles("console"), ["First", "Second"]);
  await tab(page, "Conversations").click();
  await listed(page).filter({ hasText: "First" }).click();
  await button(page, "Run").waitFor();
  assert.deepEqual(await titles(fresh).catch(() => []), []);
});

test("a grant is found among many conversations, and withdrawn there alone", async (t) => {
  const { page, made, open, visit } = await billing(t, browser);
  const ada = await open("z-ada", { userId: "ada", tenant: "acme" });
  const ben = await open("z-ben", { userId: "ben", tenant: "brook" });
  for (const chat of [ada, ben]) {
    const mailed = chat.mail("kim@x.example");
    const { permissionId } = await chat.question();
    await chat.request("permission.respond", { permissionId, decision: "allow-always", by: "Mia", limit: 5 });
    await mailed;
  }
  // The server lists a hundred conversations at a time, so these put the two above on its second page.
  const others = await open("others");
  for (let n = 0; n < 100; n++) {
    const conversationId = `c${n}`;
    await others.ask("conversation.open", { conversationId, tools: [{ name: "send_email", effect: "send" }] });
    const called = others.ask("call_tool", { conversationId, tool: "send_email", input: { n } });
    const waiting = async () => (await others.ask("permission.list", { conversationId })).questions[0];
    const { permissionId } = await until(waiting);
    await others.ask("permission.respond", { conversationId, permissionId, decision: "allow-always" });
    await called;
  }
  made.length = 0;

  await visit("view=grants");
  await shows(page, "102 grants");
  await page.getByLabel("Search by action").fill("email mia");
  await shows(page, /^2 grants/);
  const grant = page.getByRole("group", { name: "Send email in z-ada" });
  await shows(grant, "Given by Mia · 4 left");
  await assertReadable(page);
  await byKeyboard(button(grant, "Withdraw"));
  await shows(page, "Withdrew “Send email” in z-ada.");
  await shows(page, /^1 grant/);
  await assertReadable(page);

  void ada.mail("kim@x.example");
  await ada.question();
  assert.deepEqual(made, []);
  assert.ok((await ben.mail("kim@x.example")).ok);
  await page.getByRole("searchbox", { name: "Tenant" }).fill("acme");
  await shows(page, "No grant matches");
});

test("signing out takes the token from every tab, and Back doesn't bring it back", async (t) => {
  const { server, page, open, visit } = await billing(t, browser);
  await (await open("chat", { userId: "ada" })).run("A private job", "return 1");
  const [second, away] = [await page.context().newPage(), await page.context().newPage()];
  for (const other of [second, away]) {
    await other.goto(`${server.url}/#token=${server.token}&conversation=chat`);
    await shows(other, "A private job");
  }
  // No script of the console runs in this one while the first signs out.
  await away.goto(`${server.url}/healthz`);
  await visit("conversation=chat");
  await tab(page, "Conversations").click();
  await shows(page, "ada");
  await byKeyboard(button(page, "Sign out"));
  await button(page, "Sign in").waitFor();
  await button(second, "Sign in").waitFor();
  await assertAccessible(page);

  const sent = [];
  page.context().on("request", (request) => request.headers().authorization && sent.push(request.url()));
  await page.goBack();
  await away.goBack();
  for (const each of [page, second, away]) {
    await button(each, "Sign in").waitFor();
    const kept = await each.evaluate(() => JSON.stringify([sessionStorage, localStorage, location.href]));
    assert.doesNotMatch(kept, /for.{1,3}the-tests/);
    assert.equal(await each.getByText("A private job").count(), 0);
  }
  assert.deepEqual(sent, []);

  await page.getByLabel("Token").fill(server.token);
  await button(page, "Sign in").click();
  await shows(page, "A private job");
  assert.equal(await page.getByLabel("Token").inputValue(), "");
});

test("a person's token has its conversation and no other view", async (t) => {
  const { server, page, open } = await billing(t, browser);
  const chat = await open("chat 7");
  await chat.run("Theirs", "return 1");
  const { token } = await chat.request("token.create");
  await page.goto(`${server.url}/#token=${token}&view=inbox`);
  await shows(page, "That token is for one conversation");
  await page.getByLabel("Token").fill(token);
  await page.getByLabel("Conversation to follow").fill("chat 7");
  await page.keyboard.press("Enter");
  await shows(story(page), "Theirs");
  assert.equal(await page.getByRole("navigation").count(), 0);
  await button(page, "Sign out").click();
  await button(page, "Sign in").waitFor();
});
