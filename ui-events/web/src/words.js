// How a story is put into words.

import { count, en, listed, t, worded } from "./wording.js";

export { count };

/** @import { Asked, Made, Story } from "./fold.js" */
/** @import { Reason, Tally } from "./protocol.js" */
/** @import { Call, Question, Run } from "./wire.js" */

const STOPS = new Map([
  ["time", en("Stopped at its time limit")],
  ["calls", en("Stopped at its limit of tool calls")],
  ["memory", en("Stopped at its memory limit")],
  ["output", en("Stopped at its output limit")],
  ["crash", en("Crashed")],
  ["shutdown", en("Stopped when the host shut down")],
]);

/** What can come of a call, in the order that they are counted. */
const OUTCOMES = new Map([
  ["failed", en("failed")],
  ["declined", en("declined")],
  ["left out", en("left out")],
  ["not run", en("not run")],
  ["deferred", en("deferred")],
  ["unanswered", en("unanswered")],
  ["refused", en("refused")],
  ["stopped", en("stopped")],
  ["uncertain", en("uncertain")],
  ["done", en("done")],
  ["running", en("running")],
]);
const MISHAPS = [...OUTCOMES.keys()].slice(0, -2);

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
export function headline(story) {
  const { state, stop, note, title } = story.run;
  if (state === "running") return title;
  const no = refusal(story);
  if (no) return `${no.decision === "expired" ? t("Not answered") : t("Declined")}: ${title}`;
  if (state === "done") return note?.trim() ? note : title;
  return `${t(STOPS.get(stop ?? "") ?? (state === "stopped" ? en("Stopped") : en("Failed")))}: ${title}`;
}

/**
 * The no that ended a run's changes. The script usually dies of it, which is no failure to the person.
 * @param {Story} story
 */
export function refusal({ run, calls, questions }) {
  const no = questions.findLast((asked) => isNoToCall(asked) || asked.decision === "expired");
  if (!no || run.stop || run.state === "stopped") return undefined;
  const diedOfIt = run.state === "failed" && calls.at(-1)?.status === "declined";
  return diedOfIt || (no.request.plan && !isRetry(no.request)) ? no : undefined;
}

/** @param {Asked} asked */
export function isNoToCall({ decision, stopped, isMidCall }) {
  return decision === "deny" && !stopped && !isMidCall;
}

/**
 * The calls that have ended since a run's first plan was allowed, and how many of its rows are still to come.
 * @param {Story} story
 */
export function planProgress({ calls, questions }) {
  const asked = questions.find(({ decision }) => decision === "allow-plan");
  const { plan, script } = asked?.request ?? {};
  if (!asked || !plan || !script) return undefined;
  const tools = new Set(plan.totals.map(({ tool }) => tool));
  const own = calls.filter(({ step = 0, tool }) => step >= script.step && tools.has(tool));
  const ended = own.filter(({ status }) => status === "success" || status === "error");
  const unticked = plan.unusual.filter((row) => !asked.include?.includes(row));
  const skipped = new Set([...unticked, ...(asked.except ?? []), ...(asked.defer ?? [])]);
  return { ended, left: Math.max(0, plan.rows - skipped.size - ended.length) };
}

/**
 * How long a run still needs, at the pace of its approved rows or else of its own progress.
 * @param {Story} story
 */
export function timeLeft(story) {
  const { progress, startedAt, at = startedAt } = story.run;
  const { ended = [], left = 0 } = planProgress(story) ?? {};
  let ms = 0;
  if (ended.length > 2) {
    ms = (left * ((ended.at(-1)?.at ?? 0) - (ended[0]?.at ?? 0))) / (ended.length - 1);
  } else if (progress?.total && progress.done > 2 && story.questions.length === 0) {
    ms = ((progress.total - progress.done) * (at - startedAt)) / progress.done;
  }
  if (ms >= 90_000) return t("about {n} min left", { n: Math.round(ms / 60_000) });
  return ms >= 5000 ? t("about {n} s left", { n: 5 * Math.round(ms / 5000) }) : "";
}

/**
 * What the host itself counted, to stand beside the headline. No call is in two of the counts after the first.
 * @param {Story} story
 * @param {string[]} [kinds] The outcomes to count.
 */
export function facts(story, kinds = MISHAPS) {
  const { calls, cancelled, repair } = story.run;
  const counts = outcomes(story.calls, story);
  return [
    count(calls, "call"),
    ...nonzero(Object.fromEntries(kinds.map((it) => [it, counts[it]]))),
    ...(cancelled ? [t("{n} more never started", { n: cancelled })] : []),
    ...(repair ? [t("2 attempts")] : []),
  ];
}

/**
 * The same with every call in exactly one count.
 * @param {Story} story
 */
export function allFacts(story) {
  return facts(story, [...MISHAPS, "done"]);
}

/**
 * Whether any call of the run didn't succeed, other than by the person's choice of rows. Beside a script's own note
 * those count too, since the note may not know of them.
 * @param {Story} story
 */
export function hadTrouble(story) {
  const { run, calls } = story;
  const fine = run.note ? ["done", "running"] : ["done", "running", "left out", "deferred"];
  return Boolean(run.cancelled) || calls.some((call) => !fine.includes(callOutcome(call, story)));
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
  return Object.entries(counts).flatMap(([word, number]) => (number ? [`${number} ${outcomeWord(word)}`] : []));
}

/** @param {string} outcome */
export function outcomeWord(outcome) {
  return t(OUTCOMES.get(outcome) ?? outcome);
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
  return [round(done), ...(total ? [t("of"), round(total)] : []), ...(label ? [label] : [])].join(" ");
}

/**
 * @param {Call} call
 * @param {{questions: Asked[]}} story
 */
export function callOutcome({ callId, status, uncertain, unasked, unaskedBecause, deferred, code }, { questions }) {
  if (uncertain) return "uncertain";
  if (status === "success" || status === "running") return status === "success" ? "done" : status;
  if (deferred) return "deferred";
  if (unaskedBecause === "excepted" || unaskedBecause === "passedOver") return "left out";
  const asked = gateQuestion(callId, questions);
  if (asked?.stopped) return "stopped";
  if (asked?.decision === "expired") return "unanswered";
  if (code === "refused") return "refused";
  return status === "error" ? "failed" : unasked ? "not run" : "declined";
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
  if (state === "running") return t("A check, for whether to wake the model");
  return wake ? t("This check wakes the model") : t("This check doesn't wake the model");
}

/**
 * A tool's calls in its own words, if it has any. Those are in the past tense, so they count only what succeeded.
 * @param {Tally["label"]} label
 * @param {number} done
 */
export function labelled(label, done) {
  return done === 1 ? label?.one : label?.many.replaceAll("{n}", String(done));
}

/** @param {Call} call */
export function correctionOf({ edited, editedBy }) {
  if (!edited) return "";
  return editedBy ? t("corrected by {name}", { name: editedBy }) : t("corrected");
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
  return roles.length ? t("the role {roles}|the roles {roles}", { n: roles.length, roles: listed(roles) }) : "";
}

/** @param {Made} call */
export function undoFailure({ undone, undoError, undoUncertain }) {
  if (undoError === undefined) return "";
  const values = { verb: undone ? t("Redo") : t("Undo"), error: undoError };
  return undoUncertain ? t("{verb} may or may not have worked: {error}", values) : t("{verb} failed: {error}", values);
}

const MODES = new Map([
  ["plan", en("Only read")],
  ["default", en("Ask before changes")],
  ["acceptEdits", en("Accept edits")],
  ["auto", en("Auto")],
  ["bypassPermissions", en("Bypass permissions")],
]);

/** @param {Run} run */
export function settingsOf({ settings }) {
  if (!settings) return "";
  const { mode, workspace = t("no workspace"), builtins } = settings;
  return [t(MODES.get(mode) ?? mode), workspace, ...builtins.filter((set) => set !== "files")].join(" · ");
}

/** Each decision as it reads afterwards. */
const DECISIONS = new Map([
  ["allow", en("Allowed once")],
  ["allow-run", en("Allowed for the run")],
  ["allow-always", en("Always allowed")],
  ["allow-plan", en("Plan allowed")],
  ["deny", en("Denied")],
  ["expired", en("Not answered")],
]);

/** The same, for a question that a tool asks while it runs. */
const MID_CALL_DECISIONS = new Map([
  ["allow", en("Answered yes")],
  ["deny", en("Answered no")],
]);

/**
 * A question in one line.
 * @param {Asked} asked
 */
export function gistOf({ request: { plan, summary, reasons }, isMidCall, input, edits }) {
  if (isMidCall) return reasons.map(worded).join(" ");
  const gist = plan && plan.rows > 1 ? plan.summary : summary;
  return input !== undefined || edits?.length ? t("{gist} (before corrections)", { gist }) : gist;
}

/**
 * How a question ended.
 * @param {Asked} asked
 */
export function given({ decision, stopped, limit, except, defer, input, edits, by, isMidCall }) {
  if (!decision) return t("Waiting");
  if (stopped) return t("Stopped before an answer");
  const terms = [
    limit && t("up to {limit}", { limit }),
    except?.length && t("{n} row left out|{n} rows left out", { n: except.length }),
    defer?.length && t("{n} row deferred|{n} rows deferred", { n: defer.length }),
    edits?.length && t("{n} row corrected|{n} rows corrected", { n: edits.length }),
    input !== undefined && t("with corrections"),
  ];
  const answer = t((isMidCall && MID_CALL_DECISIONS.get(decision)) || DECISIONS.get(decision) || decision);
  return [by ? t("{answer} by {name}", { answer, name: by }) : answer, ...terms].filter(Boolean).join(", ");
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
  ["reconnecting", en("Out of touch with the server, so this may be out of date. Trying again.")],
  ["missing", en("The server doesn't have this conversation, so this may be out of date.")],
  ["refused", en("Out of touch: the server no longer takes this page's token. Reload the page.")],
  ["lost", en("Out of touch: the server has forgotten these events. Reload the page.")],
]);

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
