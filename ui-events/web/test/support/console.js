// A billing backend, and ways round the console, for the tests of its inbox, links and lists.

import { assertAccessible, setUp } from "./browser.js";
import { assertPlain } from "./person.js";
import { startBackend, until } from "./server.js";

const RULES = `
[[gate.rules]]
tools = ["refund"]
when = "amount > 500"
ask = "A manager approves refunds over $500."
role = "manager"
`;

/** A server and a page. `open` starts a conversation, whose tools add what they are sent to `made`. */
export async function billing(t, browser) {
  const { server, page } = await setUp(t, browser, RULES);
  const made = [];
  const run = (input) => made.push(input);
  const tools = [
    { name: "refund", effect: "pay", amount: "/amount", currency: "USD", run },
    { name: "send_email", effect: "send", destinations: ["/to"], run },
  ];
  async function open(id, settings) {
    const backend = await startBackend(server, id, { tools, ...settings });
    return {
      ...backend,
      mail: (to) => backend.request("call_tool", { tool: "send_email", input: { to, subject: "Your order" } }),
      refund: (amount) => backend.request("call_tool", { tool: "refund", input: { customer: "Ana Lopez", amount } }),
      question: () => until(async () => (await backend.request("permission.list", {})).questions[0]),
      answers: () => backend.events.filter(({ type }) => type === "permission.resolved"),
    };
  }
  const visit = (fragment) => page.goto(`${server.url}/#token=${server.token}&${fragment}`);
  return { server, page, made, open, visit };
}

/** A script that refunds these amounts to Ana, Bo, Cy and Dev. */
export function refunds(amounts) {
  return `for (const [at, amount] of ${JSON.stringify(amounts)}.entries())
    await tools.refund({ customer: ["Ana Lopez", "Bo Chen", "Cy Novak", "Dev Rao"][at], amount });`;
}

export const allow = (within) => within.getByRole("button", { name: /^Allow (once|all|\d)/ }).first();
export const deny = (within) => within.getByRole("button", { name: /^Deny/ });
export const tab = (page, name) => page.getByRole("navigation").getByRole("link", { name });

/** Holds the page to axe, and fails if it shows a tool's id, a JSON Pointer or the host's words for a model. */
export async function assertReadable(page) {
  await assertPlain(page.locator("body"));
  await assertAccessible(page);
}
