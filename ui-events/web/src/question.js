// A question: waiting for its answer, and in the record afterwards.

import { button, disclosure, fill, h, pane, say } from "./dom.js";
import { count, DECISIONS, messageOf } from "./words.js";

/** @import { View } from "./dom.js" */
/** @import { Asked } from "./fold.js" */
/** @import { Question, Request } from "./wire.js" */

// The next question appears where the last one was, so a click that was meant for that one must not answer it.
const UNREAD_MS = 400;

/**
 * @param {Question} question
 * @param {Request | undefined} request
 * @returns {View<Asked>}
 */
export function questionCard(question, request) {
  const step = h("span", { class: "badge" }, `Step ${question.script?.step}`);
  const title = h("p", { class: "ask", id: "ask-" + question.permissionId }, step, " Allow ", tool(question), "?");
  const node = h("div", { class: "question", role: "group", "aria-labelledby": title.id }, title, ...grounds(question));
  node.classList.toggle("grave", question.reasons[0]?.kind === "catastrophe");
  if (request) node.append(...answers(question, request));
  return { node };
}

/**
 * @param {Asked} asked
 * @returns {View<Asked>}
 */
export function questionRow({ request }) {
  const answer = h("span", { class: "outcome" });
  const step = h("span", { class: "step" }, `${request.script?.step}`);
  const summary = [step, h("span", { class: "gist" }, request.summary), answer];
  return {
    node: h("li", {}, disclosure(summary, (body) => fill(body, grounds(request))).node),
    update({ decision }) {
      say(answer, decision ? (DECISIONS.get(decision)?.given ?? decision) : "Waiting");
      answer.dataset.outcome = decision?.startsWith("allow") ? "done" : "declined";
    },
  };
}

/** @param {Question} question */
function tool(question) {
  return h("code", {}, question.toolName);
}

/**
 * Why it asks, the whole input, and every destination that a yes would cover.
 * @param {Question} question
 */
function grounds({ reasons, input, destinations, upcoming }) {
  const places = (/** @type {string} */ lead, /** @type {string[]} */ all) =>
    h("p", { class: "places" }, lead, ...all.flatMap((place) => [" ", h("code", {}, place)]));
  const queued = `${count(upcoming.calls, "more call")} to this tool ${upcoming.calls === 1 ? "is" : "are"} queued`;
  return [
    h("ul", { class: "reasons" }, ...reasons.map(({ text }) => h("li", {}, text))),
    fields(input),
    destinations.length > 0 && places("Goes to", destinations),
    upcoming.calls > 0 && places(queued + (upcoming.destinations.length ? ", going to" : "."), upcoming.destinations),
  ];
}

/**
 * Each field scrolls by itself and gives its length, so a long one can't push another, or its own end, out of mind.
 * @param {unknown} input
 */
function fields(input) {
  const named = input && typeof input === "object" && !Array.isArray(input) ? Object.entries(input) : [];
  const rows = (named.length ? named : Object.entries({ input })).flatMap(([name, value]) => {
    const text = typeof value === "string" && value ? value : JSON.stringify(value);
    const lines = text.split("\n").length;
    const long = text.length > 300 || lines > 6;
    const size = long && h("p", { class: "size" }, `${count(lines, "line")}, ${count(text.length, "character")}`);
    return [h("dt", {}, name), h("dd", {}, long ? pane(`All of ${name}`, text) : text, size)];
  });
  return h("dl", { class: "fields" }, ...rows);
}

/**
 * @param {Question} question
 * @param {Request} request
 */
function answers({ permissionId, choices, reasons }, request) {
  const problem = h("p", { class: "problem", role: "alert", hidden: "" });
  const limit = h("input", { type: "number", min: "1", step: "1", placeholder: "no limit" });
  const anywhere = h("input", { type: "checkbox" });
  const limits = disclosure(["Limits for a lasting yes"], () => {}).node;
  limits.className = "limits";
  limits.lastElementChild?.append(h("label", {}, "At most", limit, "recipients, items or calls"));
  if (choices.includes("allow-run") && reasons.some(({ kind }) => kind === "taint")) {
    limits.lastElementChild?.append(h("label", {}, anywhere, "For this run, allow destinations not shown here too"));
  }

  /** @param {string} decision */
  async function answer(decision) {
    const lasting = decision.startsWith("allow-");
    if (lasting && !limit.checkValidity()) {
      limits.open = true;
      return say(problem, "The limit must be a whole number, 1 or more.");
    }
    say(problem);
    await request("permission.respond", {
      permissionId,
      decision,
      ...(lasting && limit.value && { limit: limit.valueAsNumber }),
      ...(decision === "allow-run" && anywhere.checked && { anyDestination: true }),
    }).catch((error) => say(problem, messageOf(error)));
  }

  const safest = reasons[0]?.kind === "catastrophe" ? "deny" : "allow";
  const buttons = choices.flatMap((decision) => {
    const offer = DECISIONS.get(decision)?.offer;
    const kind = `${decision} ${decision === safest ? "primary" : ""}`;
    return offer ? [button(offer, kind, (event) => event.detail > 1 || answer(decision))] : [];
  });
  for (const node of buttons) {
    node.setAttribute("aria-disabled", "true");
    setTimeout(() => node.removeAttribute("aria-disabled"), UNREAD_MS);
  }
  limits.hidden = !choices.some((decision) => decision.startsWith("allow-"));
  return [limits, h("div", { class: "actions" }, ...buttons), problem];
}
