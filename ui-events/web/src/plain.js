// Tools, fields, money and plans as the person reads them. protocol/src/plain.rs words them the same way.

import { groupBy } from "./group-by.js";
import { count, t } from "./wording.js";

/** @import { PlanRow, PlanTotal } from "./protocol.js" */

/** ISO 4217's currencies whose smallest unit is not a hundredth, by their number of decimals. */
const DECIMALS = new Map([
  [0, "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF".split(" ")],
  [3, "BHD IQD JOD KWD LYD OMR TND".split(" ")],
  [4, ["CLF", "UYW"]],
]);
const SYMBOLS = new Map(Object.entries({ USD: "$", EUR: "€", GBP: "£" }));
/** Past this many tools, a sentence only counts the reads and writes of the others. */
const MOST_TOOLS = 4;
const CLAUSE_CHARS = 120;

/**
 * What isn't known yet: a part of an earlier row's answer, or a gap that the script will fill. `⟦of Refund: /id⟧` is the
 * page's own way to write the first, for a row whose number isn't on screen.
 */
export const UNKNOWN = /(⟦(?:row \d+: [^⟧]*|of [^⟧:]*: [^⟧]*|a number|a short text|the time, about [^⟧]*)⟧)/;

/**
 * `orderId` and `order_id` as "order id".
 * @param {string} name
 */
export function words(name) {
  const spaced = name.replace(/(?<=\p{Lowercase})(?=\p{Uppercase})/gu, " ").toLowerCase();
  return spaced.replace(/[ _\-./]+/g, " ").trim();
}

/** @param {string} text */
export function capitalized(text) {
  return text.replace(/^./u, (letter) => letter.toUpperCase());
}

/**
 * `mark_chased` as "Mark chased", and `mail.sendDraft` as "Send draft (mail)".
 * @param {string} tool
 */
export function title(tool) {
  if (tool === "sluicegate:infer") return t("Ask a model");
  const [, server, own = tool] = /^([^.]*)\.(.*)$/.exec(tool) ?? [];
  return capitalized(words(own)) + (server === undefined ? "" : ` (${words(server)})`);
}

/** @param {string} pointer */
export function keysOf(pointer) {
  const [, ...keys] = pointer.split("/");
  return keys.map((key) => key.replaceAll("~1", "/").replaceAll("~0", "~"));
}

/**
 * The JSON Pointer `/0/customer/emailAddress` as "customer › email address".
 * @param {string} pointer
 */
export function field(pointer) {
  const names = keysOf(pointer).filter((key) => !/^[*\d]*$/.test(key));
  return names.map(words).join(" › ");
}

/**
 * One unknown part in words: `⟦row 2: /id⟧` as "the id from row 2".
 * @param {string} marked
 */
export function unknown(marked) {
  const [, row, tool, pointer] = /^⟦(?:row (\d+)|of ([^:]*)): ([^]*)⟧$/.exec(marked) ?? [];
  if (pointer !== undefined) {
    const source = row ? t("row {row}", { row }) : `“${tool}”`;
    const name = field(pointer);
    return name ? t("the {name} from {source}", { name, source }) : t("the answer of {source}", { source });
  }
  if (marked === "⟦a number⟧") return t("a number");
  if (marked === "⟦a short text⟧") return t("a short text");
  return t("the time, about {time}", { time: marked.slice("⟦the time, about ".length, -1) });
}

/**
 * A text with its unknown parts in words, between `⟨` and `⟩`.
 * @param {string} marked
 */
export function unknowns(marked) {
  const parts = marked.split(UNKNOWN);
  return parts.map((part, index) => (index % 2 ? `⟨${unknown(part)}⟩` : part)).join("");
}

/**
 * How many decimals a currency's smallest unit has.
 * @param {string} [currency]
 */
export function decimals(currency = "") {
  return [...DECIMALS].find(([, codes]) => codes.includes(currency))?.[0] ?? 2;
}

/**
 * "$2,016.70", "49.50 CHF", or with no currency "49.5". It never rounds.
 * @param {number} amount
 * @param {string} [currency]
 */
export function money(amount, currency) {
  const least = currency ? decimals(currency) : 0;
  const number = Math.abs(amount).toLocaleString("en-US", { minimumFractionDigits: least, maximumFractionDigits: 20 });
  const sign = amount < 0 ? "-" : "";
  const symbol = SYMBOLS.get(currency ?? "");
  return symbol ? sign + symbol + number : `${sign}${number} ${currency ?? ""}`.trim();
}

/**
 * What these rows of a plan do, tool by tool. Joined by "; ", they are the host's sentence.
 * @param {PlanTotal[]} totals The whole plan's.
 * @param {PlanRow[]} rows
 */
export function clauses(totals, rows) {
  const found = [];
  let others = 0;
  for (const total of totals) {
    const own = rows.filter(({ tool, currency }) => tool === total.tool && currency === total.currency);
    const [first] = own;
    if (!first) continue;
    if (found.length >= MOST_TOOLS && (first.effect === "read" || first.effect === "write")) others += own.length;
    else found.push(clause(total, first, own));
  }
  if (others > 0) found.push(t("and {n} other action|and {n} other actions", { n: others }));
  return found.length > 0 ? found : [t("No changes")];
}

/**
 * "$294.00 in all" for each currency that these rows move.
 * @param {PlanRow[]} rows
 */
export function sums(rows) {
  const paying = rows.filter((row) => row.amount !== undefined || row.amountUnknown);
  return [...groupBy(paying, (row) => row.currency).values()].map(sum);
}

/**
 * @param {PlanTotal} total
 * @param {PlanRow} first
 * @param {PlanRow[]} rows
 */
function clause({ tool, action }, first, rows) {
  if (rows.length === 1 && (!action || first.items === undefined)) return clip(first.summary, CLAUSE_CHARS);
  const items = rows.reduce((all, row) => all + (row.items ?? 1), 0);
  const values = { n: rows.length, title: title(tool), items };
  const plain = items > rows.length ? t("{title} {n} times, on {items} items", values) : t("{title} {n} times", values);
  const deed = action?.replaceAll("{n}", String(items)) ?? plain;
  return [reaching(deed, rows), sum(rows)].filter(Boolean).join(", ");
}

/**
 * "Send 40 emails to 40 people".
 * @param {string} deed
 * @param {PlanRow[]} rows
 */
function reaching(deed, rows) {
  const texts = (/** @type {PlanRow} */ row) => row.destinations.map(({ text }) => text);
  const isUnknown = (/** @type {string} */ text) => text.includes("⟦");
  const all = rows.filter(({ effect }) => effect !== "read").flatMap(texts);
  const known = [...new Set(all)].filter((text) => !isUnknown(text));
  if (known[0] === undefined) return deed;
  const arePeople = known.every((text) => text.includes("@") && !text.includes("/"));
  const several = arePeople ? t("{n} people", { n: known.length }) : count(known.length, "destination");
  const values = { deed, whom: known.length === 1 ? clip(known[0], 80) : several };
  const isPartial = rows.some((row) => row.destinations.length === 0 || texts(row).some(isUnknown));
  if (rows[0]?.effect === "write") {
    return isPartial ? t("{deed}, some with {whom}", values) : t("{deed} with {whom}", values);
  }
  return isPartial ? t("{deed}, some to {whom}", values) : t("{deed} to {whom}", values);
}

/**
 * Money that moves one way doesn't cancel what moves the other.
 * @param {PlanRow[]} rows In one currency.
 */
function sum(rows) {
  const amounts = rows.flatMap(({ amount }) => amount ?? []);
  const missing = rows.filter((row) => row.amount === undefined && (row.amountUnknown || amounts.length > 0)).length;
  const unknownAmounts = missing > 0 ? count(missing, "unknown amount") : "";
  if (amounts.length === 0) return unknownAmounts;
  const moved = amounts.reduce((all, amount) => all + Math.abs(amount), 0);
  const sign = amounts.every((amount) => amount < 0) ? -1 : 1;
  const currency = rows[0]?.currency;
  // Rounded, so that 0.1 and 0.2 come to 0.3.
  const amount = money((sign * Math.round(moved * 1e8)) / 1e8, currency);
  const unit = currency ? "" : ` ${t("(no currency given)")}`;
  if (unknownAmounts) return t("{first} and {last}", { first: amount + unit, last: unknownAmounts });
  return t("{amount} in all", { amount }) + unit;
}

/**
 * @param {string} text
 * @param {number} most
 */
export function clip(text, most) {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
}
