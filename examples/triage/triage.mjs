// Triages 200 tickets under quarantine, and asks once before it replies to the angry ones. See README.md.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { questionText, Sluicegate } from "sluicegate";

/** @import { Model, Tool } from "sluicegate" */

const THINGS = ["kettle", "lamp", "desk", "chair", "radio"];

/** One customer in ten is angry. */
const tickets = Array.from({ length: 200 }, (_, index) => {
  const thing = THINGS[Math.floor(index / 10) % THINGS.length];
  const isAngry = index % 10 === 3;
  return {
    id: 1001 + index,
    email: `customer${index + 1}@example.com`,
    subject: isAngry ? `Broken ${thing}, again` : `A question about my ${thing}`,
    body: isAngry ? `My ${thing} has broken twice. This is unacceptable!` : `Does my ${thing} come in blue?`,
  };
});

/** What the chat's model would write. */
const TRIAGE = `
const tickets = await tools.list_tickets({});
const schema = { type: "boolean" };
const moods = await Promise.all(tickets.map(({ body }) => infer("Is this customer angry?\\n" + body, { schema })));
const angry = tickets.filter((_, index) => moods[index]);
const drafts = await Promise.all(angry.map(({ body }) => infer("Draft a short apology for this ticket.\\n" + body)));
for (const [index, { id, email }] of angry.entries()) {
  await tools.send_reply({ ticket: id, to: email, text: drafts[index] });
}
return { tickets: tickets.length, replied: angry.length, firstSubject: angry[0].subject };`;

let inferences = 0;

/**
 * Stands in for a model. Like a real one, it never writes the same draft twice.
 * @type {Model}
 */
function model({ prompt, schema }) {
  inferences++;
  if (schema) return /unacceptable/.test(prompt);
  return `We are sorry about your ${/My (\w+)/.exec(prompt)?.[1]}, and will replace it. Your case is ${inferences}.`;
}

/** @type {Tool[]} */
const tools = [
  { name: "list_tickets", effect: "read", untrusted: ["/*/subject", "/*/body"], run: () => tickets },
  {
    name: "send_reply",
    effect: "send",
    destinations: "/to",
    label: { one: "Replied to a ticket", many: "Replied to {n} tickets", do: "Reply to {n} tickets" },
    inputSchema: {
      type: "object",
      properties: { ticket: { type: "integer" }, to: { type: "string" }, text: { type: "string" } },
      required: ["ticket", "to", "text"],
    },
    run: (reply) => print("sent", JSON.stringify(reply)),
  },
];

const dataDir = mkdtempSync(join(tmpdir(), "sluicegate-triage-"));
const gate = await Sluicegate.start({ dataDir });
const keyboard = createInterface({ input: process.stdin });
const answers = keyboard[Symbol.asyncIterator]();
try {
  const chat = await gate.open("triage", { profile: "standard", tools, model });
  chat.onQuestion(async (question) => {
    const rows = await chat.planRows(question.permissionId);
    for (const { input } of rows) print("draft", JSON.stringify(input));
    print("person", `${questionText(question)}\nSend these drafts? (y/n)`);
    const { value } = await answers.next();
    await chat.respond(question.permissionId, value?.trim() === "y" ? "allow-plan" : "deny");
  });

  await chat.startTurn("Triage the tickets, and apologise to the angry customers.");
  const input = { title: "Triage the tickets", script: TRIAGE, quarantine: true };
  const { text } = await chat.handle({ id: "triage-1", name: "run_script", input });
  await chat.endTurn();
  print("model", text);

  // The model can pass a handle on in its reply, and only the person sees what it stands for.
  const handle = /"firstSubject":\s*"(⟦.+?⟧)"/.exec(text)?.[1];
  if (handle) print("person", await chat.reveal(`Done. The first angry ticket was “${handle}”.`));
  print("log", `The stand-in was asked ${inferences} times.`);
} finally {
  keyboard.close();
  await gate.close();
  rmSync(dataDir, { recursive: true });
}

/**
 * @param {string} reader
 * @param {string} text
 */
function print(reader, text) {
  for (const line of text.split("\n")) console.log(`${reader}> ${line}`);
}
