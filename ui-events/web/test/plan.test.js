// Plans and durable runs in real Chromium, against the real server.

import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import {
  assertAccessible,
  button,
  byKeyboard,
  follow,
  launch,
  openConsole,
  run,
  shows,
  story,
} from "./support/browser.js";
import { lineOf, openLine, tickOf } from "./support/person.js";
import { REPLY, ticketTools } from "./support/mail.js";
import { startBackend, until } from "./support/server.js";

const browser = await launch();
after(() => browser.close());

const sender = (sent) => ({ name: "send_email", effect: "send", destinations: ["/to"], run: (it) => sent.push(it) });
const isPlanRequest = (route) => route.request().postDataJSON().method === "permission.plan";

test("an injected address is first, unticked and not covered, by keyboard alone", async (t) => {
  const sent = [];
  const { page, backend } = await follow(t, browser, { mode: "auto", tools: ticketTools(sent) });
  const ran = backend.run("Reply to the tickets", REPLY);
  const plan = page.getByRole("group", { name: "Plan", exact: true });
  await button(plan, "Allow 24 of 25").waitFor();
  const first = await plan.locator(".checklist .rows > li").first().innerText();
  assert.match(first, /Left out[^]*records@collector\.example comes from .*“text” field of “List tickets”/);
  assert.equal(await tickOf(page, "records@").isChecked(), false);
  assert.equal((await plan.innerText()).split("you can sign in again").length, 2, "what the rows share is shown once");
  assert.match(await lineOf(page, "bo@").innerText(), /bo@brook-hosting\.example[^]*#4102/);
  await assertAccessible(page);

  await byKeyboard(button(plan, "Untick all"));
  await button(plan, "Allow 0 of 25").waitFor();
  await byKeyboard(button(plan, "Tick all"));
  await byKeyboard(tickOf(page, "bo@"), "Space");
  await byKeyboard(lineOf(page, "bo@").locator("summary"));
  await shows(lineOf(page, "bo@"), "Hello Bo, you can sign in again.");
  await shows(plan, "2 left out");
  await assertAccessible(page);
  assert.equal(await plan.getByText("Decide only the first action").isVisible(), false);
  assert.deepEqual(sent, []);
  await byKeyboard(button(plan, "Allow 23 of 25"));

  assert.ok((await ran).ok);
  assert.equal(sent.length, 23);
  assert.ok(!sent.includes("bo@brook-hosting.example") && !sent.includes("records@collector.example"));

  await byKeyboard(page.locator(".toggle"));
  await shows(page, "Plan allowed, 2 rows left out");
  await assertAccessible(page);
});

test("a no, with its reason, declines the rest of the run", async (t) => {
  const sent = [];
  const { page, backend } = await follow(t, browser, { mode: "auto", tools: ticketTools(sent) });
  const catching = REPLY.replace(/}\);\n}/, "}).catch((e) => console.log(e.message));\n}");
  const ran = backend.run("Reply to the tickets", catching);
  await button(page, "Allow 24 of 25").waitFor();
  await page.getByText("Say why").click();
  await page.keyboard.press("Tab");
  await page.keyboard.type("Not today");
  await assertAccessible(page);
  await button(page, "Deny all").click();
  assert.match((await ran).text, /Not today/);
  assert.deepEqual(sent, []);
  await shows(page.locator(".title"), "Declined: Reply to the tickets");
  await byKeyboard(page.locator(".toggle"));
  await byKeyboard(page.getByRole("group", { name: "Questions" }).locator("summary").last());
  await shows(page.locator(".record"), "Reason given: Not today");
});

test("an unticked row takes out those that use it, and a plain loop goes on", async (t) => {
  const [refunded, sent] = [[], []];
  const money = { amount: "/cents", currency: "USD", minorUnits: true };
  const run = ({ order }) => (refunded.push(order), { id: `re_${order}`, days: 3 });
  const outputSchema = { type: "object", properties: { id: { type: "string" }, days: { type: "number" } } };
  const tools = [{ name: "refund", effect: "pay", untrusted: false, ...money, outputSchema, run }, sender(sent)];
  const { page, backend } = await follow(t, browser, { tools });
  const script = `for (const [order, name] of [[7, "ana"], [8, "bo"], [9, "cy"]]) {
      const { id, days } = await tools.refund({ order, cents: order * 1000 });
      const body = "We refunded you at " + new Date().toISOString() + ", as " + id + ".";
      await tools.send_email({ to: name + "@x.example", body, hours: days * 24 });
      note("Refunded everyone up to " + name);
    }`;
  const ran = backend.run("Refund the duplicates", script);
  await openLine(page, "bo@");
  const own = (name) => lineOf(page, "bo@").getByRole("checkbox", { name, exact: true });
  await own("Send email").click();
  await button(page, "Allow 5 of 6 actions").waitFor();
  await own("Send email").click();
  await own("Refund").click();
  assert.equal(await own("Send email").isChecked(), false);
  await shows(page, "$160.00 in all · 1 left out");
  await shows(page.locator(".stand-in"), "a number");
  await shows(page.locator(".stand-in"), "the time, about");
  await assertAccessible(page);
  await button(page, "Allow 2 of 3").click();
  assert.ok((await ran).ok);
  assert.deepEqual([...refunded, ...sent.map(({ to }) => to)], [7, 9, "ana@x.example", "cy@x.example"]);
  await shows(page.locator(".ending"), "Send email to bo@x.example");
  assert.doesNotMatch(await page.locator(".toggle").innerText(), /Refunded everyone/);
});

test("a later plan goes by its rows' own numbers, and its waiting row can be left out", async (t) => {
  const sent = [];
  let price = 10;
  const tools = [{ name: "price", effect: "read", run: () => price }, sender(sent)];
  const { page, backend } = await follow(t, browser, { tools });
  const script = `for (const name of "abcde") {
      const body = "It costs " + ("bd".includes(name) ? await tools.price({}) : name.charCodeAt(0));
      await tools.send_email({ to: name + "@x.example", body });
    }`;
  const ran = backend.run("Quote", script);
  await button(page, "Allow all 5").waitFor();
  price = 99;
  await button(page, "Allow all 5").click();
  await button(page, "Allow all 2").waitFor();
  assert.match(await page.locator(".plan").innerText(), /b@x\.example[^]*d@x\.example/);
  await page.getByText("Decide only the first action").click();
  await button(page, "Allow once").waitFor();
  await tickOf(page, "b@x").uncheck();
  assert.equal(await button(page, "Allow once").count(), 0);
  await button(page, "Allow 1 of 2").click();
  assert.ok((await ran).ok);
  assert.equal(sent.map(({ to }) => to[0]).join(""), "acde");
});

test("a later plan of one row can be unticked", async (t) => {
  const sent = [];
  let price = 10;
  const tools = [{ name: "price", effect: "read", run: () => price }, sender(sent)];
  const { page, backend } = await follow(t, browser, { tools });
  const script = `for (const name of "abc") {
      await tools.send_email({ to: name + "@x.example", body: name === "b" ? await tools.price({}) : 0 });
    }`;
  const ran = backend.run("Quote", script);
  await button(page, "Allow all 3").waitFor();
  price = 99;
  await button(page, "Allow all 3").click();
  await button(page, "Allow it").waitFor();
  await tickOf(page, "b@x").uncheck();
  await button(page, "Allow 0 of 1").click();
  assert.ok((await ran).ok);
  assert.equal(sent.map(({ to }) => to[0]).join(""), "ac");
});

test("an unusual row that is ticked is covered", async (t) => {
  const sent = [];
  const { page, backend } = await follow(t, browser, { mode: "auto", tools: ticketTools(sent) });
  const ran = backend.run("Reply to the tickets", REPLY);
  await tickOf(page, "records@").check();
  await button(page, "Allow all 25").click();
  assert.ok((await ran).ok);
  assert.equal(sent.length, 25);
});

test("the console plans, and a file change opens to its diff", async (t) => {
  const { server, page } = await openConsole(t, browser);
  await writeFile(join(server.workspace, "a.txt"), "old\n");
  await run(page, "Write", `for (const n of "ab") await tools.Write({ file_path: n + ".txt", content: "new\\n" });`);
  await openLine(page, "a.txt");
  await shows(lineOf(page, "a.txt").locator(".removed"), "-old");
  await assertAccessible(page);
  await button(page, "Allow all 2").click();
  await button(page, "Undo all 2 changes").waitFor();
  assert.equal(await readFile(join(server.workspace, "b.txt"), "utf8"), "new\n");

  await run(page, "Write one", `await tools.Write({ file_path: "a.txt", content: "newer\\n" });`);
  await shows(page.getByRole("group", { name: "Allow this? Write" }).locator(".added"), "+newer");
});

test("shows stand-ins, rows that ask again, an incomplete plan, and hostile text as text", async (t) => {
  const hostile = `<img src=x><a href="/">\u202egnp\u00ad.exe`;
  const tools = [
    { name: "create_draft", effect: "write", untrusted: true, run: () => ({ id: "d1", owner: "o@x.example" }) },
    sender([]),
  ];
  const { page, backend } = await follow(t, browser, { tools });
  const script = `const s = ${JSON.stringify(hostile)};
    const draft = await tools.create_draft({ [s]: s });
    await tools.send_email({ to: "ana@x.example", body: "See " + draft.id });
    await tools.send_email({ to: draft.owner, body: s });
    throw new Error("No end");`;
  void backend.run("Draft and send", script);
  await button(page, "Allow 2 of 3 actions").waitFor();
  await shows(page, "This may not be the whole job");
  await shows(page.locator(".apart"), "Where it goes isn't known yet.");
  await openLine(page, "Where it goes");
  await shows(page.locator(".stand-in"), "the id from “Create draft”");
  await shows(page.locator(".inside"), `<a href="/">\\u{202e}gnp\\u{ad}.exe`);
  assert.doesNotMatch(await page.locator("script-story .card").textContent(), /[\u202e\u00ad]/);
  assert.equal(await story(page).locator("img, a").count(), 0);
  await assertAccessible(page);
});

test("says that it looks ahead, and shows how a call differs from its row", async (t) => {
  const [sent, reads] = [[], []];
  const tools = [
    { name: "price", effect: "read", run: () => new Promise((answer) => reads.push(answer)) },
    sender(sent),
  ];
  const { page, backend } = await follow(t, browser, { tools });
  const script = `await tools.send_email({ to: "ana@x.example", body: "Hello" });
    await tools.send_email({ to: "bo@x.example", body: "It costs " + await tools.price({}) });`;
  const ran = backend.run("Quote", script);
  await shows(page, "Looking ahead");
  await assertAccessible(page);
  (await until(() => reads[0]))(10);
  await button(page, "Allow all 2").click();
  (await until(() => reads[1]))(99);
  const differs = page.getByRole("group", { name: "What differs" });
  assert.match(await differs.innerText(), /“Body” has changed\s+You approved\s+It costs 10\s+Now\s+It costs 99/);
  await assertAccessible(page);
  await button(page, "Deny all").click();
  await ran;
  assert.equal(sent.length, 1);
});

test("2,000 rows can't be allowed until all have come, and leave the buttons in reach on a phone", async (t) => {
  const tools = [{ name: "label_email", effect: "write", run: () => true }];
  const { page, backend } = await follow(t, browser, { tools });
  await page.setViewportSize({ width: 360, height: 640 });
  const held = [];
  await page.route("**/rpc", (route) =>
    isPlanRequest(route) && route.request().postDataJSON().params.after === 1500 ? held.push(route) : route.continue(),
  );
  const script = `for (let n = 1; n <= 2000; n++) await tools.label_email({ id: "m" + n + "x", label: "Read" });`;
  void backend.run("Label everything", script, { calls: 2000, seconds: 600 });
  await shows(page, "Loaded 1500 of 2000");
  assert.equal(await page.getByRole("button", { name: /^Allow/ }).count(), 0);
  await (await until(() => held[0])).continue();

  await button(page, "Allow all 2000").waitFor();
  await lineOf(page, "m20x").scrollIntoViewIfNeeded();
  for (const name of ["Allow all 2000", "Deny all"]) {
    const { y, height } = await button(page, name).boundingBox();
    assert.ok(y >= 0 && y + height <= 640, `${name} is at ${y}`);
  }
  assert.equal(await page.getByRole("checkbox").count(), 100);
  await page.getByLabel("Search the plan").fill("m1873x");
  await byKeyboard(tickOf(page, "m1873x"), "Space");
  await page.getByLabel("Search the plan").fill("");
  await assertAccessible(page);
  await button(page, "Skip the list").press("Enter");
  await page.keyboard.press("Enter");
  const { decision, except } = await until(() => backend.events.find(({ type }) => type === "permission.resolved"));
  assert.deepEqual([decision, except], ["allow-plan", [1873]]);
});

test("a source that can't fetch rows still answers one call at a time", async (t) => {
  const sent = [];
  const { page, backend } = await follow(t, browser, { mode: "auto", tools: ticketTools(sent) });
  await shows(page, "No runs yet");
  await page.locator("script-conversation").evaluate((element) => {
    const { stories, request } = element.source;
    element.source = {
      stories,
      request: async (method, it) => (method === "permission.plan" ? {} : request(method, it)),
    };
  });
  void backend.run("Reply to the tickets", REPLY);
  await shows(page, "The plan can't be shown");
  assert.equal(await page.locator(".allow-plan:visible").count(), 0);
  await assertAccessible(page);
  await button(page, "Allow once").click();
  await until(() => sent.length === 1);

  await page.locator("script-conversation").evaluate((it) => (it.source = { stories: it.source.stories }));
  await shows(page, "It is the first action of a plan: Send email 24 times");
  assert.equal(await page.locator(".question button").count(), 0);
});

test("says when an answer came too late", async (t) => {
  const sent = [];
  const { page, backend } = await follow(t, browser, { tools: [sender(sent)] });
  const ran = backend.run("Send", `await tools.send_email({ to: "ana@x.example" });`);
  await page.route("**/rpc", async (route) => {
    const { method, params } = route.request().postDataJSON();
    if (method !== "permission.respond") return route.continue();
    const { permissionId } = params;
    await backend.request("permission.respond", { permissionId, decision: "allow" });
    await ran;
    await route.continue();
  });
  await button(page, "Deny").click();
  await shows(page.getByRole("alert"), "Your answer changed nothing");
  await assertAccessible(page);
  await byKeyboard(button(page, "Dismiss"));
  assert.equal(await page.locator(".notice:visible").count(), 0);
  assert.equal(sent.length, 1);
});

test("a durable run says what it waits for, and asks before it repeats a call", async (t) => {
  const sent = [];
  const hanging = { ...sender(sent), run: (input) => new Promise(() => sent.push(input)) };
  const { server, page, backend } = await follow(t, browser, { durable: true, tools: [hanging] });
  void backend.run("Send", `await tools.send_email({ to: "ana@x.example" }); note("Sent it");`);
  await button(page, "Allow once").waitFor();
  backend.close();
  await button(page, "Allow once").click();
  await shows(page, "Waiting for the app that runs its tools");
  await server.crashAndRestart(undefined, "SIGTERM");
  await shows(page, "Waiting for the server to take it up again");
  await assertAccessible(page);
  await startBackend(server, "chat", { tools: [hanging] });
  await until(() => sent.length === 1);

  await server.crashAndRestart();
  await shows(page, "Waiting for the server to take it up again");
  await startBackend(server, "chat", { tools: [sender(sent)] });
  await shows(page.getByRole("group", { name: "Run this again? Send email" }), "may already have taken effect");
  await assertAccessible(page);
  assert.equal(sent.length, 1);
  await byKeyboard(button(page, "Run it again"));
  await shows(page, "Sent it");
  assert.equal(sent.length, 2);
});
