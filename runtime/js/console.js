// `console` speaks to the model; `progress` and `note` speak to the person.
import { primordials } from "ext:core/mod.js";
import { ops } from "./bridge.js";
import { now } from "./clock.js";
import { toText } from "./print.js";

const { Number, SafeMap, String, StringPrototypeIncludes } = primordials;

/**
 * Joins what was logged, filling `%s` and its kin in a leading string as Node does.
 * @param {unknown[]} values
 * @param {number} next the first of `values` to use
 */
function line(values, next) {
  if (next >= values.length) return "";
  const first = values[next++];
  let text = toText(first);
  if (typeof first === "string" && next < values.length && StringPrototypeIncludes(first, "%")) {
    text = "";
    for (let i = 0; i < first.length; i++) {
      const fills = first[i] === "%" && next < values.length && StringPrototypeIncludes("sdifjoO", first[i + 1] ?? "-");
      text += fills ? toText(values[next++]) : first[i];
      if (fills) i++;
    }
  }
  while (next < values.length) text += ` ${toText(values[next++])}`;
  return text;
}

/** @param {unknown[]} values */
const log = (...values) => ops.op_note(true, line(values, 0));
/** @type {Map<string, number>} */
const counts = new SafeMap();
/** @type {Map<string, number>} */
const started = new SafeMap();
const elapsed = (label = "default") => log(`${label}: ${now() - (started.get(label) ?? NaN)} ms`);

export const console = {
  log, info: log, warn: log, error: log, debug: log, trace: log, dir: log, table: log, group: log, groupCollapsed: log,
  groupEnd() {},
  clear() {},
  /** @param {unknown[]} values */
  assert(...values) {
    if (!values[0]) log("Assertion failed:", line(values, 1));
  },
  count(label = "default") {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    log(`${label}: ${counts.get(label)}`);
  },
  countReset: (label = "default") => void counts.delete(label),
  time: (label = "default") => void started.set(label, now()),
  timeLog: elapsed,
  timeEnd: elapsed,
};

/** @type {(done: unknown, total?: unknown, label?: unknown) => void} */
export const progress = (done, total, label) => ops.op_progress(Number(done), Number(total), String(label ?? ""));

/** @param {unknown} text */
export const note = (text) => ops.op_note(false, toText(text ?? ""));
