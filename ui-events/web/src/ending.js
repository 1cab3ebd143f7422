// What a finished run was allowed and didn't do, and the words of strangers that it kept from the model.

import { fill, h, paged, say } from "./dom.js";
import { groupsOf, settle } from "./ticks.js";
import { amountField, correctedRow, labelOf, leaves, shown } from "./form.js";
import { parseExact } from "./json.js";
import { clauses, clip, title } from "./plain.js";
import { loadRows } from "./rows.js";
import { en, t } from "./wording.js";
import { callOutcome, outcomeWord, planProgress, refusal } from "./words.js";

/** @import { View } from "./dom.js" */
/** @import { Asked, Story } from "./fold.js" */
/** @import { Request } from "./wire.js" */

/** @typedef {{key: string, about?: string, deeds: string[], why: string}} Missed */

const UNASKED = new Map([
  ["deniedTooOften", en("{n} more got a no without a question, after repeated noes to the same thing.")],
  ["unattended", en("{n} got a no without a question, with nobody there to ask.")],
]);
const INPUT_CHARS = 100;
/** The outcomes of calls that are listed one by one. */
const LISTED = ["failed", "refused", "uncertain", "declined", "unanswered"];

/**
 * @param {Story} story
 * @param {Request | undefined} request
 * @returns {Required<View<void>>}
 */
export function ending(story, request) {
  const lead = h("p");
  const allowed = h("div", { hidden: "" });
  const list = paged((/** @type {Missed} */ { key }) => key, missedRow);
  const label = h("p", { class: "label" });
  const scroller = h(
    "div",
    { class: "box files", role: "group", "aria-label": t("Not done"), tabindex: "0" },
    list.node,
  );
  const missed = h("div", { class: "call" }, label, scroller);
  const quotes = h("div", { class: "call" });
  const node = h("div", { class: "ending", hidden: "" }, lead, allowed, missed, quotes);
  let isDrawn = false;

  /** @param {Missed[]} rows */
  function show(rows) {
    const all = [...rows, ...missedCalls(story)];
    list.update(all);
    say(label, story.calls.some((call) => call.uncertain) ? t("Not done, or not certain") : t("Not done"));
    missed.hidden = all.length === 0;
    node.hidden = lead.hidden && allowed.hidden && missed.hidden && quotes.hidden;
  }

  function update() {
    if (isDrawn || story.run.state === "running") return;
    isDrawn = true;
    say(lead, sentences(story).join(" "));
    const handles = Object.entries(story.run.handles ?? {});
    fill(quotes, [
      h("p", { class: "label" }, t("A stranger's words, which the assistant hasn't seen. Don't take them on trust.")),
      ...handles.map(([handle, text]) =>
        h("blockquote", {}, h("span", { class: "badge" }, handle.slice(1, -1)), " ", text),
      ),
    ]);
    quotes.hidden = handles.length === 0;
    show([]);
    // Without the rows, the card's counts still say how many didn't run.
    const asked = story.questions.filter(({ decision }) => decision === "allow-plan");
    void Promise.all(asked.map((it) => request && answered(it, request).catch(() => undefined))).then((plans) => {
      // A later plan repeats rows of the first, so they can't be added up.
      const [only] = plans.length === 1 ? plans : [];
      const lines = only?.allowed.map((clause) => h("span", {}, clause, " ")) ?? [];
      fill(allowed, [
        h("p", { class: "label" }, t("Allowed")),
        h("p", { class: "allowed" }, ...lines),
        ...(only?.corrected ?? []).map((text) => h("p", { class: "size" }, text)),
      ]);
      allowed.hidden = lines.length === 0;
      show(plans.flatMap((plan) => plan?.missed ?? []));
    });
  }
  return { node, update };
}

/** @param {Story} story */
function sentences(story) {
  const { run, calls } = story;
  const no = refusal(story);
  const hasChanged = calls.some(
    (call) => call.effect !== "read" && (call.status === "success" || call.status === "error"),
  );
  const left = run.state === "done" || no ? 0 : (planProgress(story)?.left ?? 0);
  const unasked = [...UNASKED].map(([why, text]) => {
    const n = calls.filter((call) => call.unaskedBecause === why && !call.deferred && !call.uncertain).length;
    return n > 0 && t(text, { n });
  });
  const deferred = calls.some((call) => call.deferred);
  return [
    no && (no.decision === "expired" ? t("Nobody answered in time.") : t("The answer was no.")),
    no && (hasChanged ? t("Nothing more was changed after that.") : t("Nothing was changed.")),
    no?.message && t("Reason given: {message}", { message: no.message }),
    left > 0 && t("{n} approved action was never started.|{n} approved actions were never started.", { n: left }),
    ...unasked,
    deferred && run.deferredTo && t("What was deferred has a question of its own."),
    deferred && !run.deferredTo && t("What was deferred won't be asked about again."),
  ].filter(Boolean);
}

/**
 * What a yes to a plan covered, and the rows that it left out or deferred, group by group.
 * @param {Asked} asked
 * @param {Request} request
 * @returns {Promise<{allowed: string[], corrected: string[], missed: Missed[]}>}
 */
async function answered(
  { request: question, except = [], include = [], defer = [], edits = [], outdated = [] },
  request,
) {
  const taken = new Set([...include, ...edits.map(({ row }) => row)]);
  const isWhole = except.length + defer.length + edits.length + (question.plan?.unusual.length ?? 0) === 0;
  if (isWhole) return { allowed: [], corrected: [], missed: [] };
  const rows = await loadRows(question, request);
  const fates = settle(rows, ({ row, unusual, asksAgain }) => {
    if (defer.includes(row)) return "deferred";
    return except.includes(row) || (unusual && !asksAgain && !taken.has(row)) ? "out" : "run";
  });
  const going = rows.filter(({ row }) => fates.get(row) === "run" && !outdated.includes(row));
  const asSent = going.map((row) => {
    const edit = edits.find((it) => it.row === row.row);
    return edit ? correctedRow(row, edit.input, amountField(rows.filter(({ tool }) => tool === row.tool))) : row;
  });
  const missed = Object.entries({ out: t("Left out"), deferred: t("Deferred") }).flatMap(([fate, why]) =>
    groupsOf(rows.filter(({ row }) => fates.get(row) === fate)).map((group) => ({
      key: `${question.permissionId} ${group[0]?.row}`,
      about: group.find((row) => row.about)?.about,
      deeds: group.map(({ summary }) => summary),
      why,
    })),
  );
  const corrected = asSent
    .filter((row, index) => row !== going[index])
    .map(({ about, summary }) => t("Corrected: {deed}", { deed: [about, summary].filter(Boolean).join(", ") }));
  return { allowed: clauses(question.plan?.totals ?? [], asSent), corrected, missed };
}

/**
 * @param {Story} story
 * @returns {Missed[]}
 */
function missedCalls(story) {
  return story.calls.flatMap((call) => {
    const outcome = callOutcome(call, story);
    if (!LISTED.includes(outcome)) return [];
    const asked = story.questions.findLast(({ request }) => request.callId === call.callId);
    const isPlan = asked?.decision !== "allow" && (asked?.request.plan?.rows ?? 0) > 1 && call.status === "declined";
    const deed = isPlan ? asked?.request.plan?.summary : (call.summary ?? asked?.request.summary);
    const why = outcome === "uncertain" ? t("May or may not have happened") : outcomeWord(outcome);
    const deeds = deed ? [deed] : [title(call.tool), gistOfInput(call.input)];
    return [{ key: call.callId, deeds, why }];
  });
}

/** @param {string} input JSON. */
function gistOfInput(input) {
  const named = leaves(parseExact(input)).filter(([pointer]) => pointer);
  return clip(
    named.map(([pointer, value]) => `${labelOf(pointer, undefined)}: ${shown(value)}`).join(", "),
    INPUT_CHARS,
  );
}

/**
 * @param {Missed} missed
 * @returns {View<Missed>}
 */
function missedRow({ about, deeds, why }) {
  const head = h("span", {}, about && h("bdi", { class: "about" }, about), " ", h("span", { class: "badge" }, why));
  return { node: h("li", { class: "brief" }, head, ...deeds.map((deed) => h("span", {}, deed))) };
}
