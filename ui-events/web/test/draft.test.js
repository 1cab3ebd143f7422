// A question's state and its answer, with no page.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Draft } from "../src/draft.js";
import { field, money, title, unknowns } from "../src/plain.js";
import { setWording, worded } from "../src/wording.js";
import { timeLeft } from "../src/words.js";
import { startBackend, startServer, until } from "./support/server.js";

let questions = 0;

/** A loaded draft of these rows, and the answers that it sends. */
async function draftOf(given) {
  const rows = given.map((row, at) => ({
    row: at + 1,
    tool: "pay",
    summary: "Pay",
    input: {},
    destinations: [],
    reasons: [],
    ...row,
  }));
  const totals = [{ tool: "pay", currency: rows[0].currency, action: "Pay {n} bills" }];
  const plan = { rows: rows.length, asked: 1, totals, unusual: rows.filter((it) => it.unusual).map(({ row }) => row) };
  const sent = [];
  const request = async (method, params) => (method === "permission.plan" ? { rows } : sent.push(params));
  const draft = new Draft({ permissionId: `q${++questions}`, choices: ["allow-plan"], reasons: [], plan }, request);
  await draft.load();
  return { draft, sent };
}

test("names, pointers and money read as the host's do", () => {
  assert.deepEqual(["mark_chased", "mail.sendDraft", "sluicegate:infer"].map(title), [
    "Mark chased",
    "Send draft (mail)",
    "Ask a model",
  ]);
  assert.equal(field("/*/customer/0/emailAddress"), "customer › email address");
  assert.equal(
    unknowns("⟦row 2: /refund_id⟧, ⟦row 3: ⟧, ⟦a number⟧ ⟦"),
    "⟨the refund id from row 2⟩, ⟨the answer of row 3⟩, ⟨a number⟩ ⟦",
  );
  const sums = [[2016.7, "USD"], [-5, "EUR"], [1e6, "JPY"], [0.125, "CHF"], [49.5]];
  assert.deepEqual(
    sums.map((it) => money(...it)),
    ["$2,016.70", "-€5.00", "1,000,000 JPY", "0.125 CHF", "49.5"],
  );
});

test("with every row ticked, the headline is the host's own sentence", async (t) => {
  const server = await startServer();
  t.after(() => server.close());
  const tools = [
    { name: "pay", effect: "pay", amount: "/sum", currency: "/in", destinations: ["/to"] },
    { name: "tip", effect: "pay", amount: "/sum" },
    { name: "archive", effect: "delete", items: "/ids", label: { one: "a", many: "b", do: "Archive {n} mails" } },
    { name: "purge", effect: "delete", items: "/ids" },
    { name: "share", effect: "write", destinations: ["/to"] },
    { name: "note", effect: "write" },
  ].map((tool) => ({ ...tool, run: () => ({ n: 1 }) }));
  const scripts = [
    `for (const [sum, code] of [[0.1, "USD"], [0.2, "USD"], [900, "JPY"], [1200, "JPY"], [-4, "CHF"]])
      await tools.pay({ sum, in: code, to: sum + "@x.example" })`,
    `const { n } = await tools.tip({ sum: 1.5 }); await tools.tip({ sum: n * 2 }); await tools.archive({ ids: [1, 2] })`,
    `for (const n of [1, 2]) { await tools.purge({ ids: [n, n + 5] }); await tools.share({ to: "https://x.example/" + n }) }
      await tools.share({})`,
    `await tools.tip({ sum: 1 }); await tools.archive({ ids: [1] }); await tools.purge({ ids: [3] });
      for (const n of [1, 2]) { await tools.pay({ sum: n, in: "EUR", to: "a@x.example" }); await tools.note({ n }) }`,
  ];
  for (const [index, script] of scripts.entries()) {
    const backend = await startBackend(server, `chat${index}`, { tools });
    void backend.run("Job", script);
    const question = await until(() => backend.events.find(({ plan }) => plan));
    const draft = new Draft(question, backend.request);
    await draft.load();
    const rows = draft.getState().lines.flatMap((line) => line.rows);
    assert.equal(rows.length, question.plan.rows);
    draft.choose(rows, "run");
    assert.equal(draft.getState().headline.join("; "), question.plan.summary);
  }
});

test("an unusual row starts out with its whole group, and no answer but the plan's is then sent", async () => {
  const { draft, sent } = await draftOf([{ group: 1 }, { group: 1, unusual: "Large" }, {}, { asksAgain: "Unknown" }]);
  await draft.respond("allow-run");
  assert.match(draft.getState().problem, /unticked/);
  draft.choose([{ row: 4 }], "out");
  await draft.allow();
  assert.deepEqual(
    sent.map(({ except, include }) => [except, include]),
    [[[1, 2, 4], []]],
  );
});

test("a corrected amount that can't be traced to one field is unknown, and never the old one", async () => {
  const row = (n) => ({ amount: n, currency: "USD", input: { price: n, total: n } });
  const { draft } = await draftOf([row(5), row(7)]);
  draft.correct({ row: 2 }, "/total", "70");
  assert.deepEqual(draft.getState().headline, ["Pay 2 bills, $5.00 and 1 unknown amount"]);
  draft.correct({ row: 2 }, "/total", "7");
  assert.deepEqual(draft.getState().headline, ["Pay 2 bills, $12.00 in all"]);
});

test("a corrected address is the one that the line and the headline name", async () => {
  const row = (to) => ({ input: { to }, destinations: [{ text: to }] });
  const { draft } = await draftOf([row("a@x.example"), row("b@x.example")]);
  draft.correct({ row: 2 }, "/to", "a@x.example");
  const { headline, lines } = draft.getState();
  assert.deepEqual([headline, lines[1].rows[0].summary], [["Pay 2 bills to a@x.example"], "Pay to a@x.example"]);
});

test("a host's phrase is replaced by its code, nested ones too, and a value is never a template", (t) => {
  t.after(() => setWording({}));
  setWording({ planSources: "Aus {sources}.", fromYou: "dir", "{first} and {last}": "{first} und {last}" });
  const sources = [
    { code: "fromYou", text: "you" },
    { code: "fromAnswer", text: "{sources}|x" },
  ];
  const details = [{ code: "planSources", values: { sources }, text: "From there." }];
  assert.equal(
    worded({ code: "planUnnamed", text: "Unnamed. From there.", details }),
    "Unnamed. Aus dir und {sources}|x.",
  );
  assert.equal(worded({ text: "An old reason." }), "An old reason.");
});

test("the time left comes from the pace of the approved rows, or else of the script's progress", () => {
  const request = { plan: { rows: 105, unusual: [], totals: [{ tool: "tag" }] }, script: { step: 1 } };
  const calls = [1, 2, 3].map((step) => ({ step, tool: "tag", status: "success", at: step * 6000 }));
  const questions = [{ request, decision: "allow-plan", except: [7, 8] }];
  assert.equal(timeLeft({ run: {}, calls, questions }), "about 10 min left");
  const run = { startedAt: 0, at: 10_000, progress: { done: 10, total: 40 } };
  assert.equal(timeLeft({ run, calls: [], questions: [] }), "about 30 s left");
});
