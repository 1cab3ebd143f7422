// How a story is put into words.

/** @import { Asked, Made, Story } from "./fold.js" */
/** @import { Call, Question, Reason, Run, Tally } from "./wire.js" */

const STOPS = new Map([
  ["time", "Stopped at its time limit"],
  ["calls", "Stopped at its limit of tool calls"],
  ["memory", "Stopped at its memory limit"],
  ["output", "Stopped at its output limit"],
  ["crash", "Crashed"],
  ["shutdown", "Stopped when the host shut down"],
]);

const MISHAPS = ["failed", "declined", "declined unasked", "deferred", "unanswered", "refused", "stopped", "uncertain"];

// Joiners and variation selectors are let through where emoji and several writing systems need them: one at a time,
// and not after ASCII, a keycap's apart.
const UNSEEN =
  /(?![\n\t]|(?<=[^\p{ASCII}\p{DI}])[\p{Join_Control}\ufe0e-\ufe0f]|(?<=\ufe0f)\u200d|\ufe0f\u20e3)[\p{Cc}\p{DI}\u2028\u2029\ufff9-\ufffb]/gu;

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
 * What the host itself counted, to stand beside the headline. No call is in two of the counts after the first.
 * @param {Story} story
 * @param {string[]} [listed] The outcomes to count.
 */
export function facts(story, listed = MISHAPS) {
  const { calls, cancelled, repair } = story.run;
  const counts = outcomes(story.calls, story);
  const found = nonzero({
    ...Object.fromEntries(listed.map((it) => [it, counts[it]])),
    "more never started": cancelled,
  });
  return [count(calls, "call"), ...found, ...(repair ? ["2 attempts"] : [])];
}

/**
 * The same with every call in exactly one count.
 * @param {Story} story
 */
export function allFacts(story) {
  return facts(story, [...MISHAPS, "done"]);
}

/**
 * Whether any call of the run didn't succeed.
 * @param {Story} story
 */
export function hadTrouble({ run, calls }) {
  return Boolean(run.cancelled) || calls.some(({ status }) => status !== "success" && status !== "running");
}

/**
 * How many of these calls had each outcome.
 * @param {Call[]} calls
 * @param {{questions: Asked[]}} story
 */
export function outcomes(calls, story) {
  /** @type {Record<string, number>} */
  const counts = {};
  for (const outcome of calls.map((call) => callOutcome(call, story))) counts[outcome] = (counts[outcome] ?? 0) + 1;
  return counts;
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

/**
 * @param {Call} call
 * @param {{questions: Asked[]}} story
 */
export function callOutcome({ callId, status, uncertain, unasked, deferred, code }, { questions }) {
  if (uncertain) return "uncertain";
  if (status === "success" || status === "running") return status === "success" ? "done" : status;
  if (deferred) return "deferred";
  const asked = gateQuestion(callId, questions);
  if (asked?.stopped) return "stopped";
  if (asked?.decision === "expired") return "unanswered";
  if (code === "refused") return "refused";
  return status === "error" ? "failed" : unasked ? "declined unasked" : "declined";
}

/**
 * The last question about whether a call may run.
 * @param {string} callId
 * @param {Asked[]} questions
 */
export function gateQuestion(callId, questions) {
  return questions.findLast(({ request, isMidCall }) => request.callId === callId && !isMidCall);
}

/**
 * What a scheduled job's check came to. Nothing for any other run.
 * @param {Run} run
 */
export function checkOf({ wake, state }) {
  if (wake === undefined) return "";
  if (state === "running") return "A check, for whether to wake the model";
  return wake ? "This check wakes the model" : "This check doesn't wake the model";
}

/**
 * A tool's calls in its own words, if it has any. Those are in the past tense, so they count only what succeeded.
 * @param {Tally["label"]} label
 * @param {number} done
 */
export function labelled(label, done) {
  return done === 1 ? label?.one : label?.many.replaceAll("{n}", String(done));
}

/** Why calls got a no without a question. */
export const UNASKED = new Map([
  ["excepted", "left out of the plan"],
  ["passedOver", "left out of the plan"],
  ["afterNo", "after a no to the rest of the run"],
  ["deniedTooOften", "after repeated noes to the same tool"],
  ["unattended", "with nobody there to ask"],
]);

/** @param {Call} call */
export function correctionOf({ edited, editedBy }) {
  return edited ? `corrected${editedBy ? ` by ${editedBy}` : ""}` : "";
}

/**
 * Every role that a yes to these reasons needs.
 * @param {Reason[]} reasons
 */
export function rolesOf(reasons) {
  return [...new Set(reasons.flatMap(({ role }) => role ?? []))];
}

/**
 * Roles in words, such as "the role manager". Nothing if there are none.
 * @param {string[]} roles
 */
export function namedRoles(roles) {
  return roles.length ? `the role${roles.length > 1 ? "s" : ""} ${roles.join(" and ")}` : "";
}

/** @param {Made} call */
export function undoFailure({ undone, undoError, undoUncertain }) {
  if (undoError === undefined) return "";
  return `${undone ? "Redo" : "Undo"} ${undoUncertain ? "may or may not have worked" : "failed"}: ${undoError}`;
}

/**
 * A call's summary, if it is its tool's own. The host's starts with the tool's name, and only repeats the input.
 * @param {string} summary
 * @param {string} tool
 */
export function ownWords(summary, tool) {
  return summary === tool || [":", " to ", " of "].some((joint) => summary.startsWith(tool + joint)) ? "" : summary;
}

const MODES = new Map([
  ["plan", "Only read"],
  ["default", "Ask before changes"],
  ["acceptEdits", "Accept edits"],
  ["auto", "Auto"],
  ["bypassPermissions", "Bypass permissions"],
]);

/** @param {Run} run */
export function settingsOf({ settings }) {
  if (!settings) return "";
  const { mode, workspace = "no workspace", builtins } = settings;
  return [MODES.get(mode) ?? mode, workspace, ...builtins.filter((set) => set !== "files")].join(" · ");
}

/** Each decision as a button, and as it reads afterwards. */
export const DECISIONS = new Map([
  ["allow", { offer: "Allow once", given: "Allowed once" }],
  ["allow-run", { offer: "Allow for this run", given: "Allowed for the run" }],
  ["allow-always", { offer: "Always allow", given: "Always allowed" }],
  ["allow-plan", { offer: "Allow the plan", given: "Plan allowed" }],
  ["deny", { offer: "Deny", given: "Denied" }],
  ["expired", { offer: "", given: "Not answered" }],
]);

/** The same, for a question that a tool asks while it runs. */
export const MID_CALL_DECISIONS = new Map([
  ["allow", { offer: "Yes", given: "Answered yes" }],
  ["deny", { offer: "No", given: "Answered no" }],
]);

/**
 * A question in one line.
 * @param {Asked} asked
 */
export function gistOf({ request: { plan, summary, reasons }, isMidCall, input, edits }) {
  if (isMidCall) return reasons.map(({ text }) => text).join(" ");
  const gist = plan && plan.rows > 1 ? plan.summary : summary;
  return input !== undefined || edits?.length ? `${gist} (before corrections)` : gist;
}

/**
 * How a question ended.
 * @param {Asked} asked
 */
export function given({ decision, stopped, limit, except, defer, input, edits, by, isMidCall }) {
  if (!decision) return "Waiting";
  if (stopped) return "Stopped before an answer";
  const terms = [
    limit && `up to ${limit}`,
    except?.length && `${count(except.length, "row")} unticked`,
    defer?.length && `${count(defer.length, "row")} deferred`,
    edits?.length && `${count(edits.length, "row")} corrected`,
    input !== undefined && "with corrections",
  ];
  const words = ((isMidCall && MID_CALL_DECISIONS.get(decision)) || DECISIONS.get(decision))?.given ?? decision;
  return [by ? `${words} by ${by}` : words, ...terms].filter(Boolean).join(", ");
}

/**
 * Whether a yes would run again a call that may have taken effect.
 * @param {Question} question
 */
export function isRetry({ reasons }) {
  return reasons.some(({ kind }) => kind === "uncertain");
}

/** What is said while no events arrive. */
export const OUT_OF_TOUCH = new Map([
  ["reconnecting", "Out of touch with the server, so this may be out of date. Trying again."],
  ["missing", "The server doesn't have this conversation, so this may be out of date."],
  ["refused", "Out of touch: the server no longer takes this page's token. Reload the page."],
  ["lost", "Out of touch: the server has forgotten these events. Reload the page."],
]);

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
