import type { PermissionRequested, PlanRow } from "./protocol.js";

export interface QuestionTextOptions {
  /** The rows of its plan, from `planRows`. */
  rows?: PlanRow[];
  /** Where to answer it, from `createToken`. */
  url?: string;
  /** `slack` is for the `text` of a Slack message. `plain` by default. */
  format?: "plain" | "slack";
}

const QUOTE_CHARS = 200;
const MAX_REASONS = 3;
const MAX_ROWS = 20;
/** No row is added that would take the text past this. Slack may split a message at 4,000. */
const TEXT_CHARS = 3_000;

/** The kinds of reason that may be true of one row alone. */
const WARNINGS = ["tool", "rule", "risk", "catastrophe", "plan"];

type Quote = (words: string) => string;

/** A question as text for Slack or e-mail. Any of its words may be a stranger's, so all are quoted and made inert. */
export function questionText(question: PermissionRequested, options: QuestionTextOptions = {}): string {
  const { rows = [], url, format = "plain" } = options;
  if (format !== "plain" && format !== "slack") throw new TypeError('format must be "plain" or "slack".');
  const quote = format === "slack" ? quoteForSlack : quotePlainly;
  const { plan, script, role } = question;
  const reasons = reasonsOf(question);

  const lines = [`Approval needed: ${plan ? quote(plan.summary) : callText(question, question.destinations, quote)}`];
  if (script) lines.push(`Job: ${quote(script.title)}`);
  if (role) lines.push(`Role: ${quote(plan?.roles?.join(", ") || role)}`);
  lines.push(...reasons.slice(0, MAX_REASONS).map((reason) => `Why: ${quote(reason)}`));
  if (reasons.length > MAX_REASONS) lines.push(`Reasons not shown: ${reasons.length - MAX_REASONS}`);
  if (plan?.unusual.length) lines.push(`Unusual rows, which run only if they are ticked: ${plan.unusual.length}`);
  const says = plan ? "" : contentText(question, quote);
  if (says) lines.push(says.trim());
  if (plan && !plan.complete) lines.push("More questions may follow.");

  const areWarningsApart = plan?.reasons?.some(({ code }) => code === "planOwnWarnings");
  let shown = 0;
  const origins = new Set<string>();
  for (const row of rows.slice(0, MAX_ROWS)) {
    const line = rowText(row, quote) + (areWarningsApart ? warningText(row, quote) : "") + originText(row, origins, quote);
    if (lines.join("\n").length + line.length > TEXT_CHARS) break;
    lines.push(line);
    shown++;
  }
  const total = plan?.rows ?? rows.length;
  if (total > shown) lines.push(`Rows not shown: ${total - shown} of ${total}`);

  if (url) {
    const { href } = new URL(url);
    lines.push(`Answer: ${format === "slack" ? `<${escapeForSlack(href)}>` : href}`);
  }
  return lines.join("\n");
}

/** Why the whole plan asks, and then any other kind of reason that the waiting call has. */
function reasonsOf({ plan, reasons }: PermissionRequested): string[] {
  const whole = plan?.reasons ?? [];
  const others = reasons.filter(({ kind }) => !whole.some((reason) => reason.kind === kind));
  return [...whole, ...others].map(({ text }) => text);
}

/** Where a row's destinations came from. An origin that is in `told` is repeated only for an unusual row. */
function originText(row: PlanRow, told: Set<string>, quote: Quote): string {
  const own = new Set(row.destinations.flatMap(({ origin }) => origin?.text ?? []));
  const fresh = [...own].filter((origin) => row.unusual || !told.has(origin));
  for (const origin of fresh) told.add(origin);
  return fresh.length > 0 ? ` Address from: ${quote(fresh.join("; "))}` : "";
}

function warningText({ reasons }: PlanRow, quote: Quote): string {
  const own = reasons.filter(({ kind, code }) => WARNINGS.includes(kind) && code !== "laterRowAsks");
  return own.map(({ text }) => ` Warning: ${quote(text)}`).join("");
}

function rowText(row: PlanRow, quote: Quote): string {
  const destinations = row.destinations.map(({ text }) => text);
  const amount = row.amount === undefined ? "" : `, ${quote(`${row.amount} ${row.currency ?? ""}`)}`;
  const unusual = row.unusual ? ` Unusual: ${quote(row.unusual)}` : "";
  const about = row.about ? `${quote(row.about)}: ` : "";
  return `${row.row}. ${about}${callText(row, destinations, quote)}${amount}${unusual}${contentText(row, quote)}`;
}

/** The sentences in a call's input, such as a message's subject and body. */
function contentText({ summary, input }: { summary: string; input: unknown }, quote: Quote): string {
  const sentences = textsIn(input).filter((text) => /\s/.test(text) && !summary.includes(text));
  return sentences.length > 0 ? ` Text: ${quote(sentences.join(" | "))}` : "";
}

function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" ? Object.values(value ?? {}).flatMap(textsIn) : [];
}

/** A call's summary, and the destinations that the visible part of it doesn't name. */
function callText({ summary }: { summary: string }, destinations: string[], quote: Quote): string {
  const visible = oneLine(summary).split(/[\s",]+/);
  const others = destinations.filter((destination) => !visible.includes(destination));
  return others.length > 0 ? `${quote(summary)} to ${quote(others.join(", "))}` : quote(summary);
}

function quotePlainly(words: string): string {
  return `“${inert(words).replace(/[“”]/g, '"')}”`;
}

/** Slack reads no markup or emoji in a code span. */
function quoteForSlack(words: string): string {
  return `\`${escapeForSlack(inert(words).replaceAll("`", "'")) || " "}\``;
}

function escapeForSlack(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** One short line in which no mail or chat program finds a link or a mention. */
function inert(words: string): string {
  return oneLine(words)
    .replace(/:(?=[/\\])|(?<=\b(?:mailto|tel|sms)):/gi, "[:]")
    .replace(/(?<=\S)[.。．｡](?=\p{L}[\p{L}\p{M}\p{N}]|\d+\.\d)/gu, "[.]")
    .replace(/(?<![\p{L}\p{N}])@|(?<=<)[!#]/gu, "[$&]");
}

/** A part that isn't known yet, such as `⟦row 2: /refundId⟧`, becomes "⟨the refund id from row 2⟩". */
function withUnknownsWorded(words: string): string {
  return words.replace(/⟦(row \d+): ([^⟦⟧]*)⟧/g, (_, row: string, pointer: string) => {
    const names = pointer.split("/").filter((name) => !/^[*\d]*$/.test(name));
    const field = names.join(" › ").replace(/(?<=\p{Ll})(?=\p{Lu})|~[01]|[_.-]/gu, " ");
    return field ? `⟨the ${field.toLowerCase()} from ${row}⟩` : `⟨the answer of ${row}⟩`;
  });
}

/** Without line breaks, or control, direction and other invisible characters. */
function oneLine(words: string): string {
  const spaced = withUnknownsWorded(words).replace(/[\s\p{Cc}]+/gu, " ");
  const visible = spaced.replace(/[\p{Cf}\p{Cs}\p{Default_Ignorable_Code_Point}]/gu, "").trim();
  if (visible.length <= QUOTE_CHARS) return visible;
  return `${visible.slice(0, QUOTE_CHARS).replace(/[\ud800-\udbff]$/, "")}…`;
}
