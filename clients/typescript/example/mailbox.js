// The example's own tools: a mailbox that lives in memory. Nothing is really sent.

/** @returns {import("sluicegate").Tool[]} */
export function mailboxTools() {
  const emails = [
    { id: 1, from: "billing@acme.example", subject: "Invoice 1041", body: "Due in 30 days: 420.00 EUR.", label: "" },
    { id: 2, from: "sam@example.com", subject: "Lunch?", body: "Thursday at noon works for me.", label: "" },
    { id: 3, from: "billing@globex.example", subject: "Invoice 77", body: "Due on receipt: 89.50 EUR.", label: "" },
  ];
  /** @type {Map<string, object>} */
  const sent = new Map();
  /** @param {number} id @param {string} label */
  function relabel(id, label) {
    const email = emails.find((each) => each.id === id);
    if (!email) throw new Error(`There is no email ${id}.`);
    const before = email.label;
    email.label = label;
    return { before };
  }
  const text = { type: "string" };
  /** @param {Record<string, object>} properties */
  const object = (properties) => ({
    type: "object",
    properties,
    required: Object.keys(properties),
    additionalProperties: false,
  });

  return [
    {
      name: "list_emails",
      description: "The inbox, as a list of {id, from, subject, body, label}.",
      inputSchema: object({}),
      effect: "read",
      untrusted: true,
      run: () => emails,
    },
    {
      name: "label_email",
      description: "Gives one email a label.",
      inputSchema: object({ id: { type: "integer" }, label: text }),
      effect: "write",
      reversible: true,
      label: { one: "Labelled an email", many: "Labelled {n} emails" },
      /** @param {{ id: number, label: string }} input */
      run: ({ id, label }) => relabel(id, label),
      /** @param {{ id: number }} input @param {{ before: string }} output */
      undo: ({ id }, { before }) => relabel(id, before),
      /** @param {{ id: number, label: string }} input */
      redo: ({ id, label }) => ({ output: relabel(id, label) }),
    },
    {
      name: "send_email",
      description: "Sends an email.",
      inputSchema: object({ to: text, subject: text, body: text }),
      effect: "send",
      destinations: "/to",
      idempotent: true,
      /** @param {object} email */
      run(email, { callId }) {
        sent.set(callId, email);
        return { sent: sent.size };
      },
    },
  ];
}
