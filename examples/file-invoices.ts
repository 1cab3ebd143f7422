// Moves each invoice in inbox/ to a folder for its vendor, and adds up what is due.
// Of the 300 emails that it reads, the model sees only the totals at the end.

interface Invoice {
  vendor: string;
  number: string;
  cents: number;
}

function parse(email: string): Invoice | undefined {
  // Letters and spaces only, because a stranger wrote this and it becomes a folder's name.
  const vendor = email.match(/^From: ([\p{L} ]+) </mu)?.[1];
  const number = email.match(/^Subject: Invoice (INV-\d+)$/m)?.[1];
  const amount = email.match(/^Amount due: EUR (\d+)\.(\d\d)$/m);
  return vendor && number && amount ? { vendor, number, cents: Number(amount[1] + amount[2]) } : undefined;
}

const paths = await tools.Glob({ pattern: "inbox/*.eml" });
const cents = new Map<string, number>();
let done = 0;
let filed = 0;

await Promise.all(
  paths.map(async (path) => {
    const invoice = parse(await tools.Read({ file_path: path }));
    if (invoice) {
      await tools.Move({ from: path, to: `invoices/${invoice.vendor}/${invoice.number}.eml` });
      cents.set(invoice.vendor, (cents.get(invoice.vendor) ?? 0) + invoice.cents);
      filed++;
    }
    progress(++done, paths.length, "emails");
  }),
);

note(`Filed ${filed} invoices from ${cents.size} vendors.`);
const due = [...cents].sort().map(([vendor, sum]) => [vendor, (sum / 100).toFixed(2)]);
export default { read: paths.length, filed, due: Object.fromEntries(due) };
