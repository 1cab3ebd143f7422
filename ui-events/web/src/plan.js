// A question that has a plan: one answer for the calls that the run is about to make.

import { answering, unread } from "./answer.js";
import { checklist } from "./checklist.js";
import { button, fill, folded, h, say } from "./dom.js";
import { Draft } from "./draft.js";
import { fields, reasonList } from "./input.js";
import { difference, incomplete, reach } from "./question.js";
import { t } from "./wording.js";

/** @import { Answerer } from "./answer.js" */
/** @import { View } from "./dom.js" */
/** @import { Row } from "./draft.js" */
/** @import { Asked } from "./fold.js" */
/** @import { Question } from "./wire.js" */

/**
 * @param {Question} question
 * @param {Answerer} answerer
 * @returns {View<Asked>}
 */
export function planCard(question, { request, tell }) {
  const draft = new Draft(question, request);
  const answers = answering(question, draft, tell);
  const approve = answers.button("allow-plan", "", "primary");
  const headline = h("p", { class: "headline" });
  const status = h("p", { class: "size", role: "status" });
  const notYet = h("p", { class: "size" }, t("None of this has been done yet."));
  const retry = button(t("Try again"), "", draft.load);
  const skip = button(t("Skip the list"), "quiet skip", () => approve.focus());
  const first = h("div", { class: "lead" });
  const rest = h("div", { class: "usual" });
  const outlook = h("p", { class: "outlook", role: "status" });

  const single = folded(
    t("Decide only the first action"),
    h("p", { class: "ask" }, question.summary),
    fields(question.input, question.inputSchemas?.[question.toolName]),
    ...reach(question),
    h("p", { class: "size" }, t("After “Allow once”, each later change that can't be taken back will ask.")),
    answers.limits,
    h("div", { class: "actions" }, answers.button("allow", t("Allow once")), ...answers.lasting),
  );
  const buttons = h("div", { class: "actions" }, approve, answers.button("deny", t("Deny all")));
  const foot = h("div", { class: "foot" }, outlook, answers.problem, buttons);
  const { reasons } = draft.getState();
  const node = h(
    "div",
    { class: "question plan", role: "group", "aria-label": t("Plan") },
    headline,
    notYet,
    incomplete(question),
    reasons.length > 0 && h("div", {}, h("p", { class: "label" }, t("Why you're asked")), reasonList(reasons)),
    difference(question),
    status,
    retry,
    first,
    // The buttons stick to the screen only inside this box, so they can't come before a warning or cover one.
    h("div", { class: "rest" }, skip, rest, h("div", { class: "extras" }, answers.reason, single), foot),
  );

  /** @type {ReturnType<typeof checklist> | undefined} */
  let list;
  function update() {
    const state = draft.getState();
    const { phase, loaded } = state;
    fill(
      headline,
      state.headline.map((clause) => h("span", {}, clause, " ")),
    );
    const loading = phase === "loading" && t("Loaded {loaded} of {all}…", { loaded, all: question.plan?.rows });
    const missing = phase === "unavailable" && t("The plan can't be shown, so it can't be allowed as a whole.");
    say(status, loading || missing || "");
    notYet.hidden = state.lines.length === 0 || state.lines.some(({ rows }) => rows.some(isRepeat));
    retry.hidden = !missing;
    single.open ||= Boolean(missing);
    single.hidden = !state.isUntouched || Boolean(loading);
    if (phase === "ready" && !list) {
      list = checklist(question, draft, first, rest);
      unread(approve);
    }
    list?.update();
    // Allow appears only once every row is there to be seen.
    say(approve, list ? state.allowLabel : "");
    skip.hidden = !list;
    say(outlook, state.outlook.join(" · "));
  }
  draft.subscribe(update);
  void draft.load();
  return { node };
}

/** @param {Row} row */
function isRepeat({ planned: { reasons, unusualBecause = [] } }) {
  return [...reasons, ...unusualBecause].some(({ code }) => code === "doneBefore" || code === "rowAgain");
}
