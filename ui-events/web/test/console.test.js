// The console in real Chromium, against the real server.

import assert from "node:assert/strict";
import { readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import {
  assertAccessible,
  button,
  byKeyboard,
  launch,
  openConsole,
  run,
  setUp,
  shows,
  story,
} from "./support/browser.js";
import { CHASE, mailTools } from "./support/mail.js";
import { startBackend, until } from "./support/server.js";

const browser = await launch();
after(() => browser.close());

const forDevelopers = (within) => within.getByText("Details for developers").click();

const ENDLESS = `note("All done"); progress(3, 4, "rounds"); await new Promise((go) => setTimeout(go, 500_000));`;

test("runs a script, answers it, stops another, reloads mid-run, undoes and redoes", async (t) => {
  const { server, page } = await openConsole(t, browser);
  const notes = join(server.workspace, "notes.txt");
  await writeFile(notes, "before\n");
  assert.ok(!page.url().includes("token"));

  await run(
    page,
    "Tidy the notes",
    `await tools.Write({ file_path: "notes.txt", content: "after\\n" });
     await tools.Write({ file_path: "new.txt", content: "new" });
     note("Wrote two files"); return 6 * 7;`,
  );
  const question = page.getByRole("group", { name: "Plan", exact: true });
  await shows(question, "notes.txt");
  await assertAccessible(page);
  await page.reload();
  await until(async () => (await page.title()).startsWith("Waiting for you"));
  assert.equal(await readFile(notes, "utf8"), "before\n");
  await button(question, "Allow all 2").click();
  await shows(story(page), "Wrote two files");
  assert.equal(await readFile(notes, "utf8"), "after\n");

  await run(page, "Go round", ENDLESS);
  await shows(story(page), "3 of 4 rounds · All done");
  await page.reload();
  await shows(story(page), "3 of 4 rounds · All done");
  assert.equal(await page.getByRole("progressbar").getAttribute("aria-valuenow"), "75");
  await button(story(page), "Stop").click();
  await shows(story(page).locator(".title"), "Stopped: Go round");

  const first = story(page, 1);
  await button(first, "Undo all 2 changes").click();
  await first.locator(".preview").getByText("notes.txt").click();
  await shows(first, "+before");
  await assertAccessible(page);
  assert.equal(await readFile(notes, "utf8"), "after\n");
  await button(first, "Undo").click();
  await shows(first, "2 changes undone");
  assert.deepEqual([await readdir(server.workspace), await readFile(notes, "utf8")], [["notes.txt"], "before\n"]);

  const told = () => page.locator("script-story .head").allInnerTexts();
  const before = await told();
  await page.reload();
  await shows(first, "2 changes undone");
  assert.deepEqual(await told(), before);

  await button(first, "Redo 2 changes").click();
  await button(first, "Redo").click();
  await button(first, "Undo all 2 changes").waitFor();
  assert.equal(await readFile(notes, "utf8"), "after\n");

  await first.getByRole("button", { name: "Wrote two files" }).click();
  await shows(first, "Plan allowed");
  await forDevelopers(first);
  await shows(first.getByRole("group", { name: "What went back to the model" }), "42");
  await assertAccessible(page);
});

test("a failed run says so, marks its line, and can be gone through step by step", async (t) => {
  const { page } = await openConsole(t, browser);
  const script = `note("It all worked");\nawait tools.LS({});\nawait tools.Read({ file_path: "missing.txt" });`;
  await run(page, "Look around", script);
  await page.getByRole("button", { name: "Failed: Look around" }).press("Enter");
  await forDevelopers(page);
  assert.match(await page.locator(".failing").innerText(), /missing\.txt[^]*Failed here/);
  await button(page, "Copy").click();
  await shows(page, "Copied");
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), script);

  await button(page, "Step by step").click();
  await shows(page, "Step 1 of 2: LS, done");
  await page.getByRole("slider").press("ArrowRight");
  await shows(page, "Step 2 of 2: Read, failed");
  await shows(page.getByRole("group", { name: "Input" }), "missing.txt");
  await assertAccessible(page);
});

test("Undo leaves a file that was changed since, until told to include it", async (t) => {
  const { server, page } = await openConsole(t, browser);
  await page.getByLabel("Mode").selectOption("acceptEdits");
  await run(page, "Write", `await tools.Write({ file_path: "a.txt", content: "script" });`);
  await button(page, "Undo 1 change").waitFor();
  await writeFile(join(server.workspace, "a.txt"), "mine");
  await button(page, "Undo 1 change").click();
  await shows(page, "1 file left alone");
  assert.equal(await button(page, "Undo").count(), 0);
  await button(page, "Include files changed since").click();
  await button(page, "Undo").click();
  await shows(page, "1 change undone");
  assert.deepEqual(await readdir(server.workspace), []);
});

test("a person's token follows one conversation, and answers by keyboard within a limit", async (t) => {
  const { server, page } = await setUp(t, browser);
  const sent = [];
  const backend = await startBackend(server, "chat-7", { mode: "auto", plans: false, tools: mailTools(sent) });
  const { token } = await backend.request("token.create");
  const ran = backend.run("Chase late invoices", CHASE);
  await page.goto(`${server.url}/#token=${token}&conversation=chat-7`);

  await shows(page.getByRole("group", { name: "Allow this?" }), "ana@alder-print.example");
  assert.equal(await button(page, "Run").count(), 0);
  await page.getByText("Limits for a lasting yes").press("Enter");
  await page.getByLabel("At most").fill("2");
  await page.getByLabel("destinations not shown").press("Space");
  await assertAccessible(page);
  // A press that lands on the next question the moment that it appears must not answer it.
  await page.locator(".question").evaluate(({ parentNode }) => {
    new MutationObserver(() => parentNode.querySelector(".allow")?.click()).observe(parentNode, { childList: true });
  });
  await until(() => button(page, "Allow for this run").isEnabled());
  await button(page, "Allow for this run").press("Enter");
  await page.getByRole("group", { name: /^Allow this.*cy@dune/ }).waitFor();
  assert.equal(await page.locator(".toggle:focus").count(), 1);
  await button(page, "Deny").click();
  await ran;
  await shows(page, "4 calls · 1 declined");
  assert.deepEqual(sent.sort(), ["ana@alder-print.example", "bo@brook-hosting.example"]);

  await startBackend(server, "chat-8", {});
  await page.goto(`${server.url}/#token=${token}&conversation=chat-8`);
  await shows(page, "is for another conversation");
});

test("asks for a token, and says what the server refused", async (t) => {
  const { server, page } = await setUp(t, browser);
  await page.goto(`${server.url}/#token=wrong`);
  await shows(page, "That token is wrong");
  await assertAccessible(page);
  let connect;
  const connecting = new Promise((resolve) => (connect = resolve));
  await page.route("**/events?*", (route) => connecting.then(() => route.continue()));
  await page.getByLabel("Token").fill(server.token);
  await button(page, "Sign in").click();
  await page.getByLabel("Workspace", { exact: true }).fill(join(server.workspace, ".."));
  await button(page, "Run").click();
  await shows(page.getByRole("alert"), "workspace_roots");
  connect();
  await shows(page.locator("#status"), "Live");
  assert.match(await page.locator("#problem").innerText(), /workspace_roots/);
});

test("takes up again after the server crashes", async (t) => {
  const { server, page } = await openConsole(t, browser);
  await run(page, "Go round", ENDLESS);
  await shows(story(page), "3 of 4");
  await server.crashAndRestart(async () => {
    await shows(story(page), "Out of touch");
    await button(page, "Run").click();
    await shows(page.locator("#problem"), "can't be reached");
  });
  await page.locator("#problem").waitFor({ state: "hidden" });
  await button(story(page), "Stop").click();
  await shows(story(page), "Stopped: Go round");
  await run(page, "Again", `note("Back")`);
  await shows(story(page), "Back");
});

test("markup and bidirectional controls from a script or a tool stay text", async (t) => {
  const { server, page } = await setUp(t, browser);
  const hostile = `<img src=x onerror="document.title='run'"><a href="/">\u202egnp.exe`;
  const tools = [{ name: "echo", effect: "send", destinations: ["/to"], run: () => hostile }];
  const backend = await startBackend(server, "chat", { tools });
  const script = `const s = ${JSON.stringify(hostile)}; note(s); progress(1, 2, s);
    await tools[s]({}).catch(() => {}); console.log(await tools.echo({ to: s, [s]: s })); throw new Error(s);`;
  const ran = backend.run(hostile, script);
  await page.goto(`${server.url}/#token=${server.token}&conversation=chat`);
  const assertInert = async () => {
    const text = await page.locator("script-story .card").textContent();
    assert.ok(text.includes(`<a href="/">\\u{202e}gnp.exe`) && !text.includes("\u202e"), text);
    assert.equal(await story(page).locator("img, a").count(), 0);
  };
  await button(page, "Allow once").waitFor();
  await assertInert();
  await button(page, "Allow once").click();
  await ran;
  await page.getByRole("button", { name: "Failed:" }).click();
  const closed = page.locator(".record details:not([open]) > summary");
  const output = page.getByRole("group", { name: "Output" });
  for (;;) {
    // What a click opens is drawn a moment later.
    await output.or(closed).first().waitFor({ state: "attached" });
    if (await output.count()) break;
    await closed.first().click();
  }
  await shows(output, "gnp.exe");
  await assertInert();
  await assertAccessible(page);
});

test("2,000 calls are drawn a page at a time", async (t) => {
  const { server, page } = await setUp(t, browser);
  const backend = await startBackend(server, "chat", { tools: [{ name: "look", effect: "read", run: ({ n }) => n }] });
  await page.goto(`${server.url}/#token=${server.token}&conversation=chat`);
  const script = "await Promise.all(Array.from({ length: 2000 }, (_, n) => tools.look({ n })))";
  const ran = backend.run("Look at everything", script, { calls: 2000, seconds: 600 });
  await page.getByRole("button", { name: "Look at everything" }).click();
  await forDevelopers(page);
  await page.locator(".group > summary").click();
  assert.ok((await ran).ok);
  await button(page, "Show 100 more of 1900").click();
  await button(page, "Show 100 more of 1800").waitFor();
  const steps = Array.from({ length: 200 }, (_, n) => String(n + 1));
  assert.deepEqual(await page.locator(".group .step").allTextContents(), steps);
});

test("shows both attempts of a repaired script, also when the repair comes while it is open", async (t) => {
  const { server, page } = await setUp(t, browser);
  let mend;
  const repair = () => new Promise((resolve) => (mend = resolve));
  const backend = await startBackend(server, "mended", { workspace: server.workspace, repair });
  const slip = "const files = await tools.LS({});\nreturn files.missing.length;";
  const ended = backend.run("Count the files", slip, { repair: true });
  await page.goto(`${server.url}/#token=${server.token}&conversation=mended`);
  await story(page).locator(".toggle").click();
  await forDevelopers(page);
  await shows(story(page), "return files.missing.length;");
  await until(() => mend);
  mend("throw new Error('<b>No better</b>');");
  await ended;

  const [first, second] = ["First attempt", "Repaired script"].map((name) =>
    page.getByRole("group", { name, exact: true }),
  );
  await shows(first, /TypeError[^]*It had made 1 call/);
  await shows(first.locator(".failing"), "return files.missing.length;");
  await shows(second, /line 1: Error: <b>No better<\/b>/);
  assert.equal(await second.locator(".failing").count(), 0);
  await shows(story(page).locator(".subtitle"), "1 call · 2 attempts");
  await assertAccessible(page);
});

test("a run keeps the settings that it was started with, and its card names them", async (t) => {
  const { server, page } = await openConsole(t, browser);
  const later = (
    name,
  ) => `while (!JSON.stringify(await tools.LS({})).includes("go.txt")) await new Promise((go) => setTimeout(go, 300));
    await tools.Write({ file_path: "${name}", content: "" }); note("Wrote ${name}");`;
  await page.getByLabel("Mode").selectOption("plan");
  await run(page, "Look", later("a.txt"));
  await page.getByLabel("Mode").selectOption("auto");
  await run(page, "Write", later("b.txt"));
  await page.getByLabel("Mode").selectOption("default");
  await page.getByLabel("Workspace", { exact: true }).fill("");
  await run(page, "Without", `note(Object.keys(tools).includes("LS") ? "It has files" : "It has no files")`);
  await shows(story(page), "It has no files");

  await page.evaluate(() => localStorage.clear());
  await page.reload();
  await shows(story(page), "Ask before changes · no workspace");
  await shows(story(page, 1), `Auto · ${server.workspace}`);
  await shows(story(page, 2), `Only read · ${server.workspace}`);
  await assertAccessible(page);
  await writeFile(join(server.workspace, "go.txt"), "");
  await shows(story(page, 1), "Wrote b.txt");
  await shows(story(page, 2), "1 refused");
  assert.deepEqual(await readdir(server.workspace), ["b.txt", "go.txt"]);
});

test("a tool that a run lacked points to its field, and a missing workspace names the roots", async (t) => {
  const { server, page } = await openConsole(t, browser);
  const blames = async (field, words) => {
    await shows(page.locator("#problem"), words);
    assert.equal(await page.locator(`[name=${field}][aria-invalid=true]:focus`).count(), 1);
  };
  await run(page, "Shell", `await tools.Bash({ command: "true" })`);
  await blames("shell", "tick it to give a script Bash");
  await page.getByLabel("Workspace", { exact: true }).fill("");
  assert.equal(await page.getByRole("alert").count(), 0);
  await run(page, "List", "await tools.LS({})");
  await blames("workspace", `LS needs a folder to work in. Name one that is, or lies under, ${server.workspace}.`);
  await assertAccessible(page);
  await page.getByLabel("Shell").check();
  await button(page, "Run").click();
  await blames("workspace", /the shell needs a folder.*\/work\.$/);
  await page.getByLabel("Workspace", { exact: true }).fill("..");
  await button(page, "Run").click();
  await blames("workspace", `The roots are ${server.workspace}.`);
});

test("no choice is clipped in its box", async (t) => {
  const { page } = await openConsole(t, browser);
  for (const width of [360, 901, 1280]) {
    await page.setViewportSize({ width, height: 720 });
    const clipped = await page.locator("select").evaluateAll((all) =>
      all
        .filter((box) => {
          const given = box.offsetWidth;
          box.style.width = "max-content";
          const needed = box.offsetWidth;
          box.style.width = "";
          return needed > given;
        })
        .map(({ name }) => name),
    );
    assert.deepEqual(clipped, [], `at ${width} px`);
  }
});

test("a script is written, run, stopped and opened by keyboard alone", async (t) => {
  const { page } = await openConsole(t, browser);
  await byKeyboard(page.getByRole("textbox", { name: "Script" }), "Control+A");
  await page.keyboard.insertText(ENDLESS);
  await byKeyboard(page.getByLabel("Mode"), "ArrowUp");
  await page.keyboard.press("Control+Enter");
  await shows(story(page), "Only read");
  await byKeyboard(button(page, "Stop"));
  await shows(story(page), "Stopped: Count to twenty");
  await page.keyboard.press("Enter");
  await byKeyboard(page.locator(".developers > summary"));
  await shows(story(page), "What went back to the model");
});

test("takes a language and a limit of calls, and runs once for a double click", async (t) => {
  const { page } = await openConsole(t, browser);
  await page.getByLabel("Calls").fill("1");
  await page.getByLabel("Language").selectOption("Python");
  await run(page, "Twice", "for _ in range(2): tools.LS({})");
  await shows(story(page), "Stopped at its limit of tool calls: Twice");
  await button(page, "Run").hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  await page.getByLabel("Language").selectOption("");
  await run(page, "Last", "return 1");
  await shows(story(page), "Last");
  assert.equal(await page.locator("script-story").count(), 2);
});

test("Deny and Stop work with eight tabs open", async (t) => {
  const { server, page } = await setUp(t, browser);
  const backend = await startBackend(server, "chat", { mode: "auto", plans: false, tools: mailTools() });
  const ran = backend.run("Chase late invoices", CHASE);
  let last = page;
  for (let tabs = 1; tabs <= 8; tabs++) {
    if (tabs > 1) last = await page.context().newPage();
    await last.goto(`${server.url}/#token=${server.token}&conversation=chat`);
    await button(last, "Deny").waitFor();
  }
  await button(last, "Deny").click();
  await last.getByRole("group", { name: /^Allow this.*bo@brook/ }).waitFor();
  await button(last, "Stop").click();
  assert.equal((await ran).run.state, "stopped");
  for (const tab of [page, last]) await shows(tab, "Stopped: Chase late invoices");
});
