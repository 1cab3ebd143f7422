// A question about one call: waiting for its answer, and in the record afterwards.

import { answering } from "./answer.js";
import { disclosure, fill, folded, h, pane, say } from "./dom.js";
import { Draft } from "./draft.js";
import { editor } from "./editor.js";
import { labelOf, shown, valueAt } from "./form.js";
import { differences, field, fields, reasonList, sourced, withStandIns } from "./input.js";
import { title } from "./plain.js";
import { t, worded } from "./wording.js";
import { gistOf, given, isRetry } from "./words.js";

/** @import { Answerer } from "./answer.js" */
/** @import { View } from "./dom.js" */
/** @import { Row } from "./draft.js" */
/** @import { Asked } from "./fold.js" */
/** @import { Question } from "./wire.js" */

const MOST_UNBOXED = 12;

/**
 * @param {Question} question
 * @param {Answerer | undefined} answerer
 * @param {boolean} isMidCall The tool itself asks, while it runs.
 * @returns {View<Asked>}
 */
export function questionCard(question, answerer, isMidCall) {
  const { permissionId, toolName, plan, reasons } = question;
  const choices = question.choices.filter((choice) => choice !== "allow-plan");
  const draft = new Draft({ ...question, choices }, answerer?.request ?? (async () => {}));
  const rowOf = () => /** @type {Row} */ (draft.getState().lines[0]?.rows[0]);
  const words = wordsOf(question, isMidCall);
  const summary = h("span", { class: "headline" });
  const head = h("p", { id: `ask-${permissionId}` }, h("span", { class: "label" }, words.lead), " ", summary);
  const content = h("div", { class: "call" });
  const isGrave = reasons[0]?.kind === "catastrophe";
  const node = h(
    "div",
    { class: isGrave ? "question grave" : "question", role: "group", "aria-labelledby": head.id },
    head,
    reasonList(draft.getState().reasons),
    difference(question),
    content,
    ...reach(question),
    plan &&
      plan.rows > 1 &&
      h("p", { class: "places" }, t("It is the first action of a plan: {plan}.", { plan: plan.summary })),
    incomplete(question),
  );
  function describe() {
    const row = rowOf();
    const { input, diff, destinations } = row.call;
    say(summary, row.summary);
    fill(content, [
      ...row.warnings.map((text) => h("p", { class: "caution" }, text)),
      fields(input, question.inputSchemas?.[toolName]),
      diff && differences(diff),
      ...sourced(destinations),
    ]);
  }
  describe();
  if (!answerer) return { node };

  const answers = answering(question, draft, answerer.tell);
  const isSafe = !isGrave && !isRetry(question);
  const allow = answers.button("allow", "", isSafe ? "primary" : "");
  const deny = answers.button("deny", words.no, isSafe ? "" : "primary");
  const form = editor(draft, rowOf());
  const correcting = folded(t("Edit"), form.node);
  correcting.open = !draft.getState().isUntouched;
  // A call that has started can't be corrected, and its tool is told only yes or no.
  correcting.hidden = isMidCall || isRetry(question);
  answers.reason.hidden = isMidCall;
  const buttons = h("div", { class: "actions" }, choices.includes("allow") && allow, ...answers.lasting, deny);
  node.append(correcting, answers.limits, answers.reason, buttons, answers.problem);
  function update() {
    const { allowLabel, isUntouched } = draft.getState();
    describe();
    form.update(rowOf());
    say(allow, words.yes ?? allowLabel);
    // A lasting yes can't carry a correction.
    for (const lasting of answers.lasting) if (lasting) lasting.hidden = !isUntouched;
  }
  update();
  draft.subscribe(update);
  void draft.load();
  return { node };
}

/**
 * @param {Question} question
 * @param {boolean} isMidCall
 * @returns {{lead: string, yes?: string, no: string}}
 */
function wordsOf(question, isMidCall) {
  const values = { title: title(question.toolName) };
  if (isMidCall) return { lead: t("“{title}” has started, and asks", values), yes: t("Yes"), no: t("No") };
  if (isRetry(question)) return { lead: t("Run this again?"), yes: t("Run it again"), no: t("Don't run it again") };
  return { lead: t("Allow this?"), no: t("Deny") };
}

/**
 * @param {Asked} asked
 * @returns {View<Asked>}
 */
export function questionRow(asked) {
  const { toolName, input, inputSchemas, plan, reasons } = asked.request;
  const answer = h("span", { class: "outcome" });
  const asker = asked.isMidCall && `${t("“{title}” asked:", { title: title(toolName) })} `;
  const { node, refresh } = disclosure([h("span", { class: "gist" }, asker, gistOf(asked)), answer], (body) => {
    if (body.dataset.drawn === given(asked)) return;
    body.dataset.drawn = given(asked);
    const isPlan = plan && plan.rows > 1;
    const schema = inputSchemas?.[toolName];
    fill(body, [
      asked.message && h("p", {}, t("Reason given: {message}", { message: asked.message })),
      reasonList(((isPlan && plan.reasons) || reasons).map(worded)),
      difference(asked.request),
      !isPlan && fields(input, schema),
      ...(asked.input === undefined ? [] : [h("p", {}, t("Corrected to:")), fields(asked.input, schema)]),
      ...(asked.edits ?? []).flatMap(({ row, input }) => [
        h("p", {}, t("Row {row} was corrected to:", { row })),
        fields(input, undefined, withStandIns),
      ]),
    ]);
  });
  return {
    node: h("li", {}, node),
    update({ decision }) {
      say(answer, given(asked));
      answer.dataset.outcome = decision?.startsWith("allow") ? "done" : "declined";
      refresh();
    },
  };
}

/**
 * The calls that are queued behind a question, which a lasting yes would cover too.
 * @param {Question} question
 */
export function reach({ upcoming: { calls, destinations, unlisted } }) {
  const lead = destinations.length
    ? t("{n} more like this is waiting, going to|{n} more like this are waiting, going to", { n: calls })
    : t("{n} more like this is waiting.|{n} more like this are waiting.", { n: calls });
  const coming = h("p", { class: "places" }, lead, ...destinations.flatMap((place) => [" ", h("bdi", {}, place)]));
  const boxed = () => Object.assign(pane(t("Also waiting"), coming), { className: "pane queued" });
  const more = t(
    "{n} more destination didn't fit in this list, and will ask again.|{n} more destinations didn't fit in this list, and will ask again.",
    { n: unlisted },
  );
  return [
    calls > 0 && (destinations.length > MOST_UNBOXED ? boxed() : coming),
    Boolean(unlisted) && h("p", { class: "caution" }, more),
  ];
}

/** @param {Question} question */
export function incomplete({ plan }) {
  const text = t("This may not be the whole job. More actions and questions may follow.");
  return plan && !plan.complete && h("p", { class: "caution" }, text);
}

/**
 * The call beside the row of the approved plan that it came in place of.
 * @param {Question} question
 */
export function difference({ differs, input, toolName, inputSchemas }) {
  if (!differs) return undefined;
  const changes = differs.fields.map((pointer) => {
    const name = labelOf(pointer, inputSchemas?.[toolName]);
    const before = field(t("You approved"), shown(valueAt(differs.planned, pointer)), withStandIns);
    const now = field(t("Now"), shown(valueAt(input, pointer)));
    const lead = h("p", { class: "label" }, t("“{name}” has changed", { name }));
    return h("div", {}, lead, h("dl", { class: "fields change" }, ...before, ...now));
  });
  return h("div", { class: "call", role: "group", "aria-label": t("What differs") }, ...changes);
}
