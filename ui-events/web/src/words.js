// How a story is put into words.

/** @import { Story } from "./fold.js" */
/** @import { Call, Run, Tally } from "./wire.js" */

const STOPS = new Map([
  ["time", "Stopped at its time limit"],
  ["calls", "Stopped at its limit of tool calls"],
  ["memory", "Stopped at its memory limit"],
  ["output", "Stopped at its output limit"],
  ["crash", "Crashed"],
]);

// Joiners are let through, because emoji and several writing systems need them.
const UNSEEN = /(?![\n\t])[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;

/**
 * `text` with every character that could reorder words or hide them spelled out, as `\u{202e}`.
 * @param {string} text
 */
export function inert(text) {
  return text.replaceAll("\r\n", "\n").replace(UNSEEN, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`);
}

/**
 * The run in one line. A script's note leads only when the run succeeded, so it can't pass a failure off.
 * @param {Story} story
 */
export function headline({ run }) {
  if (run.state === "running") return run.title;
  if (run.state === "done") return run.note?.trim() ? run.note : run.title;
  return `${STOPS.get(run.stop ?? "") ?? (run.state === "stopped" ? "Stopped" : "Failed")}: ${run.title}`;
}

/**
 * What the host itself counted, to stand beside the headline.
 * @param {Story} story
 */
export function facts({ run, calls }) {
  const sum = (/** @type {"failed" | "declined"} */ key) => run.tally.reduce((all, tool) => all + (tool[key] ?? 0), 0);
  const uncertain = calls.filter((call) => call.uncertain).length;
  const trouble = nonzero({ failed: sum("failed"), declined: sum("declined"), uncertain });
  return [count(run.calls, "call"), ...trouble, ...(run.repair ? ["2 attempts"] : [])];
}

/** @param {Tally} tally */
export function mishaps({ failed, declined }) {
  return nonzero({ failed, declined }).join(", ");
}

/** @param {Record<string, number | undefined>} counts */
export function nonzero(counts) {
  return Object.entries(counts).flatMap(([word, number]) => (number ? [`${number} ${word}`] : []));
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${ms} ms`;
  if (ms < 60_000) return `${(Math.floor(ms / 100) / 10).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor((ms % 60_000) / 1000)} s`;
}

/** @param {NonNullable<Run["progress"]>} progress */
export function amount({ done, total, label }) {
  const round = (/** @type {number} */ value) => Math.round(value * 100) / 100;
  return [round(done), ...(total ? ["of", round(total)] : []), ...(label ? [label] : [])].join(" ");
}

/** @param {Call} call */
export function callOutcome({ status, uncertain, code }) {
  if (uncertain) return "uncertain";
  if (code === "refused") return "refused";
  return status === "success" ? "done" : status === "error" ? "failed" : status;
}

/** Each decision as a button, and as it reads afterwards. */
export const DECISIONS = new Map([
  ["allow", { offer: "Allow once", given: "Allowed once" }],
  ["allow-run", { offer: "Allow for this run", given: "Allowed for the run" }],
  ["allow-always", { offer: "Always allow", given: "Always allowed" }],
  ["deny", { offer: "Deny", given: "Denied" }],
  ["expired", { offer: "", given: "Not answered" }],
]);

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
