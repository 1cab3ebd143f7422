// A backend's own changes: in its tools' words, with their Undo and their questions.

import assert from "node:assert/strict";
import { readdir } from "node:fs/promises";
import { after, test } from "node:test";
import { assertAccessible, button, byKeyboard, follow, launch, shows } from "./support/browser.js";
import { until } from "./support/server.js";

const browser = await launch();
after(() => browser.close());

/** `archived` holds the ids that are archived. Those in `locked` can't be brought back. */
function mailbox(archived, locked = new Set()) {
  return [
    {
      name: "archive",
      effect: "write",
      inspect: true,
      undo: true,
      run: ({ id }) => archived.add(id).size,
      onInspect: ({ id }) => ({ summary: `Archive “Newsletter ${id}”` }),
      onUndo({ id }, { direction }) {
        if (locked.has(id)) throw new Error("The mailbox is locked.");
        archived[direction === "undo" ? "delete" : "add"](id);
        return {};
      },
    },
    {
      name: "send_email",
      effect: "send",
      destinations: ["/to"],
      label: { one: "Sent an email", many: "Sent {n} emails" },
      run: () => true,
    },
  ];
}

const TIDY = `for (const id of [1, 2, 3]) await tools.archive({ id });
await tools.Write({ file_path: "report.txt", content: "3 archived" });
await tools.send_email({ to: "ana@x.example", subject: "Tidied" });
note("Tidied the inbox");`;

test("each change is listed in its tool's words, and is undone alone or with the rest", async (t) => {
  const [archived, locked] = [new Set(), new Set([3])];
  const { server, page, backend } = await follow(t, browser, { mode: "auto", tools: mailbox(archived, locked) });
  await backend.run("Tidy", TIDY);
  await byKeyboard(page.locator(".toggle"));
  const activity = page.getByRole("group", { name: "Activity" });
  const change = (hasText) => activity.locator(".rows > li", { hasText }).first();
  await shows(change("Wrote a file"), "report.txt");
  await shows(change("Sent an email to ana@x.example"), "no Undo");

  await byKeyboard(button(change("Newsletter 2"), "Undo this"));
  await shows(page, "Undo will take back 1 call");
  assert.deepEqual([...archived], [1, 2, 3]);
  await byKeyboard(button(page, "Undo"));
  await button(change("Newsletter 2"), "Redo this").waitFor();
  assert.deepEqual([...archived], [1, 3]);
  await assertAccessible(page);

  await byKeyboard(button(page, "Undo 3 of 4 changes"));
  const preview = page.locator(".card > .preview");
  await shows(preview, "Undo will take back 2 calls and change 1 path");
  assert.deepEqual(await preview.locator(".deed").allInnerTexts(), [
    "Archive “Newsletter 3”",
    "Archive “Newsletter 1”",
  ]);
  await shows(preview, "Undo can't take back Send email ×1.");
  await assertAccessible(page);
  await byKeyboard(button(preview, "Undo"));
  await shows(preview, "Undo failed for 1 call");
  await shows(preview, "The mailbox is locked.");
  await assertAccessible(page);
  assert.deepEqual([[...archived], await readdir(server.workspace)], [[3], []]);

  await page.reload();
  await shows(page, "3 changes undone");
  await page.locator(".toggle").click();
  await shows(change("Newsletter 3"), /Undo failed: .*The mailbox is locked/);
  locked.clear();
  await button(page, "Undo 1 of 2 changes").click();
  await button(page, "Undo").click();
  await shows(page, "4 changes undone");
  assert.doesNotMatch(await activity.innerText(), /failed/);
  await button(page, "Redo 4 changes").click();
  await shows(page, "Redo will repeat 3 calls and change 1 path");
  await button(page, "Redo").click();
  await button(page, "Undo 4 of 5 changes").waitFor();
  assert.deepEqual([...archived], [1, 2, 3]);
});

test("each change names its record in words, and one of many is found and undone", async (t) => {
  const contacts = new Set();
  const tools = [
    {
      name: "create_contact",
      effect: "write",
      undo: true,
      run: ({ external_id }) => contacts.add(external_id).size,
      onUndo: ({ external_id }) => (contacts.delete(external_id), {}),
    },
    { name: "post_note", effect: "write", run: () => true },
  ];
  const { page, backend } = await follow(t, browser, { mode: "bypassPermissions", tools });
  const ran = backend.run(
    "Migrate",
    `await tools.post_note({ body: "word ".repeat(60), about: { contactId: 9007199254740993n } });
     for (let id = 4700; id < 4820; id++) await tools.create_contact({ external_id: id });`,
  );
  // A large batch asks in every mode.
  let isOver = false;
  void ran.then(() => (isOver = true));
  await until(async () => {
    const [question] = (await backend.request("permission.list", {})).questions;
    const decision = question?.choices.includes("allow-plan") ? "allow-plan" : "allow-run";
    if (question) await backend.request("permission.respond", { permissionId: question.permissionId, decision });
    return isOver;
  });
  await page.locator(".toggle").click();
  const activity = page.getByRole("group", { name: "Activity" });
  await shows(activity, "Post note contact id 9007199254740993, body word");
  await shows(activity, "external id 4700");
  assert.doesNotMatch(await activity.innerText(), /[_{}"]/);

  await activity.getByLabel("Find a change").fill("contact 4815");
  await shows(activity, "1 of 121");
  await assertAccessible(page);
  await button(activity, "Undo this").click();
  await button(activity, "Undo").click();
  await until(() => contacts.size === 119);
  assert.equal(contacts.has(4815), false);
});

test("a direct call is asked about and undone in its tool's words, and a stale preview of it is withdrawn", async (t) => {
  const archived = new Set();
  const { page, backend } = await follow(t, browser, { tools: mailbox(archived) });
  const called = backend.request("call_tool", { tool: "archive", input: { id: 7 } });
  await shows(page.getByRole("group", { name: "Allow this?" }), "Archive “Newsletter 7”");
  await button(page, "Allow once").click();
  const { callId } = await called;
  await button(page, "Undo this").click();
  await shows(page, "Undo will take back 1 call");
  await backend.request("run.undo", { callId });
  await shows(page, "the preview no longer holds");
  await shows(page, "Direct call · done · undone");
  assert.equal(await page.locator(".title").innerText(), "Archive “Newsletter 7”");
  assert.equal(archived.size, 0);

  await backend.request("conversation.open", { tools: [] });
  await button(page, "Redo this").click();
  await shows(page, "Redo can't reach 1 call now");
  await shows(page, "no longer offers to undo");
  assert.equal(await button(page, "Redo").count(), 0);
});

test("a plan's rows are in their tool's words", async (t) => {
  const { page, backend } = await follow(t, browser, { tools: mailbox(new Set()) });
  void backend.run("Tidy", "for (const id of [1, 2, 3]) await tools.archive({ id });");
  await shows(page.locator(".checklist"), "Archive “Newsletter 3”");
  await assertAccessible(page);
});

test("a tool that asks while it runs is named as the one who asks", async (t) => {
  const text = "The 9:10 is full. Book the 9:40 for $62 instead?";
  const book = {
    name: "book_train",
    effect: "write",
    run: (_, { callId }) => backend.ask("tool.ask", { callId, text }),
  };
  const { page, backend } = await follow(t, browser, { mode: "auto", tools: [book] });
  const ran = backend.run("Book", `return await tools.book_train({ at: "9:10" })`);
  const question = page.getByRole("group", { name: "“Book train” has started, and asks" });
  await shows(question, text);
  await assertAccessible(page);
  await byKeyboard(button(question, "No"));
  assert.deepEqual((await ran).value, { allowed: false });
});

test("an answer to a tool's own question isn't told as an answer to its call", async (t) => {
  const book = {
    name: "book_train",
    effect: "write",
    async run({ at }, { callId }) {
      const { allowed } = await backend.ask("tool.ask", { callId, text: `The ${at} is full. Take the next?` });
      if (!allowed) throw new Error("Nothing was booked.");
      return true;
    },
  };
  const { page, backend } = await follow(t, browser, { plans: false, tools: [book] });
  void backend.run("Book", `for (const at of ["9:10", "17:10"]) await tools.book_train({ at }).catch(() => {});`);
  await button(page, "Allow once").click();
  await button(page, "No").click();
  const second = page.getByRole("group", { name: "Allow this?" });
  assert.doesNotMatch(await second.innerText(), /has had a no/);
  await button(second, "Allow once").click();
  await button(page, "Yes").click();
  await shows(page, "2 calls · 1 failed · 1 done");
  await page.locator(".toggle").click();
  const record = page.getByRole("group", { name: "Questions" });
  await shows(record, "“Book train” asked: The 9:10 is full.");
  const answers = await record.locator(".outcome").allInnerTexts();
  assert.deepEqual(answers, ["Allowed once", "Answered no", "Allowed once", "Answered yes"]);
  await page.getByText("Details for developers").click();
  await button(page, "Step by step").click();
  await shows(page.locator(".stepper"), "Allowed once");
  await assertAccessible(page);
});
