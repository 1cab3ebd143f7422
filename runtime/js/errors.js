// The errors that calls throw, and stack traces that show only the script's own lines.
import { primordials } from "ext:core/mod.js";

const { Error, ErrorPrototypeToString, JSONParse, ObjectDefineProperty, SafeWeakMap } = primordials;

export class ToolError extends /** @type {ErrorConstructor} */ (Error) {}
export class Declined extends /** @type {ErrorConstructor} */ (Error) {}
ObjectDefineProperty(ToolError.prototype, "name", { value: "ToolError", writable: true, configurable: true });
ObjectDefineProperty(Declined.prototype, "name", { value: "Declined", writable: true, configurable: true });

/**
 * An error as the web's own functions throw them.
 * @type {(name: string, message: string) => Error}
 */
export const webError = (name, message) => define(new Error(message), "name", name, false);

/**
 * Sets a property, whatever setters a script has put on the prototypes.
 * @template T
 * @param {T} object
 * @param {PropertyKey} key
 * @param {unknown} value
 * @returns {T}
 */
export function define(object, key, value, enumerable = true) {
  return ObjectDefineProperty(object, key, { __proto__: null, value, enumerable, writable: true, configurable: true });
}

/** @type {WeakMap<object, number>} */
const lines = new SafeWeakMap();
/** @type {string | number[]} Flat triples of line and column as run, then line as sent. Parsed on first use. */
let lineMap = "[]";

/** @param {string} json */
export function setLineMap(json) {
  lineMap = json;
}

/** @type {(line: number, column: number) => number} */
export function lineAsSent(line, column) {
  const map = /** @type {number[]} */ (lineMap = typeof lineMap === "string" ? JSONParse(lineMap) : lineMap);
  let sent = line;
  for (let i = 0; i < map.length && (map[i] < line || (map[i] === line && map[i + 1] <= column)); i += 3) sent = map[i + 2];
  return sent;
}

/**
 * V8 calls this the first time an error's `stack` is read.
 * @param {object} error
 * @param {any[]} sites
 */
export function formatStack(error, sites) {
  let stack = "Error";
  try {
    stack = ErrorPrototypeToString(error);
  } catch {
    // Its name or message is a getter that throws.
  }
  for (let i = 0; i < sites.length; i++) {
    if (sites[i].getFileName() !== "script") continue;
    const line = lineAsSent(sites[i].getLineNumber(), sites[i].getColumnNumber());
    if (!lines.has(error)) lines.set(error, line);
    stack += `\n    at ${sites[i].getFunctionName() ?? "<anonymous>"} (script:${line})`;
  }
  return stack;
}

/**
 * The script's line where `error` was made.
 * @param {any} error
 */
export function lineOf(error) {
  void error?.stack;
  return lines.get(error);
}

/**
 * Gives `error` the place where `site` was captured.
 * @type {(error: Error, site: object) => void}
 */
export function placeAt(error, site) {
  const line = lineOf(site);
  if (line !== undefined) placeOnLine(error, line);
}

/** @type {(error: Error, line: number) => Error} */
export function placeOnLine(error, line) {
  lines.set(error, line);
  return define(error, "stack", `${ErrorPrototypeToString(error)}\n    at script:${line}`, false);
}
