// A shop's tools, and a plain loop that refunds each order and tells its customer.

const FIRST =
  "Ana Hugo Bo Cy Dev Eli Fay Gus Hana Ivo Jo Mia Kai Lea Max Nia Oz Pia Quin Rae Sam Tao Uma Vic Wen Xia Yan Zoe Abe Bea Cal";
const LAST = "Lopez Silva Berg Okafor Rao Novak Chen Meyer Sato Petrov Kovac".split(" ");

/** `made` gets the input of each refund and each email. Mia's order, the twelfth, is far larger than the others. */
export function shopTools(made, orders = 31) {
  const all = FIRST.split(" ").map((first, index) => ({
    id: `A-${1001 + index}`,
    name: `${first} ${first === "Mia" ? "Kovac" : LAST[index % 10]}`,
    email: `${first.toLowerCase()}@example.com`,
    cents: first === "Mia" ? 125050 : 2690 + ((index * 1665) % 7000),
  }));
  const text = (title) => ({ type: "string", title });
  return [
    { name: "list_orders", effect: "read", untrusted: true, run: () => all.slice(0, orders) },
    {
      name: "refund_order",
      effect: "pay",
      untrusted: false,
      amount: "/amount_cents",
      currency: "USD",
      minorUnits: true,
      label: { one: "Refunded an order", many: "Refunded {n} orders", do: "Refund {n} orders" },
      inputSchema: {
        type: "object",
        properties: {
          order_id: text("Order"),
          amount_cents: { type: "integer", title: "Amount in cents" },
          reason: { ...text("Reason"), enum: ["duplicate", "damaged", "late"] },
          memo: text("Note for the books"),
        },
        required: ["order_id", "amount_cents"],
      },
      outputSchema: { type: "object", properties: { id: { type: "string" } } },
      run: (input) => (made.refunds.push(input), { id: `re_${input.order_id}` }),
    },
    {
      name: "send_email",
      effect: "send",
      destinations: ["/to"],
      label: { one: "Sent an email", many: "Sent {n} emails", do: "Send {n} emails" },
      inputSchema: { type: "object", properties: { to: text("To"), subject: text("Subject"), body: text("Message") } },
      run: (input) => made.emails.push(input),
    },
  ];
}

export const REFUND = `for (const order of await tools.list_orders({})) {
  const refund = await tools.refund_order({ order_id: order.id, amount_cents: order.cents, reason: "duplicate" });
  await tools.send_email({
    to: order.email,
    subject: "Your refund",
    body: \`Hello \${order.name}, we charged you twice and have refunded it. Your reference is \${refund.id}.\`,
  });
}
note("Refunded everyone");`;
