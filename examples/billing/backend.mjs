// A billing backend whose night job chases invoices, and leaves the large ones to a manager. See README.md.
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { questionText, Sluicegate } from "sluicegate";
import { Webhook } from "standardwebhooks";

/** @import { Tool, Webhook as Notice } from "sluicegate" */

const { SLUICEGATE_URL = "http://127.0.0.1:7420", WEBHOOK_SECRET, PORT = "3000" } = process.env;
if (!WEBHOOK_SECRET) throw new Error("Set WEBHOOK_SECRET to the secret that the host signs with.");
const verifier = new Webhook(WEBHOOK_SECRET);

const MANAGER = "dana@billing.example";

/** Sixty overdue invoices, of which the last sixteen are over $500. */
const invoices = Array.from({ length: 60 }, (_, index) => ({
  id: `INV-${1001 + index}`,
  email: `customer${index + 1}@example.com`,
  amount: 65 + 10 * index,
}));

/** What a model would write for the night job. */
const CHASE = `
for (const { id, email, amount } of await tools.list_overdue({})) {
  await tools.send_reminder({ invoice: id, to: email, amount });
}`;

/** @type {Tool[]} */
const tools = [
  { name: "list_overdue", effect: "read", run: () => invoices },
  {
    name: "send_reminder",
    effect: "send",
    destinations: "/to",
    inputSchema: {
      type: "object",
      properties: { invoice: { type: "string" }, to: { type: "string" }, amount: { type: "number" } },
      required: ["invoice", "to", "amount"],
    },
    inspect: ({ invoice, amount }) => ({ summary: `Ask for $${amount} on ${invoice}` }),
    run: (reminder) => print("customer", JSON.stringify(reminder)),
  },
];

const gate = await Sluicegate.connect(SLUICEGATE_URL);
// Opening at start-up serves the tools to a job that was approved while this process was away.
const chat = await gate.open("night-job", {
  profile: "background",
  tenant: "acme",
  tools,
  // Without it the 20th send would ask. No grant answers the manager's rule.
  grants: [{ tool: "send_reminder", limit: 100, per: "turn" }],
});

/**
 * Stands in for the mail server, Slack and the model.
 * @param {string} reader
 * @param {string} message
 */
function print(reader, message) {
  console.log(message.replace(/^/gm, `${reader}> `));
}

/**
 * Takes one turn, in which the model hears what became of its earlier jobs.
 * @param {string} message
 * @param {string} [script]
 */
async function turn(message, script) {
  const { updates } = await chat.startTurn(message);
  try {
    if (updates) print("model", updates);
    if (script) print("model", (await chat.runScript({ title: "Chase overdue invoices", script })).text);
  } finally {
    await chat.endTurn();
  }
}

async function listActivity() {
  const { items } = await gate.activity({ conversationId: chat.id, limit: 100 });
  for (const { destinations, by, editedBy } of items) {
    print("activity", `${destinations}: allowed by ${by ?? "the grant"}${editedBy ? `, edited by ${editedBy}` : ""}`);
  }
}

/**
 * A webhook holds no input, and may be late or come twice. So this reads the question, if it still waits.
 * @param {Notice} notice
 */
async function notify({ type, data: { conversationId, permissionId } }) {
  if (type === "job.ended") print("log", "A job that waited has ended.");
  if (type !== "question.opened") return;
  const { questions } = await gate.questions({ conversationId, permissionId });
  for (const question of questions) {
    const { url } = await gate.createToken(question, { roles: ["manager"], by: MANAGER });
    const rows = question.plan && (await gate.planRows(question));
    print("manager", questionText(question, { rows, url }));
  }
}

const server = createServer(async (request, response) => {
  let notice;
  try {
    if (!(Number(request.headers["content-length"]) < 65_536)) throw new Error("This is too long for a webhook.");
    // The signature is of the exact bytes, so verify them before anything parses them.
    notice = verifier.verify(await text(request), /** @type {Record<string, string>} */ (request.headers));
  } catch {
    return response.writeHead(401).end();
  }
  try {
    await notify(/** @type {Notice} */ (notice));
    response.writeHead(204).end();
  } catch (error) {
    // The host sends it again.
    console.error(error);
    response.writeHead(500).end();
  }
});
server.listen(Number(PORT), "127.0.0.1", () => print("log", `Listening on http://127.0.0.1:${PORT} for webhooks.`));

for await (const command of createInterface({ input: process.stdin })) {
  if (command === "chase") await turn("Chase the overdue invoices.", CHASE);
  else if (command === "turn") await turn("How did it go?");
  else if (command === "activity") await listActivity();
  else print("log", "Type chase, turn or activity.");
}
server.close();
await gate.close();
