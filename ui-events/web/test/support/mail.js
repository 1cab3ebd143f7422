// A backend's tools and a script for them, in which reading makes sending ask.

export function mailTools(sent = []) {
  const late = [
    { number: "INV-1040", to: "ana@alder-print.example", days: 12 },
    { number: "INV-1115", to: "bo@brook-hosting.example", days: 9 },
    { number: "INV-1230", to: "cy@dune-coffee.example", days: 3 },
  ];
  return [
    { name: "search_mail", effect: "read", untrusted: true, run: () => late },
    { name: "send_email", effect: "send", destinations: ["/to"], run: ({ to }) => sent.push(to) },
  ];
}

export const CHASE = `const late = await tools.search_mail({
  query: "invoice overdue",
});
progress(1, 1 + late.length);

const remind = ({ to, number, days }) =>
  tools.send_email({
    to,
    subject: \`Reminder: \${number}\`,
    body: \`This is \${days} days overdue.\`,
  });
await Promise.allSettled(late.map(remind));
note("Chased the late invoices");`;
