// A call's input as titled fields, and what the person's corrections make of it.

import { mayBeRounded, parseExact } from "./json.js";
import { capitalized, decimals, keysOf, money, title, UNKNOWN, unknowns, words } from "./plain.js";
import { listed, t } from "./wording.js";

/** @import { PlanRow } from "./protocol.js" */

/**
 * The parts of a JSON Schema that a form reads.
 * @typedef {{title?: string, description?: string, type?: string | string[], enum?: unknown[],
 *   properties?: Record<string, Schema>, items?: Schema}} Schema
 */
/** @typedef {Record<string, string>} Typed What the person typed, by each field's `key`. */

/**
 * @typedef {object} Field
 * @property {string} key Names it in `correct`.
 * @property {string} label
 * @property {string} [hint]
 * @property {"text" | "number" | "integer" | "boolean" | "choice" | "lines" | "fixed"} kind `lines` is a list of texts.
 * @property {string[]} options For a `choice`.
 * @property {unknown} value As planned. It is missing from a field that only the schema has.
 * @property {string} text As planned, in the form that is typed.
 * @property {number} [decimals] For an amount that its tool takes in minor units, and that is typed in whole ones.
 */

/**
 * Each value that has no fields of its own, by its JSON Pointer. A list of texts is one value.
 * @param {unknown} value
 * @returns {[pointer: string, value: unknown][]}
 */
export function leaves(value, pointer = "") {
  const inside =
    isLines(value) || value instanceof Number || typeof value !== "object" ? [] : Object.entries(value ?? {});
  if (inside.length === 0) return [[pointer, value]];
  return inside.flatMap(([key, item]) => leaves(item, childOf(pointer, key)));
}

/**
 * A field's title: the schema's, or else its name in words.
 * @param {string} pointer
 * @param {unknown} schema
 */
export function labelOf(pointer, schema) {
  const keys = keysOf(pointer);
  const names = keys.map((key, depth) => {
    if (/^\d+$/.test(key)) return String(Number(key) + 1);
    const given = schemaAt(keys.slice(0, depth + 1), schema)?.title;
    return typeof given === "string" && given ? given : capitalized(words(key) || key);
  });
  return names.join(" › ") || t("Details");
}

/**
 * A value as the person reads it.
 * @param {unknown} value
 * @returns {string}
 */
export function shown(value) {
  if (typeof value === "boolean") return value ? t("Yes") : t("No");
  if (typeof value === "number" || value instanceof Number) return String(value);
  if (typeof value === "string") return value || t("(empty)");
  const inside = Object.values(value ?? {});
  return inside.length > 0 ? inside.map(shown).join("\n") : t("(empty)");
}

/**
 * @param {unknown} input
 * @param {string} pointer
 */
export function valueAt(input, pointer) {
  return keysOf(pointer).reduce((value, key) => Object(value)[key], input);
}

/**
 * The fields that can be corrected: the input's, and the simple ones that its schema would also take. There are none
 * if it holds a rounded number, which would be sent back as if the person had changed it.
 * @param {unknown} input
 * @param {unknown} schema
 * @returns {Field[]}
 */
export function formOf(input, schema) {
  if (mayBeRounded(input)) return [];
  const offered = Object.keys(schemaAt([], schema)?.properties ?? {}).filter(
    (key) => !Object.hasOwn(Object(input), key),
  );
  const absent = offered.map((key) => /** @type {const} */ ([childOf("", key), undefined]));
  const fields = [...leaves(input), ...absent].map(([key, value]) => {
    const own = schemaAt(keysOf(key), schema);
    const kind = kindOf(value, own);
    const text = isLines(value) ? value.join("\n") : String(value ?? "");
    const options = kind === "choice" ? [...new Set([text, ...(own?.enum ?? []).map(String)])] : [];
    return { key, label: labelOf(key, schema), hint: own?.description, kind, options, value, text: typable(text) };
  });
  return fields.filter(({ kind }) => kind !== "fixed");
}

/**
 * The field of an amount in cents, for a person who thinks in dollars.
 * @param {Field} field
 * @param {string | undefined} currency
 * @returns {Field}
 */
export function inWholeUnits(field, currency) {
  if (!Number.isSafeInteger(field.value)) return field;
  const places = decimals(currency);
  const label = currency ? t("Amount in {currency}", { currency }) : t("Amount");
  const text = (Number(field.value) / 10 ** places).toFixed(places);
  return { ...field, label, hint: undefined, kind: "number", text, decimals: places };
}

/**
 * The whole input, with what was typed. It throws if a field doesn't hold a value of its kind.
 * @param {unknown} input
 * @param {Field[]} fields
 * @param {Typed} typed
 */
export function correctedInput(input, fields, typed) {
  return fields.reduce((whole, field) => {
    const text = typed[field.key];
    return text === undefined ? whole : withValue(whole, keysOf(field.key), read(field, text));
  }, input);
}

/**
 * The one field that holds the amount in each of a tool's rows, and how many of its units make a whole one.
 * @param {PlanRow[]} rows
 * @returns {{pointer: string, isMinor: boolean} | undefined}
 */
export function amountField(rows) {
  const paying = rows.filter(({ amount }) => amount !== undefined);
  const candidates = leaves(paying[0]?.input).flatMap(([pointer]) =>
    [false, true].map((isMinor) => ({ pointer, isMinor })),
  );
  const fitting = candidates.filter((it) => paying.every((row) => amountIn(row, it) === row.amount));
  return paying.length > 0 && new Set(fitting.map(({ pointer }) => pointer)).size === 1 ? fitting[0] : undefined;
}

/**
 * A row with another input. What can't be worked out from that input is unknown, and never the old value.
 * @param {PlanRow} row
 * @param {unknown} input
 * @param {ReturnType<typeof amountField>} source
 * @returns {PlanRow}
 */
export function correctedRow(row, input, source) {
  const changes = leaves(row.input)
    .map(([pointer, before]) => ({ before, after: valueAt(input, pointer) }))
    .filter(({ before, after }) => JSON.stringify(before) !== JSON.stringify(after));
  const lower = (/** @type {unknown} */ value) => shown(value).toLowerCase();
  const holding = (/** @type {string} */ text) =>
    changes.filter(({ before }) => lower(before).includes(text.toLowerCase()));

  const isRepriced = changes.some(({ before }) => lower(before) === row.currency?.toLowerCase());
  const amount = source && !isRepriced ? amountIn({ ...row, input }, source) : undefined;
  const amountUnknown = amount === undefined && (row.amount !== undefined || row.amountUnknown);
  const texts = row.destinations.flatMap(({ text }) => {
    const whole = holding(text).find(({ before }) => lower(before).split("\n").includes(text.toLowerCase()));
    if (whole) return shown(whole.after).split("\n");
    return holding(text).every(({ after }) => lower(after).includes(text.toLowerCase())) ? [text] : ["⟦a short text⟧"];
  });
  const destinations = [...new Set(texts)].map((text) => row.destinations.find((it) => it.text === text) ?? { text });
  const list = changes.find(({ before }) => Array.isArray(before) && before.length === (row.items ?? 1));
  const items = Array.isArray(list?.after) ? list.after.length : row.items;

  const deed = title(row.tool) + (amount === undefined ? "" : `: ${money(amount, row.currency)}`);
  const whom = unknowns(listed(destinations.map(({ text }) => text)));
  const summary = whom ? t("{deed} to {whom}", { deed, whom }) : deed;
  return { ...row, input, amount, amountUnknown, destinations, items, summary, diff: undefined };
}

/**
 * @param {PlanRow} row
 * @param {{pointer: string, isMinor: boolean}} source
 */
function amountIn({ input, currency }, { pointer, isMinor }) {
  const value = valueAt(input, pointer);
  const number = typeof value === "number" || (typeof value === "string" && value.trim()) ? Number(value) : NaN;
  return Number.isFinite(number) ? number / (isMinor ? 10 ** decimals(currency) : 1) : undefined;
}

/**
 * @param {Field} field
 * @param {string} text
 */
function read({ kind, label, value, decimals: places }, text) {
  const marks = shown(value)
    .split(UNKNOWN)
    .filter((_, index) => index % 2);
  const marked = marks.reduce((whole, mark) => whole.replaceAll(unknowns(mark), () => mark), text);
  if (kind === "boolean") return text === "true";
  if (kind === "lines") return marked.split("\n").filter((line) => line.trim());
  if (kind !== "number" && kind !== "integer") return marked;
  const digits = text.trim();
  if (kind === "integer" && !/^-?(0|[1-9]\d*)$/.test(digits)) {
    throw new Error(t("“{label}” must be a whole number.", { label }));
  }
  if (!/^-?(0|[1-9]\d*)(\.\d+)?$/.test(digits))
    throw new Error(t("“{label}” must be a number, such as 12.5.", { label }));
  const [whole, fraction = ""] = digits.split(".");
  if (places !== undefined && fraction.length > places) {
    throw new Error(t("“{label}” can have at most {n} decimal places.", { label, n: places }));
  }
  const number = parseExact(places === undefined ? digits : String(BigInt(whole + fraction.padEnd(places, "0"))));
  if (mayBeRounded(number)) throw new Error(t("“{label}” is too large to send exactly.", { label }));
  return number;
}

/**
 * @param {unknown} value
 * @param {Schema | undefined} schema
 * @returns {Field["kind"]}
 */
function kindOf(value, schema) {
  const declared = [schema?.type].flat().find((type) => type !== "null");
  if (Array.isArray(schema?.enum) && schema.enum.every((option) => typeof option === "string")) return "choice";
  if (isLines(value)) return value.some((line) => line.includes("\n")) ? "fixed" : "lines";
  // A number that isn't known yet stands in the input as a text.
  const isOpen = value === undefined || value === null || (typeof value === "string" && UNKNOWN.test(value));
  const type = (isOpen && declared) || (value instanceof Number ? "number" : typeof value);
  if (type === "number" || type === "integer") return declared === "integer" ? "integer" : "number";
  return type === "string" ? "text" : type === "boolean" ? "boolean" : "fixed";
}

/**
 * A text box changes line endings, which must not count as a correction.
 * @param {string} text
 */
function typable(text) {
  return unknowns(text).replace(/\r\n?/g, "\n");
}

/**
 * @param {unknown} value
 * @returns {value is string[]}
 */
function isLines(value) {
  return Array.isArray(value) && value.every((item) => typeof item === "string");
}

/**
 * @param {string} pointer
 * @param {string} key
 */
function childOf(pointer, key) {
  return `${pointer}/${key.replaceAll("~", "~0").replaceAll("/", "~1")}`;
}

/**
 * @param {string[]} keys
 * @param {unknown} schema
 */
function schemaAt(keys, schema) {
  const root = /** @type {Schema | undefined} */ (schema);
  return keys.reduce((outer, key) => outer?.properties?.[key] ?? outer?.items, root);
}

/**
 * @param {unknown} whole
 * @param {string[]} keys
 * @param {unknown} value
 * @returns {unknown}
 */
function withValue(whole, [key, ...rest], value) {
  if (key === undefined) return value;
  const inner = withValue(Object(whole)[key], rest, value);
  return Array.isArray(whole) ? whole.with(Number(key), inner) : { ...Object(whole), [key]: inner };
}
