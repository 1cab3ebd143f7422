// A plan's rows: fetching them, and finding what they share.

import { leaves, shown } from "./form.js";
import { title, UNKNOWN } from "./plain.js";

/** @import { PlanRow } from "./protocol.js" */
/** @import { Question, Request } from "./wire.js" */

/** Addresses, links and unknown parts are never split. */
const WORD = new RegExp(String.raw`(?:${UNKNOWN.source}|\S)+|\s+`, "g");
/** With less in common, texts are easier to read whole. */
const LEAST_SHARED = 12;

/**
 * A field that every row has. Its text is `parts`, with each row's own words between them.
 * @typedef {{pointer: string, parts: string[]}} Shared
 */
/** @typedef {{pointer: string, texts: string[]}} Own */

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
  const all = inputs.map((input) => new Map(leaves(input)));
  /** @type {Shared[]} */
  const shared = [];
  /** @type {Map<string, string[][]>} */
  const gaps = new Map();
  for (const pointer of all.length > 1 ? (all[0]?.keys() ?? []) : []) {
    if (!all.every((fields) => fields.has(pointer))) continue;
    const found = common(all.map((fields) => fields.get(pointer)));
    if (!found) continue;
    shared.push({ pointer, parts: found.parts });
    gaps.set(pointer, found.gaps);
  }
  /** @type {Own[][]} */
  const own = all.map((fields, index) =>
    [...fields]
      .map(([pointer, value]) => ({
        pointer,
        texts: gaps.has(pointer) ? (gaps.get(pointer)?.[index] ?? []) : [shown(value)],
      }))
      .filter(({ texts }) => texts.length > 0),
  );
  return { shared, own };
}

/**
 * An input in which a stand-in for one of these rows names that row's tool. Rows that differ only in which row they use
 * then read alike.
 * @param {unknown} value
 * @param {PlanRow[]} group
 * @returns {unknown}
 */
export function withNamedStandIns(value, group) {
  if (typeof value === "string") {
    return value.replace(/⟦row (\d+): /g, (whole, number) => {
      const tool = group.find(({ row }) => row === Number(number))?.tool;
      const isClear = tool && group.filter((row) => row.tool === tool).length === 1;
      return isClear ? `⟦of ${title(tool)}: ` : whole;
    });
  }
  if (Array.isArray(value)) return value.map((item) => withNamedStandIns(item, group));
  if (!value || typeof value !== "object" || value instanceof Number) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withNamedStandIns(item, group)]));
}

/**
 * What values have in common, and for each of them the words in the gaps.
 * @param {unknown[]} values
 * @returns {{parts: string[], gaps: string[][]} | undefined}
 */
function common(values) {
  const first = JSON.stringify(values[0]);
  if (values.every((value) => JSON.stringify(value) === first)) return { parts: [shown(values[0])], gaps: [] };
  if (!values.every((value) => typeof value === "string")) return undefined;

  const texts = values.map((text) => /** @type {string[]} */ (text.match(WORD) ?? []));
  const [model = []] = texts;
  const agree = (/** @type {number} */ at) => texts.every((words) => words.at(at) === model.at(at));
  /** @type {[start: number, fromEnd: number][]} */
  const spans = [];
  if (texts.every((words) => words.length === model.length)) {
    for (const at of [...model.keys()].filter((at) => !agree(at))) {
      // Two words that differ, with only a space between them, are one gap.
      const isNext = at >= 2 && !agree(at - 2) && agree(at - 1) && model[at - 1] === " ";
      spans.push([(isNext ? spans.pop()?.[0] : undefined) ?? at, model.length - at - 1]);
    }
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
