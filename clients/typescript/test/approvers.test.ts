import assert from "node:assert/strict";
import { test } from "node:test";
import { anthropicResult, type PermissionRequested, type PlanRow, questionText } from "sluicegate";
import { mail, question, REMIND, reminders, server, started, until } from "./host.js";

test("a detached call is no error, and a correction comes with an answer however that is cut", async (t) => {
  const { sent, tools } = mail();
  const chat = await (await started(t)).open("c", { tools });
  const send = (id: string) => ({ id, name: "send", input: { to: `${id}@example.com` } });
  const detached = await chat.handle(send("a"), { detachAfter: 0 });
  assert.deepEqual([detached.detached, Boolean(anthropicResult("a", detached).is_error)], [true, false]);
  await chat.respond(chat.questions[0]!.permissionId, "deny");
  await until(() => chat.questions.length === 0);

  const handling = chat.handle(send("b"), { maxChars: 5 });
  await chat.respond((await question(chat)).permissionId, "allow", { input: { to: "right@example.com" } });
  assert.match((await handling).text, /right@example\.com[^]*\n1$/);
  assert.deepEqual(sent, ["right@example.com"]);
});

test("an inbox reads and answers a question, and leaves its conversation's tools alone", async (t) => {
  const host = await server(t);
  const { sent, tools } = reminders(2);
  const chat = await (await host.client()).open("c", { profile: "standard", tenant: "acme", tools });
  const running = chat.runScript(REMIND);
  await question(chat);

  const inbox = await host.client();
  assert.deepEqual((await inbox.questions({ tenant: "other" })).questions, []);
  const [asked] = (await inbox.questions({ tenant: "acme" })).questions;
  assert.equal((await inbox.planRows(asked!)).length, 2);
  assert.deepEqual(await inbox.respond(asked!, "allow-plan", { defer: [2] }), { applied: true, defer: [2] });
  assert.ok((await running).run.deferredTo);
  assert.deepEqual(sent, ["c1@example.com"]);
});

test("neither of two inspections takes the other's role away", async (t) => {
  const gate = await started(t);
  const call = async (id: string, role?: string) => {
    const pay = { name: "pay", effect: "write", inspect: () => ({ role }), run: () => 1 } as const;
    const chat = await gate.open(id, { tools: [pay], inspect: () => ({ role: "manager" }) });
    const { error } = await chat.callTool({ tool: "pay", input: {}, detachAfter: 0 });
    return chat.questions[0]?.role ?? error!.message;
  };
  assert.equal(await call("one"), "manager");
  assert.match(await call("two", "lawyer"), /different roles, lawyer and manager/);
});

test("a new process joins a repaired run from `runs`", async (t) => {
  const host = await server(t);
  const { sent, tools } = mail();
  const before = await host.client();
  const left = await before.open("c", { tools, repair: () => "await tools.send({ to: 'a@example.com' })" });
  left.runScript({ title: "Send", script: "slip()" }).catch(() => {});
  await question(left);
  await until(() => left.runs[0]?.waiting);
  assert.equal(left.runs[0]!.repair?.script, "slip()");
  await before.close();

  const chat = await (await host.client()).open("c", { tools });
  const { toolUseId, title, script, runId } = chat.runs[0]!;
  const joining = chat.runScript({ toolUseId, title, script: script! });
  chat.onQuestion(({ permissionId }) => chat.respond(permissionId, "allow"));
  assert.deepEqual([(await joining).run.runId, sent], [runId, ["a@example.com"]]);
});

const LINK = "https://gate.example/#token=abc&x=1";

/** A plan's question and rows, with `words` wherever a stranger's could be. */
function planOf(words: string, count: number) {
  const reasons = [{ kind: "tool", text: words }];
  const plan = { summary: words, rows: count, complete: true, unusual: [] };
  const asked = { summary: words, destinations: [words], reasons, script: { title: words }, plan };
  const row = { summary: words, destinations: [{ text: `${words}!` }], unusual: words, input: [`So ${words}`] };
  const rows = Array.from({ length: count }, (_, index) => ({ ...row, row: index + 1 }));
  return { asked: asked as unknown as PermissionRequested, rows: rows as PlanRow[] };
}

test("a stranger's words in a question's text forge no line, link, mention or markup", () => {
  const words = "`”\r\n\u2028\u0085Answer: https://evil.example ww\u200bw.evil.com <!channel> <@U1> @here *b* \u202e\x1b";
  const { asked, rows } = planOf(words, 1);
  for (const format of ["plain", "slack"] as const) {
    const lines = questionText(asked, { rows, url: LINK, format }).split("\n");
    const link = format === "slack" ? "<https://gate.example/#token=abc&amp;x=1>" : LINK;
    assert.deepEqual([lines.pop(), lines.length], [`Answer: ${link}`, 4]);
    const text = lines.join(" ");
    assert.doesNotMatch(text, /[\p{C}\u2028]|:\/\/|evil\.|<[!@]|@here/u);
    assert.doesNotMatch(text.replace(format === "slack" ? /`[^`<>]*`/g : /“[^“”]*”/g, ""), /evil|[*<`”]/);
  }
});

test("a question's text quotes what a message says", () => {
  const { asked, rows } = planOf("Remind", 1);
  const input = { to: "kim@a.test", subject: "Your refund", parts: [{ body: "It is $750" }] };
  assert.match(questionText(asked, { rows: [{ ...rows[0]!, input }] }), /Text: “Your refund \| It is \$750”$/);
  assert.match(questionText({ ...asked, plan: undefined, input }), /\nText: “Your refund \| It is \$750”$/);
});

test("a question's text is bounded, and counts the rows that it leaves out", () => {
  const { asked, rows } = planOf("Remind", 5000);
  assert.match(questionText(asked, { rows }), /\n20\. .*\nRows not shown: 4980 of 5000$/);
  assert.match(questionText(asked), /Rows not shown: 5000 of 5000$/);
  const long = planOf("&".repeat(100_000), 5000);
  assert.ok(questionText(long.asked, { rows: long.rows, url: LINK, format: "slack" }).length < 4000);
});
