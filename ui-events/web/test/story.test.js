// What a story says of calls that went wrong, of direct calls and of a server that is away.

import assert from "node:assert/strict";
import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { assertAccessible, button, byKeyboard, follow, launch, setUp, shows, story } from "./support/browser.js";
import { startBackend, until } from "./support/server.js";

const browser = await launch();
after(() => browser.close());

const sender = (run = () => true) => ({ name: "send_email", effect: "send", destinations: ["/to"], run });
const sendAll = (count) =>
  `await Promise.allSettled(Array.from({ length: ${count} }, (_, n) => tools.send_email({ to: n + "@x.example" })));`;

test("a direct call asks, is answered and is undone, in order among the runs", async (t) => {
  const { server, page, backend } = await follow(t, browser, {});
  await backend.run("Before", "return 1");
  const wrote = backend.request("call_tool", { tool: "Write", input: { file_path: "a.txt", content: "one" } });
  await shows(page.getByRole("group", { name: "Allow this? Write" }), "a.txt");
  assert.equal(await page.getByText("No runs yet").isVisible(), false);
  assert.match(await page.title(), /^Waiting for you/);
  await assertAccessible(page);
  await byKeyboard(button(page, "Allow once"));
  assert.ok((await wrote).ok);
  await backend.run("After", "return 2");
  await shows(page, "After");
  const titles = () =>
    page.locator(".title").evaluateAll((all) => {
      all.sort((a, b) => a.getBoundingClientRect().top - b.getBoundingClientRect().top);
      return all.map((node) => node.textContent).join();
    });
  assert.match(await titles(), /^After,.*a\.txt,Before$/);
  await page.locator("script-conversation").evaluate((element) => element.removeAttribute("newest-first"));
  assert.match(await titles(), /^Before,.*a\.txt,After$/);
  assert.equal(await page.title(), "Sluicegate");

  await byKeyboard(page.locator(".direct .toggle"));
  await shows(page.locator(".direct"), "Allowed once");
  await byKeyboard(button(page, "Undo this"));
  await byKeyboard(button(page, "Undo"));
  await shows(page, "Direct call · done · undone");
  assert.deepEqual(await readdir(server.workspace), []);
  await assertAccessible(page);
});

test("each call of a stopped run is in exactly one count", async (t) => {
  let started = 0;
  const look = { name: "book", effect: "write", reversible: true, run: () => ++started <= 10 || new Promise(() => {}) };
  const { page, backend } = await follow(t, browser, { mode: "auto", tools: [look] });
  const ran = backend.run("Book", "await Promise.all(Array.from({ length: 40 }, (_, n) => tools.book({ n })))");
  await until(() => started === 18);
  await button(page, "Stop").click();
  await ran;
  await shows(page.locator(".verdict"), "18 calls · 8 uncertain · 10 done · 22 more never started");
  await assertAccessible(page);
});

test("the host's count stands above a script's claim, and filters the calls", async (t) => {
  const failing = sender(({ to }) => assert.equal(to, "7@x.example", "The mailbox is full"));
  const { page, backend } = await follow(t, browser, {
    mode: "auto",
    tools: [{ ...failing, untrusted: false, run: (it) => failing.run(it) ?? true }],
  });
  await backend.run("Mail", `${sendAll(12)} note("Mailed all 12");`);
  await byKeyboard(page.getByRole("button", { name: "partial 12 calls · 11 failed · 1 done Mailed all 12" }));
  await byKeyboard(page.getByText("Details for developers"));
  await byKeyboard(button(page, "1 done"));
  await byKeyboard(page.locator(".group > summary"));
  await shows(page.locator(".group"), "7@x.example");
  assert.deepEqual(await page.locator(".group .step").allTextContents(), ["8"]);
  await assertAccessible(page);
  await button(page, "1 done").click();
  await button(page, "Step by step").click();
  await page.getByLabel("Go to").fill("11");
  await shows(page, "Step 11 of 12: send_email, failed");
  await assertAccessible(page);
});

test("Stop isn't a no, a no without a question says so, and a limit is recorded", async (t) => {
  const { page, backend } = await follow(t, browser, { plans: false, tools: [sender()] });
  const asks = (step) => page.getByRole("group", { name: `Allow this? Send email to ${step - 1}@x.example` });
  const stopped = backend.run("Many", sendAll(504), { calls: 600 });
  await shows(asks(1), "3 more destinations didn't fit in this list");
  await page.getByText("Limits for a lasting yes").click();
  await page.getByLabel("At most").fill("2");
  await button(page, "Allow for this run").click();
  await asks(3).waitFor();
  await button(page, "Stop").click();
  await stopped;
  await shows(page.locator(".verdict"), "3 calls · 1 stopped · 2 done · 501 more never started");
  await page.locator(".toggle").click();
  await shows(page, "Allowed for the run, up to 2");
  await shows(page, "Stopped before an answer");
  assert.doesNotMatch(await page.locator("script-story .card").innerText(), /denied|declined/i);

  const declined = backend.run("Six", `${sendAll(6)} note("Mailed all 6");`);
  for (const step of [1, 2]) await button(asks(step), "Deny").click();
  await shows(asks(3), "“Send email” has had a no 2 times");
  await button(asks(3), "Deny").click();
  await declined;
  await shows(story(page), "6 calls · 3 declined · 3 not run");
  await shows(story(page), "3 more got a no without a question, after repeated noes");
  await assertAccessible(page);
});

test("a no without a question says whether its row was left out or nobody was there", async (t) => {
  const { page, backend } = await follow(t, browser, { tools: [sender()] });
  void backend.run("Three", sendAll(3));
  await page.getByRole("checkbox", { name: "1@x.example" }).uncheck();
  await button(page, "Allow 2 of 3").click();
  await shows(story(page).locator(".ending li", { hasText: "Left out" }), "1@x.example");
  await backend.request("turn.end");
  await backend.request("conversation.open", { attended: false });
  await backend.run("Two", sendAll(2));
  await shows(story(page), "2 got a no without a question, with nobody there to ask.");
});

test("counters use a tool's words, for the calls that succeeded", async (t) => {
  const read = {
    name: "read_email",
    effect: "read",
    label: { one: "Read an email", many: "Read {n} emails" },
    run: () => 1,
  };
  const send = {
    ...sender(({ to }) => assert.equal(to, "1@x.example") ?? true),
    untrusted: false,
    label: { one: "Sent an email", many: "Sent {n} emails" },
  };
  const tools = [read, send, { name: "ping", effect: "read", run: () => 1 }];
  const { page, backend } = await follow(t, browser, { mode: "auto", tools });
  void backend.run(
    "Mail",
    `for (let n = 0; n < 120; n++) await tools.read_email({ n }); await tools.ping({});
    ${sendAll(3)} await new Promise((go) => setTimeout(go, 100_000));`,
  );
  const counters = async () => (await page.locator(".counters li").allInnerTexts()).join(" | ").replace(/\s+/g, " ");
  const wanted = "Ping ×1 | Read 120 emails | Sent an email 2 failed";
  await until(async () => (await counters()) === wanted);
  await assertAccessible(page);
  await button(page, "Stop").click();
  await shows(page, "Stopped: Mail");
  assert.equal(await counters(), wanted);
});

test("a person sees the lasting grants, and withdraws them by keyboard", async (t) => {
  const { server, page } = await setUp(t, browser);
  const tools = [sender(), { name: "archive", effect: "write", run: () => true }];
  const backend = await startBackend(server, "chat", {
    plans: false,
    tools,
    grants: [{ tool: "archive", limit: 40, per: "turn" }],
  });
  const { token } = await backend.request("token.create");
  await page.goto(`${server.url}/#token=${token}&conversation=chat`);
  const grant = (name) => page.locator("script-grants").getByRole("group", { name });
  await byKeyboard(page.getByText("Saved permissions"));
  await shows(grant("Archive"), "given ahead by the app · 40 left in this turn");

  const first = backend.run("Two", sendAll(2));
  await page.getByText("Limits for a lasting yes").click();
  await page.getByLabel("At most").fill("5");
  await button(page, "Always allow").click();
  await first;
  await shows(grant("Send email"), "for this conversation · 3 left");
  await assertAccessible(page);

  await byKeyboard(button(grant("Send email"), "Withdraw"));
  await shows(page, "Withdrew");
  assert.equal(await page.locator(".grants > summary:focus").count(), 1);
  await byKeyboard(button(grant("Archive"), "Withdraw"));
  await shows(page, "None stands.");
  void backend.run("One", sendAll(1));
  await page.getByRole("group", { name: "Allow this? Send email" }).waitFor();
});

test("a person's token outlasts a restart, but not a change of the server's token", async (t) => {
  const { server, page } = await setUp(t, browser);
  const open = { durable: true, tools: [sender()] };
  const backend = await startBackend(server, "chat", open);
  void backend.run("Send", `${sendAll(1)} note("Sent it");`);
  await page.goto(`${server.url}/#token=${(await backend.request("token.create")).token}&conversation=chat`);
  await button(page, "Allow once").waitFor();
  await server.crashAndRestart(() => shows(page, "Out of touch"));
  await startBackend(server, "chat", open);
  await button(page, "Allow once").click();
  await shows(page, "Sent it");
  await server.crashAndRestart(server.changeToken);
  await shows(page, "That token is wrong");
});

test("one change is undone alone, a stale preview is withdrawn, and an edited file is marked", async (t) => {
  const { server, page, backend } = await follow(t, browser, { mode: "acceptEdits" });
  const script = `for (const n of "abc") await tools.Write({ file_path: n + ".txt", content: n });`;
  const { runId } = (await backend.run("Write", script)).run;
  await page.locator(".toggle").click();
  const change = page.getByRole("group", { name: "Activity" }).getByRole("listitem").filter({ hasText: "b.txt" });
  await byKeyboard(button(change, "Undo this"));
  await byKeyboard(button(change, "Undo"));
  await button(change, "Redo this").waitFor();
  assert.deepEqual(await readdir(server.workspace), ["a.txt", "c.txt"]);

  await writeFile(join(server.workspace, "a.txt"), "mine");
  await button(page, "Undo all 2 changes").click();
  await shows(page, "Including files changed since replaces it");
  await button(page, "Include files changed since").click();
  await shows(page, "Those edits go");
  assert.match(await page.locator(".files li", { hasText: "Those edits go" }).innerText(), /^Remove\s+a\.txt/);
  await assertAccessible(page);

  await backend.request("run.undo", { runId });
  await shows(page, "the preview no longer holds");
  assert.equal(await button(page, "Undo").count(), 0);
});

for (const way of ["streams", "polls"]) {
  test(`says when it is out of touch, offers no buttons then, and recovers, while it ${way}`, async (t) => {
    const { server, page, backend } = await follow(t, browser, { durable: true, tools: [sender()] });
    if (way === "polls") {
      await page.addInitScript(() => delete Navigator.prototype.locks);
      await Promise.all([page.waitForRequest("**/rpc"), page.reload()]);
    }
    void backend.run("Send", sendAll(1));
    await button(page, "Allow once").waitFor();
    const isAnswer = (route) => route.request().postDataJSON().method === "permission.respond";
    await page.route("**/rpc", (route) => (isAnswer(route) ? route.abort() : route.continue()));
    await button(page, "Deny").click();
    await shows(page, "The server can't be reached");
    await server.crashAndRestart(async () => {
      await shows(story(page), "Out of touch with the server");
      assert.doesNotMatch(await page.locator("script-story .card").innerText(), /Waiting for you|Allow once|Stop/);
      assert.equal(await page.title(), "Sluicegate");
      await assertAccessible(page);
    });
    await button(page, "Allow once").waitFor();
    assert.doesNotMatch(await page.locator("script-story .card").innerText(), /Out of touch|can't be reached/);
  });
}

test("a server that hangs is out of touch within seconds, and live again when it answers", async (t) => {
  const { server, page, backend } = await follow(t, browser, { tools: [sender()] });
  void backend.run("Send", sendAll(1));
  await button(page, "Allow once").waitFor();
  await server.hang(() => story(page).getByText("Out of touch with the server").waitFor({ timeout: 20_000 }));
  await button(page, "Allow once").waitFor();
});

test("an expired token is renewed, and without `renew` the story says that it has expired", async (t) => {
  const { server, page } = await setUp(t, browser);
  const backend = await startBackend(server, "chat", { tools: [sender()] });
  const ran = backend.run("Send", sendAll(1));
  const tokens = [];
  await page.exposeFunction("mint", async (seconds) => {
    tokens.push((await backend.request("token.create", { seconds })).token);
    return tokens.at(-1);
  });
  await page.goto(server.url);
  await page.evaluate(async () => {
    const { connect } = await import("/src/index.js");
    const lives = [1, 3600];
    for (const options of [{ token: await window.mint(5) }, { renew: () => window.mint(lives.shift()) }]) {
      const element = document.createElement("script-conversation");
      element.source = connect({ url: location.origin, conversationId: "chat", ...options });
      document.body.append(element);
    }
  });
  const [fixed, renewed] = [1, 2].map((place) => page.locator("script-conversation").nth(place));
  await shows(fixed, "the server no longer takes this page's token");
  assert.equal(await button(fixed, "Allow once").count(), 0);
  await button(renewed, "Allow once").click();
  assert.ok((await ran).ok);
  await shows(renewed, "1 call");
  assert.equal(tokens.length, 3);
});

test("the record names who answered, as text", async (t) => {
  const { server, page } = await setUp(t, browser);
  const backend = await startBackend(server, "chat", { plans: false, tools: [sender()] });
  const { token } = await backend.request("token.create", { by: "Ada" });
  await page.goto(`${server.url}/#token=${token}&conversation=chat`);
  const ran = backend.run("Two", sendAll(2));
  await button(page, "Allow once").click();
  const { permissionId } = await until(() => backend.events.filter(({ type }) => type === "permission.requested")[1]);
  const by = "<b>Bo</b> of the accounts team, on the second floor\u202e";
  await backend.request("permission.respond", { permissionId, decision: "deny", by });
  await ran;
  await page.locator(".toggle").click();
  const record = page.getByRole("group", { name: "Questions" });
  await shows(record, "Allowed once by Ada");
  await shows(record, "Denied by <b>Bo</b> of the accounts team, on the second floor\\u{202e}");
  await assertAccessible(page);
});

test("a scheduled check says whether it wakes the model", async (t) => {
  const { page, backend } = await follow(t, browser, {});
  for (const [title, script, words] of [
    ["Nothing new", "return false", "This check doesn't wake the model"],
    ["New mail", "return { wake: true }", "This check wakes the model"],
    ["Broken", "throw new Error('No inbox')", "This check wakes the model"],
    ["Slow", "await new Promise((go) => setTimeout(go, 100_000))", "A check, for whether to wake the model"],
  ]) {
    void backend.run(title, script, { wake: true });
    await shows(page.locator("script-story", { hasText: title }), words);
  }
  await assertAccessible(page);
  await backend.run("Ordinary", "return false");
  await shows(story(page), "Ordinary");
  assert.doesNotMatch(await story(page).locator(".card").innerText(), /check/);
});
