// A plan's rows: fetching them, and finding what they share.

/** @import { PlanRow, Question, Reason, Request } from "./wire.js" */

/** What isn't known yet: a part of an earlier row's answer, or a gap that the script will fill. */
export const UNKNOWN = /(⟦(?:row \d+: [^⟧]*|a number|a short text|the time, about [^⟧]*)⟧)/;
/** Addresses, links and unknown parts are never split. */
const WORD = new RegExp(String.raw`(?:${UNKNOWN.source}|\S)+|\s+`, "g");
/** With less in common, texts are easier to read whole. */
const LEAST_SHARED = 12;

/**
 * A field that every row has. Its text is `parts`, with each row's own words between them.
 * @typedef {{name: string, parts: string[]}} Shared
 */
/** @typedef {{name: string, texts: string[]}} Own */

/**
 * Every row, or an error: the person never approves a part of a plan as if it were all.
 * @param {Question} question
 * @param {Request} request
 * @param {(loaded: number) => void} [onProgress]
 */
export async function loadRows({ permissionId, plan }, request, onProgress) {
  /** @type {PlanRow[]} */
  const rows = [];
  const all = plan?.rows ?? 0;
  while (rows.length < all) {
    // A later plan's numbers have holes, and needn't start at 1.
    const after = rows.at(-1)?.row ?? 0;
    const reply = await request("permission.plan", { permissionId, after });
    const page = /** @type {{rows?: PlanRow[]} | undefined} */ (reply)?.rows;
    if (!page?.length || page.some(({ row }) => !(row > after))) {
      throw new Error(`${all - rows.length} of its ${all} rows didn't arrive.`);
    }
    rows.push(...page);
    onProgress?.(rows.length);
  }
  return rows;
}

/**
 * Splits inputs into what all of them hold and what each holds besides. Nothing is left out of both.
 * @param {unknown[]} inputs
 */
export function compare(inputs) {
  const all = inputs.map((input) => new Map(leaves(input, "")));
  /** @type {Shared[]} */
  const shared = [];
  /** @type {Map<string, string[][]>} */
  const gaps = new Map();
  for (const name of all.length > 1 ? (all[0]?.keys() ?? []) : []) {
    if (!all.every((fields) => fields.has(name))) continue;
    const found = common(all.map((fields) => fields.get(name)));
    if (!found) continue;
    shared.push({ name, parts: found.parts });
    gaps.set(name, found.gaps);
  }
  /** @type {Own[][]} */
  const own = all.map((fields, index) =>
    [...fields]
      .map(([name, value]) => ({ name, texts: gaps.has(name) ? (gaps.get(name)?.[index] ?? []) : [textOf(value)] }))
      .filter(({ texts }) => texts.length > 0),
  );
  return { shared, own };
}

/**
 * A value as text. An empty text is quoted, so that it can be seen.
 * @param {unknown} value
 */
export function textOf(value) {
  return typeof value === "string" && value ? value : JSON.stringify(value);
}

/**
 * The rows' reasons. Those that differ only in a destination or a number are given once, with their first row and count.
 * @param {PlanRow[]} rows
 */
export function distinctReasons(rows) {
  /** @type {Map<string, Reason & {row: number, rows: number}>} */
  const found = new Map();
  for (const { row, reasons, destinations } of rows) {
    for (const reason of reasons) {
      const general = destinations.reduce((text, place) => text.replaceAll(place.text, ""), reason.text);
      const key = general.replace(/\S*[\d/]\S*/g, "");
      found.set(key, { ...(found.get(key) ?? { ...reason, row }), rows: (found.get(key)?.rows ?? 0) + 1 });
    }
  }
  return [...found.values()];
}

/**
 * Each value that isn't an object, by a name that no other has.
 * @param {unknown} value
 * @param {string} path
 * @returns {[string, unknown][]}
 */
function leaves(value, path) {
  const fields = value && typeof value === "object" && !Array.isArray(value) ? Object.entries(value) : [];
  if (fields.length === 0) return [[path || "input", value]];
  return fields.flatMap(([key, item]) => {
    const name = /^[\w-]+$/.test(key) ? key : JSON.stringify(key);
    return leaves(item, path ? `${path}.${name}` : name);
  });
}

/**
 * What values have in common, and for each of them the words in the gaps.
 * @param {unknown[]} values
 * @returns {{parts: string[], gaps: string[][]} | undefined}
 */
function common(values) {
  const first = JSON.stringify(values[0]);
  if (values.every((value) => JSON.stringify(value) === first)) return { parts: [textOf(values[0])], gaps: [] };
  if (!values.every((value) => typeof value === "string")) return undefined;

  const texts = values.map((text) => /** @type {string[]} */ (text.match(WORD) ?? []));
  const [model = []] = texts;
  const agree = (/** @type {number} */ at) => texts.every((words) => words.at(at) === model.at(at));
  /** @type {[start: number, fromEnd: number][]} */
  const spans = [];
  if (texts.every((words) => words.length === model.length)) {
    for (const at of model.keys()) if (!agree(at)) spans.push([at, model.length - at - 1]);
  } else {
    const shortest = texts.reduce((least, words) => Math.min(least, words.length), Infinity);
    let [head, tail] = [0, 0];
    while (head < shortest && agree(head)) head++;
    while (head + tail < shortest && agree(-tail - 1)) tail++;
    spans.push([head, tail]);
  }
  const starts = [0, ...spans.map(([, fromEnd]) => model.length - fromEnd)];
  const parts = starts.map((start, index) => model.slice(start, spans[index]?.[0]).join(""));
  if (parts.join("").replace(/\s/g, "").length < LEAST_SHARED) return undefined;
  const gaps = texts.map((words) =>
    spans.map(([start, fromEnd]) => words.slice(start, words.length - fromEnd).join("")),
  );
  return { parts, gaps };
}
