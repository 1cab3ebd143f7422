// A question about one call: waiting for its answer, and in the record afterwards.

import { answering } from "./answer.js";
import { disclosure, fill, h, pane, say } from "./dom.js";
import { editor } from "./editor.js";
import { differences, field, fields, reasonList, sourced, withStandIns } from "./input.js";
import { loadRows, textOf } from "./rows.js";
import { count, gistOf, given, isRetry, namedRoles, ownWords, rolesOf } from "./words.js";

/** @import { Answerer } from "./answer.js" */
/** @import { View } from "./dom.js" */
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
  const { permissionId, script, toolName, plan, reasons } = question;
  const step = script && h("span", { class: "badge" }, `Step ${script.step}`);
  const tool = h("code", {}, toolName);
  const usual = isRetry(question) ? [" Run ", tool, " again?"] : [" Allow ", tool, "?"];
  const words = isMidCall ? [" ", tool, " has started, and asks"] : usual;
  const title = h("p", { class: "ask", id: `ask-${permissionId}` }, step, ...words);
  const planned = h("div", { class: "call", hidden: "" });
  const node = h("div", { class: "question", role: "group", "aria-labelledby": title.id });
  const before = h("p", { class: "before caution" }, "This is the call before your corrections:");
  fill(node, [title, before, ...grounds(question), planned]);
  const grave = reasons[0]?.kind === "catastrophe";
  node.classList.toggle("grave", grave);
  if (!answerer) return { node };

  const { limits, reason, offered, problem } = answering(question, answerer, isMidCall);
  const buttons = offered(
    ["allow", "allow-run", "allow-always", "deny"],
    grave || isRetry(question) ? "deny" : "allow",
    () => (form.changes().length ? { input: form.input() } : {}),
  );
  const form = editor(question.input, () => {
    const isCorrected = form.changes().length > 0;
    node.classList.toggle("corrected", isCorrected);
    say(/** @type {HTMLElement} */ (buttons[0]), isCorrected ? "Allow as corrected" : "Allow once");
  });
  // A call that has started can't be corrected.
  form.node.hidden = isMidCall || isRetry(question);
  node.append(form.node, limits, reason, h("div", { class: "actions" }, ...buttons), problem);
  // A plan of one row still knows its diff and its sources. The question is whole without them.
  if (plan) {
    loadRows(question, answerer.request).then(
      ([row]) => {
        fill(planned, [row?.diff && differences(row.diff), ...sourced(row?.destinations ?? [])]);
        planned.hidden = !planned.firstChild;
        if (row?.destinations.length) node.querySelector(".goes")?.remove();
      },
      () => {},
    );
  }
  return { node };
}

/**
 * @param {Asked} asked
 * @returns {View<Asked>}
 */
export function questionRow(asked) {
  const { script, toolName } = asked.request;
  const answer = h("span", { class: "outcome" });
  const step = script && h("span", { class: "step" }, String(script.step));
  const gist = h("span", { class: "gist" }, asked.isMidCall && `${toolName} asked: `, gistOf(asked));
  const { node, refresh } = disclosure([step, gist, answer], (body) => {
    const line = (/** @type {string} */ lead, /** @type {string | undefined} */ text) => text && h("p", {}, lead, text);
    if (body.dataset.drawn === given(asked)) return;
    body.dataset.drawn = given(asked);
    fill(body, [
      line("Reason given: ", asked.message),
      line("Rows unticked, and left out with any that use them: ", asked.except?.join(", ")),
      line("Unusual rows ticked: ", asked.include?.join(", ")),
      line("Rows deferred: ", asked.defer?.join(", ")),
      line("Corrected to: ", JSON.stringify(asked.input)),
      ...(asked.edits ?? []).map(({ row, input }) => line(`Row ${row} corrected to: `, JSON.stringify(input))),
      line("Rows that ask again, as they may hold an old value: ", asked.outdated?.join(", ")),
      ...grounds(asked.request),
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
 * Why it asks, the whole input, and every destination that a yes would cover.
 * @param {Question} question
 */
export function grounds(question) {
  const { reasons, input, destinations, upcoming, plan } = question;
  const places = (/** @type {string} */ kind, /** @type {string} */ lead, /** @type {string[]} */ all) =>
    h("p", { class: `places ${kind}` }, lead, ...all.flatMap((place) => [" ", h("code", {}, place)]));
  const queued = `${count(upcoming.calls, "more call")} to this tool ${upcoming.calls === 1 ? "is" : "are"} queued`;
  const coming = places("", queued + (upcoming.destinations.length ? ", going to" : "."), upcoming.destinations);
  const boxed = (/** @type {HTMLElement} */ node) =>
    Object.assign(pane("Queued calls", node), { className: "pane queued" });
  const unlisted = `${count(upcoming.unlisted ?? 0, "more destination")} didn't fit in this list, and will ask again.`;
  const deed = ownWords(question.summary, question.toolName);
  const roles = namedRoles(rolesOf(reasons));
  return [
    deed && h("p", { class: "own-words" }, deed),
    reasonList(reasons),
    roles && h("p", { class: "caution" }, `A yes needs ${roles}.`),
    difference(question),
    fields(input),
    destinations.length > 0 && places("goes", "Goes to", destinations),
    upcoming.calls > 0 && (upcoming.destinations.length > MOST_UNBOXED ? boxed(coming) : coming),
    Boolean(upcoming.unlisted) && h("p", { class: "caution" }, unlisted),
    plan && plan.rows > 1 && h("p", { class: "places" }, `It is the first call of a plan: ${plan.summary}.`),
    incomplete(question),
  ];
}

/** @param {Question} question */
export function incomplete({ plan }) {
  const text = "This plan is incomplete: the script's end wasn't reached. More calls and questions may follow.";
  return plan && !plan.complete && h("p", { class: "caution" }, text);
}

/**
 * The call beside the row of the approved plan that it came in place of.
 * @param {Question} question
 */
export function difference({ differs, input }) {
  if (!differs) return undefined;
  const at = (/** @type {unknown} */ value, /** @type {string} */ pointer) => {
    const keys = pointer.split("/").slice(1);
    const found = keys.reduce((it, key) => Object(it)[key.replaceAll("~1", "/").replaceAll("~0", "~")], value);
    return found === undefined ? "(not there)" : textOf(found);
  };
  const changes = differs.fields.map((pointer) =>
    h(
      "div",
      {},
      h("p", { class: "label" }, `${pointer.slice(1) || "The input"} differs from row ${differs.row}`),
      h(
        "dl",
        { class: "fields change" },
        ...field("approved", at(differs.planned, pointer), withStandIns),
        ...field("now", at(input, pointer)),
      ),
    ),
  );
  return h("div", { class: "call", role: "group", "aria-label": "What differs" }, ...changes);
}
